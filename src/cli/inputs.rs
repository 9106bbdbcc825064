//! The arguments of every command that applies a trained model to a file.

use super::output::warn;
use crate::data::{FeatureFile, Split};
use crate::hardware::DeviceFlags;
use crate::model::Model;
use crate::plan::Device;
use anyhow::Result;
use std::path::PathBuf;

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
    pub fn open(&self) -> Result<(Model, FeatureFile, Box<dyn Device>)> {
        Ok((
            Model::load(&self.run)?,
            FeatureFile::open(&self.features)?,
            self.device.open(&mut warn)?,
        ))
    }
}

pub fn warn_if_split_is_drawn(file: &FeatureFile, split: Split) {
    if !file.has_split() {
        warn(format_args!(
            "{} has no `split`, so this scores only the {split} rows that the model's seed draws",
            file.path().display()
        ));
    }
}
