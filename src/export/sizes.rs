//! Sizes that may follow the batch.
//!
//! The engine's graphs are built for one batch size, and an ONNX file must take any. So each graph
//! is built twice, and a size that differs between the two is one that grows with the batch.

use crate::graph::Shape;
use std::ops::{Add, Div, Sub};

/// They are one apart, so a size's difference is what each row adds. Neither is 1, since graph
/// code leaves out the spreads and sums that a single row does not need.
pub(super) const BATCHES: Pair<usize> = [2, 3];

/// One for each of [`BATCHES`].
pub(super) type Pair<T> = [T; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Size(pub Pair<usize>);

impl Size {
    pub const ZERO: Self = Self([0; 2]);
    pub const ONE: Self = Self([1; 2]);

    pub fn per_row(self) -> i64 {
        self.0[1] as i64 - self.0[0] as i64
    }

    /// Its value for a batch of no rows.
    pub fn base(self) -> i64 {
        self.0[0] as i64 - self.per_row() * BATCHES[0] as i64
    }

    pub fn follows_batch(self) -> bool {
        self.per_row() != 0
    }

    fn with(self, other: Self, combine: fn(usize, usize) -> usize) -> Self {
        Self([0, 1].map(|at| combine(self.0[at], other.0[at])))
    }
}

impl Add for Size {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.with(other, usize::add)
    }
}

impl Sub for Size {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.with(other, usize::sub)
    }
}

impl Div for Size {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        self.with(other, usize::div)
    }
}

/// Rows and columns.
pub(super) fn sizes_of(shapes: Pair<Shape>) -> [Size; 2] {
    [Size(shapes.map(|shape| shape.rows)), Size(shapes.map(|shape| shape.cols))]
}
