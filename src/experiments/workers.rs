//! Runs the unfinished trials, one at a time on each device.

use super::{Record, Store, Trial};
use crate::cuda;
use crate::hardware::{DeviceChoice, DeviceFlags};
use anyhow::{Context, Result};
use std::collections::HashSet;
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Every `count`-th trial. Shard N is shard 0, so that jobs may be numbered from 0 or from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub const ALL: Self = Self { index: 0, count: 1 };
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse::<usize>().ok();
        match text.split_once('/').and_then(|(index, count)| number(index).zip(number(count))) {
            Some((index, count @ 1..)) if index <= count => {
                Ok(Self { index: index % count, count })
            }
            _ => Err("expected I/N with I at most N, such as 2/8".into()),
        }
    }
}

pub enum Progress<'a> {
    Planned { waiting: usize, finished: usize },
    Started { device: &'a str },
    Finished { trial: &'a Trial<'a>, record: &'a Record },
    Warning(String),
}

pub fn run_all(
    trials: &[Trial],
    shard: Shard,
    store: &Store,
    flags: DeviceFlags,
    report: &(dyn Fn(Progress) + Sync),
) -> Result<()> {
    let (mut waiting, mut finished, mut seen) = (Vec::new(), 0, HashSet::new());
    let unique = trials.iter().filter(|trial| seen.insert(trial.key));
    for trial in unique.skip(shard.index).step_by(shard.count) {
        match store.read(trial)? {
            Some(_) => finished += 1,
            None => waiting.push(trial),
        }
    }
    report(Progress::Planned { waiting: waiting.len(), finished });

    let next = AtomicUsize::new(0);
    let work = |flags: DeviceFlags| -> Result<()> {
        let mut warn = |text| report(Progress::Warning(text));
        let device = flags.open(&mut warn)?;
        report(Progress::Started {
            device: &format!("{} ({})", device.id(), device.description()),
        });
        while let Some(trial) = waiting.get(next.fetch_add(1, Ordering::Relaxed)) {
            let record =
                trial.run(&*device, &mut warn).with_context(|| format!("in {}", trial.label))?;
            store.write(trial, &record)?;
            report(Progress::Finished { trial, record: &record });
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let devices = every_device(flags).into_iter().take(waiting.len());
        let workers: Vec<_> = devices.map(|flags| scope.spawn(move || work(flags))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker does not panic"))
    })
}

fn every_device(flags: DeviceFlags) -> Vec<DeviceFlags> {
    let cards = if flags.device == DeviceChoice::Auto { cuda::count().unwrap_or(0) } else { 0 };
    match cards {
        0 | 1 => vec![flags],
        _ => (0..cards)
            .map(|card| DeviceFlags { device: DeviceChoice::Cuda(card), ..flags })
            .collect(),
    }
}
