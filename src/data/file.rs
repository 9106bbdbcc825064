//! The feature file as a source of a [`Dataset`], read in place.

use super::container::{Header, parse_list};
use super::mapped::MappedFile;
use super::values::SharedBytes;
use super::{CONCEPT_SCALES, Dataset, FEATURE_WORDS, Parts, Values, check};
use crate::task::TaskName;
use crate::writing::atomic;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

const TENSORS: [&str; 6] = ["features", "labels", "concepts", "split", "groups", "maps"];
/// Only a file that has one of the tensors of version 2 states its version.
pub const VERSION_KEY: &str = "feature_file_version";
const VERSION: u32 = 2;
const VERSION_2_TENSORS: [&str; 4] = ["table", "scores", "grades", "ratings"];

/// What a file calls one of its tensors. Where version 1 would misread the values, they go under
/// another name, so that an older release does not find them.
pub fn tensor_name(
    plain: &'static str,
    task: TaskName,
    metadata: &BTreeMap<String, String>,
) -> &'static str {
    match (plain, task) {
        ("features", _) if metadata.contains_key(FEATURE_WORDS) => "table",
        ("concepts", _) if metadata.contains_key(CONCEPT_SCALES) => "ratings",
        ("labels", TaskName::Regression) => "scores",
        ("labels", TaskName::Ordinal) => "grades",
        _ => plain,
    }
}

/// Call it once a header has all its tensors.
pub fn mark_version(header: &mut Header) {
    if header.names().any(|name| VERSION_2_TENSORS.contains(&name)) {
        header.metadata.get_or_insert_default().insert(VERSION_KEY.into(), VERSION.to_string());
    }
}

impl Dataset<'static> {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let file = Arc::new(MappedFile::open(path)?);
            let read = Self::read(path, file.clone());
            // A file that changed while it was being checked fails for that reason first.
            file.check_unchanged(path)?;
            let mut data = read?;
            data.source = Some(file);
            anyhow::Ok(data)
        };
        open().with_context(|| format!("cannot read the feature file {}", path.display()))
    }

    /// `path` is only what messages call the file.
    pub fn from_bytes(
        path: &Path,
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::read(path, Arc::new(bytes))
    }

    fn read(path: &Path, bytes: SharedBytes<'static>) -> Result<Self> {
        let mut header = Header::read((*bytes).as_ref())?;
        let mut metadata = header.metadata.take().unwrap_or_default();
        let version =
            metadata.get(VERSION_KEY).and_then(|version| version.parse().ok()).unwrap_or(1);
        ensure!(version <= VERSION, "its format is version {version}: update the engine");
        let tensor = |name| anyhow::Ok(header.tensor(name)?.map(|at| Values::in_file(&bytes, at)));
        // In version 1 the later names were free, and could hold anything.
        let has = |name: &str| header.names().any(|other| other == name);
        let either = |plain, later| if version > 1 && has(later) { later } else { plain };
        let (labels, task) = match (either("", "scores"), either("", "grades")) {
            ("", "") => ("labels", TaskName::Auto),
            ("", grades) => (grades, TaskName::Ordinal),
            (scores, _) => (scores, TaskName::Regression),
        };
        let used = [either("features", "table"), labels, either("concepts", "ratings")];
        let Some(features) = tensor(used[0])? else {
            let names: Vec<_> = header.names().take(8).collect();
            bail!("it has no tensor called `features`; it holds {names:?}");
        };
        let mut list = |key| {
            let list = parse_list(&metadata, key)?;
            // Millions of ids would otherwise be held twice. The key stays, for `inspect` to show.
            metadata.entry(key.into()).and_modify(|json| *json = "[]".into());
            anyhow::Ok(list.map(Arc::from))
        };
        // The format once left three names free, so a file that has other things under them
        // must still open.
        let mut misfits = Vec::new();
        let mut ignore = |error| misfits.push(format!("{error}. It is ignored"));
        let groups = tensor("groups").and_then(|groups| check::groups(groups, &features));
        let parts = Parts {
            features,
            labels: tensor(labels)?,
            task,
            concepts: tensor(used[2])?,
            split: tensor("split")?,
            groups: groups.map_err(&mut ignore).unwrap_or(None),
            maps: tensor("maps")?,
            class_names: list("class_names")?,
            concept_names: list("concept_names")?,
            feature_names: list("feature_names").map_err(&mut ignore).unwrap_or(None),
            ids: list("ids")?,
            texts: list("texts").map_err(&mut ignore).unwrap_or(None),
            metadata: Arc::new(metadata),
        };
        let mut data = Self::new(path, parts)?;
        let unused =
            header.names().filter(|name| !used.contains(name) && !TENSORS[3..].contains(name));
        let unused = unused.map(|name| {
            format!("the tensor `{name}` is ignored: only {} are read", TENSORS.join(", "))
        });
        data.set_aside.splice(..0, unused.chain(misfits));
        Ok(data)
    }
}

impl Dataset<'_> {
    /// Writes the values as they are stored, as a feature file.
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut header = Header::default();
        header.metadata = Some((*self.parts.metadata).clone());
        header.set_list("class_names", self.class_names());
        header.set_list("concept_names", self.concept_names());
        header.set_list("feature_names", self.feature_names());
        header.set_list("ids", self.ids());
        header.set_list("texts", self.texts());
        for (name, values) in self.parts.tensors() {
            let name = tensor_name(name, self.parts.task, &self.parts.metadata);
            header.push(name, values.number, values.shape.clone());
        }
        mark_version(&mut header);
        atomic::write_with(path, |file| {
            file.write_all(&header.to_bytes()?)?;
            self.parts.tensors().try_for_each(|(_, values)| Ok(file.write_all(values.bytes())?))
        })
    }
}
