//! The tensors of a TFLite file, under their own indices.

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use tenfold::tflite::{ListedSubgraph, ListedTensor};

use crate::arrays::{descriptor, to_array};

/// One subgraph of the file.
#[pyclass(frozen, module = "tenfold._native")]
pub struct Subgraph(pub ListedSubgraph);

/// A tensor as the file states it.
#[pyclass(frozen, module = "tenfold._native")]
pub struct StatedTensor(ListedTensor);

#[pymethods]
impl Subgraph {
    #[getter]
    fn signature_keys(&self) -> Vec<String> {
        self.0.signature_keys.clone()
    }

    /// The indices of the inputs, and then those of the outputs.
    #[getter]
    fn interface(&self) -> Vec<usize> {
        [&self.0.inputs[..], &self.0.outputs].concat()
    }

    fn tensors(&self) -> Vec<StatedTensor> {
        self.0.tensors.iter().cloned().map(StatedTensor).collect()
    }
}

#[pymethods]
impl StatedTensor {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    /// `None` for a handle, or for elements that NumPy has no type for.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArrayDescr>> {
        descriptor(py, self.0.dtype?).ok()
    }

    #[getter]
    fn shape(&self) -> Vec<i32> {
        self.0.shape.clone()
    }

    #[getter]
    fn shape_signature(&self) -> Vec<i32> {
        if self.0.shape_signature.is_empty() {
            self.shape()
        } else {
            self.0.shape_signature.clone()
        }
    }

    /// The scales, the zero points and their axis.
    #[getter]
    fn quantization(&self) -> Option<(Vec<f32>, Vec<i64>, usize)> {
        self.0
            .quantization
            .as_ref()
            .map(crate::ports::quantization_parts)
    }

    /// A copy of a constant's elements.
    fn constant<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0
            .constant
            .clone()
            .map(|tensor| to_array(py, tensor))
            .transpose()
    }
}
