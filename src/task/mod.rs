//! What a model predicts. Each kind of target is one file, which owns its loss, its link, its
//! decision, its calibration and its scores. No other code asks which kind it has.

mod answers;
mod calibration;
mod claims;
mod classes;
mod coverage;
mod grades;
mod kind;
mod labels;
mod score;
mod two_classes;

pub use answers::{AnswerScores, AnswerTally};
pub use calibration::{Line, Outcomes, Rarity};
pub use claims::ClaimTally;
pub use coverage::{Possible, Thresholds, USUAL_COVERAGE};
pub use kind::{Kind, Smoothing};

use grades::Grades;
use score::Score;
use serde::{Deserialize, Serialize, Serializer};
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

/// A value of `--task`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskName {
    /// As the labels suggest
    #[default]
    Auto,
    /// One class for each row
    Single,
    /// Several labels, each on or off
    Multi,
    /// A score
    Regression,
    /// One of several grades, which have an order
    Ordinal,
}

/// It dereferences to its kind.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Task {
    /// K: the logits of a row.
    pub outputs: usize,
    /// The targets of a row, each of which has a name. Only grades have more of them than logits.
    pub classes: usize,
    kind: Arc<dyn Kind>,
}

/// What a row's logits say.
#[derive(Default)]
pub struct Answer {
    /// Of each class.
    pub probabilities: Vec<f32>,
    /// The likeliest class.
    pub best: usize,
    /// The classes that the model says yes to.
    pub chosen: Vec<usize>,
    /// The classes whose probabilities the answer states.
    pub stated: Range<usize>,
    /// The score, or the expected grade.
    pub estimate: Option<f32>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Decision<'a> {
    Class { class: &'a str, class_index: usize, confidence: f32 },
    Labels { labels: Vec<&'a str>, confidence: ByName<'a> },
}

/// A recorded target that the model would have answered otherwise.
pub struct Doubt {
    /// Which of several labels it is.
    pub label: Option<usize>,
    pub recorded: Said,
    pub suggested: Said,
    /// From 0 to 1: how little the model believes what is recorded.
    pub doubt: f32,
}

pub enum Said {
    Class(usize),
    Number(f32),
}

/// Numbers under their names, as one JSON object.
pub struct ByName<'a>(pub &'a [String], pub &'a [f32]);

impl Task {
    /// One class for each row.
    pub fn classes(count: usize) -> Self {
        Self { outputs: count, classes: count, kind: Arc::new(classes::Classes(count)) }
    }

    /// Several labels, each on or off by itself.
    pub fn labels(count: usize) -> Self {
        Self { outputs: count, classes: count, kind: Arc::new(labels::Labels(count)) }
    }

    /// One number for each row.
    pub fn score() -> Self {
        Score { centre: 0.0, spread: 1.0 }.into()
    }

    /// One grade for each row. `numbers` are what the grades stand for, and rise.
    pub fn grades(numbers: Vec<f32>) -> Self {
        Grades::with_counts(&vec![0.0; numbers.len()], numbers).into()
    }

    /// Whether the answer agrees with every target that is known. No score is exactly right.
    pub fn is_right(&self, logits: &[f32], targets: &[f32]) -> bool {
        let chosen = self.chosen(logits);
        let on = targets.iter().filter(|&&target| target == 1.0).count();
        self.has_classes()
            && chosen.iter().all(|&k| targets[k] != 0.0)
            && chosen.iter().filter(|&&k| targets[k] == 1.0).count() == on
    }
}

impl Answer {
    pub fn names<'a>(&self, classes: &'a [String]) -> Vec<&'a str> {
        self.chosen.iter().map(|&class| classes[class].as_str()).collect()
    }
}

impl Serialize for ByName<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}

impl Deref for Task {
    type Target = dyn Kind;

    fn deref(&self) -> &Self::Target {
        &*self.kind
    }
}

/// Equal tasks read the same labels.
impl PartialEq for Task {
    fn eq(&self, other: &Self) -> bool {
        (self.classes, self.name()) == (other.classes, other.name())
    }
}

/// As in "8 classes".
impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.has_classes() {
            true => write!(f, "{} {}", self.classes, self.words()[1]),
            false => write!(f, "a {}", self.words()[0]),
        }
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A task as files and JSON give it.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    outputs: usize,
    /// Whether a file holds a matrix of labels, and not one column.
    multilabel: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    score: Option<Score>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    grades: Option<Grades>,
}

impl TryFrom<Stored> for Task {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        match stored {
            Stored { score: Some(score), .. } if score.spread > 0.0 => Ok(score.into()),
            Stored { grades: Some(grades), .. } if grades.are_in_order() => Ok(grades.into()),
            Stored { outputs, multilabel, score: None, grades: None } => {
                Ok(if multilabel { Self::labels(outputs) } else { Self::classes(outputs) })
            }
            _ => Err("its score or its grades make no sense"),
        }
    }
}

impl From<Task> for Stored {
    fn from(task: Task) -> Self {
        task.stored()
    }
}
