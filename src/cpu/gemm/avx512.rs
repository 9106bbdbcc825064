//! Multiplies a tile of bf16 operands with the AVX-512 BF16 dot product.
//!
//! A packed block of the right operand stays in the second-level cache, and strips of the left one
//! pass over it. The sums of one strip and one panel fill 24 of the 32 vector registers.

use super::packing::{self, PANEL, Packed};
use super::{RowSink, Tile, Tiling, Workspace};
use crate::cpu::pool::runs;
use crate::cpu::simd::LANES;
use std::arch::x86_64::*;
use std::mem::transmute;

/// The rows that the kernel computes at once.
const STRIP: usize = 6;
const VECTORS: usize = PANEL / LANES;

/// Passes each row of the tile's sums to `sink` or, without one, leaves them in the workspace.
#[target_feature(enable = "avx512bw,avx512bf16")]
pub fn multiply(
    tile: &Tile,
    tiling: &Tiling,
    workspace: &mut Workspace,
    mut sink: Option<RowSink>,
) {
    let (width, stride) = (tile.cols.len(), tiling.stride());
    // When a strip is finished in one go, the next can use its place, which is still in cache.
    let keeps_sums = sink.is_none() || tile.depth.len() > tiling.depth;
    for depth in runs(tile.depth.clone(), tiling.depth) {
        let left = packing::left(tile.left, &tile.rows, &depth, workspace.left);
        let right = packing::right(tile.right, &tile.cols, &depth, workspace.right);
        for strip in runs(0..tile.rows.len(), STRIP) {
            let first_row = if keeps_sums { strip.start } else { 0 };
            let sums = &mut workspace.sums[first_row * stride..][..strip.len() * stride];
            let first_panel = if tile.triangular { strip.start / PANEL } else { 0 };
            for panel in first_panel..width.div_ceil(PANEL) {
                let call = Call {
                    left: Packed {
                        start: left.start.wrapping_add(strip.start * left.stride),
                        ..left
                    },
                    panel: right.start.wrapping_add(panel * right.stride),
                    pairs: depth.len().div_ceil(2),
                    sums: sums[panel * PANEL..].as_mut_ptr(),
                    stride,
                    accumulates: depth.start > tile.depth.start,
                };
                // SAFETY: packing made these rows and this panel, and `sums` holds whole panels.
                unsafe {
                    match strip.len() {
                        1 => kernel::<1>(&call),
                        2 => kernel::<2>(&call),
                        3 => kernel::<3>(&call),
                        4 => kernel::<4>(&call),
                        5 => kernel::<5>(&call),
                        _ => kernel::<STRIP>(&call),
                    }
                }
            }
            if let Some(sink) = sink.as_mut().filter(|_| depth.end == tile.depth.end) {
                for (row, sums) in strip.zip(sums.chunks_mut(stride)) {
                    sink(tile.rows.start + row, &mut sums[..width]);
                }
            }
        }
    }
}

/// The product of one strip and one panel.
struct Call {
    left: Packed,
    panel: *const f32,
    pairs: usize,
    sums: *mut f32,
    stride: usize,
    /// Adds to `sums`, where it would otherwise replace them.
    accumulates: bool,
}

/// # Safety
/// `left` holds `ROWS` rows of `pairs` words, `panel` holds `pairs` rows of `PANEL` words, and
/// `sums` holds `ROWS` rows of `PANEL` numbers.
#[inline(never)]
#[target_feature(enable = "avx512bw,avx512bf16")]
unsafe fn kernel<const ROWS: usize>(call: &Call) {
    let &Call { left, panel, pairs, sums, stride, accumulates } = call;
    let mut totals = [[_mm512_setzero_ps(); VECTORS]; ROWS];
    for first_pair in (0..pairs).step_by(LANES) {
        for row in STRIP..2 * STRIP {
            let next_strip = left.start.wrapping_add(row * left.stride + first_pair);
            _mm_prefetch::<_MM_HINT_T1>(next_strip.cast());
        }
        for pair in first_pair..pairs.min(first_pair + LANES) {
            let columns = panel.wrapping_add(pair * PANEL).cast::<[__m512bh; VECTORS]>();
            // SAFETY: in bounds by the caller's promise, and packing aligns panels.
            let columns = unsafe { *columns };
            for (row, totals) in totals.iter_mut().enumerate() {
                let word = left.start.wrapping_add(row * left.stride + pair);
                // SAFETY: in bounds by the caller's promise, and any bits are valid bf16.
                let word =
                    unsafe { transmute::<__m512, __m512bh>(_mm512_set1_ps(word.read_unaligned())) };
                for vector in 0..VECTORS {
                    totals[vector] = _mm512_dpbf16_ps(totals[vector], word, columns[vector]);
                }
            }
        }
    }
    for (row, totals) in totals.iter().enumerate() {
        for (vector, &total) in totals.iter().enumerate() {
            let place = sums.wrapping_add(row * stride + vector * LANES);
            // SAFETY: in bounds by the caller's promise.
            unsafe {
                let total =
                    if accumulates { _mm512_add_ps(_mm512_loadu_ps(place), total) } else { total };
                _mm512_storeu_ps(place, total);
            }
        }
    }
}
