//! The `quantize` and `dequantize` that no view can stand for: of 16 bits, along an axis, or with a computed scale.

use tenfold_ir::Op;
use tenfold_kernels::TypedFunction;
use tenfold_lower::{Node, Result, View};
use tenfold_tensor::{DType, Tensor};

use super::target::{Builder, Role};
use super::typed::emit;
use crate::typed_functions::typed;

const SCALE: usize = 1;
const ZERO_POINT: usize = 2;

/// The function of an element, its scale and its zero point.
fn function(node: Node<'_>) -> Option<TypedFunction> {
    macro_rules! of_type {
        ($ty:ty) => {
            match node.op() {
                Op::Quantize { .. } => typed!(|x: f32, scale: f32, zero: $ty| -> $ty {
                    let zero = f32::from(zero);
                    // Unlike `clamp`, these make a number of a NaN.
                    let steps = (x / scale).max(f32::from(<$ty>::MIN) - zero);
                    let steps = steps.min(f32::from(<$ty>::MAX) - zero);
                    (steps.round_ties_even() + zero) as $ty
                }),
                _ => typed!(|level: $ty, scale: f32, zero: $ty| -> f32 {
                    (f32::from(level) - f32::from(zero)) * scale
                }),
            }
        };
    }
    Some(match levels(node)? {
        DType::U8 => of_type!(u8),
        DType::I8 => of_type!(i8),
        DType::U16 => of_type!(u16),
        DType::I16 => of_type!(i16),
        _ => return None,
    })
}

/// The type of the integers, if the real numbers and the scale are `f32` and there are no blocks.
fn levels(node: Node<'_>) -> Option<DType> {
    let (reals, levels) = match node.op() {
        Op::Quantize { block_size: 0, .. } => (node.input(0), node.output()),
        Op::Dequantize { block_size: 0, .. } => (node.output(), node.input(0)),
        _ => return None,
    };
    ([reals.dtype(), node.input(SCALE).dtype()] == [DType::F32; 2]).then_some(levels.dtype())
}

/// The axis along which the scales and zero points lie, or `None` for one of each.
fn parameter_axis(node: Node<'_>) -> Option<usize> {
    let (Op::Quantize { axis, .. } | Op::Dequantize { axis, .. }) = *node.op() else {
        unreachable!("the role checked the operator")
    };
    let found = tenfold_ir::geometry::axis_index(axis, node.input(0).rank());
    found.filter(|_| node.input(SCALE).len() != 1)
}

pub fn role(node: Node<'_>) -> Option<Role> {
    function(node)?;
    let mut parameters = node.inputs_from(SCALE);
    let fits = match parameter_axis(node) {
        Some(axis) => parameters.all(|parameter| parameter.shape() == [node.shape()[axis]]),
        None => parameters.all(|parameter| parameter.len() == 1),
    };
    let has_own_type = node
        .optional(ZERO_POINT)
        .is_none_or(|zero| Some(zero.dtype()) == levels(node));
    (fits && has_own_type).then_some(Role::Single(lower))
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let x = builder.input(node, 0)?;
    let spread = |parameter: View| match parameter_axis(node) {
        Some(axis) => parameter.along(axis, x.rank()),
        None => parameter.with_axes([]),
    };
    let scale = spread(builder.input(node, SCALE)?);
    let zero_point = match builder.optional_input(node, ZERO_POINT)? {
        Some(zero_point) => spread(zero_point),
        None => {
            let dtype = levels(node).expect("the role checked the types");
            builder.constant(Tensor::from_bytes(dtype, &[], vec![0; dtype.bits() / 8])?)
        }
    };
    let inputs = [&x, &scale, &zero_point].map(|view| view.broadcast(&x.shape));
    let function = function(node).expect("the role checked the types");
    Ok(emit(
        builder,
        function,
        &inputs,
        node.output().dtype(),
        &x.order(),
    ))
}
