//! Shows a run's progress in the terminal, and turns Ctrl-C into a request to stop.

use super::output::{note, progress_bar, warn};
use crate::metrics::{Metric, percent};
use crate::model::Summary;
use crate::plan::{Device, Dtype};
use crate::train::{Epoch, Event, Job, Observer, Profile};
use anyhow::Result;
use indicatif::{HumanCount, ProgressBar};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub struct Watcher {
    bar: Option<ProgressBar>,
    metric: Option<Metric>,
    /// What the search has to say.
    choice: Vec<String>,
    /// The device and the precision, once they are chosen.
    pub hardware: [String; 2],
    pub profile: Option<Profile>,
    stop: Arc<AtomicBool>,
}

impl Watcher {
    /// The first signal asks the run to save and stop. Any later one ends the process at once.
    fn catch_signals(&self) -> Result<()> {
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, self.stop.clone())?;
            signal_hook::flag::register(signal, self.stop.clone())?;
        }
        Ok(())
    }

    fn above_bar(&self, write: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}

impl Observer for Watcher {
    fn observe(&mut self, event: Event) {
        match event {
            Event::Warning(text) => self.above_bar(|| warn(text)),
            Event::Searching { done, total } => {
                let new = || progress_bar(total as u64).with_message("rounds on held-out rows");
                self.bar.get_or_insert_with(new).set_position(done as u64);
            }
            Event::Searched(search) => self.choice = search.notes(),
            Event::Prepared { job, device, operands } => {
                self.metric = Some(job.spec.task.metric());
                self.hardware = [device.id(), operands.name().into()];
                self.bar.take().iter().for_each(ProgressBar::finish_and_clear);
                introduce(job, device, operands);
                self.choice.iter().for_each(note);
                // Until now there was nothing to save.
                if let Err(error) = self.catch_signals() {
                    warn(format_args!("Ctrl-C will end the run without saving it: {error}"));
                }
            }
            Event::Profiled(profile) => self.profile = Some(profile),
            Event::Resumed { done, total } => {
                note(format_args!("Resuming after step {done} of {total}."))
            }
            Event::Steps { done, total } => {
                let new = || progress_bar(total as u64).with_message("steps");
                self.bar.get_or_insert_with(new).set_position(done as u64);
            }
            Event::Epoch { epoch, total } => {
                self.above_bar(|| note(epoch_line(epoch, total, self.metric)));
            }
        }
    }

    fn cancelled(&mut self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        // Nothing is left to save, so from here on a signal ends the process.
        self.stop.store(true, Ordering::Relaxed);
    }
}

fn introduce(job: &Job, device: &dyn Device, operands: Dtype) {
    let Job { data, splits, spec, .. } = job;
    let (train, val, test) = (splits.train.len(), splits.val.len(), splits.test.len());
    let drawn = match (data.has_split(), data.has_groups()) {
        (true, _) => "",
        (false, true) => ", split by the seed with each group whole",
        (false, false) => ", split by the seed",
    };
    note(format_args!(
        "Data:   {train} train, {val} val and {test} test rows{drawn}; {} features, {}",
        data.columns(),
        spec.task
    ));
    let parameters = HumanCount(Summary::of(spec).parameters as u64);
    let (model, named, unsupervised) =
        (&spec.settings.model, spec.named(), spec.settings.unsupervised);
    note(format_args!(
        "Model:  {model} with {named} named and {unsupervised} unsupervised concepts, {parameters} parameters"
    ));
    note(format_args!(
        "Device: {} ({}), in {}",
        device.id(),
        device.description(),
        operands.name()
    ));
}

fn epoch_line(epoch: &Epoch, total: usize, metric: Option<Metric>) -> String {
    let width = total.to_string().len();
    let mut line = format!("epoch {:>width$}/{total}  loss {:>8.4}", epoch.epoch, epoch.loss);
    if let Some((metric, score)) = metric.zip(epoch.val_score) {
        line += &format!("  val {metric} {:>5}", metric.show(score));
    }
    if epoch.val_concept_error.is_some() {
        line += &format!("  concept error {:>5}", percent(epoch.val_concept_error));
    }
    line + &format!("  {:.1} s", epoch.seconds)
}
