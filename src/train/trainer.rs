//! Takes training steps on a device, for one model or for a stack of them.
//!
//! Each member of a stack has its own rows, draws and rates, and so takes just the steps that it
//! would take alone. They go through each epoch together. Where one has no step to take, because its
//! epoch is shorter or it has diverged, it is paused while the others take theirs.

use super::feeder::Feeders;
use super::member::Member;
use super::progress::Epoch;
use super::{Job, plans};
use crate::graph::PAUSED;
use crate::host::random;
use crate::model::{Network, inputs, rates, states};
use crate::plan::{Device, Dtype, Session};
use crate::settings::Keep;
use anyhow::Result;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// How long the host feeds steps before it waits for the device and looks at the loss.
const STRETCH: Duration = Duration::from_millis(100);

pub struct Trainer<'a> {
    pub(super) device: &'a dyn Device,
    /// Of the first member. All have its parameters' names and shapes.
    pub(super) network: Network,
    pub(super) session: Session,
    pub(super) members: Vec<Member<'a>>,
    pub(super) feeders: Feeders<'a>,
    /// Every size of batch that a member has, largest share of the steps first.
    sizes: Vec<usize>,
    /// Whether each epoch is scored on the validation rows.
    pub(super) validates: bool,
}

impl<'a> Trainer<'a> {
    /// For one model, whose every epoch is validated for its history.
    pub fn new(job: &'a Job, device: &'a dyn Device, operands: Dtype) -> Result<Self> {
        Self::load(&[job], device, operands, true)
    }

    /// For jobs that [`stacks`](super::stacks) has put together. It validates only to choose an epoch.
    pub fn of_stack(jobs: &[&'a Job], device: &'a dyn Device, operands: Dtype) -> Result<Self> {
        let chooses = jobs.iter().any(|job| job.spec.settings.keep == Keep::Best);
        Self::load(jobs, device, operands, chooses)
    }

    fn load(
        jobs: &[&'a Job],
        device: &'a dyn Device,
        operands: Dtype,
        validates: bool,
    ) -> Result<Self> {
        let members: Vec<_> = jobs.iter().map(|job| Member::new(job)).collect();
        let (mut feeders, mut sizes) = (Feeders::new(jobs), Vec::new());
        for size in members.iter().flat_map(|member| member.batches.sizes()) {
            if !sizes.contains(&size) {
                sizes.push(size);
            }
        }
        let layout =
            plans::Layout { batch_sizes: &sizes, weighted: feeders.are_uneven(), validates };
        let mut session = plans::load(jobs, layout, device, operands)?;
        feeders.keep_rows(&mut session, validates)?;
        let network = Network::for_training(&jobs[0].spec);
        let mut trainer = Self { device, network, session, members, feeders, sizes, validates };
        trainer.set_starting_states()?;
        Ok(trainer)
    }

    /// The steps that the first member has taken.
    pub fn step(&self) -> usize {
        self.members[0].step()
    }

    pub fn history(&self) -> &[Epoch] {
        &self.members[0].progress.history
    }

    /// Whether every member has taken all its steps, or `limit` of them, or has diverged.
    pub fn has_ended(&self, limit: usize) -> bool {
        self.living().all(|member| member.step() >= limit.min(member.timetable.total_steps()))
    }

    fn living(&self) -> impl Iterator<Item = &Member<'a>> {
        self.members.iter().filter(|member| member.diverged.is_none())
    }

    /// Trains for a moment, and never past an epoch's end or step `limit`. Where it pauses changes
    /// no bit of the result. A member whose numbers stop being finite is marked as diverged.
    pub fn advance(&mut self, limit: usize) -> Result<()> {
        let advanced = self.take_steps(limit);
        // Rows of a file that was overwritten can also look like divergence, so this comes first.
        self.members.iter().try_for_each(|member| member.job.data.check_unchanged())?;
        advanced
    }

    fn take_steps(&mut self, limit: usize) -> Result<()> {
        let start = Instant::now();
        self.prune_if_due()?;
        let stops: Vec<_> = self.members.iter().map(|member| member.next_stop(limit)).collect();
        let mut next: Vec<_> = self.members.iter().map(Member::step).collect();
        while let Some(plan) = self.feed(&mut next, &stops) {
            self.session.run(plan)?;
            if start.elapsed() > STRETCH {
                break;
            }
        }
        let sums = self.count_steps(&next)?;
        let share = start.elapsed().as_secs_f64() / self.members.len() as f64;
        self.members.iter_mut().for_each(|member| member.progress.seconds += share);
        if self.living().all(|member| member.step() == member.epoch_end()) {
            self.close_epoch(&sums)?;
        }
        Ok(())
    }

    /// Fills the inputs for the `next` steps of as many members as can share a plan, counts those
    /// steps, and returns that plan. `None` once each member has reached its stop.
    pub(super) fn feed(&mut self, next: &mut [usize], stops: &[usize]) -> Option<usize> {
        let plan_of = |((member, &step), &stop): ((&Member, &usize), &usize)| {
            let size = self.sizes.iter().position(|&size| size == member.batches.size_of(step))?;
            let kind = member.kind_of_step(step);
            (step < stop).then_some(plans::FIRST_STEP + kind * self.sizes.len() + size)
        };
        let wanted: Vec<_> = self.members.iter().zip(&*next).zip(stops).map(plan_of).collect();
        let plan = wanted.iter().flatten().copied().min()?;
        let size = self.sizes[(plan - plans::FIRST_STEP) % self.sizes.len()];

        let (scales_loss, mut rows) = (self.scales_loss(), Vec::new());
        for (index, (member, step)) in self.members.iter_mut().zip(next).enumerate() {
            let mut give = |name: &str, values: &[f32]| {
                if let Some(input) = self.session.input(plan, name) {
                    input[index * values.len()..][..values.len()].copy_from_slice(values);
                }
            };
            let (settings, paused) = (&member.job.spec.settings, wanted[index] != Some(plan));
            give(PAUSED, &[paused.into()]);
            if paused {
                // Its results are thrown away, and with no loss they cannot set off its guard.
                give(inputs::LOSS_SCALE, &[0.0]);
                rows.extend(member.job.splits.train.iter().cycle().take(size));
                continue;
            }
            let (phase, steps_before) = member.timetable.place_of(*step);
            let (phase, rate) =
                (&member.timetable.phases[phase], member.timetable.learning_rate(*step));
            let loss_scale = if scales_loss { member.progress.loss_scale.at(*step) } else { 1.0 };
            let rates = rates(settings, phase, rate, steps_before + 1, loss_scale);
            give(inputs::RATES, &rates);
            give(inputs::FREE_RATES, &[rates[0], rates[1], rates[2], 0.0]);
            give(inputs::LOSS_SCALE, &[loss_scale as f32]);
            for (name, chance) in [
                (inputs::SWAPS, phase.swap.chance()),
                (inputs::DROPS, settings.drop_unsupervised),
                (inputs::PROBE_SIGNS, 0.5),
            ] {
                give(name, &random::coins(settings.seed, name, *step, chance));
            }
            rows.extend(member.batches.of_step(*step));
            *step += 1;
        }
        self.feeders.fill(&mut self.session, plan, &rows);
        Some(plan)
    }

    pub(super) fn scales_loss(&self) -> bool {
        self.session.compiled().program.operands == Dtype::F16
    }

    /// The sums of the losses, and under loss scaling the steps taken, in one wait.
    pub(super) fn read_sums(&mut self) -> Result<Sums> {
        let states = &self.session.compiled().states;
        let names = states::LOSS_SUMS.into_iter().chain([states::STEPS_TAKEN]);
        let names: Vec<_> = names.filter(|name| states.contains_key(*name)).collect();
        let mut read = self.session.state_reader(names.clone())?;
        names.into_iter().map(|name| Ok((name, read(name)?))).collect()
    }

    /// Moves each member on to the step that it has `started`, if all those took effect. After an
    /// overflow the device ignores a member's every step, so that member goes back to the one that
    /// failed and takes it again at half the scale.
    fn count_steps(&mut self, started: &[usize]) -> Result<Sums> {
        let (sums, scales_loss) = (self.read_sums()?, self.scales_loss());
        for (index, (member, &started)) in self.members.iter_mut().zip(started).enumerate() {
            let taken = sums.get(states::STEPS_TAKEN).map(|taken| taken[index] as usize);
            let step = taken.map_or(started, |taken| member.step() + taken);
            member.progress.step = step;
            if step < started {
                match member.progress.loss_scale.after_overflow(step) {
                    Some(lower) => member.progress.loss_scale = lower,
                    None => member.diverge(scales_loss),
                }
            }
            if !sums[states::LOSS_SUMS[0]][index].is_finite() {
                member.diverge(scales_loss);
            }
        }
        self.clear(&[states::STEPS_TAKEN, states::OVERFLOW])?;
        Ok(sums)
    }

    /// Sets states of one number for each member to 0.
    pub(super) fn clear(&mut self, names: &[&str]) -> Result<()> {
        let zeros = vec![0.0; self.members.len()];
        names.iter().try_for_each(|name| self.session.set_state(name, &zeros))
    }
}

/// A number for each member, by the name of its state.
pub(super) type Sums = HashMap<&'static str, Vec<f32>>;
