//! Predicted against recorded, for a score or a grade.

use super::packing::rounded;
use crate::metrics::{Errors, Scores, mean};
use serde::Serialize;
use std::collections::BTreeMap;

/// Along each side of the picture.
const CELLS: f32 = 32.0;
/// Up to this many recorded values have a band each. More are dealt into bands of equal size.
const MOST_VALUES: usize = 12;
const BANDS: usize = 5;

#[derive(Serialize)]
pub struct Fit {
    error: f64,
    /// That of a constant guess.
    guess: f64,
    /// (mean recorded, mean predicted, rows) of each cell that has any.
    dots: Vec<(f64, f64, usize)>,
    bands: Vec<Band>,
}

/// The rows whose recorded numbers are from `low` to `high`.
#[derive(Serialize)]
struct Band {
    low: f32,
    high: f32,
    rows: usize,
    predicted: f64,
    error: Option<f64>,
}

/// Each pair is a recorded number and the predicted one. `None` if there are none.
pub fn of(pairs: &[[f32; 2]], scores: &Scores) -> Option<Fit> {
    let low = pairs.as_flattened().iter().copied().reduce(f32::min)?;
    let high = pairs.as_flattened().iter().copied().reduce(f32::max)?;
    let mut cells = BTreeMap::<_, Vec<_>>::new();
    for &pair in pairs {
        let cell = pair.map(|x| (CELLS * (x - low) / (high - low)) as u8);
        cells.entry(cell).or_default().push(pair);
    }
    let dot = |own: &Vec<_>| (centre(own, 0), centre(own, 1), own.len());
    Some(Fit {
        error: scores.task.headline()?,
        guess: scores.constant_guess?,
        dots: cells.values().map(dot).collect(),
        bands: bands(pairs.to_vec()),
    })
}

fn centre(pairs: &[[f32; 2]], side: usize) -> f64 {
    mean(pairs.iter().map(|pair| pair[side].into())).expect("there is a pair")
}

fn bands(mut pairs: Vec<[f32; 2]>) -> Vec<Band> {
    pairs.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let by_value = pairs.chunk_by(|a, b| a[0] == b[0]);
    match by_value.clone().count() <= MOST_VALUES {
        true => by_value.map(Band::of).collect(),
        false => pairs.chunks(pairs.len().div_ceil(BANDS)).map(Band::of).collect(),
    }
}

impl Band {
    fn of(sorted: &[[f32; 2]]) -> Self {
        let mut errors = Errors::default();
        sorted.iter().for_each(|&[recorded, predicted]| errors.add(predicted, recorded));
        Self {
            low: sorted[0][0],
            high: sorted[sorted.len() - 1][0],
            rows: sorted.len(),
            predicted: centre(sorted, 1),
            error: errors.rmse().map(rounded),
        }
    }
}
