//! Picks the columns that a role needs from a table.

use super::cells::Kind;
use super::conventions::Conventions;
use super::keys::{self, KeyKind, SharedHeadings};
use super::request::{Input, Request};
use super::role::{Role, names_remarks, normalise};
use super::source::RowSource;
use super::table::{NumberRules, Table};
use super::values::Values;
use crate::data::names_a_table;
use crate::error::usage;
use crate::task::TaskName;
use anyhow::Result;
use std::path::Path;

/// The columns of a table that flags pick, and that therefore have no other use.
pub fn claimed(table: &Table, file: &Input, request: &Request) -> Vec<usize> {
    let by_key = request.keys_given(file).flat_map(|key| table.select(key).unwrap_or_default());
    let by_name = [(Role::Groups, &request.groups), (Role::Texts, &request.texts)]
        .into_iter()
        .filter_map(|(role, inputs)| {
            inputs.iter().find(|input| input.is_in(file) && input.key.is_none())?;
            usual_column(table, role)
        });
    by_key.chain(by_name).collect()
}

/// The column that groups or texts come from if no key picks one.
fn usual_column(table: &Table, role: Role) -> Option<usize> {
    let only_identifier = || match identifiers(table)[..] {
        [only] if role == Role::Groups => Some(only),
        _ => None,
    };
    table.columns_for(role).first().copied().or_else(only_identifier)
}

/// Columns such as `patient_id`, other than those of the rows' own ids and labels.
fn identifiers(table: &Table) -> Vec<usize> {
    let ids = table.columns_for(Role::Ids);
    let is_other_id = |column| !ids.is_empty() && table.has_codes(column);
    let others = [&ids[..], &table.columns_for(Role::Labels)].concat();
    let mut columns = table.columns();
    columns.retain(|&at| table.is_identifier(at) && !others.contains(&at) && !is_other_id(at));
    columns
}

pub fn offer_groups(input: &Input, key: &str) -> String {
    let file = input.file();
    format!(
        "{file}: if rows with the same {key} belong together, say --groups {file}:{key}, so that no split divides them"
    )
}

/// One flag's use of one table.
pub struct Picker<'a> {
    pub table: &'a Table,
    pub input: &'a Input,
    pub role: Role,
    pub request: &'a Request,
    pub shared: &'a SharedHeadings,
    pub notes: &'a mut Vec<String>,
    /// The role that has taken the table's spare columns, if one has.
    pub spare_taken_by: &'a mut Option<Role>,
}

impl Picker<'_> {
    /// Temporary files go in `scratch`.
    pub fn read(mut self, scratch: &Path) -> Result<RowSource> {
        let Self { table, input, role, request, shared, .. } = self;
        let mut key_columns = match role.is_names() {
            true => Vec::from_iter(number_column(table).map(|column| (column, KeyKind::Id))),
            false => keys::key_columns(table, role, shared, request.features.len() == 1),
        };
        // Where two tables share several columns of numbers, some will be measurements.
        let is_measured = |column: usize| {
            let is_shared = shared.kind_of(table.heading(column)).is_some();
            let is_id = table.columns_for(Role::Ids).contains(&column);
            role == Role::Features
                && shared.ids.len() > 1
                && is_shared
                && !is_id
                && table.is_numeric(column)
        };
        let ids = key_columns.iter().filter(|key| key.1 <= KeyKind::Index && !is_measured(key.0));
        let mut id_columns = Vec::from_iter(ids.map(|key| key.0));
        id_columns.extend(table.columns().into_iter().filter(|&at| table.is_named_index(at)));
        // Columns that name the rows only together are no features, concepts or targets either.
        let parts = key_columns.iter().filter(|key| key.1 == KeyKind::Shared).map(|key| key.0);
        let parts =
            Vec::from_iter(parts.filter(|&at| !table.has_fractions(at) && !table.is_binary(at)));
        let has_id = key_columns.iter().any(|key| key.1 == KeyKind::Id);
        let may_be_measured = role == Role::Features
            && parts.iter().all(|&at| table.is_numeric(at) && !table.is_identifier(at));
        if !may_be_measured && !has_id && table.tell_rows_apart(&parts) {
            id_columns.extend(parts);
        }
        let columns = match &input.key {
            Some(key) => table.select(key)?,
            None => self.default_columns(&id_columns)?,
        };
        self.note_identifiers(&columns, &id_columns);
        if role == Role::Features {
            self.note_other_uses(&columns, &key_columns)?;
        }
        // A row's key can be a feature, its group or its text as well, but not what is to be learnt.
        key_columns.retain(|(column, _)| {
            !columns.contains(column) || matches!(role, Role::Features | Role::Groups | Role::Texts)
        });

        let conventions = Conventions::of(request);
        let is_missing = |cell: &str| conventions.is_missing(cell);
        let is_table = role == Role::Features && self.make_a_table(&columns);
        let rules = NumberRules {
            allows_words: role == Role::Concepts || is_table,
            is_table,
            words: if is_table { &request.words } else { &[] },
            is_missing: (role != Role::Features).then_some(&is_missing),
            scratch,
        };
        let (values, lines) = match (role, &columns[..]) {
            (Role::Features | Role::Concepts, _) | (Role::Labels, [_, _, ..]) => {
                table.matrix(&columns, &rules)?
            }
            (_, [_]) => {
                table.values(&columns).map(|(mut values, lines)| (values.remove(0), lines))?
            }
            _ => usage!("it takes one column"),
        };
        let mut source = RowSource { lines, ..RowSource::new(input.to_string(), values) };
        source.keys = keys::read(table, &key_columns)?;
        // The numbers in a column of lists have no names.
        if source.values.columns() == columns.len() {
            source.column_names = columns.iter().map(|&column| table.name(column)).collect();
            let are_names = source.column_names.iter().any(|name| name.parse::<usize>().is_err());
            source.headings = are_names.then(|| source.column_names.clone());
        }
        source.columns_are_guessed =
            input.key.is_none() && (columns.len() > 1 || table.is_identifier(columns[0]));
        source.class_names = table.class_names(columns[0]).filter(|_| columns.len() == 1);
        if let (Role::Concepts, Some(names)) = (role, &source.class_names) {
            let name = |row| {
                source.values.text(row).parse().ok().and_then(|class: usize| names.get(class))
            };
            source.values = Values::Texts(
                (0..source.rows()).map(|row| name(row).map_or("NaN", String::as_str)).collect(),
            );
        }
        source.headerless = !table.has_header();
        Ok(source)
    }

    fn default_columns(&mut self, ids: &[usize]) -> Result<Vec<usize>> {
        let Self { table, input, role, .. } = *self;
        let named = table.columns_for(role);
        let (columns, is_matrix) = match role {
            _ if table.columns().len() == 1 => (table.columns(), false),
            Role::Ids => (ids.iter().take(1).copied().collect(), false),
            Role::ClassNames | Role::ConceptNames => (name_columns(table), false),
            Role::Labels | Role::Split if !named.is_empty() => (
                if role.is_called(table.heading(named[0])) { vec![named[0]] } else { named },
                false,
            ),
            Role::Groups | Role::Texts if usual_column(table, role).is_some() => {
                (Vec::from_iter(usual_column(table, role)), false)
            }
            Role::Concepts if table.is_typed() && table.list_column_for(role).is_some() => {
                (Vec::from_iter(table.list_column_for(role)), false)
            }
            Role::Labels => self.label_columns(ids)?,
            Role::Features | Role::Concepts => (self.measured_columns(ids)?, true),
            _ => match self.spare_columns(ids)? {
                spare if spare.len() == 1 => (spare, false),
                // A table of one split's rows lists them by their ids.
                _ if role == Role::Split && input.named_split().is_some() => {
                    (ids.iter().take(1).copied().collect(), false)
                }
                spare => (spare, false),
            },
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
    fn spare_columns(&mut self, ids: &[usize]) -> Result<Vec<usize>> {
        let Self { table, input, role, request, .. } = *self;
        if let Some(other) = self.spare_taken_by.replace(role).filter(|&other| other != role) {
            usage!("{other} takes the same columns: pick each one's with {input}:FIRST..LAST");
        }
        let used = [ids, &claimed(table, input, request)].concat();
        let reserved = [table.columns_for(Role::Labels), table.columns_for(Role::Split)].concat();
        let mut spare = table.columns();
        spare.retain(|column| !used.contains(column) && !reserved.contains(column));
        Ok(spare)
    }

    /// The labels of a table in which no heading is a usual one, and whether they are a matrix.
    fn label_columns(&mut self, ids: &[usize]) -> Result<(Vec<usize>, bool)> {
        let (table, mut spare) = (self.table, self.spare_columns(ids)?);
        let are_targets = spare.iter().all(|&column| table.is_binary(column));
        let are_scores = matches!(self.request.task, TaskName::Single | TaskName::Multi)
            && spare.iter().all(|&column| table.is_numeric(column));
        let y = spare.iter().find(|&&column| normalise(table.heading(column)) == "y");
        if let Some(&y) = y.filter(|_| spare.len() > 1 && !are_targets && !are_scores) {
            self.notes.push(format!("{}: the labels are taken from the column y", self.input));
            return Ok((vec![y], false));
        }
        let is_aside = |&column: &usize| {
            let is_remark = names_remarks(table.heading(column)) && table.is_prose(column);
            is_remark || (table.is_identifier(column) && !table.is_binary(column))
        };
        let aside: Vec<_> = spare.iter().copied().filter(is_aside).collect();
        if !aside.is_empty() && aside.len() < spare.len() {
            spare.retain(|column| !aside.contains(column));
            self.notes.push(format!(
                "{}: these columns are not used for --labels: {}",
                self.input,
                table.names(&aside)
            ));
        }
        let is_matrix = spare.iter().all(|&column| table.is_numeric(column));
        Ok((spare, is_matrix))
    }

    /// The features or the concepts among the spare columns.
    fn measured_columns(&mut self, ids: &[usize]) -> Result<Vec<usize>> {
        let Self { table, input, role, request, .. } = *self;
        let mut columns = self.spare_columns(ids)?;
        // Numbers that turn out to be a key could have been meant as a feature.
        let plain_ids = [table.columns_for(Role::Ids), keys::index_columns(table)].concat();
        let is_unused = |&column: &usize| {
            !ids.contains(&column) || (table.is_numeric(column) && !plain_ids.contains(&column))
        };
        columns.retain(|&column| {
            let is_identifier =
                table.is_identifier(column) && (role == Role::Features || !table.is_binary(column));
            let is_embedding =
                role == Role::Concepts && table.list_column_for(Role::Features) == Some(column);
            !is_identifier && !is_embedding
        });
        // A list of concept names is written for the columns of numbers, where there are any.
        let has_numbers = columns.iter().any(|&column| table.is_numeric(column));
        let (prose, others): (Vec<_>, Vec<_>) = columns.iter().partition(|&&at| table.is_prose(at));
        if role == Role::Features
            && table.has_header()
            && (others.is_empty() || self.make_a_table(&others))
        {
            columns.retain(|&column| !prose.contains(&column) || self.may_describe_rows(column));
        } else if role == Role::Features || (request.concept_names.is_some() && has_numbers) {
            columns = others;
        }
        // A column of embeddings is the features by itself: what stands beside it is not.
        let vectors: Vec<_> =
            columns.iter().copied().filter(|&column| table.is_vectors(column)).collect();
        if role == Role::Features && !vectors.is_empty() {
            let named = table.list_column_for(role).filter(|column| vectors.contains(column));
            columns = Vec::from_iter(named.or((vectors.len() == 1).then_some(vectors[0])));
        }
        let claimed = claimed(table, input, request);
        let mut left_out = table.columns();
        left_out.retain(|column| {
            is_unused(column) && !claimed.contains(column) && !columns.contains(column)
        });
        if !left_out.is_empty() {
            self.notes.push(format!(
                "{input}: these columns are not used for {role}: {}",
                table.names(&left_out)
            ));
        }
        Ok(columns)
    }

    /// Whether the columns have names of their own, and are not the parts of an embedding.
    fn make_a_table(&self, columns: &[usize]) -> bool {
        let names = Vec::from_iter(columns.iter().map(|&column| self.table.name(column)));
        let is_embedding = matches!(columns, &[only] if self.table.is_vectors(only));
        names.iter().any(|name| name.parse::<usize>().is_err())
            && names_a_table(&names)
            && !is_embedding
    }

    /// Whether a column of words could be a feature, and has no other likely use.
    fn may_describe_rows(&self, column: usize) -> bool {
        let (heading, uses) =
            (self.table.heading(column), [Role::Groups, Role::Texts, Role::Concepts]);
        self.table.kind(column) == Kind::Text
            && !names_remarks(heading)
            && self.shared.kind_of(heading).is_none()
            && uses.iter().all(|role| role.among([heading]).is_empty())
    }

    /// A range of columns can take in one that is there for something else.
    fn note_other_uses(&mut self, picked: &[usize], keys: &[(usize, KeyKind)]) -> Result<()> {
        let Self { table, input, request, .. } = *self;
        let Request { labels, split, concepts, groups, .. } = request;
        let flags = [
            (Role::Labels, labels),
            (Role::Split, split),
            (Role::Concepts, concepts),
            (Role::Groups, groups),
        ];
        for (role, inputs) in flags {
            let is_secret = matches!(role, Role::Labels | Role::Split);
            let own = inputs.iter().find(|other| other.is_in(input));
            let mut columns = match own.map(|own| &own.key) {
                Some(Some(key)) => table.select(key).unwrap_or_default(),
                Some(None) => table.columns_for(role),
                None if role == Role::Split => table.columns_for(role),
                None => Vec::new(),
            };
            columns.retain(|column| picked.contains(column));
            let names = table.names(&columns);
            if is_secret && own.is_some() && columns.iter().any(|&at| !table.is_numeric(at)) {
                usage!("it takes in {names}, which {role} gives: pick the other columns");
            } else if !columns.is_empty() {
                self.notes.push(format!(
                    "{input}: these are features, though they are for {role}: {names}"
                ));
            }
        }
        let is_key = |&(column, kind): &(usize, KeyKind)| {
            let may_join =
                kind == KeyKind::Shared && !table.has_fractions(column) && !table.is_binary(column);
            (picked.contains(&column)
                && (may_join || kind == KeyKind::Id)
                && !table.is_identifier(column))
            .then_some(column)
        };
        let keys = table.names(&Vec::from_iter(keys.iter().filter_map(is_key)));
        if !keys.is_empty() {
            self.notes.push(format!(
                "{input}: these are features, though they may name the rows: {keys}"
            ));
        }
        Ok(())
    }

    /// Offers `--groups` for a column such as `patient_id`, and speaks up if it is a feature.
    fn note_identifiers(&mut self, picked: &[usize], ids: &[usize]) {
        let Self { table, input, role, request, .. } = *self;
        let file = input.file();
        for column in table.columns().into_iter().filter(|&column| table.is_identifier(column)) {
            let name = table.name(column);
            let is_grouping = if ids.contains(&column) {
                table.columns_for(Role::Groups).contains(&column)
            } else {
                identifiers(table).contains(&column) || table.repeats(column)
            };
            let note = if role == Role::Features && picked.contains(&column) {
                format!(
                    "{file}: {name} is a feature, though it looks like an identifier, which a model can learn by heart"
                )
            } else if request.groups.is_empty()
                && is_grouping
                && !picked.contains(&column)
                && !role.is_names()
                && !table.columns_for(Role::Labels).contains(&column)
            {
                offer_groups(input, &name)
            } else {
                continue;
            };
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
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
fn number_column(table: &Table) -> Option<usize> {
    table.columns().into_iter().find(|&column| table.is_numeric(column))
}
