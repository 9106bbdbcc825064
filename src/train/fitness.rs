//! Whether the training rows' labels can teach what they seem to.

use crate::data::{Dataset, far_code, listed};
use crate::settings::Flags;
use anyhow::{Result, ensure};

pub(super) fn check_scores(data: &Dataset, rows: &[usize]) -> Result<()> {
    /// A model answers in f32, which would lose the differences of scores that lie further from 0.
    const MOST_RANGES: f64 = 1e4;
    let sorted = data.sorted_scores(rows);
    let (Some(&low), Some(&high)) = (sorted.first(), sorted.last()) else { return Ok(()) };
    ensure!(
        low == high || low.abs() <= MOST_RANGES * (high - low),
        "the scores, from {low} to {high}, differ too little for their size: subtract {} from all",
        low.trunc()
    );
    let is_nines = |far: &f32| far.abs() > 9.0 && far.abs().to_string().bytes().all(|d| d == b'9');
    let code = far_code(&Vec::from_iter(sorted.iter().map(|&score| score as f32))).filter(is_nines);
    code.iter().try_for_each(|code| {
        anyhow::bail!("the score {code} seems to be a code for unknown: pack with --missing {code}")
    })
}

/// The data's concepts that have no label in `rows`, and then those whose labels are all the same.
pub(super) fn unvaried_concepts(data: &Dataset, rows: &[usize]) -> [Vec<usize>; 2] {
    let mut unvaried = Vec::from_iter((0..data.named()).map(|concept| (concept, None)));
    let mut labels = vec![0.0; data.named()];
    for &row in rows {
        if unvaried.is_empty() {
            break;
        }
        data.concepts_into(row, &mut labels);
        unvaried.retain_mut(|(concept, first)| {
            let label = labels[*concept];
            label.is_nan() || *first.get_or_insert(label) == label
        });
    }
    [false, true].map(|has_label| {
        let own = unvaried.iter().filter(|(_, first)| first.is_some() == has_label);
        own.map(|&(concept, _)| concept).collect()
    })
}

/// The concepts but the `unlabelled`. Those would learn whatever serves the task,
/// under a name that they have no right to. Flags that need all the concepts get them.
pub(super) fn labelled_concepts(
    data: &Dataset,
    unlabelled: &[usize],
    flags: &Flags,
    cautions: &mut Vec<String>,
) -> Vec<usize> {
    let all = Vec::from_iter(0..data.named());
    let needed = flags.named.unwrap_or(usize::from(flags.model.is_some()));
    if flags.preset.is_some() || needed + unlabelled.len() > all.len() {
        return all;
    }
    let name = |&concept: &usize| {
        data.concept_names().map_or(concept.to_string(), |names| names[concept].clone())
    };
    let names = unlabelled.iter().map(name).collect();
    cautions.extend(listed(
        "concept has",
        "concepts have",
        "no label, and no place in the model",
        names,
    ));
    all.into_iter().filter(|concept| !unlabelled.contains(concept)).collect()
}
