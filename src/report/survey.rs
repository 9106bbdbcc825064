//! The pass over the rows that finds what is worth showing.

use crate::explain::{Photos, Profiles};
use crate::inference::{Answer, Reasoner, Reasoning, RowLabels};
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;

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

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub found: usize,
    pub missed: usize,
    pub false_alarms: usize,
    pub absent: usize,
}

/// How the model does on one class or one concept, over the rows where it is known.
#[derive(Clone, Default)]
pub struct Record {
    pub counts: Counts,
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
            (true, true) => self.counts.found += 1,
            (false, false) => self.counts.absent += 1,
            (false, true) => {
                self.counts.missed += 1;
                self.missed.offer(candidate, -strength, value);
            }
            (true, false) => {
                self.counts.false_alarms += 1;
                self.false_alarms.offer(candidate, strength, value);
            }
        }
    }
}

pub struct Survey<'a> {
    pub profiles: Profiles<'a>,
    /// With photographs, only the rows that have one.
    pub candidates: Vec<Candidate>,
    pub wrong_rows: usize,
    pub classes: Vec<Record>,
    /// For each class, how many of its rows are taken for each other one.
    pub confusions: Vec<BTreeMap<usize, usize>>,
    /// Of the named concepts.
    pub concepts: Vec<Record>,
    /// Of all concepts.
    pub strongest: Vec<Shortlist>,
}

impl<'a> Survey<'a> {
    pub fn of(
        reasoner: &mut Reasoner<'a>,
        rows: &[usize],
        photos: Option<&Photos>,
    ) -> Result<Self> {
        let spec = &reasoner.model.spec;
        let mut survey = Self {
            profiles: Profiles::new(reasoner),
            candidates: Vec::new(),
            wrong_rows: 0,
            classes: vec![Record::default(); spec.outputs()],
            confusions: vec![BTreeMap::new(); spec.outputs()],
            concepts: vec![Record::default(); spec.named()],
            strongest: vec![Shortlist::default(); spec.concepts()],
        };
        let (file, multilabel) = (reasoner.file, spec.task.multilabel);
        let mut labels = RowLabels::new(file, spec);
        reasoner.run(rows, |row, reasoning| {
            let (logits, labels) = (reasoning.logits(), labels.read(row));
            let answer = Answer::new(&logits, multilabel);
            let is_chosen =
                |class| if multilabel { logits[class] > 0.0 } else { class == answer.best };
            // A file without class names may stop short of the model's last classes.
            let target = |class: usize| match file.label(row) {
                Some(label) => f32::from(label == class),
                None => labels.targets.get(class).copied().unwrap_or(f32::NAN),
            };
            let agrees =
                |class| target(class).is_nan() || is_chosen(class) == (target(class) > 0.5);
            let right = (0..logits.len()).all(agrees);
            let can_show = photos.is_none_or(|photos| photos.path(row).is_some());
            let candidate = can_show.then_some(Candidate { row, class: answer.best, right });

            survey.profiles.add(reasoning, &logits, labels);
            survey.candidates.extend(candidate);
            survey.wrong_rows += usize::from(!right);
            if let Some(label) = file.label(row).filter(|_| !right) {
                *survey.confusions[label].entry(answer.best).or_default() += 1;
            }
            for (class, record) in survey.classes.iter_mut().enumerate() {
                let seen = is_chosen(class);
                // Of one class among several, the page says how sure the model was of its answer.
                let value = answer.probabilities[if multilabel { class } else { answer.best }];
                let strength = if multilabel || seen { value } else { -value };
                record.add(candidate, Sighting { seen, strength, value }, target(class));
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
