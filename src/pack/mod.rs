//! Builds a feature file from users' own files.
//!
//! `formats` and `table` open files, and `reader` picks from each what a flag asks for. `words`
//! and `features` make numbers of text, `join` lines the rows up with the features by their `keys`,
//! and `write` streams them out. `packer` takes these steps for each part of the file.

mod array;
mod cells;
mod classes;
mod column_kinds;
mod columns;
mod concepts;
mod conventions;
mod entries;
mod features;
mod formats;
mod groups;
mod ids;
mod join;
mod joined;
mod keys;
mod labels;
pub mod memory;
mod messages;
mod names;
mod packer;
mod pairing;
mod reader;
mod request;
mod role;
mod scores;
mod source;
mod spellings;
mod split;
mod split_lists;
mod table;
mod text_table;
mod texts;
mod totals;
mod values;
mod words;
mod write;

pub use cells::items;
pub use request::Request;
pub use text_table::TextTable;

use crate::data::{Holding, Summary, check_destination};
use crate::writing::atomic;
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::path::Path;

#[derive(Debug, Serialize)]
pub struct Packed {
    #[serde(flatten)]
    pub summary: Summary,
    /// What was assumed or left out.
    pub notes: Vec<String>,
}

/// `progress` hears how many bytes are written, and of how many.
pub fn pack(request: &Request, progress: &dyn Fn(u64, u64)) -> Result<Packed> {
    let attempt = || {
        let (draft, notes) = packer::draft(request, checked_folder(request)?)?;
        let summary = write::write(&request.out, draft, progress)?;
        Ok(Packed { summary, notes: notes.iter().map(|note| messages::bounded(note)).collect() })
    };
    attempt().map_err(messages::bounded_error)
}

/// The column that `--texts` names, as `pack` reads it. Extraction makes the features from it, so
/// these need not exist yet.
pub fn read_texts(request: &Request) -> Result<Vec<String>> {
    let attempt = || {
        let mut reader = reader::Reader::new(request, checked_folder(request)?);
        let source =
            reader.read(role::Role::Texts, &request.texts)?.pop().context("give --texts")?;
        let texts =
            source.values.to_texts().with_context(|| format!("cannot use {}", source.name))?;
        Ok(texts.iter().map(String::from).collect())
    };
    attempt().map_err(messages::bounded_error)
}

/// The folder that the output goes in.
fn checked_folder(request: &Request) -> Result<&Path> {
    let (out, shown) = (&request.out, request.out.display());
    atomic::refuse_overwriting(out, request.inputs().map(|input| &input.path))?;
    check_destination(out, Some(Holding::Features))?;
    let folder =
        out.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "cannot write {shown}: there is no folder {}", folder.display());
    ensure!(!out.exists() || out.is_file(), "cannot write {shown}: it is not a file");
    Ok(folder)
}
