//! A fitted linear map, small enough for a model's file to hold.

use crate::host::vectors::dot;
use crate::writing::packed;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Linear {
    /// Of each input. It stands in for one that is unknown.
    #[serde(with = "packed")]
    pub(super) centres: Vec<f32>,
    /// For each output, a weight for each centred input and then a bias.
    #[serde(with = "packed")]
    pub(super) weights: Vec<f32>,
}

impl Linear {
    pub fn has_shape(&self, inputs: usize, outputs: usize) -> bool {
        self.centres.len() == inputs && self.weights.len() == (inputs + 1) * outputs
    }

    /// What the weights multiply.
    pub(super) fn centred(&self, values: &[f32]) -> Vec<f32> {
        let centred = |(x, centre): (&f32, &f32)| if x.is_nan() { 0.0 } else { x - centre };
        values.iter().zip(&self.centres).map(centred).chain([1.0]).collect()
    }

    /// The map whose every output is `scale·output + shift`.
    pub fn rescaled(mut self, scale: f32, shift: f32) -> Self {
        self.weights.iter_mut().for_each(|weight| *weight *= scale);
        let inputs = self.centres.len();
        self.weights.chunks_mut(inputs + 1).for_each(|output| output[inputs] += shift);
        self
    }

    pub fn apply(&self, values: &[f32]) -> Vec<f32> {
        let x = self.centred(values);
        self.weights.chunks(x.len()).map(|weights| dot(weights, &x)).collect()
    }
}
