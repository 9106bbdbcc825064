//! Makes one matrix of the features' columns. In a table, a word becomes its place among its
//! column's words, and a blank becomes NaN. The model decides what to make of those.

use super::array::Array;
use super::cells::{self, NumberReader, fold};
use super::column_kinds::{are_measured, vector_length};
use super::conventions::Conventions;
use super::joined::Joined;
use super::messages::{list, quoted};
use super::request::Request;
use super::source::{RowSource, common_headings};
use super::spellings::Spellings;
use super::values::{RowWriter, Values};
use super::words::{MAX_GUESSED_WORDS, columns_of, drop_unshared_remarks};
use crate::data::{FEATURE_WORDS, MAX_WORDS, names_a_table};
use crate::error::usage;
use anyhow::{Context, Result, ensure};
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// For each column, its words if it has any.
pub type Words = Vec<Option<Vec<String>>>;

enum Coding {
    Numbers,
    Vectors(usize),
    Words(Vec<String>, HashMap<String, usize>),
    LeftOut,
}

pub struct Features<'a> {
    pub request: &'a Request,
    pub labels: Option<&'a Joined>,
    /// The folder for temporary files.
    pub scratch: &'a Path,
}

impl Features<'_> {
    /// Leaves a matrix of numbers in each source. The files are judged together.
    pub fn encode(&self, sources: &mut [RowSource], notes: &mut Vec<String>) -> Result<Words> {
        drop_unshared_remarks(sources, notes);
        let (headings, name) = (common_headings(sources)?, sources[0].name.clone());
        let is_heading =
            |name: &&String| headings.iter().flatten().any(|own| fold(own) == fold(name));
        if let Some(stray) = self.request.words.iter().find(|name| !is_heading(name)) {
            usage!("--words names {}, which is no heading of {name}", quoted(stray));
        }
        let is_matrix = |source: &RowSource| matches!(source.values, Values::Numbers(_));
        if self.request.words.is_empty() && sources.iter().all(is_matrix) {
            return stored_words(sources);
        }
        let tables: Vec<_> =
            sources.iter().map(|source| columns_of(&source.values)).collect::<Result<_>>()?;
        let (mut codings, mut names, mut words) = (Vec::new(), Vec::new(), Vec::new());
        let (mut read, mut left_out) = (Vec::new(), Vec::new());
        for column in 0..tables[0].len() {
            let parts: Vec<_> = tables.iter().map(|table| &table[column]).collect();
            let heading = headings.as_ref().map(|all| &*all[column]);
            codings.push(self.coding(&parts, heading, &sources[0])?);
            let heading = heading.unwrap_or_default();
            match &codings[column] {
                Coding::LeftOut => left_out.push(heading),
                Coding::Vectors(width) => {
                    names.extend((0..*width).map(|index| format!("{heading}[{index}]")));
                }
                Coding::Numbers => names.push(heading.into()),
                Coding::Words(own, places) => {
                    read.push(format!("{heading} ({} kinds)", own.len()));
                    let is_twin = |word: &&String| {
                        word.strip_suffix(['.', ',', ';'])
                            .is_some_and(|bare| places.contains_key(&fold(bare)))
                    };
                    notes.extend(own.iter().find(is_twin).map(|word| {
                        format!("{name}: in {heading}, {} differs from another word only by its last mark", quoted(word))
                    }));
                    names.push(heading.into());
                    words.push(Some(own.clone()));
                }
            }
            words.resize(names.len(), None);
        }
        if names.is_empty() {
            usage!("{name} has no numbers, nor words that repeat: pick columns with {name}:A..Z");
        }
        if !read.is_empty() {
            notes.push(format!("{name}: these features are words: {}", list(read)));
        }
        if !left_out.is_empty() {
            notes.push(format!(
                "{name}: these columns seem to be names, times, lists or the classes again, and are not used for --features: {}",
                list(left_out)
            ));
        }
        let has_names = headings.is_some() && !matches!(codings[..], [Coding::Vectors(_)]);
        for (source, table) in sources.iter_mut().zip(&tables) {
            source.values = Values::Numbers(self.matrix(source, table, &codings)?);
            source.headings = has_names.then(|| names.clone());
            source.column_names = source.headings.clone().unwrap_or_default();
        }
        Ok(words)
    }

    /// A number that `--missing` gives is a code among labels, and may well be a true measurement.
    fn is_blank(conventions: &Conventions, cell: &str) -> bool {
        cells::is_blank_word(cell)
            || (conventions.is_missing(cell) && !cells::quantity(cell).is_some_and(f64::is_finite))
    }

    fn coding(&self, parts: &[&Values], heading: Option<&str>, of: &RowSource) -> Result<Coding> {
        let is_it = |name: &String| Some(fold(name)) == heading.map(fold);
        let is_declared = self.request.words.iter().any(is_it);
        if parts[0].columns() > 1 {
            return Ok(Coding::Vectors(parts[0].columns()));
        } else if !is_declared && parts.iter().all(|part| matches!(part, Values::Numbers(_))) {
            return Ok(Coding::Numbers);
        }
        let conventions = Conventions::of(self.request);
        let all = || parts.iter().flat_map(|part| (0..part.rows()).map(|row| part.text(row)));
        let known = || all().filter(|cell| !Self::is_blank(&conventions, cell));
        if let Some(width) = known().next().and_then(|cell| vector_length(&cell)) {
            return Ok(Coding::Vectors(width));
        }
        // Numbers need no counting, and are most of the cells.
        let is_plain = |cell: String| cells::quantity(&cell).is_some_and(|x| !x.is_nan());
        let Some(heading) = heading.filter(|_| is_declared || !known().all(is_plain)) else {
            return Ok(Coding::Numbers);
        };
        let mut counts: HashMap<String, usize> = HashMap::new();
        known().for_each(|cell| *counts.entry(cells::plain_numeral(cell)).or_default() += 1);
        let mut spellings = Spellings::default();
        counts.iter().for_each(|(cell, &count)| spellings.add(cell, count));
        let (names, cells) = (spellings.names(), counts.values().sum::<usize>());

        let are_no_words = names.iter().any(|name| cells::is_list(name) || cells::is_time(name));
        let is_prose = |name: &String| name.contains(char::is_alphabetic);
        if of.columns_are_guessed && !is_declared && names.iter().all(is_prose) {
            // A few new rows have no chance to repeat their words.
            let repeat = match names.len() {
                ..=MAX_GUESSED_WORDS => names.len() < cells || self.labels.is_none(),
                count => 2 * count <= cells,
            };
            if are_no_words || !repeat || self.gives_label_away(all(), names.len()) {
                return Ok(Coding::LeftOut);
            }
        }
        if !is_declared && (are_no_words || are_measured(&counts)) {
            return Ok(Coding::Numbers);
        }
        ensure!(
            names.len() <= MAX_WORDS,
            "{}: the column {heading} has {} distinct words, and the limit is {MAX_WORDS}: leave it \
             out if it names the rows, merge its rare words, or give free text to engine-extract",
            of.name,
            names.len()
        );
        let places = names.iter().map(|name| fold(name)).zip(0..).collect();
        Ok(Coding::Words(names, places))
    }

    /// Whether a column's words only call the classes by other names.
    fn gives_label_away(&self, cells: impl Iterator<Item = String>, words: usize) -> bool {
        /// Fewer rows agree by chance.
        const FEWEST: usize = 10;
        let Some(labels) = self.labels else { return false };
        let pair = |(row, cell): (usize, String)| {
            let label = labels.get(row).map(|(source, row)| source.values.text(row))?;
            (!cells::is_blank(&label) && !cells::is_blank(&cell))
                .then(|| (fold(&cell), fold(&label)))
        };
        let pairs: HashSet<_> = cells.enumerate().filter_map(pair).collect();
        let [own, classes] = [0, 1].map(|side| {
            HashSet::<_>::from_iter(pairs.iter().map(|pair| [&pair.0, &pair.1][side])).len()
        });
        labels.picks.len() >= FEWEST && words > 1 && [own, classes, pairs.len()] == [words; 3]
    }

    fn matrix(&self, source: &RowSource, table: &[Values], codings: &[Coding]) -> Result<Array> {
        let (conventions, mut reader) = (Conventions::of(self.request), NumberReader::default());
        let is_table = source.headings.as_deref().is_some_and(names_a_table);
        let (mut buffer, mut values, mut vector) = (Vec::new(), Vec::new(), Vec::new());
        let mut append = |column: &Values, coding: &Coding, row: usize, out: &mut Vec<f64>| {
            match (column, coding) {
                (_, Coding::LeftOut) => return Ok(()),
                (Values::Numbers(array), Coding::Numbers | Coding::Vectors(_)) => {
                    array.append_precise(row, &mut buffer, out);
                    return Ok(());
                }
                _ => {}
            }
            let cell = column.text(row);
            match coding {
                Coding::Vectors(_) => {
                    cells::read_vector(&cell, &mut vector)?;
                    out.extend(vector.drain(..).map(f64::from));
                }
                _ if Self::is_blank(&conventions, &cell) => out.push(f64::NAN),
                Coding::Words(_, places) => {
                    out.push(places[&fold(&cells::plain_numeral(cell))] as f64);
                }
                _ => out.push(reader.read(&cell, source.line(row)).with_context(|| {
                    let flags = "; say --missing WORD if it means unknown, or --words COLUMN if the column's cells are all categories";
                    let advice = if is_table { flags } else { "" };
                    format!("{} is not a number; correct it, or pick other columns{advice}", quoted(&cell))
                })?),
            }
            anyhow::Ok(())
        };
        let array = RowWriter::collect(self.scratch, |out| {
            for row in 0..source.rows() {
                values.clear();
                for (index, (column, coding)) in table.iter().zip(codings).enumerate() {
                    let place =
                        || format!("{}, column {}", source.place(row), source.column_name(index));
                    append(column, coding, row, &mut values).with_context(place)?;
                }
                out.push(&values).with_context(|| source.place(row))?;
            }
            Ok(())
        })?;
        source.check_marks(reader).map(|()| array)
    }
}

/// Those that feature files hold already.
fn stored_words(sources: &[RowSource]) -> Result<Words> {
    let (first, stored) = (&sources[0].name, sources[0].metadata.get(FEATURE_WORDS));
    if let Some(other) = sources.iter().find(|other| other.metadata.get(FEATURE_WORDS) != stored) {
        usage!("{first} and {} have different words: pack their tables together", other.name);
    }
    let words = stored.map_or(Ok(Vec::new()), |json| serde_json::from_str(json));
    words.with_context(|| format!("the metadata `{FEATURE_WORDS}` of {first} is damaged"))
}
