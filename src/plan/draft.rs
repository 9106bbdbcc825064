//! A plan while the passes work on it. Each buffer has one writer, which precedes its readers.

use super::{Buffer, BufferId, Dtype, Gemm, Kernel, Place, Update, View};
use crate::graph::Shape;
use std::collections::{BTreeMap, HashSet};

/// The buffers of a whole program.
#[derive(Default)]
pub(super) struct Buffers {
    pub all: Vec<Buffer>,
    pub states: BTreeMap<String, View>,
}

impl Buffers {
    pub fn add(&mut self, shape: Shape, dtype: Dtype, place: Place) -> View {
        self.all.push(Buffer { elements: shape.elements(), dtype, place });
        View { buffer: BufferId(self.all.len() - 1), shape }
    }

    /// Its offset is settled last.
    pub fn temporary(&mut self, shape: Shape) -> View {
        self.add(shape, Dtype::F32, Place::Arena(0))
    }
}

#[derive(Default)]
pub(super) struct Draft {
    pub kernels: Vec<Kernel>,
    /// Updates that have yet to be placed after all other kernels.
    pub updates: Vec<(Update, View)>,
    pub guard: Option<View>,
    /// The models whose states it changes. Sizes are judged for each, so that a member of a stack is
    /// fused and rounded as it would be alone.
    pub members: usize,
    pub inputs: BTreeMap<String, View>,
    pub outputs: BTreeMap<String, View>,
    pub feed_len: usize,
}

impl Draft {
    pub fn writer(&self, buffer: BufferId) -> Option<usize> {
        self.kernels.iter().position(|kernel| kernel.writes().iter().any(|v| v.buffer == buffer))
    }

    pub fn readers(&self, buffer: BufferId) -> Vec<usize> {
        (0..self.kernels.len()).filter(|&i| self.kernels[i].reads_buffer(buffer)).collect()
    }

    fn results(&self) -> impl Iterator<Item = BufferId> {
        let values = self.updates.iter().map(|(_, value)| value);
        self.outputs.values().chain(values).map(|view| view.buffer)
    }

    /// Whether the host or an update needs it.
    pub fn is_result(&self, buffer: BufferId) -> bool {
        self.results().any(|result| result == buffer)
    }

    /// The kernel that reads it, if nothing else needs it.
    pub fn only_reader(&self, buffer: BufferId) -> Option<usize> {
        match self.readers(buffer)[..] {
            [reader] if !self.is_result(buffer) => Some(reader),
            _ => None,
        }
    }

    pub fn has_one_reader(&self, buffer: BufferId) -> bool {
        self.only_reader(buffer).is_some()
    }

    /// The product at `index` and its result, if its epilogue has room for more.
    pub fn open_gemm(&self, index: usize) -> Option<(&Gemm, View)> {
        match &self.kernels[index] {
            Kernel::Gemm(gemm)
                if gemm.tail.is_none()
                    && gemm.stacked.column_dots.is_none()
                    && !gemm.product.symmetric =>
            {
                Some((gemm, gemm.output?))
            }
            _ => None,
        }
    }

    /// Whether computing `buffer` takes a result of the kernel at `index`.
    pub fn needs(&self, buffer: BufferId, index: usize) -> bool {
        let (mut pending, mut seen) = (vec![buffer], HashSet::new());
        while let Some(buffer) = pending.pop() {
            if let Some(writer) = self.writer(buffer).filter(|&writer| seen.insert(writer)) {
                pending.extend(self.kernels[writer].reads().iter().map(|view| view.buffer));
            }
        }
        seen.contains(&index)
    }

    /// Puts off each kernel until its inputs are written, after a pass has given it new ones.
    pub fn restore_order(&mut self) {
        let mut waiting = std::mem::take(&mut self.kernels);
        while !waiting.is_empty() {
            let unwritten: HashSet<_> =
                waiting.iter().flat_map(Kernel::writes).map(|v| v.buffer).collect();
            let is_ready =
                |kernel: &Kernel| kernel.reads().iter().all(|v| !unwritten.contains(&v.buffer));
            let next = waiting.iter().position(is_ready).expect("no kernel needs its own result");
            self.kernels.push(waiting.remove(next));
        }
    }

    pub fn drop_unused_kernels(&mut self) {
        let mut needed: HashSet<BufferId> = self.results().collect();
        self.kernels.reverse();
        self.kernels.retain(|kernel| {
            let used = kernel.writes().iter().any(|view| needed.contains(&view.buffer));
            if used {
                needed.extend(kernel.reads().iter().map(|view| view.buffer));
            }
            used
        });
        self.kernels.reverse();
    }
}
