//! One model of those that a trainer trains together, and how far it has got.

use super::batches::Batches;
use super::progress::{Diverged, Progress};
use super::timetable::Timetable;
use super::{Job, pruning};
use crate::model::Network;
use crate::settings::Keep;

const FEWEST_VALIDATED: usize = 256;
const TRAINED_PER_VALIDATED: usize = 20;

pub(super) struct Member<'a> {
    pub job: &'a Job<'a>,
    pub batches: Batches,
    pub timetable: Timetable<'a>,
    /// Those with a label.
    validation_rows: Vec<usize>,
    /// The steps before which concepts are pruned, with how many each class then keeps.
    pub pruning: Vec<(usize, usize)>,
    pub progress: Progress,
    /// Once it is set, this member stops, and the others go on.
    pub diverged: Option<Diverged>,
}

impl<'a> Member<'a> {
    pub fn new(job: &'a Job) -> Self {
        let (settings, network) = (&job.spec.settings, Network::new(&job.spec));
        let batches = Batches::new(&job.splits.train, settings);
        let timetable = Timetable::new(settings, network.phases(), batches.per_epoch());
        let last_phase = timetable.steps_in_phase();
        Self {
            job,
            pruning: pruning::rounds(&network, timetable.total_steps() - last_phase, last_phase),
            batches,
            timetable,
            validation_rows: job.data.labelled(&job.splits.val),
            progress: Progress::default(),
            diverged: None,
        }
    }

    pub fn step(&self) -> usize {
        self.progress.step
    }

    /// The step at which the epoch that is not yet closed ends.
    pub fn epoch_end(&self) -> usize {
        (self.progress.history.len() + 1) * self.timetable.steps_in_epoch
    }

    pub fn is_steady_at(&self, step: usize) -> bool {
        step < self.job.spec.steady_epochs() * self.timetable.steps_in_epoch
    }

    /// Its place among [`Network::kinds_of_step`].
    pub fn kind_of_step(&self, step: usize) -> usize {
        let Timetable { phases, .. } = &self.timetable;
        if self.is_steady_at(step) { phases.len() } else { self.timetable.place_of(step).0 }
    }

    /// The rows to score the epoch that has just ended on. Where no choice rests on an epoch's
    /// score, a sample is enough to follow the run by.
    pub fn rows_to_validate(&self) -> Vec<usize> {
        let is_last = self.step() >= self.timetable.total_steps();
        let enough = FEWEST_VALIDATED.max(self.job.splits.train.len() / TRAINED_PER_VALIDATED);
        let stride = match self.job.spec.settings.keep {
            Keep::Last if !is_last => (self.validation_rows.len() / enough).max(1),
            _ => 1,
        };
        self.validation_rows.iter().copied().step_by(stride).collect()
    }

    /// The step before which the host must next look at it.
    pub fn next_stop(&self, limit: usize) -> usize {
        let pruning = self.pruning.iter().map(|round| round.0).find(|&step| step > self.step());
        match self.diverged {
            Some(_) => self.step(),
            None => self.epoch_end().min(limit).min(pruning.unwrap_or(limit)),
        }
    }

    /// Whether this epoch, from 1, ended in the last phase and after the last pruning.
    pub fn has_final_form(&self, epoch: usize) -> bool {
        let last_phase = self.timetable.total_steps() - self.timetable.steps_in_phase();
        let settled = self.pruning.last().map_or(last_phase, |round| round.0);
        self.progress.history[epoch - 1].steps > settled
    }

    pub fn diverge(&mut self, scales_loss: bool) {
        let settings = &self.job.spec.settings;
        let mut advice = format!("try a lower --lr than {}", settings.lr);
        if !settings.normalize {
            advice += ", or --normalize if the features are large";
        }
        if scales_loss {
            advice += ", or --precision f32, since f16 ends at 65504";
        }
        self.diverged.get_or_insert(Diverged { epoch: self.progress.history.len() + 1, advice });
    }
}
