//! What a model predicts. Each kind of target is one file, which owns its loss, its link, its
//! decision, its calibration and its scores. No other code asks which kind it has.
//!
//! A row has K logits and K targets. A target is 0 or 1, or NaN where it is unknown.

mod answers;
mod calibration;
mod claims;
mod classes;
mod labels;
mod two_classes;

pub use answers::{AnswerScores, AnswerTally};
pub use calibration::{Line, Outcomes, Rarity};
pub use claims::ClaimTally;

use crate::graph::Tensor;
use crate::metrics::{ClassScore, LogLoss, Metric, argmax};
use serde::{Deserialize, Serialize, Serializer};
use std::fmt;
use std::ops::{Deref, Range};

/// It dereferences to its kind.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Task {
    /// K.
    pub outputs: usize,
    kind: &'static Kind,
}

/// One kind of target. Unless it says otherwise, a function takes one row's logits, and then its targets.
pub struct Kind {
    /// What people call one output, and several. Kinds with the same words read the same labels.
    pub words: [&'static str; 2],
    /// The score that chooses epochs and settings.
    pub metric: Metric,
    /// From K, the separate questions that a row answers, and the options of each.
    pub questions: fn(usize) -> (usize, usize),
    /// From a row's targets, the number of its option in each question; NaN where that is unknown.
    pub options: fn(&[f32]) -> Vec<f32>,

    /// The loss of each question of a batch, as its share of the row's mean.
    pub loss: fn(&Tensor, &Tensor) -> Tensor,
    /// The same on the host, summed over the questions.
    pub log_loss: LogLoss,
    /// From the share of the rows on which each output is on, the probabilities to start from.
    pub base_rates: fn(Vec<f32>) -> Vec<f32>,
    /// Writes what each question of a row counts for, given its targets.
    pub weigh: fn(&Rarity, &[f32], &mut [f32]),
    /// From K, and whether the recipe takes that for many.
    pub needs: fn(usize, bool) -> Needs,
    /// A line for each logit.
    pub calibrate: fn(&Outcomes) -> Vec<Line>,

    /// From a batch's logits to its probabilities.
    pub link: fn(&Tensor) -> Tensor,
    /// The same on the host.
    pub probabilities: fn(&[f32]) -> Vec<f32>,
    /// The inverse of that.
    pub logits_for: fn(&[f32]) -> Vec<f32>,
    /// The part of some addition to each logit that changes no probability.
    pub idle_part: fn(&[f32]) -> f32,
    /// The outputs that the model says yes to.
    pub chosen: fn(&[f32]) -> Vec<usize>,
    /// The outputs whose probabilities an answer states.
    pub stated: fn(&[f32]) -> Range<usize>,
    /// From the outputs' names, the headings of the chosen outputs and of the stated probabilities.
    pub headings: fn(&[String]) -> Vec<String>,
    /// An answer as JSON, given the outputs' names.
    pub decision: for<'a> fn(&'a Answer, &'a [String]) -> Decision<'a>,

    count: fn(&mut AnswerTally, &[f32], &[f32]),
    score: fn(&AnswerTally) -> AnswerScores,
    claim: fn(&mut ClaimTally, &[f32], &[f32]),
    /// The classes whose mean is the task's ROC-AUC and average precision.
    pub ranked: fn(&[ClassScore]) -> &[ClassScore],
}

/// What the default recipe takes from the task.
pub struct Needs {
    /// Named and unsupervised together.
    pub concepts: usize,
    /// Of the unsupervised concepts, the least share that stays on.
    pub least_winners: f64,
    /// The width of θ's hidden layer.
    pub theta: usize,
    /// The weights of the discriminator's loss, and of the stability loss for one output.
    pub alpha: f64,
    pub beta: f64,
    /// The weight decay against the summed loss of all rows.
    pub decay: f64,
    pub drop_unsupervised: f64,
    /// Whether many outputs compete for each row, which gives a task loss that pulls hard.
    pub is_crowded: bool,
}

/// What a row's logits say.
pub struct Answer {
    pub probabilities: Vec<f32>,
    /// The output with the largest logit.
    pub best: usize,
    pub chosen: Vec<usize>,
    pub stated: Range<usize>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Decision<'a> {
    Class { class: &'a str, class_index: usize, confidence: f32 },
    Labels { labels: Vec<&'a str>, confidence: ByName<'a> },
}

/// Numbers under their names, as one JSON object.
pub struct ByName<'a>(pub &'a [String], pub &'a [f32]);

impl Task {
    /// One class for each row.
    pub fn classes(outputs: usize) -> Self {
        Self { outputs, kind: if outputs == 2 { &two_classes::KIND } else { &classes::KIND } }
    }

    /// Several labels, each on or off by itself.
    pub fn labels(outputs: usize) -> Self {
        Self { outputs, kind: &labels::KIND }
    }

    pub fn answer(&self, logits: &[f32]) -> Answer {
        Answer {
            probabilities: (self.probabilities)(logits),
            best: argmax(logits),
            chosen: (self.chosen)(logits),
            stated: (self.stated)(logits),
        }
    }

    /// Whether the answer agrees with every target that is known.
    pub fn is_right(&self, logits: &[f32], targets: &[f32]) -> bool {
        let chosen = (self.chosen)(logits);
        let on = targets.iter().filter(|&&target| target == 1.0).count();
        chosen.iter().all(|&k| targets[k] != 0.0)
            && chosen.iter().filter(|&&k| targets[k] == 1.0).count() == on
    }
}

impl Answer {
    pub fn names<'a>(&self, outputs: &'a [String]) -> Vec<&'a str> {
        self.chosen.iter().map(|&output| outputs[output].as_str()).collect()
    }
}

impl Serialize for ByName<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}

impl Deref for Task {
    type Target = Kind;

    fn deref(&self) -> &Kind {
        self.kind
    }
}

impl PartialEq for Task {
    fn eq(&self, other: &Self) -> bool {
        (self.outputs, self.words) == (other.outputs, other.words)
    }
}

/// As in "8 classes".
impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.outputs, self.words[1])
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A task as files and JSON give it.
#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub outputs: usize,
    /// Whether a file holds a matrix of labels, and not one column.
    pub multilabel: bool,
}

impl From<Stored> for Task {
    fn from(Stored { outputs, multilabel }: Stored) -> Self {
        if multilabel { Self::labels(outputs) } else { Self::classes(outputs) }
    }
}

impl From<Task> for Stored {
    fn from(task: Task) -> Self {
        Self { outputs: task.outputs, multilabel: task == Task::labels(task.outputs) }
    }
}
