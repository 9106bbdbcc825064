//! Trains to the end, and saves on the way, so that whatever ends the process, little is lost.

use super::checkpoint::{Checkpoint, Identity};
use super::{Cancelled, Diverged, Event, Observer, RunFolder, Trainer};
use crate::model::Model;
use anyhow::{Context, Result, bail};
use std::time::{Duration, Instant};

/// Training runs this many times as long as a checkpoint takes before the next one.
const WORK_PER_CHECKPOINT: u32 = 50;
/// Bytes a second, for guessing the cost of the first checkpoint.
const DISK_SPEED: f64 = 500e6;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
/// A run that ends sooner than this makes its model only once.
const FIRST_MODEL: Duration = Duration::from_secs(5);

pub struct Outcome {
    pub model: Model,
    pub steps: usize,
    pub epochs: usize,
    pub kept_epoch: usize,
    /// Of training and validation, including any before a resume.
    pub seconds: f64,
}

#[derive(Default)]
pub struct Run<'a> {
    /// Without one, nothing is written.
    pub folder: Option<&'a RunFolder>,
    /// The device and the precision, which together decide the bits.
    pub hardware: String,
    pub max_steps: Option<usize>,
}

impl Run<'_> {
    /// Continues from the folder's checkpoint, if it has one.
    pub fn train(&self, mut trainer: Trainer, observer: &mut dyn Observer) -> Result<Outcome> {
        let start = |folder| Saver::start(folder, &self.hardware, &mut trainer, observer);
        let mut saver = self.folder.map(start).transpose()?;
        match (self.advance_to_end(&mut trainer, saver.as_mut(), observer), &saver) {
            (Err(error), Some(saver)) if error.is::<Diverged>() => {
                let model = saver.folder.model();
                match saver.publish(&mut trainer)?.and(trainer.members[0].progress.kept_epoch) {
                    Some(epoch) => {
                        bail!("{error}. The model of epoch {epoch} is kept in {}", model.display())
                    }
                    None => bail!("{error}. No epoch had ended, so there is no model to keep"),
                }
            }
            (advanced, _) => advanced?,
        }
        let model = match &saver {
            Some(saver) => saver.publish(&mut trainer)?,
            None => trainer.kept_model()?,
        };
        let (model, kept_epoch) =
            model.zip(trainer.members[0].progress.kept_epoch).context("no step was taken")?;
        if !trainer.members[0].has_final_form(kept_epoch) {
            observer.warn(
                "the run stopped before its last phase, or before all its concepts were pruned, so \
                 its model is not yet the one that was asked for; --resume finishes it"
                    .into(),
            );
        }
        let (steps, epochs) = (trainer.step(), trainer.history().len());
        Ok(Outcome {
            model,
            steps,
            epochs,
            kept_epoch,
            seconds: trainer.members[0].progress.seconds,
        })
    }

    fn advance_to_end(
        &self,
        trainer: &mut Trainer,
        mut saver: Option<&mut Saver>,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let limit =
            trainer.members[0].timetable.total_steps().min(self.max_steps.unwrap_or(usize::MAX));
        let mut epochs_told = saver.as_ref().map_or(0, |saver| saver.resumed_epochs);
        let mut tell = |trainer: &Trainer, observer: &mut dyn Observer| {
            observer.observe(Event::Steps { done: trainer.step(), total: limit });
            let total = trainer.members[0].timetable.total_epochs();
            for epoch in &trainer.history()[epochs_told..] {
                observer.observe(Event::Epoch { epoch, total });
            }
            epochs_told = trainer.history().len();
        };
        if let Some(saver) =
            saver.as_mut().filter(|own| trainer.history().len() > own.resumed_epochs)
        {
            // The search has taken all the steps already.
            saver.keep_up(trainer, true, false)?;
        }
        while trainer.step() < limit {
            trainer.advance(limit)?;
            stop_if_diverged(trainer)?;
            tell(trainer, observer);
            let (step, finished) = (trainer.step(), trainer.step() == limit);
            let stopping = !finished && observer.cancelled();
            if let Some(saver) = &mut saver {
                saver.keep_up(trainer, finished, stopping)?;
            }
            if stopping {
                bail!(Cancelled(match self.folder.map(|folder| folder.path().display()) {
                    Some(folder) => format!(
                        "stopped and saved after step {step}: continue with the same flags and `--resume --out {folder}`"
                    ),
                    None => format!("training was cancelled after step {step}"),
                }));
            }
        }
        // This follows the last checkpoint, so that a resumed run does not know of a short epoch.
        trainer.close_partial_epoch()?;
        stop_if_diverged(trainer)?;
        tell(trainer, observer);
        Ok(())
    }
}

fn stop_if_diverged(trainer: &mut Trainer) -> Result<()> {
    trainer.members[0].diverged.take().map_or(Ok(()), |diverged| Err(diverged.into()))
}

/// Keeps a run folder up to date, at a small share of the run's time.
struct Saver<'a> {
    folder: &'a RunFolder,
    identity: Identity,
    /// Those that its checkpoint had.
    resumed_epochs: usize,
    /// What the last checkpoint took.
    cost: Duration,
    last_saved: Instant,
    /// Until then, no model is due. Making one takes passes over the rows, so it comes less often.
    next_model: Instant,
    last_listed: Instant,
}

impl<'a> Saver<'a> {
    fn start(
        folder: &'a RunFolder,
        hardware: &str,
        trainer: &mut Trainer,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let (job, identity) =
            (trainer.members[0].job, Identity::new(trainer.members[0].job, hardware.into()));
        let mut resumed_epochs = 0;
        if let Some(checkpoint) = Checkpoint::in_folder(folder.path())? {
            let other_hardware = checkpoint.other_hardware(&identity).map(String::from);
            (checkpoint.restore(trainer, &identity))
                .with_context(|| format!("cannot resume from {}", folder.checkpoint().display()))?;
            resumed_epochs = trainer.history().len();
            let total = trainer.members[0].timetable.total_steps();
            observer.observe(Event::Resumed { done: trainer.step(), total });
            if let Some(other) = other_hardware {
                observer.warn(format!(
                    "the checkpoint is from {other}, so the bits may differ from an unbroken run's"
                ));
            }
        }
        folder.write_settings(&job.spec.settings, job.data.path(), job.data.has_split())?;
        let states = trainer.session.compiled().states.values();
        let values: usize = states.map(|view| view.shape.elements()).sum();
        let cost = Duration::from_secs_f64((values * size_of::<f32>()) as f64 / DISK_SPEED);
        Ok(Self {
            folder,
            identity,
            resumed_epochs,
            cost,
            last_saved: Instant::now(),
            next_model: Instant::now() + FIRST_MODEL,
            last_listed: Instant::now(),
        })
    }

    fn keep_up(&mut self, trainer: &mut Trainer, finished: bool, stopping: bool) -> Result<()> {
        let interval = SHORTEST_INTERVAL.max(self.cost * WORK_PER_CHECKPOINT);
        if finished || stopping || self.last_saved.elapsed() > interval {
            let start = Instant::now();
            saving(Checkpoint::save(trainer, &self.identity, &self.folder.checkpoint()))?;
            (self.cost, self.last_saved) = (start.elapsed(), Instant::now());
            if stopping || (!finished && start > self.next_model) {
                self.publish(trainer)?;
                self.next_model = Instant::now() + self.last_saved.elapsed() * WORK_PER_CHECKPOINT;
            }
        }
        if self.last_listed.elapsed() > SHORTEST_INTERVAL {
            saving(self.folder.write_history(trainer.history()))?;
            self.last_listed = Instant::now();
        }
        Ok(())
    }

    /// Writes the metrics, and the kept model if there is one yet.
    fn publish(&self, trainer: &mut Trainer) -> Result<Option<Model>> {
        let model = trainer.kept_model()?;
        trainer.members[0].job.data.check_unchanged()?;
        saving(self.folder.write_history(trainer.history()))?;
        saving(model.iter().try_for_each(|model| self.folder.write_model(model)))?;
        Ok(model)
    }
}

fn saving(result: Result<()>) -> Result<()> {
    result.context("the run cannot be saved (once that is mended, --resume continues from the last checkpoint)")
}
