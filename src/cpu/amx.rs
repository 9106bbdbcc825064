//! Intel's AMX: eight registers that each hold a square of 16 × 16 words, and an instruction that
//! multiplies two squares of bf16. Stable Rust has no names for any of it, hence the assembly.

use std::arch::asm;
use std::arch::x86_64::__cpuid_count;
use std::marker::PhantomData;
use std::sync::LazyLock;

/// The rows of a square, and the words in each.
pub const SIDE: usize = 16;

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

/// This thread's registers, set up as whole squares. They are given back on drop, since another
/// library in the process, such as PyTorch, sets them up in its own way.
///
/// `R`, `A` and `B` number the registers. A `stride` is the words from one row to the next.
pub struct Squares(PhantomData<*const ()>);

impl Squares {
    /// # Safety
    /// AMX must be available, and the thread must hold no other `Squares`.
    pub unsafe fn claim() -> Self {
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
        // SAFETY: the caller promises the instruction, which reads these 64 bytes.
        unsafe { asm!("ldtilecfg [{}]", in(reg) &LAYOUT, options(nostack, readonly)) };
        Self(PhantomData)
    }
}

impl Drop for Squares {
    fn drop(&mut self) {
        // SAFETY: `claim` has run, so the processor has the instruction.
        unsafe { asm!("tilerelease", options(nostack, nomem)) };
    }
}

/// # Safety
/// The thread must hold [`Squares`]. So it must for the functions below, whose squares of memory
/// must also be in bounds.
#[inline(always)]
pub unsafe fn clear<const R: u8>() {
    // SAFETY: the caller promises the registers.
    unsafe { asm!("tilezero tmm{}", const R, options(nostack, nomem, preserves_flags)) };
}

macro_rules! transfer {
    ($(#[$doc:meta])* $name:ident, $pointer:ty, $instruction:literal $(, $option:ident)?) => {
        $(#[$doc])*
        ///
        /// # Safety
        /// See [`clear`].
        #[inline(always)]
        pub unsafe fn $name<const R: u8>(start: $pointer, stride: usize) {
            // SAFETY: the caller promises the registers and the bounds.
            unsafe {
                asm!($instruction, register = const R, start = in(reg) start, stride = in(reg) stride,
                    options(nostack, preserves_flags $(, $option)?))
            };
        }
    };
}
transfer! {
    /// Reads a square.
    load, *const f32, "tileloadd tmm{register}, [{start} + {stride} * 4]", readonly
}
transfer! {
    /// Reads a square that will not be needed again soon, so that it displaces little in the cache.
    load_once, *const f32, "tileloaddt1 tmm{register}, [{start} + {stride} * 4]", readonly
}
transfer! {
    /// Writes a square.
    store, *mut f32, "tilestored [{start} + {stride} * 4], tmm{register}"
}

/// Adds the product of `A`'s rows and `B`'s columns, whose words are pairs of bf16, to the f32 in `R`.
///
/// # Safety
/// See [`clear`].
#[inline(always)]
pub unsafe fn add_product<const R: u8, const A: u8, const B: u8>() {
    // SAFETY: the caller promises the registers.
    unsafe {
        asm!("tdpbf16ps tmm{}, tmm{}, tmm{}", const R, const A, const B,
            options(nostack, nomem, preserves_flags))
    };
}
