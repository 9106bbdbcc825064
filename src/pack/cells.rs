//! What one cell of text means.

use super::messages::quoted;
use crate::data::Split;
use crate::data::text::{is_any, with_plain_marks};
use anyhow::{Result, bail};

pub use crate::data::text::{fold, is_blank, number, quantity, tidy};

pub fn is_file_name(cell: &str) -> bool {
    const IMAGES: [&str; 8] = ["jpg", "jpeg", "png", "bmp", "gif", "tif", "tiff", "webp"];
    cell.rsplit_once('.').is_some_and(|(_, extension)| is_any(extension, &IMAGES))
}

/// Among words, "none" and "unknown" are values like any other.
pub fn is_blank_word(cell: &str) -> bool {
    is_blank(cell) || ["?", "-"].contains(&cell)
}

/// How a date or a time of a typed format starts as text, which keeps it from being a measurement.
pub const TIME: &str = "time ";

pub fn is_time(cell: &str) -> bool {
    cell.strip_prefix(TIME).and_then(whole_number).is_some_and(|time| time.abs() > 1000)
}

/// Makes one word of `3`, `3.0` and `3,0`, which is how programs write a whole number. Other zeros
/// stay, since `250.1` and `250.10`, or `38` and `038`, are different codes.
pub fn plain_numeral(cell: String) -> String {
    if number(&cell).is_none() {
        return cell;
    }
    let pointed = with_plain_marks(&cell);
    pointed.strip_suffix(".0").unwrap_or(&pointed).into()
}

pub fn split_named(word: &str) -> Option<Split> {
    match word.to_lowercase().as_str() {
        "train" | "training" => Some(Split::Train),
        "val" | "valid" | "validation" | "dev" => Some(Split::Val),
        "test" | "testing" => Some(Split::Test),
        _ => None,
    }
}

/// The one split that a name such as `X_train` or `valid-indexes` mentions.
pub fn split_in_name(name: &str) -> Option<Split> {
    let mut found = name.split(|letter: char| !letter.is_alphabetic()).filter_map(split_named);
    found.next().filter(|&first| found.all(|other| other == first))
}

/// A number without a fraction, such as 3 or 3.0.
pub fn whole_number(cell: &str) -> Option<i64> {
    let rounded = || number(cell).filter(|value| value.fract() == 0.0).map(|value| value as i64);
    cell.parse().ok().or_else(rounded)
}

pub fn is_fraction(cell: &str) -> bool {
    number(cell).is_some_and(|value| value.fract().abs() > 0.0)
}

/// What stands between the brackets of a list, a set or a tuple.
fn bracketed(cell: &str) -> Option<&str> {
    let inner = |(open, close): (char, char)| cell.strip_prefix(open)?.strip_suffix(close);
    [('[', ']'), ('{', '}'), ('(', ')')].into_iter().find_map(inner)
}

/// Whether the cell is a unit of measurement, as a line under a header may give for each column.
pub fn is_unit(cell: &str) -> bool {
    const UNITS: &str = "mm cm m km mg g kg lb ml l ms s min h days years yr mmhg bpm hz usd eur";
    bracketed(cell).is_some()
        || (cell.len() < 9 && cell.contains(['/', '%', '°', 'µ', '²']))
        || UNITS.split(' ').any(|unit| cell.eq_ignore_ascii_case(unit))
}

pub fn is_list(cell: &str) -> bool {
    cell.starts_with(['[', '{']) && bracketed(cell).is_some()
}

/// The items of a list as Python, NumPy or JSON writes it, or as people type it: `a; b`.
pub fn items(cell: &str) -> Vec<String> {
    const SEPARATORS: [char; 3] = [',', ';', '|'];
    if let Ok(items) = serde_json::from_str(cell) {
        return items;
    }
    let (mut rest, mut items) = (bracketed(cell).unwrap_or(cell), Vec::new());
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || SEPARATORS.contains(&c));
        let Some(first) = rest.chars().next() else { return items };
        let in_quotes = rest.strip_prefix(['\'', '"']).and_then(|rest| rest.split_once(first));
        let (item, after) = in_quotes.or_else(|| rest.split_once(SEPARATORS)).unwrap_or((rest, ""));
        items.push(item.trim().into());
        rest = after;
    }
}

/// The pieces of a list of numbers, such as `[0.5, 1]` or NumPy's `[[0.5 1. ]]`.
fn vector_pieces(cell: &str) -> Option<impl Iterator<Item = &str>> {
    let inner = bracketed(cell).filter(|_| is_list(cell))?;
    let pieces = bracketed(inner.trim()).unwrap_or(inner).split([',', ';', ' ', '\t', '\r', '\n']);
    Some(pieces.filter(|piece| !piece.is_empty()))
}

/// Appends the numbers of a cell that lists them.
pub fn read_vector(cell: &str, out: &mut Vec<f32>) -> Result<()> {
    let Some(pieces) = vector_pieces(cell) else {
        bail!("{} is not a list of numbers, as the other cells are", quoted(cell));
    };
    for piece in pieces {
        match quantity(piece) {
            Some(value) => out.push(value as f32),
            None if piece == "..." => bail!(
                "NumPy shortened the list with \"...\", so values are lost: \
                 save the table as Parquet, or call .tolist() on each cell first"
            ),
            None => bail!("{} in the list is not a number", quoted(piece)),
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Unknown,
    Number,
    /// A list of numbers.
    Vector,
    FileName,
    Split,
    Text,
}

pub fn kind(cell: &str) -> Kind {
    match quantity(cell) {
        None if vector_pieces(cell).and_then(|mut pieces| quantity(pieces.next()?)).is_some() => {
            Kind::Vector
        }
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
