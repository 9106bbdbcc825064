//! A plan as one CUDA graph, in which kernels that do not need each other are parallel branches.

use super::card::Card;
use super::prepare::Instruction;
use anyhow::Result;
use cudarc::driver::sys::{self, CUgraph, CUgraphExec, CUgraphNode};
use cudarc::driver::{CudaContext, CudaStream, result};
use std::ptr::null_mut;
use std::sync::Arc;

pub struct Graph {
    context: Arc<CudaContext>,
    recipe: CUgraph,
    executable: CUgraphExec,
}

impl Graph {
    /// `after` holds, for each instruction, the earlier ones that it must follow.
    pub fn new(card: &Card, instructions: &[Instruction], after: &[Vec<usize>]) -> Result<Self> {
        card.context.bind_to_thread()?;
        let mut graph =
            Self { context: card.context.clone(), recipe: null_mut(), executable: null_mut() };
        // SAFETY: the pointer is valid.
        unsafe { sys::cuGraphCreate(&mut graph.recipe, 0) }.result()?;
        let mut last_nodes: Vec<CUgraphNode> = Vec::new();
        for (instruction, after) in instructions.iter().zip(after) {
            let mut before: Vec<_> = after.iter().map(|&earlier| last_nodes[earlier]).collect();
            for launch in &instruction.launches {
                let mut node = null_mut();
                let first = if before.is_empty() { std::ptr::null() } else { before.as_ptr() };
                // SAFETY: the nodes are this graph's, and the driver copies the parameters. The
                // executor that owns the graph also owns the memory that they point to.
                launch.with_node(card, |kernel| unsafe {
                    sys::cuGraphAddKernelNode_v2(
                        &mut node,
                        graph.recipe,
                        first,
                        before.len(),
                        kernel,
                    )
                    .result()
                })?;
                before = vec![node];
            }
            last_nodes.push(before[0]);
        }
        // SAFETY: the graph is whole, and the pointer is valid.
        unsafe { sys::cuGraphInstantiateWithFlags(&mut graph.executable, graph.recipe, 0) }
            .result()?;
        Ok(graph)
    }

    pub fn launch(&self, stream: &CudaStream) -> Result<()> {
        self.context.bind_to_thread()?;
        // SAFETY: it was instantiated in the stream's context.
        Ok(unsafe { result::graph::launch(self.executable, stream.cu_stream()) }?)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // A failure here follows one that has been reported already.
        self.context.bind_to_thread().ok();
        // SAFETY: nothing else holds these handles, and the driver lets a running graph finish.
        unsafe {
            if !self.executable.is_null() {
                result::graph::exec_destroy(self.executable).ok();
            }
            if !self.recipe.is_null() {
                result::graph::destroy(self.recipe).ok();
            }
        }
    }
}
