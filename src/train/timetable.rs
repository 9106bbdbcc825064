//! Each step's phase and learning rate.

use crate::model::Phase;
use crate::settings::Settings;

pub(super) struct Timetable<'a> {
    settings: &'a Settings,
    pub phases: Vec<Phase>,
    pub steps_in_epoch: usize,
}

impl<'a> Timetable<'a> {
    pub fn new(settings: &'a Settings, phases: Vec<Phase>, steps_in_epoch: usize) -> Self {
        Self { settings, phases, steps_in_epoch }
    }

    pub fn total_epochs(&self) -> usize {
        self.phases.len() * self.settings.epochs
    }

    pub fn total_steps(&self) -> usize {
        self.total_epochs() * self.steps_in_epoch
    }

    pub fn steps_in_phase(&self) -> usize {
        self.settings.epochs * self.steps_in_epoch
    }

    /// The index of a step's phase, and the steps of that phase before it.
    pub fn place_of(&self, step: usize) -> (usize, usize) {
        (step / self.steps_in_phase(), step % self.steps_in_phase())
    }

    /// The schedule starts again with each phase.
    pub fn learning_rate(&self, step: usize) -> f64 {
        let epochs_done = self.place_of(step).1 as f64 / self.steps_in_epoch as f64;
        self.settings.lr * self.settings.schedule.factor(epochs_done, self.settings.epochs)
    }
}
