//! Why one row gets its prediction, and what it would get after corrections.

use super::groups::Correctable;
use super::lookup::find_class;
use super::saliency::Mapper;
use crate::error::usage;
use crate::inference::{Applied, Detail, Reasoning, RowLabels, check_labels};
use crate::model::Model;
use anyhow::Result;
use serde::Serialize;

/// Splits `NAME=VALUE` as it was typed.
pub fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    // A group's value may be such as `>=50`, so a sign that follows another does not split.
    let splits = |&(at, _): &(usize, &str)| !text[..at].ends_with(['<', '>']);
    let (at, _) = (text.rmatch_indices('=').find(splits).or(text.rmatch_indices('=').next()))
        .ok_or("expected NAME=VALUE, such as red=1 or food=positive")?;
    Ok((text[..at].into(), text[at + 1..].into()))
}

/// What to explain. Start from the default, and set what you want to ask.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Question {
    pub row: usize,
    /// The class to explain, if not the predicted one.
    pub class: Option<String>,
    /// The class whose logit to compare that one's with.
    pub versus: Option<String>,
    /// Each is a concept and a number, or a group and one of its values.
    pub corrections: Vec<(String, String)>,
}

impl Question {
    /// Each corrected concept's place among the model's, and its value.
    fn values(&self, model: &Model) -> Result<Vec<(usize, f32)>> {
        let (units, mut values) = (model.unit_names(), Vec::new());
        for (name, value) in &self.corrections {
            let set = Correctable::find(name, &units)?.settings(value)?;
            if set.is_empty() {
                usage!("{value:?} must be a number, or one of a group's values, to set {name:?}");
            }
            if set.iter().any(|&(unit, x)| unit < model.spec.named() && !(0.0..=1.0).contains(&x)) {
                usage!("{name:?} cannot be set to {value}: a named concept runs from 0 to 1");
            }
            values.extend(set);
        }
        Ok(values)
    }
}

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub row: usize,
    pub id: Option<String>,
    /// For a row that is a text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The file's own class or labels for the row, if it has any that suit the model.
    pub truth: Option<Vec<String>>,
    /// The class, or the labels that are on, after any corrections.
    pub predicted: Vec<String>,
    #[serde(flatten)]
    pub output: Output,
    /// These sum to `logit`.
    #[serde(flatten)]
    pub terms: Terms,
    pub versus: Option<Versus>,
    /// The model's own prediction, where there are corrections.
    pub before: Option<Before>,
}

#[derive(Debug, Serialize)]
pub struct Output {
    pub class: String,
    pub class_index: usize,
    pub logit: f32,
    pub confidence: f32,
}

#[derive(Debug, Serialize)]
pub struct Terms {
    /// All that belongs to no concept, with any residual.
    pub bias: f32,
    /// The part of `bias` that comes straight from the features, in a model that has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub residual: Option<f32>,
    /// The named concepts' part of the summed sizes of all contributions and the residual.
    pub named_share: Option<f32>,
    /// One for each concept, in the model's order.
    pub contributions: Vec<Contribution>,
}

#[derive(Debug, Serialize)]
pub struct Contribution {
    pub concept: String,
    pub named: bool,
    pub value: f32,
    pub relevance: f32,
    /// The value times the relevance, and in an embedding model what the concept adds when off.
    pub contribution: f32,
    /// The model's own value, where it was corrected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<f32>,
    /// Rows of the concept's map, where the file has maps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saliency: Option<Vec<Vec<f32>>>,
}

#[derive(Debug, Serialize)]
pub struct Versus {
    #[serde(flatten)]
    pub output: Output,
    /// The explained class's logit less this one's.
    pub margin: f32,
    /// These sum to `margin`.
    #[serde(flatten)]
    pub terms: Terms,
}

#[derive(Debug, Serialize)]
pub struct Before {
    pub predicted: Vec<String>,
    #[serde(flatten)]
    pub output: Output,
}

impl Explanation {
    pub fn of(applied: Applied, question: &Question, warn: &mut dyn FnMut(String)) -> Result<Self> {
        let (Applied { model, file, .. }, row) = (applied.explainable()?, question.row);
        if row >= file.rows() {
            let (path, last) = (file.path().display(), file.rows() - 1);
            usage!("there is no row {row}: {path} has rows 0 to {last}");
        }
        let mut explained = None;
        applied.run(&[row], Detail::Reasons, |_, reasoning| {
            explained = Some(Self::from_reasoning(model, reasoning, question)?);
            Ok(())
        })?;
        let mut explanation = explained.expect("the row was visited");
        explanation.id = file.ids().map(|ids| ids[row].clone());
        explanation.text = file.texts().map(|texts| texts[row].clone());
        explanation.truth = (check_labels(model, file).is_ok() && file.has_label(row)).then(|| {
            let classes = RowLabels::new(file, &model.spec).read(row).classes();
            classes.into_iter().map(|class| model.class_name(class)).collect()
        });
        if let Some(mut mapper) = Mapper::new(applied)? {
            let terms = &mut explanation.terms.contributions;
            for (map, term) in mapper.maps(row, 0..terms.len())?.iter().zip(terms) {
                term.saliency = Some(map.values.chunks(map.columns).map(Vec::from).collect());
            }
        }
        applied.warn_of_far_rows(&[row], warn);
        file.check_unchanged()?;
        Ok(explanation)
    }

    fn from_reasoning(model: &Model, own: Reasoning, question: &Question) -> Result<Self> {
        let (units, classes) = (model.unit_names(), model.output_names());
        let mut values = own.concepts.to_vec();
        let mut was = vec![None; values.len()];
        for (concept, value) in question.values(model)? {
            if was[concept].replace(own.concepts[concept]).is_some() && values[concept] != value {
                usage!("--set gives {:?} two values", units[concept]);
            }
            values[concept] = value;
        }
        let mut logits = own.logits.to_vec();
        (0..).zip(&values).for_each(|(concept, &value)| own.correct(&mut logits, concept, value));
        if !logits.iter().all(|x| x.is_finite()) {
            usage!("the corrected values are too large");
        }
        let corrected = Reasoning { concepts: &values, logits: &logits, ..own };
        let asked = |name: &Option<String>| {
            name.as_ref().map(|name| find_class(name, &classes)).transpose()
        };
        let (class, rival) = (asked(&question.class)?, asked(&question.versus)?);

        let decide = |reasoning: Reasoning, class: Option<usize>| {
            let (logits, answer) = (reasoning.logits, model.spec.task.answer(reasoning.logits));
            let class_index = class.unwrap_or(answer.best);
            let (logit, confidence) = (logits[class_index], answer.probabilities[class_index]);
            let class = classes[class_index].clone();
            (
                answer.chosen.iter().map(|&k| classes[k].clone()).collect(),
                Output { class, class_index, logit, confidence },
            )
        };
        let (predicted, output) = decide(corrected, class);
        if rival == Some(output.class_index) {
            usage!("--versus needs another class than the one explained, {:?}", output.class);
        }
        let terms = |rival: Option<usize>| {
            let lead = |of: &[f32]| of[output.class_index] - rival.map_or(0.0, |rival| of[rival]);
            let term = |(unit, name): (usize, &String)| {
                let (value, relevance) = (values[unit], lead(own.relevance_of(unit)));
                let (concept, named) = (name.clone(), unit < model.spec.named());
                let against = rival.map_or(0.0, |rival| corrected.contribution(unit, rival));
                let contribution = corrected.contribution(unit, output.class_index) - against;
                Contribution {
                    concept,
                    named,
                    value,
                    relevance,
                    contribution,
                    was: was[unit],
                    saliency: None,
                }
            };
            let [bias, residual] =
                [own.bias, own.residual].map(|part| (!part.is_empty()).then(|| lead(part)));
            Terms::new(
                bias.unwrap_or(0.0) + residual.unwrap_or(0.0),
                residual,
                units.iter().enumerate().map(term).collect(),
            )
        };
        let versus = rival.map(|_| decide(corrected, rival).1).map(|other| Versus {
            margin: output.logit - other.logit,
            output: other,
            terms: terms(rival),
        });
        let before = was.iter().any(Option::is_some).then(|| decide(own, class));
        let before = before.map(|(predicted, output)| Before { predicted, output });
        let (row, terms) = (question.row, terms(None));
        Ok(Self {
            row,
            id: None,
            text: None,
            truth: None,
            predicted,
            output,
            terms,
            versus,
            before,
        })
    }
}

impl Terms {
    fn new(bias: f32, residual: Option<f32>, contributions: Vec<Contribution>) -> Self {
        let size = |term: &Contribution| term.contribution.abs();
        let all = contributions.iter().map(size).sum::<f32>() + residual.map_or(0.0, f32::abs);
        let named =
            contributions.iter().filter(|term| term.named).map(size).fold(0.0, |a, b| a + b);
        Self { bias, residual, named_share: (all > 0.0).then(|| named / all), contributions }
    }

    /// The places of the `count` largest contributions, of either sign, and of any corrected ones.
    pub fn largest(&self, count: usize) -> Vec<usize> {
        let terms = &self.contributions;
        let order = super::descending(terms.iter().map(|term| term.contribution.abs().into()));
        let shown = |&(rank, unit): &(usize, usize)| rank < count || terms[unit].was.is_some();
        order.into_iter().enumerate().filter(shown).map(|(_, unit)| unit).collect()
    }
}
