//! The concept bottleneck model of Koh et al. (2020), which is eq. 1 of Sawada and Nakamura: the
//! named concepts, and then one layer from them to the logits.

use crate::graph::Tensor;
use crate::model::architecture::{Architecture, Learners, Objective};
use crate::model::concepts::{ConceptLayer, NAMED_FLAGS};
use crate::model::layers::{Layers, Linear};
use crate::model::{
    Batch, Concepts, Decomposition, Kind, Losses, Pass, Phase, Problem, Spec, Swap, two_digits,
};
use crate::settings::{CbmTraining, Settings};

pub const CBM: Kind = Kind {
    name: "cbm",
    about: "Named concepts only, and a linear head",
    flags: &[NAMED_FLAGS, &["swap", "cbm-training", "concepts-per-class"]],
    variants: &[
        ("cbm-sequential", "--cbm-training=sequential"),
        ("cbm-independent", "--cbm-training=independent"),
    ],
    recipe,
    build,
};

/// With no unsupervised concepts to carry the rest, the task presses on the named ones until they
/// leak, so their loss needs more weight.
fn recipe(shared: Settings, _: &Problem) -> Settings {
    Settings { lambda: two_digits((12.0 / shared.named as f64).clamp(0.1, 1.0)), ..shared }
}

struct Cbm {
    spec: Spec,
    encoder: ConceptLayer,
    head: Linear,
}

fn build(spec: &Spec, layers: &mut Layers) -> Box<dyn Architecture> {
    let encoder = ConceptLayer::new(spec, layers);
    Box::new(Cbm { spec: spec.clone(), encoder, head: layers.head(spec, 1) })
}

impl Architecture for Cbm {
    fn concepts(&self, h: &Tensor, pass: Pass) -> Option<Concepts> {
        Some(self.encoder.apply(h, pass))
    }

    fn has_log_odds(&self) -> bool {
        self.encoder.has_log_odds()
    }

    fn decide(&self, _: &Tensor, c: Option<&Tensor>) -> Tensor {
        self.head.apply(c.expect("the head reads concepts"))
    }

    fn losses(&self, h: &Tensor, batch: &Batch) -> Losses {
        let concepts = self.encoder.apply(h, Pass::Training);
        let task = batch.task_loss(&self.head.apply(&batch.given(&concepts)));
        let concept = self.encoder.loss(&concepts, batch);
        Losses::weighed(&self.spec.settings, task, None, None, Some(concept))
    }

    fn phases(&self) -> Vec<Phase> {
        let swap = Swap::Rows(self.spec.settings.swap);
        let concepts = Phase::new(Objective::Concept, Learners::AllBut(&["head"]), swap);
        let head = Phase::new(Objective::Task, Learners::Only(&["head"]), swap);
        match self.spec.settings.cbm_training {
            CbmTraining::Joint => vec![Phase::joint(swap)],
            CbmTraining::Sequential => vec![concepts, head],
            // The head sees only true concepts, so neither half needs to wait for the other.
            CbmTraining::Independent => {
                let lessons = [concepts.lessons, head.lessons].concat();
                vec![Phase { lessons, ..Phase::joint(Swap::Rows(1.0)) }]
            }
        }
    }

    fn decompose(&self, _: Option<&Tensor>) -> Option<Decomposition> {
        Some(self.head.as_decomposition())
    }
}
