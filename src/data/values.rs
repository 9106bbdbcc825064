//! A typed view of an array that something else holds: a mapped file, or a caller.

use super::Number;
use super::container::{StoredTensor, show_shape};
use anyhow::{Result, ensure};
use std::sync::Arc;

pub(super) type SharedBytes<'a> = Arc<dyn AsRef<[u8]> + Send + Sync + 'a>;

/// Row-major values whose first axis counts rows. A clone shares them.
#[derive(Clone)]
pub struct Values<'a> {
    holder: SharedBytes<'a>,
    start: usize,
    pub(super) number: Number,
    pub(super) shape: Vec<usize>,
}

impl<'a> Values<'a> {
    /// `bytes` are little-endian, and may be borrowed or owned.
    pub fn new(
        bytes: impl AsRef<[u8]> + Send + Sync + 'a,
        number: Number,
        shape: Vec<usize>,
    ) -> Result<Self> {
        let found = bytes.as_ref().len();
        let needed = shape.iter().try_fold(number.size(), |size, &axis| size.checked_mul(axis));
        ensure!(
            needed == Some(found),
            "{} values do not make an array of {}",
            found / number.size(),
            show_shape(&shape)
        );
        Ok(Self { holder: Arc::new(bytes), start: 0, number, shape })
    }

    pub(super) fn in_file(file: &SharedBytes<'a>, tensor: StoredTensor) -> Self {
        let StoredTensor { number, shape, start } = tensor;
        Self { holder: file.clone(), start, number, shape }
    }

    /// Values in each row.
    pub(super) fn columns(&self) -> usize {
        self.shape[1..].iter().product()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        let length = self.shape.iter().product::<usize>() * self.number.size();
        &(*self.holder).as_ref()[self.start..][..length]
    }

    pub(super) fn row(&self, row: usize) -> &[u8] {
        let length = self.columns() * self.number.size();
        &self.bytes()[row * length..][..length]
    }

    pub(super) fn value(&self, row: usize, column: usize) -> f64 {
        self.number.read(&self.row(row)[column * self.number.size()..])
    }

    pub(super) fn decode(&self, row: usize, out: &mut [f32]) {
        self.number.decode(self.row(row), out);
    }

    /// Decodes a row in which -1 means unknown, as NaN does.
    pub(super) fn decode_known(&self, row: usize, out: &mut [f32]) {
        self.decode(row, out);
        for value in out {
            *value = if *value < 0.0 { f32::NAN } else { *value };
        }
    }
}
