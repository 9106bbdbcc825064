//! What each kind of target must provide.

use super::answers::Sums;
use super::claims::Claims;
use super::{
    Answer, AnswerScores, Decision, Doubt, Line, Outcomes, Possible, Rarity, Stored, Task, TaskName,
};
use crate::graph::Tensor;
use crate::metrics::{Metric, TargetCounts, count_targets};
use std::ops::Range;

/// Unless it says otherwise, a method takes one row's logits, and then its targets. A target is
/// NaN where it is unknown.
pub trait Kind: Send + Sync {
    fn stored(&self) -> Stored;
    fn name(&self) -> TaskName;
    /// What people call one class, and several.
    fn words(&self) -> [&'static str; 2];
    /// What people call the number that an explanation takes apart.
    fn output_name(&self) -> &'static str;
    /// The score that chooses epochs and settings.
    fn metric(&self) -> Metric;
    /// Whether each target is 0 or 1.
    fn has_classes(&self) -> bool {
        true
    }
    /// The separate questions that a row answers, and the options of each.
    fn questions(&self) -> (usize, usize);
    /// From a row's targets, the number of its option in each question; NaN where that is unknown.
    fn options(&self, targets: &[f32]) -> Vec<f32>;

    /// From a row's targets, the number that [`Answer::estimate`] should have been, if that is known.
    fn recorded(&self, _targets: &[f32]) -> Option<f32> {
        None
    }

    /// The same task, adjusted to the targets of the training rows, if it takes anything from them.
    fn fitted(&self, _targets: &mut dyn Iterator<Item = Vec<f32>>) -> Option<Task> {
        None
    }
    /// From a logit as training has it to the logit of the saved model.
    fn unit(&self) -> Line {
        Line::SAME
    }
    /// How many numbers the loss reads of each row.
    fn lesson_width(&self) -> usize;
    /// Writes those numbers. An unknown target has no weight, so any number will do for it.
    fn teach(&self, targets: &[f32], smoothing: &Smoothing, lesson: &mut [f32]) {
        let even = smoothing.share / self.questions().1 as f32;
        for (class, (out, &y)) in lesson.iter_mut().zip(targets).enumerate() {
            let spread = smoothing.rates.as_ref().map_or(even, |all| smoothing.share * all[class]);
            *out = if y.is_nan() { 0.0 } else { y * (1.0 - smoothing.share) + spread };
        }
    }
    /// The loss of each question of a batch, as its share of the row's mean.
    fn loss(&self, logits: &Tensor, lessons: &Tensor) -> Tensor;
    /// On the host, the loss of rows that share their logits, summed over the questions. It
    /// replaces each logit, which is as training has it, with the loss's slope by it.
    fn loss_and_slopes(&self, logits: &mut [f64], counts: &TargetCounts) -> f64;
    fn row_loss(&self, logits: &[f32], targets: &[f32]) -> f64 {
        let back = self.unit().inverse();
        let mut logits: Vec<_> = logits.iter().map(|&logit| back.at(logit.into())).collect();
        self.loss_and_slopes(&mut logits, &count_targets(targets))
    }
    /// From the share of the rows on which each target is on, the probabilities to start from.
    fn base_rates(&self, shares: Vec<f32>) -> Vec<f32> {
        shares
    }
    /// The logits of a model that knows nothing but those.
    fn starting_bias(&self, _rates: &[f32]) -> Vec<f32> {
        vec![0.0]
    }
    /// Writes what each question of a row counts for, given its targets.
    fn weigh(&self, rarity: &Rarity, targets: &[f32], out: &mut [f32]);
    /// A line for each logit, and the task that goes with them if that is another.
    fn calibrate(&self, outcomes: &Outcomes) -> (Vec<Line>, Option<Task>);
    /// Whether it is incomplete until [`Kind::calibrate`] has seen some rows, held out or not.
    fn needs_calibration(&self) -> bool {
        false
    }

    fn answer(&self, logits: &[f32]) -> Answer;
    /// The same for a batch, as an exported model's outputs. `limits` are as for [`Kind::possible`].
    fn link(&self, logits: &Tensor, limits: Option<&[f32]>) -> Vec<(&'static str, Tensor)>;
    /// The classes that the model says yes to.
    fn chosen(&self, logits: &[f32]) -> Vec<usize> {
        self.answer(logits).chosen
    }
    /// The logits that the answer rests on.
    fn weighed(&self, logits: &[f32]) -> Range<usize> {
        0..logits.len()
    }
    /// From the classes' names, the headings of the chosen ones and of the stated probabilities.
    fn headings(&self, names: &[String]) -> Vec<String>;
    /// An answer's classes as JSON, given their names.
    fn decision<'a>(&self, answer: &'a Answer, names: &'a [String]) -> Option<Decision<'a>>;
    /// The part of some addition to each logit that changes no probability.
    fn idle_part(&self, _added: &[f32]) -> f32 {
        0.0
    }
    /// The logit that speaks for a class, and how much a rise in it does so, from −1 to 1.
    fn direction(&self, class: usize) -> (usize, f32) {
        (class, 1.0)
    }
    /// The logit that an explanation of a class takes away from that one, if any.
    fn opposite(&self, _class: usize) -> Option<usize> {
        None
    }
    /// How much it would tell of the answer to learn which of several cases holds. Each is its
    /// chance, and then its logits.
    fn information(&self, cases: &[(f32, &[f32])]) -> f32;
    /// The logits that are enough for a rough [`Kind::information`].
    fn contenders(&self, logits: &[f32]) -> Vec<usize> {
        (0..logits.len()).collect()
    }
    /// `error` is the usual size of the model's, where a target is a number.
    fn doubts(&self, logits: &[f32], targets: &[f32], error: f32) -> Vec<Doubt>;

    /// How many cases have a promise of coverage of their own.
    fn cases(&self) -> usize;
    /// Each case that came true, with how far it is from the answer.
    fn surprises(&self, logits: &[f32], targets: &[f32]) -> Vec<(usize, f32)>;
    /// What is no further from the answer than its case's limit.
    fn possible(&self, logits: &[f32], limits: &[f32]) -> Possible;
    /// For each target that is known, its class and whether it was among what is possible.
    fn covered(&self, possible: &Possible, targets: &[f32]) -> Vec<(usize, bool)>;

    fn count(&self, sums: &mut Sums, logits: &[f32], targets: &[f32]);
    fn score(&self, sums: &Sums) -> AnswerScores;
    fn claim(&self, claims: &mut Claims, logits: &[f32], targets: &[f32]);
    /// Whether its ROC-AUC and average precision are those of one class, and not a mean.
    fn has_positive_class(&self) -> bool {
        false
    }
}

/// The part of each target that training spreads over all classes.
#[derive(PartialEq)]
pub struct Smoothing {
    pub share: f32,
    /// What each class gets of it. `None` where all count as equally likely.
    pub rates: Option<Vec<f32>>,
}
