//! Where a run's weights come from, if not from its seed: `--init`, or a checkpoint.

use super::checkpoint::Checkpoint;
use crate::model::{LOGIT_BIAS, Model, SeenRows, TensorFile, kind_named};
use crate::settings::{Flags, MAX_SIZE, Settings, Widths};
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
    /// Whether the run began in the first release, which did not read `groups`.
    #[serde(default)]
    pub ignores_groups: bool,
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
                ignores_groups: false,
            };
            origin.model = model;
        }
        if let Some(checkpoint) = resumed.map(Checkpoint::in_folder).transpose()?.flatten() {
            let (settings, inheritance) = checkpoint.beginnings();
            // A checkpoint of version 1 does not say whether its run began from other weights.
            let rows = init.map(|_| SeenRows::unknown());
            let unrecorded = Inheritance { rows, concept_columns: None, ignores_groups: true };
            (origin.resumed, origin.inheritance) =
                (Some(settings), inheritance.unwrap_or(unrecorded));
        }
        Ok(origin)
    }

    /// Whether the seed decides the weights.
    pub(super) fn is_fresh(&self) -> bool {
        self.weights.is_none() && self.resumed.is_none()
    }

    /// `flags`, with the shape of the starting weights wherever they leave the shape open. The
    /// data has labels for `labelled` concepts.
    pub(super) fn shape(&self, flags: &Flags, labelled: usize) -> Flags {
        let shape = match (&self.model, &self.weights) {
            _ if flags.preset.is_some() || self.resumed.is_some() => None,
            (Some(model), _) => Some(shape_of_model(model.spec.settings.clone())),
            // A file that does not open is reported when the weights are read.
            (None, Some(path)) => TensorFile::open(path).ok().map(|file| {
                let has_named = flags
                    .model
                    .as_ref()
                    .is_none_or(|name| kind_named(name).is_some_and(|kind| kind.takes("named")));
                shape_of_weights(&file, if has_named { flags.named.unwrap_or(labelled) } else { 0 })
            }),
            (None, None) => None,
        };
        flags.or(&shape.unwrap_or_default())
    }
}

fn shape_of_model(settings: Settings) -> Flags {
    Flags {
        model: Some(settings.model),
        decoder: Some(settings.decoder),
        residual: Some(settings.residual),
        named: Some(settings.named),
        unsupervised: Some(settings.unsupervised),
        winners: Some(settings.winners),
        theta_hidden: Some(settings.theta_hidden),
        discriminator_hidden: Some(settings.discriminator_hidden),
        adapter: Some(settings.adapter),
        concept_loss: Some(settings.concept_loss),
        clamp: Some(settings.clamp),
        nonnegative: Some(settings.nonnegative),
        concepts_per_class: Some(settings.concepts_per_class),
        erase: Some(settings.erase),
        base_rates: Some(settings.base_rates),
        ..Flags::default()
    }
}

/// Bare weights have their sizes. They cannot say more, so they get the paper's activations.
fn shape_of_weights(file: &TensorFile, named: usize) -> Flags {
    let width = |layer: &str| {
        file.rows_of(&format!("{layer}.bias")).filter(|width| (1..=MAX_SIZE).contains(width))
    };
    let hidden: Vec<_> = (0..).map_while(|layer| width(&format!("theta.fc.{layer}"))).collect();
    let unsupervised = width("concepts").and_then(|all| all.checked_sub(named));
    Flags {
        unsupervised,
        winners: unsupervised,
        theta_hidden: (!hidden.is_empty()).then_some(Widths(hidden)),
        discriminator_hidden: width("discriminator.0").or(width("decoder.0")),
        adapter: width("adapter"),
        clamp: Some(false),
        nonnegative: Some(false),
        base_rates: Some(file.rows_of(LOGIT_BIAS).is_some()),
        ..Flags::default()
    }
}
