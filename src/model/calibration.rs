//! A scale and a shift for each logit, which are folded into the weights that are saved.

use super::layers::{LOGIT_BIAS, Role};
use super::{Network, Spec, Weights};
use crate::task::Line;

/// A line for each logit. Their shifts are all 0 for a model without a bias.
#[derive(Clone, Debug)]
pub struct Calibration(pub Vec<Line>);

impl Calibration {
    /// From the logits that training works with to those of the saved model.
    pub fn of_training(spec: &Spec) -> Self {
        let Line { scale, shift } = spec.task.unit();
        Self(vec![Line { scale: scale * spec.settings.logit_gain, shift }; spec.outputs()])
    }

    pub fn inverse(self) -> Self {
        Self(self.0.into_iter().map(Line::inverse).collect())
    }

    pub fn apply(&self, logits: &[f32]) -> Vec<f32> {
        logits.iter().zip(&self.0).map(|(&logit, line)| line.at(logit.into()) as f32).collect()
    }

    /// Each concept's contribution is scaled with its logit, so they still add up.
    pub fn fold_into(&self, weights: &mut Weights, network: &Network) {
        // The bias may belong to one of the layers below, and must be scaled only once.
        let bias = weights.get(LOGIT_BIAS).cloned();
        for layer in network.layers_that(Role::GivesLogits) {
            let [matrix, own_bias] = layer.values_mut(weights);
            let outputs = matrix.chunks_mut(layer.inputs()).zip(own_bias);
            for ((row, own_bias), line) in outputs.zip(self.0.iter().cycle()) {
                row.iter_mut().chain([own_bias]).for_each(|weight| *weight *= line.scale as f32);
            }
        }
        if let Some(bias) = bias {
            let terms = bias.iter().zip(&self.0);
            let calibrated = terms.map(|(bias, line)| bias * line.scale as f32 + line.shift as f32);
            weights.insert(LOGIT_BIAS.into(), calibrated.collect());
        }
    }
}
