//! Sums of products, evaluated in chunks that stay in the first-level cache.

use super::memory::{Memory, SharedMatrix};
use super::pool::{Pool, TASK_ELEMENTS, nth_run, runs};
use super::simd;
use super::spread::{Position, Spread};
use crate::plan::{Map, Term};
use std::ops::Range;

/// The most values that are evaluated at once.
pub const CHUNK: usize = 1024;

/// The scratch that a thread needs for this or any other element-wise kernel.
pub const SCRATCH: usize = 4 * CHUNK;

pub fn run(map: &Map, memory: &Memory, pool: &mut Pool) {
    let (domain, output) = (map.domain, memory.tensor(map.output));
    let sums_columns = output.shape.cols < domain.cols;
    let task_cols = if sums_columns { domain.cols } else { domain.cols.min(CHUNK) };
    let across = domain.cols.div_ceil(task_cols);
    // A task owns whole groups of the rows that add up to one row of the output.
    let group = domain.rows / output.shape.rows;
    let task_rows = TASK_ELEMENTS.div_ceil(task_cols).next_multiple_of(group);
    let evaluator = Evaluator { map, memory, output, group };
    pool.for_each(domain.rows.div_ceil(task_rows) * across, &|task, scratch| {
        let rows = nth_run(task / across, task_rows, domain.rows);
        let cols = nth_run(task % across, task_cols, domain.cols);
        if sums_columns {
            evaluator.sum_to_column(rows, scratch);
        } else if group > 1 {
            evaluator.sum_rows(rows, cols, scratch);
        } else {
            evaluator.each_chunk(rows, cols, scratch, |at, values| {
                output.store(at.row * domain.cols + at.col, values);
            });
        }
    });
}

struct Evaluator<'a> {
    map: &'a Map,
    memory: &'a Memory,
    output: SharedMatrix<'a>,
    group: usize,
}

impl Evaluator<'_> {
    fn sum_rows(&self, rows: Range<usize>, cols: Range<usize>, scratch: &mut [f32]) {
        let (totals, scratch) = scratch.split_at_mut(CHUNK);
        let totals = &mut totals[..cols.len()];
        totals.fill(0.0);
        let mut result = rows.start / self.group;
        self.each_chunk(rows, cols, scratch, |at, values| {
            for (row, values) in (at.row..).zip(values.chunks(totals.len())) {
                simd::add(totals, values);
                if row + 1 == (result + 1) * self.group {
                    self.output.store(result * self.output.shape.cols + at.col, totals);
                    totals.fill(0.0);
                    result += 1;
                }
            }
        });
    }

    fn sum_to_column(&self, rows: Range<usize>, scratch: &mut [f32]) {
        let width = self.map.domain.cols;
        let (mut total, mut result) = (0.0, rows.start / self.group);
        self.each_chunk(rows, 0..width, scratch, |at, values| {
            for (row, values) in (at.row..).zip(values.chunks(width)) {
                total += f64::from(simd::sum(values));
                if at.col + values.len() == width && row + 1 == (result + 1) * self.group {
                    self.output.set(result, total as f32);
                    (total, result) = (0.0, result + 1);
                }
            }
        });
    }

    /// Hands a rectangle's values to `consume` in order: narrow rows several at a time, wide ones
    /// in parts.
    fn each_chunk(
        &self,
        rows: Range<usize>,
        cols: Range<usize>,
        scratch: &mut [f32],
        mut consume: impl FnMut(Position, &[f32]),
    ) {
        let (sums, scratch) = scratch.split_at_mut(CHUNK);
        let (products, spare) = scratch.split_at_mut(CHUNK);
        for rows in runs(rows, (CHUNK / self.map.domain.cols).max(1)) {
            for cols in runs(cols.clone(), CHUNK) {
                let at = Position { row: rows.start, col: cols.start };
                let len = rows.len() * cols.len();
                let (sums, products) = (&mut sums[..len], &mut products[..len]);
                self.evaluate(&self.map.terms[0], at, sums, spare);
                for term in &self.map.terms[1..] {
                    self.evaluate(term, at, products, spare);
                    simd::add(sums, products);
                }
                consume(at, sums);
            }
        }
    }

    fn evaluate(&self, term: &Term, at: Position, products: &mut [f32], spare: &mut [f32]) {
        let coefficient = term.coefficient;
        let spread = |factor| Spread::new(factor, self.map.domain, self.memory);
        let Some((&first, rest)) = term.factors.split_first() else {
            return products.fill(coefficient);
        };
        spread(first).fold(at, products, spare, move |_, factor| coefficient * factor);
        for &factor in rest {
            spread(factor).fold(at, products, spare, |product, factor| product * factor);
        }
    }
}
