//! The black boxes to beat: one layer from the features to the logits.
//!
//! `multitask` (the paper's Table 6) also predicts the named concepts, beside the logits and not on
//! the way to them. The two predictions share only the adapter, if there is one.

use crate::graph::Tensor;
use crate::model::architecture::Architecture;
use crate::model::concepts::{ConceptLayer, NAMED_FLAGS};
use crate::model::layers::{Layers, Linear, Role};
use crate::model::recipe::decay_for;
use crate::model::{
    Batch, Concepts, Decomposition, Kind, Losses, Pass, Phase, Problem, Spec, Swap,
};
use crate::settings::Settings;

pub const LINEAR: Kind = Kind {
    name: "linear",
    about: "One layer from the features: the black box to beat",
    flags: &[],
    variants: &[],
    recipe,
    build,
};

pub const MULTITASK: Kind = Kind {
    name: "multitask",
    about: "linear, with the concepts predicted beside it",
    flags: &[NAMED_FLAGS],
    ..LINEAR
};

/// One layer needs far larger weights than two for the same logits, so they decay less.
fn recipe(shared: Settings, problem: &Problem) -> Settings {
    Settings { weight_decay: decay_for(0.5, problem), ..shared }
}

struct Baseline {
    spec: Spec,
    encoder: Option<ConceptLayer>,
    head: Linear,
}

fn build(spec: &Spec, layers: &mut Layers) -> Box<dyn Architecture> {
    let encoder = (spec.named() > 0).then(|| ConceptLayer::new(spec, layers));
    let roles = [Role::ReadsFeatures, Role::GivesLogits];
    let head = layers.linear("head", spec.adapted_width(), spec.outputs(), &roles);
    Box::new(Baseline { spec: spec.clone(), encoder, head })
}

impl Architecture for Baseline {
    fn concepts(&self, h: &Tensor, pass: Pass) -> Option<Concepts> {
        Some(self.encoder.as_ref()?.apply(h, pass))
    }

    fn has_log_odds(&self) -> bool {
        self.encoder.as_ref().is_some_and(ConceptLayer::has_log_odds)
    }

    fn decide(&self, h: &Tensor, _: Option<&Tensor>) -> Tensor {
        self.head.apply(h)
    }

    fn losses(&self, h: &Tensor, batch: &Batch) -> Losses {
        let concepts = self.concepts(h, Pass::Training);
        let task = batch.task_loss(&self.head.apply(h));
        let concept = self.encoder.as_ref().zip(concepts).map(|(layer, c)| layer.loss(&c, batch));
        Losses::weighed(&self.spec.settings, task, None, None, concept)
    }

    fn phases(&self) -> Vec<Phase> {
        vec![Phase::joint(Swap::NEVER)]
    }

    fn decompose(&self, _: Option<&Tensor>) -> Option<Decomposition> {
        None
    }
}
