//! Products of matrices.

use tenfold_ir::Op;
use tenfold_ir::expr::decompose::transpose_matrices;

use super::quantization::product_of_levels;
use super::{Call, Expr, Operator, Result, one};
use crate::error::refuse;

pub const OPERATORS: &[Operator] = &[
    one("matmul bmm / matmul_v2 matmul bmm", "X Y", matmul),
    one("/ mul", "X Y", flattened),
    one("linear_v2 /", "X W Bias", |c| {
        Ok(c.x()
            .matmul(transposed(c.input("W"), c.flag("transpose_weight", false))?)
            + c.input("Bias"))
    }),
    one("addmm", "Input X Y", |c| {
        let alpha = c.float("Alpha|alpha", 1.0) as f32;
        let beta = c.float("Beta|beta", 1.0) as f32;
        Ok(c.x().apply(
            Op::Gemm {
                alpha,
                beta,
                transpose_a: false,
                transpose_b: false,
            },
            &[c.input("Y"), c.input("Input")],
        ))
    }),
    one("mv", "X Vec", |c| Ok(c.x().matmul(c.input("Vec")))),
    one("dot", "X Y", |c| {
        Ok(c.as_declared((c.x() * c.input("Y")).sum(-1)))
    }),
    one("einsum", "Operands", |c| {
        Ok(c.builder.apply(
            Op::Einsum {
                equation: c.text("equation").into(),
            },
            &c.inputs("Operands"),
        ))
    }),
];

fn transposed(x: Expr<'_>, is_wanted: bool) -> Result<Expr<'_>> {
    if !is_wanted {
        return Ok(x);
    }
    Ok(transpose_matrices(x, x.rank()? as usize))
}

fn matmul<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    if call.int("head_number", 1) != 1 {
        refuse!("only a `head_number` of 1 is supported");
    }
    let product = product_of_levels(call.x(), call.input("Y"), |a, b| {
        let a = transposed(a, call.flag("trans_x|transpose_X|transpose_x", false))?;
        let b = transposed(b, call.flag("trans_y|transpose_Y|transpose_y", false))?;
        Ok(a.matmul(b))
    })?;
    Ok(call.as_declared(product.scaled(call.float("alpha", 1.0))))
}

/// Each operand is a matrix whose rows are its first axes.
fn flattened<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let a = call.x();
    let b = call.input("Y");
    let rows = call.count("x_num_col_dims");
    let inner = call.count("y_num_col_dims");
    let is_matrix = inner == 1 && b.rank()? == 2;
    let product = product_of_levels(a, b, |a, b| {
        let b = if is_matrix { b } else { b.flatten(inner) };
        Ok(a.flatten(rows).matmul(b))
    })?;
    Ok(if rows == 1 && b.rank()? == inner + 1 {
        product
    } else {
        product.reshape_to(&[a.sizes(0, rows), b.sizes(inner, None)])
    })
}
