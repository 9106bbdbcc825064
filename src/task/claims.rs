//! How good a model's probabilities are, and how it does on each class.

use super::{AnswerTally, Task};
use crate::metrics::{Bin, ClassScore, Mean, Ranking, ratio};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const BINS: usize = 15;

pub struct ClaimTally {
    task: Task,
    claims: Claims,
}

pub struct Claims {
    /// The probabilities that were claimed, and whether each came true.
    bins: [[Mean; 2]; BINS],
    /// How much surer each answer was than its result bore out.
    pub excess: Mean,
    pub losses: Mean,
    pub(super) rankings: Vec<Ranking>,
    /// For each class, how many of its rows were taken for each other one.
    pub(super) mistakes: Vec<BTreeMap<usize, usize>>,
}

impl ClaimTally {
    pub fn new(task: &Task) -> Self {
        let claims = Claims {
            bins: Default::default(),
            excess: Mean::default(),
            losses: Mean::default(),
            rankings: vec![Ranking::default(); task.classes],
            mistakes: vec![BTreeMap::new(); task.classes],
        };
        Self { task: task.clone(), claims }
    }

    /// What is unknown counts nowhere.
    pub fn add(&mut self, logits: &[f32], targets: &[f32]) {
        self.task.claim(&mut self.claims, logits, targets);
    }

    pub fn finish(self) -> Claims {
        self.claims
    }
}

impl Claims {
    /// Where the answer is no, a lower probability is the surer one.
    pub(super) fn claim(&mut self, probability: f32, came_true: bool, says_yes: bool) {
        let (probability, result) = (f64::from(probability), f64::from(came_true));
        let [claimed, observed] =
            &mut self.bins[((probability * BINS as f64) as usize).min(BINS - 1)];
        claimed.push(probability);
        observed.push(result);
        self.excess.push(if says_yes { probability - result } else { result - probability });
    }

    pub fn ece(&self) -> Option<f64> {
        let gaps = self.bins.iter().map(|[claimed, observed]| (claimed.sum - observed.sum).abs());
        ratio(gaps.sum(), self.excess.count)
    }

    pub fn reliability(&self) -> Vec<Bin> {
        let bin = |[claimed, observed]: &[Mean; 2]| Bin {
            count: claimed.count,
            claimed: claimed.value(),
            observed: observed.value(),
        };
        self.bins.iter().map(bin).collect()
    }

    /// `answers` has seen the same rows.
    pub fn per_class(&mut self, answers: &AnswerTally, names: &[String]) -> Vec<ClassScore> {
        let score = |(class, ranking): (usize, &mut Ranking)| {
            let (counts, (roc_auc, average_precision)) =
                (answers.sums.counts.labels[class], ranking.scores());
            let mut mistakes: Vec<_> = self.mistakes[class].clone().into_iter().collect();
            mistakes.sort_by_key(|&(_, rows)| Reverse(rows));
            ClassScore {
                name: names[class].clone(),
                rows: counts.actual,
                precision: counts.precision(),
                recall: counts.recall(),
                f1: counts.f1(),
                roc_auc,
                average_precision,
                confused_with: mistakes.first().map(|&(other, _)| names[other].clone()),
                confused_rows: mistakes.first().map_or(0, |&(_, rows)| rows),
                coverage: None,
                counts,
                mistakes,
            }
        };
        let classes = self.rankings.iter_mut().filter(|_| answers.task.has_classes());
        classes.enumerate().map(score).collect()
    }
}
