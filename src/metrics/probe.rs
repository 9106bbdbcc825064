//! A least-squares map from a model's units to concept labels, for models that name no concept.

use super::{Linear, solve_ridge};
use crate::host::vectors::add_multiple;
use faer::Mat;

/// Relative to each unit's sum of squares. It keeps dead and duplicate units harmless.
const RIDGE: f64 = 1e-8;

/// The normal equations, with a constant 1 as the last input.
pub struct ProbeFit {
    /// Its lower triangle.
    gram: Vec<Vec<f64>>,
    /// For each label, `Σ label·x` over the rows that have it, and `Σ x` over those that do not.
    sums: Vec<[Vec<f64>; 2]>,
}

impl ProbeFit {
    pub fn new(labels: usize, units: usize) -> Self {
        let zeros = vec![0.0; units + 1];
        Self { gram: vec![zeros.clone(); units + 1], sums: vec![[zeros.clone(), zeros]; labels] }
    }

    pub fn add(&mut self, labels: &[f32], units: &[f32]) {
        let x: Vec<f64> = units.iter().map(|&x| x.into()).chain([1.0]).collect();
        for (i, row) in self.gram.iter_mut().enumerate() {
            add_multiple(&mut row[..=i], &x, x[i]);
        }
        for ([known, unknown], &label) in self.sums.iter_mut().zip(labels) {
            match label.is_nan() {
                true => add_multiple(unknown, &x, 1.0),
                false => add_multiple(known, &x, label.into()),
            }
        }
    }

    /// An unknown label counts as the mean of that concept's known ones.
    pub fn solve(self) -> Linear {
        let (inputs, last) = (self.gram.len(), self.gram.len() - 1);
        let right = Mat::from_fn(inputs, self.sums.len(), |input, label| {
            let [known, unknown] = &self.sums[label];
            let mean = known[last] / (self.gram[last][last] - unknown[last]).max(1.0);
            known[input] + mean * unknown[input]
        });
        let gram = Mat::from_fn(inputs, inputs, |i, j| self.gram[i][j]);
        let solved = solve_ridge(gram, RIDGE, &right).expect("the units are finite");
        let weights = solved.col_iter().flat_map(|column| column.iter().map(|&w| w as f32));
        Linear { centres: vec![0.0; last], weights: weights.collect() }
    }
}
