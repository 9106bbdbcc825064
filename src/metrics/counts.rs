//! Yes-or-no answers counted against the truth, for each label and for each row.
//!
//! F1 is undefined where nothing is on and nothing is predicted, and the means leave it out.

use super::{mean, ratio};
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub known: usize,
    /// How often it is truly on.
    pub actual: usize,
    pub predicted: usize,
    /// How often it is both on and predicted.
    pub hits: usize,
}

impl Counts {
    fn add(&mut self, predicted: bool, actual: bool) {
        self.known += 1;
        self.actual += usize::from(actual);
        self.predicted += usize::from(predicted);
        self.hits += usize::from(predicted && actual);
    }

    pub fn f1(self) -> Option<f64> {
        ratio(2.0 * self.hits as f64, self.actual + self.predicted)
    }

    pub fn precision(self) -> Option<f64> {
        ratio(self.hits as f64, self.predicted)
    }

    pub fn recall(self) -> Option<f64> {
        ratio(self.hits as f64, self.actual)
    }

    /// The mean of the recall of yes and the recall of no.
    pub fn balanced_accuracy(self) -> Option<f64> {
        let false_alarms = ratio((self.predicted - self.hits) as f64, self.known - self.actual)?;
        Some((self.recall()? + 1.0 - false_alarms) / 2.0)
    }
}

#[derive(Clone)]
pub struct CountTally {
    pub labels: Vec<Counts>,
    row_f1_sum: f64,
    rows_with_f1: usize,
}

impl CountTally {
    pub fn new(labels: usize) -> Self {
        Self { labels: vec![Counts::default(); labels], row_f1_sum: 0.0, rows_with_f1: 0 }
    }

    /// One row's (label, predicted, actual).
    pub fn add(&mut self, row: impl Iterator<Item = (usize, bool, bool)>) {
        let mut counts = Counts::default();
        for (label, predicted, actual) in row {
            self.labels[label].add(predicted, actual);
            counts.add(predicted, actual);
        }
        if let Some(f1) = counts.f1() {
            self.row_f1_sum += f1;
            self.rows_with_f1 += 1;
        }
    }

    pub fn without(&self, part: &Self) -> Self {
        let rest = |(all, part): (&Counts, &Counts)| Counts {
            known: all.known - part.known,
            actual: all.actual - part.actual,
            predicted: all.predicted - part.predicted,
            hits: all.hits - part.hits,
        };
        Self {
            labels: self.labels.iter().zip(&part.labels).map(rest).collect(),
            row_f1_sum: self.row_f1_sum - part.row_f1_sum,
            rows_with_f1: self.rows_with_f1 - part.rows_with_f1,
        }
    }

    pub fn f1_by_label(&self) -> Vec<Option<f64>> {
        self.labels.iter().map(|counts| counts.f1()).collect()
    }

    /// The mean of a score over the labels for which it is defined.
    pub fn mean_of(&self, score: impl Fn(Counts) -> Option<f64>) -> Option<f64> {
        mean(self.labels.iter().copied().filter_map(score))
    }

    /// F1_all.
    pub fn mean_f1_by_row(&self) -> Option<f64> {
        ratio(self.row_f1_sum, self.rows_with_f1)
    }
}
