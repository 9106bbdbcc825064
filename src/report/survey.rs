//! The pass over the rows that finds what is worth showing.

use crate::explain::{Photos, Profiles};
use crate::inference::{Applied, Detail, Reasoning, RowLabels};
use anyhow::Result;

const SHORTLIST_LENGTH: usize = 4;

/// A row that can serve as an example.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub row: usize,
    /// The likeliest class or label.
    pub class: usize,
    /// A label that is not known cannot make a row wrong.
    pub right: bool,
}

#[derive(Clone, Copy)]
pub struct Pick {
    pub candidate: Candidate,
    /// The probability or the concept's value that the page shows with the row.
    pub value: f32,
    strength: f32,
}

/// The few rows that show something best, strongest first.
#[derive(Clone, Default)]
pub struct Shortlist(pub Vec<Pick>);

impl Shortlist {
    fn offer(&mut self, candidate: Option<Candidate>, strength: f32, value: f32) {
        let place = self.0.partition_point(|other| other.strength >= strength);
        if let Some(candidate) = candidate.filter(|_| place < SHORTLIST_LENGTH) {
            self.0.truncate(SHORTLIST_LENGTH - 1);
            self.0.insert(place, Pick { candidate, value, strength });
        }
    }
}

/// The rows on which the model most surely gets one class or one concept wrong.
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
            (false, true) => self.missed.offer(candidate, -strength, value),
            (true, false) => self.false_alarms.offer(candidate, strength, value),
            _ => {}
        }
    }
}

pub struct Survey<'a> {
    pub profiles: Profiles<'a>,
    /// With photographs, only the rows that have one.
    pub candidates: Vec<Candidate>,
    pub classes: Vec<Record>,
    /// Of the named concepts.
    pub concepts: Vec<Record>,
    /// Of all concepts.
    pub strongest: Vec<Shortlist>,
}

impl<'a> Survey<'a> {
    pub fn of(applied: Applied<'a>, rows: &[usize], photos: Option<&Photos>) -> Result<Self> {
        let spec = &applied.model.spec;
        let mut survey = Self {
            profiles: Profiles::new(applied),
            candidates: Vec::new(),
            classes: vec![Record::default(); spec.outputs()],
            concepts: vec![Record::default(); spec.named()],
            strongest: vec![Shortlist::default(); spec.concepts()],
        };
        let mut labels = RowLabels::new(applied.file, spec);
        applied.run(rows, Detail::Reasons, |row, reasoning| {
            let (answer, labels) = (spec.task.answer(reasoning.logits), labels.read(row));
            let right = spec.task.is_right(reasoning.logits, &labels.targets);
            let can_show = photos.is_none_or(|photos| photos.path(row).is_some());
            let candidate = can_show.then_some(Candidate { row, class: answer.best, right });

            survey.profiles.add(reasoning, row, labels);
            survey.candidates.extend(candidate);
            for (class, record) in survey.classes.iter_mut().enumerate() {
                // Where an answer is silent on a class, the page says how sure it was of another.
                let is_stated = answer.stated.contains(&class);
                let value = answer.probabilities[if is_stated { class } else { answer.best }];
                let (seen, strength) =
                    (answer.chosen.contains(&class), if is_stated { value } else { -value });
                record.add(candidate, Sighting { seen, strength, value }, labels.targets[class]);
            }
            survey.add_concepts(candidate, reasoning, &labels.named);
            Ok(())
        })?;
        Ok(survey)
    }

    fn add_concepts(&mut self, candidate: Option<Candidate>, reasoning: Reasoning, labels: &[f32]) {
        let values = reasoning.concepts.iter().zip(reasoning.pre_activations);
        for (concept, (&value, &strength)) in values.enumerate() {
            if value != 0.0 {
                self.strongest[concept].offer(candidate, strength, value);
            }
            if let Some(record) = self.concepts.get_mut(concept) {
                let sighting = Sighting { seen: value > 0.5, strength, value };
                record.add(candidate, sighting, labels[concept]);
            }
        }
    }
}
