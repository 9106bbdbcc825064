//! The rule that turns the ablations into a finding, and the words for it.

use super::Ablations;
use super::ablation::AblationTally;
use crate::data::Dataset;
use crate::inference::{Reasoner, RowLabels, Rows, Selection};
use crate::metrics::percent;
use crate::model::{Model, Network};
use crate::plan::Device;
use anyhow::Result;
use serde::Serialize;

/// Below this ROC-AUC, the named concepts do not follow their labels.
const LEARNED_AUC: f64 = 0.6;
/// The least share of a constant guess's errors that a model must avoid to be judged at all.
const LEAST_SKILL: f64 = 0.05;
const BYPASSED_BELOW: f64 = 0.1;
const WEAK_BELOW: f64 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Finding {
    Used,
    Weak,
    Bypassed,
    /// The named units may carry the class, but not as the concepts that they are named for.
    Unlearned,
    Unclear,
    Unnamed,
}

impl Finding {
    pub fn headline(self) -> &'static str {
        match self {
            Self::Used => "The model uses its named concepts",
            Self::Weak => "The model leans only weakly on its named concepts",
            Self::Bypassed => "The model bypasses its named concepts",
            Self::Unlearned => "The named concepts are bypassed, as they were not learned",
            Self::Unclear => "The model has learned too little to be judged",
            Self::Unnamed => "The model has no named concepts to check",
        }
    }

    pub fn advice(self) -> &'static [&'static str] {
        match self {
            Self::Used | Self::Unnamed => &[],
            Self::Weak | Self::Bypassed => &[
                "Raise --beta tenfold, so that θ varies less with the features.",
                "Raise --drop-unsupervised or --swap, so that training leans on the named concepts more.",
                "Lower --unsupervised or --winners, to leave less room beside the named concepts.",
                "Train --model cbm, which has no way around, to see what these concepts can score.",
            ],
            Self::Unlearned => &[
                "Check that the concept labels belong to these rows, and are in the same order.",
                "Raise --lambda or --epochs, or extract features in which the concepts show.",
            ],
            Self::Unclear => {
                &["Train for more --epochs, or check the labels with `engine inspect`."]
            }
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    pub split: Selection,
    pub rows: usize,
    #[serde(flatten)]
    pub scores: Ablations,
    /// The share of the lead over a constant guess that is lost with the named concepts at their means.
    pub reliance: Option<f64>,
    pub bypassed: bool,
    #[serde(rename = "verdict")]
    pub finding: Finding,
}

impl Verdict {
    pub fn new(split: Selection, rows: usize, scores: Ablations) -> Self {
        let lead = scores.accuracy - scores.constant_guess;
        let reliance = (scores.named_at_mean)
            .filter(|_| lead > LEAST_SKILL * (1.0 - scores.constant_guess))
            .map(|at_mean| ((scores.accuracy - at_mean) / lead).clamp(0.0, 1.0));
        let finding = match reliance {
            _ if scores.named_at_mean.is_none() => Finding::Unnamed,
            _ if scores.concept_auc.is_some_and(|auc| auc < LEARNED_AUC) => Finding::Unlearned,
            None => Finding::Unclear,
            Some(..BYPASSED_BELOW) => Finding::Bypassed,
            Some(..WEAK_BELOW) => Finding::Weak,
            Some(_) => Finding::Used,
        };
        let bypassed = matches!(finding, Finding::Bypassed | Finding::Unlearned);
        Self { split, rows, scores, reliance, bypassed, finding }
    }

    /// The audit without its curves, for the training data. `None` for a model without a bottleneck.
    pub fn on(
        chosen: &Rows,
        model: &Model,
        device: &dyn Device,
        file: &Dataset,
    ) -> Result<Option<Self>> {
        if !Network::new(&model.spec).has_bottleneck() {
            return Ok(None);
        }
        let (split, rows) = (chosen.selection, &chosen.scored);
        let mut reasoner = Reasoner::new(model, device, file)?;
        let means = reasoner.means(&chosen.training)?;
        let mut tally = AblationTally::new(&model.spec, &means, rows.len());
        let mut labels = RowLabels::new(file, &model.spec);
        reasoner.run(rows, |row, reasoning| {
            tally.add(reasoning, &reasoning.logits(), labels.read(row));
            Ok(())
        })?;
        Ok(Some(Self::new(split, rows.len(), tally.finish())))
    }

    /// The figures behind the finding, as the second half of a sentence.
    pub fn evidence(&self) -> String {
        let metric = self.scores.metric;
        let split =
            if self.split == Selection::All { "overall".into() } else { self.split.to_string() };
        let show = |score| metric.show(score);
        let own = show(self.scores.accuracy);
        match (self.finding, self.scores.named_at_mean, self.scores.concept_auc) {
            (Finding::Unlearned, _, Some(auc)) => {
                format!("their {split} ROC-AUC is {auc:.2}, where chance is 0.50")
            }
            (Finding::Unclear, ..) => format!(
                "its {split} {metric} is {own}, and a constant guess gets {}",
                show(self.scores.constant_guess)
            ),
            (_, Some(at_mean), _) => {
                let given = self.scores.true_concepts.map(show);
                let given = given.map(|score| format!(", and to {score} with the true ones"));
                format!(
                    "{split} {metric} goes from {own} to {} without them{}",
                    show(at_mean),
                    given.unwrap_or_default()
                )
            }
            (_, None, _) => format!(
                "{split} {metric} goes from {own} to {} with θ fixed",
                show(self.scores.theta_fixed)
            ),
        }
    }

    /// The rule, and where this model stands by it.
    pub fn rule(&self) -> String {
        let (bypassed, weak) = (100.0 * BYPASSED_BELOW, 100.0 * WEAK_BELOW);
        format!(
            "Reliance is the share of the model's lead over a constant guess that it loses with the \
             named concepts at their means: here {}. Under {bypassed:.0}% they are bypassed, and under \
             {weak:.0}% weak. They also count as bypassed if their ROC-AUC is under {LEARNED_AUC}: here {}.",
            percent(self.reliance),
            crate::metrics::decimal(self.scores.concept_auc)
        )
    }
}
