//! Lists of class names and concept names.

use super::cells::{fold, whole_number};
use super::messages::{list, quoted};
use super::source::RowSource;
use crate::error::usage;
use anyhow::{Context, Result, ensure};
use std::collections::{HashMap, HashSet};

pub struct Names {
    pub file: String,
    pub names: Vec<String>,
    /// The number that the file gives each name, ascending.
    pub numbers: Option<Vec<i64>>,
    headerless: bool,
}

impl Names {
    pub fn new(file: String, names: Vec<String>) -> Self {
        Self { file, names, numbers: None, headerless: false }
    }

    /// Several sources are the copies that each split's file holds.
    pub fn from_sources(sources: Vec<RowSource>) -> Result<Option<Self>> {
        let mut lists = sources.into_iter().map(Self::from_source);
        let Some(first) = lists.next().transpose()? else { return Ok(None) };
        for other in lists {
            let other = other?;
            ensure!(other.names == first.names, "{} and {} differ", first.file, other.file);
        }
        Ok(Some(first))
    }

    fn from_source(source: RowSource) -> Result<Self> {
        let keys = source.ids().map(|ids| ids.to_vec());
        let RowSource { name: file, values, headerless, .. } = source;
        let mut names =
            values.to_texts().with_context(|| format!("cannot use {file} as names"))?.to_vec();
        let mut numbers = keys.as_deref().and_then(whole_numbers);
        // A dict from each name to its number, as torchvision's `class_to_idx`.
        if let (None, Some(keys), Some(values)) = (&numbers, keys, whole_numbers(&names)) {
            (names, numbers) = (keys, Some(values));
        }
        if let Some(numbers) = &mut numbers {
            let mut pairs: Vec<_> = numbers.drain(..).zip(names).collect();
            pairs.sort();
            (*numbers, names) = pairs.into_iter().unzip();
        }
        Ok(Self { file, names, headerless: headerless && numbers.is_none(), numbers })
    }

    /// In a plain list, a title cannot be told from a name.
    pub fn title_note(&self, needed: usize) -> Option<String> {
        (self.headerless && self.names.len() > needed).then(|| {
            let (file, count, first) = (&self.file, self.names.len(), quoted(&self.names[0]));
            format!("{file} has {count} names where {needed} are used; if {first} is a title or a header, remove it")
        })
    }

    /// Finds a name's place in the list: as it is spelled, or else in any case and spacing.
    pub fn finder(&self) -> impl Fn(&str) -> Option<usize> {
        let exact: HashMap<_, _> = self.names.iter().map(String::as_str).zip(0..).collect();
        let folded: HashMap<_, _> = self.names.iter().map(|name| fold(name)).zip(0..).collect();
        move |name| exact.get(name).or_else(|| folded.get(&fold(name))).copied()
    }

    /// Where this list puts each of the names that the data has already. `None` if it does not
    /// move any of them, so that it names the data by position.
    pub fn places_of(&self, own: &[String], owner: &str) -> Result<Option<Vec<usize>>> {
        let find = self.finder();
        let places: Vec<_> = own.iter().map(|name| find(name)).collect();
        let stays = |index: usize| {
            places[index].is_none()
                || self.names.get(index) == Some(&own[index])
                || places[index] == Some(index)
        };
        let Some(moved) = (0..own.len()).find(|&index| !stays(index)) else { return Ok(None) };
        let mut taken = HashSet::new();
        let unplaced = own
            .iter()
            .zip(&places)
            .filter(|(_, place)| !place.is_some_and(|place| taken.insert(place)));
        let unplaced: Vec<_> = unplaced.map(|(name, _)| name).collect();
        if !unplaced.is_empty() {
            usage!(
                "{} has {} at another place than {owner} does, so it cannot rename by position, and \
                 it lacks {}, so it cannot reorder by name: list all the old names, or keep their order",
                self.file,
                quoted(&own[moved]),
                list(unplaced)
            );
        }
        Ok(places.into_iter().collect())
    }

    /// Names `count` columns, which may have names of their own. Gives the columns in their new
    /// order, and their names.
    pub fn arrange(
        self,
        count: usize,
        own: Option<&[String]>,
        owner: &str,
        notes: &mut Vec<String>,
    ) -> Result<(Vec<usize>, Vec<String>)> {
        let mut order: Vec<_> = (0..count).collect();
        notes.extend(self.title_note(count));
        let Some(places) = own.map(|own| self.places_of(own, owner)).transpose()?.flatten() else {
            return Ok((order, self.names));
        };
        notes.push(format!(
            "the columns of {owner} are put in the order of their names in {}",
            self.file
        ));
        order.sort_by_key(|&column| places[column]);
        let names = order.iter().map(|&column| self.names[places[column]].clone()).collect();
        Ok((order, names))
    }
}

pub fn whole_numbers(texts: &[String]) -> Option<Vec<i64>> {
    texts.iter().map(|text| whole_number(text)).collect()
}
