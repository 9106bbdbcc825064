//! A summary of the training features, and the ways in which later rows can fail to resemble them.

use super::columns::{quantile, sample};
use super::{Columns, Dataset, listed};
use crate::host::vectors::{add_multiple, dot};
use crate::writing::packed;
use serde::{Deserialize, Serialize};

/// How many directions of joint variation are kept, and the rows and rounds that find them.
const DIRECTIONS: usize = 4;
const SAMPLE_ROWS: usize = 512;
const ROUNDS: usize = 3;
/// Fewer rows than this say too little about where they come from.
const FEWEST_ROWS: usize = 30;
/// A column has moved when its median is this many training deviations from the training mean.
const MOVED_DEVIATIONS: f32 = 4.0;
/// A column has changed its scale when it varies this many times more, or less.
const RESCALED_TIMES: f32 = 5.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FeatureSummary {
    pub columns: Columns,
    /// Orthogonal directions in which the standardised columns vary together. Another backbone's
    /// features can have the same ranges, but they do not vary along these.
    #[serde(with = "packed")]
    directions: Vec<f32>,
    /// The share of the variance that lies along them, in rows that did not choose them.
    share: f32,
}

impl FeatureSummary {
    pub fn of(data: &Dataset, rows: &[usize], columns: Columns) -> Self {
        let mut summary = Self { columns: columns.coarse(), directions: Vec::new(), share: 0.0 };
        let standard = summary.standardised(data, rows);
        let rows = || standard.chunks(data.width());
        // Power iteration on every second row. It starts from rows, so it needs no random numbers.
        let mut directions: Vec<Vec<f32>> =
            rows().step_by(2).take(DIRECTIONS).map(Vec::from).collect();
        for _ in 0..ROUNDS {
            for index in 0..directions.len() {
                let mut next = vec![0.0; data.width()];
                for row in rows().step_by(2) {
                    add_multiple(&mut next, row, dot(row, &directions[index]));
                }
                for earlier in &directions[..index] {
                    let overlap = dot(&next, earlier);
                    add_multiple(&mut next, earlier, -overlap);
                }
                let length = dot(&next, &next).sqrt().max(f32::MIN_POSITIVE);
                directions[index] = next.iter().map(|x| x / length).collect();
            }
        }
        summary.directions = directions.concat();
        summary.share = summary.share_in(rows().skip(1).step_by(2));
        summary
    }

    /// Whether it describes rows of this width.
    pub fn fits(&self, width: usize) -> bool {
        let Columns { means, deviations, lowest, highest } = &self.columns;
        [means, deviations, lowest, highest].iter().all(|list| list.len() == width)
    }

    /// A sample of the rows, clipped so that no wild one decides anything.
    fn standardised(&self, data: &Dataset, rows: &[usize]) -> Vec<f32> {
        let Columns { means, deviations, .. } = &self.columns;
        let mut values = sample(data, rows, SAMPLE_ROWS);
        for row in values.chunks_mut(data.width()) {
            for ((x, mean), &deviation) in row.iter_mut().zip(means).zip(deviations) {
                *x = if deviation > 0.0 { ((*x - mean) / deviation).clamp(-1e3, 1e3) } else { 0.0 };
            }
            let length = dot(row, row).sqrt().max(f32::MIN_POSITIVE);
            row.iter_mut().for_each(|x| *x /= length);
        }
        values
    }

    /// Of rows of length 1.
    fn share_in<'r>(&self, rows: impl Iterator<Item = &'r [f32]>) -> f32 {
        let along = |row: &[f32]| -> f32 {
            self.directions.chunks(row.len()).map(|direction| dot(row, direction).powi(2)).sum()
        };
        let shares: Vec<_> = rows.map(along).collect();
        shares.iter().sum::<f32>() / shares.len().max(1) as f32
    }

    /// Says how the data as a whole is unlike the training rows.
    pub fn drift(&self, data: &Dataset) -> Option<String> {
        if data.rows() < FEWEST_ROWS {
            return None;
        }
        let rows: Vec<_> = (0..data.rows()).collect();
        let problem = "unlike the training rows in level or scale, as if in another unit or from another backbone";
        let changed = self.changed_columns(data, &rows).map(|feature| data.column_of(feature));
        let mut changed: Vec<_> = changed.map(|column| data.column_name(column)).collect();
        changed.dedup();
        listed("feature is", "features are", problem, changed).or_else(|| {
            let chance = (self.directions.len() / data.width()) as f32 / data.width() as f32;
            let found = self.share_in(self.standardised(data, &rows).chunks(data.width()));
            // Without a clear lead over chance in training, there is nothing to miss here.
            let lost = self.share > 2.5 * chance && found < (self.share * chance).sqrt();
            lost.then(|| {
                "the features do not vary together as the training rows' did: are they from \
                 another backbone, or are their columns in another order?"
                    .into()
            })
        })
    }

    fn changed_columns(&self, data: &Dataset, rows: &[usize]) -> impl Iterator<Item = usize> {
        let (values, width) = (sample(data, rows, SAMPLE_ROWS), data.width());
        let (mut moved, mut ratios) = (Vec::new(), Vec::new());
        for column in 0..width {
            let mut own: Vec<_> = values[column..].iter().step_by(width).copied().collect();
            let [low, median, high] = [0.16, 0.5, 0.84].map(|share| quantile(&mut own, share));
            let (mean, deviation) = (self.columns.means[column], self.columns.deviations[column]);
            moved.push(deviation > 0.0 && (median - mean).abs() > MOVED_DEVIATIONS * deviation);
            ratios.push(if deviation > 0.0 { (high - low) / 2.0 / deviation } else { 1.0 });
        }
        // One column may be quiet in a small file by chance, but not most of those that vary.
        let mut varying: Vec<_> = ratios.iter().copied().filter(|&ratio| ratio > 0.0).collect();
        let all_shrunk =
            2 * varying.len() > width && quantile(&mut varying, 0.9) < 1.0 / RESCALED_TIMES;
        (0..width).filter(move |&c| all_shrunk || moved[c] || ratios[c] > RESCALED_TIMES)
    }
}
