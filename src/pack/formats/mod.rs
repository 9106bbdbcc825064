//! The formats other than text tables. Each is recognised by its first bytes, whatever its extension.

mod archive;
mod bundle;
mod foreign;
mod guard;
mod hdf5;
mod json;
mod npy;
mod numpy;
mod objects;
mod parquet;
mod parquet_cells;
mod pickle;
mod safetensors;
mod torch;
mod tree;
mod zstd_pages;

pub use bundle::{Bundle, Keyed};

use super::array::Bytes;
use super::values::TypedColumns;
use crate::data::container::Header;
use anyhow::{Result, bail};
use std::path::Path;

pub enum Opened {
    Bundle(Bundle),
    Columns(TypedColumns),
    /// It can only be a text table.
    Text,
}

/// Temporary files go in `scratch`.
pub fn open(path: &Path, bytes: Bytes, scratch: &Path) -> Result<Opened> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let bundle = match bytes[..] {
        [] => bail!("the file is empty"),
        _ if Header::starts(&bytes) => safetensors::open(bytes)?,
        _ if bytes.starts_with(npy::MAGIC) => npy::open(&bytes, scratch)?,
        _ if bytes.starts_with(hdf5::MAGIC) => hdf5::open(bytes, scratch)?,
        // A table can start with the gene PAR1, but a control character never follows it there.
        [b'P', b'A', b'R', b'1', 0x15..=0x1c, ..] => {
            return parquet::open(bytes, scratch).map(Opened::Columns);
        }
        [b'P', b'K', 3, 4, ..] => archive::open(&bytes, scratch)?,
        [pickle::PROTO, ..] => objects::bundle(torch::read_pickles(&bytes)?, scratch)?,
        _ => match foreign::describe(&bytes) {
            Some(description) => bail!("{description}"),
            None if ["json", "jsonl", "ndjson"].iter().any(|json| extension == *json) => {
                json::open(&bytes, scratch)?
            }
            None => return Ok(Opened::Text),
        },
    };
    Ok(Opened::Bundle(bundle))
}
