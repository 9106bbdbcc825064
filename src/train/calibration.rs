//! Fits a model's probabilities to its validation rows, by their log-loss.

use super::Job;
use super::targets::Targets;
use crate::inference::{Forward, batch_rows, load};
use crate::metrics::mean;
use crate::model::{Calibration, LOGIT_BIAS, Model, Network};
use crate::plan::Device;
use anyhow::Result;
use std::collections::HashSet;
use std::ops::Range;

/// With fewer validation rows than this, a model is left as it is.
pub(super) const FEWEST_ROWS: usize = 10;
/// More logits than this would cost memory, and change nothing.
const MOST_LOGITS: usize = 1 << 23;
const SCALES: (f64, f64) = (1.0 / 16.0, 64.0);
const NEWTON_STEPS: usize = 40;
/// How far a shift, and one label's scale relative to that of all, are expected to stray. They keep
/// a label with a handful of validation rows from being fitted to their noise.
const SHIFT_SPREAD: f64 = 0.5;
const SCALE_SPREAD: f64 = 0.3;
/// A shift follows the share of yeses in the validation rows. With fewer yeses or noes than this,
/// where a group counts once, that share is mostly chance, and could move every answer to one side.
const FEWEST_FOR_A_SHIFT: usize = 8;

/// The logits of some rows and their targets, each rows×K. An unknown target is NaN.
pub(super) struct Outcomes {
    outputs: usize,
    multilabel: bool,
    logits: Vec<f32>,
    targets: Vec<f32>,
    /// Of each row.
    groups: Vec<u64>,
}

impl Outcomes {
    /// On the rows that may calibrate.
    pub fn of(model: &Model, job: &Job, device: &dyn Device) -> Result<Self> {
        let (data, outputs) = (&job.data, model.spec.outputs());
        let rows = job.calibration_rows();
        let stride = (rows.len() * outputs).div_ceil(MOST_LOGITS).max(1);
        let rows: Vec<_> = rows.iter().copied().step_by(stride).collect();
        let batch = batch_rows(&model.spec, device, rows.len());
        let mut session =
            load(model, device, &[Forward::step(&Network::new(&model.spec), batch, false)])?;
        let (mut logits, mut targets) = (Vec::new(), vec![0.0; rows.len() * outputs]);
        let fill = |row, out: &mut _| data.features_into(row, out);
        Forward { plan: 0 }.run(&mut session, &rows, fill, |_, prediction| {
            logits.extend(prediction.logits);
            Ok(())
        })?;
        rows.iter()
            .zip(targets.chunks_mut(outputs))
            .for_each(|(&row, out)| data.targets_into(row, out));
        let groups = rows.iter().map(|&row| data.group(row)).collect();
        Ok(Self { outputs, multilabel: model.spec.task.multilabel, logits, targets, groups })
    }

    fn rows(&self) -> impl Iterator<Item = (&[f32], &[f32])> + Clone {
        self.logits.chunks(self.outputs).zip(self.targets.chunks(self.outputs))
    }

    /// Whether enough groups have one of `outputs` on, and enough have one off, to fit a shift.
    fn shows_both_sides(&self, outputs: Range<usize>) -> bool {
        [0.0, 1.0].iter().all(|side| {
            let rows = self.rows().zip(&self.groups);
            let showing = rows.filter(|((_, targets), _)| targets[outputs.clone()].contains(side));
            showing.map(|(_, group)| group).collect::<HashSet<_>>().len() >= FEWEST_FOR_A_SHIFT
        })
    }

    /// Each row's log-loss, summed over its known labels.
    pub fn losses(&self) -> Vec<f64> {
        let loss = |(logits, targets): (&[f32], &[f32])| {
            let pairs = logits.iter().zip(targets).map(|(&f, &y)| (f64::from(f), f64::from(y)));
            if self.multilabel {
                return pairs.filter(|(_, y)| !y.is_nan()).map(|(f, y)| softplus(f) - f * y).sum();
            }
            let top = f64::from(logits.iter().copied().fold(f32::MIN, f32::max));
            let odds: f64 = pairs.clone().map(|(f, _)| (f - top).exp()).sum();
            top + odds.ln() - pairs.map(|(f, y)| f * y).sum::<f64>()
        };
        self.rows().map(loss).collect()
    }
}

/// Calibrates `model`, if there are rows to do it with.
pub(super) fn calibrate(
    model: &mut Model,
    job: &Job,
    targets: &Targets,
    device: &dyn Device,
) -> Result<()> {
    let outcomes = Outcomes::of(model, job, device)?;
    if outcomes.rows().count() < FEWEST_ROWS || !outcomes.logits.iter().all(|x| x.is_finite()) {
        return Ok(());
    }
    let questions = if outcomes.multilabel { 0..outcomes.outputs } else { 0..1 };
    let may_shift = model.weights.contains_key(LOGIT_BIAS) && outcomes.shows_both_sides(questions);
    let shift_spread = if may_shift { SHIFT_SPREAD } else { 0.0 };
    let lines = match (outcomes.multilabel, outcomes.outputs) {
        (true, _) => for_each_label(&outcomes, targets, shift_spread),
        // Two classes are one yes-or-no question about the difference of their logits.
        (false, 2) => {
            let case =
                |(f, y): (&[f32], &[f32])| Case::new(f[1] - f[0], y[1], targets.row_weight(y));
            let cases = softened(outcomes.rows().map(case).collect());
            let line = fit_freely(&cases, shift_spread);
            vec![Line { shift: 0.0, ..line }, line]
        }
        (false, outputs) => {
            vec![Line { scale: temperature(&outcomes, targets), shift: 0.0 }; outputs]
        }
    };
    let (scales, shifts) = lines.iter().map(|line| (line.scale as f32, line.shift as f32)).unzip();
    Calibration { scales, shifts }.fold_into(&mut model.weights, &Network::new(&model.spec));
    model.provenance.calibrated = true;
    Ok(())
}

/// The one scale for all the logits of a softmax.
fn temperature(outcomes: &Outcomes, targets: &Targets) -> f64 {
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
            let weight = f64::from(targets.row_weight(one_hot));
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

/// One line for all labels, and then for each label one that stays near it.
fn for_each_label(outcomes: &Outcomes, targets: &Targets, shift_spread: f64) -> Vec<Line> {
    let cases_of = |label: usize| -> Vec<Case> {
        let known = outcomes.rows().filter(|(_, y)| !y[label].is_nan());
        known.map(|(f, y)| Case::new(f[label], y[label], targets.weight(label, y[label]))).collect()
    };
    let all = softened((0..outcomes.outputs).flat_map(cases_of).collect());
    let shared = fit_freely(&all, shift_spread);
    let own_line = |label: usize| match outcomes.shows_both_sides(label..label + 1) {
        true => fit_line(&cases_of(label), shared, [SCALE_SPREAD * shared.scale, shift_spread]),
        false => shared,
    };
    (0..outcomes.outputs).map(own_line).collect()
}

#[derive(Clone, Copy)]
struct Line {
    scale: f64,
    shift: f64,
}

impl Line {
    const IDENTITY: Self = Self { scale: 1.0, shift: 0.0 };
}

/// One answer to a yes-or-no question.
struct Case {
    logit: f32,
    target: f32,
    weight: f32,
}

impl Case {
    fn new(logit: f32, target: f32, weight: f32) -> Self {
        Self { logit, target, weight }
    }
}

/// Moves the targets in from 0 and 1 by the rule of succession, as Platt does, so that a perfect
/// separation of a few rows does not ask for certainty.
fn softened(mut cases: Vec<Case>) -> Vec<Case> {
    let yes = cases.iter().filter(|case| case.target == 1.0).count();
    let [doubt_of_no, doubt_of_yes] =
        [cases.len() - yes, yes].map(|count| 1.0 / (count + 2) as f32);
    for case in &mut cases {
        case.target = if case.target == 1.0 { 1.0 - doubt_of_yes } else { doubt_of_no };
    }
    cases
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// With any scale. Logits lie around the log-odds of a yes, so scaling them moves them all, and the
/// rarer a yes is, the larger the shift that must be allowed to undo that.
fn fit_freely(cases: &[Case], shift_spread: f64) -> Line {
    let rate = mean(cases.iter().map(|case| f64::from(case.target))).unwrap_or(0.5);
    let log_odds = (rate / (1.0 - rate)).ln();
    fit_line(cases, Line::IDENTITY, [f64::INFINITY, shift_spread * (1.0 + 3.0 * log_odds.abs())])
}

/// Logistic regression on the logit, with a normal prior around `prior` whose standard deviations
/// are `spreads`, for the scale and the shift. A spread of 0 keeps that number as it is.
fn fit_line(cases: &[Case], prior: Line, spreads: [f64; 2]) -> Line {
    let [pull_on_scale, pull_on_shift] = spreads.map(|spread| spread.powi(-2).clamp(1e-9, 1e30));
    let mut line = prior;
    for _ in 0..NEWTON_STEPS {
        let mut slope = [
            pull_on_scale * (line.scale - prior.scale),
            pull_on_shift * (line.shift - prior.shift),
        ];
        let (mut by_scale, mut by_both, mut by_shift) = (pull_on_scale, 0.0, pull_on_shift);
        for case in cases {
            let (f, weight) = (f64::from(case.logit), f64::from(case.weight));
            let p = 1.0 / (1.0 + (-line.scale * f - line.shift).exp());
            let (error, curve) = (weight * (p - f64::from(case.target)), weight * p * (1.0 - p));
            slope = [slope[0] + error * f, slope[1] + error];
            (by_scale, by_both, by_shift) =
                (by_scale + curve * f * f, by_both + curve * f, by_shift + curve);
        }
        let determinant = by_scale * by_shift - by_both * by_both;
        let scale_step = (by_shift * slope[0] - by_both * slope[1]) / determinant;
        let shift_step = (by_scale * slope[1] - by_both * slope[0]) / determinant;
        // Far from the answer, Newton's whole step can overshoot it.
        let length = (scale_step.abs() / (0.5 * line.scale)).max(shift_step.abs());
        if length.is_nan() || length < 1e-4 {
            break;
        }
        line.scale = (line.scale - scale_step / length.max(1.0)).clamp(SCALES.0, SCALES.1);
        line.shift -= shift_step / length.max(1.0);
    }
    line
}
