//! F1 by label and by row. Where nothing is on and nothing is predicted it is undefined, and the
//! means leave it out.

use super::{mean, ratio};

#[derive(Clone, Copy, Default)]
struct Counts {
    hits: usize,
    mistakes: usize,
}

impl Counts {
    fn add(&mut self, predicted: bool, actual: bool) {
        self.hits += usize::from(predicted && actual);
        self.mistakes += usize::from(predicted != actual);
    }

    fn f1(self) -> Option<f64> {
        ratio(2.0 * self.hits as f64, 2 * self.hits + self.mistakes)
    }
}

#[derive(Clone)]
pub(super) struct F1Tally {
    labels: Vec<Counts>,
    row_sum: f64,
    defined_rows: usize,
}

impl F1Tally {
    pub fn new(labels: usize) -> Self {
        Self { labels: vec![Counts::default(); labels], row_sum: 0.0, defined_rows: 0 }
    }

    /// One row's (label, predicted, actual).
    pub fn add(&mut self, row: impl Iterator<Item = (usize, bool, bool)>) {
        let mut counts = Counts::default();
        for (label, predicted, actual) in row {
            self.labels[label].add(predicted, actual);
            counts.add(predicted, actual);
        }
        if let Some(f1) = counts.f1() {
            self.row_sum += f1;
            self.defined_rows += 1;
        }
    }

    pub fn by_label(&self) -> Vec<Option<f64>> {
        self.labels.iter().map(|counts| counts.f1()).collect()
    }

    /// mF1.
    pub fn mean_by_label(&self) -> Option<f64> {
        mean(self.by_label().into_iter().flatten())
    }

    /// F1_all.
    pub fn mean_by_row(&self) -> Option<f64> {
        ratio(self.row_sum, self.defined_rows)
    }
}
