//! Comparisons, logic, selection and casts.

use bytemuck::{cast_slice, cast_slice_mut};
use tenfold_ir::{BinaryOp, CompareOp, Op, UnaryOp};
use tenfold_lower::{Element, Node, Result, Task, Value, View, row_major};
use tenfold_tensor::DType;

use super::target::{Builder, Role};
use crate::method::{Method, TypedFunction};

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

pub(super) use typed;

const WIDEN: TypedFunction = typed!(|x: i32| i64::from(x));
const CHOOSE: TypedFunction = typed!(|is_a: u8, a: u32, b: u32| if is_a != 0 { a } else { b });

/// The type in which a kernel sees a value.
fn computed_as(value: Value<'_>) -> DType {
    if value.is_real() {
        DType::F32
    } else {
        value.dtype()
    }
}

fn function(node: Node<'_>) -> Option<TypedFunction> {
    macro_rules! compare {
        ($kind:expr, $ty:ty) => {
            match $kind {
                CompareOp::Equal => typed!(|a: $ty, b: $ty| u8::from(a == b)),
                // The operands of the other two are swapped.
                CompareOp::Less | CompareOp::Greater => typed!(|a: $ty, b: $ty| u8::from(a < b)),
                CompareOp::LessEqual | CompareOp::GreaterEqual => {
                    typed!(|a: $ty, b: $ty| u8::from(a <= b))
                }
            }
        };
    }
    let size = computed_as(node.output()).size();
    Some(match (node.op(), computed_as(node.input(0))) {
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
        (
            Op::Binary {
                kind: BinaryOp::Add,
            },
            DType::I32,
        ) => typed!(|a: i32, b: i32| a.wrapping_add(b)),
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

pub fn role(node: Node<'_>) -> Option<Role> {
    function(node).map(|_| Role::Single(lower))
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let inputs = (0..node.inputs().count())
        .map(|index| Ok(builder.input(node, index)?.broadcast(node.shape())));
    let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
    if matches!(
        node.op(),
        Op::Compare {
            kind: CompareOp::Greater | CompareOp::GreaterEqual
        }
    ) {
        inputs.reverse();
    }
    let whole = inputs.iter().rfind(|input| !input.is_broadcast());
    let order = whole.map_or_else(|| row_major(node.output().rank()), View::order);
    let method = Method::Typed(
        "typed_map",
        function(node).expect("the role checked the types"),
    );
    Ok(emit(
        builder,
        method,
        &inputs,
        computed_as(node.output()),
        &order,
    ))
}

/// The floats of `a` where the condition holds, and else those of `b`. All broadcast to the shape of `a`.
pub fn choose(builder: &mut Builder<'_>, condition: &View, a: &View, b: &View) -> View {
    let inputs = [condition, a, b].map(|view| view.broadcast(&a.shape));
    emit(
        builder,
        Method::Typed("typed_map", CHOOSE),
        &inputs,
        DType::F32,
        &row_major(a.rank()),
    )
}

/// `i32` indices as row-major `i64` ones.
pub fn widen_indices(builder: &mut Builder<'_>, indices: &View) -> View {
    let order = row_major(indices.rank());
    emit(
        builder,
        Method::Typed("typed_map", WIDEN),
        std::slice::from_ref(indices),
        DType::I64,
        &order,
    )
}

/// Floats that are whole numbers, as `i32`, and added to a `total` if there is one.
pub fn add_whole_numbers(builder: &mut Builder<'_>, total: Option<&View>, floats: &View) -> View {
    let function: TypedFunction = match total {
        Some(_) => typed!(|x: f32, total: i32| total.wrapping_add(x as i32)),
        None => typed!(|x: f32| x as i32),
    };
    let inputs = Vec::from_iter([floats].into_iter().chain(total).cloned());
    emit(
        builder,
        Method::Typed("typed_map", function),
        &inputs,
        DType::I32,
        &floats.order(),
    )
}

/// The nearest floats to some `i32`.
pub fn integers_to_floats(builder: &mut Builder<'_>, integers: &View) -> View {
    let method = Method::Typed("typed_map", typed!(|x: i32| x as f32));
    emit(
        builder,
        method,
        std::slice::from_ref(integers),
        DType::F32,
        &integers.order(),
    )
}

/// The bytes of a view with the other sign, at the same strides.
pub fn flip_signs(builder: &mut Builder<'_>, bytes: &View) -> View {
    let all = bytes.with_axes([[bytes.reach(), 1.into()]]);
    let dtype = if bytes.element.dtype == DType::I8 {
        DType::U8
    } else {
        DType::I8
    };
    let flipped = emit(
        builder,
        Method::Typed("flip_signs", typed!(|byte: u8| byte ^ 0x80)),
        &[all],
        dtype,
        &[0],
    );
    flipped.with_axes(bytes.axes())
}

pub fn emit(
    builder: &mut Builder<'_>,
    method: Method,
    inputs: &[View],
    dtype: DType,
    order: &[usize],
) -> View {
    let output = builder.allocate(Element::plain(dtype), &inputs[0].shape, order);
    let inputs = Vec::from_iter(inputs.iter().map(|input| input.permuted(order)));
    builder.emit(Task::new(method).reading(&inputs), &output.permuted(order));
    output
}
