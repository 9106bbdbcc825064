//! One class for each row, by a softmax. Its targets are one-hot, or all 0 for a class that the
//! model does not know, which no answer gets right.

use super::calibration::{NEWTON_STEPS, SCALES};
use super::{AnswerScores, AnswerTally, ClaimTally, Decision, Kind, Line, Needs, Outcomes, Rarity};
use crate::graph::Function;
use crate::host::vectors::sum;
use crate::metrics::{Counts, LOPSIDED, Metric, TaskScores, argmax, ratio};

pub(super) const KIND: Kind = Kind {
    words: ["class", "classes"],
    metric: Metric::Accuracy,
    questions: |outputs| (1, outputs),
    options: |targets| vec![class_of(targets).map_or(f32::NAN, |class| class as f32)],

    loss: |logits, targets| logits.log_sum_exp() - (logits * targets).row_sums(),
    log_loss,
    base_rates: |shares| {
        let total: f32 = shares.iter().sum();
        shares.iter().map(|share| share / total).collect()
    },
    weigh: |rarity, targets, out| out[0] = row_weight(rarity, targets),
    needs,
    calibrate: |outcomes| vec![Line { scale: temperature(outcomes), shift: 0.0 }; outcomes.outputs],

    link: |logits| (logits - logits.log_sum_exp()).apply(Function::Exp),
    probabilities: softmax,
    logits_for: |probabilities| {
        let centre = probabilities.iter().map(|p| p.ln()).sum::<f32>() / probabilities.len() as f32;
        probabilities.iter().map(|p| p.ln() - centre).collect()
    },
    // What is added to every class alike means nothing to a softmax.
    idle_part: |added| sum(added) / added.len().max(1) as f32,
    chosen: |logits| vec![argmax(logits)],
    stated: |logits| argmax(logits)..argmax(logits) + 1,
    headings: |_| vec!["class".into(), "confidence".into()],
    decision: |answer, names| Decision::Class {
        class: &names[answer.best],
        class_index: answer.best,
        confidence: answer.probabilities[answer.best],
    },

    count,
    score,
    claim,
    ranked: |classes| classes,
};

fn class_of(targets: &[f32]) -> Option<usize> {
    targets.iter().position(|&y| y == 1.0)
}

pub(super) fn row_weight(rarity: &Rarity, targets: &[f32]) -> f32 {
    class_of(targets).map_or(0.0, |class| rarity.weight(class, 1.0))
}

fn needs(outputs: usize, many: bool) -> Needs {
    Needs {
        // Many classes can be told apart by fewer concepts than there are classes.
        concepts: outputs.min((155 * outputs).isqrt()),
        least_winners: 0.0,
        theta: if many { 1 } else { 8 },
        // A rare class has a small task loss, which a strong discriminator would drown.
        alpha: 0.1,
        beta: 1.4,
        decay: 7.0,
        drop_unsupervised: 0.3,
        is_crowded: many,
    }
}

fn softmax(logits: &[f32]) -> Vec<f32> {
    let largest = logits[argmax(logits)];
    let mut odds: Vec<_> = logits.iter().map(|logit| (logit - largest).exp()).collect();
    let total: f32 = odds.iter().sum();
    odds.iter_mut().for_each(|odds| *odds /= total);
    odds
}

fn log_loss(logits: &mut [f64], known: &[f32]) -> f64 {
    let largest = logits.iter().copied().fold(f64::MIN, f64::max);
    logits.iter_mut().for_each(|logit| *logit = (*logit - largest).exp());
    let total: f64 = logits.iter().sum();
    logits.iter_mut().for_each(|odds| *odds /= total);
    f64::from(known[0]) * (largest + total.ln())
}

/// The one scale for all the logits.
fn temperature(outcomes: &Outcomes) -> f64 {
    // Rows that are all right would ask for certainty, so each target keeps the doubt that the
    // rule of succession leaves after that many rows.
    let doubt = 1.0 / (outcomes.rows().count() + 2) as f64;
    let mut scale: f64 = 1.0;
    for _ in 0..NEWTON_STEPS {
        let (mut slope, mut curve) = (0.0, 0.0);
        for (logits, one_hot) in outcomes.rows() {
            let top = logits.iter().copied().fold(f32::MIN, f32::max);
            let (mut odds, mut first, mut second, mut wanted) = (0.0, 0.0, 0.0, 0.0);
            for (&logit, &y) in logits.iter().zip(one_hot) {
                let f = f64::from(logit - top);
                let own = f64::from(((scale * f) as f32).exp());
                (odds, first, second) = (odds + own, first + own * f, second + own * f * f);
                wanted += f * (f64::from(y) * (1.0 - doubt) + doubt / logits.len() as f64);
            }
            let weight = f64::from(row_weight(&outcomes.rarity, one_hot));
            slope += weight * (first / odds - wanted);
            curve += weight * (second / odds - (first / odds).powi(2));
        }
        let step = (slope / curve.max(f64::MIN_POSITIVE)).clamp(-scale, scale / 2.0);
        scale = (scale - step).clamp(SCALES.0, SCALES.1);
        if step.abs() < 1e-3 * scale {
            break;
        }
    }
    scale
}

fn count(tally: &mut AnswerTally, logits: &[f32], targets: &[f32]) {
    if targets[0].is_nan() {
        return;
    }
    let (classes, mut rank) = (&mut tally.counts.labels, usize::MAX);
    let class = class_of(targets);
    if let Some(class) = class {
        // A tie goes to the lower class.
        let (lower, higher) = logits.split_at(class);
        rank = lower.iter().filter(|&&logit| logit >= logits[class]).count()
            + higher.iter().filter(|&&logit| logit > logits[class]).count();
        classes[class].actual += 1;
        classes[class].hits += usize::from(rank == 0);
    }
    classes[class.filter(|_| rank == 0).unwrap_or_else(|| argmax(logits))].predicted += 1;
    tally.top5 += usize::from(rank < 5);
    tally.rows += 1;
}

fn score(tally: &AnswerTally) -> AnswerScores {
    let (classes, share) = (&tally.counts.labels, |count: usize| ratio(count as f64, tally.rows));
    let right = classes.iter().map(|class| class.hits).sum();
    let seen = classes.iter().filter(|class| class.actual > 0).count();
    let constant_guess = classes.iter().map(|class| class.actual).max().and_then(share);
    AnswerScores {
        own: TaskScores::Single {
            accuracy: share(right),
            error: share(tally.rows - right),
            top5: share(tally.top5),
        },
        constant_guess,
        balanced_accuracy: tally.counts.mean_of(Counts::recall),
        balanced_guess: (constant_guess > Some(LOPSIDED) && seen > 1).then(|| 1.0 / seen as f64),
    }
}

fn claim(tally: &mut ClaimTally, logits: &[f32], targets: &[f32]) {
    if targets[0].is_nan() {
        return;
    }
    let (probabilities, best, class) = (softmax(logits), argmax(logits), class_of(targets));
    tally.claim(probabilities[best], class == Some(best), true);
    for (other, ranking) in tally.rankings.iter_mut().enumerate() {
        ranking.add(probabilities[other], class == Some(other));
    }
    let Some(class) = class else { return };
    // Going by way of the best class keeps the loss finite where a probability rounds to 0.
    tally
        .losses
        .push(f64::from(logits[best] - logits[class]) - f64::from(probabilities[best]).ln());
    if best != class {
        *tally.mistakes[class].entry(best).or_default() += 1;
    }
}
