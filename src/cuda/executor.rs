//! A loaded program: each plan is one graph.

use super::addresses::{Addresses, Scratch};
use super::card::{Card, Chip};
use super::feeder::{self, Feeder};
use super::graph::Graph;
use super::launch::time_each;
use super::memory::{self, Memory};
use super::prepare::{Forced, Instruction, Preparer};
use super::{reader, tuning};
use crate::graph::Shape;
use crate::plan::{Buffer, BufferId, Dtype, Executor, Gather, Program, Reading, View};
use anyhow::{Context, Result, ensure};
use half::{bf16, f16};

/// The host gets no further ahead than runs that move this many bytes: tens of milliseconds' work.
/// So it still looks at the loss often, and stops soon when it is told to.
const BYTES_AHEAD: u64 = 20_000_000_000;

struct LoadedPlan {
    instructions: Vec<Instruction>,
    /// Absent for a plan with nothing to do.
    graph: Option<Graph>,
    most_ahead: usize,
}

pub struct CudaExecutor {
    /// It is dropped first, and then waits for the work that uses the rest.
    memory: Memory,
    plans: Vec<LoadedPlan>,
    program: Program,
    addresses: Addresses,
    feeder: Feeder,
    card: Card,
}

/// What each plan would launch, with made-up addresses, and the sizes of the scratch memory.
pub fn rehearse(
    program: &Program,
    chip: Chip,
    forced: Forced,
) -> (Vec<Vec<Instruction>>, [usize; 3]) {
    let addresses = Addresses(program.buffers.iter().map(|buffer| (*buffer, 0)).collect());
    let mut preparer =
        Preparer { chip, forced, addresses: &addresses, scratch: Scratch::default() };
    (preparer.prepare_all(program), preparer.scratch.sizes())
}

/// The bytes of all that an executor allocates: the scratch memory, the feeder's ring, and the program's regions.
pub fn sizes(program: &Program, chip: Chip, forced: Forced) -> Vec<usize> {
    let (_, scratch) = rehearse(program, chip, forced);
    [&scratch[..], &[feeder::ring_bytes(program)], &memory::regions(program)].concat()
}

impl CudaExecutor {
    pub fn new(card: &Card, program: &Program, forced: Forced) -> Result<Self> {
        ensure!(program.for_card, "a card needs a program that was compiled with its own options");
        program.verify()?;
        let mut memory = Memory::new(card)?;
        let starts = memory.allocate_all(&sizes(program, card.chip, forced), program.isolated)?;
        let [parts, tickets, rules, ring, ref regions @ ..] = starts[..] else {
            unreachable!("`sizes` lists these")
        };
        let addresses = memory::addresses(program, regions);
        let scratch = Scratch::at([parts, tickets, rules]);
        let mut preparer = Preparer { chip: card.chip, forced, addresses: &addresses, scratch };
        let mut instructions = preparer.prepare_all(program);
        tuning::choose_tiles(card, &mut memory, &mut instructions)?;
        if !preparer.scratch.rules.is_empty() {
            memory.copy_in(rules, &preparer.scratch.rules)?;
        }
        let mut plans = Vec::new();
        for (plan, instructions) in program.plans.iter().zip(instructions) {
            let graph = (!instructions.is_empty())
                .then(|| Graph::new(card, &instructions, &program.predecessors(plan)))
                .transpose()
                .context("building a CUDA graph")?;
            let bytes: u64 = plan.kernels.iter().map(|kernel| kernel.bytes(program)).sum();
            let most_ahead = ((BYTES_AHEAD / bytes.max(1)) as usize).clamp(4, feeder::MOST_AHEAD);
            plans.push(LoadedPlan { instructions, graph, most_ahead });
        }
        Ok(Self {
            plans,
            program: program.clone(),
            addresses,
            feeder: Feeder::new(card, &memory, program, ring, regions[1])?,
            memory,
            card: card.clone(),
        })
    }

    fn send(&mut self, plan: usize, feed: &[f32]) -> Result<()> {
        let wanted = self.program.plans[plan].feed_len;
        ensure!(feed.len() == wanted, "fed {} values, not {wanted}", feed.len());
        let most_ahead = self.plans[plan].most_ahead;
        self.feeder.send((&self.card, &self.memory.stream), &self.program, feed, most_ahead)
    }

    fn whole(&self, buffer: BufferId, values: usize) -> Result<(Buffer, u64)> {
        let elements = self.program.buffers[buffer.0].elements;
        ensure!(values == elements, "{values} values for a buffer of {elements}");
        Ok(self.addresses.0[buffer.0])
    }
}

impl Executor for CudaExecutor {
    fn write(&mut self, id: BufferId, values: &[f32]) -> Result<()> {
        let (buffer, address) = self.whole(id, values.len())?;
        let narrowed = |round: fn(f32) -> u16| values.iter().map(|&x| round(x)).collect::<Vec<_>>();
        match buffer.dtype {
            Dtype::F32 => self.memory.copy_in(address, values),
            Dtype::Bf16 => self.memory.copy_in(address, &narrowed(|x| bf16::from_f32(x).to_bits())),
            Dtype::F16 => self.memory.copy_in(address, &narrowed(|x| f16::from_f32(x).to_bits())),
        }
    }

    fn read(&mut self, id: BufferId, values: &mut [f32]) -> Result<()> {
        let placed = self.whole(id, values.len())?;
        values.copy_from_slice(&reader::start(&self.card, &self.memory.stream, &[placed])?()?[0]);
        Ok(())
    }

    fn read_later(&mut self, views: &[View]) -> Result<Reading> {
        let buffers = views.iter().map(|view| self.whole(view.buffer, view.shape.elements()));
        reader::start(&self.card, &self.memory.stream, &buffers.collect::<Result<Vec<_>>>()?)
    }

    fn keep_table(
        &mut self,
        shape: Shape,
        fill: &mut dyn FnMut(usize, &mut [f32]),
    ) -> Result<Option<usize>> {
        self.feeder.keep_table(&mut self.memory, shape, fill)
    }

    fn gather(&mut self, gathers: &[Gather]) {
        self.feeder.gathers = gathers.to_vec();
    }

    fn run(&mut self, plan: usize, feed: &[f32]) -> Result<()> {
        self.send(plan, feed)?;
        self.plans[plan].graph.iter().try_for_each(|graph| graph.launch(&self.memory.stream))
    }

    fn time(&mut self, plan: usize, feed: &[f32]) -> Result<Vec<f64>> {
        self.send(plan, feed)?;
        let groups: Vec<_> =
            self.plans[plan].instructions.iter().map(|i| &i.launches[..]).collect();
        time_each(&groups, &self.card, &self.memory.stream)
    }
}
