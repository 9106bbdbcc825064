//! The keywords of `Classifier`, which are flags of `engine train`.

use anyhow::Result;
use cbm_auc::error::Usage;
use cbm_auc::hardware::Hardware;
use cbm_auc::model::KINDS;
use cbm_auc::settings::Flags;
use clap::{Args, Command};
use pyo3::prelude::*;

#[derive(Args)]
pub struct Keywords {
    #[command(flatten)]
    pub flags: Flags,
    #[command(flatten)]
    pub hardware: Hardware,
}

fn command<T: Args>() -> Command {
    T::augment_args(Command::new("cbm_auc").no_binary_name(true).disable_help_flag(true))
}

pub fn parse<T: Args>(flags: &[String]) -> Result<T> {
    let matches = command::<T>().try_get_matches_from(flags);
    Ok(matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(Usage::from)?)
}

/// Each flag's name, its help, and its choices where it has a list of them.
#[pyfunction]
pub fn keywords() -> Vec<(String, String, Vec<String>)> {
    let described = |arg: &clap::Arg| {
        let name = arg.get_long()?;
        let choices = match name {
            "model" => KINDS.iter().map(|kind| kind.name.into()).collect(),
            _ => arg.get_possible_values().iter().map(|value| value.get_name().into()).collect(),
        };
        Some((name.into(), arg.get_help().map(ToString::to_string).unwrap_or_default(), choices))
    };
    command::<Keywords>().get_arguments().filter_map(described).collect()
}
