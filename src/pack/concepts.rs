//! Concept labels, for each row or for each class.

use super::conventions::{Conventions, Signs};
use super::join::{self, Rows};
use super::joined::Joined;
use super::labels::{ParsedLabels, Targets};
use super::messages::list;
use super::names::whole_numbers;
use super::request::Request;
use super::source::{RowSource, common_headings};
use super::texts::Texts;
use crate::data::{CONCEPT_SCALES, MAX_CONCEPTS, Scale};
use crate::error::usage;
use anyhow::{Result, anyhow, bail, ensure};
use std::collections::BTreeSet;

pub struct Concepts {
    pub joined: Joined,
    pub names: Option<Vec<String>>,
    /// The input's columns, in the order in which they are written.
    pub order: Vec<usize>,
    /// Every value is 0 or 1.
    pub is_binary: bool,
    conventions: Conventions,
    /// For each column, the values that become 0 and 1.
    ranges: Vec<(f32, f32)>,
    /// For each column. Those that are graded keep their units.
    scales: Vec<Scale>,
    /// The values alone would not give those scales.
    are_scales_stated: bool,
    /// -1 may be a value like any other, as among cosines. Among ratings, a model's scale may go
    /// lower than these rows do.
    keeps_minus_one: bool,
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
        let keeps_units = max == 1.0 && !request.rescale_concepts;
        let is_signed = request.concept_scale.is_some_and(|scale| scale.low < 0.0);
        let (mut signs, mut is_binary) = (Signs::default(), true);
        let mut seen = vec![(f32::INFINITY, f32::NEG_INFINITY); count];
        let mut graded = BTreeSet::new();
        for row in 0..joined.picks.len() {
            for (column, value) in joined.numbers(row)?.into_iter().enumerate() {
                if let Some(mark) = conventions.mark(value) {
                    is_binary &= mark == 0.0;
                    continue;
                }
                let is_usual = (0.0..=max).contains(&value) || (value == -1.0 && !is_signed);
                if !is_usual && (max > 1.0 || value.is_infinite()) {
                    let rule = if max > 1.0 { format!("from 0 to {max}") } else { "finite".into() };
                    bail!(
                        "{}: a concept must be {rule}, or unknown (blank, NaN or -1), not {value}; \
                         say --missing {value} if it means unknown",
                        joined.place_of(row, column)
                    );
                }
                graded.extend((keeps_units && !is_usual).then_some(column));
                signs.add(value);
                is_binary &= value == 0.0 || value == max;
                seen[column] = (seen[column].0.min(value), seen[column].1.max(value));
            }
        }
        // A score that never varies has no range of its own.
        let range = |(low, high)| {
            if request.rescale_concepts && low < high { (low, high) } else { (0.0, max) }
        };
        let own = joined.sources[0].metadata.get(CONCEPT_SCALES);
        let own = own.and_then(|json| serde_json::from_str::<Vec<Scale>>(json).ok());
        let own = own.filter(|own| own.len() == count && keeps_units);
        let mut concepts = Self {
            joined,
            names,
            order: (0..count).collect(),
            is_binary,
            conventions,
            ranges: seen.into_iter().map(range).collect(),
            are_scales_stated: own.is_some(),
            scales: own.unwrap_or(vec![Scale::UNIT; count]),
            keeps_minus_one: request.rescale_concepts,
        };
        if !concepts.are_scales_stated || request.concept_scale.is_some() {
            concepts.find_scales(&Vec::from_iter(graded), request.concept_scale)?;
        }
        concepts.keeps_minus_one |= concepts.scales.iter().any(|scale| scale.is_graded());
        if signs.are_all() && !concepts.keeps_minus_one {
            usage!("{}", Signs::question(&concepts.joined.name()));
        }
        Ok(concepts)
    }

    fn find_scales(&mut self, graded: &[usize], stated: Option<Scale>) -> Result<()> {
        /// So few ratings can look like 0 and 1 with a stray by chance.
        const FEW_ROWS: usize = 50;
        let rows = if graded.is_empty() { 0 } else { self.joined.picks.len() };
        let mut columns = vec![Vec::new(); graded.len()];
        for row in 0..rows {
            let values = self.joined.numbers(row)?;
            for (column, &at) in columns.iter_mut().zip(graded) {
                column.push(self.conventions.mark(values[at]).unwrap_or(values[at]));
            }
        }
        let outside = |scale: Scale, column: &[f32]| {
            column.iter().position(|&value| !scale.is_unknown(value) && !scale.holds(value))
        };
        let scale_of = |column: &Vec<f32>| match stated {
            Some(scale) => outside(scale, column).map_or(Ok(scale), Err),
            None => Scale::of(column),
        };
        let found: Vec<_> = columns.iter().map(scale_of).collect();
        for ((own, column), &at) in found.iter().zip(&columns).zip(graded) {
            let mut ratings = found.iter().flatten().filter(|other| other.steps && rows < FEW_ROWS);
            let alike = ratings.find(|&&other| outside(other, column).is_none());
            self.are_scales_stated |= stated.is_some() || own.is_err();
            self.scales[at] = own.or_else(|row| alike.copied().ok_or(row)).map_err(|row| {
                let (place, value) = (self.joined.place_of(row, at), column[row]);
                let (problem, flags) = match stated {
                    Some(scale) => (format!("is outside the scale {scale}"), ""),
                    None => (
                        "does not fit the scale of the column's other values, such as from 0 to 1"
                            .into(),
                        ", or --concept-scale LOW,HIGH if it is a rating",
                    ),
                };
                anyhow!(
                    "{place}: {value} {problem}; say --missing {value} if it means unknown{flags}"
                )
            })?;
        }
        Ok(())
    }

    /// The metadata that states the scales, where it is needed.
    pub fn stated_scales(&self) -> Option<String> {
        let scales = Vec::from_iter(self.order.iter().map(|&column| self.scales[column]));
        serde_json::to_string(&scales).ok().filter(|_| self.are_scales_stated)
    }

    pub fn note(&self) -> Option<String> {
        let graded = self.scales.iter().enumerate().filter(|(_, scale)| scale.is_graded());
        let name = |column| self.joined.sources[0].column_name(column);
        let graded = Vec::from_iter(graded.map(|(at, scale)| format!("{} ({scale})", name(at))));
        (!graded.is_empty())
            .then(|| format!("these concepts are graded, and keep their units: {}", list(graded)))
    }

    /// From 0 to 1 or in their own units, and NaN for unknown.
    pub fn row(&self, row: usize) -> Result<Vec<f32>> {
        let values = self.joined.numbers(row)?;
        let meaning = |&column: &usize| {
            let (value, (low, high)) = (values[column], self.ranges[column]);
            match self.conventions.mark(value) {
                Some(mark) => mark,
                None if self.scales[column].is_graded() => value,
                None if value == -1.0 && !self.keeps_minus_one => f32::NAN,
                None if value == -1.0 && low == 0.0 => value,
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
