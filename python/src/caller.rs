//! What Python hears of the work: warnings, progress and exceptions.

use cbm_auc::train::{Epoch, Event, Observer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::io;

/// A failure to read or write is the `OSError` of its kind. Any other has its cause in the data or
/// the settings.
pub fn exception(error: anyhow::Error) -> PyErr {
    let message = format!("{error:#}");
    match error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) => io::Error::new(cause.kind(), message).into(),
        None => PyValueError::new_err(message),
    }
}

/// A Python object with the methods `warn(text)` and `progress(done, total)`.
pub struct Caller {
    listener: Py<PyAny>,
    /// The first exception from Python: Ctrl-C, or a warning that is to be an error.
    raised: Option<PyErr>,
    pub history: Vec<Epoch>,
}

impl Caller {
    /// Does `work` without the GIL. What Python raised meanwhile comes before the work's own result.
    pub fn run<T: Send>(
        listener: Bound<PyAny>,
        work: impl Send + FnOnce(&mut Self) -> anyhow::Result<T>,
    ) -> PyResult<T> {
        let py = listener.py();
        let mut caller = Self { listener: listener.unbind(), raised: None, history: Vec::new() };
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
    fn observe(&mut self, event: Event) {
        match event {
            Event::Warning(text) => self.call(|to| to.call_method1("warn", (text,)).map(drop)),
            Event::Steps { done, total } => {
                self.call(|to| to.call_method1("progress", (done, total)).map(drop));
            }
            Event::Epoch { epoch, .. } => self.history.push(epoch.clone()),
            _ => {}
        }
    }

    fn cancelled(&mut self) -> bool {
        self.call(|listener| listener.py().check_signals());
        self.raised.is_some()
    }
}
