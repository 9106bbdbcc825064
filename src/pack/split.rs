//! The split of each row: from a column, or from the file that the row came from.

use super::cells::{is_blank, number, split_named};
use super::join::Rows;
use super::joined::Joined;
use super::messages::quoted;
use super::request::Input;
use super::source::RowSource;
use crate::data::Split;
use crate::error::usage;
use anyhow::{Context, Result};

/// `None` unless every file is named after a split.
pub fn from_files(joined: &Joined) -> Option<Vec<Split>> {
    (0..joined.picks.len()).map(|row| joined.get(row)?.0.split).collect()
}

/// Several files of features need a split, unless they are the numbered shards of one table.
pub fn require_none_named(features: &Joined, inputs: &[Input]) -> Result<()> {
    let are_shards =
        inputs.iter().all(|input| input.split.is_none() && input.is_shard_with(&inputs[0]));
    match features.sources.iter().find(|source| source.split.is_none()) {
        Some(RowSource { name, .. }) if inputs.len() > 1 && !are_shards => usage!(
            "the name of {name} does not say which split it holds: write train={name}, val={name} or test={name}, or give --split"
        ),
        _ => Ok(()),
    }
}

fn code(text: &str) -> Option<f64> {
    number(&text.to_lowercase().replace("false", "0").replace("true", "1"))
}

/// Whether files that are named after splits give each of their rows a split, rather than list
/// the rows of their own.
pub fn are_columns(sources: &[RowSource], codes: &[Split], rows: &Rows) -> bool {
    let cells =
        || sources.iter().flat_map(|source| (0..source.rows()).map(|row| source.values.text(row)));
    let is_code =
        |text: &str| code(text).is_some_and(|code| code < codes.len().max(Split::ALL.len()) as f64);
    let total: usize = sources.iter().map(RowSource::rows).sum();
    let fits = total == rows.count() || sources.iter().all(|source| source.ids().is_some());
    2 * cells().filter(|text| split_named(text.trim()).is_some()).count() > total
        || (fits && cells().all(|text| is_code(&text) || is_blank(&text)))
}

pub fn from_column(joined: &Joined, codes: &[Split], rows: &Rows) -> Result<Vec<Split>> {
    let texts = rows.texts(joined)?;
    let count = |value: f64| texts.iter().filter(|text| code(text) == Some(value)).count();
    // A flag such as CUB's is_training_image is mostly ones, and validation rows never are.
    let (zeros, ones) = (count(0.0), count(1.0));
    if codes.is_empty() && zeros + ones == texts.len() && ones > 0 && 3 * ones >= 2 * zeros {
        usage!(
            "{} holds only 0 and 1, and many ones: say --split-codes test,train if 1 marks \
             training rows, or else train,val or train,test",
            joined.name()
        );
    }
    let codes = if codes.is_empty() { &Split::ALL } else { codes };
    let by_code =
        |text: &str| codes.iter().zip(0..).find(|&(_, index)| code(text) == Some(index.into()));
    let split = |(row, text): (usize, &str)| {
        split_named(text.trim()).or_else(|| by_code(text).map(|found| *found.0)).with_context(
            || {
let (place, text) = (joined.place(row), quoted(text));
                format!(
                    "{place}: the split {text} is not train, val, test or a number from 0 to {}; \
                 --split-codes says what the numbers stand for, and train=FILE that a file lists rows",
                    codes.len() - 1
                )
            },
        )
    };
    texts.iter().enumerate().map(split).collect()
}
