//! Runs a plan on a CUDA card.

mod card;
mod executor;
mod feeder;
mod gemm;
mod launch;
mod memory;
mod prepare;
mod signatures;
mod tuning;

pub use card::count;
pub use signatures::FATBIN;

use crate::plan::{Device, Dtype, Executor, Program};
use anyhow::Result;
use card::Card;
use executor::CudaExecutor;
use tuning::Tuner;

/// The architectures that this build holds kernels for: 80 is sm_80.
pub fn architectures() -> &'static [u32] {
    signatures::ARCHITECTURES
}

pub fn open(ordinal: usize) -> Result<Box<dyn Device>> {
    Ok(Box::new(Cuda { card: Card::open(ordinal)?, tile: None }))
}

/// For tests: every product takes the tile of this rank by size, or the largest that suits it.
pub fn open_with_tile(ordinal: usize, rank: usize) -> Result<Box<dyn Device>> {
    Ok(Box::new(Cuda { card: Card::open(ordinal)?, tile: Some(rank) }))
}

struct Cuda {
    card: Card,
    tile: Option<usize>,
}

impl Device for Cuda {
    fn id(&self) -> String {
        format!("cuda:{}", self.card.context.ordinal())
    }

    fn description(&self) -> String {
        format!("{}, sm_{}", self.card.name, self.card.architecture)
    }

    fn operand_types(&self) -> Vec<Dtype> {
        let bf16 = self.card.has_mma().then_some(Dtype::Bf16);
        bf16.into_iter().chain([Dtype::F16, Dtype::F32]).collect()
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(self.card.context.mem_get_info()?.0 as u64)
    }

    fn load(&self, program: &Program) -> Result<Box<dyn Executor>> {
        let card = &self.card;
        let mut tuner = Tuner::open(card);
        let executor = CudaExecutor::new(card, program, &mut |problem| match self.tile {
            None => tuner.choose(card, problem),
            Some(rank) => {
                let tiles = problem.tiles(card);
                Ok(tiles[rank.min(tiles.len() - 1)])
            }
        })?;
        Ok(Box::new(executor))
    }
}
