//! Reductions, running sums and sorting.

use tenfold_ir::{ArgOp, DType, Op, ReduceOp};

use super::{Call, Expr, Operator, Outputs, Result, many, one};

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
        Ok(any(c, c.x().cast(DType::Bool).logical_not()).logical_not())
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
        Ok(x.apply(op, &[c.scalar("axis", DType::I64, -1.0)]))
    }),
    one("cumprod", "X", |c| {
        Ok(cumulate(c, ReduceOp::Prod, c.int("dim", -1)))
    }),
    one("logcumsumexp", "X", |c| {
        Ok(cumulate(c, ReduceOp::LogSumExp, c.int("axis", -1)))
    }),
    many("unique", "X -> Out Indices Index Counts", unique),
    many("topk / top_k_v2 top_k", "X K -> Out Indices", |c| {
        // An order that is left open may as well be the sorted one.
        c.ignore("sorted");
        Ok(c.x()
            .top_k(c.list("K|k"), c.int("axis", -1), c.flag("largest", true))
            .map(|expr| vec![expr])
            .into())
    }),
    many("argsort", "X -> Out Indices", |c| {
        c.ignore("stable");
        let axis = c.int("axis", -1);
        Ok(c.x()
            .top_k(c.x().size_list(axis), axis, c.flag("descending", false))
            .map(|expr| vec![expr])
            .into())
    }),
];

fn cumulate<'c>(call: &Call<'c>, kind: ReduceOp, axis: i64) -> Expr<'c> {
    let x = call.x();
    let op = Op::Cumulate {
        kind,
        exclusive: call.flag("exclusive", false),
        reverse: call.flag("reverse", false),
    };
    if call.flag("flatten", false) {
        x.flat().apply(op, &[x.integer(0)])
    } else if x.ty().rank() == Some(0) {
        x.flat().apply(op, &[x.integer(0)]).scalar()
    } else {
        x.apply(op, &[x.integer(axis)])
    }
}

/// Gives the distinct values or slices, where each first appears, which stands at each place, and how often each does.
fn unique<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    call.ignore("return_index|return_inverse|return_counts");
    let op = Op::Unique {
        axis: call.ints("axis").first().copied(),
        sorted: call.flag("is_sorted", !call.is_legacy()),
    };
    let dtype = call.dtype("dtype").unwrap_or(DType::I64);
    let results = call.x().node(op, &[], 4);
    let lists = results[1..].iter().map(|list| vec![list.cast(dtype)]);
    Ok([vec![results[0]]].into_iter().chain(lists).collect())
}

fn reduce<'c>(call: &Call<'c>, x: Expr<'c>, kind: ReduceOp) -> Expr<'c> {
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
    call.as_declared(match call.flag("keep_dim|keepdim", false) {
        true => x.reduce_keepdims(kind, axes),
        false => x.reduce(kind, axes),
    })
}

/// Whether narrow integers are summed as `i64` depends on Paddle's version, so the file's word for the result holds.
fn sum<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.x();
    let is_widened = x.dtype() == DType::Bool
        || x.dtype().is_integer()
            && call
                .declared
                .iter()
                .any(|ty| ty.dtype() == Some(DType::I64));
    Ok(reduce(
        call,
        if is_widened { x.to_i64() } else { x },
        ReduceOp::Sum,
    ))
}

fn any<'c>(call: &Call<'c>, flags: Expr<'c>) -> Expr<'c> {
    reduce(call, flags.to_i64(), ReduceOp::Sum).cast(DType::Bool)
}

fn p_norm<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    // Only the gradient uses it.
    call.ignore("epsilon");
    let x = call.x();
    Ok(match call.float("porder", 2.0) {
        0.0 => reduce(call, x.cast(DType::Bool).cast(x.dtype()), ReduceOp::Sum),
        1.0 => reduce(call, x, ReduceOp::L1),
        2.0 => reduce(call, x, ReduceOp::L2),
        f64::INFINITY => reduce(call, x.abs(), ReduceOp::Max),
        f64::NEG_INFINITY => reduce(call, x.abs(), ReduceOp::Min),
        order => reduce(call, x.abs().pow(order), ReduceOp::Sum).pow(order.recip()),
    })
}

fn arg_reduce<'c>(call: &Call<'c>, kind: ArgOp) -> Result<Expr<'c>> {
    let x = call.x();
    let axis = call.int("axis", 0);
    let keep_dims = call.flag("keepdims", false);
    let indices = if call.flag("flatten", false) || x.ty().rank() == Some(0) {
        let index = x.flat().arg_reduce(kind, 0);
        index.unsqueeze(0..if keep_dims { x.rank()? } else { 0 })
    } else {
        x.apply(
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
