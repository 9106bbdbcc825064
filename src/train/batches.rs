//! Which rows each step trains on.

use crate::host::random;
use crate::settings::Settings;
use rand::seq::SliceRandom;

pub(super) struct Batches {
    rows: Vec<usize>,
    size: usize,
    shuffle_seed: Option<u64>,
    /// An epoch, and its order of the rows.
    order: Option<(usize, Vec<usize>)>,
}

impl Batches {
    /// There must be two rows or more.
    pub fn new(rows: &[usize], settings: &Settings) -> Self {
        let shuffle_seed = (!settings.no_shuffle).then_some(settings.seed);
        Self { rows: rows.into(), size: settings.batch_size, shuffle_seed, order: None }
    }

    /// A last batch of one row, which has no variance, joins the batch before it.
    pub fn per_epoch(&self) -> usize {
        (self.rows.len() - 1).div_ceil(self.size)
    }

    /// The size of the first batch, and of the last if it differs.
    pub fn sizes(&self) -> Vec<usize> {
        let mut sizes = vec![self.size_of(0), self.size_of(self.per_epoch() - 1)];
        sizes.dedup();
        sizes
    }

    pub fn size_of(&self, step: usize) -> usize {
        let batch = step % self.per_epoch();
        self.rows_before(batch + 1) - self.rows_before(batch)
    }

    /// The rows in an epoch's first `batches`.
    pub fn rows_before(&self, batches: usize) -> usize {
        if batches == self.per_epoch() { self.rows.len() } else { batches * self.size }
    }

    pub fn of_step(&mut self, step: usize) -> &[usize] {
        let (epoch, batch) = (step / self.per_epoch(), step % self.per_epoch());
        let range = self.rows_before(batch)..self.rows_before(batch + 1);
        let Some(seed) = self.shuffle_seed else { return &self.rows[range] };
        self.order.take_if(|(ordered, _)| *ordered != epoch);
        let (_, order) = self.order.get_or_insert_with(|| {
            let mut order = self.rows.clone();
            order.shuffle(&mut random::stream(seed, "row order", epoch));
            (epoch, order)
        });
        &order[range]
    }
}
