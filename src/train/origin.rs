//! Where a run's weights come from, if not from its seed: `--init`, or a checkpoint.

use super::checkpoint::{Checkpoint, Inheritance};
use crate::model::{LOGIT_BIAS, Model, SeenRows, TensorFile, kind_named};
use crate::settings::{Flags, MAX_SIZE, Settings, Widths};
use anyhow::{Context, Result};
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

impl Origin {
    /// `resumed` is a run folder to continue, which need not have a checkpoint yet.
    pub fn read(init: Option<&Path>, resumed: Option<&Path>) -> Result<Self> {
        let mut origin = Self { weights: init.map(Model::path_in), ..Self::default() };
        if let Some(path) = init {
            let model = Model::is_at(path).then(|| Model::load(path)).transpose();
            let model = model.with_context(|| format!("cannot start from {}", path.display()))?;
            let rows = model.as_ref().map(|model| model.provenance.rows.clone());
            origin.inheritance = Inheritance {
                rows: Some(rows.unwrap_or_else(SeenRows::unknown)),
                concept_columns: model.as_ref().map(|model| model.spec.concept_columns.clone()),
                scales: model.as_ref().map(|model| model.spec.scales.clone()),
                inert: model.iter().flat_map(|model| model.spec.inert.clone()).collect(),
                task: model.as_ref().map(|model| model.spec.task.clone()),
                encoding: model.as_ref().and_then(|model| model.provenance.encoding.clone()),
                ..Inheritance::default()
            };
            origin.model = model;
        }
        if let Some(checkpoint) = resumed.map(Checkpoint::in_folder).transpose()?.flatten() {
            let (settings, mut inheritance) =
                (checkpoint.identity.settings, checkpoint.identity.inheritance);
            // A checkpoint may not say that its run began from other weights, but the flags do.
            inheritance.rows = inheritance.rows.or(init.map(|_| SeenRows::unknown()));
            (origin.resumed, origin.inheritance) = (Some(settings), inheritance);
        }
        Ok(origin)
    }

    /// Whether the seed decides the weights.
    pub(super) fn is_fresh(&self) -> bool {
        self.weights.is_none() && self.resumed.is_none()
    }

    /// `flags`, and wherever they say nothing the settings of the run that is being continued, so
    /// that it goes on as it began, or else the shape of the starting weights. The data has labels
    /// for `labelled` concepts.
    pub(super) fn complete(&self, flags: &Flags, labelled: usize) -> Flags {
        let shape = match (&self.model, &self.weights) {
            _ if flags.preset.is_some() => None,
            _ if self.resumed.is_some() => self.resumed.clone().map(Flags::from),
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
        task: Some(settings.task),
        positive: Some(settings.positive),
        categorical: Some(settings.categorical),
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
        categorical: Some(false),
        nonnegative: Some(false),
        base_rates: Some(file.rows_of(LOGIT_BIAS).is_some()),
        ..Flags::default()
    }
}
