//! CBM-AUC, from Sawada and Nakamura (2022), whose equation numbers these are. M-SENN (eq. 9) is
//! the same model without named concepts.
//!
//! One layer gives the concepts `c`. A second network, θ, gives each concept a relevance to each
//! output. A critic keeps information in `c`, and a stability loss keeps it out of θ.

use crate::graph::{Piece, Shape, Tensor};
use crate::model::architecture::Architecture;
use crate::model::concepts::{ConceptLayer, NAMED_FLAGS};
use crate::model::layers::{Layers, Perceptron, Role};
use crate::model::theta::{Statistics, Theta};
use crate::model::{Batch, Concepts, Decomposition, Form, Kind, Losses, Pass, Phase, Spec, Swap};

const THETA_FLAGS: &[&str] = &[
    "decoder",
    "unsupervised",
    "winners",
    "nonnegative",
    "blank-theta",
    "steady-theta",
    "concepts-per-class",
    "theta-hidden",
    "discriminator-hidden",
    "alpha",
    "beta",
    "stability",
];

pub const CBM_AUC: Kind = Kind {
    name: "cbm-auc",
    about: "Named and unsupervised concepts, weighed by a network θ",
    flags: &[NAMED_FLAGS, THETA_FLAGS, &["swap", "drop-unsupervised", "erase"]],
    variants: &[("cbm-auc-decoder", "--decoder")],
    recipe: |shared, _| shared,
    build,
};

pub const M_SENN: Kind = Kind {
    name: "m-senn",
    about: "cbm-auc without named concepts",
    flags: &[THETA_FLAGS],
    variants: &[("senn", "--decoder")],
    recipe: |shared, _| shared,
    build,
};

struct CbmAuc {
    spec: Spec,
    encoder: ConceptLayer,
    theta: Theta,
    /// The discriminator, or with `--decoder` the original SENN's decoder.
    critic: Perceptron,
}

fn build(spec: &Spec, layers: &mut Layers) -> Box<dyn Architecture> {
    let (h, d, hidden) =
        (spec.adapted_width(), spec.concepts(), spec.settings.discriminator_hidden);
    let encoder = ConceptLayer::new(spec, layers);
    let theta = Theta::new(spec, layers);
    let critic = match spec.settings.decoder {
        true => layers.perceptron("decoder", [d, hidden, hidden, h], Role::WritesFeatures),
        false => {
            layers.perceptron("discriminator", [d + h, hidden, hidden, 1], Role::ReadsFeatures)
        }
    };
    Box::new(CbmAuc { spec: spec.clone(), encoder, theta, critic })
}

impl Architecture for CbmAuc {
    fn concepts(&self, h: &Tensor, pass: Pass) -> Option<Concepts> {
        Some(self.encoder.apply(h, pass))
    }

    fn has_log_odds(&self) -> bool {
        self.encoder.has_log_odds()
    }

    /// Eq. 11: `f[k] = Σ_d θ[d,k]·c[d]`.
    fn decide(&self, h: &Tensor, c: Option<&Tensor>) -> Tensor {
        self.theta.weigh(h, c.expect("θ weighs concepts"), Statistics::Running).logits
    }

    /// Eq. 10: `task + α·discriminator + β·stability + λ·concept`.
    fn losses(&self, h: &Tensor, batch: &Batch) -> Losses {
        let settings = &self.spec.settings;
        let c = self.encoder.apply(h, Pass::Training);
        // Built last, its gradient joins the others' in one kernel. Built here, it would take a second.
        let concept = || (settings.named > 0).then(|| self.encoder.loss(&c, batch));
        if batch.is_steady {
            let task = batch.task_loss(&self.theta.weigh_steadily(&batch.given(&c)));
            return Losses::weighed(settings, task, None, None, concept());
        }
        let weighing = self.theta.weigh(h, &batch.given(&c), Statistics::Batch);

        let task = batch.task_loss(&weighing.logits);
        let critic = (settings.alpha > 0.0).then(|| batch.mean(self.critic_loss(&c.values, h)));
        let stability = (settings.beta > 0.0).then(|| {
            batch.mean(self.theta.stability(h, (&self.encoder, &c), &weighing, &batch.stability))
        });
        Losses {
            statistics: self.theta.running_statistics(&weighing),
            ..Losses::weighed(settings, task, critic, stability, concept())
        }
    }

    fn phases(&self) -> Vec<Phase> {
        let settings = &self.spec.settings;
        vec![Phase::joint(if settings.named > 0 { Swap::Rows(settings.swap) } else { Swap::NEVER })]
    }

    fn context(&self, h: &Tensor) -> Option<Tensor> {
        Some(self.theta.last_hidden_layer(h))
    }

    fn fixed_context_name(&self) -> &'static str {
        "θ fixed at its mean"
    }

    fn decompose(&self, context: Option<&Tensor>) -> Option<Decomposition> {
        Some(self.theta.decompose(context?))
    }

    /// Eq. 8: `‖∇_h f − θᵀ J^c_h‖`.
    fn stability(&self, h: &Tensor) -> Option<Tensor> {
        let c = self.encoder.apply(h, Pass::Inference);
        let weighing = self.theta.weigh(h, &c.values, Statistics::Running);
        Some(self.theta.stability(h, (&self.encoder, &c), &weighing, &Form::Exact))
    }
}

impl CbmAuc {
    fn critic_loss(&self, c: &Tensor, h: &Tensor) -> Tensor {
        if self.spec.settings.decoder {
            // Eq. 3–4, as a mean over the features, so that α need not change with their number.
            return (self.critic.apply(c) - h).square() * (1.0 / h.cols() as f64);
        }
        // Eq. 5, `(d([c,h]) − 1)² + d([c,h′])²`, with both pairs in one pass.
        let ones = Tensor::constant(1.0, Shape::new(c.rows(), 1));
        let wanted = Tensor::assemble(Shape::new(2 * c.rows(), 1), &[ones.at((0, 0))]);
        let layer = self.critic.first();
        // The first layer is linear, so it can take `c` and `h` once each, and be paired afterwards.
        // That copies its weights instead of the pairs, which pays while it is narrower than the batch.
        let outputs = if layer.weight.rows() < c.rows() {
            let of_c = layer.share_of(c, 0) + &layer.bias;
            real_and_fake_pairs(&of_c, &layer.share_of(h, c.cols()), 0)
        } else {
            layer.apply(&real_and_fake_pairs(c, h, c.cols()))
        };
        (self.critic.after_first(outputs) - wanted).square()
    }
}

/// `c` with `h` above `c` with `h′`, which is the next row of the batch, cyclically. `h` starts at
/// `column`, and adds to `c` where the two overlap.
fn real_and_fake_pairs(c: &Tensor, h: &Tensor, column: usize) -> Tensor {
    let b = c.rows();
    let rows_of_h = |from, to, rows| {
        (h, Piece { from: (from, 0), to: (to, column), size: Shape::new(rows, h.cols()) })
    };
    let pieces = [
        c.at((0, 0)),
        h.at((0, column)),
        c.at((b, 0)),
        rows_of_h(1, b, b - 1),
        rows_of_h(0, 2 * b - 1, 1),
    ];
    Tensor::assemble(Shape::new(2 * b, column + h.cols()), &pieces)
}
