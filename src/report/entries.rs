//! What the page says of each class and each concept. They refer to one another by number.

use super::exhibits::Exhibits;
use super::grades::{Grade, likely_recall};
use super::packing::rounded;
use super::survey::Survey;
use crate::explain::descending;
use crate::inference::{Applied, Detail};
use crate::metrics::{Counts, Scores};
use crate::model::{Model, TrainingSummary};
use anyhow::Result;
use serde::Serialize;
use std::collections::{HashMap, HashSet};

const MAIN_CONCEPTS: usize = 6;
const MAIN_CONFUSIONS: usize = 3;
/// Less than this would be shown as 0.00.
const LEAST_POINTS: f64 = 0.005;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClassEntry {
    name: String,
    /// Without labels, only how often it is predicted.
    #[serde(flatten)]
    counts: Counts,
    recall: Option<f64>,
    likely_recall: Option<[f64; 2]>,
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
    grade: Grade,
    trust: f64,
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
    applied: Applied,
    survey: &Survey,
    means: &TrainingSummary,
    scores: Option<&Scores>,
    exhibits: Vec<Exhibits>,
) -> Result<Vec<ClassEntry>> {
    let (model, spec, mut weights) = (applied.model, &applied.model.spec, Vec::new());
    // The relevances of the mean context are the same for any row.
    applied.run(&[survey.candidates[0].row], Detail::Ablations(means), |_, fixed| {
        weights.extend((0..spec.named()).map(|concept| fixed.relevance_of(concept).to_vec()));
        Ok(())
    })?;
    let common: Vec<_> = weights.iter().map(|row| spec.task.idle_part(row)).collect();
    let entry = |(class, exhibits): (usize, Exhibits)| {
        let score = scores.map(|scores| &scores.per_class[class]);
        let unscored = Counts { predicted: survey.profiles.class_rows[class], ..Counts::default() };
        let counts = score.map_or(unscored, |score| score.counts);
        let mistakes = score.iter().flat_map(|score| &score.mistakes);
        let gains = (0..spec.concepts()).map(|d| survey.profiles.gain_by_presence(class, d));
        let losses = weights.iter().zip(&common).map(|(row, common)| (common - row[class]).into());
        ClassEntry {
            name: model.class_name(class),
            counts,
            recall: counts.recall(),
            likely_recall: likely_recall(counts).map(|range| range.map(rounded)),
            confused_with: mistakes.copied().take(MAIN_CONFUSIONS).collect(),
            r#for: largest(gains).collect(),
            against: largest(losses).map(|(concept, loss)| (concept, -loss)).collect(),
            exhibits,
        }
    };
    Ok(exhibits.into_iter().enumerate().map(entry).collect())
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
        let (name, is_named) = (model.concept_name(concept), concept < model.spec.named());
        let score =
            scores.and_then(|scores| scores.concepts.per_concept.get(concept)).filter(|_| is_named);
        let counts = is_named.then(|| score.map(|score| score.counts).unwrap_or_default());
        let (grade, trust) = Grade::of(counts, unlearned.contains(&name));
        let serves = survey.profiles.classes_served(concept);
        let closest = survey.profiles.closest(concept);
        ConceptEntry {
            counts,
            roc_auc: score.and_then(|score| score.roc_auc).map(rounded),
            grade,
            trust: rounded(trust),
            serves: serves.iter().map(|name| classes[name]).collect(),
            closest: closest.map(|(name, correlation)| (concepts[&name], rounded(correlation))),
            name,
            exhibits,
        }
    };
    exhibits.into_iter().enumerate().map(entry).collect()
}
