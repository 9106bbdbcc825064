//! Which rows to score, so that a row that the model has learned from never passes as held out.

use super::{Applied, check_labels};
use crate::data::{Dataset, Split, Splits, listed};
use crate::model::{ROWS_FILE, SeenRows};
use anyhow::{Result, bail, ensure};
use serde::Serialize;
use std::fmt;

/// A value of `--split`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Selection {
    Train,
    #[value(alias = "validation")]
    Val,
    Test,
    /// Every row, as for a file of new ones
    All,
}

impl From<Split> for Selection {
    fn from(split: Split) -> Self {
        [Self::Train, Self::Val, Self::Test][split as usize]
    }
}

impl Selection {
    fn split(self) -> Option<Split> {
        Split::ALL.get(self as usize).copied()
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["train", "val", "test", "all"][*self as usize])
    }
}

#[derive(Clone, Debug)]
pub struct Rows {
    pub selection: Selection,
    /// The rows of the selection that have a label.
    pub scored: Vec<usize>,
    /// The rows that trained, if this is the training file and none of them is scored.
    pub training: Vec<usize>,
}

impl Applied<'_> {
    /// As [`Applied::any_rows`], but it refuses a selection without rows.
    pub fn rows(self, selection: Selection, warn: &mut dyn FnMut(String)) -> Result<Rows> {
        let (rows, path) = (self.any_rows(selection, warn)?, self.file.path().display());
        let is_empty = rows.scored.is_empty();
        ensure!(
            !is_empty || selection != Selection::All,
            "no row of {path} has a label to score against"
        );
        ensure!(!is_empty, "{path} has no {selection} rows to score: choose others with --split");
        Ok(rows)
    }

    /// `warn` hears of rows that are left out, and of any doubt.
    pub fn any_rows(self, selection: Selection, warn: &mut dyn FnMut(String)) -> Result<Rows> {
        let Self { model, file: data, .. } = self;
        check_labels(model, data)?;
        let (seen, rows) = (&model.provenance.rows, self.select(selection, warn)?);
        let scored = data.labelled(&rows.scored);
        if selection == Selection::All && !seen.is_empty() {
            let parts = seen.parts(data);
            let trained = scored.iter().filter(|&&row| parts[row] == Some(Split::Train));
            let problem =
                "among the model's training rows or their groups, which flatters every score";
            let names = trained.map(|&row| data.row_name(row)).collect();
            listed("row is", "rows are", problem, names).into_iter().for_each(&mut *warn);
        } else if selection == Selection::All && seen.fingerprint == Some(data.fingerprint()) {
            warn(
                "this is the model's training file, so its training rows flatter every score"
                    .into(),
            );
        }
        let strangers = data.strangers(&scored).into_iter().map(|row| data.row_name(row)).collect();
        let problem = "a class that the model never saw, which counts as an error";
        listed("row has", "rows have", problem, strangers).into_iter().for_each(&mut *warn);
        self.warn_of_unusual_rows(&scored, warn);
        Ok(Rows { scored, ..rows })
    }

    /// With the rows that have no label too.
    pub fn select(self, selection: Selection, warn: &mut dyn FnMut(String)) -> Result<Rows> {
        let Self { model, file: data, .. } = self;
        let Some(split) = selection.split() else {
            return Ok(Rows {
                selection,
                scored: (0..data.rows()).collect(),
                training: Vec::new(),
            });
        };
        let (seen, path) = (&model.provenance.rows, data.path().display());
        let held_out = matches!(selection, Selection::Val | Selection::Test);
        if seen.incomplete && held_out && !data.has_split() {
            warn(format!(
                "{path} has no `split`, and the model does not record all the rows that it was \
                 trained on, so some of these {selection} rows may be among them unless this is \
                 the training file, unchanged"
            ));
        }
        let ignores_groups = model.provenance.ignores_groups && data.has_groups();
        if ignores_groups && held_out && !data.has_split() {
            warn(format!(
                "the model's split was drawn without regard to `groups`, so these {selection} \
                 rows may share a group with its training rows, which flatters the scores"
            ));
        }
        let divided = if ignores_groups { &data.without_groups() } else { data };
        // The split that the model was trained with, or the best that can be done without a record.
        let has_no_record = seen.is_empty() && !seen.is_elsewhere();
        let as_trained = seen.fingerprint.map_or(has_no_record, |own| own == divided.fingerprint());
        let splits = match () {
            () if as_trained => model.own_splits(divided),
            () if has_no_record => divided.split(model.spec.settings.seed),
            () if seen.is_elsewhere() && !data.has_split() => bail!(
                "{path} has no `split`, and which rows the model has learned from is in its run's \
                 {ROWS_FILE}: give the run's folder, or say --split all if these rows are all new"
            ),
            () => recognised(seen, data, selection, warn),
        };
        if seen.is_elsewhere() && !as_trained && held_out {
            warn(format!(
                "without its run's {ROWS_FILE}, nothing checks that the {selection} rows of {path} \
                 are new to the model"
            ));
        }
        let scored = splits.rows(split).into();
        let training = if as_trained && held_out { splits.train } else { Vec::new() };
        Ok(Rows { selection, scored, training })
    }
}

impl Rows {
    /// As in "on 80 test rows".
    pub fn describe(count: usize, selection: Selection) -> String {
        match selection {
            Selection::All => format!("all {count} rows"),
            split => format!("{count} {split} rows"),
        }
    }
}

/// The splits of data that is not the training file, or has changed since.
fn recognised(
    seen: &SeenRows,
    data: &Dataset,
    selection: Selection,
    warn: &mut dyn FnMut(String),
) -> Splits {
    let parts = seen.parts(data);
    let (path, rows) = (data.path().display(), data.rows());
    if !data.has_split() {
        // Whatever the model has not met is as good as a test row.
        let splits =
            Splits::of(&parts.iter().map(|part| part.unwrap_or(Split::Test)).collect::<Vec<_>>());
        if selection == Selection::Test && splits.test.len() < rows {
            warn(format!(
                "{} of the {rows} rows of {path} are left out, since training used the same features \
                 or the same group; if they are other cases that only look the same, use --split all",
                rows - splits.test.len()
            ));
        }
        return splits;
    }
    let mut splits = data.split(0);
    for (split, rows) in [(Split::Val, &mut splits.val), (Split::Test, &mut splits.test)] {
        // Validation rows chose and calibrated the model, so they are no test rows either.
        let used = |row: &mut usize| parts[*row].is_some_and(|part| (part as u8) < split as u8);
        let left_out = rows.extract_if(.., used).map(|row| data.row_name(row)).collect();
        let problem = format!(
            "left out of the {split} rows, since training used the same features or the same group"
        );
        let warning = listed("row is", "rows are", &problem, left_out);
        warning.filter(|_| selection == split.into()).into_iter().for_each(&mut *warn);
    }
    splits
}
