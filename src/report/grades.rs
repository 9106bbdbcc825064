//! The page's judgements, each made from the scores that `eval` gives.

use super::packing::rounded;
use crate::metrics::{ConceptScore, Counts, GroupScore, Scores, ratio};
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

/// A grade, with a number to sort by, which is lowest for the least to be believed.
#[derive(Clone, Copy, Serialize)]
pub struct Graded {
    grade: Grade,
    trust: f64,
}

impl Grade {
    /// `merit` is from 0 to 1, and orders the concepts of one grade.
    pub fn with(self, merit: f64) -> Graded {
        Graded { grade: self, trust: rounded(2.0 * f64::from(self as u8) + merit) }
    }
}

impl Graded {
    pub fn of_concept(score: Option<&ConceptScore>, is_unlearned: bool) -> Self {
        let Some(score) = score else { return Grade::Unchecked.with(0.0) };
        let (grade, merit) = match score.rmse.zip(score.constant_rmse) {
            Some(errors) => of_rating(errors, score.known),
            None => of_presence(score.counts),
        };
        if is_unlearned { Grade::Unlearned } else { grade }.with(merit)
    }

    /// A categorical concept. `commonest` is the share of the rows that have its commonest value.
    pub fn of_attribute(score: &GroupScore, commonest: f64, is_unlearned: bool) -> Self {
        let f1 = score.macro_f1.unwrap_or(0.0);
        let others = score.known as f64 * (1.0 - commonest);
        let grade = match f1 {
            _ if is_unlearned => Grade::Unlearned,
            _ if (others.round() as usize) < FEWEST_ROWS => Grade::Unchecked,
            _ if score.accuracy <= Some(commonest) => Grade::Poor,
            ..0.5 => Grade::Poor,
            0.8.. => Grade::Reliable,
            _ => Grade::Mixed,
        };
        grade.with(f1)
    }
}

fn of_presence(Counts { known, actual, predicted, hits }: Counts) -> (Grade, f64) {
    // The lower of its recall and its precision.
    let share = hits as f64 / actual.max(predicted).max(1) as f64;
    // A concept that nearly every row has would look reliable if the model always saw it.
    let tells_absence = 2 * (predicted - hits) <= known - actual;
    let grade = match share {
        _ if actual.min(known - actual) < FEWEST_ROWS => Grade::Unchecked,
        ..0.5 => Grade::Poor,
        0.8.. if tells_absence => Grade::Reliable,
        _ => Grade::Mixed,
    };
    (grade, share)
}

/// By the share of its mean's error that the model avoids.
fn of_rating((own, of_mean): (f64, f64), known: usize) -> (Grade, f64) {
    let avoided = (1.0 - own / of_mean).max(0.0);
    let grade = match avoided {
        _ if known < 2 * FEWEST_ROWS || of_mean == 0.0 => Grade::Unchecked,
        ..0.1 => Grade::Poor,
        0.4.. => Grade::Reliable,
        _ => Grade::Mixed,
    };
    (grade, avoided)
}

/// A model can find every row of a rare class, and still be wrong most times that it names it. An
/// answer that is right as often as the model's others is no weakness.
pub fn least_sure_answer(scores: &Scores) -> Option<usize> {
    let all = || scores.per_class.iter().map(|class| class.counts);
    let usual =
        ratio(all().map(|own| own.hits as f64).sum(), all().map(|own| own.predicted).sum())?;
    let given = all().zip(0..).filter(|(counts, _)| counts.predicted >= FEWEST_ROWS);
    let precisions = given.filter_map(|(counts, place)| Some((counts.precision()?, place)));
    let least = precisions.min_by(|a, b| a.0.total_cmp(&b.0));
    least.filter(|&(precision, _)| precision < usual).map(|(_, place)| place)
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
