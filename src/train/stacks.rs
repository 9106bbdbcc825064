//! Puts jobs together in stacks, and trains a stack to its end.

use super::batches::Batches;
use super::progress::Progress;
use super::{Cancelled, Diverged, Job, Trainer, plans};
use crate::model::{Network, Spec, Weights};
use crate::plan::{Device, Dtype, Work};
use anyhow::{Result, bail};
use std::collections::{BTreeMap, BTreeSet};
use xxhash_rust::xxh3::xxh3_128;

/// More members gain nothing, and a stack's results come only when all of it has ended.
const MOST_MEMBERS: usize = 128;
/// A stack may run this many times as often as its shortest member would alone.
const MOST_RUNS: f64 = 1.25;

/// What decides whether a job can train beside another, and what it costs.
#[derive(Clone)]
pub struct Outline {
    graphs: u128,
    /// In an epoch: the batches, and the rows of the last.
    batches: usize,
    last_batch: usize,
    /// Of all its steps.
    pub work: Work,
}

impl Outline {
    pub fn of(job: &Job) -> Self {
        let (Spec { settings, .. }, network) = (&job.spec, Network::for_training(&job.spec));
        let batches = Batches::new(&job.splits.train, settings);
        let rows = settings.batch_size.min(job.splits.train.len().next_power_of_two());
        let steps = plans::steps(&network, Some(rows), &[rows], true, false);
        let outlines: Vec<_> = steps.iter().map(|step| step.outline()).collect();
        let graphs = format!(
            "{outlines:?} {} {} {}",
            settings.epochs,
            settings.batch_size,
            job.spec.steady_epochs()
        );
        let (steady, mut epochs) =
            (job.spec.steady_epochs(), vec![settings.epochs; network.phases().len()]);
        epochs[0] -= steady;
        let kinds = steps[plans::FIRST_STEP..].iter().zip(epochs.into_iter().chain([steady]));
        let work = (kinds.map(|(step, epochs)| Work::of(step).times(epochs * batches.per_epoch())))
            .fold(Work::default(), Work::then);
        // A card keeps the rows, so they cross to it once and not at each step.
        let exchanged = (job.data.rows() * job.spec.features) as f64;
        Self {
            graphs: xxh3_128(graphs.as_bytes()),
            batches: batches.per_epoch(),
            last_batch: batches.size_of(batches.per_epoch() - 1),
            work: Work { exchanged, ..work },
        }
    }
}

/// The places in `outlines` of each stack's members. A stack takes at most `room` bytes, unless it
/// has one member.
pub fn stacks<'a>(outlines: impl IntoIterator<Item = &'a Outline>, room: u64) -> Vec<Vec<usize>> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (place, outline) in outlines.into_iter().enumerate() {
        alike.entry(outline.graphs).or_default().push((place, outline));
    }
    let mut stacks = Vec::new();
    for mut group in alike.into_values() {
        group.sort_by_key(|(_, outline)| (outline.batches, outline.last_batch));
        let most = ((room / group[0].1.work.memory) as usize).clamp(1, MOST_MEMBERS);
        let most = group.len().div_ceil(group.len().div_ceil(most));
        let mut rest = &group[..];
        while !rest.is_empty() {
            let count = (2..=most.min(rest.len())).take_while(|&n| keeps_pace(&rest[..n])).last();
            let stack = rest.split_off(..count.unwrap_or(1)).expect("they are there");
            stacks.push(stack.iter().map(|(place, _)| *place).collect::<Vec<_>>());
        }
    }
    stacks.sort();
    stacks
}

/// In each epoch a stack runs for its longest member's full batches, and once more for each size
/// of last batch. `members` are in order of length.
fn keeps_pace(members: &[(usize, &Outline)]) -> bool {
    let sizes: BTreeSet<_> = members.iter().map(|(_, outline)| outline.last_batch).collect();
    let (shortest, longest) = (members[0].1.batches, members[members.len() - 1].1.batches);
    (longest - 1 + sizes.len()) as f64 <= MOST_RUNS * shortest as f64
}

/// A member's kept weights, for [`Job::finish`].
pub struct Trained {
    pub weights: Result<Weights, Diverged>,
    /// Its share of the stack's time.
    pub seconds: f64,
    /// All that a checkpoint would hold, after [`train_whole`].
    pub(super) snapshot: Option<(Progress, Weights)>,
}

/// Trains one of [`stacks`], and saves nothing on the way.
pub fn train_stack(
    jobs: &[&Job],
    device: &dyn Device,
    operands: Dtype,
    cancelled: &dyn Fn() -> bool,
) -> Result<Vec<Trained>> {
    Trainer::of_stack(jobs, device, operands)?.train_to_end(cancelled)
}

/// Trains one job just as its run would, so that the run can take the result over.
pub fn train_whole(
    job: &Job,
    device: &dyn Device,
    operands: Dtype,
    cancelled: &dyn Fn() -> bool,
) -> Result<Trained> {
    let mut trainer = Trainer::new(job, device, operands)?;
    let trained = trainer.train_to_end(cancelled)?.remove(0);
    let names: Vec<_> = trainer.session.compiled().states.keys().cloned().collect();
    let mut read = trainer.session.state_reader(names.iter().map(String::as_str))?;
    let states = names.iter().map(|name| Ok((name.clone(), read(name)?))).collect::<Result<_>>()?;
    Ok(Trained { snapshot: Some((trainer.members[0].progress.clone(), states)), ..trained })
}

impl Trainer<'_> {
    fn train_to_end(&mut self, cancelled: &dyn Fn() -> bool) -> Result<Vec<Trained>> {
        while !self.has_ended(usize::MAX) {
            if cancelled() {
                bail!(Cancelled(format!("training was cancelled after step {}", self.step())));
            }
            self.advance(usize::MAX)?;
        }
        let kept = self.kept_weights()?.into_iter().zip(&self.members);
        let trained = kept.map(|(weights, member)| Trained {
            weights: member
                .diverged
                .clone()
                .map_or_else(|| Ok(weights.expect("an epoch has ended")), Err),
            seconds: member.progress.seconds,
            snapshot: None,
        });
        Ok(trained.collect())
    }

    /// Goes on from where [`train_whole`] ended the same job. Any other training changes nothing.
    pub fn take_over(&mut self, trained: Trained) -> Result<()> {
        let Some((progress, states)) = trained.snapshot else { return Ok(()) };
        self.members[0].progress = progress;
        states.iter().try_for_each(|(name, values)| self.session.set_state(name, values))
    }
}
