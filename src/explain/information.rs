//! How much an expert's answer about one concept, or one group, would tell of the model's.
//!
//! The logits are linear in the concepts, so each possible answer costs one short product.

use crate::host::vectors::add_multiple;
use crate::inference::Reasoning;
use crate::model::{Model, Topic, TrainingSummary};

/// A concept that the model is sure of is still wrong about this often.
const LEAST_CHANCE: f32 = 0.02;
/// An answer with less of a chance than this is not worked out.
const NEGLIGIBLE: f32 = 2e-4;
/// The steps in which a measure is tried.
const MEASURE_STEPS: usize = 8;

/// The questions that can be put about a model's rows.
pub struct Asker<'a> {
    model: &'a Model,
    pub topics: Vec<Topic>,
    /// For each topic, each possible answer, as a value for each of its members.
    pub answers: Vec<Vec<Vec<f32>>>,
    categorical: Vec<bool>,
    misfits: Vec<f32>,
}

/// What the answers would move in one row: some of its logits, and the named concepts' weights on those.
pub struct Stakes<'a> {
    values: &'a [f32],
    logits: Vec<f32>,
    relevance: Vec<f32>,
}

impl<'a> Stakes<'a> {
    pub fn among(reasoning: Reasoning<'a>, outputs: &[usize], named: usize) -> Self {
        let mut relevance = Vec::with_capacity(named * outputs.len());
        for weights in (0..named).map(|concept| reasoning.relevance_of(concept)) {
            relevance.extend(outputs.iter().map(|&output| weights[output]));
        }
        let logits = outputs.iter().map(|&output| reasoning.logits[output]).collect();
        Self { values: reasoning.corrected, logits, relevance }
    }
}

impl<'a> Asker<'a> {
    /// With a question for each of the model's topics.
    pub fn new(model: &'a Model, summary: &TrainingSummary) -> Self {
        Self::of(model, model.topics(), summary)
    }

    pub fn by_concept(model: &'a Model, summary: &TrainingSummary) -> Self {
        let alone = |concept| Topic { name: model.concept_name(concept), members: vec![concept] };
        Self::of(model, (0..model.spec.named()).map(alone).collect(), summary)
    }

    fn of(model: &'a Model, topics: Vec<Topic>, summary: &TrainingSummary) -> Self {
        let answers = |(place, Topic { members, .. }): (usize, &Topic)| -> Vec<Vec<f32>> {
            let with_on = |on: &[usize]| members.iter().map(|d| on.contains(d).into()).collect();
            let scale = model.spec.scale_of(members[0]);
            let steps = match (scale.steps, scale.is_graded()) {
                (true, _) => scale.span() as usize,
                (false, graded) => {
                    if graded {
                        MEASURE_STEPS
                    } else {
                        1
                    }
                }
            };
            match members.len() {
                1 => (0..=steps).map(|step| vec![step as f32 / steps.max(1) as f32]).collect(),
                _ if summary.patterns[place].is_empty() => members.chunks(1).map(with_on).collect(),
                _ => summary.patterns[place].iter().map(|on| with_on(on)).collect(),
            }
        };
        Self {
            model,
            answers: topics.iter().enumerate().map(answers).collect(),
            categorical: topics.iter().map(|topic| topic.is_categorical(&model.spec)).collect(),
            topics,
            misfits: summary.misfits.clone(),
        }
    }

    /// Of each answer to a topic, from the model's own `values`. They need not sum to 1.
    fn odds(&self, topic: usize, values: &[f32]) -> Vec<f32> {
        let (members, answers) = (&self.topics[topic].members, self.answers[topic].iter());
        if self.categorical[topic] {
            return members.iter().map(|&concept| values[concept]).collect();
        }
        if self.model.spec.scale_of(members[0]).is_graded() {
            let spread = self.misfits[members[0]].max(0.25 / answers.len() as f32);
            let distance =
                |answer: &Vec<f32>| (answer[0] - values[members[0]].clamp(0.0, 1.0)) / spread;
            return answers.map(|answer| (-0.5 * distance(answer).powi(2)).exp()).collect();
        }
        let chance = |(&concept, &is_on): (&usize, &f32)| {
            let on = values[concept].clamp(LEAST_CHANCE, 1.0 - LEAST_CHANCE);
            if is_on == 1.0 { on } else { 1.0 - on }
        };
        answers.map(|answer| members.iter().zip(answer).map(chance).product()).collect()
    }

    /// The same as shares of 1, with 0 for an answer that is not worth working out.
    pub fn chances(&self, topic: usize, values: &[f32]) -> Vec<f32> {
        let mut odds = self.odds(topic, values);
        let least = NEGLIGIBLE * odds.iter().sum::<f32>();
        let total: f32 = odds.iter().filter(|&&own| own > least).sum();
        odds.iter_mut().for_each(|own| *own = if *own > least { *own / total } else { 0.0 });
        odds
    }

    /// The mutual information of a topic's answer and the model's, in nats; for a score, the
    /// variance that the answer would explain.
    pub fn gain(&self, topic: usize, stakes: &Stakes) -> f32 {
        let (chances, width) = (self.chances(topic, stakes.values), stakes.logits.len());
        let likely = || chances.iter().zip(&self.answers[topic]).filter(|(own, _)| **own > 0.0);
        let mut logits = stakes.logits.repeat(likely().count());
        for ((_, answer), logits) in likely().zip(logits.chunks_mut(width)) {
            for (&concept, value) in self.topics[topic].members.iter().zip(answer) {
                add_multiple(
                    logits,
                    &stakes.relevance[concept * width..],
                    value - stakes.values[concept],
                );
            }
        }
        let cases: Vec<_> = likely().map(|(&chance, _)| chance).zip(logits.chunks(width)).collect();
        self.model.spec.task.information(&cases)
    }

    /// The topic with the most to gain among those that are `open`, and that gain.
    pub fn best(
        &self,
        reasoning: Reasoning,
        open: impl Fn(&Topic) -> bool,
    ) -> Option<(usize, f32)> {
        let every: Vec<_> = (0..reasoning.logits.len()).collect();
        let stakes = Stakes::among(reasoning, &every, self.model.spec.named());
        let open = (0..self.topics.len()).rev().filter(|&topic| open(&self.topics[topic]));
        open.map(|topic| (topic, self.gain(topic, &stakes))).max_by(|a, b| a.1.total_cmp(&b.1))
    }
}
