//! Tensors, as the evaluator sees them: values of the graph that is being built.

mod finish;
mod nodes;
mod promotion;
mod scalars;
mod statics;

pub use promotion::promote;
pub use statics::Statics;
use tenfold_ir::{DType, Dim, Op, Tensor, ValueId};

use crate::fault::{Fault, Result, fail};
use crate::flow::Condition;
use crate::python::{Machine, ScopeId, TensorId, Val};

/// What Python takes a value of the graph to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Tensor,
    Parameter,
    /// NumPy's. One of rank 0 stands for a NumPy scalar.
    Array,
    /// A `bool`, `int` or `float` that only a run gives.
    Number,
}

pub struct TensorSlot {
    pub value: ValueId,
    pub kind: Kind,
    pub attributes: Option<ScopeId>,
    /// Whether it was made before `construct`, so that a change to it would be seen by the next run.
    pub outlives_run: bool,
    /// Whether Python would share its elements with the array that it was cut from.
    pub is_view: bool,
}

impl Machine {
    pub fn new_tensor(&mut self, value: ValueId, kind: Kind) -> Val {
        let outlives_run = !self.is_compiling;
        self.tensors.push(TensorSlot {
            value,
            kind,
            attributes: None,
            outlives_run,
            is_view: false,
        });
        Val::Tensor(TensorId(self.tensors.len() - 1))
    }

    pub fn view_of(&mut self, id: TensorId) -> Val {
        let view = self.new_tensor(self.tensors[id.0].value, self.tensors[id.0].kind);
        if let Some(slot) = self.tensors.last_mut() {
            slot.is_view = true;
        }
        view
    }

    pub fn dtype(&self, id: TensorId) -> DType {
        self.graph
            .ty(self.tensors[id.0].value)
            .dtype()
            .unwrap_or(DType::F32)
    }

    pub fn dims(&self, id: TensorId) -> Result<&[Dim]> {
        let dims = self.graph.ty(self.tensors[id.0].value).shape();
        dims.ok_or_else(|| {
            Fault::unsupported("using a tensor whose rank depends on the path taken")
        })
    }

    pub fn is_static(&self, id: TensorId) -> bool {
        self.statics.contains(&self.graph, self.tensors[id.0].value)
    }

    /// Whether it behaves as a Python number does.
    pub fn is_number(&self, id: TensorId) -> bool {
        match self.tensors[id.0].kind {
            Kind::Array => self.dims(id).is_ok_and(<[Dim]>::is_empty),
            kind => kind == Kind::Number,
        }
    }

    pub fn shape(&mut self, id: TensorId) -> Result {
        let value = self.tensors[id.0].value;
        let mut sizes = Vec::new();
        for (axis, size) in (0..).zip(self.dims(id)?.iter().map(Dim::as_i64).collect::<Vec<_>>()) {
            sizes.push(match size {
                Some(size) => Val::Int(size),
                None => {
                    let size =
                        self.formula(&[value], |x| x[0].size_list(axis).apply(Op::Squeeze, &[]))?;
                    self.new_tensor(size, Kind::Number)
                }
            });
        }
        Ok(Val::tuple(sizes))
    }

    /// A number or tensor as a value of the graph, with this element type.
    pub fn scalar(&mut self, operand: &Val, to: DType) -> Result<ValueId> {
        self.need(operand)?;
        let tensor = match self.plain(operand) {
            Val::Tensor(id) if self.dtype(id) == to => return Ok(self.tensors[id.0].value),
            Val::Tensor(id) => {
                let value = self.tensors[id.0].value;
                return Ok(self.node(Op::Cast { to }, &[Some(value)], &[], 1)?[0]);
            }
            Val::Bool(flag) => Tensor::scalar(flag),
            Val::Int(number) => Tensor::scalar(number),
            Val::Float(number) => Tensor::scalar(number),
            _ => fail!(
                TypeError,
                "expected a number or a tensor, but got a {}",
                self.type_name(operand)
            ),
        };
        let tensor = self.statics.converted(tensor, to)?;
        Ok(self.graph.add_constant(tensor))
    }

    /// The elements of a static tensor, as Python numbers.
    pub fn elements(&mut self, id: TensorId) -> Result<Vec<Val>> {
        let value = self.tensors[id.0].value;
        if !self.is_static(id) {
            return Err(Fault::unsupported(
                "a value that is random or that only a run gives, in this place,",
            ));
        }
        self.allocate(self.element_count(value).unwrap_or(0))?;
        let tensor = self.statics.known(&self.graph, value)?;
        Ok(match (tensor.dtype(), tensor.to_i64s()) {
            (DType::Bool, Ok(flags)) => {
                flags.into_iter().map(|flag| Val::Bool(flag != 0)).collect()
            }
            (_, Ok(integers)) => integers.into_iter().map(Val::Int).collect(),
            _ => tensor
                .to_f64s()
                .unwrap_or_default()
                .into_iter()
                .map(Val::Float)
                .collect(),
        })
    }

    /// A static tensor of one element as a Python number, and anything else as it is.
    pub fn number(&mut self, value: &Val) -> Result {
        match *value {
            Val::Tensor(id) if self.element_count(self.tensors[id.0].value) == Some(1) => {
                Ok(self.elements(id)?.swap_remove(0))
            }
            _ => self.need(value).map(|()| self.plain(value)),
        }
    }

    pub fn integer(&mut self, value: &Val) -> Result<i64> {
        match self.number(value)?.as_int() {
            Some(integer) => Ok(integer),
            None => fail!(
                TypeError,
                "expected an integer, but got a {}",
                self.type_name(value)
            ),
        }
    }

    pub fn real(&mut self, value: &Val) -> Result<f64> {
        match self.number(value)?.as_float() {
            Some(real) => Ok(real),
            None => fail!(
                TypeError,
                "expected a number, but got a {}",
                self.type_name(value)
            ),
        }
    }

    pub fn tensor_truth(&mut self, id: TensorId) -> Result<Condition> {
        let dims = self.dims(id)?;
        if dims.iter().any(|size| size.provably_differs(&1.into()))
            || (dims.len() > 1 && self.is_compiling)
        {
            fail!(
                ValueError,
                "a condition must have the shape () or (1,), but this one has {dims:?}"
            );
        }

        if self.is_static(id) {
            return Ok(Condition::Known(self.real(&Val::Tensor(id))? != 0.0));
        }
        let flag = self.scalar(&Val::Tensor(id), DType::Bool)?;
        let flag = self.formula(&[flag], |x| x[0].scalar())?;
        Ok(Condition::Computed(flag))
    }
}
