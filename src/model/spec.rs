//! Everything that fixes a model's shape.

use super::{Kind, kind_named};
use crate::data::Scale;
use crate::host::random;
use crate::settings::Settings;
use crate::task::Task;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

/// The facts about the data that settings may depend on.
#[derive(Clone, Debug)]
pub struct Problem {
    pub train_rows: usize,
    pub features: usize,
    pub concepts: usize,
    /// For the median concept, the share of the training rows that are known to be on its rarer side.
    pub concept_support: f64,
    pub task: Task,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// A model file holds them under a key of their own.
    #[serde(skip)]
    pub settings: Settings,
    /// The width of the raw features, after any encoding of a table.
    pub features: usize,
    pub task: Task,
    /// How many concepts the training file had.
    pub file_concepts: usize,
    /// For each named concept, its column in that file.
    pub concept_columns: Vec<usize>,
    /// For each of that file's concepts, or empty if none is graded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scales: Vec<Scale>,
    /// The named concepts of each categorical group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Vec<usize>>,
    /// The named concepts whose labels never varied in training. Nothing could teach what a change
    /// of one means, so they bear on no output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inert: Vec<usize>,
}

/// Rows at a time are limited so that no tensor at inference holds many more values than this.
const INFERENCE_ELEMENTS: usize = 1 << 24;

impl Spec {
    /// Those of `--steady-theta`. The last epoch is never among them.
    pub fn steady_epochs(&self) -> usize {
        let Settings { steady_theta, epochs, .. } = self.settings;
        ((steady_theta * epochs as f64) as usize).min(epochs - 1)
    }

    pub fn new(settings: Settings, problem: &Problem) -> Self {
        let mut columns: Vec<usize> = (0..problem.concepts).collect();
        columns.shuffle(&mut random::stream(settings.seed, "named concepts", 0));
        columns.truncate(settings.named);
        columns.sort_unstable();
        Self {
            settings,
            features: problem.features,
            task: problem.task.clone(),
            file_concepts: problem.concepts,
            concept_columns: columns,
            scales: Vec::new(),
            groups: Vec::new(),
            inert: Vec::new(),
        }
    }

    /// Of unit `concept` of `c`. An unsupervised one has no other units than the model's.
    pub fn scale_of(&self, concept: usize) -> Scale {
        let scale = self.concept_columns.get(concept).and_then(|&column| self.scales.get(column));
        scale.copied().unwrap_or(Scale::UNIT)
    }

    /// A row of concepts in their own units.
    pub fn outward(&self, concepts: &[f32]) -> Vec<f32> {
        concepts.iter().enumerate().map(|(concept, &x)| self.scale_of(concept).outward(x)).collect()
    }

    pub fn kind(&self) -> &'static Kind {
        kind_named(&self.settings.model).expect("settings are checked when they are made or read")
    }

    /// E. The named concepts come first.
    pub fn named(&self) -> usize {
        self.settings.named
    }

    /// D.
    pub fn concepts(&self) -> usize {
        self.settings.named + self.settings.unsupervised
    }

    /// K.
    pub fn outputs(&self) -> usize {
        self.task.outputs
    }

    /// Whether `--erase` has anything to do.
    pub fn erases(&self) -> bool {
        self.settings.erase && self.named() > 0 && self.settings.unsupervised > 0
    }

    /// Whether `--concepts-per-class` has anything to do.
    pub fn prunes(&self) -> bool {
        (1..self.concepts()).contains(&self.settings.concepts_per_class)
    }

    /// Whether training keeps any concept from bearing on any output.
    pub fn masks(&self) -> bool {
        self.prunes() || !self.inert.is_empty()
    }

    /// H: the width that the networks see, after any adapter.
    pub fn adapted_width(&self) -> usize {
        if self.settings.adapter > 0 { self.settings.adapter } else { self.features }
    }

    /// The rows in one batch at inference on the CPU.
    pub fn inference_rows(&self) -> usize {
        self.rows_in_memory().clamp(1, 64)
    }

    /// The rows for which no tensor at inference holds many more than `INFERENCE_ELEMENTS` values.
    pub fn rows_in_memory(&self) -> usize {
        let hidden =
            self.settings.theta_hidden.0.iter().filter(|_| self.kind().takes("theta-hidden"));
        let stacked = hidden.copied().fold(self.concepts().max(1), usize::max);
        INFERENCE_ELEMENTS / (self.outputs() * stacked)
    }
}
