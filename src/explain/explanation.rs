//! Why a row gets its prediction, and what it would get after corrections.

use super::question::typed_values;
use super::saliency::Mapper;
use super::{ColumnEffects, Question, Splitter};
use crate::data::lookup::find_class;
use crate::error::usage;
use crate::inference::{Applied, Detail, NotFinite, Reasoning, RowLabels, check_labels};
use crate::model::Model;
use anyhow::Result;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub row: usize,
    pub id: Option<String>,
    /// For a row that is a text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The file's own class, labels or score for the row, if it has any that suit the model.
    pub truth: Option<Vec<String>>,
    /// The class, or the labels that are on, after any corrections.
    pub predicted: Vec<String>,
    pub unusual: bool,
    #[serde(flatten)]
    pub answer: Output,
    /// Its contributions and its bias sum to `logit`.
    #[serde(flatten)]
    pub terms: Terms,
    pub versus: Option<Versus>,
    /// The model's own prediction, where there are corrections.
    pub before: Option<Before>,
}

#[derive(Debug, Serialize)]
pub struct Output {
    /// For a score, its name.
    pub class: String,
    pub class_index: usize,
    pub logit: f32,
    /// A score has none.
    pub confidence: Option<f32>,
    /// The score or the expected grade, and the ends of its interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prediction: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub low: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub high: Option<f32>,
}

#[derive(Debug, Serialize)]
pub struct Terms {
    /// What the effects and the baseline sum to: the log-odds of one of two classes, or else the logit.
    pub output: f32,
    /// The output if every concept had its usual value.
    pub baseline: f32,
    /// All of the logit that belongs to no concept, with any residual.
    pub bias: f32,
    /// The part of `bias` that comes straight from the features, in a model that has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub residual: Option<f32>,
    /// The named concepts' part of the summed sizes of all contributions and the residual.
    pub named_share: Option<f32>,
    /// One for each concept, in the model's order.
    pub contributions: Vec<Contribution>,
    /// Of a table's row as it is, so not after corrections.
    #[serde(flatten)]
    pub by_column: Option<ColumnEffects>,
}

/// Values are in the concept's own units.
#[derive(Debug, Serialize)]
pub struct Contribution {
    pub concept: String,
    pub named: bool,
    pub value: f32,
    /// Its mean over the training rows; the low end of its scale in a model that lacks that.
    pub usual: f32,
    /// What it adds to the output by being at `value` and not at `usual`.
    pub effect: f32,
    pub relevance: f32,
    /// The value times the relevance, and in an embedding model what the concept adds when off.
    pub contribution: f32,
    /// What an unsupervised concept goes with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Vec<String>>,
    /// The model's own value, where a correction or a what-if has set or moved it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<f32>,
    #[serde(skip)]
    pub is_set: bool,
    /// Rows of the concept's map, where the file has maps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saliency: Option<Vec<Vec<f32>>>,
}

#[derive(Debug, Serialize)]
pub struct Versus {
    #[serde(flatten)]
    pub answer: Output,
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
    pub answer: Output,
}

impl Explanation {
    pub fn of(applied: Applied, question: &Question, warn: &mut dyn FnMut(String)) -> Result<Self> {
        Ok(Self::of_rows(applied, question, &[question.row], warn)?.remove(0))
    }

    /// The same question of each of `rows`, in place of its own row.
    pub fn of_rows(
        applied: Applied,
        question: &Question,
        rows: &[usize],
        warn: &mut dyn FnMut(String),
    ) -> Result<Vec<Self>> {
        let Applied { model, file, .. } = applied.explainable()?;
        if let Some(row) = rows.iter().find(|&&row| row >= file.rows()) {
            let (path, last) = (file.path().display(), file.rows() - 1);
            usage!("there is no row {row}: {path} has rows 0 to {last}");
        }
        let (corrections, what_if) =
            (typed_values(model, &question.corrections)?, typed_values(model, &question.what_if)?);
        let is_edited = corrections.is_some() || what_if.is_some();
        let edited =
            Applied { corrections: corrections.as_ref(), what_if: what_if.as_ref(), ..applied };
        let classes = model.output_names();
        let asked = |name: &Option<String>| {
            name.as_ref().map(|name| find_class(name, &classes)).transpose()
        };
        let mut explainer = Explainer {
            applied: edited,
            class: asked(&question.class)?,
            rival: asked(&question.versus)?,
            units: model.unit_names(),
            limits: applied.limits()?,
            splitter: if is_edited { None } else { Splitter::new(applied)? },
            mapper: Mapper::new(applied)?,
            has_truth: check_labels(model, file).is_ok(),
        };
        let mut all = Vec::with_capacity(rows.len());
        match edited.run(rows, Detail::Reasons, |row, own| {
            explainer.explain(row, own).map(|one| all.push(one))
        }) {
            Err(error) if is_edited && error.is::<NotFinite>() => {
                usage!("the corrected values are too large")
            }
            result => result?,
        }
        applied.warn_of_unusual_rows(rows, warn);
        Ok(all)
    }
}

/// What the explanations of several rows share.
struct Explainer<'a> {
    applied: Applied<'a>,
    class: Option<usize>,
    rival: Option<usize>,
    units: Vec<String>,
    limits: Option<Vec<f32>>,
    splitter: Option<Splitter<'a>>,
    mapper: Option<Mapper<'a>>,
    has_truth: bool,
}

impl Explainer<'_> {
    fn explain(&mut self, row: usize, own: Reasoning) -> Result<Explanation> {
        let (Applied { model, file, corrections, what_if, .. }, task) =
            (self.applied, &self.applied.model.spec.task);
        let (predicted, answer) = self.decide(own.logits, self.class);
        if self.rival.is_some() && task.outputs == 1 {
            usage!("--versus needs classes with a logit each, and this model has one for {task}");
        } else if self.rival == Some(answer.class_index) {
            usage!("--versus needs another class than the one explained, {:?}", answer.class);
        }
        let logit = task.direction(answer.class_index).0;
        let mut terms = self.terms(row, own, logit, None)?;
        if let Some(mapper) = &mut self.mapper {
            for (map, term) in
                mapper.maps(row, 0..self.units.len())?.iter().zip(&mut terms.contributions)
            {
                term.saliency = Some(map.values.chunks(map.columns).map(Vec::from).collect());
            }
        }
        let versus = self.rival.map(|rival| {
            let (_, other) = self.decide(own.logits, Some(rival));
            anyhow::Ok(Versus {
                margin: answer.logit - other.logit,
                answer: other,
                terms: self.terms(row, own, logit, Some(rival))?,
            })
        });
        let before = corrections.or(what_if).map(|_| {
            let (mut logits, edited) =
                (own.logits.to_vec(), Reasoning { concepts: own.corrected, ..own });
            (0..)
                .zip(own.concepts)
                .for_each(|(concept, &value)| edited.correct(&mut logits, concept, value));
            let (predicted, answer) = self.decide(&logits, self.class);
            Before { predicted, answer }
        });
        Ok(Explanation {
            row,
            id: file.ids().map(|ids| ids[row].clone()),
            text: file.texts().map(|texts| texts[row].clone()),
            truth: (self.has_truth && file.has_label(row)).then(|| match file.score(row) {
                Some(score) => vec![(score as f32).to_string()],
                None => names(model, RowLabels::new(file, &model.spec).read(row).classes()),
            }),
            predicted,
            unusual: own.unusual,
            answer,
            terms,
            versus: versus.transpose()?,
            before,
        })
    }

    /// The classes that the logits choose, and what they say of `class`, or else of the likeliest.
    fn decide(&self, logits: &[f32], class: Option<usize>) -> (Vec<String>, Output) {
        let (model, task) = (self.applied.model, &self.applied.model.spec.task);
        let answer = task.answer(logits);
        let class_index = class.unwrap_or(answer.best);
        let interval =
            self.limits.as_ref().and_then(|limits| task.possible(logits, limits).interval);
        let output = Output {
            class: model.class_name(class_index),
            class_index,
            logit: logits[task.direction(class_index).0],
            confidence: answer.probabilities.get(class_index).copied(),
            prediction: answer.estimate,
            low: interval.map(|ends| ends[0]),
            high: interval.map(|ends| ends[1]),
        };
        (names(model, answer.chosen), output)
    }

    /// Of one logit, less that of any `rival`.
    fn terms(
        &mut self,
        row: usize,
        own: Reasoning,
        logit: usize,
        rival: Option<usize>,
    ) -> Result<Terms> {
        let (Applied { model, corrections, what_if, .. }, spec) =
            (self.applied, &self.applied.model.spec);
        let (summary, opposite) =
            (model.provenance.training.as_ref(), rival.or(spec.task.opposite(logit)));
        let lead = |of: &[f32], over: Option<usize>| match of.is_empty() {
            true => 0.0,
            false => of[logit] - over.map_or(0.0, |other| of[other]),
        };
        let residual = (!own.residual.is_empty()).then(|| lead(own.residual, rival));
        let mut bias = lead(own.bias, rival) + residual.unwrap_or(0.0);
        let [mut named_sizes, mut all_sizes] = [0.0, residual.map_or(0.0, f32::abs)];
        let term = |(unit, name): (usize, &String)| {
            let (scale, value, named) =
                (spec.scale_of(unit), own.corrected[unit], unit < spec.named());
            let (weights, usual) =
                (own.relevance_of(unit), summary.map_or(0.0, |own| own.concepts[unit]));
            let (relevance, added) = (
                lead(weights, rival) / scale.span(),
                lead(weights, rival) * value + lead(own.offsets_of(unit), rival),
            );
            // A rating of 1 adds nothing inside the model, so what it adds in its own units leaves the bias.
            bias -= relevance * scale.low;
            (named_sizes, all_sizes) =
                (named_sizes + f32::from(named) * added.abs(), all_sizes + added.abs());
            let is_set = corrections.into_iter().chain(what_if).any(|edit| edit.sets(row, unit));
            let has_moved = (value - own.concepts[unit]).abs() > 1e-5;
            Contribution {
                concept: name.clone(),
                named,
                value: scale.outward(value),
                usual: scale.outward(usual),
                effect: lead(weights, opposite) * (value - usual),
                relevance,
                contribution: added + relevance * scale.low,
                description: summary
                    .filter(|_| !named)
                    .map(|own| own.descriptions[unit - spec.named()].clone()),
                was: (is_set || has_moved).then(|| scale.outward(own.concepts[unit])),
                is_set,
                saliency: None,
            }
        };
        let contributions: Vec<_> = self.units.iter().enumerate().map(term).collect();
        let output = lead(own.logits, opposite);
        Ok(Terms {
            output,
            baseline: output - contributions.iter().map(|term| term.effect).sum::<f32>(),
            bias,
            residual,
            named_share: (all_sizes > 0.0).then(|| named_sizes / all_sizes),
            contributions,
            by_column: self
                .splitter
                .as_mut()
                .map(|own| own.split(row, logit, opposite))
                .transpose()?,
        })
    }
}

fn names(model: &Model, classes: Vec<usize>) -> Vec<String> {
    classes.into_iter().map(|class| model.class_name(class)).collect()
}

impl Terms {
    /// The places of the `count` largest effects, of either sign, and of any concepts that were set.
    pub fn largest(&self, count: usize) -> Vec<usize> {
        let terms = &self.contributions;
        let order = super::descending(terms.iter().map(|term| term.effect.abs().into()));
        let shown = |&(rank, unit): &(usize, usize)| rank < count || terms[unit].is_set;
        order.into_iter().enumerate().filter(shown).map(|(_, unit)| unit).collect()
    }
}
