//! What to train, and on which rows.

use super::Origin;
use crate::data::{Columns, Dataset, FeatureSummary, Outlier, Split, Splits, listed};
use crate::inference::{align, backbone_of, check_labels};
use crate::model::{Problem, Provenance, SeenRows, Spec, ignored_flags, resolve};
use crate::settings::Flags;
use anyhow::{Context, Result, ensure};
use std::sync::OnceLock;

pub struct Job<'a> {
    pub data: Dataset<'a>,
    pub splits: Splits,
    pub spec: Spec,
    pub(super) origin: Origin,
    /// What the flags and the starting weights gave cause for.
    cautions: Vec<String>,
    /// These take a pass over the rows, which a job that is only planned never needs.
    columns: OnceLock<(Columns, Vec<Outlier>)>,
    provenance: OnceLock<Provenance>,
}

impl<'a> Job<'a> {
    /// With weights that the seed decides.
    pub fn new(data: &Dataset<'a>, flags: &Flags) -> Result<Self> {
        Self::from_origin(data, flags, Origin::default())
    }

    pub fn from_origin(data: &Dataset<'a>, flags: &Flags, origin: Origin) -> Result<Self> {
        let (mut cautions, path) = (Vec::new(), data.path().display());
        let task = data.task().with_context(|| format!("{path} has no `labels` to train on"))?;
        let data = match (&origin.model, &origin.weights) {
            (Some(model), Some(weights)) => check_labels(model, data)
                .and_then(|()| align(model, data, &mut |text| cautions.push(text)))
                .with_context(|| format!("cannot start from {}", weights.display()))?,
            _ => data.clone(),
        };
        let earlier = origin.resumed.as_ref();
        let seed = flags.seed.or(earlier.map(|settings| settings.seed)).unwrap_or(0);
        let splits = divide(&data, seed, origin.inheritance.rows.as_ref(), &mut cautions);
        let train_rows = splits.train.len();
        ensure!(
            train_rows >= 2,
            "training needs two rows whose `split` is 0, and {path} has {train_rows}"
        );
        ensure!(
            splits.train.iter().any(|&row| data.has_label(row)),
            "none of the training rows of {path} has a label"
        );

        let problem = Problem { train_rows, features: data.width(), concepts: data.named(), task };
        let mut spec = Spec::new(resolve(&origin.shape(flags), problem, earlier)?, problem);
        let fits = |columns: &&Vec<usize>| {
            columns.len() == spec.named() && columns.iter().all(|&column| column < data.named())
        };
        if let Some(columns) = origin.inheritance.concept_columns.as_ref().filter(fits) {
            spec.concept_columns = columns.clone();
        }
        let model = &spec.settings.model;
        let ignored = ignored_flags(flags, &spec.settings).into_iter();
        cautions.extend(
            ignored.map(|flag| format!("{flag} does not apply to {model}, and is ignored")),
        );
        let (columns, provenance) = Default::default();
        Ok(Self { data, splits, spec, origin, cautions, columns, provenance })
    }

    /// Everything about the data and the flags that may spoil the run.
    pub fn warnings(&self) -> Vec<String> {
        let wild = self.columns_and_wild_rows().1.iter().map(|&row| self.data.describe(row));
        let problem = "a wild value, such as a failed measurement or a code for a missing one";
        let wild = listed("training row has", "training rows have", problem, wild.collect());
        let found = crate::data::warnings(&self.data, &self.splits).into_iter().chain(wild);
        found.chain(self.cautions.iter().cloned()).collect()
    }

    fn columns_and_wild_rows(&self) -> &(Columns, Vec<Outlier>) {
        self.columns.get_or_init(|| Columns::of(&self.data, &self.splits.train))
    }

    /// Of the training rows.
    pub(super) fn columns(&self) -> &Columns {
        &self.columns_and_wild_rows().0
    }

    pub(super) fn provenance(&self) -> &Provenance {
        let Self { data, splits, origin, .. } = self;
        self.provenance.get_or_init(|| Provenance {
            feature_names: data.feature_names().map(Vec::from),
            backbone: backbone_of(data),
            features: Some(FeatureSummary::of(data, &splits.train, self.columns().clone())),
            rows: Some(SeenRows::of(data, splits, origin.inheritance.rows.as_ref())),
        })
    }

    /// Whether some training row's target is unknown, or targets count for different amounts.
    pub(super) fn weighs_targets(&self) -> bool {
        let mut targets = vec![0.0; self.spec.outputs()];
        self.splits.train.iter().any(|&row| {
            self.data.targets_into(row, &mut targets);
            targets.iter().any(|target| target.is_nan())
        })
    }
}

/// The data's split. Where the seed draws it, a row keeps the part that it had for the starting
/// weights, so that another seed cannot move a training row into the test rows.
fn divide(
    data: &Dataset,
    seed: u64,
    earlier: Option<&SeenRows>,
    cautions: &mut Vec<String>,
) -> Splits {
    let drawn = data.split(seed);
    let Some(earlier) = earlier.filter(|_| !data.has_split()) else { return drawn };
    if earlier.incomplete {
        cautions.push(
            "the weights of --init do not record the rows that they were trained on, so any of \
             those that this seed holds out will flatter the scores"
                .into(),
        );
    }
    let mut parts = earlier.parts(data);
    for split in Split::ALL {
        for &row in drawn.rows(split) {
            parts[row].get_or_insert(split);
        }
    }
    Splits::of(&parts.into_iter().flatten().collect::<Vec<_>>())
}
