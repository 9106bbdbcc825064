//! Multiplies a tile with AVX-512: fused multiply-adds in f32, and dot products in bf16.
//!
//! A packed block of the right operand stays in the second-level cache, and strips of the left one
//! pass over it. The sums of one strip and one panel fill 24 of the 32 vector registers.

use super::packing::{self, PANEL, Packed};
use super::{RowSink, Tile, Tiling, Workspace};
use crate::cpu::pool::runs;
use crate::cpu::simd::LANES;
use crate::plan::Dtype;
use std::arch::x86_64::*;
use std::mem::transmute;

/// The rows that the kernel computes at once.
const STRIP: usize = 6;
const VECTORS: usize = PANEL / LANES;

/// Passes each row of the tile's sums to `sink` or, without one, leaves them in the workspace.
///
/// # Safety
/// With bf16 operands, the processor has AVX-512 BF16.
#[target_feature(enable = "avx512bw")]
pub unsafe fn multiply(
    tile: &Tile,
    tiling: &Tiling,
    workspace: &mut Workspace,
    mut sink: Option<RowSink>,
) {
    let (width, stride) = (tile.cols.len(), tiling.stride());
    let dtype = tile.left.tensor.dtype;
    let kernels = if dtype == Dtype::F32 { F32_KERNELS } else { BF16_KERNELS };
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
                    pairs: packing::pairs(dtype, depth.len()),
                    sums: sums[panel * PANEL..].as_mut_ptr(),
                    stride,
                    accumulates: depth.start > tile.depth.start,
                };
                // SAFETY: packing made these rows and this panel, and `sums` holds whole panels.
                unsafe { kernels[strip.len() - 1](&call) }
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

/// For strips of 1 to `STRIP` rows.
type Kernels = [unsafe fn(&Call); STRIP];
const F32_KERNELS: Kernels =
    [in_f32::<1>, in_f32::<2>, in_f32::<3>, in_f32::<4>, in_f32::<5>, in_f32::<6>];
const BF16_KERNELS: Kernels =
    [in_bf16::<1>, in_bf16::<2>, in_bf16::<3>, in_bf16::<4>, in_bf16::<5>, in_bf16::<6>];

#[target_feature(enable = "avx512bw")]
unsafe fn in_f32<const ROWS: usize>(call: &Call) {
    // SAFETY: the caller makes the same promise.
    unsafe { kernel::<ROWS>(call, |total, left, right| _mm512_fmadd_ps(left, right, total)) }
}

#[target_feature(enable = "avx512bw,avx512bf16")]
unsafe fn in_bf16<const ROWS: usize>(call: &Call) {
    // SAFETY: the caller makes the same promise, and any bits are valid bf16.
    unsafe {
        let pairs = |words| transmute::<__m512, __m512bh>(words);
        kernel::<ROWS>(call, |total, left, right| {
            _mm512_dpbf16_ps(total, pairs(left), pairs(right))
        });
    }
}

/// # Safety
/// `left` holds `ROWS` rows of `pairs` words, `panel` holds `pairs` rows of `PANEL` words, and
/// `sums` holds `ROWS` rows of `PANEL` numbers.
#[inline(always)]
unsafe fn kernel<const ROWS: usize>(
    call: &Call,
    add_product: impl Fn(__m512, __m512, __m512) -> __m512,
) {
    let &Call { left, panel, pairs, sums, stride, accumulates } = call;
    // SAFETY: every access is in bounds by the caller's promise, and packing aligns panels.
    unsafe {
        let mut totals = [[_mm512_setzero_ps(); VECTORS]; ROWS];
        for first_pair in (0..pairs).step_by(LANES) {
            for row in STRIP..2 * STRIP {
                let next_strip = left.start.wrapping_add(row * left.stride + first_pair);
                _mm_prefetch::<_MM_HINT_T1>(next_strip.cast());
            }
            for pair in first_pair..pairs.min(first_pair + LANES) {
                let columns = *panel.add(pair * PANEL).cast::<[__m512; VECTORS]>();
                for (row, totals) in totals.iter_mut().enumerate() {
                    let word =
                        _mm512_set1_ps(left.start.add(row * left.stride + pair).read_unaligned());
                    for vector in 0..VECTORS {
                        totals[vector] = add_product(totals[vector], word, columns[vector]);
                    }
                }
            }
        }
        for (row, totals) in totals.iter().enumerate() {
            for (vector, &total) in totals.iter().enumerate() {
                let place = sums.add(row * stride + vector * LANES);
                let total =
                    if accumulates { _mm512_add_ps(_mm512_loadu_ps(place), total) } else { total };
                _mm512_storeu_ps(place, total);
            }
        }
    }
}
