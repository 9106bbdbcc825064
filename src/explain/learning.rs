//! Which named concepts follow their labels, and how much of each decision rests on the others.

use crate::inference::{Reasoning, RowLabels};
use crate::metrics::{Ranking, mean};
use crate::model::Model;
use serde::Serialize;

/// Below this ROC-AUC, a concept does not follow its labels.
pub(super) const LEARNED_AUC: f64 = 0.6;
/// A concept is judged only if it is on in this many rows, and off in as many.
const ENOUGH_ROWS: usize = 10;

/// A concept is judged by its pre-activation, since values that are clamped to 0…1 often tie. A
/// categorical one is judged by its value, since its pre-activation counts only beside its siblings'.
#[derive(Clone, Debug, Serialize)]
pub struct Learning {
    /// The mean ROC-AUC of the concepts' values, as `eval` gives it.
    pub concept_auc: Option<f64>,
    /// The same of their pre-activations, without those that have too few rows, unless all have.
    pub pre_activation_auc: Option<f64>,
    pub unlearned_concepts: Vec<String>,
    /// Their part of the summed sizes of the named concepts' contributions to the predicted class.
    pub unlearned_share: Option<f64>,
}

#[derive(Clone, Default)]
struct Concept {
    values: Ranking,
    pre_activations: Ranking,
    contributed: f64,
}

pub(super) struct LearningTally(Vec<Concept>);

impl LearningTally {
    pub fn new(named: usize) -> Self {
        Self(vec![Concept::default(); named])
    }

    pub fn add(&mut self, row: Reasoning, labels: &RowLabels) {
        for (d, (concept, &label)) in self.0.iter_mut().zip(&labels.named).enumerate() {
            concept.contributed += f64::from(row.contributions[d].abs());
            if !label.is_nan() {
                concept.values.add(row.concepts[d], label > 0.5);
                concept.pre_activations.add(row.pre_activations[d], label > 0.5);
            }
        }
    }

    pub fn finish(mut self, model: &Model) -> Learning {
        for &d in model.spec.groups.iter().flatten() {
            self.0[d].pre_activations = self.0[d].values.clone();
        }
        let areas: Vec<_> = self.0.iter_mut().map(|c| c.pre_activations.scores().0).collect();
        let judged_area = |d: usize| {
            let Ranking { on, off } = &self.0[d].values;
            areas[d].filter(|_| on.len().min(off.len()) >= ENOUGH_ROWS)
        };
        let is_unlearned = |&d: &usize| judged_area(d).is_some_and(|auc| auc < LEARNED_AUC);
        let unlearned: Vec<_> = (0..self.0.len()).filter(is_unlearned).collect();
        let theirs = unlearned.iter().fold(0.0, |sum, &d| sum + self.0[d].contributed);
        let all: f64 = self.0.iter().map(|concept| concept.contributed).sum();
        let pre_activation_auc = mean((0..areas.len()).filter_map(judged_area))
            .or_else(|| mean(areas.iter().flatten().copied()));
        Learning {
            concept_auc: mean(self.0.iter_mut().filter_map(|concept| concept.values.scores().0)),
            pre_activation_auc,
            unlearned_concepts: unlearned.into_iter().map(|d| model.concept_name(d)).collect(),
            unlearned_share: (all > 0.0 && pre_activation_auc.is_some()).then(|| theirs / all),
        }
    }
}
