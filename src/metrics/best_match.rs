//! r̄² of eq. 12: how well each concept's label is matched by the best of a model's units.
//!
//! Matrix products in f32 find each label's few likeliest units, and those pairs alone are then
//! worked out in f64. Trying every pair on every row would cost labels × units × rows, so where
//! both are many, the search reads a sample of the rows.

use super::correlation::Pair;
use super::mean;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use std::ops::Range;

/// With more labels and more units than this, the search reads fewer rows in proportion.
const MANY: usize = 512;
const FEWEST_SEARCHED_ROWS: usize = 256;
const CANDIDATES: usize = 3;
/// Labels are searched this many at a time, so that no table holds every pair.
const BLOCK: usize = 256;

/// Each row's labels, with NaN for unknown, and its units.
#[derive(Default)]
pub struct BestMatches {
    rows: Vec<(Vec<f32>, Vec<f32>)>,
}

impl BestMatches {
    pub fn add(&mut self, labels: &[f32], units: &[f32]) {
        self.rows.push((labels.into(), units.into()));
    }

    /// The mean, over those of `labels` that vary, of the largest squared correlation with any of
    /// `units`. `own_unit` gives the unit that was trained on a label, which is always tried.
    pub fn mean_square(
        &self,
        labels: &[usize],
        units: Range<usize>,
        own_unit: impl Fn(usize) -> Option<usize>,
    ) -> Option<f64> {
        if labels.is_empty() || units.is_empty() {
            return None;
        }
        let with_sums = |(&label, mut units): (&usize, Vec<usize>)| {
            units.extend(own_unit(label).filter(|own| !units.contains(own)));
            (label, units.into_iter().map(|unit| (unit, Pair::default())).collect::<Vec<_>>())
        };
        let mut pairs: Vec<_> =
            labels.iter().zip(self.search(labels, units)).map(with_sums).collect();
        for (labels, units) in &self.rows {
            for (label, pairs) in pairs.iter_mut().filter(|(label, _)| !labels[*label].is_nan()) {
                pairs.iter_mut().for_each(|(unit, pair)| pair.add(labels[*label], units[*unit]));
            }
        }
        let varying =
            pairs.iter().map(|(_, pairs)| pairs).filter(|pairs| pairs[0].1.label_varies());
        mean(varying.map(|pairs| {
            pairs
                .iter()
                .filter_map(|(_, pair)| pair.correlation())
                .fold(0.0, |best, r| (r * r).max(best))
        }))
    }

    /// For each label, the units that seem to match it best.
    fn search(&self, labels: &[usize], units: Range<usize>) -> Vec<Vec<usize>> {
        let all = self.rows.len();
        let count = (all * MANY / labels.len().min(units.len())).max(FEWEST_SEARCHED_ROWS).min(all);
        let rows: Vec<_> = (0..count).map(|i| &self.rows[i * all / count]).collect();
        let x = centred(Mat::from_fn(units.len(), count, |unit, i| rows[i].1[units.start + unit]));
        let squares = Mat::from_fn(units.len(), count, |unit, i| x[(unit, i)].powi(2));
        let search_block = |block: &[usize]| {
            let y = Mat::from_fn(block.len(), count, |label, i| rows[i].0[block[label]]);
            // A unit's spread is over the rows that know the label. If all do, one serves for all.
            let kinds = if y.has_nan() { block.len() } else { 1 };
            let known = Mat::from_fn(kinds, count, |label, i| f32::from(!y[(label, i)].is_nan()));
            let (sums, square_sums) = (products(&x, &known), products(&squares, &known));
            let covariances = products(&x, &centred(y));
            let candidates = |label: usize| {
                let kind = label % kinds;
                let known_rows = known.row(kind).sum();
                let strength = |unit: usize| {
                    let squares = square_sums[(unit, kind)];
                    let spread = squares - sums[(unit, kind)].powi(2) / known_rows;
                    let varies = spread > 1e-5 * squares;
                    (if varies { covariances[(unit, label)].powi(2) / spread } else { 0.0 }, unit)
                };
                let mut ranked: Vec<_> = (0..units.len()).map(strength).collect();
                let last = CANDIDATES.min(ranked.len()) - 1;
                ranked.select_nth_unstable_by(last, |a, b| b.0.total_cmp(&a.0));
                ranked[..=last].iter().map(|(_, unit)| units.start + unit).collect()
            };
            (0..block.len()).map(candidates).collect::<Vec<_>>()
        };
        labels.chunks(BLOCK).flat_map(search_block).collect()
    }
}

/// Each row less its mean, with 0 in place of NaN.
fn centred(mut values: Mat<f32>) -> Mat<f32> {
    let mut sums = vec![(0.0, 0.0); values.nrows()];
    for column in 0..values.ncols() {
        for ((sum, count), &x) in sums.iter_mut().zip(values.col_as_slice(column)) {
            *sum += if x.is_nan() { 0.0 } else { f64::from(x) };
            *count += f64::from(!x.is_nan());
        }
    }
    let means: Vec<_> = sums.iter().map(|(sum, count)| (sum / count) as f32).collect();
    for column in 0..values.ncols() {
        for (x, mean) in values.col_as_slice_mut(column).iter_mut().zip(&means) {
            *x = if x.is_nan() { 0.0 } else { *x - mean };
        }
    }
    values
}

/// The dot product of each row of `a` with each row of `b`.
fn products(a: &Mat<f32>, b: &Mat<f32>) -> Mat<f32> {
    let mut result = Mat::zeros(a.nrows(), b.nrows());
    matmul(&mut result, Accum::Replace, a, b.transpose(), 1.0, Par::Seq);
    result
}
