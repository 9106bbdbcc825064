//! AVX-512. The sums of a strip and a panel of 64 columns fill 24 of the 32 registers.

#![allow(unsafe_op_in_unsafe_fn, reason = "every call rests on the promise that the trait states")]

use super::{Microkernel, Square, add_widened_products};
use std::arch::x86_64::*;
use std::mem::transmute;

/// `BF16` says whether the processor multiplies bf16 itself. AMX packs with these instructions
/// too, into panels of two `VECTORS`.
pub struct Avx512<const BF16: bool, const VECTORS: usize = 4>;

#[target_feature(enable = "avx512bw")]
fn without_bf16<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[target_feature(enable = "avx512bw,avx512bf16")]
fn with_bf16<R>(body: impl FnOnce() -> R) -> R {
    body()
}

impl<const BF16: bool, const VECTORS: usize> Microkernel for Avx512<BF16, VECTORS> {
    type Vector = __m512;
    const WIDTH: usize = 16;
    const VECTORS: usize = VECTORS;

    #[inline(always)]
    unsafe fn enabled<R>(body: impl FnOnce() -> R) -> R {
        if BF16 { with_bf16(body) } else { without_bf16(body) }
    }

    #[inline(always)]
    unsafe fn splat(word: f32) -> __m512 {
        _mm512_set1_ps(word)
    }

    #[inline(always)]
    unsafe fn add(a: __m512, b: __m512) -> __m512 {
        _mm512_add_ps(a, b)
    }

    #[inline(always)]
    unsafe fn add_product(total: __m512, left: __m512, right: __m512) -> __m512 {
        _mm512_fmadd_ps(left, right, total)
    }

    #[inline(always)]
    unsafe fn add_two_products(total: __m512, left: __m512, right: __m512) -> __m512 {
        if BF16 {
            _mm512_dpbf16_ps(
                total,
                transmute::<__m512, __m512bh>(left),
                transmute::<__m512, __m512bh>(right),
            )
        } else {
            add_widened_products::<Self>(total, left, right)
        }
    }

    #[inline(always)]
    unsafe fn halves(words: __m512) -> (__m512, __m512) {
        let words = _mm512_castps_si512(words);
        let upper = _mm512_and_si512(words, _mm512_set1_epi32(!0xffff));
        (_mm512_castsi512_ps(upper), _mm512_castsi512_ps(_mm512_slli_epi32::<16>(words)))
    }

    #[inline(always)]
    unsafe fn interleave(lower: __m512, upper: __m512) -> __m512 {
        let lower = _mm512_cvtepu16_epi32(_mm512_castsi512_si256(_mm512_castps_si512(lower)));
        let upper = _mm512_cvtepu16_epi32(_mm512_castsi512_si256(_mm512_castps_si512(upper)));
        _mm512_castsi512_ps(_mm512_or_si512(lower, _mm512_slli_epi32::<16>(upper)))
    }

    /// First each square of 4×4 words in place, and then the squares.
    #[inline(always)]
    unsafe fn transpose(rows: &mut Square<__m512>) {
        const EVENS: i32 = 0b10_00_10_00;
        const ODDS: i32 = 0b11_01_11_01;
        let mut squares = *rows;
        for first in [0, 4, 8, 12] {
            let [a, b, c, d] = [rows[first], rows[first + 1], rows[first + 2], rows[first + 3]];
            let (ab_low, cd_low) = (_mm512_unpacklo_ps(a, b), _mm512_unpacklo_ps(c, d));
            let (ab_high, cd_high) = (_mm512_unpackhi_ps(a, b), _mm512_unpackhi_ps(c, d));
            squares[first] = _mm512_shuffle_ps::<0x44>(ab_low, cd_low);
            squares[first + 1] = _mm512_shuffle_ps::<0xee>(ab_low, cd_low);
            squares[first + 2] = _mm512_shuffle_ps::<0x44>(ab_high, cd_high);
            squares[first + 3] = _mm512_shuffle_ps::<0xee>(ab_high, cd_high);
        }
        for at in 0..4 {
            let [a, b, c, d] = [squares[at], squares[at + 4], squares[at + 8], squares[at + 12]];
            let (ab_even, cd_even) =
                (_mm512_shuffle_f32x4::<EVENS>(a, b), _mm512_shuffle_f32x4::<EVENS>(c, d));
            let (ab_odd, cd_odd) =
                (_mm512_shuffle_f32x4::<ODDS>(a, b), _mm512_shuffle_f32x4::<ODDS>(c, d));
            rows[at] = _mm512_shuffle_f32x4::<EVENS>(ab_even, cd_even);
            rows[at + 4] = _mm512_shuffle_f32x4::<EVENS>(ab_odd, cd_odd);
            rows[at + 8] = _mm512_shuffle_f32x4::<ODDS>(ab_even, cd_even);
            rows[at + 12] = _mm512_shuffle_f32x4::<ODDS>(ab_odd, cd_odd);
        }
    }

    #[inline(always)]
    unsafe fn load_first(address: *const u16, halves: usize) -> __m512 {
        let mask = ((1u64 << halves) - 1) as u32;
        _mm512_castsi512_ps(_mm512_maskz_loadu_epi16(mask, address.cast()))
    }

    #[inline(always)]
    unsafe fn store_first(address: *mut f32, words: usize, vector: __m512) {
        _mm512_mask_storeu_ps(address, ((1u32 << words) - 1) as u16, vector);
    }
}
