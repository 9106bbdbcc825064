//! `checkpoint.safetensors`: every state of the device, and the host's progress.

use super::progress::Progress;
use super::{Job, Trainer};
use crate::model::{TensorFile, states};
use crate::settings::Settings;
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

const FORMAT_VERSION: u32 = 1;

/// What a run must share with a checkpoint to continue it, and to give the same bits.
#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    settings: Settings,
    /// Rows, features, outputs and concepts.
    sizes: [usize; 4],
    fingerprint: u64,
    hardware: String,
}

impl Identity {
    pub fn new(job: &Job, hardware: String) -> Self {
        let Job { file, spec, .. } = job;
        let sizes = [file.rows(), file.width(), spec.outputs(), file.named()];
        Self { settings: spec.settings.clone(), sizes, fingerprint: file.fingerprint(), hardware }
    }

    fn differences(&self, saved: &Self) -> Result<Vec<String>> {
        let sizes = ["rows", "features", "outputs", "concepts"]
            .iter()
            .zip(saved.sizes.iter().zip(self.sizes));
        let mut found: Vec<String> = (sizes.filter(|(_, (then, now))| *then != now))
            .map(|(what, (then, now))| format!("the data had {then} {what}, and now has {now}"))
            .collect();
        if found.is_empty() && self.fingerprint != saved.fingerprint {
            found.push(
                "the feature file's values (features, labels, concepts or split) differ".into(),
            );
        }
        let (then, now) =
            (serde_json::to_value(&saved.settings)?, serde_json::to_value(&self.settings)?);
        let changed =
            now.as_object().into_iter().flatten().filter(|(flag, now)| then[flag] != **now);
        found.extend(
            changed.map(|(flag, now)| format!("--{flag} was {}, and is now {now}", then[flag])),
        );
        Ok(found)
    }
}

pub(super) struct Checkpoint {
    file: TensorFile,
    identity: Identity,
    progress: Progress,
}

impl Checkpoint {
    pub fn save(trainer: &mut Trainer, identity: &Identity, path: &Path) -> Result<()> {
        let metadata = BTreeMap::from([
            ("checkpoint_version".into(), FORMAT_VERSION.to_string()),
            ("identity".into(), serde_json::to_string(identity)?),
            ("progress".into(), serde_json::to_string(&trainer.progress)?),
        ]);
        trainer.session.release_temporaries();
        let states = trainer.session.compiled().states.clone();
        let tensors: Vec<_> = states
            .iter()
            .map(|(name, view)| (name.as_str(), vec![view.shape.rows, view.shape.cols]))
            .collect();
        TensorFile::write(path, metadata, &tensors, |name| trainer.session.state(name))
    }

    /// Refuses one that was made from other data or settings.
    pub fn open(path: &Path, current: &Identity) -> Result<Self> {
        let file = TensorFile::open(path)?;
        let version: u32 = file.json("checkpoint_version")?.context("it is not a checkpoint")?;
        ensure!(version <= FORMAT_VERSION, "its format is version {version}: update the engine");
        let (identity, progress) = file
            .json("identity")?
            .zip(file.json("progress")?)
            .context("its metadata is damaged")?;
        let differences = current.differences(&identity)?;
        if !differences.is_empty() {
            bail!(
                "{}. Resume with the same data and flags, or train into another --out",
                differences.join("; ")
            );
        }
        Ok(Self { file, identity, progress })
    }

    /// The hardware that wrote it, if that is not the current one.
    pub fn other_hardware(&self, current: &Identity) -> Option<&str> {
        Some(self.identity.hardware.as_str()).filter(|&hardware| hardware != current.hardware)
    }

    pub fn restore(self, trainer: &mut Trainer) -> Result<()> {
        let Progress { step, history, kept_epoch, .. } = &self.progress;
        let consistent = *step <= trainer.total_steps()
            && history.len() == step / (trainer.total_steps() / trainer.total_epochs())
            && kept_epoch.map_or(history.is_empty(), |epoch| (1..=history.len()).contains(&epoch));
        ensure!(consistent, "its metadata is damaged");
        for (name, view) in trainer.session.compiled().states.clone() {
            // These exist only under f16, and are zero whenever the host pauses.
            if ![states::OVERFLOW, states::STEPS_TAKEN].contains(&name.as_str()) {
                trainer.session.set_state(
                    &name,
                    &self.file.values(&name, &[view.shape.rows, view.shape.cols])?,
                )?;
            }
        }
        trainer.progress = self.progress;
        Ok(())
    }
}
