//! An input whose rows have been lined up with those of the features.

use super::source::RowSource;
use super::texts::Texts;
use super::values::BLANK;
use anyhow::{Context, Result};

/// A source and one of its rows. `None` where the input has nothing for a row of the features.
pub type Pick = Option<(u32, u32)>;

/// An input, with a pick for each row of the features.
pub struct Joined {
    pub sources: Vec<RowSource>,
    pub picks: Vec<Pick>,
}

impl Joined {
    pub fn get(&self, row: usize) -> Option<(&RowSource, usize)> {
        self.picks[row].map(|(source, row)| (&self.sources[source as usize], row as usize))
    }

    /// The row's numbers, which are all unknown if the input has nothing for it.
    pub fn numbers(&self, row: usize) -> Result<Vec<f32>> {
        let first = &self.sources[0];
        Ok(match self.get(row) {
            Some((source, row)) => source.array()?.row(row),
            None => {
                vec![if first.has_blank_rows { BLANK } else { f32::NAN }; first.values.columns()]
            }
        })
    }

    /// Where a user finds what the input has for a row of the features.
    pub fn place(&self, row: usize) -> String {
        self.get(row).map_or_else(|| self.name(), |(source, row)| source.place(row))
    }

    pub fn place_of(&self, row: usize, column: usize) -> String {
        format!("{}, column {}", self.place(row), self.sources[0].column_name(column))
    }

    /// One list for each source, in the order of the features. Rows without a pick get "".
    fn gather(&self, lists: &[Texts]) -> Texts {
        let is_whole = |only: &Texts| {
            self.picks.iter().copied().eq((0..only.len() as u32).map(|row| Some((0, row))))
        };
        let text =
            |pick: &Pick| pick.map_or("", |(source, row)| &lists[source as usize][row as usize]);
        match lists {
            [only] if is_whole(only) => only.clone(),
            _ => self.picks.iter().map(text).collect(),
        }
    }

    /// The single value of each row, or "" where the input has nothing.
    pub fn texts(&self) -> Result<Texts> {
        let texts_of = |source: &RowSource| {
            source.values.to_texts().with_context(|| format!("cannot use {}", source.name))
        };
        Ok(self.gather(&self.sources.iter().map(texts_of).collect::<Result<Vec<_>>>()?))
    }

    /// The rows' ids, if all have one. The sources let go of theirs, which can be large.
    pub fn take_ids(&mut self, are_wanted: bool) -> Option<Texts> {
        let firsts: Vec<_> = self
            .sources
            .iter_mut()
            .map(|source| std::mem::take(&mut source.ids).into_iter().next())
            .collect();
        let lists: Vec<_> = firsts.into_iter().collect::<Option<_>>()?;
        (are_wanted && !self.picks.contains(&None)).then(|| self.gather(&lists))
    }

    pub fn name(&self) -> String {
        names(&self.sources)
    }
}

pub fn names(sources: &[RowSource]) -> String {
    sources.iter().map(|source| source.name.as_str()).collect::<Vec<_>>().join(" + ")
}
