//! Scores, gathered one row at a time. One that is undefined is `None`, never NaN.

mod best_match;
mod concepts;
mod correlation;
mod counts;
mod leakage;
mod least_squares;
mod logistic;
mod minimise;
mod probabilities;
mod probe;
mod ranking;
mod scores;
mod task;

pub use best_match::BestMatches;
pub use concepts::{ConceptErrors, ConceptTally};
pub use correlation::Correlations;
pub use leakage::{Leakage, LeakageTally};
pub use least_squares::solve_ridge;
pub use logistic::LogisticFit;
pub use probabilities::{Bin, ProbabilityTally, probabilities};
pub use probe::{Probe, ProbeFit};
pub use ranking::Ranking;
pub use scores::{ClassScore, ConceptScore, ConceptScores, Scores, TaskScores, decimal, percent};
pub use task::{TaskTally, argmax};

/// Where one class has more than this share of the rows, accuracy hides how the others fare.
pub const LOPSIDED: f64 = 2.0 / 3.0;
/// The share of a row's summed sizes that its explanation must cover.
const COVERED: f32 = 0.95;

/// `None` for no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0), |(sum, count), x| (sum + x, count + 1));
    ratio(sum, count)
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

fn ratio(sum: f64, count: usize) -> Option<f64> {
    (count > 0).then(|| sum / count as f64)
}
