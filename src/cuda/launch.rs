//! One launch of a kernel, with its parameters checked against its signature.

use super::card::Card;
use super::signatures::{BLOCK, Entry};
use anyhow::{Context, Result};
use cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::sys::{self, CUDA_KERNEL_NODE_PARAMS};
use cudarc::driver::{CudaStream, DeviceRepr, result};
use std::any::Any;
use std::ptr::null_mut;
use std::rc::Rc;

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: (usize, usize),
    pub threads: usize,
    pub shared_bytes: usize,
}

impl Grid {
    pub fn of_blocks(x: usize, y: usize) -> Self {
        Self { blocks: (x.max(1), y), threads: BLOCK, shared_bytes: 0 }
    }

    pub fn of_threads(count: usize) -> Self {
        Self::of_blocks(count.div_ceil(BLOCK), 1)
    }
}

#[derive(Clone)]
pub struct Launch {
    pub name: &'static str,
    pub grid: Grid,
    parameters: Rc<dyn Any>,
}

impl Launch {
    pub(super) fn new<P: DeviceRepr + 'static>(entry: Entry<P>, grid: Grid, parameters: P) -> Self {
        const { assert!(size_of::<P>() <= 4096, "CUDA 12.0 allows 4 KB of parameters") };
        Self { name: entry.name, grid, parameters: Rc::new(parameters) }
    }

    /// Gives `submit` the launch as the driver takes it. Its pointers last until `submit` returns.
    pub(super) fn with_node<T>(
        &self,
        card: &Card,
        submit: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> Result<T, cudarc::driver::DriverError>,
    ) -> Result<T> {
        let Self { name, grid: Grid { blocks, threads, shared_bytes }, .. } = *self;
        card.context.bind_to_thread()?;
        let function =
            card.module.load_function(name).with_context(|| format!("loading {name}"))?;
        // The 48 KiB that a block may have without asking also count what the compiler takes.
        if shared_bytes > 0 {
            let bytes = shared_bytes.try_into()?;
            function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes)?;
        }
        let mut arguments = [Rc::as_ptr(&self.parameters).cast::<std::ffi::c_void>().cast_mut()];
        let node = CUDA_KERNEL_NODE_PARAMS {
            func: function.cu_function(),
            gridDimX: blocks.0.try_into()?,
            gridDimY: blocks.1.try_into()?,
            gridDimZ: 1,
            blockDimX: threads.try_into()?,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: shared_bytes.try_into()?,
            kernelParams: arguments.as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        };
        submit(&node).with_context(|| format!("launching {name}"))
    }

    pub(super) fn start(&self, card: &Card, stream: &CudaStream) -> Result<()> {
        self.with_node(card, |node: &sys::CUDA_KERNEL_NODE_PARAMS| {
            let (blocks, threads) = ((node.gridDimX, node.gridDimY, 1), (node.blockDimX, 1, 1));
            // SAFETY: the one argument has the type that the kernel takes, and the executor that
            // owns this launch also owns the memory that it points to.
            unsafe {
                let (arguments, shared) = (&mut [*node.kernelParams], node.sharedMemBytes);
                result::launch_kernel(
                    node.func,
                    blocks,
                    threads,
                    shared,
                    stream.cu_stream(),
                    arguments,
                )
            }
        })
    }
}

/// Runs the groups of launches in order, and returns the seconds that each took on the card.
pub fn time_each(groups: &[&[Launch]], card: &Card, stream: &CudaStream) -> Result<Vec<f64>> {
    let event = |_| card.context.new_event(Some(CU_EVENT_DEFAULT));
    let marks = (0..=groups.len()).map(event).collect::<Result<Vec<_>, _>>()?;
    marks[0].record(stream)?;
    for (group, mark) in groups.iter().zip(&marks[1..]) {
        group.iter().try_for_each(|launch| launch.start(card, stream))?;
        mark.record(stream)?;
    }
    stream.synchronize()?;
    // SAFETY: both events are alive, and have been reached.
    let between = |pair: &[cudarc::driver::CudaEvent]| unsafe {
        result::event::elapsed(pair[0].cu_event(), pair[1].cu_event())
    };
    marks.windows(2).map(|pair| Ok(f64::from(between(pair)?) / 1e3)).collect()
}
