//! Hints that ask for memory before it is needed.

#[cfg(target_arch = "aarch64")]
use std::arch::asm;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};

/// The bytes in a cache line.
pub const LINE: usize = 64;

macro_rules! prefetch {
    ($(#[$doc:meta])* $name:ident, $x86:ident, $arm:literal) => {
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(_address: *const u8) {
            // SAFETY: a prefetch is only a hint, and cannot fault at any address.
            #[cfg(target_arch = "x86_64")]
            unsafe { _mm_prefetch::<$x86>(_address.cast()) };
            // SAFETY: likewise.
            #[cfg(target_arch = "aarch64")]
            unsafe { asm!($arm, in(reg) _address, options(nostack, readonly, preserves_flags)) };
        }
    };
}
prefetch! {
    /// Asks for a line in the first-level cache.
    prefetch_near, _MM_HINT_T0, "prfm pldl1keep, [{}]"
}
prefetch! {
    /// Asks for a line in the second-level cache.
    prefetch_far, _MM_HINT_T1, "prfm pldl2keep, [{}]"
}

/// Asks for `len` bytes in the second-level cache.
#[inline(always)]
pub fn prefetch(start: *const u8, len: usize) {
    for line in 0..len.div_ceil(LINE) {
        prefetch_far(start.wrapping_add(line * LINE));
    }
}
