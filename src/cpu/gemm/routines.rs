//! The machine code that multiplies one operand type with one instruction set. The driver calls it
//! through this table, and so is itself compiled only once.

use super::kernel::{self, Kernels, STRIP, multiply};
use super::microkernel::{self, Microkernel};
use super::packing::Packing;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
use super::square_kernel;
use super::strip::Strip;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
use crate::cpu::amx::Squares;
use crate::cpu::instructions::InstructionSet;
use crate::cpu::simd::LANES;
use crate::plan::Dtype;
use std::ops::Range;

/// One exists only for instructions that the processor has.
pub struct Routines {
    pub(super) dtype: Dtype,
    /// The columns in a vector.
    pub(super) width: usize,
    /// The vectors across a panel.
    pub(super) vectors: usize,
    /// None for AMX, whose kernel works on squares.
    vector_kernels: Option<Kernels>,
    pub(super) pack: unsafe fn(&Packing, Range<usize>, *mut f32),
}

impl Routines {
    pub fn new(set: InstructionSet, operands: Dtype) -> &'static Self {
        assert!(set.is_available(), "this processor lacks {}", set.name());
        match set {
            #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
            InstructionSet::Amx if operands != Dtype::F32 => &Self {
                dtype: Dtype::Bf16,
                width: LANES,
                vectors: square_kernel::SPAN / LANES,
                vector_kernels: None,
                pack: Packing::pack_with::<microkernel::avx512::Avx512<true, 2>, true>,
            },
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
            vector_kernels: Some(kernels!(1 2 3 4 5 6)),
            pack: Packing::pack_with::<M, BF16>,
        }
    }

    /// Whether the kernel reads whole squares of `LANES` lines and words, even at an operand's edge.
    pub(super) fn reads_squares(&self) -> bool {
        self.vector_kernels.is_none()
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
        Multiplier {
            routines: self,
            // SAFETY: these routines exist only where AMX is available.
            #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
            _squares: self.reads_squares().then(|| unsafe { Squares::claim() }),
        }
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
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    _squares: Option<Squares>,
}

impl Multiplier<'_> {
    /// # Safety
    /// The memory must be as [`Strip`] says, and packed by the same routines.
    #[inline]
    pub unsafe fn multiply(&self, strip: &mut Strip) {
        let routines = self.routines;
        if let Some(kernels) = &routines.vector_kernels {
            // SAFETY: the caller promises the memory, and the routines suit the processor.
            unsafe { kernel::multiply_strip(kernels, routines.width, routines.panel(), strip) }
        } else {
            // SAFETY: the caller promises the memory, and `self` holds the squares.
            #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
            unsafe {
                square_kernel::multiply_strip(strip)
            }
        }
    }
}
