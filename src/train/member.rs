//! One model of those that a trainer trains together, and how far it has got.

use super::batches::Batches;
use super::progress::{Diverged, Progress};
use super::timetable::Timetable;
use super::{Job, pruning};
use crate::model::Network;

pub(super) struct Member<'a> {
    pub job: &'a Job<'a>,
    pub batches: Batches,
    pub timetable: Timetable<'a>,
    /// Those with a label.
    pub validation_rows: Vec<usize>,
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
