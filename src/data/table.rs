//! A table's cells, which may be words or blank, and the features that an [`Encoding`] makes of them.
//!
//! A *column* is what the user has, and a *feature* is what a model reads. They are the same
//! wherever there is no encoding.

use super::text::{fold, number, quantity};
use super::{Dataset, EMBEDDING_WIDTH, Encoding, Outlier};
use anyhow::{Result, bail};
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

/// The metadata that lists, for each column, null or its words. A cell holds its word's place there.
pub const FEATURE_WORDS: &str = "feature_words";
/// What a word means that the model never saw.
const UNSEEN: f64 = f64::INFINITY;

/// Whether these are a table's headings, and not the numbered columns of an embedding.
pub fn names_a_table(names: &[String]) -> bool {
    let stem = |name: &'_ String| name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
    names.len() < EMBEDDING_WIDTH || names.iter().any(|name| stem(name) != stem(&names[0]))
}

/// An encoding, fitted to the way that one file spells its cells.
pub(super) struct View {
    encoding: Encoding,
    /// For each column. Of a file's words: each one's number, or its place among the model's. Of
    /// numbers where the model has words: the number that each of those can stand for, as "no" for 0.
    meanings: Vec<Vec<f64>>,
    /// For each feature, its column, and its place among that column's features.
    pub owners: Vec<(usize, usize)>,
}

/// NaN for a word that is no number.
fn numbers_of(words: &[String]) -> Vec<f64> {
    words.iter().map(|word| quantity(word).unwrap_or(f64::NAN)).collect()
}

/// [`UNSEEN`] unless exactly one of `numbers` matches.
fn place_of(numbers: &[f64], matches: impl Fn(f64) -> bool) -> f64 {
    let mut places = (0..numbers.len()).filter(|&at| matches(numbers[at]));
    places.next().filter(|_| places.next().is_none()).map_or(UNSEEN, |at| at as f64)
}

impl Dataset<'_> {
    pub fn is_table(&self) -> bool {
        self.feature_names().is_some_and(names_a_table)
    }

    fn stored_column(&self, column: usize) -> usize {
        self.column_order.as_ref().map_or(column, |order| order[column])
    }

    /// A number, or the place of a word among [`Dataset::words`]; NaN for a blank.
    pub fn stored_cell(&self, row: usize, column: usize) -> f64 {
        self.parts.features.value(row, self.stored_column(column))
    }

    /// `None` for a column of numbers.
    pub fn words(&self, column: usize) -> Option<&[String]> {
        self.words.get(self.stored_column(column))?.as_deref()
    }

    pub fn has_blanks(&self, column: usize) -> bool {
        self.blanks.get(self.stored_column(column)) == Some(&true)
    }

    /// As the user has it: a number, a word, or null.
    pub fn cell(&self, row: usize, column: usize) -> Value {
        let number = self.stored_cell(row, column);
        match self.words(column) {
            _ if number.is_nan() => Value::Null,
            Some(words) => words.get(number as usize).cloned().into(),
            // By way of text, so that an f32 keeps the few digits that it was typed with.
            None if f64::from(number as f32) == number => {
                (number as f32).to_string().parse().unwrap_or_default()
            }
            None => number.into(),
        }
    }

    /// The same rows as a model with this encoding reads them.
    pub fn with_encoding(mut self, encoding: Option<&Encoding>) -> Result<Self> {
        let is_raw = |&column: &usize| self.words(column).is_some() || self.has_blanks(column);
        let (raw, found) = ((0..self.columns()).find(is_raw), self.columns());
        if let Some(own) = encoding.map(|all| all.0.len()).filter(|&own| own != found) {
            bail!(
                "the model reads {own} features a row, and {} has {found}",
                self.path().display()
            );
        }
        let encoding = match (encoding, raw) {
            (None, Some(column)) => bail!(
                "{} of {} has words or blanks, and the model was not trained to read any: give it \
                 numbers, or train it again on a table with headings",
                self.column_name(column),
                self.path().display()
            ),
            (Some(all), _) if raw.is_some() || !all.0.iter().all(|own| own.is_plain()) => all,
            _ => return Ok(Self { view: None, ..self }),
        };
        let meanings = (0..self.columns()).map(|column| self.meanings(column, encoding));
        let features = |(column, width)| (0..width).map(move |place| (column, place));
        self.view = Some(Arc::new(View {
            meanings: meanings.collect::<Result<_>>()?,
            owners: encoding
                .0
                .iter()
                .map(|own| own.width())
                .enumerate()
                .flat_map(features)
                .collect(),
            encoding: encoding.clone(),
        }));
        Ok(self)
    }

    fn meanings(&self, column: usize, encoding: &Encoding) -> Result<Vec<f64>> {
        Ok(match (self.words(column), &encoding.0[column].words) {
            (None, None) => Vec::new(),
            (None, Some(known)) => numbers_of(known),
            (Some(words), Some(known)) => {
                let places: HashMap<_, _> =
                    known.iter().map(|word| fold(word)).zip(0u32..).collect();
                // A spreadsheet may have saved `038` as `38`.
                let numbers = numbers_of(known);
                let by_number = |own: Option<f64>| place_of(&numbers, |x| Some(x) == own);
                let place = |word: &String| {
                    places.get(&fold(word)).map_or_else(|| by_number(number(word)), |&at| at.into())
                };
                words.iter().map(place).collect()
            }
            (Some(words), None) => {
                let numbers: Vec<_> =
                    words.iter().map(|word| quantity(word).filter(|x| !x.is_infinite())).collect();
                let is_word = |code: f64| !code.is_nan() && numbers[code as usize].is_none();
                if let Some(row) =
                    (0..self.rows()).find(|&row| is_word(self.stored_cell(row, column)))
                {
                    let (path, cell) = (self.path().display(), self.describe_cell(row, column));
                    bail!("in {path}, {cell}, where the model knows only numbers");
                }
                numbers.into_iter().map(|number| number.unwrap_or(f64::NAN)).collect()
            }
        })
    }

    /// A number, or the place of a word among the model's; NaN for a blank, or [`UNSEEN`].
    fn meaning(&self, view: &View, row: usize, column: usize) -> f64 {
        let (cell, meanings) = (self.stored_cell(row, column), &view.meanings[column]);
        match (self.words(column), &view.encoding.0[column].words) {
            _ if cell.is_nan() => cell,
            (Some(_), _) => meanings.get(cell as usize).copied().unwrap_or(UNSEEN),
            (None, Some(_)) => place_of(meanings, |x| x as f32 == cell as f32),
            (None, None) => cell,
        }
    }

    pub(super) fn encode(&self, view: &View, row: usize, mut out: &mut [f32]) {
        for (column, coding) in view.encoding.0.iter().enumerate() {
            let own = out.split_off_mut(..coding.width()).expect("the buffer is one row long");
            let meaning = self.meaning(view, row, column);
            own.fill(0.0);
            if !meaning.is_finite() {
                own.fill(1.0);
                own[..coding.fill.len()].copy_from_slice(&coding.fill);
            } else if coding.words.is_some() {
                own[meaning as usize] = 1.0;
            } else {
                own[0] = (meaning - coding.origin) as f32;
            }
        }
    }

    /// The first column in which a row has a word that training never saw, or a blank where it had none.
    pub fn novel_column(&self, row: usize) -> Option<usize> {
        let view = self.view.as_ref()?;
        (0..self.columns()).find(|&column| {
            let meaning = self.meaning(view, row, column);
            meaning == UNSEEN || (meaning.is_nan() && !view.encoding.0[column].flagged)
        })
    }

    pub fn column_of(&self, feature: usize) -> usize {
        self.view.as_ref().map_or(feature, |view| view.owners[feature].0)
    }

    /// What a feature that is 0 or 1 stands for: a word, or "blank". `None` for a number.
    pub fn indicated(&self, feature: usize) -> Option<&str> {
        let view = self.view.as_ref()?;
        let (column, place) = view.owners[feature];
        match &view.encoding.0[column] {
            coding if place == coding.fill.len() => Some("blank"),
            coding => Some(&coding.words.as_ref()?[place]),
        }
    }

    /// Of a row's cells, so it survives shuffling, appending, new ids and another encoding.
    pub fn row_hash(&self, row: usize) -> u64 {
        let mut cells = vec![0.0; self.columns()];
        self.decode_columns(&self.parts.features, row, &mut cells);
        for (column, cell) in cells
            .iter_mut()
            .enumerate()
            .filter(|_| !self.blanks.is_empty() || !self.words.is_empty())
        {
            *cell = match self.words(column).and_then(|words| words.get(*cell as usize)) {
                _ if cell.is_nan() => f32::NAN,
                Some(word) => (xxh3_64(fold(word).as_bytes()) >> 40) as f32,
                None => *cell,
            };
        }
        xxh3_64(bytemuck::cast_slice(&cells))
    }

    /// As messages call it: `row 7 (its id)`.
    pub fn row_name(&self, row: usize) -> String {
        let id = self.ids().map(|ids| format!(" ({})", crate::writing::text::printable(&ids[row])));
        format!("row {row}{}", id.unwrap_or_default())
    }

    /// As pages and results call it.
    pub fn heading(&self, column: usize) -> String {
        self.feature_names().map_or(format!("column {column}"), |names| names[column].clone())
    }

    /// As messages call it.
    pub fn column_name(&self, column: usize) -> String {
        self.feature_names().map_or(self.heading(column), |names| format!("{:?}", names[column]))
    }

    /// `row 7 has -9999 in column 0`.
    pub fn describe_cell(&self, row: usize, column: usize) -> String {
        let cell = Some(self.cell(row, column)).filter(|cell| !cell.is_null());
        let cell = cell.map_or("a blank".into(), |cell| cell.to_string());
        format!("{} has {cell} in {}", self.row_name(row), self.column_name(column))
    }

    pub fn describe(&self, Outlier { row, feature }: Outlier) -> String {
        self.describe_cell(row, self.column_of(feature))
    }
}
