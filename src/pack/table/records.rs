//! A text file as a stream of records.

use anyhow::{Result, bail};
use csv::{ErrorKind, ReaderBuilder, StringRecord, Terminator};
use std::borrow::Cow;
use std::io::Read;
use std::ops::ControlFlow;

/// As a separator: each line is one cell.
pub const WHOLE_LINES: u8 = 0x1f;

/// `bytes` are UTF-8, without a byte-order mark. Calls `visit` with each record's line number and cells, until it breaks.
pub fn each(
    bytes: &[u8],
    separator: u8,
    mut visit: impl FnMut(u64, &[&str]) -> Result<ControlFlow<()>>,
) -> Result<()> {
    // With one terminator, the reader's line count is exact. Trimming drops the CR of a CRLF.
    let terminator = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    let last = [terminator];
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .terminator(Terminator::Any(terminator))
        .from_reader(bytes.chain(&last[..]));
    let mut record = StringRecord::new();
    loop {
        let start = reader.position().clone();
        let outcome = reader.read_record(&mut record);
        let position = reader.position();
        let line = if terminator == b'\n' { position.line() - 1 } else { position.record() };
        let is_binary = match outcome {
            Ok(false) => return Ok(()),
            Ok(true) => record.as_slice().contains('\0'),
            Err(error) if matches!(error.kind(), ErrorKind::Utf8 { .. }) => true,
            Err(error) => return Err(error.into()),
        };
        if is_binary {
            bail!(
                "line {line} is not UTF-8 text, and the file is in no other format that pack reads: \
                 save a table as \"CSV UTF-8\", and arrays as .npy, .npz, .pt or safetensors"
            );
        }
        let raw = &bytes[start.byte() as usize..bytes.len().min(position.byte() as usize)];
        let Some(cells) = cells_of(&record, str::from_utf8(raw)?, separator) else {
            bail!(
                "a quote on line {} is not closed, so the lines after it would be lost: close it, \
                 or save the table from a spreadsheet",
                start.line()
            );
        };
        let mut cells: Vec<&str> = cells.iter().map(AsRef::as_ref).collect();
        if separator == b' ' {
            cells.retain(|cell| !cell.is_empty());
        }
        if visit(line, &cells)?.is_break() {
            return Ok(());
        }
    }
}

/// A CSV reader drops the quotes of `"Stop" or "Yield"`, and keeps those that follow a space,
/// though whoever typed the line meant the opposite. `raw` is the record as it was written.
/// `None` if a stray quote has run several lines together.
fn cells_of<'a>(
    record: &'a StringRecord,
    raw: &'a str,
    separator: u8,
) -> Option<Vec<Cow<'a, str>>> {
    let parsed = record.iter().map(str::trim);
    if !raw.contains('"') {
        return Some(parsed.map(Cow::from).collect());
    }
    let is_closed = |cell: &str| {
        raw.matches('"').count().is_multiple_of(2) && raw.contains(&cell.replace('"', "\"\""))
    };
    if !parsed.clone().filter(|cell| cell.contains('\n')).all(is_closed) {
        return None;
    }
    let written: Vec<_> = raw.split(char::from(separator)).collect();
    Some(if written.len() == record.len() {
        written.into_iter().map(unquote).collect()
    } else {
        let cell =
            |cell: &'a str| if cell.starts_with(' ') { unquote(cell) } else { cell.trim().into() };
        record.iter().map(cell).collect()
    })
}

/// Takes off only the quotes that enclose the whole cell.
fn unquote(cell: &str) -> Cow<'_, str> {
    let cell = cell.trim();
    match cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if !inner.contains('"') => inner.trim().into(),
        Some(inner) if inner.split("\"\"").all(|part| !part.contains('"')) => {
            inner.trim().replace("\"\"", "\"").into()
        }
        _ => cell.into(),
    }
}
