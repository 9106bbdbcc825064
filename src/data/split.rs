//! Which rows train, validate and test.

use super::Dataset;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use std::fmt;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The values are those of the file's `split` tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Train = 0,
    #[value(alias = "validation")]
    Val = 1,
    Test = 2,
}

impl Split {
    pub const ALL: [Self; 3] = [Self::Train, Self::Val, Self::Test];

    pub fn from_code(code: f64) -> Option<Self> {
        Self::ALL.into_iter().find(|&split| f64::from(split as u8) == code)
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["train", "val", "test"][*self as usize])
    }
}

/// The rows of each split, in ascending order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Splits {
    pub train: Vec<usize>,
    pub val: Vec<usize>,
    pub test: Vec<usize>,
}

impl Splits {
    pub fn rows(&self, split: Split) -> &[usize] {
        [&self.train, &self.val, &self.test][split as usize]
    }

    /// From each row's split.
    pub fn of(assigned: &[Split]) -> Self {
        let [train, val, test] = Split::ALL
            .map(|split| (0..assigned.len()).filter(|&row| assigned[row] == split).collect());
        Self { train, val, test }
    }
}

impl Dataset<'_> {
    /// The file's own split, or else a stratified 70/15/15 that `seed` decides and that keeps
    /// groups whole.
    pub fn split(&self, seed: u64) -> Splits {
        let own: Option<Vec<_>> = (0..self.rows()).map(|row| self.own_split(row)).collect();
        Splits::of(&own.unwrap_or_else(|| self.drawn_split(seed)))
    }

    /// Where the data has no validation rows, takes a tenth of its training rows, if it can spare them.
    pub fn hold_out_for_calibration(&self, splits: &mut Splits, seed: u64) {
        const FEWEST_TRAINING_ROWS: usize = 200;
        if !self.labelled(&splits.val).is_empty()
            || self.labelled(&splits.train).len() < FEWEST_TRAINING_ROWS
        {
            return;
        }
        let parts = self.deal(&splits.train, &[0.9, 0.1], seed);
        let in_part = |part| {
            splits.train.iter().zip(&parts).filter(move |pair| *pair.1 == part).map(|pair| *pair.0)
        };
        (splits.train, splits.val) = (in_part(0).collect(), in_part(1).collect());
    }

    fn drawn_split(&self, seed: u64) -> Vec<Split> {
        if !self.has_groups() && (0..self.rows()).all(|row| self.has_label(row)) {
            return stratified(&self.strata(), seed);
        }
        let rows: Vec<_> = (0..self.rows()).collect();
        let parts = self.deal(&rows, &[0.7, 0.15, 0.15], seed);
        parts.into_iter().map(|part| Split::ALL[part]).collect()
    }

    /// Each row's class. A multi-label row counts as the rarest of its targets, and a score as the
    /// fifth of all scores that it lies in.
    pub(super) fn strata(&self) -> Vec<usize> {
        self.strata_among(&Vec::from_iter(0..self.rows()))
    }

    /// For every row, with what is rare or high judged by `sample` alone.
    pub(super) fn strata_among(&self, sample: &[usize]) -> Vec<usize> {
        let rows = 0..self.rows();
        let mut scores: Vec<_> = sample.iter().filter_map(|&row| self.score(row)).collect();
        if !scores.is_empty() {
            scores.sort_unstable_by(f64::total_cmp);
            let fifth = |own: f64| 5 * scores.partition_point(|&other| other < own) / scores.len();
            return rows.map(|row| self.score(row).map_or(0, fifth)).collect();
        }
        if !self.has_label_matrix() {
            return rows.map(|row| self.label(row).unwrap_or(0)).collect();
        }
        let counts = self.class_counts(sample.iter().copied());
        let mut targets = vec![0.0; counts.len()];
        rows.map(|row| {
            self.targets_into(row, &mut targets);
            let present = (0..counts.len()).filter(|&class| targets[class] == 1.0);
            present.min_by_key(|&class| counts[class]).unwrap_or(counts.len())
        })
        .collect()
    }

    /// How many of `rows` each class has. Empty if the file has no labels.
    pub fn class_counts(&self, rows: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let Some(task) = self.task() else { return Vec::new() };
        let (mut counts, mut targets) = (vec![0; task.classes], vec![0.0; task.classes]);
        for row in rows {
            if !self.has_label_matrix() {
                self.label(row).into_iter().for_each(|label| counts[label] += 1);
                continue;
            }
            self.targets_into(row, &mut targets);
            for (count, &target) in counts.iter_mut().zip(&targets) {
                *count += usize::from(target == 1.0);
            }
        }
        counts
    }
}

/// A model of format version 1 records only its seed, so what this returns must never change.
pub(super) fn stratified(strata: &[usize], seed: u64) -> Vec<Split> {
    const HELD_OUT_PERCENT: usize = 15;
    let rank = |row: usize| xxh3_64_with_seed(&(row as u64).to_le_bytes(), seed);
    let mut order: Vec<_> = (0..strata.len()).map(|row| (strata[row], rank(row), row)).collect();
    order.sort_unstable();

    let mut assigned = vec![Split::Train; strata.len()];
    let mut seen = 0;
    for stratum in order.chunk_by(|a, b| a.0 == b.0) {
        // Remainders carry from class to class, or many small classes would hold nothing out.
        // The two splits round at different points, so that they do not take from the same class.
        let share = |rounding: usize| {
            let owed = |rows: usize| (rows * HELD_OUT_PERCENT + rounding) / 100;
            owed(seen + stratum.len()) - owed(seen)
        };
        let held_out = std::iter::repeat_n(Split::Val, share(75))
            .chain(std::iter::repeat_n(Split::Test, share(25)));
        // The first row always trains.
        for (&(_, _, row), split) in stratum[1..].iter().zip(held_out) {
            assigned[row] = split;
        }
        seen += stratum.len();
    }
    assigned
}
