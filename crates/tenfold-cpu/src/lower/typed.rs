//! Comparisons, logic, selection and casts.

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;
use tenfold_ir::{BinaryOp, CompareOp, Op, UnaryOp};
use tenfold_kernels::TypedMap;
use tenfold_runtime::{StaticNode, StaticValue};
use tenfold_tensor::DType;

use super::{Builder, Result, Role, computed_as};
use crate::kernel::{Kernel, TypedFunction};
use crate::view::{View, row_major};

/// A [`TypedFunction`] from a closure of one to three typed elements. A `bool` is a `u8`.
macro_rules! typed {
    (|$a:ident: $ta:ty| $result:expr) => {
        |map, cpu, inputs, output| {
            map.run(
                cpu,
                (cast_slice(inputs[0]), &[()], &[()]),
                cast_slice_mut(output),
                |$a: $ta, (), ()| $result,
            )
        }
    };
    (|$a:ident: $ta:ty, $b:ident: $tb:ty| $result:expr) => {
        |map, cpu, inputs, output| {
            map.run(
                cpu,
                (cast_slice(inputs[0]), cast_slice(inputs[1]), &[()]),
                cast_slice_mut(output),
                |$a: $ta, $b: $tb, ()| $result,
            )
        }
    };
    (|$a:ident: $ta:ty, $b:ident: $tb:ty, $c:ident: $tc:ty| $result:expr) => {
        |map, cpu, inputs, output| {
            let inputs = (
                cast_slice(inputs[0]),
                cast_slice(inputs[1]),
                cast_slice(inputs[2]),
            );
            map.run(
                cpu,
                inputs,
                cast_slice_mut(output),
                |$a: $ta, $b: $tb, $c: $tc| $result,
            )
        }
    };
}

const WIDEN: TypedFunction = typed!(|x: i32| i64::from(x));
const CHOOSE: TypedFunction = typed!(|is_a: u8, a: u32, b: u32| if is_a != 0 { a } else { b });

fn function(op: &Op, first: &StaticValue, result: &StaticValue) -> Option<TypedFunction> {
    macro_rules! compare {
        ($kind:expr, $ty:ty) => {
            match $kind {
                CompareOp::Equal => typed!(|a: $ty, b: $ty| u8::from(a == b)),
                // The operands of the other two are swapped.
                CompareOp::Less | CompareOp::Greater => typed!(|a: $ty, b: $ty| u8::from(a < b)),
                CompareOp::LessEqual | CompareOp::GreaterEqual => {
                    typed!(|a: $ty, b: $ty| u8::from(a <= b))
                }
                _ => return None,
            }
        };
    }
    let size = computed_as(result.dtype).size();
    Some(match (op, computed_as(first.dtype)) {
        (Op::Compare { kind }, DType::F32) => compare!(kind, f32),
        (Op::Compare { kind }, DType::I32) => compare!(kind, i32),
        (Op::Compare { kind }, DType::I64) => compare!(kind, i64),
        (Op::Unary { kind: UnaryOp::Not }, DType::Bool) => typed!(|a: u8| a ^ 1),
        (
            Op::Binary {
                kind: BinaryOp::And,
            },
            DType::Bool,
        ) => typed!(|a: u8, b: u8| a & b),
        (Op::Binary { kind: BinaryOp::Or }, DType::Bool) => typed!(|a: u8, b: u8| a | b),
        (Op::Where, _) if size == Some(4) => CHOOSE,
        (Op::Where, _) if size == Some(8) => {
            typed!(|is_a: u8, a: u64, b: u64| if is_a != 0 { a } else { b })
        }
        (Op::Cast { to: DType::F32 }, DType::Bool | DType::U8) => typed!(|x: u8| f32::from(x)),
        (Op::Cast { to: DType::F32 }, DType::I32) => typed!(|x: i32| x as f32),
        (Op::Cast { to: DType::F32 }, DType::I64) => typed!(|x: i64| x as f32),
        (Op::Cast { to: DType::I64 }, DType::I32) => WIDEN,
        (Op::Cast { to: DType::I64 }, DType::Bool) => typed!(|x: u8| i64::from(x)),
        (Op::Cast { to: DType::Bool }, DType::F32) => typed!(|x: f32| u8::from(x != 0.0)),
        (Op::Cast { to: DType::Bool }, DType::I64) => typed!(|x: i64| u8::from(x != 0)),
        _ => return None,
    })
}

pub fn role(node: &StaticNode, trace: &tenfold_runtime::Trace) -> Option<Role> {
    function(&node.op, &trace[node.input(0)?], &trace[node.outputs[0]]).map(|_| Role::Single(lower))
}

fn lower(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let (operands, result) = (node.inputs.iter().flatten(), builder.value(node.outputs[0]));
    let function = operands
        .clone()
        .next()
        .and_then(|&first| function(&node.op, builder.value(first), result));
    let mut inputs: SmallVec<[View; 3]> = (0..operands.count())
        .map(|index| builder.input(node, index).broadcast(&result.shape))
        .collect();
    if matches!(
        node.op,
        Op::Compare {
            kind: CompareOp::Greater | CompareOp::GreaterEqual
        }
    ) {
        inputs.reverse();
    }
    let order = inputs
        .iter()
        .rfind(|input| !input.is_broadcast())
        .map_or_else(|| row_major(result.shape.len()), View::order);
    Ok(emit(
        builder,
        function.expect("the role checked the types"),
        &inputs,
        computed_as(result.dtype),
        &order,
    ))
}

/// The floats of `a` where the condition holds, and else those of `b`. All broadcast to the shape of `a`.
pub fn choose(builder: &mut Builder<'_>, condition: &View, a: &View, b: &View) -> View {
    emit(
        builder,
        CHOOSE,
        &[condition, a, b].map(|view| view.broadcast(&a.shape)),
        DType::F32,
        &row_major(a.rank()),
    )
}

/// `i32` indices as row-major `i64` ones.
pub fn widen_indices(builder: &mut Builder<'_>, indices: &View) -> View {
    emit(
        builder,
        WIDEN,
        std::slice::from_ref(indices),
        DType::I64,
        &row_major(indices.rank()),
    )
}

/// The bytes of a view with their highest bits flipped, at the same strides.
pub fn flip_signs(builder: &mut Builder<'_>, bytes: &View) -> View {
    let all = View {
        shape: [bytes.reach()][..].into(),
        strides: [1][..].into(),
        ..*bytes
    };
    let flipped = emit(
        builder,
        typed!(|byte: u8| byte ^ 0x80),
        &[all],
        DType::U8,
        &[0],
    );
    builder.last_label().kernel = "flip_signs";
    View {
        buffer: flipped.buffer,
        offset: 0,
        ..bytes.clone()
    }
}

fn emit(
    builder: &mut Builder<'_>,
    function: TypedFunction,
    inputs: &[View],
    dtype: DType,
    order: &[usize],
) -> View {
    let output = builder.allocate(dtype.bits() / 8, &inputs[0].shape, order);
    let inputs: SmallVec<[View; 3]> = inputs.iter().map(|input| input.permuted(order)).collect();
    let strides: SmallVec<[&[usize]; 3]> = inputs
        .iter()
        .map(|input| input.strides.as_slice())
        .collect();
    let kernel = Kernel::Typed(TypedMap::new(&inputs[0].shape, &strides), function);
    builder.emit(
        "typed_map",
        kernel,
        &inputs.iter().collect::<Vec<_>>(),
        &output,
    );
    output
}
