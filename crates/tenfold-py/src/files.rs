//! The content of a model's files, from which it can be loaded again whatever has become of them.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyType};
use tenfold::tensor::FileBytes;
use tenfold::tensor::files::ModelFiles;
use tenfold::{Format, Options, Verdict, Verification};

use crate::errors;
use crate::tensors::Subgraph;

/// A model's file. Loading it adds those beside it.
#[pyclass(frozen, module = "tenfold._native")]
pub struct Files(Mutex<ModelFiles>);

/// The arguments of the constructor.
type Parts<'py> = (
    Bound<'py, PyBytes>,
    PathBuf,
    Vec<(PathBuf, Bound<'py, PyBytes>)>,
);

fn shared(content: PyBackedBytes) -> FileBytes {
    Bytes::from_owner(content).into()
}

impl Files {
    fn lock(&self) -> MutexGuard<'_, ModelFiles> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn held(&self) -> ModelFiles {
        self.lock().clone()
    }

    pub fn load(&self, options: &Options) -> Result<tenfold::Model, tenfold::Error> {
        let mut files = self.held();
        let model = options.open_files(&mut files)?;
        *self.lock() = files;
        Ok(model)
    }
}

#[pymethods]
impl Files {
    #[new]
    #[pyo3(signature = (content, name = PathBuf::new(), beside = Vec::new()))]
    fn new(content: PyBackedBytes, name: PathBuf, beside: Vec<(PathBuf, PyBackedBytes)>) -> Self {
        let beside = beside
            .into_iter()
            .map(|(location, content)| (location, shared(content)));
        Files(ModelFiles::in_memory(name, shared(content), beside).into())
    }

    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let files = py.detach(|| tenfold::model_files(&path));
        Ok(Files(files.map_err(errors::of)?.into()))
    }

    /// The content of the model's own file.
    fn content<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.held().model())
    }

    /// The same files with an edited model.
    fn with_content(&self, content: PyBackedBytes) -> Self {
        Files(self.held().with_model(shared(content)).into())
    }

    /// The name of the model's format.
    fn format(&self) -> PyResult<String> {
        let format = Format::of(self.held().model()).map_err(errors::of)?;
        Ok(format.to_string())
    }

    /// The tensors of a TFLite or Circle model.
    fn subgraphs(&self) -> PyResult<Vec<Subgraph>> {
        let listed = tenfold::tflite::list_tensors(self.held().model()).map_err(errors::of)?;
        Ok(listed.into_iter().map(Subgraph).collect())
    }

    /// The same TFLite or Circle model, with all that it computes among its outputs.
    fn with_all_outputs(&self) -> PyResult<Self> {
        let files = self.held();
        let exposed = tenfold::tflite::with_all_outputs(files.model()).map_err(errors::of)?;
        Ok(Files(files.with_model(exposed).into()))
    }

    /// How another ONNX model's answers differ from this one's, if they are found to.
    fn difference(&self, py: Python<'_>, other: &Files) -> PyResult<Option<String>> {
        let read = |files: &Files| tenfold::onnx::read_files(&mut files.held());
        let compare = || Verification::new(Options::new()).compare(read(self)?, read(other)?);
        Ok(match py.detach(compare).map_err(errors::of)? {
            Verdict::Different { cause, .. } => Some(cause),
            _ => None,
        })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, Parts<'py>) {
        let files = self.held();
        let beside = files
            .others()
            .iter()
            .map(|(location, bytes)| (location.clone(), PyBytes::new(py, bytes)));
        let content = PyBytes::new(py, files.model());
        let parts = (content, files.name().into(), beside.collect());
        (py.get_type::<Files>(), parts)
    }
}
