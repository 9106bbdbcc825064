//! The pass over the rows that finds what is worth showing.

use super::leanings::Leanings;
use crate::explain::{Photos, Profiles};
use crate::inference::{Applied, Detail, Reasoning, RowLabels};
use crate::model::Spec;
use crate::task::Answer;
use anyhow::Result;

const SHORTLIST_LENGTH: usize = 4;

/// A row that can serve as an example.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub row: usize,
    /// The likeliest class or label.
    pub class: usize,
    /// A label that is not known cannot make a row wrong. A score or a grade is right if it is
    /// within the model's typical error.
    pub right: bool,
    pub unusual: bool,
}

#[derive(Clone, Copy)]
pub struct Pick {
    pub candidate: Candidate,
    /// The probability, the estimate or the concept's value that the page shows with the row.
    pub value: f32,
    /// The number that it should have been.
    pub recorded: Option<f32>,
    strength: f32,
}

/// The few rows that show something best, strongest first.
#[derive(Clone, Default)]
pub struct Shortlist(pub Vec<Pick>);

impl Shortlist {
    fn offer(
        &mut self,
        candidate: Option<Candidate>,
        strength: f32,
        value: f32,
        recorded: Option<f32>,
    ) {
        let place = self.0.partition_point(|other| other.strength >= strength);
        if let Some(candidate) = candidate.filter(|_| place < SHORTLIST_LENGTH) {
            self.0.truncate(SHORTLIST_LENGTH - 1);
            self.0.insert(place, Pick { candidate, value, recorded, strength });
        }
    }
}

/// The rows on which the model most surely gets one class or one concept wrong. Of a number,
/// they are those where it is furthest too low, and too high.
#[derive(Clone, Default)]
pub struct Record {
    pub missed: Shortlist,
    pub false_alarms: Shortlist,
}

/// What the model made of one class or concept in one row.
struct Sighting {
    seen: bool,
    /// Larger where the model is surer that it is there. Unlike `value`, it does not level off.
    strength: f32,
    value: f32,
}

impl Record {
    /// An unknown label is NaN.
    fn add(&mut self, candidate: Option<Candidate>, sighting: Sighting, label: f32) {
        let Sighting { seen, strength, value } = sighting;
        match (seen, label > 0.5) {
            _ if label.is_nan() => {}
            (false, true) => self.missed.offer(candidate, -strength, value, None),
            (true, false) => self.false_alarms.offer(candidate, strength, value, None),
            _ => {}
        }
    }

    fn add_number(&mut self, candidate: Option<Candidate>, value: f32, recorded: f32) {
        let list = if value < recorded { &mut self.missed } else { &mut self.false_alarms };
        let miss = (value - recorded).abs();
        list.offer(candidate.filter(|_| miss > 0.0), miss, value, Some(recorded));
    }
}

/// What a survey judges the answers by.
#[derive(Clone, Copy)]
pub struct Yardsticks<'a> {
    /// Those of what remains possible, if the model can promise that.
    pub limits: Option<&'a [f32]>,
    /// The RMSE of a score or a grade, on rows with labels.
    pub typical_error: Option<f64>,
}

pub struct Survey<'a> {
    spec: &'a Spec,
    pub profiles: Profiles<'a>,
    pub leanings: Leanings<'a>,
    /// With photographs, only the rows that have one.
    pub candidates: Vec<Candidate>,
    pub outputs: Vec<Record>,
    /// Of the named concepts.
    pub concepts: Vec<Record>,
    /// Of all concepts.
    pub strongest: Vec<Shortlist>,
    /// Each recorded score or grade, and then the model's.
    pub pairs: Vec<[f32; 2]>,
    /// The rows that no person need look at, and those whose one possible answer is the truth.
    pub settled: usize,
    pub settled_and_right: usize,
    pub wrong: usize,
}

impl<'a> Survey<'a> {
    pub fn of(
        applied: Applied<'a>,
        rows: &[usize],
        photos: Option<&Photos>,
        Yardsticks { limits, typical_error }: Yardsticks,
    ) -> Result<Self> {
        let (spec, task) = (&applied.model.spec, &applied.model.spec.task);
        let mut survey = Self {
            spec,
            profiles: Profiles::new(applied),
            leanings: Leanings::new(applied.model),
            candidates: Vec::new(),
            outputs: vec![Record::default(); spec.outputs()],
            concepts: vec![Record::default(); spec.named()],
            strongest: vec![Shortlist::default(); spec.concepts()],
            pairs: Vec::new(),
            settled: 0,
            settled_and_right: 0,
            wrong: 0,
        };
        let mut labels = RowLabels::new(applied.file, spec);
        applied.run(rows, Detail::Reasons, |row, own| {
            let (answer, labels) = (task.answer(own.logits), labels.read(row));
            let pair = task.recorded(&labels.targets).zip(answer.estimate);
            let miss = pair.map(|(recorded, estimate)| f64::from(estimate - recorded).abs());
            let right = match answer.estimate {
                Some(_) => miss <= typical_error,
                None => task.is_right(own.logits, &labels.targets),
            };
            let candidate = Candidate { row, class: answer.best, right, unusual: own.unusual };
            let candidate =
                photos.is_none_or(|photos| photos.path(row).is_some()).then_some(candidate);

            let possible = limits.map(|limits| task.possible(own.logits, limits));
            if let Some(possible) = possible.filter(|possible| possible.settled && !own.unusual) {
                let covered = task.covered(&possible, &labels.targets);
                survey.settled += 1;
                survey.settled_and_right += usize::from(covered.iter().all(|target| target.1));
            }
            survey.wrong += usize::from(!right);
            survey.profiles.add(own, row, labels);
            survey.leanings.add(own, answer.best);
            survey.candidates.extend(candidate);
            if let Some((recorded, estimate)) = pair {
                survey.pairs.push([recorded, estimate]);
                survey.outputs[0].add_number(candidate, estimate, recorded);
            } else if answer.estimate.is_none() {
                survey.add_classes(candidate, &answer, &labels.targets);
            }
            survey.add_concepts(candidate, own, &labels.named);
            Ok(())
        })?;
        Ok(survey)
    }

    fn add_classes(&mut self, candidate: Option<Candidate>, answer: &Answer, targets: &[f32]) {
        for (class, record) in self.outputs.iter_mut().enumerate() {
            // Where an answer is silent on a class, the page says how sure it was of another.
            let is_stated = answer.stated.contains(&class);
            let value = answer.probabilities[if is_stated { class } else { answer.best }];
            let seen = answer.chosen.binary_search(&class).is_ok();
            let strength = if is_stated { value } else { -value };
            record.add(candidate, Sighting { seen, strength, value }, targets[class]);
        }
    }

    fn add_concepts(&mut self, candidate: Option<Candidate>, reasoning: Reasoning, labels: &[f32]) {
        let values = reasoning.concepts.iter().zip(reasoning.pre_activations);
        for (concept, (&inner, &strength)) in values.enumerate() {
            let scale = self.spec.scale_of(concept);
            let value = scale.outward(inner);
            if inner != 0.0 {
                self.strongest[concept].offer(candidate, strength, value, None);
            }
            let Some(record) = self.concepts.get_mut(concept) else { continue };
            match scale.is_graded() {
                true => record.add_number(candidate, value, scale.outward(labels[concept])),
                false => {
                    let sighting = Sighting { seen: value > 0.5, strength, value };
                    record.add(candidate, sighting, labels[concept]);
                }
            }
        }
    }
}
