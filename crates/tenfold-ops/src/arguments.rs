//! What a kernel is given: operands that the type rule accepted, and the types of its outputs.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;
use tenfold_ir::infer::{self, ConcreteType, Operand};
use tenfold_ir::{DType, Datum, Op, RunContext, Tensor, Type, geometry};

use crate::assembly::Assembly;
use crate::error::{Result, fail};
use crate::number::{self, Number};
use crate::{EvalError, Memo};

/// Up to this many operands, their lists need no allocation.
const USUAL_OPERANDS: usize = 4;

pub(crate) struct Arguments<'a> {
    pub inputs: &'a [Option<Datum>],
    outputs: SmallVec<[ConcreteType; 1]>,
    pub cx: &'a RunContext,
    pub memo: Option<&'a Memo>,
}

impl<'a> Arguments<'a> {
    /// Applies the operator's type rule to the operands.
    pub fn check(
        op: &Op,
        inputs: &'a [Option<Datum>],
        outputs: usize,
        cx: &'a RunContext,
    ) -> Result<Self> {
        let outputs = match ConcreteType::of_plain_result(op, inputs) {
            Some(result) if outputs == 1 => {
                let results = SmallVec::from_buf([result]);
                debug_assert_eq!(apply_rule(op, inputs, 1).as_ref(), Ok(&results));
                results
            }
            _ => apply_rule(op, inputs, outputs)?,
        };
        Ok(Arguments {
            inputs,
            outputs,
            cx,
            memo: None,
        })
    }

    /// A table that is built only once if the node has a memo.
    pub fn table<T: Any + Send + Sync>(&self, build: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        self.memo.unwrap_or(&Memo::default()).get_or_build(build)
    }

    /// How many outputs are wanted.
    pub fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// Whether there are outputs, and all are known to be tensors without elements.
    pub fn outputs_are_empty(&self) -> bool {
        let is_empty = |output: &ConcreteType| {
            output
                .shape
                .as_ref()
                .is_some_and(|shape| shape.contains(&0))
        };
        !self.outputs.is_empty() && self.outputs.iter().all(is_empty)
    }

    pub fn optional_datum(&self, index: usize) -> Option<&'a Datum> {
        self.inputs.get(index)?.as_ref()
    }

    pub fn datum(&self, index: usize) -> Result<&'a Datum> {
        self.optional_datum(index)
            .ok_or_else(|| EvalError::new(format!("operand {index} is missing")))
    }

    pub fn tensor(&self, index: usize) -> Result<&'a Tensor> {
        as_tensor(self.datum(index)?)
    }

    /// An operand's element type.
    pub fn dtype(&self, index: usize) -> Result<DType> {
        Ok(self.tensor(index)?.dtype())
    }

    pub fn optional(&self, index: usize) -> Option<&'a Tensor> {
        self.optional_datum(index)?.as_tensor()
    }

    pub fn tensors(&self) -> Result<Vec<&'a Tensor>> {
        let mut tensors = Vec::with_capacity(self.inputs.len());
        for index in 0..self.inputs.len() {
            tensors.push(self.tensor(index)?);
        }
        Ok(tensors)
    }

    pub fn read<T: Number>(&self, index: usize) -> Result<Cow<'a, [T]>> {
        number::read(self.tensor(index)?, self.cx)
    }

    pub fn read_optional<T: Number>(&self, index: usize) -> Result<Option<Cow<'a, [T]>>> {
        self.optional(index)
            .map(|tensor| number::read(tensor, self.cx))
            .transpose()
    }

    /// The only element of an operand, if the operand is present.
    pub fn scalar<T: Number>(&self, index: usize) -> Result<Option<T>> {
        self.optional(index)
            .map(|tensor| only_element(tensor, self.cx))
            .transpose()
    }

    pub fn shape_of(&self, output: usize) -> Result<&[usize]> {
        match self.outputs.get(output) {
            Some(ConcreteType {
                shape: Some(shape), ..
            }) => Ok(shape),
            _ => fail!("the operands do not determine the shape of output {output}"),
        }
    }

    /// The shape of the first output.
    pub fn shape(&self) -> Result<&[usize]> {
        self.shape_of(0)
    }

    pub fn dtype_of(&self, output: usize) -> Result<DType> {
        match self.outputs.get(output) {
            Some(&ConcreteType {
                dtype: Some(dtype), ..
            }) => Ok(dtype),
            _ => fail!("the operands do not determine the type of output {output}"),
        }
    }

    /// The first output's elements, all equal to `element`.
    pub fn filled<T: Clone>(&self, element: T) -> Result<Vec<T>> {
        Ok(self
            .cx
            .filled_vec(self.shape()?.iter().product(), element)?)
    }

    /// Room for the elements of the first output.
    pub fn buffer<T>(&self) -> Result<Vec<T>> {
        Ok(self.cx.vec_with_capacity(self.shape()?.iter().product())?)
    }

    pub fn assembly(&self) -> Result<Assembly> {
        Assembly::new(self.dtype_of(0)?, self.shape()?, self.cx)
    }

    /// Rounds or wraps `elements` to an output's type.
    pub fn finish_output<T: Number>(&self, output: usize, elements: Vec<T>) -> Result<Tensor> {
        let dtype = self.dtype_of(output)?;
        number::write(dtype, self.shape_of(output)?, elements, self.cx)
    }

    pub fn finish<T: Number>(&self, elements: Vec<T>) -> Result<Tensor> {
        self.finish_output(0, elements)
    }

    /// Finishes as many outputs as are wanted.
    pub fn finish_each<T: Number>(&self, outputs: [Vec<T>; 3]) -> Result<Vec<Tensor>> {
        (0..self.outputs.len())
            .zip(outputs)
            .map(|(output, elements)| self.finish_output(output, elements))
            .collect()
    }
}

fn apply_rule(
    op: &Op,
    inputs: &[Option<Datum>],
    outputs: usize,
) -> Result<SmallVec<[ConcreteType; 1]>> {
    let mut types = SmallVec::<[Type; USUAL_OPERANDS]>::with_capacity(inputs.len());
    for input in inputs {
        types.push(input.as_ref().map_or(Type::Unknown, type_of));
    }
    let mut operands = SmallVec::<[_; USUAL_OPERANDS]>::with_capacity(inputs.len());
    for (input, ty) in inputs.iter().zip(&types) {
        operands.push(input.as_ref().map(|input| Operand {
            ty,
            constant: input.as_tensor(),
        }));
    }
    let results = infer::untracked_output_types(op, &operands, outputs)?;
    Ok(results.iter().map(ConcreteType::of).collect())
}

/// A rule reads an operand's elements from the operand itself, so its type need not track them.
fn type_of(datum: &Datum) -> Type {
    if let Datum::Sequence(items) = datum
        && let Some(Datum::Tensor(first)) = items.first()
    {
        return Type::Sequence(Box::new(Type::unranked(first.dtype())));
    }
    Type::of_datum(datum)
}

pub(crate) fn as_tensor(datum: &Datum) -> Result<&Tensor> {
    datum.as_tensor().ok_or_else(|| {
        EvalError::new(format!(
            "expected a tensor, found {}",
            Type::of_datum(datum)
        ))
    })
}

pub(crate) fn only_element<T: Number>(tensor: &Tensor, cx: &RunContext) -> Result<T> {
    match *number::read(tensor, cx)? {
        [element] => Ok(element),
        _ => fail!("expected one element, found shape {:?}", tensor.shape()),
    }
}

pub(crate) fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    geometry::axis_index(axis, rank)
        .ok_or_else(|| EvalError::new(format!("axis {axis} is out of range for rank {rank}")))
}

/// The position that an index names, which may count from the end.
#[inline]
pub(crate) fn resolve_index(index: i64, size: usize) -> Result<usize> {
    let position = if index < 0 {
        index + size as i64
    } else {
        index
    };
    if position < 0 || position >= size as i64 {
        fail!("index {index} is out of range for size {size}");
    }
    Ok(position as usize)
}

/// The memory that a value holds.
pub(crate) fn bytes_held(datum: &Datum) -> usize {
    match datum {
        Datum::Tensor(tensor) if tensor.dtype() == DType::String => tensor
            .as_slice::<String>()
            .into_iter()
            .flatten()
            .map(|text| size_of::<String>() + text.len())
            .sum(),
        Datum::Tensor(tensor) => tensor.bytes().len(),
        Datum::Sequence(items) => items
            .iter()
            .map(|item| size_of::<Datum>() + bytes_held(item))
            .sum(),
        Datum::Optional(Some(inner)) => bytes_held(inner),
        Datum::Map(map) => size_of_val(&**map) + map[1].bytes().len(),
        _ => 0,
    }
}
