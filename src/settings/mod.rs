//! What to train: the flags that users give, and the settings that those resolve to.

mod choices;
mod config;
mod defaults;
mod flags;

pub use choices::*;
pub use config::{arguments_of, read_toml};
pub use defaults::Problem;
pub use flags::Flags;

use serde::{Deserialize, Serialize};

/// Every setting that shapes a run's result, under its flag's name. [`Flags`] describes each.
///
/// Model files hold this as JSON, so a field added later needs a `#[serde(default)]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Settings {
    pub model: Kind,
    pub cbm_training: CbmTraining,
    pub decoder: bool,
    pub named: usize,
    pub unsupervised: usize,
    pub winners: usize,
    pub theta_hidden: Widths,
    pub discriminator_hidden: usize,
    pub adapter: usize,
    pub concept_loss: ConceptLoss,
    pub alpha: f64,
    pub beta: f64,
    pub lambda: f64,
    pub stability: Stability,
    pub balance_concepts: bool,
    pub normalize: bool,
    pub swap: f64,
    pub drop_unsupervised: f64,
    pub label_smoothing: f64,
    pub optimizer: Optimizer,
    pub lr: f64,
    pub weight_decay: f64,
    pub schedule: Schedule,
    pub epochs: usize,
    pub batch_size: usize,
    pub seed: u64,
    pub no_shuffle: bool,
    pub keep: Keep,
}
