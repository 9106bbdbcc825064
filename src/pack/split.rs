//! The split of each row: from a column, or from the file that the row came from.

use super::join::{Joined, Rows};
use super::table::{number, split_named};
use crate::data::Split;
use crate::error::usage;
use anyhow::{Context, Result};

/// `None` unless every file is named after a split.
pub fn from_files(joined: &Joined) -> Option<Vec<Split>> {
    (0..joined.picks.len()).map(|row| joined.get(row)?.0.split).collect()
}

pub fn from_column(joined: &Joined, codes: &[Split], rows: &Rows) -> Result<Vec<Split>> {
    let texts = rows.texts(joined)?;
    let code = |text: &str| number(&text.to_lowercase().replace("false", "0").replace("true", "1"));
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
    let split = |(row, text): (usize, &String)| {
        split_named(text.trim()).or_else(|| by_code(text).map(|found| *found.0)).with_context(
            || {
                let place =
                    joined.get(row).map(|(source, row)| source.place(row)).unwrap_or_default();
                format!(
                    "{place}: the split {text:?} is not train, val, test or a number from 0 to {}; \
                 --split-codes says what the numbers stand for",
                    codes.len() - 1
                )
            },
        )
    };
    texts.iter().enumerate().map(split).collect()
}
