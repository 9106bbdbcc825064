//! How well predicted concepts match their labels. An unknown label, NaN, counts nowhere.

use super::counts::{CountTally, Counts};
use super::{ConceptScore, ConceptScores, Ranking, mean, ratio};

/// A concept is on above this, as a prediction and as a label.
const THRESHOLD: f32 = 0.5;

/// The concept error alone, which is all that an epoch's validation needs.
#[derive(Default)]
pub struct ConceptErrors {
    known: usize,
    wrong: usize,
}

impl ConceptErrors {
    pub fn add(&mut self, predicted: &[f32], labels: &[f32]) {
        for (&value, &label) in predicted.iter().zip(labels) {
            let known = !label.is_nan();
            self.known += usize::from(known);
            self.wrong += usize::from(known & ((value > THRESHOLD) != (label > THRESHOLD)));
        }
    }

    pub fn share(&self) -> Option<f64> {
        ratio(self.wrong as f64, self.known)
    }
}

pub struct ConceptTally {
    errors: ConceptErrors,
    squared_error: f64,
    counts: CountTally,
    rankings: Vec<Ranking>,
}

impl ConceptTally {
    pub fn new(concepts: usize) -> Self {
        let (counts, rankings) = (CountTally::new(concepts), vec![Ranking::default(); concepts]);
        Self { errors: ConceptErrors::default(), squared_error: 0.0, counts, rankings }
    }

    pub fn add(&mut self, predicted: &[f32], labels: &[f32]) {
        self.errors.add(predicted, labels);
        let known =
            predicted.iter().zip(labels).enumerate().filter(|(_, (_, label))| !label.is_nan());
        self.counts.add(known.map(|(concept, (&value, &label))| {
            self.squared_error += (f64::from(value) - f64::from(label)).powi(2);
            self.rankings[concept].add(value, label > THRESHOLD);
            (concept, value > THRESHOLD, label > THRESHOLD)
        }));
    }

    pub fn scores(mut self, name_of: impl Fn(usize) -> String) -> ConceptScores {
        let score = |(concept, ranking): (usize, &mut Ranking)| {
            let counts = self.counts.labels[concept];
            ConceptScore {
                name: name_of(concept),
                known: counts.known,
                on: counts.actual,
                roc_auc: ranking.scores().0,
                precision: counts.precision(),
                recall: counts.recall(),
                f1: counts.f1(),
                counts,
            }
        };
        let per_concept: Vec<_> = self.rankings.iter_mut().enumerate().map(score).collect();
        ConceptScores {
            concept_error: self.errors.share(),
            concept_rmse: ratio(self.squared_error, self.errors.known).map(f64::sqrt),
            concept_auc: mean(per_concept.iter().filter_map(|concept| concept.roc_auc)),
            concept_mf1: self.counts.mean_of(Counts::f1),
            concept_f1_all: self.counts.mean_f1_by_row(),
            concept_f1: self.counts.f1_by_label(),
            per_concept,
        }
    }
}
