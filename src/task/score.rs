//! One number for each row, under squared error. Training works on the standardised score, and
//! the saved model's one logit is the score in its own units.

use super::answers::Sums;
use super::calibration::SCALES;
use super::claims::Claims;
use super::{
    Answer, AnswerScores, Decision, Doubt, Kind, Line, Outcomes, Possible, Rarity, Said, Smoothing,
    Stored, Task, TaskName,
};
use crate::graph::Tensor;
use crate::metrics::{Metric, TargetCounts, mean, misfit_doubt};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The quartiles of a normal distribution, which cut a score into options that can be counted.
const QUARTILES: [f64; 3] = [-0.674, 0.0, 0.674];
/// How far the slope of the truth on the answers is expected to stray from 1.
const SLOPE_SPREAD: f64 = 0.2;

/// The mean and the standard deviation of the training rows' scores.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Score {
    pub centre: f64,
    pub spread: f64,
}

impl From<Score> for Task {
    fn from(score: Score) -> Self {
        Self { outputs: 1, classes: 1, kind: Arc::new(score) }
    }
}

impl Score {
    fn standardised(&self, score: f32) -> f64 {
        (f64::from(score) - self.centre) / self.spread
    }
}

impl Kind for Score {
    fn stored(&self) -> Stored {
        Stored { outputs: 1, score: Some(*self), ..Stored::default() }
    }

    fn name(&self) -> TaskName {
        TaskName::Regression
    }

    fn words(&self) -> [&'static str; 2] {
        ["score", "scores"]
    }

    fn output_name(&self) -> &'static str {
        "score"
    }

    fn metric(&self) -> Metric {
        Metric::Rmse
    }

    fn has_classes(&self) -> bool {
        false
    }

    fn questions(&self) -> (usize, usize) {
        (1, QUARTILES.len() + 1)
    }

    fn options(&self, targets: &[f32]) -> Vec<f32> {
        let quarter = QUARTILES.partition_point(|&edge| edge < self.standardised(targets[0]));
        vec![if targets[0].is_nan() { f32::NAN } else { quarter as f32 }]
    }

    fn recorded(&self, targets: &[f32]) -> Option<f32> {
        Some(targets[0]).filter(|score| !score.is_nan())
    }

    fn fitted(&self, targets: &mut dyn Iterator<Item = Vec<f32>>) -> Option<Task> {
        let known: Vec<_> = targets.map(|y| f64::from(y[0])).filter(|y| !y.is_nan()).collect();
        let centre = mean(known.iter().copied())?;
        let spread = mean(known.iter().map(|y| (y - centre).powi(2)))?.sqrt();
        Some(Self { centre, spread: if spread > 0.0 { spread } else { 1.0 } }.into())
    }

    fn unit(&self) -> Line {
        Line { scale: self.spread, shift: self.centre }
    }

    fn lesson_width(&self) -> usize {
        1
    }

    fn teach(&self, targets: &[f32], _: &Smoothing, lesson: &mut [f32]) {
        lesson[0] = if targets[0].is_nan() { 0.0 } else { self.standardised(targets[0]) as f32 };
    }

    fn loss(&self, logits: &Tensor, lessons: &Tensor) -> Tensor {
        (logits - lessons).square()
    }

    fn loss_and_slopes(&self, logits: &mut [f64], [known, sum]: &TargetCounts) -> f64 {
        let rows = f64::from(known[0]);
        let error = logits[0] - self.standardised(sum[0] / known[0].max(1.0));
        logits[0] = 2.0 * rows * error;
        rows * error * error
    }

    fn weigh(&self, rarity: &Rarity, targets: &[f32], out: &mut [f32]) {
        out[0] = rarity.weight(0, targets[0]);
    }

    /// Draws the answers towards the mean, or away from it, as far as the rows bear that out.
    fn calibrate(&self, outcomes: &Outcomes) -> (Vec<Line>, Option<Task>) {
        let pairs = outcomes.rows().map(|(f, y)| [f[0], y[0]].map(|x| self.standardised(x)));
        let noise = mean(pairs.clone().map(|[f, y]| (f - y).powi(2))).unwrap_or(1.0);
        let pull = (noise / SLOPE_SPREAD.powi(2)).max(f64::MIN_POSITIVE);
        let [products, squares] =
            pairs.fold([pull; 2], |sums, [f, y]| [sums[0] + f * y, sums[1] + f * f]);
        let scale = (products / squares).clamp(SCALES.0, SCALES.1);
        (vec![Line { scale, shift: self.centre * (1.0 - scale) }], None)
    }

    fn answer(&self, logits: &[f32]) -> Answer {
        Answer { estimate: Some(logits[0]), ..Answer::default() }
    }

    fn link(&self, logits: &Tensor, limits: Option<&[f32]>) -> Vec<(&'static str, Tensor)> {
        let reach = limits.map(|limits| f64::from(limits[0]));
        let ends = reach.map(|reach| [("low", logits + -reach), ("high", logits + reach)]);
        [("prediction", logits.clone())].into_iter().chain(ends.into_iter().flatten()).collect()
    }

    fn headings(&self, _: &[String]) -> Vec<String> {
        Vec::new()
    }

    fn decision<'a>(&self, _: &'a Answer, _: &'a [String]) -> Option<Decision<'a>> {
        None
    }

    /// The variance of the answers.
    fn information(&self, cases: &[(f32, &[f32])]) -> f32 {
        let centre: f32 = cases.iter().map(|(chance, score)| chance * score[0]).sum();
        cases.iter().map(|(chance, score)| chance * (score[0] - centre).powi(2)).sum()
    }

    fn doubts(&self, logits: &[f32], targets: &[f32], error: f32) -> Vec<Doubt> {
        let (recorded, suggested) = (Said::Number(targets[0]), Said::Number(logits[0]));
        let doubt = misfit_doubt(logits[0] - targets[0], error);
        doubt.map(|doubt| Doubt { label: None, recorded, suggested, doubt }).into_iter().collect()
    }

    fn cases(&self) -> usize {
        1
    }

    fn surprises(&self, logits: &[f32], targets: &[f32]) -> Vec<(usize, f32)> {
        targets.iter().filter(|y| !y.is_nan()).map(|y| (0, (y - logits[0]).abs())).collect()
    }

    fn possible(&self, logits: &[f32], limits: &[f32]) -> Possible {
        let interval = Some([logits[0] - limits[0], logits[0] + limits[0]]);
        Possible { interval, settled: true, ..Possible::default() }
    }

    fn covered(&self, possible: &Possible, targets: &[f32]) -> Vec<(usize, bool)> {
        let holds = |y: &f32| possible.interval.is_some_and(|[low, high]| (low..=high).contains(y));
        targets.iter().filter(|y| !y.is_nan()).map(|y| (0, holds(y))).collect()
    }

    fn count(&self, sums: &mut Sums, logits: &[f32], targets: &[f32]) {
        sums.errors[0].add(logits[0], targets[0]);
    }

    fn score(&self, sums: &Sums) -> AnswerScores {
        AnswerScores {
            own: sums.errors[0].scores(None),
            constant_guess: sums.errors[0].constant_rmse(),
            balanced_accuracy: None,
            balanced_guess: None,
        }
    }

    /// A score claims no probability.
    fn claim(&self, _: &mut Claims, _: &[f32], _: &[f32]) {}
}
