//! Concept labels, for each row or for each class.

use super::conventions::{Conventions, Signs};
use super::join::{self, Rows};
use super::joined::Joined;
use super::labels::{ParsedLabels, Targets};
use super::names::whole_numbers;
use super::request::Request;
use super::source::{RowSource, common_headings};
use super::texts::Texts;
use crate::data::MAX_CONCEPTS;
use crate::error::usage;
use anyhow::{Result, bail, ensure};

pub struct Concepts {
    pub joined: Joined,
    pub names: Option<Vec<String>>,
    /// The input's columns, in the order in which they are written.
    pub order: Vec<usize>,
    /// Every value is 0 or 1.
    pub is_binary: bool,
    conventions: Conventions,
    /// For each column, the scores that become 0 and 1.
    ranges: Vec<(f32, f32)>,
    /// -1 is a score like any other, as among cosines.
    minus_one_is_score: bool,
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
        let (conventions, max) = (Conventions::of(request), f32::from(request.concept_max));
        let (mut signs, mut is_binary) = (Signs::default(), true);
        let mut seen = vec![(f32::INFINITY, f32::NEG_INFINITY); count];
        for row in 0..joined.picks.len() {
            for (column, value) in joined.numbers(row)?.into_iter().enumerate() {
                if let Some(mark) = conventions.mark(value) {
                    is_binary &= mark == 0.0;
                    continue;
                }
                let is_usual = (0.0..=max).contains(&value) || value == -1.0;
                if !(is_usual || (request.rescale_concepts && value.is_finite())) {
                    bail!(
                        "{}: a concept must be from 0 to {max}, or unknown (blank, NaN or -1), not {value}; \
                         say --concept-max 100 for percentages, --rescale-concepts for scores such as \
                         cosines, or --missing {value} if it means unknown",
                        joined.place_of(row, column)
                    );
                }
                signs.add(value);
                is_binary &= value == 0.0 || value == max;
                seen[column] = (seen[column].0.min(value), seen[column].1.max(value));
            }
        }
        if signs.are_all() && !request.rescale_concepts {
            usage!("{}", Signs::question(&joined.name()));
        }
        // A score that never varies has no range of its own.
        let range = |(low, high)| {
            if request.rescale_concepts && low < high { (low, high) } else { (0.0, max) }
        };
        Ok(Self {
            joined,
            names,
            order: (0..count).collect(),
            is_binary,
            conventions,
            ranges: seen.into_iter().map(range).collect(),
            minus_one_is_score: request.rescale_concepts,
        })
    }

    /// From 0 to 1, and NaN for unknown.
    pub fn row(&self, row: usize) -> Result<Vec<f32>> {
        let values = self.joined.numbers(row)?;
        let meaning = |&column: &usize| {
            let (value, (low, high)) = (values[column], self.ranges[column]);
            match self.conventions.mark(value) {
                Some(mark) => mark,
                None if value == -1.0 && !self.minus_one_is_score => f32::NAN,
                None => {
                    let [value, low, high] = [value, low, high].map(f64::from);
                    ((value - low) / (high - low)).clamp(0.0, 1.0) as f32
                }
            }
        };
        Ok(self.order.iter().map(meaning).collect())
    }
}

/// Whether what was given as concepts for each row can only be a row for each class.
pub fn is_by_class(sources: &[RowSource], labels: &ParsedLabels, rows: &Rows) -> bool {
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
pub fn join_by_class(source: RowSource, labels: Option<&mut ParsedLabels>) -> Result<Joined> {
    let Some(labels @ ParsedLabels { targets: Targets::Classes(_), .. }) = labels else {
        usage!("--class-concepts needs labels with one class for each row");
    };
    let (count, name) = (labels.count(), source.name.clone());
    let sources = vec![source];
    let row_names = sources[0].ids().map(Texts::to_vec);
    let wanted = match row_names.as_deref().map(whole_numbers) {
        Some(Some(_)) => {
            Some((labels.first_number..).take(count).map(|number| number.to_string()).collect())
        }
        Some(None) => labels.names.clone(),
        None => None,
    };
    let by_class = match &wanted {
        Some(wanted) => {
            join::by_id(&wanted.iter().collect(), &sources)?.unwrap_or(vec![None; count])
        }
        None if sources[0].rows() == count => {
            labels.names = labels.names.take().or(row_names);
            (0..count).map(|class| Some((0, class as u32))).collect()
        }
        None => bail!(
            "{name} is {}×{}, and needs a row for each of the {count} classes; \
             --first-label 1 is for labels that run from 1, and --class-names for classes without rows",
            sources[0].rows(),
            sources[0].values.columns()
        ),
    };
    let Targets::Classes(classes) = &labels.targets else { unreachable!("checked above") };
    let classes = classes.iter().map(|class| class.map(|class| class as usize));
    if let Some(class) = classes.clone().flatten().find(|&class| by_class[class].is_none()) {
        bail!("{name} has no row for the class {}", wanted.unwrap_or_default()[class]);
    }
    Ok(Joined { picks: classes.map(|class| by_class[class?]).collect(), sources })
}
