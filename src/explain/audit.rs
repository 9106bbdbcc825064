//! Every check of whether the named concepts matter, in one pass over the rows.

use super::ablation::CLEAR_FALL;
use super::curves::CurveTally;
use super::{Curve, Finding, Profiles, UnsupervisedConcept, Verdict};
use crate::data::Dataset;
use crate::inference::{Applied, Detail, RowLabels, Rows, Selection};
use crate::metrics::{Leakage, LeakageTally, Metric};
use crate::model::Spec;
use crate::task::AnswerTally;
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
    /// Whether the concept labels are constant within each class.
    #[serde(skip)]
    pub labels_follow_class: bool,
    /// Empty without concept labels.
    pub interventions: Vec<Curve>,
    /// The unsupervised concepts that are 0 on every training row.
    pub dead_units: Vec<String>,
    pub unsupervised: Vec<UnsupervisedConcept>,
}

impl Audit {
    pub fn run(applied: Applied, chosen: &Rows) -> Result<Self> {
        let (Applied { model, file, .. }, spec) = (applied.explainable()?, &applied.model.spec);
        let (split, rows, task) = (chosen.selection, &chosen.scored, &spec.task);
        let (training, verdict) =
            (applied.training_summary(chosen)?, Verdict::on(applied, chosen)?);
        let corrected = verdict.scores.true_concepts;

        let labelled = if file.named() > 0 { spec.named() } else { 0 };
        let mut curves = if labelled > 0 { CurveTally::all(model, &training) } else { vec![] };
        let mut leakage = LeakageTally::new(task.questions(), labelled);
        let (mut profiles, mut labels) = (Profiles::new(applied), RowLabels::new(file, spec));
        let mut alone =
            corrected.and(training.head.as_ref()).map(|head| (head, AnswerTally::new(task)));
        applied.run(rows, Detail::Reasons, |row, reasoning| {
            let (labels, hash) = (labels.read(row), file.row_hash(row));
            curves.iter_mut().for_each(|curves| curves.add(hash, reasoning, labels));
            leakage.add(
                reasoning.concepts,
                &labels.named[..labelled],
                &task.options(&labels.targets),
            );
            profiles.add(reasoning, row, labels);
            profiles.offer(row, reasoning);
            alone
                .iter_mut()
                .for_each(|(head, tally)| tally.add(&head.apply(&labels.named), &labels.targets));
            Ok(())
        })?;
        let alone = alone.map(|(_, tally)| tally);

        let judged = verdict.judged();
        let rests_on_context = judged.fall_to(judged.theta_fixed) > CLEAR_FALL;
        let has_theta = spec.kind().takes("beta");
        let labels_follow_class = corrected.is_some() && labels_follow_class(file, spec, rows);
        let notes = [
            (
                labels_follow_class,
                "The concept labels are constant within each class, so the true ones nearly give the class \
                 away. The corrections show that the model listens, not what a person could achieve.",
            ),
            (
                verdict.finding != Finding::Leaky
                    && judged.true_concepts.is_some_and(|score| judged.fall_to(score) > CLEAR_FALL),
                "True concepts worsen the score: the model may read more into the concepts' values than \
                 their names say, so corrections can mislead it.",
            ),
            (
                rests_on_context && !has_theta,
                "The score worsens when all but the concepts' values is held at its mean, so part of each \
                 decision comes from the features by a way that no concept's name explains.",
            ),
            (
                rests_on_context && has_theta,
                "The score worsens with θ fixed, so part of each decision is in the relevances, which no \
                 concept explains. A higher --beta moves it into the concepts, at some cost in score.",
            ),
            (
                spec.named() > 0 && corrected.is_none(),
                "These rows have no concept labels, so nothing checks that the concepts mean what their \
                 names say, and no corrections are tried.",
            ),
            (
                model.provenance.training.is_none() && chosen.training.is_empty(),
                "The model holds no summary of its training rows, so the means are of the audited \
                 ones, and no head is fitted to the true concepts. Training it again adds one.",
            ),
            (split == Selection::Train, "These are training rows, which flatter every score."),
            (rows.len() < FEW_ROWS, "With so few rows, the scores and the verdict are rough."),
        ];
        let notes = notes.iter().filter(|note| note.0).map(|note| note.1.into());
        let descriptions = applied.describe(rows)?.unwrap_or(training.descriptions.clone());
        let unsupervised = profiles.unsupervised(&training.active, descriptions);
        let dead = unsupervised.iter().filter(|unit| unit.active == 0.0);
        Ok(Self {
            true_concepts_only: alone.as_ref().map(|tally| tally.score(task.metric())),
            true_concepts_only_balanced: (alone.as_ref().filter(|_| verdict.balanced.is_some()))
                .map(|tally| tally.score(Metric::BalancedAccuracy)),
            leakage: leakage.scores(),
            verdict,
            labels_follow_class,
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

fn model_labelled(file: &Dataset) -> Option<String> {
    let model = crate::writing::text::printable(&file.concepts_labelled_by()?);
    Some(format!(
        "The concepts are model-labelled, by {model}. The \"true\" concepts here are that model's \
         opinion, so no score shows that a concept means its name, or what a person's correction would do."
    ))
}

/// Whether no two rows of a class disagree on a concept, and some could have.
fn labels_follow_class(file: &Dataset, spec: &Spec, rows: &[usize]) -> bool {
    let mut labels = RowLabels::new(file, spec);
    let (mut seen, mut compared) = (vec![f32::NAN; spec.task.classes * spec.named()], false);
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
