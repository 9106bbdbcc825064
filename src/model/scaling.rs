//! The scaling of features for training, which is folded into the weights that are saved.

use super::layers::Role;
use super::{Network, Weights};
use crate::cpu::with_widest_vectors;

/// Turns raw features into normalised ones: `(x − centre)·factor`, column by column.
#[derive(Clone, Debug, PartialEq)]
pub struct FeatureScale {
    pub centres: Vec<f32>,
    pub factors: Vec<f32>,
}

impl FeatureScale {
    pub fn apply(&self, features: &mut [f32]) {
        let columns = features.iter_mut().zip(&self.centres).zip(&self.factors);
        with_widest_vectors(
            #[inline(always)]
            move || columns.for_each(|((x, centre), factor)| *x = (*x - centre) * factor),
        );
    }

    pub fn inverse(&self) -> Self {
        Self {
            centres: self
                .centres
                .iter()
                .zip(&self.factors)
                .map(|(x, factor)| -x * factor)
                .collect(),
            factors: self.factors.iter().map(|factor| factor.recip()).collect(),
        }
    }

    /// Turns weights for normalised features into weights that give the same results on raw ones.
    pub fn fold_into(&self, weights: &mut Weights, network: &Network) {
        for layer in network.layers_that(Role::ReadsFeatures) {
            let [matrix, bias] = layer.values_mut(weights);
            for (row, bias) in matrix.chunks_mut(layer.inputs()).zip(bias) {
                let row = &mut row[layer.inputs() - self.centres.len()..];
                row.iter_mut().zip(&self.factors).for_each(|(weight, factor)| *weight *= factor);
                let offset: f64 =
                    row.iter().zip(&self.centres).map(|(&w, &c)| f64::from(w) * f64::from(c)).sum();
                *bias -= offset as f32;
            }
        }
        for layer in network.layers_that(Role::WritesFeatures) {
            let [matrix, bias] = layer.values_mut(weights);
            for (row, factor) in matrix.chunks_mut(layer.inputs()).zip(&self.factors) {
                row.iter_mut().for_each(|weight| *weight /= factor);
            }
            self.inverse().apply(bias);
        }
    }
}
