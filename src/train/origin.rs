//! Where a run's weights come from, if not from its seed: `--init`, or a checkpoint.

use super::checkpoint::Checkpoint;
use crate::model::{Model, SeenRows};
use crate::settings::{Flags, Settings};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Clone, Default)]
pub struct Origin {
    /// A model, or bare weights, to start from.
    pub(super) weights: Option<PathBuf>,
    /// The model that those weights belong to.
    pub(super) model: Option<Model>,
    /// The settings of the run that is being continued.
    pub(super) resumed: Option<Settings>,
    pub(super) inheritance: Inheritance,
}

/// What a run takes over from the weights that it starts from. Its checkpoints keep this, so that
/// it resumes on the same rows whether or not those weights are still there.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Inheritance {
    pub rows: Option<SeenRows>,
    pub concept_columns: Option<Vec<usize>>,
}

impl Origin {
    /// `resumed` is a run folder to continue, which need not have a checkpoint yet.
    pub fn read(init: Option<&Path>, resumed: Option<&Path>) -> Result<Self> {
        let mut origin = Self { weights: init.map(Model::path_in), ..Self::default() };
        if let Some(path) = init {
            let model = Model::is_at(path).then(|| Model::load(path)).transpose();
            let model = model.with_context(|| format!("cannot start from {}", path.display()))?;
            let rows = model.as_ref().and_then(|model| model.provenance.rows.clone());
            origin.inheritance = Inheritance {
                rows: Some(rows.unwrap_or_else(SeenRows::unknown)),
                concept_columns: model.as_ref().map(|model| model.spec.concept_columns.clone()),
            };
            origin.model = model;
        }
        if let Some(checkpoint) = resumed.map(Checkpoint::in_folder).transpose()?.flatten() {
            let (settings, inheritance) = checkpoint.beginnings();
            (origin.resumed, origin.inheritance) = (Some(settings), inheritance);
        }
        Ok(origin)
    }

    /// `flags`, with the shape of the starting model wherever they leave the shape open.
    pub(super) fn shape(&self, flags: &Flags) -> Flags {
        let Some(model) = self.model.as_ref().filter(|_| flags.preset.is_none()) else {
            return flags.clone();
        };
        let settings = model.spec.settings.clone();
        flags.or(&Flags {
            model: Some(settings.model),
            decoder: Some(settings.decoder),
            named: Some(settings.named),
            unsupervised: Some(settings.unsupervised),
            winners: Some(settings.winners),
            theta_hidden: Some(settings.theta_hidden),
            discriminator_hidden: Some(settings.discriminator_hidden),
            adapter: Some(settings.adapter),
            concept_loss: Some(settings.concept_loss),
            ..Flags::default()
        })
    }
}
