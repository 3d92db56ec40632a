//! Operators that give shapes, change them, or join and part tensors. They move quantized values as they are stored.

use tenfold_ir::{BlockOrder, CompareOp, DType, Layout, Op, ReduceOp};

use super::{
    Call, Definition, Expr, Result, composite, composite_of_many, plain, plain_with_constants,
};
use crate::error::refuse;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "SHAPE" => plain(|call| Ok(call.stored(0)?.shape().cast(call.output_dtype(0)?))),
        "RANK" => composite(|call| {
            Ok(call
                .stored(0)?
                .shape()
                .apply(Op::Size, &[])
                .cast(DType::I32))
        }),
        "RESHAPE" => plain(reshape),
        "SQUEEZE" => plain(|call| {
            let (x, axes) = (
                call.stored(0)?,
                distinct_axes(call.stored(0)?, call.ints("squeeze_dims")),
            );
            Ok(if axes.is_empty() {
                x.apply(Op::Squeeze, &[])
            } else {
                x.squeeze(&axes)
            })
        }),
        "EXPAND_DIMS" => plain_with_constants(|call| {
            Ok(call
                .stored(0)?
                .apply(Op::Unsqueeze, &[call.index(1)?.flat()]))
        }),
        "TRANSPOSE" => plain(transpose),
        "TILE" => plain(|call| Ok(call.stored(0)?.apply(Op::Tile, &[call.index(1)?]))),
        "BROADCAST_TO" => plain_with_constants(|call| Ok(call.stored(0)?.expand(call.index(1)?))),
        "BROADCAST_ARGS" => composite(broadcast_shapes),
        "FILL" => composite(|call| Ok(call.stored(1)?.expand(call.index(0)?))),
        "ZEROS_LIKE" => composite(|call| call.stored(0).map(|x| x.number(0.0).expand(x.shape()))),
        "RANGE" => plain(|call| {
            Ok(call.stored(0)?.scalar().apply(
                Op::Range,
                &[call.stored(1)?.scalar(), call.stored(2)?.scalar()],
            ))
        }),
        "CONCATENATION" => plain(|call| {
            let parts = parts(call)?;
            call.activate(parts[0].concat(call.int("axis"), &parts[1..]))
        }),
        "PACK" => composite(|call| {
            let parts: Vec<_> = parts(call)?
                .iter()
                .map(|part| part.unsqueeze(&[call.int("axis")]))
                .collect();
            Ok(parts[0].concat(call.int("axis"), &parts[1..]))
        }),
        "UNPACK" => composite_of_many(|call| {
            let (x, axis, count) = (
                call.stored(0)?,
                call.int("axis"),
                call.operator.outputs.len(),
            );
            let parts = split(call, x, axis, Some(call.canvas.list(&vec![1; count])));
            Ok(parts.iter().map(|part| part.squeeze(&[axis])).collect())
        }),
        "SPLIT" => composite_of_many(|call| Ok(split(call, call.stored(1)?, call.axis(0)?, None)))
            .plain_if(|_| true),
        "SPLIT_V" => composite_of_many(split_by_sizes).plain_if(|call| fixed_parts(call).is_some()),
        "DEPTH_TO_SPACE" => plain(|call| {
            let (block, order, layout) = blocks(call)?;
            Ok(call.stored(0)?.apply(
                Op::DepthToSpace {
                    block,
                    order,
                    layout,
                },
                &[],
            ))
        }),
        "SPACE_TO_DEPTH" => plain(|call| {
            let (block, order, layout) = blocks(call)?;
            Ok(call.stored(0)?.apply(
                Op::SpaceToDepth {
                    block,
                    order,
                    layout,
                },
                &[],
            ))
        }),
        _ => return None,
    })
}

/// A file may name an axis twice, even once from each end.
pub fn distinct_axes(x: Expr<'_>, mut axes: Vec<i64>) -> Vec<i64> {
    let rank = x.ty().rank().map_or(0, |rank| rank as i64);
    axes.iter_mut()
        .filter(|axis| (-rank..0).contains(axis))
        .for_each(|axis| *axis += rank);
    axes.sort_unstable();
    axes.dedup();
    axes
}

fn reshape<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let shape = match call.stored(1) {
        Ok(shape)
            if shape.dtype().is_integer() && shape.ty().rank().is_none_or(|rank| rank == 1) =>
        {
            shape.index()
        }
        _ => match &call.ints("new_shape")[..] {
            [0] => call.canvas.list(&[]),
            sizes => call.canvas.list(sizes),
        },
    };
    Ok(call.stored(0)?.reshape(shape))
}

fn transpose<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let perm = call.known(1)?;
    let axis = |&axis: &i64| {
        usize::try_from(if axis < 0 {
            axis + perm.len() as i64
        } else {
            axis
        })
        .ok()
    };
    let Some(perm) = perm.iter().map(axis).collect::<Option<Vec<_>>>() else {
        refuse!("{perm:?} is no permutation")
    };
    Ok(call.stored(0)?.transpose(&perm))
}

fn broadcast_shapes<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let (a, b) = (call.stored(0)?, call.stored(1)?);
    let rank = a.shape().max(b.shape());
    let [a, b] = [a, b].map(|shape| {
        shape.pad(
            rank - shape.shape(),
            call.canvas.list(&[0]),
            shape.number(1.0),
        )
    });
    Ok(a.unless(a.is(CompareOp::Equal, 1), b))
}

/// The operands of a join. LiteRT rescales only unsigned bytes.
fn parts<'c>(call: &Call<'c>) -> Result<Vec<Expr<'c>>> {
    let output = call
        .output_quantization()?
        .filter(|_| call.output_dtype(0).is_ok_and(|dtype| dtype == DType::U8));
    let indices = 0..call.operands.len().max(1);
    let is_alike = output.is_none()
        || indices
            .clone()
            .all(|index| call.quantization(index) == output);
    if is_alike && call.int("fused_activation_function") == 0 {
        return indices.map(|index| call.stored(index)).collect();
    }
    call.inputs()
}

fn split<'c>(call: &Call<'c>, x: Expr<'c>, axis: i64, sizes: Option<Expr<'c>>) -> Vec<Expr<'c>> {
    call.canvas.node(
        Op::Split { axis },
        &[Some(x), sizes],
        call.operator.outputs.len(),
    )
}

fn fixed_parts(call: &Call<'_>) -> Option<Vec<i64>> {
    call.stored(1)
        .ok()?
        .integers()
        .filter(|sizes| !sizes.contains(&-1))
}

/// A size of -1 takes what is left.
fn split_by_sizes<'c>(call: &Call<'c>) -> Result<Vec<Expr<'c>>> {
    let (x, axis, mut sizes) = (call.stored(0)?, call.axis(2)?, call.index(1)?);
    if fixed_parts(call).is_none() {
        let total = match sizes.integers() {
            Some(sizes) => call
                .canvas
                .integer(sizes.into_iter().fold(0, i64::saturating_add)),
            None => sizes.reduce(ReduceOp::Sum, &[], false),
        };
        sizes = sizes.unless(sizes.is(CompareOp::Equal, -1), x.size(axis) - total - 1);
    }
    Ok(split(call, x, axis, Some(sizes)))
}

fn blocks(call: &Call<'_>) -> Result<(usize, BlockOrder, Layout)> {
    Ok((
        call.positive("block_size")?,
        BlockOrder::DepthColumnRow,
        Layout::ChannelsLast,
    ))
}
