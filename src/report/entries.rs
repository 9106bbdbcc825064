//! What the page says of each class and each concept. They refer to one another by number.

use super::exhibits::Exhibits;
use super::packing::rounded;
use super::survey::{Counts, Survey};
use crate::explain::descending;
use crate::inference::Means;
use crate::metrics::Scores;
use crate::model::Model;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

const MAIN_CONCEPTS: usize = 6;
const MAIN_CONFUSIONS: usize = 3;
/// Less than this would be shown as 0.00.
const LEAST_POINTS: f64 = 0.005;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClassEntry {
    name: String,
    /// The rows that have it, and those on which it is the answer.
    rows: usize,
    answered: usize,
    recall: Option<f64>,
    precision: Option<f64>,
    /// (class, rows), most first.
    confused_with: Vec<(usize, usize)>,
    /// (concept, what its presence adds on the class's rows, on average).
    r#for: Vec<(usize, f64)>,
    /// (named concept, what its presence adds).
    against: Vec<(usize, f64)>,
    #[serde(flatten)]
    exhibits: Exhibits,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ConceptEntry {
    name: String,
    /// `None` for an unsupervised concept.
    counts: Option<Counts>,
    roc_auc: Option<f64>,
    unlearned: bool,
    serves: Vec<usize>,
    /// (named concept, correlation), for an unsupervised one.
    closest: Option<(usize, f64)>,
    #[serde(flatten)]
    exhibits: Exhibits,
}

/// The places and values of the largest positive values.
fn largest(values: impl Iterator<Item = f64>) -> impl Iterator<Item = (usize, f64)> {
    let found: Vec<_> = values.enumerate().filter(|(_, x)| *x >= LEAST_POINTS).collect();
    let order = descending(found.iter().map(|&(_, x)| x)).into_iter().take(MAIN_CONCEPTS);
    order.map(move |place| (found[place].0, rounded(found[place].1)))
}

pub fn classes(
    model: &Model,
    survey: &Survey,
    means: &Means,
    scores: Option<&Scores>,
    exhibits: Vec<Exhibits>,
) -> Vec<ClassEntry> {
    let spec = &model.spec;
    let weights: Vec<_> = means.relevance.chunks(spec.outputs()).take(spec.named()).collect();
    // What a concept adds to every class alike means nothing to a softmax.
    let common = |row: &&[f32]| match spec.task.multilabel {
        true => 0.0,
        false => row.iter().sum::<f32>() / row.len() as f32,
    };
    let common: Vec<_> = weights.iter().map(common).collect();
    let entry = |(class, exhibits): (usize, Exhibits)| {
        let score = scores.map(|scores| &scores.per_class[class]);
        let Counts { found, false_alarms, .. } = survey.classes[class].counts;
        let mut confused_with: Vec<_> = survey.confusions[class].clone().into_iter().collect();
        confused_with.sort_by_key(|&(_, rows)| Reverse(rows));
        confused_with.truncate(MAIN_CONFUSIONS);
        let gains = (0..spec.concepts()).map(|d| survey.profiles.gain_by_presence(class, d));
        let losses = weights.iter().zip(&common).map(|(row, common)| (common - row[class]).into());
        ClassEntry {
            name: model.class_name(class),
            rows: score.map_or(0, |score| score.rows),
            answered: score.map_or(survey.profiles.class_rows[class], |_| found + false_alarms),
            recall: score.and_then(|score| score.recall),
            precision: score.and_then(|score| score.precision),
            confused_with,
            r#for: largest(gains).collect(),
            against: largest(losses).map(|(concept, loss)| (concept, -loss)).collect(),
            exhibits,
        }
    };
    exhibits.into_iter().enumerate().map(entry).collect()
}

pub fn concepts(
    model: &Model,
    survey: &Survey,
    scores: Option<&Scores>,
    unlearned: &[String],
    exhibits: Vec<Exhibits>,
) -> Vec<ConceptEntry> {
    let places = |names: Vec<String>| names.into_iter().zip(0..).collect::<HashMap<_, usize>>();
    let (classes, concepts) = (places(model.output_names()), places(model.unit_names()));
    let unlearned: HashSet<_> = unlearned.iter().collect();
    let entry = |(concept, exhibits): (usize, Exhibits)| {
        let (name, record) = (model.concept_name(concept), survey.concepts.get(concept));
        let score = record.and(scores).and_then(|scores| scores.concepts.per_concept.get(concept));
        let serves = survey.profiles.classes_served(concept);
        let closest = survey.profiles.closest(concept);
        ConceptEntry {
            counts: record.map(|record| record.counts),
            roc_auc: score.and_then(|score| score.roc_auc).map(rounded),
            unlearned: unlearned.contains(&name),
            serves: serves.iter().map(|name| classes[name]).collect(),
            closest: closest.map(|(name, correlation)| (concepts[&name], rounded(correlation))),
            name,
            exhibits,
        }
    };
    exhibits.into_iter().enumerate().map(entry).collect()
}
