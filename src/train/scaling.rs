//! Chooses the scale that features have in training.

use super::Job;
use crate::model::FeatureScale;

/// The root mean square length of a row under `--normalize`.
const ROW_LENGTH: f64 = 4.0;

/// Centres each feature, and scales all by one factor, so that their relative sizes stay.
pub(super) fn feature_scale(job: &Job) -> FeatureScale {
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
        factors: vec![if factor.is_normal() { factor } else { 1.0 }; data.width()],
    }
}
