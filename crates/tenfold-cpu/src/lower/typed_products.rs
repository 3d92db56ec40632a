//! Matrix products of integers or `f64`.

use bytemuck::{cast_slice, cast_slice_mut};
use tenfold_ir::{BinaryOp, Op};
use tenfold_lower::operators::matrices::as_matrix;
use tenfold_lower::{Node, Result, Task, View, row_major};
use tenfold_runtime::{Size, Sizes};
use tenfold_tensor::DType;

use super::target::{Builder, Role};
use super::typed;
use crate::method::{Method, ProductFunction};
use crate::number::Number;
use crate::typed_functions::binary;

pub fn role(node: Node<'_>) -> Option<Role> {
    let is_plain = match *node.op() {
        Op::Gemm { alpha, beta, .. } => alpha == 1.0 && (beta == 1.0 || node.optional(2).is_none()),
        ref other => *other == Op::MatMul,
    };
    (is_plain && function(node).is_some()).then_some(Role::Single(lower))
}

fn function(node: Node<'_>) -> Option<ProductFunction> {
    fn of<T: Number>() -> ProductFunction {
        |product, cpu, inputs, output| {
            let operands = [inputs[0], inputs[1]].map(cast_slice::<u8, T>);
            product.run_typed(
                cpu,
                operands,
                |sum, a, b| sum.add(a.mul(b)),
                cast_slice_mut(output),
            );
        }
    }
    match node.input(0).dtype() {
        DType::I32 => Some(of::<i32>()),
        DType::I64 => Some(of::<i64>()),
        DType::F64 => Some(of::<f64>()),
        _ => None,
    }
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let left = as_matrix(node.op(), 0, builder.input(node, 0)?);
    let right = as_matrix(node.op(), 1, builder.input(node, 1)?);
    let left = builder.contiguous_along(&left, left.rank() - 1);
    let rank = left.rank().max(right.rank());
    let order = row_major(node.output().rank());
    let output = builder.allocate(left.element, node.shape(), &order);
    let operands = [left, right].map(|view| {
        let ones = std::iter::repeat_n(Size::new(1), rank - view.rank());
        view.broadcast(&ones.chain(view.shape.iter().copied()).collect::<Sizes>())
    });
    let method = Method::TypedProduct(function(node).expect("the role checked the type"));
    builder.emit(Task::new(method).reading(&operands), &output);

    let Some(addend) = builder.optional_input(node, 2)? else {
        return Ok(output);
    };
    let dtype = output.element.dtype;
    let add = binary(BinaryOp::Add, dtype).expect("what can be multiplied can be added");
    Ok(typed::emit(
        builder,
        add,
        &[output, addend.broadcast(node.shape())],
        dtype,
        &order,
    ))
}
