//! The operands of `matmul` and `gemm`, and what `gemm` does to its product.

use tenfold_ir::Op;

use crate::{Builder, Expression, Function, Node, Operand, Result, Target, View};

/// The first or the second operand of a product, as a matrix or a stack of them.
pub fn as_matrix(op: &Op, index: usize, view: View) -> View {
    match *op {
        Op::Gemm {
            transpose_a,
            transpose_b,
            ..
        } if [transpose_a, transpose_b][index] => view.permuted(&[1, 0]),
        _ if view.rank() == 1 => view.along(1 - index, 2),
        _ => view,
    }
}

/// Appends what a `gemm` does to its product, and gives the result. Any other product stays as it is.
pub fn scale_and_add<T: Target>(
    builder: &mut Builder<'_, T>,
    expression: &mut Expression,
    node: Node<'_>,
    product: Operand,
) -> Result<Operand> {
    let Op::Gemm { alpha, beta, .. } = *node.op() else {
        return Ok(product);
    };
    let scaled = |expression: &mut Expression, operand, factor: f32| {
        if factor == 1.0 {
            operand
        } else {
            expression.push(Function::MUL, &[operand, Operand::Constant(factor)])
        }
    };
    let product = scaled(expression, product, alpha);
    let Some(addend) = builder.optional_input(node, 2)?.filter(|_| beta != 0.0) else {
        return Ok(product);
    };
    let addend = expression.read(builder, &addend);
    let addend = scaled(expression, addend, beta);
    Ok(expression.push(Function::ADD, &[product, addend]))
}
