//! How often the answers that logits give are right.

use super::Task;
use crate::metrics::{CountTally, Counts, Metric, TaskScores};

#[derive(Clone)]
pub struct AnswerTally {
    task: Task,
    pub(super) rows: usize,
    pub(super) top5: usize,
    pub(super) counts: CountTally,
}

pub struct AnswerScores {
    /// Those that only this kind of task has.
    pub own: TaskScores,
    /// The best that one answer for all rows can get in the task's metric.
    pub constant_guess: Option<f64>,
    pub balanced_accuracy: Option<f64>,
    /// That of a constant guess, where the rows are so lopsided that a verdict must go by it.
    pub balanced_guess: Option<f64>,
}

impl AnswerTally {
    pub fn new(task: Task) -> Self {
        Self { task, rows: 0, top5: 0, counts: CountTally::new(task.outputs) }
    }

    /// What is unknown counts nowhere.
    pub fn add(&mut self, logits: &[f32], targets: &[f32]) {
        (self.task.count)(self, logits, targets);
    }

    pub fn scores(&self) -> AnswerScores {
        (self.task.score)(self)
    }

    /// mF1 is undefined only where no label is ever on or predicted, and then counts as 0.
    pub fn score(&self, metric: Metric) -> f64 {
        let scores = self.scores();
        let is_balanced = metric == Metric::BalancedAccuracy;
        if is_balanced { scores.balanced_accuracy } else { scores.own.headline() }.unwrap_or(0.0)
    }

    pub fn macro_f1(&self) -> Option<f64> {
        self.counts.mean_of(Counts::f1)
    }

    /// As if the rows that `part` has seen had not been added.
    pub fn without(&self, part: &Self) -> Self {
        let (rows, top5) = (self.rows - part.rows, self.top5 - part.top5);
        Self { task: self.task, rows, top5, counts: self.counts.without(&part.counts) }
    }
}
