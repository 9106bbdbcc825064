//! Tells a table's titles, its header and its data apart.

use super::sample::{Record, column_kind, regular, usual_width};
use crate::pack::cells::{self, Kind};
use crate::pack::role::{is_heading, normalise};
use std::collections::HashSet;

/// How many lines of title may stand above a table.
const MAX_TITLE_LINES: usize = 12;
/// The same for a single column, where a title looks much like a value.
pub const MAX_LIST_TITLE_LINES: usize = 4;

/// The header of a table that has a column of ids or row numbers for each split.
pub fn find_split_header(records: &[Record]) -> Option<usize> {
    let first = records.iter().position(|record| record.filled().count() > 1)?;
    let cells: Vec<_> = records[first].filled().map(|column| records[first].cell(column)).collect();
    let splits = cells.iter().filter_map(|cell| cells::split_in_name(cell));
    let splits: HashSet<_> = splits.map(|split| split as u8).collect();
    let are_words =
        !cells.iter().any(|cell| cell.contains(|c: char| c.is_numeric() || "./".contains(c)));
    (first <= MAX_TITLE_LINES && splits.len() >= 2 && are_words).then_some(first)
}

/// How many records are titles, and whether the one after them is a header.
/// `expected` are headings that the caller will ask for, as `normalise` spells them.
/// In a list of names or texts, `is_names`, the first may well be unlike the rest.
pub fn find_header(
    records: &[Record],
    expected: &[String],
    is_names: bool,
) -> Option<(usize, bool)> {
    // Whatever stands above the data, the second half is data.
    let body = &records[records.len() / 2..];
    let mut used: Vec<_> = regular(body).flat_map(Record::filled).collect();
    used.sort_unstable();
    used.dedup();
    let is_list = used.len() == 1;
    used.first()?;
    let lead = &records
        [..records.len().min(1 + if is_list { MAX_LIST_TITLE_LINES } else { MAX_TITLE_LINES })];
    // An index column has no heading, and R does not even leave a gap for it.
    let spans = |record: &Record| {
        let filled = record.filled().count();
        let is_unlike = record.cells.len() > usual_width(body) && filled > used.len();
        let unnamed = used.iter().take_while(|&&column| record.cell(column).is_empty()).count();
        let lacks_only_index = filled + unnamed.max(usize::from(filled > 1)) == used.len();
        !is_unlike && (filled >= used.len() || lacks_only_index)
    };
    let has_headings =
        |record: &Record| spans(record) && record.cells.iter().any(|cell| is_heading(cell));

    let kinds = used.iter().map(|&column| (column, column_kind(body, column)));
    let typed: Vec<_> =
        kinds.filter(|(_, kind)| !matches!(kind, Kind::Text | Kind::Unknown)).collect();
    let first_data = lead.iter().position(|record| is_data(record, &typed, &body[0]));
    let above = &lead[..first_data.map_or(lead.len(), |first| first + 1)];
    // Under a line of headings, 0, 1, 2 is a row like any other.
    let is_topmost = |&place: &usize| !lead[..place].iter().any(spans);
    if let Some(counting) = above.iter().position(counts_columns).filter(is_topmost) {
        return Some((counting, true));
    }
    let found = match first_data {
        Some(first)
            if !is_list
                && has_headings(&lead[first])
                && !is_data(&lead[first], &typed[..1], &body[0]) =>
        {
            (first, true)
        }
        Some(first) => {
            // A title can span a narrow table. In a wide one, what follows the header is bad data.
            let mut above = lead[..first].iter();
            let named = above.clone().rposition(has_headings);
            let is_units = |record: &Record| {
                spans(record) && record.filled().all(|at| cells::is_unit(record.cell(at)))
            };
            let has_units = lead[..first].iter().skip(1).any(is_units);
            let spanning = if used.len() > 2 || has_units {
                above.position(spans)
            } else {
                above.rposition(spans)
            };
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
            None => {
                let first = lead.iter().position(spans).unwrap_or(0);
                (
                    first,
                    !is_names && typed.is_empty() && is_unlike_the_rest(&records[first..], &used),
                )
            }
        },
    };
    let is_expected = |record: &Record| {
        spans(record) && record.cells.iter().any(|cell| expected.contains(&normalise(cell)))
    };
    Some(match lead.iter().position(is_expected) {
        Some(header) if !found.1 => (header, true),
        _ => found,
    })
}

/// In a table of nothing but words, whether the first record stands out in two columns or more:
/// by being new among values that repeat, or by having no digit where all the others have one.
fn is_unlike_the_rest(records: &[Record], columns: &[usize]) -> bool {
    const MIN_ROWS: usize = 4;
    let has_digit = |cell: &str| cell.contains(char::is_numeric);
    let mut standing_out = 0;
    for &column in columns {
        let first = records[0].cell(column);
        let rest: HashSet<_> = records[1..].iter().map(|record| record.cell(column)).collect();
        if rest.contains(first) && !first.is_empty() {
            return false;
        }
        let repeats = 2 * rest.len() < records.len();
        standing_out +=
            usize::from(repeats || (!has_digit(first) && rest.into_iter().all(has_digit)));
    }
    records.len() > MIN_ROWS && standing_out >= 2
}

/// Whether most of the record's cells are what the columns below them hold.
fn is_data(record: &Record, typed: &[(usize, Kind)], below: &Record) -> bool {
    let filled = typed.iter().filter(|(column, _)| !record.cell(*column).is_empty());
    let fits = |&(column, kind): &(usize, Kind)| {
        let cell = record.cell(column);
        // Digits without letters are a number that is badly written, and must be reported as one.
        let is_numeral = cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic);
        // Above serial numbers, "No" is a heading and not an answer.
        let is_heading =
            cell.eq_ignore_ascii_case("no") && cells::number(below.cell(column)) > Some(1.0);
        let is_alike = [kind, Kind::Unknown].contains(&cells::kind(cell)) && !is_heading;
        is_alike || (kind == Kind::Number && is_numeral)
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
