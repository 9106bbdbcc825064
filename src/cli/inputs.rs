//! The arguments of every command that applies a trained model to a file.

use super::output::warn;
use crate::atomic;
use crate::data::Dataset;
use crate::error::usage;
use crate::hardware::DeviceFlags;
use crate::inference::{Purpose, align};
use crate::model::Model;
use crate::plan::Device;
use crate::train::RunFolder;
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
    /// The data comes aligned with the model.
    pub fn open(&self, purpose: Purpose) -> Result<(Model, Dataset<'static>, Box<dyn Device>)> {
        let model = Model::load(&self.run)?;
        let data = align(&model, &Dataset::open(&self.features)?, &mut warn)?;
        let device = self.device.open(purpose.work(&model, &data), &mut warn)?;
        Ok((model, data, device))
    }

    /// Refuses an output that would take the place of the features, or of any run's files.
    pub fn refuse_to_replace(&self, out: &Path) -> Result<()> {
        atomic::refuse_overwriting(out, [&self.features])?;
        refuse_to_replace_run(&self.run, out)
    }
}

/// Refuses an output that would take the place of one of `run`'s files, or of any model.
pub fn refuse_to_replace_run(run: &Path, out: &Path) -> Result<()> {
    let model = Model::path_in(run);
    let own = RunFolder::files_in(model.parent().unwrap_or(Path::new("")));
    atomic::refuse_overwriting(out, own.iter().chain([&model]))?;
    if out.is_file() && Model::is_at(out) {
        usage!("{} is a trained model: choose another --out", out.display());
    }
    Ok(())
}
