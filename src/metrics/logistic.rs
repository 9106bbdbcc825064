//! Logistic regression from concept labels to the task. Its penalty is scikit-learn's default,
//! half the squared weights against the summed log-loss.

use super::mean;
use super::minimise::minimise;
use crate::data::Task;
use crate::vectors::dot;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use std::collections::BTreeMap;

/// Logits are worked out for this many patterns at a time.
const BLOCK: usize = 256;

/// The training rows. Those with the same concept labels, often a whole class, are one pattern.
pub struct LogisticFit {
    task: Task,
    /// By the bits of its labels, how many of a pattern's rows know each output, and how many have it on.
    patterns: BTreeMap<Vec<u32>, [Vec<f32>; 2]>,
}

pub struct Logistic {
    /// Of each concept, over the patterns. It stands in for an unknown label.
    means: Vec<f64>,
    /// For each output, a weight for each concept and then a bias.
    weights: Vec<f64>,
}

impl LogisticFit {
    pub fn new(task: Task) -> Self {
        Self { task, patterns: BTreeMap::new() }
    }

    /// What is unknown is NaN. A row with no known concept, or no known target, is left out.
    pub fn add(&mut self, labels: &[f32], targets: &[f32]) {
        if [labels, targets].iter().any(|values| values.iter().all(|x| x.is_nan())) {
            return;
        }
        let (bits, outputs) = (labels.iter().map(|x| x.to_bits()).collect(), self.task.outputs);
        let [known, on] =
            self.patterns.entry(bits).or_insert_with(|| [vec![0.0; outputs], vec![0.0; outputs]]);
        for output in 0..outputs {
            // A file may have fewer classes than the model.
            let target = targets.get(output).copied().unwrap_or(0.0);
            known[output] += f32::from(!target.is_nan());
            on[output] += f32::from(target > 0.5);
        }
    }

    /// `None` without rows.
    pub fn solve(self) -> Option<Logistic> {
        let concepts = self.patterns.keys().next()?.len();
        let (inputs, outputs) = (concepts + 1, self.task.outputs);
        let (patterns, counts): (Vec<Vec<f32>>, Vec<_>) = (self.patterns.into_iter())
            .map(|(bits, counts)| (bits.into_iter().map(f32::from_bits).collect(), counts))
            .unzip();
        let mean_of = |concept: usize| {
            let values = patterns.iter().map(|pattern| f64::from(pattern[concept]));
            mean(values.filter(|x| !x.is_nan())).unwrap_or(0.0)
        };
        let mut head = Logistic { means: (0..concepts).map(mean_of).collect(), weights: vec![] };
        let x: Vec<_> = patterns.into_iter().flat_map(|pattern| head.inputs(&pattern)).collect();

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
                    loss +=
                        log_loss(logits.col_as_slice_mut(pattern), counts, self.task.multilabel);
                }
                let sums = MatMut::from_column_major_slice_mut(&mut gradient, inputs, outputs);
                matmul(sums, Accum::Add, x, logits.transpose(), 1.0, Par::Seq);
            }
            (loss, gradient)
        };
        head.weights = minimise(vec![0.0; inputs * outputs], objective);
        Some(head)
    }
}

/// The loss of one pattern's rows. It replaces each logit with the loss's slope by it.
fn log_loss(logits: &mut [f64], [known, on]: &[Vec<f32>; 2], multilabel: bool) -> f64 {
    let mut loss = -logits.iter().zip(on).map(|(logit, &on)| logit * f64::from(on)).sum::<f64>();
    if multilabel {
        for (logit, &known) in logits.iter_mut().zip(known) {
            let odds = (-logit.abs()).exp();
            loss += f64::from(known) * (logit.max(0.0) + odds.ln_1p());
            *logit = if *logit > 0.0 { 1.0 } else { odds } / (1.0 + odds);
        }
    } else {
        let largest = logits.iter().copied().fold(f64::MIN, f64::max);
        logits.iter_mut().for_each(|logit| *logit = (*logit - largest).exp());
        let total: f64 = logits.iter().sum();
        loss += f64::from(known[0]) * (largest + total.ln());
        logits.iter_mut().for_each(|odds| *odds /= total);
    }
    for (probability, (&known, &on)) in logits.iter_mut().zip(known.iter().zip(on)) {
        *probability = f64::from(known) * *probability - f64::from(on);
    }
    loss
}

impl Logistic {
    fn inputs(&self, labels: &[f32]) -> Vec<f64> {
        let centred = |(&x, mean): (&f32, &f64)| if x.is_nan() { 0.0 } else { f64::from(x) - mean };
        labels.iter().zip(&self.means).map(centred).chain([1.0]).collect()
    }

    pub fn logits(&self, labels: &[f32]) -> Vec<f32> {
        let x = self.inputs(labels);
        self.weights.chunks(x.len()).map(|weights| dot(weights, &x) as f32).collect()
    }
}
