//! Runs a plan on a CUDA card.

use crate::plan::Device;
use anyhow::{Result, bail};

/// The architectures that this build holds kernels for: 80 is sm_80.
pub fn architectures() -> &'static [u32] {
    &[]
}

/// The number of cards, or why none can be used.
pub fn count() -> Result<usize> {
    bail!("this build has no CUDA kernels")
}

pub fn open(ordinal: usize) -> Result<Box<dyn Device>> {
    bail!("there is no cuda:{ordinal} among {} cards", count()?)
}
