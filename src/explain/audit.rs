//! Every check of whether the named concepts matter, in one pass over the rows.

use super::ablation::CLEAR_FALL;
use super::curves::CurveTally;
use super::{Curve, Finding, Metric, Profiles, UnsupervisedConcept, Verdict};
use crate::data::Dataset;
use crate::inference::{Reasoner, RowLabels, Rows, Selection};
use crate::metrics::{Leakage, LeakageTally, LogisticFit, TaskTally};
use crate::model::Spec;
use anyhow::Result;
use serde::Serialize;

const FEW_ROWS: usize = 100;

#[derive(Clone, Debug, Serialize)]
pub struct Audit {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The score of a linear head on the true concepts alone, fitted to the training rows.
    pub true_concepts_only: Option<f64>,
    /// Its balanced accuracy, where the verdict has such scores.
    pub true_concepts_only_balanced: Option<f64>,
    #[serde(flatten)]
    pub leakage: Leakage,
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

        let labelled = if file.named() > 0 { spec.named() } else { 0 };
        let mut curves = if labelled > 0 { CurveTally::all(model) } else { vec![] };
        let (mut profiles, mut leakage) =
            (Profiles::new(reasoner), LeakageTally::new(spec.task, labelled));
        let verdict = Verdict::reach(chosen, model, reasoner.device, file, &means)?;
        let mut labels = RowLabels::new(file, spec);
        reasoner.run(rows, |row, reasoning| {
            let (logits, labels) = (&reasoning.logits(), labels.read(row));
            curves.iter_mut().for_each(|curves| curves.add(row, reasoning, logits, labels));
            leakage.add(reasoning.concepts, &labels.named[..labelled], &labels.targets);
            profiles.add(reasoning, logits, labels);
            profiles.offer(row, reasoning);
            Ok(())
        })?;
        let corrected = verdict.scores.true_concepts;
        let alone = corrected.and_then(|_| score_true_concepts_alone(file, spec, chosen));
        file.check_unchanged()?;

        let judged = verdict.judged();
        let rests_on_context = judged.theta_fixed < judged.accuracy - CLEAR_FALL;
        let has_theta = spec.kind().takes("beta");
        let notes = [
            (
                corrected.is_some() && labels_follow_class(file, spec, rows),
                "The concept labels are constant within each class, so the true ones nearly give the class \
                 away. The corrections show that the model listens, not what a person could achieve.",
            ),
            (
                verdict.finding != Finding::Leaky
                    && judged
                        .true_concepts
                        .is_some_and(|score| score < judged.accuracy - CLEAR_FALL),
                "True concepts lower the score: the model may read more into the concepts' values than \
                 their names say, so corrections can mislead it.",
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
        let notes = notes.iter().filter(|note| note.0).map(|note| note.1.into());
        let unsupervised = profiles.unsupervised(&means);
        let dead = unsupervised.iter().filter(|unit| unit.active == 0.0);
        Ok(Self {
            true_concepts_only: alone.as_ref().map(|tally| verdict.scores.metric.of(tally)),
            true_concepts_only_balanced: (alone.as_ref().filter(|_| verdict.balanced.is_some()))
                .map(|tally| Metric::BalancedAccuracy.of(tally)),
            leakage: leakage.scores(),
            verdict,
            notes: model_labelled(file).into_iter().chain(notes).collect(),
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

/// `None` if no training row has both a concept label and a target.
fn score_true_concepts_alone(file: &Dataset, spec: &Spec, chosen: &Rows) -> Option<TaskTally> {
    let (mut labels, mut fit) = (RowLabels::new(file, spec), LogisticFit::new(spec.task));
    for &row in &chosen.training {
        let labels = labels.read(row);
        fit.add(&labels.named, &labels.targets);
    }
    let (head, mut tally) = (fit.solve()?, TaskTally::new(spec.task));
    for &row in &chosen.scored {
        let labels = labels.read(row);
        tally.add(&head.logits(&labels.named), &labels.targets);
    }
    Some(tally)
}

fn model_labelled(file: &Dataset) -> Option<String> {
    let model = crate::text::printable(&file.concepts_labelled_by()?);
    Some(format!(
        "The concepts are model-labelled, by {model}. The \"true\" concepts here are that model's \
         opinion, so no score shows that a concept means its name, or what a person's correction would do."
    ))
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
