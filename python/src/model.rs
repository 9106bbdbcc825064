//! Binds the Rust API's `Model`.

use crate::caller::{Caller, exception};
use crate::data::{Data, Memory};
use cbm_auc::{Edits, Error, Extras, Page, Question, Split};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use std::path::PathBuf;

#[pyclass(frozen, module = "cbm_auc._native")]
pub struct Model(cbm_auc::Model);

/// What every use of a model needs: the rows, the flags that choose a device, and the listener.
#[derive(FromPyObject)]
struct Call<'py> {
    data: Bound<'py, Data>,
    device: Vec<String>,
    listener: Bound<'py, PyAny>,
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

    fn export(&self, py: Python, path: PathBuf, corrections: bool) -> PyResult<()> {
        let mut extras = Extras::default();
        extras.corrections = corrections;
        py.detach(|| self.0.export(path, extras)).map_err(exception)
    }

    fn describe(&self) -> String {
        self.0.describe().to_string()
    }

    fn history(&self) -> PyResult<String> {
        Ok(self.0.history().map_err(exception)?.to_string())
    }

    /// One of the results, as f32, row after row. `chosen` is 1 for the class, or each label, that
    /// the model gives.
    fn predict<'py>(
        &self,
        call: Call<'py>,
        result: &str,
        corrections: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let (py, mut values) = (call.listener.py(), Vec::new());
        let corrections = corrections.as_ref().map(Memory::of).transpose()?;
        let mut edits = Edits::default();
        edits.corrections = corrections.map(|bytes| bytemuck::pod_collect_to_vec(bytes.as_ref()));
        self.apply(call, |model, data, caller| {
            model.predict_each(data, edits, caller, |row| match result {
                "logits" => values.extend(row.logits),
                "concepts" => values.extend(row.concepts),
                "probabilities" => values.extend(row.probabilities),
                _ => {
                    values.extend((0..row.logits.len()).map(|k| f32::from(row.chosen.contains(&k))))
                }
            })
        })?;
        Ok(PyByteArray::new(py, bytemuck::cast_slice(&values)))
    }

    /// Of the first row.
    fn explain(
        &self,
        call: Call,
        class: Option<String>,
        versus: Option<String>,
        corrections: Vec<(String, String)>,
    ) -> PyResult<String> {
        let mut question = Question::default();
        (question.class, question.versus, question.corrections) = (class, versus, corrections);
        self.apply(call, |model, data, caller| {
            Ok(model.explain_question(data, &question, caller)?.to_string())
        })
    }

    fn evaluate(&self, call: Call) -> PyResult<String> {
        self.apply(call, |model, data, caller| {
            Ok(model.evaluate(data, Split::All, caller)?.to_string())
        })
    }

    fn audit(&self, call: Call) -> PyResult<String> {
        self.apply(call, |model, data, caller| {
            Ok(model.audit(data, Split::All, caller)?.to_string())
        })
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
    fn apply<T: Send>(
        &self,
        call: Call,
        work: impl Send + FnOnce(cbm_auc::Model, &cbm_auc::Data, &mut Caller) -> Result<T, Error>,
    ) -> PyResult<T> {
        let model = self.0.clone().with_flags(&borrowed(&call.device)).map_err(exception)?;
        let data = &call.data.get().0;
        Caller::run(call.listener.clone(), |caller| work(model, data, caller))
    }
}
