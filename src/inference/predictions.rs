//! Every row's prediction and concepts, written as they are made.

use super::decider::{Decider, Detail};
use super::{Answer, Corrections, Prediction, check_features};
use crate::data::Dataset;
use crate::model::Model;
use crate::plan::Device;
use crate::text::{distinct, spreadsheet};
use anyhow::Result;
use serde::{Serialize, Serializer};
use std::io::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
}

/// `file` is aligned with the model. Passes each of its rows to `visit`, in order.
pub fn predict(
    model: &Model,
    device: &dyn Device,
    file: &Dataset,
    visit: impl FnMut(usize, Prediction) -> Result<()>,
) -> Result<()> {
    predict_corrected(model, device, file, None, visit)
}

/// As [`predict`]. The concepts that `visit` gets are those after the corrections.
pub fn predict_corrected(
    model: &Model,
    device: &dyn Device,
    file: &Dataset,
    corrections: Option<&Corrections>,
    mut visit: impl FnMut(usize, Prediction) -> Result<()>,
) -> Result<()> {
    check_features(model, file)?;
    let mut decider = Decider::new(model, device, file, corrections, Detail::Answers)?;
    let visited = decider.run(&(0..file.rows()).collect::<Vec<_>>(), |row, decided| {
        visit(row, Prediction { concepts: decided.corrected, ..decided.prediction })
    });
    file.check_unchanged().and(visited)
}

/// What [`predict_corrected`] takes, for writing its results.
pub struct Predictions<'a> {
    pub model: &'a Model,
    pub device: &'a dyn Device,
    pub file: &'a Dataset<'a>,
    pub corrections: Option<&'a Corrections>,
}

impl Predictions<'_> {
    pub fn write_csv(&self, all_probabilities: bool, out: &mut dyn Write) -> Result<()> {
        let Self { model, device, file, corrections } = *self;
        let multilabel = model.spec.task.multilabel;
        let mut headings = vec!["row".to_owned()];
        headings.extend(file.ids().map(|_| "id".into()));
        if multilabel {
            headings.push("labels".into());
            headings.extend(model.output_names().iter().map(|name| format!("confidence:{name}")));
        } else {
            headings.extend(["class".into(), "confidence".into()]);
        }
        headings.extend(model.unit_names());
        let appended = 0..if all_probabilities { model.spec.outputs() } else { 0 };
        headings.extend(
            appended.clone().map(|class| format!("probability:{}", model.class_name(class))),
        );

        let mut writer = csv::Writer::from_writer(out);
        write_cells(&mut writer, distinct(headings).iter().map(|name| spreadsheet(name)))?;
        predict_corrected(
            model,
            device,
            file,
            corrections,
            |row, Prediction { logits, concepts, .. }| {
                let answer = Answer::new(logits, multilabel);
                let shown = if multilabel { 0..logits.len() } else { answer.best..answer.best + 1 };
                let numbers = answer.probabilities[shown].iter().chain(concepts);
                let numbers =
                    numbers.chain(&answer.probabilities[appended.clone()]).map(f32::to_string);
                let id = file.ids().map(|ids| spreadsheet(&ids[row]));
                let class = spreadsheet(&answer.names(model).join("; "));
                write_cells(
                    &mut writer,
                    [row.to_string()].into_iter().chain(id).chain([class]).chain(numbers),
                )
            },
        )?;
        Ok(writer.flush()?)
    }

    pub fn write_json_lines(&self, out: &mut dyn Write) -> Result<()> {
        let Self { model, device, file, corrections } = *self;
        let (outputs, units) = (distinct(model.output_names()), distinct(model.unit_names()));
        let multilabel = model.spec.task.multilabel;
        predict_corrected(
            model,
            device,
            file,
            corrections,
            |row, Prediction { logits, concepts, .. }| {
                let answer = Answer::new(logits, multilabel);
                let Answer { probabilities, best, .. } = &answer;
                let decision = match multilabel {
                    true => Decision::Multi {
                        labels: answer.names(model),
                        confidence: ByName(&outputs, probabilities),
                    },
                    false => Decision::Single {
                        class: model.class_name(*best),
                        class_index: *best,
                        confidence: probabilities[*best],
                    },
                };
                let id = file.ids().map(|ids| ids[row].as_str());
                let line = JsonLine {
                    row,
                    id,
                    decision,
                    probabilities,
                    concepts: ByName(&units, concepts),
                };
                Ok(writeln!(out, "{}", serde_json::to_string(&line)?)?)
            },
        )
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

#[derive(Serialize)]
#[serde(untagged)]
enum Decision<'a> {
    Single { class: String, class_index: usize, confidence: f32 },
    Multi { labels: Vec<String>, confidence: ByName<'a> },
}

struct ByName<'a>(&'a [String], &'a [f32]);

impl Serialize for ByName<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}
