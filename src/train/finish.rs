//! Turns the weights that training kept into a model, which reads raw features and is calibrated.

use super::calibration::calibrate;
use super::targets::Targets;
use super::{Job, Trainer};
use crate::model::{Calibration, Model, Network, Weights};
use crate::plan::Device;
use anyhow::Result;

impl Job<'_> {
    pub fn finish(&self, mut weights: Weights, device: &dyn Device) -> Result<Model> {
        let (spec, network) = (&self.spec, Network::new(&self.spec));
        self.feature_scale().iter().for_each(|scale| scale.fold_into(&mut weights, &network));
        Calibration::uniform(spec.settings.logit_gain, spec.outputs())
            .fold_into(&mut weights, &network);
        let mut model = Model {
            spec: spec.clone(),
            weights,
            class_names: self.data.class_names().map(Vec::from),
            concept_names: self.data.concept_names().map(Vec::from),
            provenance: self.provenance().clone(),
        };
        if spec.settings.calibrate {
            calibrate(&mut model, self, &Targets::of(self), device)?;
        }
        Ok(model)
    }
}

impl Trainer<'_> {
    /// Of the first member; `None` until an epoch has ended.
    pub fn kept_model(&mut self) -> Result<Option<Model>> {
        let weights = self.kept_weights()?.swap_remove(0);
        weights.map(|weights| self.members[0].job.finish(weights, self.device)).transpose()
    }
}
