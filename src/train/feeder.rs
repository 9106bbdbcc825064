//! Gathers a batch from the file into a step's inputs, with the recipe's noise.

use crate::data::Dataset;
use crate::inference::RowLabels;
use crate::model::{FeatureScale, Spec, Stage, inputs};
use crate::plan::Session;
use crate::random;
use rand::Rng;

/// The most that `--balance-concepts` lets one row count for.
const MAX_POSITIVE_WEIGHT: f32 = 100.0;

/// The root mean square length of a row under `--normalize`.
const ROW_LENGTH: f64 = 4.0;

pub(super) struct Feeder<'a> {
    file: &'a Dataset<'a>,
    spec: &'a Spec,
    labels: RowLabels<'a>,
    pub scale: Option<FeatureScale>,
    /// For each named concept, what a row counts for where it is on.
    positive_weights: Vec<f32>,
}

impl<'a> Feeder<'a> {
    pub fn new(file: &'a Dataset<'a>, spec: &'a Spec, train_rows: &[usize]) -> Self {
        let mut labels = RowLabels::new(file, spec);
        let positive_weights = match spec.settings.balance_concepts {
            true => positive_weights(&mut labels, train_rows),
            false => vec![1.0; spec.named()],
        };
        let scale = spec.settings.normalize.then(|| feature_scale(file, train_rows));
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
        stage: Stage,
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
                out.iter_mut()
                    .zip(targets)
                    .for_each(|(out, y)| *out = y * (1.0 - smoothing) + smoothing / choices as f32);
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
            let swapped = random.random_bool(stage.swap_share(settings));
            write_known(inputs::SWAPPED, &mut |_, _| f32::from(swapped));
            // These have no label, so swapping them turns them off.
            let dropped = random.random_bool(settings.drop_unsupervised);
            write(inputs::SWAPPED, &mut |out| out[named.len()..].fill(f32::from(dropped)));
            write(inputs::PROBE_SIGNS, &mut |out| {
                out.fill_with(|| if random.random() { 1.0 } else { -1.0 })
            });
        }
    }
}

/// Centres each feature, and scales all by one factor, so that their relative sizes stay.
fn feature_scale(file: &Dataset, rows: &[usize]) -> FeatureScale {
    let (mut row_values, mut means) = (vec![0.0; file.width()], vec![0.0f64; file.width()]);
    let mut squares = 0.0;
    for (seen, &row) in rows.iter().enumerate() {
        file.features_into(row, &mut row_values);
        let weight = 1.0 / (seen + 1) as f64;
        // Welford's update, since features far from zero would cancel in a plain sum of squares.
        for (mean, &x) in means.iter_mut().zip(&row_values) {
            let offset = f64::from(x) - *mean;
            *mean += offset * weight;
            squares += offset * offset * (1.0 - weight);
        }
    }
    let factor = (ROW_LENGTH / (squares / rows.len() as f64).sqrt()) as f32;
    FeatureScale {
        centre: means.iter().map(|&mean| mean as f32).collect(),
        factor: if factor.is_normal() { factor } else { 1.0 },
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
