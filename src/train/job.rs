//! What to train, and on which rows.

use super::Origin;
use super::targets::{Counts, Targets, count_labels};
use crate::data::{
    self, Columns, Dataset, FeatureSummary, Outlier, Split, Splits, listed, quantile,
};
use crate::inference::{align, backbone_of, check_labels, true_concepts_head};
use crate::metrics::Linear;
use crate::model::{Problem, Provenance, SeenRows, Spec, ignored_flags, resolve};
use crate::settings::Flags;
use anyhow::{Context, Result, ensure};
use std::sync::{Arc, OnceLock};

/// With fewer validation rows than this, a model is not calibrated.
pub(super) const FEWEST_CALIBRATION_ROWS: usize = 10;

pub struct Job<'a> {
    pub data: Dataset<'a>,
    pub splits: Splits,
    pub spec: Spec,
    pub(super) origin: Origin,
    /// What the flags and the starting weights gave cause for.
    cautions: Vec<String>,
    survey: Arc<Survey>,
    head: OnceLock<Option<Linear>>,
}

/// What a job knows of its rows. Each part takes a pass over them, which a job that is only planned
/// never needs, and which jobs on the same rows share.
#[derive(Default)]
struct Survey {
    warnings: OnceLock<Vec<String>>,
    label_counts: OnceLock<[Vec<Counts>; 2]>,
    calibration_rows: OnceLock<Vec<usize>>,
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
        let mut data = match (&origin.model, &origin.weights) {
            (Some(model), Some(weights)) => align(model, data, &mut |text| cautions.push(text))
                .and_then(|data| {
                    check_labels(model, &data)?;
                    let all: Vec<_> = (0..data.rows()).collect();
                    ensure!(
                        data.strangers(&all).is_empty(),
                        "{path} has a class that the model lacks"
                    );
                    Ok(data)
                })
                .with_context(|| format!("cannot start from {}", weights.display()))?,
            _ => data.clone(),
        };
        let task = data.task().with_context(|| format!("{path} has no `labels` to train on"))?;
        if origin.inheritance.ignores_groups && data.has_groups() {
            data = data.without_groups();
            cautions.push(
                "this run began without regard to `groups`, and goes on without them: \
                 a group may be in several splits, which flatters the scores"
                    .into(),
            );
        }
        let settled = origin.complete(flags, data.named());
        let seed = settled.seed.unwrap_or(0);
        let mut splits = divide(&data, seed, origin.inheritance.rows.as_ref(), &mut cautions);
        if settled.calibrates() {
            data.hold_out_for_calibration(&mut splits, seed);
        }
        let train_rows = splits.train.len();
        ensure!(
            train_rows >= 2,
            "training needs two rows whose `split` is 0, and {path} has {train_rows}"
        );
        ensure!(
            splits.train.iter().any(|&row| data.has_label(row)),
            "none of the training rows of {path} has a label"
        );

        let problem = Problem {
            train_rows,
            features: data.width(),
            concepts: data.named(),
            concept_support: concept_support(&data, &splits.train),
            task,
        };
        let mut spec = Spec::new(resolve(&settled, problem)?, problem);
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
        Ok(Self {
            data,
            splits,
            spec,
            origin,
            cautions,
            survey: Arc::default(),
            head: OnceLock::new(),
        })
    }

    /// Lets each of `jobs` use what an earlier one finds out about the same rows.
    pub fn share_surveys(jobs: &mut [Self]) {
        for later in 1..jobs.len() {
            let (earlier, [job, ..]) = jobs.split_at_mut(later) else { continue };
            earlier.iter().any(|other| job.share_survey(other));
        }
    }

    /// False if their rows differ.
    pub(super) fn share_survey(&mut self, other: &Self) -> bool {
        let rows = |job: &Self| (job.data.path().to_owned(), job.data.fingerprint());
        let fresh = self.origin.is_fresh() && other.origin.is_fresh();
        let same = fresh && self.splits == other.splits && rows(self) == rows(other);
        if same {
            self.survey = other.survey.clone();
        }
        same
    }

    /// Whether the two are known to have the same rows in each split.
    pub(super) fn has_rows_of(&self, other: &Job) -> bool {
        Arc::ptr_eq(&self.survey, &other.survey)
    }

    /// Everything about the data and the flags that may spoil the run.
    pub fn warnings(&self) -> Vec<String> {
        let wild = self.columns_and_wild_rows().1.iter().map(|&row| self.data.describe(row));
        let problem = "a wild value, such as a failed measurement or a code for a missing one";
        let wild = listed("training row has", "training rows have", problem, wild.collect());
        let found = self.survey.warnings.get_or_init(|| data::warnings(&self.data, &self.splits));
        let found = found.iter().cloned().chain(wild);
        let calibrates = self.spec.settings.calibrate;
        let uncalibrated = (calibrates && self.calibration_rows().len() < FEWEST_CALIBRATION_ROWS)
            .then(|| {
                "there are too few validation rows, so the model's probabilities are not calibrated"
                    .into()
            });
        found.chain(uncalibrated).chain(self.cautions.iter().cloned()).collect()
    }

    fn columns_and_wild_rows(&self) -> &(Columns, Vec<Outlier>) {
        self.survey.columns.get_or_init(|| Columns::of(&self.data, &self.splits.train))
    }

    /// Of the training rows.
    pub(super) fn columns(&self) -> &Columns {
        &self.columns_and_wild_rows().0
    }

    pub(super) fn provenance(&self) -> &Provenance {
        let Self { data, splits, origin, .. } = self;
        self.survey.provenance.get_or_init(|| Provenance {
            feature_names: data.feature_names().map(Vec::from),
            backbone: backbone_of(data),
            calibrated: false,
            label_type: data.metadata("label_type").map(String::from),
            features: Some(FeatureSummary::of(data, &splits.train, self.columns().clone())),
            rows: SeenRows::of(data, splits, origin.inheritance.rows.as_ref()),
            ignores_groups: origin.inheritance.ignores_groups,
            training: None,
        })
    }

    pub(super) fn targets(&self) -> Targets {
        let Self { data, splits, spec, .. } = self;
        let counts =
            self.survey.label_counts.get_or_init(|| count_labels(data, spec, &splits.train));
        Targets::new(spec, counts, splits.train.len())
    }

    pub(super) fn true_concepts_head(&self) -> &Option<Linear> {
        self.head.get_or_init(|| true_concepts_head(&self.data, &self.spec, &self.splits.train))
    }

    pub(super) fn has_wild_rows(&self) -> bool {
        !self.columns_and_wild_rows().1.is_empty()
    }

    /// The validation rows with a label, less those that are unlike any training row. One of those
    /// could have a loss large enough to decide everything alone. Nor may the starting weights have
    /// trained on them.
    pub(super) fn calibration_rows(&self) -> &[usize] {
        self.survey.calibration_rows.get_or_init(|| self.find_calibration_rows())
    }

    fn find_calibration_rows(&self) -> Vec<usize> {
        let mut rows = self.data.labelled(&self.splits.val);
        let far = self.columns().outliers(&self.data, &rows);
        rows.retain(|row| far.binary_search_by_key(row, |outlier| outlier.row).is_err());
        if let Some(earlier) = self.origin.inheritance.rows.as_ref().filter(|rows| !rows.is_empty())
        {
            let parts = earlier.parts(&self.data);
            rows.retain(|&row| parts[row] != Some(Split::Train));
        }
        rows
    }
}

/// See [`Problem::concept_support`]. A few thousand rows tell it well enough.
fn concept_support(data: &Dataset, rows: &[usize]) -> f64 {
    let sample = rows.iter().step_by(rows.len().div_ceil(4096));
    let (mut labels, mut sides) = (vec![0.0; data.named()], vec![[0.0f32; 2]; data.named()]);
    for &row in sample.clone() {
        data.concepts_into(row, &mut labels);
        for (sides, &label) in sides.iter_mut().zip(&labels).filter(|(_, label)| !label.is_nan()) {
            *sides = [sides[0] + 1.0 - label, sides[1] + label];
        }
    }
    let mut rarer: Vec<_> = sides.iter().map(|[off, on]| off.min(*on)).collect();
    if rarer.is_empty() {
        0.5
    } else {
        f64::from(quantile(&mut rarer, 0.5)) / sample.count() as f64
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
    let Some(earlier) = earlier else { return drawn };
    if earlier.incomplete {
        cautions.push(
            "the weights of --init do not record the rows that they were trained on, so any of \
             those that are held out here will flatter the scores"
                .into(),
        );
    }
    if data.has_split() {
        return drawn;
    }
    let mut parts = earlier.parts(data);
    for split in Split::ALL {
        for &row in drawn.rows(split) {
            parts[row].get_or_insert(split);
        }
    }
    Splits::of(&parts.into_iter().flatten().collect::<Vec<_>>())
}
