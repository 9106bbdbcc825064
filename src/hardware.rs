//! Chooses the device and the precision.

use crate::error::usage;
use crate::graph::{Product, Shape, Step, Tensor};
use crate::plan::{Device, Dtype, Options, Session, compile};
use crate::settings::{Settings, Stability};
use crate::{cpu, cuda, random};
use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use rand::Rng;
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
    /// `warn` hears of a card that `auto` found and could not use.
    pub fn open(self, warn: &mut dyn FnMut(String)) -> Result<Box<dyn Device>> {
        match self.device {
            DeviceChoice::Cuda(ordinal) => cuda::open(ordinal),
            DeviceChoice::Auto if cuda::count().is_ok_and(|cards| cards > 0) => cuda::open(0)
                .or_else(|error| {
                    warn(format!("using the CPU, because the GPU failed: {error:#}"));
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
        if wanted != Dtype::F32
            && trial_products(device, wanted)? != trial_products(device, Dtype::F32)?
        {
            let (name, id) = (wanted.name(), device.id());
            warn(format!(
                "the {name} kernels of {id} disagree with its f32 ones, so this run uses f32; `engine doctor` says more"
            ));
            return Ok(Dtype::F32);
        }
        Ok(wanted)
    }
}

/// Products of small whole numbers, which every precision must get exactly right.
fn trial_products(device: &dyn Device, operands: Dtype) -> Result<Vec<Vec<f32>>> {
    const SIDES: [usize; 2] = [72, 37];
    let mut step = Step::default();
    for side in SIDES {
        let [left, right] = ["left", "right"]
            .map(|name| Tensor::input(&format!("{name} {side}"), Shape::new(side, side)));
        for (transpose_left, transpose_right) in
            [(false, false), (false, true), (true, false), (true, true)]
        {
            let product = Product { transpose_left, transpose_right, ..Product::PLAIN };
            step.outputs.push((format!("{side} {product:?}"), left.product(&right, product)));
        }
    }
    let mut session =
        Session::new(device, compile(std::slice::from_ref(&step), Options::new(operands)))?;
    for name in session.compiled().inputs[0].clone().keys() {
        let mut random = random::stream(0, name, 0);
        session
            .input(0, name)
            .into_iter()
            .flatten()
            .for_each(|x| *x = random.random_range(-8i8..=8).into());
    }
    session.run(0).context("the start-up check of the kernels failed")?;
    step.outputs.iter().map(|(name, _)| session.output(0, name)).collect()
}
