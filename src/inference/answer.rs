//! What a row's logits say.

use crate::metrics::argmax;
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
        if multilabel {
            let probabilities = logits.iter().map(|logit| 1.0 / (1.0 + (-logit).exp())).collect();
            let chosen = (0..logits.len()).filter(|&label| logits[label] > 0.0).collect();
            return Self { probabilities, best, chosen };
        }
        let odds = || logits.iter().map(|logit| (logit - logits[best]).exp());
        let total: f32 = odds().sum();
        Self { probabilities: odds().map(|odds| odds / total).collect(), best, chosen: vec![best] }
    }

    pub fn names(&self, model: &Model) -> Vec<String> {
        self.chosen.iter().map(|&class| model.class_name(class)).collect()
    }
}
