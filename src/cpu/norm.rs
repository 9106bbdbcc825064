//! BatchNorm, Mish and the slope of the two, forward and backward. A task owns a band of columns.

use super::functions::Mish;
use super::memory::{Memory, SharedMatrix};
use super::pool::{Pool, nth_run};
use super::simd::{LANES, vectorised};
use crate::graph::NORM_EPSILON;
use crate::plan::Norm;
use std::array::from_fn;
use std::ops::Range;

/// The columns in a band, and in one of a layer that is so narrow that most would be wasted.
const WIDE: usize = 4 * LANES;
const NARROW: usize = LANES;

/// The scratch that a thread needs for the gradient.
pub fn scratch(norm: Norm) -> usize {
    batch_rows(norm) * WIDE
}

fn batch_rows(norm: Norm) -> usize {
    norm.input.shape.rows / norm.gain.shape.rows
}

/// Calls `run(band, scratch)` for each band of each batch of the stack.
fn each_band<const BAND: usize>(
    norm: Norm,
    pool: &mut Pool,
    run: impl Fn(&Band<BAND>, &mut [f32]) + Sync,
) {
    let (width, rows) = (norm.input.shape.cols, batch_rows(norm));
    let bands = width.div_ceil(BAND);
    pool.for_each(norm.gain.shape.rows * bands, &|task, scratch| {
        let (batch, cols) = (task / bands, nth_run(task % bands, BAND, width));
        run(&Band { batch, rows: batch * rows..(batch + 1) * rows, cols }, scratch);
    });
}

/// One row of a band. Places past the matrix's last column are computed, and never stored.
type Row<const BAND: usize> = [f32; BAND];

struct Band<const BAND: usize> {
    /// The row of the gain, the shift and the statistics.
    batch: usize,
    rows: Range<usize>,
    cols: Range<usize>,
}

impl<const BAND: usize> Band<BAND> {
    #[inline(always)]
    fn load(&self, tensor: SharedMatrix, row: usize) -> Row<BAND> {
        let mut values = [0.0; BAND];
        tensor.load(row * tensor.shape.cols + self.cols.start, &mut values[..self.cols.len()]);
        values
    }

    fn store(&self, tensor: SharedMatrix, row: usize, values: &Row<BAND>) {
        tensor.store(row * tensor.shape.cols + self.cols.start, &values[..self.cols.len()]);
    }

    /// The mean over rows of `term(column, value)`.
    fn average(&self, input: SharedMatrix, term: impl Fn(usize, f32) -> f64) -> Row<BAND> {
        vectorised! {
            let mut totals = [0.0; BAND];
            for row in self.rows.clone() {
                let values = self.load(input, row);
                for col in 0..BAND {
                    totals[col] += term(col, values[col]);
                }
            }
            totals.map(|total| (total / self.rows.len() as f64) as f32)
        }
    }
}

/// What turns a band's `z` into `y = (z − mean)·scale + shift`.
struct Statistics<const BAND: usize> {
    mean: Row<BAND>,
    variance: Row<BAND>,
    inverse_deviation: Row<BAND>,
    scale: Row<BAND>,
    shift: Row<BAND>,
}

impl<const BAND: usize> Statistics<BAND> {
    fn new(norm: Norm, band: &Band<BAND>, memory: &Memory) -> Self {
        let input = memory.tensor(norm.input);
        let mean = band.average(input, |_, z| f64::from(z));
        let variance = band.average(input, |col, z| f64::from(z - mean[col]).powi(2));
        let inverse_deviation = variance.map(|spread| 1.0 / (spread + NORM_EPSILON as f32).sqrt());
        let gain = band.load(memory.tensor(norm.gain), band.batch);
        let scale = from_fn(|col| gain[col] * inverse_deviation[col]);
        let shift = band.load(memory.tensor(norm.shift), band.batch);
        Self { mean, variance, inverse_deviation, scale, shift }
    }

    #[inline(always)]
    fn mish(&self, col: usize, z: f32) -> Mish {
        Mish::at((z - self.mean[col]) * self.scale[col] + self.shift[col])
    }

    /// A row's gradient by `y`, and the part of its gradient by `scale` that bypasses `y`.
    #[inline(always)]
    fn pull_back(
        &self,
        z: &Row<BAND>,
        d_activation: &Row<BAND>,
        d_slope: &Row<BAND>,
    ) -> (Row<BAND>, Row<BAND>) {
        let (mut d_y, mut d_scale) = ([0.0; BAND], [0.0; BAND]);
        for col in 0..BAND {
            let mish = self.mish(col, z[col]);
            let through_slope = d_slope[col] * mish.curve * self.scale[col];
            d_y[col] = d_activation[col] * mish.slope + through_slope;
            d_scale[col] = d_slope[col] * mish.slope;
        }
        (d_y, d_scale)
    }
}

pub fn forward(norm: Norm, outputs: [SharedMatrix; 4], memory: &Memory, pool: &mut Pool) {
    let narrow = norm.input.shape.cols <= 2 * NARROW;
    let run = if narrow { forward_in_bands::<NARROW> } else { forward_in_bands::<WIDE> };
    run(norm, outputs, memory, pool);
}

pub fn backward(
    norm: Norm,
    incoming: [SharedMatrix; 2],
    outputs: [SharedMatrix; 3],
    memory: &Memory,
    pool: &mut Pool,
) {
    let narrow = norm.input.shape.cols <= 2 * NARROW;
    let run = if narrow { backward_in_bands::<NARROW> } else { backward_in_bands::<WIDE> };
    run(norm, incoming, outputs, memory, pool);
}

fn forward_in_bands<const BAND: usize>(
    norm: Norm,
    outputs: [SharedMatrix; 4],
    memory: &Memory,
    pool: &mut Pool,
) {
    let input = memory.tensor(norm.input);
    let [activation, slope, mean, variance] = outputs;
    each_band::<BAND>(norm, pool, |band, _| {
        let statistics = &Statistics::new(norm, band, memory);
        band.store(mean, band.batch, &statistics.mean);
        band.store(variance, band.batch, &statistics.variance);
        vectorised! {
            for row in band.rows.clone() {
                let z = band.load(input, row);
                let (mut activations, mut slopes) = ([0.0; BAND], [0.0; BAND]);
                for col in 0..BAND {
                    let mish = statistics.mish(col, z[col]);
                    activations[col] = mish.value;
                    slopes[col] = mish.slope * statistics.scale[col];
                }
                band.store(activation, row, &activations);
                band.store(slope, row, &slopes);
            }
        }
    });
}

fn backward_in_bands<const BAND: usize>(
    norm: Norm,
    [d_activation, d_slope]: [SharedMatrix; 2],
    [d_input, d_gain, d_shift]: [SharedMatrix; 3],
    memory: &Memory,
    pool: &mut Pool,
) {
    let input = memory.tensor(norm.input);
    let rows = batch_rows(norm);
    each_band::<BAND>(norm, pool, |band, scratch| {
        let statistics = &Statistics::new(norm, band, memory);
        let Statistics { mean, inverse_deviation, scale, .. } = statistics;
        let d_ys = &mut scratch.as_chunks_mut::<BAND>().0[..rows];
        vectorised! {
            let (mut by_shift, mut by_scale) = ([0.0; BAND], [0.0; BAND]);
            for (row, kept) in band.rows.clone().zip(&mut *d_ys) {
                let z = band.load(input, row);
                let (d_y, d_scale) =
                    statistics.pull_back(&z, &band.load(d_activation, row), &band.load(d_slope, row));
                *kept = d_y;
                for col in 0..BAND {
                    by_shift[col] += d_y[col];
                    by_scale[col] += d_y[col] * (z[col] - mean[col]) + d_scale[col];
                }
            }
            let by_gain: Row<BAND> = from_fn(|col| by_scale[col] * inverse_deviation[col]);
            band.store(d_shift, band.batch, &by_shift);
            band.store(d_gain, band.batch, &by_gain);

            let share = 1.0 / rows as f32;
            for (row, gradient) in band.rows.clone().zip(&mut *d_ys) {
                let z = band.load(input, row);
                for col in 0..BAND {
                    let normalised = (z[col] - mean[col]) * inverse_deviation[col];
                    let through_statistics = share * (by_shift[col] + by_gain[col] * normalised);
                    gradient[col] = scale[col] * (gradient[col] - through_statistics);
                }
                band.store(d_input, row, gradient);
            }
        }
    });
}
