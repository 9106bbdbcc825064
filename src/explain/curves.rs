//! Intervention curves: the score as more and more named concepts are corrected.

use super::{Asker, Stakes};
use crate::host::random;
use crate::inference::{Reasoning, RowLabels};
use crate::metrics::Metric;
use crate::model::{Model, TrainingSummary};
use crate::task::AnswerTally;
use rand::Rng;
use serde::Serialize;

/// The most intervals on a curve.
const STEPS: usize = 16;
/// The order by information is worked out anew before each of the first so many points.
const FRESH_POINTS: usize = 3;

/// What one correction covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Concept,
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Random,
    /// Nearest to 0.5 first.
    Uncertain,
    /// The largest share in the predicted class's logit first.
    Contribution,
    /// As `Random`, but each concept gets the opposite of its label.
    Wrong,
    /// As `engine ask` would have them.
    Information,
}

impl Order {
    const ALL: [Self; 5] =
        [Self::Random, Self::Uncertain, Self::Contribution, Self::Wrong, Self::Information];

    pub fn label(self) -> &'static str {
        [
            "In random order",
            "Most uncertain first",
            "Largest contribution first",
            "With wrong values",
            "Most informative first",
        ][self as usize]
    }
}

impl Unit {
    pub fn title(self) -> &'static str {
        ["Concepts corrected", "Groups corrected"][self as usize]
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Curve {
    pub by: Unit,
    pub order: Order,
    /// From none to all.
    pub corrected: Vec<usize>,
    /// In the task's metric.
    pub scores: Vec<f64>,
    pub balanced_accuracy: Vec<f64>,
}

/// The curves of one unit.
pub(super) struct CurveTally<'a> {
    model: &'a Model,
    by: Unit,
    /// Each of its topics is one correction.
    asker: Asker<'a>,
    corrected: Vec<usize>,
    /// For each order, one for each point.
    tallies: [Vec<AnswerTally>; 5],
}

impl<'a> CurveTally<'a> {
    /// By concept, and by group if any two concepts share one.
    pub fn all(model: &'a Model, summary: &TrainingSummary) -> Vec<Self> {
        let mut all = vec![Self::new(model, Unit::Concept, Asker::by_concept(model, summary))];
        let by_topic = Asker::new(model, summary);
        if by_topic.topics.len() < model.spec.named() {
            all.push(Self::new(model, Unit::Group, by_topic));
        }
        all
    }

    fn new(model: &'a Model, by: Unit, asker: Asker<'a>) -> Self {
        let count = asker.topics.len();
        let corrected: Vec<_> =
            (0..count).step_by(count.div_ceil(STEPS).max(1)).chain([count]).collect();
        let tallies = Order::ALL.map(|_| vec![AnswerTally::new(&model.spec.task); corrected.len()]);
        Self { model, by, asker, corrected, tallies }
    }

    /// A concept whose label is unknown takes its turn, and keeps its value. The row's `hash`
    /// decides its random order, so that the other rows in its file do not.
    pub fn add(&mut self, hash: u64, reasoning: Reasoning, labels: &RowLabels) {
        for order in Order::ALL {
            let mut queue = self.queue(order, hash, reasoning);
            let (mut logits, mut done) = (reasoning.logits.to_vec(), 0);
            for (point, &count) in self.corrected.iter().enumerate() {
                if order == Order::Information
                    && (1..=FRESH_POINTS).contains(&point)
                    && done < count
                {
                    let now = Reasoning { logits: &logits, ..reasoning };
                    let stakes = Stakes::among(
                        now,
                        &self.model.spec.task.contenders(&logits),
                        labels.named.len(),
                    );
                    queue[done..]
                        .iter_mut()
                        .for_each(|entry| entry.0 = self.asker.gain(entry.1, &stakes));
                    queue[done..].sort_by(|a, b| b.0.total_cmp(&a.0));
                }
                for &concept in
                    queue[done..count].iter().flat_map(|entry| &self.asker.topics[entry.1].members)
                {
                    let label = labels.named[concept];
                    let value = if order == Order::Wrong { 1.0 - label } else { label };
                    reasoning.correct(&mut logits, concept, value);
                }
                done = count;
                self.tallies[order as usize][point].add(&logits, &labels.targets);
            }
        }
    }

    /// Each topic's urgency, and its place.
    fn queue(&self, order: Order, hash: u64, reasoning: Reasoning) -> Vec<(f32, usize)> {
        let spec = &self.model.spec;
        let outputs = spec.task.weighed(reasoning.logits);
        let size = |&concept: &usize| {
            outputs.clone().map(|k| reasoning.contribution(concept, k).abs()).sum::<f32>()
        };
        let doubt = |&concept: &usize| -(reasoning.concepts[concept] - 0.5).abs();
        let mut random = random::stream(spec.settings.seed ^ hash, "corrections", 0);
        let urgency = |members: &Vec<usize>| match order {
            Order::Random | Order::Wrong => random.random(),
            Order::Uncertain => members.iter().map(doubt).sum::<f32>() / members.len() as f32,
            Order::Contribution => members.iter().map(size).sum(),
            Order::Information => 0.0,
        };
        let members = self.asker.topics.iter().map(|topic| &topic.members);
        let mut queue: Vec<_> = members.map(urgency).zip(0..).collect();
        arrange(&mut queue, 0, &self.corrected[1..self.corrected.len() - 1]);
        queue
    }

    pub fn curves(&self) -> [Curve; 5] {
        let scores = |order: Order, metric: Metric| {
            self.tallies[order as usize].iter().map(|tally| tally.score(metric)).collect()
        };
        Order::ALL.map(|order| Curve {
            by: self.by,
            order,
            corrected: self.corrected.clone(),
            scores: scores(order, self.model.spec.task.metric()),
            balanced_accuracy: scores(order, Metric::BalancedAccuracy),
        })
    }
}

/// Puts the most urgent entries before each of `cuts`, which are places in a queue that holds this
/// `part` from place `start`. The order between two cuts changes no score, so it is not sorted.
fn arrange(part: &mut [(f32, usize)], start: usize, cuts: &[usize]) {
    let (earlier, [cut, later @ ..]) = cuts.split_at(cuts.len() / 2) else { return };
    let order = |a: &(f32, usize), b: &(f32, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    part.select_nth_unstable_by(cut - start, order);
    let (before, after) = part.split_at_mut(cut - start);
    arrange(before, start, earlier);
    arrange(after, *cut, later);
}
