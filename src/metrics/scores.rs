//! The scores of one model on one split, as JSON and as text.

use super::Counts;
use serde::Serialize;
use std::fmt;

#[derive(Clone, Debug, Serialize)]
pub struct Scores {
    pub rows: usize,
    /// Those on which the answer disagrees with any known target.
    pub wrong_rows: usize,
    #[serde(flatten)]
    pub task: TaskScores,
    /// The best accuracy, or mF1, of one answer for all rows.
    pub constant_guess: Option<f64>,
    pub balanced_accuracy: Option<f64>,
    pub macro_f1: Option<f64>,
    pub roc_auc: Option<f64>,
    pub average_precision: Option<f64>,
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
    Multi { mf1: Option<f64>, f1_all: Option<f64>, f1: Vec<Option<f64>> },
    Single { accuracy: Option<f64>, error: Option<f64>, top5: Option<f64> },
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Accuracy,
    Mf1,
    BalancedAccuracy,
}

impl Metric {
    pub fn show(self, score: f64) -> String {
        if self == Self::Mf1 { decimal(Some(score)) } else { percent(Some(score)) }
    }

    /// As [`Scores`] has it in JSON.
    pub fn key(self) -> &'static str {
        ["accuracy", "mf1", "balanced_accuracy"][self as usize]
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["accuracy", "mF1", "balanced accuracy"][*self as usize])
    }
}

impl TaskScores {
    /// The score that chooses epochs and settings: accuracy, or mF1.
    pub fn headline(&self) -> Option<f64> {
        match *self {
            Self::Single { accuracy, .. } => accuracy,
            Self::Multi { mf1, .. } => mf1,
        }
    }
}

pub fn percent(score: Option<f64>) -> String {
    score.map_or("undefined".into(), |score| format!("{:.1}%", 100.0 * score))
}

pub fn decimal(score: Option<f64>) -> String {
    score.map_or("undefined".into(), |score| format!("{score:.3}"))
}

impl Scores {
    /// (name, value) for people, leaving out the groups that the model or the file has no part in.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        let mut lines = vec![("rows", self.rows.to_string())];
        match self.task {
            TaskScores::Single { accuracy, top5, .. } => {
                lines.push(("accuracy", percent(accuracy)));
                lines.extend((self.per_class.len() > 5).then(|| ("top-5 accuracy", percent(top5))));
                lines.push(("balanced accuracy", percent(self.balanced_accuracy)));
                lines.push(("macro-F1", decimal(self.macro_f1)));
            }
            TaskScores::Multi { mf1, f1_all, .. } => {
                lines.extend([("mF1", decimal(mf1)), ("F1_all", decimal(f1_all))]);
            }
        }
        lines.extend([
            ("ROC-AUC", decimal(self.roc_auc)),
            ("average precision", decimal(self.average_precision)),
            ("log-loss", decimal(self.nll)),
            ("calibration error", decimal(self.ece)),
        ]);
        lines.extend(self.explanation_size.map(|size| ("explanation size", format!("{size:.1}"))));
        let concepts = &self.concepts;
        if !concepts.concept_f1.is_empty() {
            let error =
                if self.concepts_probed { "concept error (probe)" } else { "concept error" };
            lines.extend([
                (error, percent(concepts.concept_error)),
                ("concept RMSE", decimal(concepts.concept_rmse)),
                ("concept ROC-AUC", decimal(concepts.concept_auc)),
                ("concept mF1", decimal(concepts.concept_mf1)),
                ("concept F1_all", decimal(concepts.concept_f1_all)),
                ("r²", decimal(self.r2)),
            ]);
        }
        lines.extend(self.withheld_r2.map(|r2| ("r² of withheld ones", decimal(Some(r2)))));
        lines.extend(self.stability.map(|stability| ("stability", decimal(Some(stability)))));
        lines
    }

    /// What to say before any score, if one answer for all of `rows` would do as well.
    pub fn no_better_than_guessing(&self, rows: &str) -> Option<String> {
        let (own, guess) = (self.task.headline(), self.constant_guess);
        let commonest = self.per_class.iter().rev().max_by_key(|class| class.rows)?;
        let comparison = match self.task {
            TaskScores::Single { .. } => format!(
                "its accuracy is {}, and always answering {:?} gets {}",
                percent(own),
                commonest.name,
                percent(guess)
            ),
            TaskScores::Multi { .. } => format!(
                "its mF1 is {}, and calling every label on gets {}",
                decimal(own),
                decimal(guess)
            ),
        };
        (own? <= guess?).then(|| {
            format!("On {rows}, the model is no better than a constant guess: {comparison}.")
        })
    }
}
