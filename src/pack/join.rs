//! Matches the rows of each input to the rows of the features: by id, or else by position.

use super::array::Values;
use super::source::Source;
use super::table::{MAX_LIST_TITLE_LINES, is_file_name, number};
use crate::data::Split;
use crate::error::usage;
use anyhow::{Result, bail};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// A source and one of its rows. `None` where the input has nothing for a row of the features.
pub type Pick = Option<(usize, usize)>;

/// An input, with a pick for each row of the features.
pub struct Joined {
    pub sources: Vec<Source>,
    pub picks: Vec<Pick>,
}

impl Joined {
    pub fn get(&self, row: usize) -> Option<(&Source, usize)> {
        self.picks[row].map(|(source, row)| (&self.sources[source], row))
    }

    pub fn name(&self) -> String {
        names(&self.sources)
    }
}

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
    pub ids: Option<Vec<String>>,
    pub notes: Vec<String>,
}

impl Rows {
    /// The features set the rows and their order.
    pub fn of(sources: Vec<Source>) -> (Self, Joined) {
        let mut parts: Vec<Part> = Vec::new();
        for source in &sources {
            let start = parts.last().map_or(0, |part| part.rows.end);
            let rows = start..start + source.rows();
            parts.push(Part { name: source.name.clone(), split: source.split, rows });
        }
        let features = Joined { picks: in_order(&sources), sources };
        (Self { parts, ids: ids_of(&features), notes: Vec::new() }, features)
    }

    pub fn count(&self) -> usize {
        self.parts.last().map_or(0, |part| part.rows.end)
    }

    /// How messages call a row of the features.
    pub fn describe(&self, row: usize) -> String {
        self.ids.as_ref().map_or(format!("row {row}"), |ids| format!("{:?}", ids[row]))
    }

    /// Takes ids that the user says are in the features' order.
    pub fn set_ids(&mut self, mut sources: Vec<Source>) -> Result<()> {
        for source in &mut sources {
            (source.ids, source.unordered) = (Vec::new(), false);
        }
        let joined = self.join(sources)?;
        self.ids = Some(self.texts(&joined)?);
        Ok(())
    }

    /// The single value of each row.
    pub fn texts(&self, joined: &Joined) -> Result<Vec<String>> {
        self.require_all(joined)?;
        if let Some(wide) = joined.sources.iter().find(|source| source.values.columns() > 1) {
            bail!("{} has {} columns, where one is needed", wide.name, wide.values.columns());
        }
        let picked = (0..self.count()).filter_map(|row| joined.get(row));
        Ok(picked.map(|(source, row)| source.values.text(row)).collect())
    }

    pub fn require_all(&self, joined: &Joined) -> Result<()> {
        match self.missing(joined) {
            Some(missing) => bail!("{missing}"),
            None => Ok(()),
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

    pub fn join(&mut self, mut sources: Vec<Source>) -> Result<Joined> {
        let mut picks = Vec::with_capacity(self.count());
        if sources.len() == self.parts.len() {
            self.pair_by_split(&mut sources)?;
            for (index, part) in self.parts.clone().iter().enumerate() {
                let found = self.join_part(part, &mut sources[index..=index])?;
                picks.extend(found.iter().map(|pick| pick.map(|(_, row)| (index, row))));
            }
        } else {
            let name =
                self.parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join(" + ");
            picks =
                self.join_part(&Part { name, split: None, rows: 0..self.count() }, &mut sources)?;
        }
        let joined = Joined { sources, picks };
        if self.ids.is_none() {
            self.ids = ids_of(&joined);
            if self.ids.is_some() {
                let name = joined.name();
                self.notes.push(format!(
                    "the features have no ids, so they are taken to be in the order of {name}"
                ));
            }
        }
        Ok(joined)
    }

    /// Puts each split's file at the place of that split's features.
    fn pair_by_split(&self, sources: &mut [Source]) -> Result<()> {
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

    fn join_part(&mut self, part: &Part, sources: &mut [Source]) -> Result<Vec<Pick>> {
        let have_ids = sources.iter().all(|source| !source.ids.is_empty());
        let Some(ids) = self.ids.as_ref().filter(|_| have_ids) else {
            return self.by_position(part, sources);
        };
        let wanted = &ids[part.rows.clone()];
        let Some(picks) = by_id(wanted, sources)? else {
            bail!(
                "{} and {} share no id: one has {:?}, the other {:?}; --ids gives the features others",
                part.name,
                names(sources),
                wanted[0],
                sources[0].ids[0][0]
            );
        };
        let used: HashSet<_> = picks.iter().collect();
        let unused: Vec<_> =
            in_order(sources).into_iter().filter(|pick| !used.contains(pick)).flatten().collect();
        if let Some(&(source, row)) = unused.first() {
            let (count, place) = (unused.len(), sources[source].place(row));
            self.notes
                .push(format!("left out rows that have no features: {count}, such as {place}"));
        }
        Ok(picks)
    }

    fn by_position(&mut self, part: &Part, sources: &mut [Source]) -> Result<Vec<Pick>> {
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
                return Ok(rows.into_iter().map(|row| Some((0, row?))).collect());
            } else if source.values.columns() == expected {
                hint = "; it seems to be transposed";
            } else if source.headerless && picks.len() > expected {
                hint = "; if it starts with a header or a title, remove that";
            }
        }
        bail!("{} has {} rows, and {} has {expected}{hint}", names(sources), picks.len(), part.name)
    }

    /// The source's rows under the one other reading that gives the expected number, if any.
    fn fit(&mut self, source: &mut Source, expected: usize) -> Option<Vec<Option<usize>>> {
        let rows = source.rows();
        match (&mut source.values, &source.lines) {
            (_, Some(lines)) if rows + lines.blank.len() == expected => {
                let mut all: Vec<_> = lines.of_rows.iter().chain(&lines.blank).collect();
                all.sort_unstable();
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
                let values: HashSet<_> = texts[extra..].iter().collect();
                let is_header = |text: &String| !values.contains(text) && number(text).is_none();
                if 2 * values.len() > expected || !texts[..extra].iter().all(is_header) {
                    return None;
                }
                self.notes.push(format!("{}: took {:?} for a header", source.name, texts[0]));
                Some((extra..rows).map(Some).collect())
            }
            _ => None,
        }
    }
}

fn names(sources: &[Source]) -> String {
    sources.iter().map(|source| source.name.as_str()).collect::<Vec<_>>().join(" + ")
}

fn in_order(sources: &[Source]) -> Vec<Pick> {
    let rows_of =
        |(index, source): (usize, &Source)| (0..source.rows()).map(move |row| Some((index, row)));
    sources.iter().enumerate().flat_map(rows_of).collect()
}

fn ids_of(joined: &Joined) -> Option<Vec<String>> {
    let id = |row| joined.get(row).and_then(|(source, row)| Some(source.ids.first()?[row].clone()));
    (0..joined.picks.len()).map(id).collect()
}

/// Ids that could be the features' row numbers, in another order.
fn lists_shuffled_rows(source: &Source) -> bool {
    let numbers = source.ids.first().and_then(|ids| ids.iter().map(|id| id.parse().ok()).collect());
    numbers.is_some_and(|numbers: Vec<usize>| {
        !numbers.is_sorted() && numbers.iter().all(|&id| id <= numbers.len())
    })
}

/// Tries each kind of id that the sources have, and keeps the one that matches most rows.
pub fn by_id(wanted: &[String], sources: &[Source]) -> Result<Option<Vec<Pick>>> {
    let order = in_order(sources);
    let kinds = sources.iter().map(|source| source.ids.len()).min().unwrap_or(0);
    let mut best = (0, None);
    for kind in 0..kinds {
        let offered: Vec<_> = sources.iter().flat_map(|source| source.ids[kind].clone()).collect();
        if offered == wanted {
            return Ok(Some(order));
        }
        for (wanted_keys, offered_keys) in spellings(wanted, &offered) {
            let mut index = HashMap::new();
            let mut repeated = HashMap::new();
            for (key, &pick) in offered_keys.iter().zip(&order) {
                repeated.extend(index.insert(key, pick).map(|_| (key, pick)));
            }
            if let Some(&Some((source, row))) = wanted_keys.iter().find_map(|key| repeated.get(key))
            {
                let source = &sources[source];
                bail!(
                    "{}: an earlier row has the id {:?} too",
                    source.place(row),
                    source.ids[kind][row]
                );
            }
            let picks: Vec<_> = wanted_keys.iter().map(|key| *index.get(key)?).collect();
            let matched = picks.iter().flatten().count();
            if matched == wanted.len() {
                return Ok(Some(picks));
            } else if matched > best.0 {
                best = (matched, Some(picks));
            }
        }
    }
    Ok(best.1)
}

/// Both lists as they are, and then in a looser spelling if that keeps different ids apart: in any
/// case, with either slash, and without the folders and the extensions that one side leaves out.
fn spellings(
    wanted: &[String],
    offered: &[String],
) -> impl Iterator<Item = (Vec<String>, Vec<String>)> {
    let loose = move || {
        let all = || wanted.iter().chain(offered);
        let usual_depth = |ids: &[String]| parts(&ids[ids.len() / 2]).count();
        let depth = usual_depth(wanted).min(usual_depth(offered));
        let drops_extension = !all().all(|id| is_file_name(id));
        let loosen = |id: &String| {
            let stem = id
                .rsplit_once('.')
                .filter(|_| drops_extension && is_file_name(id))
                .map_or(id.as_str(), |cut| cut.0);
            match number(stem).filter(|value| value.abs() < 1e15) {
                Some(value) => value.to_string(),
                None => parts(stem).take(depth).collect::<Vec<_>>().join("/").to_lowercase(),
            }
        };
        let [wanted_keys, offered_keys] =
            [wanted, offered].map(|ids| ids.iter().map(loosen).collect::<Vec<_>>());
        let distinct = |ids: &[String]| ids.iter().collect::<HashSet<_>>().len();
        (distinct(&wanted_keys) == distinct(wanted)).then_some((wanted_keys, offered_keys))
    };
    [(wanted.to_vec(), offered.to_vec())].into_iter().chain(std::iter::once_with(loose).flatten())
}

/// The parts of a path, from its end.
fn parts(id: &str) -> impl Iterator<Item = &str> {
    id.trim().rsplit(['/', '\\']).filter(|part| !["", "."].contains(part))
}
