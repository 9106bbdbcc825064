//! Where a task's sums go: through the epilogue, or into partial results that are gathered later.

use super::blocks::Size;
use super::epilogue::Epilogue;
use crate::cpu::memory::Tensor;
use crate::cpu::spread::Position;

pub struct Sink<'a> {
    pub size: Size,
    /// Where the task's matrix starts in the stack of results.
    pub first_row: usize,
    pub epilogue: &'a Epilogue<'a>,
    pub partials: Option<Tensor<'a>>,
    pub spare: &'a mut [f32],
}

impl<'a> Sink<'a> {
    /// Takes a run of sums in one row of the task's matrix.
    pub fn take(&mut self, at: Position, sums: &mut [f32]) {
        let below_diagonal = if self.size.symmetric { at.row.saturating_sub(at.col) } else { 0 };
        let at = Position { row: self.first_row + at.row, col: at.col + below_diagonal };
        let sums = &mut sums[below_diagonal..];
        match self.partials {
            Some(partials) => partials.store(at.row * self.size.n + at.col, sums),
            None => self.epilogue.finish(at, sums, self.spare),
        }
    }

    /// The tensors of which it touches one element for each sum.
    pub fn streams(&self) -> &[Option<Tensor<'a>>] {
        match self.partials {
            Some(_) => std::slice::from_ref(&self.partials),
            None => &self.epilogue.streams,
        }
    }
}
