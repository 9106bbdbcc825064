//! Runs the passes that turn steps into a program.

use super::draft::{Buffers, Draft};
use super::{Buffer, BufferId, Dtype, Place, Plan, Program, View};
use super::{arena, epilogues, lower, merge_maps, padding, precision, products, stacks};
use crate::graph::Step;
use std::collections::{BTreeMap, HashMap, HashSet};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub operands: Dtype,
    /// Off, every primitive op is a kernel of its own.
    pub fuse: bool,
    /// Off, every buffer is its own allocation, so that a checker sees an overrun.
    pub share_memory: bool,
    /// Plans for a card: operands have padded rows, and small temporaries share no memory, so that
    /// independent kernels can run at once.
    pub for_card: bool,
    /// From this many elements on, a card's 16-bit products take over the passes over a stack.
    pub large_stack: usize,
}

impl Options {
    /// For the CPU. [`Device::options`](super::Device::options) gives those of any device.
    pub fn new(operands: Dtype) -> Self {
        Self { operands, fuse: true, share_memory: true, for_card: false, large_stack: 1 << 20 }
    }
}

/// A program, and where its named values are.
pub struct Compiled {
    pub program: Program,
    pub states: BTreeMap<String, View>,
    pub(super) state_copies: HashMap<BufferId, BufferId>,
    /// For each plan.
    pub inputs: Vec<BTreeMap<String, View>>,
    pub outputs: Vec<BTreeMap<String, View>>,
}

/// Makes one plan of each step. States of the same name are the same state.
pub fn compile(steps: &[Step], options: Options) -> Compiled {
    let mut buffers = Buffers::default();
    let mut drafts: Vec<Draft> = steps.iter().map(|s| draft(s, &mut buffers, options)).collect();
    let state_copies = match options.operands {
        Dtype::F32 => HashMap::new(),
        narrow => precision::narrow(&mut drafts, &mut buffers, narrow),
    };
    if options.for_card {
        drafts.iter_mut().for_each(|draft| padding::pad_operands(draft, &mut buffers));
    }
    let arena_bytes = place_temporaries(&drafts, &mut buffers.all, options);
    let (mut plans, mut inputs, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
    for draft in drafts {
        plans.push(Plan { kernels: draft.kernels, feed_len: draft.feed_len });
        inputs.push(draft.inputs);
        outputs.push(draft.outputs);
    }
    let program = Program {
        operands: options.operands,
        for_card: options.for_card,
        isolated: !options.share_memory,
        buffers: buffers.all,
        arena_bytes,
        plans,
    };
    if cfg!(debug_assertions) {
        program.verify().expect("the passes made a sound program");
    }
    Compiled { program, states: buffers.states, state_copies, inputs, outputs }
}

fn draft(step: &Step, buffers: &mut Buffers, options: Options) -> Draft {
    let fuse = options.fuse;
    let mut draft = lower::lower(step, buffers, fuse);
    draft.drop_unused_kernels();
    if fuse {
        epilogues::absorb_linear_maps(&mut draft);
        products::drop_unread_columns(&mut draft, buffers);
        products::join_added_products(&mut draft, buffers);
        merge_maps::merge_maps(&mut draft, options.for_card);
        if options.for_card && options.operands != Dtype::F32 {
            stacks::fuse(&mut draft, buffers, options.large_stack);
        }
        epilogues::absorb_tails(&mut draft, buffers);
    }
    epilogues::place_updates(&mut draft, fuse);
    draft
}

/// Returns the size of the arena.
fn place_temporaries(drafts: &[Draft], buffers: &mut [Buffer], options: Options) -> usize {
    let used: HashSet<_> =
        drafts.iter().flat_map(|d| arena::lifetimes(d, buffers).into_keys()).collect();
    for (index, buffer) in buffers.iter_mut().enumerate() {
        if matches!(buffer.place, Place::Arena(_)) {
            match used.contains(&BufferId(index)) {
                // It was fused away, and stays only so that the other buffers keep their ids.
                false => buffer.elements = 1,
                true if !options.share_memory => buffer.place = Place::Own,
                true => {}
            }
        }
    }
    let needed =
        drafts.iter().map(|draft| arena::assign_offsets(draft, buffers, options.for_card)).max();
    needed.unwrap_or(0).max(super::ALIGNMENT)
}

impl Program {
    /// What a device must allocate for it.
    pub fn bytes(&self) -> u64 {
        let own =
            self.buffers.iter().filter(|buffer| buffer.place == Place::Own).map(Buffer::bytes);
        let feeds = self.plans.iter().map(|plan| plan.feed_len * Dtype::F32.bytes());
        own.chain(feeds).chain([self.arena_bytes]).map(|bytes| bytes as u64).sum()
    }
}
