//! Excel's .xlsx. A sheet is spelled as CSV, so that it is read by the same rules.

use super::guard::guarded;
use crate::error::usage;
use crate::pack::array::Bytes;
use crate::pack::cells::fold;
use crate::pack::messages::list;
use anyhow::{Context, Result};
use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx, open_workbook};
use std::io::Cursor;
use std::path::Path;

/// If the file is a workbook and the key starts with one of its sheets, the sheet and the rest.
pub fn sheet_in<'k>(path: &Path, key: &'k str) -> Option<(String, &'k str)> {
    let book = guarded(|| Ok(open_workbook::<Xlsx<_>, _>(path)?)).ok()?;
    let cuts = key.rmatch_indices([':', '.', '/']).map(|(at, _)| (&key[..at], &key[at + 1..]));
    [(key, "")].into_iter().chain(cuts).find_map(|(start, rest)| {
        Some((book.sheet_names().into_iter().find(|name| fold(name) == fold(start))?, rest))
    })
}

/// The named sheet, or else the only one that shows anything.
pub fn as_csv(bytes: &[u8], sheet: Option<&str>, scratch: &Path) -> Result<Bytes> {
    let read = || {
        let (mut book, mut filled) = (Xlsx::new(Cursor::new(bytes))?, Vec::new());
        for about in book.sheets_metadata().to_vec() {
            let is_wanted =
                sheet.map_or(about.visible == SheetVisible::Visible, |name| name == about.name);
            if is_wanted && about.typ == SheetType::WorkSheet {
                filled.push((book.worksheet_range(&about.name)?, about.name));
            }
        }
        Ok(filled)
    };
    let mut filled = guarded(read).context("the Excel workbook is damaged")?;
    filled.retain(|(cells, _)| !cells.is_empty());
    if filled.len() > 1 {
        let names = list(filled.iter().map(|sheet| &sheet.1));
        usage!("it has the sheets {names}: pick one with FILE:SHEET, or FILE:SHEET:COLUMNS");
    }
    let (cells, _) = filled.pop().context("it has no rows")?;
    Bytes::spool(scratch, |out| {
        // Messages then count lines as the sheet counts rows.
        out.write_all(&b"\n".repeat(cells.start().map_or(0, |start| start.0 as usize)))?;
        let mut writer = csv::Writer::from_writer(out);
        cells.rows().try_for_each(|row| writer.write_record(row.iter().map(spelled)))?;
        Ok(writer.flush()?)
    })
}

/// Excel stores a date as a number, which must not pass for a measurement.
fn spelled(cell: &Data) -> String {
    let Data::DateTime(time) = cell else { return cell.to_string() };
    match time.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
