//! AVX2 with FMA. The sums of a strip and a panel of 16 columns fill 12 of the 16 registers.

#![allow(unsafe_op_in_unsafe_fn, reason = "every call rests on the promise that the trait states")]

use super::{Microkernel, Square};
use std::arch::x86_64::*;

pub struct Avx2;

/// All ones in the first `words`.
#[inline(always)]
unsafe fn mask(words: usize) -> __m256i {
    _mm256_cmpgt_epi32(_mm256_set1_epi32(words as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
}

impl Microkernel for Avx2 {
    type Vector = __m256;
    const WIDTH: usize = 8;
    const VECTORS: usize = 2;

    #[target_feature(enable = "avx2,fma")]
    unsafe fn enabled<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    unsafe fn splat(word: f32) -> __m256 {
        _mm256_set1_ps(word)
    }

    #[inline(always)]
    unsafe fn add(a: __m256, b: __m256) -> __m256 {
        _mm256_add_ps(a, b)
    }

    #[inline(always)]
    unsafe fn add_product(total: __m256, left: __m256, right: __m256) -> __m256 {
        _mm256_fmadd_ps(left, right, total)
    }

    #[inline(always)]
    unsafe fn halves(words: __m256) -> (__m256, __m256) {
        let words = _mm256_castps_si256(words);
        let upper = _mm256_and_si256(words, _mm256_set1_epi32(!0xffff));
        (_mm256_castsi256_ps(upper), _mm256_castsi256_ps(_mm256_slli_epi32::<16>(words)))
    }

    #[inline(always)]
    unsafe fn interleave(lower: __m256, upper: __m256) -> __m256 {
        let lower = _mm256_cvtepu16_epi32(_mm256_castsi256_si128(_mm256_castps_si256(lower)));
        let upper = _mm256_cvtepu16_epi32(_mm256_castsi256_si128(_mm256_castps_si256(upper)));
        _mm256_castsi256_ps(_mm256_or_si256(lower, _mm256_slli_epi32::<16>(upper)))
    }

    /// First each square of 4×4 words in place, and then the squares.
    #[inline(always)]
    unsafe fn transpose(rows: &mut Square<__m256>) {
        let mut squares = *rows;
        for first in [0, 4] {
            let [a, b, c, d] = [rows[first], rows[first + 1], rows[first + 2], rows[first + 3]];
            let (ab_low, cd_low) = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
            let (ab_high, cd_high) = (_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
            squares[first] = _mm256_shuffle_ps::<0x44>(ab_low, cd_low);
            squares[first + 1] = _mm256_shuffle_ps::<0xee>(ab_low, cd_low);
            squares[first + 2] = _mm256_shuffle_ps::<0x44>(ab_high, cd_high);
            squares[first + 3] = _mm256_shuffle_ps::<0xee>(ab_high, cd_high);
        }
        for at in 0..4 {
            rows[at] = _mm256_permute2f128_ps::<0x20>(squares[at], squares[at + 4]);
            rows[at + 4] = _mm256_permute2f128_ps::<0x31>(squares[at], squares[at + 4]);
        }
    }

    /// A masked load takes whole words, so an odd value at the end is fetched on its own.
    #[inline(always)]
    unsafe fn load_first(address: *const u16, halves: usize) -> __m256 {
        let whole = _mm256_maskload_ps(address.cast(), mask(halves / 2));
        if halves.is_multiple_of(2) {
            return whole;
        }
        let last = _mm256_set1_epi32(address.add(halves - 1).read().into());
        let place = _mm256_xor_si256(mask(halves / 2), mask(halves / 2 + 1));
        _mm256_or_ps(whole, _mm256_castsi256_ps(_mm256_and_si256(last, place)))
    }

    #[inline(always)]
    unsafe fn store_first(address: *mut f32, words: usize, vector: __m256) {
        _mm256_maskstore_ps(address, mask(words), vector);
    }
}
