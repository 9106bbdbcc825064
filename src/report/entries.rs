//! What the page says of each output, concept and topic. They refer to one another by number.

use super::exhibits::Exhibits;
use super::grades::{Grade, Graded, likely_recall};
use super::leanings::Sides;
use super::packing::rounded;
use super::survey::Survey;
use crate::data::Scale;
use crate::explain::{Asker, Audit};
use crate::metrics::{ConceptScore, Counts, Scores};
use crate::model::{Model, Topic};
use serde::Serialize;
use std::collections::{HashMap, HashSet};

const MAIN_CONFUSIONS: usize = 3;

/// How the model does on rows with labels.
pub type Checks = (Audit, Scores);

/// A class or a label. A score or a grade is one output, whose counts the page does not show.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OutputEntry {
    /// Without labels, only how often it is predicted.
    #[serde(flatten)]
    counts: Counts,
    recall: Option<f64>,
    likely_recall: Option<[f64; 2]>,
    /// (class, rows), most first.
    confused_with: Vec<(usize, usize)>,
    #[serde(flatten)]
    sides: Sides,
    #[serde(flatten)]
    exhibits: Exhibits,
}

#[derive(Serialize)]
pub struct ConceptEntry {
    name: String,
    #[serde(flatten)]
    kind: ConceptKind,
    #[serde(flatten)]
    grade: Graded,
    #[serde(flatten)]
    sides: Sides,
    #[serde(flatten)]
    exhibits: Exhibits,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum ConceptKind {
    Presence {
        counts: Counts,
        roc_auc: Option<f64>,
    },
    /// The errors are in its own units: the model's, and that of always answering its mean.
    Graded {
        scale: Scale,
        known: usize,
        error: Option<f64>,
        guess: Option<f64>,
    },
    /// `closest` is a named concept and its correlation.
    Pattern {
        description: Vec<String>,
        active_rows: usize,
        closest: Option<(usize, f64)>,
    },
}

/// What a reader corrects in one go.
#[derive(Serialize)]
pub struct TopicEntry {
    /// A concept on its own has its own name.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    members: Vec<usize>,
    /// Each answer that an expert may give, as the concepts that are not 0 in it, and their values.
    answers: Vec<Vec<(usize, f32)>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attribute: Option<Attribute>,
}

/// A categorical concept, judged as a whole.
#[derive(Serialize)]
struct Attribute {
    known: usize,
    right: usize,
    /// The share of its commonest value.
    guess: f64,
    #[serde(flatten)]
    grade: Graded,
}

pub fn outputs(
    model: &Model,
    survey: &Survey,
    scores: Option<&Scores>,
    exhibits: Vec<Exhibits>,
) -> Vec<OutputEntry> {
    let scores = scores.filter(|scores| scores.per_class.len() == model.spec.outputs());
    let entry = |(output, exhibits): (usize, Exhibits)| {
        let score = scores.map(|scores| &scores.per_class[output]);
        let predicted = survey.profiles.class_rows[output];
        let counts = score.map_or(Counts { predicted, ..Counts::default() }, |own| own.counts);
        let mistakes = score.iter().flat_map(|score| &score.mistakes);
        OutputEntry {
            counts,
            recall: counts.recall(),
            likely_recall: likely_recall(counts).map(|range| range.map(rounded)),
            confused_with: mistakes.copied().take(MAIN_CONFUSIONS).collect(),
            sides: survey.leanings.of_output(output),
            exhibits,
        }
    };
    exhibits.into_iter().enumerate().map(entry).collect()
}

fn unlearned(checks: Option<&Checks>) -> HashSet<&String> {
    checks.iter().flat_map(|(audit, _)| &audit.verdict.learning.unlearned_concepts).collect()
}

fn score_of(checks: Option<&Checks>, concept: usize) -> Option<&ConceptScore> {
    checks?.1.concepts.per_concept.get(concept)
}

pub fn concepts(
    model: &Model,
    survey: &Survey,
    checks: Option<&Checks>,
    exhibits: Vec<Exhibits>,
) -> Vec<ConceptEntry> {
    let places: HashMap<_, usize> = model.unit_names().into_iter().zip(0..).collect();
    let unlearned = unlearned(checks);
    let pattern = |concept: usize| {
        let (unit, closest) = (concept - model.spec.named(), survey.profiles.closest(concept));
        // The model's own words are those that `explain` gives.
        let own = model.provenance.training.as_ref().map(|own| &own.descriptions[unit]);
        let found = checks.map(|(audit, _)| &audit.unsupervised[unit].description);
        ConceptKind::Pattern {
            description: own.filter(|own| !own.is_empty()).or(found).cloned().unwrap_or_default(),
            active_rows: survey.leanings.rows[concept],
            closest: closest.map(|(name, correlation)| (places[&name], rounded(correlation))),
        }
    };
    let named = |scale: Scale, score: Option<&ConceptScore>| match scale.is_graded() {
        true => ConceptKind::Graded {
            scale,
            known: score.map_or(0, |score| score.known),
            error: score.and_then(|score| score.rmse),
            guess: score.and_then(|score| score.constant_rmse),
        },
        false => ConceptKind::Presence {
            counts: score.map(|score| score.counts).unwrap_or_default(),
            roc_auc: score.and_then(|score| score.roc_auc).map(rounded),
        },
    };
    let entry = |(concept, exhibits): (usize, Exhibits)| {
        let (name, score) = (model.concept_name(concept), score_of(checks, concept));
        let (kind, grade) = match concept < model.spec.named() {
            true => (
                named(model.spec.scale_of(concept), score),
                Graded::of_concept(score, unlearned.contains(&name)),
            ),
            false => (pattern(concept), Grade::Unnamed.with(0.0)),
        };
        ConceptEntry { name, kind, grade, sides: survey.leanings.of_concept(concept), exhibits }
    };
    exhibits.into_iter().enumerate().map(entry).collect()
}

pub fn topics(model: &Model, asker: Option<&Asker>, checks: Option<&Checks>) -> Vec<TopicEntry> {
    let unlearned = unlearned(checks);
    // The scores are of the categorical topics, in their order.
    let mut scores = checks.iter().flat_map(|(_, scores)| &scores.concepts.per_group);
    let mut attribute = |members: &[usize]| {
        let Some(score) = scores.next().filter(|score| score.known > 0) else {
            return Attribute { known: 0, right: 0, guess: 0.0, grade: Grade::Unchecked.with(0.0) };
        };
        let rows = members.iter().filter_map(|&d| Some(score_of(checks, d)?.on));
        let guess = rows.max().unwrap_or(0) as f64 / score.known as f64;
        let is_unlearned = members.iter().all(|&d| unlearned.contains(&model.concept_name(d)));
        Attribute {
            known: score.known,
            right: (score.accuracy.unwrap_or(0.0) * score.known as f64).round() as usize,
            guess,
            grade: Graded::of_attribute(score, guess, is_unlearned),
        }
    };
    let entry = |(place, topic): (usize, Topic)| {
        let sparse = |values: &Vec<f32>| {
            let pairs = topic.members.iter().copied().zip(values.iter().copied());
            pairs.filter(|&(_, value)| value != 0.0).collect()
        };
        TopicEntry {
            answers: asker.iter().flat_map(|asker| &asker.answers[place]).map(sparse).collect(),
            attribute: topic.is_categorical(&model.spec).then(|| attribute(&topic.members)),
            name: (topic.members.len() > 1).then_some(topic.name),
            members: topic.members,
        }
    };
    model.topics().into_iter().enumerate().map(entry).collect()
}
