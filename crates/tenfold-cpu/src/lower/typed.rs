//! Comparisons, logic, selection, casts, and the arithmetic of integers and `f64`.

use tenfold_ir::{CompareOp, Op};
use tenfold_kernels::TypedFunction;
use tenfold_lower::{Element, Node, Result, Task, Value, View, row_major};
use tenfold_tensor::DType;

use super::target::{Builder, Role};
use crate::method::Method;
use crate::typed_functions::{self as functions, ADD_WHOLE, FLIP_SIGN, TO_FLOAT, TO_WHOLE, WIDEN};

/// The type in which a kernel sees a value.
pub fn computed_as(value: Value<'_>) -> DType {
    if value.is_real() {
        DType::F32
    } else {
        value.dtype()
    }
}

/// An operand with only the digits that its type has, for a result that would jump if it had more.
pub fn rounded_input(builder: &mut Builder<'_>, node: Node<'_>, index: usize) -> Result<View> {
    if node.input(index).dtype() != DType::F16 {
        return builder.input(node, index);
    }
    let stored = builder.stored(node.input(index))?;
    let halves = builder.converted(&stored, Element::plain(DType::F16));
    Ok(builder.decoded(&halves))
}

fn function(node: Node<'_>) -> Option<TypedFunction> {
    let dtype = computed_as(node.input(0));
    let has_one_type = || node.inputs().all(|input| computed_as(input) == dtype);
    match *node.op() {
        Op::Unary { kind } => functions::unary(kind, dtype),
        Op::Binary { kind } if has_one_type() => functions::binary(kind, dtype),
        Op::Compare { kind } if has_one_type() => functions::compare(kind, dtype),
        Op::Clip if has_one_type() && node.inputs_from(1).all(|bound| bound.len() == 1) => {
            functions::clip(dtype)
        }
        Op::Where => functions::select(computed_as(node.output())),
        // An integer that `f32` would round is too large for `f16` anyway.
        Op::Cast { to: DType::F16 } if !dtype.is_float() => functions::cast(dtype, DType::F32),
        Op::Cast { to } => functions::cast(dtype, to),
        _ => None,
    }
}

pub fn role(node: Node<'_>) -> Option<Role> {
    function(node).map(|_| Role::Single(lower))
}

fn operands(builder: &mut Builder<'_>, node: Node<'_>) -> Result<Vec<View>> {
    match node.op() {
        Op::Cast { .. } | Op::Unary { .. } => Ok(vec![rounded_input(builder, node, 0)?]),
        Op::Compare {
            kind: CompareOp::Greater | CompareOp::GreaterEqual,
        } => Ok(vec![builder.input(node, 1)?, builder.input(node, 0)?]),
        Op::Clip => {
            let x = builder.input(node, 0)?;
            let [low, high] = [
                builder.optional_input(node, 1)?,
                builder.optional_input(node, 2)?,
            ]
            .map(|bound| bound.map(|bound| bound.with_axes([])));
            // No element lies beyond itself, so it stands for a lower bound that is absent.
            let low = low.unwrap_or_else(|| x.clone());
            let high = high.unwrap_or_else(|| {
                builder.constant(
                    functions::greatest(x.element.dtype).expect("the role checked the type"),
                )
            });
            Ok(vec![x, low, high])
        }
        _ => (0..node.inputs().count())
            .map(|index| builder.input(node, index))
            .collect(),
    }
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let function = function(node).expect("the role checked the types");
    let inputs = Vec::from_iter(
        operands(builder, node)?
            .iter()
            .map(|input| input.broadcast(node.shape())),
    );
    let whole = inputs.iter().rfind(|input| !input.is_broadcast());
    let order = whole.map_or_else(|| row_major(node.output().rank()), View::order);
    let result = emit(
        builder,
        function,
        &inputs,
        computed_as(node.output()),
        &order,
    );
    Ok(match node.op() {
        Op::Cast { to } => builder.converted(&result, Element::plain(*to)),
        _ => result,
    })
}

/// The floats of `a` where the condition holds, and else those of `b`. All broadcast to the shape of `a`.
pub fn choose(builder: &mut Builder<'_>, condition: &View, a: &View, b: &View) -> View {
    let inputs = [condition, a, b].map(|view| view.broadcast(&a.shape));
    emit(
        builder,
        functions::choose::<u32>(),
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
        WIDEN,
        std::slice::from_ref(indices),
        DType::I64,
        &order,
    )
}

/// Floats that are whole numbers, as `i32`, and added to a `total` if there is one.
pub fn add_whole_numbers(builder: &mut Builder<'_>, total: Option<&View>, floats: &View) -> View {
    let function = if total.is_some() { ADD_WHOLE } else { TO_WHOLE };
    let inputs = Vec::from_iter([floats].into_iter().chain(total).cloned());
    emit(builder, function, &inputs, DType::I32, &floats.order())
}

/// The nearest floats to some `i32`.
pub fn integers_to_floats(builder: &mut Builder<'_>, integers: &View) -> View {
    emit(
        builder,
        TO_FLOAT,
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
    let flipped = builder.allocate(Element::plain(dtype), &all.shape, &[0]);
    builder.emit(
        Task::new(Method::Typed("flip_signs", FLIP_SIGN)).reading([&all]),
        &flipped,
    );
    flipped.with_axes(bytes.axes())
}

/// Applies a function to inputs of one shape.
pub fn emit(
    builder: &mut Builder<'_>,
    function: TypedFunction,
    inputs: &[View],
    dtype: DType,
    order: &[usize],
) -> View {
    let output = builder.allocate(Element::plain(dtype), &inputs[0].shape, order);
    let inputs = Vec::from_iter(inputs.iter().map(|input| input.permuted(order)));
    builder.emit(
        Task::new(Method::Typed("typed_map", function)).reading(&inputs),
        &output.permuted(order),
    );
    output
}
