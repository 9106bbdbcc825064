//! Lines the rows of each input up with those of the features, as `pairing` decides.

use super::cells::number;
use super::ids::{self, matched};
use super::joined::{Joined, Pick, names, pick_at, starts};
use super::keys::{Key, KeyKind};
use super::messages::quoted;
use super::pairing::{Found, Pairing, Side};
use super::request::JoinBy;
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
    keys: Vec<Key>,
    ids_are_given: bool,
    pub ids: Option<Texts>,
    pub flag: Option<JoinBy>,
    pub notes: Vec<String>,
}

impl Rows {
    /// The features set the rows and their order.
    pub fn of(mut sources: Vec<RowSource>) -> (Self, Joined) {
        let mut parts: Vec<Part> = Vec::new();
        for source in &sources {
            let start = parts.last().map_or(0, |part| part.rows.end);
            let rows = start..start + source.rows();
            parts.push(Part { name: source.name.clone(), split: source.split, rows });
        }
        let keys = Key::of_all(&sources);
        sources.iter_mut().for_each(|source| source.keys.clear());
        let ids = keys.iter().find(|key| key.is_id()).map(|key| key.values.clone());
        let rows = Self { parts, keys, ids_are_given: false, ids, flag: None, notes: Vec::new() };
        (rows, Joined { picks: in_order(&sources), sources })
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
            (source.keys, source.unordered) = (Vec::new(), false);
        }
        self.keys.clear();
        let joined = self.join(sources)?;
        let (heading, ids) = (joined.sources[0].column_names.concat(), self.texts(&joined)?);
        self.keys = vec![Key::new(&heading, KeyKind::Id, ids.clone())];
        (self.ids, self.ids_are_given) = (Some(ids), true);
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
        let is_paired = sources.len() == self.parts.len() && sources.len() > 1;
        if sources.len() == self.parts.len() {
            self.pair_by_split(&mut sources)?;
        }
        let name = Vec::from_iter(self.parts.iter().map(|part| &*part.name)).join(" + ");
        let whole = Part { name, split: None, rows: 0..self.count() };
        let keys = Key::of_all(&sources);
        // Shards may be cut anywhere, so their keys are matched across them, unless each file
        // numbers its rows anew.
        let restarts = |key: &Key| {
            (key.kind == KeyKind::Id || (key.kind == KeyKind::Index && !key.counts()))
                && !key.values.are_distinct()
        };
        let are_splits =
            self.parts.iter().zip(&sources).all(|(a, b)| a.split.and(b.split).is_some());
        let found = match self.pair(&whole, &sources, keys.clone()) {
            _ if is_paired && are_splits => None,
            Err(_) if is_paired && self.keys.iter().chain(&keys).any(restarts) => None,
            Ok(None) if is_paired => None,
            found => Some(found?),
        };
        let (mut picks, mut is_by_key) = (Vec::new(), false);
        if let Some(found) = found {
            is_by_key = found.is_some();
            picks = self.picks(&whole, &mut sources, found)?;
        } else {
            for (index, part) in self.parts.clone().iter().enumerate() {
                let source = &mut sources[index..=index];
                let found = self.pair(part, source, Key::of_all(source))?;
                is_by_key |= found.is_some();
                let found = self.picks(part, source, found)?;
                picks
                    .extend(found.into_iter().map(|pick| pick.map(|(_, row)| (index as u32, row))));
            }
        }
        // Keys can be large, and the sources are kept until they are written.
        sources.iter_mut().for_each(|source| source.keys.clear());
        let joined = Joined { sources, picks };
        if !is_by_key && !joined.picks.contains(&None) {
            self.borrow(keys, &joined);
        }
        Ok(joined)
    }

    /// An input that is joined by position lends its keys, for later inputs to be matched by.
    fn borrow(&mut self, mut keys: Vec<Key>, joined: &Joined) {
        let is_own =
            |key: &Key| self.keys.iter().any(|own| own.has_heading_of(key) && !own.counts());
        keys.retain(|key| key.values.len() >= joined.picks.len() && !is_own(key));
        for key in keys {
            let key =
                Key { values: joined.gather(&key.values), lender: Some(joined.name()), ..key };
            if self.ids.is_none() && key.is_id() {
                self.ids = Some(key.values.clone());
                self.notes.push(format!(
                    "the features have no ids, so they are taken to be in the order of {}",
                    joined.name()
                ));
            }
            self.keys.push(key);
        }
    }

    pub fn trust_borrowed_keys(&mut self) {
        self.keys.iter_mut().for_each(|key| key.lender = None);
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

    fn pair(&self, part: &Part, sources: &[RowSource], keys: Vec<Key>) -> Result<Found> {
        let in_part = |key: &Key| match part.rows.len() == self.count() {
            true => key.clone(),
            false => Key {
                values: part.rows.clone().map(|row| &key.values[row]).collect(),
                ..key.clone()
            },
        };
        let starts = starts(sources);
        let place = |place: usize| {
            let (source, row) = pick_at(&starts, place as u32);
            sources[source as usize].place(row as usize)
        };
        let own_keys = self.keys.iter().map(in_part).collect();
        let own = &Side { name: part.name.clone(), rows: part.rows.len(), keys: own_keys };
        let other = &Side { name: names(sources), rows: starts[sources.len()] as usize, keys };
        Pairing { own, other, flag: self.flag, ids_are_given: self.ids_are_given, place: &place }
            .decide()
    }

    fn picks(&mut self, part: &Part, sources: &mut [RowSource], found: Found) -> Result<Vec<Pick>> {
        let Some((key, places)) = found else { return self.by_position(part, sources) };
        let (starts, name) = (starts(sources), names(sources));
        if !places.iter().flatten().is_sorted() {
            let is_as_long = starts[sources.len()] as usize == places.len();
            if let Some(lender) = key.lender.as_ref().filter(|_| is_as_long && self.flag.is_none())
            {
                usage!(
                    "{lender} and {name} are in different orders, and {} has no such ids: say whose \
                     order it has with --ids FILE, or --join id if it is that of {lender}",
                    part.name
                );
            }
            let heading = if key.heading.is_empty() { "id" } else { &key.heading };
            self.notes.push(format!("{name} is in another order, and is joined by {heading}"));
        }
        if self.ids.is_none() && key.kind == KeyKind::Code && places.len() == self.count() {
            self.ids = Some(key.values);
        }
        let picks: Vec<_> =
            places.into_iter().map(|place| Some(pick_at(&starts, place?))).collect();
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
        let is_open = |source: &&RowSource| source.unordered && self.flag != Some(JoinBy::Position);
        if let Some(source) = sources.iter().find(is_open) {
            usage!(
                "{} lists its rows by id, and {} has no ids: give its rows' ids with --ids FILE, \
                 or say --join position if both are in one order",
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
                source.lines.as_mut().filter(|_| source.headerless && source.keys.is_empty())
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

/// The sources' row for each of the wanted ids. `None` if they have none of them.
pub fn by_id(wanted: &Texts, sources: &[RowSource]) -> Result<Option<Vec<Pick>>> {
    let starts = starts(sources);
    for key in Key::of_all(sources).iter().filter(|key| key.is_id()) {
        match ids::find(wanted, &key.values) {
            Ok(places) if matched(&places) == 0 => {}
            Ok(places) => {
                return Ok(Some(
                    places.into_iter().map(|at| Some(pick_at(&starts, at?))).collect(),
                ));
            }
            Err(at) => {
                bail!("{} has the id {} twice", names(sources), quoted(&key.values[at as usize]))
            }
        }
    }
    Ok(None)
}
