//! Arrays as other programs store them, read in place.

use crate::data::Number;
use crate::data::container::show_shape;
use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;
use std::io::{BufWriter, Write};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

/// How many values one byte of a file may stand for. Broadcast tensors and shared lists repeat
/// values, and without a bound a damaged file of a few bytes could fill the disk.
pub const MAX_EXPANSION: usize = 1000;

/// A shared stretch of a mapped file or of memory.
#[derive(Clone)]
pub struct Bytes {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    pub fn new(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self { range: 0..owner.as_ref().len(), owner: Arc::new(owner) }
    }

    /// Gathers bytes in a nameless file in `folder`, so that they need not fit in memory.
    pub fn spool(folder: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Self> {
        let file = tempfile::tempfile_in(folder)
            .with_context(|| format!("cannot make a temporary file in {}", folder.display()))?;
        let mut writer = BufWriter::with_capacity(1 << 16, &file);
        fill(&mut writer)?;
        writer.flush()?;
        // SAFETY: the file has no name, so nothing else can change it.
        Ok(Self::new(unsafe { Mmap::map(&file) }?))
    }

    pub fn slice(&self, start: usize, length: usize) -> Result<Self> {
        let fits = start.checked_add(length).is_some_and(|end| end <= self.len());
        ensure!(fits, "the file is truncated");
        let start = self.range.start + start;
        Ok(Self { owner: self.owner.clone(), range: start..start + length })
    }

    pub fn skip(&self, count: usize) -> Result<Self> {
        self.slice(count, self.len().saturating_sub(count))
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.range.clone()]
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

#[derive(Clone, Copy)]
pub struct Element {
    pub number: Number,
    pub big_endian: bool,
}

impl From<Number> for Element {
    fn from(number: Number) -> Self {
        Self { number, big_endian: false }
    }
}

#[derive(Clone, Copy)]
struct Axis {
    length: usize,
    /// In values, not bytes.
    stride: usize,
}

/// Has at least one axis, none of them empty, and lies within its bytes.
#[derive(Clone)]
pub struct Array {
    bytes: Bytes,
    element: Element,
    axes: Vec<Axis>,
}

impl Array {
    pub fn strided(
        bytes: Bytes,
        element: Element,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self> {
        const MAX_AXES: usize = 64;
        ensure!(shape.len() == strides.len() && shape.len() <= MAX_AXES, "its shape is damaged");
        ensure!(!shape.contains(&0), "it is empty: its shape is {}", show_shape(shape));
        let mut axes: Vec<_> =
            shape.iter().zip(strides).map(|(&length, &stride)| Axis { length, stride }).collect();
        if axes.is_empty() {
            axes.push(Axis { length: 1, stride: 1 });
        }
        let last = axes.iter().fold(0, |last: usize, axis| {
            last.saturating_add((axis.length - 1).saturating_mul(axis.stride))
        });
        let stored = bytes.len() / element.number.size();
        ensure!(
            last < stored && count(shape) / MAX_EXPANSION / MAX_EXPANSION < stored,
            "the file is truncated: it has {stored} values for a shape of {}",
            show_shape(shape)
        );
        Ok(Self { bytes, element, axes })
    }

    /// Values without gaps: row after row, or column after column if `fortran`.
    pub fn dense(bytes: Bytes, element: Element, shape: &[usize], fortran: bool) -> Result<Self> {
        let faster = |axis: usize| if fortran { &shape[..axis] } else { &shape[axis + 1..] };
        let strides: Vec<_> = (0..shape.len()).map(|axis| count(faster(axis))).collect();
        Self::strided(bytes, element, shape, &strides)
    }

    pub fn number(&self) -> Number {
        self.element.number
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.length).collect()
    }

    pub fn rows(&self) -> usize {
        self.axes[0].length
    }

    pub fn columns(&self) -> usize {
        self.axes[1..].iter().map(|axis| axis.length).product()
    }

    /// Drops the axes of length one that backbones and data loaders leave behind.
    pub fn into_matrix(mut self) -> Result<Self> {
        let shape = self.shape();
        let rows = self.axes.remove(0);
        self.axes.retain(|axis| axis.length > 1);
        if rows.length > 1 || self.axes.len() < 2 {
            self.axes.insert(0, rows);
        }
        if self.axes.len() > 2 {
            bail!(
                "it is {}, where rows×columns is needed: pool or flatten the other axes first",
                show_shape(&shape)
            );
        }
        Ok(self)
    }

    /// One column of a matrix, over the same bytes.
    pub fn column(&self, column: usize) -> Result<Self> {
        let offset = self.axes.get(1).map_or(0, |axis| column * axis.stride);
        let bytes = self.bytes.skip(offset * self.number().size())?;
        Ok(Self { bytes, element: self.element, axes: vec![self.axes[0]] })
    }

    pub fn transpose(&mut self) {
        self.axes.reverse();
    }

    /// Appends the row in its own type, little-endian and without gaps.
    pub fn append_row(&self, row: usize, out: &mut Vec<u8>) {
        let (start, size) = (out.len(), self.number().size());
        gather(&self.bytes, size, row * self.axes[0].stride, &self.axes[1..], out);
        if self.element.big_endian {
            out[start..].chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
    }

    /// Appends the row as f32. `buffer` is room to work in, which spares an allocation.
    pub fn decode_row(&self, row: usize, buffer: &mut Vec<u8>, out: &mut Vec<f32>) {
        let start = out.len();
        out.resize(start + self.columns(), 0.0);
        buffer.clear();
        self.append_row(row, buffer);
        self.number().decode(buffer, &mut out[start..]);
    }

    /// As `decode_row`, with no digit lost.
    pub fn append_precise(&self, row: usize, buffer: &mut Vec<u8>, out: &mut Vec<f64>) {
        buffer.clear();
        self.append_row(row, buffer);
        out.extend(buffer.chunks(self.number().size()).map(|bytes| self.number().read(bytes)));
    }

    pub fn row(&self, row: usize) -> Vec<f32> {
        let mut values = Vec::new();
        self.decode_row(row, &mut Vec::new(), &mut values);
        values
    }

    /// The row's first value. Ids can be too long for a float, so 64-bit integers stay whole.
    pub fn text(&self, row: usize) -> String {
        let mut bytes = Vec::new();
        self.append_row(row, &mut bytes);
        match (self.number(), bytes.first_chunk()) {
            (Number::I64, Some(&value)) => i64::from_le_bytes(value).to_string(),
            (Number::U64, Some(&value)) => u64::from_le_bytes(value).to_string(),
            (number, _) => number.read(&bytes).to_string(),
        }
    }
}

/// How many values a shape holds, or `usize::MAX`.
pub fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &length| count.saturating_mul(length))
}

fn gather(bytes: &[u8], size: usize, first: usize, axes: &[Axis], out: &mut Vec<u8>) {
    match axes {
        [] => out.extend_from_slice(&bytes[first * size..][..size]),
        [Axis { length, stride: 1 }] => {
            out.extend_from_slice(&bytes[first * size..][..length * size])
        }
        [axis, inner @ ..] => {
            for index in 0..axis.length {
                gather(bytes, size, first + index * axis.stride, inner, out);
            }
        }
    }
}
