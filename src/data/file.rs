//! A feature file that has passed its checks, read in place.

use super::container::{self, Header, Tensor, parse_list};
use super::{Number, Split, check};
use crate::atomic;
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::Xxh3;

/// What a model predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub outputs: usize,
    pub multilabel: bool,
}

/// Rows are numbered from 0. Each `*_into` panics unless its buffer is exactly one row long.
pub struct FeatureFile {
    path: PathBuf,
    bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    pub(super) features: Tensor,
    pub(super) labels: Option<Tensor>,
    pub(super) concepts: Option<Tensor>,
    pub(super) split: Option<Tensor>,
    pub(super) maps: Option<Tensor>,
    task: Option<Task>,
    class_names: Option<Vec<String>>,
    concept_names: Option<Vec<String>>,
    ids: Option<Vec<String>>,
    pub(super) metadata: BTreeMap<String, String>,
    /// Warnings about the parts of the file that are not used.
    pub(super) set_aside: Vec<String>,
}

const TENSORS: [&str; 5] = ["features", "labels", "concepts", "split", "maps"];

impl FeatureFile {
    pub fn open(path: &Path) -> Result<Self> {
        container::map(path)
            .and_then(|bytes| Self::from_bytes(path, bytes))
            .with_context(|| format!("cannot read the feature file {}", path.display()))
    }

    /// `path` is only what messages call the file.
    pub fn from_bytes(
        path: &Path,
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Result<Self> {
        let mut header = Header::read(bytes.as_ref())?;
        let Some(features) = header.tensor("features")? else {
            let names: Vec<_> = header.names().take(8).collect();
            bail!("it has no tensor called `features`; it holds {names:?}");
        };
        let metadata = header.metadata.take().unwrap_or_default();
        let unused = header.names().filter(|name| !TENSORS.contains(name)).map(|name| {
            format!("the tensor `{name}` is ignored: only {} are read", TENSORS.join(", "))
        });
        let mut file = Self {
            path: path.into(),
            bytes: Box::new(bytes),
            features,
            labels: header.tensor("labels")?,
            concepts: header.tensor("concepts")?,
            split: header.tensor("split")?,
            maps: header.tensor("maps")?,
            task: None,
            class_names: parse_list(&metadata, "class_names")?,
            concept_names: parse_list(&metadata, "concept_names")?,
            ids: parse_list(&metadata, "ids")?,
            metadata,
            set_aside: unused.collect(),
        };
        check::shapes(&file)?;
        file.task = check::labels(&file)?;
        check::values(&file)?;
        file.set_aside_wrong_lengths();
        Ok(file)
    }

    fn set_aside_wrong_lengths(&mut self) {
        let (classes, named, rows) =
            (self.task.map(|task| task.outputs), self.named(), self.rows());
        // Without labels or concepts, their names still say which model the file is meant for.
        let lists = [
            ("class_names", &mut self.class_names, classes, "classes"),
            ("concept_names", &mut self.concept_names, (named > 0).then_some(named), "concepts"),
            ("ids", &mut self.ids, Some(rows), "rows"),
        ];
        for (key, list, expected, things) in lists {
            let Some(expected) = expected else { continue };
            if let Some(wrong) = list.take_if(|list| list.len() != expected) {
                self.set_aside.push(format!(
                    "`{key}` has {} entries for {expected} {things}, so it is ignored",
                    wrong.len()
                ));
            }
        }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        atomic::write(path, self.bytes())
    }

    pub(super) fn bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn rows(&self) -> usize {
        self.features.shape[0]
    }

    pub fn width(&self) -> usize {
        self.features.columns()
    }

    /// The type that the features are stored in.
    pub fn number(&self) -> Number {
        self.features.number
    }

    /// How many concepts have labels.
    pub fn named(&self) -> usize {
        self.concepts.as_ref().map_or(0, Tensor::columns)
    }

    pub fn task(&self) -> Option<Task> {
        self.task
    }

    pub fn features_into(&self, row: usize, out: &mut [f32]) {
        self.decode(&self.features, row, out);
    }

    /// A one-hot row, or the 0/1 row of a multi-label file. Zeros if the file has no labels.
    pub fn targets_into(&self, row: usize, out: &mut [f32]) {
        out.fill(0.0);
        if let Some(label) = self.label(row) {
            out[label] = 1.0;
        } else if let Some(labels) = &self.labels {
            self.decode(labels, row, out);
        }
    }

    /// The row's class, in a file with one label for each row.
    pub fn label(&self, row: usize) -> Option<usize> {
        let labels = self.labels.as_ref()?;
        (!self.task?.multilabel).then(|| labels.value(self.bytes(), row, 0) as usize)
    }

    /// Values from 0 to 1, and NaN for unknown. All are unknown if the file has no concepts.
    pub fn concepts_into(&self, row: usize, out: &mut [f32]) {
        let Some(concepts) = &self.concepts else { return out.fill(f32::NAN) };
        self.decode(concepts, row, out);
        for value in out {
            *value = if *value < 0.0 { f32::NAN } else { *value };
        }
    }

    /// The rows and columns of each map.
    pub fn map_size(&self) -> Option<(usize, usize)> {
        self.maps.as_ref().map(|maps| (maps.shape[1], maps.shape[2]))
    }

    /// Map rows × map columns × width values. Panics if the file has no maps.
    pub fn maps_into(&self, row: usize, out: &mut [f32]) {
        self.decode(self.maps.as_ref().expect("the file has maps"), row, out);
    }

    pub(super) fn decode(&self, tensor: &Tensor, row: usize, out: &mut [f32]) {
        tensor.number.decode(tensor.row(self.bytes(), row), out);
    }

    pub fn class_names(&self) -> Option<&[String]> {
        self.class_names.as_deref()
    }

    pub fn concept_names(&self) -> Option<&[String]> {
        self.concept_names.as_deref()
    }

    pub fn ids(&self) -> Option<&[String]> {
        self.ids.as_deref()
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    pub fn has_split(&self) -> bool {
        self.split.is_some()
    }

    pub(super) fn own_split(&self, row: usize) -> Option<Split> {
        Split::from_code(self.split.as_ref()?.value(self.bytes(), row, 0))
    }

    /// Changes when anything that training reads changes. Names, ids and maps do not count.
    pub fn fingerprint(&self) -> u64 {
        let mut hash = Xxh3::new();
        hash.update(&(self.task.map_or(0, |task| task.outputs) as u64).to_le_bytes());
        let optional = [&self.labels, &self.concepts, &self.split].map(Option::as_ref);
        for tensor in [Some(&self.features)].into_iter().chain(optional) {
            if let Some(tensor) = tensor {
                hash.update(format!("{}{:?}", tensor.number, tensor.shape).as_bytes());
                hash.update(tensor.bytes(self.bytes()));
            }
            hash.update(b";");
        }
        hash.digest()
    }
}

impl fmt::Debug for FeatureFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FeatureFile({}, {}×{})", self.path.display(), self.rows(), self.width())
    }
}
