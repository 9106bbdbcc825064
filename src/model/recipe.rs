//! The settings that all models share without a preset. They follow from the data's shape, and
//! docs/results.md measures each choice.

use super::Problem;
use crate::settings::*;
use crate::task::Needs;

/// Beyond this many outputs, θ's last layer is most of the work, and θ ends up constant anyway.
const MANY_OUTPUTS: usize = 32;
const WIDE_FEATURES: usize = 512;
const FEWEST_UNSUPERVISED: usize = 16;
const MOST_WINNERS: usize = 36;
/// Below this share of rows on a concept's rarer side, its labels are scarce.
const SCARCE_LABELS: f64 = 0.05;

impl Problem {
    pub(super) fn is_wide(&self) -> bool {
        self.features > WIDE_FEATURES
    }

    pub(super) fn has_many_outputs(&self) -> bool {
        self.task.outputs > MANY_OUTPUTS
    }

    pub(super) fn needs(&self) -> Needs {
        self.task.needs(self.has_many_outputs())
    }
}

pub(super) fn recipe(
    flags: &Flags,
    named: usize,
    unsupervised: Option<usize>,
    problem: &Problem,
) -> Settings {
    let (outputs, needs) = (problem.task.outputs, problem.needs());
    let (many, prunes) =
        (problem.has_many_outputs(), flags.concepts_per_class.is_some_and(|n| n > 0));
    let unsupervised =
        unsupervised.unwrap_or(needs.concepts.saturating_sub(named).max(FEWEST_UNSUPERVISED));
    let batch_size = if many && problem.train_rows >= 2000 { 128 } else { 64 };
    let many_classes = needs.is_crowded;
    // Wide features go on gaining for longer. A pruned model needs time to mend, but the longer it
    // trains the more of its concepts it keeps on, and with wide features that comes sooner.
    let steps = match (prunes, problem.is_wide()) {
        _ if !(many_classes && batch_size == 128) => 1500,
        (false, false) => 450,
        (false, true) => 570,
        (true, false) => 1200,
        (true, true) => 900,
    };
    // Pruning at a lower rate keeps more concepts that are mostly off, and so shorter explanations.
    let (lr, logit_gain, label_smoothing) = match (many, many_classes, prunes) {
        (_, true, true) => (0.005, 3.0, 0.1),
        (_, true, false) => (0.01, 2.0, 0.2),
        (true, false, _) => (0.01, 2.0, 0.05),
        (false, false, _) => (0.005, 1.0, 0.05),
    };
    // Few winners make each unsupervised concept more distinct. They can be few only where the
    // named concepts do much of the work.
    let least = if 8 * named < unsupervised { 0.5 } else { needs.least_winners };
    let winners = (3 * unsupervised).div_ceil(4).min(MOST_WINNERS);
    let winners = winners.max((least * unsupervised as f64) as usize);
    // The concept loss is a sum over the concepts. The task loss of many classes pulls harder on
    // them, so there they get more weight, but not with wide features, where that costs accuracy.
    let lambda = match many_classes && !prunes && !problem.is_wide() {
        true => 1.3 / (named as f64).sqrt(),
        false => 4.0 / named as f64,
    };
    // Under --erase the named concepts must also carry whatever goes along with them, which a
    // lighter weight leaves room for.
    let lambda = lambda.clamp(0.07, 1.0) * if flags.erase == Some(true) { 0.4 } else { 1.0 };
    Settings {
        named,
        unsupervised,
        winners,
        nonnegative: true,
        // Clamping leaves a scarce concept at exactly 0 in nearly every row, which ranks nothing.
        concept_loss: if problem.concept_support < SCARCE_LABELS {
            ConceptLoss::Bce
        } else {
            ConceptLoss::Mse
        },
        clamp: true,
        categorical: true,
        theta_hidden: Widths(vec![needs.theta]),
        blank_theta: true,
        discriminator_hidden: 16,
        // The task's loss is a mean over its questions, and all else is balanced against a sum.
        task_weight: problem.task.questions().0 as f64,
        alpha: needs.alpha,
        // The stability loss is a norm over the outputs.
        beta: two_digits(needs.beta / (outputs as f64).sqrt()),
        lambda: two_digits(lambda),
        weigh_known: true,
        stability: Stability::Probes(1),
        normalize: true,
        swap: if many_classes { 0.15 } else { 0.2 },
        drop_unsupervised: if named > 0 { needs.drop_unsupervised } else { 0.0 },
        label_smoothing,
        logit_gain,
        base_rates: true,
        lr,
        weight_decay: decay_for(needs.decay, problem),
        schedule: Schedule::Cosine,
        batch_size,
        epochs: epochs_for(steps, flags.batch_size.unwrap_or(batch_size), problem),
        // Accuracy levels off early, so the best epoch is often one that does not listen yet.
        keep: Keep::Last,
        ..Settings::default()
    }
}

fn epochs_for(steps: usize, batch_size: usize, problem: &Problem) -> usize {
    steps.div_ceil(problem.train_rows.div_ceil(batch_size)).clamp(10, 500)
}

/// The weight decay of a penalty that is `strength` against the summed loss of all training rows.
/// It stops growing at a few hundred rows, where it would leave nothing of the weights.
pub(super) fn decay_for(strength: f64, problem: &Problem) -> f64 {
    two_digits(strength / problem.train_rows.max(400) as f64)
}

/// So that a run's settings are easy to read and to type again.
pub fn two_digits(number: f64) -> f64 {
    format!("{number:.1e}").parse().expect("it was a number")
}
