//! A file that holds arrays and lists under keys.

use crate::pack::texts::Texts;
use crate::pack::values::Values;
use crate::task::TaskName;
use anyhow::Result;
use std::collections::BTreeMap;

/// One array or list of a file. It is read only if it is picked.
pub struct Keyed {
    /// Empty if the file is nothing but this entry. Dots separate the keys of nested dicts.
    pub key: String,
    pub load: Box<dyn Fn() -> Result<Values>>,
}

impl Keyed {
    pub(super) fn new(key: &str, load: impl Fn() -> Result<Values> + 'static) -> Self {
        Self { key: key.into(), load: Box::new(load) }
    }

    /// `None` unless it is one column.
    pub fn texts(&self) -> Option<Texts> {
        (self.load)().and_then(|values| values.to_texts()).ok()
    }
}

#[derive(Default)]
pub struct Bundle {
    pub entries: Vec<Keyed>,
    /// Text that a feature file should keep, such as its preprocessing.
    pub metadata: BTreeMap<String, String>,
    /// Its keys mean what they do in a feature file.
    pub is_feature_file: bool,
    /// What a feature file says that its labels are.
    pub task: TaskName,
    /// The rows are in no agreed order, so only ids can join them.
    pub unordered: bool,
    pub notes: Vec<String>,
}

impl From<Vec<Keyed>> for Bundle {
    fn from(entries: Vec<Keyed>) -> Self {
        Self { entries, ..Self::default() }
    }
}
