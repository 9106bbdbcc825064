//! Rearranges operands for the AVX-512 kernel, which works on *pairs*: 32-bit words that hold two
//! consecutive steps of depth in bf16, or the two halves of one f32.
//!
//! The left operand must be rows of pairs, as it already is unless it is transposed. The right one
//! must be *panels*: for each pair of steps, the words of `PANEL` columns side by side.

use super::lookahead::Region;
use super::source::{StoredBlock, WIDE};
use crate::cpu::gemm::Operand;
use crate::cpu::simd::LANES;
use crate::plan::Dtype;
use std::arch::x86_64::*;
use std::ops::Range;

/// The columns that the kernel computes at once.
pub const PANEL: usize = 4 * LANES;

/// The processor follows a row by itself once it has seen this many bytes of it.
const ROW_START: usize = 1024;

/// Words, in rows or panels that start `stride` words apart.
#[derive(Clone, Copy)]
pub struct Packed {
    start: *const f32,
    stride: usize,
}

impl Packed {
    /// A row of the left operand, or a panel of the right.
    pub fn at(self, index: usize) -> *const f32 {
        self.start.wrapping_add(index * self.stride)
    }
}

/// The words that `depth` takes in each line.
pub fn pairs(dtype: Dtype, depth: usize) -> usize {
    (depth * dtype.bytes()).div_ceil(size_of::<f32>())
}

/// Whether a left operand is rows of pairs as it is stored.
pub fn is_ready(left: Operand) -> bool {
    left.stores_lines && (left.stride * left.tensor.dtype.bytes()).is_multiple_of(size_of::<f32>())
}

/// Transposes 16×16 words: first each square of 4×4 in place, then the squares.
#[inline]
#[target_feature(enable = "avx512f")]
fn transpose(rows: [__m512i; LANES]) -> [__m512i; LANES] {
    let (mut squares, mut columns) = (rows, rows);
    for first in [0, 4, 8, 12] {
        let [a, b, c, d] = [rows[first], rows[first + 1], rows[first + 2], rows[first + 3]];
        let (ab_low, cd_low) = (_mm512_unpacklo_epi32(a, b), _mm512_unpacklo_epi32(c, d));
        let (ab_high, cd_high) = (_mm512_unpackhi_epi32(a, b), _mm512_unpackhi_epi32(c, d));
        squares[first] = _mm512_unpacklo_epi64(ab_low, cd_low);
        squares[first + 1] = _mm512_unpackhi_epi64(ab_low, cd_low);
        squares[first + 2] = _mm512_unpacklo_epi64(ab_high, cd_high);
        squares[first + 3] = _mm512_unpackhi_epi64(ab_high, cd_high);
    }
    let evens = |a, b| _mm512_shuffle_i32x4::<0b10_00_10_00>(a, b);
    let odds = |a, b| _mm512_shuffle_i32x4::<0b11_01_11_01>(a, b);
    for at in 0..4 {
        let [a, b, c, d] = [squares[at], squares[at + 4], squares[at + 8], squares[at + 12]];
        columns[at] = evens(evens(a, b), evens(c, d));
        columns[at + 4] = evens(odds(a, b), odds(c, d));
        columns[at + 8] = odds(evens(a, b), evens(c, d));
        columns[at + 12] = odds(odds(a, b), odds(c, d));
    }
    columns
}

#[derive(Clone, Copy)]
pub enum Side {
    Left,
    Right,
}

/// What it takes to pack a block, and what one slice of that work is.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    InPlace,
    /// One row, which does not start on a word.
    CopyRows,
    /// `LANES` pairs of every row.
    TransposeToRows,
    /// One pair of every column.
    CopyPanels,
    /// `LANES` columns.
    TransposeToPanels,
}

/// The packing of one block.
pub struct Packing {
    source: StoredBlock,
    method: Method,
    lines: usize,
    pairs: usize,
    slices: usize,
    /// The stored rows that a slice reads.
    slice_rows: usize,
    /// The words from one packed row or panel to the next.
    stride: usize,
    /// The size of the packed block.
    words: usize,
    /// No vector reaches past the block's edge.
    whole: bool,
}

impl Packing {
    pub fn new(side: Side, operand: Operand, (lines, depth): (Range<usize>, Range<usize>)) -> Self {
        let source = StoredBlock::new(operand, &lines, &depth);
        let (lines, pairs) = (lines.len(), pairs(operand.tensor.dtype, depth.len()));
        let pair_rows = if source.is_f32 { 1 } else { 2 };
        let (method, slices, slice_rows) = match (side, operand.stores_lines) {
            (Side::Left, _) if is_ready(operand) => (Method::InPlace, 1, lines),
            (Side::Left, true) => (Method::CopyRows, lines, 1),
            (Side::Left, false) => {
                (Method::TransposeToRows, pairs.div_ceil(LANES), LANES * pair_rows)
            }
            (Side::Right, false) => (Method::CopyPanels, pairs, pair_rows),
            (Side::Right, true) => (Method::TransposeToPanels, lines.div_ceil(LANES), LANES),
        };
        // The gaps spread the rows, and the panels, over the cache's sets.
        let stride = match side {
            _ if method == Method::InPlace => source.stride / 2,
            Side::Left => pairs.next_multiple_of(LANES) + LANES,
            Side::Right => (pairs.next_multiple_of(LANES) + 1) * PANEL,
        };
        let words = match side {
            _ if method == Method::InPlace => 0,
            Side::Left => lines.next_multiple_of(LANES) * stride,
            Side::Right => lines.div_ceil(PANEL) * stride,
        };
        let unit = if method == Method::CopyPanels { PANEL } else { LANES };
        let whole = lines.is_multiple_of(unit) && depth.len().is_multiple_of(LANES * pair_rows);
        Self { source, method, lines, pairs, slices, slice_rows, stride, words, whole }
    }

    pub fn slices(&self) -> usize {
        self.slices
    }

    /// What to prefetch for these slices.
    pub fn region(&self, slices: &Range<usize>) -> Region {
        let all = self.source.region(slices.start * self.slice_rows..slices.end * self.slice_rows);
        match self.method {
            Method::InPlace => Region { bytes: all.bytes.min(ROW_START), ..all },
            _ => all,
        }
    }

    /// Where the block is, once every slice is packed into `buffer`.
    pub fn result(&self, buffer: &[f32]) -> Packed {
        let in_place = self.method == Method::InPlace;
        let start = if in_place { self.source.start.cast() } else { buffer.as_ptr() };
        Packed { start, stride: self.stride }
    }

    #[target_feature(enable = "avx512bw")]
    pub fn pack(&self, slices: Range<usize>, buffer: &mut [f32]) {
        assert!(slices.end <= self.slices && self.words <= buffer.len());
        let buffer = buffer.as_mut_ptr();
        // SAFETY: the slices exist, the buffer has room, and `whole` is the promise.
        unsafe {
            match (self.whole, self.source.is_f32) {
                (true, true) => self.pack_as::<true, true>(slices, buffer),
                (true, false) => self.pack_as::<true, false>(slices, buffer),
                (false, true) => self.pack_as::<false, true>(slices, buffer),
                (false, false) => self.pack_as::<false, false>(slices, buffer),
            }
        }
    }

    #[target_feature(enable = "avx512bw")]
    unsafe fn pack_as<const WHOLE: bool, const F32: bool>(
        &self,
        slices: Range<usize>,
        buffer: *mut f32,
    ) {
        let Self { source, lines, pairs, stride, method, .. } = *self;
        // SAFETY, for all three: see `pack`.
        let store = |at: usize, words| unsafe { _mm512_storeu_si512(buffer.add(at).cast(), words) };
        let along = |line, pair: usize| unsafe { source.load::<WHOLE>(line, 2 * pair, WIDE) };
        let across = |pair, line| unsafe { source.across::<WHOLE, F32>(pair, line) };
        let in_panel = |pair: usize, col: usize| col / PANEL * stride + pair * PANEL + col % PANEL;
        let mut square = [_mm512_setzero_si512(); LANES];
        for slice in slices {
            let first = slice * LANES;
            match method {
                Method::InPlace => {}
                Method::CopyRows => {
                    for pair in (0..pairs).step_by(LANES) {
                        store(slice * stride + pair, along(slice, pair));
                    }
                }
                Method::TransposeToRows => {
                    for row in (0..lines).step_by(LANES) {
                        for (at, words) in square.iter_mut().enumerate() {
                            *words = across(first + at, row);
                        }
                        for (at, &words) in transpose(square).iter().enumerate() {
                            store((row + at) * stride + first, words);
                        }
                    }
                }
                Method::CopyPanels => {
                    for panel in 0..lines.div_ceil(PANEL) {
                        for col in [0, LANES, 2 * LANES, 3 * LANES] {
                            let words = across(slice, panel * PANEL + col);
                            store(panel * stride + slice * PANEL + col, words);
                        }
                    }
                }
                Method::TransposeToPanels => {
                    for pair in (0..pairs).step_by(LANES) {
                        for (at, words) in square.iter_mut().enumerate() {
                            *words = along(first + at, pair);
                        }
                        for (at, &words) in transpose(square).iter().enumerate() {
                            store(in_panel(pair + at, first), words);
                        }
                    }
                }
            }
        }
    }
}
