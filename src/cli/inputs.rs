//! The arguments of every command that applies a trained model to a file.

use super::output::warn;
use crate::data::{Dataset, Split};
use crate::error::usage;
use crate::hardware::DeviceFlags;
use crate::model::Model;
use crate::plan::Device;
use anyhow::Result;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Inputs {
    /// A run folder or a model file
    pub run: PathBuf,
    /// A feature file; the demo's is demo.bin in its run folder
    #[arg(long, value_name = "FILE")]
    pub features: PathBuf,
    #[command(flatten)]
    device: DeviceFlags,
}

impl Inputs {
    pub fn open(&self) -> Result<(Model, Dataset<'static>, Box<dyn Device>)> {
        Ok((Model::load(&self.run)?, Dataset::open(&self.features)?, self.device.open(&mut warn)?))
    }

    pub fn refuse_to_replace(&self, out: &Path) -> Result<()> {
        let Ok(out) = out.canonicalize() else { return Ok(()) };
        for input in [&Model::path_in(&self.run), &self.features] {
            if input.canonicalize().is_ok_and(|input| input == out) {
                usage!("-o would replace {}, which is an input", input.display());
            }
        }
        Ok(())
    }
}

pub fn warn_if_split_is_drawn(file: &Dataset, split: Split) {
    if !file.has_split() {
        warn(format_args!(
            "{} has no `split`, so this scores only the {split} rows that the model's seed draws",
            file.path().display()
        ));
    }
}
