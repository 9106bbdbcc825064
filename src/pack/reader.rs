//! Opens each input once, and finds the inputs of the roles that no flag gives.

use super::array::Bytes;
use super::cells::split_in_name;
use super::columns::{self, Picker};
use super::conventions::Conventions;
use super::formats::{self, Bundle, Opened};
use super::keys;
use super::messages::list;
use super::request::{Input, Request};
use super::role::{Role, normalise};
use super::source::RowSource;
use super::table::{Hints, Table};
use crate::data::{MAX_ROWS, container};
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

enum File {
    Table(Table),
    Bundle(Bundle),
}

pub struct Reader<'a> {
    request: &'a Request,
    /// Temporary files lie beside the output, because /tmp is often held in memory.
    pub scratch: &'a Path,
    files: HashMap<PathBuf, Rc<File>>,
    /// For each table, the role that has taken its spare columns.
    taken: HashMap<PathBuf, Option<Role>>,
    /// What was assumed or left out, for the user to check.
    pub notes: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(request: &'a Request, scratch: &'a Path) -> Self {
        Self { request, scratch, files: HashMap::new(), taken: HashMap::new(), notes: Vec::new() }
    }

    /// Reads the inputs of a flag.
    pub fn read(&mut self, role: Role, inputs: &[Input]) -> Result<Vec<RowSource>> {
        let read_one = |input: &Input| {
            let source = match &*self.open(&input.path, role)? {
                File::Table(table) => {
                    let spare_taken_by = self.taken.entry(input.path.clone()).or_default();
                    let (request, notes) = (self.request, &mut self.notes);
                    Picker { table, input, role, request, notes, spare_taken_by }.read(self.scratch)
                }
                File::Bundle(bundle) => keys::read(bundle, input, role),
            };
            let mut source = source.with_context(|| format!("cannot use {input} for {role}"))?;
            let rows = source.rows();
            ensure!(rows <= MAX_ROWS, "{input} has {rows} rows; the limit is {MAX_ROWS}");
            source.split = if inputs.len() > 1 { input.named_split() } else { input.split };
            Ok(source)
        };
        inputs.iter().map(read_one).collect()
    }

    /// Reads the inputs of a flag or, if it was not given, what the files of another flag hold
    /// under the role's name.
    pub fn read_or_find(&mut self, role: Role, given: &[Input]) -> Result<Vec<RowSource>> {
        if !given.is_empty() {
            return self.read(role, given);
        }
        for hosts in self.hosts(role) {
            let mut found = Vec::new();
            for host in hosts {
                let split = if hosts.len() > 1 { host.named_split() } else { host.split };
                let key = self.key_for(role, host)?;
                found.extend(key.map(|key| Input {
                    split,
                    path: host.path.clone(),
                    key: Some(key),
                }));
            }
            if !found.is_empty() && found.len() == hosts.len() {
                if matches!(role, Role::Labels | Role::Concepts | Role::Split) {
                    let found = list(found.iter().map(Input::to_string));
                    self.notes.push(format!("{role} was not given, and is taken from {found}"));
                }
                return self.read(role, &found);
            }
        }
        Ok(Vec::new())
    }

    /// If an input has a column or an array for each of several splits, an input for each of them.
    pub fn split_parts(&mut self, input: &Input) -> Result<Option<Vec<Input>>> {
        let names: Vec<String> = match (&*self.open(&input.path, Role::Split)?, &input.key) {
            (File::Table(table), None) => {
                table.columns().iter().map(|&column| table.name(column)).collect()
            }
            (File::Table(table), Some(key)) => table
                .select(key)
                .unwrap_or_default()
                .iter()
                .map(|&column| table.name(column))
                .collect(),
            (File::Bundle(bundle), None) => {
                bundle.entries.iter().map(|entry| entry.key.clone()).collect()
            }
            (File::Bundle(_), Some(key)) => key.split(',').map(String::from).collect(),
        };
        let part = |name: &String| {
            Some(Input {
                split: Some(split_in_name(name)?),
                path: input.path.clone(),
                key: Some(name.clone()),
            })
        };
        let parts: Vec<_> = names.iter().filter_map(part).collect();
        let is_each_once = parts
            .iter()
            .all(|part| parts.iter().filter(|other| other.split == part.split).count() == 1);
        let has_split_column = !Role::Split.among(names.iter().map(String::as_str)).is_empty();
        Ok((parts.len() > 1 && is_each_once && !has_split_column).then_some(parts))
    }

    /// Names come only from the files of what they name, and maps, groups and texts only from the features'.
    fn hosts(&self, role: Role) -> Vec<&'a [Input]> {
        let Request { features, labels, concepts, class_concepts, .. } = self.request;
        match role {
            Role::Maps | Role::FeatureNames | Role::Groups | Role::Texts => vec![features],
            Role::Labels => vec![features, concepts],
            Role::ClassNames if !labels.is_empty() => vec![labels],
            Role::ConceptNames if !concepts.is_empty() => vec![concepts],
            Role::ConceptNames if class_concepts.is_some() => vec![class_concepts.as_slice()],
            _ => vec![labels, concepts, features],
        }
    }

    /// The key under which a file holds the role, unless a flag gives that key another use.
    pub fn key_for(&mut self, role: Role, host: &Input) -> Result<Option<String>> {
        let key = match &*self.open(&host.path, role)? {
            // Elsewhere, an array called `groups` could be anything.
            File::Bundle(bundle) if matches!(role, Role::Groups | Role::Texts) => {
                let key = role.names()[0];
                let is_there = bundle.entries.iter().any(|entry| entry.key == key);
                let is_own = bundle.is_feature_file && is_there;
                let offered = keys::beside(bundle, host.key.as_deref(), Role::Groups);
                if let Some(entry) = offered.first().filter(|_| role == Role::Groups && !is_own) {
                    self.notes.push(columns::offer_groups(&host.path, &entry.key));
                }
                is_own.then(|| key.into())
            }
            File::Bundle(bundle) => keys::beside(bundle, host.key.as_deref(), role)
                .first()
                .map(|entry| entry.key.clone()),
            File::Table(table) if matches!(role, Role::Labels | Role::Split) => {
                let claimed = columns::claimed(table, &host.path, self.request);
                let free =
                    table.columns_for(role).into_iter().find(|column| !claimed.contains(column));
                free.map(|column| table.name(column))
            }
            File::Table(table) if role == Role::Concepts && table.is_typed() => {
                table.list_column_for(role).map(|column| table.name(column))
            }
            File::Table(_) => None,
        };
        Ok(key.filter(|key| !self.request.keys_given(&host.path).any(|given| given == key)))
    }

    fn open(&mut self, path: &Path, role: Role) -> Result<Rc<File>> {
        if let Some(file) = self.files.get(path) {
            return Ok(file.clone());
        }
        let open = || {
            let bytes = Bytes::new(container::map(path)?);
            anyhow::Ok(match formats::open(path, bytes.clone(), self.scratch)? {
                Opened::Bundle(bundle) => File::Bundle(bundle),
                Opened::Columns(columns) => File::Table(Table::from_columns(columns)?),
                Opened::Text => File::Table(self.open_text(bytes, path, role)?),
            })
        };
        let file = Rc::new(open().with_context(|| format!("cannot read {}", path.display()))?);
        let notes = match &*file {
            File::Bundle(bundle) => bundle.notes.clone(),
            File::Table(table) => Vec::from_iter(table.title_note()),
        };
        self.notes.extend(notes.iter().map(|note| format!("{}: {note}", path.display())));
        self.files.insert(path.into(), file.clone());
        Ok(file)
    }

    /// What the flags ask of a table helps to find its header.
    fn open_text(&self, bytes: Bytes, path: &Path, role: Role) -> Result<Table> {
        let Request { groups, texts, split, .. } = self.request;
        let gives = |inputs: &[Input]| inputs.iter().any(|input| input.path == path);
        let keys = self.request.keys_given(path);
        let parts =
            keys.flat_map(|key| key.split(',').flat_map(|part| part.split("..")).chain([key]));
        let roles =
            [(Role::Groups, groups), (Role::Texts, texts)].into_iter().filter(|role| gives(role.1));
        let usual = roles.flat_map(|role| role.0.names().iter().copied());
        let conventions = Conventions::of(self.request);
        let has_key = self.request.keys_given(path).next().is_some();
        let hints = Hints {
            is_list: role.is_names() || (role == Role::Texts && !has_key),
            may_list_splits: gives(split),
            headings: parts
                .chain(usual)
                .map(normalise)
                .filter(|name| name.contains(char::is_alphabetic))
                .collect(),
            is_missing: Some(&|cell| conventions.is_missing(cell)),
        };
        Table::from_text(bytes, &hints)
    }
}
