//! Checks that the feature file would take the place of nothing precious.

use super::request::Request;
use crate::atomic;
use crate::data::container::{self, Header};
use crate::error::usage;
use anyhow::{Result, ensure};
use std::path::Path;

/// What training writes to its folder. The first two mark the folder as a run's.
const RUN_FILES: [&str; 4] =
    ["settings.toml", "checkpoint.safetensors", "model.safetensors", "metrics.jsonl"];

/// The folder that the output goes in.
pub fn checked_folder(request: &Request) -> Result<&Path> {
    let (out, shown) = (&request.out, request.out.display());
    atomic::refuse_overwriting(out, request.inputs().map(|input| &input.path))?;
    let folder =
        out.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "cannot write {shown}: there is no folder {}", folder.display());
    ensure!(!out.exists() || out.is_file(), "cannot write {shown}: it is not a file");
    let is_in_run = RUN_FILES[..2].iter().any(|name| folder.join(name).exists());
    if is_model(out) || (is_in_run && RUN_FILES.iter().any(|name| out.ends_with(name))) {
        usage!("{shown} is a model or another file of a run: choose another --out");
    }
    Ok(folder)
}

/// Whether the file is a model or a checkpoint, under any name.
fn is_model(path: &Path) -> bool {
    let Ok(header) = container::map(path).and_then(|bytes| Header::read(&bytes)) else {
        return false;
    };
    let has = |key| header.metadata.as_ref().is_some_and(|metadata| metadata.contains_key(key));
    (has("format_version") && has("settings")) || has("checkpoint_version")
}
