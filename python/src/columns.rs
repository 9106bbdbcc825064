//! Binds the engine's reading of a caller's columns.

use crate::caller::exception;
use bytemuck::Pod;
use cbm_auc::data::lookup::find;
use cbm_auc::pack::memory::{Cells, Matrix, Table};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use std::collections::BTreeMap;

#[derive(FromPyObject)]
enum Column {
    Numbers(Vec<u8>, usize),
    Texts(Vec<String>),
}

/// What messages call the columns, their headings, and their cells.
#[derive(FromPyObject)]
pub struct Columns(String, Option<Vec<String>>, Vec<Column>);

impl From<Columns> for Table {
    fn from(Columns(name, headings, columns): Columns) -> Self {
        let cells = |column| match column {
            Column::Numbers(bytes, width) => Cells::Numbers(bytes, width),
            Column::Texts(texts) => Cells::Texts(texts),
        };
        Self { name, headings, columns: columns.into_iter().map(cells).collect() }
    }
}

/// The values, how many a row has, their names, and their metadata.
type Encoded<'py> = (Bound<'py, PyByteArray>, usize, Option<Vec<String>>, BTreeMap<String, String>);

fn encoded<T: Pod>(py: Python, matrix: anyhow::Result<Matrix<T>>) -> PyResult<Encoded> {
    let Matrix { names, width, values, metadata } = matrix.map_err(exception)?;
    Ok((PyByteArray::new(py, bytemuck::cast_slice(&values)), width, names, metadata))
}

/// As f64. The others are f32.
#[pyfunction]
pub fn features(py: Python, columns: Columns, words: Vec<String>) -> PyResult<Encoded> {
    encoded(py, py.detach(|| Table::from(columns).features(words)))
}

#[pyfunction]
pub fn concepts(
    py: Python,
    columns: Columns,
    known: Vec<String>,
    scale: Option<(f32, f32)>,
) -> PyResult<Encoded> {
    encoded(py, py.detach(|| Table::from(columns).concepts(&known, scale)))
}

#[pyfunction]
pub fn targets(py: Python, columns: Columns) -> PyResult<Encoded> {
    encoded(py, py.detach(|| Table::from(columns).targets()))
}

/// The names, each row's place among them or -1, and the notes.
#[pyfunction]
pub fn classes(
    columns: Columns,
    known: Vec<String>,
) -> PyResult<(Vec<String>, Vec<i64>, Vec<String>)> {
    let mut notes = Vec::new();
    let (names, places) = Table::from(columns).classes(known, &mut notes).map_err(exception)?;
    Ok((names, places.into_iter().map(|place| place.map_or(-1, i64::from)).collect(), notes))
}

/// The place of a typed name among `names`, as the command finds it.
#[pyfunction]
pub fn place_of(what: &str, typed: &str, names: Vec<String>) -> PyResult<usize> {
    find(what, typed, &names).map_err(exception)
}
