//! What a product needs from an instruction set. The innermost loop and the packing are written
//! once over [`Microkernel`], and each file here implements it.

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
#[cfg(target_arch = "aarch64")]
pub mod neon;
pub mod portable;

use crate::cpu::simd::LANES;
use std::ptr::copy_nonoverlapping;

/// Room for a square of `WIDTH` × `WIDTH` words, in its first `WIDTH` vectors.
pub type Square<V> = [V; LANES];

/// Operations on vectors of 32-bit words. A word is one f32, or two bf16 that are consecutive steps
/// of depth.
///
/// # Safety
/// Every method needs a processor with these instructions, and reads or writes the words that it is
/// pointed at, which need no alignment. They are fast only when they are inlined into `enabled`.
pub trait Microkernel {
    type Vector: Copy;
    /// The words in a vector, at most `LANES`.
    const WIDTH: usize;
    /// The vectors across a panel: 2 or 4, whichever leaves a strip's sums in the registers.
    const VECTORS: usize;
    /// The columns in a panel.
    const PANEL: usize = Self::WIDTH * Self::VECTORS;

    /// Runs `body`, compiled with these instructions.
    unsafe fn enabled<R>(body: impl FnOnce() -> R) -> R;

    unsafe fn splat(word: f32) -> Self::Vector;

    unsafe fn add(a: Self::Vector, b: Self::Vector) -> Self::Vector;

    /// `total + left·right`, where each word is an f32.
    unsafe fn add_product(
        total: Self::Vector,
        left: Self::Vector,
        right: Self::Vector,
    ) -> Self::Vector;

    /// The upper and the lower bf16 of each word, as f32.
    unsafe fn halves(words: Self::Vector) -> (Self::Vector, Self::Vector);

    /// Makes words of the first `WIDTH` 16-bit values of each, with those of `lower` in the lower half.
    unsafe fn interleave(lower: Self::Vector, upper: Self::Vector) -> Self::Vector;

    unsafe fn transpose(square: &mut Square<Self::Vector>);

    /// Adds both products of each word's bf16, the upper one first, as AVX-512's instruction does.
    #[inline(always)]
    unsafe fn add_two_products(
        total: Self::Vector,
        left: Self::Vector,
        right: Self::Vector,
    ) -> Self::Vector {
        // SAFETY: the caller makes the same promise.
        unsafe { add_widened_products::<Self>(total, left, right) }
    }

    /// Reads only the first `halves` 16-bit values of a vector. The rest is zero.
    #[inline(always)]
    unsafe fn load_first(address: *const u16, halves: usize) -> Self::Vector {
        // SAFETY: the caller makes the same promise, and a vector is no larger than `padded`.
        unsafe {
            let mut padded = [0u16; 2 * LANES];
            copy_nonoverlapping(address, padded.as_mut_ptr(), halves);
            padded.as_ptr().cast::<Self::Vector>().read_unaligned()
        }
    }

    /// Writes only the first `words` of a vector.
    #[inline(always)]
    unsafe fn store_first(address: *mut f32, words: usize, vector: Self::Vector) {
        // SAFETY: the caller makes the same promise.
        unsafe { copy_nonoverlapping((&raw const vector).cast::<f32>(), address, words) }
    }
}

/// [`Microkernel::add_two_products`] for a processor that multiplies only f32.
#[inline(always)]
unsafe fn add_widened_products<M: Microkernel + ?Sized>(
    total: M::Vector,
    left: M::Vector,
    right: M::Vector,
) -> M::Vector {
    // SAFETY: the caller promises the instructions.
    unsafe {
        let ((left_upper, left_lower), (right_upper, right_lower)) =
            (M::halves(left), M::halves(right));
        M::add_product(M::add_product(total, left_upper, right_upper), left_lower, right_lower)
    }
}
