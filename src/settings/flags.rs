//! The settings as users give them: each one optional, and checked on its own.

use super::choices::count;
use super::*;
use crate::error::Usage;
use anyhow::Result;
use clap::{Arg, Args, FromArgMatches};

const MAX_EPOCHS: usize = 1_000_000;

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[command(mut_args = forgiving)]
pub struct Flags {
    /// The paper's settings for a data set. Without one, they are derived from the file
    #[arg(long, help_heading = "Model")]
    #[serde(skip)]
    pub preset: Option<Preset>,
    /// [default: cbm-auc, or m-senn for a file without concepts]
    #[arg(long, help_heading = "Model")]
    pub model: Option<Kind>,
    /// For cbm: both layers together, the concepts first, or the head on true concepts
    #[arg(long, help_heading = "Model", value_name = "HOW")]
    pub cbm_training: Option<CbmTraining>,
    /// The original SENN's decoder in place of the discriminator
    #[arg(long, help_heading = "Model", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    pub decoder: Option<bool>,
    /// Use only this many of the file's concepts, drawn by the seed
    #[arg(long, help_heading = "Model", value_name = "E", value_parser = |t: &str| count(t, 0, crate::data::MAX_CONCEPTS))]
    pub named: Option<usize>,
    /// Concepts that are learned without labels
    #[arg(long, help_heading = "Model", value_name = "I", value_parser = |t: &str| count(t, 0, MAX_SIZE))]
    pub unsupervised: Option<usize>,
    /// Unsupervised concepts that stay on for each row
    #[arg(long, help_heading = "Model", value_name = "K", value_parser = |t: &str| count(t, 0, MAX_SIZE))]
    pub winners: Option<usize>,
    /// Widths of θ's hidden layers, such as 1024,512
    #[arg(long, help_heading = "Model", value_name = "WIDTHS")]
    pub theta_hidden: Option<Widths>,
    /// Width of the two hidden layers of the discriminator or the decoder
    #[arg(long, help_heading = "Model", value_name = "N", value_parser = |t: &str| count(t, 1, MAX_SIZE))]
    pub discriminator_hidden: Option<usize>,
    /// Width of a trained ReLU layer in front of the model; 0 for none
    #[arg(long, help_heading = "Model", value_name = "N", value_parser = |t: &str| count(t, 0, MAX_SIZE))]
    pub adapter: Option<usize>,
    /// Leaky ReLU and squared error, or a sigmoid and cross-entropy
    #[arg(long, help_heading = "Model", value_name = "LOSS")]
    pub concept_loss: Option<ConceptLoss>,

    /// Weight of the discriminator's or the decoder's loss
    #[arg(long, help_heading = "Loss", value_parser = weight)]
    pub alpha: Option<f64>,
    /// Weight of the stability loss
    #[arg(long, help_heading = "Loss", value_parser = weight)]
    pub beta: Option<f64>,
    /// Weight of the concept loss
    #[arg(long, help_heading = "Loss", value_parser = weight)]
    pub lambda: Option<f64>,
    /// exact (the closed form), literal (through the Jacobians) or probes:M (an estimate)
    #[arg(long, help_heading = "Loss", value_name = "FORM")]
    pub stability: Option<Stability>,
    /// Weigh the rows where a rare concept is on by how rare it is
    #[arg(long, help_heading = "Loss", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    pub balance_concepts: Option<bool>,

    /// Train on centred features of a fixed scale. The saved model still reads raw ones
    #[arg(long, help_heading = "Recipe", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    pub normalize: Option<bool>,
    /// Share of training rows that are classified from their true concepts
    #[arg(long, help_heading = "Recipe", value_name = "P", value_parser = share)]
    pub swap: Option<f64>,
    /// Share of training rows that are classified without their unsupervised concepts
    #[arg(long, help_heading = "Recipe", value_name = "P", value_parser = share)]
    pub drop_unsupervised: Option<f64>,
    /// Share of each target that is spread over all classes
    #[arg(long, help_heading = "Recipe", value_name = "P", value_parser = share)]
    pub label_smoothing: Option<f64>,

    /// SGD has momentum 0.9
    #[arg(long, help_heading = "Optimiser")]
    pub optimizer: Option<Optimizer>,
    /// Learning rate
    #[arg(long, help_heading = "Optimiser", value_parser = weight)]
    pub lr: Option<f64>,
    /// Times each parameter, added to its gradient
    #[arg(long, help_heading = "Optimiser", value_name = "DECAY", value_parser = weight)]
    pub weight_decay: Option<f64>,
    /// cosine, constant, or step[:EPOCHS] for ×0.1 every 20 or EPOCHS epochs
    #[arg(long, help_heading = "Optimiser")]
    pub schedule: Option<Schedule>,
    /// Passes over the training rows
    #[arg(long, help_heading = "Optimiser", value_name = "N", value_parser = |t: &str| count(t, 1, MAX_EPOCHS))]
    pub epochs: Option<usize>,
    /// Rows in a step; BatchNorm needs two
    #[arg(long, help_heading = "Optimiser", value_name = "N", value_parser = |t: &str| count(t, 2, MAX_SIZE))]
    pub batch_size: Option<usize>,

    /// Decides the initial weights, the row order and, where the file has none, the split [default: 0]
    #[arg(long, help_heading = "Run", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    pub seed: Option<u64>,
    /// Visit the training rows in the file's order
    #[arg(long, help_heading = "Run", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    pub no_shuffle: Option<bool>,
    /// The epoch to save: the best on the validation rows, or the last
    #[arg(long, help_heading = "Run")]
    pub keep: Option<Keep>,
}

/// Any letter case will do, and a negative number gets to the check that explains its refusal.
fn forgiving(arg: Arg) -> Arg {
    let takes_values = arg.get_action().takes_values();
    arg.ignore_case(takes_values).allow_negative_numbers(takes_values)
}

fn weight(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|x| (0.0..=f64::from(f32::MAX)).contains(x));
    number.ok_or_else(|| "expected a number that is 0 or more, such as 0.01".into())
}

fn share(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|x| (0.0..1.0).contains(x));
    number.ok_or_else(|| "expected a number from 0 up to, but not including, 1".into())
}

impl Flags {
    /// Reads arguments such as `--lr=0.01`. Of two for one flag, the later counts.
    pub fn parse(arguments: &[impl AsRef<str>]) -> Result<Self> {
        let command = clap::Command::new("engine").no_binary_name(true).args_override_self(true);
        let matches = Self::augment_args(command.disable_help_flag(true))
            .try_get_matches_from(arguments.iter().map(AsRef::as_ref));
        Ok(matches.and_then(|matches| Self::from_arg_matches(&matches)).map_err(Usage::from)?)
    }

    /// What [`Self::parse`] would make these flags from.
    pub fn arguments(&self) -> Result<Vec<String>> {
        let preset = self.preset.map(|preset| format!("--preset={preset}"));
        Ok(preset.into_iter().chain(arguments_of(&toml::Table::try_from(self)?)?).collect())
    }

    /// The flags that are set, by name, leaving out the preset.
    pub fn given(&self) -> serde_json::Map<String, serde_json::Value> {
        let Ok(serde_json::Value::Object(all)) = serde_json::to_value(self) else {
            unreachable!("a struct is an object")
        };
        all.into_iter().filter(|(_, value)| !value.is_null()).collect()
    }
}
