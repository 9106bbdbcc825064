//! What each concept stands for: the rows where it is strongest, and the classes that it serves.

use super::descending;
use crate::data::Dataset;
use crate::inference::{Applied, Reasoning, RowLabels};
use crate::metrics::Correlations;
use crate::model::Model;
use serde::Serialize;

const TOP_ROWS: usize = 6;
const TOP_CLASSES: usize = 3;
/// A class is not listed if a concept does less for it than this share of what it does for another.
const LEAST_SERVICE: f64 = 0.2;
/// Two concepts with a lower correlation are not called alike.
const LEAST_CORRELATION: f64 = 0.1;

#[derive(Clone, Debug, Serialize)]
pub struct UnsupervisedConcept {
    pub concept: String,
    /// The share of the training rows on which it is among the winners.
    pub active: f32,
    /// The columns or the words that it clearly goes with, the strongest first.
    pub description: Vec<String>,
    pub top_rows: Vec<usize>,
    pub classes: Vec<String>,
    /// The named concept with the largest correlation, if that is clearly positive.
    pub closest: Option<String>,
    pub correlation: Option<f64>,
}

/// One concept's sums over the rows of one class.
#[derive(Clone, Copy, Default)]
struct Sums {
    value: f64,
    contribution: f64,
    /// What it gives by being present. A negative value times a negative relevance is no part of it.
    by_presence: f64,
}

pub struct Profiles<'a> {
    model: &'a Model,
    file: &'a Dataset<'a>,
    /// For each concept, (pre-activation, row), largest first. A sigmoid's values would tie at 1.
    top: Vec<Vec<(f32, usize)>>,
    /// K×D.
    by_class: Vec<Sums>,
    /// Each concept's sum over all rows.
    totals: Vec<f64>,
    rows: usize,
    pub class_rows: Vec<usize>,
    correlations: Correlations,
}

impl<'a> Profiles<'a> {
    pub fn new(Applied { model, file, .. }: Applied<'a>) -> Self {
        let spec = &model.spec;
        Self {
            model,
            file,
            top: vec![vec![]; spec.concepts()],
            by_class: vec![Sums::default(); spec.task.classes * spec.concepts()],
            totals: vec![0.0; spec.concepts()],
            rows: 0,
            class_rows: vec![0; spec.task.classes],
            correlations: Correlations::new(spec.named(), spec.settings.unsupervised),
        }
    }

    /// A row without labels counts for the classes that the model predicts.
    pub fn add(&mut self, reasoning: Reasoning, row: usize, labels: &RowLabels) {
        let spec = &self.model.spec;
        let (named, unsupervised) = reasoning.concepts.split_at(spec.named());
        // Without concept labels, the model's own named values stand in.
        self.correlations
            .add(if self.file.named() > 0 { &labels.named } else { named }, unsupervised);

        let classes = match self.file.has_label(row) {
            true => labels.classes(),
            false => spec.task.chosen(reasoning.logits),
        };
        classes.iter().for_each(|&class| self.class_rows[class] += 1);
        self.rows += 1;
        for (concept, &value) in reasoning.concepts.iter().enumerate() {
            let (weights, offsets) =
                (reasoning.relevance_of(concept), reasoning.offsets_of(concept));
            if value == 0.0 && offsets.is_empty() {
                continue;
            }
            self.totals[concept] += f64::from(value);
            let (common_weight, common_offset) =
                (spec.task.idle_part(weights), spec.task.idle_part(offsets));
            for &class in &classes {
                let (logit, towards) = spec.task.direction(class);
                let weight = towards * (weights[logit] - common_weight);
                let offset = towards * offsets.get(logit).map_or(0.0, |own| own - common_offset);
                let sums = &mut self.by_class[class * spec.concepts() + concept];
                sums.value += f64::from(value);
                sums.contribution += f64::from(weight * value + offset);
                sums.by_presence += f64::from(weight * value.max(0.0));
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
            if place < TOP_ROWS {
                top.insert(place, (strength, row));
                top.truncate(TOP_ROWS);
            }
        }
    }

    pub fn top_rows(&self, concept: usize) -> Vec<usize> {
        self.top[concept].iter().map(|&(_, row)| row).collect()
    }

    /// The classes that it speaks for: it is stronger in their rows than in others, and its
    /// presence there raises their logit. Those that gain most come first.
    pub fn classes_served(&self, concept: usize) -> Vec<String> {
        let usual = self.totals[concept] / self.rows as f64;
        let gain = |(class, &rows): (usize, &usize)| {
            let (sums, rows) = (self.by_class[class * self.top.len() + concept], rows as f64);
            let is_typical = sums.value / rows > usual.max(0.0);
            if is_typical && sums.contribution > 0.0 { sums.by_presence / rows } else { 0.0 }
        };
        let gains: Vec<_> = self.class_rows.iter().enumerate().map(gain).collect();
        let classes = descending(gains.iter().copied());
        let least = (LEAST_SERVICE * gains[classes[0]]).max(0.0);
        let served = classes.into_iter().take(TOP_CLASSES).filter(|&class| gains[class] > least);
        served.map(|class| self.model.class_name(class)).collect()
    }

    /// The named concept that goes most with an unsupervised one, and their correlation.
    pub fn closest(&self, concept: usize) -> Option<(String, f64)> {
        let named = self.model.spec.named();
        let unit = concept.checked_sub(named)?;
        let all = (0..named).filter_map(|d| Some((d, self.correlations.between(d, unit)?)));
        let (closest, correlation) = all.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (correlation >= LEAST_CORRELATION).then(|| (self.model.concept_name(closest), correlation))
    }

    pub(super) fn unsupervised(
        &self,
        active: &[f32],
        descriptions: Vec<Vec<String>>,
    ) -> Vec<UnsupervisedConcept> {
        let describe = |(concept, description)| {
            let (closest, correlation) = self.closest(concept).unzip();
            UnsupervisedConcept {
                concept: self.model.concept_name(concept),
                active: active[concept],
                description,
                top_rows: self.top_rows(concept),
                classes: self.classes_served(concept),
                closest,
                correlation,
            }
        };
        (self.model.spec.named()..self.top.len()).zip(descriptions).map(describe).collect()
    }
}
