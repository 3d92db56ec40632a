//! NumPy's `float64` scalars. Tables of positions are computed from them one by one, so their arithmetic adds no nodes.

use ruff_python_ast::Operator;
use tenfold_ir::{DType, Tensor};

use super::Kind;
use crate::python::{Machine, Val};

impl Machine {
    /// The number of a constant `float64` scalar.
    pub fn float64(&self, value: &Val) -> Option<f64> {
        let &Val::Tensor(id) = value else { return None };
        let slot = &self.tensors[id.0];
        let tensor = self.graph.constant(slot.value)?;
        let is_scalar =
            slot.kind == Kind::Array && tensor.shape().is_empty() && tensor.dtype() == DType::F64;
        is_scalar.then(|| tensor.to_f64s().ok()?.pop())?
    }

    /// `None` unless one operand is such a scalar, and the other is one too or a Python number.
    pub fn float64_arithmetic(&mut self, op: Operator, left: &Val, right: &Val) -> Option<Val> {
        let (x, y) = match (self.float64(left), self.float64(right)) {
            (None, None) => return None,
            (x, y) => (x.or(left.as_float())?, y.or(right.as_float())?),
        };
        let result = match op {
            Operator::Add => x + y,
            Operator::Sub => x - y,
            Operator::Mult => x * y,
            Operator::Div => x / y,
            _ => return None,
        };
        let value = self.graph.add_constant(Tensor::scalar(result));
        Some(self.new_tensor(value, Kind::Array))
    }
}
