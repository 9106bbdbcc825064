//! Files that hold arrays. Each is recognised by its first bytes, whatever its extension.

mod archive;
mod json;
mod npy;
mod objects;
mod pickle;
mod torch;
mod tree;

use super::array::{Array, Bytes, Values};
use crate::data::container::Header;
use anyhow::{Context, Result, bail};
use std::collections::BTreeMap;
use std::path::Path;

/// One array or list of a file. It is read only if it is picked.
pub struct Entry {
    /// Empty if the file is nothing but this entry.
    pub key: String,
    pub load: Box<dyn Fn() -> Result<Values>>,
}

impl Entry {
    fn new(key: &str, load: impl Fn() -> Result<Values> + 'static) -> Self {
        Self { key: key.into(), load: Box::new(load) }
    }
}

#[derive(Default)]
pub struct Bundle {
    pub entries: Vec<Entry>,
    /// Text that a feature file should keep, such as its preprocessing.
    pub metadata: BTreeMap<String, String>,
    /// The rows are in no agreed order, so only ids can join them.
    pub unordered: bool,
    pub notes: Vec<String>,
}

impl From<Vec<Entry>> for Bundle {
    fn from(entries: Vec<Entry>) -> Self {
        Self { entries, ..Self::default() }
    }
}

/// `None` for a file that can only be a table. Temporary files go in `scratch`.
pub fn open(path: &Path, bytes: Bytes, scratch: &Path) -> Result<Option<Bundle>> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let bundle = match bytes[..] {
        [] => bail!("the file is empty"),
        _ if Header::starts(&bytes) => safetensors(bytes)?,
        _ if bytes.starts_with(npy::MAGIC) => npy::open(&bytes, scratch)?,
        [b'P', b'K', 3, 4, ..] => archive::open(&bytes, scratch)?,
        [pickle::PROTO, ..] => objects::bundle(torch::read_pickles(&bytes)?, scratch)?,
        _ if extension == "json" || extension == "jsonl" => json::open(&bytes, scratch)?,
        _ => return Ok(None),
    };
    Ok(Some(bundle))
}

fn safetensors(bytes: Bytes) -> Result<Bundle> {
    let mut header = Header::read(&bytes)?;
    let mut bundle =
        Bundle { metadata: header.metadata.take().unwrap_or_default(), ..Bundle::default() };
    for name in header.names() {
        let (tensor, bytes) = (header.tensor(name), bytes.clone());
        bundle.entries.push(Entry::new(name, move || match &tensor {
            Ok(tensor) => {
                let tensor = tensor.as_ref().context("the header names the tensor")?;
                Array::dense(bytes.skip(tensor.start)?, tensor.number.into(), &tensor.shape, false)
                    .map(Values::Numbers)
            }
            Err(error) => bail!("{error}"),
        }));
    }
    for key in ["ids", "class_names", "concept_names"] {
        if let Some(list) = crate::data::container::parse_list(&bundle.metadata, key)? {
            bundle.metadata.remove(key);
            bundle.entries.push(Entry::new(key, move || Ok(Values::Texts(list.clone()))));
        }
    }
    Ok(bundle)
}
