//! Scores, gathered one row at a time. One that is undefined is `None`, never NaN.

mod concepts;
mod correlation;
mod f1;
mod least_squares;
mod probe;
mod scores;
mod task;

pub use concepts::ConceptTally;
pub use correlation::Correlations;
pub use least_squares::solve_ridge;
pub use probe::{Probe, ProbeFit};
pub use scores::{ConceptScores, Scores, TaskScores, decimal, percent};
pub use task::{TaskTally, argmax};

use std::iter::Sum;
use std::ops::Mul;

pub fn dot<T: Copy + Mul<Output = T> + Sum>(a: &[T], b: &[T]) -> T {
    a.iter().zip(b).map(|(&a, &b)| a * b).sum()
}

/// `None` for no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0), |(sum, count), x| (sum + x, count + 1));
    ratio(sum, count)
}

fn ratio(sum: f64, count: usize) -> Option<f64> {
    (count > 0).then(|| sum / count as f64)
}
