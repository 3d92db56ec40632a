//! The model that `optimize`, `check` or `inspect` is given.

use std::path::PathBuf;

use pyo3::prelude::*;
use tenfold::ir::Type;
use tenfold::{Contents, Tensor};

use crate::errors::{self, InputError, warn};
use crate::files::Files;

/// The package's `Source`.
#[derive(FromPyObject)]
pub struct Source<'py> {
    model: Location<'py>,
    input_types: Vec<(String, String)>,
    weights: Option<PathBuf>,
}

#[derive(FromPyObject)]
enum Location<'py> {
    Files(Bound<'py, Files>),
    Program(PathBuf),
}

impl Source<'_> {
    /// For a caller who looks at the graph and never runs it, so that a program needs no weights.
    pub fn read_structure(&self, py: Python<'_>) -> PyResult<Contents> {
        read(py, &self.to_library()?.structure_only())
    }

    /// `inputs` give a program the types that `input_types` leaves open.
    pub fn read_for(&self, py: Python<'_>, inputs: &[(String, Tensor)]) -> PyResult<Contents> {
        let mut source = self.to_library()?;
        for (name, tensor) in inputs {
            let has_type = self.input_types.iter().any(|(own, _)| own == name);
            if source.is_program() && !has_type {
                source = source.input_type(Some(name), Type::of_datum(&tensor.clone().into()));
            }
        }
        read(py, &source)
    }

    fn to_library(&self) -> PyResult<tenfold::Source> {
        let mut source = match &self.model {
            Location::Files(files) => tenfold::Source::files(files.get().held()),
            Location::Program(path) => tenfold::Source::path(path),
        };
        for (name, text) in &self.input_types {
            let ty = tenfold::parse_input_type(text)
                .map_err(|cause| InputError::new_err(format!("input {name:?}: {cause}")))?;
            source = source.input_type(Some(name), ty);
        }
        if let Some(weights) = &self.weights {
            source = source.weights(weights);
        }
        Ok(source)
    }
}

fn read(py: Python<'_>, source: &tenfold::Source) -> PyResult<Contents> {
    let contents = py.detach(|| source.read()).map_err(errors::of)?;
    for warning in &contents.warnings {
        warn(py, warning)?;
    }
    Ok(contents)
}
