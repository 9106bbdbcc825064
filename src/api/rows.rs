//! What a model says of single rows: predictions, explanations, questions and doubts.

use super::model::as_json;
use super::{Data, Error, Features, Model, Observer, Split};
use crate::explain::{self, Answers, Explanation, Question};
use crate::inference::{Applied, Corrections, Purpose};
use crate::pack::TextTable;
use crate::task::Answer;
use anyhow::ensure;
use serde_json::Value;
use std::time::{Duration, Instant};

/// How often a prediction asks whether it is cancelled. In Python that takes the GIL.
const ASKING_INTERVAL: Duration = Duration::from_millis(100);

/// The model's results for one row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The most likely class, label or grade, as a place in [`Model::class_names`].
    pub class: usize,
    /// That class, or every label that is on.
    pub chosen: Vec<usize>,
    pub logits: Vec<f32>,
    /// Of each class, label or grade. A score has none.
    pub probabilities: Vec<f32>,
    /// The score, or the expected grade.
    pub estimate: Option<f32>,
    /// Its interval, at a coverage of 0.9 unless [`Model::covering`] has asked for another.
    pub interval: Option<[f32; 2]>,
    /// After [`Model::covering`], the classes that remain possible, or the labels that may be on.
    pub possible: Vec<usize>,
    /// After [`Model::covering`], whether one answer remains and the row is not unusual.
    pub settled: bool,
    /// Whether the row has a value unlike any in training.
    pub unusual: bool,
    /// In the order of [`Model::concept_names`], and in their own units.
    pub concepts: Vec<f32>,
}

/// Values for the named concepts. Each list holds row after row, with a value for each named
/// concept in its own units, or NaN to keep the model's own. Start from the default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Edits {
    /// What the model misread.
    pub corrections: Option<Vec<f32>>,
    /// What would be different of the rows themselves, so that the unsupervised concepts move too.
    pub what_if: Option<Vec<f32>>,
    /// In place of `corrections`: the row, question and answer of lines that [`Model::ask`] gave.
    pub answers: Vec<(usize, String, String)>,
}

impl Edits {
    /// The corrections, and the what-if.
    fn checked(
        self,
        Applied { model, file, .. }: Applied,
        warn: &mut dyn FnMut(String),
    ) -> anyhow::Result<(Answers, Option<Corrections<'static>>)> {
        let read =
            |values: Option<_>| values.map(|all| Corrections::new(model, file, all)).transpose();
        let (corrections, what_if) = (read(self.corrections)?, read(self.what_if)?);
        if self.answers.is_empty() {
            return Ok((Answers { corrections, ..Answers::default() }, what_if));
        }
        ensure!(corrections.is_none(), "give corrections or answers, not both");
        let cells =
            |(row, question, answer): (usize, _, _)| vec![row.to_string(), question, answer];
        let sheet = TextTable {
            headings: ["row", "question", "answer"].map(String::from).into(),
            rows: (1..).zip(self.answers.into_iter().map(cells)).collect(),
            note: None,
        };
        Ok((
            explain::corrections_in(&[("the list of answers".into(), sheet)], model, file, warn)?,
            what_if,
        ))
    }
}

impl Model {
    /// One prediction for each row, in order. The file needs no labels. Warnings go to standard error.
    pub fn predict(&self, features: &Features) -> Result<Vec<Prediction>, Error> {
        self.predict_data(features, &mut ())
    }

    /// As [`Model::predict`], on any data and with an observer.
    pub fn predict_data(
        &self,
        data: &Data,
        observer: &mut dyn Observer,
    ) -> Result<Vec<Prediction>, Error> {
        let mut all = Vec::with_capacity(data.rows());
        self.predict_each(data, Edits::default(), observer, |prediction| all.push(prediction))?;
        Ok(all)
    }

    /// Passes each row's prediction to `visit`, and keeps none.
    pub fn predict_each(
        &self,
        data: &Data,
        edits: Edits,
        observer: &mut dyn Observer,
        mut visit: impl FnMut(Prediction),
    ) -> Result<(), Error> {
        let opened = self.open(data, Purpose::Answers, observer)?;
        let applied = Applied { coverage: self.coverage, ..opened.applied() };
        let (Answers { corrections, .. }, what_if) =
            edits.checked(applied, &mut |text| observer.warning(&text))?;
        let applied =
            Applied { corrections: corrections.as_ref(), what_if: what_if.as_ref(), ..applied };
        applied.caution(&mut |text| observer.warning(&text));
        let (mut asked, is_covering) = (Instant::now(), self.coverage.is_some());
        Ok(applied.predict(|own| {
            let (interval, settled) = (own.interval(), is_covering && own.is_settled());
            let Answer { best: class, chosen, probabilities, estimate, .. } = own.answer;
            let possible =
                own.possible.filter(|_| is_covering).map_or(Vec::new(), |own| own.classes);
            let (logits, unusual, concepts) = (own.logits.into(), own.unusual, own.concepts);
            visit(Prediction {
                class,
                chosen,
                logits,
                probabilities,
                estimate,
                interval,
                possible,
                settled,
                unusual,
                concepts,
            });
            if asked.elapsed() > ASKING_INTERVAL {
                ensure!(!observer.cancelled(), "the prediction was cancelled");
                asked = Instant::now();
            }
            Ok(())
        })?)
    }

    /// Why a row gets its prediction, as `engine explain --json` gives it. Each correction is a
    /// concept's name and the value to give it.
    pub fn explain(
        &self,
        data: &Data,
        row: usize,
        corrections: &[(&str, f32)],
        observer: &mut dyn Observer,
    ) -> Result<Value, Error> {
        let corrections =
            corrections.iter().map(|&(name, value)| (name.into(), value.to_string())).collect();
        self.explain_question(data, &Question { row, corrections, ..Question::default() }, observer)
    }

    /// As [`Model::explain`], for any class, and with a what-if or corrections of groups too.
    pub fn explain_question(
        &self,
        data: &Data,
        question: &Question,
        observer: &mut dyn Observer,
    ) -> Result<Value, Error> {
        self.apply(data, Purpose::OneRow, observer, |applied, warn| {
            as_json(Explanation::of(applied, question, warn)?)
        })
    }

    /// A list with the same question answered for every row, whatever its own `row`.
    pub fn explain_all(
        &self,
        data: &Data,
        question: &Question,
        observer: &mut dyn Observer,
    ) -> Result<Value, Error> {
        self.apply(data, Purpose::Scores, observer, |applied, warn| {
            as_json(Explanation::of_rows(applied, question, &Vec::from_iter(0..data.rows()), warn)?)
        })
    }

    /// A list of the lines of `engine ask`. `edits` hold the answers so far.
    pub fn ask(
        &self,
        data: &Data,
        split: Split,
        edits: Edits,
        observer: &mut dyn Observer,
    ) -> Result<Value, Error> {
        self.apply(data, Purpose::Scores, observer, |applied, warn| {
            let (Answers { corrections, declined }, what_if) = edits.checked(applied, warn)?;
            ensure!(what_if.is_none(), "questions are about the rows as they are, not a what-if");
            let rows = applied.select(split.into(), warn)?.scored;
            applied.warn_of_unusual_rows(&rows, warn);
            as_json(explain::ask(
                Applied { corrections: corrections.as_ref(), ..applied },
                &rows,
                &declined,
            )?)
        })
    }

    /// A list of the lines of `engine doubts`.
    pub fn doubts(
        &self,
        data: &Data,
        split: Split,
        observer: &mut dyn Observer,
    ) -> Result<Value, Error> {
        self.apply(data, Purpose::Answers, observer, |applied, warn| {
            let rows = applied.select(split.into(), warn)?.scored;
            applied.warn_of_unusual_rows(&rows, warn);
            as_json(explain::doubts(applied, &rows)?)
        })
    }
}
