//! The kernels that make their output one row at a time.

use super::functions;
use super::memory::{Memory, SharedMatrix};
use super::pool::{Pool, TASK_ELEMENTS, nth_run, runs};
use super::simd::{self, CHUNK};
use crate::graph::{Function, Piece, Shape};
use crate::plan::View;

/// Roughly how many copies an element costs when it is compared, or fetched on its own.
const SCALAR_COST: usize = 8;

/// Calls `run(row, scratch)` for every row. `cost` is an element's, counted in copies.
fn each_row(shape: Shape, cost: usize, pool: &mut Pool, run: impl Fn(usize, &mut [f32]) + Sync) {
    pool.for_each_run(shape.rows, TASK_ELEMENTS.div_ceil(shape.cols * cost), |rows, scratch| {
        rows.for_each(|row| run(row, scratch));
    });
}

/// Stores what `fill(row, first column, values)` makes of each chunk of each row.
fn fill_rows(
    output: SharedMatrix,
    cost: usize,
    pool: &mut Pool,
    fill: impl Fn(usize, usize, &mut [f32]) + Sync,
) {
    each_row(output.shape, cost, pool, |row, scratch| {
        for cols in runs(0..output.shape.cols, CHUNK) {
            let values = &mut scratch[..cols.len()];
            fill(row, cols.start, values);
            output.store(row * output.shape.cols + cols.start, values);
        }
    });
}

/// A task takes as many whole rows of one matrix as fill a chunk, or a chunk of one wide row.
pub fn assemble(
    batch: usize,
    pieces: &[(View, Piece)],
    output: SharedMatrix,
    memory: &Memory,
    pool: &mut Pool,
) {
    let (height, width) = (output.shape.rows / batch, output.shape.cols);
    let (task_rows, chunk_rows) = (TASK_ELEMENTS.div_ceil(width), (CHUNK / width).max(1));
    let tasks = height.div_ceil(task_rows);
    pool.for_each(batch * tasks, &|task, scratch| {
        let matrix = task / tasks;
        for rows in runs(nth_run(task % tasks, task_rows, height), chunk_rows) {
            for cols in runs(0..width, CHUNK) {
                let values = &mut scratch[..rows.len() * cols.len()];
                values.fill(0.0);
                for &(view, Piece { from, to, size }) in pieces {
                    let (top, bottom) = (rows.start.max(to.0), rows.end.min(to.0 + size.rows));
                    let (left, right) = (cols.start.max(to.1), cols.end.min(to.1 + size.cols));
                    if top >= bottom || left >= right {
                        continue;
                    }
                    let (input, stride) = (memory.tensor(view), view.shape.cols);
                    let row = matrix * view.shape.rows / batch + from.0 + top - to.0;
                    let source = row * stride + from.1 + left - to.1;
                    let target = (top - rows.start) * cols.len() + left - cols.start;
                    // Rows that follow each other on both sides move as one.
                    let (count, len) = match right - left == stride && stride == cols.len() {
                        true => (1, (bottom - top) * stride),
                        false => (bottom - top, right - left),
                    };
                    for i in 0..count {
                        let part = &mut values[target + i * cols.len()..][..len];
                        input.fold(source + i * stride, part, |a, b| a + b);
                    }
                }
                output.store((matrix * height + rows.start) * width + cols.start, values);
            }
        }
    });
}

pub fn transpose(batch: usize, input: SharedMatrix, output: SharedMatrix, pool: &mut Pool) {
    let (height, width) = (input.shape.rows / batch, input.shape.cols);
    fill_rows(output, SCALAR_COST, pool, |row, first, values| {
        let column_start = row / width * height * width + row % width;
        for (col, value) in (first..).zip(values) {
            *value = input.get(column_start + col * width);
        }
    });
}

pub fn jacobian(
    slopes: SharedMatrix,
    weights: SharedMatrix,
    output: SharedMatrix,
    pool: &mut Pool,
) {
    fill_rows(output, 1, pool, |row, col, values| {
        let slope = slopes.get(row);
        let at = row % weights.shape.rows * weights.shape.cols + col;
        weights.fold(at, values, move |_, weight| slope * weight);
    });
}

pub fn log_sum_exp(input: SharedMatrix, output: SharedMatrix, pool: &mut Pool) {
    let width = input.shape.cols;
    each_row(input.shape, SCALAR_COST, pool, |row, scratch| {
        let values = &mut scratch[..width];
        input.load(row * width, values);
        let largest = simd::largest(values);
        simd::map(values, move |value| value - largest);
        functions::apply(Function::Exp, values);
        output.set(row, largest + simd::sum(values).ln());
    });
}

pub fn top_mask(
    first: usize,
    winners: usize,
    input: SharedMatrix,
    output: SharedMatrix,
    pool: &mut Pool,
) {
    let width = input.shape.cols;
    let winners = winners.min(width - first);
    each_row(input.shape, SCALAR_COST, pool, |row, scratch| {
        let (mask, ranked) = scratch.split_at_mut(width);
        mask.fill(0.0);
        if winners == width - first {
            mask[first..].fill(1.0);
        } else if winners > 0 {
            // Adding zero turns −0 into 0, so that the two tie.
            input.fold(row * width + first, &mut mask[first..], |zero, value| zero + value);
            mark_largest(&mut mask[first..], winners, &mut ranked[..width - first]);
        }
        output.store(row * width, mask);
    });
}

/// Replaces each candidate with whether it is among the `winners` largest. A tie goes to the earlier.
fn mark_largest(candidates: &mut [f32], winners: usize, room: &mut [f32]) {
    // Integers in the order of `total_cmp`, which compare in one instruction.
    let key = |value: f32| {
        let bits = value.to_bits() as i32;
        bits ^ ((bits >> 31) & i32::MAX)
    };
    let ranked: &mut [i32] = bytemuck::cast_slice_mut(room);
    simd::zip(ranked, candidates, |_, value| key(value));
    let (behind, &mut last_winner, _) = ranked.select_nth_unstable(candidates.len() - winners);
    let mut tied_losers = behind.iter().filter(|&&loser| loser == last_winner).count();
    let mut rest = candidates;
    while tied_losers > 0 {
        let last = rest.split_off_last_mut().expect("the tied losers are among the candidates");
        tied_losers -= usize::from(key(*last) == last_winner);
        *last = f32::from(key(*last) > last_winner);
    }
    simd::map(rest, move |value| f32::from(key(value) >= last_winner));
}
