//! Every tensor is a row-major matrix. A batch of matrices is those matrices stacked row-wise.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub rows: usize,
    pub cols: usize,
}

impl Shape {
    pub const SCALAR: Shape = Shape::new(1, 1);

    pub const fn new(rows: usize, cols: usize) -> Self {
        Self { rows, cols }
    }

    pub const fn elements(self) -> usize {
        self.rows * self.cols
    }

    /// Whether repetition turns this shape into `large`.
    ///
    /// A single column fills every column, and each row fills a run of `large.rows / self.rows`
    /// consecutive rows. So a B×W matrix spreads over a stack of B matrices of K×W, one row to each.
    /// A sum runs the same rule backwards.
    pub const fn spreads_to(self, large: Shape) -> bool {
        large.rows.is_multiple_of(self.rows) && (self.cols == 1 || self.cols == large.cols)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{}", self.rows, self.cols)
    }
}
