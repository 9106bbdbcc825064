//! What a model remembers of the data that it was trained on.

use super::{SeenRows, Spec, Topic};
use crate::data::{Encoding, FeatureSummary};
use crate::metrics::Linear;
use crate::task::Thresholds;
use crate::writing::packed;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// Of the columns, which `encoding` makes the features of.
    pub feature_names: Option<Vec<String>>,
    pub encoding: Option<Encoding>,
    /// What the training file said had made its features.
    pub backbone: Option<String>,
    /// NumPy's name for the type of the labels, if they came from Python, so that a loaded model
    /// gives back the number 1 or the text "1", whichever it was taught.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_type: Option<String>,
    pub features: Option<FeatureSummary>,
    pub rows: SeenRows,
    /// Whether its split was drawn without regard to the file's `groups`.
    pub ignores_groups: bool,
    pub training: Option<TrainingSummary>,
    /// Whether its probabilities were fitted to held-out rows.
    pub calibrated: bool,
    /// `None` if there were too few such rows.
    pub thresholds: Option<Thresholds>,
    /// Of two classes, the one that average precision is of.
    pub positive: Option<usize>,
}

/// What later commands need of the training rows, so that they need not be given those.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrainingSummary {
    /// The means of the model's own concepts, and of its context.
    #[serde(with = "packed")]
    pub concepts: Vec<f32>,
    #[serde(with = "packed")]
    pub context: Vec<f32>,
    /// The share of the rows on which each concept is not 0.
    #[serde(with = "packed")]
    pub active: Vec<f32>,
    /// From the labels of the named concepts to the logits.
    pub head: Option<Linear>,
    /// In a model that names no concept, from its units to the labels of the file's concepts.
    pub probe: Option<Linear>,
    /// Each named concept's RMSE.
    #[serde(with = "packed")]
    pub misfits: Vec<f32>,
    /// For each topic that is a group, and not categorical: the sets of its members that are
    /// commonly on together.
    pub patterns: Vec<Vec<Vec<usize>>>,
    /// E×I: how far each unsupervised concept moves with each named one. Empty if that is too large.
    #[serde(with = "packed")]
    pub carried: Vec<f32>,
    /// For each unsupervised concept, what it goes with.
    pub descriptions: Vec<Vec<String>>,
}

impl TrainingSummary {
    /// `context` is the width of the model's.
    pub(super) fn fits(&self, spec: &Spec, context: usize, topics: &[Topic]) -> bool {
        let (units, lists) = (spec.concepts(), [&self.concepts, &self.active, &self.context]);
        lists.map(Vec::len) == [units, units, context]
            && self.misfits.len() == spec.named()
            && self.patterns.len() == topics.len()
            && [0, spec.named() * spec.settings.unsupervised].contains(&self.carried.len())
            && self.descriptions.len() == spec.settings.unsupervised
            && self.head.iter().all(|head| head.has_shape(spec.named(), spec.outputs()))
            && self.probe.iter().all(|probe| probe.has_shape(units, spec.file_concepts))
    }
}
