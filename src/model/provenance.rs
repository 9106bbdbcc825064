//! What a model remembers of the data that it was trained on.

use super::Spec;
use crate::data::{Dataset, FeatureSummary, Split, Splits};
use crate::metrics::Linear;
use crate::writing::packed;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use xxhash_rust::xxh3::xxh3_64;

/// A safetensors header holds 100 MB, and each row takes about 11 bytes of it.
const MOST_ROWS: usize = 5_000_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub feature_names: Option<Vec<String>>,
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
    /// Whether its probabilities were fitted to validation rows.
    pub calibrated: bool,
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
}

impl TrainingSummary {
    /// `context` is the width of the model's.
    pub(super) fn fits(&self, spec: &Spec, context: usize) -> bool {
        let (units, lists) = (spec.concepts(), [&self.concepts, &self.active, &self.context]);
        lists.map(Vec::len) == [units, units, context]
            && self.head.iter().all(|head| head.has_shape(spec.named(), spec.outputs()))
            && self.probe.iter().all(|probe| probe.has_shape(units, spec.file_concepts))
    }
}

/// Rows are known by a hash of their features, which survives shuffling, appending and new ids.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SeenRows {
    /// Of the data, where its split and the model's seed say all there is to know.
    pub fingerprint: Option<u64>,
    /// Whether the model may have trained on rows that are not listed.
    pub incomplete: bool,
    /// Each is sorted.
    #[serde(with = "packed")]
    train: Vec<u64>,
    #[serde(with = "packed")]
    val: Vec<u64>,
    #[serde(with = "packed")]
    test: Vec<u64>,
}

fn hashes<'a>(data: &'a Dataset, rows: &'a [usize]) -> impl Iterator<Item = u64> + 'a {
    let mut features = vec![0.0; data.width()];
    rows.iter().map(move |&row| {
        data.features_into(row, &mut features);
        xxh3_64(bytemuck::cast_slice(&features))
    })
}

impl SeenRows {
    /// Of weights whose training is not recorded.
    pub fn unknown() -> Self {
        Self { incomplete: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.train.is_empty()
    }

    /// `earlier` is what the weights that training started from had seen.
    pub fn of(data: &Dataset, splits: &Splits, earlier: Option<&Self>) -> Self {
        let mut seen = match earlier {
            Some(earlier) if !earlier.is_empty() => Self { fingerprint: None, ..earlier.clone() },
            _ => Self { fingerprint: Some(data.fingerprint()), ..Self::default() },
        };
        seen.incomplete = earlier.is_some_and(|earlier| earlier.incomplete);
        if seen.train.len() + seen.val.len() + seen.test.len() + data.rows() > MOST_ROWS {
            return Self { incomplete: true, ..seen };
        }
        let lists = [&mut seen.train, &mut seen.val, &mut seen.test];
        for (list, split) in lists.into_iter().zip(Split::ALL) {
            list.extend(hashes(data, splits.rows(split)));
            list.sort_unstable();
            list.dedup();
        }
        seen
    }

    /// For each row, the part that it had in training, if any; the closest, if it had several.
    fn own_parts(&self, data: &Dataset) -> Vec<Option<Split>> {
        let rows: Vec<_> = (0..data.rows()).collect();
        let part = |hash: u64| {
            let mut lists = [&self.train, &self.val, &self.test].into_iter().zip(Split::ALL);
            lists.find(|(list, _)| list.binary_search(&hash).is_ok()).map(|pair| pair.1)
        };
        hashes(data, &rows).map(part).collect()
    }

    /// For each row, the closest part that any row of its group had in training.
    pub fn parts(&self, data: &Dataset) -> Vec<Option<Split>> {
        let own = self.own_parts(data);
        let groups = Split::ALL.map(|split| {
            let rows = (0..own.len()).filter(|&row| own[row] == Some(split));
            rows.map(|row| data.group(row)).collect::<HashSet<_>>()
        });
        let part =
            |row| Split::ALL.into_iter().find(|&s| groups[s as usize].contains(&data.group(row)));
        (0..own.len()).map(part).collect()
    }
}
