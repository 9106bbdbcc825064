//! Plain Rust, for a processor that has none of the other sets. Four words fit the vectors that
//! nearly every processor has, and the compiler may use those.

use super::{Microkernel, Square};
use bytemuck::{cast, cast_slice};
use std::array::from_fn;

pub struct Portable<const WIDTH: usize = 4>;

impl<const WIDTH: usize> Microkernel for Portable<WIDTH> {
    type Vector = [f32; WIDTH];
    const WIDTH: usize = WIDTH;
    const VECTORS: usize = 2;

    #[inline(always)]
    unsafe fn enabled<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    unsafe fn splat(word: f32) -> Self::Vector {
        [word; WIDTH]
    }

    #[inline(always)]
    unsafe fn add(a: Self::Vector, b: Self::Vector) -> Self::Vector {
        from_fn(|lane| a[lane] + b[lane])
    }

    /// It rounds twice: without the instruction, a fused multiply-add would be a slow library call.
    #[inline(always)]
    unsafe fn add_product(
        total: Self::Vector,
        left: Self::Vector,
        right: Self::Vector,
    ) -> Self::Vector {
        from_fn(|lane| total[lane] + left[lane] * right[lane])
    }

    #[inline(always)]
    unsafe fn halves(words: Self::Vector) -> (Self::Vector, Self::Vector) {
        let upper = words.map(|word| f32::from_bits(word.to_bits() & !0xffff));
        (upper, words.map(|word| f32::from_bits(word.to_bits() << 16)))
    }

    #[inline(always)]
    unsafe fn interleave(lower: Self::Vector, upper: Self::Vector) -> Self::Vector {
        let [lower, upper]: [&[u16]; 2] = [cast_slice(&lower), cast_slice(&upper)];
        from_fn(|lane| cast([lower[lane], upper[lane]]))
    }

    #[inline(always)]
    unsafe fn transpose(square: &mut Square<Self::Vector>) {
        let columns: [Self::Vector; WIDTH] = from_fn(|col| from_fn(|row| square[row][col]));
        square[..WIDTH].copy_from_slice(&columns);
    }
}
