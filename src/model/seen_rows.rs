//! The record of the rows that a model has met. It says something of single rows, so it stays in
//! the run's folder, and a model file holds only a digest that finds it there.

use crate::data::{Dataset, Split, Splits};
use crate::writing::packed;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

pub const ROWS_FILE: &str = "rows.json";
/// A checkpoint's header holds 100 MB, and each row takes about 11 bytes of it.
const MOST_ROWS: usize = 5_000_000;

/// Rows are known by [`Dataset::row_hash`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SeenRows {
    /// Of the data, where its split and the model's seed say all there is to know.
    pub fingerprint: Option<u64>,
    /// Whether the model may have trained on rows that are not listed.
    pub incomplete: bool,
    /// Of the lists, where they were left behind.
    digest: Option<u64>,
    /// Each is sorted.
    #[serde(with = "packed")]
    train: Vec<u64>,
    #[serde(with = "packed")]
    val: Vec<u64>,
    #[serde(with = "packed")]
    test: Vec<u64>,
}

impl SeenRows {
    /// Of weights whose training is not recorded.
    pub fn unknown() -> Self {
        Self { incomplete: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.train.is_empty()
    }

    /// Whether there is a record, but not here.
    pub fn is_elsewhere(&self) -> bool {
        self.digest.is_some()
    }

    /// What a model file holds.
    pub(super) fn without_lists(&self) -> Self {
        let lists =
            [&self.train, &self.val, &self.test].map(|list| xxh3_64(bytemuck::cast_slice(list)));
        let digest = (!self.is_empty()).then(|| xxh3_64(bytemuck::cast_slice(&lists)));
        let Self { fingerprint, incomplete, .. } = *self;
        Self { fingerprint, incomplete, digest: digest.or(self.digest), ..Self::default() }
    }

    /// The whole record, if it lies beside the model's file.
    pub(super) fn found_beside(&self, model: &Path) -> Option<Self> {
        let text = std::fs::read(model.with_file_name(ROWS_FILE)).ok()?;
        let whole: Self = serde_json::from_slice(&text).ok()?;
        (whole.without_lists().digest? == self.digest?).then_some(whole)
    }

    /// `earlier` is what the weights that training started from had seen.
    pub fn of(data: &Dataset, splits: &Splits, earlier: Option<&Self>) -> Self {
        let mut seen = match earlier {
            Some(earlier) if !earlier.is_empty() => Self { fingerprint: None, ..earlier.clone() },
            _ => Self { fingerprint: Some(data.fingerprint()), ..Self::default() },
        };
        seen.incomplete = earlier.is_some_and(|earlier| earlier.incomplete);
        if seen.train.len() + seen.val.len() + seen.test.len() + data.rows() > MOST_ROWS {
            return Self { incomplete: true, ..seen };
        }
        let lists = [&mut seen.train, &mut seen.val, &mut seen.test];
        for (list, split) in lists.into_iter().zip(Split::ALL) {
            list.extend(splits.rows(split).iter().map(|&row| data.row_hash(row)));
            list.sort_unstable();
            list.dedup();
        }
        seen
    }

    /// For each row, the part that it had in training, if any; the closest, if it had several.
    fn own_parts(&self, data: &Dataset) -> Vec<Option<Split>> {
        let part = |hash: u64| {
            let mut lists = [&self.train, &self.val, &self.test].into_iter().zip(Split::ALL);
            lists.find(|(list, _)| list.binary_search(&hash).is_ok()).map(|pair| pair.1)
        };
        (0..data.rows()).map(|row| part(data.row_hash(row))).collect()
    }

    /// For each row, the closest part that any row of its group had in training.
    pub fn parts(&self, data: &Dataset) -> Vec<Option<Split>> {
        let own = self.own_parts(data);
        let groups = Split::ALL.map(|split| {
            let rows = (0..own.len()).filter(|&row| own[row] == Some(split));
            rows.map(|row| data.group(row)).collect::<HashSet<_>>()
        });
        let part =
            |row| Split::ALL.into_iter().find(|&s| groups[s as usize].contains(&data.group(row)));
        (0..own.len()).map(part).collect()
    }
}
