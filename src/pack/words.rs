//! Makes numbers of columns of text: a column of words becomes a group of concepts, of which one
//! is on in each row, and a column of tags becomes a concept for each tag.

use super::cells::{self, NumberReader, fold};
use super::column_kinds::{are_numbers, are_tags, are_vectors, vector_length};
use super::conventions::Conventions;
use super::messages::{list, quoted};
use super::role::names_remarks;
use super::source::{RowSource, common_headings};
use super::spellings::Spellings;
use super::texts::Texts;
use super::values::{BLANK, RowWriter, Values};
use crate::error::usage;
use anyhow::{Context, Result, bail};
use std::collections::HashMap;
use std::path::Path;

/// A column with more different words than this is free text, even if a key picks it.
const MAX_WORDS: usize = 2000;
/// The same for a column that is only taken because it is there.
pub const MAX_GUESSED_WORDS: usize = 50;

/// How one column becomes numbers.
enum Coding {
    Numbers,
    Vectors,
    Words { names: Vec<String>, places: HashMap<String, usize>, are_tags: bool },
    LeftOut,
}

pub struct Encoder<'a> {
    pub conventions: &'a Conventions,
    /// A column that only repeats these would give the class away, so it is not taken unasked.
    pub class_names: &'a [String],
    /// Those of a model. A column that is one of its groups gets all of that group's values.
    pub concept_names: &'a [String],
    /// The folder for temporary files.
    pub scratch: &'a Path,
}

impl Encoder<'_> {
    /// Leaves a matrix of numbers in each source. The files of one flag are judged together, so
    /// that a word that only one split has gets a column in all of them.
    pub fn encode(&self, sources: &mut [RowSource], notes: &mut Vec<String>) -> Result<()> {
        if sources.iter().all(|source| matches!(source.values, Values::Numbers(_))) {
            return Ok(());
        }
        drop_unshared_remarks(sources, notes);
        let headings = common_headings(sources)?;
        let tables: Vec<_> =
            sources.iter().map(|source| columns_of(&source.values)).collect::<Result<_>>()?;
        let name_of = |column: usize| {
            headings.as_ref().map_or(sources[0].column_name(column), |all| all[column].clone())
        };
        let old_names: Vec<_> = (0..tables[0].len()).map(name_of).collect();
        let coding_of = |(column, name): (usize, &String)| {
            let parts: Vec<_> = tables.iter().map(|table| &table[column]).collect();
            self.coding(&parts, name, &sources[0])
        };
        let codings: Vec<_> = old_names.iter().enumerate().map(coding_of).collect::<Result<_>>()?;
        notes.extend(describe(&codings, &old_names, &sources[0].name));
        if codings.iter().all(|coding| matches!(coding, Coding::LeftOut)) {
            usage!(
                "{0} has no column of numbers, or of words that repeat: pick columns with {0}:FIRST..LAST",
                sources[0].name
            );
        }

        let has_words = codings.iter().any(|coding| matches!(coding, Coding::Words { .. }));
        let names = new_names(&codings, &old_names, &tables[0], headings.is_some());
        for (source, table) in sources.iter_mut().zip(&tables) {
            source.values = self.matrix(source, table, &codings)?;
            source.headings = (headings.is_some() || has_words)
                .then(|| names.clone())
                .filter(|names| names.len() == source.values.columns());
            source.column_names = source.headings.clone().unwrap_or_default();
        }
        common_headings(sources).map(drop)
    }

    fn is_unknown_word(&self, cell: &str) -> bool {
        cells::is_blank_word(cell) || self.conventions.is_missing(cell)
    }

    fn coding(&self, parts: &[&Values], heading: &str, source: &RowSource) -> Result<Coding> {
        let texts = parts
            .iter()
            .map(|part| if let Values::Texts(texts) = part { Some(texts) } else { None });
        let Some(texts) = texts.collect::<Option<Vec<&Texts>>>() else {
            return Ok(Coding::Numbers);
        };
        let known = || {
            texts.iter().flat_map(|texts| texts.iter()).filter(|cell| !self.is_unknown_word(cell))
        };
        if are_vectors(known()) {
            return Ok(Coding::Vectors);
        }
        let group = self.concept_names.iter().filter_map(|name| name.split_once("::"));
        let group: Vec<_> = group.filter(|(group, _)| fold(group) == fold(heading)).collect();
        if group.is_empty() && are_numbers(known()) {
            return Ok(Coding::Numbers);
        }
        let mut counts: HashMap<&str, usize> = HashMap::new();
        known().for_each(|cell| *counts.entry(cell).or_default() += 1);
        let are_tags = are_tags(&counts);
        let (mut spellings, mut mentions) = (Spellings::default(), 0);
        for (cell, &count) in &counts {
            for word in words_in(cell, are_tags) {
                spellings.add(&word, count);
                mentions += count;
            }
        }
        group.iter().for_each(|(_, value)| spellings.add(value, mentions + 1));
        let mut names = spellings.names();
        if are_tags && names.iter().all(|name| cells::whole_number(name).is_some()) {
            names.sort_by_key(|name| cells::whole_number(name));
        }
        let is_marked_as_list = counts.keys().all(|cell| cells::is_list(cell));
        let are_classes = || {
            names.iter().all(|name| self.class_names.iter().any(|class| fold(class) == fold(name)))
        };
        let look_like_values =
            (2..=MAX_GUESSED_WORDS).contains(&names.len()) && 2 * names.len() <= mentions;
        if source.columns_are_guessed
            && !is_marked_as_list
            && (!look_like_values || names_remarks(heading) || are_classes())
        {
            return Ok(Coding::LeftOut);
        }
        let is_free_text =
            !are_tags && names.len() > 2 * MAX_GUESSED_WORDS && 2 * names.len() > mentions;
        if names.len() > MAX_WORDS || (is_free_text && group.is_empty()) {
            bail!(
                "{}: the column {heading} has {} different values, so it is free text or ids; --texts takes a text to show",
                source.name,
                names.len()
            );
        }
        let places = names.iter().map(|name| fold(name)).zip(0..).collect();
        Ok(Coding::Words { names, places, are_tags })
    }

    fn matrix(&self, source: &RowSource, table: &[Values], codings: &[Coding]) -> Result<Values> {
        let (mut reader, mut buffer, mut values) =
            (NumberReader::default(), Vec::new(), Vec::new());
        let vector_width = |column: &Values| {
            let first =
                (0..column.rows()).map(|row| column.text(row)).find(|cell| cells::is_list(cell));
            first.map_or(0, |cell| vector_length(&cell).unwrap_or(0))
        };
        let width_of = |(column, coding): (&Values, &Coding)| match coding {
            Coding::Words { names, .. } => names.len(),
            Coding::Vectors => vector_width(column),
            _ => 1,
        };
        let widths: Vec<_> = table.iter().zip(codings).map(width_of).collect();
        let array = RowWriter::collect(self.scratch, |out| {
            for row in 0..source.rows() {
                values.clear();
                for (index, (column, coding)) in table.iter().zip(codings).enumerate() {
                    match column {
                        Values::Numbers(array) => array.decode_row(row, &mut buffer, &mut values),
                        Values::Texts(texts) => {
                            let read_number = |cell: &str| reader.read(cell, source.line(row));
                            self.append(
                                &texts[row],
                                coding,
                                widths[index],
                                read_number,
                                &mut values,
                            )
                            .with_context(|| {
                                format!(
                                    "{}, column {}",
                                    source.place(row),
                                    source.column_name(index)
                                )
                            })?;
                        }
                        Values::Columns(_) => unreachable!("columns do not nest"),
                    }
                }
                out.push(&values).with_context(|| source.place(row))?;
            }
            Ok(())
        })?;
        source.check_marks(reader)?;
        Ok(Values::Numbers(array))
    }

    /// Appends the `width` numbers that a cell stands for.
    fn append(
        &self,
        cell: &str,
        coding: &Coding,
        width: usize,
        read_number: impl FnOnce(&str) -> Option<f64>,
        out: &mut Vec<f32>,
    ) -> Result<()> {
        let start = out.len();
        match coding {
            Coding::LeftOut => {}
            _ if cell.is_empty() => out.resize(start + width, BLANK),
            _ if self.is_unknown_word(cell) => out.resize(start + width, f32::NAN),
            Coding::Vectors => cells::read_vector(cell, out)?,
            Coding::Numbers => {
                let advice = "correct it, or say --missing WORD if it means unknown";
                let problem = || format!("{} is not a number; {advice}", quoted(cell));
                out.push(read_number(cell).with_context(problem)? as f32);
            }
            Coding::Words { places, are_tags, .. } => {
                out.resize(start + width, 0.0);
                for place in
                    words_in(cell, *are_tags).iter().filter_map(|word| places.get(&fold(word)))
                {
                    out[start + place] = 1.0;
                }
            }
        }
        Ok(())
    }
}

fn words_in(cell: &str, are_tags: bool) -> Vec<String> {
    let mut words = if are_tags { cells::items(cell) } else { vec![cell.into()] };
    words.retain(|word| !word.is_empty());
    words
}

pub fn columns_of(values: &Values) -> Result<Vec<Values>> {
    match values {
        Values::Columns(columns) => Ok(columns.clone()),
        Values::Texts(_) => Ok(vec![values.clone()]),
        Values::Numbers(array) => {
            (0..array.columns()).map(|column| array.column(column).map(Values::Numbers)).collect()
        }
    }
}

/// One split's file may have a column of remarks that the others lack.
pub fn drop_unshared_remarks(sources: &mut [RowSource], notes: &mut Vec<String>) {
    let all: Vec<Vec<_>> = sources
        .iter()
        .map(|source| source.column_names.iter().map(|name| fold(name)).collect())
        .collect();
    for source in sources.iter_mut().filter(|source| source.columns_are_guessed) {
        let Values::Columns(columns) = &mut source.values else { continue };
        for column in (0..columns.len()).rev() {
            let is_shared =
                all.iter().all(|names| names.contains(&fold(&source.column_names[column])));
            let is_words =
                matches!(&columns[column], Values::Texts(texts) if !are_numbers(texts.iter()));
            if !is_shared && is_words && columns.len() > 1 {
                columns.remove(column);
                source.headings.iter_mut().for_each(|headings| _ = headings.remove(column));
                let name = source.column_names.remove(column);
                notes.push(format!(
                    "{}: the other files have no column {name}, so it is not used",
                    source.name
                ));
            }
        }
    }
}

/// Words are named `column::word`. Tags need no column's name, unless several columns have tags.
fn new_names(
    codings: &[Coding],
    old: &[String],
    table: &[Values],
    has_headings: bool,
) -> Vec<String> {
    let tag_columns = codings
        .iter()
        .filter(|coding| matches!(coding, Coding::Words { are_tags: true, .. }))
        .count();
    let names_of = |((coding, heading), column): ((&Coding, &String), &Values)| {
        let numbered =
            |width: usize| (0..width).map(|index| format!("{heading}[{index}]")).collect();
        match coding {
            Coding::LeftOut => Vec::new(),
            Coding::Numbers if column.columns() == 1 => vec![heading.clone()],
            Coding::Numbers => numbered(column.columns()),
            Coding::Vectors if codings.len() == 1 => Vec::new(),
            Coding::Vectors => numbered(
                (0..column.rows()).find_map(|row| vector_length(&column.text(row))).unwrap_or(0),
            ),
            Coding::Words { names, are_tags: true, .. } if tag_columns == 1 => names.clone(),
            Coding::Words { names, .. } if !has_headings && codings.len() == 1 => names.clone(),
            Coding::Words { names, .. } => {
                names.iter().map(|name| format!("{heading}::{name}")).collect()
            }
        }
    };
    codings.iter().zip(old).zip(table).flat_map(names_of).collect()
}

/// Notes on the columns that were read as words, and on those that were left out.
fn describe(codings: &[Coding], headings: &[String], file: &str) -> Vec<String> {
    let (mut read, mut left_out) = (Vec::new(), Vec::new());
    for (coding, heading) in codings.iter().zip(headings) {
        match coding {
            Coding::Words { names, .. } => read.push(format!("{heading} ({})", list(names))),
            Coding::LeftOut => left_out.push(heading),
            _ => {}
        }
    }
    let notes = [
        (!read.is_empty()).then(|| format!("{file}: each of these words gets a column of its own: {}; --missing WORD says that one means unknown", list(&read))),
        (!left_out.is_empty()).then(|| format!("{file}: these columns of text are not used for --concepts: {}", list(&left_out))),
    ];
    notes.into_iter().flatten().collect()
}
