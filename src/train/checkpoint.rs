//! `checkpoint.safetensors`: every state of the device, and the host's progress.

use super::folder::CHECKPOINT_FILE;
use super::origin::Inheritance;
use super::progress::Progress;
use super::{Job, Trainer};
use crate::model::{TensorFile, states};
use crate::settings::Settings;
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

const FORMAT_VERSION: u32 = 2;

/// What a run must share with a checkpoint to continue it, and to give the same bits.
#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    settings: Settings,
    /// Rows, features, outputs and concepts.
    sizes: [usize; 4],
    fingerprint: u64,
    hardware: String,
    /// Of the classes, the concepts and the features. Version 1 has none.
    #[serde(default)]
    names: [Option<Vec<String>>; 3],
    #[serde(default)]
    inheritance: Option<Inheritance>,
}

impl Identity {
    pub fn new(job: &Job, hardware: String) -> Self {
        let Job { data, spec, origin, .. } = job;
        let names = [data.class_names(), data.concept_names(), data.feature_names()];
        Self {
            settings: spec.settings.clone(),
            sizes: [data.rows(), data.width(), spec.outputs(), data.named()],
            fingerprint: data.fingerprint(),
            hardware,
            names: names.map(|names| names.map(Vec::from)),
            inheritance: Some(origin.inheritance.clone()),
        }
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
                "the feature file's values (features, labels, concepts, groups or split) differ"
                    .into(),
            );
        }
        let lists = ["class", "concept", "feature"].iter().zip(saved.names.iter().zip(&self.names));
        found.extend(lists.filter_map(|(what, (then, now))| {
            let mut pairs = then.as_ref()?.iter().zip(now.as_ref()?).enumerate();
            let (index, (then, now)) = pairs.find(|(_, (then, now))| then != now)?;
            Some(format!("{what} {index} was {then:?}, and is now {now:?}"))
        }));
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
            ("progress".into(), serde_json::to_string(&trainer.members[0].progress)?),
        ]);
        trainer.session.release_temporaries();
        let states = trainer.session.compiled().states.clone();
        let tensors: Vec<_> = states
            .iter()
            .map(|(name, view)| (name.as_str(), vec![view.shape.rows, view.shape.cols]))
            .collect();
        let read = trainer.session.state_reader(states.keys().map(String::as_str))?;
        TensorFile::write(path, metadata, &tensors, read)
    }

    /// `None` if the folder has none yet.
    pub fn in_folder(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(CHECKPOINT_FILE);
        let opened = path.exists().then(|| Self::open(&path)).transpose();
        opened.with_context(|| format!("cannot resume from {}", path.display()))
    }

    fn open(path: &Path) -> Result<Self> {
        let file = TensorFile::open(path)?;
        let version: u32 = file.json("checkpoint_version")?.context("it is not a checkpoint")?;
        ensure!(version <= FORMAT_VERSION, "its format is version {version}: update the engine");
        let (identity, progress): (Identity, _) = file
            .json("identity")?
            .zip(file.json("progress")?)
            .context("its metadata is damaged")?;
        // The run goes on with these settings, which no flag has checked.
        ensure!(identity.settings.can_train(), "its metadata is damaged");
        Ok(Self { file, identity, progress })
    }

    /// What the run was begun with.
    pub fn beginnings(self) -> (Settings, Option<Inheritance>) {
        (self.identity.settings, self.identity.inheritance)
    }

    /// The hardware that wrote it, if that is not the current one.
    pub fn other_hardware(&self, current: &Identity) -> Option<&str> {
        Some(self.identity.hardware.as_str()).filter(|&hardware| hardware != current.hardware)
    }

    /// Refuses a run with other data or settings.
    pub fn restore(self, trainer: &mut Trainer, current: &Identity) -> Result<()> {
        let differences = current.differences(&self.identity)?;
        if !differences.is_empty() {
            bail!(
                "{}. Resume with the same data and flags, or train into another --out",
                differences.join("; ")
            );
        }
        let Progress { step, history, kept_epoch, .. } = &self.progress;
        let consistent = *step <= trainer.members[0].timetable.total_steps()
            && history.len() == step / trainer.members[0].timetable.steps_in_epoch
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
        trainer.members[0].progress = self.progress;
        Ok(())
    }
}
