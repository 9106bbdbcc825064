//! Intervention curves: the score as more and more named concepts are corrected.

use super::groups::group_of;
use crate::host::random;
use crate::inference::{Reasoning, RowLabels};
use crate::metrics::Metric;
use crate::model::Model;
use crate::task::AnswerTally;
use rand::Rng;
use serde::Serialize;
use std::collections::BTreeMap;

/// The most intervals on a curve.
const STEPS: usize = 16;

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
}

impl Order {
    const ALL: [Self; 4] = [Self::Random, Self::Uncertain, Self::Contribution, Self::Wrong];

    pub fn label(self) -> &'static str {
        [
            "In random order",
            "Most uncertain first",
            "Largest contribution first",
            "With wrong values",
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
    /// In accuracy, or mF1.
    pub scores: Vec<f64>,
    pub balanced_accuracy: Vec<f64>,
}

/// The curves of one unit.
pub(super) struct CurveTally<'a> {
    model: &'a Model,
    by: Unit,
    /// The concepts that each correction covers.
    members: Vec<Vec<usize>>,
    corrected: Vec<usize>,
    /// For each order, one for each point.
    tallies: [Vec<AnswerTally>; 4],
}

impl<'a> CurveTally<'a> {
    /// By concept, and by group if any two concepts share one.
    pub fn all(model: &'a Model) -> Vec<Self> {
        let named = model.spec.named();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for concept in 0..named {
            let name = model.concept_name(concept);
            let group = group_of(&name).map(|(group, _)| group.to_owned());
            groups.entry(group.ok_or(concept)).or_default().push(concept);
        }
        let mut all = vec![Self::new(model, Unit::Concept, (0..named).map(|d| vec![d]).collect())];
        if groups.len() < named {
            all.push(Self::new(model, Unit::Group, groups.into_values().collect()));
        }
        all
    }

    fn new(model: &'a Model, by: Unit, members: Vec<Vec<usize>>) -> Self {
        let stride = members.len().div_ceil(STEPS).max(1);
        let corrected: Vec<_> = (0..members.len()).step_by(stride).chain([members.len()]).collect();
        let tallies = Order::ALL.map(|_| vec![AnswerTally::new(model.spec.task); corrected.len()]);
        Self { model, by, members, corrected, tallies }
    }

    /// A concept whose label is unknown takes its turn, and keeps its value.
    pub fn add(&mut self, row: usize, reasoning: Reasoning, labels: &RowLabels) {
        for order in Order::ALL {
            let queue = self.queue(order, row, reasoning);
            let (mut logits, mut done) = (reasoning.logits.to_vec(), 0);
            for (&count, tally) in self.corrected.iter().zip(&mut self.tallies[order as usize]) {
                for &concept in queue[done..count].iter().flat_map(|&unit| &self.members[unit]) {
                    let label = labels.named[concept];
                    let value = if order == Order::Wrong { 1.0 - label } else { label };
                    reasoning.correct(&mut logits, concept, value);
                }
                done = count;
                tally.add(&logits, &labels.targets);
            }
        }
    }

    fn queue(&self, order: Order, row: usize, reasoning: Reasoning) -> Vec<usize> {
        let spec = &self.model.spec;
        let outputs = (spec.task.stated)(reasoning.logits);
        let size = |&concept: &usize| {
            outputs.clone().map(|k| reasoning.contribution(concept, k).abs()).sum::<f32>()
        };
        let doubt = |&concept: &usize| -(reasoning.concepts[concept] - 0.5).abs();
        let mut random = random::stream(spec.settings.seed, "corrections", row);
        let urgency = |members: &Vec<usize>| match order {
            Order::Random | Order::Wrong => random.random(),
            Order::Uncertain => members.iter().map(doubt).sum::<f32>() / members.len() as f32,
            Order::Contribution => members.iter().map(size).sum(),
        };
        let mut queue: Vec<_> = self.members.iter().map(urgency).zip(0..).collect();
        arrange(&mut queue, 0, &self.corrected[1..self.corrected.len() - 1]);
        queue.into_iter().map(|(_, unit)| unit).collect()
    }

    pub fn curves(&self) -> [Curve; 4] {
        let scores = |order: Order, metric: Metric| {
            self.tallies[order as usize].iter().map(|tally| tally.score(metric)).collect()
        };
        Order::ALL.map(|order| Curve {
            by: self.by,
            order,
            corrected: self.corrected.clone(),
            scores: scores(order, self.model.spec.task.metric),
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
