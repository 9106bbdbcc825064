//! A table's columns as the reasons for an example's answer.

use super::packing::rounded;
use super::previews::Previews;
use crate::explain::{ColumnEffects, Splitter, descending};
use crate::inference::RowLabels;
use crate::task::Task;
use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

const MOST_COLUMNS: usize = 40;
const MOST_QUESTIONS: usize = 8;

/// An output, and any other that it is compared with.
type Question = (usize, Option<usize>);

#[derive(Serialize)]
pub struct ByColumn {
    explained: usize,
    rival: Option<usize>,
    /// The output for the average row.
    start: f32,
    /// (column, cell, effect), the largest first.
    columns: Vec<(usize, Value, f64)>,
    /// The effect of the columns that are left out.
    rest: f64,
}

impl ByColumn {
    pub fn of(
        splitter: &mut Splitter,
        row: usize,
        (explained, rival): Question,
        previews: &mut Previews,
    ) -> Result<Self> {
        let ColumnEffects { average_output, columns } = splitter.split(row, explained, rival)?;
        let order = descending(columns.iter().map(|column| column.effect.abs().into()));
        let (shown, rest) = order.split_at(MOST_COLUMNS.min(order.len()));
        let line = |&at: &usize| (at, previews.cell(row, at), rounded(columns[at].effect));
        Ok(Self {
            explained,
            rival,
            start: average_output,
            columns: shown.iter().map(line).collect(),
            rest: rounded(rest.iter().map(|&at| columns[at].effect).sum::<f32>()),
        })
    }
}

/// Those that a reader is likeliest to ask: first of the outputs where the answer and the record
/// disagree, and then of the likeliest. The page opens on the first.
pub fn questions(task: &Task, logits: &[f32], labels: &RowLabels) -> Vec<Question> {
    let (mut order, chosen) = (descending(logits.iter().map(|&x| x.into())), task.chosen(logits));
    // Outputs compete if they are the options of one question.
    let competes = task.outputs > 1 && task.questions().0 == 1;
    let answer = competes.then(|| order.remove(0));
    let is_chosen = |output: usize| chosen.binary_search(&output).is_ok();
    order.sort_by_key(|&output| labels.targets[output] != f32::from(!is_chosen(output)));
    let question = |output| answer.map_or((output, None), |answer| (answer, Some(output)));
    order.into_iter().take(MOST_QUESTIONS).map(question).collect()
}
