//! Keeps an output from taking the place of anything precious.

use super::container::{self, Header};
use crate::error::usage;
use anyhow::Result;
use std::path::Path;

/// What training writes to its folder. The first two mark the folder as a run's.
const RUN_FILES: [&str; 6] = [
    "settings.toml",
    "checkpoint.safetensors",
    "model.safetensors",
    "metrics.jsonl",
    "rows.json",
    "search.json",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Holding {
    Features,
    Model,
    /// A checkpoint, or weights from elsewhere.
    Tensors,
}

impl Holding {
    /// What a file holds, whatever its name.
    pub fn of(path: &Path) -> Option<Self> {
        let header = Header::read(&container::map(path.is_file().then_some(path)?).ok()?).ok()?;
        let has = |key| header.metadata.as_ref().is_some_and(|metadata| metadata.contains_key(key));
        Some(match () {
            () if has("format_version") && has("settings") => Self::Model,
            () if header.names().any(|name| ["features", "table"].contains(&name)) => {
                Self::Features
            }
            () => Self::Tensors,
        })
    }
}

/// Refuses `out` if it is a feature file, a model or another file of a run, unless the output is
/// `meant` to be just that.
pub fn check_destination(out: &Path, meant: Option<Holding>) -> Result<()> {
    let real = out.canonicalize().unwrap_or(out.into());
    let is_in_run = RUN_FILES[..2].iter().any(|name| real.with_file_name(name).exists());
    let what = match Holding::of(out) {
        found @ Some(_) if found == meant => return Ok(()),
        Some(Holding::Features) => "a feature file",
        Some(Holding::Model) => "a trained model",
        Some(Holding::Tensors) => "a checkpoint, or the weights of a model",
        None if is_in_run && RUN_FILES.iter().any(|name| real.ends_with(name)) => "a file of a run",
        None => return Ok(()),
    };
    usage!("{} is {what}, which would be lost: write to another path", out.display())
}
