//! Works out from a table's first rows what separates its cells, and where its header and data are.

use super::header::{find_header, find_split_header};
use super::records::{self, WHOLE_LINES};
use super::sample::{Record, SAMPLE_ROWS, column_kind, regular, usual_width};
use crate::error::usage;
use crate::pack::cells::{self, Kind};
use crate::pack::request::FirstRow;
use anyhow::{Context, Result, ensure};
use std::collections::HashSet;
use std::ops::{ControlFlow, Range};

/// What the caller knows of a table before it is read.
#[derive(Default)]
pub struct Hints<'a> {
    /// What separates its cells, if its format says.
    pub separator: Option<u8>,
    pub first_row: Option<FirstRow>,
    /// It is a list of names or texts, which hold commas, so only good evidence splits it.
    pub is_list: bool,
    /// It is given for the split, so it may have a column for each.
    pub may_list_splits: bool,
    /// Headings that will be asked for, as `normalise` spells them.
    pub headings: Vec<String>,
    /// Says which words stand for an unknown value.
    pub is_missing: Option<&'a dyn Fn(&str) -> bool>,
}

pub struct Layout {
    pub separator: u8,
    /// The lines above the header, which are skipped.
    pub titles: Vec<Record>,
    pub header: Option<Record>,
    /// The first rows of data. Never empty.
    pub sample: Vec<Record>,
    /// Spreadsheets save empty columns on either side of a table. These are the others.
    pub columns: Range<usize>,
    /// Its columns are lists of different lengths, so a row may end early.
    pub is_ragged: bool,
}

impl Layout {
    pub fn detect(bytes: &[u8], hints: &Hints) -> Result<Self> {
        if let Some(separator) = hints.separator {
            return Self::with_separator(separator, sample(bytes, separator, hints)?, hints);
        }
        let lines = sample(bytes, WHOLE_LINES, hints);
        let mut best = (lines.and_then(|lines| Self::with_separator(WHOLE_LINES, lines, hints)), 0);
        let mut unreadable = None;
        for separator in *b"\t;,| " {
            let records = match sample(bytes, separator, hints) {
                Ok(records) => records,
                // Quotes that make no sense with one separator may with another, or in a list.
                Err(error) if !hints.is_list && separator != b' ' => {
                    unreadable.get_or_insert(error);
                    continue;
                }
                Err(_) => continue,
            };
            let is_one_line = records.len() == 1;
            let layout = match Self::with_separator(separator, records, hints) {
                Ok(layout) => layout,
                Err(error) if is_one_line && separator != b' ' => return Err(error),
                Err(_) => continue,
            };
            let width = usual_width(&layout.sample);
            let rows = layout.sample.iter().chain(&layout.header);
            let regular = rows.filter(|record| record.cells.len() == width).count();
            // Spaces are a last resort: cells hold them too.
            let is_better = if separator == b' ' { best.1 == 0 } else { regular > best.1 };
            if width > 1
                && 2 * regular > layout.sample.len()
                && is_better
                && layout.is_plausible(hints.is_list)
            {
                best = (Ok(layout), regular);
            }
        }
        match unreadable.filter(|_| best.1 == 0) {
            Some(error) => Err(error),
            None => best.0,
        }
    }

    /// pandas heads unnamed columns 0, 1, 2. Above small whole numbers, that could be a row too.
    pub fn with_first_row(mut self, said: Option<FirstRow>) -> Result<Self> {
        const SMALL: u8 = 20;
        let small = |cell: &String| cell.parse().ok().filter(|&number: &u8| number < SMALL);
        let largest =
            |row: &Record| row.cells.iter().map(small).try_fold(0, |a, b| Some(a.max(b?)));
        let below = self.sample.iter().try_fold(0, |most, row| Some(most.max(largest(row)?)));
        let top = self.header.as_ref().and_then(largest);
        if top.zip(below).is_some_and(|(top, below)| below > 1 && top <= below + 1) {
            match said {
                Some(FirstRow::Header) => {}
                Some(FirstRow::Data) => _ = self.sample.splice(0..0, self.header.take()),
                None => usage!(
                    "its first row, 0, 1, 2…, could number the columns or be data: say --first-row header or --first-row data"
                ),
            }
        }
        Ok(self)
    }

    fn is_plausible(&self, is_list: bool) -> bool {
        let has = |kind| self.columns.clone().any(|column| self.kind(column) == kind);
        match self.separator {
            // "class 1" and "class 2" are names, not two columns.
            b' ' => {
                let is_regular =
                    self.sample.iter().all(|row| row.cells.len() == self.columns.len());
                let only_numbers =
                    self.columns.clone().all(|column| self.kind(column) == Kind::Number);
                let starts_with_id = self.is_distinct(0) && self.kind(0) != Kind::Text;
                only_numbers || (is_regular && starts_with_id)
            }
            b',' if is_list => {
                self.columns.len() == 1 || self.header.is_some() || has(Kind::Number)
            }
            _ => true,
        }
    }

    fn with_separator(separator: u8, mut records: Vec<Record>, hints: &Hints) -> Result<Self> {
        let comments =
            records.iter().take_while(|record| record.cell(0).starts_with("sep=")).count();
        records.drain(..comments);
        let split_header =
            find_split_header(&records).filter(|_| hints.may_list_splits && separator != b' ');
        let (title_count, has_header) = (split_header.map(|header| (header, true)))
            .or_else(|| find_header(&records, &hints.headings, hints.is_list))
            .context("it has no rows")?;
        let mut sample = records.split_off(title_count + usize::from(has_header));
        let mut header = records.pop_if(|_| has_header);
        let is_ragged = split_header.is_some();
        if let Some(header) = header.as_ref().filter(|_| is_ragged) {
            let short = sample.iter_mut().filter(|row| row.cells.len() < header.cells.len());
            short.for_each(|row| row.cells.resize(header.cells.len(), String::new()));
        }
        // R's write.table leaves out the heading of its row names.
        if let Some(header) = &mut header
            && separator != b','
            && header.cells.len() + 1 == usual_width(&sample)
            && sample.iter().any(|row| !row.cell(header.cells.len()).is_empty())
        {
            header.cells.insert(0, String::new());
        }
        let filled = || regular(&sample).chain(&header).flat_map(Record::filled);
        let columns = filled().min().unwrap_or(0)..filled().max().unwrap_or(0) + 1;
        ensure!(!sample.is_empty(), "it has a header and no rows");
        Ok(Self { separator, titles: records, header, sample, columns, is_ragged })
    }

    pub fn kind(&self, column: usize) -> Kind {
        column_kind(&self.sample, column)
    }

    pub fn is_distinct(&self, column: usize) -> bool {
        self.distinct_values(&[column]) == self.sample.len()
    }

    /// Whether most of the column's values differ.
    pub fn is_varied(&self, column: usize) -> bool {
        2 * self.distinct_values(&[column]) > self.sample.len()
    }

    pub fn distinct_values(&self, columns: &[usize]) -> usize {
        let cells =
            self.sample.iter().map(|row| Vec::from_iter(columns.iter().map(|&at| row.cell(at))));
        cells.collect::<HashSet<_>>().len()
    }
}

fn sample(bytes: &[u8], separator: u8, hints: &Hints) -> Result<Vec<Record>> {
    let mut found = Vec::new();
    records::each(bytes, separator, |line, cells| {
        let is_missing_word = |cell: &str| {
            cells::kind(cell) == Kind::Text
                && hints.is_missing.is_some_and(|is_missing| is_missing(cell))
        };
        let spell = |&cell: &&str| String::from(if is_missing_word(cell) { "NaN" } else { cell });
        let mut cells: Vec<_> = cells.iter().map(spell).collect();
        // np.savetxt writes its header as a comment.
        if let Some(first) = cells.first_mut().filter(|_| found.is_empty()) {
            match first.strip_prefix("# ") {
                Some(rest) => *first = rest.into(),
                None if first == "#" && separator == b' ' => _ = cells.remove(0),
                None => {}
            }
        }
        if cells.iter().any(|cell| !cell.is_empty()) {
            found.push(Record { line, cells });
        }
        Ok(if found.len() < SAMPLE_ROWS {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    })?;
    Ok(found)
}
