//! What `compare` and `sweep` share.

use super::output::{note, progress_bar, warn};
use crate::experiments::{Progress, Shard, Store, Trial, run_all};
use crate::hardware::{DeviceFlags, Hardware};
use crate::settings::Flags;
use anyhow::Result;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;

#[derive(clap::Args)]
#[command(mut_args = super::with_model_names)]
pub struct Study {
    /// The folder for the results; trials that it holds are not run again [default: one under runs/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the results as one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub flags: Flags,
    #[command(flatten)]
    pub hardware: Hardware,
}

pub fn run_trials(
    trials: &[Trial],
    shard: Shard,
    store: &Store,
    devices: DeviceFlags,
) -> Result<()> {
    let bar = progress_bar(0).with_message("trials");
    // Most warnings are about the data, and every trial would repeat them.
    let warned = Mutex::new(HashSet::new());
    let result = run_all(trials, shard, store, devices, &|progress| match progress {
        Progress::Planned { waiting, finished } => {
            note(format_args!(
                "{waiting} trials to run, and {finished} already in {}",
                store.path.display()
            ));
            bar.set_length(waiting as u64);
        }
        Progress::Started { device } => bar.suspend(|| note(format_args!("Device: {device}"))),
        Progress::Finished { trial, record } => {
            let score = match &record.diverged {
                Some(_) => "diverged".into(),
                None => format!(
                    "{} {}",
                    trial.metric,
                    record
                        .score(trial.metric.key())
                        .map_or("undefined".into(), |own| trial.metric.show(own))
                ),
            };
            bar.suspend(|| note(format_args!("{}: {score}, {:.1} s", trial.label, record.seconds)));
            bar.inc(1);
        }
        Progress::Warning(text) => {
            if warned.lock().expect("no holder panics").insert(text.clone()) {
                bar.suspend(|| warn(text));
            }
        }
    });
    bar.finish_and_clear();
    result
}
