//! Rows of features, with what is known of each, that have passed their checks.

use super::mapped::MappedFile;
use super::table::View;
use super::{Number, Scale, Split, Values, check};
use crate::task::{Task, TaskName};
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
    /// Whether `labels` are scores or grades, if their values are not to decide.
    pub task: TaskName,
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
            task: TaskName::Auto,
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

    /// Each tensor that is there, under its plain name.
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
    pub(super) path: PathBuf,
    pub(super) parts: Parts<'a>,
    pub(super) task: Option<Task>,
    /// For each stored column, its words, and whether it has a blank. Each is empty if none has.
    pub(super) words: Arc<[Option<Vec<String>>]>,
    pub(super) blanks: Arc<[bool]>,
    /// For each concept. It is empty if none is graded.
    pub(super) scales: Arc<[Scale]>,
    /// For each column that is handed out, the stored one, where the two orders differ.
    pub(super) column_order: Option<Arc<[usize]>>,
    /// How those columns become features, where they are not the features as they are.
    pub(super) view: Option<Arc<View>>,
    /// For each stored class or label, the output that is handed out for it, where those differ.
    pub(super) output_places: Option<Arc<[Option<usize>]>>,
    /// The file under the values, if they are mapped from one.
    pub(super) source: Option<Arc<MappedFile>>,
    /// Warnings about the parts that are not used.
    pub(super) set_aside: Vec<String>,
    /// Clones share it, so that the values are hashed once.
    pub(super) fingerprint: Arc<OnceLock<u64>>,
}

impl<'a> Dataset<'a> {
    /// `name` is what messages call the data.
    pub fn new(name: &Path, parts: Parts<'a>) -> Result<Self> {
        let mut data = Self {
            path: name.into(),
            parts,
            task: None,
            words: Arc::default(),
            blanks: Arc::default(),
            scales: Arc::default(),
            column_order: None,
            view: None,
            output_places: None,
            source: None,
            set_aside: Vec::new(),
            fingerprint: Arc::default(),
        };
        check::shapes(&data)?;
        data.task = check::labels(&data)?;
        data.set_aside_wrong_lengths();
        check::values(&data)?;
        (data.words, data.blanks) = check::cells(&data)?;
        data.scales = check::concepts(&data)?.into();
        Ok(data)
    }

    fn set_aside_wrong_lengths(&mut self) {
        let (classes, named) = (self.task().map(|task| task.classes), self.named());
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

    /// The same rows, with only these of their columns, in this order.
    pub fn with_columns(&self, columns: &[usize]) -> Self {
        let stored = |column: usize| self.column_order.as_ref().map_or(column, |old| old[column]);
        let mut data = Self { view: None, fingerprint: Arc::default(), ..self.clone() };
        data.column_order = Some(columns.iter().map(|&column| stored(column)).collect());
        data.parts.feature_names = (self.feature_names())
            .map(|names| columns.iter().map(|&column| names[column].clone()).collect());
        data
    }

    /// The same rows with these concepts, whose values `label` makes of each row's stored ones.
    /// They need [`Dataset::with_scales`] next.
    pub fn with_concepts(
        &self,
        names: &[String],
        label: impl Fn(&[f32], usize) -> f32,
    ) -> Result<Self> {
        let (mut stored, mut bytes) = (vec![0.0; self.named()], Vec::new());
        for row in 0..self.rows() {
            self.parts.concepts.iter().for_each(|concepts| concepts.decode(row, &mut stored));
            bytes
                .extend((0..names.len()).flat_map(|concept| label(&stored, concept).to_le_bytes()));
        }
        let scales = vec![Scale::UNIT; names.len()].into();
        let mut data = Self { scales, fingerprint: Arc::default(), ..self.clone() };
        data.parts.concepts =
            Some(Values::new(bytes, Number::F32, vec![self.rows(), names.len()])?);
        data.parts.concept_names = Some(names.into());
        Ok(data)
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

    /// How many features a row has.
    pub fn width(&self) -> usize {
        self.view.as_ref().map_or(self.columns(), |view| view.owners.len())
    }

    /// How many columns those are made of.
    pub fn columns(&self) -> usize {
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

    pub fn features_into(&self, row: usize, out: &mut [f32]) {
        match &self.view {
            Some(view) => self.encode(view, row, out),
            None => self.decode_columns(&self.parts.features, row, out),
        }
    }

    /// Asks for a row's features ahead of their use. Batches visit rows in an order that the
    /// processor cannot foresee.
    pub fn expect_features(&self, row: usize) {
        const MOST_BYTES: usize = 4096;
        let bytes = self.parts.features.row(row);
        crate::cpu::prefetch(bytes.as_ptr(), bytes.len().min(MOST_BYTES));
    }

    /// Decodes a row that holds the features once, or once for each place of a map.
    pub(super) fn decode_columns(&self, values: &Values, row: usize, out: &mut [f32]) {
        let Some(order) = &self.column_order else { return values.decode(row, out) };
        let stored = self.parts.features.columns();
        for (place, out) in out.chunks_mut(order.len()).enumerate() {
            for (out, &column) in out.iter_mut().zip(order.iter()) {
                *out = values.value(row, place * stored + column) as f32;
            }
        }
    }

    /// Values from 0 to 1, and NaN for unknown. All are unknown if the file has no concepts.
    pub fn concepts_into(&self, row: usize, out: &mut [f32]) {
        match &self.parts.concepts {
            Some(concepts) if self.scales.is_empty() => concepts.decode_known(row, out),
            Some(concepts) => {
                concepts.decode(row, out);
                out.iter_mut().zip(&*self.scales).for_each(|(x, scale)| *x = scale.inward(*x));
            }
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
        let maps = self.parts.maps.as_ref().filter(|_| self.view.is_none());
        maps.map(|maps| (maps.shape[1], maps.shape[2]))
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
            hash.update(&(self.task().map_or(0, |task| task.outputs) as u64).to_le_bytes());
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
            for word in self.words.iter().flatten().flatten() {
                hash.update(format!("{:?}", super::text::fold(word)).as_bytes());
            }
            self.metadata(super::CONCEPT_SCALES)
                .iter()
                .for_each(|json| hash.update(json.as_bytes()));
            hash.digest()
        })
    }
}

impl fmt::Debug for Dataset<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dataset({}, {}×{})", self.path.display(), self.rows(), self.width())
    }
}
