//! How often the answers that logits give are right.

use super::counts::{CountTally, Counts};
use super::{TaskScores, ratio};
use crate::data::Task;

/// The index of the largest value; the first of several.
pub fn argmax(values: &[f32]) -> usize {
    // Finding the value before its place lets the longer loop use vectors.
    let largest = values.iter().fold(f32::NEG_INFINITY, |largest, &x| largest.max(x));
    values.iter().position(|&x| x == largest).unwrap_or(0)
}

/// The class of a one-hot row; `None` if it is unknown.
pub(super) fn class_of(targets: &[f32]) -> Option<usize> {
    targets.iter().position(|&y| y == 1.0)
}

#[derive(Clone)]
pub struct TaskTally {
    multilabel: bool,
    rows: usize,
    top5: usize,
    pub(super) counts: CountTally,
}

impl TaskTally {
    pub fn new(task: Task) -> Self {
        Self {
            multilabel: task.multilabel,
            rows: 0,
            top5: 0,
            counts: CountTally::new(task.outputs),
        }
    }

    /// `targets` is one-hot, or each label's 0 or 1. What is unknown, NaN, counts nowhere.
    pub fn add(&mut self, logits: &[f32], targets: &[f32]) {
        if self.multilabel {
            let known = logits.iter().zip(targets).enumerate().filter(|(_, (_, y))| !y.is_nan());
            return self.counts.add(known.map(|(k, (&f, &y))| (k, f > 0.0, y > 0.5)));
        }
        let Some(class) = class_of(targets) else { return };
        // A tie goes to the lower class.
        let (lower, higher) = logits.split_at(class);
        let rank = lower.iter().filter(|&&logit| logit >= logits[class]).count()
            + higher.iter().filter(|&&logit| logit > logits[class]).count();
        let classes = &mut self.counts.labels;
        classes[class].actual += 1;
        classes[class].hits += usize::from(rank == 0);
        classes[if rank == 0 { class } else { argmax(logits) }].predicted += 1;
        self.top5 += usize::from(rank < 5);
        self.rows += 1;
    }

    pub fn scores(&self) -> TaskScores {
        if self.multilabel {
            return TaskScores::Multi {
                mf1: self.macro_f1(),
                f1_all: self.counts.mean_f1_by_row(),
                f1: self.counts.f1_by_label(),
            };
        }
        let share = |count: usize| ratio(count as f64, self.rows);
        let right = self.counts.labels.iter().map(|class| class.hits).sum();
        TaskScores::Single {
            accuracy: share(right),
            error: share(self.rows - right),
            top5: share(self.top5),
        }
    }

    /// As if the rows that `part` has seen had not been added.
    pub fn without(&self, part: &Self) -> Self {
        let (rows, top5) = (self.rows - part.rows, self.top5 - part.top5);
        Self { multilabel: self.multilabel, rows, top5, counts: self.counts.without(&part.counts) }
    }

    pub fn classes_seen(&self) -> usize {
        self.counts.labels.iter().filter(|class| class.actual > 0).count()
    }

    pub fn macro_f1(&self) -> Option<f64> {
        self.counts.mean_of(Counts::f1)
    }

    /// The mean recall of the classes that occur. With several labels, each is a task of two classes.
    pub fn balanced_accuracy(&self) -> Option<f64> {
        self.counts.mean_of(if self.multilabel {
            Counts::balanced_accuracy
        } else {
            Counts::recall
        })
    }

    /// The best accuracy, or mF1, that one answer for all rows can get.
    pub fn constant_guess(&self) -> Option<f64> {
        if self.multilabel {
            let always_on = |label: Counts| {
                let guess = Counts { predicted: label.known, hits: label.actual, ..label };
                guess.f1().filter(|_| label.actual > 0)
            };
            return self.counts.mean_of(always_on);
        }
        ratio(self.counts.labels.iter().map(|class| class.actual).max()? as f64, self.rows)
    }
}
