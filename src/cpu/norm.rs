//! BatchNorm, Mish and the slope of the two, forward and backward. A task owns a band of columns.

use super::functions::Mish;
use super::memory::{Memory, SharedMatrix};
use super::pool::Pool;
use super::simd::vectorised;
use crate::graph::NORM_EPSILON;
use crate::plan::Norm;
use std::array::from_fn;
use std::ops::Range;

const BAND: usize = 64;

/// One row of a band. Places past the matrix's last column are computed, and never stored.
type Row = [f32; BAND];

struct Band(Range<usize>);

impl Band {
    #[inline(always)]
    fn load(&self, tensor: SharedMatrix, row: usize) -> Row {
        let mut values = [0.0; BAND];
        tensor.load(row * tensor.shape.cols + self.0.start, &mut values[..self.0.len()]);
        values
    }

    fn store(&self, tensor: SharedMatrix, row: usize, values: &Row) {
        tensor.store(row * tensor.shape.cols + self.0.start, &values[..self.0.len()]);
    }

    /// The mean over rows of `term(column, value)`.
    fn average(&self, input: SharedMatrix, term: impl Fn(usize, f32) -> f64) -> Row {
        vectorised! {
            let mut totals = [0.0; BAND];
            for row in 0..input.shape.rows {
                let values = self.load(input, row);
                for col in 0..BAND {
                    totals[col] += term(col, values[col]);
                }
            }
            totals.map(|total| (total / input.shape.rows as f64) as f32)
        }
    }
}

/// What turns a band's `z` into `y = (z − mean)·scale + shift`.
struct Statistics {
    mean: Row,
    variance: Row,
    inverse_deviation: Row,
    scale: Row,
    shift: Row,
}

impl Statistics {
    fn new(norm: Norm, band: &Band, memory: &Memory) -> Self {
        let input = memory.tensor(norm.input);
        let mean = band.average(input, |_, z| f64::from(z));
        let variance = band.average(input, |col, z| f64::from(z - mean[col]).powi(2));
        let inverse_deviation = variance.map(|spread| 1.0 / (spread + NORM_EPSILON as f32).sqrt());
        let gain = band.load(memory.tensor(norm.gain), 0);
        let scale = from_fn(|col| gain[col] * inverse_deviation[col]);
        let shift = band.load(memory.tensor(norm.shift), 0);
        Self { mean, variance, inverse_deviation, scale, shift }
    }

    #[inline(always)]
    fn mish(&self, col: usize, z: f32) -> Mish {
        Mish::at((z - self.mean[col]) * self.scale[col] + self.shift[col])
    }

    /// A row's gradient by `y`, and the part of its gradient by `scale` that bypasses `y`.
    #[inline(always)]
    fn pull_back(&self, z: &Row, d_activation: &Row, d_slope: &Row) -> (Row, Row) {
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
    let input = memory.tensor(norm.input);
    let [activation, slope, mean, variance] = outputs;
    pool.for_each_run(input.shape.cols, BAND, |cols, _| {
        let band = &Band(cols);
        let statistics = &Statistics::new(norm, band, memory);
        band.store(mean, 0, &statistics.mean);
        band.store(variance, 0, &statistics.variance);
        vectorised! {
            for row in 0..input.shape.rows {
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

pub fn backward(
    norm: Norm,
    [d_activation, d_slope]: [SharedMatrix; 2],
    [d_input, d_gain, d_shift]: [SharedMatrix; 3],
    memory: &Memory,
    pool: &mut Pool,
) {
    let input = memory.tensor(norm.input);
    let rows = input.shape.rows;
    pool.for_each_run(input.shape.cols, BAND, |cols, _| {
        let band = &Band(cols);
        let statistics = &Statistics::new(norm, band, memory);
        let Statistics { mean, inverse_deviation, scale, .. } = statistics;
        // Both passes compute this, so that a batch of any size needs no scratch.
        let pull_back = |row| {
            vectorised! {
                let z = band.load(input, row);
                (z, statistics.pull_back(&z, &band.load(d_activation, row), &band.load(d_slope, row)))
            }
        };

        vectorised! {
            let (mut by_shift, mut by_scale) = ([0.0; BAND], [0.0; BAND]);
            for row in 0..rows {
                let (z, (d_y, d_scale)) = pull_back(row);
                for col in 0..BAND {
                    by_shift[col] += d_y[col];
                    by_scale[col] += d_y[col] * (z[col] - mean[col]) + d_scale[col];
                }
            }
            let by_gain: Row = from_fn(|col| by_scale[col] * inverse_deviation[col]);
            band.store(d_shift, 0, &by_shift);
            band.store(d_gain, 0, &by_gain);

            let share = 1.0 / rows as f32;
            for row in 0..rows {
                let (z, (mut gradient, _)) = pull_back(row);
                for col in 0..BAND {
                    let normalised = (z[col] - mean[col]) * inverse_deviation[col];
                    let through_statistics = share * (by_shift[col] + by_gain[col] * normalised);
                    gradient[col] = scale[col] * (gradient[col] - through_statistics);
                }
                band.store(d_input, row, &gradient);
            }
        }
    });
}
