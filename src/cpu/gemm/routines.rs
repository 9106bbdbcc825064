//! The machine code that multiplies one operand type with one instruction set. The driver calls it
//! through this table, and so is itself compiled only once.

use super::kernel::{self, Kernels, STRIP, multiply};
use super::microkernel::{self, Microkernel};
use super::packing::Packing;
use super::square_kernel;
use super::strip::Strip;
use crate::cpu::instructions::InstructionSet;
use crate::cpu::simd::LANES;
use crate::cpu::squares::Squares;
use crate::plan::Dtype;
use std::marker::PhantomData;
use std::ops::Range;

/// One exists only for instructions that the processor has.
pub struct Routines {
    pub(super) dtype: Dtype,
    /// The columns in a vector.
    pub(super) width: usize,
    /// The vectors across a panel.
    pub(super) vectors: usize,
    kernel: Kernel,
    pub(super) pack: unsafe fn(&Packing, Range<usize>, *mut f32),
}

#[allow(clippy::large_enum_variant, reason = "only a few constants have this type")]
enum Kernel {
    Vectors(Kernels),
    Squares { claim: unsafe fn(), multiply: unsafe fn(&mut Strip), release: unsafe fn() },
}

impl Routines {
    pub fn new(set: InstructionSet, operands: Dtype) -> &'static Self {
        assert!(set.is_available(), "this processor lacks {}", set.name());
        match set {
            #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
            InstructionSet::Amx if operands != Dtype::F32 => {
                &const {
                    Self::of_squares::<crate::cpu::amx::Amx, microkernel::avx512::Avx512<true, 2>>()
                }
            }
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512Bf16 if operands != Dtype::F32 => {
                &const { Self::of::<microkernel::avx512::Avx512<true>, true>() }
            }
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Amx | InstructionSet::Avx512Bf16 | InstructionSet::Avx512 => {
                Self::either::<microkernel::avx512::Avx512<false>>(operands)
            }
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => Self::either::<microkernel::avx2::Avx2>(operands),
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => Self::either::<microkernel::neon::Neon>(operands),
            _ => Self::either::<microkernel::portable::Portable>(operands),
        }
    }

    fn either<M: Microkernel>(operands: Dtype) -> &'static Self {
        match operands {
            Dtype::F32 => &const { Self::of::<M, false>() },
            _ => &const { Self::of::<M, true>() },
        }
    }

    const fn of<M: Microkernel, const BF16: bool>() -> Self {
        macro_rules! kernels {
            ($($rows:literal)*) => { [$(kernels!(@$rows)),*] };
            (@$rows:literal) => {{
                let (one, two) = (multiply::<M, BF16, $rows, 1>, multiply::<M, BF16, $rows, 2>);
                match M::VECTORS {
                    4 => [one, two, multiply::<M, BF16, $rows, 3>, multiply::<M, BF16, $rows, 4>],
                    // The last two are never called.
                    _ => [one, two, two, two],
                }
            }};
        }
        Self {
            dtype: if BF16 { Dtype::Bf16 } else { Dtype::F32 },
            width: M::WIDTH,
            vectors: M::VECTORS,
            kernel: Kernel::Vectors(kernels!(1 2 3 4 5 6)),
            pack: Packing::pack_with::<M, BF16>,
        }
    }

    /// `M` does the packing.
    #[allow(dead_code, reason = "only Linux on x86-64 has a matrix unit")]
    pub(in crate::cpu) const fn of_squares<S: Squares, M: Microkernel>() -> Self {
        assert!(M::WIDTH == LANES && M::PANEL == square_kernel::SPAN);
        let multiply = square_kernel::multiply_strip::<S>;
        Self {
            dtype: Dtype::Bf16,
            width: M::WIDTH,
            vectors: M::VECTORS,
            kernel: Kernel::Squares { claim: S::claim, multiply, release: S::release },
            pack: Packing::pack_with::<M, true>,
        }
    }

    /// Whether the kernel reads whole squares of `LANES` lines and words, even at an operand's edge.
    pub(super) fn reads_squares(&self) -> bool {
        matches!(self.kernel, Kernel::Squares { .. })
    }

    /// The most rows in a strip.
    pub(super) fn strip(&self) -> usize {
        if self.reads_squares() { self.panel() } else { STRIP }
    }

    /// Tiles are a multiple of this many rows high, so that only the last has a ragged edge.
    pub(super) fn row_unit(&self) -> usize {
        if self.reads_squares() { self.strip() } else { 1 }
    }

    /// The runs that memory can deliver while a strip is multiplied by `panels` that are `words` deep.
    /// A run takes as long as about 24 vectors times a strip, or half a step of AMX.
    pub(super) fn runs_fetched_during(&self, panels: usize, words: usize) -> usize {
        match self.reads_squares() {
            true => panels * words.div_ceil(LANES) * 2,
            false => panels * words * self.vectors / 24,
        }
    }

    /// A thread may have only one at a time.
    pub(super) fn multiplier(&self) -> Multiplier<'_> {
        if let Kernel::Squares { claim, .. } = self.kernel {
            // SAFETY: these routines exist only where the processor has the unit.
            unsafe { claim() }
        }
        Multiplier { routines: self, _same_thread: PhantomData }
    }

    /// The columns in a panel.
    pub(super) fn panel(&self) -> usize {
        self.width * self.vectors
    }

    /// The steps of depth in a word.
    pub(super) fn per_word(&self) -> usize {
        size_of::<f32>() / self.dtype.bytes()
    }
}

/// A thread that is ready to run the kernel.
pub(super) struct Multiplier<'a> {
    routines: &'a Routines,
    _same_thread: PhantomData<*const ()>,
}

impl Multiplier<'_> {
    /// # Safety
    /// The memory must be as [`Strip`] says, and packed by the same routines.
    #[inline]
    pub unsafe fn multiply(&self, strip: &mut Strip) {
        let routines = self.routines;
        match &routines.kernel {
            // SAFETY: the caller promises the memory, and the routines suit the processor.
            Kernel::Vectors(kernels) => unsafe {
                kernel::multiply_strip(kernels, routines.width, routines.panel(), strip)
            },
            // SAFETY: likewise, and the unit was claimed for `self`.
            Kernel::Squares { multiply, .. } => unsafe { multiply(strip) },
        }
    }
}

impl Drop for Multiplier<'_> {
    fn drop(&mut self) {
        if let Kernel::Squares { release, .. } = self.routines.kernel {
            // SAFETY: the unit was claimed for `self`.
            unsafe { release() }
        }
    }
}
