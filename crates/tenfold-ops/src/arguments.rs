//! What a kernel is given: operands that the type rule accepted, and the types of its outputs.

use std::borrow::Cow;

use tenfold_ir::infer::{self, Operand};
use tenfold_ir::{DType, Datum, Op, RunContext, Tensor, Type, geometry};
use tenfold_tensor::{Shape, element_count};

use crate::EvalError;
use crate::assembly::Assembly;
use crate::error::{Result, fail};
use crate::number::{self, Number};

pub(crate) struct Arguments<'a> {
    pub inputs: &'a [Option<Datum>],
    pub outputs: Vec<Type>,
    pub cx: &'a RunContext,
}

impl<'a> Arguments<'a> {
    /// Applies the operator's type rule to the operands.
    pub fn check(
        op: &Op,
        inputs: &'a [Option<Datum>],
        outputs: usize,
        cx: &'a RunContext,
    ) -> Result<Self> {
        let types: Vec<_> = inputs
            .iter()
            .map(|input| input.as_ref().map(type_of))
            .collect();
        let operands: Vec<_> = std::iter::zip(&types, inputs)
            .map(|(ty, input)| {
                Some(Operand {
                    ty: ty.as_ref()?,
                    constant: input.as_ref()?.as_tensor(),
                })
            })
            .collect();
        Ok(Arguments {
            inputs,
            outputs: infer::output_types(op, &operands, outputs)?,
            cx,
        })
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

    pub fn optional(&self, index: usize) -> Option<&'a Tensor> {
        self.optional_datum(index)?.as_tensor()
    }

    pub fn tensors(&self) -> Result<Vec<&'a Tensor>> {
        (0..self.inputs.len())
            .map(|index| self.tensor(index))
            .collect()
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

    pub fn shape_of(&self, output: usize) -> Result<Shape> {
        let Some(shape) = self
            .outputs
            .get(output)
            .and_then(|ty| ty.as_tensor()?.static_shape())
        else {
            fail!("the operands do not determine the shape of output {output}");
        };
        element_count(&shape)?;
        Ok(shape)
    }

    pub fn shape(&self) -> Result<Shape> {
        self.shape_of(0)
    }

    pub fn dtype_of(&self, output: usize) -> Result<DType> {
        let dtype = self.outputs.get(output).and_then(Type::dtype);
        dtype.ok_or_else(|| {
            EvalError::new(format!(
                "the operands do not determine the type of output {output}"
            ))
        })
    }

    /// Room for the elements of the first output.
    pub fn buffer<T>(&self) -> Result<Vec<T>> {
        Ok(self.cx.vec_with_capacity(self.shape()?.iter().product())?)
    }

    pub fn assembly(&self) -> Result<Assembly> {
        Assembly::new(self.dtype_of(0)?, &self.shape()?, self.cx)
    }

    /// Rounds or wraps `elements` to an output's type.
    pub fn finish_output<T: Number>(&self, output: usize, elements: Vec<T>) -> Result<Tensor> {
        number::write(
            self.dtype_of(output)?,
            &self.shape_of(output)?,
            elements,
            self.cx,
        )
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

fn type_of(datum: &Datum) -> Type {
    match datum {
        Datum::Tensor(tensor) => Type::of_tensor(tensor),
        Datum::Sequence(items) => match items.first() {
            Some(Datum::Tensor(first)) => Type::Sequence(Box::new(Type::unranked(first.dtype()))),
            _ => Type::of_datum(datum),
        },
        _ => Type::of_datum(datum),
    }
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
