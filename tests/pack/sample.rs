//! The data set that `fixtures/pack/make.py` writes, and a folder to pack it in.

use anyhow::Result;
use cbm_auc::data::{Dataset, Splits};
use cbm_auc::pack::{Packed, Request, pack};
use clap::Parser;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub const ROWS: usize = 12;
pub const CLASSES: [&str; 3] = ["heron", "owl", "wren"];
pub const CONCEPTS: [&str; 3] = ["bill::long", "bill::short", "eyes::large"];

pub fn features() -> Vec<Vec<f32>> {
    each_row(|row| (0..5).map(|column| ((row * 5 + column) as f32 - 20.0) / 4.0).collect())
}

pub fn labels() -> Vec<usize> {
    each_row(|row| row % 3)
}

pub fn concepts() -> Vec<Vec<f32>> {
    each_row(|row| (0..3).map(|bit| (row >> bit & 1) as f32).collect())
}

pub fn ids() -> Vec<String> {
    each_row(|row| format!("{}/{row:02}.jpg", CLASSES[row % 3]))
}

pub fn splits() -> Splits {
    Splits { train: (0..6).collect(), val: (6..9).collect(), test: (9..12).collect() }
}

fn each_row<T>(value: impl Fn(usize) -> T) -> Vec<T> {
    (0..ROWS).map(value).collect()
}

/// A line of text for each row.
pub fn lines(line: impl Fn(usize) -> String) -> String {
    each_row(|row| line(row) + "\n").concat()
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/pack").join(name)
}

fn matrix(
    file: &Dataset<'static>,
    width: usize,
    read: fn(&Dataset<'static>, usize, &mut [f32]),
) -> Vec<Vec<f32>> {
    let mut rows = vec![vec![f32::INFINITY; width]; file.rows()];
    rows.iter_mut().enumerate().for_each(|(row, out)| read(file, row, out));
    rows
}

pub fn features_of(file: &Dataset<'static>) -> Vec<Vec<f32>> {
    matrix(file, file.width(), Dataset::features_into)
}

pub fn targets_of(file: &Dataset<'static>) -> Vec<Vec<f32>> {
    matrix(file, file.task().unwrap().classes, Dataset::targets_into)
}

/// With -1 for unknown, since NaN equals nothing.
pub fn concepts_of(file: &Dataset<'static>) -> Vec<Vec<f32>> {
    let mut rows = matrix(file, file.named(), Dataset::concepts_into);
    for value in rows.iter_mut().flatten() {
        assert!(*value >= 0.0 || value.is_nan());
        *value = if value.is_nan() { -1.0 } else { *value };
    }
    rows
}

pub fn labels_of(file: &Dataset<'static>) -> Vec<usize> {
    (0..file.rows()).map(|row| file.label(row).unwrap()).collect()
}

/// With -1 for unknown.
pub fn known_labels_of(file: &Dataset) -> Vec<i64> {
    (0..file.rows()).map(|row| file.label(row).map_or(-1, |label| label as i64)).collect()
}

/// Checks everything that the sample has but the names.
#[track_caller]
pub fn assert_whole(file: &Dataset<'static>) {
    assert_eq!(features_of(file), features());
    assert_eq!(labels_of(file), labels());
    assert_eq!(concepts_of(file), concepts());
    assert_eq!(file.split(0), splits());
    assert_eq!(file.ids().unwrap(), ids());
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in: {text}");
    }
}

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    request: Request,
}

pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    /// In `flags`, `@name` is a fixture, `%name` is a file in this folder, and + is a space.
    pub fn try_pack(&self, flags: &str) -> Result<Packed> {
        let expand = |word: &str| match (word.split_once('@'), word.split_once('%')) {
            (Some((before, name)), _) => format!("{before}{}", fixture(name).display()),
            (_, Some((before, name))) => format!("{before}{}", self.path(name).display()),
            _ => word.replace('+', " "),
        };
        let line = format!("pack -o %out.bin {flags}");
        pack(&Command::try_parse_from(line.split(' ').map(expand))?.request, &|_, _| {})
    }

    #[track_caller]
    pub fn pack(&self, flags: &str) -> Dataset<'static> {
        self.pack_with_notes(flags).0
    }

    /// The notes include the warnings.
    #[track_caller]
    pub fn pack_with_notes(&self, flags: &str) -> (Dataset<'static>, String) {
        let packed = self.try_pack(flags).map_err(|error| format!("{flags}: {error:#}")).unwrap();
        let notes = [packed.notes, packed.summary.warnings].concat().join("\n");
        (Dataset::open(&self.path("out.bin")).unwrap(), notes)
    }

    #[track_caller]
    pub fn refuses(&self, flags: &str, parts: &[&str]) {
        assert_mentions(&format!("{:#}", self.try_pack(flags).unwrap_err()), parts);
    }
}

/// Checks the 60 rows that `fixtures/pack/make_keys.py` writes, whose first feature rounds to
/// their class.
#[track_caller]
pub fn assert_labels_fit(file: &Dataset<'static>) {
    let rounded = Vec::from_iter(features_of(file).iter().map(|row| row[0].round() as usize));
    assert_eq!((file.rows(), file.width()), (60, 2));
    assert_eq!(labels_of(file), rounded);
}
