//! The native part of the Python package. `python/tenfold/_native.pyi` declares it, and the package gives it the calls
//! that users know.

mod arrays;
mod errors;
mod interpreter;
mod limits;
mod model;
mod ports;
mod values;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;
    use tenfold::{FileInfo, RunContext, cli};

    use crate::errors;
    #[pymodule_export]
    use crate::interpreter::Interpreter;
    use crate::limits;
    #[pymodule_export]
    use crate::limits::Switch;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::ports::Port;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The `tenfold` command. Gives its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| cli::main(arguments))
    }

    /// What the command would print. What it would complain of is raised.
    #[pyfunction]
    fn command(py: Python<'_>, arguments: Vec<OsString>) -> PyResult<String> {
        let mut printed = Vec::new();
        let run = |cx| cli::run(arguments, &mut printed, cx).map_err(|error| errors::of_command(&*error));
        limits::detach_within(py, RunContext::default(), run)??;
        Ok(String::from_utf8_lossy(&printed).into_owned())
    }

    /// The name of a model's format.
    #[pyfunction]
    fn format_of(path: PathBuf) -> PyResult<&'static str> {
        Ok(FileInfo::of(path).map_err(errors::of)?.format)
    }

    /// The files that a model is made of, each with its place in a copy.
    #[pyfunction]
    fn files(py: Python<'_>, path: PathBuf) -> PyResult<Vec<(PathBuf, PathBuf)>> {
        py.detach(|| FileInfo::parts(&path)).map_err(errors::of)
    }
}
