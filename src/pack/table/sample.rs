//! The first rows of a table, from which its layout is judged.

use crate::pack::cells::{self, Kind};

pub const SAMPLE_ROWS: usize = 100;

#[derive(Clone)]
pub struct Record {
    pub line: u64,
    pub cells: Vec<String>,
}

impl Record {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&column| !self.cells[column].is_empty())
    }
}

pub fn usual_width(records: &[Record]) -> usize {
    let widths = || records.iter().map(|record| record.cells.len());
    widths().max_by_key(|&width| widths().filter(|&other| other == width).count()).unwrap_or(0)
}

/// Leaves out ragged rows, which are reported when they are read.
pub fn regular(records: &[Record]) -> impl Iterator<Item = &Record> {
    let width = usual_width(records);
    records.iter().filter(move |record| record.cells.len() == width)
}

/// The kind of most of the column's known cells.
pub fn column_kind(records: &[Record], column: usize) -> Kind {
    let kinds = records.iter().map(|record| cells::kind(record.cell(column)));
    let known: Vec<_> = kinds.filter(|&kind| kind != Kind::Unknown).collect();
    let is_usual =
        |kind: &Kind| 2 * known.iter().filter(|&other| other == kind).count() > known.len();
    let otherwise = if known.is_empty() { Kind::Unknown } else { Kind::Text };
    [Kind::Number, Kind::Vector, Kind::FileName, Kind::Split]
        .into_iter()
        .find(is_usual)
        .unwrap_or(otherwise)
}
