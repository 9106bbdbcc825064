//! CSV, TSV and plain lists, as spreadsheets, pandas and people write them.

mod cells;
mod layout;
mod records;

pub use cells::{is_blank, is_file_name, number, split_named};
pub use layout::MAX_LIST_TITLE_LINES;

use super::array::{Array, Bytes};
use super::role::{Role, normalise};
use crate::data::Number;
use anyhow::{Context, Result, bail, ensure};
use cells::{Kind, NumberReader};
use layout::Layout;
use std::ops::ControlFlow;
use std::path::Path;

/// Each column is read by another pass over the file, so a table need not fit in memory.
pub struct Table {
    bytes: Bytes,
    layout: Layout,
}

/// Where a table's values stand in its file.
#[derive(Clone, Default)]
pub struct Lines {
    pub of_rows: Vec<u64>,
    /// Lines of nothing but separators. They are skipped, unless they are needed as rows.
    pub blank: Vec<u64>,
    /// What messages call each column of numbers.
    pub columns: Vec<String>,
}

impl Table {
    pub fn open(bytes: Bytes, is_list: bool) -> Result<Self> {
        Ok(Self { layout: Layout::detect(&bytes, is_list)?, bytes })
    }

    /// Says what stands above the header, so that nothing is skipped in silence.
    pub fn title_note(&self) -> Option<String> {
        let title = self.layout.titles.first()?;
        let text: String = title.cells.join(" ").trim().chars().take(40).collect();
        Some(format!("skipped the title above line {}: {text:?}", self.first_line()))
    }

    fn first_line(&self) -> u64 {
        self.layout.header.as_ref().unwrap_or(&self.layout.sample[0]).line
    }

    pub fn has_header(&self) -> bool {
        self.layout.header.is_some()
    }

    pub fn columns(&self) -> Vec<usize> {
        self.layout.columns.clone().collect()
    }

    /// Empty if the column has none.
    pub fn heading(&self, column: usize) -> &str {
        self.layout.header.as_ref().map_or("", |header| header.cell(column))
    }

    /// The column's heading, or else its number from 1.
    pub fn name(&self, column: usize) -> String {
        match self.heading(column) {
            "" => (column + 1).to_string(),
            heading => heading.into(),
        }
    }

    pub fn names(&self, columns: &[usize]) -> String {
        super::list(columns.iter().map(|&column| self.name(column)))
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        matches!(self.layout.kind(column), Kind::Number | Kind::Unknown)
    }

    /// Whether the column holds words, and not one number.
    pub fn is_prose(&self, column: usize) -> bool {
        let is_words = |cell: &str| {
            cell.is_empty()
                || (cells::kind(cell) != Kind::Number && cell.contains(char::is_alphabetic))
        };
        !self.is_numeric(column) && self.layout.sample.iter().all(|row| is_words(row.cell(column)))
    }

    /// The columns whose headings name the role, the most telling first.
    pub fn columns_for(&self, role: Role) -> Vec<usize> {
        let mut found = role.among((0..self.layout.columns.end).map(|column| self.heading(column)));
        // A concept can be called "path" or "image" too.
        found.retain(|&column| {
            role != Role::Ids || !self.is_numeric(column) || self.layout.is_varied(column)
        });
        found
    }

    /// A first column that pandas or R wrote for its index.
    pub fn index_column(&self) -> Option<usize> {
        let first = self.layout.columns.start;
        let is_unnamed =
            ["", "unnamed0", "index"].contains(&normalise(self.heading(first)).as_str());
        (self.has_header() && is_unnamed && self.layout.columns.len() > 1).then_some(first)
    }

    /// Columns with an id's heading, or else a first column that can be nothing else.
    pub fn id_columns(&self, role: Role) -> Vec<usize> {
        let (named, first) = (self.columns_for(Role::Ids), self.layout.columns.start);
        let is_taken =
            [Role::Labels, Role::Split].iter().any(|&role| self.columns_for(role).contains(&first));
        if !named.is_empty() || is_taken || self.layout.columns.len() == 1 {
            return named;
        }
        let sample = &self.layout.sample;
        let whole_numbers = sample.iter().all(|row| row.cell(first).parse::<u64>().is_ok());
        let is_id = match role {
            _ if self.index_column().is_some() || !self.is_numeric(first) => true,
            _ if self.heading(first).to_lowercase().rsplit(['_', ' ', '-']).next()
                == Some("id") =>
            {
                true
            }
            Role::Features => false,
            // Three different whole numbers are neither targets nor concepts.
            _ => whole_numbers && sample.len() > 3,
        };
        let names_files = self.layout.kind(first) == Kind::FileName;
        Vec::from_iter((names_files || (is_id && self.layout.is_distinct(first))).then_some(first))
    }

    /// Reads `a`, `a,b` and `a..z`, where each is a heading in any case or a number from 1.
    pub fn select(&self, key: &str) -> Result<Vec<usize>> {
        if let Ok(column) = self.column(key) {
            return Ok(vec![column]);
        }
        let mut columns = Vec::new();
        for part in key.split(',') {
            let (first, last) = part.split_once("..").unwrap_or((part, part));
            let range = self.column(first)?..=self.column(last)?;
            ensure!(!range.is_empty(), "the column `{last}` comes before `{first}`");
            columns.extend(range);
        }
        Ok(columns)
    }

    fn column(&self, name: &str) -> Result<usize> {
        let (name, columns) = (name.trim(), || self.layout.columns.clone());
        let exact = columns().find(|&column| self.heading(column) == name);
        let alike = || {
            columns().find(|&column| {
                self.has_header() && normalise(self.heading(column)) == normalise(name)
            })
        };
        let numbered = || columns().find(|column| name.parse() == Ok(column + 1));
        exact.or_else(alike).or_else(numbered).with_context(|| {
            format!("it has no column `{name}`; it has {}", self.names(&self.columns()))
        })
    }

    pub fn texts(&self, column: usize) -> Result<(Vec<String>, Lines)> {
        let mut texts = Vec::new();
        let lines = self.each_row(|_, cells| {
            texts.push(cells[column].to_owned());
            Ok(())
        })?;
        Ok((texts, lines))
    }

    /// Unknown values become NaN. Temporary files go in `scratch`.
    pub fn numbers(&self, columns: &[usize], scratch: &Path) -> Result<(Array, Lines)> {
        let (mut reader, mut lines) = (NumberReader::default(), Lines::default());
        let bytes = Bytes::spool(scratch, |out| {
            lines = self.each_row(|line, cells| {
                for &column in columns {
                    let Some(value) = reader.read(cells[column], line) else {
                        bail!(
                            "line {line}, column {}: {:?} is not a number; correct it, \
                             or pick columns with FILE:FIRST..LAST",
                            self.name(column),
                            cells[column]
                        );
                    };
                    out.write_all(&(value as f32).to_le_bytes())?;
                }
                Ok(())
            })?;
            Ok(())
        })?;
        reader.finish(self.layout.separator == b';')?;
        lines.columns = columns.iter().map(|&column| self.name(column)).collect();
        let shape = [lines.of_rows.len(), columns.len()];
        Ok((Array::dense(bytes, Number::F32.into(), &shape, false)?, lines))
    }

    fn each_row(&self, mut visit: impl FnMut(u64, &[&str]) -> Result<()>) -> Result<Lines> {
        let Layout { separator, header, sample, columns, .. } = &self.layout;
        let start = header.as_ref().map_or(sample[0].line, |header| header.line + 1);
        let mut lines = Lines::default();
        records::each(&self.bytes, *separator, |line, cells| {
            // Files that were joined end to end repeat their header.
            let repeats_header =
                columns.len() > 1 && header.as_ref().is_some_and(|header| header.cells == cells);
            if line < start || repeats_header {
                return Ok(ControlFlow::Continue(()));
            }
            match cells.iter().rposition(|cell| !cell.is_empty()) {
                None if cells.len() >= columns.end => lines.blank.push(line),
                None => {}
                Some(last) if last >= columns.end || cells.len() < columns.end => bail!(
                    "line {line} has {} cells, and the table has {} columns",
                    cells.len(),
                    columns.end
                ),
                Some(_) => {
                    lines.of_rows.push(line);
                    visit(line, cells)?;
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(lines)
    }
}
