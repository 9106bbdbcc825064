//! Trains into a run folder, so that whatever ends the process, little is lost.

use super::checkpoint::{Checkpoint, Identity};
use super::{Diverged, Epoch, RunFolder, Trainer};
use crate::model::Model;
use anyhow::{Context, Result, bail};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Training runs this many times as long as a checkpoint takes before the next one.
const WORK_PER_CHECKPOINT: u32 = 50;
/// Bytes a second, for guessing the cost of the first checkpoint.
const DISK_SPEED: f64 = 500e6;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

pub enum Event<'a> {
    /// The run continues from this step, and perhaps from other hardware.
    Resumed {
        step: usize,
        other_hardware: Option<&'a str>,
    },
    Step(usize),
    Epoch(&'a Epoch),
}

pub struct Outcome {
    pub model: Model,
    pub steps: usize,
    pub epochs: usize,
    pub kept_epoch: usize,
    /// Of training and validation, including any before a resume.
    pub seconds: f64,
}

pub struct Run<'a> {
    pub folder: &'a RunFolder,
    /// The device and the precision, which together decide the bits.
    pub hardware: String,
    pub max_steps: Option<usize>,
    /// Set it to have the run save itself and end.
    pub stop: &'a AtomicBool,
}

impl Run<'_> {
    /// Continues from the folder's checkpoint, if it has one.
    pub fn train(&self, mut trainer: Trainer, report: &mut dyn FnMut(Event)) -> Result<Outcome> {
        let (folder, job) = (self.folder, trainer.job());
        let identity = Identity::new(job, self.hardware.clone());
        if folder.checkpoint().exists() {
            self.resume(&mut trainer, &identity, report)
                .with_context(|| format!("cannot resume from {}", folder.checkpoint().display()))?;
        }
        folder.write_settings(&job.spec.settings, job.file.path(), job.file.has_split())?;

        let trained = self.advance_to_end(&mut trainer, &identity, report).and_then(|()| {
            // After the checkpoint, so that a resumed run does not know of this short epoch.
            let whole_epochs = trainer.history().len();
            trainer.close_partial_epoch()?;
            trainer.history()[whole_epochs..].iter().for_each(|epoch| report(Event::Epoch(epoch)));
            Ok(())
        });
        match trained {
            Ok(()) => {}
            Err(error) if error.is::<Diverged>() => {
                match self.publish(&mut trainer)?.zip(trainer.progress.kept_epoch) {
                    Some((_, epoch)) => bail!(
                        "{error}. The model of epoch {epoch} is kept in {}",
                        folder.model().display()
                    ),
                    None => bail!("{error}. No epoch had ended, so there is no model to keep"),
                }
            }
            Err(error) => return Err(error),
        }
        let (model, kept_epoch) = self
            .publish(&mut trainer)?
            .zip(trainer.progress.kept_epoch)
            .context("no step was taken")?;
        let (steps, epochs) = (trainer.step(), trainer.history().len());
        Ok(Outcome { model, steps, epochs, kept_epoch, seconds: trainer.progress.seconds })
    }

    fn resume(
        &self,
        trainer: &mut Trainer,
        identity: &Identity,
        report: &mut dyn FnMut(Event),
    ) -> Result<()> {
        let checkpoint = Checkpoint::open(&self.folder.checkpoint(), identity)?;
        let other_hardware = checkpoint.other_hardware(identity).map(String::from);
        checkpoint.restore(trainer)?;
        report(Event::Resumed { step: trainer.step(), other_hardware: other_hardware.as_deref() });
        Ok(())
    }

    /// Ends with a checkpoint of the last step.
    fn advance_to_end(
        &self,
        trainer: &mut Trainer,
        identity: &Identity,
        report: &mut dyn FnMut(Event),
    ) -> Result<()> {
        let limit = trainer.total_steps().min(self.max_steps.unwrap_or(usize::MAX));
        let values: usize =
            trainer.session.compiled().states.values().map(|view| view.shape.elements()).sum();
        let mut cost = Duration::from_secs_f64((values * size_of::<f32>()) as f64 / DISK_SPEED);
        let (mut last_saved, mut last_listed) = (Instant::now(), Instant::now());
        while trainer.step() < limit {
            let epochs = trainer.history().len();
            trainer.advance(limit)?;
            report(Event::Step(trainer.step()));
            if let Some(epoch) = trainer.history().get(epochs) {
                report(Event::Epoch(epoch));
                if last_listed.elapsed() > SHORTEST_INTERVAL {
                    saving(self.folder.write_history(trainer.history()))?;
                    last_listed = Instant::now();
                }
            }
            let (finished, stopping) = (trainer.step() == limit, self.stop.load(Ordering::Relaxed));
            if finished
                || stopping
                || last_saved.elapsed() > SHORTEST_INTERVAL.max(cost * WORK_PER_CHECKPOINT)
            {
                let start = Instant::now();
                saving(Checkpoint::save(trainer, identity, &self.folder.checkpoint()))?;
                if !finished {
                    self.publish(trainer)?;
                }
                (cost, last_saved) = (start.elapsed(), Instant::now());
            }
            if stopping && !finished {
                let (step, folder) = (trainer.step(), self.folder.path().display());
                bail!(
                    "stopped and saved after step {step}: continue with the same flags and `--resume --out {folder}`"
                );
            }
        }
        Ok(())
    }

    /// Writes the metrics, and the kept model if there is one yet.
    fn publish(&self, trainer: &mut Trainer) -> Result<Option<Model>> {
        saving(self.folder.write_history(trainer.history()))?;
        let model = trainer.kept_model()?;
        saving(model.iter().try_for_each(|model| model.save(&self.folder.model())))?;
        Ok(model)
    }
}

fn saving(result: Result<()>) -> Result<()> {
    result.context("the run cannot be saved (once that is mended, --resume continues from the last checkpoint)")
}
