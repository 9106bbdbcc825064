//! One class for each row, by a softmax. Its targets are one-hot, or all 0 for a class that the
//! model does not know, which no answer gets right.

use super::answers::Sums;
use super::calibration::{NEWTON_STEPS, SCALES};
use super::claims::Claims;
use super::{
    Answer, AnswerScores, Decision, Doubt, Kind, Line, Outcomes, Possible, Rarity, Said, Stored,
    Task, TaskName, two_classes,
};
use crate::graph::{Function, Tensor};
use crate::host::vectors::{add_multiple, dot, mapped, sum};
use crate::metrics::{Counts, LOPSIDED, Metric, TargetCounts, TaskScores, argmax, ratio};
use std::ops::Range;

/// A class with this many likelier rivals is seldom made the answer by one question.
const CONTENDERS: usize = 16;

pub(super) struct Classes(pub usize);

impl Kind for Classes {
    fn stored(&self) -> Stored {
        Stored { outputs: self.0, ..Stored::default() }
    }

    fn name(&self) -> TaskName {
        TaskName::Single
    }

    fn words(&self) -> [&'static str; 2] {
        ["class", "classes"]
    }

    fn output_name(&self) -> &'static str {
        if self.0 == 2 { "log-odds" } else { "logit" }
    }

    fn metric(&self) -> Metric {
        Metric::Accuracy
    }

    fn questions(&self) -> (usize, usize) {
        (1, self.0)
    }

    fn options(&self, targets: &[f32]) -> Vec<f32> {
        vec![class_of(targets).map_or(f32::NAN, |class| class as f32)]
    }

    fn lesson_width(&self) -> usize {
        self.0
    }

    fn loss(&self, logits: &Tensor, targets: &Tensor) -> Tensor {
        logits.log_sum_exp() - (logits * targets).row_sums()
    }

    fn loss_and_slopes(&self, logits: &mut [f64], [known, on]: &TargetCounts) -> f64 {
        let reward: f64 = logits.iter().zip(on).map(|(logit, &on)| logit * f64::from(on)).sum();
        let (rows, largest) =
            (f64::from(known[0]), logits.iter().copied().fold(f64::MIN, f64::max));
        let odds = mapped(Function::Exp, logits.iter().map(|logit| (logit - largest) as f32));
        let total = f64::from(sum(&odds));
        let each = rows / total;
        for ((slope, odds), &on) in logits.iter_mut().zip(odds).zip(on) {
            *slope = each * f64::from(odds) - f64::from(on);
        }
        rows * (largest + total.ln()) - reward
    }

    fn base_rates(&self, shares: Vec<f32>) -> Vec<f32> {
        let total: f32 = shares.iter().sum();
        shares.iter().map(|share| share / total).collect()
    }

    fn starting_bias(&self, rates: &[f32]) -> Vec<f32> {
        let centre = rates.iter().map(|p| p.ln()).sum::<f32>() / rates.len() as f32;
        rates.iter().map(|p| p.ln() - centre).collect()
    }

    fn weigh(&self, rarity: &Rarity, targets: &[f32], out: &mut [f32]) {
        out[0] = row_weight(rarity, targets);
    }

    fn calibrate(&self, outcomes: &Outcomes) -> (Vec<Line>, Option<Task>) {
        let lines = match self.0 {
            2 => two_classes::calibrate(outcomes),
            count => vec![Line { scale: temperature(outcomes), shift: 0.0 }; count],
        };
        (lines, None)
    }

    fn answer(&self, logits: &[f32]) -> Answer {
        answer(softmax(logits), argmax(logits))
    }

    fn link(&self, logits: &Tensor, _: Option<&[f32]>) -> Vec<(&'static str, Tensor)> {
        vec![("probabilities", (logits - logits.log_sum_exp()).apply(Function::Exp))]
    }

    fn chosen(&self, logits: &[f32]) -> Vec<usize> {
        vec![argmax(logits)]
    }

    fn weighed(&self, logits: &[f32]) -> Range<usize> {
        argmax(logits)..argmax(logits) + 1
    }

    fn headings(&self, _: &[String]) -> Vec<String> {
        vec!["class".into(), "confidence".into()]
    }

    fn decision<'a>(&self, answer: &'a Answer, names: &'a [String]) -> Option<Decision<'a>> {
        let (class_index, confidence) = (answer.best, answer.probabilities[answer.best]);
        Some(Decision::Class { class: &names[class_index], class_index, confidence })
    }

    /// What is added to every class alike means nothing to a softmax.
    fn idle_part(&self, added: &[f32]) -> f32 {
        sum(added) / added.len().max(1) as f32
    }

    fn opposite(&self, class: usize) -> Option<usize> {
        (self.0 == 2).then(|| 1 - class)
    }

    fn information(&self, cases: &[(f32, &[f32])]) -> f32 {
        mutual_information(cases.iter().map(|&(chance, logits)| (chance, softmax(logits))))
    }

    fn contenders(&self, logits: &[f32]) -> Vec<usize> {
        let mut classes: Vec<_> = (0..logits.len()).collect();
        if classes.len() > CONTENDERS {
            classes.select_nth_unstable_by(CONTENDERS, |&a, &b| logits[b].total_cmp(&logits[a]));
            classes.truncate(CONTENDERS);
        }
        classes
    }

    fn doubts(&self, logits: &[f32], targets: &[f32], _: f32) -> Vec<Doubt> {
        let best = argmax(logits);
        let doubt = |class: usize| Doubt {
            label: None,
            recorded: Said::Class(class),
            suggested: Said::Class(best),
            doubt: 1.0 - softmax(logits)[class],
        };
        class_of(targets).filter(|&class| class != best).map(doubt).into_iter().collect()
    }

    fn cases(&self) -> usize {
        self.0
    }

    fn surprises(&self, logits: &[f32], targets: &[f32]) -> Vec<(usize, f32)> {
        class_of(targets).map(|class| (class, surprises(logits)[class])).into_iter().collect()
    }

    fn possible(&self, logits: &[f32], limits: &[f32]) -> Possible {
        // A rare class could otherwise be the only one left, against the model's own answer.
        let (surprises, best) = (surprises(logits), argmax(logits));
        let classes: Vec<_> =
            (0..self.0).filter(|&k| k == best || surprises[k] <= limits[k]).collect();
        Possible { settled: classes.len() == 1, classes, ..Possible::default() }
    }

    fn covered(&self, possible: &Possible, targets: &[f32]) -> Vec<(usize, bool)> {
        match class_of(targets) {
            Some(class) => vec![(class, possible.classes.contains(&class))],
            None if targets[0].is_nan() => vec![],
            None => vec![(usize::MAX, false)],
        }
    }

    fn count(&self, sums: &mut Sums, logits: &[f32], targets: &[f32]) {
        count(sums, logits, targets);
    }

    fn score(&self, sums: &Sums) -> AnswerScores {
        score(sums)
    }

    fn claim(&self, claims: &mut Claims, logits: &[f32], targets: &[f32]) {
        claim(claims, logits, targets);
    }

    fn has_positive_class(&self) -> bool {
        self.0 == 2
    }
}

pub(super) fn answer(probabilities: Vec<f32>, best: usize) -> Answer {
    Answer { probabilities, best, chosen: vec![best], stated: best..best + 1, estimate: None }
}

pub(super) fn class_of(targets: &[f32]) -> Option<usize> {
    targets.iter().position(|&y| y == 1.0)
}

pub(super) fn row_weight(rarity: &Rarity, targets: &[f32]) -> f32 {
    class_of(targets).map_or(0.0, |class| rarity.weight(class, 1.0))
}

fn softmax(logits: &[f32]) -> Vec<f32> {
    let largest = logits[argmax(logits)];
    let mut odds = mapped(Function::Exp, logits.iter().map(|logit| logit - largest));
    let total = sum(&odds);
    odds.iter_mut().for_each(|odds| *odds /= total);
    odds
}

/// Minus the logarithm of each probability, which stays finite where that rounds to 0.
fn surprises(logits: &[f32]) -> Vec<f32> {
    let best = argmax(logits);
    let total = logits[best] - softmax(logits)[best].ln();
    logits.iter().map(|logit| total - logit).collect()
}

/// The entropy of the mean of several distributions, less their mean entropy, in nats. Each comes
/// after its chance.
pub(super) fn mutual_information(cases: impl Iterator<Item = (f32, Vec<f32>)>) -> f32 {
    // Most classes of many are so unlikely that their logarithms would only cost time.
    let entropy =
        |all: &[f32]| -> f32 { all.iter().filter(|&&p| p > 1e-8).map(|p| -p * p.ln()).sum() };
    let (mut mean, mut left) = (Vec::new(), 0.0);
    for (chance, probabilities) in cases {
        mean.resize(probabilities.len(), 0.0);
        add_multiple(&mut mean, &probabilities, chance);
        left += chance * entropy(&probabilities);
    }
    (entropy(&mean) - left).max(0.0)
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
            let gaps: Vec<_> = logits.iter().map(|logit| logit - top).collect();
            let each = mapped(Function::Exp, gaps.iter().map(|gap| scale as f32 * gap));
            let moments: Vec<_> = each.iter().zip(&gaps).map(|(odds, gap)| odds * gap).collect();
            let [odds, first, second, right, all] =
                [sum(&each), sum(&moments), dot(&moments, &gaps), dot(&gaps, one_hot), sum(&gaps)]
                    .map(f64::from);
            let wanted = right * (1.0 - doubt) + all * doubt / logits.len() as f64;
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

fn count(tally: &mut Sums, logits: &[f32], targets: &[f32]) {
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

fn score(tally: &Sums) -> AnswerScores {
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

fn claim(tally: &mut Claims, logits: &[f32], targets: &[f32]) {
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
