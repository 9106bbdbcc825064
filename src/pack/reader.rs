//! Opens each input once, and finds the inputs of the roles that no flag gives.

use super::array::Bytes;
use super::cells::split_in_name;
use super::columns::{self, Picker};
use super::conventions::Conventions;
use super::entries;
use super::formats::{self, Bundle, Opened};
use super::keys::{self, SharedHeadings};
use super::messages::list;
use super::request::{Input, Request};
use super::role::{Role, normalise};
use super::source::RowSource;
use super::table::{Hints, Table};
use crate::data::MAX_ROWS;
use crate::error::usage;
use anyhow::{Context, Result, ensure};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

enum File {
    Table(Table),
    Bundle(Bundle),
}

impl File {
    /// The headings that could be those of keys, each with its place.
    fn headings(&self) -> Vec<(String, usize)> {
        let all: Vec<(&str, usize)> = match self {
            Self::Bundle(bundle) => {
                bundle.entries.iter().map(|entry| &*entry.key).zip(0..).collect()
            }
            Self::Table(table) => {
                let (mut columns, indexes) = (table.columns(), keys::index_columns(table));
                columns.retain(|&column| !indexes.contains(&column) && !table.is_vectors(column));
                columns.into_iter().map(|column| (table.heading(column), column)).collect()
            }
        };
        let possible = all.into_iter().filter(|(heading, _)| keys::may_be_shared(heading));
        possible.map(|(heading, place)| (normalise(heading), place)).collect()
    }

    fn names_rows(&self, place: usize) -> bool {
        let values = match self {
            Self::Table(table) if table.repeats(place) || table.has_fractions(place) => None,
            Self::Table(table) => table.texts(place),
            Self::Bundle(bundle) => bundle.entries[place].texts(),
        };
        values.is_some_and(|values| keys::name_rows(&values))
    }
}

pub struct Reader<'a> {
    request: &'a Request,
    /// Temporary files lie beside the output, because /tmp is often held in memory.
    pub scratch: &'a Path,
    files: HashMap<String, Rc<File>>,
    /// For each table, the role that has taken its spare columns.
    taken: HashMap<String, Option<Role>>,
    shared: SharedHeadings,
    /// What was assumed or left out, for the user to check.
    pub notes: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(request: &'a Request, scratch: &'a Path) -> Self {
        let (files, taken, shared, notes) = Default::default();
        Self { request, scratch, files, taken, shared, notes }
    }

    /// Looks for the columns that the files of different flags have in common.
    pub fn find_shared_headings(&mut self) -> Result<()> {
        /// Each is held in memory, and two tables may have all their columns in common.
        const MAX_SHARED: usize = 6;
        let Request { features, ids, labels, concepts, groups, split, texts, .. } = self.request;
        let roles = [Role::Features, Role::Ids, Role::Labels, Role::Concepts, Role::Groups];
        let flags = roles.into_iter().chain([Role::Split, Role::Texts]);
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        let mut holders: HashMap<String, Vec<(Role, Rc<File>, usize)>> = HashMap::new();
        for (role, inputs) in flags.zip([features, ids, labels, concepts, groups, split, texts]) {
            for input in inputs.iter().filter(|input| seen.insert(input.file())) {
                let file = self.open(input, role)?;
                for (heading, place) in file.headings() {
                    let found = holders.entry(heading.clone()).or_default();
                    order.extend(found.is_empty().then_some(heading));
                    found.push((role, file.clone(), place));
                }
            }
        }
        let given =
            Vec::from_iter(ids.iter().filter_map(|input| input.key.as_deref()).map(normalise));
        for heading in order {
            let (found, SharedHeadings { ids, others }) = (&holders[&heading], &mut self.shared);
            if given.contains(&heading) {
                ids.push(heading);
            } else if found.iter().any(|holder| holder.0 != found[0].0) {
                let is_id = ids.len() < MAX_SHARED
                    && found.iter().all(|(_, file, at)| file.names_rows(*at));
                if is_id { ids } else { others }.push(heading);
            }
        }
        self.shared.others.truncate(MAX_SHARED);
        Ok(())
    }

    /// Reads the inputs of a flag.
    pub fn read(&mut self, role: Role, inputs: &[Input]) -> Result<Vec<RowSource>> {
        let features = &self.request.features;
        let is_moved =
            |inputs| !Input::in_order(inputs).into_iter().is_sorted_by_key(std::ptr::from_ref);
        if role == Role::Features && is_moved(inputs) {
            let order = list(Input::in_order(inputs).into_iter().map(Input::to_string));
            self.notes.push(format!("the shards are taken in the order of their numbers: {order}"));
        }
        let is_loose =
            |input: &Input| input.named_split().is_none() && !input.is_shard_with(&inputs[0]);
        if role != Role::Features
            && inputs.len() == features.len()
            && inputs.iter().any(is_loose)
            && is_moved(features)
        {
            usage!(
                "shards go by their numbers, which the files of {role} lack: list both flags' files in that order"
            );
        }
        let read_one = |input: &Input| {
            let source = match &*self.open(input, role)? {
                File::Table(table) => {
                    let spare_taken_by = self.taken.entry(input.file()).or_default();
                    let (request, shared, notes) = (self.request, &self.shared, &mut self.notes);
                    Picker { table, input, role, request, shared, notes, spare_taken_by }
                        .read(self.scratch)
                }
                File::Bundle(bundle) => entries::read(bundle, input, role, &self.shared),
            };
            let mut source = source.with_context(|| format!("cannot use {input} for {role}"))?;
            let rows = source.rows();
            ensure!(rows <= MAX_ROWS, "{input} has {rows} rows; the limit is {MAX_ROWS}");
            source.split = if inputs.len() > 1 { input.named_split() } else { input.split };
            Ok(source)
        };
        Input::in_order(inputs).into_iter().map(read_one).collect()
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
                found.extend(key.map(|key| Input { split, key: Some(key), ..host.clone() }));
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
        let names: Vec<String> = match (&*self.open(input, Role::Split)?, &input.key) {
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
                key: Some(name.clone()),
                ..input.clone()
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
        let key = match &*self.open(host, role)? {
            // Elsewhere, an array called `groups` could be anything.
            File::Bundle(bundle) if matches!(role, Role::Groups | Role::Texts) => {
                let key = role.names()[0];
                let is_there = bundle.entries.iter().any(|entry| entry.key == key);
                let is_own = bundle.is_feature_file && is_there;
                let offered = entries::beside(bundle, host.key.as_deref(), Role::Groups);
                if let Some(entry) = offered.first().filter(|_| role == Role::Groups && !is_own) {
                    self.notes.push(columns::offer_groups(host, &entry.key));
                }
                is_own.then(|| key.into())
            }
            File::Bundle(bundle) => entries::beside(bundle, host.key.as_deref(), role)
                .first()
                .map(|entry| entry.key.clone()),
            File::Table(table) if matches!(role, Role::Labels | Role::Split) => {
                let claimed = columns::claimed(table, host, self.request);
                let free =
                    table.columns_for(role).into_iter().find(|column| !claimed.contains(column));
                free.map(|column| table.name(column))
            }
            File::Table(table) if role == Role::Concepts && table.is_typed() => {
                table.list_column_for(role).map(|column| table.name(column))
            }
            File::Table(_) => None,
        };
        Ok(key.filter(|key| !self.request.keys_given(host).any(|given| given == key)))
    }

    fn open(&mut self, input: &Input, role: Role) -> Result<Rc<File>> {
        let name = input.file();
        if let Some(file) = self.files.get(&name) {
            return Ok(file.clone());
        }
        // Under two names, one sheet would give its labels as features too.
        let names_sheet = |other: &Input| other.path == input.path && other.sheet.is_some();
        if input.sheet.is_none() && self.request.inputs().any(names_sheet) {
            usage!("another flag names a sheet of {name}, so {role} must too: write {name}:SHEET");
        }
        let open = || {
            anyhow::Ok(match formats::open(&input.path, input.sheet.as_deref(), self.scratch)? {
                Opened::Bundle(bundle) => File::Bundle(bundle),
                Opened::Columns(columns) => File::Table(Table::from_columns(columns)?),
                Opened::Text { bytes, separator } => {
                    File::Table(self.open_text(bytes, separator, input, role)?)
                }
            })
        };
        let file = Rc::new(open().with_context(|| format!("cannot read {name}"))?);
        let notes = match &*file {
            File::Bundle(bundle) => bundle.notes.clone(),
            File::Table(table) => Vec::from_iter(table.title_note()),
        };
        self.notes.extend(notes.iter().map(|note| format!("{name}: {note}")));
        self.files.insert(name, file.clone());
        Ok(file)
    }

    /// What the flags ask of a table helps to find its header.
    fn open_text(
        &self,
        bytes: Bytes,
        separator: Option<u8>,
        file: &Input,
        role: Role,
    ) -> Result<Table> {
        let Request { groups, texts, split, .. } = self.request;
        let gives = |inputs: &[Input]| inputs.iter().any(|input| input.is_in(file));
        let keys = self.request.keys_given(file);
        let parts =
            keys.flat_map(|key| key.split(',').flat_map(|part| part.split("..")).chain([key]));
        let roles =
            [(Role::Groups, groups), (Role::Texts, texts)].into_iter().filter(|role| gives(role.1));
        let usual = roles.flat_map(|role| role.0.names().iter().copied());
        let conventions = Conventions::of(self.request);
        let has_key = self.request.keys_given(file).next().is_some();
        let hints = Hints {
            separator,
            first_row: self.request.first_row,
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
