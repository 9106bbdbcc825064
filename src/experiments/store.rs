//! A folder of finished trials, which any number of processes may share.

use super::{Record, Trial};
use crate::writing::atomic;
use anyhow::{Context, Result};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

pub struct Store {
    pub path: PathBuf,
}

impl Store {
    /// Without `out`, a folder under `runs/` that the same trials will find again.
    pub fn open(out: Option<&Path>, kind: &str, trials: &[Trial]) -> Result<Self> {
        let keys: Vec<u8> = trials.iter().flat_map(|trial| trial.key.to_le_bytes()).collect();
        let path =
            out.map_or(format!("runs/{kind}-{:08x}", xxh3_64(&keys) as u32).into(), PathBuf::from);
        fs::create_dir_all(path.join("trials"))
            .with_context(|| format!("cannot write to {}", path.display()))?;
        Ok(Self { path })
    }

    fn place(&self, trial: &Trial) -> PathBuf {
        self.path.join(format!("trials/{:016x}.json", trial.key))
    }

    /// `None` until the trial has finished.
    pub fn read(&self, trial: &Trial) -> Result<Option<Record>> {
        let path = self.place(trial);
        let read = || -> Result<_> { Ok(serde_json::from_slice(&fs::read(&path)?)?) };
        let record = path.exists().then(read).transpose();
        record.with_context(|| {
            format!("cannot read {}; delete it to run that trial again", path.display())
        })
    }

    pub fn write(&self, trial: &Trial, record: &Record) -> Result<()> {
        atomic::write(&self.place(trial), serde_json::to_string_pretty(record)?)
    }

    /// Held while a summary is read and written, so that an older one cannot replace a newer.
    pub fn lock(&self) -> Result<File> {
        let lock = File::options().create(true).append(true).open(self.path.join(".lock"))?;
        lock.lock().with_context(|| format!("cannot lock {}", self.path.display()))?;
        Ok(lock)
    }

    pub fn save(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        atomic::write(&self.path.join(name), bytes)
    }
}
