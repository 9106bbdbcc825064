//! Reads vectors from a block of an operand. Zeros fill whatever lies past its edge.

use super::lookahead::Region;
use crate::cpu::gemm::Operand;
use crate::cpu::simd::LANES;
use crate::plan::Dtype;
use std::arch::x86_64::*;
use std::ops::Range;

/// The 16-bit values in a vector.
pub const WIDE: usize = 2 * LANES;

/// A stored block of an operand, counted in 16-bit values.
#[derive(Clone, Copy)]
pub struct StoredBlock {
    pub is_f32: bool,
    pub start: *const u16,
    pub stride: usize,
    rows: usize,
    cols: usize,
}

impl StoredBlock {
    pub fn new(operand: Operand, lines: &Range<usize>, depth: &Range<usize>) -> Self {
        let block = operand.block(lines, depth);
        let is_f32 = operand.tensor.dtype == Dtype::F32;
        let (start, halves) = match is_f32 {
            true => (operand.tensor.pointer::<f32>(block.start, block.span).cast(), 2),
            false => (operand.tensor.pointer::<u16>(block.start, block.span), 1),
        };
        let (stride, cols) = (operand.stride * halves, block.cols * halves);
        Self { is_f32, start, stride, rows: block.rows, cols }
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

    /// The first `count` of `WIDE` values in a row. `WHOLE` promises that they are in the block.
    #[inline]
    #[target_feature(enable = "avx512bw")]
    pub unsafe fn load<const WHOLE: bool>(&self, row: usize, col: usize, count: usize) -> __m512i {
        let inside = match row < self.rows {
            _ if WHOLE => count,
            true => self.cols.saturating_sub(col).min(count),
            false => 0,
        };
        if inside == 0 {
            return _mm512_setzero_si512();
        }
        let address = self.start.wrapping_add(row * self.stride + col);
        // SAFETY: the mask leaves out whatever lies outside the block.
        unsafe { _mm512_maskz_loadu_epi16(u32::MAX >> (WIDE - inside), address.cast()) }
    }

    /// One pair of each of `LANES` lines, where a stored row is one step of depth.
    #[inline]
    #[target_feature(enable = "avx512bw")]
    pub unsafe fn across<const WHOLE: bool, const F32: bool>(
        &self,
        pair: usize,
        line: usize,
    ) -> __m512i {
        const IN_TURN: [u16; WIDE] = {
            let (mut order, mut at) = ([0; WIDE], 0);
            while at < WIDE {
                order[at] = (at / 2 + at % 2 * WIDE) as u16;
                at += 1;
            }
            order
        };
        // SAFETY: the caller makes the same promise.
        unsafe {
            if F32 {
                return self.load::<WHOLE>(pair, 2 * line, WIDE);
            }
            let even = self.load::<WHOLE>(2 * pair, line, LANES);
            let odd = self.load::<WHOLE>(2 * pair + 1, line, LANES);
            _mm512_permutex2var_epi16(even, _mm512_loadu_epi16(IN_TURN.as_ptr().cast()), odd)
        }
    }
}
