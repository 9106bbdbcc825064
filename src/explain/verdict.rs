//! The rule that turns the ablations into a finding, and the words for it.

use super::ablation::{AblationTally, CLEAR_FALL};
use super::learning::{LEARNED_AUC, LearningTally};
use super::{Ablations, Finding, Learning};
use crate::inference::{Applied, Corrections, Detail, RowLabels, Rows, Selection};
use crate::metrics::{Metric, decimal, percent};
use anyhow::Result;
use serde::Serialize;

/// Limits on reliance.
const BYPASSED_BELOW: f64 = 0.1;
const WEAK_BELOW: f64 = 0.3;
/// The most of the named contributions that unlearned concepts may carry.
const MOST_UNLEARNED: f64 = 0.1;

#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    pub split: Selection,
    pub rows: usize,
    /// In the task's metric.
    #[serde(flatten)]
    pub scores: Ablations,
    /// The same in balanced accuracy, where one class has most of the rows.
    pub balanced: Option<Ablations>,
    #[serde(flatten)]
    pub learning: Learning,
    pub bypassed: bool,
    #[serde(rename = "verdict")]
    pub finding: Finding,
    pub advice: Vec<&'static str>,
}

impl Verdict {
    /// The audit without its slower parts, for a model with a bottleneck.
    pub fn on(applied: Applied, chosen: &Rows) -> Result<Self> {
        let (Applied { model, file, .. }, spec) = (applied, &applied.model.spec);
        let (mut ablations, mut labels) = (AblationTally::new(spec), RowLabels::new(file, spec));
        let mut learning = LearningTally::new(spec.named());
        let (truth, means) = (Corrections::Recorded(file, spec), applied.training_summary(chosen)?);
        let with_truth = Applied { corrections: Some(&truth), ..applied };
        with_truth.run(&chosen.scored, Detail::Ablations(&means), |row, own| {
            let labels = labels.read(row);
            ablations.add(own, labels, file.group(row));
            learning.add(own, labels);
            Ok(())
        })?;
        let ((scores, balanced), learning) = (ablations.finish(), learning.finish(model));
        let judged = balanced.as_ref().unwrap_or(&scores);
        let finding = match judged.reliance {
            _ if spec.named() == 0 => Finding::Unnamed,
            _ if most_are_unlearned(&learning) => Finding::Unlearned,
            None => Finding::Unclear,
            _ if scores.truth_hurts() || judged.truth_hurts() => Finding::Leaky,
            Some(..BYPASSED_BELOW) => Finding::Bypassed,
            _ if learning.unlearned_share > Some(MOST_UNLEARNED) => Finding::Unlearned,
            Some(..WEAK_BELOW) => Finding::Weak,
            Some(_) => Finding::Used,
        };
        Ok(Self {
            split: chosen.selection,
            rows: chosen.scored.len(),
            scores,
            balanced,
            learning,
            bypassed: matches!(finding, Finding::Bypassed | Finding::Leaky | Finding::Unlearned),
            finding,
            advice: finding.advice(spec.kind()),
        })
    }

    /// The scores that the finding rests on.
    pub fn judged(&self) -> &Ablations {
        match &self.balanced {
            Some(balanced) if self.finding != Finding::Leaky || balanced.truth_hurts() => balanced,
            _ => &self.scores,
        }
    }

    /// The figures behind the finding, as the second half of a sentence.
    pub fn evidence(&self) -> String {
        let (scores, learning) = (self.judged(), &self.learning);
        let split =
            if self.split == Selection::All { "overall".into() } else { self.split.to_string() };
        let (metric, show) = (scores.metric, |score| scores.metric.show(score));
        let (own, given) = (show(scores.accuracy), scores.true_concepts.map(show));
        match (self.finding, scores.named_at_mean) {
            (Finding::Unlearned, _) if most_are_unlearned(learning) => format!(
                "their {split} ROC-AUC is {:.2}, where chance is 0.50",
                learning.pre_activation_auc.unwrap_or_default()
            ),
            (Finding::Unlearned, _) => format!(
                "{} of the named contributions come from the {} whose {split} ROC-AUC is under {LEARNED_AUC}",
                percent(learning.unlearned_share),
                learning.unlearned_concepts.len()
            ),
            (Finding::Leaky, _) => format!(
                "{split} {metric} goes from {own} to {} when the true ones are given",
                given.unwrap_or_default()
            ),
            (Finding::Unclear, _) => format!(
                "its {split} {metric} is {own}, and a constant guess gets {}",
                show(scores.constant_guess)
            ),
            (_, Some(at_mean)) => format!(
                "{split} {metric} goes from {own} to {} without them{}",
                show(at_mean),
                given
                    .map(|score| format!(", and to {score} with the true ones"))
                    .unwrap_or_default()
            ),
            (_, None) => format!(
                "{split} {metric} goes from {own} to {} with θ fixed",
                show(scores.theta_fixed)
            ),
        }
    }

    /// The rule, and where this model stands by it.
    pub fn rule(&self) -> String {
        let [bypassed, weak, fall, unlearned] =
            [BYPASSED_BELOW, WEAK_BELOW, CLEAR_FALL, MOST_UNLEARNED].map(|share| 100.0 * share);
        let scores = self.balanced.as_ref().unwrap_or(&self.scores);
        let why_balanced = match scores.metric {
            Metric::BalancedAccuracy => {
                "One class has most of the rows, so the score is balanced accuracy. "
            }
            _ => "",
        };
        let unit =
            if scores.metric == Metric::Rmse { "% of a constant guess's error" } else { " points" };
        format!(
            "{why_balanced}Reliance is the share of the model's lead over a constant guess that it loses \
             with the named concepts at their means: here {}. Under {bypassed:.0}% they are bypassed, and \
             under {weak:.0}% weak. They leak if the true ones worsen the score by over {fall:.0}{unit} and two \
             standard errors. They are unlearned if their mean ROC-AUC is under {LEARNED_AUC} (here {}), or if \
             those under it carry over {unlearned:.0}% of the named contributions (here {}).",
            percent(scores.reliance),
            decimal(self.learning.pre_activation_auc),
            percent(self.learning.unlearned_share)
        )
    }
}

fn most_are_unlearned(learning: &Learning) -> bool {
    learning.pre_activation_auc.is_some_and(|auc| auc < LEARNED_AUC)
}
