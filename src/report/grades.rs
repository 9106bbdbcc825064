//! The page's judgements, each made from the scores that `eval` gives.

use crate::metrics::{Counts, Scores};
use serde::Serialize;
use serde_json::{Value, json};

/// With fewer rows than this, a grade would be luck.
const FEWEST_ROWS: usize = 10;
/// A gap of this much between confidence and results is worth a warning.
const CLEAR_GAP: f64 = 0.05;

/// How far a concept can be believed: from worst to best, and then those that cannot be judged.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Unlearned,
    Poor,
    Mixed,
    Reliable,
    Unchecked,
    Unnamed,
}

impl Grade {
    /// With a number to sort by, which is lowest for the least to be believed. An unsupervised
    /// concept has no counts.
    pub fn of(counts: Option<Counts>, is_unlearned: bool) -> (Self, f64) {
        let Counts { known, actual, predicted, hits } = counts.unwrap_or_default();
        // The lower of its recall and its precision.
        let share = hits as f64 / actual.max(predicted).max(1) as f64;
        // A concept that nearly every row has would look reliable if the model always saw it.
        let tells_absence = 2 * (predicted - hits) <= known - actual;
        let grade = match share {
            _ if counts.is_none() => Self::Unnamed,
            _ if is_unlearned => Self::Unlearned,
            _ if actual.min(known - actual) < FEWEST_ROWS => Self::Unchecked,
            ..0.5 => Self::Poor,
            0.8.. if tells_absence => Self::Reliable,
            _ => Self::Mixed,
        };
        (grade, 2.0 * f64::from(grade as u8) + share)
    }
}

/// A model can find every row of a rare class, and still be wrong most times that it names it.
pub fn least_sure_answer(scores: &Scores) -> Option<usize> {
    let given =
        scores.per_class.iter().zip(0..).filter(|(class, _)| class.counts.predicted >= FEWEST_ROWS);
    let precisions = given.filter_map(|(class, place)| Some((class.precision?, place)));
    precisions.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, place)| place)
}

pub fn calibration(scores: &Scores) -> Option<Value> {
    let (ece, excess) = scores.ece.zip(scores.overconfidence)?;
    let finding = match ece {
        ..CLEAR_GAP => "sound",
        _ if excess > 0.0 => "sure",
        _ => "modest",
    };
    let bins: Vec<_> = scores.reliability.iter().filter(|bin| bin.count > 0).collect();
    Some(json!({"ece": ece, "finding": finding, "bins": bins}))
}

/// Wilson's 95% interval for the recall.
pub fn likely_recall(counts: Counts) -> Option<[f64; 2]> {
    let (share, spread) = (counts.recall()?, 1.96f64.powi(2) / counts.actual as f64);
    let half = (spread * share * (1.0 - share) + spread.powi(2) / 4.0).sqrt();
    Some([-half, half].map(|side| ((share + spread / 2.0 + side) / (1.0 + spread)).clamp(0.0, 1.0)))
}
