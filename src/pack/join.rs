//! Matches the rows of each input to the rows of the features: by id, or else by position.

use super::cells::number;
use super::ids::{self, matched};
use super::joined::{Joined, Pick, names};
use super::messages::quoted;
use super::source::RowSource;
use super::table::MAX_LIST_TITLE_LINES;
use super::texts::Texts;
use super::values::Values;
use crate::data::Split;
use crate::error::usage;
use anyhow::{Result, bail};
use std::collections::HashSet;
use std::ops::Range;

/// The rows that one file of features gave.
#[derive(Clone)]
struct Part {
    name: String,
    split: Option<Split>,
    rows: Range<usize>,
}

/// The rows of the feature file.
pub struct Rows {
    parts: Vec<Part>,
    pub ids: Option<Texts>,
    pub notes: Vec<String>,
}

impl Rows {
    /// The features set the rows and their order.
    pub fn of(sources: Vec<RowSource>) -> (Self, Joined) {
        let mut parts: Vec<Part> = Vec::new();
        for source in &sources {
            let start = parts.last().map_or(0, |part| part.rows.end);
            let rows = start..start + source.rows();
            parts.push(Part { name: source.name.clone(), split: source.split, rows });
        }
        let mut features = Joined { picks: in_order(&sources), sources };
        (Self { parts, ids: features.take_ids(true), notes: Vec::new() }, features)
    }

    pub fn count(&self) -> usize {
        self.parts.last().map_or(0, |part| part.rows.end)
    }

    /// How messages call a row of the features.
    pub fn describe(&self, row: usize) -> String {
        self.ids.as_ref().map_or(format!("row {row}"), |ids| quoted(&ids[row]))
    }

    /// Takes ids that the user says are in the features' order.
    pub fn set_ids(&mut self, mut sources: Vec<RowSource>) -> Result<()> {
        for source in &mut sources {
            (source.ids, source.unordered) = (Vec::new(), false);
        }
        let joined = self.join(sources)?;
        self.ids = Some(self.texts(&joined)?);
        Ok(())
    }

    /// The single value of each row, which all must have.
    pub fn texts(&self, joined: &Joined) -> Result<Texts> {
        match self.missing(joined) {
            Some(missing) => bail!("{missing}"),
            None => joined.texts(),
        }
    }

    /// Says which rows the input has nothing for, if there are any.
    pub fn missing(&self, joined: &Joined) -> Option<String> {
        let first = self.describe(joined.picks.iter().position(Option::is_none)?);
        let count = joined.picks.iter().filter(|pick| pick.is_none()).count();
        Some(format!(
            "{} has nothing for {count} of the {} rows, such as {first}",
            joined.name(),
            self.count()
        ))
    }

    pub fn join(&mut self, mut sources: Vec<RowSource>) -> Result<Joined> {
        let mut picks = Vec::new();
        if sources.len() == self.parts.len() {
            self.pair_by_split(&mut sources)?;
            for (index, part) in self.parts.clone().iter().enumerate() {
                let found = self.join_part(part, &mut sources[index..=index])?;
                let found = found.into_iter().map(|pick| pick.map(|(_, row)| (index as u32, row)));
                // Collecting reuses the list's memory, which counts with millions of rows.
                if index == 0 { picks = found.collect() } else { picks.extend(found) }
            }
        } else {
            let name =
                self.parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join(" + ");
            picks =
                self.join_part(&Part { name, split: None, rows: 0..self.count() }, &mut sources)?;
        }
        let mut joined = Joined { sources, picks };
        if let Some(ids) = joined.take_ids(self.ids.is_none()) {
            self.ids = Some(ids);
            let name = joined.name();
            self.notes.push(format!(
                "the features have no ids, so they are taken to be in the order of {name}"
            ));
        }
        Ok(joined)
    }

    /// Puts each split's file at the place of that split's features.
    fn pair_by_split(&self, sources: &mut [RowSource]) -> Result<()> {
        if sources.iter().any(|source| source.split.is_none()) {
            return Ok(());
        }
        for (index, part) in self.parts.iter().enumerate() {
            let Some(split) = part.split else { continue };
            match sources[index..].iter().position(|source| source.split == part.split) {
                Some(offset) => sources[index..=index + offset].rotate_right(1),
                None => usage!(
                    "{} holds the {split} split, and none of {} does",
                    part.name,
                    names(sources)
                ),
            }
        }
        Ok(())
    }

    fn join_part(&mut self, part: &Part, sources: &mut [RowSource]) -> Result<Vec<Pick>> {
        let have_ids = sources.iter().all(|source| !source.ids.is_empty());
        let Some(ids) = self.ids.as_ref().filter(|_| have_ids) else {
            return self.by_position(part, sources);
        };
        let wanted = &if part.rows.len() == ids.len() {
            ids.clone()
        } else {
            part.rows.clone().map(|row| &ids[row]).collect()
        };
        let Some(picks) = by_id(wanted, sources)? else {
            bail!(
                "{} and {} share no id: one has {}, the other {}; --ids gives the features others",
                part.name,
                names(sources),
                quoted(&wanted[0]),
                quoted(sources[0].ids[0].iter().next().unwrap_or_default())
            );
        };
        let mut used: Vec<_> = sources.iter().map(|source| vec![false; source.rows()]).collect();
        picks
            .iter()
            .flatten()
            .for_each(|&(source, row)| used[source as usize][row as usize] = true);
        let first_unused = |(source, used): (&RowSource, &Vec<bool>)| {
            Some(source.place(used.iter().position(|used| !used)?))
        };
        if let Some(place) = sources.iter().zip(&used).find_map(first_unused) {
            let count = used.iter().flatten().filter(|used| !**used).count();
            self.notes
                .push(format!("left out rows that have no features: {count}, such as {place}"));
        }
        Ok(picks)
    }

    fn by_position(&mut self, part: &Part, sources: &mut [RowSource]) -> Result<Vec<Pick>> {
        if let Some(source) =
            sources.iter().find(|source| source.unordered || lists_shuffled_rows(source))
        {
            usage!(
                "{} lists its rows by id, and {} has no ids: give its rows' ids with --ids FILE, \
                 which can be the same file if the features are in its order",
                source.name,
                part.name
            );
        }
        let (expected, picks) = (part.rows.len(), in_order(sources));
        if picks.len() == expected {
            return Ok(picks);
        }
        let mut hint = "";
        if let [source] = sources {
            if let Some(rows) = self.fit(source, expected) {
                return Ok(rows.into_iter().map(|row| Some((0, row? as u32))).collect());
            } else if source.values.columns() == expected {
                hint = "; it seems to be transposed";
            } else if source.headerless && picks.len() > expected {
                hint = "; if it starts with a header or a title, remove that";
            }
        }
        bail!("{} has {} rows, and {} has {expected}{hint}", names(sources), picks.len(), part.name)
    }

    /// Takes the first of a list of words for its heading, if it is one too many and never recurs.
    pub fn adopt_header(&self, source: &mut RowSource) {
        if let Values::Texts(texts) = &source.values
            && let Some(lines) =
                source.lines.as_mut().filter(|_| source.headerless && source.ids.is_empty())
            && texts.len() == self.count() + 1
            && number(&texts[0]).is_none()
            && texts.iter().skip(1).all(|text| *text != texts[0])
        {
            lines.of_rows.remove(0);
            source.column_names = vec![texts[0].into()];
            (source.headings, source.headerless) = (Some(source.column_names.clone()), false);
            source.values = Values::Texts(texts.iter().skip(1).collect());
        }
    }

    /// The source's rows under the one other reading that gives the expected number, if any.
    fn fit(&mut self, source: &mut RowSource, expected: usize) -> Option<Vec<Option<usize>>> {
        let rows = source.rows();
        match (&mut source.values, &source.lines) {
            (_, Some(lines)) if rows + lines.blank.len() == expected => {
                let mut all: Vec<_> = lines.of_rows.iter().chain(&lines.blank).collect();
                all.sort_unstable();
                source.has_blank_rows = true;
                Some(all.iter().map(|line| lines.of_rows.binary_search(line).ok()).collect())
            }
            (Values::Numbers(array), None) if rows == 1 && array.columns() == expected => {
                array.transpose();
                source.ids.clear();
                Some((0..expected).map(Some).collect())
            }
            // Among values that repeat, leading lines that never do are a header.
            (Values::Texts(texts), _) if source.headerless => {
                let extra =
                    rows.checked_sub(expected).filter(|&extra| extra <= MAX_LIST_TITLE_LINES)?;
                let values: HashSet<_> = texts.iter().skip(extra).collect();
                let is_header = |text: &str| !values.contains(text) && number(text).is_none();
                if 2 * values.len() > expected || !texts.iter().take(extra).all(is_header) {
                    return None;
                }
                self.notes.push(format!(
                    "{}: took {} for a header",
                    source.name,
                    quoted(&texts[0])
                ));
                Some((extra..rows).map(Some).collect())
            }
            _ => None,
        }
    }
}

fn in_order(sources: &[RowSource]) -> Vec<Pick> {
    let rows_of = |(index, source): (usize, &RowSource)| {
        (0..source.rows()).map(move |row| Some((index as u32, row as u32)))
    };
    sources.iter().enumerate().flat_map(rows_of).collect()
}

/// Ids that could be the features' row numbers, in another order.
fn lists_shuffled_rows(source: &RowSource) -> bool {
    let numbers = source.ids.first().and_then(|ids| ids.iter().map(|id| id.parse().ok()).collect());
    numbers.is_some_and(|numbers: Vec<usize>| {
        !numbers.is_sorted() && numbers.iter().all(|&id| id <= numbers.len())
    })
}

/// Tries each kind of id that the sources have, and keeps the one that matches most rows.
pub fn by_id(wanted: &Texts, sources: &[RowSource]) -> Result<Option<Vec<Pick>>> {
    let mut starts = vec![0];
    sources.iter().for_each(|source| starts.push(starts[starts.len() - 1] + source.rows() as u32));
    let pick = |place: u32| {
        let source = starts.partition_point(|&start| start <= place) - 1;
        (source as u32, place - starts[source])
    };
    let mut best = Vec::new();
    for kind in 0..sources.iter().map(|source| source.ids.len()).min().unwrap_or(0) {
        let offered =
            Texts::concat(&Vec::from_iter(sources.iter().map(|source| &source.ids[kind])));
        match ids::find(wanted, &offered) {
            Ok(places) if matched(&places) > matched(&best) => best = places,
            Ok(_) => {}
            Err(repeat) => {
                let ((source, row), id) = (pick(repeat), quoted(&offered[repeat as usize]));
                bail!(
                    "{}: an earlier row has the id {id} too",
                    sources[source as usize].place(row as usize)
                );
            }
        }
        if matched(&best) == wanted.len() {
            break;
        }
    }
    Ok((matched(&best) > 0).then(|| best.into_iter().map(|place| place.map(pick)).collect()))
}
