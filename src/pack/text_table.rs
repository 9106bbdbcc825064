//! A small text table as plain strings, for commands other than `pack`.

use super::array::Bytes;
use super::messages::bounded_error;
use super::role::normalise;
use super::table::{Hints, Table};
use crate::data::container;
use anyhow::{Context, Result};
use std::path::Path;

pub struct TextTable {
    /// One for each column, and empty where the column has none.
    pub headings: Vec<String>,
    /// Each row's line in the file, from 1, and its trimmed cells, one for each column.
    pub rows: Vec<(u64, Vec<String>)>,
    /// Says which title was skipped, if one was.
    pub note: Option<String>,
}

impl TextTable {
    /// Takes the separators, titles and empty rows that `pack` does. `expected` are headings that
    /// the table may have, which help to find its header.
    pub fn read(path: &Path, expected: &[&str]) -> Result<Self> {
        let read = || {
            let headings = expected.iter().map(|heading| normalise(heading)).collect();
            let hints = Hints { headings, ..Hints::default() };
            let table = Table::from_text(Bytes::new(container::map(path)?), &hints)?;
            let columns = table.columns();
            let (values, lines) = table.values(&columns)?;
            let lines = lines.unwrap_or_default().of_rows.into_iter().enumerate();
            let cells = |row| values.iter().map(|column| column.text(row)).collect();
            anyhow::Ok(Self {
                headings: columns.iter().map(|&column| table.heading(column).into()).collect(),
                rows: lines.map(|(row, line)| (line, cells(row))).collect(),
                note: table.title_note(),
            })
        };
        read().with_context(|| format!("cannot read {}", path.display())).map_err(bounded_error)
    }
}
