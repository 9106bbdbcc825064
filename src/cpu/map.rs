//! Sums of products, evaluated in chunks that stay in the first-level cache.
//!
//! For a chunk, each distinct factor is first made a plain run of f32. One pass over those runs
//! then does all of the arithmetic in registers.

use super::memory::{Memory, SharedMatrix};
use super::pool::{Pool, TASK_ELEMENTS, nth_run, runs};
use super::prefetch::prefetch;
use super::simd::{self, CHUNK};
use super::spread::{Position, ROOM, Spread};
use crate::plan::{Factor, MAX_FACTORS, MAX_TERMS, Map};
use pulp::{Simd, WithSimd};
use std::ops::Range;

const MOST_FACTORS: usize = MAX_TERMS * MAX_FACTORS;
/// The elements of a tensor that is surely not in the second-level cache.
const LARGE: usize = 1 << 20;

/// The scratch that a thread needs for this or any other element-wise kernel.
pub const SCRATCH: usize = (MOST_FACTORS + 3) * ROOM;

pub fn run(map: &Map, memory: &Memory, pool: &mut Pool) {
    let (domain, output) = (map.domain, memory.tensor(map.output));
    let sums_columns = output.shape.cols < domain.cols;
    let task_cols = if sums_columns { domain.cols } else { domain.cols.min(CHUNK) };
    let across = domain.cols.div_ceil(task_cols);
    // A task owns whole groups of the rows that add up to one row of the output.
    let group = domain.rows / output.shape.rows;
    let task_rows = TASK_ELEMENTS.div_ceil(task_cols).next_multiple_of(group);
    let evaluator = Evaluator { map, formula: Formula::new(map), memory, output, group };
    pool.for_each(domain.rows.div_ceil(task_rows) * across, &|task, scratch| {
        let rows = nth_run(task / across, task_rows, domain.rows);
        let cols = nth_run(task % across, task_cols, domain.cols);
        if sums_columns {
            evaluator.sum_to_column(rows, scratch);
        } else if group > 1 {
            evaluator.sum_rows(rows, cols, scratch);
        } else {
            evaluator.each_chunk(rows, cols, scratch, &mut |at, values| {
                evaluator.expect_later_chunk(output, at, values.len());
                output.store(at.row * domain.cols + at.col, values);
            });
        }
    });
}

/// A map's terms, with each factor given as a place in the list of distinct ones.
struct Formula<'a> {
    map: &'a Map,
    distinct: [Option<Factor>; MOST_FACTORS],
    places: [[u8; MAX_FACTORS]; MAX_TERMS],
}

impl<'a> Formula<'a> {
    fn new(map: &'a Map) -> Self {
        let (mut distinct, mut places) = ([None; MOST_FACTORS], [[0; MAX_FACTORS]; MAX_TERMS]);
        for (t, term) in map.terms.iter().enumerate() {
            for (f, &factor) in term.factors.iter().enumerate() {
                let place = distinct.iter().position(|seen| seen.is_none_or(|seen| seen == factor));
                let place = place.expect("there is room for every factor");
                (distinct[place], places[t][f]) = (Some(factor), place as u8);
            }
        }
        Self { map, distinct, places }
    }

    /// Whether its value is that of its only factor.
    fn is_copy(&self) -> bool {
        matches!(&self.map.terms[..], [term] if term.coefficient == 1.0 && term.factors.len() == 1)
    }
}

/// A formula over one chunk. `factors` holds the values of its distinct factors, each as long as `out`.
struct Evaluation<'a> {
    formula: &'a Formula<'a>,
    factors: &'a [&'a [f32]; MOST_FACTORS],
    out: &'a mut [f32],
}

impl WithSimd for Evaluation<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let start = self.evaluate_blocks::<S, 8>(simd, 0);
        let start = self.evaluate_blocks::<S, 1>(simd, start);
        self.evaluate_blocks::<_, 1>(pulp::Scalar::new(), start);
    }
}

impl Evaluation<'_> {
    /// Evaluates as many blocks of `N` vectors as fit from `start` on. Returns where it stopped.
    #[inline(always)]
    fn evaluate_blocks<S: Simd, const N: usize>(&mut self, simd: S, mut start: usize) -> usize {
        let (Formula { map, places, .. }, len) = (self.formula, N * S::F32_LANES);
        while let Some(out) = self.out.get_mut(start..start + len) {
            // Adding to −0 changes no number, not even −0.
            let mut sums = [simd.splat_f32s(-0.0); N];
            for (term, places) in map.terms.iter().zip(places) {
                let mut products = [simd.splat_f32s(term.coefficient); N];
                for &place in &places[..term.factors.len()] {
                    let factor = &self.factors[usize::from(place)][start..][..len];
                    for (at, product) in products.iter_mut().enumerate() {
                        *product =
                            simd.mul_f32s(*product, simd::load::<S>(&factor[at * S::F32_LANES..]));
                    }
                }
                for at in 0..N {
                    sums[at] = simd.add_f32s(sums[at], products[at]);
                }
            }
            for (at, sum) in sums.into_iter().enumerate() {
                simd::store::<S>(&mut out[at * S::F32_LANES..], sum);
            }
            start += len;
        }
        start
    }
}

struct Evaluator<'a> {
    map: &'a Map,
    formula: Formula<'a>,
    memory: &'a Memory,
    output: SharedMatrix<'a>,
    group: usize,
}

impl Evaluator<'_> {
    /// A chunk is read, computed and written in separate passes, which would leave memory idle in
    /// between. So in a tensor that is too large for the cache, the chunk after next is asked for.
    fn expect_later_chunk(&self, tensor: SharedMatrix, at: Position, len: usize) {
        let domain = self.map.domain;
        if domain.elements() >= LARGE && domain.cols <= CHUNK {
            let later = at.row * domain.cols + 2 * len;
            prefetch(tensor.address(later), len * tensor.dtype.bytes());
        }
    }

    fn sum_rows(&self, rows: Range<usize>, cols: Range<usize>, scratch: &mut [f32]) {
        let (totals, scratch) = scratch.split_at_mut(ROOM);
        let (width, totals) = (cols.len(), &mut totals[..cols.len()]);
        totals.fill(0.0);
        let mut result = rows.start / self.group;
        self.each_chunk(rows, cols, scratch, &mut |at, mut values| {
            let mut row = at.row;
            while !values.is_empty() {
                let in_group = ((result + 1) * self.group - row).min(values.len() / width);
                simd::add_rows(
                    totals,
                    values.split_off(..in_group * width).expect("they are there"),
                );
                row += in_group;
                if row == (result + 1) * self.group {
                    self.output.store(result * self.output.shape.cols + at.col, totals);
                    totals.fill(0.0);
                    result += 1;
                }
            }
        });
    }

    fn sum_to_column(&self, rows: Range<usize>, scratch: &mut [f32]) {
        let (row_sums, scratch) = scratch.split_at_mut(ROOM);
        let width = self.map.domain.cols;
        let (mut total, mut result) = (0.0, rows.start / self.group);
        self.each_chunk(rows, 0..width, scratch, &mut |at, values| {
            let row_sums = &mut row_sums[..values.len().div_ceil(width)];
            simd::sum_runs(values, width, row_sums);
            if self.group == 1 && width <= CHUNK {
                return self.output.store(at.row, row_sums);
            }
            let ends_rows = at.col + values.len() >= width;
            for (row, &sum) in (at.row..).zip(&*row_sums) {
                total += f64::from(sum);
                if ends_rows && row + 1 == (result + 1) * self.group {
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
        consume: &mut dyn FnMut(Position, &[f32]),
    ) {
        let domain = self.map.domain;
        let (sums, scratch) = scratch.split_at_mut(ROOM);
        let (spare, rooms) = scratch.split_at_mut(ROOM);
        // The rooms that hold a repeated row, which serves every later chunk of whole rows too.
        let mut kept = [false; MOST_FACTORS];
        for rows in runs(rows, (CHUNK / domain.cols).max(1)) {
            for cols in runs(cols.clone(), CHUNK) {
                let at = Position { row: rows.start, col: cols.start };
                let len = rows.len() * cols.len();
                let mut factors: [&[f32]; MOST_FACTORS] = [&[]; MOST_FACTORS];
                let distinct = self.formula.distinct.iter().map_while(|factor| *factor);
                for (place, (factor, room)) in
                    distinct.zip(rooms.chunks_exact_mut(ROOM)).enumerate()
                {
                    factors[place] = if kept[place] {
                        &room[..len]
                    } else {
                        let spread = Spread::new(factor, domain, self.memory);
                        if let Some(input) = spread.unrepeated() {
                            self.expect_later_chunk(input, at, len);
                        }
                        kept[place] = spread.is_one_row() && rows.len() > 1;
                        spread.values(at, len, room, spare)
                    };
                }
                if self.formula.is_copy() {
                    consume(at, factors[0]);
                } else {
                    let (formula, out) = (&self.formula, &mut sums[..len]);
                    simd::with_vectors(Evaluation { formula, factors: &factors, out });
                    consume(at, &sums[..len]);
                }
            }
        }
    }
}
