//! Judges from all of a column's known cells whether it holds numbers, lists of numbers or tags.

use super::cells::{self, Kind, fold};
use std::collections::HashMap;

/// More different numerals than this measure something, and fewer could be codes.
pub const FEW_NUMERALS: usize = 10;

pub fn vector_length(cell: &str) -> Option<usize> {
    let mut values = Vec::new();
    cells::read_vector(cell, &mut values).ok().map(|()| values.len())
}

/// Lists of numbers, all of one length. Lists of unlike lengths are the numbers of tags.
pub fn are_vectors<'a>(mut cells: impl Iterator<Item = &'a str>) -> bool {
    let first = cells.next().and_then(vector_length).filter(|&length| length > 0);
    first.is_some()
        && cells.all(|cell| vector_length(cell).is_none_or(|length| Some(length) == first))
}

/// A stray word among numerals, or among yes and no, is a slip that must be reported. But "no",
/// "mild" and "severe" are three words.
pub fn are_numbers<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let (mut words, mut numbers, mut has_numeral, mut has_yes, mut has_no) =
        (0, 0, false, false, false);
    for cell in cells {
        match cells::kind(cell) {
            Kind::Unknown => {}
            Kind::Number => {
                numbers += 1;
                has_numeral |= cell.contains(char::is_numeric);
                *(if cells::quantity(cell) == Some(0.0) { &mut has_no } else { &mut has_yes }) =
                    true;
            }
            _ => words += 1,
        }
    }
    words == 0 || (numbers > words && (has_numeral || (has_yes && has_no)))
}

/// Whether a feature's cells are numbers, so that any others among them are slips. `<5` and `12 kg` are no
/// numbers, but a column with many such is no column of words either.
pub fn are_measured(counts: &HashMap<String, usize>) -> bool {
    let (mut numerals, mut words, mut distinct_numerals) = (0, 0, 0);
    for (cell, count) in counts {
        match cells::quantity(cell) {
            Some(_) if cell.contains(char::is_numeric) => numerals += count,
            Some(value) if value.is_nan() => {}
            _ => words += count,
        }
        let start = cell.trim_start_matches(|letter: char| !letter.is_alphanumeric());
        distinct_numerals += usize::from(start.starts_with(char::is_numeric) && !is_band(cell));
    }
    numerals > words || distinct_numerals > FEW_NUMERALS.max(counts.len() - distinct_numerals)
}

/// Such as the ages `25-29`, which are a category.
fn is_band(cell: &str) -> bool {
    let ends = cell
        .split_once(['-', '–'])
        .map(|(low, high)| [low, high].map(|end| cells::number(end.trim())));
    matches!(ends, Some([Some(low), Some(high)]) if low < high)
}

/// Cells are lists if they have brackets, bars or semicolons, or if a piece of one turns up in
/// another. Otherwise a comma is part of a value.
pub fn are_tags(cells: &HashMap<&str, usize>) -> bool {
    let mut first_cells = HashMap::new();
    cells.keys().any(|&cell| {
        let (whole, pieces) = (fold(cell), cells::items(cell));
        cells::is_list(cell)
            || cell.contains(['|', ';'])
            || pieces
                .iter()
                .any(|piece| *first_cells.entry(fold(piece)).or_insert(whole.clone()) != whole)
    })
}
