//! The score when one part of the model is taken away or replaced.

use crate::inference::{Means, Reasoning, RowLabels};
use crate::metrics::{ConceptTally, TaskTally, decimal, mean, percent};
use crate::model::{Network, Spec};
use serde::Serialize;
use std::fmt;

/// ROC-AUC keeps every value that it is given, so it sees no more rows than this.
const AUC_ROWS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    Accuracy,
    Mf1,
}

impl Metric {
    pub fn show(self, score: f64) -> String {
        if self == Self::Mf1 { decimal(Some(score)) } else { percent(Some(score)) }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Mf1 { "mF1" } else { "accuracy" })
    }
}

/// All but `concept_auc` are in `metric`, and `None` where the model or the file lacks that part.
#[derive(Clone, Debug, Serialize)]
pub struct Ablations {
    pub metric: Metric,
    pub accuracy: f64,
    pub true_concepts: Option<f64>,
    pub named_at_mean: Option<f64>,
    pub unsupervised_off: f64,
    pub theta_fixed: f64,
    /// The best that one answer for all rows can do.
    pub constant_guess: f64,
    pub concept_auc: Option<f64>,
}

impl Ablations {
    /// (what was done, score), leaving out what changes nothing in a model of this shape.
    pub fn lines(&self, spec: &Spec) -> Vec<(&'static str, f64)> {
        let has_both = spec.named() > 0 && spec.settings.unsupervised > 0;
        let context = Network::new(spec).fixed_context();
        let lines = [
            ("As trained", Some(self.accuracy)),
            ("True concepts given", self.true_concepts),
            ("Named concepts at their means", self.named_at_mean),
            ("Unsupervised concepts off", has_both.then_some(self.unsupervised_off)),
            (context.unwrap_or_default(), context.map(|_| self.theta_fixed)),
            ("Best constant guess", Some(self.constant_guess)),
        ];
        lines.into_iter().filter_map(|(name, score)| Some((name, score?))).collect()
    }
}

/// mF1 is undefined only where no label is ever on or predicted.
pub(super) fn headline(tally: &TaskTally) -> f64 {
    tally.scores().headline().unwrap_or(0.0)
}

pub(super) struct AblationTally<'a> {
    spec: &'a Spec,
    means: &'a Means,
    /// As trained, true concepts, named at mean, unsupervised off, θ fixed.
    tallies: [TaskTally; 5],
    concepts: ConceptTally,
    auc_stride: usize,
    rows: usize,
    /// For each output, the rows where it is on, and those where it is known.
    positives: Vec<(f64, f64)>,
    has_concept_labels: bool,
}

impl<'a> AblationTally<'a> {
    pub fn new(spec: &'a Spec, means: &'a Means, rows: usize) -> Self {
        Self {
            spec,
            means,
            tallies: std::array::from_fn(|_| TaskTally::new(spec.task)),
            concepts: ConceptTally::new(spec.named()),
            auc_stride: rows.div_ceil(AUC_ROWS),
            rows: 0,
            positives: vec![(0.0, 0.0); spec.outputs()],
            has_concept_labels: false,
        }
    }

    pub fn add(&mut self, reasoning: Reasoning, logits: &[f32], labels: &RowLabels) {
        let named = self.spec.named();
        let with = |values: &[f32]| {
            let mut logits = logits.to_vec();
            (0..).zip(values).for_each(|(d, &value)| reasoning.correct(&mut logits, d, value));
            logits
        };
        let variants = [
            logits,
            &with(&labels.named),
            &with(&self.means.concepts[..named]),
            &Reasoning { concepts: &reasoning.concepts[..named], ..reasoning }.logits(),
            &self.means.around(reasoning).logits(),
        ];
        for (tally, logits) in self.tallies.iter_mut().zip(variants) {
            tally.add(logits, &labels.targets);
        }
        if self.rows.is_multiple_of(self.auc_stride) {
            self.concepts.add(reasoning.concepts, &labels.named);
        }
        self.rows += 1;
        for ((on, known), &y) in self.positives.iter_mut().zip(&labels.targets) {
            *on += f64::from(y == 1.0);
            *known += f64::from(!y.is_nan());
        }
        self.has_concept_labels |= labels.named.iter().any(|label| !label.is_nan());
    }

    pub fn finish(self) -> Ablations {
        let [accuracy, true_concepts, named_at_mean, unsupervised_off, theta_fixed] =
            self.tallies.each_ref().map(headline);
        let shares = self.positives.iter().map(|(on, known)| on / known.max(1.0));
        let (metric, constant_guess) = match self.spec.task.multilabel {
            // The F1 of calling a label on in every row.
            true => {
                let scores = shares.filter(|&p| p > 0.0).map(|p| 2.0 * p / (1.0 + p));
                (Metric::Mf1, mean(scores).unwrap_or(0.0))
            }
            false => (Metric::Accuracy, shares.fold(0.0, f64::max)),
        };
        Ablations {
            metric,
            accuracy,
            true_concepts: self.has_concept_labels.then_some(true_concepts),
            named_at_mean: (self.spec.named() > 0).then_some(named_at_mean),
            unsupervised_off,
            theta_fixed,
            constant_guess,
            concept_auc: self.concepts.scores(|_| String::new()).concept_auc,
        }
    }
}
