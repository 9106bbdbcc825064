//! The values of settings that are not plain numbers, spelled alike in flags and in files.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    Cub,
    BddOia,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CbmTraining {
    Joint,
    Sequential,
    Independent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConceptLoss {
    Mse,
    Bce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Optimizer {
    Sgd,
    Adam,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Keep {
    Best,
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ClassWeights {
    None,
    /// Each class, and each side of a label, counts as much in all as any other
    Balanced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scaling {
    /// columns for a table, and shared for an embedding, as the columns' number and spreads suggest
    // Stored settings may say `plain`, which matters only to a checkpoint: see train/checkpoint.rs.
    #[serde(alias = "plain")]
    Auto,
    /// A scale for each column
    Columns,
    /// One scale, so that the columns keep their relative sizes
    Shared,
}

macro_rules! display_as_flag_value {
    ($($choice:ty),+) => {$(
        impl fmt::Display for $choice {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.to_possible_value().expect("no value is skipped").get_name())
            }
        }
    )+};
}
display_as_flag_value!(Preset, CbmTraining);

/// The most units in a layer, rows in a batch, or probes.
pub const MAX_SIZE: usize = 65_536;
const MAX_HIDDEN_LAYERS: usize = 8;

pub(super) fn count(text: &str, least: usize, most: usize) -> Result<usize, String> {
    let number = text.trim().parse().ok().filter(|n| (least..=most).contains(n));
    number.ok_or_else(|| format!("`{text}` is not a whole number from {least} to {most}"))
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Widths(pub Vec<usize>);

impl FromStr for Widths {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let widths = text.split(',').map(|width| count(width, 1, MAX_SIZE));
        match widths.collect::<Result<Vec<_>, _>>()? {
            widths if widths.len() <= MAX_HIDDEN_LAYERS => Ok(Self(widths)),
            _ => Err(format!("θ can have at most {MAX_HIDDEN_LAYERS} hidden layers")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Stability {
    Exact,
    Literal,
    Probes(usize),
}

impl FromStr for Stability {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().split(':').collect::<Vec<_>>()[..] {
            ["exact"] => Ok(Self::Exact),
            ["literal"] => Ok(Self::Literal),
            ["probes", probes] => count(probes, 1, MAX_SIZE).map(Self::Probes),
            _ => Err("expected exact, literal or probes:M, such as probes:4".into()),
        }
    }
}

impl fmt::Display for Stability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact => write!(f, "exact"),
            Self::Literal => write!(f, "literal"),
            Self::Probes(probes) => write!(f, "probes:{probes}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Schedule {
    Constant,
    Cosine,
    /// The rate falls tenfold after each this many epochs.
    Step(usize),
}

impl Schedule {
    pub const PAPER: Self = Self::Step(20);

    /// What multiplies the learning rate after `done` of `epochs` epochs.
    pub fn factor(self, done: f64, epochs: usize) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Cosine => 0.5 + 0.5 * (std::f64::consts::PI * done / epochs as f64).cos(),
            Self::Step(every) => 0.1f64.powi((done as usize / every) as i32),
        }
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().split(':').collect::<Vec<_>>()[..] {
            ["constant"] => Ok(Self::Constant),
            ["cosine"] => Ok(Self::Cosine),
            ["step"] => Ok(Self::PAPER),
            ["step", every] => count(every, 1, MAX_SIZE).map(Self::Step),
            _ => Err("expected cosine, constant, step or step:EPOCHS".into()),
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant => write!(f, "constant"),
            Self::Cosine => write!(f, "cosine"),
            Self::Step(every) => write!(f, "step:{every}"),
        }
    }
}

macro_rules! stored_as_text {
    ($($choice:ty),+) => {$(
        impl From<$choice> for String {
            fn from(choice: $choice) -> String {
                choice.to_string()
            }
        }
        impl TryFrom<String> for $choice {
            type Error = String;
            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )+};
}
stored_as_text!(Stability, Schedule);
