//! The innermost loop with AVX-512. The sums of one strip and one panel fill 24 of the 32 registers.

use super::lookahead::{LINE, RUN};
use super::packing::PANEL;
use crate::cpu::gemm::tiling::STRIP;
use crate::cpu::simd::LANES;
use crate::plan::Dtype;
use std::arch::x86_64::*;
use std::mem::transmute;

pub const VECTORS: usize = PANEL / LANES;

/// How many rows of a panel are on their way to the first-level cache.
const PANEL_AHEAD: usize = 3;
/// The most rounds between two prefetches. The end of a longer loop would be mispredicted.
const LONGEST_GAP: usize = 16;

/// The product of one strip and one panel.
pub struct Call<'a> {
    /// The strip's rows, each of `pairs` words. Given a stride instead, the compiler would work out
    /// their addresses at every step.
    pub rows: [*const f32; STRIP],
    /// Holds `pairs` aligned rows of the kernel's width, `PANEL` words apart.
    pub panel: *const f32,
    pub pairs: usize,
    /// Holds the strip's rows, each of the kernel's width.
    pub sums: *mut f32,
    pub stride: usize,
    /// Adds to `sums`, where it would otherwise replace them.
    pub accumulates: bool,
    /// Runs of memory to prefetch along the way.
    pub ahead: &'a [*const u8],
}

/// By the strip's rows and then by the panel's vectors, each counted from 1. A caller promises what
/// [`Call`] says, and AVX-512.
pub type Kernels = [[unsafe fn(&Call); VECTORS]; STRIP];

pub fn kernels(operands: Dtype) -> &'static Kernels {
    macro_rules! every_size {
        ($kernel:ident) => { every_size!($kernel: 1 2 3 4 5 6) };
        ($kernel:ident: $($rows:literal)*) => {
            &[$([$kernel::<$rows, 1>, $kernel::<$rows, 2>, $kernel::<$rows, 3>, $kernel::<$rows, 4>]),*]
        };
    }
    match operands {
        Dtype::F32 => every_size!(in_f32),
        _ if is_x86_feature_detected!("avx512bf16") => every_size!(in_bf16),
        _ => every_size!(in_widened_bf16),
    }
}

#[target_feature(enable = "avx512bw")]
unsafe fn in_f32<const ROWS: usize, const WIDTH: usize>(call: &Call) {
    // SAFETY: the caller makes the same promise.
    unsafe { kernel::<ROWS, WIDTH>(call, |total, left, right| _mm512_fmadd_ps(left, right, total)) }
}

#[target_feature(enable = "avx512bw,avx512bf16")]
unsafe fn in_bf16<const ROWS: usize, const WIDTH: usize>(call: &Call) {
    // SAFETY: the caller makes the same promise, and any bits are valid bf16.
    unsafe {
        let pairs = |words| transmute::<__m512, __m512bh>(words);
        kernel::<ROWS, WIDTH>(call, |total, left, right| {
            _mm512_dpbf16_ps(total, pairs(left), pairs(right))
        });
    }
}

/// Spells out the bf16 dot product, which adds a pair's upper half first.
#[target_feature(enable = "avx512bw")]
unsafe fn in_widened_bf16<const ROWS: usize, const WIDTH: usize>(call: &Call) {
    let upper = |words| {
        _mm512_castsi512_ps(_mm512_and_si512(
            _mm512_castps_si512(words),
            _mm512_set1_epi32(!0xffff),
        ))
    };
    let lower = |words| _mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_castps_si512(words)));
    // SAFETY: the caller makes the same promise.
    unsafe {
        kernel::<ROWS, WIDTH>(call, |total, left, right| {
            let total = _mm512_fmadd_ps(upper(left), upper(right), total);
            _mm512_fmadd_ps(lower(left), lower(right), total)
        });
    }
}

#[inline(always)]
unsafe fn kernel<const ROWS: usize, const WIDTH: usize>(
    call: &Call,
    add_product: impl Fn(__m512, __m512, __m512) -> __m512,
) {
    let &Call { rows, panel, pairs, sums, stride, accumulates, ahead } = call;
    // SAFETY: every access is in bounds by the caller's promise.
    unsafe {
        let mut totals = [[_mm512_setzero_ps(); WIDTH]; ROWS];
        macro_rules! step {
            ($pair:expr) => {
                let row_of_panel = panel.add($pair * PANEL);
                let columns = *row_of_panel.cast::<[__m512; WIDTH]>();
                for line in 0..WIDTH {
                    let later = row_of_panel.wrapping_add(PANEL_AHEAD * PANEL + line * LANES);
                    _mm_prefetch::<_MM_HINT_T0>(later.cast());
                }
                for row in 0..ROWS {
                    let word = _mm512_set1_ps(rows[row].add($pair).read_unaligned());
                    for vector in 0..WIDTH {
                        totals[row][vector] =
                            add_product(totals[row][vector], word, columns[vector]);
                    }
                }
            };
        }
        // Two steps to a round halve the loop's own instructions.
        let (rounds, mut pair) = (pairs / 2, 0);
        let gap = 2 * (rounds / ahead.len().max(1)).min(LONGEST_GAP);
        let mut ahead = ahead.iter();
        while pair < 2 * rounds {
            let end = ahead.next().map_or(2 * rounds, |run| {
                for line in (0..RUN).step_by(LINE) {
                    _mm_prefetch::<_MM_HINT_T1>(run.wrapping_add(line).cast());
                }
                pair + gap
            });
            loop {
                step!(pair);
                step!(pair + 1);
                pair += 2;
                if pair >= end {
                    break;
                }
            }
        }
        if pair < pairs {
            step!(pair);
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
