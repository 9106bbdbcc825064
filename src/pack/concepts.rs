//! Concept labels, for each row or for each class.

use super::join::{self, Joined, Rows};
use super::labels::{Labels, Targets};
use super::names::whole_numbers;
use super::request::{MinusOne, Request};
use super::source::{Source, common_headings};
use crate::data::MAX_CONCEPTS;
use crate::error::usage;
use anyhow::{Result, bail, ensure};

pub struct Concepts {
    joined: Joined,
    pub count: usize,
    pub names: Option<Vec<String>>,
    /// Every value is 0 or 1.
    pub is_binary: bool,
    max: f32,
    minus_one: f32,
}

impl Concepts {
    /// Checks every value.
    pub fn new(joined: Joined, request: &Request) -> Result<Self> {
        let names = common_headings(&joined.sources)?;
        let count = joined.sources[0].values.columns();
        ensure!(
            count <= MAX_CONCEPTS,
            "{} has {count} columns; the limit is {MAX_CONCEPTS}",
            joined.name()
        );
        let max = f32::from(request.concept_max);
        let minus_one = if request.minus_one == Some(MinusOne::Absent) { 0.0 } else { f32::NAN };
        let mut concepts = Self { joined, count, names, is_binary: true, max, minus_one };

        let (mut has_minus_one, mut only_signs) = (false, true);
        for row in 0..concepts.joined.picks.len() {
            let values = concepts.raw_row(row)?;
            for (column, &value) in values.iter().enumerate() {
                if !((0.0..=max).contains(&value) || value == -1.0 || value.is_nan()) {
                    return Err(concepts.out_of_range(row, column, value));
                }
                has_minus_one |= value == -1.0;
                only_signs &= value.abs() == 1.0 || value.is_nan();
                concepts.is_binary &= [0.0, 1.0].contains(&concepts.meaning(value));
            }
        }
        if has_minus_one && only_signs && request.minus_one.is_none() {
            usage!(
                "{} holds 1 and -1 and never 0: say --minus-one absent or --minus-one unknown",
                concepts.joined.name()
            );
        }
        Ok(concepts)
    }

    fn out_of_range(&self, row: usize, column: usize, value: f32) -> anyhow::Error {
        let place = self.joined.get(row).map(|(source, row)| {
            format!("{}, column {}", source.place(row), source.column_name(column))
        });
        anyhow::anyhow!(
            "{}: a concept must be from 0 to {}, or unknown (blank, NaN or -1), not {value}; \
             for percentages, say --concept-max 100",
            place.unwrap_or_default(),
            self.max
        )
    }

    fn raw_row(&self, row: usize) -> Result<Vec<f32>> {
        Ok(match self.joined.get(row) {
            Some((source, row)) => source.array()?.row(row),
            None => vec![f32::NAN; self.count],
        })
    }

    fn meaning(&self, value: f32) -> f32 {
        if value == -1.0 { self.minus_one } else { value / self.max }
    }

    /// From 0 to 1, and NaN for unknown.
    pub fn row(&self, row: usize) -> Result<Vec<f32>> {
        Ok(self.raw_row(row)?.into_iter().map(|value| self.meaning(value)).collect())
    }
}

/// Whether what was given as concepts for each row can only be a row for each class.
pub fn is_by_class(sources: &[Source], labels: &Labels, rows: &Rows) -> bool {
    let [source] = sources else { return false };
    let shares_ids =
        || rows.ids.as_ref().is_some_and(|ids| !matches!(join::by_id(ids, sources), Ok(None)));
    // Labels that run from 1 count one class too many, and get their own message.
    let fits_classes = (0..=1).any(|spare| source.rows() + spare == labels.count());
    matches!(labels.targets, Targets::Classes(_))
        && source.rows() < rows.count()
        && fits_classes
        && !shares_ids()
}

/// Gives each row its class's concepts. Rows of the matrix that have names are matched by them.
pub fn join_by_class(source: Source, labels: Option<&mut Labels>) -> Result<Joined> {
    let Some(labels @ Labels { targets: Targets::Classes(_), .. }) = labels else {
        usage!("--class-concepts needs labels with one class for each row");
    };
    let (count, name) = (labels.count(), source.name.clone());
    let sources = vec![source];
    let row_names = sources[0].ids.first();
    let wanted = match row_names.map(|names| whole_numbers(names)) {
        Some(Some(_)) => {
            Some((labels.first_number..).take(count).map(|number| number.to_string()).collect())
        }
        Some(None) => labels.names.clone(),
        None => None,
    };
    let by_class = match &wanted {
        Some(wanted) => join::by_id(wanted, &sources)?.unwrap_or(vec![None; count]),
        None if sources[0].rows() == count => {
            labels.names = labels.names.take().or(row_names.cloned());
            (0..count).map(|class| Some((0, class))).collect()
        }
        None => bail!(
            "{name} is {}×{}, and needs a row for each of the {count} classes; \
             --first-label 1 is for labels that run from 1, and --class-names for classes without rows",
            sources[0].rows(),
            sources[0].values.columns()
        ),
    };
    let Targets::Classes(classes) = &labels.targets else { unreachable!("checked above") };
    if let Some(&class) = classes.iter().find(|&&class| by_class[class].is_none()) {
        bail!("{name} has no row for the class {}", wanted.unwrap_or_default()[class]);
    }
    Ok(Joined { picks: classes.iter().map(|&class| by_class[class]).collect(), sources })
}
