//! Reads a table's columns, as texts or as numbers.

use super::{Body, Layout, Table, records};
use crate::pack::array::Array;
use crate::pack::cells::{self, Kind, NumberReader, fold};
use crate::pack::messages::quoted;
use crate::pack::texts::Texts;
use crate::pack::values::{BLANK, RowWriter, Values};
use anyhow::{Context, Result, bail};
use bytemuck::Pod;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::Path;

/// Where a table's rows stand in its text file.
#[derive(Clone, Default)]
pub struct Lines {
    pub of_rows: Vec<u64>,
    /// Lines of nothing but separators. They are skipped, unless they are needed as rows.
    pub blank: Vec<u64>,
    pub has_semicolons: bool,
}

/// How to read columns that are to become numbers.
pub struct NumberRules<'a> {
    /// Columns that may hold words are kept as text, for `words` to judge.
    pub allows_words: bool,
    /// They are a table's features. Their numbers keep all digits, and a column that turns out to
    /// have words is kept as text too.
    pub is_table: bool,
    /// The headings of columns that are text, whatever they look like.
    pub words: &'a [String],
    /// Says which words stand for an unknown value. `None` where every value must be known.
    pub is_missing: Option<&'a dyn Fn(&str) -> bool>,
    /// The folder for temporary files.
    pub scratch: &'a Path,
}

impl Table {
    /// Each column as it is written: as texts, unless the format has types of its own.
    pub fn values(&self, columns: &[usize]) -> Result<(Vec<Values>, Option<Lines>)> {
        match &self.body {
            Body::Typed(typed) => {
                let read = |&column: &usize| {
                    (typed.read)(column, usize::MAX)
                        .with_context(|| format!("cannot read the column {}", self.name(column)))
                };
                Ok((columns.iter().map(read).collect::<Result<_>>()?, None))
            }
            Body::Text(bytes) => {
                let mut texts = vec![Texts::default(); columns.len()];
                let lines = self.each_row(bytes, |_, cells| {
                    texts
                        .iter_mut()
                        .zip(columns)
                        .for_each(|(texts, &column)| texts.push(cells[column]));
                    Ok(())
                })?;
                Ok((texts.into_iter().map(Values::Texts).collect(), Some(lines)))
            }
        }
    }

    /// The columns side by side. Those that plainly hold numbers go straight to a temporary file.
    pub fn matrix(
        &self,
        columns: &[usize],
        rules: &NumberRules,
    ) -> Result<(Values, Option<Lines>)> {
        let is_streamed = |column: usize| match self.layout.kind(column) {
            _ if rules.words.iter().any(|name| fold(name) == fold(self.heading(column))) => false,
            Kind::Vector => columns.len() == 1 && !rules.allows_words,
            Kind::Number if self.sampled(column).any(|cell| cell.contains(char::is_numeric)) => {
                true
            }
            _ => !rules.allows_words,
        };
        let streamed: Vec<_> = columns.iter().copied().filter(|&at| is_streamed(at)).collect();
        let (Body::Text(bytes), [_, ..]) = (&self.body, &streamed[..]) else {
            let (values, lines) = self.values(columns)?;
            return Ok((Values::side_by_side(values)?, lines));
        };
        let (array, lines, places) = match rules.is_table {
            true => self.numbers(bytes, &streamed, rules, |value| value)?,
            false => self.numbers(bytes, &streamed, rules, |value| value as f32)?,
        };
        let kept: Vec<_> = columns.iter().copied().filter(|at| !places.contains_key(at)).collect();
        if kept.is_empty() {
            return Ok((Values::Numbers(array), Some(lines)));
        }
        let mut texts = self.values(&kept)?.0.into_iter();
        let merged = columns.iter().filter_map(|column| match places.get(column) {
            Some(&place) => array.column(place).ok().map(Values::Numbers),
            None => texts.next(),
        });
        Ok((Values::side_by_side(merged.collect())?, Some(lines)))
    }

    /// Also gives the place in the array of each column that has only numbers.
    fn numbers<T: Pod + From<f32>>(
        &self,
        bytes: &[u8],
        columns: &[usize],
        rules: &NumberRules,
        stored: impl Fn(f64) -> T,
    ) -> Result<(Array, Lines, HashMap<usize, usize>)> {
        let (mut reader, mut lines) = (NumberReader::default(), Lines::default());
        let (mut row, mut vector) = (Vec::new(), Vec::new());
        let mut places: HashMap<_, _> = columns.iter().copied().zip(0..).collect();
        let is_vectors = self.is_vectors(columns[0]);
        let or_missing = if rules.is_missing.is_some() {
            "say --missing WORD if it means unknown, "
        } else {
            ""
        };
        self.refuse_units(columns, rules)?;
        let array = RowWriter::collect(rules.scratch, |out| {
            lines = self.each_row(bytes, |line, cells| {
                row.clear();
                for &column in columns {
                    let cell = cells[column];
                    let place = || format!("line {line}, column {}", self.name(column));
                    if is_vectors {
                        cells::read_vector(cell, &mut vector).with_context(place)?;
                        row.extend(vector.drain(..).map(T::from));
                    } else if rules.is_missing.is_some_and(|is_missing| is_missing(cell)) {
                        row.push(f32::NAN.into());
                    } else if cell.is_empty() {
                        row.push(BLANK.into());
                    } else if let Some(value) = reader.read(cell, line) {
                        row.push(stored(value));
                    } else if rules.is_table {
                        places.remove(&column);
                        row.push(BLANK.into());
                    } else {
                        bail!(
                            "{}: {} is not a number; correct it, {or_missing}or pick columns with FILE:FIRST..LAST",
                            place(),
                            quoted(cell)
                        );
                    }
                }
                out.push(&row).with_context(|| format!("line {line}"))
            })?;
            Ok(())
        })?;
        reader.finish(self.layout.separator == b';')?;
        Ok((array, lines, places))
    }

    /// The line under a header may give each column's unit, or a dash where it has none.
    fn refuse_units(&self, columns: &[usize], rules: &NumberRules) -> Result<()> {
        let (row, is_features) = (&self.layout.sample[0], rules.is_missing.is_none());
        let mut cells = columns.iter().map(|&column| row.cell(column));
        let is_value = |cell: &str| {
            matches!(cells::kind(cell), Kind::Number | Kind::Vector)
                || (cell.contains(char::is_numeric) && !cells::is_unit(cell))
        };
        let is_word =
            |cell: &&str| cells::kind(cell) == Kind::Text || (is_features && *cell == "-");
        match cells.clone().find(is_word) {
            Some(unit) if self.has_header() && !cells.any(is_value) => bail!(
                "line {} has {} and no number, so it seems to give units or more headings: delete it",
                row.line,
                quoted(unit)
            ),
            _ => Ok(()),
        }
    }

    fn each_row(
        &self,
        bytes: &[u8],
        mut visit: impl FnMut(u64, &[&str]) -> Result<()>,
    ) -> Result<Lines> {
        let Layout { separator, header, sample, columns, is_ragged, .. } = &self.layout;
        let start = header.as_ref().map_or(sample[0].line, |header| header.line + 1);
        // Among whole numbers, a second 0, 1, 2 is data.
        let is_no_data = |&column: &usize| {
            self.has_fractions(column) || self.heading(column).parse::<u8>().is_err()
        };
        let can_repeat = columns.len() > 1 && self.columns().iter().any(is_no_data);
        let mut lines = Lines { has_semicolons: *separator == b';', ..Lines::default() };
        records::each(bytes, *separator, |line, cells| {
            // Files that were joined end to end repeat their header.
            let repeats_header =
                can_repeat && header.as_ref().is_some_and(|header| header.cells == cells);
            if line < start || repeats_header {
                return Ok(ControlFlow::Continue(()));
            }
            match cells.iter().rposition(|cell| !cell.is_empty()) {
                None if cells.len() >= columns.end => lines.blank.push(line),
                None => {}
                Some(last) if last >= columns.end || (cells.len() < columns.end && !is_ragged) => {
                    bail!(
                        "line {line} has {} cells, and the table has {} columns",
                        cells.len(),
                        columns.end
                    )
                }
                Some(_) => {
                    lines.of_rows.push(line);
                    match columns.end.checked_sub(cells.len()) {
                        Some(short @ 1..) => visit(line, &[cells, &vec![""; short]].concat())?,
                        _ => visit(line, cells)?,
                    }
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(lines)
    }
}
