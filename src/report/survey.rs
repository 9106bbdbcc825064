//! The pass over the rows that finds what is worth showing.

use crate::explain::{Photos, Profiles};
use crate::inference::{Answer, Reasoner, RowLabels};
use anyhow::Result;

pub struct Candidate {
    pub row: usize,
    pub class: usize,
    /// Every row of a file without labels counts as right.
    pub right: bool,
}

pub struct Survey<'a> {
    pub profiles: Profiles<'a>,
    /// The rows that can serve as examples: with photographs, only those that have one.
    pub candidates: Vec<Candidate>,
}

impl<'a> Survey<'a> {
    pub fn of(
        reasoner: &mut Reasoner<'a>,
        rows: &[usize],
        photos: Option<&Photos>,
    ) -> Result<Self> {
        let spec = &reasoner.model.spec;
        let (mut profiles, mut candidates) = (Profiles::new(reasoner), Vec::new());
        let mut labels = RowLabels::new(reasoner.file, spec);
        reasoner.run(rows, |row, reasoning| {
            let (logits, labels) = (reasoning.logits(), labels.read(row));
            profiles.add(reasoning, &logits, labels);
            if photos.is_none_or(|photos| photos.path(row).is_some()) {
                profiles.offer(row, reasoning);
                let answer = Answer::new(&logits, spec.task.multilabel);
                let right = labels.is_unlabelled() || answer.chosen == labels.classes();
                candidates.push(Candidate { row, class: answer.best, right });
            }
            Ok(())
        })?;
        Ok(Self { profiles, candidates })
    }
}
