//! Rows of features, with what is known of each, that have passed their checks.

use super::mapped::MappedFile;
use super::{Number, Split, Values, check};
use crate::task::{Stored, Task};
use anyhow::Result;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// The metadata that names the model which labelled a file's concepts, where one did.
pub const CONCEPTS_LABELLED_BY: &str = "concepts_labelled_by";

/// What a [`Dataset`] is made of, before any check. docs/data.md describes each part.
#[derive(Clone)]
pub struct Parts<'a> {
    pub features: Values<'a>,
    pub labels: Option<Values<'a>>,
    pub concepts: Option<Values<'a>>,
    pub split: Option<Values<'a>>,
    pub groups: Option<Values<'a>>,
    pub maps: Option<Values<'a>>,
    pub class_names: Option<Arc<[String]>>,
    pub concept_names: Option<Arc<[String]>>,
    pub feature_names: Option<Arc<[String]>>,
    pub ids: Option<Arc<[String]>>,
    pub texts: Option<Arc<[String]>>,
    pub metadata: Arc<BTreeMap<String, String>>,
}

impl<'a> Parts<'a> {
    /// Features alone.
    pub fn of(features: Values<'a>) -> Self {
        Self {
            features,
            labels: None,
            concepts: None,
            split: None,
            groups: None,
            maps: None,
            class_names: None,
            concept_names: None,
            feature_names: None,
            ids: None,
            texts: None,
            metadata: Arc::default(),
        }
    }

    /// Each tensor that is there, under its name in a feature file.
    pub(super) fn tensors(&self) -> impl Iterator<Item = (&'static str, &Values<'a>)> {
        let all = [
            ("groups", self.groups.as_ref()),
            ("labels", self.labels.as_ref()),
            ("features", Some(&self.features)),
            ("concepts", self.concepts.as_ref()),
            ("maps", self.maps.as_ref()),
            ("split", self.split.as_ref()),
        ];
        all.into_iter().filter_map(|(name, values)| Some((name, values?)))
    }
}

/// Rows are numbered from 0. Each `*_into` panics unless its buffer is exactly one row long.
/// A clone shares the values.
#[derive(Clone)]
pub struct Dataset<'a> {
    path: PathBuf,
    pub(super) parts: Parts<'a>,
    task: Option<Task>,
    /// For each feature that is handed out, its stored column, where the two orders differ.
    column_order: Option<Arc<[usize]>>,
    /// For each stored class or label, the output that is handed out for it, where those differ.
    output_places: Option<Arc<[Option<usize>]>>,
    /// The file under the values, if they are mapped from one.
    pub(super) source: Option<Arc<MappedFile>>,
    /// Warnings about the parts that are not used.
    pub(super) set_aside: Vec<String>,
    /// Clones share it, so that the values are hashed once.
    fingerprint: Arc<OnceLock<u64>>,
}

impl<'a> Dataset<'a> {
    /// `name` is what messages call the data.
    pub fn new(name: &Path, parts: Parts<'a>) -> Result<Self> {
        let mut data = Self {
            path: name.into(),
            parts,
            task: None,
            column_order: None,
            output_places: None,
            source: None,
            set_aside: Vec::new(),
            fingerprint: Arc::default(),
        };
        check::shapes(&data)?;
        data.task = check::labels(&data)?;
        check::values(&data)?;
        data.set_aside_wrong_lengths();
        Ok(data)
    }

    fn set_aside_wrong_lengths(&mut self) {
        let (classes, named) = (self.task.map(|task| task.outputs), self.named());
        let (rows, width, parts) = (self.rows(), self.width(), &mut self.parts);
        // Without labels or concepts, their names still say which model the file is meant for.
        let lists = [
            ("class_names", &mut parts.class_names, classes, "classes"),
            ("concept_names", &mut parts.concept_names, (named > 0).then_some(named), "concepts"),
            ("feature_names", &mut parts.feature_names, Some(width), "features"),
            ("ids", &mut parts.ids, Some(rows), "rows"),
            ("texts", &mut parts.texts, Some(rows), "rows"),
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

    /// The same rows, with `assigned` as their own split.
    pub fn with_split(&self, assigned: &[Split]) -> Self {
        let codes: Vec<u8> = assigned.iter().map(|&split| split as u8).collect();
        let mut data = Self { fingerprint: Arc::default(), ..self.clone() };
        data.parts.split =
            Some(Values::new(codes, Number::U8, vec![self.rows()]).expect("one for each row"));
        data
    }

    /// The same rows for a model or a run whose split was drawn without regard to `groups`.
    pub fn without_groups(&self) -> Self {
        let mut data = Self { fingerprint: Arc::default(), ..self.clone() };
        data.parts.groups = None;
        data
    }

    /// The same rows, with only these of their features, in this order.
    pub fn with_columns(&self, columns: &[usize]) -> Self {
        let stored = |column: usize| self.column_order.as_ref().map_or(column, |old| old[column]);
        let mut data = Self { fingerprint: Arc::default(), ..self.clone() };
        data.column_order = Some(columns.iter().map(|&column| stored(column)).collect());
        data.parts.feature_names = (self.feature_names())
            .map(|names| columns.iter().map(|&column| names[column].clone()).collect());
        data
    }

    /// The same rows with the outputs of `task`, given the place among those of each of its own.
    /// A class without a place is still a label, which no output stands for.
    pub fn with_outputs(
        self,
        task: Task,
        names: Option<&[String]>,
        places: Vec<Option<usize>>,
    ) -> Self {
        let mut data = self;
        data.parts.class_names =
            names.map(Arc::from).or(data.parts.class_names.filter(|_| data.task == Some(task)));
        if places.iter().copied().eq((0..task.outputs).map(Some)) {
            return data;
        }
        let earlier = data.output_places.take();
        let composed =
            |earlier: Arc<[Option<usize>]>| earlier.iter().map(|&place| places[place?]).collect();
        let output_places = Some(earlier.map_or_else(|| places[..].into(), composed));
        Self { task: Some(task), output_places, fingerprint: Arc::default(), ..data }
    }

    /// Fails if the values come from a file that has been written to since it was opened. Call
    /// it before a result that was worked out from them is kept or shown.
    pub fn check_unchanged(&self) -> Result<()> {
        self.source.as_ref().map_or(Ok(()), |file| file.check_unchanged(&self.path))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn rows(&self) -> usize {
        self.parts.features.shape[0]
    }

    pub fn width(&self) -> usize {
        self.column_order.as_ref().map_or(self.parts.features.columns(), |order| order.len())
    }

    /// The type that the features are stored in.
    pub fn number(&self) -> Number {
        self.parts.features.number
    }

    /// How many concepts have labels.
    pub fn named(&self) -> usize {
        self.parts.concepts.as_ref().map_or(0, Values::columns)
    }

    pub fn task(&self) -> Option<Task> {
        self.task
    }

    pub fn features_into(&self, row: usize, out: &mut [f32]) {
        self.decode_columns(&self.parts.features, row, out);
    }

    /// Asks for a row's features ahead of their use. Batches visit rows in an order that the
    /// processor cannot foresee.
    pub fn expect_features(&self, row: usize) {
        const MOST_BYTES: usize = 4096;
        let bytes = self.parts.features.row(row);
        crate::cpu::prefetch(bytes.as_ptr(), bytes.len().min(MOST_BYTES));
    }

    /// Decodes a row that holds the features once, or once for each place of a map.
    fn decode_columns(&self, values: &Values, row: usize, out: &mut [f32]) {
        let Some(order) = &self.column_order else { return values.decode(row, out) };
        let stored = self.parts.features.columns();
        for (place, out) in out.chunks_mut(order.len()).enumerate() {
            for (out, &column) in out.iter_mut().zip(order.iter()) {
                *out = values.value(row, place * stored + column) as f32;
            }
        }
    }

    /// Whether the labels are stored as a target for each output, and not as a class's number.
    pub fn has_label_matrix(&self) -> bool {
        self.task.is_some_and(|task| Stored::from(task).multilabel)
    }

    /// A one-hot row, or the 0/1 row of a multi-label file. What is unknown is NaN.
    pub fn targets_into(&self, row: usize, out: &mut [f32]) {
        match (&self.parts.labels, &self.output_places) {
            (Some(labels), None) if self.has_label_matrix() => decode_known(labels, row, out),
            (Some(labels), Some(places)) if self.has_label_matrix() => {
                out.fill(f32::NAN);
                let stored = (0..).zip(&**places).map(|(k, place)| (labels.value(row, k), place));
                for (value, place) in stored.filter(|(value, _)| *value >= 0.0) {
                    place.iter().for_each(|&place| out[place] = value as f32);
                }
            }
            _ => {
                out.fill(if self.has_label(row) { 0.0 } else { f32::NAN });
                self.label(row).into_iter().for_each(|label| out[label] = 1.0);
            }
        }
    }

    /// The row's class, if it is known and the file has one label for each row.
    pub fn label(&self, row: usize) -> Option<usize> {
        let labels = self.parts.labels.as_ref().filter(|_| !self.has_label_matrix())?;
        let stored = Some(labels.value(row, 0)).filter(|&label| label >= 0.0)? as usize;
        match &self.output_places {
            Some(places) => *places.get(stored)?,
            // A file that is overwritten while it is open can hold anything.
            None => (stored < self.task?.outputs).then_some(stored),
        }
    }

    /// Those of `rows` whose class no output stands for.
    pub fn strangers(&self, rows: &[usize]) -> Vec<usize> {
        let is_stranger = |&row: &usize| self.has_label(row) && self.label(row).is_none();
        rows.iter().copied().filter(|row| !self.has_label_matrix() && is_stranger(row)).collect()
    }

    /// Whether the row's class, or any of its targets, is known.
    pub fn has_label(&self, row: usize) -> bool {
        let known = |labels: &Values| (0..labels.columns()).any(|k| labels.value(row, k) >= 0.0);
        self.parts.labels.as_ref().is_some_and(known)
    }

    /// Those of `rows` that have a label, and so can be scored.
    pub fn labelled(&self, rows: &[usize]) -> Vec<usize> {
        rows.iter().copied().filter(|&row| self.has_label(row)).collect()
    }

    /// Values from 0 to 1, and NaN for unknown. All are unknown if the file has no concepts.
    pub fn concepts_into(&self, row: usize, out: &mut [f32]) {
        match &self.parts.concepts {
            Some(concepts) => decode_known(concepts, row, out),
            None => out.fill(f32::NAN),
        }
    }

    pub fn has_groups(&self) -> bool {
        self.parts.groups.is_some()
    }

    /// The same for rows that belong together. Without groups, each row is its own.
    pub fn group(&self, row: usize) -> u64 {
        // Hashing the bytes keeps 64-bit ids apart, which a float could not.
        self.parts.groups.as_ref().map_or(row as u64, |groups| xxh3_64(groups.row(row)))
    }

    /// The rows and columns of each map.
    pub fn map_size(&self) -> Option<(usize, usize)> {
        self.parts.maps.as_ref().map(|maps| (maps.shape[1], maps.shape[2]))
    }

    /// Map rows × map columns × width values. Panics if the file has no maps.
    pub fn maps_into(&self, row: usize, out: &mut [f32]) {
        self.decode_columns(self.parts.maps.as_ref().expect("the file has maps"), row, out);
    }

    pub fn class_names(&self) -> Option<&[String]> {
        self.parts.class_names.as_deref()
    }

    pub fn concept_names(&self) -> Option<&[String]> {
        self.parts.concept_names.as_deref()
    }

    pub fn feature_names(&self) -> Option<&[String]> {
        self.parts.feature_names.as_deref()
    }

    pub fn ids(&self) -> Option<&[String]> {
        self.parts.ids.as_deref()
    }

    /// What to show for rows that are texts.
    pub fn texts(&self) -> Option<&[String]> {
        self.parts.texts.as_deref()
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.parts.metadata.get(key).map(String::as_str)
    }

    /// The model whose opinion the concept labels are, if they are model-labelled. Its name may be
    /// plain, or in JSON's quotes as the other metadata is.
    pub fn concepts_labelled_by(&self) -> Option<String> {
        let name = self.metadata(CONCEPTS_LABELLED_BY).filter(|_| self.named() > 0)?;
        Some(serde_json::from_str(name).unwrap_or_else(|_| name.into()))
    }

    pub fn has_split(&self) -> bool {
        self.parts.split.is_some()
    }

    pub(super) fn own_split(&self, row: usize) -> Option<Split> {
        Split::from_code(self.parts.split.as_ref()?.value(row, 0))
    }

    /// Changes when anything that training reads changes. Names, ids and maps do not count.
    /// Checkpoints store it, so it must stay the same for the files of earlier releases.
    pub fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| {
            let mut hash = Xxh3::new();
            hash.update(&(self.task.map_or(0, |task| task.outputs) as u64).to_le_bytes());
            let Parts { features, labels, concepts, split, groups, .. } = &self.parts;
            let always = [Some(features), labels.as_ref(), concepts.as_ref(), split.as_ref()];
            for values in always.into_iter().chain(groups.as_ref().map(Some)) {
                if let Some(values) = values {
                    hash.update(format!("{}{:?}", values.number, values.shape).as_bytes());
                    hash.update(values.bytes());
                }
                hash.update(b";");
            }
            self.column_order.iter().for_each(|order| hash.update(format!("{order:?}").as_bytes()));
            self.output_places
                .iter()
                .for_each(|order| hash.update(format!("{order:?}").as_bytes()));
            hash.digest()
        })
    }
}

/// Decodes a row in which -1 means unknown, as NaN does.
fn decode_known(values: &Values, row: usize, out: &mut [f32]) {
    values.decode(row, out);
    for value in out {
        *value = if *value < 0.0 { f32::NAN } else { *value };
    }
}

impl fmt::Debug for Dataset<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dataset({}, {}×{})", self.path.display(), self.rows(), self.width())
    }
}
