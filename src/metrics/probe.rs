//! A least-squares map from a model's units to concept labels, for models that name no concept.

use super::dot;

/// Relative to each unit's sum of squares. It keeps dead and duplicate units harmless.
const RIDGE: f64 = 1e-8;

/// The normal equations, with a constant 1 as the last input.
pub struct ProbeFit {
    gram: Vec<Vec<f64>>,
    /// For each label, `Σ label·x` over the rows that have it, and `Σ x` over those that do not.
    sums: Vec<[Vec<f64>; 2]>,
}

pub struct Probe {
    weights: Vec<Vec<f64>>,
}

fn with_constant(units: &[f32]) -> Vec<f64> {
    units.iter().map(|&x| x.into()).chain([1.0]).collect()
}

fn add_multiple(sums: &mut [f64], x: &[f64], factor: f64) {
    sums.iter_mut().zip(x).for_each(|(sum, x)| *sum += factor * x);
}

impl ProbeFit {
    pub fn new(labels: usize, units: usize) -> Self {
        let zeros = vec![0.0; units + 1];
        Self { gram: vec![zeros.clone(); units + 1], sums: vec![[zeros.clone(), zeros]; labels] }
    }

    pub fn add(&mut self, labels: &[f32], units: &[f32]) {
        let x = with_constant(units);
        self.gram.iter_mut().zip(&x).for_each(|(row, &factor)| add_multiple(row, &x, factor));
        for ([known, unknown], &label) in self.sums.iter_mut().zip(labels) {
            match label.is_nan() {
                true => add_multiple(unknown, &x, 1.0),
                false => add_multiple(known, &x, label.into()),
            }
        }
    }

    /// An unknown label counts as the mean of that concept's known ones.
    pub fn solve(self) -> Probe {
        let last = self.gram.len() - 1;
        let rows = self.gram[last][last];
        let lower = cholesky(self.gram);
        let solve = |[mut right, unknown]: [Vec<f64>; 2]| {
            let mean = right[last] / (rows - unknown[last]).max(1.0);
            add_multiple(&mut right, &unknown, mean);
            for i in 0..=last {
                right[i] = (right[i] - dot(&lower[i][..i], &right)) / lower[i][i];
            }
            for i in (0..=last).rev() {
                right[i] /= lower[i][i];
                let factor = -right[i];
                add_multiple(&mut right[..i], &lower[i], factor);
            }
            right
        };
        Probe { weights: self.sums.into_iter().map(solve).collect() }
    }
}

/// Leaves the factor of the ridged matrix in its lower triangle.
fn cholesky(mut matrix: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    for i in 0..matrix.len() {
        for j in 0..i {
            matrix[i][j] = (matrix[i][j] - dot(&matrix[i][..j], &matrix[j])) / matrix[j][j];
        }
        let pivot = matrix[i][i] * (1.0 + RIDGE) - dot(&matrix[i][..i], &matrix[i]);
        matrix[i][i] = if pivot > 0.0 { pivot.sqrt() } else { 1.0 };
    }
    matrix
}

impl Probe {
    pub fn predict(&self, units: &[f32]) -> Vec<f32> {
        let x = with_constant(units);
        self.weights.iter().map(|weights| dot(weights, &x) as f32).collect()
    }
}
