//! Gathers the ways in which names are spelled.

use super::cells::{fold, tidy};
use super::messages::quoted;
use std::collections::BTreeMap;

/// Counts names that differ only in case or spacing as one.
#[derive(Default)]
pub struct Spellings(BTreeMap<String, BTreeMap<String, usize>>);

impl Spellings {
    pub fn add(&mut self, name: &str, count: usize) {
        *self.0.entry(fold(name)).or_default().entry(name.trim().into()).or_default() += count;
    }

    /// In alphabetical order, each in its most common spelling.
    pub fn names(&self) -> Vec<String> {
        let commonest = |counts: &BTreeMap<String, usize>| {
            counts.iter().max_by_key(|pair| pair.1).map(|pair| tidy(pair.0))
        };
        self.0.values().filter_map(commonest).collect()
    }

    /// The spellings of one name that has several.
    pub fn example_of_several(&self) -> Option<Vec<String>> {
        let several = self.0.values().find(|counts| counts.len() > 1)?;
        Some(several.keys().map(|spelling| quoted(spelling)).collect())
    }
}
