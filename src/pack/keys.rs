//! The columns by which an input's rows can be told apart, and so joined.

use super::cells::{self, Kind, whole_number};
use super::role::{Role, normalise, words_of};
use super::source::RowSource;
use super::table::Table;
use super::texts::Texts;
use super::values::Values;
use anyhow::Result;

/// The most telling come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyKind {
    /// It names the rows.
    Id,
    /// Row numbers that a program wrote. They may be older than the rows' present order.
    Index,
    /// Another input has a column of this heading too, though it does not name the rows by itself.
    Shared,
    /// Words that differ in each row, and so could be ids under any heading.
    Code,
}

#[derive(Clone)]
pub struct Key {
    pub heading: String,
    pub kind: KeyKind,
    pub values: Texts,
    /// The input that it came from, if the features are only taken to be in that one's order.
    pub lender: Option<String>,
}

impl Key {
    pub fn new(heading: &str, kind: KeyKind, values: Texts) -> Self {
        let key = Self { heading: heading.into(), kind, values, lender: None };
        let names_rows =
            kind == KeyKind::Index && key.numbers().is_none() && key.values.are_distinct();
        Self { kind: if names_rows { KeyKind::Id } else { kind }, ..key }
    }

    /// One key that has the values of all, as a patient and a visit name a row together.
    pub fn combined(parts: &[&Self]) -> Self {
        let spell = |cell: &str| whole_number(cell).map_or(cell.into(), |whole| whole.to_string());
        let cells = |row| Vec::from_iter(parts.iter().map(|key| spell(&key.values[row]))).join("+");
        let heading = Vec::from_iter(parts.iter().map(|key| &*key.heading)).join(" and ");
        Self {
            heading,
            values: (0..parts[0].values.len()).map(cells).collect(),
            ..parts[0].clone()
        }
    }

    pub fn numbers(&self) -> Option<Vec<i64>> {
        self.values.iter().map(whole_number).collect()
    }

    /// Whether it only counts the rows from 0 or 1, perhaps anew for each file that was appended.
    pub fn counts(&self) -> bool {
        self.numbers().is_some_and(|numbers| {
            let follows = |pair: &[i64]| pair[1] == numbers[0] || pair[1] == pair[0] + 1;
            matches!(numbers[..], [0 | 1, ..]) && numbers.windows(2).all(follows)
        })
    }

    pub fn is_id(&self) -> bool {
        self.kind == KeyKind::Id
            || (self.kind == KeyKind::Index && !self.counts() && self.values.are_distinct())
    }

    pub fn has_heading_of(&self, other: &Self) -> bool {
        normalise(&self.heading) == normalise(&other.heading)
    }

    /// The keys that all the files of one flag have, end to end.
    pub fn of_all(sources: &[RowSource]) -> Vec<Self> {
        let fullest = sources.iter().rev().max_by_key(|source| source.keys.len());
        let whole = |(place, key): (usize, &Self)| {
            let part = |source: &RowSource| {
                let keys = || source.keys.get(place).into_iter().chain(&source.keys);
                let named = keys().find(|other| other.has_heading_of(key));
                let other_id = keys().find(|other| other.kind.max(key.kind) == KeyKind::Id);
                // Parquet does not store an index that counts from 0.
                let unstored =
                    || (key.kind == KeyKind::Index).then(|| row_numbers(0, source.rows()));
                named.or(other_id).map(|key| key.values.clone()).or_else(unstored)
            };
            let parts: Vec<_> = sources.iter().map(part).collect::<Option<_>>()?;
            Some(Self { values: Texts::concat(&parts), ..key.clone() })
        };
        fullest.iter().flat_map(|source| source.keys.iter().enumerate()).filter_map(whole).collect()
    }
}

pub fn row_numbers(first: i64, rows: usize) -> Texts {
    (first..).take(rows).map(|row| row.to_string()).collect()
}

/// Headings that the inputs of two flags have, as `normalise` spells them.
#[derive(Default)]
pub struct SharedHeadings {
    /// Those with a different word or whole number in each row.
    pub ids: Vec<String>,
    pub others: Vec<String>,
}

impl SharedHeadings {
    pub fn kind_of(&self, heading: &str) -> Option<KeyKind> {
        let is_in = |list: &[String]| list.contains(&normalise(heading));
        (is_in(&self.ids).then_some(KeyKind::Id)).or(is_in(&self.others).then_some(KeyKind::Shared))
    }
}

/// The columns that pandas, Dask or R wrote for an index without a name, however often the table
/// was read and saved again.
pub fn index_columns(table: &Table) -> Vec<usize> {
    let (columns, mut found) = (table.columns(), Vec::new());
    for (place, &column) in columns.iter().enumerate() {
        let (heading, leads) = (table.heading(column), found.len() == place);
        let name = normalise(heading);
        let is_whole = || !table.has_fractions(column);
        let is_index = match name.trim_end_matches(char::is_numeric) {
            _ if name.starts_with("unnamed0") || ["...1", "#"].contains(&heading) => true,
            "indexlevel" | "nulldaskindex" => true,
            "" | "unnamed" if heading.is_empty() || name.starts_with("unnamed") => {
                (leads && (place == 0 || is_whole())) || table.has_serial_numbers(column)
            }
            _ if ["index", "level0"].contains(&&*name) => {
                (leads && is_whole()) || table.has_serial_numbers(column)
            }
            "x" if heading == "X" || heading.starts_with("X.") => {
                leads && place > 0 && table.has_serial_numbers(column)
            }
            _ => false,
        };
        found.extend(is_index.then_some(column));
    }
    if table.has_header() && found.len() < columns.len() { found } else { Vec::new() }
}

/// A table's keys, the most telling first. `is_whole` says that no other file continues it.
pub fn key_columns(
    table: &Table,
    role: Role,
    shared: &SharedHeadings,
    is_whole: bool,
) -> Vec<(usize, KeyKind)> {
    let (columns, indexes) = (table.columns(), index_columns(table));
    let named = table.columns_for(Role::Ids);
    let reserved = [table.columns_for(Role::Labels), table.columns_for(Role::Split)].concat();
    let shared_kind = |column| shared.kind_of(table.heading(column));
    let is_told = |column: usize| match shared_kind(column) {
        _ if named.contains(&column) => true,
        // This was judged from all the files, of which a small shard could mislead.
        Some(kind) => kind == KeyKind::Id,
        None => table.is_named_index(column) && !table.repeats(column),
    };
    let is_open = columns.len() > 1 && !columns.iter().any(|&column| is_told(column));
    let kind = |column: usize| match shared_kind(column) {
        _ if reserved.contains(&column) => None,
        _ if indexes.contains(&column) => Some(KeyKind::Index),
        _ if is_told(column) => Some(KeyKind::Id),
        Some(kind) if table.kind(column) != Kind::FileName => Some(kind),
        _ => (is_open && column == columns[0])
            .then(|| first_column(table, column, role, is_whole))
            .flatten()
            .or(table.has_codes(column).then_some(KeyKind::Code)),
    };
    let mut found: Vec<_> = columns.iter().filter_map(|&at| Some((at, kind(at)?))).collect();
    let rank = |column| named.iter().position(|&other| other == column).unwrap_or(usize::MAX);
    found.sort_by_key(|&(column, kind)| (kind, rank(column)));
    found
}

pub fn read(table: &Table, columns: &[(usize, KeyKind)]) -> Result<Vec<Key>> {
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let (values, _) = table.values(&Vec::from_iter(columns.iter().map(|key| key.0)))?;
    let key = |(values, &(column, kind)): (&Values, &(usize, KeyKind))| {
        let heading = if kind == KeyKind::Index { "" } else { table.heading(column) };
        Some(Key::new(heading, kind, values.to_texts().ok()?))
    };
    let mut keys: Vec<_> = values.iter().zip(columns).filter_map(key).collect();
    // The levels of one index name the rows only together.
    let levels: Vec<_> = keys.iter().filter(|key| key.kind == KeyKind::Index).collect();
    if levels.len() > 1 && !levels.iter().any(|key| key.values.are_distinct()) {
        let index = Key { heading: String::new(), ..Key::combined(&levels) };
        keys.retain(|key| key.kind != KeyKind::Index);
        keys.push(index);
    }
    Ok(keys)
}

/// What a first column is, if it can be no measurement.
fn first_column(table: &Table, column: usize, role: Role, is_whole: bool) -> Option<KeyKind> {
    /// Fewer measurements could be the rows' numbers by chance.
    const MIN_NUMBERED_ROWS: usize = 20;
    let words = words_of(table.heading(column));
    let is_called = |names: &[&str]| words.last().is_some_and(|last| names.contains(&&**last));
    let numbers_every_row = || {
        let values = table.texts(column)?;
        let mut numbers: Vec<_> = values.iter().map(whole_number).collect::<Option<_>>()?;
        numbers.sort_unstable();
        let counts = numbers.iter().zip(numbers[0].min(1)..).all(|(&number, row)| number == row);
        Some(counts && numbers.len() >= MIN_NUMBERED_ROWS)
    };
    match table.kind(column) {
        Kind::FileName => Some(KeyKind::Id),
        _ if table.repeats(column) => None,
        _ if !table.is_numeric(column) || is_called(&["id"]) => Some(KeyKind::Id),
        _ if !table.has_serial_numbers(column) => None,
        _ if role != Role::Features => Some(KeyKind::Id),
        _ => ((words.len() == 1 && is_called(&["row", "sample"]))
            || (is_whole && table.has_header() && numbers_every_row() == Some(true)))
        .then_some(KeyKind::Index),
    }
}

/// Whether a column that two inputs have could be a key, going by its heading alone. New labels
/// may well differ from old ones, and pandas heads any unnamed columns 0, 1, 2.
pub fn may_be_shared(heading: &str) -> bool {
    use Role::{ClassNames, ConceptNames, Concepts, FeatureNames, Features, Labels, Maps, Split};
    let roles = [Features, Labels, Concepts, Split, Maps, ClassNames, ConceptNames, FeatureNames];
    heading.contains(char::is_alphabetic)
        && roles.iter().all(|role| role.among([heading]).is_empty())
}

/// Whether the values are words or whole numbers, with a different one in each row.
pub fn name_rows(values: &Texts) -> bool {
    let is_mark = |cell| cells::quantity(cell).is_some_and(|value| [0.0, 1.0].contains(&value));
    !values.iter().any(cells::is_fraction) && !values.iter().all(is_mark) && values.are_distinct()
}
