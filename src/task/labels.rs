//! Several labels, each on or off by a sigmoid of its own.

use super::calibration::{Case, fit_freely, fit_line};
use super::{AnswerScores, AnswerTally, ByName, ClaimTally, Decision, Kind, Line, Needs, Outcomes};
use crate::graph::Function;
use crate::metrics::{Counts, Metric, TaskScores};

/// How far one label's scale is expected to stray from that of all, relative to it.
const SCALE_SPREAD: f64 = 0.3;

pub(super) const KIND: Kind = Kind {
    words: ["label", "labels"],
    metric: Metric::Mf1,
    questions: |outputs| (outputs, 2),
    options: <[f32]>::to_vec,

    loss: |logits, targets| logits.cross_entropy(targets) * (1.0 / logits.cols() as f64),
    log_loss,
    base_rates: |shares| shares,
    weigh: |rarity, targets, out| {
        (0..).zip(out).for_each(|(label, out)| *out = rarity.weight(label, targets[label]));
    },
    needs,
    calibrate,

    link: |logits| logits.apply(Function::Sigmoid),
    probabilities: |logits| logits.iter().map(|&logit| sigmoid(logit)).collect(),
    logits_for: |probabilities| probabilities.iter().map(|p| p.ln() - (1.0 - p).ln()).collect(),
    idle_part: |_| 0.0,
    chosen: |logits| (0..logits.len()).filter(|&label| logits[label] > 0.0).collect(),
    stated: |logits| 0..logits.len(),
    headings: |names| {
        let confidences = names.iter().map(|name| format!("confidence:{name}"));
        ["labels".into()].into_iter().chain(confidences).collect()
    },
    decision: |answer, names| Decision::Labels {
        labels: answer.names(names),
        confidence: ByName(names, &answer.probabilities),
    },

    count: |tally, logits, targets| {
        tally.counts.add(known(logits, targets).map(|(label, f, on)| (label, f > 0.0, on)));
    },
    score,
    claim,
    ranked: |labels| labels,
};

fn needs(outputs: usize, many: bool) -> Needs {
    // One of a few labels is often on for several unlike kinds of row, which only a free θ can unite.
    let (theta, beta) = if many { (1, 1.4) } else { (64, 0.03) };
    Needs {
        // Labels are on independently of each other, so each needs a concept of its own.
        concepts: outputs,
        least_winners: 0.5,
        theta,
        alpha: 0.5,
        beta,
        decay: 2.5,
        // A free θ would take over from the dropped concepts.
        drop_unsupervised: 0.15,
        is_crowded: false,
    }
}

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// Each label that is known, with its logit and whether it is on.
fn known(logits: &[f32], targets: &[f32]) -> impl Iterator<Item = (usize, f32, bool)> {
    let pairs = logits.iter().zip(targets).enumerate();
    pairs.filter(|(_, (_, y))| !y.is_nan()).map(|(label, (&f, &y))| (label, f, y > 0.5))
}

fn log_loss(logits: &mut [f64], known: &[f32]) -> f64 {
    let of_label = |(logit, &known): (&mut f64, &f32)| {
        let loss = softplus(*logit);
        *logit = (*logit - loss).exp();
        f64::from(known) * loss
    };
    logits.iter_mut().zip(known).map(of_label).sum()
}

/// One line for all labels, and then for each label one that stays near it.
fn calibrate(outcomes: &Outcomes) -> Vec<Line> {
    let cases_of = |label: usize| -> Vec<Case> {
        let case = |(f, y): (&[f32], &[f32])| Case {
            logit: f[label],
            target: y[label],
            weight: outcomes.rarity.weight(label, y[label]),
        };
        outcomes.rows().filter(|(_, y)| !y[label].is_nan()).map(case).collect()
    };
    let (labels, shift_spread) = (0..outcomes.outputs, outcomes.shift_spread(0..outcomes.outputs));
    let shared = fit_freely(labels.clone().flat_map(cases_of).collect(), shift_spread);
    let own_line = |label: usize| match outcomes.shows_both_sides(label..label + 1) {
        true => fit_line(&cases_of(label), shared, [SCALE_SPREAD * shared.scale, shift_spread]),
        false => shared,
    };
    labels.map(own_line).collect()
}

fn score(tally: &AnswerTally) -> AnswerScores {
    let always_on = |label: Counts| {
        let guess = Counts { predicted: label.known, hits: label.actual, ..label };
        guess.f1().filter(|_| label.actual > 0)
    };
    let counts = &tally.counts;
    AnswerScores {
        own: TaskScores::Multi {
            mf1: counts.mean_of(Counts::f1),
            f1_all: counts.mean_f1_by_row(),
            f1: counts.f1_by_label(),
        },
        constant_guess: counts.mean_of(always_on),
        // Each label is a task of two classes.
        balanced_accuracy: counts.mean_of(Counts::balanced_accuracy),
        balanced_guess: None,
    }
}

fn claim(tally: &mut ClaimTally, logits: &[f32], targets: &[f32]) {
    for (label, logit, is_on) in known(logits, targets) {
        tally.losses.push(softplus(f64::from(if is_on { -logit } else { logit })));
        tally.claim(sigmoid(logit), is_on, logit > 0.0);
        tally.rankings[label].add(sigmoid(logit), is_on);
    }
}
