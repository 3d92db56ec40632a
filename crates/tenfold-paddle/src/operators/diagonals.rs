//! The diagonals of matrices.

use super::{Call, Expr, Operator, Result, one};
use crate::error::refuse;

pub const OPERATORS: &[Operator] = &[
    one("diag / diag_v2", "X", |c| {
        let x = c.x();
        let padding = c.float("padding_value", 0.0);
        match x.rank()? {
            0 | 1 => Ok(embedded(x.flat(), offset(c), padding)),
            2 => Ok(diagonal(x, offset(c))),
            _ => refuse!("it takes {}, expected a vector or a matrix", x.ty()),
        }
    }),
    one("diagonal", "Input", diagonal_of_axes),
    one("trace", "Input", |c| {
        Ok(c.as_declared(diagonal_of_axes(c)?.sum(-1)))
    }),
    one("diag_embed", "Input", |c| {
        let matrices = embedded(c.input("Input"), offset(c), 0.0);
        let order = with_axes_last(matrices, [c.int("dim1", -2), c.int("dim2", -1)])?;
        let mut back = Vec::from_iter(0..order.len());
        back.sort_by_key(|&place| order[place]);
        Ok(matrices.transpose(&back))
    }),
];

/// How far the diagonal lies to the right of the main one. No axis is as long as the bounds.
fn offset(call: &Call<'_>) -> i64 {
    call.int("offset", 0)
        .clamp(i32::MIN.into(), i32::MAX.into())
}

/// The order of the axes of `x` in which these two come last.
fn with_axes_last(x: Expr<'_>, [rows, columns]: [i64; 2]) -> Result<Vec<usize>> {
    let last = [x.axis(rows)?, x.axis(columns)?];
    let others = (0..x.rank()?).filter(|axis| !last.contains(axis));
    Ok(others.chain(last).map(|axis| axis as usize).collect())
}

fn diagonal_of_axes<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.input("Input");
    let order = with_axes_last(x, [call.int("axis1", 0), call.int("axis2", 1)])?;
    Ok(diagonal(x.transpose(&order), offset(call)))
}

/// That of each matrix in the last two axes.
fn diagonal(x: Expr<'_>, offset: i64) -> Expr<'_> {
    let first_row = (-offset).max(0);
    let first_column = offset.max(0);
    let width = x.size(-1);
    let count = (x.size(-2) - first_row).min(width - first_column).max(0);
    let places = count.iota() * (width + 1) + (width * first_row + first_column);
    x.merge_last_axes().gather(-1, places)
}

/// A square matrix for each vector in the last axis.
fn embedded(x: Expr<'_>, offset: i64, padding: f64) -> Expr<'_> {
    let places = (x.size(-1) + offset.abs()).iota();
    let is_diagonal = (places - places.unsqueeze([1])).equal(offset);
    let pads = x.list(&[offset.max(0), (-offset).max(0)]);
    let by_column = x.pad_axes(&[-1], pads, None).unsqueeze([-2]);
    by_column.only_where(is_diagonal, padding)
}
