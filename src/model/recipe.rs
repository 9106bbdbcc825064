//! The settings that all models start from without a preset. They follow from the data's sizes
//! alone; what depends on its contents is left to the search.

use super::Problem;
use crate::settings::*;

/// A run shows the model at least so many rows, in no fewer and no more epochs than these.
pub const ROW_VISITS: usize = 64_000;
const EPOCHS: (usize, usize) = (10, 500);
const MANY_OUTPUTS: usize = 64;
const FEWEST_UNSUPERVISED: usize = 16;
/// Few winners keep explanations short, and make each unsupervised concept more distinct.
const FEW_WINNERS: usize = 36;
/// Below this share of rows on a concept's rarer side, its labels are scarce.
const SCARCE_LABELS: f64 = 0.05;

pub(super) fn recipe(
    flags: &Flags,
    named: usize,
    unsupervised: Option<usize>,
    problem: &Problem,
) -> Settings {
    let (outputs, (questions, _)) = (problem.task.outputs, problem.task.questions());
    // A sure answer needs a logit this far above the others', and its loss starts this high.
    let surprise = (outputs as f64).ln();
    // Each question needs a concept of its own, but classes need only enough to differ in.
    let concepts = outputs.min((32.0 * surprise) as usize).max(questions);
    let unsupervised =
        unsupervised.unwrap_or(concepts.saturating_sub(named).max(FEWEST_UNSUPERVISED));
    // A batch should meet a good part of the classes.
    let has_many_outputs = outputs > MANY_OUTPUTS;
    let batch_size = if has_many_outputs { 128 } else { 64 };
    // Behind a blank θ, the weight decay could empty an adapter before any gradient reached it.
    let blank_theta = flags.blank_theta.unwrap_or(flags.adapter.is_none_or(|width| width == 0));
    // With many outputs θ is much of a step's work, and a narrow one has little to learn while
    // labels shape the concepts.
    let can_wait = has_many_outputs && named > 0 && blank_theta && flags.theta_hidden.is_none();
    // A pruned model needs time to mend.
    let visits = ROW_VISITS * if flags.concepts_per_class.is_some_and(|n| n > 0) { 2 } else { 1 };
    // The concept loss is a sum, whose parts pull in unrelated directions. Under --erase the named
    // concepts must also carry whatever goes along with them, which a lighter weight leaves room for.
    let lambda = f64::max(4.0 / named as f64, 1.0 / (named as f64).sqrt()).min(1.0);
    let lambda = lambda * if flags.erase == Some(true) { 0.4 } else { 1.0 };
    Settings {
        named,
        unsupervised,
        winners: (3 * unsupervised).div_ceil(4).min(FEW_WINNERS).max(unsupervised / 2),
        nonnegative: true,
        // Clamping leaves a scarce concept at exactly 0 in nearly every row, which ranks nothing.
        concept_loss: if problem.concept_support < SCARCE_LABELS {
            ConceptLoss::Bce
        } else {
            ConceptLoss::Mse
        },
        clamp: true,
        categorical: true,
        theta_hidden: Widths(vec![1]),
        blank_theta,
        steady_theta: if can_wait { 0.8 } else { 0.0 },
        discriminator_hidden: 16,
        // The task's loss is a mean over its questions, and all else is balanced against a sum.
        task_weight: questions as f64,
        alpha: 0.05,
        // The stability loss is a norm over the outputs.
        beta: two_digits(1.4 / (outputs as f64).sqrt()),
        lambda: two_digits(lambda),
        weigh_known: true,
        stability: Stability::Probes(1),
        normalize: true,
        swap: 0.2,
        drop_unsupervised: if named > 0 { 0.3 } else { 0.0 },
        label_smoothing: two_digits(0.02 * surprise),
        logit_gain: two_digits((0.4 * surprise).max(1.0)),
        base_rates: true,
        lr: 0.01,
        weight_decay: decay_for(7.0, problem),
        free_biases: true,
        schedule: Schedule::Cosine,
        batch_size,
        epochs: epochs_for(visits, problem),
        // Accuracy levels off early, so the best epoch is often one that does not listen yet.
        keep: Keep::Last,
        ..Settings::default()
    }
}

pub fn epochs_for(row_visits: usize, problem: &Problem) -> usize {
    row_visits.div_ceil(problem.train_rows).clamp(EPOCHS.0, EPOCHS.1)
}

/// The weight decay of a penalty that is `strength` against the summed loss of all training rows.
/// It stops growing at a few hundred rows, where it would leave nothing of the weights.
pub fn decay_for(strength: f64, problem: &Problem) -> f64 {
    two_digits(strength / problem.train_rows.max(400) as f64)
}

/// So that a run's settings are easy to read and to type again.
pub fn two_digits(number: f64) -> f64 {
    format!("{number:.1e}").parse().expect("it was a number")
}
