//! Runs plans on the processor's cores.
//!
//! A kernel is cut into tasks that write disjoint parts of its outputs, and threads take them in
//! any order. The order of every sum follows from the shapes alone, so the number of threads never
//! changes a bit of a result.

mod adam;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub mod amx;
mod coins;
mod denormals;
mod executor;
mod functions;
mod gemm;
mod halves;
mod instructions;
mod map;
mod memory;
mod norm;
mod pool;
mod prefetch;
mod rows;
mod simd;
mod spread;
pub mod squares;
#[cfg(test)]
mod stand_in_squares;
#[cfg(test)]
mod tests;
mod throttle;
mod update;

pub use functions::apply;
pub use halves::widen_f16;
pub use instructions::InstructionSet;
pub use prefetch::prefetch;
pub use simd::with_widest_vectors;

use crate::error::usage;
use crate::plan::{Device, Dtype, Executor, Program};
use anyhow::{Result, ensure};
use executor::CpuExecutor;
use gemm::Routines;
use std::thread::available_parallelism;
use sysinfo::{CpuRefreshKind, System};

/// Those that the process may use.
pub fn cores() -> usize {
    available_parallelism().map_or(1, usize::from)
}

/// Opens the processor with this many threads, or with one for each core.
pub fn open(threads: Option<usize>) -> Result<Box<dyn Device>> {
    let threads = match threads {
        Some(0) => usage!("the number of threads must be at least 1"),
        Some(threads) => threads,
        None => cores(),
    };
    Ok(Box::new(Cpu { threads, set: InstructionSet::requested()? }))
}

struct Cpu {
    threads: usize,
    /// The instructions of its products.
    set: InstructionSet,
}

impl Device for Cpu {
    fn id(&self) -> String {
        "cpu".into()
    }

    fn description(&self) -> String {
        let mut system = System::new();
        system.refresh_cpu_list(CpuRefreshKind::nothing());
        let brand = system.cpus().first().map(|cpu| cpu.brand().trim());
        let name = brand.filter(|brand| !brand.is_empty()).unwrap_or(std::env::consts::ARCH);
        let plural = if self.threads == 1 { "" } else { "s" };
        format!("{name}, {}, {} thread{plural}", self.set.name(), self.threads)
    }

    fn operand_types(&self) -> Vec<Dtype> {
        match self.set.is_faster_in_bf16(instructions::is_intel()) {
            true => vec![Dtype::Bf16, Dtype::F32],
            false => vec![Dtype::F32, Dtype::Bf16],
        }
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(memory::free_bytes())
    }

    fn load(&self, program: &Program) -> Result<Box<dyn Executor>> {
        ensure!(!program.for_card, "the CPU cannot run a program that was compiled for a card");
        ensure!(program.operands != Dtype::F16, "the CPU does not run f16: use bf16 or f32");
        let routines = Routines::new(self.set, program.operands);
        Ok(Box::new(CpuExecutor::new(program, self.threads, routines)?))
    }
}
