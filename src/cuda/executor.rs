//! A loaded program: each plan is one captured graph.

use super::card::Card;
use super::feeder::Feeder;
use super::gemm::{Problem, Tile};
use super::launch::Launch;
use super::memory::{Memory, longest_feed};
use super::prepare::Preparer;
use crate::plan::{BufferId, Executor, Program};
use anyhow::{Context, Result};
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaStream};
use std::sync::Arc;

pub struct CudaExecutor {
    /// The graph is absent for a plan with nothing to do.
    plans: Vec<(Vec<Launch>, Option<CudaGraph>)>,
    feeder: Feeder,
    memory: Memory,
}

impl CudaExecutor {
    pub fn new(
        card: &Card,
        program: &Program,
        choose_tile: &mut dyn FnMut(&Problem) -> Result<Tile>,
    ) -> Result<Self> {
        let mut memory = Memory::new(card.context.new_stream()?, program)?;
        let feeder = Feeder::new(&mut memory, longest_feed(program))?;
        let mut plans = Vec::new();
        for plan in &program.plans {
            let mut preparer = Preparer { card, memory: &mut memory, choose_tile };
            let launches = plan.kernels.iter().map(|kernel| preparer.prepare(kernel));
            let launches = launches.collect::<Result<Vec<_>>>()?;
            let graph = capture(&launches, &memory.stream).context("capturing a CUDA graph")?;
            plans.push((launches, graph));
        }
        Ok(Self { plans, feeder, memory })
    }
}

fn capture(launches: &[Launch], stream: &Arc<CudaStream>) -> Result<Option<CudaGraph>> {
    if launches.is_empty() {
        return Ok(None);
    }
    // Other threads may be loading programs of their own.
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let started = launches.iter().try_for_each(|launch| launch.start(stream));
    // cudarc cannot pass no flags, and this one does nothing to a graph without allocations.
    let graph = stream
        .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    started?;
    Ok(graph?)
}

impl Executor for CudaExecutor {
    fn write(&mut self, buffer: BufferId, values: &[f32]) -> Result<()> {
        self.memory.write(buffer, values)
    }

    fn read(&mut self, buffer: BufferId, values: &mut [f32]) -> Result<()> {
        self.memory.read(buffer, values)
    }

    fn run(&mut self, plan: usize, feed: &[f32]) -> Result<()> {
        self.feeder.send(&self.memory, feed)?;
        Ok(self.plans[plan].1.iter().try_for_each(CudaGraph::launch)?)
    }

    fn time(&mut self, plan: usize, feed: &[f32]) -> Result<Vec<f64>> {
        self.feeder.send(&self.memory, feed)?;
        Launch::time_each(&self.plans[plan].0, &self.memory.stream)
    }
}

impl Drop for CudaExecutor {
    fn drop(&mut self) {
        // Work in flight uses what is about to be freed. A failure has been reported already.
        self.memory.stream.synchronize().ok();
    }
}
