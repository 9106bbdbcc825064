//! What a back end provides.

use super::{BufferId, Dtype, Options, Program, View};
use crate::graph::Shape;
use anyhow::Result;

pub trait Device: Send + Sync {
    /// As `--device` spells it: `cpu` or `cuda:0`.
    fn id(&self) -> String;

    /// The hardware, for people: `NVIDIA H100 80GB HBM3, sm_90`.
    fn description(&self) -> String;

    /// The operand types that it runs, fastest first. F32 is always among them.
    fn operand_types(&self) -> Vec<Dtype>;

    /// The bytes that a program may still take.
    fn free_memory(&self) -> Result<u64>;

    /// The bytes that it takes to run `program`, scratch memory included.
    fn memory_for(&self, program: &Program) -> u64 {
        program.bytes()
    }

    /// Stacking more models gains nothing once their [`Work::memory`](super::Work::memory) is this large.
    /// On a CPU a stack saves only the kernels' overheads, which leaving the cache soon outweighs.
    fn stack_bytes(&self) -> u64 {
        8 << 20
    }

    /// How programs for it must be compiled.
    fn options(&self, operands: Dtype) -> Options {
        Options::new(operands)
    }

    /// Whether it is reached by copies and waits, which only large batches make up for.
    fn is_remote(&self) -> bool {
        false
    }

    /// Where it picks among several kernels for the same work: itself, held to each in turn. Checks
    /// run on all of these, so that no kernel escapes them.
    fn variants(&self) -> Vec<Box<dyn Device>> {
        Vec::new()
    }

    /// Allocates and prepares everything, so that a run need not.
    fn load(&self, program: &Program) -> Result<Box<dyn Executor>>;
}

/// An input of the next run that is made of rows of a table, and not taken from the feed.
#[derive(Clone, Debug)]
pub struct Gather {
    pub input: View,
    /// As [`Executor::keep_table`] numbered it.
    pub table: usize,
    /// The table's row for each row of the input.
    pub rows: Vec<u32>,
}

pub type RowWriter<'a> = dyn Fn(usize, &mut [f32]) + Sync + 'a;

/// Values on their way to the host. Calling it waits for them.
pub type Reading = Box<dyn FnOnce() -> Result<Vec<Vec<f32>>>>;

/// A loaded program. The same calls give the same bits, whatever the number of threads.
pub trait Executor {
    /// Replaces a whole buffer that is not in the feed, rounding to its type.
    fn write(&mut self, buffer: BufferId, values: &[f32]) -> Result<()>;

    /// Waits for earlier runs, and reads a whole buffer that is not in the feed.
    fn read(&mut self, buffer: BufferId, values: &mut [f32]) -> Result<()>;

    /// Starts a plan after all earlier work. It may return before the plan ends, but has copied
    /// `feed`, which is `feed_len` long, by then.
    fn run(&mut self, plan: usize, feed: &[f32]) -> Result<()>;

    /// Takes whole buffers as earlier runs leave them. Later runs may start before it is waited for.
    fn read_later(&mut self, views: &[View]) -> Result<Reading> {
        let mut all: Vec<_> = views.iter().map(|view| vec![0.0; view.shape.elements()]).collect();
        for (view, values) in views.iter().zip(&mut all) {
            self.read(view.buffer, values)?;
        }
        Ok(Box::new(|| Ok(all)))
    }

    /// Copies a table to the device, and numbers it; `fill` writes the row of a given number. `None`
    /// if it has no room, or no memory of its own.
    fn keep_table(
        &mut self,
        _shape: Shape,
        _fill: &mut dyn FnMut(usize, &mut [f32]),
    ) -> Result<Option<usize>> {
        Ok(None)
    }

    /// Calls `write` with the place and the values of each row, in any threads that it has on the host.
    fn write_rows(&mut self, rows: &mut [f32], width: usize, write: &RowWriter) {
        rows.chunks_mut(width).enumerate().for_each(|(place, row)| write(place, row));
    }

    /// Applies to the next run alone. Only an executor that has kept a table is given any.
    fn gather(&mut self, _gathers: &[Gather]) {}

    /// Lets the host have the memory of the temporaries, outputs among them, until the next run.
    fn release_temporaries(&mut self) {}

    /// Runs a plan to its end, and returns the seconds that each of its kernels took.
    fn time(&mut self, plan: usize, feed: &[f32]) -> Result<Vec<f64>>;
}
