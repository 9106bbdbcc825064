//! A TOML file whose keys are flags of `train`, and whose lists are the values to try.

use crate::error::usage;
use crate::model::kind_named;
use crate::settings::{Flags, arguments_of, read_toml};
use anyhow::{Context, Result};
use std::path::Path;
use toml::{Table, Value};

const MAX_SETTINGS: usize = 100_000;

/// For each flag, the arguments that it may become.
pub struct Grid {
    axes: Vec<Vec<String>>,
}

impl Grid {
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_table(&read_toml(path)?).with_context(|| format!("in {}", path.display()))
    }

    fn from_table(table: &Table) -> Result<Self> {
        // This also refuses a flag that is set twice.
        if arguments_of(table)?.is_empty() {
            usage!("the grid is empty: give flags and their values, such as lr = [0.001, 0.01]");
        }
        let axes = axes_of(table)?;
        let size = axes.iter().fold(1usize, |size, axis| size.saturating_mul(axis.len()));
        if size > MAX_SETTINGS {
            usage!("the grid has {size} settings, and the limit is {MAX_SETTINGS}");
        }
        for argument in axes.iter().flatten() {
            let model = Flags::parse(&[argument])?.model;
            if let Some(name) = model.filter(|name| kind_named(name).is_none()) {
                usage!("--model has no value {name:?}: `engine train --help` lists the models");
            }
        }
        Ok(Self { axes })
    }

    /// Every combination: all its arguments, and those of them that vary.
    pub fn settings(&self) -> Vec<(Vec<String>, Vec<String>)> {
        self.axes.iter().fold(vec![(vec![], vec![])], |settings, axis| {
            let extended = settings.iter().flat_map(|setting| {
                axis.iter().map(|argument| {
                    let (mut all, mut varying) = setting.clone();
                    all.push(argument.clone());
                    varying.extend((axis.len() > 1).then(|| argument.clone()));
                    (all, varying)
                })
            });
            extended.collect()
        })
    }
}

fn axes_of(table: &Table) -> Result<Vec<Vec<String>>> {
    let mut axes = Vec::new();
    for (key, value) in table {
        let values = match value {
            Value::Table(section) => {
                axes.extend(axes_of(section)?);
                continue;
            }
            Value::Array(values) => &values[..],
            single => std::slice::from_ref(single),
        };
        let argument =
            |value: &Value| arguments_of(&Table::from_iter([(key.clone(), value.clone())]));
        let axis = values.iter().map(argument).collect::<Result<Vec<_>>>()?.concat();
        let Some(first) = axis.first() else { usage!("`{key}` has no values") };
        if first.starts_with("--theta-hidden=")
            && values.len() > 1
            && values.iter().all(Value::is_integer)
        {
            let (a, b) = (&values[0], &values[1]);
            usage!(
                "`{key}` could be one θ or several: write [[{a}, {b}]] for one of two layers, or [[{a}], [{b}]] to try each"
            );
        }
        axes.push(axis);
    }
    Ok(axes)
}
