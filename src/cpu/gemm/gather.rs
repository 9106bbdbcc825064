//! What remains to be done when all of a product's tiles are multiplied.

use super::epilogue::Epilogue;
use crate::cpu::memory::SharedMatrix;
use crate::cpu::pool::{Pool, TASK_ELEMENTS, nth_run, runs};
use crate::cpu::simd::{CHUNK, LANES};
use crate::cpu::spread::Position;
use crate::plan::{DOT_COLUMNS, Gemm};

/// Copies a square's upper triangle to its lower one, in bands that read whole cache lines.
pub fn mirror(square: SharedMatrix, size: usize, pool: &mut Pool) {
    /// The columns of a band that are turned at once.
    const SPAN: usize = 128;
    pool.for_each_run(size, LANES, |rows, scratch| {
        let (upper, lower) = scratch.split_at_mut(LANES * SPAN);
        for cols in runs(0..rows.end, SPAN) {
            for (col, upper) in cols.clone().zip(upper.chunks_mut(LANES)) {
                let first = rows.start.max(col + 1);
                square.load(col * size + first, &mut upper[first - rows.start..rows.len()]);
            }
            for row in rows.clone() {
                let lower = &mut lower[..cols.end.min(row).saturating_sub(cols.start)];
                for (value, upper) in lower.iter_mut().zip(upper.as_chunks::<LANES>().0) {
                    *value = upper[row - rows.start];
                }
                square.store(row * size + cols.start, lower);
            }
        }
    });
}

/// Adds up the partial results of a product whose depth was split, always in the same order.
pub fn add_splits(
    gemm: &Gemm,
    splits: usize,
    epilogue: &Epilogue,
    partials: SharedMatrix,
    pool: &mut Pool,
) {
    let (height, width) = (gemm.product.batch * gemm.m, gemm.n);
    pool.for_each_run(height, TASK_ELEMENTS.div_ceil(width * splits), |rows, scratch| {
        let (sums, spare) = scratch.split_at_mut(CHUNK);
        for row in rows {
            for cols in runs(if gemm.product.symmetric { row } else { 0 }..width, CHUNK) {
                let sums = &mut sums[..cols.len()];
                sums.fill(0.0);
                for split in 0..splits {
                    partials.fold((split * height + row) * width + cols.start, sums, |a, b| a + b);
                }
                epilogue.finish(Position { row, col: cols.start }, sums, spare);
            }
        }
    });
}

/// Like [`add_splits`], where each partial result is transposed.
pub fn flip_back(
    gemm: &Gemm,
    splits: usize,
    epilogue: &Epilogue,
    partials: SharedMatrix,
    pool: &mut Pool,
) {
    let (batch, m, n) = (gemm.product.batch, gemm.m, gemm.n);
    let bands = n.div_ceil(DOT_COLUMNS);
    pool.for_each(batch * bands, &|task, scratch| {
        let (matrix, cols) = (task / bands, nth_run(task % bands, DOT_COLUMNS, n));
        let (band, scratch) = scratch.split_at_mut(cols.len() * m);
        let (sums, spare) = scratch.split_at_mut(cols.len());
        band.fill(0.0);
        for split in 0..splits {
            partials.fold(((split * batch + matrix) * n + cols.start) * m, band, |a, b| a + b);
        }
        for row in 0..m {
            for (sum, column) in sums.iter_mut().zip(band.chunks_exact(m)) {
                *sum = column[row];
            }
            epilogue.finish(Position { row: matrix * m + row, col: cols.start }, sums, spare);
        }
    });
}
