//! The run folder, and the lock that gives it one writer.

use super::{Epoch, Search};
use crate::model::{MODEL_FILE, Model, ROWS_FILE};
use crate::settings::Settings;
use crate::writing::atomic;
use anyhow::{Context, Result, bail, ensure};
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const SETTINGS_FILE: &str = "settings.toml";
const SEARCH_FILE: &str = "search.json";
const METRICS_FILE: &str = "metrics.jsonl";
pub(super) const CHECKPOINT_FILE: &str = "checkpoint.safetensors";

pub struct RunFolder {
    path: PathBuf,
    /// The system releases it however the process ends.
    _lock: File,
}

impl RunFolder {
    /// Makes the first of `parent/name-1`, `parent/name-2` and so on that does not exist.
    pub fn numbered(parent: &Path, name: &str) -> Result<Self> {
        fs::create_dir_all(parent).with_context(|| {
            format!("cannot make {}; choose a folder with --out", parent.display())
        })?;
        let mut number = 0;
        loop {
            number += 1;
            let path = parent.join(format!("{name}-{number}"));
            match fs::create_dir(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                _ => return Self::open(&path, false),
            }
        }
    }

    /// Refuses a folder that holds a run, unless that run is to be resumed.
    pub fn open(path: &Path, resume: bool) -> Result<Self> {
        let shown = path.display();
        let lock = fs::create_dir_all(path)
            .and_then(|()| File::options().create(true).append(true).open(path.join(".lock")))
            .with_context(|| format!("cannot write to {shown}"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another run is writing to {shown}"),
            result => result.with_context(|| format!("cannot lock {shown}"))?,
        }
        let has = |name: &str| path.join(name).exists();
        let used = [MODEL_FILE, SETTINGS_FILE, METRICS_FILE, CHECKPOINT_FILE]
            .into_iter()
            .find(|name| has(name));
        if let Some(name) = used.filter(|_| !resume) {
            bail!(
                "{shown} already holds a run ({name}): continue it with --resume, or choose another --out"
            );
        }
        ensure!(
            has(CHECKPOINT_FILE) || !has(MODEL_FILE),
            "{shown} holds a model but no checkpoint to resume, and starting afresh would overwrite it: choose another --out"
        );
        atomic::remove_abandoned(path, std::time::Duration::ZERO);
        Ok(Self { path: path.into(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn model(&self) -> PathBuf {
        self.path.join(MODEL_FILE)
    }

    /// The record of its rows comes first, so that no model is ever without it.
    pub(super) fn write_model(&self, model: &Model) -> Result<()> {
        atomic::write(&self.path.join(ROWS_FILE), serde_json::to_string(&model.provenance.rows)?)?;
        model.save(&self.model())
    }

    pub(super) fn checkpoint(&self) -> PathBuf {
        self.path.join(CHECKPOINT_FILE)
    }

    pub(super) fn write_settings(
        &self,
        settings: &Settings,
        features: &Path,
        own_split: bool,
    ) -> Result<()> {
        let split = if own_split {
            "the file's own"
        } else {
            "70/15/15, stratified, drawn by the seed below"
        };
        let heading = format!(
            "# `engine train --config` reads this file.\n# Features: {features:?}\n# Split: {split}"
        );
        atomic::write(
            &self.path.join(SETTINGS_FILE),
            format!("{heading}\n{}", toml::to_string(settings)?),
        )
    }

    pub fn write_search(&self, search: &Search) -> Result<()> {
        atomic::write(&self.path.join(SEARCH_FILE), serde_json::to_string_pretty(search)?)
    }

    pub(super) fn write_history(&self, history: &[Epoch]) -> Result<()> {
        let lines: Result<String> =
            history.iter().map(|epoch| Ok(serde_json::to_string(epoch)? + "\n")).collect();
        atomic::write(&self.path.join(METRICS_FILE), lines?)
    }
}

/// `run` is a run folder, or the model file in one.
fn file_of(run: &Path, name: &str) -> PathBuf {
    if run.ends_with(MODEL_FILE) { run.with_file_name(name) } else { run.join(name) }
}

/// `None` for a run that did not search.
pub fn read_search(run: &Path) -> Option<Search> {
    serde_json::from_slice(&fs::read(file_of(run, SEARCH_FILE)).ok()?).ok()
}

/// A run's epochs; none for a model without its folder.
pub fn read_history(run: &Path) -> Result<Vec<Epoch>> {
    let path = file_of(run, METRICS_FILE);
    if !path.exists() {
        return Ok(vec![]);
    }
    let read = || -> Result<_> {
        Ok(serde_json::Deserializer::from_slice(&fs::read(&path)?)
            .into_iter()
            .collect::<Result<_, _>>()?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
