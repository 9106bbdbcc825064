//! Where a task's sums go: through the epilogue, or into partial results that are gathered later.

use super::blocks::Size;
use super::epilogue::Epilogue;
use crate::cpu::memory::SharedMatrix;
use crate::cpu::pool::runs;
use crate::cpu::simd::CHUNK;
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
        let Size { n, symmetric, .. } = self.size;
        // Whole rows that follow each other go several at a time, since each call has a price.
        if stride == n && cols.len() == n && n <= CHUNK && !symmetric {
            for (rows, sums) in runs(rows, CHUNK / n).zip(sums.chunks_mut(CHUNK / n * n)) {
                self.take_run(rows.start, 0, sums);
            }
            return;
        }
        for (row, sums) in rows.zip(sums.chunks_mut(stride)) {
            let first = if symmetric { cols.start.max(row) } else { cols.start };
            for run in runs(first..cols.end, CHUNK) {
                self.take_run(row, run.start, &mut sums[run.start - cols.start..][..run.len()]);
            }
        }
    }

    fn take_run(&mut self, row: usize, col: usize, sums: &mut [f32]) {
        let at = Position { row: self.first_row + row, col };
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
