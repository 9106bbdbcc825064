//! Arm's NEON. The sums of a strip and a panel of 16 columns fill 24 of the 32 registers.

#![allow(unsafe_op_in_unsafe_fn, reason = "every call rests on the promise that the trait states")]

use super::{Microkernel, Square};
use std::arch::aarch64::*;

pub struct Neon;

impl Microkernel for Neon {
    type Vector = float32x4_t;
    const WIDTH: usize = 4;
    const VECTORS: usize = 4;

    #[target_feature(enable = "neon")]
    unsafe fn enabled<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    unsafe fn splat(word: f32) -> float32x4_t {
        vdupq_n_f32(word)
    }

    #[inline(always)]
    unsafe fn add(a: float32x4_t, b: float32x4_t) -> float32x4_t {
        vaddq_f32(a, b)
    }

    #[inline(always)]
    unsafe fn add_product(
        total: float32x4_t,
        left: float32x4_t,
        right: float32x4_t,
    ) -> float32x4_t {
        vfmaq_f32(total, left, right)
    }

    #[inline(always)]
    unsafe fn halves(words: float32x4_t) -> (float32x4_t, float32x4_t) {
        let words = vreinterpretq_u32_f32(words);
        let upper = vandq_u32(words, vdupq_n_u32(!0xffff));
        (vreinterpretq_f32_u32(upper), vreinterpretq_f32_u32(vshlq_n_u32::<16>(words)))
    }

    #[inline(always)]
    unsafe fn interleave(lower: float32x4_t, upper: float32x4_t) -> float32x4_t {
        vreinterpretq_f32_u16(vzip1q_u16(
            vreinterpretq_u16_f32(lower),
            vreinterpretq_u16_f32(upper),
        ))
    }

    #[inline(always)]
    unsafe fn transpose(rows: &mut Square<float32x4_t>) {
        let (ac_low, ac_high) = (vzip1q_f32(rows[0], rows[2]), vzip2q_f32(rows[0], rows[2]));
        let (bd_low, bd_high) = (vzip1q_f32(rows[1], rows[3]), vzip2q_f32(rows[1], rows[3]));
        (rows[0], rows[1]) = (vzip1q_f32(ac_low, bd_low), vzip2q_f32(ac_low, bd_low));
        (rows[2], rows[3]) = (vzip1q_f32(ac_high, bd_high), vzip2q_f32(ac_high, bd_high));
    }
}
