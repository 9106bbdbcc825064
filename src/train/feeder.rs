//! Gathers a batch from the file into a step's inputs, with the recipe's noise.

use super::Job;
use super::scaling::feature_scale;
use crate::data::{Dataset, Splits};
use crate::inference::RowLabels;
use crate::model::{FeatureScale, Spec, Swap, inputs};
use crate::plan::Session;
use crate::random;
use anyhow::Result;
use rand::Rng;

/// The most that `--balance-concepts` lets one row count for.
const MAX_POSITIVE_WEIGHT: f32 = 100.0;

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
    /// For each named concept, what a row counts for where it is on.
    positive_weights: Vec<f32>,
}

impl<'a> Feeder<'a> {
    pub fn new(job: &'a Job) -> Self {
        let (file, spec, train_rows) = (&job.data, &job.spec, &job.splits.train);
        let mut labels = RowLabels::new(file, spec);
        let positive_weights = match spec.settings.balance_concepts {
            true => positive_weights(&mut labels, train_rows),
            false => vec![1.0; spec.named()],
        };
        let scale = spec.settings.normalize.then(|| feature_scale(job));
        Self { file, spec, labels, scale, positive_weights }
    }

    /// A row as the network reads it.
    pub fn features_into(&self, row: usize, out: &mut [f32]) {
        self.file.features_into(row, out);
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
        let choices = if self.spec.task.multilabel { 2 } else { targets.len() };
        let smoothing = self.spec.settings.label_smoothing as f32;
        write(inputs::TARGETS, &mut |out| {
            for (out, y) in out.iter_mut().zip(targets) {
                let y = if y.is_nan() { 0.0 } else { *y };
                *out = y * (1.0 - smoothing) + smoothing / choices as f32;
            }
        });
        write(inputs::TARGET_WEIGHTS, &mut |out| {
            out.iter_mut().zip(targets).for_each(|(out, y)| *out = f32::from(!y.is_nan()));
        });
        write(inputs::TRUTH, &mut |out| where_known(named, out, |_, label| label));
        let weight = |concept: usize, label| 1.0 + (self.positive_weights[concept] - 1.0) * label;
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
        let gathered: Vec<_> =
            FIXED.into_iter().filter(|name| session.gather(plan, name, rows)).collect();
        for (index, &row) in rows.iter().enumerate() {
            let mut write = |name: &'static str, fill: &mut dyn FnMut(&mut [f32])| {
                if !gathered.contains(&name)
                    && let Some(input) = session.input(plan, name)
                {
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
    for (concept, &label) in labels.iter().enumerate() {
        out[concept] = if label.is_nan() { 0.0 } else { value(concept, label) };
    }
}

/// Rows off for each row on, for the concepts that are on in fewer than half.
fn positive_weights(labels: &mut RowLabels, rows: &[usize]) -> Vec<f32> {
    let mut counts = vec![(0.0f64, 0.0f64); labels.named.len()];
    for &row in rows {
        for ((on, off), &label) in
            counts.iter_mut().zip(&labels.read(row).named).filter(|(_, l)| !l.is_nan())
        {
            *on += f64::from(label);
            *off += f64::from(1.0 - label);
        }
    }
    counts
        .iter()
        .map(|(on, off)| ((off / on.max(1.0)) as f32).clamp(1.0, MAX_POSITIVE_WEIGHT))
        .collect()
}
