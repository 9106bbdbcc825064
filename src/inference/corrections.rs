//! Values that people give in place of a model's named concepts.

use super::RowLabels;
use crate::data::Dataset;
use crate::model::{Model, Network, Spec};
use anyhow::{Result, bail, ensure};

/// A value for each named concept of each row of some data. NaN keeps the model's own.
pub enum Corrections<'a> {
    /// Row after row, each with this many values.
    Given(Vec<f32>, usize),
    /// The data's own labels of the model's named concepts.
    Recorded(&'a Dataset<'a>, &'a Spec),
}

impl Corrections<'_> {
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
        Ok(Self::Given(values, named))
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

    /// Fills a batch's two inputs, whose rows are `width` long.
    pub(super) fn write(&self, batch: &[usize], width: usize, [kept, given]: [&mut [f32]; 2]) {
        kept.fill(1.0);
        given.fill(0.0);
        let mut write_row = |index: usize, values: &[f32]| {
            for (at, &value) in (index * width..).zip(values).filter(|(_, x)| !x.is_nan()) {
                (kept[at], given[at]) = (0.0, value);
            }
        };
        let rows = batch.iter().enumerate();
        match self {
            Self::Given(all, named) => {
                rows.for_each(|(index, row)| write_row(index, &all[row * named..][..*named]));
            }
            Self::Recorded(file, spec) => {
                let mut labels = RowLabels::new(file, spec);
                rows.for_each(|(index, &row)| write_row(index, &labels.read(row).named));
            }
        }
    }
}
