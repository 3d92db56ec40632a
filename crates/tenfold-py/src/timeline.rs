//! The record of a session's runs.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

use crate::errors;

#[pyclass(frozen, module = "tenfold._native")]
pub struct Timeline(pub tenfold::Timeline);

#[pymethods]
impl Timeline {
    #[new]
    fn new() -> Self {
        Timeline(tenfold::Timeline::start())
    }

    fn start_time_ns(&self) -> u128 {
        self.0.start_time().as_nanos()
    }

    /// Gives the path of the trace.
    fn write(&self, py: Python<'_>, prefix: PathBuf) -> PyResult<OsString> {
        let path = py.detach(|| self.0.write(&prefix));
        Ok(path.map_err(errors::of)?.into())
    }
}
