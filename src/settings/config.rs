//! Settings in a TOML file, whose keys are the names of flags.

use crate::error::usage;
use anyhow::{Context, Result};
use std::path::Path;
use toml::{Table, Value};

pub fn read_toml(path: &Path) -> Result<Table> {
    let read = || Ok::<_, anyhow::Error>(std::fs::read_to_string(path)?.parse()?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Spells a table as command-line arguments, so that one parser checks both.
///
/// A key may be in any letter case and use `_` for `-`. A `[section]` only groups keys.
pub fn arguments_of(table: &Table) -> Result<Vec<String>> {
    let mut arguments: Vec<String> = Vec::new();
    for (key, value) in table {
        let found = match value {
            Value::Table(section) => arguments_of(section)?,
            _ => {
                let flag =
                    key.trim().trim_start_matches('-').to_lowercase().replace(['_', ' '], "-");
                vec![format!("--{flag}={}", spelled(value))]
            }
        };
        for argument in found {
            let flag = argument.split_inclusive('=').next().unwrap_or_default();
            if arguments.iter().any(|earlier| earlier.starts_with(flag)) {
                usage!("`{}` is set twice", flag.trim_matches(['-', '=']));
            }
            arguments.push(argument);
        }
    }
    Ok(arguments)
}

fn spelled(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().into(),
        Value::Float(number) => number.to_string(),
        Value::Array(items) => items.iter().map(spelled).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
