//! The arguments of every command that applies a trained model to a file.

use super::output::warn;
use crate::data::Dataset;
use crate::hardware::DeviceFlags;
use crate::inference::{Applied, Opened, Purpose};
use crate::model::Model;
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
    pub fn apply(&self, purpose: Purpose, work: impl FnOnce(Applied) -> Result<()>) -> Result<()> {
        let (model, data) = (Model::load(&self.run)?, Dataset::open(&self.features)?);
        work(Opened::new(&model, &data, (purpose, self.device), &mut warn)?.applied())
    }
}
