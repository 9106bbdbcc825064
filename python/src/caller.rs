//! What Python hears of the work: warnings, progress and exceptions.

use cbm_auc::{Error, Observer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::io;

/// A failure to read or write is the `OSError` of its kind. Any other has its cause in the data or
/// the settings.
pub fn exception(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    match error.io_kind() {
        Some(kind) => io::Error::new(kind, error.to_string()).into(),
        None => PyValueError::new_err(error.to_string()),
    }
}

/// A Python object with the methods `warn(text)` and `progress(done, total)`.
pub struct Caller {
    listener: Py<PyAny>,
    /// The first exception from Python: Ctrl-C, or a warning that is to be an error.
    raised: Option<PyErr>,
}

impl Caller {
    /// Does `work` without the GIL. What Python raised meanwhile comes before the work's own result.
    pub fn run<T: Send>(
        listener: Bound<PyAny>,
        work: impl Send + FnOnce(&mut Self) -> Result<T, Error>,
    ) -> PyResult<T> {
        let py = listener.py();
        let mut caller = Self { listener: listener.unbind(), raised: None };
        let result = py.detach(|| work(&mut caller));
        caller.raised.map_or_else(|| result.map_err(exception), Err)
    }

    fn call(&mut self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<()>) {
        if self.raised.is_none() {
            self.raised = Python::attach(|py| call(self.listener.bind(py))).err();
        }
    }
}

impl Observer for Caller {
    fn searching(&mut self, done: usize, total: usize) {
        self.call(|listener| listener.call_method1("searching", (done, total)).map(drop));
    }

    fn progress(&mut self, done: usize, total: usize) {
        self.call(|listener| listener.call_method1("progress", (done, total)).map(drop));
    }

    fn warning(&mut self, text: &str) {
        self.call(|listener| listener.call_method1("warn", (text,)).map(drop));
    }

    fn cancelled(&mut self) -> bool {
        self.call(|listener| listener.py().check_signals());
        self.raised.is_some()
    }
}
