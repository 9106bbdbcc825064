//! Runs the unfinished trials in stacks, on every card or on several groups of cores.

use super::{Record, Store, Trial};
use crate::hardware::{DeviceFlags, usable_card};
use crate::host::threads;
use crate::plan::{Device, Dtype, Work};
use crate::train::{Bench, Job, Outline, Searched, Trained, search_all, stacks, train_stack};
use crate::{cpu, cuda};
use anyhow::{Context, Result};
use std::collections::HashSet;
use std::str::FromStr;
use std::sync::Mutex;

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

    if waiting.is_empty() {
        return Ok(());
    }

    let work = waiting.iter().map(|trial| trial.outline.work).fold(Work::default(), Work::then);
    let mut devices = open_devices(flags, work, &mut |text| report(Progress::Warning(text)))?;
    for device in &devices {
        report(Progress::Started {
            device: &format!("{} ({})", device.id(), device.description()),
        });
    }
    let free = devices.iter().map(|device| device.free_memory()).collect::<Result<Vec<_>>>()?;
    let free = free.into_iter().min().expect("there is a device") / 2;
    // Every card gets a share, even of trials that one could take at once.
    let share = work.memory * waiting.len().div_ceil(devices.len()) as u64;
    let room = devices[0].stack_bytes().min(free).min(share);
    let stacks = stacks(waiting.iter().map(|trial| &trial.outline), room);
    if !devices[0].is_remote() {
        // Stacks side by side use cores better than one stack that they all share.
        let lanes =
            flags.threads().min(stacks.len()).min((free / work.memory.max(room)).max(1) as usize);
        let threads = |lane| Some((flags.threads() + lane) / lanes);
        devices = (0..lanes).map(|lane| cpu::open(threads(lane))).collect::<Result<_>>()?;
    }

    let (threads, stacks) =
        ((flags.threads() / devices.len()).max(1), Mutex::new(stacks.into_iter()));
    let lock = || stacks.lock().expect("no holder panics");
    let serve = |device: &dyn Device| -> Result<()> {
        let lane = Lane { device, threads, room, store, report };
        for stack in std::iter::from_fn(|| lock().next()) {
            let own: Vec<_> = stack.iter().map(|&place| waiting[place]).collect();
            // After a failure, the other lanes end what they have begun and begin no more.
            lane.run(&own).inspect_err(|_| lock().by_ref().for_each(drop))?;
        }
        Ok(())
    };
    threads::map(devices.iter().map(|device| &**device), devices.len(), serve).into_iter().collect()
}

/// Under `auto`, every card that can do the work, if it is enough to gain from cards.
fn open_devices(
    flags: DeviceFlags,
    work: Work,
    warn: &mut dyn FnMut(String),
) -> Result<Vec<Box<dyn Device>>> {
    let count = if flags.wants_card(work) { cuda::count().unwrap_or(0) } else { 0 };
    let cards: Vec<_> = (0..count).filter_map(|card| usable_card(card, work).ok()).collect();
    if cards.is_empty() { Ok(vec![flags.open(work, warn)?]) } else { Ok(cards) }
}

/// One device, and the host's threads that go with it.
struct Lane<'a> {
    device: &'a dyn Device,
    threads: usize,
    /// The bytes that a stack may take.
    room: u64,
    store: &'a Store,
    report: &'a (dyn Fn(Progress) + Sync),
}

impl Lane<'_> {
    /// `trials` could be one stack, but the search may give some of them another shape.
    fn run(&self, trials: &[&Trial]) -> Result<()> {
        let warn = |text| (self.report)(Progress::Warning(text));
        let jobs = threads::map(trials, self.threads, |trial| trial.job());
        let mut jobs = jobs.into_iter().collect::<Result<Vec<_>>>()?;
        Job::share_surveys(&mut jobs);
        threads::map(&jobs, self.threads, Job::warnings).into_iter().flatten().for_each(warn);
        let operands =
            trials[0].precision.choose(self.device, &trials[0].settings, &mut { warn })?;
        let bench =
            Bench { device: self.device, operands, threads: self.threads, cancelled: &|| false };
        let searched =
            search_all(jobs, bench).with_context(|| format!("in {}", trials[0].label))?;
        let mut untrained = Vec::new();
        for (&trial, Searched { job, trained, .. }) in trials.iter().zip(searched) {
            match trained {
                Some(trained) => self.finish(trial, (&job, trained), operands)?,
                None => untrained.push((trial, job)),
            }
        }
        let outlines = threads::map(&untrained, self.threads, |(_, job)| Outline::of(job));
        for stack in stacks(&outlines, self.room) {
            let members: Vec<_> = stack.iter().map(|&place| &untrained[place]).collect();
            let (first, jobs) = (members[0].0, members.iter().map(|member| &member.1));
            let trained = train_stack(&jobs.collect::<Vec<_>>(), self.device, operands, &|| false)
                .with_context(|| format!("in {}", first.label))?;
            // The host does most of the scoring beside a card, and the CPU has threads of its own.
            let threads = if self.device.is_remote() { self.threads } else { 1 };
            let finished =
                threads::map(members.iter().zip(trained), threads, |(member, trained)| {
                    self.finish(member.0, (&member.1, trained), operands)
                });
            finished.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }

    fn finish(&self, trial: &Trial, trained: (&Job, Trained), operands: Dtype) -> Result<()> {
        let warn = &mut |text| (self.report)(Progress::Warning(text));
        let record = trial.record(trained, (self.device, operands), warn);
        let record = record.with_context(|| format!("in {}", trial.label))?;
        self.store.write(trial, &record)?;
        (self.report)(Progress::Finished { trial, record: &record });
        Ok(())
    }
}
