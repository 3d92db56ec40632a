//! Operators that gather and scatter by indices.

use tenfold_ir::expr::decompose::{argwhere, eye};
use tenfold_ir::{DType, Op, ReduceOp, ScatterOp, Tensor};

use super::FAR;
use super::{Call, Definition, Expr, Result, composite, composite_of_many, plain};
use crate::error::refuse;
use crate::read::blocks;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "GATHER" => plain(gather).plain_if(|call| call.int("batch_dims") == 0),
        "GATHER_ND" => plain(|call| {
            Ok(call
                .stored(0)?
                .apply(Op::GatherNd { batch_dims: 0 }, &[indices(call, 1)?]))
        }),
        "SCATTER_ND" => composite(|call| {
            let updates = call.stored(1)?;
            Ok(scatter(
                ScatterOp::Add,
                0.0,
                call.index(2)?,
                call.index(0)?,
                updates,
            ))
        }),
        "SPARSE_TO_DENSE" => plain(|call| {
            let mut indices = call.stored(0)?;
            let mut shape = call.stored(1)?;
            if indices.dtype() != shape.dtype() {
                indices = indices.as_index();
                shape = shape.as_index();
            }
            Ok(indices.apply(
                Op::SparseToDense,
                &[shape, call.stored(2)?, call.stored(3)?],
            ))
        }),
        "WHERE" => composite(|call| call.stored(0).map(argwhere)),
        "ONE_HOT" => composite(|call| {
            let indices = call.index(0)?;
            let depth = call.index(1)?.scalar();
            let values = call.stored(3)?.flat().concat(0, &[call.stored(2)?.flat()]);
            let indices = indices.unless(indices.less(0), depth);
            Ok(indices.apply(
                Op::OneHot {
                    axis: call.int("axis"),
                },
                &[depth, values],
            ))
        }),
        "MATRIX_DIAG" => composite(|call| {
            let x = call.stored(0)?;
            Ok(x.number(0.0)
                .unless(eye(x.size_list(-1), x.size_list(-1)), x.unsqueeze([-1])))
        }),
        "MATRIX_SET_DIAG" => composite(|call| {
            let x = call.stored(0)?;
            let diagonal = call.stored(1)?;
            let by_row =
                diagonal.gather(-1, x.size_list(-2).iota().min(diagonal.size_list(-1) - 1));
            Ok(x.unless(
                eye(x.size_list(-2), x.size_list(-1)),
                by_row.unsqueeze([-1]),
            ))
        }),
        "SEGMENT_SUM" => composite(|call| {
            let count = call.index(1)?.reduce_keepdims(ReduceOp::Max, &[]).max(-1) + 1;
            segments(call, ScatterOp::Add, count)
        }),
        "UNSORTED_SEGMENT_SUM" => {
            composite(|call| segments(call, ScatterOp::Add, call.index(2)?.flat()))
        }
        "UNSORTED_SEGMENT_PROD" => {
            composite(|call| segments(call, ScatterOp::Mul, call.index(2)?.flat()))
        }
        "UNSORTED_SEGMENT_MIN" => {
            composite(|call| segments(call, ScatterOp::Min, call.index(2)?.flat()))
        }
        "UNSORTED_SEGMENT_MAX" => {
            composite(|call| segments(call, ScatterOp::Max, call.index(2)?.flat()))
        }
        "EMBEDDING_LOOKUP" => composite(embedding),
        "EMBEDDING_LOOKUP_SPARSE" => composite(sparse_embedding),
        "HASHTABLE_LOOKUP" => composite_of_many(|call| {
            let operands = [
                Some(call.stored(1)?),
                Some(call.stored(2)?),
                Some(call.stored(0)?),
            ];
            let results = call.builder.node(Op::Lookup, &operands, 2);
            Ok(vec![results[0], results[1].cast(DType::U8)])
        }),
        _ => return None,
    })
}

/// Indices in their own type, if the graph's operators take that.
fn indices<'c>(call: &Call<'c>, index: usize) -> Result<Expr<'c>> {
    call.stored(index).map(|indices| {
        if indices.dtype() == DType::I32 {
            indices
        } else {
            indices.as_index()
        }
    })
}

fn gather<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.stored(0)?;
    let indices = indices(call, 1)?;
    if call.int("batch_dims") == 0 {
        return Ok(x.gather(call.int("axis"), indices));
    }
    let rank = x.rank()? as usize;
    let index_rank = indices.rank()? as usize;
    let from_start = |name, rank: usize| {
        (call.int(name) + if call.int(name) < 0 { rank as i64 } else { 0 }) as usize
    };
    let axis = from_start("axis", rank);
    let batch = from_start("batch_dims", index_rank);
    if axis >= rank || batch > axis.min(index_rank) {
        refuse!(
            "its axis and batch axes do not suit {} and {}",
            x.ty(),
            indices.ty()
        );
    }
    // The gathered axis goes next to the batch, and the axes of the indices then go back to its place.
    let moved = x.transpose(
        &(0..batch)
            .chain([axis])
            .chain(batch..axis)
            .chain(axis + 1..rank)
            .collect::<Vec<_>>(),
    );
    let gathered = moved.apply(
        Op::GatherNd { batch_dims: batch },
        &[indices.as_index().unsqueeze([-1])],
    );
    let rest = index_rank + axis - batch;
    let perm = (0..batch)
        .chain(index_rank..rest)
        .chain(batch..index_rank)
        .chain(rest..rest + rank - axis - 1);
    Ok(gathered.transpose(&perm.collect::<Vec<_>>()))
}

fn scatter<'c>(
    combine: ScatterOp,
    start: f64,
    shape: Expr<'c>,
    indices: Expr<'c>,
    updates: Expr<'c>,
) -> Expr<'c> {
    updates
        .number(start)
        .expand(shape)
        .scatter_nd(combine, indices, updates)
}

/// Rows with a negative id go to a first segment that is then dropped.
fn segments<'c>(call: &Call<'c>, combine: ScatterOp, count: Expr<'c>) -> Result<Expr<'c>> {
    let x = call.stored(0)?;
    let ids = call.index(1)?;
    let start = match combine {
        ScatterOp::Min => f32::MAX,
        ScatterOp::Max => f32::MIN,
        _ => f32::from(combine == ScatterOp::Mul),
    };
    let shape = (count + 1).concat(0, &[x.sizes(ids.rank()?, None)]);
    Ok(scatter(
        combine,
        start.into(),
        shape,
        (ids + 1).max(0).unsqueeze([-1]),
        x,
    )
    .slice(0, 1, FAR))
}

/// Only the rows that are looked up are dequantized.
fn embedding<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let ids = indices(call, 0)?;
    let table = call.stored(1)?;
    let dtype = call.output_dtype(0)?;
    let rows = match (call.blocks(), call.quantization(1)) {
        (Some(own), _) => blocks::dequantized(call, own, Some(ids))?,
        (_, Some(_)) if table.dtype() == dtype => table.gather(0, ids),
        (_, Some(own)) if own.scales.len() == 1 => call.real(1, table.gather(0, ids)),
        (_, Some(own)) if own.axis == 0 && dtype.is_float() => {
            // As with other hybrid operators, the integers are signed and have no zero point.
            let scales = ids.constant(Tensor::vector(own.scales)).gather(0, ids);
            let mut rows = table.gather(0, ids);
            if rows.dtype() == DType::U8 {
                rows = rows.cast(DType::I8);
            }
            rows.cast(DType::F32) * scales.along(0, table.rank()? as usize)
        }
        _ => call.input(1)?.gather(0, ids),
    };
    Ok(if dtype == DType::F16 {
        rows.cast(dtype)
    } else {
        rows
    })
}

fn sparse_embedding<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let table = call.input(4)?;
    let weights = call.input(3)?;
    let weights = weights.unsqueeze(1..table.rank()?);
    let bags = call.index(1)?.slice(1, 0, -1);
    let sizes = call.index(2)?.slice(0, 0, -1);
    let total = |rows: Expr<'c>| {
        scatter(
            ScatterOp::Add,
            0.0,
            sizes.concat(0, &[rows.sizes(1, None)]),
            bags,
            rows,
        )
    };
    let sums = total(table.gather(0, call.index(0)?) * weights);
    let divisor = match call.int("combiner") {
        0 => return Ok(sums),
        1 => total(weights),
        2 => total(weights * weights).sqrt(),
        other => refuse!("tenfold does not know combiner {other}"),
    };
    let is_empty = total(weights.number(1.0).expand(weights.shape())).equal(0);
    Ok(sums / divisor.unless(is_empty, 1))
}
