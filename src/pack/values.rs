//! What an input holds, whatever its format.

use super::array::{Array, Bytes};
use super::texts::Texts;
use crate::data::Number;
use anyhow::{Result, ensure};
use bytemuck::Pod;
use std::io::Write;
use std::path::Path;

/// Stands for an empty cell or a null among numbers. It is a NaN with bits of its own, since
/// `--blank absent` must tell it from the NaN that a file spells out.
pub const BLANK: f32 = f32::from_bits(0x7fc0_b1a0);

#[derive(Clone)]
pub enum Values {
    Numbers(Array),
    /// One column. A null is empty, and a list of words is written as JSON.
    Texts(Texts),
    /// Columns of unlike kinds, with the same number of rows. `words` makes numbers of them.
    Columns(Vec<Values>),
}

impl Values {
    pub fn side_by_side(mut columns: Vec<Self>) -> Result<Self> {
        let rows = columns[0].rows();
        ensure!(columns.iter().all(|column| column.rows() == rows), "its columns differ in length");
        Ok(if columns.len() == 1 { columns.remove(0) } else { Self::Columns(columns) })
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Numbers(array) => array.rows(),
            Self::Texts(texts) => texts.len(),
            Self::Columns(columns) => columns[0].rows(),
        }
    }

    pub fn columns(&self) -> usize {
        match self {
            Self::Numbers(array) => array.columns(),
            Self::Texts(_) => 1,
            Self::Columns(columns) => columns.len(),
        }
    }

    /// The row's first value.
    pub fn text(&self, row: usize) -> String {
        match self {
            Self::Numbers(array) => array.text(row),
            Self::Texts(texts) => texts[row].into(),
            Self::Columns(columns) => columns[0].text(row),
        }
    }

    pub fn to_texts(&self) -> Result<Texts> {
        ensure!(self.columns() == 1, "it has {} columns, where one is needed", self.columns());
        Ok(match self {
            Self::Texts(texts) => texts.clone(),
            _ => (0..self.rows()).map(|row| self.text(row)).collect(),
        })
    }
}

/// Takes rows of f32 or of f64, one at a time, and checks that they are of one length.
pub struct RowWriter<'a, T> {
    out: &'a mut dyn Write,
    blank: T,
    rows: usize,
    width: Option<usize>,
}

impl<T: Pod + From<f32>> RowWriter<'_, T> {
    /// Gathers the rows that `fill` pushes in a temporary file in `scratch`.
    pub fn collect(
        scratch: &Path,
        fill: impl FnOnce(&mut RowWriter<T>) -> Result<()>,
    ) -> Result<Array> {
        let mut shape = [0, 0];
        let bytes = Bytes::spool(scratch, |out| {
            let mut writer = RowWriter { out, blank: BLANK.into(), rows: 0, width: None };
            fill(&mut writer)?;
            shape = [writer.rows, writer.width.unwrap_or(0)];
            Ok(())
        })?;
        let number = if size_of::<T>() == size_of::<f32>() { Number::F32 } else { Number::F64 };
        Array::dense(bytes, number.into(), &shape, false)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn push(&mut self, row: &[T]) -> Result<()> {
        let is_first = self.width.is_none();
        let width = *self.width.get_or_insert(row.len());
        ensure!(
            row.len() == width,
            "row {} has {} values, and the rows before it have {width}",
            self.rows,
            row.len()
        );
        if is_first {
            // Blank rows at the start had to wait until their length was known.
            (0..std::mem::take(&mut self.rows)).try_for_each(|_| self.push_blank())?;
        }
        self.rows += 1;
        Ok(self.out.write_all(bytemuck::cast_slice(row))?)
    }

    pub fn push_blank(&mut self) -> Result<()> {
        self.rows += 1;
        Ok(self.out.write_all(bytemuck::cast_slice(&vec![self.blank; self.width.unwrap_or(0)]))?)
    }
}

/// A table whose format knows its headings and its types, so that no layout need be guessed.
pub struct TypedColumns {
    pub headings: Vec<String>,
    /// The headings of the columns that are a data frame's index.
    pub indexes: Vec<String>,
    /// For each column of class numbers that the file names, the column and the names.
    pub class_names: Vec<(usize, Vec<String>)>,
    /// Reads the given column, up to the given number of rows.
    pub read: Box<dyn Fn(usize, usize) -> Result<Values>>,
}
