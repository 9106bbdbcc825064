//! Where in an image each concept comes from.
//!
//! Near a row, a concept's pre-activation is an affine function of the pooled features. Applying
//! that function at each place gives a map whose mean is exactly the pre-activation.

use crate::data::Dataset;
use crate::graph::{Shape, Step, Tensor, pull_back};
use crate::host::vectors::dot;
use crate::inference::{Applied, load};
use crate::model::{Network, Pass, inputs};
use crate::plan::Session;
use anyhow::{Result, ensure};

pub const MAPS_NEEDED: &str = "saliency needs `maps`, the features before pooling: make the file with `engine-extract --maps`";

/// 1 for the concept to map, and 0 for the others.
const CHOSEN: &str = "chosen";

/// One concept's map of one row.
pub struct Saliency {
    pub rows: usize,
    pub columns: usize,
    /// Row after row.
    pub values: Vec<f32>,
}

impl Saliency {
    /// The map from its median, as 0, to its peak, as 255.
    pub fn levels(&self) -> Vec<u8> {
        let mut sorted = self.values.clone();
        sorted.sort_by(f32::total_cmp);
        let (median, peak) = (sorted[(sorted.len() - 1) / 2], sorted[sorted.len() - 1]);
        self.values.iter().map(|value| (255.0 * (value - median) / (peak - median)) as u8).collect()
    }
}

pub struct Mapper<'a> {
    file: &'a Dataset<'a>,
    size: (usize, usize),
    session: Session,
}

impl<'a> Mapper<'a> {
    /// `None` if the file has no maps.
    pub fn new(Applied { model, file, device, .. }: Applied<'a>) -> Result<Option<Self>> {
        let Some(size) = file.map_size() else { return Ok(None) };
        let network = Network::new(&model.spec);
        let features = Tensor::input(inputs::FEATURES, Shape::new(1, model.spec.features));
        let concepts = network.concepts(&network.adapt(&features), Pass::Inference);
        let z = concepts.expect("a bottleneck has concepts").pre_activations;
        let chosen = Tensor::input(CHOSEN, z.shape());
        let gradient = pull_back(&[(z.clone(), chosen)], &[features]).remove(0);
        let step =
            Step::returning([("z", z), ("gradient", gradient.expect("z reads the features"))]);
        Ok(Some(Self { file, size, session: load(model, device, step)? }))
    }

    pub fn maps(
        &mut self,
        row: usize,
        concepts: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Saliency>> {
        let (file, (rows, columns), session) = (self.file, self.size, &mut self.session);
        let mut pooled = vec![0.0; file.width()];
        let mut places = vec![0.0; rows * columns * file.width()];
        file.features_into(row, &mut pooled);
        file.maps_into(row, &mut places);
        ensure!(places.iter().all(|x| x.is_finite()), "`maps` is not finite in row {row}");
        session.input(0, inputs::FEATURES).expect("the plan reads it").copy_from_slice(&pooled);
        let map = |concept: usize| {
            let chosen = session.input(0, CHOSEN).expect("the plan reads it");
            chosen.fill(0.0);
            chosen[concept] = 1.0;
            session.run(0)?;
            let gradient = session.output(0, "gradient")?;
            let offset = session.output(0, "z")?[concept] - dot(&gradient, &pooled);
            let values = places.chunks(pooled.len()).map(|place| dot(&gradient, place) + offset);
            Ok(Saliency { rows, columns, values: values.collect() })
        };
        concepts.into_iter().map(map).collect()
    }
}
