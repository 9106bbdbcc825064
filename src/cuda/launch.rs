//! One launch of a kernel, with its parameters checked against its signature.

use super::signatures::{BLOCK, Entry};
use anyhow::{Context, Result};
use cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaModule, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg};
use std::sync::Arc;

#[derive(Clone, Copy)]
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

type Start = dyn Fn(&CudaStream) -> Result<()>;

pub struct Launch(Box<Start>);

impl Launch {
    pub fn new<P: DeviceRepr + 'static>(
        module: &Arc<CudaModule>,
        entry: Entry<P>,
        grid: Grid,
        parameters: P,
    ) -> Result<Self> {
        const { assert!(size_of::<P>() <= 4096, "CUDA 12.0 allows 4 KB of parameters") };
        let name = entry.name;
        let function = module.load_function(name).with_context(|| format!("loading {name}"))?;
        if grid.shared_bytes > 0 {
            let bytes = grid.shared_bytes.try_into()?;
            function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes)?;
        }
        let config = LaunchConfig {
            grid_dim: (grid.blocks.0.try_into()?, grid.blocks.1.try_into()?, 1),
            block_dim: (grid.threads.try_into()?, 1, 1),
            shared_mem_bytes: grid.shared_bytes.try_into()?,
        };
        Ok(Self(Box::new(move |stream| {
            // SAFETY: `P` is the kernel's one parameter, and the executor that owns this launch
            // also owns the memory that it points to.
            unsafe { stream.launch_builder(&function).arg(&parameters).launch(config) }
                .with_context(|| format!("launching {name}"))?;
            Ok(())
        })))
    }

    pub fn start(&self, stream: &CudaStream) -> Result<()> {
        (self.0)(stream)
    }

    /// Runs the launches in order, and returns the seconds that each took on the card.
    pub fn time_each(launches: &[Self], stream: &CudaStream) -> Result<Vec<f64>> {
        let event = |_| stream.context().new_event(Some(CU_EVENT_DEFAULT));
        let marks = (0..=launches.len()).map(event).collect::<Result<Vec<_>, _>>()?;
        marks[0].record(stream)?;
        for (launch, mark) in launches.iter().zip(&marks[1..]) {
            launch.start(stream)?;
            mark.record(stream)?;
        }
        stream.synchronize()?;
        marks.windows(2).map(|pair| Ok(f64::from(pair[0].elapsed_ms(&pair[1])?) / 1e3)).collect()
    }
}
