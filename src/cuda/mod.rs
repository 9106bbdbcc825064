//! Runs a plan on a CUDA card.

mod addresses;
mod card;
mod executor;
mod feeder;
mod gemm;
mod graph;
mod launch;
mod maps;
mod memory;
mod pinned;
mod prepare;
mod reader;
mod signatures;
mod tiles;
mod tuning;

pub use card::{Chip, count, is_expected};
pub use prepare::{Forced, Instruction};
pub use signatures::{FATBIN, TILES};

use crate::plan::{Device, Dtype, Executor, Options, Program};
use anyhow::Result;
use card::Card;
use executor::CudaExecutor;

/// The architectures that this build holds kernels for: 80 is sm_80.
pub fn architectures() -> &'static [u32] {
    signatures::ARCHITECTURES
}

pub fn open(ordinal: usize) -> Result<Box<dyn Device>> {
    open_forced(ordinal, Forced::default())
}

/// For tests, which take some choices out of the device's hands.
pub fn open_forced(ordinal: usize, forced: Forced) -> Result<Box<dyn Device>> {
    Ok(Box::new(Cuda { card: Card::open(ordinal)?, forced }))
}

/// What such a card would launch for each kernel of each plan. It needs no card.
pub fn instructions(program: &Program, chip: Chip) -> Vec<Vec<Instruction>> {
    executor::rehearse(program, chip, Forced::default()).0
}

struct Cuda {
    card: Card,
    forced: Forced,
}

impl Device for Cuda {
    fn id(&self) -> String {
        format!("cuda:{}", self.card.context.ordinal())
    }

    fn description(&self) -> String {
        format!("{}, sm_{}", self.card.name, self.card.chip.architecture)
    }

    fn operand_types(&self) -> Vec<Dtype> {
        let bf16 = self.card.chip.is_ampere_or_later().then_some(Dtype::Bf16);
        bf16.into_iter().chain([Dtype::F16, Dtype::F32]).collect()
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(self.card.context.mem_get_info()?.0 as u64)
    }

    fn memory_for(&self, program: &Program) -> u64 {
        memory::total(&executor::sizes(program, self.card.chip, self.forced)) as u64
    }

    /// By then each kernel fills the card, and a larger model has fusions that a stack lacks.
    fn stack_bytes(&self) -> u64 {
        2 << 30
    }

    fn options(&self, operands: Dtype) -> Options {
        Options { for_card: true, ..Options::new(operands) }
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn variants(&self) -> Vec<Box<dyn Device>> {
        let open = if self.forced.tile.is_none() { 0..TILES.len() } else { 0..0 };
        let held_to = |tile| Self {
            card: self.card.clone(),
            forced: Forced { tile: Some(tile), ..self.forced },
        };
        open.map(|tile| Box::new(held_to(tile)) as Box<dyn Device>).collect()
    }

    fn load(&self, program: &Program) -> Result<Box<dyn Executor>> {
        Ok(Box::new(CudaExecutor::new(&self.card, program, self.forced)?))
    }
}
