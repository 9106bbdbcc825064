//! A model on some data and a device. Every front end applies a model through here.

use super::pass::{CORRECTIONS, Detail, MEANS, each_row, step};
use super::{Corrections, Reasoning, align};
use crate::data::Dataset;
use crate::graph::Step;
use crate::hardware::DeviceFlags;
use crate::model::{Model, Network, Spec};
use crate::plan::{Device, Dtype, Session, Work, compile};
use anyhow::{Context, Result, ensure};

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
        let work = Work::of(&step(&Network::new(&model.spec), batch, detail, false));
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
    pub corrections: Option<&'a Corrections<'a>>,
}

impl<'a> Applied<'a> {
    pub fn new(model: &'a Model, file: &'a Dataset<'a>, device: &'a dyn Device) -> Self {
        Self { model, file, device, corrections: None }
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
        let (Self { model, file, device, corrections }, spec) = (self, &self.model.spec);
        let most = match detail {
            // A row's reasons are large, and are copied back, so even a card takes few at a time.
            Detail::Reasons => (4 * spec.inference_rows()).min(spec.rows_in_memory().max(1)),
            _ => usize::MAX,
        };
        let batch = batch_rows(spec, device, rows.len()).min(most);
        let step = step(&Network::new(spec), batch, detail, corrections.is_some());
        let mut session = load(model, device, step)?;
        if let Detail::Ablations(means) = detail {
            session.set_state(MEANS[0], &means.concepts)?;
            session.set_state(MEANS[1], &means.context)?;
        }
        let fill = |row, out: &mut _| file.features_into(row, out);
        let give = |session: &mut Session, batch: &[usize]| {
            let mut inputs = session.inputs(0, &CORRECTIONS);
            inputs.sort_by_key(|(name, _)| *name);
            if let (Some(all), [(_, given), (_, kept)]) = (corrections, &mut inputs[..]) {
                all.write(batch, spec.concepts(), [kept, given]);
            }
        };
        let visited = each_row(&mut session, rows, fill, give, |row, reasoning| {
            ensure!(reasoning.is_finite(), NotFinite(row));
            visit(row, reasoning)
        });
        // Rows of a file that was overwritten may be why it failed.
        file.check_unchanged().and(visited)
    }

    /// Names the rows on which the model would be guessing.
    pub fn warn_of_far_rows(self, rows: &[usize], warn: &mut dyn FnMut(String)) {
        let summary = self.model.provenance.features.iter();
        summary.filter_map(|summary| summary.far_rows(self.file, rows)).for_each(warn);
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
