//! Tables: CSV, TSV and plain lists as spreadsheets, pandas and people write them, and Parquet.

mod header;
mod layout;
mod read;
mod records;
mod sample;

pub use header::MAX_LIST_TITLE_LINES;
pub use layout::Hints;
pub use read::{Lines, NumberRules};

use super::array::Bytes;
use super::cells::{self, Kind};
use super::messages::{list, quoted};
use super::role::{Role, names_an_identifier, normalise};
use super::texts::Texts;
use super::values::TypedColumns;
use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use layout::Layout;
use sample::{Record, SAMPLE_ROWS};
use std::io::Read;

/// Columns are read when they are asked for, so a table need not fit in memory.
pub struct Table {
    body: Body,
    layout: Layout,
}

enum Body {
    /// UTF-8, without a byte-order mark.
    Text(Bytes),
    Typed(TypedColumns),
}

impl Table {
    pub fn from_text(bytes: Bytes, hints: &Hints) -> Result<Self> {
        let bytes = match bytes[..] {
            [0xef, 0xbb, 0xbf, ..] => bytes.skip(3)?,
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                let mut decoded = Vec::new();
                DecodeReaderBytes::new(&*bytes).read_to_end(&mut decoded)?;
                Bytes::new(decoded)
            }
            _ => bytes,
        };
        let layout = Layout::detect(&bytes, hints)?.with_first_row(hints.first_row)?;
        Ok(Self { layout, body: Body::Text(bytes) })
    }

    /// The first rows are spelled as text, so that one set of rules judges every table's columns.
    pub fn from_columns(typed: TypedColumns) -> Result<Self> {
        let mut sample = vec![Record { line: 0, cells: Vec::new() }];
        let (width, mut errors) = (typed.headings.len(), Vec::new());
        for column in 0..width {
            // A column that cannot be read is an error only if it is picked.
            let cells: Vec<String> = match (typed.read)(column, SAMPLE_ROWS) {
                Ok(values) if values.columns() > 1 => vec!["[0]".into(); values.rows()],
                Ok(values) => (0..values.rows()).map(|row| values.text(row)).collect(),
                Err(error) => {
                    errors.push(error);
                    vec!["not readable".into()]
                }
            };
            sample.resize(sample.len().max(cells.len()), Record { line: 0, cells: Vec::new() });
            for (record, cell) in sample.iter_mut().zip(cells) {
                record.cells.resize(column, String::new());
                record.cells.push(cell);
            }
        }
        if errors.len() == width {
            return Err(errors.swap_remove(0));
        }
        let header = Some(Record { line: 0, cells: typed.headings.clone() });
        let layout = Layout {
            separator: 0,
            titles: Vec::new(),
            header,
            sample,
            columns: 0..width,
            is_ragged: false,
        };
        Ok(Self { body: Body::Typed(typed), layout })
    }

    /// The names that the file gives to the class numbers in a column.
    pub fn class_names(&self, column: usize) -> Option<Vec<String>> {
        let Body::Typed(typed) = &self.body else { return None };
        typed.class_names.iter().find(|named| named.0 == column).map(|named| named.1.clone())
    }

    /// Says what stands above the header, so that nothing is skipped in silence.
    pub fn title_note(&self) -> Option<String> {
        let title = self.layout.titles.first()?;
        let text = quoted(title.cells.join(" ").trim());
        Some(format!("skipped the title above line {}: {text}", self.first_line()))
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
        list(columns.iter().map(|&column| self.name(column)))
    }

    pub fn kind(&self, column: usize) -> Kind {
        self.layout.kind(column)
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        matches!(self.layout.kind(column), Kind::Number | Kind::Vector | Kind::Unknown)
    }

    /// Whether each of the column's cells is a list of numbers.
    pub fn is_vectors(&self, column: usize) -> bool {
        self.layout.kind(column) == Kind::Vector
    }

    /// A column of lists that is named for the role, as `embedding` or `concepts` can be.
    pub fn list_column_for(&self, role: Role) -> Option<usize> {
        self.columns_for(role).into_iter().find(|&column| self.sampled(column).any(cells::is_list))
    }

    /// Whether its format has types, as Parquet does.
    pub fn is_typed(&self) -> bool {
        matches!(self.body, Body::Typed(_))
    }

    /// The column's cells in the first rows.
    fn sampled(&self, column: usize) -> impl Iterator<Item = &str> {
        self.layout.sample.iter().map(move |row| row.cell(column))
    }

    /// Whether the column holds only yes, no and unknown, in any of their spellings.
    pub fn is_binary(&self, column: usize) -> bool {
        let is_mark = |value: f64| [0.0, 1.0, -1.0].contains(&value) || value.is_nan();
        self.sampled(column).all(|cell| cells::quantity(cell).is_some_and(is_mark))
    }

    /// Whether some value stands in the column more than once.
    pub fn repeats(&self, column: usize) -> bool {
        !self.layout.is_distinct(column)
    }

    /// Whether no two rows agree in all of the columns.
    pub fn tell_rows_apart(&self, columns: &[usize]) -> bool {
        self.layout.distinct_values(columns) == self.layout.sample.len()
    }

    /// Whether the column tells who or what each row is about, and so measures nothing.
    pub fn is_identifier(&self, column: usize) -> bool {
        names_an_identifier(self.heading(column))
            && !self.is_vectors(column)
            && !self.has_fractions(column)
    }

    pub fn has_fractions(&self, column: usize) -> bool {
        self.sampled(column).any(cells::is_fraction)
    }

    /// Whether it has a different whole number in each row. Three could be targets or concepts.
    pub fn has_serial_numbers(&self, column: usize) -> bool {
        let are_whole = self.sampled(column).all(|cell| cell.parse::<u64>().is_ok());
        are_whole && self.layout.sample.len() > 3 && !self.repeats(column)
    }

    /// Whether it has a different word or name in each row.
    pub fn has_codes(&self, column: usize) -> bool {
        /// Anything longer is a text to read, and not worth holding in memory.
        const MAX_BYTES: usize = 64;
        let is_code = |cell: &str| {
            cell.contains(char::is_alphabetic) && (cell.len() <= MAX_BYTES || !cell.contains(' '))
        };
        self.has_header()
            && self.sampled(column).all(is_code)
            && self.is_prose(column)
            && !self.repeats(column)
    }

    /// Whether the file says that the column is a data frame's index.
    pub fn is_named_index(&self, column: usize) -> bool {
        matches!(&self.body, Body::Typed(typed) if typed.indexes.contains(&typed.headings[column]))
    }

    /// All of the column's cells, unless they cannot be read, or are lists.
    pub fn texts(&self, column: usize) -> Option<Texts> {
        self.values(&[column]).ok()?.0[0].to_texts().ok()
    }

    /// Whether the column holds words, and not one number.
    pub fn is_prose(&self, column: usize) -> bool {
        let is_words = |cell: &str| {
            cell.is_empty()
                || cells::is_list(cell)
                || (cells::kind(cell) != Kind::Number && cell.contains(char::is_alphabetic))
        };
        !self.is_numeric(column) && self.sampled(column).all(is_words)
    }

    /// The columns whose headings name the role, the most telling first.
    pub fn columns_for(&self, role: Role) -> Vec<usize> {
        let mut found = role.among((0..self.layout.columns.end).map(|column| self.heading(column)));
        // A concept can be called "path" or "image" too.
        found.retain(|&column| {
            role != Role::Ids
                || !self.is_numeric(column)
                || (self.layout.is_varied(column) && !self.is_vectors(column))
        });
        found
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
}
