//! The public API. Everything here is kept working in every later release.

mod data;
mod model;
mod rows;

pub use data::{Arrays, Data, Features, Split};
pub use model::{Device, Model, Page};
pub use rows::{Edits, Prediction};

use std::fmt;

/// Any failure. Its text names the cause.
pub struct Error(anyhow::Error);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl Error {
    /// Where the cause is a failure to read or write, and not the data or the settings.
    pub fn io_kind(&self) -> Option<std::io::ErrorKind> {
        self.0.chain().find_map(|cause| Some(cause.downcast_ref::<std::io::Error>()?.kind()))
    }
}

#[doc(hidden)]
impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self(error)
    }
}

/// Hears of progress and warnings, and can cancel training. It is called on the thread that works.
///
/// `()` is the observer that only writes warnings to standard error.
pub trait Observer {
    /// Comes about ten times a second during the search for settings, which may end early.
    fn searching(&mut self, _rounds_done: usize, _most_rounds: usize) {}

    /// Comes about ten times a second in training.
    fn progress(&mut self, _steps_done: usize, _total_steps: usize) {}

    /// Something that may make a result wrong, such as rows unlike the training ones, or a GPU that
    /// could not be used.
    fn warning(&mut self, text: &str) {
        eprintln!("warning: {text}");
    }

    /// Once this is true, training or prediction ends with an error.
    fn cancelled(&mut self) -> bool {
        false
    }
}

impl Observer for () {}
