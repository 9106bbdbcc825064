//! Scores, gathered one row at a time. One that is undefined is `None`, never NaN.

mod best_match;
mod concepts;
mod correlation;
mod counts;
mod errors;
mod leakage;
mod least_squares;
mod linear;
mod lines;
mod logistic;
mod minimise;
mod probe;
mod ranking;
mod scores;

pub use best_match::BestMatches;
pub use concepts::{ConceptErrors, ConceptTally, GroupTally};
pub use correlation::Correlations;
pub use counts::{CountTally, Counts};
pub use errors::{Errors, misfit_doubt};
pub use leakage::{Leakage, LeakageTally};
pub use least_squares::solve_ridge;
pub use linear::Linear;
pub use logistic::{LogisticFit, TargetCounts, count_targets};
pub use minimise::minimise;
pub use probe::ProbeFit;
pub use ranking::Ranking;
pub use scores::*;

/// Where one class has more than this share of the rows, accuracy hides how the others fare.
pub const LOPSIDED: f64 = 2.0 / 3.0;
/// The share of a row's summed sizes that its explanation must cover.
const COVERED: f32 = 0.95;

/// A mean that grows a value at a time.
#[derive(Clone, Copy, Default)]
pub struct Mean {
    pub sum: f64,
    pub count: usize,
}

impl Mean {
    pub fn push(&mut self, value: f64) {
        (self.sum, self.count) = (self.sum + value, self.count + 1);
    }

    pub fn value(self) -> Option<f64> {
        ratio(self.sum, self.count)
    }
}

/// `None` for no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut mean = Mean::default();
    values.into_iter().for_each(|value| mean.push(value));
    mean.value()
}

/// The index of the largest value; the first of several.
pub fn argmax(values: &[f32]) -> usize {
    // Finding the value before its place lets the longer loop use vectors.
    let largest = values.iter().fold(f32::NEG_INFINITY, |largest, &x| largest.max(x));
    values.iter().position(|&x| x == largest).unwrap_or(0)
}

/// How many of the largest contributions it takes to cover 95% of their summed sizes.
pub fn explanation_size(contributions: &[f32]) -> usize {
    let mut sizes: Vec<_> = contributions.iter().map(|x| x.abs()).filter(|&x| x > 0.0).collect();
    // The bits of positive numbers are in the numbers' own order, and are quicker to compare.
    sizes.sort_unstable_by_key(|size| size.to_bits());
    let mut spare = (1.0 - COVERED) * sizes.iter().sum::<f32>();
    let can_be_left_out = |size: &&f32| {
        spare -= **size;
        spare >= 0.0
    };
    sizes.len() - sizes.iter().take_while(can_be_left_out).count()
}

pub fn ratio(sum: f64, count: usize) -> Option<f64> {
    (count > 0).then(|| sum / count as f64)
}
