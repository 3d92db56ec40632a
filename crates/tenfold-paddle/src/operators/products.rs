//! Products of matrices.

use tenfold_ir::{Op, ReduceOp};

use super::{Call, Operator, Result, Term, one};
use crate::error::refuse;
use crate::lower::END;

pub const OPERATORS: &[Operator] = &[
    one("matmul bmm / matmul_v2 matmul bmm", "X Y", matmul),
    one("/ mul", "X Y", flattened),
    one("linear_v2 /", "X W Bias", |c| {
        Ok(c.x().then(
            Op::MatMul,
            &[transposed(c.input("W"), c.flag("transpose_weight", false))?],
        ) + c.input("Bias"))
    }),
    one("addmm", "Input X Y", |c| {
        let (alpha, beta) = (
            c.float("Alpha|alpha", 1.0) as f32,
            c.float("Beta|beta", 1.0) as f32,
        );
        Ok(c.x().then(
            Op::Gemm {
                alpha,
                beta,
                transpose_a: false,
                transpose_b: false,
            },
            &[c.input("Y"), c.input("Input")],
        ))
    }),
    one("dot", "X Y", |c| {
        Ok(c.as_declared((c.x() * c.input("Y")).reduce(ReduceOp::Sum, &[-1], false)))
    }),
    one("einsum", "Operands", |c| {
        Ok(c.canvas.op(
            Op::Einsum {
                equation: c.text("equation").into(),
            },
            &c.inputs("Operands"),
        ))
    }),
];

/// A vector stays as it is.
fn transposed(x: Term<'_>, is_wanted: bool) -> Result<Term<'_>> {
    if !is_wanted || x.rank()? < 2 {
        return Ok(x);
    }
    let rank = x.rank()? as usize;
    Ok(x.permute(&Vec::from_iter((0..rank - 2).chain([rank - 1, rank - 2]))))
}

fn matmul<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    if call.int("head_number", 1) != 1 {
        refuse!("only a `head_number` of 1 is supported");
    }
    let a = transposed(
        call.x(),
        call.flag("trans_x|transpose_X|transpose_x", false),
    )?;
    let b = transposed(
        call.input("Y"),
        call.flag("trans_y|transpose_Y|transpose_y", false),
    )?;
    let (product, alpha) = (a.then(Op::MatMul, &[b]), call.float("alpha", 1.0));
    Ok(call.as_declared(if alpha == 1.0 {
        product
    } else {
        product * alpha
    }))
}

/// Each operand is a matrix whose rows are its first axes.
fn flattened<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    let (a, b) = (call.x(), call.input("Y"));
    let (rows, inner) = (call.count("x_num_col_dims"), call.count("y_num_col_dims"));
    let product = a
        .then(Op::Flatten { axis: rows }, &[])
        .then(Op::MatMul, &[b.then(Op::Flatten { axis: inner }, &[])]);
    Ok(if rows == 1 && b.rank()? == inner + 1 {
        product
    } else {
        product.reshape(&[a.sizes(0, rows), b.sizes(inner, END)])
    })
}
