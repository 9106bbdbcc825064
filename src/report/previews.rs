//! Rows as the reader knows them: a photograph, a text or a table's values. Each is stored once,
//! however often it is shown.

use super::packing::packed;
use super::survey::Candidate;
use crate::data::{Columns, Dataset};
use crate::explain::{Photos, descending};
use crate::model::Model;
use anyhow::Result;
use image::codecs::jpeg::JpegEncoder;
use serde::Serialize;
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
    /// (column, value).
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<Vec<(usize, f32)>>,
    /// A data URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    photo: Option<String>,
    /// The row's class, where each row has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    truth: Option<usize>,
    /// The likeliest class.
    #[serde(skip_serializing_if = "Option::is_none")]
    answer: Option<usize>,
    /// Whether it is far outside the training range.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    far: bool,
}

#[derive(Serialize)]
pub struct Column {
    name: String,
    /// Over the training rows, if the model remembers it.
    mean: Option<f32>,
}

pub struct Previews<'a> {
    file: &'a Dataset<'a>,
    training: Option<&'a Columns>,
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

    pub fn add_example(&mut self, row: usize) {
        self.add(row, &LARGE);
    }

    /// Whether the page has room to show the row once more. An `essential` row is shown by its
    /// name where there is no room for its photograph.
    pub fn add_exhibit(
        &mut self,
        Candidate { row, class, .. }: Candidate,
        essential: bool,
    ) -> bool {
        let is_new = !self.rows.contains_key(&row);
        let lacks_photo = is_new && self.photo_bytes >= PHOTO_BUDGET;
        self.is_cut |= lacks_photo || self.text_bytes >= TEXT_BUDGET;
        if self.text_bytes >= TEXT_BUDGET || (lacks_photo && !essential) {
            return false;
        }
        if is_new {
            self.add(row, &SMALL);
        }
        self.rows.entry(row).or_default().answer = Some(class);
        self.text_bytes += BYTES_A_MENTION;
        true
    }

    /// Call it once all rows are added.
    pub fn mark_far_rows(&mut self) {
        let rows: Vec<_> = self.rows.keys().copied().collect();
        for outlier in
            self.training.iter().flat_map(|range| range.fences().outliers(self.file, &rows))
        {
            self.rows.entry(outlier.row).or_default().far = true;
        }
    }

    fn add(&mut self, row: usize, size: &Size) {
        let file = self.file;
        let is_table = file.texts().is_none()
            && self.photos.is_none()
            && (file.feature_names().is_some() || file.width() <= WIDEST_UNNAMED_TABLE);
        let mut preview = Preview {
            id: file.ids().map(|ids| shortened(&ids[row], SMALL.characters)),
            text: file.texts().map(|texts| shortened(&texts[row], size.characters)),
            values: is_table.then(|| self.values(row, size.columns)),
            truth: file.label(row),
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
    fn values(&mut self, row: usize, most: usize) -> Vec<(usize, f32)> {
        let (file, training) = (self.file, self.training);
        let mut values = vec![0.0; file.width()];
        file.features_into(row, &mut values);
        let distance = |column: usize| {
            let Some(Columns { means, deviations, .. }) = training else { return 0.0 };
            f64::from(values[column] - means[column]).abs()
                / f64::from(deviations[column]).max(1e-30)
        };
        let mut shown = descending((0..values.len()).map(distance));
        shown.truncate(most);
        shown.sort_unstable();
        for &column in &shown {
            self.columns.entry(column).or_insert_with(|| Column {
                name: file
                    .feature_names()
                    .map_or(format!("column {column}"), |names| names[column].clone()),
                mean: training.map(|training| training.means[column]),
            });
        }
        shown.into_iter().map(|column| (column, values[column])).collect()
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
