//! A short cut past the type rules, for operands that are at hand and plainly fit.
//!
//! On a tensor of a few elements a rule costs more than the kernel, and some graphs have hundreds of
//! such nodes. The rules stay the authority: they judge all else, and give every error.

use tenfold_tensor::{DType, Datum, Shape, Tensor};

use crate::geometry::axis_index;
use crate::limits::{MAX_RANK, MAX_TENSOR_BYTES};
use crate::{Op, Property, TensorType, Type};

/// So many elements of the widest type are within the limit on a tensor's size.
const MAX_ELEMENTS: u64 = MAX_TENSOR_BYTES / size_of::<tenfold_tensor::Complex64>() as u64;

/// What a kernel is told of its result. Some shapes only the kernel finds.
#[derive(Debug, PartialEq)]
pub struct ConcreteType {
    /// The element type, if it is a tensor.
    pub dtype: Option<DType>,
    /// The shape, if the operands determine it.
    pub shape: Option<Shape>,
}

impl ConcreteType {
    /// What is constant of a type.
    pub fn of(ty: &Type) -> ConcreteType {
        ConcreteType {
            dtype: ty.dtype(),
            shape: ty.as_tensor().and_then(TensorType::static_shape),
        }
    }

    /// What the operator's rule would say of its one result, or `None` if the rule must be asked.
    pub fn of_plain_result(op: &Op, inputs: &[Option<Datum>]) -> Option<ConcreteType> {
        use Datum::Tensor;
        let Some(Some(Tensor(x))) = inputs.first() else {
            return None;
        };
        let mut dtype = x.dtype();
        let mut shape = Shape::from_slice(x.shape());
        match (op, &inputs[1..]) {
            (Op::Unary { .. }, []) => dtype = family_dtype(op, dtype)?,
            (Op::Binary { .. } | Op::Compare { .. }, [Some(Tensor(other))]) => {
                let keeps_shape = other.rank() == 0 || other.shape() == x.shape();
                if !keeps_shape || other.dtype() != dtype {
                    return None;
                }
                dtype = family_dtype(op, dtype)?;
            }
            (&Op::Compress { axis: Some(axis) }, [Some(Tensor(condition))]) => {
                let axis = axis_index(axis, x.rank())?;
                shape[axis] = chosen(condition, shape[axis])?;
            }
            (Op::Compress { axis: None }, [Some(Tensor(condition))]) => {
                shape = Shape::from_slice(&[chosen(condition, x.len())?]);
            }
            (Op::NonZero, []) => {
                return Some(ConcreteType {
                    dtype: Some(DType::I64),
                    shape: None,
                });
            }
            (&Op::Concat { axis }, others) => {
                let axis = axis_index(axis, x.rank())?;
                for other in others {
                    let added = length_beside(x, other.as_ref()?.as_tensor()?, axis)?;
                    shape[axis] = shape[axis].checked_add(added)?;
                }
            }
            _ => return None,
        }
        is_within_limits(&shape).then_some(ConcreteType {
            dtype: Some(dtype),
            shape: Some(shape),
        })
    }
}

fn family_dtype(op: &Op, operands: DType) -> Option<DType> {
    let result = if op.has(Property::Predicate) {
        DType::Bool
    } else {
        operands
    };
    op.member()?.operands.contains(operands).then_some(result)
}

/// How many of `size` slices a condition chooses.
fn chosen(condition: &Tensor, size: usize) -> Option<usize> {
    let is_valid = condition.dtype() == DType::Bool && condition.rank() == 1;
    is_valid.then(|| super::indexing::count_chosen(condition, size))
}

/// The size of `part` along `axis`, if it is like `first` in all else.
fn length_beside(first: &Tensor, part: &Tensor, axis: usize) -> Option<usize> {
    let agrees = |other: usize| other == axis || part.shape()[other] == first.shape()[other];
    let is_alike = part.dtype() == first.dtype() && part.rank() == first.rank();
    (is_alike && (0..part.rank()).all(agrees)).then(|| part.shape()[axis])
}

fn is_within_limits(shape: &[usize]) -> bool {
    let sizes = shape.iter().map(|&size| size.max(1) as u64);
    shape.len() <= MAX_RANK && sizes.fold(1, u64::saturating_mul) <= MAX_ELEMENTS
}
