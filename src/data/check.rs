//! What a feature file must satisfy. Each error names the tensor, and the row where there is one.

use super::container::show_shape;
use super::labels::numbers_in;
use super::{CONCEPT_SCALES, Dataset, FEATURE_WORDS, Scale, Values, are_strays};
use crate::task::{Task, TaskName};
use anyhow::{Context, Result, bail, ensure};
use std::sync::Arc;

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
    let fractions = || {
        let all = (0..file.rows()).map(|row| labels.value(row, 0));
        all.filter(|label| label.is_finite() && label.fract() != 0.0).count()
    };
    let is_score = match file.parts.task {
        TaskName::Auto if labels.columns() == 1 && names.unwrap_or(1) == 1 => {
            Some(fractions()).is_some_and(|count| count > 0 && !are_strays(count, file.rows()))
        }
        task => task == TaskName::Regression,
    };
    let is_ordinal = file.parts.task == TaskName::Ordinal;
    ensure!(
        labels.columns() == 1 || !(is_score || is_ordinal),
        "a row has one score or grade, not several"
    );
    if is_score {
        let rule = "a score must be finite and fit in f32, or be NaN for unknown";
        require(file, "labels", labels, |value| !value.is_infinite(), rule)?;
        return Ok(Some(Task::score()));
    }
    // A single column is a list of classes, unless it can only be one yes-or-no target.
    let one_target = || names.unwrap_or(1) == 1 && first_bad(labels, is_binary).is_none();
    if labels.columns() > 1 || (labels.shape.len() == 2 && !is_ordinal && one_target()) {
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
    let count = names.unwrap_or(largest + 1);
    if !is_ordinal {
        return Ok(Some(Task::classes(count)));
    }
    let numbers = file.class_names().and_then(numbers_in).filter(|numbers| !numbers.is_empty());
    let numbers = numbers.unwrap_or((0..count).map(|grade| grade as f64).collect());
    ensure!(numbers.is_sorted(), "the names of `grades` are numbers, so they must rise");
    Ok(Some(Task::grades(numbers.into_iter().map(|number| number as f32).collect())))
}

pub(super) fn values(file: &Dataset) -> Result<()> {
    if let Some(split) = &file.parts.split {
        let is_code = |value: f32| [0.0, 1.0, 2.0].contains(&value);
        require(file, "split", split, is_code, "it must be 0 (train), 1 (validation) or 2 (test)")?;
    }
    if let Some(groups) = &file.parts.groups {
        require(file, "groups", groups, |value| value.fract() == 0.0, "a group is a whole number")?;
    }
    if let Some(maps) = &file.parts.maps {
        require(file, "maps", maps, f32::is_finite, FINITE)?;
    }
    Ok(())
}

const FINITE: &str = "every value must be finite and fit in f32";

/// For each column, its words and whether it has a blank.
type Cells = (Arc<[Option<Vec<String>>]>, Arc<[bool]>);

/// Only a table may have words or blanks.
pub(super) fn cells(file: &Dataset) -> Result<Cells> {
    let (features, columns) = (&file.parts.features, file.columns());
    let words: Option<Vec<Option<Vec<String>>>> = json(file, FEATURE_WORDS)?;
    if words.is_none() && first_bad(features, f32::is_finite).is_none() {
        return Ok(Cells::default());
    }
    ensure!(
        words.as_ref().is_none_or(|words| file.is_table() && words.len() == columns),
        "`{FEATURE_WORDS}` needs `feature_names`, and an entry for each of them"
    );
    if !file.is_table() {
        let rule = format!("{FINITE}; only a table, whose columns have names, may have blanks");
        require(file, "features", features, f32::is_finite, &rule)?;
    }
    require(file, "features", features, |value| !value.is_infinite(), FINITE)?;
    let (words, mut blanks, mut cells) =
        (words.unwrap_or_default(), vec![false; columns], vec![0.0; columns]);
    for row in 0..file.rows() {
        features.decode(row, &mut cells);
        ensure!(
            !cells.iter().all(|x| x.is_nan()),
            "{} has no value in any feature",
            file.row_name(row)
        );
        blanks.iter_mut().zip(&cells).for_each(|(blank, x)| *blank |= x.is_nan());
        for (column, (words, &code)) in words.iter().zip(&cells).enumerate() {
            let is_word =
                |words: &Vec<_>| code.fract() == 0.0 && (0.0..words.len() as f32).contains(&code);
            ensure!(
                code.is_nan() || words.as_ref().is_none_or(is_word),
                "{}, which is the place of none of its words",
                file.describe_cell(row, column)
            );
        }
    }
    Ok((words.into(), blanks.into()))
}

/// Checks the concepts, and gives their scales, or none if no concept is graded.
pub(super) fn concepts(file: &Dataset) -> Result<Vec<Scale>> {
    let Some(concepts) = &file.parts.concepts else { return Ok(Vec::new()) };
    let stated: Option<Vec<Scale>> = json(file, CONCEPT_SCALES)?;
    let is_plain = |value: f32| (0.0..=1.0).contains(&value) | value.is_nan() | (value == -1.0);
    if stated.is_none() && first_bad(concepts, is_plain).is_none() {
        return Ok(Vec::new());
    }
    let rise = |all: &Vec<Scale>| {
        all.len() == file.named()
            && all.iter().all(|own| own.span().is_normal() && own.low < own.high)
    };
    ensure!(
        stated.as_ref().is_none_or(rise),
        "`{CONCEPT_SCALES}` needs a `low` and a higher `high` for each concept"
    );
    let scale = |concept: usize| {
        let column = file.concept_column(concept, 0..file.rows());
        let (row, rule) = match stated.as_ref().map(|all| all[concept]) {
            Some(own) => match column.iter().position(|&x| !own.is_unknown(x) && !own.holds(x)) {
                Some(row) => (row, format!("its scale is {own}")),
                None => return Ok(own),
            },
            None => match Scale::of(&column) {
                Ok(own) => return Ok(own),
                Err(row) => (row, "the column's other values are on another scale, such as from 0 to 1; NaN or -1 is unknown".into()),
            },
        };
        bail!("{}: {rule}", place(file, "concepts", concepts, row * file.named() + concept))
    };
    (0..file.named()).map(scale).collect()
}

fn json<T: serde::de::DeserializeOwned>(file: &Dataset, key: &str) -> Result<Option<T>> {
    let parsed = file.metadata(key).map(serde_json::from_str).transpose();
    parsed.with_context(|| format!("the metadata `{key}` is damaged"))
}

fn require(
    file: &Dataset,
    name: &str,
    tensor: &Values,
    is_good: impl Fn(f32) -> bool,
    rule: &str,
) -> Result<()> {
    match first_bad(tensor, is_good) {
        Some(index) => bail!("{}: {rule}", place(file, name, tensor, index)),
        None => Ok(()),
    }
}

fn place(file: &Dataset, name: &str, tensor: &Values, index: usize) -> String {
    let (row, column) = (index / tensor.columns(), index % tensor.columns());
    let value = tensor.value(row, column);
    let value = if value.abs() < 1e16 { format!("{value}") } else { format!("{value:e}") };
    let id = file.ids().filter(|ids| ids.len() == file.rows()).map(|ids| &ids[row]);
    let id =
        id.map(|id| format!(" ({})", crate::writing::text::shortened(id, 80))).unwrap_or_default();
    let column = if tensor.columns() > 1 { format!(", column {column}") } else { String::new() };
    format!("`{name}` has {value} at row {row}{id}{column}")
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
