//! Rows whose whole reasoning goes into the page, so that the reader can correct it there.

use super::packing::{Weights, packed};
use super::previews::Previews;
use super::survey::Candidate;
use crate::explain::{Mapper, Saliency, descending};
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
pub struct Example {
    row: usize,
    chosen: Vec<usize>,
    /// `None` for a row without labels.
    truth: Option<Vec<usize>>,
    /// The labels of several that are not known.
    unknown: Vec<usize>,
    logits: String,
    bias: String,
    residual: String,
    values: String,
    /// Of the named concepts; NaN where unknown.
    labels: String,
    /// The classes that the weights cover, where there is no room for all.
    classes: Option<Vec<usize>>,
    relevance: Option<Weights>,
    offsets: Option<Weights>,
    /// Each named concept's map, as a byte for each place.
    maps: Option<String>,
}

pub fn gather(
    applied: Applied,
    candidates: &[Candidate],
    previews: &mut Previews,
) -> Result<Vec<Example>> {
    let mut mapper = Mapper::new(applied)?;
    let (file, spec) = (applied.file, &applied.model.spec);
    let mut bytes_a_class = 0;
    applied.run(
        &[candidates[0].row],
        Detail::Reasons,
        |_, Reasoning { relevance, offsets, .. }| {
            bytes_a_class = (relevance.len() + offsets.len()) / spec.outputs() * size_of::<i16>();
            Ok(())
        },
    )?;
    // Each concept also has a value, a label and a scale, which take as much as six classes do.
    let (room, overhead) = (BUDGET / bytes_a_class, 6);
    let count = (room / (spec.outputs() + overhead)).clamp(FEWEST, MOST);
    let followed = (room / count).saturating_sub(overhead).max(FEWEST_CLASSES);

    let (mut examples, mut labels) = (Vec::new(), RowLabels::new(file, spec));
    applied.run(
        &choose(candidates, count, spec.settings.seed),
        Detail::Reasons,
        |row, reasoning| {
            let (labels, logits) = (labels.read(row), reasoning.logits);
            let classes = followed_classes(reasoning, labels, followed);
            previews.add_example(row);
            let mapper = mapper.as_mut().filter(|_| previews.has_photo(row));
            let maps = mapper.map(|mapper| mapper.maps(row, 0..spec.named())).transpose()?;
            let levels =
                maps.map(|maps| maps.iter().flat_map(Saliency::levels).collect::<Vec<_>>());
            let is_unknown = |&class: &usize| labels.targets[class].is_nan();
            examples.push(Example {
                row,
                chosen: spec.task.chosen(logits),
                truth: file.has_label(row).then(|| labels.classes()),
                unknown: (0..labels.targets.len()).filter(is_unknown).collect(),
                logits: packed(logits),
                bias: packed(reasoning.bias),
                residual: packed(reasoning.residual),
                values: packed(reasoning.concepts),
                labels: packed(&labels.named),
                relevance: Weights::of(reasoning.relevance, spec.outputs(), &classes),
                offsets: Weights::of(reasoning.offsets, spec.outputs(), &classes),
                classes: (classes.len() < spec.outputs()).then_some(classes),
                maps: levels.map(|levels| packed(&levels)),
            });
            Ok(())
        },
    )?;
    Ok(examples)
}

/// The `count` classes that a reader is likeliest to meet, in the model's order: the likeliest, the
/// row's own, and then those that lead as the model sees the concepts, or as they are labelled.
fn followed_classes(reasoning: Reasoning, labels: &RowLabels, count: usize) -> Vec<usize> {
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
fn choose(candidates: &[Candidate], count: usize, seed: u64) -> Vec<usize> {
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
        ranked.extend(first.into_iter().chain(repeats).map(|c| c.row).enumerate().take(count));
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().take(count).map(|(_, row)| row).collect()
}
