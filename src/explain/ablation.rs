//! The score when one part of the model is taken away or replaced.

use crate::inference::{Reasoning, RowLabels};
use crate::metrics::{Metric, mean};
use crate::model::{Network, Spec};
use crate::task::AnswerTally;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

/// A fall in the score that is too large to overlook.
pub const CLEAR_FALL: f64 = 0.02;
/// The least share of a constant guess's errors that a model must avoid to be judged at all.
const LEAST_SKILL: f64 = 0.05;
/// The rows are dealt into this many parts. Leaving out one at a time gives a standard error.
const PARTS: u64 = 200;

/// The scores are in `metric`, and `None` where the model or the file lacks that part. `accuracy` is
/// that of the model as it is, whatever the metric.
#[derive(Clone, Debug, Serialize)]
pub struct Ablations {
    pub metric: Metric,
    pub accuracy: f64,
    pub true_concepts: Option<f64>,
    /// The paired standard error of `true_concepts` less `accuracy`.
    pub true_concepts_se: Option<f64>,
    pub named_at_mean: Option<f64>,
    pub unsupervised_off: f64,
    pub theta_fixed: f64,
    /// The best that one answer for all rows can do.
    pub constant_guess: f64,
    /// The share of the lead over a constant guess that is lost with the named concepts at their
    /// means. `None` if that lead is too small to divide.
    pub reliance: Option<f64>,
}

impl Ablations {
    /// (what was done, score), leaving out what changes nothing in a model of this shape.
    pub fn lines(&self, spec: &Spec) -> Vec<(&'static str, f64)> {
        let has_both = spec.named() > 0 && spec.settings.unsupervised > 0;
        let context = Network::new(spec).fixed_context();
        let lines = [
            ("As trained", Some(self.accuracy)),
            ("True concepts given", self.true_concepts),
            ("Named concepts at their means", self.named_at_mean),
            ("Unsupervised concepts off", has_both.then_some(self.unsupervised_off)),
            (context.unwrap_or_default(), context.map(|_| self.theta_fixed)),
            ("Best constant guess", Some(self.constant_guess)),
        ];
        lines.into_iter().filter_map(|(name, score)| Some((name, score?))).collect()
    }

    /// How much worse than the model as it is a score is. See [`Metric::fall`].
    pub fn fall_to(&self, score: f64) -> f64 {
        self.metric.fall([self.accuracy, score], self.constant_guess)
    }

    /// Whether the true concepts worsen the score by much, and by more than chance would.
    pub fn truth_hurts(&self) -> bool {
        let is_clear = |(score, error): (f64, f64)| {
            self.fall_to(score) > CLEAR_FALL && (self.accuracy - score).abs() > 2.0 * error
        };
        self.true_concepts.zip(self.true_concepts_se).is_some_and(is_clear)
    }
}

pub(super) struct AblationTally<'a> {
    spec: &'a Spec,
    /// As trained, true concepts, named at mean, unsupervised off, θ fixed.
    tallies: [AnswerTally; 5],
    /// The first two again, for each part of the rows that has any.
    parts: Vec<Option<[AnswerTally; 2]>>,
    has_concept_labels: bool,
}

impl<'a> AblationTally<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        let tallies = std::array::from_fn(|_| AnswerTally::new(&spec.task));
        Self { spec, tallies, parts: vec![None; PARTS as usize], has_concept_labels: false }
    }

    /// Rows of one `group` are not independent, so they share a part.
    pub fn add(&mut self, own: Reasoning, labels: &RowLabels, group: u64) {
        let variants = || [own.logits].into_iter().chain(own.ablated);
        let part = self.parts[(xxh3_64(&group.to_le_bytes()) % PARTS) as usize]
            .get_or_insert_with(|| std::array::from_fn(|_| AnswerTally::new(&self.spec.task)));
        for (tally, logits) in
            self.tallies.iter_mut().zip(variants()).chain(part.iter_mut().zip(variants()))
        {
            tally.add(logits, &labels.targets);
        }
        self.has_concept_labels |= labels.named.iter().any(|label| !label.is_nan());
    }

    /// In the task's metric; and in balanced accuracy too, where one class has most of the rows.
    pub fn finish(self) -> (Ablations, Option<Ablations>) {
        let own = self.tallies[0].scores();
        let balanced = own.balanced_guess.map(|guess| self.scores(Metric::BalancedAccuracy, guess));
        (self.scores(self.spec.task.metric(), own.constant_guess.unwrap_or(0.0)), balanced)
    }

    fn scores(&self, metric: Metric, constant_guess: f64) -> Ablations {
        let [accuracy, true_concepts, named_at_mean, unsupervised_off, theta_fixed] =
            self.tallies.each_ref().map(|tally| tally.score(metric));
        let named_at_mean = (self.spec.named() > 0).then_some(named_at_mean);
        let fall = |from: f64, to: f64| metric.fall([from, to], constant_guess);
        let lead = fall(accuracy, constant_guess);
        Ablations {
            metric,
            accuracy,
            true_concepts: self.has_concept_labels.then_some(true_concepts),
            true_concepts_se: self.standard_error(metric).filter(|_| self.has_concept_labels),
            named_at_mean,
            unsupervised_off,
            theta_fixed,
            constant_guess,
            reliance: (named_at_mean
                .filter(|_| lead > LEAST_SKILL * fall(metric.perfect(), constant_guess)))
            .map(|at_mean| (fall(accuracy, at_mean) / lead).clamp(0.0, 1.0)),
        }
    }

    /// By the jackknife, which serves any metric.
    fn standard_error(&self, metric: Metric) -> Option<f64> {
        let gain_without = |part: &[AnswerTally; 2]| {
            let [own, given] = [0, 1].map(|i| self.tallies[i].without(&part[i]).score(metric));
            given - own
        };
        let gains: Vec<_> = self.parts.iter().flatten().map(gain_without).collect();
        let centre = mean(gains.iter().copied()).filter(|_| gains.len() > 1)?;
        let variance = mean(gains.iter().map(|gain| (gain - centre).powi(2)))?;
        Some((variance * (gains.len() - 1) as f64).sqrt())
    }
}
