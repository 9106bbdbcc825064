//! Conversions between f32 and the 16-bit types. They give the same numbers on every processor.

use super::denormals::flushed;
#[cfg(target_arch = "x86_64")]
use super::instructions::InstructionSet;
use super::simd;
use half::f16;
use half::slice::HalfFloatSliceExt;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

#[inline(always)]
pub fn from_bf16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// Rounds to the nearest even bf16. The `half` crate's version branches, so it does not vectorise.
#[inline(always)]
pub fn to_bf16(value: f32) -> u16 {
    let bits = flushed(value).to_bits();
    let rounded = bits.wrapping_add(0x7fff + ((bits >> 16) & 1));
    let kept = if value.is_nan() { f32::NAN.to_bits() } else { rounded };
    (kept >> 16) as u16
}

/// Rounds each of `values` into `out`, which is as long.
#[inline]
pub fn narrow_to_bf16(values: &[f32], out: &mut [u16]) {
    #[cfg(target_arch = "x86_64")]
    if matches!(InstructionSet::current(), InstructionSet::Amx | InstructionSet::Avx512Bf16) {
        // SAFETY: the current set is one that the processor has.
        return unsafe { narrow_with_avx512(values, out) };
    }
    simd::zip(out, values, |_, value| to_bf16(value));
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512vl,avx512bf16")]
fn narrow_with_avx512(values: &[f32], out: &mut [u16]) {
    let ((vectors, rest), (out, out_rest)) = (values.as_chunks::<16>(), out.as_chunks_mut::<16>());
    for (vector, out) in vectors.iter().zip(out) {
        // SAFETY: the load reads the 16 values, and any bits are valid integers.
        *out = unsafe {
            std::mem::transmute::<__m256bh, [u16; 16]>(_mm512_cvtneps_pbh(_mm512_loadu_ps(
                vector.as_ptr(),
            )))
        };
    }
    rest.iter().zip(out_rest).for_each(|(&value, out)| *out = to_bf16(value));
}

/// Converts little-endian f16 values, at any alignment. `out` has a place for each.
pub fn widen_f16(bytes: &[u8], out: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    if InstructionSet::current() != InstructionSet::Portable {
        // SAFETY: every other set of this architecture includes F16C.
        return unsafe { widen_with_f16c(bytes, out) };
    }
    widen_in_blocks(bytes, out);
}

/// `half` converts only aligned slices, so the values pass through a buffer on the stack.
fn widen_in_blocks(bytes: &[u8], out: &mut [f32]) {
    const BLOCK: usize = 64;
    let mut aligned = [f16::ZERO; BLOCK];
    for (bytes, out) in bytes.chunks(2 * BLOCK).zip(out.chunks_mut(BLOCK)) {
        let aligned = &mut aligned[..out.len()];
        bytemuck::cast_slice_mut(aligned).copy_from_slice(bytes);
        aligned.convert_to_f32_slice(out);
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx,f16c")]
fn widen_with_f16c(bytes: &[u8], out: &mut [f32]) {
    let whole = out.len() / 8 * 8;
    for (out, values) in out.as_chunks_mut::<8>().0.iter_mut().zip(bytes.as_chunks::<16>().0) {
        // SAFETY: the load and the store each cover exactly one of these arrays.
        unsafe {
            _mm256_storeu_ps(
                out.as_mut_ptr(),
                _mm256_cvtph_ps(_mm_loadu_si128(values.as_ptr().cast())),
            )
        }
    }
    widen_in_blocks(&bytes[2 * whole..], &mut out[whole..]);
}
