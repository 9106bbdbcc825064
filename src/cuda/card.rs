//! Opens a card, and says what to do when it cannot be used.

use super::signatures::{ARCHITECTURES, FATBIN};
use anyhow::{Context, Result, anyhow, bail, ensure};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, CudaModule, DriverError};
use cudarc::nvrtc::Ptx;
use std::sync::Arc;

/// CUDA 12.0, which came with driver 525.
const OLDEST_DRIVER: i32 = 12_000;

#[derive(Clone)]
pub struct Card {
    pub context: Arc<CudaContext>,
    pub module: Arc<CudaModule>,
    pub name: String,
    /// 80 is sm_80.
    pub architecture: u32,
    pub multiprocessors: usize,
    /// The most that one block may have.
    pub shared_bytes: usize,
}

/// The number of cards, or why none can be used.
pub fn count() -> Result<usize> {
    ensure!(
        !ARCHITECTURES.is_empty(),
        "this build has no CUDA kernels, because nvcc was not found: install CUDA 12's nvcc, \
         put it on PATH or name it in NVCC, and build again"
    );
    // SAFETY: this only tries to load the driver's library.
    ensure!(
        unsafe { sys::is_culib_present() },
        "no NVIDIA driver (libcuda.so) was found: install driver 525 or later, \
         or start the container with `--gpus all`"
    );
    let mut version = 0;
    // SAFETY: the pointer is valid, and this call needs no initialised driver.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    ensure!(
        version >= OLDEST_DRIVER,
        "the NVIDIA driver supports CUDA {}.{} and 12.0 is needed: install driver 525 or later",
        version / 1000,
        version % 1000 / 10
    );
    match CudaContext::device_count() {
        Ok(0) | Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => {
            bail!("the NVIDIA driver sees no card: check `nvidia-smi` and CUDA_VISIBLE_DEVICES")
        }
        Ok(count) => Ok(count.try_into()?),
        Err(error) => bail!("the NVIDIA driver did not start ({error}): check `nvidia-smi`"),
    }
}

impl Card {
    pub fn open(ordinal: usize) -> Result<Self> {
        let cards = count()?;
        ensure!(ordinal < cards, "there is no cuda:{ordinal}; the last is cuda:{}", cards - 1);
        let context =
            CudaContext::new(ordinal).with_context(|| format!("opening cuda:{ordinal}"))?;
        // SAFETY: nothing is allocated yet, and the executor orders its two streams itself.
        // cudarc's own events could not be waited for inside a capture.
        unsafe { context.disable_event_tracking() };
        let name = context.name()?;
        let (major, minor) = context.compute_capability()?;
        let architecture = u32::try_from(major * 10 + minor)?;
        let oldest = ARCHITECTURES[0];
        ensure!(
            architecture >= oldest,
            "{name} is sm_{architecture}, and this build starts at sm_{oldest}: {}",
            if architecture < 70 { "use --device cpu" } else { "build with CUDA 12's nvcc" }
        );
        let module = context.load_module(Ptx::from_binary(FATBIN.to_vec())).map_err(|error| {
            anyhow!("the driver cannot load the kernels for {name} ({error}): update the driver")
        })?;
        let attribute = |which| Ok::<_, anyhow::Error>(usize::try_from(context.attribute(which)?)?);
        Ok(Self {
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: attribute(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
            context,
            module,
            name,
            architecture,
        })
    }

    /// Whether the kernels that it runs use mma.sync and cp.async, and not WMMA.
    pub fn has_mma(&self) -> bool {
        self.architecture >= 80
    }
}
