//! Every row's prediction and concepts, written as they are made.

use super::{Applied, Detail};
use crate::task::{Answer, ByName, Decision, Possible};
use crate::writing::text::{distinct, spreadsheet};
use anyhow::Result;
use serde::Serialize;
use std::io::Write;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
}

impl Format {
    /// By the name of the file to write.
    pub fn of(out: Option<&Path>) -> Self {
        match out.and_then(|out| out.extension()?.to_str()).map(str::to_lowercase).as_deref() {
            Some("jsonl" | "ndjson" | "json") => Self::Jsonl,
            _ => Self::Csv,
        }
    }
}

/// What the model says of one row.
pub struct Predicted<'a> {
    pub row: usize,
    pub logits: &'a [f32],
    pub answer: Answer,
    /// In their own units, after any corrections.
    pub concepts: Vec<f32>,
    pub possible: Option<Possible>,
    pub unusual: bool,
}

impl Predicted<'_> {
    pub fn interval(&self) -> Option<[f32; 2]> {
        self.possible.as_ref()?.interval
    }

    /// Whether no person need look at it.
    pub fn is_settled(&self) -> bool {
        !self.unusual && self.possible.as_ref().is_some_and(|possible| possible.settled)
    }
}

impl Applied<'_> {
    /// Tells `warn` what a reader of every row's prediction should know. True if a row is unusual.
    pub fn caution(self, warn: &mut dyn FnMut(String)) -> bool {
        self.warn_of_pooled_classes(warn);
        self.warn_of_unusual_rows(&Vec::from_iter(0..self.file.rows()), warn)
    }

    /// Passes every row to `visit`, in order.
    pub fn predict(self, mut visit: impl FnMut(Predicted) -> Result<()>) -> Result<()> {
        let (spec, limits) = (&self.model.spec, self.limits()?);
        self.run(&Vec::from_iter(0..self.file.rows()), Detail::Answers, |row, own| {
            visit(Predicted {
                row,
                logits: own.logits,
                answer: spec.task.answer(own.logits),
                concepts: spec.outward(own.corrected),
                possible: limits.as_ref().map(|limits| spec.task.possible(own.logits, limits)),
                unusual: own.unusual,
            })
        })
    }

    /// The names of the classes that remain possible, if a coverage was asked for.
    fn possible<'n>(self, own: &Predicted, classes: &'n [String]) -> Option<Vec<&'n str>> {
        let asked = self.coverage.is_some() && self.model.spec.task.has_classes();
        let possible = own.possible.as_ref().filter(|_| asked)?;
        Some(possible.classes.iter().map(|&class| classes[class].as_str()).collect())
    }

    pub fn write_csv(
        self,
        all_probabilities: bool,
        out: &mut dyn Write,
        warn: &mut dyn FnMut(String),
    ) -> Result<()> {
        let (task, classes, ids) =
            (&self.model.spec.task, self.model.output_names(), self.file.ids());
        // A file of ordinary rows has no column to mark them.
        let marks = self.caution(warn) || self.coverage.is_some();
        let mut writer = csv::Writer::from_writer(out);
        self.predict(|own| {
            let Answer { probabilities, stated, estimate, .. } = &own.answer;
            let appended = if all_probabilities { &probabilities[..] } else { &[] };
            let number = |(heading, number): (&'static str, f32)| (heading, number.to_string());
            let ends =
                own.interval().into_iter().flat_map(|ends| ["low", "high"].into_iter().zip(ends));
            let estimates: Vec<_> =
                estimate.map(|x| ("prediction", x)).into_iter().chain(ends).map(number).collect();
            let last = [
                self.possible(&own, &classes)
                    .map(|names| ("possible", spreadsheet(&names.join("; ")))),
                self.coverage.map(|_| ("settled", own.is_settled().to_string())),
                marks.then(|| ("unusual", own.unusual.to_string())),
            ];
            if own.row == 0 {
                let mut headings = vec!["row".to_owned()];
                headings
                    .extend(ids.map(|_| "id".into()).into_iter().chain(task.headings(&classes)));
                headings.extend(
                    estimates.iter().map(|cell| cell.0.into()).chain(self.model.unit_names()),
                );
                headings.extend(
                    classes[..appended.len()].iter().map(|name| format!("probability:{name}")),
                );
                headings.extend(last.iter().flatten().map(|cell| cell.0.into()));
                write_cells(&mut writer, distinct(headings).iter().map(|name| spreadsheet(name)))?;
            }
            let mut cells = vec![own.row.to_string()];
            cells.extend(ids.map(|ids| spreadsheet(&ids[own.row])));
            cells.extend(
                task.has_classes().then(|| spreadsheet(&own.answer.names(&classes).join("; "))),
            );
            cells.extend(probabilities[stated.clone()].iter().map(f32::to_string));
            cells.extend(estimates.into_iter().map(|cell| cell.1));
            cells.extend(own.concepts.iter().chain(appended).map(f32::to_string));
            write_cells(
                &mut writer,
                cells.into_iter().chain(last.into_iter().flatten().map(|cell| cell.1)),
            )
        })?;
        Ok(writer.flush()?)
    }

    pub fn write_json_lines(self, out: &mut dyn Write, warn: &mut dyn FnMut(String)) -> Result<()> {
        let (model, task) = (self.model, &self.model.spec.task);
        let (classes, units) = (distinct(model.output_names()), distinct(model.unit_names()));
        self.caution(warn);
        self.predict(|own| {
            let line = JsonLine {
                row: own.row,
                id: self.file.ids().map(|ids| ids[own.row].as_str()),
                decision: task.decision(&own.answer, &classes),
                prediction: own.answer.estimate,
                low: own.interval().map(|ends| ends[0]),
                high: own.interval().map(|ends| ends[1]),
                possible: self.possible(&own, &classes),
                settled: self.coverage.map(|_| own.is_settled()),
                unusual: own.unusual,
                probabilities: &own.answer.probabilities,
                concepts: ByName(&units, &own.concepts),
            };
            Ok(writeln!(out, "{}", serde_json::to_string(&line)?)?)
        })
    }
}

/// Unwraps the writer's error, so that a closed pipe can be told from other failures.
pub fn write_cells(
    writer: &mut csv::Writer<impl Write>,
    cells: impl Iterator<Item = String>,
) -> Result<()> {
    writer.write_record(cells).map_err(|error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        other => anyhow::anyhow!("{other:?}"),
    })
}

#[derive(Serialize)]
struct JsonLine<'a> {
    row: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(flatten)]
    decision: Option<Decision<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prediction: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    low: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    high: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    possible: Option<Vec<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    settled: Option<bool>,
    unusual: bool,
    /// In the order of the classes.
    #[serde(skip_serializing_if = "<[f32]>::is_empty")]
    probabilities: &'a [f32],
    concepts: ByName<'a>,
}
