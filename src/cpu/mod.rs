//! Runs plans on the processor's cores.
//!
//! A kernel is cut into tasks that write disjoint parts of its outputs, and threads take them in
//! any order. The order of every sum follows from the shapes alone, so the number of threads never
//! changes a bit of a result.

// Only the AVX-512 route packs and prefetches.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

mod denormals;
mod executor;
mod functions;
mod gemm;
mod map;
mod memory;
mod norm;
mod pool;
mod rows;
mod simd;
mod spread;
#[cfg(test)]
mod tests;
mod update;

use crate::error::usage;
use crate::plan::{Device, Dtype, Executor, Program};
use anyhow::{Result, ensure};
use executor::CpuExecutor;
use gemm::Route;
use std::thread::available_parallelism;
use sysinfo::{CpuRefreshKind, System};

/// Opens the processor with this many threads, or with one for each core that the process may use.
pub fn open(threads: Option<usize>) -> Result<Box<dyn Device>> {
    let threads = match threads {
        Some(0) => usage!("the number of threads must be at least 1"),
        Some(threads) => threads,
        None => available_parallelism().map_or(1, usize::from),
    };
    Ok(Box::new(Cpu { threads, route: Route::fastest_for }))
}

struct Cpu {
    threads: usize,
    route: fn(Dtype) -> Route,
}

impl Cpu {
    fn has_bf16(&self) -> bool {
        (self.route)(Dtype::Bf16).favours_bf16()
    }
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
        let instructions = if self.has_bf16() { "AVX-512 BF16" } else { simd::instruction_set() };
        let plural = if self.threads == 1 { "" } else { "s" };
        format!("{name}, {instructions}, {} thread{plural}", self.threads)
    }

    fn operand_types(&self) -> Vec<Dtype> {
        if self.has_bf16() { vec![Dtype::Bf16, Dtype::F32] } else { vec![Dtype::F32, Dtype::Bf16] }
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(memory::free_bytes())
    }

    fn load(&self, program: &Program) -> Result<Box<dyn Executor>> {
        ensure!(program.operands != Dtype::F16, "the CPU does not run f16: use bf16 or f32");
        let route = (self.route)(program.operands);
        Ok(Box::new(CpuExecutor::new(program, self.threads, route)?))
    }
}
