//! A text file as a stream of records.

use super::cells;
use anyhow::{Result, bail};
use csv::{ErrorKind, ReaderBuilder, StringRecord, Terminator};
use encoding_rs_io::DecodeReaderBytes;
use std::io::Read;
use std::ops::ControlFlow;

/// As a separator: each line is one cell.
pub const WHOLE_LINES: u8 = 0x1f;

/// Calls `visit` with each record's line number and cells, until it breaks.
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
        .from_reader(DecodeReaderBytes::new(bytes).chain(&last[..]));
    let mut record = StringRecord::new();
    loop {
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
                "line {line} is not UTF-8 text: save a table as \"CSV UTF-8\", \
                 and arrays as .npy, .npz, .pt or safetensors"
            );
        }
        let mut cells: Vec<_> = record.iter().map(cells::clean).collect();
        if separator == b' ' {
            cells.retain(|cell| !cell.is_empty());
        }
        if visit(line, &cells)?.is_break() {
            return Ok(());
        }
    }
}
