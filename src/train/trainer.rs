//! Takes training steps on a device.

use super::batches::Batches;
use super::feeder::Feeder;
use super::progress::{Diverged, Epoch, Progress};
use super::timetable::Timetable;
use super::{Job, erasure, plans, pruning};
use crate::model::{
    Calibration, LOGIT_BIAS, Network, TensorFile, constraint_states, inputs, rates, states,
};
use crate::plan::{Device, Dtype, Session};
use anyhow::{Context, Result};
use std::path::Path;
use std::time::{Duration, Instant};

/// How long the host feeds steps before it waits for the device and looks at the loss.
const STRETCH: Duration = Duration::from_millis(100);

pub struct Trainer<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) device: &'a dyn Device,
    pub(super) network: Network,
    pub(super) session: Session,
    pub(super) batches: Batches,
    pub(super) timetable: Timetable<'a>,
    pub(super) feeder: Feeder<'a>,
    /// Those with a label.
    pub(super) validation_rows: Vec<usize>,
    /// The steps before which concepts are pruned, with how many each class then keeps.
    pub(super) pruning: Vec<(usize, usize)>,
    pub(super) progress: Progress,
}

impl<'a> Trainer<'a> {
    pub fn new(job: &'a Job, device: &'a dyn Device, operands: Dtype) -> Result<Self> {
        let (network, settings) = (Network::for_training(&job.spec), &job.spec.settings);
        let (batches, feeder) = (Batches::new(&job.splits.train, settings), Feeder::new(job));
        let timetable = Timetable::new(settings, network.phases(), batches.per_epoch());
        let last_phase = timetable.steps_in_phase();
        let mut trainer = Self {
            job,
            device,
            session: plans::load(
                job,
                &network,
                &batches.sizes(),
                feeder.targets.uneven,
                device,
                operands,
            )?,
            pruning: pruning::rounds(&network, timetable.total_steps() - last_phase, last_phase),
            network,
            batches,
            timetable,
            feeder,
            validation_rows: job.data.labelled(&job.splits.val),
            progress: Progress::default(),
        };
        trainer.feeder.keep_on_device(&mut trainer.session, &job.splits)?;
        match &job.origin.weights {
            Some(path) => trainer
                .start_from(path)
                .with_context(|| format!("cannot start from {}", path.display()))?,
            None => trainer.start_afresh()?,
        }
        if job.spec.prunes() {
            let pairs = job.spec.concepts() * job.spec.outputs();
            trainer.session.set_state(constraint_states::MASK, &vec![1.0; pairs])?;
        }
        if job.spec.erases() {
            erasure::set_erasure(job, &trainer.feeder, &mut trainer.session)?;
        }
        Ok(trainer)
    }

    fn start_afresh(&mut self) -> Result<()> {
        for parameter in &self.network.parameters {
            let values = parameter.initial_values(self.job.spec.settings.seed);
            self.session.set_state(parameter.name(), &values)?;
        }
        let Some(mut bias) = self.feeder.targets.starting_bias() else { return Ok(()) };
        bias.iter_mut().for_each(|bias| *bias /= self.job.spec.settings.logit_gain as f32);
        self.session.set_state(LOGIT_BIAS, &bias)
    }

    fn start_from(&mut self, path: &Path) -> Result<()> {
        let mut weights = TensorFile::open(path)?.weights(&self.network)?;
        if let Some(scale) = &self.feeder.scale {
            scale.inverse().fold_into(&mut weights, &self.network);
        }
        let spec = &self.job.spec;
        Calibration::uniform(spec.settings.logit_gain.recip(), spec.outputs())
            .fold_into(&mut weights, &self.network);
        weights.iter().try_for_each(|(name, values)| self.session.set_state(name, values))
    }

    pub fn step(&self) -> usize {
        self.progress.step
    }

    pub fn history(&self) -> &[Epoch] {
        &self.progress.history
    }

    /// Trains for a moment, and never past an epoch's end or step `limit`. Where it pauses changes
    /// no bit of the result. Fails with [`Diverged`] if the numbers stop being finite.
    pub fn advance(&mut self, limit: usize) -> Result<()> {
        let advanced = self.take_steps(limit);
        // Rows of a file that was overwritten can also look like divergence, so this comes first.
        self.job.data.check_unchanged()?;
        advanced
    }

    fn take_steps(&mut self, limit: usize) -> Result<()> {
        let (start, first) = (Instant::now(), self.step());
        let epoch_end = (first + 1).next_multiple_of(self.timetable.steps_in_epoch);
        self.prune_if_due()?;
        let pruning = self.pruning.iter().map(|round| round.0).find(|&step| step > first);
        let (mut step, end) = (first, epoch_end.min(limit).min(pruning.unwrap_or(limit)));
        while step < end && (step == first || start.elapsed() < STRETCH) {
            let plan = self.feed(step);
            self.session.run(plan)?;
            step += 1;
        }
        self.progress.step = first + self.steps_taken(step - first)?;
        if !self.session.state(states::LOSS_SUMS[0])?[0].is_finite() {
            return Err(self.diverged().into());
        }
        self.progress.seconds += start.elapsed().as_secs_f64();
        if self.step() == epoch_end { self.close_epoch() } else { Ok(()) }
    }

    /// Fills the inputs of a step, and returns its plan.
    pub(super) fn feed(&mut self, step: usize) -> usize {
        let (index, steps_before) = self.timetable.place_of(step);
        let (phase, learning_rate) =
            (&self.timetable.phases[index], self.timetable.learning_rate(step));
        let (sizes, loss_scale) = (self.batches.sizes(), self.loss_scale(step));
        let rates =
            rates(&self.job.spec.settings, phase, learning_rate, steps_before + 1, loss_scale);
        let rows = self.batches.of_step(step);
        let plan = plans::FIRST_STEP + index * sizes.len() + usize::from(rows.len() != sizes[0]);
        self.feeder.fill(&mut self.session, plan, rows, phase.swap, step);
        for (name, values) in
            [(inputs::RATES, &rates[..]), (inputs::LOSS_SCALE, &[loss_scale as f32])]
        {
            if let Some(input) = self.session.input(plan, name) {
                input.copy_from_slice(values);
            }
        }
        plan
    }

    fn scales_loss(&self) -> bool {
        self.session.compiled().program.operands == Dtype::F16
    }

    fn loss_scale(&self, step: usize) -> f64 {
        if self.scales_loss() { self.progress.loss_scale.at(step) } else { 1.0 }
    }

    /// After an overflow the device ignores every step, so the host goes back to the one that
    /// failed and runs it again at half the scale.
    fn steps_taken(&mut self, started: usize) -> Result<usize> {
        if !self.scales_loss() {
            return Ok(started);
        }
        let taken = self.session.state(states::STEPS_TAKEN)?[0] as usize;
        self.session.set_state(states::STEPS_TAKEN, &[0.0])?;
        if taken < started {
            let lower = self.progress.loss_scale.after_overflow(self.step() + taken);
            self.progress.loss_scale = lower.ok_or_else(|| self.diverged())?;
            self.session.set_state(states::OVERFLOW, &[0.0])?;
        }
        Ok(taken)
    }

    pub(super) fn diverged(&self) -> Diverged {
        let settings = &self.job.spec.settings;
        let mut advice = format!("try a lower --lr than {}", settings.lr);
        if !settings.normalize {
            advice += ", or --normalize if the features are large";
        }
        if self.scales_loss() {
            advice += ", or --precision f32, since f16 ends at 65504";
        }
        Diverged { epoch: self.history().len() + 1, advice }
    }
}
