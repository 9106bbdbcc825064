//! Values that people give in place of a model's named concepts.

use crate::data::Dataset;
use crate::model::{Model, Network};
use anyhow::{Result, bail, ensure};

/// A value for each named concept of each row of some data. NaN keeps the model's own.
#[derive(Clone, Debug)]
pub struct Corrections {
    named: usize,
    values: Vec<f32>,
}

impl Corrections {
    /// `values` holds row after row, each with the model's named concepts in the model's order.
    pub fn new(model: &Model, data: &Dataset, values: Vec<f32>) -> Result<Self> {
        let (rows, named) = (data.rows(), Self::named_in(model)?);
        ensure!(
            values.len() == rows * named,
            "corrections need {named} values, one for each named concept, for each of {rows} rows, and there are {} in all",
            values.len()
        );
        if let Some(at) = values.iter().position(|x| !x.is_nan() && !(0.0..=1.0).contains(x)) {
            bail!(
                "the correction of {:?} in row {} is {}: give 0 to 1, or NaN to keep the model's own value",
                model.concept_name(at % named),
                at / named,
                values[at]
            );
        }
        Ok(Self { named, values })
    }

    /// How many concepts can be corrected. It refuses a model that no correction would change.
    pub fn named_in(model: &Model) -> Result<usize> {
        ensure!(
            model.spec.named() > 0 && Network::new(&model.spec).has_bottleneck(),
            "this {} model does not decide by named concepts, so there are none to correct",
            model.spec.settings.model
        );
        Ok(model.spec.named())
    }

    pub fn of_row(&self, row: usize) -> &[f32] {
        &self.values[row * self.named..][..self.named]
    }
}
