//! The feature file as a source of a [`Dataset`], read in place.

use super::container::{Header, parse_list};
use super::mapped::MappedFile;
use super::values::SharedBytes;
use super::{Dataset, Parts, Values, check};
use crate::writing::atomic;
use anyhow::{Context, Result, bail};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

const TENSORS: [&str; 6] = ["features", "labels", "concepts", "split", "groups", "maps"];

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
        let tensor = |name| anyhow::Ok(header.tensor(name)?.map(|at| Values::in_file(&bytes, at)));
        let Some(features) = tensor("features")? else {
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
            labels: tensor("labels")?,
            concepts: tensor("concepts")?,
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
        let unused = header.names().filter(|name| !TENSORS.contains(name)).map(|name| {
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
            header.push(name, values.number, values.shape.clone());
        }
        atomic::write_with(path, |file| {
            file.write_all(&header.to_bytes()?)?;
            self.parts.tensors().try_for_each(|(_, values)| Ok(file.write_all(values.bytes())?))
        })
    }
}
