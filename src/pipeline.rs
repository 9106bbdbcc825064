//! From data and flags to a trained and scored model. Every front end trains through here.

use crate::data::{Dataset, Split};
use crate::explain::Verdict;
use crate::hardware::Hardware;
use crate::inference::{Rows, evaluate};
use crate::metrics::Scores;
use crate::model::Model;
use crate::plan::{Device, Dtype};
use crate::settings::Flags;
use crate::train::{
    Event, Job, Observer, Origin, Outcome, Outline, Profile, Run, RunFolder, Trainer, search,
};
use anyhow::Result;
use std::path::{Path, PathBuf};

/// The flags of `engine train` that a library's caller may give.
#[derive(clap::Args)]
pub struct Keywords {
    #[command(flatten)]
    pub flags: Flags,
    #[command(flatten)]
    pub hardware: Hardware,
}

#[derive(Clone, Default)]
pub struct Request {
    pub flags: Flags,
    /// A model, or bare weights, to start from.
    pub init: Option<PathBuf>,
    pub destination: Destination,
    pub max_steps: Option<usize>,
    /// The splits to score. The verdict is of the first that has rows.
    pub scored: Vec<Split>,
}

/// Where the run is saved.
#[derive(Clone, Default)]
pub enum Destination {
    #[default]
    Nowhere,
    Folder {
        path: PathBuf,
        resume: bool,
    },
    /// The first of `runs/NAME-1`, `runs/NAME-2` and so on that is free.
    Numbered(String),
}

pub struct Fitted {
    pub outcome: Outcome,
    pub folder: Option<PathBuf>,
    /// For each split of the request; `None` for one without labelled rows.
    pub scores: Vec<(Split, Option<Scores>)>,
    /// `None` if nothing was to be scored, or the model does not decide through its concepts.
    pub verdict: Option<Verdict>,
}

/// Resolves, checks, trains and scores.
pub fn fit(
    data: &Dataset,
    request: &Request,
    hardware: Hardware,
    observer: &mut dyn Observer,
) -> Result<Fitted> {
    Training::prepare(data, request, hardware, observer)?.run(observer)
}

/// The two halves of [`fit`], for a caller that wants to profile in between.
pub struct Training<'a> {
    job: Job<'a>,
    request: &'a Request,
    pub device: Box<dyn Device>,
    pub operands: Dtype,
}

impl<'a> Training<'a> {
    pub fn prepare(
        data: &Dataset<'a>,
        request: &'a Request,
        hardware: Hardware,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let resumed = match &request.destination {
            Destination::Folder { path, resume: true } => Some(path.as_path()),
            _ => None,
        };
        let origin = Origin::read(request.init.as_deref(), resumed)?;
        let job = Job::from_origin(data, &request.flags, origin)?;
        job.warnings().into_iter().for_each(|text| observer.warn(text));
        let job = search(job, &request.flags, hardware.device.threads(), observer)?;
        let warn = &mut |text| observer.warn(text);
        let device = hardware.device.open(Outline::of(&job).work, warn)?;
        let operands = hardware.precision.choose(&*device, &job.spec.settings, warn)?;
        observer.observe(Event::Prepared { job: &job, device: &*device, operands });
        Ok(Self { job, request, device, operands })
    }

    pub fn profile(&self) -> Result<Profile> {
        Trainer::new(&self.job, &*self.device, self.operands)?.profile()
    }

    pub fn run(&self, observer: &mut dyn Observer) -> Result<Fitted> {
        // The trainer comes first, so that a model that does not fit leaves no folder behind.
        let trainer = Trainer::new(&self.job, &*self.device, self.operands)?;
        let folder = match &self.request.destination {
            Destination::Nowhere => None,
            Destination::Folder { path, resume } => Some(RunFolder::open(path, *resume)?),
            Destination::Numbered(name) => Some(RunFolder::numbered(Path::new("runs"), name)?),
        };
        let run = Run {
            folder: folder.as_ref(),
            hardware: format!("{} in {}", self.device.description(), self.operands.name()),
            max_steps: self.request.max_steps,
        };
        let outcome = run.train(trainer, observer)?;
        let (data, splits, warn) =
            (&self.job.data, &self.request.scored, &mut |text| observer.warn(text));
        let (scores, verdict) = score(&outcome.model, data, splits, &*self.device, warn)?;
        Ok(Fitted { outcome, folder: folder.map(|folder| folder.path().into()), scores, verdict })
    }
}

/// As in [`Fitted`].
pub type Scored = (Vec<(Split, Option<Scores>)>, Option<Verdict>);

/// Scores a model on the data that it was just trained on.
pub fn score(
    model: &Model,
    data: &Dataset,
    splits: &[Split],
    device: &dyn Device,
    warn: &mut dyn FnMut(String),
) -> Result<Scored> {
    let mut choose = |split: Split| Rows::choose(model, data, split.into(), warn);
    let mut attempt = || {
        let chosen = splits.iter().map(|&split| choose(split)).collect::<Result<Vec<_>>>()?;
        let audited = match chosen.iter().find(|rows| !rows.scored.is_empty()) {
            Some(rows) => rows.clone(),
            None if splits.is_empty() => return Ok((Vec::new(), None)),
            None => choose(Split::Train)?,
        };
        let scores = evaluate(model, device, data, &chosen)?;
        let verdict = Verdict::on(&audited, model, device, data)?;
        Ok((splits.iter().copied().zip(scores).collect(), verdict))
    };
    let scored = attempt();
    // Rows of a file that was overwritten may be why it failed.
    data.check_unchanged().and(scored)
}
