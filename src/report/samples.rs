//! Rows whose whole reasoning goes into the page, so that the reader can correct it there.

use super::pictures::Pictures;
use super::survey::{Candidate, Survey};
use crate::explain::{Mapper, Saliency};
use crate::inference::{Reasoner, RowLabels};
use crate::random;
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rand::seq::SliceRandom;
use serde::Serialize;
use std::collections::HashSet;

const MOST: usize = 16;
/// Bytes for all samples' θ and maps, before they are encoded.
const BUDGET: usize = 3_000_000;
const PHOTO_SIDE: u32 = 288;

#[derive(Serialize)]
pub struct Sample {
    row: usize,
    id: Option<String>,
    /// `None` in a file without labels.
    truth: Option<Vec<usize>>,
    /// Of the named concepts; NaN, and so null, where unknown.
    labels: Vec<f32>,
    values: Vec<f32>,
    bias: Vec<f32>,
    /// D×K little-endian f32, in base 64.
    relevance: String,
    /// Likewise, and empty for a model without them.
    offsets: String,
    /// Each concept's levels, in base 64.
    maps: Option<String>,
}

pub fn gather(
    reasoner: &mut Reasoner,
    survey: &Survey,
    pictures: &mut Pictures,
) -> Result<Vec<Sample>> {
    let mut mapper = Mapper::new(reasoner)?;
    let (file, spec) = (reasoner.file, &reasoner.model.spec);
    let places = file.map_size().map_or(0, |(rows, columns)| rows * columns);
    let bytes_each = spec.concepts() * (spec.outputs() * size_of::<f32>() + places);
    let rows = choose(&survey.candidates, (BUDGET / bytes_each).clamp(2, MOST), spec.settings.seed);
    let (mut samples, mut labels) = (Vec::new(), RowLabels::new(file, spec));
    reasoner.run(&rows, |row, reasoning| {
        let labels = labels.read(row);
        let mapper = if pictures.add(row, PHOTO_SIDE) { mapper.as_mut() } else { None };
        let maps = mapper.map(|mapper| mapper.maps(row, 0..spec.concepts())).transpose()?;
        let levels = maps.map(|maps| maps.iter().flat_map(Saliency::levels).collect::<Vec<_>>());
        samples.push(Sample {
            row,
            id: file.ids().map(|ids| ids[row].clone()),
            truth: file.has_label(row).then(|| labels.classes()),
            labels: labels.named.clone(),
            values: reasoning.concepts.into(),
            bias: reasoning.beside_concepts(),
            relevance: BASE64_STANDARD.encode(bytemuck::cast_slice(reasoning.relevance)),
            offsets: BASE64_STANDARD.encode(bytemuck::cast_slice(reasoning.offsets)),
            maps: levels.map(|levels| BASE64_STANDARD.encode(levels)),
        });
        Ok(())
    })?;
    Ok(samples)
}

/// Wrong and right rows in turn, drawn at random, and of different classes while there are any.
fn choose(candidates: &[Candidate], count: usize, seed: u64) -> Vec<usize> {
    let mut shuffled: Vec<_> = candidates.iter().collect();
    shuffled.shuffle(&mut random::stream(seed, "samples", 0));
    let mut ranked = Vec::new();
    for right in [false, true] {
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
