//! How well logits predict the labels.

use super::f1::F1Tally;
use super::{TaskScores, ratio};
use crate::data::Task;

/// The index of the largest value; the first of several.
pub fn argmax(values: &[f32]) -> usize {
    (1..values.len()).fold(0, |best, i| if values[i] > values[best] { i } else { best })
}

#[derive(Clone)]
pub struct TaskTally {
    rows: usize,
    top1: usize,
    top5: usize,
    multilabel: Option<F1Tally>,
}

impl TaskTally {
    pub fn new(task: Task) -> Self {
        Self {
            rows: 0,
            top1: 0,
            top5: 0,
            multilabel: task.multilabel.then(|| F1Tally::new(task.outputs)),
        }
    }

    /// `targets` is one-hot, or each label's 0 or 1. An unknown label of several, NaN, counts nowhere.
    pub fn add(&mut self, logits: &[f32], targets: &[f32]) {
        self.rows += 1;
        if let Some(f1) = &mut self.multilabel {
            let known = logits.iter().zip(targets).enumerate().filter(|(_, (_, y))| !y.is_nan());
            return f1.add(known.map(|(k, (&f, &y))| (k, f > 0.0, y > 0.5)));
        }
        let label = argmax(targets);
        let ahead = |&(k, &logit): &(usize, &f32)| {
            logit > logits[label] || (logit == logits[label] && k < label)
        };
        let rank = logits.iter().enumerate().filter(ahead).count();
        self.top1 += usize::from(rank == 0);
        self.top5 += usize::from(rank < 5);
    }

    pub fn scores(&self) -> TaskScores {
        let share = |count: usize| ratio(count as f64, self.rows);
        match &self.multilabel {
            Some(f1) => TaskScores::Multi {
                mf1: f1.mean_by_label(),
                f1_all: f1.mean_by_row(),
                f1: f1.by_label(),
            },
            None => TaskScores::Single {
                accuracy: share(self.top1),
                error: share(self.rows - self.top1),
                top5: share(self.top5),
            },
        }
    }
}
