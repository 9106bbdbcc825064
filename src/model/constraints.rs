//! Limits that training puts on a layer's weights.
//!
//! In training, such a layer computes with a function of its parameters. A model is saved with the
//! result of that function, so a saved model is an ordinary one and needs none of this.

use super::Spec;
use super::layers::{Layers, Linear, Role};
use crate::graph::{Shape, Tensor};

/// States that the host fills in.
pub mod states {
    /// 1×(D·K): 1 where concept d may bear on output k, in column `d·K + k`, and else 0.
    pub const MASK: &str = "mask";
    /// H×E: each feature's covariance with each named concept.
    pub const ERASE_COVARIANCES: &str = "erase.covariances";
    /// E×H: the map that, after those covariances, gives the features' fit on the named concepts.
    pub const ERASE_FIT: &str = "erase.fit";
}

impl Layers {
    /// For a layer whose output `d·K + k` is the relevance of concept d to output k.
    pub(super) fn mask_relevances(&mut self, layer: Linear) -> Linear {
        let mask = Tensor::state(states::MASK, layer.bias.shape());
        let weight = &layer.weight * mask.reshape(Shape::new(mask.cols(), 1));
        let bias = &layer.bias * mask;
        self.constrain(layer, weight, bias)
    }

    /// The layer to the logits, from `width` inputs for each concept.
    pub(super) fn head(&mut self, spec: &Spec, width: usize) -> Linear {
        let (outputs, concepts) = (spec.outputs(), spec.concepts());
        let layer = self.linear("head", concepts * width, outputs, &[Role::GivesLogits]);
        if !spec.masks() {
            return layer;
        }
        let mask = Tensor::state(states::MASK, Shape::new(1, concepts * outputs));
        // Each row of the mask spreads over the rows of its concept's inputs.
        let by_input = layer.weight.transpose(1) * mask.reshape(Shape::new(concepts, outputs));
        let (weight, bias) = (by_input.transpose(1), layer.bias.clone());
        self.constrain(layer, weight, bias)
    }

    /// Makes the outputs after the first `named` read only what the named concepts leave unexplained.
    pub(super) fn erase_named(&mut self, layer: Linear, named: usize) -> Linear {
        let (concepts, features) = (layer.weight.rows(), layer.inputs());
        let covariances = Tensor::state(states::ERASE_COVARIANCES, Shape::new(features, named));
        let fit = Tensor::state(states::ERASE_FIT, Shape::new(named, features));
        let ones = Tensor::constant(1.0, Shape::new(concepts - named, 1));
        let unsupervised = Tensor::assemble(Shape::new(concepts, 1), &[ones.at((named, 0))]);
        let explained = (layer.weight.matmul(&covariances) * unsupervised).matmul(&fit);
        let (weight, bias) = (&layer.weight - explained, layer.bias.clone());
        self.constrain(layer, weight, bias)
    }

    fn constrain(&mut self, mut layer: Linear, weight: Tensor, bias: Tensor) -> Linear {
        if !self.training {
            return layer;
        }
        for (own, constrained) in [(&mut layer.weight, weight), (&mut layer.bias, bias)] {
            let parameter = self.parameters.iter_mut().find(|p| p.name() == own.name());
            parameter.expect("the layer was made here").in_effect = constrained.clone();
            *own = constrained;
        }
        layer
    }
}
