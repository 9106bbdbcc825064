//! Opens a card, and says what to do when it cannot be used.

use super::pinned::Pool;
use super::signatures::{ARCHITECTURES, FATBIN};
use anyhow::{Context, Result, anyhow, bail, ensure};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, CudaModule, DriverError};
use cudarc::nvrtc::Ptx;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// CUDA 12.0, which came with driver 525.
const OLDEST_DRIVER: i32 = 12_000;

/// What decides how work is divided among a card's blocks.
#[derive(Clone, Copy, Debug)]
pub struct Chip {
    /// 80 is sm_80.
    pub architecture: u32,
    pub multiprocessors: usize,
}

impl Chip {
    /// From Ampere on, cards have bf16 and cp.async.
    pub fn is_ampere_or_later(self) -> bool {
        self.architecture >= 80
    }
}

#[derive(Clone)]
pub struct Card {
    pub context: Arc<CudaContext>,
    pub module: Arc<CudaModule>,
    pub name: String,
    pub chip: Chip,
    pub pinned: Pool,
}

/// Whether the machine has NVIDIA's driver, and so probably a card that its user expects to be used.
/// An empty CUDA_VISIBLE_DEVICES, or -1, is how users ask a program to leave the cards alone.
pub fn is_expected() -> bool {
    let hidden =
        std::env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|v| ["", "-1"].contains(&v.trim()));
    !hidden && has_driver()
}

fn has_driver() -> bool {
    // SAFETY: this only tries to load the driver's library.
    unsafe { sys::is_culib_present() }
}

/// The number of cards, or why none can be used.
pub fn count() -> Result<usize> {
    ensure!(
        !ARCHITECTURES.is_empty(),
        "this build has no CUDA kernels: install CUDA 12's nvcc, put it on PATH or name it in \
         NVCC, and build again"
    );
    ensure!(
        has_driver(),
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
    /// Opening takes longer than most work, so a card stays open until the process ends.
    pub fn open(ordinal: usize) -> Result<Self> {
        static OPEN: Mutex<BTreeMap<usize, (u32, Card)>> = Mutex::new(BTreeMap::new());
        let mut open = OPEN.lock().expect("opening a card does not panic");
        if let Some((process, card)) = open.get(&ordinal) {
            ensure!(
                *process == std::process::id(),
                "this process was forked from one that had opened cuda:{ordinal}, which CUDA does \
                 not allow: start it with `spawn`"
            );
            return Ok(card.clone());
        }
        let card = Self::create(ordinal)?;
        open.insert(ordinal, (std::process::id(), card.clone()));
        Ok(card)
    }

    fn create(ordinal: usize) -> Result<Self> {
        let cards = count()?;
        ensure!(ordinal < cards, "there is no cuda:{ordinal}; the last is cuda:{}", cards - 1);
        let context =
            CudaContext::new(ordinal).with_context(|| format!("opening cuda:{ordinal}"))?;
        // SAFETY: nothing is allocated yet, and the executor orders its two streams itself.
        unsafe { context.disable_event_tracking() };
        let name = context.name()?;
        let (major, minor) = context.compute_capability()?;
        let architecture = u32::try_from(major * 10 + minor)?;
        let oldest = ARCHITECTURES[0];
        ensure!(
            architecture >= oldest,
            "{name} is sm_{architecture}, and this build starts at sm_{oldest}: {}",
            match architecture {
                ..70 => "use --device cpu",
                _ => "build with CUDA 12's nvcc, and with ENGINE_CUDA_ARCHITECTURES unset",
            }
        );
        let module = context.load_module(Ptx::from_binary(FATBIN.to_vec())).map_err(|error| {
            let remedy = match error.0 {
                CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => format!(
                    "this build has no machine code for sm_{architecture}, and the driver is older \
                     than the nvcc that made it. Update the driver, or build for sm_{architecture}"
                ),
                CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU => {
                    format!("build for sm_{architecture}, with ENGINE_CUDA_ARCHITECTURES unset")
                }
                CUresult::CUDA_ERROR_OUT_OF_MEMORY => "its memory is full: see `nvidia-smi`".into(),
                _ => "update the driver".into(),
            };
            anyhow!("the driver cannot load the kernels for {name} ({error}): {remedy}")
        })?;
        // A narrowed build's PTX may load and yet be for a generation that lacks what the host will ask.
        let kind = |sm: u32| sm.min(80);
        ensure!(
            ARCHITECTURES
                .iter()
                .any(|&sm| kind(sm) == kind(architecture) || (sm, architecture) == (70, 72)),
            "{name} is sm_{architecture}: build for it, with ENGINE_CUDA_ARCHITECTURES unset"
        );
        let multiprocessors =
            context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?.try_into()?;
        let (chip, pinned) = (Chip { architecture, multiprocessors }, Pool::new(&context));
        Ok(Self { context, module, name, chip, pinned })
    }
}
