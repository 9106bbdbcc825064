//! The photographs behind a file's rows, cut as the backbone saw them.

use super::Saliency;
use crate::data::Dataset;
use anyhow::{Context, Result, ensure};
use image::imageops::{self, FilterType};
use image::{DynamicImage, GrayImage, ImageDecoder, ImageReader, RgbImage, RgbaImage};
use serde::Deserialize;
use std::path::{Component, Path, PathBuf};

/// Red, green, blue and opacity of what covers a map's weakest places. It fades to nothing at the
/// peak, since a tint there would falsify the colours that many concepts are about.
pub const SHADE: [u8; 4] = [8, 12, 30, 175];

pub const CROP_UNKNOWN: &str =
    "the file does not record its `preprocessing`, so each map is spread over its whole photograph";

/// The part of extraction's record that says what the maps cover: the middle of the photograph.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub enum Crop {
    /// A square, whose side is `crop` where the photograph's shorter one is `resize`.
    Square { resize: f64, crop: f64 },
    /// This share of the width, and of the height.
    Stretched { covers: f64 },
}

impl Crop {
    fn share(self) -> f64 {
        match self {
            Self::Square { resize, crop } => crop / resize,
            Self::Stretched { covers } => covers,
        }
    }
}

pub struct Photos<'a> {
    folder: &'a Path,
    ids: &'a [String],
    /// `None` for the whole image.
    pub crop: Option<Crop>,
}

impl<'a> Photos<'a> {
    pub fn new(folder: &'a Path, file: &'a Dataset<'a>) -> Result<Self> {
        let path = file.path().display();
        ensure!(folder.is_dir(), "--images {} is not a folder", folder.display());
        let ids = file.ids().with_context(|| {
            format!("--images needs `ids`, the images' paths, and {path} has none")
        })?;
        let crop =
            file.metadata("preprocessing").and_then(|text| serde_json::from_str::<Crop>(text).ok());
        Ok(Self {
            folder,
            ids,
            crop: crop.filter(|crop| crop.share() > 0.0 && crop.share() <= 1.0),
        })
    }

    /// Only under the folder, so that a file's ids cannot put other pictures into a report.
    pub fn path(&self, row: usize) -> Option<PathBuf> {
        let id = Path::new(&self.ids[row]);
        let id = id.strip_prefix(self.folder).unwrap_or(id);
        let inside =
            id.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        // CUB's ids start inside its folder `images`.
        let places = [self.folder.join(id), self.folder.join("images").join(id)];
        places.into_iter().find(|path| inside && path.is_file())
    }

    /// At most `side` pixels each way.
    pub fn load(&self, row: usize, side: u32) -> Result<RgbImage> {
        let (id, folder) = (&self.ids[row], self.folder.display());
        let path =
            self.path(row).with_context(|| format!("there is no image {id:?} under {folder}"))?;
        let mut image =
            upright(&path).with_context(|| format!("cannot read {}", path.display()))?;
        if let Some(crop) = self.crop {
            let (width, height) = (image.width(), image.height());
            let sides = if let Crop::Square { .. } = crop {
                [width.min(height); 2]
            } else {
                [width, height]
            };
            let [wide, high] =
                sides.map(|side| ((f64::from(side) * crop.share()).round() as u32).max(1));
            image = image.crop_imm((width - wide) / 2, (height - high) / 2, wide, high);
        }
        // The backbone saw what is transparent as white.
        let image = image.resize(side, side, FilterType::Triangle).into_rgba8();
        let mut page = RgbaImage::from_pixel(image.width(), image.height(), [255; 4].into());
        imageops::overlay(&mut page, &image, 0, 0);
        Ok(DynamicImage::from(page).into_rgb8())
    }
}

fn upright(path: &Path) -> Result<DynamicImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// The photograph with a concept's map over it.
pub fn overlaid(photo: &RgbImage, saliency: &Saliency) -> RgbImage {
    let grid =
        GrayImage::from_raw(saliency.columns as u32, saliency.rows as u32, saliency.levels());
    let grid = grid.expect("there is a level for each place");
    let levels = imageops::resize(&grid, photo.width(), photo.height(), FilterType::Triangle);
    let mut picture = photo.clone();
    for (pixel, level) in picture.pixels_mut().zip(levels.pixels()) {
        let cover = f32::from(SHADE[3]) * f32::from(255 - level[0]) / (255.0 * 255.0);
        for (value, shade) in pixel.0.iter_mut().zip(SHADE) {
            *value = (f32::from(*value) * (1.0 - cover) + f32::from(shade) * cover).round() as u8;
        }
    }
    picture
}
