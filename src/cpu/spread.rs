//! Reads a factor as though it had been repeated to a larger shape.

use super::memory::{Memory, SharedMatrix};
use super::{functions, simd};
use crate::graph::{Function, Shape};
use crate::plan::Factor;
use std::slice;

/// Where a run of values lies in a matrix: in part of one row, or in several whole rows.
#[derive(Clone, Copy)]
pub struct Position {
    pub row: usize,
    pub col: usize,
}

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

    /// Replaces each of `values` with `combine(value, factor)`. `spare` is at least as long.
    #[inline]
    pub fn fold(
        &self,
        at: Position,
        values: &mut [f32],
        spare: &mut [f32],
        combine: impl Fn(f32, f32) -> f32 + Copy,
    ) {
        let shape = self.input.shape;
        // With nothing to repeat, several rows are one run of the input too.
        let unrepeated = shape == self.domain || shape == Shape::SCALAR;
        let run = if unrepeated { values.len() } else { self.domain.cols };
        // Counted, since a division would cost more than a narrow row.
        let (mut start, mut used) = (at.row / self.repeats * shape.cols, at.row % self.repeats);
        for values in values.chunks_mut(run) {
            if used == self.repeats {
                (start, used) = (start + shape.cols, 0);
            }
            used += 1;
            if shape.cols == 1 && shape != self.domain {
                let mut factor = self.input.get(start);
                if self.function != Function::Identity {
                    functions::apply(self.function, slice::from_mut(&mut factor));
                }
                simd::map(values, move |value| combine(value, factor));
            } else if self.function == Function::Identity {
                self.input.fold(start + at.col, values, combine);
            } else {
                let factors = &mut spare[..values.len()];
                self.input.load(start + at.col, factors);
                functions::apply(self.function, factors);
                simd::zip(values, factors, combine);
            }
        }
    }
}
