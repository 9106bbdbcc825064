//! Reads each part of the feature file from the inputs, and lines it up with the features.

use super::cells::{self, Kind};
use super::concepts::{self, Concepts};
use super::conventions::Conventions;
use super::features::Features;
use super::join::Rows;
use super::joined::Joined;
use super::keys::{Key, KeyKind};
use super::labels::{self, ParsedLabels};
use super::names::Names;
use super::reader::Reader;
use super::request::{Input, JoinBy, Request};
use super::role::{Role, names_an_identifier};
use super::source::{RowSource, common_headings};
use super::texts::Texts;
use super::values::Values;
use super::words::Encoder;
use super::write::{Draft, Output};
use super::{groups, split, split_lists, totals};
use crate::data::container::Header;
use crate::data::{
    CONCEPT_SCALES, CONCEPTS_LABELLED_BY, FEATURE_WORDS, MAX_ROWS, MAX_WIDTH, Split, VERSION_KEY,
    names_a_table,
};
use crate::error::usage;
use crate::task::TaskName;
use anyhow::{Result, ensure};
use std::path::Path;

/// Everything that is to be written, and the notes on it. Temporary files go in `scratch`.
pub fn draft(request: &Request, scratch: &Path) -> Result<(Draft, Vec<String>)> {
    let mut reader = Reader::new(request, scratch);
    reader.find_shared_headings()?;
    let (mut rows, mut features) = read_features(request, &mut reader)?;
    rows.flag = if request.made_from_texts { Some(JoinBy::Position) } else { request.join };
    let mut packer = Packer { request, reader, rows };
    if !request.ids.is_empty() {
        let ids = packer.reader.read(Role::Ids, &request.ids)?;
        packer.rows.set_ids(ids)?;
    }
    let texts = packer.column(Role::Texts, &request.texts)?;
    // Features are made from their texts, so the order of these is not in doubt.
    packer.rows.trust_borrowed_keys();
    packer.rows.flag = request.join;
    let label_rows = packer.label_rows()?;
    let words = Features { request, labels: label_rows.as_ref(), scratch }
        .encode(&mut features.sources, &mut packer.reader.notes)?;
    let width = features.sources[0].array()?.columns();
    ensure!(width <= MAX_WIDTH, "the features have {width} columns; the limit is {MAX_WIDTH}");
    totals::refuse(&features, &words, label_rows.as_ref(), &packer.rows)?;
    let (mut labels, unused_names) = packer.labels(label_rows.as_ref())?;
    let mut concepts = packer.concepts(labels.as_mut())?;
    let concept_names = packer.concept_names(concepts.as_mut())?;
    let groups = packer.groups()?;
    let splits = packer.splits(&features, label_rows.as_ref(), groups.as_deref())?;
    let maps = packer.join(Role::Maps, &[])?;
    let feature_names = packer.feature_names(&features)?;
    let Packer { reader, rows, .. } = packer;

    let mut header = Header::default();
    let mut metadata = std::mem::take(&mut features.sources[0].metadata);
    // What is said of the concepts goes with them, and they need not come from the features' file.
    metadata
        .retain(|key, _| ![CONCEPTS_LABELLED_BY, CONCEPT_SCALES, VERSION_KEY].contains(&&**key));
    let scales = concepts.as_ref().and_then(Concepts::stated_scales);
    metadata.extend(scales.map(|scales| (CONCEPT_SCALES.into(), scales)));
    if words.iter().any(Option::is_some) {
        metadata.insert(FEATURE_WORDS.into(), serde_json::to_string(&words)?);
    }
    let mut concept_sources = concepts.iter().flat_map(|concepts| &concepts.joined.sources);
    let labeller = concept_sources.find_map(|source| source.metadata.get(CONCEPTS_LABELLED_BY));
    metadata.extend(labeller.map(|model| (CONCEPTS_LABELLED_BY.into(), model.clone())));
    header.metadata = Some(metadata);
    let class_names = labels.as_ref().map_or(unused_names, ParsedLabels::names_to_write);
    header.set_list("class_names", class_names.as_deref());
    header.set_list("concept_names", concept_names.as_deref());
    header.set_list("feature_names", feature_names.as_deref());
    header.set_list("ids", rows.ids.as_ref().map(Texts::iter));
    header.set_list("texts", texts.as_ref().map(Texts::iter));
    let task = labels.as_ref().map_or(TaskName::Auto, |labels| labels.task);
    let is_table = feature_names.as_deref().is_some_and(names_a_table);
    let outputs = [
        Some(Output::floats("features", features, is_table)?),
        maps.map(|maps| Output::floats("maps", maps, false)).transpose()?,
        labels.filter(|labels| labels.count() > 0).map(|labels| Output::labels(labels.targets)),
        concepts.map(Output::concepts),
        splits.map(Output::split),
        groups.map(Output::groups),
    ];
    let draft = Draft {
        header,
        rows: rows.count(),
        task,
        outputs: outputs.into_iter().flatten().collect(),
    };
    Ok((draft, [reader.notes, rows.notes].concat()))
}

fn read_features(request: &Request, reader: &mut Reader) -> Result<(Rows, Joined)> {
    let sources = reader.read(Role::Features, &request.features)?;
    let rows = sources.iter().fold(0, |rows: usize, source| rows.saturating_add(source.rows()));
    ensure!(rows <= MAX_ROWS, "the features have {rows} rows; the limit is {MAX_ROWS}");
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

    fn names(&mut self, role: Role, given: &[Input]) -> Result<Option<Names>> {
        Names::from_sources(self.reader.read_or_find(role, given)?)
    }

    /// The names that the data's own files hold, and those that the flag gives. Where the flag is
    /// given, the files' own need not be readable.
    fn own_and_given_names(
        &mut self,
        role: Role,
        flag: &Option<Input>,
    ) -> Result<[Option<Names>; 2]> {
        let own = self.names(role, &[]);
        match flag {
            Some(_) => Ok([own.unwrap_or(None), self.names(role, flag.as_slice())?]),
            None => Ok([own?, None]),
        }
    }

    fn encode(&mut self, sources: &mut [RowSource], class_names: &[String]) -> Result<()> {
        if let [only] = sources {
            self.rows.adopt_header(only);
        }
        let conventions = Conventions::of(self.request);
        let encoder = Encoder {
            conventions: &conventions,
            class_names,
            concept_names: &[],
            scratch: self.reader.scratch,
        };
        encoder.encode(sources, &mut self.reader.notes)
    }

    fn label_rows(&mut self) -> Result<Option<Joined>> {
        let mut sources = self.reader.read_or_find(Role::Labels, &self.request.labels)?;
        let is_matrix = |source: &RowSource| match (&source.values, self.request.task) {
            (Values::Columns(_), _) | (_, TaskName::Multi) => true,
            (Values::Texts(texts), TaskName::Single) => {
                texts.iter().any(|text| cells::kind(text) == Kind::Vector)
            }
            _ => false,
        };
        if sources.iter().any(is_matrix) {
            self.encode(&mut sources, &[])?;
        }
        if self.request.task == TaskName::Multi && labels::spell_class_lists(&mut sources) {
            self.encode(&mut sources, &[])?;
        }
        let joined = (!sources.is_empty()).then(|| self.rows.join(sources)).transpose()?;
        let missing = joined.as_ref().and_then(|joined| self.rows.missing(joined));
        self.rows
            .notes
            .extend(missing.map(|missing| format!("{missing}; their labels are unknown")));
        Ok(joined)
    }

    /// The labels or, if there are none, the names of the classes alone.
    fn labels(
        &mut self,
        joined: Option<&Joined>,
    ) -> Result<(Option<ParsedLabels>, Option<Vec<String>>)> {
        let [mut own, given] =
            self.own_and_given_names(Role::ClassNames, &self.request.class_names)?;
        let Some(joined) = joined else {
            return Ok((None, given.or(own).map(|names| names.names)));
        };
        let first = &joined.sources[0];
        if let Some(names) = &first.class_names {
            for other in &joined.sources {
                let agrees = other.class_names.as_ref().is_none_or(|others| others == names);
                ensure!(agrees, "{} and {} name their classes differently", first.name, other.name);
            }
            own = Some(Names::new(first.name.clone(), names.clone()));
        }
        Ok((
            Some(ParsedLabels::read(joined, own, given, self.request, &mut self.rows.notes)?),
            None,
        ))
    }

    fn concepts(&mut self, labels: Option<&mut ParsedLabels>) -> Result<Option<Concepts>> {
        let Request { concepts, class_concepts, .. } = self.request;
        let given = if class_concepts.is_some() { class_concepts.as_slice() } else { concepts };
        let mut sources = self.reader.read_or_find(Role::Concepts, given)?;
        if sources.is_empty() {
            return Ok(None);
        }
        let class_names = labels.as_ref().and_then(|labels| labels.names.as_deref());
        self.encode(&mut sources, class_names.unwrap_or_default())?;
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
        let missing = self.rows.missing(&joined).filter(|_| !joined.sources[0].has_blank_rows);
        self.rows
            .notes
            .extend(missing.map(|missing| format!("{missing}; their concepts are unknown")));
        let concepts = Concepts::new(joined, self.request)?;
        self.rows.notes.extend(concepts.note());
        Ok(Some(concepts))
    }

    /// In a table with a row for each class, a column of labels names the rows.
    fn with_class_column(
        &mut self,
        mut matrix: RowSource,
        input: Option<&Input>,
    ) -> Result<RowSource> {
        if let Some(input) = input.filter(|_| !matrix.column_names.is_empty())
            && let Some(key) = self.reader.key_for(Role::Labels, input)?
        {
            let column = Input { key: Some(key), ..input.clone() };
            let names = self.reader.read(Role::Labels, &[column])?.remove(0).values.to_texts()?;
            ensure!(
                names.len() == matrix.rows(),
                "{} and its labels differ in length",
                matrix.name
            );
            matrix.keys = vec![Key::new("", KeyKind::Id, names)];
        }
        Ok(matrix)
    }

    /// Also puts the concepts in the order of `--concept-names`, where it has their own names.
    fn concept_names(&mut self, concepts: Option<&mut Concepts>) -> Result<Option<Vec<String>>> {
        let flag = &self.request.concept_names;
        let headings = concepts.as_ref().and_then(|concepts| concepts.names.clone());
        if headings.is_some() && flag.is_none() {
            return Ok(headings);
        }
        let [own, given] = self.own_and_given_names(Role::ConceptNames, flag)?;
        let own = headings.or(own.map(|own| own.names));
        let (concepts, given) = match (concepts, given) {
            (Some(concepts), Some(given)) => (concepts, given),
            (_, given) => return Ok(given.map(|given| given.names).or(own)),
        };
        let count = concepts.order.len();
        let own = own.filter(|own| own.len() == count);
        let (order, names) =
            given.arrange(count, own.as_deref(), &concepts.joined.name(), &mut self.rows.notes)?;
        concepts.order = order;
        Ok(Some(names))
    }

    fn feature_names(&mut self, features: &Joined) -> Result<Option<Vec<String>>> {
        let width = features.sources[0].values.columns();
        let names = match common_headings(&features.sources)? {
            Some(headings) => Some(headings),
            None => {
                let names = self.names(Role::FeatureNames, &[])?.map(|names| names.names);
                // A table's identifiers were dealt with when its columns were picked.
                let identifiers = names.iter().flatten().filter(|name| names_an_identifier(name));
                self.rows.notes.extend(identifiers.take(3).map(|name| {
                    format!("the feature {name} looks like an identifier, which a model can learn by heart: take it out of the array, and give it as --groups")
                }));
                names
            }
        };
        Ok(names.filter(|names| names.len() == width))
    }

    /// A text for each row. What a feature file brings along unasked is left out if it does not fit.
    fn column(&mut self, role: Role, given: &[Input]) -> Result<Option<Texts>> {
        let read = |packer: &mut Self| {
            let Some(joined) = packer.join(role, given)? else { return Ok(None) };
            let missing = packer.rows.missing(&joined);
            match missing {
                Some(missing) if role == Role::Texts => packer.rows.notes.push(missing),
                Some(missing) if !joined.sources[0].has_blank_rows => anyhow::bail!(missing),
                _ => {}
            }
            joined.texts().map(Some)
        };
        read(self).or_else(|error| {
            ensure!(given.is_empty(), error);
            self.rows.notes.push(format!("the feature file's own {role} are left out: {error:#}"));
            Ok(None)
        })
    }

    fn groups(&mut self) -> Result<Option<Vec<i64>>> {
        let names = self.column(Role::Groups, &self.request.groups)?;
        Ok(names.map(|names| groups::numbers(&names, &mut self.rows.notes)))
    }

    /// --split comes first, then the names of the files, then a column that the files hold.
    fn splits(
        &mut self,
        features: &Joined,
        labels: Option<&Joined>,
        groups: Option<&[i64]>,
    ) -> Result<Option<Vec<Split>>> {
        let Request { split: given, split_codes, split_lists: kind, .. } = self.request;
        let by_file = split::from_files(features).or_else(|| split::from_files(labels?));
        if given.is_empty() && by_file.is_some() {
            return Ok(by_file);
        }
        let parts = if let [only] = &given[..] { self.reader.split_parts(only)? } else { None };
        let inputs = parts.as_ref().unwrap_or(given);
        let sources = self.reader.read_or_find(Role::Split, inputs)?;
        if sources.is_empty() {
            return split::require_none_named(features, &self.request.features).map(|()| None);
        }
        let named: Option<Vec<_>> = inputs.iter().map(Input::named_split).collect();
        match named.filter(|named| !named.is_empty()) {
            Some(named)
                if parts.is_some()
                    || kind.is_some()
                    || !split::are_columns(&sources, split_codes, &self.rows) =>
            {
                split_lists::from_lists(
                    named.into_iter().zip(sources).collect(),
                    *kind,
                    groups,
                    &mut self.rows,
                )
                .map(Some)
            }
            None if kind.is_some() => {
                usage!("say which split each list holds: --split train=FILE val=FILE test=FILE")
            }
            _ => {
                let column = self.rows.join(sources)?;
                split::from_column(&column, split_codes, &self.rows).map(Some)
            }
        }
    }
}
