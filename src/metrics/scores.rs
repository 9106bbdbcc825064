//! The scores of one model on one split, as JSON and as text.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    pub rows: usize,
    #[serde(flatten)]
    pub task: TaskScores,
    #[serde(flatten)]
    pub concepts: ConceptScores,
    /// Whether the concept scores are those of a linear probe on unsupervised concepts.
    pub concepts_probed: bool,
    pub r2: Option<f64>,
    /// The mean of eq. 8's norm, by the raw or the adapted features.
    pub stability: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum TaskScores {
    // First, because its list is what tells the two apart in JSON.
    Multi { mf1: Option<f64>, f1_all: Option<f64>, f1: Vec<Option<f64>> },
    Single { accuracy: Option<f64>, error: Option<f64>, top5: Option<f64> },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConceptScores {
    pub concept_error: Option<f64>,
    pub concept_rmse: Option<f64>,
    pub concept_auc: Option<f64>,
    pub concept_mf1: Option<f64>,
    pub concept_f1_all: Option<f64>,
    pub concept_f1: Vec<Option<f64>>,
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
        lines.extend(match self.task {
            TaskScores::Single { accuracy, top5, .. } => {
                [("accuracy", percent(accuracy)), ("top-5 accuracy", percent(top5))]
            }
            TaskScores::Multi { mf1, f1_all, .. } => {
                [("mF1", decimal(mf1)), ("F1_all", decimal(f1_all))]
            }
        });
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
        lines.extend(self.stability.map(|stability| ("stability", decimal(Some(stability)))));
        lines
    }
}
