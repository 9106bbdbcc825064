//! Binds the Rust API's `Model`.

use crate::caller::{Caller, exception};
use crate::data::{Data, Memory};
use cbm_auc::{Edits, Error, Extras, Page, Question, Split};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use serde_json::Value;
use std::path::PathBuf;

#[pyclass(frozen, module = "cbm_auc._native")]
pub struct Model(cbm_auc::Model);

/// What every use of a model needs: the rows, the flags that choose a device, and the listener.
#[derive(FromPyObject)]
struct Call<'py> {
    data: Bound<'py, Data>,
    device: Vec<String>,
    listener: Bound<'py, PyAny>,
    coverage: Option<f64>,
}

/// The fields of `Edits`, with each matrix as the bytes of f32.
#[derive(FromPyObject)]
struct Edited<'py> {
    corrections: Option<Bound<'py, PyAny>>,
    what_if: Option<Bound<'py, PyAny>>,
    answers: Vec<(usize, String, String)>,
}

impl Edited<'_> {
    fn edits(self) -> PyResult<Edits> {
        let values = |array: Option<Bound<PyAny>>| {
            let bytes = array.as_ref().map(Memory::of).transpose()?;
            PyResult::Ok(bytes.map(|bytes| bytemuck::pod_collect_to_vec(bytes.as_ref())))
        };
        let mut edits = Edits::default();
        (edits.corrections, edits.what_if) = (values(self.corrections)?, values(self.what_if)?);
        edits.answers = self.answers;
        Ok(edits)
    }
}

fn borrowed(flags: &[String]) -> Vec<&str> {
    flags.iter().map(String::as_str).collect()
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn fit(data: &Data, flags: Vec<String>, listener: Bound<PyAny>) -> PyResult<Self> {
        Caller::run(listener, |caller| cbm_auc::Model::fit(&data.0, &borrowed(&flags), caller))
            .map(Self)
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| cbm_auc::Model::load(path)).map(Self).map_err(exception)
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(exception)
    }

    fn export(&self, py: Python, path: PathBuf, corrections: bool, unusual: bool) -> PyResult<()> {
        let mut extras = Extras::default();
        (extras.corrections, extras.unusual) = (corrections, unusual);
        py.detach(|| self.0.export(path, extras)).map_err(exception)
    }

    fn describe(&self) -> String {
        self.0.describe().to_string()
    }

    fn history(&self) -> PyResult<String> {
        Ok(self.0.history().map_err(exception)?.to_string())
    }

    /// One of the results, as f32, row after row. `chosen` and `possible` are 1 for each class or
    /// label that is so.
    fn predict<'py>(
        &self,
        call: Call<'py>,
        result: &str,
        edited: Edited,
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let (py, edits, mut values) = (call.listener.py(), edited.edits()?, Vec::new());
        self.apply(call, |model, data, caller| {
            model.predict_each(data, edits, caller, |row| {
                let classes = 0..row.probabilities.len();
                match result {
                    "logits" => values.extend(row.logits),
                    "concepts" => values.extend(row.concepts),
                    "probabilities" => values.extend(row.probabilities),
                    "estimate" => values.extend(row.estimate),
                    "interval" => values.extend(row.interval.into_iter().flatten()),
                    "unusual" => values.push(row.unusual.into()),
                    "possible" => {
                        values.extend(classes.map(|k| f32::from(row.possible.contains(&k))))
                    }
                    _ => values.extend(classes.map(|k| f32::from(row.chosen.contains(&k)))),
                }
            })
        })?;
        Ok(PyByteArray::new(py, bytemuck::cast_slice(&values)))
    }

    /// Of each row.
    fn explain(
        &self,
        call: Call,
        classes: (Option<String>, Option<String>),
        corrections: Vec<(String, String)>,
        what_if: Vec<(String, String)>,
    ) -> PyResult<String> {
        let mut question = Question::default();
        (question.class, question.versus) = classes;
        (question.corrections, question.what_if) = (corrections, what_if);
        self.json(call, |model, data, caller| model.explain_all(data, &question, caller))
    }

    fn ask(&self, call: Call, edited: Edited) -> PyResult<String> {
        let edits = edited.edits()?;
        self.json(call, |model, data, caller| model.ask(data, Split::All, edits, caller))
    }

    fn doubts(&self, call: Call) -> PyResult<String> {
        self.json(call, |model, data, caller| model.doubts(data, Split::All, caller))
    }

    fn evaluate(&self, call: Call) -> PyResult<String> {
        self.json(call, |model, data, caller| model.evaluate(data, Split::All, caller))
    }

    fn audit(&self, call: Call) -> PyResult<String> {
        self.json(call, |model, data, caller| model.audit(data, Split::All, caller))
    }

    fn report(
        &self,
        call: Call,
        title: &str,
        images: Option<PathBuf>,
        path: Option<PathBuf>,
    ) -> PyResult<String> {
        let mut page = Page::default();
        (page.title, page.images, page.path) = (title, images.as_deref(), path.as_deref());
        self.apply(call, |model, data, caller| model.report(data, Split::All, page, caller))
    }
}

impl Model {
    fn json(
        &self,
        call: Call,
        work: impl Send + FnOnce(cbm_auc::Model, &cbm_auc::Data, &mut Caller) -> Result<Value, Error>,
    ) -> PyResult<String> {
        self.apply(call, |model, data, caller| Ok(work(model, data, caller)?.to_string()))
    }

    fn apply<T: Send>(
        &self,
        call: Call,
        work: impl Send + FnOnce(cbm_auc::Model, &cbm_auc::Data, &mut Caller) -> Result<T, Error>,
    ) -> PyResult<T> {
        let model = self.0.clone().with_flags(&borrowed(&call.device)).map_err(exception)?;
        let model = call.coverage.into_iter().fold(model, cbm_auc::Model::covering);
        let data = &call.data.get().0;
        Caller::run(call.listener.clone(), |caller| work(model, data, caller))
    }
}
