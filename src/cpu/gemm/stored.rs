//! Reads vectors from a block of an operand. Zeros fill whatever lies past its edge.

use super::Operand;
use super::lookahead::Region;
use super::microkernel::Microkernel;
use crate::plan::Dtype;
use std::ops::Range;

/// A rectangle of an operand as it is stored, counted in 16-bit values whatever its type.
#[derive(Clone, Copy)]
pub struct StoredBlock {
    pub start: *const u16,
    pub stride: usize,
    rows: usize,
    cols: usize,
}

impl StoredBlock {
    pub fn new(operand: Operand, lines: &Range<usize>, depth: &Range<usize>) -> Self {
        let (rows, cols) = if operand.stores_lines { (lines, depth) } else { (depth, lines) };
        let first = operand.start + rows.start * operand.stride + cols.start;
        let span = (rows.len() - 1) * operand.stride + cols.len();
        let (start, halves) = match operand.tensor.dtype {
            Dtype::F32 => (operand.tensor.pointer::<f32>(first, span).cast(), 2),
            _ => (operand.tensor.pointer::<u16>(first, span), 1),
        };
        Self { start, stride: operand.stride * halves, rows: rows.len(), cols: cols.len() * halves }
    }

    /// Some of its rows, which may reach past its end.
    pub fn region(&self, rows: Range<usize>) -> Region {
        Region {
            start: self.start.wrapping_add(rows.start * self.stride).cast(),
            stride: self.stride * size_of::<u16>(),
            rows: self.rows.min(rows.end).saturating_sub(rows.start),
            bytes: self.cols * size_of::<u16>(),
        }
    }

    /// A vector of the 16-bit values from `col` on in a row.
    ///
    /// # Safety
    /// The processor must have `M`'s instructions. `WHOLE` promises that the vector is in the block.
    #[inline(always)]
    pub unsafe fn load<M: Microkernel, const WHOLE: bool>(
        &self,
        row: usize,
        col: usize,
    ) -> M::Vector {
        let inside = if row < self.rows { self.cols.saturating_sub(col) } else { 0 };
        let address = self.start.wrapping_add(row * self.stride + col);
        // SAFETY: only values of the block are read. `new` checked its bounds, and `Program::verify`
        // proves that the product writes to no operand.
        unsafe {
            if WHOLE || inside >= 2 * M::WIDTH {
                address.cast::<M::Vector>().read_unaligned()
            } else if inside == 0 {
                M::splat(0.0)
            } else {
                M::load_first(address, inside)
            }
        }
    }

    /// One word of each of a vector's lines, where a stored row is one step of depth.
    ///
    /// # Safety
    /// As for `load`.
    #[inline(always)]
    pub unsafe fn across<M: Microkernel, const WHOLE: bool, const BF16: bool>(
        &self,
        word: usize,
        line: usize,
    ) -> M::Vector {
        // SAFETY: the caller makes the same promises. A whole block holds these half vectors.
        unsafe {
            if !BF16 {
                return self.load::<M, WHOLE>(word, 2 * line);
            }
            if WHOLE || (2 * word + 1 < self.rows && line + M::WIDTH <= self.cols) {
                let lower = self.start.add(2 * word * self.stride + line);
                let upper = lower.add(self.stride);
                return M::interleave(
                    M::load_first(lower, M::WIDTH),
                    M::load_first(upper, M::WIDTH),
                );
            }
            M::interleave(
                self.load::<M, false>(2 * word, line),
                self.load::<M, false>(2 * word + 1, line),
            )
        }
    }
}
