//! `cbm_auc._native`: the engine as Python calls it. `cbm_auc/_native.pyi` gives the types.
//!
//! Arrays come as buffers, settings as flags, and results go back as JSON. All work is done without
//! the GIL.

mod caller;
mod columns;
mod data;
mod keywords;
mod model;

use pyo3::prelude::*;

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::columns::{classes, concepts, features, place_of, targets};
    #[pymodule_export]
    use super::{command, data::Data, keywords::keywords, model::Model, read_texts};
}

/// Runs `engine`, and returns its exit code. `library` is this module's file.
#[pyfunction]
fn command(py: Python, arguments: Vec<std::ffi::OsString>, library: std::path::PathBuf) -> u8 {
    cbm_auc::experiments::LIBRARY.get_or_init(|| library);
    py.detach(|| cbm_auc::cli::main_with(&arguments))
}

/// The column that `engine pack` would take for `--texts`, given these flags.
#[pyfunction]
fn read_texts(py: Python, flags: Vec<String>) -> PyResult<Vec<String>> {
    py.detach(|| cbm_auc::pack::read_texts(&cbm_auc::settings::parse_arguments(&flags)?))
        .map_err(caller::exception)
}
