//! How a table's columns become features. A model holds this, so that new rows come in as typed.

use super::columns::EMBEDDING_WIDTH;
use super::text::fold;
use super::{Dataset, Number};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The most distinct words in a column.
pub const MAX_WORDS: usize = 1000;
/// A column with more words than this must also repeat them.
const FEW_WORDS: usize = 50;
/// The most values that medians are taken from.
const SAMPLE_VALUES: usize = 1 << 22;
/// A column is moved to 0 before it is rounded to f32 if it lies this many of its ranges from there.
pub const FAR_FROM_ZERO: f64 = 1024.0;

/// A column gives a number, or one feature for each of its words, and then any flag.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coding {
    /// `None` for a column of numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub words: Option<Vec<String>>,
    /// What is taken from a number first.
    pub origin: f64,
    /// The features of a blank: the training median, or each word's share.
    pub fill: Vec<f32>,
    /// Whether training had blanks, so that one more feature marks them.
    pub flagged: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoding(pub Vec<Coding>);

impl Coding {
    pub fn width(&self) -> usize {
        self.fill.len() + usize::from(self.flagged)
    }

    /// Whether its feature is the number itself, as long as there is no blank.
    pub(super) fn is_plain(&self) -> bool {
        self.words.is_none() && self.origin == 0.0 && !self.flagged
    }

    fn of_numbers(mut known: Vec<f64>, is_precise: bool, flagged: bool) -> Self {
        known.sort_unstable_by(f64::total_cmp);
        let at = |place: usize| known.get(place).copied().unwrap_or(0.0);
        let (last, tenth) = (known.len().saturating_sub(1), known.len() / 10);
        let (median, range) =
            ((at(last / 2) + at(known.len() / 2)) / 2.0, at(last - tenth) - at(tenth));
        let is_far = is_precise && range > 0.0 && median.abs() > FAR_FROM_ZERO * range;
        let origin = if is_far { median } else { 0.0 };
        Self { words: None, origin, fill: vec![(median - origin) as f32], flagged }
    }

    fn of_words(data: &Dataset, column: usize, rows: &[usize], words: &[String]) -> Result<Self> {
        let mut counts = vec![0usize; words.len()];
        let codes = rows.iter().map(|&row| data.stored_cell(row, column));
        codes.filter(|code| !code.is_nan()).for_each(|code| counts[code as usize] += 1);
        let (known, mut seen) = (counts.iter().sum::<usize>(), BTreeMap::new());
        for (word, count) in words.iter().zip(counts).filter(|&(_, count)| count > 0) {
            seen.entry(fold(word)).or_insert((word.clone(), 0)).1 += count;
        }
        ensure!(
            seen.len() <= MAX_WORDS && (seen.len() <= FEW_WORDS || 2 * seen.len() <= known),
            "{} has {} distinct words in {known} training rows, too many to learn from: leave it \
             out if it names the rows, merge its rare words, or give free text to engine-extract",
            data.column_name(column),
            seen.len()
        );
        let share = |(word, count)| (word, count as f32 / known as f32);
        let (words, fill) = seen.into_values().map(share).unzip();
        Ok(Self { words: Some(words), origin: 0.0, fill, flagged: known < rows.len() })
    }
}

impl Encoding {
    /// From the training `rows`. `None` for an embedding, which is read as it is.
    pub fn fit(data: &Dataset, rows: &[usize]) -> Result<Option<Self>> {
        let is_precise = data.number().size() >= 4 && data.number() != Number::F32;
        if !(data.is_table() || is_precise && data.columns() < EMBEDDING_WIDTH) {
            return Ok(None);
        }
        let stride = (rows.len() * data.columns()).div_ceil(SAMPLE_VALUES).max(1);
        let coding = |column: usize| {
            if let Some(words) = data.words(column) {
                return Coding::of_words(data, column, rows, words);
            }
            let cells = rows.iter().map(|&row| data.stored_cell(row, column));
            let flagged = data.has_blanks(column) && cells.clone().any(f64::is_nan);
            let known = cells.step_by(stride).filter(|x| !x.is_nan()).collect();
            Ok(Coding::of_numbers(known, is_precise, flagged))
        };
        let codings = (0..data.columns()).map(coding).collect::<Result<Vec<_>>>()?;
        Ok((data.is_table() || !codings.iter().all(Coding::is_plain)).then_some(Self(codings)))
    }

    /// How many features it makes.
    pub fn width(&self) -> usize {
        self.0.iter().map(Coding::width).sum()
    }

    pub fn is_consistent(&self) -> bool {
        self.0.iter().all(|own| own.fill.len() == own.words.as_ref().map_or(1, Vec::len))
    }
}
