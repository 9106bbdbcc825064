//! Each row's best next question for an expert.

use super::Asker;
use crate::inference::{Applied, Corrections, Detail, TRAIN_AGAIN};
use anyhow::{Context, Result};
use serde::Serialize;
use std::collections::HashSet;

#[derive(Serialize)]
pub struct Asked {
    pub row: usize,
    pub id: Option<String>,
    /// A concept, or a group.
    pub question: String,
    pub gain: f32,
}

/// The most valuable rows come first, and a row with nothing left to ask is left out. The
/// corrections are the answers so far. `declined` holds (row, concept) where the expert could not say.
pub fn ask(
    applied: Applied,
    rows: &[usize],
    declined: &HashSet<(usize, usize)>,
) -> Result<Vec<Asked>> {
    let Applied { model, file, corrections, .. } = applied;
    Corrections::named_in(model)?;
    let summary = model.provenance.training.as_ref().with_context(|| {
        format!(
            "asking needs the answers that training rows had, which this model lacks: {TRAIN_AGAIN}"
        )
    })?;
    let (asker, mut asked) = (Asker::new(model, summary), Vec::new());
    applied.run(rows, Detail::Reasons, |row, reasoning| {
        let is_open = |&concept: &usize| {
            !declined.contains(&(row, concept))
                && corrections.is_none_or(|given| !given.sets(row, concept))
        };
        let best = asker.best(reasoning, |topic| topic.members.iter().any(is_open));
        asked.extend(best.map(|(topic, gain)| Asked {
            row,
            id: file.ids().map(|ids| ids[row].clone()),
            question: asker.topics[topic].name.clone(),
            gain,
        }));
        Ok(())
    })?;
    asked.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    Ok(asked)
}
