//! What a back end provides.

use super::{BufferId, Dtype, Program};
use anyhow::Result;

pub trait Device {
    /// As `--device` spells it: `cpu` or `cuda:0`.
    fn id(&self) -> String;

    /// The hardware, for people: `NVIDIA H100 80GB HBM3, sm_90`.
    fn description(&self) -> String;

    /// The operand types that it runs, fastest first. F32 is always among them.
    fn operand_types(&self) -> Vec<Dtype>;

    /// The bytes that a program may still take.
    fn free_memory(&self) -> Result<u64>;

    /// Allocates and prepares everything, so that a run need not.
    fn load(&self, program: &Program) -> Result<Box<dyn Executor>>;
}

/// A loaded program. The same calls give the same bits, whatever the number of threads.
pub trait Executor {
    /// Replaces a whole buffer that is not in the feed, rounding to its type.
    fn write(&mut self, buffer: BufferId, values: &[f32]) -> Result<()>;

    /// Waits for earlier runs, and reads a whole buffer that is not in the feed.
    fn read(&mut self, buffer: BufferId, values: &mut [f32]) -> Result<()>;

    /// Starts a plan after all earlier work. It may return before the plan ends, but has copied
    /// `feed`, which is `feed_len` long, by then.
    fn run(&mut self, plan: usize, feed: &[f32]) -> Result<()>;

    /// Lets the host have the memory of the temporaries, outputs among them, until the next run.
    fn release_temporaries(&mut self) {}

    /// Runs a plan to its end, and returns the seconds that each of its kernels took.
    fn time(&mut self, plan: usize, feed: &[f32]) -> Result<Vec<f64>>;
}
