//! The estimators' keywords, which are flags of `engine train`.

use cbm_auc::model::KINDS;
use cbm_auc::pipeline::Keywords;
use clap::{Args, Command};
use pyo3::prelude::*;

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
    Keywords::augment_args(Command::new("cbm_auc")).get_arguments().filter_map(described).collect()
}
