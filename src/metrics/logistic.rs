//! A linear head from concept labels to the task: for classes, logistic regression. Its penalty is
//! scikit-learn's default, half the squared weights against the summed loss.

use super::minimise::minimise;
use super::{Linear, mean};
use crate::host::vectors::{add_multiple, dot};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use std::collections::BTreeMap;

/// Logits are worked out for this many patterns at a time.
const BLOCK: usize = 256;
/// The multiplications that a fit may take. It makes only a very large one rougher.
const MOST_WORK: usize = 20_000_000_000;

/// For each target, how many rows know it, and its sum over them.
pub type TargetCounts = [Vec<f32>; 2];

/// Of one row.
pub fn count_targets(targets: &[f32]) -> TargetCounts {
    let count = |of_known: fn(f32) -> f32| {
        targets.iter().map(|&y| if y.is_nan() { 0.0 } else { of_known(y) }).collect()
    };
    [count(|_| 1.0), count(|y| y)]
}

/// The training rows. Those with the same concept labels, often a whole class, are one pattern.
#[derive(Default)]
pub struct LogisticFit {
    /// By the bits of the labels.
    patterns: BTreeMap<Vec<u32>, TargetCounts>,
}

impl LogisticFit {
    /// What is unknown is NaN. A row with no known concept, or no known target, is left out.
    pub fn add(&mut self, labels: &[f32], targets: &[f32]) {
        if [labels, targets].iter().any(|values| values.iter().all(|x| x.is_nan())) {
            return;
        }
        let own = count_targets(targets);
        let add = |all: &mut TargetCounts| {
            all.iter_mut().zip(&own).for_each(|(all, own)| add_multiple(all, own, 1.0));
        };
        let bits = labels.iter().map(|x| x.to_bits()).collect();
        self.patterns.entry(bits).and_modify(add).or_insert(own);
    }

    /// `loss_and_slopes` is the task's. `None` without rows.
    pub fn solve(
        self,
        outputs: usize,
        loss_and_slopes: impl Fn(&mut [f64], &TargetCounts) -> f64,
    ) -> Option<Linear> {
        let concepts = self.patterns.first_key_value()?.0.len();
        let inputs = concepts + 1;
        let (patterns, counts): (Vec<Vec<f32>>, Vec<_>) = (self.patterns.into_iter())
            .map(|(bits, counts)| (bits.into_iter().map(f32::from_bits).collect(), counts))
            .unzip();
        let mean_of = |concept: usize| {
            let values = patterns.iter().map(|pattern| f64::from(pattern[concept]));
            mean(values.filter(|x| !x.is_nan())).unwrap_or(0.0) as f32
        };
        let mut head = Linear { centres: (0..concepts).map(mean_of).collect(), weights: vec![] };
        let x: Vec<_> =
            patterns.iter().flat_map(|pattern| head.centred(pattern)).map(f64::from).collect();

        let objective = |weights: &[f64]| {
            let mut gradient = weights.to_vec();
            gradient.chunks_mut(inputs).for_each(|output| output[concepts] = 0.0);
            let mut loss = 0.5 * dot(&gradient, &gradient);
            let weights = MatRef::from_row_major_slice(weights, outputs, inputs);
            for (x, counts) in x.chunks(BLOCK * inputs).zip(counts.chunks(BLOCK)) {
                let x = MatRef::from_column_major_slice(x, inputs, counts.len());
                let mut logits = Mat::zeros(outputs, counts.len());
                matmul(&mut logits, Accum::Replace, weights, x, 1.0, Par::Seq);
                for (pattern, counts) in counts.iter().enumerate() {
                    loss += loss_and_slopes(logits.col_as_slice_mut(pattern), counts);
                }
                let sums = MatMut::from_column_major_slice_mut(&mut gradient, inputs, outputs);
                matmul(sums, Accum::Add, x, logits.transpose(), 1.0, Par::Seq);
            }
            (loss, gradient)
        };
        let steps = (MOST_WORK / (x.len() * outputs)).clamp(5, 100);
        let weights = minimise(vec![0.0; inputs * outputs], steps, objective);
        head.weights = weights.into_iter().map(|weight| weight as f32).collect();
        Some(head)
    }
}
