//! Operators that give shapes, change them, or join and part tensors. They move quantized values as they are stored.

use tenfold_ir::expr::decompose::{split_sizes, unstack};
use tenfold_ir::{BlockOrder, DType, Layout, Op};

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
            let x = call.stored(0)?;
            let axes = distinct_axes(call.stored(0)?, call.ints("squeeze_dims"));
            Ok(if axes.is_empty() {
                x.apply(Op::Squeeze, &[])
            } else {
                x.squeeze(axes)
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
        "ZEROS_LIKE" => composite(|call| call.stored(0).map(|x| x.zeros(x.shape()))),
        "RANGE" => plain(|call| {
            Ok(call.stored(0)?.scalar().apply(
                Op::Range,
                &[call.stored(1)?.scalar(), call.stored(2)?.scalar()],
            ))
        }),
        "CONCATENATION" => plain(|call| {
            // Even a join of one part is a node, so that it is written back as it came.
            let op = Op::Concat {
                axis: call.int("axis"),
            };
            call.activate(call.builder.apply(op, &parts(call)?))
        }),
        "PACK" => composite(|call| Ok(call.builder.stack(call.int("axis"), &parts(call)?))),
        "UNPACK" => composite_of_many(|call| {
            let count = call.operator.outputs.len();
            Ok(unstack(call.stored(0)?, call.int("axis"), count))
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
            shape.as_index()
        }
        _ => match &call.ints("new_shape")[..] {
            [0] => call.builder.list(&[]),
            sizes => call.builder.list(sizes),
        },
    };
    Ok(call.stored(0)?.reshape_to(shape))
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
    let a = call.stored(0)?;
    let b = call.stored(1)?;
    let rank = a.shape().max(b.shape());
    let [a, b] = [a, b].map(|shape| shape.pad(rank - shape.shape(), call.builder.list(&[0]), 1.0));
    Ok(a.unless(a.equal(1), b))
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
    x.split(axis, sizes, call.operator.outputs.len())
}

fn fixed_parts(call: &Call<'_>) -> Option<Vec<i64>> {
    call.stored(1)
        .ok()?
        .integers()
        .filter(|sizes| !sizes.contains(&-1))
}

/// A size of -1 takes what is left.
fn split_by_sizes<'c>(call: &Call<'c>) -> Result<Vec<Expr<'c>>> {
    let x = call.stored(0)?;
    let axis = call.axis(2)?;
    let mut sizes = call.index(1)?;
    if fixed_parts(call).is_none() {
        sizes = split_sizes(x, axis, sizes);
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
