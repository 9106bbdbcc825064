//! The scores of one model on one split, as JSON gives them.

use super::Counts;
use serde::Serialize;
use std::fmt;

#[derive(Clone, Debug, Serialize)]
pub struct Scores {
    pub rows: usize,
    /// Those on which the answer disagrees with any known target. A score has no such count.
    pub wrong_rows: Option<usize>,
    #[serde(flatten)]
    pub task: TaskScores,
    /// The best accuracy, mF1 or RMSE of one answer for all rows.
    pub constant_guess: Option<f64>,
    pub balanced_accuracy: Option<f64>,
    pub macro_f1: Option<f64>,
    pub roc_auc: Option<f64>,
    pub average_precision: Option<f64>,
    /// Of two classes, the one that `average_precision` is of.
    pub positive_class: Option<String>,
    /// The share of the targets that were among what the model held possible.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
    /// The share of the rows that are not unusual, and leave a single answer possible.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered: Option<f64>,
    /// The log-loss.
    pub nll: Option<f64>,
    /// The expected calibration error, over the bins of `reliability`.
    pub ece: Option<f64>,
    pub reliability: Vec<Bin>,
    /// How much surer the answers are than their results bear out; below 0 for a modest model.
    pub overconfidence: Option<f64>,
    /// The mean number of concepts that cover 95% of the case for the predicted class.
    pub explanation_size: Option<f64>,
    pub per_class: Vec<ClassScore>,
    #[serde(flatten)]
    pub concepts: ConceptScores,
    /// Whether the concept scores are those of a linear probe on unsupervised concepts.
    pub concepts_probed: bool,
    pub r2: Option<f64>,
    /// r̄² between the file's concepts that the model does not name and its unsupervised units.
    pub withheld_r2: Option<f64>,
    /// The mean of eq. 8's norm, by the raw or the adapted features.
    pub stability: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum TaskScores {
    Multi {
        mf1: Option<f64>,
        f1_all: Option<f64>,
        f1: Vec<Option<f64>>,
    },
    Single {
        accuracy: Option<f64>,
        error: Option<f64>,
        top5: Option<f64>,
    },
    /// Of a score, or of the expected grade.
    Estimate {
        rmse: Option<f64>,
        mae: Option<f64>,
        target_r2: Option<f64>,
        #[serde(flatten)]
        grades: Option<GradeScores>,
    },
}

/// Of the likeliest grade.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct GradeScores {
    pub accuracy: Option<f64>,
    pub error: Option<f64>,
    pub quadratic_kappa: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ConceptScores {
    pub concept_error: Option<f64>,
    pub concept_rmse: Option<f64>,
    pub concept_auc: Option<f64>,
    pub concept_mf1: Option<f64>,
    pub concept_f1_all: Option<f64>,
    pub concept_f1: Vec<Option<f64>>,
    /// Empty if the file has no concepts.
    pub per_concept: Vec<ConceptScore>,
    pub per_group: Vec<GroupScore>,
}

/// A categorical concept, as one attribute.
#[derive(Clone, Debug, Serialize)]
pub struct GroupScore {
    pub name: String,
    pub known: usize,
    pub accuracy: Option<f64>,
    pub macro_f1: Option<f64>,
}

/// One class against all the others, or one label of several.
#[derive(Clone, Debug, Serialize)]
pub struct ClassScore {
    pub name: String,
    /// The rows that truly have it.
    pub rows: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    pub roc_auc: Option<f64>,
    pub average_precision: Option<f64>,
    /// The class that its rows are most often taken for, and how many are.
    pub confused_with: Option<String>,
    pub confused_rows: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
    #[serde(skip)]
    pub counts: Counts,
    /// Each class that its rows are taken for, and how many are; most first.
    #[serde(skip)]
    pub mistakes: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ConceptScore {
    pub name: String,
    /// The rows that have its label, and those of them where it is on.
    pub known: usize,
    pub on: usize,
    pub roc_auc: Option<f64>,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    /// Of a graded concept, in its own units, and the same of always answering its mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constant_rmse: Option<f64>,
    #[serde(skip)]
    pub counts: Counts,
}

/// The claims whose probability lies in one fifteenth of 0…1.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Bin {
    pub count: usize,
    /// The mean probability that the model gave.
    pub claimed: Option<f64>,
    /// The share that came true.
    pub observed: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Accuracy,
    Mf1,
    BalancedAccuracy,
    Rmse,
}

impl Metric {
    pub fn show(self, score: f64) -> String {
        match self {
            Self::Mf1 => decimal(Some(score)),
            Self::Rmse => significant(Some(score)),
            Self::Accuracy | Self::BalancedAccuracy => percent(Some(score)),
        }
    }

    /// A number that is larger for the better of two scores.
    pub fn merit(self, score: f64) -> f64 {
        if self == Self::Rmse { -score } else { score }
    }

    /// How much worse `to` is than `from`: in points, or as a share of a constant guess's error.
    pub fn fall(self, [from, to]: [f64; 2], constant_guess: f64) -> f64 {
        let unit = if self == Self::Rmse { constant_guess.max(f64::MIN_POSITIVE) } else { 1.0 };
        (self.merit(from) - self.merit(to)) / unit
    }

    /// The score of a model that makes no mistake.
    pub fn perfect(self) -> f64 {
        f64::from(self != Self::Rmse)
    }

    /// As [`Scores`] has it in JSON.
    pub fn key(self) -> &'static str {
        ["accuracy", "mf1", "balanced_accuracy", "rmse"][self as usize]
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["accuracy", "mF1", "balanced accuracy", "RMSE"][*self as usize])
    }
}

impl TaskScores {
    /// The score that chooses epochs and settings: accuracy, mF1 or RMSE.
    pub fn headline(&self) -> Option<f64> {
        match *self {
            Self::Single { accuracy, .. } => accuracy,
            Self::Multi { mf1, .. } => mf1,
            Self::Estimate { rmse, .. } => rmse,
        }
    }
}

pub fn percent(score: Option<f64>) -> String {
    score.map_or("undefined".into(), |score| format!("{:.1}%", 100.0 * score))
}

pub fn decimal(score: Option<f64>) -> String {
    score.map_or("undefined".into(), |score| format!("{score:.3}"))
}

/// A number in a unit of its own, to three or four digits.
pub fn significant(number: Option<f64>) -> String {
    let Some(size) = number.filter(|x| x.is_normal()).map(|x| x.abs().log10().floor()) else {
        return decimal(number);
    };
    let digits = (if size < 0.0 { 2.0 } else { 3.0 } - size).clamp(0.0, 12.0) as usize;
    format!("{:.digits$}", number.unwrap_or_default())
}
