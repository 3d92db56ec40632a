//! Reductions, running sums and sorting.

use tenfold_ir::{ArgOp, DType, Op, ReduceOp, UnaryOp};

use super::{Call, Operator, Result, Term, many, one};

pub const OPERATORS: &[Operator] = &[
    one("sum / reduce_sum", "X axis", sum),
    one("mean mean_all / reduce_mean mean", "X axis", |c| {
        Ok(reduce(c, c.x(), ReduceOp::Mean))
    }),
    one("max amax / reduce_max reduce_amax", "X axis", |c| {
        Ok(reduce(c, c.x(), ReduceOp::Max))
    }),
    one("min amin / reduce_min reduce_amin", "X axis", |c| {
        Ok(reduce(c, c.x(), ReduceOp::Min))
    }),
    one("prod / reduce_prod", "X axis", |c| {
        Ok(reduce(c, c.x(), ReduceOp::Prod))
    }),
    one("logsumexp", "X", |c| {
        Ok(reduce(c, c.x(), ReduceOp::LogSumExp))
    }),
    one("any / reduce_any", "X", |c| {
        Ok(any(c, c.x().cast(DType::Bool)))
    }),
    one("all / reduce_all", "X", |c| {
        Ok(any(c, c.x().cast(DType::Bool).map(UnaryOp::Not)).map(UnaryOp::Not))
    }),
    one("p_norm", "X", p_norm),
    one("argmax / arg_max", "X axis", |c| arg_reduce(c, ArgOp::Max)),
    one("argmin / arg_min", "X axis", |c| arg_reduce(c, ArgOp::Min)),
    one("cumsum", "X axis", |c| {
        let x = if c.flag("flatten", false) {
            c.x().flat()
        } else {
            c.x()
        };
        let op = Op::CumSum {
            exclusive: c.flag("exclusive", false),
            reverse: c.flag("reverse", false),
        };
        Ok(x.then(op, &[c.scalar("axis", DType::I64, -1.0)]))
    }),
    many("topk / top_k_v2 top_k", "X K -> Out Indices", |c| {
        // An order that is left open may as well be the sorted one.
        c.ignore("sorted");
        Ok(c.x()
            .top(c.list("K|k"), c.int("axis", -1), c.flag("largest", true))
            .map(|term| vec![term])
            .into())
    }),
    many("argsort", "X -> Out Indices", |c| {
        c.ignore("stable");
        let axis = c.int("axis", -1);
        Ok(c.x()
            .top(c.x().size(axis), axis, c.flag("descending", false))
            .map(|term| vec![term])
            .into())
    }),
];

fn reduce<'c>(call: &Call<'c>, x: Term<'c>, kind: ReduceOp) -> Term<'c> {
    call.ignore("in_dtype");
    let x = call
        .dtype("out_dtype|dtype")
        .map_or(x, |dtype| x.cast(dtype));
    let axes = call.ints("dim|axis");
    let axes = if call.flag("reduce_all|asvector", false) || x.ty().rank() == Some(0) {
        &[][..]
    } else {
        &axes
    };
    call.as_declared(x.reduce(kind, axes, call.flag("keep_dim|keepdim", false)))
}

/// Whether narrow integers are summed as `i64` depends on Paddle's version, so the file's word for the result holds.
fn sum<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    let x = call.x();
    let is_widened = x.dtype() == DType::Bool
        || x.dtype().is_integer()
            && call
                .declared
                .iter()
                .any(|ty| ty.dtype() == Some(DType::I64));
    Ok(reduce(
        call,
        if is_widened { x.long() } else { x },
        ReduceOp::Sum,
    ))
}

fn any<'c>(call: &Call<'c>, flags: Term<'c>) -> Term<'c> {
    reduce(call, flags.long(), ReduceOp::Sum).cast(DType::Bool)
}

fn p_norm<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    // Only the gradient uses it.
    call.ignore("epsilon");
    let x = call.x();
    Ok(match call.float("porder", 2.0) {
        0.0 => reduce(call, x.cast(DType::Bool).cast(x.dtype()), ReduceOp::Sum),
        1.0 => reduce(call, x, ReduceOp::L1),
        2.0 => reduce(call, x, ReduceOp::L2),
        f64::INFINITY => reduce(call, x.map(UnaryOp::Abs), ReduceOp::Max),
        f64::NEG_INFINITY => reduce(call, x.map(UnaryOp::Abs), ReduceOp::Min),
        order => reduce(call, x.map(UnaryOp::Abs).pow(order), ReduceOp::Sum).pow(order.recip()),
    })
}

fn arg_reduce<'c>(call: &Call<'c>, kind: ArgOp) -> Result<Term<'c>> {
    let (x, axis, keep_dims) = (call.x(), call.int("axis", 0), call.flag("keepdims", false));
    let indices = if call.flag("flatten", false) || x.ty().rank() == Some(0) {
        let index = x.flat().then(
            Op::ArgReduce {
                kind,
                axis: 0,
                keep_dims: false,
                last: false,
            },
            &[],
        );
        index.unsqueeze(0..if keep_dims { x.rank()? } else { 0 })
    } else {
        x.then(
            Op::ArgReduce {
                kind,
                axis,
                keep_dims,
                last: false,
            },
            &[],
        )
    };
    Ok(call.as_declared(indices.cast(call.dtype("dtype").unwrap_or(DType::I64))))
}
