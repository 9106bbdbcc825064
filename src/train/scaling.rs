//! Chooses the scale that features have in training.

use super::Job;
use crate::data::{Columns, EMBEDDING_WIDTH, quantile};
use crate::model::FeatureScale;
use crate::settings::Scaling;

/// The root mean square length of a row under `--normalize`.
const ROW_LENGTH: f64 = 4.0;

/// As many columns as an embedding has are still a table if their spreads differ this many times.
const MIXED_UNITS: f32 = 30.0;

impl Job<'_> {
    /// `None` where training reads raw features.
    pub(super) fn feature_scale(&self) -> Option<FeatureScale> {
        self.spec.settings.normalize.then(|| feature_scale(self))
    }

    /// Whether features are clipped to their columns' ranges, as some training rows have wild values.
    pub(super) fn clips(&self) -> bool {
        let settings = &self.spec.settings;
        settings.normalize && !self.origin.inheritance.scales_by_all_values && self.has_wild_rows()
    }
}

fn feature_scale(job: &Job) -> FeatureScale {
    if job.origin.inheritance.scales_by_all_values {
        return scale_by_all_values(job);
    }
    let Columns { means, deviations, .. } = job.columns();
    let mut varying: Vec<_> = deviations.iter().copied().filter(|x| x.is_normal()).collect();
    let squares: f64 = varying.iter().map(|&deviation| f64::from(deviation).powi(2)).sum();
    let by_column = match job.spec.settings.scaling {
        Scaling::Auto if (0..means.len()).any(|at| job.data.indicated(at).is_some()) => true,
        Scaling::Auto if varying.len() >= EMBEDDING_WIDTH => {
            let [quiet, usual, loudest] =
                [0.1, 0.5, 1.0].map(|share| quantile(&mut varying, share));
            loudest > MIXED_UNITS * usual || usual > MIXED_UNITS * quiet
        }
        scaling => scaling != Scaling::Shared,
    };
    let factor = |(feature, (&deviation, mean)): (usize, (&f32, &f32))| {
        // Training cannot change the weights of a constant column, so they must come to nothing.
        // Otherwise a large one, such as a date, would swamp the other columns in rounding.
        if deviation == 0.0 {
            return 1e-4 / mean.abs().max(1.0);
        }
        // A rare word would otherwise be far louder than any number.
        let deviation = if job.data.indicated(feature).is_some() { 0.5 } else { deviation };
        let length = match by_column {
            true => f64::from(deviation) * (varying.len() as f64).sqrt(),
            false => squares.sqrt(),
        };
        usable((ROW_LENGTH / length) as f32)
    };
    FeatureScale {
        centres: means.clone(),
        factors: deviations.iter().zip(means).enumerate().map(factor).collect(),
    }
}

/// What never varies has no scale to take.
fn usable(factor: f32) -> f32 {
    if factor.is_normal() { factor } else { 1.0 }
}

/// Centres each feature, and scales all by one factor, with wild values counted too. Only a
/// checkpoint can ask for it, whose weights would be wrong at any other scale.
fn scale_by_all_values(job: &Job) -> FeatureScale {
    let (data, rows) = (&job.data, &job.splits.train);
    let (mut row_values, mut means) = (vec![0.0; data.width()], vec![0.0f64; data.width()]);
    let mut squares = 0.0;
    for (seen, &row) in rows.iter().enumerate() {
        data.features_into(row, &mut row_values);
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
        centres: means.iter().map(|&mean| mean as f32).collect(),
        factors: vec![usable(factor); data.width()],
    }
}
