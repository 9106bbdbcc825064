//! Writes a trainer to a checkpoint, and puts one back into a trainer.

use super::checkpoint::{Checkpoint, FORMAT_VERSION, Identity};
use super::progress::Progress;
use super::{Job, Trainer};
use crate::model::{TensorFile, constraint_states, states};
use anyhow::{Result, bail, ensure};
use std::collections::BTreeMap;
use std::path::Path;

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
            inheritance: origin.inheritance.clone(),
        }
    }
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
            let is_zero = [states::OVERFLOW, states::STEPS_TAKEN].contains(&name.as_str());
            // Only pruning changes the mask that the run starts with.
            let is_fixed = name == constraint_states::MASK && !trainer.network.spec.prunes();
            if !is_zero && !is_fixed {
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
