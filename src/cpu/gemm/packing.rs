//! Rearranges operands for the AVX-512 kernel, which works on *pairs*: 32-bit words that hold two
//! consecutive steps of depth in bf16, or the two halves of one f32.
//!
//! The left operand must be rows of pairs, as it already is unless it is transposed. The right one
//! must be *panels*: for each pair of steps, the words of `PANEL` columns side by side. Zeros fill
//! whatever lies past an operand's edge.

use super::Operand;
use crate::cpu::simd::LANES;
use crate::plan::Dtype;
use std::arch::x86_64::*;
use std::ops::Range;

/// The columns that the kernel computes at once.
pub const PANEL: usize = 4 * LANES;

/// The bf16 values in a vector.
const WIDE: usize = 2 * LANES;

/// Words, in rows or panels that start `stride` words apart.
#[derive(Clone, Copy)]
pub struct Packed {
    pub start: *const f32,
    pub stride: usize,
}

/// The words that `depth` takes in each line.
pub fn pairs(dtype: Dtype, depth: usize) -> usize {
    (depth * dtype.bytes()).div_ceil(size_of::<f32>())
}

/// A stored block of an operand, counted in 16-bit values.
struct Source {
    is_f32: bool,
    start: *const u16,
    stride: usize,
    rows: usize,
    cols: usize,
}

impl Source {
    fn new(operand: Operand, lines: &Range<usize>, depth: &Range<usize>) -> Self {
        let block = operand.block(lines, depth);
        let is_f32 = operand.tensor.dtype == Dtype::F32;
        let (start, halves) = match is_f32 {
            true => (operand.tensor.pointer::<f32>(block.start, block.span).cast(), 2),
            false => (operand.tensor.pointer::<u16>(block.start, block.span), 1),
        };
        let (stride, cols) = (operand.stride * halves, block.cols * halves);
        Self { is_f32, start, stride, rows: block.rows, cols }
    }

    /// `WIDE` values of a row. It also prefetches those `ahead` rows further down, since the
    /// processor does not foresee the jump from row to row.
    #[inline]
    #[target_feature(enable = "avx512bw")]
    fn load(&self, row: usize, col: usize, ahead: usize) -> __m512i {
        let inside = if row < self.rows { self.cols.saturating_sub(col).min(WIDE) } else { 0 };
        if inside == 0 {
            return _mm512_setzero_si512();
        }
        let address = self.start.wrapping_add(row * self.stride + col);
        _mm_prefetch::<_MM_HINT_T1>(address.wrapping_add(ahead * self.stride).cast());
        // SAFETY: the mask leaves out whatever lies outside the block.
        unsafe { _mm512_maskz_loadu_epi16(u32::MAX >> (WIDE - inside), address.cast()) }
    }

    /// The pairs of `WIDE` lines, where a stored row is one step of depth.
    #[inline]
    #[target_feature(enable = "avx512bw")]
    fn interleave(&self, pair: usize, col: usize, ahead: usize) -> [__m512i; 2] {
        if self.is_f32 {
            return [self.load(pair, 2 * col, ahead), self.load(pair, 2 * col + WIDE, ahead)];
        }
        // Unpacking works within 128-bit quarters, so the 64-bit eighths are dealt out first.
        let deal = _mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7);
        let even = _mm512_permutexvar_epi64(deal, self.load(2 * pair, col, ahead));
        let odd = _mm512_permutexvar_epi64(deal, self.load(2 * pair + 1, col, ahead));
        [_mm512_unpacklo_epi16(even, odd), _mm512_unpackhi_epi16(even, odd)]
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn store(buffer: &mut [f32], at: usize, words: __m512i) {
    // SAFETY: the slice is one vector long.
    unsafe { _mm512_storeu_si512(buffer[at..at + LANES].as_mut_ptr().cast(), words) }
}

/// Transposes 16×16 words: four perfect shuffles rotate a word's row and column into each other.
#[inline]
#[target_feature(enable = "avx512f")]
fn transpose(mut rows: [__m512i; LANES]) -> [__m512i; LANES] {
    let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    for _ in 0..4 {
        let before = rows;
        for row in 0..LANES / 2 {
            let (upper, lower) = (before[row], before[row + LANES / 2]);
            rows[2 * row] = _mm512_permutex2var_epi32(upper, low, lower);
            rows[2 * row + 1] = _mm512_permutex2var_epi32(upper, high, lower);
        }
    }
    rows
}

#[target_feature(enable = "avx512bw")]
pub fn left(
    operand: Operand,
    rows: &Range<usize>,
    depth: &Range<usize>,
    buffer: &mut [f32],
) -> Packed {
    let source = Source::new(operand, rows, depth);
    if operand.stores_lines && source.stride.is_multiple_of(2) {
        return Packed { start: source.start.cast(), stride: source.stride / 2 };
    }
    let pairs = pairs(operand.tensor.dtype, depth.len());
    let stride = pairs.next_multiple_of(LANES) + LANES;
    for first_pair in (0..pairs).step_by(LANES) {
        if operand.stores_lines {
            for row in 0..rows.len() {
                store(buffer, row * stride + first_pair, source.load(row, 2 * first_pair, 0));
            }
            continue;
        }
        for first_row in (0..rows.len()).step_by(WIDE) {
            let mut squares = [[_mm512_setzero_si512(); LANES]; 2];
            let [upper, lower] = &mut squares;
            for (pair, (upper, lower)) in (first_pair..).zip(upper.iter_mut().zip(lower)) {
                [*upper, *lower] = source.interleave(pair, first_row, WIDE);
            }
            for (half, square) in squares.into_iter().enumerate() {
                for (row, words) in transpose(square).into_iter().enumerate() {
                    store(buffer, (first_row + half * LANES + row) * stride + first_pair, words);
                }
            }
        }
    }
    Packed { start: buffer.as_ptr(), stride }
}

#[target_feature(enable = "avx512bw")]
pub fn right(
    operand: Operand,
    cols: &Range<usize>,
    depth: &Range<usize>,
    buffer: &mut [f32],
) -> Packed {
    let source = Source::new(operand, cols, depth);
    let (pairs, width) =
        (pairs(operand.tensor.dtype, depth.len()), cols.len().next_multiple_of(PANEL));
    let stride = (pairs.next_multiple_of(LANES) + 1) * PANEL;
    let place = |pair: usize, col: usize| col / PANEL * stride + pair * PANEL + col % PANEL;
    if operand.stores_lines {
        for first_col in (0..width).step_by(LANES) {
            for first_pair in (0..pairs).step_by(LANES) {
                let mut square = [_mm512_setzero_si512(); LANES];
                for (col, words) in square.iter_mut().enumerate() {
                    *words = source.load(first_col + col, 2 * first_pair, LANES);
                }
                for (pair, words) in transpose(square).into_iter().enumerate() {
                    store(buffer, place(first_pair + pair, first_col), words);
                }
            }
        }
    } else {
        let ahead = (4096 / width).max(2);
        for pair in 0..pairs {
            for col in (0..width).step_by(WIDE) {
                let [low, high] = source.interleave(pair, col, ahead);
                store(buffer, place(pair, col), low);
                store(buffer, place(pair, col + LANES), high);
            }
        }
    }
    Packed { start: buffer.as_ptr(), stride }
}
