//! A scale and a shift for each logit, which are folded into the weights that are saved.

use super::layers::{LOGIT_BIAS, Role};
use super::{Network, Weights};

/// Logit k becomes `scales[k]·logit + shifts[k]`.
#[derive(Clone, Debug)]
pub struct Calibration {
    pub scales: Vec<f32>,
    /// All 0 for a model without a bias.
    pub shifts: Vec<f32>,
}

impl Calibration {
    /// Multiplies every logit by `scale`.
    pub fn uniform(scale: f64, outputs: usize) -> Self {
        Self { scales: vec![scale as f32; outputs], shifts: vec![0.0; outputs] }
    }

    /// Each concept's contribution is scaled with its logit, so they still add up.
    pub fn fold_into(&self, weights: &mut Weights, network: &Network) {
        // The bias may belong to one of the layers below, and must be scaled only once.
        let bias = weights.get(LOGIT_BIAS).cloned();
        for layer in network.layers_that(Role::GivesLogits) {
            let [matrix, own_bias] = layer.values_mut(weights);
            let outputs = matrix.chunks_mut(layer.inputs()).zip(own_bias);
            for ((row, own_bias), scale) in outputs.zip(self.scales.iter().cycle()) {
                row.iter_mut().chain([own_bias]).for_each(|weight| *weight *= scale);
            }
        }
        if let Some(bias) = bias {
            let terms = bias.iter().zip(&self.scales).zip(&self.shifts);
            let calibrated = terms.map(|((bias, scale), shift)| bias * scale + shift);
            weights.insert(LOGIT_BIAS.into(), calibrated.collect());
        }
    }
}
