//! Values that people give in place of a model's named concepts.

use super::RowLabels;
use crate::data::Dataset;
use crate::model::{Model, Network, Spec};
use anyhow::{Result, bail, ensure};

/// A value from 0 to 1 for each named concept of each row of some data. NaN keeps the model's own.
pub enum Corrections<'a> {
    /// Row after row, each with this many values.
    Given(Vec<f32>, usize),
    /// The same for every row. These may go on to the unsupervised concepts.
    Same(Vec<f32>),
    /// The data's own labels of the model's named concepts.
    Recorded(&'a Dataset<'a>, &'a Spec),
}

/// What to do about a model that lacks something which training now adds.
pub const TRAIN_AGAIN: &str =
    "train it again, with `--config` and its settings.toml to keep its settings";

impl Corrections<'_> {
    /// `values` holds row after row, each with the model's named concepts in the model's order and
    /// in their own units.
    pub fn new(model: &Model, data: &Dataset, mut values: Vec<f32>) -> Result<Self> {
        let (rows, named) = (data.rows(), Self::named_in(model)?);
        ensure!(
            values.len() == rows * named,
            "corrections need {named} values, one for each named concept, for each of {rows} rows, and there are {} in all",
            values.len()
        );
        for (at, value) in values.iter_mut().enumerate() {
            let scale = model.spec.scale_of(at % named);
            ensure!(
                scale.is_unknown(*value) || scale.holds(*value),
                "the correction of {:?} in row {} is {value}: give {} to {}, or NaN to keep the model's own value",
                model.concept_name(at % named),
                at / named,
                scale.low,
                scale.high
            );
            *value = scale.inward(*value);
        }
        Ok(Self::Given(values, named))
    }

    /// How far the unsupervised concepts move with the named ones in a what-if.
    pub(super) fn carried_in(model: &Model) -> Result<&[f32]> {
        let pairs = Self::named_in(model)? * model.spec.settings.unsupervised;
        match &model.provenance.training {
            _ if pairs == 0 => Ok(&[]),
            Some(summary) if summary.carried.len() == pairs => Ok(&summary.carried),
            Some(_) => bail!("the model has too many named concepts for a what-if"),
            None => bail!(
                "a what-if needs a summary of the training rows, which this model lacks: {TRAIN_AGAIN}"
            ),
        }
    }

    /// Whether it sets this concept of this row.
    pub fn sets(&self, row: usize, concept: usize) -> bool {
        match self {
            Self::Given(all, named) => !all[row * named + concept].is_nan(),
            Self::Same(values) => !values[concept].is_nan(),
            Self::Recorded(file, spec) => {
                !RowLabels::new(file, spec).read(row).named[concept].is_nan()
            }
        }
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
            Self::Same(values) => rows.for_each(|(index, _)| write_row(index, values)),
            Self::Recorded(file, spec) => {
                let mut labels = RowLabels::new(file, spec);
                rows.for_each(|(index, &row)| write_row(index, &labels.read(row).named));
            }
        }
    }
}
