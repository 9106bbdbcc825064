//! The values that one input holds for one role.

use super::array::Array;
use super::cells::NumberReader;
use super::keys::Key;
use super::messages::quoted;
use super::table::Lines;
use super::texts::Texts;
use super::values::Values;
use crate::data::Split;
use crate::task::TaskName;
use anyhow::{Context, Result, bail};
use std::collections::BTreeMap;

pub struct RowSource {
    /// What messages call it.
    pub name: String,
    pub values: Values,
    /// The split that the whole file belongs to.
    pub split: Option<Split>,
    /// What tells its rows apart, the most telling first.
    pub keys: Vec<Key>,
    /// The names of its columns, where the file gives them any.
    pub headings: Option<Vec<String>>,
    /// What messages call the columns of a table.
    pub column_names: Vec<String>,
    /// No key picked the columns, so some may be remarks that the user did not mean to give.
    pub columns_are_guessed: bool,
    /// The names of the classes, where the format says that its labels are places in this list.
    pub class_names: Option<Vec<String>>,
    /// What the format says that its labels are.
    pub task: TaskName,
    /// The rows are in no agreed order, so only ids can join them.
    pub unordered: bool,
    /// A table with no header that we know of, so its first line may yet be one.
    pub headerless: bool,
    pub lines: Option<Lines>,
    /// Its lines of nothing but separators were needed as rows.
    pub has_blank_rows: bool,
    pub metadata: BTreeMap<String, String>,
}

impl RowSource {
    pub fn new(name: String, values: Values) -> Self {
        Self {
            name,
            values,
            split: None,
            keys: Vec::new(),
            headings: None,
            column_names: Vec::new(),
            columns_are_guessed: false,
            class_names: None,
            task: TaskName::Auto,
            has_blank_rows: false,
            unordered: false,
            headerless: false,
            lines: None,
            metadata: BTreeMap::new(),
        }
    }

    pub fn rows(&self) -> usize {
        self.values.rows()
    }

    pub fn ids(&self) -> Option<&Texts> {
        self.keys.iter().find(|key| key.is_id()).map(|key| &key.values)
    }

    /// Where a user finds the row.
    pub fn place(&self, row: usize) -> String {
        match &self.lines {
            Some(lines) => format!("{}, line {}", self.name, lines.of_rows[row]),
            None => format!("{}, row {row}", self.name),
        }
    }

    /// The row's line in a text file, or else its number.
    pub fn line(&self, row: usize) -> u64 {
        self.lines.as_ref().map_or(row as u64, |lines| lines.of_rows[row])
    }

    /// Fails if the marks in the numbers that were read from it could separate thousands.
    pub fn check_marks(&self, reader: NumberReader) -> Result<()> {
        let has_semicolons = self.lines.as_ref().is_some_and(|lines| lines.has_semicolons);
        reader.finish(has_semicolons).with_context(|| format!("cannot use {}", self.name))
    }

    pub fn array(&self) -> Result<&Array> {
        match &self.values {
            Values::Numbers(array) => Ok(array),
            _ => bail!(
                "{} is a list of single values, where a matrix of numbers is needed",
                self.name
            ),
        }
    }

    pub fn column_name(&self, column: usize) -> String {
        self.column_names.get(column).cloned().unwrap_or_else(|| column.to_string())
    }
}

/// The headings that the files of one role share. Their columns must be the same.
pub fn common_headings(sources: &[RowSource]) -> Result<Option<Vec<String>>> {
    let Some(first) = sources.iter().find(|source| source.headings.is_some()).or(sources.first())
    else {
        return Ok(None);
    };
    let width = first.values.columns();
    for other in sources {
        let other_width = other.values.columns();
        if other_width != width {
            bail!("{} has {other_width} columns, and {} has {width}", other.name, first.name);
        }
        let pairs = first.headings.iter().flatten().zip(other.headings.iter().flatten());
        for (expected, found) in pairs.filter(|_| width > 1) {
            if expected.to_lowercase() != found.to_lowercase() {
                bail!(
                    "{} has the column {} where {} has {}: give both the same columns, in the same order",
                    other.name,
                    quoted(found),
                    first.name,
                    quoted(expected)
                );
            }
        }
    }
    Ok(first.headings.clone())
}
