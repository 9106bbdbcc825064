//! Rows whose whole reasoning goes into the page, so that the reader can correct it there.

use super::by_column::{self, ByColumn};
use super::packing::{Weights, packed};
use super::previews::Previews;
use super::survey::Candidate;
use crate::explain::{Asker, Mapper, Saliency, Splitter, descending};
use crate::host::random;
use crate::inference::{Applied, Detail, Reasoning, RowLabels};
use anyhow::Result;
use rand::seq::SliceRandom;
use serde::Serialize;
use std::collections::HashSet;

const MOST: usize = 24;
const FEWEST: usize = 8;
/// Bytes for all the examples' weights, before they are encoded.
const BUDGET: usize = 1_400_000;
/// An example follows at least so many classes, whatever the budget.
const FEWEST_CLASSES: usize = 4;

/// Its strings are f32 values in base 64, unless they say otherwise.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Example {
    row: usize,
    chosen: Vec<usize>,
    /// `None` for a row without labels.
    truth: Option<Vec<usize>>,
    /// The labels of several that are not known.
    unknown: Vec<usize>,
    /// The score or the expected grade, and what it should have been.
    estimate: Option<f64>,
    recorded: Option<f64>,
    right: bool,
    logits: String,
    residual: String,
    values: String,
    /// Of the named concepts; NaN where unknown.
    labels: String,
    /// The outputs that the weights cover, where there is no room for all.
    followed: Option<Vec<usize>>,
    relevance: Option<Weights>,
    /// The topic most worth asking about, and the chance of each answer to each topic in turn.
    question: Option<usize>,
    chances: Option<String>,
    by_column: Vec<ByColumn>,
    /// Each named concept's map, as a byte for each place.
    maps: Option<String>,
}

pub fn gather(
    applied: Applied,
    candidates: &[Candidate],
    asker: Option<&Asker>,
    previews: &mut Previews,
) -> Result<Vec<Example>> {
    let (file, spec) = (applied.file, &applied.model.spec);
    let mut mapper = Mapper::new(applied)?;
    let mut splitter = if previews.shows_values() { Splitter::new(applied)? } else { None };
    // Each concept also has a value, a label, a scale and two chances, which take as much as ten
    // classes do.
    let (room, overhead) = (BUDGET / (spec.concepts() * size_of::<i16>()), 10);
    let count = (room / (spec.outputs() + overhead)).clamp(FEWEST, MOST);
    let most_followed = (room / count).saturating_sub(overhead).max(FEWEST_CLASSES);

    let chosen = choose(candidates, count, spec.settings.seed);
    let rows: Vec<_> = chosen.iter().map(|candidate| candidate.row).collect();
    let (mut examples, mut labels) = (Vec::new(), RowLabels::new(file, spec));
    applied.run(&rows, Detail::Reasons, |row, reasoning| {
        let (labels, logits) = (labels.read(row), reasoning.logits);
        let (candidate, answer) = (chosen[examples.len()], spec.task.answer(logits));
        let followed = followed_outputs(reasoning, labels, most_followed);
        previews.add_example(candidate);
        let mapper = mapper.as_mut().filter(|_| previews.has_photo(row));
        let maps = mapper.map(|mapper| mapper.maps(row, 0..spec.named())).transpose()?;
        let levels = maps.map(|maps| maps.iter().flat_map(Saliency::levels).collect::<Vec<_>>());
        let chances = asker.map(|asker| {
            let of_topic = |topic| asker.chances(topic, reasoning.concepts);
            packed(&(0..asker.topics.len()).flat_map(of_topic).collect::<Vec<_>>())
        });
        let questions = by_column::questions(&spec.task, logits, labels);
        let by_column = splitter.iter_mut().flat_map(|splitter| {
            let split = |&question| ByColumn::of(splitter, row, question, previews);
            questions.iter().map(split).collect::<Vec<_>>()
        });
        let is_unknown = |&class: &usize| labels.targets[class].is_nan();
        examples.push(Example {
            row,
            chosen: answer.chosen,
            truth: file.has_label(row).then(|| labels.classes()),
            unknown: (0..labels.targets.len()).filter(is_unknown).collect(),
            estimate: answer.estimate.map(f64::from),
            recorded: spec.task.recorded(&labels.targets).map(f64::from),
            right: candidate.right,
            logits: packed(logits),
            residual: packed(reasoning.residual),
            values: packed(reasoning.concepts),
            labels: packed(&labels.named),
            relevance: Weights::of(reasoning.relevance, spec.outputs(), &followed),
            followed: (followed.len() < spec.outputs()).then_some(followed),
            question: asker.and_then(|asker| asker.best(reasoning, |_| true)).map(|best| best.0),
            chances,
            by_column: by_column.collect::<Result<_>>()?,
            maps: levels.map(|levels| packed(&levels)),
        });
        Ok(())
    })?;
    Ok(examples)
}

/// The `count` classes that a reader is likeliest to meet, in the model's order: the likeliest, the
/// row's own, and then those that lead as the model sees the concepts, or as they are labelled.
fn followed_outputs(reasoning: Reasoning, labels: &RowLabels, count: usize) -> Vec<usize> {
    if count >= reasoning.logits.len() {
        return (0..reasoning.logits.len()).collect();
    }
    let ranked = |logits: &[f32]| descending(logits.iter().map(|&logit| logit.into()));
    let mut logits = reasoning.logits.to_vec();
    let own = ranked(&logits);
    (0..).zip(&labels.named).for_each(|(d, &label)| reasoning.correct(&mut logits, d, label));
    let in_turn = own.iter().zip(ranked(&logits)).flat_map(|(&own, corrected)| [own, corrected]);
    let wanted = [own[0]].into_iter().chain(labels.classes()).chain(in_turn);
    let mut seen = HashSet::new();
    let mut classes: Vec<_> = wanted.filter(|&class| seen.insert(class)).take(count).collect();
    classes.sort_unstable();
    classes
}

/// Right and wrong rows in turn, drawn at random, and of different classes while there are any.
fn choose(candidates: &[Candidate], count: usize, seed: u64) -> Vec<Candidate> {
    let mut shuffled: Vec<_> = candidates.iter().collect();
    shuffled.shuffle(&mut random::stream(seed, "samples", 0));
    let mut ranked = Vec::new();
    for right in [true, false] {
        let mut seen = HashSet::new();
        let (first, repeats): (Vec<&Candidate>, Vec<_>) = shuffled
            .iter()
            .copied()
            .filter(|c| c.right == right)
            .partition(|c| seen.insert(c.class));
        ranked.extend(first.into_iter().chain(repeats).copied().enumerate().take(count));
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().take(count).map(|(_, candidate)| candidate).collect()
}
