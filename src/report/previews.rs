//! Rows as the reader knows them: a photograph, a text or a table's values. Each is stored once,
//! however often it is shown.

use super::packing::{packed, rounded};
use super::survey::Candidate;
use crate::data::{Columns, Dataset, Encoding};
use crate::explain::{Photos, descending};
use crate::model::Model;
use anyhow::Result;
use image::codecs::jpeg::JpegEncoder;
use serde::Serialize;
use serde_json::Value;
use std::collections::BTreeMap;

const JPEG_QUALITY: u8 = 72;
/// A page stops gaining photographs at this many bytes, and rows of any kind at the second.
const PHOTO_BUDGET: usize = 4_000_000;
const TEXT_BUDGET: usize = 1_500_000;
/// About what the page spends each time it refers to a row.
const BYTES_A_MENTION: usize = 30;
/// Columns without names are taken for a table's up to this width, and for an embedding beyond it.
const WIDEST_UNNAMED_TABLE: usize = 16;

/// How much of a row is kept.
struct Size {
    photo_side: u32,
    characters: usize,
    columns: usize,
}

const LARGE: Size = Size { photo_side: 320, characters: 5000, columns: WIDEST_UNNAMED_TABLE };
const SMALL: Size = Size { photo_side: 160, characters: 400, columns: 8 };

#[derive(Default, Serialize)]
pub struct Preview {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// (column, cell).
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<Vec<(usize, Value)>>,
    /// A data URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    photo: Option<String>,
    /// The row's class, where each row has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    truth: Option<usize>,
    /// The likeliest class.
    #[serde(skip_serializing_if = "Option::is_none")]
    answer: Option<usize>,
    /// Whether it has a value unlike any in training.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unusual: bool,
}

#[derive(Serialize)]
pub struct Column {
    name: String,
    /// Of a column of numbers, over the training rows, if the model remembers it.
    mean: Option<f64>,
    /// The share of the training rows in which it is blank.
    blanks: f64,
}

pub struct Previews<'a> {
    file: &'a Dataset<'a>,
    training: Option<&'a Columns>,
    encoding: Option<&'a Encoding>,
    photos: Option<Photos<'a>>,
    pub rows: BTreeMap<usize, Preview>,
    /// Those whose values some row shows.
    pub columns: BTreeMap<usize, Column>,
    photo_bytes: usize,
    text_bytes: usize,
    /// Whether a row was turned away for want of room.
    pub is_cut: bool,
    /// About the photographs that cannot be read.
    pub failures: Vec<String>,
}

impl<'a> Previews<'a> {
    pub fn new(model: &'a Model, file: &'a Dataset<'a>, photos: Option<Photos<'a>>) -> Self {
        Self {
            file,
            training: model.provenance.features.as_ref().map(|summary| &summary.columns),
            encoding: model.provenance.encoding.as_ref(),
            photos,
            rows: BTreeMap::new(),
            columns: BTreeMap::new(),
            photo_bytes: 0,
            text_bytes: 0,
            is_cut: false,
            failures: Vec::new(),
        }
    }

    pub fn has_photo(&self, row: usize) -> bool {
        self.rows.get(&row).is_some_and(|preview| preview.photo.is_some())
    }

    /// Whether a row's values mean something to the reader.
    pub fn shows_values(&self) -> bool {
        let is_all_there_is = self.file.texts().is_none() && self.photos.is_none();
        self.file.is_table() || (is_all_there_is && self.file.columns() <= WIDEST_UNNAMED_TABLE)
    }

    pub fn add_example(&mut self, candidate: Candidate) {
        self.add(candidate, &LARGE);
    }

    /// Whether the page has room to show the row once more. An `essential` row is shown by its
    /// name where there is no room for its photograph.
    pub fn add_exhibit(&mut self, candidate: Candidate, essential: bool) -> bool {
        let Candidate { row, class, .. } = candidate;
        let is_new = !self.rows.contains_key(&row);
        let lacks_photo = is_new && self.photo_bytes >= PHOTO_BUDGET;
        self.is_cut |= lacks_photo || self.text_bytes >= TEXT_BUDGET;
        if self.text_bytes >= TEXT_BUDGET || (lacks_photo && !essential) {
            return false;
        }
        if is_new {
            self.add(candidate, &SMALL);
        }
        self.rows.entry(row).or_default().answer = Some(class);
        self.text_bytes += BYTES_A_MENTION;
        true
    }

    fn add(&mut self, Candidate { row, unusual, .. }: Candidate, size: &Size) {
        let file = self.file;
        let mut preview = Preview {
            id: file.ids().map(|ids| shortened(&ids[row], SMALL.characters)),
            text: file.texts().map(|texts| shortened(&texts[row], size.characters)),
            values: self.shows_values().then(|| self.values(row, size.columns)),
            truth: file.label(row),
            unusual,
            ..Preview::default()
        };
        self.text_bytes += serde_json::to_string(&preview).map_or(0, |json| json.len());
        if let Some(photos) = self.photos.as_ref().filter(|_| self.photo_bytes < PHOTO_BUDGET) {
            let url = data_url(photos, row, size.photo_side);
            preview.photo = url.map_err(|error| self.failures.push(format!("{error:#}"))).ok();
            self.photo_bytes += preview.photo.as_ref().map_or(0, String::len);
        }
        self.rows.insert(row, preview);
    }

    /// Of a wide table, the `most` that are furthest from their training means.
    fn values(&mut self, row: usize, most: usize) -> Vec<(usize, Value)> {
        let file = self.file;
        let (mut features, mut distances) = (vec![0.0; file.width()], vec![0.0; file.columns()]);
        file.features_into(row, &mut features);
        for Columns { means, deviations, .. } in self.training.iter() {
            for (at, x) in features.iter().enumerate() {
                let distance = f64::from((x - means[at]).abs() / deviations[at].max(1e-30));
                // A word is unusual for being there, and not for the absence of the others.
                let counts = file.indicated(at).is_none() || *x > means[at];
                let own = &mut distances[file.column_of(at)];
                *own = if counts { distance.max(*own) } else { *own };
            }
        }
        let mut shown = descending(distances);
        shown.truncate(most);
        shown.sort_unstable();
        shown.into_iter().map(|column| (column, self.cell(row, column))).collect()
    }

    /// As the user has it. The page gains the column's name.
    pub fn cell(&mut self, row: usize, column: usize) -> Value {
        if !self.columns.contains_key(&column) {
            let (mean, blanks) = self.mean_and_blanks(column).unwrap_or_default();
            self.columns.insert(column, Column { name: self.file.heading(column), mean, blanks });
        }
        match self.file.cell(row, column) {
            Value::String(word) => shortened(&word, SMALL.characters).into(),
            other => other,
        }
    }

    fn mean_and_blanks(&self, column: usize) -> Option<(Option<f64>, f64)> {
        let mean = |feature: usize| self.training.map(|own| rounded(own.means[feature]));
        let Some(Encoding(codings)) = self.encoding else { return Some((mean(column), 0.0)) };
        let first: usize = codings[..column].iter().map(|coding| coding.width()).sum();
        let own = &codings[column];
        let blanks = if own.flagged { mean(first + own.fill.len())? } else { 0.0 };
        Some((mean(first).filter(|_| own.words.is_none()).map(|x| x + own.origin), blanks))
    }
}

fn shortened(text: &str, characters: usize) -> String {
    text.char_indices()
        .nth(characters)
        .map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

fn data_url(photos: &Photos, row: usize, side: u32) -> Result<String> {
    let mut jpeg = Vec::new();
    JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY)
        .encode_image(&photos.load(row, side)?)?;
    Ok(format!("data:image/jpeg;base64,{}", packed(&jpeg)))
}
