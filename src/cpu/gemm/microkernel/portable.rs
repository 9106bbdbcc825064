//! Plain Rust, for a processor that has none of the other sets. Four words fit the vectors that
//! nearly every processor has, and the compiler may use those.

use super::{Microkernel, Square};
use std::array::from_fn;

pub struct Portable;

type Words = [f32; 4];

impl Microkernel for Portable {
    type Vector = Words;
    const WIDTH: usize = 4;
    const VECTORS: usize = 2;

    #[inline(always)]
    unsafe fn enabled<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    unsafe fn splat(word: f32) -> Words {
        [word; 4]
    }

    #[inline(always)]
    unsafe fn add(a: Words, b: Words) -> Words {
        from_fn(|lane| a[lane] + b[lane])
    }

    /// It rounds twice: without the instruction, a fused multiply-add would be a slow library call.
    #[inline(always)]
    unsafe fn add_product(total: Words, left: Words, right: Words) -> Words {
        from_fn(|lane| total[lane] + left[lane] * right[lane])
    }

    #[inline(always)]
    unsafe fn halves(words: Words) -> (Words, Words) {
        let upper = words.map(|word| f32::from_bits(word.to_bits() & !0xffff));
        (upper, words.map(|word| f32::from_bits(word.to_bits() << 16)))
    }

    #[inline(always)]
    unsafe fn interleave(lower: Words, upper: Words) -> Words {
        let [lower, upper]: [[u16; 8]; 2] = bytemuck::cast([lower, upper]);
        from_fn(|lane| bytemuck::cast([lower[lane], upper[lane]]))
    }

    #[inline(always)]
    unsafe fn transpose(square: &mut Square<Words>) {
        let columns: [Words; 4] = from_fn(|col| from_fn(|row| square[row][col]));
        square[..4].copy_from_slice(&columns);
    }
}
