//! Reads flags from text, and checks each value on its own.

use super::Flags;
use crate::error::Usage;
use anyhow::Result;
use clap::{Arg, Args};
use std::any::TypeId;

/// Reads arguments such as `--lr=0.01`. Of two for one flag, the later counts.
pub fn parse_arguments<T: Args>(arguments: &[impl AsRef<str>]) -> Result<T> {
    let command = clap::Command::new("engine").no_binary_name(true).args_override_self(true);
    let matches = T::augment_args(command.disable_help_flag(true))
        .try_get_matches_from(arguments.iter().map(AsRef::as_ref));
    Ok(matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(Usage::from)?)
}

impl Flags {
    pub fn parse(arguments: &[impl AsRef<str>]) -> Result<Self> {
        parse_arguments(arguments)
    }

    /// The rows are divided by this before anything else is resolved.
    pub fn calibrates(&self) -> bool {
        self.calibrate.unwrap_or(self.preset.is_none())
    }

    pub fn searches(&self) -> bool {
        self.search.unwrap_or(self.preset.is_none())
    }
}

/// Any letter case will do, and a negative number gets to the check that explains its refusal.
/// A yes-or-no setting is `--name`, or `--name=false`.
pub(super) fn forgiving(arg: Arg) -> Arg {
    if !arg.get_action().takes_values() {
        return arg;
    }
    let arg = arg.ignore_case(true).allow_negative_numbers(true);
    match arg.get_value_parser().type_id() == TypeId::of::<bool>() {
        true => arg.default_missing_value("true").num_args(0..=1).require_equals(true),
        false => arg,
    }
}

pub(super) fn weight(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|x| (0.0..=f64::from(f32::MAX)).contains(x));
    number.ok_or_else(|| "expected a number that is 0 or more, such as 0.01".into())
}

pub(super) fn gain(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|x| (0.001..=1000.0).contains(x));
    number.ok_or_else(|| "expected a number from 0.001 to 1000".into())
}

pub(super) fn share(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|x| (0.0..1.0).contains(x));
    number.ok_or_else(|| "expected a number from 0 up to, but not including, 1".into())
}
