//! What each concept stands for: the rows where it is strongest, and the classes that it serves.

use super::descending;
use crate::inference::{Answer, Means, Reasoner, Reasoning, RowLabels};
use crate::metrics::Correlations;
use crate::model::Model;
use serde::Serialize;

const TOP_ROWS: usize = 6;
const TOP_CLASSES: usize = 3;

#[derive(Clone, Debug, Serialize)]
pub struct UnsupervisedConcept {
    pub concept: String,
    /// The share of the training rows on which it is among the winners.
    pub active: f64,
    pub top_rows: Vec<usize>,
    pub classes: Vec<String>,
    /// The named concept with the largest correlation, of either sign.
    pub closest: Option<String>,
    pub correlation: Option<f64>,
}

pub struct Profiles<'a> {
    model: &'a Model,
    /// Whether the file has concept labels. If not, the model's own named values stand in.
    has_concept_labels: bool,
    /// For each concept, (pre-activation, row), largest first. A sigmoid's values would tie at 1.
    top: Vec<Vec<(f32, usize)>>,
    /// K×D sums over each class's rows.
    contributions: Vec<f64>,
    pub class_rows: Vec<usize>,
    correlations: Correlations,
}

impl<'a> Profiles<'a> {
    pub fn new(reasoner: &Reasoner<'a>) -> Self {
        let spec = &reasoner.model.spec;
        Self {
            model: reasoner.model,
            has_concept_labels: reasoner.file.named() > 0,
            top: vec![vec![]; spec.concepts()],
            contributions: vec![0.0; spec.outputs() * spec.concepts()],
            class_rows: vec![0; spec.outputs()],
            correlations: Correlations::new(spec.named(), spec.settings.unsupervised),
        }
    }

    /// A row without labels counts for the classes that the model predicts.
    pub fn add(&mut self, reasoning: Reasoning, logits: &[f32], labels: &RowLabels) {
        let spec = &self.model.spec;
        let (named, unsupervised) = reasoning.concepts.split_at(spec.named());
        self.correlations
            .add(if self.has_concept_labels { &labels.named } else { named }, unsupervised);

        let classes = match labels.is_unlabelled() {
            true => Answer::new(logits, spec.task.multilabel).chosen,
            false => labels.classes(),
        };
        classes.iter().for_each(|&class| self.class_rows[class] += 1);
        for (concept, &value) in reasoning.concepts.iter().enumerate().filter(|(_, x)| **x != 0.0) {
            let weights = reasoning.relevance_of(concept);
            // What a concept adds to every class alike means nothing to a softmax.
            let common = match spec.task.multilabel {
                true => 0.0,
                false => weights.iter().sum::<f32>() / weights.len() as f32,
            };
            for &class in &classes {
                self.contributions[class * spec.concepts() + concept] +=
                    f64::from((weights[class] - common) * value);
            }
        }
    }

    /// Lets `row` compete for a place among each concept's top rows.
    pub fn offer(&mut self, row: usize, reasoning: Reasoning) {
        let values = reasoning.concepts.iter().zip(reasoning.pre_activations);
        for (top, (_, &strength)) in
            self.top.iter_mut().zip(values).filter(|(_, (x, _))| **x != 0.0)
        {
            let place = top.partition_point(|&(other, _)| other >= strength);
            top.insert(place, (strength, row));
            top.truncate(TOP_ROWS);
        }
    }

    pub fn top_rows(&self, concept: usize) -> Vec<usize> {
        self.top[concept].iter().map(|&(_, row)| row).collect()
    }

    /// The mean over the class's rows; with one label for each row, less that to the average class.
    pub fn contribution(&self, class: usize, concept: usize) -> f64 {
        self.contributions[class * self.top.len() + concept] / self.class_rows[class].max(1) as f64
    }

    pub fn classes_served(&self, concept: usize) -> Vec<String> {
        let gain = |class| self.contribution(class, concept);
        let classes =
            descending((0..self.class_rows.len()).map(gain)).into_iter().take(TOP_CLASSES);
        classes
            .filter(|&class| gain(class) > 0.0)
            .map(|class| self.model.class_name(class))
            .collect()
    }

    /// The named concept that goes most with an unsupervised one, and their correlation.
    pub fn closest(&self, concept: usize) -> Option<(String, f64)> {
        let named = self.model.spec.named();
        let unit = concept.checked_sub(named)?;
        let all = (0..named).filter_map(|d| Some((d, self.correlations.between(d, unit)?)));
        let (closest, correlation) = all.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
        Some((self.model.concept_name(closest), correlation))
    }

    pub(super) fn unsupervised(&self, means: &Means) -> Vec<UnsupervisedConcept> {
        let describe = |concept| {
            let (closest, correlation) = self.closest(concept).unzip();
            UnsupervisedConcept {
                concept: self.model.concept_name(concept),
                active: means.active[concept],
                top_rows: self.top_rows(concept),
                classes: self.classes_served(concept),
                closest,
                correlation,
            }
        };
        (self.model.spec.named()..self.top.len()).map(describe).collect()
    }
}
