//! Turns class numbers, class names and matrices of targets into labels.

use super::join::{Joined, Rows};
use super::names::{Names, whole_numbers};
use super::request::{Request, TaskKind};
use super::source::common_headings;
use super::table::{is_blank, number};
use crate::data::MAX_CLASSES;
use crate::error::usage;
use anyhow::{Result, bail, ensure};
use std::collections::{BTreeMap, HashMap};

pub enum Targets {
    Classes(Vec<usize>),
    /// Rows of `outputs` zeros and ones.
    Matrix {
        outputs: usize,
        values: Vec<u8>,
    },
}

pub struct Labels {
    pub targets: Targets,
    pub names: Option<Vec<String>>,
    /// The number by which the user's files call class 0.
    pub first_number: i64,
}

impl Labels {
    pub fn read(
        joined: &Joined,
        names: Option<Names>,
        request: &Request,
        rows: &mut Rows,
    ) -> Result<Self> {
        rows.require_all(joined)?;
        let headings = common_headings(&joined.sources)?;
        let (targets, found_names, first_number) = if joined.sources[0].values.columns() > 1 {
            (from_matrix(joined, request.task)?, headings, 0)
        } else {
            let column = Column { texts: rows.texts(joined)?, joined };
            if request.task == Some(TaskKind::Multi) {
                (column.as_one_target()?, headings, 0)
            } else {
                let (classes, found_names, first) =
                    column.classes(names.as_ref(), request.first_label, &mut rows.notes)?;
                (Targets::Classes(classes), found_names, first)
            }
        };
        let mut labels = Self { targets, names: found_names, first_number };
        if let Some(names) = names {
            rows.notes.extend(names.title_note(labels.count()));
            labels.names = Some(names.names);
        }
        Ok(labels)
    }

    /// How many classes there are.
    pub fn count(&self) -> usize {
        match (&self.targets, &self.names) {
            (Targets::Matrix { outputs, .. }, _) => *outputs,
            (_, Some(names)) => names.len(),
            (Targets::Classes(classes), None) => classes.iter().max().map_or(0, |last| last + 1),
        }
    }
}

fn from_matrix(joined: &Joined, task: Option<TaskKind>) -> Result<Targets> {
    let outputs = joined.sources[0].values.columns();
    ensure!(
        outputs <= MAX_CLASSES,
        "{} has {outputs} columns; the limit is {MAX_CLASSES}",
        joined.name()
    );
    let (mut classes, mut values, mut is_one_hot) = (Vec::new(), Vec::new(), true);
    for (source, row) in (0..joined.picks.len()).filter_map(|row| joined.get(row)) {
        let targets = source.array()?.row(row);
        if task == Some(TaskKind::Single) {
            let largest = targets.iter().copied().fold(f32::MIN, f32::max);
            let winners: Vec<_> = (0..outputs).filter(|&class| targets[class] == largest).collect();
            ensure!(
                winners.len() == 1,
                "{}: no one class has the largest value",
                source.place(row)
            );
            classes.push(winners[0]);
            continue;
        }
        if let Some(column) = targets.iter().position(|target| ![0.0, 1.0].contains(target)) {
            bail!(
                "{}, column {}: a target must be 0 or 1, not {}; --task single takes each row's \
                 largest value as its class, and FILE:COLUMN picks one column",
                source.place(row),
                source.column_name(column),
                targets[column]
            );
        }
        is_one_hot &= targets.iter().sum::<f32>() == 1.0;
        values.extend(targets.iter().map(|&target| target as u8));
    }
    match task {
        Some(TaskKind::Single) => Ok(Targets::Classes(classes)),
        None if is_one_hot => usage!(
            "every row of {} has exactly one 1: say --task single for one class in each row, \
             or --task multi for separate yes-or-no targets",
            joined.name()
        ),
        _ => Ok(Targets::Matrix { outputs, values }),
    }
}

/// One label for each row.
struct Column<'a> {
    texts: Vec<String>,
    joined: &'a Joined,
}

impl Column<'_> {
    /// Maps each label, or fails at the first for which `class_of` gives nothing.
    fn map<T>(&self, class_of: impl Fn(usize) -> Option<T>, problem: &str) -> Result<Vec<T>> {
        let class = |row| match (class_of(row), self.joined.get(row)) {
            (Some(class), _) => Ok(class),
            (None, pick) => {
                let place = pick.map(|(source, row)| source.place(row)).unwrap_or_default();
                bail!("{place}: the label {:?} {problem}", self.texts[row])
            }
        };
        (0..self.texts.len()).map(class).collect()
    }

    fn as_one_target(&self) -> Result<Targets> {
        let target =
            |row: usize| number(&self.texts[row]).filter(|value| [0.0, 1.0].contains(value));
        let values = self.map(|row| target(row).map(|value| value as u8), "is not 0 or 1")?;
        Ok(Targets::Matrix { outputs: 1, values })
    }

    /// The classes, their names if the labels are names, and the number of the first.
    fn classes(
        &self,
        names: Option<&Names>,
        first: Option<i32>,
        notes: &mut Vec<String>,
    ) -> Result<(Vec<usize>, Option<Vec<String>>, i64)> {
        // "NA" can be a class, if the list of names says so.
        let is_listed = |text: &String| names.is_some_and(|names| names.names.contains(text));
        let is_present = |text| !is_blank(text) || is_listed(&text.to_owned());
        self.map(
            |row| is_present(&self.texts[row]).then_some(()),
            "is missing; every row needs one",
        )?;

        let numeric = self.texts.iter().filter(|text| number(text).is_some()).count();
        let names_are_numerals = names.is_some_and(|names| whole_numbers(&names.names).is_some());
        if numeric == self.texts.len() && !(names_are_numerals && self.texts.iter().all(is_listed))
        {
            let (classes, first) = self.numbered(names, first, notes)?;
            return Ok((classes, None, first));
        }
        if let Some(names) = names {
            return Ok((self.named(&names.names, &names.file)?, None, 0));
        }
        if 2 * numeric > self.texts.len() {
            let problem = "is not a number, though most are; if it is a class, list them all with --class-names";
            self.map(|row| number(&self.texts[row]), problem)?;
        }
        let found = self.distinct_names(notes);
        ensure!(
            found.len() <= MAX_CLASSES,
            "{} has {} classes; the limit is {MAX_CLASSES}",
            self.joined.name(),
            found.len()
        );
        Ok((self.named(&found, "")?, Some(found), 0))
    }

    /// In alphabetical order, each in its most common spelling.
    fn distinct_names(&self, notes: &mut Vec<String>) -> Vec<String> {
        let mut spellings: BTreeMap<String, BTreeMap<&str, usize>> = BTreeMap::new();
        for text in &self.texts {
            *spellings.entry(fold(text)).or_default().entry(text.trim()).or_default() += 1;
        }
        if let Some(mixed) = spellings.values().find(|counts| counts.len() > 1) {
            notes.push(format!(
                "labels that differ only in case, such as {:?}, are one class; to keep them apart, list them with --class-names",
                Vec::from_iter(mixed.keys())
            ));
        }
        let commonest = |counts: BTreeMap<&str, usize>| {
            counts.into_iter().max_by_key(|pair| pair.1).map(|pair| pair.0.into())
        };
        spellings.into_values().filter_map(commonest).collect()
    }

    fn named(&self, names: &[String], file: &str) -> Result<Vec<usize>> {
        let exact: HashMap<_, _> = names.iter().zip(0..).collect();
        let folded: HashMap<_, _> = names.iter().map(|name| fold(name)).zip(0..).collect();
        let class = |row: usize| {
            exact.get(&self.texts[row]).or_else(|| folded.get(&fold(&self.texts[row]))).copied()
        };
        self.map(class, &format!("is not among the names in {file}"))
    }

    fn numbered(
        &self,
        names: Option<&Names>,
        first: Option<i32>,
        notes: &mut Vec<String>,
    ) -> Result<(Vec<usize>, i64)> {
        let whole = |row: usize| whole_numbers(&self.texts[row..=row])?.pop();
        let labels = self.map(whole, "is not a whole number")?;
        let (smallest, largest) = labels
            .iter()
            .fold((i64::MAX, i64::MIN), |(low, high), &label| (low.min(label), high.max(label)));
        let limit = names.map_or(MAX_CLASSES, |names| names.names.len());

        if let (Some(names), None) = (names, first) {
            match &names.numbers {
                // Labels from 0 can go with a list numbered from 1, as Koh et al.'s do with CUB's.
                Some(numbers) if numbers.first().is_some_and(|&first| smallest >= first) => {
                    if smallest > numbers[0] && numbers[0] != 0 {
                        notes.push(format!("the labels are taken to be the numbers in {}; if they run from 0, say --first-label 0", names.file));
                    }
                    let class = |row: usize| numbers.binary_search(&labels[row]).ok();
                    return Ok((
                        self.map(class, &format!("is not among the numbers in {}", names.file))?,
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
        let first = i64::from(first.unwrap_or(0));
        let from_first = |row: usize| usize::try_from(labels[row].checked_sub(first)?).ok();
        let classes = self
            .map(from_first, &format!("is below the first, {first}, which --first-label sets"))?;
        let problem = match names {
            Some(names) => format!("is beyond the {limit} names in {}", names.file),
            None => format!("is beyond the limit of {limit} classes"),
        };
        Ok((self.map(|row| Some(classes[row]).filter(|&class| class < limit), &problem)?, first))
    }
}

fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}
