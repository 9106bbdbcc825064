//! Every row's prediction and concepts, written as they are made.

use super::{Applied, Detail, Reasoning};
use crate::task::{ByName, Decision};
use crate::writing::text::{distinct, spreadsheet};
use anyhow::Result;
use serde::Serialize;
use std::io::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
}

impl Applied<'_> {
    /// Passes every row to `visit`, in order. `warn` first hears of those unlike the training rows.
    pub fn predict(
        self,
        warn: &mut dyn FnMut(String),
        visit: impl FnMut(usize, Reasoning) -> Result<()>,
    ) -> Result<()> {
        let rows: Vec<_> = (0..self.file.rows()).collect();
        self.warn_of_far_rows(&rows, warn);
        self.run(&rows, Detail::Answers, visit)
    }

    pub fn write_csv(
        self,
        all_probabilities: bool,
        out: &mut dyn Write,
        warn: &mut dyn FnMut(String),
    ) -> Result<()> {
        let (task, outputs, ids) =
            (self.model.spec.task, self.model.output_names(), self.file.ids());
        let appended = if all_probabilities { task.outputs } else { 0 };
        let mut headings = vec!["row".to_owned()];
        headings.extend(ids.map(|_| "id".into()).into_iter().chain((task.headings)(&outputs)));
        headings.extend(self.model.unit_names());
        headings.extend(outputs[..appended].iter().map(|name| format!("probability:{name}")));

        let mut writer = csv::Writer::from_writer(out);
        write_cells(&mut writer, distinct(headings).iter().map(|name| spreadsheet(name)))?;
        self.predict(warn, |row, own| {
            let answer = task.answer(own.logits);
            let numbers = answer.probabilities[answer.stated.clone()].iter().chain(own.corrected);
            let numbers = numbers.chain(&answer.probabilities[..appended]).map(f32::to_string);
            let id = ids.map(|ids| spreadsheet(&ids[row]));
            let chosen = spreadsheet(&answer.names(&outputs).join("; "));
            write_cells(
                &mut writer,
                [row.to_string()].into_iter().chain(id).chain([chosen]).chain(numbers),
            )
        })?;
        Ok(writer.flush()?)
    }

    pub fn write_json_lines(self, out: &mut dyn Write, warn: &mut dyn FnMut(String)) -> Result<()> {
        let (model, task) = (self.model, self.model.spec.task);
        let (outputs, units) = (distinct(model.output_names()), distinct(model.unit_names()));
        self.predict(warn, |row, own| {
            let answer = task.answer(own.logits);
            let line = JsonLine {
                row,
                id: self.file.ids().map(|ids| ids[row].as_str()),
                decision: (task.decision)(&answer, &outputs),
                probabilities: &answer.probabilities,
                concepts: ByName(&units, own.corrected),
            };
            Ok(writeln!(out, "{}", serde_json::to_string(&line)?)?)
        })
    }
}

/// Unwraps the writer's error, so that a closed pipe can be told from other failures.
fn write_cells(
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
    decision: Decision<'a>,
    /// In the order of the classes.
    probabilities: &'a [f32],
    concepts: ByName<'a>,
}
