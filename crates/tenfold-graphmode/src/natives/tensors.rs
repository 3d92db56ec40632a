//! Making tensors from Python's values, and the reverse.

use tenfold_ir::limits::MAX_RANK;
use tenfold_ir::{DType, Tensor};

use crate::fault::{Fault, Result, fail};
use crate::python::{Machine, Val};
use crate::tensors::Kind;

impl Machine {
    pub(super) fn tensor_native(&mut self, name: &str, arguments: &[Val]) -> Result {
        arguments
            .iter()
            .try_for_each(|argument| self.need(argument))?;
        Ok(match (name, arguments) {
            ("promote", [left, right]) => Val::tuple(self.promoted(left, right)?),
            ("convert", [value, Val::DType(dtype), Val::Str(kind)]) => {
                let value = self.scalar(value, *dtype)?;
                let kind = match &**kind {
                    "parameter" => Kind::Parameter,
                    "array" => Kind::Array,
                    "number" => Kind::Number,
                    _ => Kind::Tensor,
                };
                self.new_tensor(value, kind)
            }
            ("literal", [nested, Val::DType(default_float)]) => {
                self.literal(nested, *default_float)?
            }
            ("is_tensor", [value]) => Val::Bool(matches!(value, Val::Tensor(_))),
            ("bits", [Val::DType(dtype)]) => Val::Int(dtype.bits() as i64),
            ("is_float", [Val::DType(dtype)]) => Val::Bool(dtype.is_float()),
            ("is_signed", [Val::DType(dtype)]) => Val::Bool(dtype.is_signed_integer()),
            ("is_static", [Val::Tensor(id)]) => Val::Bool(self.is_static(*id)),
            ("is_static", [_]) => Val::Bool(true),
            ("elements", [Val::Tensor(id)]) => Val::list(self.elements(*id)?),
            ("replace", [Val::Tensor(id), new @ Val::Tensor(_)]) => self
                .replace_elements(*id, new.clone())
                .map(|()| Val::None)?,
            _ => {
                let kinds: Vec<_> = arguments
                    .iter()
                    .map(|argument| self.type_name(argument))
                    .collect();
                fail!(
                    TypeError,
                    "an argument has the wrong type: {name} cannot take ({})",
                    kinds.join(", ")
                )
            }
        })
    }

    /// A tensor of nested lists of numbers, or `None` if they hold anything else.
    fn literal(&mut self, nested: &Val, default_float: DType) -> Result {
        let mut shape = Vec::new();
        let mut level = vec![nested.clone()];
        while let Some(Val::Tuple(first) | Val::List(first)) = level.first() {
            let length = first.len();
            let mut next = Vec::new();
            self.allocate(length.saturating_mul(level.len()))?;
            for row in &level {
                match row {
                    Val::Tuple(items) | Val::List(items) if items.len() == length => {
                        next.extend(items.to_vec())
                    }
                    Val::Tensor(_) => return Ok(Val::None),
                    _ => fail!(ValueError, "the rows of a tensor must have the same length"),
                }
            }
            shape.push(length);
            level = next;
            if shape.len() > MAX_RANK {
                return Err(Fault::limit(format!("a tensor has over {} axes", MAX_RANK)));
            }
        }
        let mut default_float = default_float;
        for item in &mut level {
            if let Some(number) = self.float64(item) {
                *item = Val::Float(number);
                default_float = DType::F64;
            }
        }
        let integers: Option<Vec<i64>> = level.iter().map(Val::as_int).collect();
        let (tensor, dtype) = match (
            integers,
            level
                .iter()
                .map(Val::as_float)
                .collect::<Option<Vec<f64>>>(),
        ) {
            (Some(integers), _) if !level.is_empty() => {
                let are_flags = level.iter().all(|item| matches!(item, Val::Bool(_)));
                (
                    Tensor::new(&shape, integers),
                    if are_flags { DType::Bool } else { DType::I64 },
                )
            }
            (_, Some(reals)) => (Tensor::new(&shape, reals), default_float),
            _ => return Ok(Val::None),
        };
        let tensor = tensor.map_err(|error| Fault::new("ValueError", error.to_string()))?;
        let tensor = self.statics.converted(tensor, dtype)?;
        let value = self.graph.add_constant(tensor);
        Ok(self.new_tensor(value, Kind::Tensor))
    }
}
