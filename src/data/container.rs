//! The safetensors container.
//!
//! The `safetensors` crate neither says where a file was cut short nor writes a tensor piece by
//! piece, so this module frames the header, and leaves the layout's rules to the crate.

use super::Number;
use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

/// The format's own limit.
const MAX_HEADER_BYTES: usize = 100_000_000;
const LENGTH_BYTES: usize = 8;

/// Maps a file read-only, which counts against no limit on the heap.
pub fn map(path: &Path) -> Result<Mmap> {
    map_open(&open(path)?)
}

/// Opens a file that can be mapped.
pub(super) fn open(path: &Path) -> Result<File> {
    let kind = path.metadata()?;
    ensure!(!kind.is_dir(), "it is a folder, not a file");
    ensure!(kind.is_file(), "it is a pipe or a device: save it as a file first");
    Ok(File::open(path)?)
}

pub(super) fn map_open(file: &File) -> Result<Mmap> {
    // SAFETY: nothing here writes to a mapped file; files are replaced by renaming. For feature
    // files, which stay mapped for long, `MappedFile` watches for other programs that do.
    Ok(unsafe { Mmap::map(file) }?)
}

/// Where a tensor lies in its file.
#[derive(Clone, Debug)]
pub struct StoredTensor {
    pub number: Number,
    pub shape: Vec<usize>,
    pub start: usize,
}

impl StoredTensor {
    pub fn bytes<'a>(&self, file: &'a [u8]) -> &'a [u8] {
        &file[self.start..][..self.shape.iter().product::<usize>() * self.number.size()]
    }
}

/// A shape as messages show it.
pub fn show_shape(shape: &[usize]) -> String {
    if shape.is_empty() {
        return "a single number".into();
    }
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("×")
}

#[derive(Default, Deserialize, Serialize)]
pub struct Header {
    #[serde(rename = "__metadata__", skip_serializing_if = "Option::is_none")]
    pub metadata: Option<BTreeMap<String, String>>,
    #[serde(flatten)]
    tensors: BTreeMap<String, TensorInfo>,
    #[serde(skip)]
    data_start: usize,
}

impl Header {
    /// Whether the bytes start as a safetensors file does.
    pub fn starts(file: &[u8]) -> bool {
        file.get(4..=LENGTH_BYTES) == Some(b"\0\0\0\0{")
    }

    /// Reads the header, and checks that the tensors fill the rest of the file exactly.
    pub fn read(file: &[u8]) -> Result<Self> {
        ensure!(!file.is_empty(), "the file is empty");
        ensure!(
            Self::starts(file),
            "it is not a safetensors file; `engine pack` makes a feature file from other formats"
        );
        let length = Number::U64.read(file) as usize;
        ensure!(length <= MAX_HEADER_BYTES, "its header is over the format's limit of 100 MB");
        let (json, data) = file[LENGTH_BYTES..]
            .split_at_checked(length)
            .context("the file is truncated: it ends inside its header")?;
        let mut header: Self = serde_json::from_slice(json).context("its header is damaged")?;
        header.data_start = LENGTH_BYTES + length;
        header.check_layout(data.len())?;
        Ok(header)
    }

    fn check_layout(&self, available: usize) -> Result<()> {
        let mut tensors: Vec<_> = self.tensors.clone().into_iter().collect();
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        for (name, info) in &tensors {
            let (start, end) = info.data_offsets;
            let alone = TensorInfo { data_offsets: (0, end.saturating_sub(start)), ..info.clone() };
            if Metadata::new(None, vec![(name.clone(), alone)]).is_err() {
                bail!("`{name}` is {}, which does not match its size", show_shape(&info.shape));
            }
            if end > available {
                let rows = info.shape.first().copied().unwrap_or(1);
                let row_bytes = end.saturating_sub(start) / rows.max(1);
                let row = available.saturating_sub(start) / row_bytes.max(1);
                bail!(
                    "the file is truncated: it ends in `{name}`, at row {row} of {rows}; \
                     copy or write it again"
                );
            }
        }
        let used = Metadata::new(None, tensors).context("its header is damaged")?.data_len();
        ensure!(used == available, "{} stray bytes follow its last tensor", available - used);
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    pub fn tensor(&self, name: &str) -> Result<Option<StoredTensor>> {
        let Some(info) = self.tensors.get(name) else { return Ok(None) };
        let number = Number::from_dtype(info.dtype).with_context(|| {
            format!("`{name}` holds {} values; save it as f16, bf16, f32 or f64", info.dtype)
        })?;
        let start = self.data_start + info.data_offsets.0;
        Ok(Some(StoredTensor { number, shape: info.shape.clone(), start }))
    }

    /// Declares the tensor whose bytes follow those declared so far, and says where they end.
    pub fn push(&mut self, name: &str, number: Number, shape: Vec<usize>) -> usize {
        let start = self.tensors.values().map(|info| info.data_offsets.1).max().unwrap_or(0);
        let end = start + shape.iter().product::<usize>() * number.size();
        let info = TensorInfo { dtype: number.dtype(), shape, data_offsets: (start, end) };
        self.tensors.insert(name.into(), info);
        end
    }

    pub fn set_list(&mut self, key: &str, list: Option<impl IntoIterator<Item = impl Serialize>>) {
        if let Some(list) = list {
            let mut json = Vec::new();
            serde_json::Serializer::new(&mut json).collect_seq(list).expect("strings serialise");
            let json = String::from_utf8(json).expect("JSON is UTF-8");
            self.metadata.get_or_insert_default().insert(key.into(), json);
        }
    }

    /// Everything that comes before the first tensor's bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; LENGTH_BYTES];
        serde_json::to_writer(&mut bytes, self)?;
        bytes.resize(bytes.len().next_multiple_of(8), b' ');
        let length = bytes.len() - LENGTH_BYTES;
        ensure!(
            length <= MAX_HEADER_BYTES,
            "the ids, texts and names take {} MB, and a safetensors header holds 100 MB: shorten the ids or the texts",
            length / 1_000_000
        );
        bytes[..LENGTH_BYTES].copy_from_slice(&(length as u64).to_le_bytes());
        Ok(bytes)
    }
}

/// A string or, since `json.dumps` of a data frame's index gives them, a number.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct ListItem(String);

impl TryFrom<Value> for ListItem {
    type Error = &'static str;

    fn try_from(item: Value) -> Result<Self, Self::Error> {
        match item {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) => Ok(Self(number.to_string())),
            _ => Err("not a string"),
        }
    }
}

pub fn parse_list(metadata: &BTreeMap<String, String>, key: &str) -> Result<Option<Vec<String>>> {
    let Some(json) = metadata.get(key) else { return Ok(None) };
    let items = serde_json::from_str::<Vec<ListItem>>(json).ok();
    let list = items.map(|items| items.into_iter().map(|item| item.0).collect());
    list.map(Some).with_context(|| {
        format!("the metadata `{key}` is not a JSON list of strings; write it with json.dumps")
    })
}
