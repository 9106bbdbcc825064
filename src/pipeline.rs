//! From data and flags to a trained and scored model. Every front end trains through here.

use crate::data::{Dataset, Split};
use crate::explain::Verdict;
use crate::hardware::Hardware;
use crate::host::threads;
use crate::inference::{Applied, Rows, usual_limits};
use crate::metrics::{Metric, Scores};
use crate::model::Network;
use crate::plan::{Device, Dtype};
use crate::settings::Flags;
use crate::train::{
    Cancelled, Event, Job, Observer, Origin, Outcome, Outline, Run, RunFolder, Search, Searched,
    Trainer, read_search, search,
};
use anyhow::{Result, ensure};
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
    /// Whether the observer first gets the time of each instruction of a step.
    pub profile: bool,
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
    /// `None` if the run did not search.
    pub search: Option<Search>,
    /// For each split of the request; `None` for one without labelled rows.
    pub scores: Vec<(Split, Option<Scores>)>,
    /// `None` if nothing was to be scored, or the model does not decide through its concepts.
    pub verdict: Option<Verdict>,
}

pub fn fit(
    data: &Dataset,
    request: &Request,
    hardware: Hardware,
    observer: &mut dyn Observer,
) -> Result<Fitted> {
    let job = resolve(data, request, observer)?;
    let (device, operands) = choose_hardware(&job, hardware, observer)?;
    let mut searched = match request.max_steps {
        Some(0) => Searched { job, search: None, trained: None },
        _ => search(job, (&*device, operands), hardware.device.threads(), observer)?,
    };
    observer.observe(Event::Prepared { job: &searched.job, device: &*device, operands });
    let (outcome, folder) = train(&mut searched, request, (&*device, operands), observer)?;
    let (Searched { job, search, .. }, warn) = (searched, &mut |text| observer.warn(text));
    if job.spec.task.metric() == Metric::Rmse && usual_limits(&outcome.model).is_none() {
        warn(
            "too few rows or groups are held out, so the predictions will have no interval".into(),
        );
    }
    // A resumed run made its search when it began.
    let search = search.or_else(|| read_search(folder.as_ref()?));
    let applied = Applied::new(&outcome.model, &job.data, &*device);
    let (scores, verdict) = score(applied, &request.scored, hardware.device.threads(), warn)?;
    Ok(Fitted { outcome, folder, search, scores, verdict })
}

fn resolve<'a>(
    data: &Dataset<'a>,
    request: &Request,
    observer: &mut dyn Observer,
) -> Result<Job<'a>> {
    let resumed = match &request.destination {
        Destination::Folder { path, resume: true } => Some(path.as_path()),
        // A folder that is taken should be refused before the search, and not after it.
        Destination::Folder { path, .. } if path.exists() => {
            RunFolder::open(path, false).map(|_| None)?
        }
        _ => None,
    };
    let job =
        Job::from_origin(data, &request.flags, Origin::read(request.init.as_deref(), resumed)?)?;
    job.warnings().into_iter().for_each(|text| observer.warn(text));
    Ok(job)
}

fn choose_hardware(
    job: &Job,
    hardware: Hardware,
    observer: &mut dyn Observer,
) -> Result<(Box<dyn Device>, Dtype)> {
    let warn = &mut |text| observer.warn(text);
    let device = hardware.device.open(Outline::of(job).work, warn)?;
    let operands = hardware.precision.choose(&*device, &job.spec.settings, warn)?;
    Ok((device, operands))
}

/// Also gives the run's folder.
fn train(
    Searched { job, search, trained }: &mut Searched,
    request: &Request,
    (device, operands): (&dyn Device, Dtype),
    observer: &mut dyn Observer,
) -> Result<(Outcome, Option<PathBuf>)> {
    if request.profile {
        observer.observe(Event::Profiled(Trainer::new(job, device, operands)?.profile()?));
    }
    ensure!(request.max_steps != Some(0), Cancelled("no step was asked for".into()));
    // The trainer comes first, so that a model that does not fit leaves no folder behind.
    let mut trainer = Trainer::new(job, device, operands)?;
    if let Some(trained) = trained.take().filter(|_| request.max_steps.is_none()) {
        trainer.take_over(trained)?;
    }
    let folder = match &request.destination {
        Destination::Nowhere => None,
        Destination::Folder { path, resume } => Some(RunFolder::open(path, *resume)?),
        Destination::Numbered(name) => Some(RunFolder::numbered(Path::new("runs"), name)?),
    };
    folder.iter().zip(search).try_for_each(|(folder, search)| folder.write_search(search))?;
    let hardware = format!("{} in {}", device.description(), operands.name());
    let run = Run { folder: folder.as_ref(), hardware, max_steps: request.max_steps };
    Ok((run.train(trainer, observer)?, folder.map(|folder| folder.path().into())))
}

/// As in [`Fitted`].
pub type Scored = (Vec<(Split, Option<Scores>)>, Option<Verdict>);

/// Scores a model on the data that it was just trained on.
pub fn score(
    applied: Applied,
    splits: &[Split],
    threads: usize,
    warn: &mut dyn FnMut(String),
) -> Result<Scored> {
    let chosen = splits.iter().map(|&split| applied.any_rows(split.into(), warn));
    let chosen = chosen.collect::<Result<Vec<_>>>()?;
    let has_rows = |rows: &&Rows| !rows.scored.is_empty();
    let judged = match chosen.iter().find(has_rows) {
        _ if splits.is_empty() || !Network::new(&applied.model.spec).has_bottleneck() => None,
        Some(rows) => Some(rows.clone()),
        None => Some(applied.rows(Split::Train.into(), warn)?),
    };
    // Most of a pass is the host's tallying, so the passes go side by side.
    let threads = if applied.device.is_remote() { 1 } else { threads };
    let (mut scores, mut verdict) = (Vec::new(), None);
    scores.resize_with(splits.len(), || None);
    let mut passes = Vec::<Box<dyn FnOnce() -> Result<()> + Send>>::new();
    for (rows, scores) in chosen.iter().zip(&mut scores).filter(|(rows, _)| has_rows(rows)) {
        passes.push(Box::new(move || applied.evaluate(rows).map(|own| *scores = Some(own))));
    }
    if let Some(rows) = &judged {
        passes.push(Box::new(|| Verdict::on(applied, rows).map(|own| verdict = Some(own))));
    }
    threads::map(passes, threads, |pass| pass()).into_iter().collect::<Result<()>>()?;
    Ok((splits.iter().copied().zip(scores).collect(), verdict))
}
