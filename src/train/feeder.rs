//! Gathers a batch from the file into a step's inputs, with the recipe's noise.

use super::Job;
use super::scaling::feature_scale;
use super::targets::Targets;
use crate::data::{Columns, Dataset, Splits};
use crate::inference::RowLabels;
use crate::model::{FeatureScale, Spec, Swap, inputs};
use crate::plan::Session;
use crate::random;
use crate::settings::Scaling;
use anyhow::Result;
use rand::Rng;

/// The inputs that are the same for a row in every epoch, so that a card can keep them.
const FIXED: [&str; 5] = [
    inputs::FEATURES,
    inputs::TARGETS,
    inputs::TARGET_WEIGHTS,
    inputs::TRUTH,
    inputs::CONCEPT_WEIGHTS,
];

pub(super) struct Feeder<'a> {
    file: &'a Dataset<'a>,
    spec: &'a Spec,
    labels: RowLabels<'a>,
    pub scale: Option<FeatureScale>,
    /// The ranges that features are clipped to, where some training rows have wild values.
    ranges: Option<&'a Columns>,
    pub targets: Targets,
}

impl<'a> Feeder<'a> {
    pub fn new(job: &'a Job) -> Self {
        let (file, spec, settings) = (&job.data, &job.spec, &job.spec.settings);
        let clips = settings.normalize && settings.scaling != Scaling::Plain && job.has_wild_rows();
        Self {
            file,
            spec,
            labels: RowLabels::new(file, spec),
            scale: settings.normalize.then(|| feature_scale(job)),
            ranges: clips.then(|| job.columns()),
            targets: Targets::of(job),
        }
    }

    /// A row as the network reads it.
    pub fn features_into(&self, row: usize, out: &mut [f32]) {
        self.file.features_into(row, out);
        self.ranges.iter().for_each(|ranges| ranges.clip(out));
        self.scale.iter().for_each(|scale| scale.apply(out));
    }

    /// Leaves the [`FIXED`] inputs on the device, as far as it has memory of its own for them.
    pub fn keep_on_device(&mut self, session: &mut Session, splits: &Splits) -> Result<()> {
        let rows = [&splits.train[..], &splits.val].concat();
        for name in FIXED {
            // Validation reads only the features.
            let rows = if name == inputs::FEATURES { &rows } else { &splits.train };
            session.keep_rows(name, rows, |row, out| {
                self.write_row(row, &mut |input, fill| {
                    if input == name {
                        fill(out);
                    }
                });
            })?;
        }
        Ok(())
    }

    /// Offers `write` a way to fill each of the [`FIXED`] inputs for one row.
    fn write_row(
        &mut self,
        row: usize,
        write: &mut impl FnMut(&'static str, &mut dyn FnMut(&mut [f32])),
    ) {
        write(inputs::FEATURES, &mut |out| self.features_into(row, out));
        let RowLabels { targets, named, .. } = self.labels.read(row);
        write(inputs::TARGETS, &mut |out| self.targets.smooth(targets, out));
        write(inputs::TARGET_WEIGHTS, &mut |out| self.targets.weights_into(targets, out));
        write(inputs::TRUTH, &mut |out| where_known(named, out, |_, label| label));
        let weight = |concept, label| self.targets.concept_weight(concept, label);
        write(inputs::CONCEPT_WEIGHTS, &mut |out| where_known(named, out, weight));
    }

    pub fn fill(
        &mut self,
        session: &mut Session,
        plan: usize,
        rows: &[usize],
        swap: Swap,
        step: usize,
    ) {
        let settings = &self.spec.settings;
        let mut random = random::stream(settings.seed, "noise", step);
        let mut names: Vec<_> =
            FIXED.into_iter().filter(|name| !session.gather(plan, name, rows)).collect();
        let writes_features = names.contains(&inputs::FEATURES);
        names.extend([inputs::SWAPPED, inputs::PROBE_SIGNS]);
        let mut written = session.inputs(plan, &names);
        for (index, &row) in rows.iter().enumerate() {
            if let Some(&next) = rows.get(index + 1).filter(|_| writes_features) {
                self.file.expect_features(next);
            }
            let mut write = |name: &'static str, fill: &mut dyn FnMut(&mut [f32])| {
                if let Some((_, input)) = written.iter_mut().find(|input| input.0 == name) {
                    let width = input.len() / rows.len();
                    fill(&mut input[index * width..][..width]);
                }
            };
            self.write_row(row, &mut write);
            let named = &self.labels.named;
            match swap {
                Swap::Rows(share) => {
                    let swapped = random.random_bool(share);
                    write(inputs::SWAPPED, &mut |out| {
                        where_known(named, out, |_, _| swapped.into())
                    });
                }
                Swap::Concepts(chance) => {
                    let mut draw = |_, _| random.random_bool(chance).into();
                    write(inputs::SWAPPED, &mut |out| where_known(named, out, &mut draw));
                }
            }
            // The unsupervised concepts have no label, so swapping them turns them off.
            let dropped = random.random_bool(settings.drop_unsupervised);
            write(inputs::SWAPPED, &mut |out| out[named.len()..].fill(f32::from(dropped)));
            write(inputs::PROBE_SIGNS, &mut |out| {
                out.fill_with(|| if random.random() { 1.0 } else { -1.0 })
            });
        }
    }
}

/// Writes `value` of each concept and its label, and 0 where the label is unknown.
fn where_known(labels: &[f32], out: &mut [f32], mut value: impl FnMut(usize, f32) -> f32) {
    for (concept, (out, &label)) in out.iter_mut().zip(labels).enumerate() {
        *out = if label.is_nan() { 0.0 } else { value(concept, label) };
    }
}
