//! Chooses the device and the precision.

use crate::error::usage;
use crate::plan::{Device, Dtype};
use crate::settings::{Settings, Stability};
use crate::{cpu, cuda, doctor};
use anyhow::Result;
use clap::{Args, ValueEnum};
use std::str::FromStr;

const MAX_THREADS: u64 = 1024;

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
    /// auto (a GPU if there is one), cpu, cuda or cuda:N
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
    /// `warn` hears why `auto` took the CPU on a machine that has NVIDIA's driver.
    pub fn open(self, warn: &mut dyn FnMut(String)) -> Result<Box<dyn Device>> {
        match self.device {
            DeviceChoice::Cuda(ordinal) => cuda::open(ordinal),
            DeviceChoice::Auto if cuda::is_expected() => cuda::open(0).or_else(|error| {
                warn(format!("using the CPU, because {error:#}. `--device cpu` silences this"));
                cpu::open(self.threads)
            }),
            DeviceChoice::Auto | DeviceChoice::Cpu => cpu::open(self.threads),
        }
    }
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

    /// The operand type to train with. A 16-bit one must first agree with f32 on this device.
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
        if wanted != Dtype::F32 && !doctor::agrees_with_f32(device, wanted)? {
            let (name, id) = (wanted.name(), device.id());
            warn(format!(
                "the {name} kernels of {id} disagree with its f32 ones, so this run uses f32; `engine doctor` says more"
            ));
            return Ok(Dtype::F32);
        }
        Ok(wanted)
    }
}
