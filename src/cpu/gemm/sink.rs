//! Where a task's sums go: through the epilogue, or into partial results that are gathered later.

use super::blocks::Size;
use super::epilogue::Epilogue;
use crate::cpu::memory::SharedMatrix;
use crate::cpu::pool::runs;
use crate::cpu::simd::LANES;
use crate::cpu::spread::Position;
use std::ops::Range;

pub struct Sink<'a> {
    pub size: Size,
    /// Where the task's matrix starts in the stack of results.
    pub first_row: usize,
    pub epilogue: &'a Epilogue<'a>,
    pub partials: Option<SharedMatrix<'a>>,
    pub spare: &'a mut [f32],
}

impl<'a> Sink<'a> {
    /// Takes a rectangle of the task's matrix, whose rows are `stride` apart in `sums`.
    pub fn take(
        &mut self,
        rows: Range<usize>,
        cols: &Range<usize>,
        sums: &mut [f32],
        stride: usize,
    ) {
        // Narrow rows go several at a time, since each call has a price.
        let joins = self.size.n < LANES && !self.size.symmetric && self.epilogue.takes_whole_rows();
        let (width, together) =
            (cols.len(), if joins { self.spare.len() / self.size.n } else { 1 });
        for (rows, sums) in runs(rows, together).zip(sums.chunks_mut(together * stride)) {
            for row in 1..rows.len() {
                sums.copy_within(row * stride..row * stride + width, row * width);
            }
            let at = Position { row: rows.start, col: cols.start };
            self.take_run(at, &mut sums[..rows.len() * width]);
        }
    }

    fn take_run(&mut self, at: Position, sums: &mut [f32]) {
        let below_diagonal = if self.size.symmetric { at.row.saturating_sub(at.col) } else { 0 };
        let at = Position { row: self.first_row + at.row, col: at.col + below_diagonal };
        let sums = &mut sums[below_diagonal..];
        match self.partials {
            Some(partials) => partials.store(at.row * self.size.n + at.col, sums),
            None => self.epilogue.finish(at, sums, self.spare),
        }
    }

    /// The tensors of which it touches one element for each sum.
    pub fn streams(&self) -> &[Option<SharedMatrix<'a>>] {
        match self.partials {
            Some(_) => std::slice::from_ref(&self.partials),
            None => &self.epilogue.streams,
        }
    }
}
