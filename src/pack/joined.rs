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

    /// Of a value for each row of the sources, those of the features' rows. Rows without a pick get "".
    pub fn gather(&self, all: &Texts) -> Texts {
        let starts = starts(&self.sources);
        let place =
            |pick: &Pick| pick.map(|(source, row)| (starts[source as usize] + row) as usize);
        if self.picks.iter().map(place).eq((0..all.len()).map(Some)) {
            return all.clone();
        }
        self.picks.iter().map(|pick| place(pick).map_or("", |place| &all[place])).collect()
    }

    /// The single value of each row, or "" where the input has nothing.
    pub fn texts(&self) -> Result<Texts> {
        let texts_of = |source: &RowSource| {
            source.values.to_texts().with_context(|| format!("cannot use {}", source.name))
        };
        let lists = self.sources.iter().map(texts_of).collect::<Result<Vec<_>>>()?;
        Ok(self.gather(&Texts::concat(&lists)))
    }

    pub fn name(&self) -> String {
        names(&self.sources)
    }
}

pub fn names(sources: &[RowSource]) -> String {
    sources.iter().map(|source| source.name.as_str()).collect::<Vec<_>>().join(" + ")
}

/// Where each source's rows start among those of all, and where the last ends.
pub fn starts(sources: &[RowSource]) -> Vec<u32> {
    let mut starts = vec![0];
    sources.iter().for_each(|source| starts.push(starts[starts.len() - 1] + source.rows() as u32));
    starts
}

/// The source and the row at a place among the rows of all.
pub fn pick_at(starts: &[u32], place: u32) -> (u32, u32) {
    let source = starts.partition_point(|&start| start <= place) - 1;
    (source as u32, place - starts[source])
}
