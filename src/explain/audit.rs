//! Every check of whether the named concepts matter, in one pass over the rows.

use super::ablation::AblationTally;
use super::curves::CurveTally;
use super::{Curve, Profiles, UnsupervisedConcept, Verdict};
use crate::data::Dataset;
use crate::inference::{Reasoner, RowLabels, Rows, Selection};
use crate::model::Spec;
use anyhow::Result;
use serde::Serialize;

/// A fall in the score that is too large to pass for noise.
const CLEAR_FALL: f64 = 0.02;
const FEW_ROWS: usize = 100;

#[derive(Clone, Debug, Serialize)]
pub struct Audit {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub notes: Vec<String>,
    /// Empty without concept labels.
    pub interventions: Vec<Curve>,
    /// The unsupervised concepts that are 0 on every training row.
    pub dead_units: Vec<String>,
    pub unsupervised: Vec<UnsupervisedConcept>,
}

impl Audit {
    pub fn run(reasoner: &mut Reasoner, chosen: &Rows) -> Result<Self> {
        let (model, file, spec) = (reasoner.model, reasoner.file, &reasoner.model.spec);
        let (split, rows, training) = (chosen.selection, &chosen.scored, &chosen.training);
        let means = reasoner.means(if training.is_empty() { rows } else { training })?;

        let mut ablations = AblationTally::new(spec, &means, rows.len());
        let can_correct = spec.named() > 0 && file.named() > 0;
        let mut curves = if can_correct { CurveTally::all(model) } else { vec![] };
        let (mut profiles, mut labels) = (Profiles::new(reasoner), RowLabels::new(file, spec));
        reasoner.run(rows, |row, reasoning| {
            let (logits, labels) = (reasoning.logits(), labels.read(row));
            ablations.add(reasoning, &logits, labels);
            curves.iter_mut().for_each(|curves| curves.add(row, reasoning, &logits, labels));
            profiles.add(reasoning, &logits, labels);
            profiles.offer(row, reasoning);
            Ok(())
        })?;

        file.check_unchanged()?;
        let verdict = Verdict::new(split, rows.len(), ablations.finish());
        let corrected = verdict.scores.true_concepts;
        let rests_on_context = verdict.scores.theta_fixed < verdict.scores.accuracy - CLEAR_FALL;
        let has_theta = spec.kind().takes("beta");
        let notes = [
            (
                corrected.is_some() && labels_follow_class(file, spec, rows),
                "The concept labels are constant within each class, so the true ones nearly give the class \
                 away. The corrections show that the model listens, not what a person could achieve.",
            ),
            (
                corrected.is_some_and(|score| score < verdict.scores.accuracy - CLEAR_FALL),
                "True concepts lower the score: the model reads more into the concepts' values than their \
                 names say, so corrections can mislead it. A higher --swap trains it to take them.",
            ),
            (
                rests_on_context && !has_theta,
                "The score falls when all but the concepts' values is held at its mean, so part of each \
                 decision comes from the features by a way that no concept's name explains.",
            ),
            (
                rests_on_context && has_theta,
                "The score falls with θ fixed, so part of each decision is in the relevances, which no \
                 concept explains. A higher --beta moves it into the concepts, at some cost in score.",
            ),
            (
                spec.named() > 0 && corrected.is_none(),
                "These rows have no concept labels, so nothing checks that the concepts mean what their \
                 names say, and no corrections are tried.",
            ),
            (
                training.is_empty(),
                "The file has no training rows, so the means are of the audited ones.",
            ),
            (split == Selection::Train, "These are training rows, which flatter every score."),
            (rows.len() < FEW_ROWS, "With so few rows, the scores and the verdict are rough."),
        ];
        let unsupervised = profiles.unsupervised(&means);
        let dead = unsupervised.iter().filter(|unit| unit.active == 0.0);
        Ok(Self {
            verdict,
            notes: notes.iter().filter(|note| note.0).map(|note| note.1.into()).collect(),
            interventions: corrected
                .iter()
                .flat_map(|_| &curves)
                .flat_map(CurveTally::curves)
                .collect(),
            dead_units: dead.map(|unit| unit.concept.clone()).collect(),
            unsupervised,
        })
    }
}

/// Whether no two rows of a class disagree on a concept, and some could have.
fn labels_follow_class(file: &Dataset, spec: &Spec, rows: &[usize]) -> bool {
    let mut labels = RowLabels::new(file, spec);
    let (mut seen, mut compared) = (vec![f32::NAN; spec.outputs() * spec.named()], false);
    for &row in rows {
        let Some(class) = file.label(row) else { return false };
        let pairs = seen[class * spec.named()..].iter_mut().zip(&labels.read(row).named);
        for (first, &label) in pairs.filter(|(_, label)| !label.is_nan()) {
            if !first.is_nan() && *first != label {
                return false;
            }
            compared |= *first == label;
            *first = label;
        }
    }
    compared
}
