//! Where in an image each concept comes from.

use crate::data::Dataset;
use crate::inference::add_multiple;
use crate::metrics::dot;
use crate::model::Model;
use anyhow::{Result, ensure};

pub const MAPS_NEEDED: &str = "saliency needs `maps`, the features before pooling: make the file with `scripts/extract.py --maps`";

/// One row's maps. A concept's pre-activation is affine in the pooled features (through an adapter,
/// as far as the nearest ReLU's corner), so that function at each place averages to it exactly.
pub struct Saliency<'a> {
    model: &'a Model,
    pub rows: usize,
    pub columns: usize,
    places: Vec<f32>,
    /// The adapter's units that this row turns on.
    open_units: Vec<usize>,
}

impl<'a> Saliency<'a> {
    /// `None` if the file has no maps.
    pub fn of(model: &'a Model, file: &Dataset, row: usize) -> Result<Option<Self>> {
        let Some((rows, columns)) = file.map_size() else { return Ok(None) };
        let mut pooled = vec![0.0; file.width()];
        let mut places = vec![0.0; rows * columns * file.width()];
        file.features_into(row, &mut pooled);
        file.maps_into(row, &mut places);
        ensure!(places.iter().all(|x| x.is_finite()), "`maps` is not finite in row {row}");
        let is_open = |&unit: &usize| {
            let (weights, bias) = unit_of(model, "adapter", unit);
            dot(weights, &pooled) + bias > 0.0
        };
        let open_units = (0..model.spec.settings.adapter).filter(is_open).collect();
        Ok(Some(Self { model, rows, columns, places, open_units }))
    }

    /// Row after row.
    pub fn map(&self, concept: usize) -> Vec<f32> {
        let (weights, mut offset) = unit_of(self.model, "concepts", concept);
        let mut gradient = weights.to_vec();
        if self.model.spec.settings.adapter > 0 {
            gradient = vec![0.0; self.model.spec.features];
            for &unit in &self.open_units {
                let (inner, bias) = unit_of(self.model, "adapter", unit);
                add_multiple(&mut gradient, inner, weights[unit]);
                offset += weights[unit] * bias;
            }
        }
        self.places.chunks(gradient.len()).map(|place| dot(&gradient, place) + offset).collect()
    }

    /// The map from its median, as 0, to its peak, as 255.
    pub fn levels(&self, concept: usize) -> Vec<u8> {
        let map = self.map(concept);
        let mut sorted = map.clone();
        sorted.sort_by(f32::total_cmp);
        let (median, peak) = (sorted[(sorted.len() - 1) / 2], sorted[sorted.len() - 1]);
        map.iter().map(|value| (255.0 * (value - median) / (peak - median)) as u8).collect()
    }
}

/// The weights and the bias of one output of a layer.
fn unit_of<'a>(model: &'a Model, layer: &str, unit: usize) -> (&'a [f32], f32) {
    let [weights, biases] =
        ["weight", "bias"].map(|part| &model.weights[&format!("{layer}.{part}")]);
    let inputs = weights.len() / biases.len();
    (&weights[unit * inputs..][..inputs], biases[unit])
}
