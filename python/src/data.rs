//! A caller's arrays as a `Dataset`, read where they lie.

use crate::caller::exception;
use anyhow::{Context, Result};
use cbm_auc::data::{Dataset, Number, Parts, Values};
use cbm_auc::task::TaskName;
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

/// The memory of a contiguous array.
pub struct Memory(PyBuffer<u8>);

impl Memory {
    pub fn of(array: &Bound<PyAny>) -> PyResult<Self> {
        let buffer = PyBuffer::get(array)?;
        match buffer.is_c_contiguous() {
            true => Ok(Self(buffer)),
            false => Err(PyValueError::new_err("the array is not contiguous")),
        }
    }
}

impl AsRef<[u8]> for Memory {
    fn as_ref(&self) -> &[u8] {
        if self.0.len_bytes() == 0 {
            return &[];
        }
        // SAFETY: the buffer is contiguous, and Python neither frees nor moves it while we hold it.
        // As in NumPy's own functions, it is for the caller not to write to it from another thread.
        unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), self.0.len_bytes()) }
    }
}

/// An array's bytes, safetensors' name for its type, and its shape.
type Array<'py> = (Bound<'py, PyAny>, String, Vec<usize>);

#[pyclass(frozen, module = "cbm_auc._native")]
pub struct Data(pub cbm_auc::Data<'static>);

#[pymethods]
impl Data {
    /// The keys are those of a feature file.
    #[new]
    fn new(
        py: Python,
        arrays: BTreeMap<String, Array>,
        lists: BTreeMap<String, Vec<String>>,
        metadata: BTreeMap<String, String>,
    ) -> PyResult<Self> {
        let mut tensors = BTreeMap::new();
        for (name, (bytes, number, shape)) in arrays {
            tensors.insert(name, values(Memory::of(&bytes)?, &number, shape).map_err(exception)?);
        }
        let mut tensor = |name| tensors.remove(name);
        let list = |name| lists.get(name).map(|list| Arc::from(&list[..]));
        let kinds = [
            ("labels", TaskName::Auto),
            ("scores", TaskName::Regression),
            ("grades", TaskName::Ordinal),
        ];
        let (labels, task) =
            kinds.into_iter().find_map(|(name, task)| Some((tensor(name)?, task))).unzip();
        let parts = Parts {
            labels,
            task: task.unwrap_or_default(),
            concepts: tensor("concepts"),
            split: tensor("split"),
            groups: tensor("groups"),
            class_names: list("class_names"),
            concept_names: list("concept_names"),
            feature_names: list("feature_names"),
            ids: list("ids"),
            texts: list("texts"),
            metadata: Arc::new(metadata),
            ..Parts::of(tensor("features").context("there are no features").map_err(exception)?)
        };
        py.detach(|| Dataset::new(Path::new("the data"), parts))
            .map(cbm_auc::Data)
            .map(Self)
            .map_err(exception)
    }
}

fn values(memory: Memory, number: &str, shape: Vec<usize>) -> Result<Values<'static>> {
    let known = serde_json::from_value(number.into()).ok().and_then(Number::from_dtype);
    Values::new(
        memory,
        known.with_context(|| format!("cannot read numbers of type {number}"))?,
        shape,
    )
}
