//! What one cell of a table means.

use crate::data::Split;
use anyhow::{Result, bail};

pub fn clean(cell: &str) -> &str {
    let cell = cell.trim();
    // A quote after a space is not a quote to a CSV reader, though whoever typed it meant one.
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}

fn is_any(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Blank, or what programs write for it.
pub fn is_blank(cell: &str) -> bool {
    is_any(cell, &["", "nan", "na", "n/a", "#n/a", "<na>", "null"])
}

/// Blank, or what people write for it where a number belongs.
fn is_unknown(cell: &str) -> bool {
    is_blank(cell) || is_any(cell, &["?", "-", "none", "unknown"])
}

pub fn is_file_name(cell: &str) -> bool {
    const IMAGES: [&str; 8] = ["jpg", "jpeg", "png", "bmp", "gif", "tif", "tiff", "webp"];
    cell.rsplit_once('.').is_some_and(|(_, extension)| is_any(extension, &IMAGES))
}

pub fn split_named(word: &str) -> Option<Split> {
    match word.to_lowercase().as_str() {
        "train" | "training" => Some(Split::Train),
        "val" | "valid" | "validation" | "dev" => Some(Split::Val),
        "test" | "testing" => Some(Split::Test),
        _ => None,
    }
}

/// A number with a decimal point or a decimal comma.
pub fn number(cell: &str) -> Option<f64> {
    let respelled = || cell.replace(',', ".").replace('\u{2212}', "-").parse().ok();
    cell.parse().ok().or_else(respelled)
}

/// Whatever can stand in a column of numbers. Unknown is NaN.
fn quantity(cell: &str) -> Option<f64> {
    number(cell).or_else(|| match cell.strip_suffix('%') {
        Some(percent) => Some(number(percent.trim_end())? / 100.0),
        None if is_any(cell, &["true", "yes"]) => Some(1.0),
        None if is_any(cell, &["false", "no"]) => Some(0.0),
        None => is_unknown(cell).then_some(f64::NAN),
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Unknown,
    Number,
    FileName,
    Split,
    Text,
}

pub fn kind(cell: &str) -> Kind {
    match quantity(cell) {
        Some(value) if value.is_nan() => Kind::Unknown,
        Some(_) => Kind::Number,
        None if is_file_name(cell) => Kind::FileName,
        None if split_named(cell).is_some() => Kind::Split,
        None => Kind::Text,
    }
}

/// Reads the numbers of one table, and watches for marks that might separate thousands.
#[derive(Default)]
pub struct NumberReader {
    /// The first cell with each mark, and its line.
    point: Option<(String, u64)>,
    comma: Option<(String, u64)>,
    comma_is_decimal: bool,
}

impl NumberReader {
    pub fn read(&mut self, cell: &str, line: u64) -> Option<f64> {
        let value = quantity(cell)?;
        if self.point.is_none() && cell.contains('.') {
            self.point = Some((cell.into(), line));
        }
        if let Some((whole, fraction)) = cell.split_once(',') {
            self.comma.get_or_insert_with(|| (cell.into(), line));
            let whole = whole.trim_start_matches(['-', '+']);
            self.comma_is_decimal |=
                fraction.len() != 3 || whole.len() > 3 || whole.starts_with('0');
        }
        Some(value)
    }

    /// Spreadsheets separate by semicolons exactly where the comma is decimal.
    pub fn finish(self, has_semicolons: bool) -> Result<()> {
        match (self.comma, self.point) {
            (Some((comma, comma_line)), Some((point, point_line))) => bail!(
                "line {comma_line} has {comma} and line {point_line} has {point}: \
                 use one decimal mark, and no thousands separator"
            ),
            (Some((comma, line)), None) if !self.comma_is_decimal && !has_semicolons => bail!(
                "in {comma} on line {line}, the comma could be decimal or separate thousands: \
                 save the numbers with a decimal point, and no thousands separator"
            ),
            _ => Ok(()),
        }
    }
}
