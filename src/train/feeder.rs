//! Gathers each member's batch from its file into a step's inputs.

use super::Job;
use super::targets::Targets;
use crate::data::Columns;
use crate::inference::RowLabels;
use crate::model::{FeatureScale, inputs};
use crate::plan::Session;
use anyhow::Result;

/// With the features, these inputs are the same for a row in every epoch, so they can be kept ready.
const LABELS: [&str; 4] =
    [inputs::TARGETS, inputs::TARGET_WEIGHTS, inputs::TRUTH, inputs::CONCEPT_WEIGHTS];

/// One member's rows, as its network reads them.
pub(super) struct Feeder<'a> {
    job: &'a Job<'a>,
    labels: RowLabels<'a>,
    scale: Option<FeatureScale>,
    /// The ranges that features are clipped to, where some training rows have wild values.
    ranges: Option<&'a Columns>,
    pub targets: Targets,
}

impl<'a> Feeder<'a> {
    fn new(job: &'a Job) -> Self {
        Self {
            job,
            labels: RowLabels::new(&job.data, &job.spec),
            scale: job.feature_scale(),
            ranges: job.clips().then(|| job.columns()),
            targets: job.targets(),
        }
    }

    pub fn features_into(&self, row: usize, out: &mut [f32]) {
        self.job.data.features_into(row, out);
        self.ranges.iter().for_each(|ranges| ranges.clip(out));
        self.scale.iter().for_each(|scale| scale.apply(out));
    }

    fn write(&mut self, input: &str, row: usize, out: &mut [f32]) {
        if input == inputs::FEATURES {
            return self.features_into(row, out);
        }
        let RowLabels { targets, named, .. } = self.labels.read(row);
        match input {
            inputs::TARGETS => self.targets.teach(targets, out),
            inputs::TARGET_WEIGHTS => self.targets.weights_into(targets, out),
            inputs::TRUTH => where_known(named, out, |_, label| label),
            _ => where_known(named, out, |d, label| self.targets.concept_weight(d, label)),
        }
    }

    /// Whether both make the same of every row for this input.
    fn agrees(&self, other: &Self, input: &str) -> bool {
        let (own, theirs) = (&self.job.spec, &other.job.spec);
        self.job.shares_survey(other.job)
            && match input {
                inputs::FEATURES => {
                    self.scale == other.scale && self.job.clips() == other.job.clips()
                }
                _ => self.targets == other.targets && own.concept_columns == theirs.concept_columns,
            }
    }
}

/// Writes `value` of each concept and its label, and 0 where the label is unknown.
fn where_known(labels: &[f32], out: &mut [f32], value: impl Fn(usize, f32) -> f32) {
    for (concept, (out, &label)) in out.iter_mut().zip(labels).enumerate() {
        *out = if label.is_nan() { 0.0 } else { value(concept, label) };
    }
}

/// The feeders of a stack. A session keeps one table for each input, so each member's rows get
/// *numbers* of their own in it, unless an earlier member makes the same of them.
pub(super) struct Feeders<'a> {
    pub each: Vec<Feeder<'a>>,
    /// Numbers start at a multiple of this for each member.
    stride: usize,
    /// For the features and for the labels, the member whose numbers each member uses.
    sources: [Vec<usize>; 2],
}

impl<'a> Feeders<'a> {
    pub fn new(jobs: &[&'a Job]) -> Self {
        let each: Vec<_> = jobs.iter().map(|job| Feeder::new(job)).collect();
        let sources = [inputs::FEATURES, LABELS[0]].map(|input| {
            let source = |own: usize| (0..own).find(|&other| each[own].agrees(&each[other], input));
            (0..each.len()).map(|own| source(own).unwrap_or(own)).collect()
        });
        Self { each, stride: jobs.iter().map(|job| job.data.rows()).max().unwrap_or(0), sources }
    }

    /// Whether some target is unknown, or counts for more than another.
    pub fn are_uneven(&self) -> bool {
        self.each.iter().any(|feeder| feeder.targets.uneven)
    }

    pub fn number(&self, input: &str, member: usize, row: usize) -> usize {
        self.sources[usize::from(input != inputs::FEATURES)][member] * self.stride + row
    }

    /// Writes the row of `input` that has this number.
    pub fn write(&mut self, input: &str, number: usize, out: &mut [f32]) {
        self.each[number / self.stride].write(input, number % self.stride, out);
    }

    /// Has the session keep the rows that steps read, as far as it has room for them.
    pub fn keep_rows(&mut self, session: &mut Session, validates: bool) -> Result<()> {
        for input in [inputs::FEATURES].into_iter().chain(LABELS) {
            let mut numbers = Vec::new();
            for (member, Feeder { job, .. }) in self.each.iter().enumerate() {
                let first = self.number(input, member, 0);
                // Validation reads only the features.
                let val = job.splits.val.iter().filter(|_| validates && input == inputs::FEATURES);
                numbers.extend(job.splits.train.iter().chain(val).map(|row| first + row));
            }
            numbers.sort_unstable();
            numbers.dedup();
            session.keep_rows(input, &numbers, |number, out| self.write(input, number, out))?;
        }
        Ok(())
    }

    /// `rows` holds equally many for each member.
    pub fn fill(&mut self, session: &mut Session, plan: usize, rows: &[usize]) {
        let (size, mut numbers) = (rows.len() / self.each.len(), Vec::with_capacity(rows.len()));
        for input in [inputs::FEATURES].into_iter().chain(LABELS) {
            numbers.clear();
            for (member, own) in rows.chunks(size).enumerate() {
                let first = self.number(input, member, 0);
                numbers.extend(own.iter().map(|row| first + row));
            }
            if session.gather(plan, input, &numbers) {
                continue;
            }
            if input == inputs::FEATURES {
                session.write_rows(plan, input, &|place, out| {
                    if let Some(&next) = rows.get(place + 1) {
                        self.each[(place + 1) / size].job.data.expect_features(next);
                    }
                    self.each[place / size].features_into(rows[place], out);
                });
            } else if let Some(values) = session.input(plan, input) {
                let places = values.chunks_mut(values.len() / rows.len());
                numbers
                    .iter()
                    .zip(places)
                    .for_each(|(&number, out)| self.write(input, number, out));
            }
        }
    }
}
