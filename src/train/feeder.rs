//! Gathers a batch from the file into a step's inputs, with the recipe's noise.

use super::Job;
use super::scaling::feature_scale;
use crate::data::Dataset;
use crate::inference::RowLabels;
use crate::model::{FeatureScale, Spec, Swap, inputs};
use crate::plan::Session;
use crate::random;
use rand::Rng;

/// The most that `--balance-concepts` lets one row count for.
const MAX_POSITIVE_WEIGHT: f32 = 100.0;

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
        for (index, &row) in rows.iter().enumerate() {
            let mut write = |name, fill: &mut dyn FnMut(&mut [f32])| {
                if let Some(input) = session.input(plan, name) {
                    let width = input.len() / rows.len();
                    fill(&mut input[index * width..][..width]);
                }
            };
            write(inputs::FEATURES, &mut |out| self.features_into(row, out));
            let RowLabels { targets, named, .. } = self.labels.read(row);
            let choices = if self.spec.task.multilabel { 2 } else { targets.len() };
            let smoothing = settings.label_smoothing as f32;
            write(inputs::TARGETS, &mut |out| {
                for (out, y) in out.iter_mut().zip(targets) {
                    let y = if y.is_nan() { 0.0 } else { *y };
                    *out = y * (1.0 - smoothing) + smoothing / choices as f32;
                }
            });
            write(inputs::TARGET_WEIGHTS, &mut |out| {
                out.iter_mut().zip(targets).for_each(|(out, y)| *out = f32::from(!y.is_nan()));
            });
            let mut write_known = |name, value: &mut dyn FnMut(usize, f32) -> f32| {
                write(name, &mut |out| {
                    for (concept, &label) in named.iter().enumerate() {
                        out[concept] = if label.is_nan() { 0.0 } else { value(concept, label) };
                    }
                });
            };
            write_known(inputs::TRUTH, &mut |_, label| label);
            write_known(inputs::CONCEPT_WEIGHTS, &mut |concept, label| {
                1.0 + (self.positive_weights[concept] - 1.0) * label
            });
            match swap {
                Swap::Rows(share) => {
                    let swapped = random.random_bool(share);
                    write_known(inputs::SWAPPED, &mut |_, _| f32::from(swapped));
                }
                Swap::Concepts(chance) => {
                    write_known(inputs::SWAPPED, &mut |_, _| f32::from(random.random_bool(chance)));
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
