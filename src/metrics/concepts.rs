//! How well predicted concepts match their labels. An unknown label, NaN, counts nowhere.

use super::f1::F1Tally;
use super::{ConceptScores, mean, ratio};

/// A concept is on above this, as a prediction and as a label.
const THRESHOLD: f32 = 0.5;

pub struct ConceptTally {
    known: usize,
    wrong: usize,
    squared_error: f64,
    f1: F1Tally,
    /// For each concept, the predictions where it is off, and where it is on.
    predictions: Vec<[Vec<f32>; 2]>,
}

impl ConceptTally {
    pub fn new(concepts: usize) -> Self {
        let (f1, predictions) = (F1Tally::new(concepts), vec![Default::default(); concepts]);
        Self { known: 0, wrong: 0, squared_error: 0.0, f1, predictions }
    }

    pub fn add(&mut self, predicted: &[f32], labels: &[f32]) {
        let known =
            predicted.iter().zip(labels).enumerate().filter(|(_, (_, label))| !label.is_nan());
        for (concept, (&value, &label)) in known.clone() {
            self.known += 1;
            self.wrong += usize::from((value > THRESHOLD) != (label > THRESHOLD));
            self.squared_error += (f64::from(value) - f64::from(label)).powi(2);
            self.predictions[concept][usize::from(label > THRESHOLD)].push(value);
        }
        self.f1
            .add(known.map(|(concept, (&value, &label))| {
                (concept, value > THRESHOLD, label > THRESHOLD)
            }));
    }

    pub fn error(&self) -> Option<f64> {
        ratio(self.wrong as f64, self.known)
    }

    pub fn scores(mut self) -> ConceptScores {
        ConceptScores {
            concept_error: self.error(),
            concept_rmse: ratio(self.squared_error, self.known).map(f64::sqrt),
            concept_auc: mean(self.predictions.iter_mut().filter_map(|[off, on]| roc_auc(off, on))),
            concept_mf1: self.f1.mean_by_label(),
            concept_f1_all: self.f1.mean_by_row(),
            concept_f1: self.f1.by_label(),
        }
    }
}

/// The chance that a row where the concept is on outranks one where it is off; a tie counts half.
fn roc_auc(off: &mut [f32], on: &[f32]) -> Option<f64> {
    off.sort_unstable_by(f32::total_cmp);
    let half_wins =
        |&value: &f32| off.partition_point(|&x| x < value) + off.partition_point(|&x| x <= value);
    ratio(on.iter().map(half_wins).sum::<usize>() as f64, 2 * on.len() * off.len())
}
