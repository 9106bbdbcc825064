//! Chooses the device and the precision.

use crate::error::usage;
use crate::plan::{Device, Dtype, Work};
use crate::settings::{Settings, Stability};
use crate::{cpu, cuda, doctor};
use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use indicatif::DecimalBytes;
use std::str::FromStr;

const MAX_THREADS: u64 = 1024;
/// What a card must have free beyond a step's own count: for the rows on their way, the start-up
/// check and the closing scores.
const SPARE_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    #[default]
    Auto,
    Cpu,
    Cuda(usize),
}

impl FromStr for DeviceChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let choice = match text.to_lowercase().split(':').collect::<Vec<_>>()[..] {
            ["auto"] => Some(Self::Auto),
            ["cpu"] => Some(Self::Cpu),
            ["cuda"] => Some(Self::Cuda(0)),
            ["cuda", ordinal] => ordinal.parse().ok().map(Self::Cuda),
            _ => None,
        };
        choice.ok_or_else(|| "expected auto, cpu, cuda or cuda:N".into())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Precision {
    #[default]
    Auto,
    F32,
    Bf16,
    F16,
}

#[derive(Args, Clone, Copy, Debug, Default)]
pub struct DeviceFlags {
    /// auto (a GPU where the work is large enough to gain), cpu, cuda or cuda:N
    #[arg(long, help_heading = "Hardware", default_value = "auto")]
    pub device: DeviceChoice,
    /// CPU threads [default: all cores]
    #[arg(long, help_heading = "Hardware", value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..=MAX_THREADS))]
    pub threads: Option<usize>,
}

/// The hardware flags of the commands that train.
#[derive(Args, Clone, Copy, Debug, Default)]
pub struct Hardware {
    #[command(flatten)]
    pub device: DeviceFlags,
    /// The operands of matrix products; weights and sums are always f32
    #[arg(long, help_heading = "Hardware", default_value = "auto", ignore_case = true)]
    pub precision: Precision,
}

impl DeviceFlags {
    pub fn threads(self) -> usize {
        self.threads.unwrap_or_else(cpu::cores)
    }

    /// Whether `auto` would try a card for this work. The answer follows from counts alone, and not
    /// from the clock or from what the process did before, so a run that is repeated or resumed
    /// stays on its device.
    pub fn wants_card(self, work: Work) -> bool {
        self.device == DeviceChoice::Auto
            && work.seconds_on_card() < work.seconds_on_cpu(self.threads())
            && cuda::is_expected()
    }

    /// The device for `work`. `warn` hears why `auto` took the CPU where a card would have paid.
    pub fn open(self, work: Work, warn: &mut dyn FnMut(String)) -> Result<Box<dyn Device>> {
        match self.device {
            DeviceChoice::Cuda(ordinal) => {
                let card = cuda::open(ordinal)?;
                check_products(&*card, Dtype::F32)?;
                Ok(card)
            }
            _ if self.wants_card(work) => usable_card(0, work).or_else(|error| {
                warn(format!("using the CPU, because {error:#}. `--device cpu` silences this"));
                cpu::open(self.threads)
            }),
            _ => cpu::open(self.threads),
        }
    }
}

/// A card that has room for `work`, and multiplies rightly.
pub fn usable_card(ordinal: usize, work: Work) -> Result<Box<dyn Device>> {
    let card = cuda::open(ordinal)?;
    let (needed, free) =
        (DecimalBytes(work.memory + SPARE_BYTES), DecimalBytes(card.free_memory()?));
    ensure!(needed.0 <= free.0, "the work may need {needed}, and {} has {free} free", card.id());
    check_products(&*card, Dtype::F32)?;
    check_products(&*card, card.operand_types()[0])?;
    Ok(card)
}

fn check_products(device: &dyn Device, operands: Dtype) -> Result<()> {
    let (name, id) = (operands.name(), device.id());
    ensure!(
        doctor::multiplies_exactly(device, operands)?,
        "the {name} products of {id} disagree with the exact answers (`engine doctor` says more)"
    );
    Ok(())
}

impl Precision {
    /// `Auto` is the device's fastest type.
    pub fn offered_by(self, device: &dyn Device) -> Result<Dtype> {
        let offered = device.operand_types();
        let wanted = match self {
            Self::Auto => offered[0],
            Self::F32 => Dtype::F32,
            Self::Bf16 => Dtype::Bf16,
            Self::F16 => Dtype::F16,
        };
        if !offered.contains(&wanted) {
            let names: Vec<_> = offered.iter().map(|dtype| dtype.name()).collect();
            usage!(
                "{} has no {}: use --precision {}",
                device.description(),
                wanted.name(),
                names.join(" or ")
            );
        }
        Ok(wanted)
    }

    /// The operand type to train with. A 16-bit one must first give exact answers on this device.
    pub fn choose(
        self,
        device: &dyn Device,
        settings: &Settings,
        warn: &mut dyn FnMut(String),
    ) -> Result<Dtype> {
        let wanted = match self {
            // The literal form subtracts two nearly equal matrices, which 16 bits cannot resolve.
            Self::Auto if settings.stability == Stability::Literal => Dtype::F32,
            _ => self.offered_by(device)?,
        };
        if wanted != Dtype::F32
            && let Err(error) = check_products(device, wanted)
        {
            warn(format!("{error:#}, so this run uses f32"));
            return Ok(Dtype::F32);
        }
        Ok(wanted)
    }
}
