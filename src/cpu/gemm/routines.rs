//! The machine code that multiplies one operand type with one instruction set. The driver calls it
//! through this table, and so is itself compiled only once.

use super::kernel::{Call, STRIP, multiply};
use super::microkernel::{self, Microkernel};
use super::packing::Packing;
use crate::cpu::instructions::InstructionSet;
use crate::plan::Dtype;
use std::ops::Range;

/// One exists only for instructions that the processor has.
pub struct Routines {
    pub(super) dtype: Dtype,
    /// The columns in a vector.
    pub(super) width: usize,
    /// The vectors across a panel.
    pub(super) vectors: usize,
    /// By the strip's rows and then by the panel's vectors, each counted from 1.
    pub(super) kernels: [[unsafe fn(&mut Call); 4]; STRIP],
    pub(super) pack: unsafe fn(&Packing, Range<usize>, *mut f32),
}

impl Routines {
    pub fn new(set: InstructionSet, operands: Dtype) -> &'static Self {
        assert!(set.is_available(), "this processor lacks {}", set.name());
        match set {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512Bf16 if operands != Dtype::F32 => {
                &const { Self::of::<microkernel::avx512::Avx512<true>, true>() }
            }
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512Bf16 | InstructionSet::Avx512 => {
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
            kernels: kernels!(1 2 3 4 5 6),
            pack: Packing::pack_with::<M, BF16>,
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
