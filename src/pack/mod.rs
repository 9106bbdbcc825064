//! Builds a feature file from users' own files.
//!
//! `formats` and `table` open files, `reader` picks from each what a flag asks for, `join` lines
//! the rows up with the features, and `write` streams them out.

mod array;
mod concepts;
mod formats;
mod join;
mod labels;
mod names;
mod reader;
mod request;
mod role;
mod source;
mod split;
mod table;
mod write;

pub use request::Request;

use crate::data::container::Header;
use crate::data::{MAX_ROWS, MAX_WIDTH, Split, Summary};
use crate::error::usage;
use anyhow::{Result, ensure};
use concepts::Concepts;
use join::{Joined, Rows};
use labels::Labels;
use names::Names;
use reader::Reader;
use request::Input;
use role::Role;
use serde::Serialize;
use source::Source;
use std::path::Path;
use write::Output;

#[derive(Debug, Serialize)]
pub struct Packed {
    #[serde(flatten)]
    pub summary: Summary,
    /// What was assumed or left out.
    pub notes: Vec<String>,
}

/// `progress` hears how many bytes are written, and of how many.
pub fn pack(request: &Request, progress: &dyn Fn(u64, u64)) -> Result<Packed> {
    let mut reader = Reader::new(request, output_folder(request)?);
    let (rows, features) = read_features(request, &mut reader)?;
    let mut packer = Packer { request, reader, rows };
    if !request.ids.is_empty() {
        let ids = packer.reader.read(Role::Ids, &request.ids)?;
        packer.rows.set_ids(ids)?;
    }
    let label_rows = packer.join(Role::Labels, &request.labels)?;
    let class_names = packer.names(Role::ClassNames, &request.class_names)?;
    let (mut labels, unused_names) = match &label_rows {
        Some(joined) => (Some(Labels::read(joined, class_names, request, &mut packer.rows)?), None),
        None => (None, class_names.map(|names| names.names)),
    };
    let concepts = packer.concepts(labels.as_mut())?;
    let concept_names = packer.concept_names(concepts.as_ref())?;
    let splits = packer.splits(&features, label_rows.as_ref())?;
    let maps = packer.join(Role::Maps, &[])?;
    let Packer { reader, rows, .. } = packer;

    let mut header = Header::default();
    header.metadata = Some(features.sources[0].metadata.clone());
    let class_names = labels.as_ref().map_or(&unused_names, |labels| &labels.names);
    header.set_list("class_names", class_names.as_deref());
    header.set_list("concept_names", concept_names.as_deref());
    header.set_list("ids", rows.ids.as_deref());
    let outputs = [
        Some(Output::floats("features", &features)?),
        maps.as_ref().map(|maps| Output::floats("maps", maps)).transpose()?,
        labels.as_ref().map(|labels| Output::labels(&labels.targets)),
        concepts.as_ref().map(Output::concepts),
        splits.as_deref().map(Output::split),
    ];
    let outputs = outputs.into_iter().flatten().collect();
    let summary = write::write(&request.out, header, rows.count(), outputs, progress)?;
    Ok(Packed { summary, notes: [reader.notes, rows.notes].concat() })
}

fn output_folder(request: &Request) -> Result<&Path> {
    let out = &request.out;
    crate::atomic::refuse_overwriting(out, request.inputs().map(|input| &input.path))?;
    let folder =
        out.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(
        folder.is_dir(),
        "cannot write {}: there is no folder {}",
        out.display(),
        folder.display()
    );
    ensure!(!out.exists() || out.is_file(), "cannot write {}: it is not a file", out.display());
    Ok(folder)
}

fn read_features(request: &Request, reader: &mut Reader) -> Result<(Rows, Joined)> {
    let sources = reader.read(Role::Features, &request.features)?;
    let rows = sources.iter().fold(0, |rows: usize, source| rows.saturating_add(source.rows()));
    let width = sources[0].array()?.columns();
    ensure!(rows <= MAX_ROWS, "the features have {rows} rows; the limit is {MAX_ROWS}");
    ensure!(width <= MAX_WIDTH, "the features have {width} columns; the limit is {MAX_WIDTH}");
    source::common_headings(&sources)?;
    Ok(Rows::of(sources))
}

struct Packer<'a> {
    request: &'a Request,
    reader: Reader<'a>,
    rows: Rows,
}

impl Packer<'_> {
    fn join(&mut self, role: Role, given: &[Input]) -> Result<Option<Joined>> {
        let sources = self.reader.read_or_find(role, given)?;
        (!sources.is_empty()).then(|| self.rows.join(sources)).transpose()
    }

    fn names(&mut self, role: Role, given: &Option<Input>) -> Result<Option<Names>> {
        Names::from_sources(self.reader.read_or_find(role, given.as_slice())?)
    }

    fn concepts(&mut self, labels: Option<&mut Labels>) -> Result<Option<Concepts>> {
        let Request { concepts, class_concepts, .. } = self.request;
        let given = if class_concepts.is_some() { class_concepts.as_slice() } else { concepts };
        let mut sources = self.reader.read_or_find(Role::Concepts, given)?;
        if sources.is_empty() {
            return Ok(None);
        }
        let by_class = labels
            .as_deref()
            .is_some_and(|labels| concepts::is_by_class(&sources, labels, &self.rows));
        let joined = if class_concepts.is_some() || by_class {
            let matrix = self.with_class_column(sources.remove(0), given.first())?;
            if class_concepts.is_none() {
                self.rows
                    .notes
                    .push(format!("{} is taken to have a row for each class", matrix.name));
            }
            concepts::join_by_class(matrix, labels)?
        } else {
            self.rows.join(sources)?
        };
        let missing = self.rows.missing(&joined);
        self.rows
            .notes
            .extend(missing.map(|missing| format!("{missing}; their concepts are unknown")));
        Concepts::new(joined, self.request).map(Some)
    }

    /// In a table with a row for each class, a column of labels names the rows.
    fn with_class_column(&mut self, mut matrix: Source, input: Option<&Input>) -> Result<Source> {
        if let Some(input) = input.filter(|_| matrix.lines.is_some())
            && let Some(key) = self.reader.key_for(Role::Labels, input)?
        {
            let column = Input { key: Some(key), ..input.clone() };
            matrix.ids =
                vec![self.reader.read(Role::Labels, &[column])?.remove(0).values.into_texts()?];
        }
        Ok(matrix)
    }

    fn concept_names(&mut self, concepts: Option<&Concepts>) -> Result<Option<Vec<String>>> {
        let headings = concepts.and_then(|concepts| concepts.names.clone());
        if headings.is_some() && self.request.concept_names.is_none() {
            return Ok(headings);
        }
        let names = self.names(Role::ConceptNames, &self.request.concept_names)?;
        if let (Some(names), Some(concepts)) = (&names, concepts) {
            self.rows.notes.extend(names.title_note(concepts.count));
        }
        Ok(names.map(|names| names.names))
    }

    /// --split comes first, then the names of the files, then a column that the files hold.
    fn splits(&mut self, features: &Joined, labels: Option<&Joined>) -> Result<Option<Vec<Split>>> {
        let Request { split: given, split_codes, .. } = self.request;
        let by_file = split::from_files(features).or_else(|| split::from_files(labels?));
        if given.is_empty() && by_file.is_some() {
            return Ok(by_file);
        }
        match self.join(Role::Split, given)? {
            Some(column) => split::from_column(&column, split_codes, &self.rows).map(Some),
            None => match features.sources.iter().find(|source| source.split.is_none()) {
                Some(Source { name, .. }) if features.sources.len() > 1 => usage!(
                    "the name of {name} does not say which split it holds: write train={name}, val={name} or test={name}, or give --split"
                ),
                _ => Ok(None),
            },
        }
    }
}

/// Names for a message, with a long list cut short.
fn list(names: impl Iterator<Item = String>) -> String {
    const SHOWN: usize = 12;
    let mut names: Vec<_> = names.collect();
    if names.len() > SHOWN {
        names.splice(SHOWN - 2..names.len() - 1, ["…".to_owned()]);
    }
    names.join(", ")
}
