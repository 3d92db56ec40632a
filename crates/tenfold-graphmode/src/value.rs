//! Graph mode's values and types, for a Rust caller.

use tenfold_ir::{DType, Type};

use crate::fault::{Fault, Result, fail};
use crate::python::{Machine, Val};
use crate::tensors::Kind;
use crate::{Error, limits, session};

/// A value as the compiler knows it. Of a tensor, that is its element type and shape.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is the Python type of that name")]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    Tuple(Vec<Value>),
    List(Vec<Value>),
    Dict(Vec<(String, Value)>),
    Tensor(Type),
    Parameter(Type),
    /// A `bool`, `int` or `float` that only a run gives, with the element type that holds it.
    Number(DType),
    /// A class itself, as the second argument of `isinstance` names one.
    Class(Class),
}

/// A class of [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is the Python type of that name")]
pub enum Class {
    Bool,
    Int,
    Float,
    Str,
    Tuple,
    List,
    Dict,
    Tensor,
    Parameter,
}

impl Value {
    /// A tensor of this shape.
    pub fn tensor(dtype: DType, shape: &[usize]) -> Value {
        Value::Tensor(Type::tensor(dtype, shape.iter().copied()))
    }

    /// What `isinstance(self, classes)` gives in compiled code. `classes` is a [`Class`], or a tuple of them that is
    /// nested to any depth. Anything else is a `TypeError`.
    pub fn is_instance(&self, classes: &Value) -> std::result::Result<bool, Error> {
        session::run(None, limits::STEPS, |machine| {
            let value = machine.admit(self, "value")?;
            let classes = machine.admit(classes, "classes")?;
            machine.is_instance(&value, &classes, true)
        })
    }
}

impl From<Class> for Value {
    fn from(class: Class) -> Value {
        Value::Class(class)
    }
}

impl Machine {
    /// The evaluator's form of a value. Each tensor in it becomes an input of the graph.
    pub(crate) fn admit(&mut self, value: &Value, name: &str) -> Result {
        let mut input = |ty: Type, kind| {
            if ty.rank().is_none()
                || ty
                    .dtype()
                    .and_then(|dtype| crate::promote(dtype, dtype))
                    .is_none()
            {
                fail!(
                    TypeError,
                    "the input {name} is {ty}, but must be a tensor of real numbers or bools of a known rank"
                );
            }
            let value = self.graph.add_input(self.graph.root(), name, ty);
            Ok(self.new_tensor(value, kind))
        };
        Ok(match value {
            Value::None => Val::None,
            Value::Bool(flag) => Val::Bool(*flag),
            Value::Int(number) => Val::Int(*number),
            Value::Float(number) => Val::Float(*number),
            Value::Str(text) => Val::str(text),
            Value::Tensor(ty) => input(ty.clone(), Kind::Tensor)?,
            Value::Parameter(ty) => input(ty.clone(), Kind::Parameter)?,
            Value::Number(dtype) => input(Type::tensor(*dtype, [0; 0]), Kind::Number)?,
            Value::Tuple(items) | Value::List(items) => {
                let admit = |(index, item)| {
                    self.nested(|machine| machine.admit(item, &format!("{name}.{index}")))
                };
                let items = items.iter().enumerate().map(admit).collect::<Result<_>>()?;
                if matches!(value, Value::Tuple(_)) {
                    Val::tuple(items)
                } else {
                    Val::list(items)
                }
            }
            Value::Dict(entries) => {
                let mut parts = Vec::new();
                for (key, item) in entries {
                    parts.extend([
                        Val::str(key),
                        self.nested(|machine| machine.admit(item, &format!("{name}.{key}")))?,
                    ]);
                }
                self.new_dict(parts)?
            }
            Value::Class(class @ (Class::Tensor | Class::Parameter)) => {
                Val::Class(self.builtin_class(&format!("{class:?}"))?)
            }
            Value::Class(class) => {
                Val::Class(self.builtin_class(&format!("{class:?}").to_lowercase())?)
            }
        })
    }

    /// The public form of what `construct` returned. Its numbers and tensors are added to `outputs`, depth first.
    pub(crate) fn publish(
        &mut self,
        value: &Val,
        depth: usize,
        outputs: &mut Vec<tenfold_ir::ValueId>,
    ) -> Result<Value> {
        if depth > limits::RESULT_DEPTH || outputs.len() > limits::OUTPUTS {
            let depth = limits::RESULT_DEPTH;
            let count = limits::OUTPUTS;
            return Err(Fault::limit(format!(
                "the result nests over {depth} deep, or has over {count} values"
            )));
        }
        self.spend(4)?;
        self.need(value)?;
        let (published, dtype) = match value {
            Val::None => return Ok(Value::None),
            Val::Str(text) => {
                return self
                    .spend(text.len())
                    .map(|()| Value::Str(text.to_string()));
            }
            Val::Tuple(items) | Val::List(items) => {
                let items = items
                    .to_vec()
                    .iter()
                    .map(|item| self.publish(item, depth + 1, outputs))
                    .collect::<Result<_>>()?;
                return Ok(if matches!(value, Val::Tuple(_)) {
                    Value::Tuple(items)
                } else {
                    Value::List(items)
                });
            }
            Val::Dict(entries) => {
                let entry = |entry: &[Val]| {
                    Ok((
                        self.text(&entry[0])?,
                        self.publish(&entry[1], depth + 1, outputs)?,
                    ))
                };
                return Ok(Value::Dict(
                    entries
                        .to_vec()
                        .chunks_exact(2)
                        .map(entry)
                        .collect::<Result<_>>()?,
                ));
            }
            Val::Bool(flag) => (Value::Bool(*flag), DType::Bool),
            Val::Int(number) => (Value::Int(*number), DType::I64),
            Val::Float(number) => (Value::Float((*number as f32).into()), DType::F32),
            &Val::Tensor(id) => {
                let slot = &self.tensors[id.0];
                let dtype = self.dtype(id);
                let shape = self.graph.ty(slot.value).shape();
                let ty = shape.map_or(Type::unranked(dtype), |shape| {
                    Type::tensor(dtype, shape.iter().cloned())
                });
                match slot.kind {
                    Kind::Number => (Value::Number(dtype), dtype),
                    Kind::Parameter => (Value::Parameter(ty), dtype),
                    Kind::Tensor | Kind::Array => (Value::Tensor(ty), dtype),
                }
            }
            _ => fail!(
                TypeError,
                "construct returns a {}, which a graph cannot give",
                self.type_name(value)
            ),
        };
        outputs.push(self.scalar(value, dtype)?);
        Ok(published)
    }
}
