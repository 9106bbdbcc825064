//! Lists of class names and concept names.

use super::source::Source;
use super::table::number;
use anyhow::{Context, Result, ensure};

pub struct Names {
    pub file: String,
    pub names: Vec<String>,
    /// The number that the file gives each name, ascending.
    pub numbers: Option<Vec<i64>>,
    headerless: bool,
}

impl Names {
    /// Several sources are the copies that each split's file holds.
    pub fn from_sources(sources: Vec<Source>) -> Result<Option<Self>> {
        let mut lists = sources.into_iter().map(Self::from_source);
        let Some(first) = lists.next().transpose()? else { return Ok(None) };
        for other in lists {
            let other = other?;
            ensure!(other.names == first.names, "{} and {} differ", first.file, other.file);
        }
        Ok(Some(first))
    }

    fn from_source(source: Source) -> Result<Self> {
        let Source { name: file, values, ids, headerless, .. } = source;
        let mut names =
            values.into_texts().with_context(|| format!("cannot use {file} as names"))?;
        let mut numbers = ids.first().and_then(|ids| whole_numbers(ids));
        // A dict from each name to its number, as torchvision's `class_to_idx`.
        if let (None, Some(keys), Some(values)) = (&numbers, ids.first(), whole_numbers(&names)) {
            (names, numbers) = (keys.clone(), Some(values));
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
            let (file, count, first) = (&self.file, self.names.len(), &self.names[0]);
            format!("{file} has {count} names where {needed} are used; if {first:?} is a title or a header, remove it")
        })
    }
}

pub fn whole_numbers(texts: &[String]) -> Option<Vec<i64>> {
    texts
        .iter()
        .map(|text| number(text).filter(|value| value.fract() == 0.0).map(|value| value as i64))
        .collect()
}
