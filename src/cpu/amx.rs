//! Intel's matrix unit, AMX. Stable Rust has no names for its instructions, hence the assembly.

#![allow(unsafe_op_in_unsafe_fn, reason = "every call rests on the promise that the trait states")]

use super::squares::{Rows, SIDE, Squares};
use std::arch::asm;
use std::arch::x86_64::{__cpuid_count, _mm512_mask_storeu_ps, _mm512_maskz_loadu_ps};
use std::sync::LazyLock;

/// Linux keeps the registers from a process until it asks for them, and may refuse.
pub fn is_available() -> bool {
    const SQUARES_OF_BF16: u32 = 1 << 24 | 1 << 22;
    const REQUEST_PERMISSION: libc::c_long = 0x1023;
    const SQUARE_REGISTERS: libc::c_long = 18;
    // SAFETY: a processor without this leaf answers from another, and the system then refuses.
    // The request touches no memory.
    static GRANTED: LazyLock<bool> = LazyLock::new(|| unsafe {
        __cpuid_count(7, 0).edx & SQUARES_OF_BF16 == SQUARES_OF_BF16
            && libc::syscall(libc::SYS_arch_prctl, REQUEST_PERMISSION, SQUARE_REGISTERS) == 0
    });
    *GRANTED
}

pub struct Amx;

impl Squares for Amx {
    unsafe fn claim() {
        static LAYOUT: [u8; 64] = {
            let mut bytes = [0; 64];
            bytes[0] = 1;
            let mut register = 0;
            while register < 8 {
                bytes[16 + 2 * register] = (SIDE * size_of::<f32>()) as u8;
                bytes[48 + register] = SIDE as u8;
                register += 1;
            }
            bytes
        };
        asm!("ldtilecfg [{}]", in(reg) &LAYOUT, options(nostack, readonly));
    }

    unsafe fn release() {
        asm!("tilerelease", options(nostack, nomem));
    }

    #[inline(always)]
    unsafe fn clear<const R: u8>() {
        asm!("tilezero tmm{}", const R, options(nostack, nomem, preserves_flags));
    }

    #[inline(always)]
    unsafe fn load<const R: u8>(start: *const f32, stride: usize) {
        asm!("tileloadd tmm{}, [{} + {} * 4]", const R, in(reg) start, in(reg) stride,
            options(nostack, preserves_flags, readonly));
    }

    #[inline(always)]
    unsafe fn load_once<const R: u8>(start: *const f32, stride: usize) {
        asm!("tileloaddt1 tmm{}, [{} + {} * 4]", const R, in(reg) start, in(reg) stride,
            options(nostack, preserves_flags, readonly));
    }

    #[inline(always)]
    unsafe fn store<const R: u8>(start: *mut f32, stride: usize) {
        asm!("tilestored [{} + {} * 4], tmm{}", in(reg) start, in(reg) stride, const R,
            options(nostack, preserves_flags));
    }

    #[inline(always)]
    unsafe fn add_product<const R: u8, const A: u8, const B: u8>() {
        asm!("tdpbf16ps tmm{}, tmm{}, tmm{}", const R, const A, const B,
            options(nostack, nomem, preserves_flags));
    }

    /// Every processor with AMX has AVX-512, whose masks are quicker than a call of `memcpy`.
    #[target_feature(enable = "avx512f")]
    unsafe fn copy_rows(from: Rows, to: Rows, height: usize, width: usize) {
        let masks = (1u64 << width) - 1;
        for row in 0..height {
            for col in (0..width).step_by(SIDE) {
                let mask = (masks >> col) as u16;
                let values = _mm512_maskz_loadu_ps(mask, from.0.add(row * from.1 + col));
                _mm512_mask_storeu_ps(to.0.add(row * to.1 + col), mask, values);
            }
        }
    }
}
