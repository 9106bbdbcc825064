//! Finds each row's class from one column of class numbers or class names.

use super::cells::{is_blank, is_list, number, whole_number};
use super::conventions::{Conventions, Signs};
use super::joined::Joined;
use super::messages::{list, quoted};
use super::names::Names;
use super::request::{Meaning, Request};
use super::spellings::Spellings;
use crate::data::MAX_CLASSES;
use crate::error::usage;
use anyhow::{Result, bail, ensure};
use std::collections::HashMap;

/// One way in which a label is written.
pub struct Written {
    pub text: String,
    pub first_row: usize,
    pub rows: usize,
}

pub struct LabelColumn<'a> {
    pub joined: &'a Joined,
    pub request: &'a Request,
    /// In the order in which they first occur. Labels that mean unknown are not among them.
    pub labels: Vec<Written>,
    /// Each row's place in `labels`.
    pub of_rows: Vec<Option<u32>>,
}

pub struct FoundClasses {
    pub of_rows: Vec<Option<u32>>,
    /// Only if the labels are names, and no list of names was given.
    pub names: Option<Vec<String>>,
    /// The number by which the labels call class 0.
    pub first_number: i64,
}

/// The class of each written label, or `None` if it means unknown.
type Classes = Vec<Option<usize>>;

impl<'a> LabelColumn<'a> {
    pub fn read(joined: &'a Joined, request: &'a Request, names: Option<&Names>) -> Self {
        let conventions = Conventions::of(request);
        // "NA" can be a class, if the list of names says so.
        let is_listed = |text: &String| names.is_some_and(|names| names.names.contains(text));
        let (mut labels, mut places) = (Vec::new(), HashMap::new());
        let place_of = |row: usize| {
            let (source, source_row) = joined.get(row)?;
            let place = *places.entry(source.values.text(source_row)).or_insert_with_key(|text| {
                let is_unknown =
                    conventions.is_missing(text) || (is_blank(text.trim()) && !is_listed(text));
                (!is_unknown).then(|| {
                    labels.push(Written { text: text.clone(), first_row: row, rows: 0 });
                    labels.len() as u32 - 1
                })
            });
            place.inspect(|&place| labels[place as usize].rows += 1)
        };
        let of_rows = (0..joined.picks.len()).map(place_of).collect();
        Self { joined, request, labels, of_rows }
    }

    pub fn is_numeric(&self) -> bool {
        self.labels.iter().all(|label| number(&label.text).is_some())
    }

    /// Maps each label, or fails at the first for which `class_of` gives nothing.
    pub fn map<T>(&self, class_of: impl Fn(&str) -> Option<T>, problem: &str) -> Result<Vec<T>> {
        let class = |label: &Written| match class_of(&label.text) {
            Some(class) => Ok(class),
            None => bail!(
                "{}: the label {} {problem}",
                self.joined.place(label.first_row),
                quoted(&label.text)
            ),
        };
        self.labels.iter().map(class).collect()
    }

    pub fn classes(self, names: Option<&Names>, notes: &mut Vec<String>) -> Result<FoundClasses> {
        let (classes, first_number) = match names {
            _ if self.is_numeric() && !names.is_some_and(|names| self.are_names(names)) => {
                self.numbered(names, notes)?
            }
            Some(names) => (self.named(names)?, 0),
            None => {
                self.refuse_stray_words()?;
                return self.by_name(&Names::new(String::new(), Vec::new()), notes);
            }
        };
        Ok(self.found(&classes, None, first_number))
    }

    /// Each label is a name, even if it is a number. One among `known` keeps that spelling.
    pub fn by_name(self, known: &Names, notes: &mut Vec<String>) -> Result<FoundClasses> {
        let (find, mut names) = (known.finder(), self.distinct_names(notes)?);
        names.retain(|name| find(name).is_none());
        let found = Names::new(self.joined.name(), [&known.names[..], &names].concat());
        let classes = self.named(&found)?;
        Ok(self.found(&classes, Some(found.names), 0))
    }

    pub fn found(
        mut self,
        classes: &Classes,
        names: Option<Vec<String>>,
        first_number: i64,
    ) -> FoundClasses {
        for place in &mut self.of_rows {
            *place = place.and_then(|place| classes[place as usize]).map(|class| class as u32);
        }
        FoundClasses { of_rows: self.of_rows, names, first_number }
    }

    /// Whether the format says that the labels are places in its own list of names.
    fn are_places(&self) -> bool {
        self.joined.sources[0].class_names.is_some()
    }

    /// Whether labels that are numbers are themselves in the list of names, as 1 to 5 stars are.
    fn are_names(&self, names: &Names) -> bool {
        let is_place = |label: &Written| {
            whole_number(&label.text).is_some_and(|class| class < names.names.len() as i64)
        };
        let are_own = self.joined.sources[0].class_names.as_ref() == Some(&names.names);
        names.names.iter().all(|name| number(name).is_some())
            && self
                .labels
                .iter()
                .all(|label| label.text == "-1" || names.names.contains(&label.text))
            && !(are_own && self.labels.iter().all(is_place))
    }

    pub fn refuse_stray_words(&self) -> Result<()> {
        let rows_of = |label: &Written| {
            if number(&label.text).is_some() { label.rows as i64 } else { -(label.rows as i64) }
        };
        if self.labels.iter().map(rows_of).sum::<i64>() > 0 {
            let problem = "is not a number, though most are; say --missing WORD if it means unknown, \
                           or, if it is a class, list them all with --class-names";
            self.map(number, problem)?;
        }
        Ok(())
    }

    pub fn distinct_names(&self, notes: &mut Vec<String>) -> Result<Vec<String>> {
        if let Some(label) =
            self.labels.iter().find(|label| is_list(&label.text) || label.text.contains('|'))
        {
            notes.push(format!(
                "the label {} is taken for one class; if it lists several, say --task multi",
                quoted(&label.text)
            ));
        }
        let mut spellings = Spellings::default();
        self.labels.iter().for_each(|label| spellings.add(&label.text, label.rows));
        if let Some(several) = spellings.example_of_several() {
            notes.push(format!(
                "labels that differ only in case or spacing, such as {}, are one class; to keep them apart, list them with --class-names",
                list(several)
            ));
        }
        let found = spellings.names();
        ensure!(
            found.len() <= MAX_CLASSES,
            "{} has {} classes; the limit is {MAX_CLASSES}",
            self.joined.name(),
            found.len()
        );
        Ok(found)
    }

    fn named(&self, names: &Names) -> Result<Classes> {
        let find = names.finder();
        let problem = format!(
            "is not among the names in {}; say --missing WORD if it means unknown",
            names.file
        );
        self.map(|label| find(label).map(Some).or((label == "-1").then_some(None)), &problem)
    }

    /// What a label of -1 stands for: itself where it is a class's number, 0, or unknown.
    pub fn minus_one(
        &self,
        labels: &[i64],
        names: Option<&Names>,
        notes: &mut Vec<String>,
    ) -> Result<Option<i64>> {
        let Request { first_label, minus_one, .. } = *self.request;
        let is_listed = names
            .and_then(|names| names.numbers.as_ref())
            .is_some_and(|numbers| numbers.contains(&-1));
        if !labels.contains(&-1) || is_listed || first_label.is_some_and(|first| first < 0) {
            return Ok(Some(-1));
        }
        let is_settled =
            self.are_places() || first_label.is_some() || minus_one == Some(Meaning::Unknown);
        let (name, largest) = (self.joined.name(), labels.iter().copied().max().unwrap_or(-1));
        let are_signs = largest == 1 && !labels.contains(&0);
        match minus_one {
            _ if is_settled || largest < 0 => {}
            Some(_) if are_signs => return Ok(Some(0)),
            None if are_signs => usage!("{}", Signs::question(&name)),
            _ if names.is_some_and(|names| names.names.len() as i64 == largest.saturating_add(2)) => usage!(
                "there are as many names as labels in {name}, if -1 counts: say --first-label -1 if it is a class, or --missing -1"
            ),
            _ => notes.push(format!("the label -1 in {name} is taken to mean unknown; if it is a class, say --first-label -1")),
        }
        Ok(None)
    }

    /// The classes, and the number of the first.
    fn numbered(&self, names: Option<&Names>, notes: &mut Vec<String>) -> Result<(Classes, i64)> {
        let problem = "is not a whole number: correct it, or say --task regression for a score";
        let labels = self.map(whole_number, problem)?;
        let minus_one = self.minus_one(&labels, names, notes)?;
        let meant = |label: i64| if label == -1 { minus_one } else { Some(label) };
        let each = |class_of: &dyn Fn(i64) -> Option<usize>, problem: &str| {
            self.map(
                |text| {
                    meant(whole_number(text)?).map_or(Some(None), |label| class_of(label).map(Some))
                },
                problem,
            )
        };
        let known = || labels.iter().filter_map(|&label| meant(label));
        let (smallest, largest) = (known().min().unwrap_or(0), known().max().unwrap_or(0));
        let limit = names.map_or(MAX_CLASSES, |names| names.names.len());

        if let (Some(names), None) = (names, self.request.first_label) {
            match &names.numbers {
                // Labels from 0 can go with a list numbered from 1, as Koh et al.'s do with CUB's.
                Some(numbers) if numbers.first().is_some_and(|&first| smallest >= first) => {
                    if smallest > numbers[0] && numbers[0] != 0 {
                        notes.push(format!("the labels are taken to be the numbers in {}; if they run from 0, say --first-label 0", names.file));
                    }
                    let problem = format!("is not among the numbers in {}", names.file);
                    return Ok((
                        each(&|label| numbers.binary_search(&label).ok(), &problem)?,
                        numbers[0],
                    ));
                }
                None if smallest > 0 && largest == limit as i64 => usage!(
                    "the labels in {} run up to {largest}, and {} has {limit} names: if they run from 1, say --first-label 1",
                    self.joined.name(),
                    names.file
                ),
                _ => {}
            }
        }
        let first = i64::from(self.request.first_label.unwrap_or(0));
        let from_first = |label: i64| usize::try_from(label.checked_sub(first)?).ok();
        each(&from_first, &format!("is below the first, {first}, which --first-label sets"))?;
        let problem = match names {
            Some(names) => format!("is beyond the {limit} names in {}", names.file),
            None => format!("is beyond the limit of {limit} classes"),
        };
        Ok((each(&|label| from_first(label).filter(|&class| class < limit), &problem)?, first))
    }
}
