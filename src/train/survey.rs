//! What a job knows of its training rows.

use super::Job;
use super::targets::{Counts, Targets, count_labels};
use crate::data::{self, Columns, Dataset, FeatureSummary, Outlier, Split, listed, quantile};
use crate::inference::RowLabels;
use crate::model::{Spec, Topic};
use std::sync::OnceLock;

/// With fewer held-out rows than this, a model is not calibrated.
pub(super) const FEWEST_HELD_OUT: usize = 10;

/// Each part takes a pass over the rows, which a job that is only planned never needs. Jobs on the
/// same rows share one, and so do the jobs of their folds.
#[derive(Default)]
pub(super) struct Survey {
    rows: Vec<usize>,
    warnings: OnceLock<Vec<String>>,
    label_counts: OnceLock<[Vec<Counts>; 2]>,
    columns: OnceLock<(Columns, Vec<Outlier>)>,
    features: OnceLock<FeatureSummary>,
}

impl Survey {
    pub fn of(rows: &[usize]) -> Self {
        Self { rows: rows.into(), ..Self::default() }
    }
}

impl Job<'_> {
    /// Everything about the data and the flags that may spoil the run.
    pub fn warnings(&self) -> Vec<String> {
        let wild = self.columns_and_wild_rows().1.iter().map(|&row| self.data.describe(row));
        let problem = "a wild value, such as a failed measurement or a code for a missing one";
        let wild = listed("training row has", "training rows have", problem, wild.collect());
        let found = self.survey.warnings.get_or_init(|| data::warnings(&self.data, &self.splits));
        let found = found.iter().cloned().chain(wild);
        let lacks_rows =
            self.spec.settings.calibrate && self.held_out_rows().len() < FEWEST_HELD_OUT;
        let uncalibrated = lacks_rows.then(|| {
            "too few rows can be held out, so the model's probabilities are not calibrated".into()
        });
        found.chain(uncalibrated).chain(self.cautions.iter().cloned()).collect()
    }

    fn columns_and_wild_rows(&self) -> &(Columns, Vec<Outlier>) {
        self.survey.columns.get_or_init(|| Columns::of(&self.data, &self.survey.rows))
    }

    pub(super) fn columns(&self) -> &Columns {
        &self.columns_and_wild_rows().0
    }

    pub(super) fn has_wild_rows(&self) -> bool {
        !self.columns_and_wild_rows().1.is_empty()
    }

    pub(super) fn feature_summary(&self) -> &FeatureSummary {
        let summarise =
            || FeatureSummary::of(&self.data, &self.survey.rows, self.columns().clone());
        self.survey.features.get_or_init(summarise)
    }

    pub(super) fn targets(&self) -> Targets {
        let (Self { data, spec, .. }, rows) = (self, &self.survey.rows);
        let counts = self.survey.label_counts.get_or_init(|| count_labels(data, spec, rows));
        Targets::new(spec, counts, rows.len())
    }

    /// The labelled rows that judge and calibrate. The starting weights may not have trained on them.
    pub(super) fn held_out_rows(&self) -> Vec<usize> {
        let train = self.splits.train.iter().filter(|_| self.spec.settings.inner_folds > 1);
        let mut rows = self.data.labelled(&Vec::from_iter(train.chain(&self.splits.val).copied()));
        if let Some(earlier) = self.origin.inheritance.rows.as_ref().filter(|rows| !rows.is_empty())
        {
            let parts = earlier.parts(&self.data);
            rows.retain(|&row| parts[row] != Some(Split::Train));
        }
        rows
    }
}

/// The groups in which each of `rows` has exactly one value on, as far as it is known.
pub(super) fn categorical_groups(data: &Dataset, spec: &Spec, rows: &[usize]) -> Vec<Vec<usize>> {
    const ROUNDING: f32 = 0.02;
    let topics = Topic::all(spec, data.concept_names()).into_iter().map(|topic| topic.members);
    let mut groups: Vec<_> =
        topics.filter(|members| members.len() > 1).map(|members| (members, 0)).collect();
    let mut labels = RowLabels::new(data, spec);
    for &row in rows {
        if groups.is_empty() {
            break;
        }
        let labels = &labels.read(row).named;
        groups.retain_mut(|(members, whole_rows)| {
            let known = members.iter().map(|&d| labels[d]).filter(|label| !label.is_nan());
            let (is_whole, sum) = (known.clone().count() == members.len(), known.sum::<f32>());
            *whole_rows += usize::from(is_whole);
            sum < 1.0 + ROUNDING && (!is_whole || sum > 1.0 - ROUNDING)
        });
    }
    groups
        .into_iter()
        .filter(|&(_, whole_rows)| whole_rows >= FEWEST_HELD_OUT)
        .map(|(members, _)| members)
        .collect()
}

/// See [`Problem::concept_support`](crate::model::Problem::concept_support). A few thousand rows tell it well enough.
pub(super) fn concept_support(data: &Dataset, rows: &[usize]) -> f64 {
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
