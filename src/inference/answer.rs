//! What a row's logits say.

use crate::metrics::{argmax, probabilities};
use crate::model::Model;

pub struct Answer {
    /// A softmax over classes, or a sigmoid for each label.
    pub probabilities: Vec<f32>,
    /// The output with the largest logit.
    pub best: usize,
    /// That class, or every label that is on.
    pub chosen: Vec<usize>,
}

impl Answer {
    pub fn new(logits: &[f32], multilabel: bool) -> Self {
        let best = argmax(logits);
        let chosen = match multilabel {
            true => (0..logits.len()).filter(|&label| logits[label] > 0.0).collect(),
            false => vec![best],
        };
        Self { probabilities: probabilities(logits, multilabel), best, chosen }
    }

    pub fn names(&self, model: &Model) -> Vec<String> {
        self.chosen.iter().map(|&class| model.class_name(class)).collect()
    }
}
