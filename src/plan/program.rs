//! Buffers, and the flat instruction lists that run over them.

use super::Kernel;

/// The operand type of matrix products. Master weights and accumulators are always f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dtype {
    F32,
    Bf16,
    F16,
}

impl Dtype {
    pub const fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::Bf16 | Self::F16 => 2,
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::Bf16 => "bf16",
            Self::F16 => "f16",
        }
    }
}

/// An index into [`Program::buffers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BufferId(pub usize);

/// Every offset into the arena or the feed is a multiple of this many bytes.
pub const ALIGNMENT: usize = 256;

/// What a card moves in one aligned copy.
pub const PADDED_ROW_BYTES: usize = 16;

/// No buffer holds more elements than this, so kernels may index with 32 bits.
pub const MAX_ELEMENTS: usize = i32::MAX as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// An allocation of its own, which starts as zeros and persists between runs.
    Own,
    /// This many bytes into the arena, which all plans share and any run may overwrite.
    Arena(usize),
    /// This many bytes into the feed, which the host supplies at each run. Always f32.
    Feed(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    /// At least 1.
    pub elements: usize,
    pub dtype: Dtype,
    pub place: Place,
}

impl Buffer {
    pub const fn bytes(&self) -> usize {
        self.elements * self.dtype.bytes()
    }
}

/// Kernels that run in order.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub kernels: Vec<Kernel>,
    /// How many f32 values the host feeds to each run; possibly none.
    pub feed_len: usize,
}

/// Plans that share their states and one arena.
#[derive(Clone, Debug)]
pub struct Program {
    /// The type of both operands of every product, and of every buffer that is not f32.
    pub operands: Dtype,
    /// Whether it has what only a card runs: operands whose rows are padded with zeros to a multiple
    /// of `PADDED_ROW_BYTES`, and products that are [`Stacked`](super::Stacked).
    pub for_card: bool,
    /// Whether a back end should allocate each buffer apart, so that a checker sees an overrun.
    pub isolated: bool,
    pub buffers: Vec<Buffer>,
    pub arena_bytes: usize,
    pub plans: Vec<Plan>,
}
