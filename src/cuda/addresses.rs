//! Where a program's buffers and scratch memory are on the card, as kernels' parameters point to them.

use super::signatures as abi;
use crate::graph::{Rule, Shape};
use crate::plan::{ALIGNMENT, Buffer, BufferId, Dtype, Update, View};
use bytemuck::Zeroable;

/// Each buffer with its address.
pub struct Addresses(pub Vec<(Buffer, u64)>);

impl Addresses {
    /// 0 for a buffer that is absent.
    pub fn address(&self, buffer: Option<BufferId>) -> u64 {
        buffer.map_or(0, |buffer| self.0[buffer.0].1)
    }

    pub fn dtype(&self, view: View) -> Dtype {
        self.0[view.buffer.0].0.dtype
    }

    /// How a compiled form would have to know it.
    pub fn storage(&self, view: Option<View>) -> abi::Storage {
        match view.map(|view| (self.dtype(view), view.shape.cols)) {
            None => abi::Storage::Absent,
            Some((_, 1)) => abi::Storage::Lone,
            Some((Dtype::F32, _)) => abi::Storage::Wide,
            Some(_) => abi::Storage::Narrow,
        }
    }

    pub fn array(&self, view: View) -> abi::Array {
        self.array_of(view.buffer)
    }

    fn array_of(&self, buffer: BufferId) -> abi::Array {
        let (Buffer { dtype, .. }, data) = self.0[buffer.0];
        abi::Array { data, r#type: type_of(dtype) }
    }

    pub fn spread(&self, view: View, domain: Shape) -> abi::Spread {
        let run = abi::Divisor::new(domain.rows / view.shape.rows);
        abi::Spread { values: self.array(view), run, cols: view.shape.cols as i32 }
    }

    pub fn update(&self, update: &Update) -> abi::Update {
        let (rule, keep, take) = match update.rule {
            Rule::Blend { keep, take } => (abi::Rule::Blend, keep as f32, take as f32),
            Rule::Sgd => (abi::Rule::Sgd, 0.0, 0.0),
            Rule::Adam => (abi::Rule::Adam, 0.0, 0.0),
        };
        abi::Update {
            rule,
            keep,
            take,
            state: self.array(update.state),
            copy: update.copy.map_or(Zeroable::zeroed(), |copy| self.array_of(copy)),
            first_moment: self.address(update.moments.first().copied()),
            second_moment: self.address(update.moments.get(1).copied()),
            rates: self.address(update.rates),
            guards: update.guards.map(|guard| self.address(guard)),
            member_matrices: abi::Divisor::new(1),
        }
    }
}

pub fn type_of(dtype: Dtype) -> abi::Type {
    match dtype {
        Dtype::F32 => abi::Type::F32,
        Dtype::Bf16 => abi::Type::Bf16,
        Dtype::F16 => abi::Type::F16,
    }
}

/// Hands out the memory that launches need besides the program's buffers. Launches of one plan may
/// run at once, so each gets its own. Plans take turns, so they all use the same.
#[derive(Default)]
pub struct Scratch {
    parts: Region,
    /// Kept apart from the parts, since a ticket counter must be 0 whenever its launch starts.
    tickets: Region,
    rules_start: u64,
    /// What the update kernel reads, to be copied to the card once.
    pub rules: Vec<abi::Update>,
}

#[derive(Default)]
struct Region {
    start: u64,
    used: usize,
    most: usize,
}

impl Region {
    fn take(&mut self, bytes: usize) -> u64 {
        let address = self.start + self.used as u64;
        self.used += bytes.next_multiple_of(ALIGNMENT);
        self.most = self.most.max(self.used);
        address
    }
}

impl Scratch {
    /// `starts` are the addresses of regions with the [`Scratch::sizes`] of an earlier pass.
    pub fn at(starts: [u64; 3]) -> Self {
        let [parts, tickets, _] = starts.map(|start| Region { start, used: 0, most: 0 });
        Self { parts, tickets, rules_start: starts[2], rules: Vec::new() }
    }

    /// The bytes of the parts, the tickets and the rules.
    pub fn sizes(&self) -> [usize; 3] {
        [self.parts.most, self.tickets.most, size_of_val(&self.rules[..])]
    }

    pub fn start_plan(&mut self) {
        (self.parts.used, self.tickets.used) = (0, 0);
    }

    pub fn floats(&mut self, count: usize) -> u64 {
        self.parts.take(count * size_of::<f32>())
    }

    pub fn tickets(&mut self, count: usize) -> u64 {
        self.tickets.take(count * size_of::<u32>())
    }

    pub fn keep_rules(&mut self, rules: &[abi::Update]) -> u64 {
        let address = self.rules_start + size_of_val(&self.rules[..]) as u64;
        self.rules.extend(rules);
        address
    }
}
