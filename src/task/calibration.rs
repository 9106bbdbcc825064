//! What the kinds of task share in fitting their probabilities to held-out rows, by log-loss.

use super::Task;
use crate::graph::Function;
use crate::host::vectors::mapped;
use crate::metrics::mean;
use std::collections::HashSet;
use std::ops::Range;

pub(super) const SCALES: (f64, f64) = (1.0 / 16.0, 64.0);
pub(super) const NEWTON_STEPS: usize = 40;
/// How far a shift is expected to stray. It keeps a handful of rows from being fitted to their noise.
const SHIFT_SPREAD: f64 = 0.5;
/// A shift follows the share of yeses in the held-out rows. With fewer yeses or noes than this,
/// where a group counts once, that share is mostly chance, and could move every answer to one side.
const FEWEST_FOR_A_SHIFT: usize = 8;

/// For each output, what a row counts for where it is off, and where it is on.
#[derive(Clone, PartialEq)]
pub struct Rarity(pub Vec<[f32; 2]>);

impl Rarity {
    pub(super) fn weight(&self, output: usize, target: f32) -> f32 {
        if target.is_nan() { 0.0 } else { self.0[output][usize::from(target == 1.0)] }
    }
}

/// What a model made of some held-out rows.
pub struct Outcomes {
    pub task: Task,
    /// Each is row after row.
    pub logits: Vec<f32>,
    pub targets: Vec<f32>,
    /// Of each row.
    pub groups: Vec<u64>,
    pub rarity: Rarity,
    /// Whether the model has a bias that could take a shift.
    pub has_bias: bool,
}

impl Outcomes {
    pub fn rows(&self) -> impl Iterator<Item = (&[f32], &[f32])> + Clone {
        self.logits.chunks(self.task.outputs).zip(self.targets.chunks(self.task.classes))
    }

    /// Makes them those of the calibrated model, and returns the line that each logit needs.
    pub fn calibrate(&mut self) -> Vec<Line> {
        let (lines, task) = self.task.calibrate(self);
        self.adopt(Some(&lines), &task.unwrap_or(self.task.clone()));
        lines
    }

    /// Makes them those of a model that has these lines and this task.
    pub fn adopt(&mut self, lines: Option<&[Line]>, task: &Task) {
        for (logit, line) in self.logits.iter_mut().zip(lines.unwrap_or_default().iter().cycle()) {
            *logit = line.at((*logit).into()) as f32;
        }
        self.task = task.clone();
    }

    /// Whether enough groups have one of `outputs` on, and enough have one off, to fit a shift.
    pub(super) fn shows_both_sides(&self, outputs: Range<usize>) -> bool {
        [0.0, 1.0].iter().all(|side| {
            let rows = self.rows().zip(&self.groups);
            let showing = rows.filter(|((_, targets), _)| targets[outputs.clone()].contains(side));
            showing.map(|(_, group)| group).collect::<HashSet<_>>().len() >= FEWEST_FOR_A_SHIFT
        })
    }

    /// How far a shift that `outputs` share may stray.
    pub(super) fn shift_spread(&self, outputs: Range<usize>) -> f64 {
        if self.has_bias && self.shows_both_sides(outputs) { SHIFT_SPREAD } else { 0.0 }
    }
}

/// A logit becomes `scale·logit + shift`.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub scale: f64,
    pub shift: f64,
}

impl Line {
    pub const SAME: Self = Self { scale: 1.0, shift: 0.0 };

    pub fn at(self, logit: f64) -> f64 {
        self.scale * logit + self.shift
    }

    pub fn inverse(self) -> Self {
        Self { scale: self.scale.recip(), shift: -self.shift / self.scale }
    }
}

/// One answer to a yes-or-no question.
pub(super) struct Case {
    pub logit: f32,
    pub target: f32,
    pub weight: f32,
}

/// With any scale.
pub(super) fn fit_freely(mut cases: Vec<Case>, shift_spread: f64) -> Line {
    // The targets move in from 0 and 1 by the rule of succession, as Platt's do, so that a perfect
    // separation of a few rows does not ask for certainty.
    let yes = cases.iter().filter(|case| case.target == 1.0).count();
    let [doubt_of_no, doubt_of_yes] =
        [cases.len() - yes, yes].map(|count| 1.0 / (count + 2) as f32);
    for case in &mut cases {
        case.target = if case.target == 1.0 { 1.0 - doubt_of_yes } else { doubt_of_no };
    }
    // Logits lie around the log-odds of a yes, so scaling them moves them all, and the rarer a yes
    // is, the larger the shift that must be allowed to undo that.
    let rate = mean(cases.iter().map(|case| f64::from(case.target))).unwrap_or(0.5);
    let shift_spread = shift_spread * (1.0 + 3.0 * (rate / (1.0 - rate)).ln().abs());
    fit_line(&cases, Line::SAME, [f64::INFINITY, shift_spread])
}

/// Logistic regression on the logit, with a normal prior around `prior` whose standard deviations
/// are `spreads`, for the scale and the shift. A spread of 0 keeps that number as it is.
pub(super) fn fit_line(cases: &[Case], prior: Line, spreads: [f64; 2]) -> Line {
    let [pull_on_scale, pull_on_shift] = spreads.map(|spread| spread.powi(-2).clamp(1e-9, 1e30));
    let mut line = prior;
    for _ in 0..NEWTON_STEPS {
        let mut slope = [
            pull_on_scale * (line.scale - prior.scale),
            pull_on_shift * (line.shift - prior.shift),
        ];
        let (mut by_scale, mut by_both, mut by_shift) = (pull_on_scale, 0.0, pull_on_shift);
        let logits = cases.iter().map(|case| line.at(case.logit.into()) as f32);
        for (case, chance) in cases.iter().zip(mapped(Function::Sigmoid, logits)) {
            let [f, weight, p] = [case.logit, case.weight, chance].map(f64::from);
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
