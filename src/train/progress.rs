//! What the host knows of a run so far. With the device's states, it is all that a checkpoint needs.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// Steps taken.
    pub step: usize,
    pub history: Vec<Epoch>,
    /// The epoch, from 1, whose weights the device has set aside.
    pub kept_epoch: Option<usize>,
    pub loss_scale: LossScale,
    pub seconds: f64,
}

/// One line of `metrics.jsonl`. Losses are unweighted means over the training rows, but for `loss`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// From 1.
    pub epoch: usize,
    pub steps: usize,
    pub seconds: f64,
    /// At the epoch's last step.
    pub lr: f64,
    pub loss: f64,
    pub task_loss: Option<f64>,
    /// The decoder's, where it has that place.
    pub discriminator_loss: Option<f64>,
    pub stability_loss: Option<f64>,
    pub concept_loss: Option<f64>,
    /// Accuracy, mF1 or RMSE.
    pub val_score: Option<f64>,
    pub val_concept_error: Option<f64>,
}

/// The factor that keeps f16 gradients from underflowing. It follows from the step and the last
/// overflow alone, so it is the same however far ahead of the device the host runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct LossScale {
    exponent: i32,
    since_step: usize,
}

impl Default for LossScale {
    fn default() -> Self {
        Self { exponent: 14, since_step: 0 }
    }
}

impl LossScale {
    const STEPS_TO_DOUBLE: usize = 500;
    const EXPONENTS: (i32, i32) = (-8, 24);

    fn exponent_at(self, step: usize) -> i32 {
        let doublings =
            (step.saturating_sub(self.since_step) / Self::STEPS_TO_DOUBLE).min(64) as i32;
        self.exponent.saturating_add(doublings).min(Self::EXPONENTS.1)
    }

    pub fn at(self, step: usize) -> f64 {
        2f64.powi(self.exponent_at(step))
    }

    /// `None` once it is so low that the scale cannot be the cause.
    pub fn after_overflow(self, step: usize) -> Option<Self> {
        let exponent = self.exponent_at(step).saturating_sub(1);
        (exponent >= Self::EXPONENTS.0).then_some(Self { exponent, since_step: step })
    }
}

/// The loss, a weight or a prediction stopped being finite.
#[derive(Clone, Debug)]
pub struct Diverged {
    pub epoch: usize,
    pub(super) advice: String,
}

impl fmt::Display for Diverged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the loss stopped being finite in epoch {}: {}", self.epoch, self.advice)
    }
}

impl std::error::Error for Diverged {}
