//! Numbers in the compact forms that the page's script reads.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

/// The values' bytes, in base 64.
pub fn packed<T: bytemuck::Pod>(values: &[T]) -> String {
    BASE64_STANDARD.encode(bytemuck::cast_slice(values))
}

/// To six digits, which keeps the page's JSON short whatever the unit.
pub fn rounded(value: impl Into<f64>) -> f64 {
    format!("{:.5e}", value.into()).parse().expect("Rust reads the numbers that it writes")
}

/// A concepts × classes table in 16 bits: each weight is its step times its concept's scale. The
/// error is under 0.002% of the concept's largest weight, and the page is half the size.
#[derive(Serialize)]
pub struct Weights {
    scales: String,
    steps: String,
}

impl Weights {
    /// The columns `classes` of a table with `outputs` of them. `None` for an empty table.
    pub fn of(table: &[f32], outputs: usize, classes: &[usize]) -> Option<Self> {
        let (mut scales, mut steps) = (Vec::new(), Vec::new());
        for row in table.chunks(outputs) {
            let weights = classes.iter().map(|&class| row[class]);
            let scale = weights.clone().map(f32::abs).fold(0.0, f32::max) / f32::from(i16::MAX);
            // A row of zeros gives NaN here, which becomes the step 0.
            steps.extend(weights.map(|weight| (weight / scale).round() as i16));
            scales.push(scale);
        }
        (!table.is_empty()).then(|| Self { scales: packed(&scales), steps: packed(&steps) })
    }
}
