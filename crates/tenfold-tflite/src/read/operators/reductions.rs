//! Operators that reduce, rank or pick elements.

use tenfold_ir::{ArgOp, DType, Op, ReduceOp};

use super::shapes::distinct_axes;
use super::{
    Call, Definition, Expr, Result, composite, composite_of_many, plain, plain_with_constants,
};

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "SUM" => plain_with_constants(|call| reduce(call, ReduceOp::Sum, call.input(0)?)),
        "MEAN" => plain_with_constants(|call| reduce(call, ReduceOp::Mean, call.input(0)?)),
        "REDUCE_PROD" => plain_with_constants(|call| reduce(call, ReduceOp::Prod, call.input(0)?)),
        "REDUCE_MIN" => plain_with_constants(|call| reduce(call, ReduceOp::Min, call.input(0)?)),
        "REDUCE_MAX" => plain_with_constants(|call| reduce(call, ReduceOp::Max, call.input(0)?)),
        "REDUCE_ANY" => composite(|call| reduce_flags(call, ReduceOp::Max)),
        "REDUCE_ALL" => composite(|call| reduce_flags(call, ReduceOp::Min)),
        "ARG_MIN" => composite(|call| position(call, ArgOp::Min)),
        "ARG_MAX" => composite(|call| position(call, ArgOp::Max)),
        "CUMSUM" => plain(|call| {
            let op = Op::CumSum {
                exclusive: call.flag("exclusive"),
                reverse: call.flag("reverse"),
            };
            Ok(call.input(0)?.apply(op, &[call.index(1)?.scalar()]))
        }),
        "TOPK_V2" => composite_of_many(|call| {
            let [values, indices] = call.stored(0)?.top_k(call.index(1)?, -1, true);
            Ok(vec![values, indices.cast(call.output_dtype(1)?)])
        }),
        "UNIQUE" => composite_of_many(|call| {
            let results = call.builder.node(
                Op::Unique {
                    axis: None,
                    sorted: false,
                },
                &[Some(call.stored(0)?)],
                3,
            );
            Ok(vec![results[0], results[2].cast(call.output_dtype(1)?)])
        }),
        "NON_MAX_SUPPRESSION_V4" | "NON_MAX_SUPPRESSION_V5" => composite_of_many(suppress),
        _ => return None,
    })
}

fn reduce<'c>(call: &Call<'c>, kind: ReduceOp, x: Expr<'c>) -> Result<Expr<'c>> {
    let (axes, empty_is_none) = match call
        .stored(1)?
        .ty()
        .integers()
        .map(|axes| distinct_axes(x, axes))
    {
        // Any axis of a scalar is let pass.
        Some(_) if x.ty().rank() == Some(0) => (call.builder.list(&[]), true),
        Some(axes) => (call.builder.list(&axes), axes.is_empty()),
        None => (call.index(1)?.flat(), true),
    };
    Ok(x.apply(
        Op::Reduce {
            kind,
            keep_dims: call.flag("keep_dims"),
            empty_is_none,
        },
        &[axes],
    ))
}

fn reduce_flags<'c>(call: &Call<'c>, kind: ReduceOp) -> Result<Expr<'c>> {
    Ok(reduce(call, kind, call.stored(0)?.cast(DType::I32))?.greater(0))
}

fn position<'c>(call: &Call<'c>, kind: ArgOp) -> Result<Expr<'c>> {
    let x = call.stored(0)?;
    let x = if x.dtype() == DType::Bool {
        x.cast(DType::U8)
    } else {
        x
    };
    Ok(x.arg_reduce(kind, call.axis(1)?)
        .cast(call.output_dtype(0)?))
}

/// The lists are filled up with zeros to the largest count, and the true count follows them.
fn suppress<'c>(call: &Call<'c>) -> Result<Vec<Expr<'c>>> {
    let most = call.index(2)?.scalar();
    let is_soft = call.operator.code.name() == "NON_MAX_SUPPRESSION_V5";
    let mut operands = vec![Some(call.input(0)?), Some(call.input(1)?), Some(most)];
    for index in 3..5 + usize::from(is_soft) {
        operands.push(Some(call.input(index)?));
    }
    let mut lists = call.builder.node(
        Op::NonMaxSuppression {
            suppress_equal: true,
        },
        &operands,
        1 + usize::from(is_soft),
    );
    lists[0] = lists[0].cast(DType::I32);
    let count = lists[0].shape();
    let filled = |list: Expr<'c>| {
        list.pad(call.builder.list(&[0]), most - count, 0.0)
            .reshape_to(most.flat())
    };
    Ok(lists
        .into_iter()
        .map(filled)
        .chain([count.scalar().cast(DType::I32)])
        .collect())
}
