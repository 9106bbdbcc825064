//! How well predicted concepts match their labels. An unknown label, NaN, counts nowhere.

use super::counts::{CountTally, Counts};
use super::{ConceptScore, ConceptScores, Errors, GroupScore, Ranking, argmax, mean, ratio};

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
    misfits: Vec<Errors>,
    counts: CountTally,
    rankings: Vec<Ranking>,
}

impl ConceptTally {
    pub fn new(concepts: usize) -> Self {
        let (counts, rankings) = (CountTally::new(concepts), vec![Ranking::default(); concepts]);
        let misfits = vec![Errors::default(); concepts];
        Self { errors: ConceptErrors::default(), misfits, counts, rankings }
    }

    pub fn add(&mut self, predicted: &[f32], labels: &[f32]) {
        self.errors.add(predicted, labels);
        let known =
            predicted.iter().zip(labels).enumerate().filter(|(_, (_, label))| !label.is_nan());
        self.counts.add(known.map(|(concept, (&value, &label))| {
            self.misfits[concept].add(value, label);
            self.rankings[concept].add(value, label > THRESHOLD);
            (concept, value > THRESHOLD, label > THRESHOLD)
        }));
    }

    /// `describe` gives a concept's name and, if it is graded, the length of its scale.
    pub fn scores(mut self, describe: impl Fn(usize) -> (String, Option<f64>)) -> ConceptScores {
        let mut squared_error = 0.0;
        let score = |(concept, ranking): (usize, &mut Ranking)| {
            let counts = self.counts.labels[concept];
            let ((name, span), misfit) = (describe(concept), self.misfits[concept]);
            let rmse = misfit.rmse().unwrap_or(0.0) * span.unwrap_or(1.0);
            squared_error += rmse * rmse * counts.known as f64;
            ConceptScore {
                name,
                rmse: span.and(misfit.rmse()).map(|_| rmse),
                constant_rmse: span.zip(misfit.constant_rmse()).map(|(span, rmse)| span * rmse),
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
            concept_rmse: ratio(squared_error, self.errors.known).map(f64::sqrt),
            concept_auc: mean(per_concept.iter().filter_map(|concept| concept.roc_auc)),
            concept_mf1: self.counts.mean_of(Counts::f1),
            concept_f1_all: self.counts.mean_f1_by_row(),
            concept_f1: self.counts.f1_by_label(),
            per_concept,
            per_group: Vec::new(),
        }
    }
}

/// A categorical concept, scored as one attribute.
pub struct GroupTally<'a> {
    members: &'a [usize],
    counts: CountTally,
}

impl<'a> GroupTally<'a> {
    pub fn new(members: &'a [usize]) -> Self {
        Self { members, counts: CountTally::new(members.len()) }
    }

    /// A row counts if one of the group's values is known to be on.
    pub fn add(&mut self, predicted: &[f32], labels: &[f32]) {
        let Some(actual) = self.members.iter().position(|&d| labels[d] > THRESHOLD) else { return };
        let best = argmax(&self.members.iter().map(|&d| predicted[d]).collect::<Vec<_>>());
        self.counts
            .add((0..self.members.len()).map(|value| (value, value == best, value == actual)));
    }

    pub fn score(&self, name: String) -> GroupScore {
        let (values, known) = (&self.counts.labels, self.counts.labels[0].known);
        let accuracy = ratio(values.iter().map(|value| value.hits as f64).sum(), known);
        GroupScore { name, known, accuracy, macro_f1: self.counts.mean_of(Counts::f1) }
    }
}
