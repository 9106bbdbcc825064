//! What an audit can find, and what to try after each finding.

use crate::model::Kind;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Finding {
    Used,
    Weak,
    Bypassed,
    /// The named units carry something besides their names, and the decision reads that.
    Leaky,
    /// The named units may carry the class, but not as the concepts that they are named for.
    Unlearned,
    Unclear,
    Unnamed,
}

/// A piece of advice, with the flag that a model must take for it to apply, if any.
type Advice = (Option<&'static str>, &'static str);

const LEAN_ON_NAMED: &[Advice] = &[
    (Some("beta"), "Raise --beta tenfold, so that θ varies less with the features."),
    (Some("erase"), "Add --erase, so that the unsupervised concepts cannot repeat the named ones."),
    (
        Some("drop-unsupervised"),
        "Raise --drop-unsupervised, so that the named concepts more often decide alone.",
    ),
    (Some("swap"), "Raise --swap, so that training leans on the concepts' labels more."),
    (
        Some("unsupervised"),
        "Lower --unsupervised or --winners, to leave less room beside the named concepts.",
    ),
    (Some("residual"), "Train without --residual, which goes around the concepts."),
    (None, "Label more concepts, if the audit's score for the true concepts alone is low."),
];

const STOP_LEAKS: &[Advice] = &[
    (
        Some("cbm-training"),
        "Train with --cbm-training independent, whose head sees only true concepts.",
    ),
    (Some("swap"), "Raise --swap, so that the model learns to take true concepts."),
    (Some("lambda"), "Raise --lambda, so that the task bends the concepts less."),
    (Some("unsupervised"), "Raise --unsupervised, so that what has no name has units of its own."),
    (Some("cbm-training"), "Train --model cbm-auc, which has units for what the names leave out."),
    (
        Some("sparsity"),
        "Train --model cbm --cbm-training independent, whose head sees only true concepts.",
    ),
    (None, "Label more concepts, if the audit's score for the true concepts alone is low."),
];

const LEARN_CONCEPTS: &[Advice] = &[
    (None, "Check that the concept labels belong to these rows, and are in the same order."),
    (Some("lambda"), "Raise --lambda, so that the concepts count for more in training."),
    (None, "Try --adapter 128 or more --epochs, or extract features in which the concepts show."),
    (None, "Pack the file without the concepts that the features cannot show."),
];

const LEARN_TASK: &[Advice] = &[
    (
        None,
        "Train --model linear, to see whether these features say anything of the labels at all.",
    ),
    (None, "Train for more --epochs, or check the labels with `engine inspect`."),
];

impl Finding {
    pub fn headline(self) -> &'static str {
        match self {
            Self::Used => "The model uses its named concepts",
            Self::Weak => "The model leans only weakly on its named concepts",
            Self::Bypassed => "The model bypasses its named concepts",
            Self::Leaky => "The named concepts leak, so their names are bypassed",
            Self::Unlearned => "Named concepts were not learned, so their names are bypassed",
            Self::Unclear => "The model has learned too little to be judged",
            Self::Unnamed => "The model has no named concepts to check",
        }
    }

    /// What to try next with a model of this kind.
    pub fn advice(self, kind: &Kind) -> Vec<&'static str> {
        let all: &[Advice] = match self {
            Self::Used => {
                &[(None, "Read some decisions with `engine explain`, or all with `engine report`.")]
            }
            Self::Unnamed => {
                &[(None, "Label some concepts, even on a few rows, and train --model cbm-auc.")]
            }
            Self::Weak | Self::Bypassed => LEAN_ON_NAMED,
            Self::Leaky => STOP_LEAKS,
            Self::Unlearned => LEARN_CONCEPTS,
            Self::Unclear => LEARN_TASK,
        };
        let suitable = all.iter().filter(|(flag, _)| flag.is_none_or(|flag| kind.takes(flag)));
        suitable.map(|(_, text)| *text).collect()
    }
}
