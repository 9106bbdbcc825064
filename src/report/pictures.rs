//! Photographs as data URLs, each stored once however often it is shown.

use crate::explain::Photos;
use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use std::collections::BTreeMap;

const JPEG_QUALITY: u8 = 72;
/// A page stops gaining photographs at this many bytes.
const BUDGET: usize = 4_000_000;

pub struct Pictures<'a> {
    photos: Option<Photos<'a>>,
    /// `None` for one that cannot be read.
    pub by_row: BTreeMap<usize, Option<String>>,
    bytes: usize,
    pub failures: Vec<String>,
}

impl<'a> Pictures<'a> {
    pub fn new(photos: Option<Photos<'a>>) -> Self {
        Self { photos, by_row: BTreeMap::new(), bytes: 0, failures: Vec::new() }
    }

    pub fn wanted(&self) -> bool {
        self.photos.is_some()
    }

    /// Whether the page has the row's photograph, now or from before.
    pub fn add(&mut self, row: usize, side: u32) -> bool {
        let Some(photos) = &self.photos else { return false };
        if !self.by_row.contains_key(&row) && self.bytes < BUDGET {
            let url = photos.load(row, side).and_then(|photo| {
                let mut jpeg = Vec::new();
                JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY).encode_image(&photo)?;
                Ok(format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(jpeg)))
            });
            let url = url.map_err(|error| self.failures.push(format!("{error:#}"))).ok();
            self.bytes += url.as_ref().map_or(0, String::len);
            self.by_row.insert(row, url);
        }
        self.by_row.get(&row).is_some_and(Option::is_some)
    }
}
