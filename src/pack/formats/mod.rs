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
mod workbook;
mod zstd_pages;

pub use bundle::{Bundle, Keyed};
pub use workbook::sheet_in;

use super::array::Bytes;
use super::values::TypedColumns;
use crate::data::container::{self, Header};
use anyhow::{Context, Result, bail};
use flate2::read::MultiGzDecoder;
use std::path::Path;

pub enum Opened {
    Bundle(Bundle),
    Columns(TypedColumns),
    /// It can only be a text table.
    Text {
        bytes: Bytes,
        separator: Option<u8>,
    },
}

/// Temporary files go in `scratch`.
pub fn open(path: &Path, sheet: Option<&str>, scratch: &Path) -> Result<Opened> {
    if let Some(description) = foreign::describe_folder(path) {
        bail!(description);
    }
    let mut bytes = Bytes::new(container::map(path)?);
    if bytes.starts_with(b"\x1f\x8b") {
        let mut packed = MultiGzDecoder::new(&*bytes);
        bytes = Bytes::spool(scratch, |out| Ok(std::io::copy(&mut packed, out).map(drop)?))
            .context("cannot unpack it with gzip")?;
    }
    let name = path.to_string_lossy().to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit('.').next().unwrap_or_default();
    let bundle = match bytes[..] {
        [] => bail!("the file is empty"),
        _ if Header::starts(&bytes) => safetensors::open(bytes)?,
        _ if bytes.starts_with(npy::MAGIC) => npy::open(&bytes, scratch)?,
        _ if bytes.starts_with(hdf5::MAGIC) => hdf5::open(bytes, scratch)?,
        // A table can start with the gene PAR1, but a control character never follows it there.
        [b'P', b'A', b'R', b'1', 0x15..=0x1c, ..] => {
            return parquet::open(bytes, scratch).map(Opened::Columns);
        }
        [b'P', b'K', 3, 4, ..] if archive::is_workbook(&bytes) => {
            let bytes = workbook::as_csv(&bytes, sheet, scratch)?;
            return Ok(Opened::Text { bytes, separator: Some(b',') });
        }
        [b'P', b'K', 3, 4, ..] => archive::open(&bytes, scratch)?,
        [pickle::PROTO, ..] => objects::bundle(torch::read_pickles(&bytes)?, scratch)?,
        _ => match foreign::describe(&bytes) {
            Some(description) => bail!("{description}"),
            None if ["json", "jsonl", "ndjson"].contains(&extension) => {
                json::open(&bytes, scratch)?
            }
            None => return Ok(Opened::Text { bytes, separator: None }),
        },
    };
    Ok(Opened::Bundle(bundle))
}
