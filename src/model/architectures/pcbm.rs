//! The post-hoc concept bottleneck model of Yuksekgonul et al. (2023).
//!
//! A linear probe is fitted to each concept, and frozen. A sparse linear head then learns from the
//! probes' margins. With `--residual`, the hybrid, the head is frozen in its turn, and a second one
//! learns from the features whatever the concepts left out.
//!
//! The probes are fitted by least squares, which puts a margin on the scale of its labels: about 0
//! where the concept is off, and 1 where it is on. So a label can stand in for it as a correction.

use crate::graph::{Function, Shape, Tensor};
use crate::model::architecture::{Architecture, Learners, Objective};
use crate::model::layers::{Layers, Linear, Role};
use crate::model::recipe::decay_for;
use crate::model::{
    Batch, Concepts, Decomposition, Kind, Losses, Pass, Phase, Problem, Spec, Swap,
};
use crate::settings::{ConceptLoss, Settings};

/// The part of the elastic net that is L1.
const L1_SHARE: f64 = 0.99;
/// Multiples of the weight decay. The probes' loss is a sum of squares, and bears far more of it.
const PROBE_DECAY: f64 = 100.0;
const RESIDUAL_DECAY: f64 = 0.25;

pub const PCBM: Kind = Kind {
    name: "pcbm",
    about: "A frozen linear probe for each named concept, then a sparse head",
    flags: &[&["named", "categorical", "balance-concepts", "residual", "sparsity"]],
    variants: &[("pcbm-residual", "--residual")],
    recipe,
    build,
};

fn recipe(shared: Settings, problem: &Problem) -> Settings {
    Settings { sparsity: decay_for(0.15, problem), weight_decay: decay_for(0.5, problem), ..shared }
}

struct Pcbm {
    spec: Spec,
    probes: Linear,
    head: Linear,
    residual: Option<Linear>,
}

fn build(spec: &Spec, layers: &mut Layers) -> Box<dyn Architecture> {
    let (h, e, k) = (spec.adapted_width(), spec.named(), spec.outputs());
    let probes = layers.linear("concepts", h, e, &[Role::ReadsFeatures]);
    let head = layers.head(spec, 1);
    let roles = [Role::ReadsFeatures, Role::GivesLogits];
    let residual = spec.settings.residual.then(|| layers.silent("residual", h, k, &roles));
    Box::new(Pcbm { spec: spec.clone(), probes, head, residual })
}

impl Pcbm {
    fn margins(&self, h: &Tensor) -> Concepts {
        let margins = self.probes.apply(h);
        Concepts { pre_activations: margins.clone(), values: margins }
    }

    fn elastic_net(&self) -> Tensor {
        let w = &self.head.weight;
        let size = w.apply(Function::Relu) * 2.0 - w;
        (size * L1_SHARE + w.square() * (0.5 * (1.0 - L1_SHARE))).sum_to(Shape::SCALAR)
    }
}

impl Architecture for Pcbm {
    fn concepts(&self, h: &Tensor, _: Pass) -> Option<Concepts> {
        Some(self.margins(h))
    }

    fn has_log_odds(&self) -> bool {
        false
    }

    fn decide(&self, h: &Tensor, c: Option<&Tensor>) -> Tensor {
        let explained = self.head.apply(c.expect("the head reads concepts"));
        self.context(h).into_iter().fold(explained, |logits, residual| logits + residual)
    }

    fn losses(&self, h: &Tensor, batch: &Batch) -> Losses {
        let margins = self.margins(h);
        let task = batch.task_loss(&self.decide(h, Some(&batch.given(&margins))));
        let concept = batch.concept_loss(&margins, ConceptLoss::Mse);
        let losses = Losses::weighed(&self.spec.settings, task, None, None, Some(concept));
        Losses { total: &losses.total + self.elastic_net() * self.spec.settings.sparsity, ..losses }
    }

    fn phases(&self) -> Vec<Phase> {
        let phase = |objective, layers, decay| Phase {
            decay,
            ..Phase::new(objective, Learners::Only(layers), Swap::NEVER)
        };
        let mut phases = vec![
            phase(Objective::Concept, &["adapter", "concepts"], PROBE_DECAY),
            // The total has the elastic net, which takes the place of weight decay.
            phase(Objective::Total, &["head"], 0.0),
        ];
        phases.extend(
            self.residual.as_ref().map(|_| phase(Objective::Task, &["residual"], RESIDUAL_DECAY)),
        );
        phases
    }

    fn context(&self, h: &Tensor) -> Option<Tensor> {
        Some(self.residual.as_ref()?.apply(h))
    }

    fn fixed_context_name(&self) -> &'static str {
        "Residual at its mean"
    }

    fn decompose(&self, context: Option<&Tensor>) -> Option<Decomposition> {
        Some(Decomposition { residual: context.cloned(), ..self.head.as_decomposition() })
    }
}
