//! Decides from their keys which row of an input goes with each row of the features.

use super::cells::is_blank;
use super::ids::{self, Places, matched};
use super::keys::KeyKind::{Code, Id, Index, Shared};
use super::keys::{Key, row_numbers};
use super::messages::quoted;
use super::request::JoinBy;
use super::texts::TextIndex;
use crate::error::usage;
use anyhow::{Result, anyhow};

const EITHER: &str =
    "say --join id to match the rows by those numbers, or --join position if both are in one order";
const OR_POSITION: &str = "or say --join position if both are in one order";

/// The features, or an input.
pub struct Side {
    pub name: String,
    pub rows: usize,
    pub keys: Vec<Key>,
}

/// The features' key, and the input's row for each of its values. `None` joins by position.
pub type Found = Option<(Key, Places)>;

pub struct Pairing<'a> {
    pub own: &'a Side,
    pub other: &'a Side,
    pub flag: Option<JoinBy>,
    /// The features' ids come from `--ids`, so they are no leftover of a shuffle.
    pub ids_are_given: bool,
    /// Where a user finds a row of the input.
    pub place: &'a dyn Fn(usize) -> String,
}

impl Pairing<'_> {
    /// Keys decide where they can. Position is left only if nothing speaks against it.
    pub fn decide(&self) -> Result<Found> {
        let found = match self.by_keys() {
            Ok(None) => self.by_row_numbers(),
            found => found,
        };
        let rows = self.own.rows.max(self.other.rows) as i64;
        let is_in_doubt = |key: &Key| {
            key.kind == Index || key.numbers().is_some_and(|all| all.iter().all(|&id| id <= rows))
        };
        match self.flag {
            Some(JoinBy::Position) => Ok(found.ok().flatten().filter(|(key, _)| !is_in_doubt(key))),
            _ => found,
        }
    }

    fn pairs(&self, fit: impl Fn(&Key, &Key) -> bool) -> Vec<(Key, Key)> {
        let all = self.own.keys.iter().flat_map(|a| self.other.keys.iter().map(move |b| (a, b)));
        all.filter(|(a, b)| fit(a, b)).map(|(a, b)| (a.clone(), b.clone())).collect()
    }

    /// Tries the kinds of key in turn, from the most telling.
    fn by_keys(&self) -> Result<Found> {
        let is_named = |a: &Key, b: &Key| !a.heading.is_empty() && a.has_heading_of(b);
        let is_word = |key: &Key| [Id, Code].contains(&key.kind);
        let are_old_numbers = |a: &Key, b: &Key, kinds: [_; 2]| {
            [a.kind.min(b.kind), a.kind.max(b.kind)] == kinds && !a.counts() && !b.counts()
        };
        let together = || {
            let shared = self.pairs(|a, b| a.kind == Shared && is_named(a, b));
            let (own, other): (Vec<_>, Vec<_>) = shared.iter().map(|(a, b)| (a, b)).unzip();
            let first = |count| (Key::combined(&own[..count]), Key::combined(&other[..count]));
            Vec::from_iter((1..=shared.len()).map(first).find(|pair| pair.1.values.are_distinct()))
        };
        let ranks: [&dyn Fn() -> Vec<(Key, Key)>; 5] = [
            &|| self.pairs(|a, b| is_named(a, b) && a.kind.min(b.kind) == Id),
            &|| self.pairs(|a, b| is_word(a) && is_word(b)),
            &together,
            &|| self.pairs(|a, b| are_old_numbers(a, b, [Index, Index])),
            &|| self.pairs(|a, b| are_old_numbers(a, b, [Id, Index])),
        ];
        let mut found = ranks.iter().map(|pairs| self.best(pairs()));
        found.find(|found| !matches!(found, Ok(None))).unwrap_or(Ok(None))
    }

    /// The pair of keys that matches most rows.
    fn best(&self, pairs: Vec<(Key, Key)>) -> Result<Found> {
        let (mut found, mut repeat) = (Vec::new(), None);
        for (own, other) in pairs {
            match ids::find(&own.values, &other.values) {
                Ok(places) if self.is_convincing(&own, &other, matched(&places)) => {
                    found.push((own.has_heading_of(&other) || own.kind == Index, own, places));
                }
                Err(row) if own.kind.max(other.kind) != Code => {
                    let (place, id) =
                        ((self.place)(row as usize), quoted(&other.values[row as usize]));
                    repeat = Some(anyhow!(
                        "{place}: an earlier row has the id {id} too: correct it, {OR_POSITION}"
                    ));
                }
                _ => {}
            }
        }
        found.sort_by_key(|found| std::cmp::Reverse(matched(&found.2)));
        let Some(((_, key, places), rest)) = found.split_first() else {
            return repeat.map_or(Ok(None), Err);
        };
        let differ = |(a, b): (&Option<u32>, &Option<u32>)| a.is_some() && b.is_some() && a != b;
        // Ids under unlike headings may match by chance, and so contradict nothing.
        if let Some(rival) =
            rest.iter().find(|rival| rival.0 && rival.2.iter().zip(places).any(differ))
        {
            usage!(
                "the columns {} and {} match the rows of {} and {} in different ways: pick one with --ids FILE:COLUMN, {OR_POSITION}",
                quoted(&key.heading),
                quoted(&rival.1.heading),
                self.own.name,
                self.other.name
            );
        }
        Ok(Some((key.clone(), places.clone())))
    }

    /// Any two indexes have numbers in common, so one must hold all of the other.
    fn is_convincing(&self, own: &Key, other: &Key, matched: usize) -> bool {
        let possible = self.own.rows.min(self.other.rows);
        match own.kind.max(other.kind) {
            Id => matched > 0,
            Index if own.values == other.values => true,
            Index if self.flag == Some(JoinBy::Id) => matched > 0,
            Index => matched >= possible && own.values.are_distinct(),
            Shared | Code => 2 * matched > possible,
        }
    }

    /// No two keys match. One side's numbers may still be those of the other's rows.
    fn by_row_numbers(&self) -> Result<Found> {
        let Self { own, other, .. } = *self;
        let unlike = self.pairs(|a, b| {
            let is_numbered = |key: &Key| key.numbers().is_some() && !key.counts();
            let kind = a.kind.max(b.kind);
            kind == Id || (kind == Index && is_numbered(a) && is_numbered(b))
        });
        if let Some((a, b)) = unlike.first() {
            let names = format!("{} and {}", own.name, other.name);
            if ids::find(&a.values, &b.values).is_ok_and(|places| matched(&places) > 0) {
                usage!("{names} number their rows differently: {EITHER}");
            }
            let (a, b) = (quoted(&a.values[0]), quoted(&b.values[0]));
            usage!(
                "{names} share no id: one has {a}, the other {b}; give the features others with --ids, {OR_POSITION}"
            );
        }
        for (side, plain, is_own) in [(other, own, false), (own, other, true)] {
            let keys = side.keys.iter().rev().filter(|key| key.kind <= Index && !key.counts());
            for (key, numbers) in keys.filter_map(|key| Some((key, key.numbers()?))) {
                let rows = plain.rows as i64;
                let fits =
                    |first: i64| numbers.iter().all(|row| (first..first + rows).contains(row));
                let is_in_step = side.rows == plain.rows && numbers.is_sorted();
                let is_meant = is_own && self.ids_are_given && self.flag.is_none();
                if !(fits(0) || fits(1)) || is_in_step || is_meant {
                    continue;
                }
                let (name, plain_name) = (&side.name, &plain.name);
                if self.flag.is_none() {
                    usage!(
                        "{name} has row numbers out of order, which could be those of {plain_name}: {EITHER}; --ids gives the features other ids"
                    );
                }
                let counter = plain.keys.iter().find(|key| key.kind <= Index && key.counts());
                let first = match (fits(0), fits(1), counter.and_then(Key::numbers)) {
                    (true, true, Some(counted)) => counted[0],
                    (true, true, None) => usage!(
                        "the row numbers in {name} could count from 0 or from 1: give {plain_name} ids too"
                    ),
                    (from_zero, ..) => i64::from(!from_zero),
                };
                let counted = Key::new("", Index, row_numbers(first, plain.rows));
                let pair = if is_own { (key.clone(), counted) } else { (counted, key.clone()) };
                return self.best(vec![pair]);
            }
        }
        self.require_agreement().map(|()| None)
    }

    /// Rows that are in one order have the same value in a column that both sides have.
    fn require_agreement(&self) -> Result<()> {
        let shared = self.pairs(|a, b| a.kind.max(b.kind) != Index && a.has_heading_of(b));
        for (own, other) in shared.iter().filter(|_| self.own.rows == self.other.rows) {
            let [ours, theirs] = [own, other].map(|key| Key::combined(&[key]).values);
            let (in_ours, in_theirs) = (TextIndex::new(&ours), TextIndex::new(&theirs));
            let is_moved = |cell, index: &TextIndex| !is_blank(cell) && index.find(cell).is_some();
            let contradicts = |(a, b)| a != b && is_moved(a, &in_theirs) && is_moved(b, &in_ours);
            if let Some(row) = ours.iter().zip(theirs.iter()).position(contradicts) {
                usage!(
                    "{}: its {} is not that of the same row of {}, and repeats, so --join id cannot match by it: give both a column of ids, {OR_POSITION}",
                    (self.place)(row),
                    quoted(&other.heading),
                    self.own.name
                );
            }
        }
        Ok(())
    }
}
