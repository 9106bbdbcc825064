//! Works out from a table's first rows what separates its cells, and where its header and data are.

use super::cells::{self, Kind};
use super::records::{self, WHOLE_LINES};
use crate::pack::role::is_heading;
use anyhow::{Context, Result, ensure};
use std::collections::HashSet;
use std::ops::{ControlFlow, Range};

const SAMPLE_ROWS: usize = 100;
/// How many lines of title may stand above a table.
const MAX_TITLE_LINES: usize = 12;
/// The same for a single column, where a title looks much like a value.
pub const MAX_LIST_TITLE_LINES: usize = 4;

#[derive(Clone)]
pub struct Record {
    pub line: u64,
    pub cells: Vec<String>,
}

impl Record {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&column| !self.cells[column].is_empty())
    }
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
}

impl Layout {
    /// A list of names is split into columns only on good evidence, as names hold commas.
    pub fn detect(bytes: &[u8], is_list: bool) -> Result<Self> {
        let mut best = (Self::with_separator(WHOLE_LINES, sample(bytes, WHOLE_LINES)?)?, 0);
        for separator in *b"\t;,| " {
            let records = sample(bytes, separator)?;
            let is_one_line = records.len() == 1;
            let layout = match Self::with_separator(separator, records) {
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
                && layout.is_plausible(is_list)
            {
                best = (layout, regular);
            }
        }
        Ok(best.0)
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

    fn with_separator(separator: u8, mut records: Vec<Record>) -> Result<Self> {
        let comments =
            records.iter().take_while(|record| record.cell(0).starts_with("sep=")).count();
        records.drain(..comments);
        let (title_count, has_header) = find_header(&records).context("it has no rows")?;
        let sample = records.split_off(title_count + usize::from(has_header));
        let mut header = records.pop_if(|_| has_header);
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
        Ok(Self { separator, titles: records, header, sample, columns })
    }

    pub fn kind(&self, column: usize) -> Kind {
        column_kind(&self.sample, column)
    }

    pub fn is_distinct(&self, column: usize) -> bool {
        self.distinct_values(column) == self.sample.len()
    }

    /// Whether most of the column's values differ.
    pub fn is_varied(&self, column: usize) -> bool {
        2 * self.distinct_values(column) > self.sample.len()
    }

    fn distinct_values(&self, column: usize) -> usize {
        self.sample.iter().map(|record| record.cell(column)).collect::<HashSet<_>>().len()
    }
}

fn sample(bytes: &[u8], separator: u8) -> Result<Vec<Record>> {
    let mut found = Vec::new();
    records::each(bytes, separator, |line, cells| {
        let mut cells: Vec<_> = cells.iter().map(|cell| cell.to_string()).collect();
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

fn usual_width(records: &[Record]) -> usize {
    let widths = || records.iter().map(|record| record.cells.len());
    widths().max_by_key(|&width| widths().filter(|&other| other == width).count()).unwrap_or(0)
}

/// Leaves out ragged rows, which are reported when they are read.
fn regular(records: &[Record]) -> impl Iterator<Item = &Record> {
    let width = usual_width(records);
    records.iter().filter(move |record| record.cells.len() == width)
}

/// The kind of most of the column's known cells.
fn column_kind(records: &[Record], column: usize) -> Kind {
    let kinds = records.iter().map(|record| cells::kind(record.cell(column)));
    let known: Vec<_> = kinds.filter(|&kind| kind != Kind::Unknown).collect();
    let is_usual =
        |kind: &Kind| 2 * known.iter().filter(|&other| other == kind).count() > known.len();
    let otherwise = if known.is_empty() { Kind::Unknown } else { Kind::Text };
    [Kind::Number, Kind::FileName, Kind::Split].into_iter().find(is_usual).unwrap_or(otherwise)
}

/// How many records are titles, and whether the one after them is a header.
fn find_header(records: &[Record]) -> Option<(usize, bool)> {
    // Whatever stands above the data, the second half is data.
    let body = &records[records.len() / 2..];
    let mut used: Vec<_> = regular(body).flat_map(Record::filled).collect();
    used.sort_unstable();
    used.dedup();
    let is_list = used.len() == 1;
    let first_used = *used.first()?;
    let lead = &records
        [..records.len().min(1 + if is_list { MAX_LIST_TITLE_LINES } else { MAX_TITLE_LINES })];
    // An index column has no heading, and R does not even leave a gap for it.
    let spans = |record: &Record| {
        let filled = record.filled().count();
        let is_unlike = record.cells.len() > usual_width(body) && filled > used.len();
        let lacks_only_index =
            filled + 1 == used.len() && (filled > 1 || record.cell(first_used).is_empty());
        !is_unlike && (filled >= used.len() || lacks_only_index)
    };
    let has_headings =
        |record: &Record| spans(record) && record.cells.iter().any(|cell| is_heading(cell));

    let kinds = used.iter().map(|&column| (column, column_kind(body, column)));
    let typed: Vec<_> =
        kinds.filter(|(_, kind)| !matches!(kind, Kind::Text | Kind::Unknown)).collect();
    let first_data = lead.iter().position(|record| is_data(record, &typed));
    let above = &lead[..first_data.map_or(lead.len(), |first| first + 1)];
    if let Some(counting) = above.iter().position(counts_columns) {
        return Some((counting, true));
    }
    Some(match first_data {
        Some(first)
            if !is_list && has_headings(&lead[first]) && !is_data(&lead[first], &typed[..1]) =>
        {
            (first, true)
        }
        Some(first) => {
            // A title can span a narrow table. In a wide one, what follows the header is bad data.
            let mut above = lead[..first].iter();
            let named = above.clone().rposition(has_headings);
            let spanning =
                if used.len() > 2 { above.position(spans) } else { above.rposition(spans) };
            named.or(spanning).map_or((first, false), |header| (header, true))
        }
        None => match lead.iter().position(has_headings) {
            Some(first) => (
                first
                    + lead[first + 1..]
                        .iter()
                        .take_while(|&next| is_list && has_headings(next))
                        .count(),
                true,
            ),
            None => (lead.iter().position(spans).unwrap_or(0), false),
        },
    })
}

/// Whether most of the record's cells are what the columns below them hold.
fn is_data(record: &Record, typed: &[(usize, Kind)]) -> bool {
    let filled = typed.iter().filter(|(column, _)| !record.cell(*column).is_empty());
    let fits = |&(column, kind): &(usize, Kind)| {
        let cell = record.cell(column);
        // Digits without letters are a number that is badly written, and must be reported as one.
        let is_numeral = cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic);
        [kind, Kind::Unknown].contains(&cells::kind(cell)) || (kind == Kind::Number && is_numeral)
    };
    let (fitting, others): (Vec<&(usize, Kind)>, Vec<_>) = filled.partition(|typed| fits(typed));
    !fitting.is_empty() && fitting.len() >= others.len()
}

/// The header that pandas gives unnamed columns: 0, 1, 2…, perhaps beside named ones.
fn counts_columns(record: &Record) -> bool {
    let numbers: Vec<_> =
        record.cells.iter().filter(|cell| cells::kind(cell) == Kind::Number).collect();
    let has_index = record.cell(0).is_empty() || is_heading(record.cell(0));
    let counts = numbers.iter().enumerate().all(|(index, cell)| **cell == index.to_string());
    // A row of zeros and ones can start in the same way, if it is short.
    let is_first = record.line == 1 && has_index && record.cells.len() == numbers.len() + 1;
    counts && (numbers.len() >= 3 || (is_first && !numbers.is_empty()))
}
