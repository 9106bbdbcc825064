//! A model on some data and a device. Every front end applies a model through here.

use super::pass::{CARRIED, Detail, EDITS, MEANS, each_row, step};
use super::{Corrections, Reasoning, align};
use crate::data::{Dataset, Fences, listed};
use crate::graph::Step;
use crate::hardware::DeviceFlags;
use crate::model::{Model, Network, Spec};
use crate::plan::{Device, Dtype, Session, Work, compile};
use anyhow::{Context, Result, ensure};
use std::cell::RefCell;
use std::collections::VecDeque;

/// What a model is applied for, which decides how much work that is.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    OneRow,
    Answers,
    Scores,
}

/// What an [`Applied`] borrows: the data as the model reads it, and a device that suits the work.
pub struct Opened<'a> {
    model: &'a Model,
    file: Dataset<'a>,
    device: Box<dyn Device>,
}

impl<'a> Opened<'a> {
    pub fn new(
        model: &'a Model,
        data: &Dataset<'a>,
        (purpose, flags): (Purpose, DeviceFlags),
        warn: &mut dyn FnMut(String),
    ) -> Result<Self> {
        let file = align(model, data, warn)?;
        let rows = if purpose == Purpose::OneRow { 1 } else { file.rows() };
        let batch = model.spec.inference_rows().min(rows);
        let detail = if purpose == Purpose::Scores { Detail::Scores } else { Detail::Answers };
        let work = Work::of(&step(&Network::new(&model.spec), batch, detail, [false; 2]));
        Ok(Self { model, file, device: flags.open(work.times(rows.div_ceil(batch)), warn)? })
    }

    pub fn applied(&self) -> Applied<'_> {
        Applied::new(self.model, &self.file, &*self.device)
    }
}

#[derive(Clone, Copy)]
pub struct Applied<'a> {
    pub model: &'a Model,
    /// Aligned with the model.
    pub file: &'a Dataset<'a>,
    pub device: &'a dyn Device,
    /// What the model misread, and then what would be different of the rows themselves.
    pub corrections: Option<&'a Corrections<'a>>,
    pub what_if: Option<&'a Corrections<'a>>,
    /// The share of the rows whose truth must be among what is possible.
    pub coverage: Option<f64>,
}

impl<'a> Applied<'a> {
    pub fn new(model: &'a Model, file: &'a Dataset<'a>, device: &'a dyn Device) -> Self {
        Self { model, file, device, corrections: None, what_if: None, coverage: None }
    }

    /// Refuses a model that does not decide through its concepts.
    pub fn explainable(self) -> Result<Self> {
        ensure!(
            Network::new(&self.model.spec).has_bottleneck(),
            "a {} model predicts straight from the features, so no concept explains its decisions: \
             `eval` and `predict` serve it, and `train --model cbm-auc` makes one that explains",
            self.model.spec.settings.model
        );
        Ok(self)
    }

    /// Passes each of `rows` to `visit`, in order.
    pub fn run(
        self,
        rows: &[usize],
        detail: Detail,
        mut visit: impl FnMut(usize, Reasoning) -> Result<()>,
    ) -> Result<()> {
        let (Self { model, file, device, .. }, spec) = (self, &self.model.spec);
        let edits = [self.corrections, self.what_if];
        let most = match detail {
            // A row's reasons are large, and are copied back, so even a card takes few at a time.
            Detail::Reasons => (4 * spec.inference_rows()).min(spec.rows_in_memory().max(1)),
            _ => usize::MAX,
        };
        let batch = batch_rows(spec, device, rows.len()).min(most);
        let step = step(&Network::new(spec), batch, detail, edits.map(|edit| edit.is_some()));
        let mut session = load(model, device, step)?;
        if let Detail::Ablations(means) = detail {
            session.set_state(MEANS[0], &means.concepts)?;
            session.set_state(MEANS[1], &means.context)?;
        }
        if self.what_if.is_some() {
            session.set_state(CARRIED, Corrections::carried_in(model)?)?;
        }
        // Rows are filled a batch before they are visited, and in the same order.
        let (fences, unusual) = (self.fences(), RefCell::new(VecDeque::new()));
        let fill = |row, out: &mut _| {
            unusual.borrow_mut().push_back(self.read(row, fences.as_ref(), out).is_some());
        };
        let give = |session: &mut Session, batch: &[usize]| {
            for (edit, names) in edits.into_iter().zip(EDITS) {
                let mut inputs = session.inputs(0, &names);
                inputs.sort_by_key(|(name, _)| *name);
                if let (Some(all), [(_, given), (_, kept)]) = (edit, &mut inputs[..]) {
                    all.write(batch, spec.concepts(), [kept, given]);
                }
            }
        };
        let visited = each_row(&mut session, rows, fill, give, |row, reasoning| {
            ensure!(reasoning.is_finite(), NotFinite(row));
            let unusual = unusual.borrow_mut().pop_front().expect("the row was filled");
            visit(row, Reasoning { unusual, ..reasoning })
        });
        // Rows of a file that was overwritten may be why it failed.
        file.check_unchanged().and(visited)
    }

    pub fn fences(self) -> Option<Fences<'a>> {
        self.model.provenance.features.as_ref().map(|summary| summary.columns.fences())
    }

    /// Writes a row's features as the model reads them, and gives the first column that is unusual.
    pub fn read(self, row: usize, fences: Option<&Fences>, out: &mut [f32]) -> Option<usize> {
        self.file.features_into(row, out);
        let far = fences.and_then(|fences| fences.pull_in(out));
        far.map(|feature| self.file.column_of(feature)).or_else(|| self.file.novel_column(row))
    }

    /// Names the rows on which the model would be guessing, and says whether there are any.
    pub fn warn_of_unusual_rows(self, rows: &[usize], warn: &mut dyn FnMut(String)) -> bool {
        let (fences, mut features) = (self.fences(), vec![0.0; self.file.width()]);
        let [mut far, mut novel] = [Vec::new(), Vec::new()];
        for &row in rows {
            let Some(column) = self.read(row, fences.as_ref(), &mut features) else { continue };
            let list =
                if self.file.novel_column(row) == Some(column) { &mut novel } else { &mut far };
            list.push(self.file.describe_cell(row, column));
        }
        let found = [
            listed(
                "row is",
                "rows are",
                "far outside the training range, so clipped to it and marked unusual",
                far,
            ),
            listed(
                "row has",
                "rows have",
                "a word or a blank that training never saw, so read as blank and marked unusual",
                novel,
            ),
        ];
        found.into_iter().flatten().map(warn).count() > 0
    }
}

/// Compiles `step`, which becomes plan 0, and gives it the model's weights.
pub fn load(model: &Model, device: &dyn Device, step: Step) -> Result<Session> {
    let compiled = compile(&[step], device.options(Dtype::F32));
    let mut session = Session::new(device, compiled).context("cannot run the model")?;
    model.weights.iter().try_for_each(|(name, values)| session.set_state(name, values))?;
    Ok(session)
}

/// The rows in one batch, for a pass over about `rows`. A card takes few, large batches of equal
/// size, since each costs it a copy and a wait.
pub fn batch_rows(spec: &Spec, device: &dyn Device, rows: usize) -> usize {
    const MOST_ROWS: usize = 2048;
    const MOST_FEATURE_VALUES: usize = 1 << 22;
    if !device.is_remote() {
        return spec.inference_rows();
    }
    let most =
        (4 * spec.rows_in_memory()).min(MOST_FEATURE_VALUES / spec.features).clamp(1, MOST_ROWS);
    rows.div_ceil(rows.div_ceil(most).max(1)).max(1)
}

/// The row whose results overflowed.
#[derive(Debug)]
pub struct NotFinite(usize);

impl std::fmt::Display for NotFinite {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "the model's results for row {} are not finite: are its features on the scale of the training rows?",
            self.0
        )
    }
}

impl std::error::Error for NotFinite {}
