//! The one layer from the features to the concepts, which most models share.

use super::layers::{LEAKY_SLOPE, Layers, Linear, Role, leaky_relu};
use super::{Batch, Concepts, Pass, Spec};
use crate::graph::{Function, Shape, Tensor};
use crate::settings::{ConceptLoss, Settings};

/// The flags of a model whose named concepts come from this layer.
pub(super) const NAMED_FLAGS: &[&str] =
    &["named", "concept-loss", "clamp", "categorical", "lambda", "balance-concepts"];

pub(super) struct ConceptLayer {
    pub linear: Linear,
    settings: Settings,
}

impl ConceptLayer {
    pub fn new(spec: &Spec, layers: &mut Layers) -> Self {
        let (h, d) = (spec.adapted_width(), spec.concepts());
        let mut linear = layers.linear("concepts", h, d, &[Role::ReadsFeatures]);
        if spec.erases() {
            linear = layers.erase_named(linear, spec.named());
        }
        Self { linear, settings: spec.settings.clone() }
    }

    /// `c`: the named concepts, then the unsupervised ones, of which only the largest stay on.
    pub fn apply(&self, h: &Tensor, pass: Pass) -> Concepts {
        let z = self.linear.apply(h);
        let Settings { named, unsupervised, winners, concept_loss, clamp, nonnegative, .. } =
            self.settings;
        let activated = match concept_loss {
            ConceptLoss::Bce => z.apply(Function::Sigmoid),
            ConceptLoss::Mse if clamp => clamped(&z, pass),
            ConceptLoss::Mse => leaky_relu(&z),
        };
        let free = if nonnegative { z.apply(Function::Relu) } else { z.clone() };
        let winners = free * z.top_mask(named, winners);
        let values = match (named, unsupervised) {
            (0, _) => winners,
            (_, 0) => activated,
            _ => {
                let ones = Tensor::constant(1.0, Shape::new(1, named));
                activated * Tensor::assemble(Shape::new(1, z.cols()), &[ones.at((0, 0))]) + winners
            }
        };
        Concepts { pre_activations: z, values }
    }

    pub fn has_log_odds(&self) -> bool {
        self.settings.concept_loss == ConceptLoss::Bce
    }

    pub fn loss(&self, concepts: &Concepts, batch: &Batch) -> Tensor {
        match self.settings.concept_loss {
            ConceptLoss::Mse if self.settings.clamp => batch.clamped_concept_loss(concepts),
            loss => batch.concept_loss(concepts, loss),
        }
    }
}

/// Within 0 to 1. Training keeps a slight slope outside, so that a value there can still be mended.
fn clamped(z: &Tensor, pass: Pass) -> Tensor {
    if pass == Pass::Inference {
        let short_of_one = (z.apply(Function::Relu) * -1.0 + 1.0).apply(Function::Relu);
        return short_of_one * -1.0 + 1.0;
    }
    // A step has no gradient, so in this form the whole gradient is one product with the slope.
    let [above_zero, above_one] =
        [z.clone(), z + -1.0].map(|x| x.apply(Function::Step) * (1.0 - LEAKY_SLOPE));
    z * (above_zero - &above_one + LEAKY_SLOPE) + above_one
}
