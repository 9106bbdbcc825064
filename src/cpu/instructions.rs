//! Which vector instructions the kernels use: the widest that the processor has, unless the
//! environment asks for others.

use crate::error::usage;
use anyhow::Result;
use std::sync::LazyLock;

/// Names an instruction set, so that one machine can test and time all that it has.
pub const VARIABLE: &str = "ENGINE_INSTRUCTIONS";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    /// Intel's matrix unit for products of bf16, and AVX-512 for all else.
    Amx,
    /// AVX-512, and its instructions for bf16.
    Avx512Bf16,
    Avx512,
    /// With fused multiply-add.
    Avx2,
    Neon,
    /// Whatever the compiler makes of plain Rust for any processor of this architecture.
    Portable,
}

impl InstructionSet {
    /// Fastest first.
    pub const ALL: [Self; 6] =
        [Self::Amx, Self::Avx512Bf16, Self::Avx512, Self::Avx2, Self::Neon, Self::Portable];

    /// As the environment variable spells it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Amx => "amx",
            Self::Avx512Bf16 => "avx512-bf16",
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Neon => "neon",
            Self::Portable => "portable",
        }
    }

    /// As people write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Amx => "AMX",
            Self::Avx512Bf16 => "AVX-512 BF16",
            Self::Avx512 => "AVX-512",
            Self::Avx2 => "AVX2",
            Self::Neon => "NEON",
            Self::Portable => "portable code",
        }
    }

    pub fn is_available(self) -> bool {
        match self {
            #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
            Self::Amx => Self::Avx512Bf16.is_available() && super::amx::is_available(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Bf16 => {
                Self::Avx512.is_available() && is_x86_feature_detected!("avx512bf16")
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => pulp::x86::V4::is_available() && Self::Avx2.is_available(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => pulp::x86::V3::is_available() && is_x86_feature_detected!("f16c"),
            Self::Neon => cfg!(all(target_arch = "aarch64", target_feature = "neon")),
            other => other == Self::Portable,
        }
    }

    /// Intel's processors multiply bf16 fast only with AMX, which Windows and some virtual
    /// machines leave us without. Their vectors are faster in f32.
    pub(super) fn is_faster_in_bf16(self, on_intel: bool) -> bool {
        self == Self::Amx || (self == Self::Avx512Bf16 && !on_intel)
    }

    /// Those of this processor, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|set| set.is_available())
    }

    /// The set that the environment names, or else the fastest.
    pub fn requested() -> Result<Self> {
        Self::named(&std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy())
    }

    pub(super) fn named(text: &str) -> Result<Self> {
        let letters = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
        let wanted = letters(text);
        match Self::available().find(|set| wanted.is_empty() || wanted == letters(set.key())) {
            Some(set) => Ok(set),
            None => {
                let keys: Vec<_> = Self::available().map(Self::key).collect();
                usage!("{VARIABLE} is {text:?}, but this processor has only {}", keys.join(", "))
            }
        }
    }

    /// The set that element-wise loops use in this process, which is always an available one.
    /// Opening the CPU reports a request that cannot be met.
    #[inline]
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only x86 has a choice"))]
    pub(super) fn current() -> Self {
        static CURRENT: LazyLock<InstructionSet> =
            LazyLock::new(|| InstructionSet::requested().unwrap_or(InstructionSet::Portable));
        *CURRENT
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) fn is_intel() -> bool {
    #[allow(unused_unsafe, reason = "the call is unsafe in older versions of Rust")]
    // SAFETY: every processor of this architecture has the instruction.
    let maker = unsafe { std::arch::x86_64::__cpuid(0) };
    [maker.ebx, maker.edx, maker.ecx].map(u32::to_le_bytes).as_flattened() == b"GenuineIntel"
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn is_intel() -> bool {
    false
}
