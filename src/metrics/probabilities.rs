//! How good a model's probabilities are, and how it does on each class.

use super::task::class_of;
use super::{ClassScore, Ranking, TaskTally, argmax, mean, ratio};
use crate::data::Task;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const BINS: usize = 15;

/// A softmax over classes, or a sigmoid for each label.
pub fn probabilities(logits: &[f32], multilabel: bool) -> Vec<f32> {
    if multilabel {
        return logits.iter().map(|logit| 1.0 / (1.0 + (-logit).exp())).collect();
    }
    let largest = logits[argmax(logits)];
    let mut odds: Vec<_> = logits.iter().map(|logit| (logit - largest).exp()).collect();
    let total: f32 = odds.iter().sum();
    odds.iter_mut().for_each(|odds| *odds /= total);
    odds
}

/// The predictions whose probability lies in one fifteenth of 0…1: rows by their top probability,
/// or with several labels every known target by its own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bin {
    pub count: usize,
    /// The mean probability that the model gave.
    pub claimed: Option<f64>,
    /// The share that came true.
    pub observed: Option<f64>,
}

#[derive(Clone, Copy, Default)]
struct BinSums {
    count: usize,
    claimed: f64,
    came_true: f64,
}

pub struct ProbabilityTally {
    task: Task,
    bins: [BinSums; BINS],
    log_loss: f64,
    rankings: Vec<Ranking>,
    /// For each class, how many of its rows were taken for each other one.
    mistakes: Vec<BTreeMap<usize, usize>>,
}

impl ProbabilityTally {
    pub fn new(task: Task) -> Self {
        Self {
            task,
            bins: Default::default(),
            log_loss: 0.0,
            rankings: vec![Ranking::default(); task.outputs],
            mistakes: vec![BTreeMap::new(); task.outputs],
        }
    }

    /// As [`TaskTally::add`].
    pub fn add(&mut self, logits: &[f32], targets: &[f32]) {
        let probabilities = probabilities(logits, self.task.multilabel);
        if self.task.multilabel {
            for (label, &target) in targets.iter().enumerate().filter(|(_, y)| !y.is_nan()) {
                let is_on = target > 0.5;
                let wrong_way = f64::from(if is_on { -logits[label] } else { logits[label] });
                self.log_loss += wrong_way.max(0.0) + (-wrong_way.abs()).exp().ln_1p();
                self.claim(probabilities[label], is_on);
                self.rankings[label].add(probabilities[label], is_on);
            }
        } else if let Some(class) = class_of(targets) {
            // Going by way of the best class keeps the loss finite where a probability rounds to 0.
            let best = argmax(logits);
            self.log_loss +=
                f64::from(logits[best] - logits[class]) - f64::from(probabilities[best]).ln();
            self.claim(probabilities[best], best == class);
            for (other, ranking) in self.rankings.iter_mut().enumerate() {
                ranking.add(probabilities[other], other == class);
            }
            if best != class {
                *self.mistakes[class].entry(best).or_default() += 1;
            }
        }
    }

    fn claim(&mut self, probability: f32, came_true: bool) {
        let probability = f64::from(probability);
        let bin = &mut self.bins[((probability * BINS as f64) as usize).min(BINS - 1)];
        bin.count += 1;
        bin.claimed += probability;
        bin.came_true += f64::from(came_true);
    }

    fn claims(&self) -> usize {
        self.bins.iter().map(|bin| bin.count).sum()
    }

    pub fn nll(&self) -> Option<f64> {
        ratio(self.log_loss, self.claims())
    }

    pub fn ece(&self) -> Option<f64> {
        ratio(self.bins.iter().map(|bin| (bin.claimed - bin.came_true).abs()).sum(), self.claims())
    }

    pub fn reliability(&self) -> Vec<Bin> {
        let bin = |&BinSums { count, claimed, came_true }| Bin {
            count,
            claimed: ratio(claimed, count),
            observed: ratio(came_true, count),
        };
        self.bins.iter().map(bin).collect()
    }

    /// `answers` has seen the same rows.
    pub fn per_class(&mut self, answers: &TaskTally, names: &[String]) -> Vec<ClassScore> {
        let score = |(class, ranking): (usize, &mut Ranking)| {
            let (counts, (roc_auc, average_precision)) =
                (answers.counts.labels[class], ranking.scores());
            let commonest = self.mistakes[class].iter().rev().max_by_key(|(_, rows)| **rows);
            ClassScore {
                name: names[class].clone(),
                rows: counts.actual,
                precision: counts.precision(),
                recall: counts.recall(),
                f1: counts.f1(),
                roc_auc,
                average_precision,
                confused_with: commonest.map(|(&other, _)| names[other].clone()),
                confused_rows: commonest.map_or(0, |(_, &rows)| rows),
            }
        };
        self.rankings.iter_mut().enumerate().map(score).collect()
    }

    /// One figure from a score of each class: that of class 1 of two, or else the mean.
    pub fn overall(
        &self,
        classes: &[ClassScore],
        score: fn(&ClassScore) -> Option<f64>,
    ) -> Option<f64> {
        match classes {
            [_, positive] if !self.task.multilabel => score(positive),
            _ => mean(classes.iter().filter_map(score)),
        }
    }
}
