//! Opens each input once, and picks from it the array or the columns that a role needs.

use super::array::{Bytes, Values};
use super::formats::{self, Bundle, Entry};
use super::list;
use super::request::{Input, Request};
use super::role::{Role, normalise};
use super::source::Source;
use super::table::Table;
use crate::data::container;
use crate::error::usage;
use anyhow::{Context, Result};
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
    scratch: &'a Path,
    files: HashMap<PathBuf, Rc<File>>,
    /// The tables whose unnamed columns a role has taken.
    taken: HashMap<PathBuf, Role>,
    /// What was assumed or left out, for the user to check.
    pub notes: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(request: &'a Request, scratch: &'a Path) -> Self {
        Self { request, scratch, files: HashMap::new(), taken: HashMap::new(), notes: Vec::new() }
    }

    /// Reads the inputs of a flag.
    pub fn read(&mut self, role: Role, inputs: &[Input]) -> Result<Vec<Source>> {
        let read_one = |input: &Input| {
            let source = match &*self.open(&input.path, role)? {
                File::Table(table) => self.read_table(table, input, role),
                File::Bundle(bundle) => read_bundle(bundle, input, role),
            };
            let mut source = source.with_context(|| format!("cannot use {input} for {role}"))?;
            source.split = if inputs.len() > 1 { input.named_split() } else { input.split };
            Ok(source)
        };
        inputs.iter().map(read_one).collect()
    }

    /// Reads the inputs of a flag or, if it was not given, what the files of another flag hold
    /// under the role's name.
    pub fn read_or_find(&mut self, role: Role, given: &[Input]) -> Result<Vec<Source>> {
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

    /// Names come only from the files of what they name, and maps only from the features'.
    fn hosts(&self, role: Role) -> Vec<&'a [Input]> {
        let Request { features, labels, concepts, class_concepts, .. } = self.request;
        match role {
            Role::Maps => vec![features],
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
            File::Bundle(bundle) => {
                beside(bundle, host.key.as_deref(), role).first().map(|entry| entry.key.clone())
            }
            File::Table(table) if matches!(role, Role::Labels | Role::Split) => {
                let claimed = self.claimed(table, &host.path);
                let free =
                    table.columns_for(role).into_iter().find(|column| !claimed.contains(column));
                free.map(|column| table.name(column))
            }
            File::Table(_) => None,
        };
        Ok(key.filter(|key| !self.keys_given(&host.path).any(|given| given == key)))
    }

    fn open(&mut self, path: &Path, role: Role) -> Result<Rc<File>> {
        if let Some(file) = self.files.get(path) {
            return Ok(file.clone());
        }
        let open = || {
            let bytes = Bytes::new(container::map(path)?);
            anyhow::Ok(match formats::open(path, bytes.clone(), self.scratch)? {
                Some(bundle) => File::Bundle(bundle),
                None => File::Table(Table::open(bytes, role.is_names())?),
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

    fn keys_given(&self, path: &Path) -> impl Iterator<Item = &str> {
        self.request
            .inputs()
            .filter(move |input| input.path == path)
            .filter_map(|input| input.key.as_deref())
    }

    /// The columns that flags pick by name.
    fn claimed(&self, table: &Table, path: &Path) -> Vec<usize> {
        self.keys_given(path).flat_map(|key| table.select(key).unwrap_or_default()).collect()
    }

    fn read_table(&mut self, table: &Table, input: &Input, role: Role) -> Result<Source> {
        let mut id_columns =
            if role.is_names() { number_column(table) } else { table.id_columns(role) };
        let columns = match &input.key {
            Some(key) => table.select(key)?,
            None => self.default_columns(table, input, role, &id_columns)?,
        };
        id_columns.retain(|column| !columns.contains(column));
        let (values, lines) = match (role, &columns[..]) {
            (Role::Features | Role::Concepts, _) | (Role::Labels, [_, _, ..]) => table
                .numbers(&columns, self.scratch)
                .map(|(array, lines)| (Values::Numbers(array), lines))?,
            (_, &[column]) => {
                table.texts(column).map(|(texts, lines)| (Values::Texts(texts), lines))?
            }
            _ => usage!("it takes one column"),
        };

        let mut source = Source::new(input.to_string(), values);
        for column in id_columns {
            let (ids, _) = table.texts(column)?;
            // An index that only counts the rows identifies nothing.
            let counts_from =
                |first: usize| ids.iter().zip(first..).all(|(id, row)| id.parse() == Ok(row));
            if table.index_column() != Some(column) || !(counts_from(0) || counts_from(1)) {
                source.ids.push(ids);
            }
        }
        let headings: Vec<_> = columns.iter().map(|&column| table.name(column)).collect();
        let are_names =
            table.has_header() && headings.iter().any(|heading| heading.parse::<usize>().is_err());
        source.headings = are_names.then_some(headings);
        source.headerless = !table.has_header();
        source.lines = Some(lines);
        Ok(source)
    }

    fn default_columns(
        &mut self,
        table: &Table,
        input: &Input,
        role: Role,
        ids: &[usize],
    ) -> Result<Vec<usize>> {
        let named = table.columns_for(role);
        let (columns, is_matrix) = match role {
            _ if table.columns().len() == 1 => (table.columns(), false),
            Role::Ids => (ids.iter().take(1).copied().collect(), false),
            Role::ClassNames | Role::ConceptNames => (name_columns(table), false),
            Role::Labels | Role::Split if !named.is_empty() => (
                if role.is_called(table.heading(named[0])) { vec![named[0]] } else { named },
                false,
            ),
            _ => {
                let spare = self.spare_columns(table, input, role, ids)?;
                let are_targets =
                    role == Role::Labels && spare.iter().all(|&column| table.is_numeric(column));
                (spare, are_targets || matches!(role, Role::Features | Role::Concepts))
            }
        };
        if columns.is_empty() || (columns.len() > 1 && !is_matrix) {
            usage!(
                "it has the columns {}: pick one with {role} {input}:COLUMN",
                table.names(&table.columns())
            );
        }
        Ok(columns)
    }

    /// The columns that have no other use.
    fn spare_columns(
        &mut self,
        table: &Table,
        input: &Input,
        role: Role,
        ids: &[usize],
    ) -> Result<Vec<usize>> {
        if let Some(other) =
            self.taken.insert(input.path.clone(), role).filter(|&other| other != role)
        {
            usage!("{other} takes the same columns: pick each one's with {input}:FIRST..LAST");
        }
        let used =
            [ids, &self.claimed(table, &input.path), table.index_column().as_slice()].concat();
        let reserved = [table.columns_for(Role::Labels), table.columns_for(Role::Split)].concat();
        let needs_numbers = matches!(role, Role::Features | Role::Concepts);
        let free = table.columns().into_iter().filter(|column| !used.contains(column));
        let (left_out, spare): (Vec<_>, Vec<_>) = free.partition(|&column| {
            reserved.contains(&column) || (needs_numbers && table.is_prose(column))
        });
        if needs_numbers && !left_out.is_empty() {
            self.notes.push(format!(
                "{input}: these columns are not used for {role}: {}",
                table.names(&left_out)
            ));
        }
        Ok(spare)
    }
}

/// In a table of names, the columns that might hold them.
fn name_columns(table: &Table) -> Vec<usize> {
    let texts: Vec<_> =
        table.columns().into_iter().filter(|&column| !table.is_numeric(column)).collect();
    let is_name = |&column: &usize| normalise(table.heading(column)).contains("name");
    texts.iter().copied().find(is_name).map_or(texts, |name| vec![name])
}

/// In a table of names, the column that numbers them.
fn number_column(table: &Table) -> Vec<usize> {
    table.columns().into_iter().filter(|&column| table.is_numeric(column)).take(1).collect()
}

/// The entries that name the role, in the same dict as `key`.
fn beside<'b>(bundle: &'b Bundle, key: Option<&str>, role: Role) -> Vec<&'b Entry> {
    let dict = key.and_then(|key| key.rfind('.').map(|dot| &key[..=dot])).unwrap_or("");
    let keys = bundle.entries.iter().map(|entry| entry.key.strip_prefix(dict).unwrap_or(""));
    role.among(keys).into_iter().map(|index| &bundle.entries[index]).collect()
}

fn pick<'b>(bundle: &'b Bundle, input: &Input, role: Role) -> Result<&'b Entry> {
    let with_key = |key: &str| {
        let exact = bundle.entries.iter().find(|entry| entry.key == key);
        exact.or_else(|| bundle.entries.iter().find(|entry| entry.key.eq_ignore_ascii_case(key)))
    };
    let ids = beside(bundle, None, Role::Ids);
    let others: Vec<_> =
        bundle.entries.iter().filter(|entry| !ids.iter().any(|id| id.key == entry.key)).collect();
    let found = match (&input.key, &others[..]) {
        (Some(key), _) => with_key(key),
        (None, others) => (beside(bundle, None, role).first().copied())
            .or_else(|| role.letter().and_then(with_key))
            .or(if let [only] = others { Some(only) } else { None }),
    };
    let keys = list(bundle.entries.iter().map(|entry| entry.key.clone()));
    match found {
        Some(entry) => Ok(entry),
        None if keys.is_empty() => usage!("it holds one array, with no key"),
        None => usage!("it holds {keys}: pick one with {role} {}:KEY", input.path.display()),
    }
}

fn read_bundle(bundle: &Bundle, input: &Input, role: Role) -> Result<Source> {
    let entry = pick(bundle, input, role)?;
    let values = match (entry.load)()? {
        Values::Numbers(array) if role != Role::Maps => Values::Numbers(array.into_matrix()?),
        values => values,
    };
    let key = Some(entry.key.clone()).filter(|key| !key.is_empty());
    let mut source = Source::new(Input { key, ..input.clone() }.to_string(), values);
    for ids in beside(bundle, Some(&entry.key), Role::Ids) {
        // An entry called `image` may hold pixels, and one of another length is not about these rows.
        let ids = (ids.load)().and_then(Values::into_texts).ok();
        source.ids.extend(ids.filter(|ids| ids.len() == source.values.rows()));
    }
    source.unordered = bundle.unordered && !source.ids.is_empty();
    source.metadata = bundle.metadata.clone();
    Ok(source)
}
