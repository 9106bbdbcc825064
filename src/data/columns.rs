//! Each feature's centre, spread and range, in a way that a few wild values cannot spoil.

use super::Dataset;
use crate::cpu::with_widest_vectors;
use crate::writing::packed;
use serde::{Deserialize, Serialize};

/// The rows that find each column's bulk.
const SAMPLE_ROWS: usize = 512;
/// The most values that a sample holds, so that very wide data stays cheap.
const SAMPLE_VALUES: usize = 1 << 20;
/// A value is wild beyond this many of its column's typical distances from the median. For normal
/// data that is 46 standard deviations, so only placeholders and mistakes get there.
const WILD_DISTANCES: f32 = 40.0;
/// It must also be this many times as far out as the last value that is not wild.
const TAIL_GAP: f32 = 4.0;
const MOST_WIDENINGS: usize = 16;
/// In an embedding it must also be this many times the largest distance in a typical row.
const WILD_PEAKS: f32 = 12.0;
/// From this width, the columns are taken for one embedding, in which no column has a unit of its
/// own. A column that is nearly always quiet may then be as loud as the others now and then.
pub const EMBEDDING_WIDTH: usize = 128;

/// Of the values that are not wild.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Columns {
    #[serde(with = "packed")]
    pub means: Vec<f32>,
    #[serde(with = "packed")]
    pub deviations: Vec<f32>,
    #[serde(with = "packed")]
    pub lowest: Vec<f32>,
    #[serde(with = "packed")]
    pub highest: Vec<f32>,
}

/// A row with a value that does not belong, and the first feature that has one.
#[derive(Clone, Copy, Debug)]
pub struct Outlier {
    pub row: usize,
    pub feature: usize,
}

/// For each feature, the values beyond which it is far outside its training range.
pub struct Fences<'a> {
    pub columns: &'a Columns,
    pub floors: Vec<f32>,
    pub ceilings: Vec<f32>,
}

impl Fences<'_> {
    /// Pulls each far value to the edge of its range, and says which was the first.
    pub fn pull_in(&self, features: &mut [f32]) -> Option<usize> {
        let bounds = || self.floors.iter().zip(&self.ceilings);
        let is_far = |(x, (low, high)): (&f32, (&f32, &f32))| (x < low) | (x > high);
        // Without an early exit, this loop vectorises.
        if !features.iter().zip(bounds()).fold(false, |any, value| any | is_far(value)) {
            return None;
        }
        let first = features.iter().zip(bounds()).position(is_far);
        for (feature, (x, bounds)) in features.iter_mut().zip(bounds()).enumerate() {
            if is_far((x, bounds)) {
                *x = x.max(self.columns.lowest[feature]).min(self.columns.highest[feature]);
            }
        }
        first
    }

    /// The rows that have a far value.
    pub fn outliers(&self, data: &Dataset, rows: &[usize]) -> Vec<Outlier> {
        let mut values = vec![0.0; data.width()];
        let outlier = |&row: &usize| {
            data.features_into(row, &mut values);
            Some(Outlier { row, feature: self.pull_in(&mut values)? })
        };
        rows.iter().filter_map(outlier).collect()
    }
}

impl Columns {
    /// Also gives the rows that have wild values. There must be a row.
    pub fn of(data: &Dataset, rows: &[usize]) -> (Self, Vec<Outlier>) {
        let (medians, mut reaches) = bulk(data, rows);
        for _ in 0..MOST_WIDENINGS {
            let (columns, wild) = Self::within(data, rows, &medians, &reaches);
            if !columns.widen_to_tails(data, &wild, &medians, &mut reaches) {
                return (columns, wild);
            }
        }
        Self::within(data, rows, &medians, &reaches)
    }

    /// A value that has others not far behind it is the long tail of its column, as with incomes,
    /// and not a mistake. Says whether any reach had to grow to take one in.
    fn widen_to_tails(
        &self,
        data: &Dataset,
        wild: &[Outlier],
        medians: &[f32],
        reaches: &mut [f32],
    ) -> bool {
        let (mut values, mut widened) = (vec![0.0; data.width()], false);
        for outlier in wild {
            data.features_into(outlier.row, &mut values);
            for (column, reach) in reaches.iter_mut().enumerate() {
                let median = medians[column];
                let tail = TAIL_GAP
                    * f32::max(self.highest[column] - median, median - self.lowest[column]);
                let distance = (values[column] - median).abs();
                if distance > *reach && distance <= tail {
                    (*reach, widened) = (tail, true);
                }
            }
        }
        widened
    }

    /// Of the values within `reaches` of `medians`.
    fn within(
        data: &Dataset,
        rows: &[usize],
        medians: &[f32],
        reaches: &[f32],
    ) -> (Self, Vec<Outlier>) {
        let width = data.width();
        let (mut values, mut wild) = (vec![0.0; width], Vec::new());
        // The sums are of distances from the median, so features far from zero do not cancel.
        let (mut sums, mut squares) = (vec![0.0; width], vec![0.0; width]);
        let (mut kept_rows, mut left_out) = (0usize, vec![0; width]);
        let (mut lowest, mut highest) = (medians.to_vec(), medians.to_vec());
        for &row in rows {
            data.features_into(row, &mut values);
            let is_wild =
                |column: usize| (values[column] - medians[column]).abs() > reaches[column];
            let bounds = values.iter().zip(medians).zip(reaches);
            let wild_values =
                bounds.filter(|((x, median), reach)| (*x - *median).abs() > **reach).count();
            if wild_values > 0 {
                let feature = (0..width).find(|&column| is_wild(column)).expect("there is one");
                wild.push(Outlier { row, feature });
            }
            // A row that is mostly wild is broken throughout, in the quiet columns too.
            if 2 * wild_values > width {
                continue;
            }
            kept_rows += 1;
            if wild_values > 0 {
                for column in 0..width {
                    if (values[column] - medians[column]).abs() > reaches[column] {
                        (values[column], left_out[column]) =
                            (medians[column], left_out[column] + 1);
                    }
                }
            }
            let totals = sums.iter_mut().zip(&mut squares).zip(lowest.iter_mut().zip(&mut highest));
            let columns = totals.zip(values.iter().zip(medians));
            with_widest_vectors(
                #[inline(always)]
                move || {
                    for (((sum, square), (lowest, highest)), (&value, &median)) in columns {
                        let distance = f64::from(value) - f64::from(median);
                        (*sum, *square) = (*sum + distance, *square + distance * distance);
                        (*lowest, *highest) = (lowest.min(value), highest.max(value));
                    }
                },
            );
        }
        let average = |sums: &[f64], column: usize| {
            sums[column] / (kept_rows - left_out[column]).max(1) as f64
        };
        let mean = |column| (f64::from(medians[column]) + average(&sums, column)) as f32;
        let deviation = |column| {
            (average(&squares, column) - average(&sums, column).powi(2)).max(0.0).sqrt() as f32
        };
        let (means, deviations) = (0..width).map(|c: usize| (mean(c), deviation(c))).unzip();
        (Self { means, deviations, lowest, highest }, wild)
    }

    /// Pulls each value into its column's range.
    pub fn clip(&self, features: &mut [f32]) {
        for ((x, &lowest), &highest) in features.iter_mut().zip(&self.lowest).zip(&self.highest) {
            *x = x.max(lowest).min(highest);
        }
    }

    /// With each range widened to half deviations from the mean, so that it ends at no row's value.
    pub fn coarse(mut self) -> Self {
        for (column, (&mean, &deviation)) in self.means.iter().zip(&self.deviations).enumerate() {
            let step = deviation / 2.0;
            for end in [&mut self.lowest[column], &mut self.highest[column]] {
                // An end that is on a step already stays there, whatever rounding has done to it.
                let steps = ((*end - mean).abs() / step - 0.01).ceil();
                if steps.is_finite() {
                    *end = mean + (steps * step).copysign(*end - mean);
                }
            }
        }
        self
    }

    /// A value is far if it is outside its column's range by several times that range.
    pub fn fences(&self) -> Fences<'_> {
        const RANGES: f32 = 3.0;
        let mut ranges: Vec<_> =
            self.highest.iter().zip(&self.lowest).map(|(h, l)| h - l).collect();
        if ranges.len() >= EMBEDDING_WIDTH {
            let floor = usual(&ranges, 0.9).min(RANGES * usual(&ranges, 0.5));
            ranges.iter_mut().for_each(|range| *range = range.max(floor));
        }
        let floors: Vec<_> = self.lowest.iter().zip(&ranges).map(|(l, r)| l - RANGES * r).collect();
        let ceilings: Vec<_> =
            self.highest.iter().zip(&ranges).map(|(h, r)| h + RANGES * r).collect();
        Fences { columns: self, floors, ceilings }
    }
}

/// Up to `most` of `rows`, evenly spaced, as a matrix.
pub(super) fn sample(data: &Dataset, rows: &[usize], most: usize) -> Vec<f32> {
    let count = rows.len().min(most).min((SAMPLE_VALUES / data.width()).max(16));
    let mut values = vec![0.0; count * data.width()];
    for (index, out) in values.chunks_mut(data.width()).enumerate() {
        data.features_into(rows[index * rows.len() / count], out);
    }
    values
}

/// The value that `share` of the others lie below.
pub fn quantile(values: &mut [f32], share: f64) -> f32 {
    let place = ((values.len() - 1) as f64 * share) as usize;
    *values.select_nth_unstable_by(place, f32::total_cmp).1
}

/// Each column's median, and how far from it a value may be without being wild.
fn bulk(data: &Dataset, rows: &[usize]) -> (Vec<f32>, Vec<f32>) {
    const FEWEST_DISTANCES: usize = 8;
    let (sample, mut values) = (sample(data, rows, SAMPLE_ROWS), Vec::new());
    let of_column = |column: usize| {
        values.clear();
        values.extend(sample[column..].iter().step_by(data.width()));
        let median = quantile(&mut values, 0.5);
        // Leaving out the median itself gives a column that is mostly zeros a distance too.
        values.retain(|&x| x != median);
        values.iter_mut().for_each(|x| *x = (*x - median).abs());
        let known = values.len() >= FEWEST_DISTANCES;
        (median, if known { WILD_DISTANCES * quantile(&mut values, 0.75) } else { f32::INFINITY })
    };
    let (medians, mut reaches): (Vec<_>, Vec<_>) = (0..data.width()).map(of_column).unzip();
    if data.width() >= EMBEDDING_WIDTH {
        // After a ReLU a column is tiny in most rows, and in a few as large as any other column.
        let largest = |row: &[f32]| {
            row.iter().zip(&medians).map(|(x, median)| (x - median).abs()).fold(0.0, f32::max)
        };
        let mut largest: Vec<_> = sample.chunks(data.width()).map(largest).collect();
        let floor =
            (WILD_PEAKS * quantile(&mut largest, 0.5)).min(WILD_DISTANCES * usual(&reaches, 0.5));
        reaches.iter_mut().for_each(|reach| *reach = reach.max(floor));
    }
    (medians, reaches)
}

/// A quantile of the spans that are known and not zero.
fn usual(spans: &[f32], share: f64) -> f32 {
    let mut known: Vec<_> = spans.iter().copied().filter(|span| span.is_normal()).collect();
    if known.is_empty() { 0.0 } else { quantile(&mut known, share) }
}
