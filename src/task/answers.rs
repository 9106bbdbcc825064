//! How often the answers that logits give are right, and how far off they are.

use super::Task;
use crate::metrics::{CountTally, Counts, Errors, Metric, TaskScores};

#[derive(Clone)]
pub struct AnswerTally {
    pub(super) task: Task,
    pub(super) sums: Sums,
}

/// Each kind of task adds to the parts that it has a use for.
#[derive(Clone)]
pub struct Sums {
    pub(super) rows: usize,
    pub(super) top5: usize,
    pub(super) counts: CountTally,
    /// Of the score or the expected grade, and of the likeliest grade's place in their order.
    pub(super) errors: [Errors; 2],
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
    pub fn new(task: &Task) -> Self {
        let (counts, errors) = (CountTally::new(task.classes), Default::default());
        Self { task: task.clone(), sums: Sums { rows: 0, top5: 0, counts, errors } }
    }

    /// What is unknown counts nowhere.
    pub fn add(&mut self, logits: &[f32], targets: &[f32]) {
        self.task.count(&mut self.sums, logits, targets);
    }

    pub fn scores(&self) -> AnswerScores {
        self.task.score(&self.sums)
    }

    /// mF1 is undefined only where no label is ever on or predicted, and then counts as 0.
    pub fn score(&self, metric: Metric) -> f64 {
        let scores = self.scores();
        let is_balanced = metric == Metric::BalancedAccuracy;
        if is_balanced { scores.balanced_accuracy } else { scores.own.headline() }.unwrap_or(0.0)
    }

    pub fn macro_f1(&self) -> Option<f64> {
        self.sums.counts.mean_of(Counts::f1)
    }

    /// As if the rows that `part` has seen had not been added.
    pub fn without(&self, part: &Self) -> Self {
        let (all, part) = (&self.sums, &part.sums);
        let sums = Sums {
            rows: all.rows - part.rows,
            top5: all.top5 - part.top5,
            counts: all.counts.without(&part.counts),
            errors: [0, 1].map(|at| all.errors[at].without(&part.errors[at])),
        };
        Self { task: self.task.clone(), sums }
    }
}
