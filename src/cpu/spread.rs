//! Reads a factor as though it had been repeated to a larger shape.

use super::functions;
use super::memory::{Memory, SharedMatrix};
use super::simd::{CHUNK, LANES, vectorised};
use crate::graph::{Function, Shape};
use crate::plan::{Dtype, Factor};

/// The room for a chunk. Narrow rows are written a whole vector at a time, so it has one to spare.
pub const ROOM: usize = CHUNK + LANES;

/// Where a run of values lies in a matrix: in part of one row, or in several whole rows.
#[derive(Clone, Copy)]
pub struct Position {
    pub row: usize,
    pub col: usize,
}

#[derive(Clone, Copy)]
pub struct Spread<'a> {
    input: SharedMatrix<'a>,
    function: Function,
    domain: Shape,
    /// The rows of the domain for each row of the input.
    repeats: usize,
}

impl<'a> Spread<'a> {
    pub fn new(factor: Factor, domain: Shape, memory: &'a Memory) -> Self {
        let repeats = domain.rows / factor.input.shape.rows;
        Self { input: memory.tensor(factor.input), function: factor.function, domain, repeats }
    }

    /// The input, if it has the domain's shape.
    pub fn unrepeated(&self) -> Option<SharedMatrix<'a>> {
        (self.input.shape == self.domain).then_some(self.input)
    }

    /// Whether every row of the domain gets the same values.
    pub fn is_one_row(&self) -> bool {
        self.input.shape.rows == 1
    }

    /// The factor at up to `CHUNK` places from `at` on: straight from the input where that holds
    /// just these numbers, and otherwise made in `room`. Both `room` and `spare` are `ROOM` long.
    pub fn values<'r>(
        &self,
        at: Position,
        len: usize,
        room: &'r mut [f32],
        spare: &mut [f32],
    ) -> &'r [f32]
    where
        'a: 'r,
    {
        let (cols, width) = (self.input.shape.cols, self.domain.cols.min(len));
        let (first_row, used) = (at.row / self.repeats, at.row % self.repeats);
        if cols == self.domain.cols && (self.repeats == 1 || len == width) {
            return self.read(first_row * cols + at.col, len, room);
        }
        // The function is applied once to each number of the input, before that is repeated.
        let (start, taken) = if cols == 1 { (first_row, 1) } else { (first_row * cols, cols) };
        let source = &mut spare[..(used + len / width).div_ceil(self.repeats) * taken];
        self.input.load(start, source);
        functions::apply(self.function, source);
        repeat(spare, cols == 1, self.repeats, used, width, &mut room[..len + LANES]);
        &room[..len]
    }

    fn read<'r>(&self, start: usize, len: usize, room: &'r mut [f32]) -> &'r [f32]
    where
        'a: 'r,
    {
        if self.input.dtype == Dtype::F32 && self.function == Function::Identity {
            return self.input.slice(start, len);
        }
        self.input.load(start, &mut room[..len]);
        functions::apply(self.function, &mut room[..len]);
        &room[..len]
    }
}

/// Fills `out`, but for its last vector, with rows of `width`. Each row of `source` is used `repeats`
/// times, of which the first has had `used`. A row of `source` is one number if it `is_column`.
///
/// A row's last vector may spill into the next row, which is written afterwards.
fn repeat(
    source: &[f32],
    is_column: bool,
    repeats: usize,
    mut used: usize,
    width: usize,
    out: &mut [f32],
) {
    let (len, step) = (out.len() - LANES, if is_column { 1 } else { width });
    vectorised! {
        let (mut to, mut from) = (0, 0);
        while to < len {
            let end = len.min(to + (repeats - used) * width);
            if is_column {
                // All the rows that share a number are one run.
                let vector = [source[from]; LANES];
                out[to..][..(end - to).next_multiple_of(LANES)].as_chunks_mut().0.fill(vector);
            } else if width <= LANES {
                let vector: [f32; LANES] = *source[from..].first_chunk().expect("it has room to spare");
                for to in (to..end).step_by(width) {
                    out[to..][..LANES].copy_from_slice(&vector);
                }
            } else {
                for row in out[to..end].chunks_mut(width) {
                    row.copy_from_slice(&source[from..from + width]);
                }
            }
            (to, from, used) = (end, from + step, 0);
        }
    }
}
