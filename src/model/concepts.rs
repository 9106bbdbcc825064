//! The one layer from the features to the concepts, which most models share.

use super::layers::{Layers, Linear, Role, leaky_relu};
use super::{Concepts, Pass, Spec};
use crate::graph::{Function, Shape, Tensor};
use crate::settings::{ConceptLoss, Settings};

/// The flags of a model whose named concepts come from this layer.
pub(super) const NAMED_FLAGS: &[&str] = &["named", "concept-loss", "lambda", "balance-concepts"];

pub(super) struct ConceptLayer {
    pub linear: Linear,
    settings: Settings,
}

impl ConceptLayer {
    pub fn new(spec: &Spec, layers: &mut Layers) -> Self {
        let (h, d) = (spec.adapted_width(), spec.concepts());
        let linear = layers.linear("concepts", h, d, &[Role::ReadsFeatures]);
        Self { linear, settings: spec.settings.clone() }
    }

    /// `c`: the named concepts, then the unsupervised ones, of which only the largest stay on.
    pub fn apply(&self, h: &Tensor, _pass: Pass) -> Concepts {
        let z = self.linear.apply(h);
        let Settings { named, unsupervised, winners, concept_loss, .. } = self.settings;
        let activated = match concept_loss {
            ConceptLoss::Bce => z.apply(Function::Sigmoid),
            ConceptLoss::Mse => leaky_relu(&z),
        };
        let winners = &z * z.top_mask(named, winners);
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
}
