//! Several labels, each on or off by a sigmoid of its own.

use super::answers::Sums;
use super::calibration::{Case, fit_freely, fit_line};
use super::claims::Claims;
use super::classes::mutual_information;
use super::{
    Answer, AnswerScores, ByName, Decision, Doubt, Kind, Line, Outcomes, Possible, Rarity, Said,
    Stored, Task, TaskName,
};
use crate::graph::{Function, Tensor};
use crate::host::vectors::mapped;
use crate::metrics::{Counts, Metric, TargetCounts, TaskScores, argmax};

/// How far one label's scale is expected to stray from that of all, relative to it.
const SCALE_SPREAD: f64 = 0.3;

pub(super) struct Labels(pub usize);

impl Kind for Labels {
    fn stored(&self) -> Stored {
        Stored { outputs: self.0, multilabel: true, ..Stored::default() }
    }

    fn name(&self) -> TaskName {
        TaskName::Multi
    }

    fn words(&self) -> [&'static str; 2] {
        ["label", "labels"]
    }

    fn output_name(&self) -> &'static str {
        "log-odds"
    }

    fn metric(&self) -> Metric {
        Metric::Mf1
    }

    fn questions(&self) -> (usize, usize) {
        (self.0, 2)
    }

    fn options(&self, targets: &[f32]) -> Vec<f32> {
        targets.into()
    }

    fn lesson_width(&self) -> usize {
        self.0
    }

    fn loss(&self, logits: &Tensor, targets: &Tensor) -> Tensor {
        logits.cross_entropy(targets) * (1.0 / logits.cols() as f64)
    }

    fn loss_and_slopes(&self, logits: &mut [f64], [known, on]: &TargetCounts) -> f64 {
        let [softplus, chances] = [Function::Softplus, Function::Sigmoid]
            .map(|function| mapped(function, logits.iter().map(|&logit| logit as f32)));
        let of_label = |(label, logit): (usize, &mut f64)| {
            let [known, on] = [known[label], on[label]].map(f64::from);
            let logit = std::mem::replace(logit, known * f64::from(chances[label]) - on);
            known * f64::from(softplus[label]) - on * logit
        };
        logits.iter_mut().enumerate().map(of_label).sum()
    }

    fn starting_bias(&self, rates: &[f32]) -> Vec<f32> {
        rates.iter().map(|p| p.ln() - (1.0 - p).ln()).collect()
    }

    fn weigh(&self, rarity: &Rarity, targets: &[f32], out: &mut [f32]) {
        (0..).zip(out).for_each(|(label, out)| *out = rarity.weight(label, targets[label]));
    }

    fn calibrate(&self, outcomes: &Outcomes) -> (Vec<Line>, Option<Task>) {
        (calibrate(outcomes), None)
    }

    fn answer(&self, logits: &[f32]) -> Answer {
        Answer {
            probabilities: logits.iter().map(|&logit| sigmoid(logit)).collect(),
            best: argmax(logits),
            chosen: self.chosen(logits),
            stated: 0..self.0,
            estimate: None,
        }
    }

    fn link(&self, logits: &Tensor, _: Option<&[f32]>) -> Vec<(&'static str, Tensor)> {
        vec![("probabilities", logits.apply(Function::Sigmoid))]
    }

    fn chosen(&self, logits: &[f32]) -> Vec<usize> {
        (0..self.0).filter(|&label| logits[label] > 0.0).collect()
    }

    fn headings(&self, names: &[String]) -> Vec<String> {
        let confidences = names.iter().map(|name| format!("confidence:{name}"));
        ["labels".into()].into_iter().chain(confidences).collect()
    }

    fn decision<'a>(&self, answer: &'a Answer, names: &'a [String]) -> Option<Decision<'a>> {
        let (labels, confidence) = (answer.names(names), ByName(names, &answer.probabilities));
        Some(Decision::Labels { labels, confidence })
    }

    fn information(&self, cases: &[(f32, &[f32])]) -> f32 {
        let of_label = |label: usize| {
            let sides = |logit: f32| vec![sigmoid(-logit), sigmoid(logit)];
            mutual_information(cases.iter().map(|&(chance, logits)| (chance, sides(logits[label]))))
        };
        (0..self.0).map(of_label).sum()
    }

    fn doubts(&self, logits: &[f32], targets: &[f32], _: f32) -> Vec<Doubt> {
        let disputed = known(logits, targets).filter(|&(_, logit, is_on)| (logit > 0.0) != is_on);
        let doubt = |(label, logit, is_on): (usize, f32, bool)| Doubt {
            label: Some(label),
            recorded: Said::Number(is_on.into()),
            suggested: Said::Number((!is_on).into()),
            doubt: sigmoid(logit.abs()),
        };
        disputed.map(doubt).collect()
    }

    /// Each label's being off, and then its being on.
    fn cases(&self) -> usize {
        2 * self.0
    }

    fn surprises(&self, logits: &[f32], targets: &[f32]) -> Vec<(usize, f32)> {
        let case = |(label, logit, is_on)| (2 * label + usize::from(is_on), surprise(logit, is_on));
        known(logits, targets).map(case).collect()
    }

    fn possible(&self, logits: &[f32], limits: &[f32]) -> Possible {
        let mut possible = Possible::default();
        for (label, &logit) in logits.iter().enumerate() {
            let [off, on] =
                [0, 1].map(|side| surprise(logit, side == 1) <= limits[2 * label + side]);
            let (off, on) = (off || logit <= 0.0, on || logit > 0.0);
            possible.classes.extend(on.then_some(label));
            possible.certain.extend((!off).then_some(label));
        }
        Possible { settled: possible.classes == possible.certain, ..possible }
    }

    fn covered(&self, possible: &Possible, targets: &[f32]) -> Vec<(usize, bool)> {
        let is_covered = |(label, _, is_on)| match is_on {
            true => (label, possible.classes.binary_search(&label).is_ok()),
            false => (label, possible.certain.binary_search(&label).is_err()),
        };
        known(targets, targets).map(is_covered).collect()
    }

    fn count(&self, sums: &mut Sums, logits: &[f32], targets: &[f32]) {
        sums.counts.add(known(logits, targets).map(|(label, f, on)| (label, f > 0.0, on)));
    }

    fn score(&self, sums: &Sums) -> AnswerScores {
        score(sums)
    }

    fn claim(&self, claims: &mut Claims, logits: &[f32], targets: &[f32]) {
        for (label, logit, is_on) in known(logits, targets) {
            claims.losses.push(softplus(f64::from(if is_on { -logit } else { logit })));
            claims.claim(sigmoid(logit), is_on, logit > 0.0);
            claims.rankings[label].add(sigmoid(logit), is_on);
        }
    }
}

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

pub(super) fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// Each label that is known, with its logit and whether it is on.
fn known(logits: &[f32], targets: &[f32]) -> impl Iterator<Item = (usize, f32, bool)> {
    let pairs = logits.iter().zip(targets).enumerate();
    pairs.filter(|(_, (_, y))| !y.is_nan()).map(|(label, (&f, &y))| (label, f, y > 0.5))
}

fn surprise(logit: f32, is_on: bool) -> f32 {
    softplus(f64::from(if is_on { -logit } else { logit })) as f32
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
    let (labels, shift_spread) =
        (0..outcomes.task.outputs, outcomes.shift_spread(0..outcomes.task.outputs));
    let shared = fit_freely(labels.clone().flat_map(cases_of).collect(), shift_spread);
    let own_line = |label: usize| match outcomes.shows_both_sides(label..label + 1) {
        true => fit_line(&cases_of(label), shared, [SCALE_SPREAD * shared.scale, shift_spread]),
        false => shared,
    };
    labels.map(own_line).collect()
}

fn score(tally: &Sums) -> AnswerScores {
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
