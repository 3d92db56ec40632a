//! What a model takes and gives.

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use tenfold::ir::{Quantization, Type};
use tenfold::{DType, DeclaredSize, PartialShape};

use crate::arrays::descriptor;

/// An input or an output.
#[pyclass(frozen, module = "tenfold._native")]
pub struct Port(pub tenfold::Port);

#[derive(IntoPyObject)]
enum Size {
    Fixed(usize),
    Named(String),
}

impl Port {
    pub fn all(ports: &[tenfold::Port]) -> Vec<Port> {
        ports.iter().cloned().map(Port).collect()
    }
}

/// As ONNX spells it.
fn element_name(dtype: DType) -> String {
    let bits = dtype.bits();
    match dtype {
        DType::F32 => "float".into(),
        DType::F64 => "double".into(),
        DType::BF16 => "bfloat16".into(),
        DType::C64 | DType::C128 => format!("complex{bits}"),
        _ if dtype.is_signed_integer() => format!("int{bits}"),
        _ if dtype.is_integer() => format!("uint{bits}"),
        _ if dtype.is_float() || dtype.is_minifloat() => dtype.name().replacen('f', "float", 1),
        _ => dtype.name().into(),
    }
}

fn type_name(ty: &Type) -> String {
    match ty {
        Type::Tensor(tensor) => format!("tensor({})", element_name(tensor.dtype)),
        Type::Sequence(inner) => format!("seq({})", type_name(inner)),
        Type::Optional(inner) => format!("optional({})", type_name(inner)),
        Type::Map(keys, inner) => format!("map({},{})", element_name(*keys), type_name(inner)),
        _ => "unknown".into(),
    }
}

pub fn quantization_parts(quantization: &Quantization) -> (Vec<f32>, Vec<i64>, usize) {
    (
        quantization.scales.clone(),
        quantization.zero_points.clone(),
        quantization.axis,
    )
}

#[pymethods]
impl Port {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn type_name(&self) -> String {
        type_name(&self.0.ty)
    }

    #[getter]
    fn has_default(&self) -> bool {
        self.0.has_default
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArrayDescr>>> {
        self.0
            .ty
            .dtype()
            .map(|dtype| descriptor(py, dtype))
            .transpose()
    }

    #[getter]
    fn shape(&self) -> Option<Vec<Option<Size>>> {
        let size = |size| match size {
            DeclaredSize::Fixed(size) => Some(Size::Fixed(size)),
            DeclaredSize::Named(name) => Some(Size::Named(name)),
            DeclaredSize::Open => None,
        };
        Some(self.0.sizes()?.into_iter().map(size).collect())
    }

    /// The scales, the zero points and their axis.
    #[getter]
    fn quantization(&self) -> Option<(Vec<f32>, Vec<i64>, usize)> {
        self.0
            .ty
            .as_tensor()?
            .quantization
            .as_deref()
            .map(quantization_parts)
    }

    /// The shape of an output where the inputs have these shapes.
    fn shape_for(&self, inputs: Vec<(Bound<'_, Port>, Vec<usize>)>) -> Option<PartialShape> {
        let inputs = inputs
            .iter()
            .map(|(port, shape)| (&port.get().0, &shape[..]));
        self.0.shape_for(inputs)
    }
}
