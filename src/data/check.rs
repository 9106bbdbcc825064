//! What a feature file must satisfy. Each error names the tensor, and the row where there is one.

use super::container::show_shape;
use super::{Dataset, Values};
use crate::task::Task;
use anyhow::{Result, bail, ensure};

pub const MAX_ROWS: usize = 100_000_000;
pub const MAX_WIDTH: usize = 1_000_000;
pub const MAX_CLASSES: usize = 100_000;
pub const MAX_CONCEPTS: usize = 100_000;
/// Rows × columns of one map.
const MAX_MAP_CELLS: usize = 65_536;

pub(super) fn shapes(file: &Dataset) -> Result<()> {
    let features = &file.parts.features;
    let [rows, width] = features.shape[..] else {
        bail!("`features` is {}; it must be rows×width", show_shape(&features.shape));
    };
    ensure!(rows > 0 && width > 0, "`features` is empty: it is {rows}×{width}");
    within("features", rows, MAX_ROWS, "rows")?;
    within("features", width, MAX_WIDTH, "columns")?;

    let others = [
        ("labels", &file.parts.labels, 1..=2, "rows, or rows×classes", MAX_CLASSES),
        ("concepts", &file.parts.concepts, 2..=2, "rows×concepts", MAX_CONCEPTS),
        ("split", &file.parts.split, 1..=2, "one number for each row", 1),
        ("groups", &file.parts.groups, 1..=2, "one number for each row", 1),
        ("maps", &file.parts.maps, 4..=4, "rows×map rows×map columns×width", usize::MAX),
    ];
    for (name, tensor, axes, expected, max_columns) in others {
        let Some(tensor) = tensor else { continue };
        let shape = show_shape(&tensor.shape);
        ensure!(axes.contains(&tensor.shape.len()), "`{name}` is {shape}; it must be {expected}");
        let found = tensor.shape[0];
        ensure!(found == rows, "`{name}` has {found} rows, and `features` has {rows}");
        ensure!(name == "concepts" || tensor.columns() > 0, "`{name}` is empty: it is {shape}");
        within(name, tensor.columns(), max_columns, "columns")?;
    }
    if let Some(maps) = &file.parts.maps {
        ensure!(
            maps.shape[3] == width,
            "`maps` is {}; its last axis must be the width of `features`, {width}",
            show_shape(&maps.shape)
        );
        within("maps", maps.columns() / width, MAX_MAP_CELLS, "cells in each map")?;
    }
    Ok(())
}

/// Passes on a file's `groups` if they are one whole number for each row.
pub(super) fn groups<'a>(
    groups: Option<Values<'a>>,
    features: &Values,
) -> Result<Option<Values<'a>>> {
    let fits = |groups: &Values| {
        groups
            .shape
            .first()
            .is_some_and(|rows| features.shape.first() == Some(rows) && groups.columns() == 1)
            && groups.shape.len() <= 2
            && first_bad(groups, |value| value.fract() == 0.0).is_none()
    };
    ensure!(groups.as_ref().is_none_or(fits), "`groups` is not one whole number for each row");
    Ok(groups)
}

fn within(name: &str, count: usize, limit: usize, things: &str) -> Result<()> {
    ensure!(count <= limit, "`{name}` has {count} {things}; the limit is {limit}");
    Ok(())
}

/// Checks the labels, and says what task they set.
pub(super) fn labels(file: &Dataset) -> Result<Option<Task>> {
    let Some(labels) = &file.parts.labels else { return Ok(None) };
    let names = file.class_names().map(<[String]>::len).filter(|&count| count > 0);
    let is_unknown = |value: f32| (value == -1.0) | value.is_nan();
    let is_binary = |value: f32| (value == 0.0) | (value == 1.0) | is_unknown(value);
    // A single column is a list of classes, unless it can only be one yes-or-no target.
    let one_target = || names.unwrap_or(1) == 1 && first_bad(labels, is_binary).is_none();
    if labels.columns() > 1 || (labels.shape.len() == 2 && one_target()) {
        let rule = "multi-label targets must be 0 or 1, or NaN or -1 for unknown";
        require(file, "labels", labels, is_binary, rule)?;
        return Ok(Some(Task::labels(labels.columns())));
    }

    let is_class = |value: f32| value >= -1.0 && value.fract() == 0.0;
    let rule = "a label must be a whole number from 0, or -1 for unknown";
    require(file, "labels", labels, is_class, rule)?;
    let known = (0..file.rows()).map(|row| labels.value(row, 0)).filter(|&label| label >= 0.0);
    let classes = known.map(|label| label as usize);
    let (smallest, largest) = (classes.clone().min().unwrap_or(0), classes.max().unwrap_or(0));
    let (limit, rule) = match names {
        Some(count) => {
            within("class_names", count, MAX_CLASSES, "names")?;
            let from_one = smallest > 0 && largest == count;
            let hint = if from_one { "; these seem to run from 1, so subtract 1" } else { "" };
            let last = count - 1;
            (
                count,
                format!("`class_names` has {count} names, so labels run from 0 to {last}{hint}"),
            )
        }
        None => (MAX_CLASSES, format!("the limit is {MAX_CLASSES} classes, numbered from 0")),
    };
    require(file, "labels", labels, |value| (value as usize) < limit, &rule)?;
    Ok(Some(Task::classes(names.unwrap_or(largest + 1))))
}

pub(super) fn values(file: &Dataset) -> Result<()> {
    if let Some(split) = &file.parts.split {
        let is_code = |value: f32| [0.0, 1.0, 2.0].contains(&value);
        require(file, "split", split, is_code, "it must be 0 (train), 1 (validation) or 2 (test)")?;
    }
    if let Some(groups) = &file.parts.groups {
        require(file, "groups", groups, |value| value.fract() == 0.0, "a group is a whole number")?;
    }
    if let Some(concepts) = &file.parts.concepts {
        let is_concept =
            |value: f32| (0.0..=1.0).contains(&value) | value.is_nan() | (value == -1.0);
        let rule = "a concept must be from 0 to 1, or NaN or -1 for unknown";
        require(file, "concepts", concepts, is_concept, rule)?;
    }
    for (name, tensor) in
        [("features", Some(&file.parts.features)), ("maps", file.parts.maps.as_ref())]
    {
        let Some(tensor) = tensor else { continue };
        require(file, name, tensor, f32::is_finite, "every value must be finite and fit in f32")?;
    }
    Ok(())
}

fn require(
    file: &Dataset,
    name: &str,
    tensor: &Values,
    is_good: impl Fn(f32) -> bool,
    rule: &str,
) -> Result<()> {
    let Some(index) = first_bad(tensor, is_good) else { return Ok(()) };
    let (row, column) = (index / tensor.columns(), index % tensor.columns());
    let value = tensor.value(row, column);
    let value = if value.abs() < 1e16 { format!("{value}") } else { format!("{value:e}") };
    let id = file.ids().filter(|ids| ids.len() == file.rows()).map(|ids| &ids[row]);
    let id =
        id.map(|id| format!(" ({})", crate::writing::text::shortened(id, 80))).unwrap_or_default();
    let column = if tensor.columns() > 1 { format!(", column {column}") } else { String::new() };
    bail!("`{name}` has {value} at row {row}{id}{column}: {rule}")
}

fn first_bad(tensor: &Values, is_good: impl Fn(f32) -> bool) -> Option<usize> {
    const BLOCK: usize = 4096;
    let size = tensor.number.size();
    let mut buffer = [0.0; BLOCK];
    tensor.bytes().chunks(BLOCK * size).enumerate().find_map(|(block, bytes)| {
        let values = &mut buffer[..bytes.len() / size];
        tensor.number.decode(bytes, values);
        // Without an early exit the loop vectorises.
        if values.iter().fold(true, |good, &value| good & is_good(value)) {
            return None;
        }
        values.iter().position(|&value| !is_good(value)).map(|index| block * BLOCK + index)
    })
}
