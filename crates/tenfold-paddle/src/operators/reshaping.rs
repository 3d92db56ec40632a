//! Operators that read a shape, or give the same elements another shape or order.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::limits::MAX_RANK;
use tenfold_ir::{BlockOrder, DType, Layout, Op, Tensor};

use super::convolution::unsigned;
use super::{Call, Expr, Operator, Outputs, Result, many, one};
use crate::error::refuse;
use crate::lower::of_either_rank;

pub const OPERATORS: &[Operator] = &[
    one("shape", "Input", |c| {
        Ok(c.input("Input").shape().cast(DType::I32))
    }),
    one("shape64", "Input", |c| Ok(c.input("Input").shape())),
    one("numel / size", "Input", |c| {
        Ok(c.as_declared(c.input("Input").apply(Op::Size, &[])))
    }),
    one("reshape / reshape2 reshape", "X shape", |c| {
        Ok(c.x().apply(
            Op::Reshape { allow_zero: false },
            &[c.list("ShapeTensor|Shape|shape")],
        ))
    }),
    one("transpose / transpose2 transpose", "X", |c| {
        c.ignore("data_format");
        let perm = c
            .ints("perm|axis")
            .into_iter()
            .map(|axis| c.x().axis(axis))
            .collect::<Result<_, _>>()?;
        Ok(c.x().transpose(&unsigned(perm)))
    }),
    one("flatten / flatten_contiguous_range", "X", flatten),
    one("/ flatten2 flatten", "X", |c| {
        Ok(c.x().flatten(c.int("axis", 1)))
    }),
    one("squeeze / squeeze2 squeeze", "X axes", squeeze),
    one("unsqueeze / unsqueeze2 unsqueeze", "X axes", unsqueeze),
    one("expand / expand_v2", "X shape", |c| {
        expand(c.x(), c.list("Shape|expand_shapes_tensor|shape"))
    }),
    one("expand_as / expand_as_v2", "X Y", |c| {
        let stated = c.list("target_shape");
        expand(c.x(), c.optional("Y").map_or(stated, Expr::shape))
    }),
    one("tile / tile expand", "X repeat_times", tile),
    many("broadcast_tensors", "X", |c| {
        let parts = c.inputs("X");
        let shape = common_shape(c, &parts);
        Ok(vec![parts.iter().map(|part| part.expand(shape)).collect()])
    }),
    many("meshgrid", "X", meshgrid),
    one("pixel_shuffle", "X", |c| {
        let block = c.count("upscale_factor") as usize;
        let layout = c.layout();
        Ok(c.x().apply(
            Op::DepthToSpace {
                block,
                order: BlockOrder::ColumnRowDepth,
                layout,
            },
            &[],
        ))
    }),
    // Few formats have Paddle's order of the channels, so that is made from the other one.
    one("pixel_unshuffle", "X", |c| {
        let block = c.count("downscale_factor");
        let layout = c.layout();
        let op = Op::SpaceToDepth {
            block: block as usize,
            order: BlockOrder::DepthColumnRow,
            layout,
        };
        Ok(interleave(c.x().apply(op, &[]), layout, block * block))
    }),
    one("channel_shuffle shuffle_channel", "X", |c| {
        Ok(interleave(c.x(), c.layout(), c.count("groups|group")))
    }),
];

/// The shape to which all of these broadcast.
pub fn common_shape<'c>(call: &Call<'c>, parts: &[Expr<'c>]) -> Expr<'c> {
    let grown = |common: Expr<'c>, part: &Expr<'c>| common.expand(part.shape());
    parts.iter().fold(call.builder.integer(0), grown).shape()
}

/// The first channel of each group, then the second of each, and so on.
fn interleave(x: Expr<'_>, layout: Layout, groups: i64) -> Expr<'_> {
    let axis = if layout == Layout::ChannelsFirst {
        1
    } else {
        -1
    };
    x.gather(
        axis,
        x.size_list(axis)
            .iota()
            .reshape(&[groups, -1])
            .transpose(&[1, 0])
            .flat(),
    )
}

fn flatten<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.x();
    let start = call.int("start_axis", 1);
    let stop = call.int("stop_axis", 1);
    if x.rank()? == 0 {
        return Ok(x.flat());
    }
    let start = x.axis(start)?;
    let stop = x.axis(stop)?;
    if start > stop {
        refuse!("it merges the axes from {start} to {stop}");
    }
    // A stated size serves an empty batch too, which -1 does not.
    let merged = (start..=stop).try_fold(1i64, |product, axis| {
        product.checked_mul(x.known_size(axis)?)
    });
    let leading = call.builder.list(
        &[
            vec![0; start as usize],
            vec![merged.filter(|&size| size > 0).unwrap_or(-1)],
        ]
        .concat(),
    );
    Ok(x.apply(
        Op::Reshape { allow_zero: false },
        &[call.builder.concat(0, &[leading, x.sizes(stop + 1, None)])],
    ))
}

/// A listed axis whose size is not 1 stays. Where only a run tells the size, the stated rank says which it will be.
fn squeeze<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.x();
    let listed = call.ints("axis|axes");
    let mut axes = match x.rank()? {
        rank if rank == 0 || listed.is_empty() => (0..rank).collect(),
        _ => listed
            .iter()
            .map(|&axis| x.axis(axis))
            .collect::<Result<Vec<_>, _>>()?,
    };
    axes.sort_unstable();
    axes.dedup();
    let sure: Vec<i64> = axes
        .iter()
        .copied()
        .filter(|&axis| x.known_size(axis) == Some(1))
        .collect();
    axes.retain(|&axis| x.known_size(axis).is_none_or(|size| size == 1));
    let left = |axes: &[i64]| x.ty().rank().map(|rank| rank - axes.len());
    let stated = call.declared.first().and_then(|ty| ty.rank());
    Ok(call.as_declared(match stated {
        _ if axes == sure || stated == left(&axes) => x.squeeze(axes),
        // Before Paddle had tensors of rank 0, one axis stayed.
        Some(1) if left(&axes) == Some(0) => x.squeeze(axes),
        _ if stated == left(&sure) => {
            let sizes = x.shape().gather(0, call.builder.list(&axes));
            let drops_more = sizes.equal(1).to_i64().total().greater(sure.len() as i64);
            let shortest = || {
                let is_listed = Vec::from_iter(
                    (0..x.ty().rank().unwrap_or(0) as i64).map(|axis| axes.contains(&axis)),
                );
                let is_dropped = x
                    .shape()
                    .equal(1)
                    .and(call.builder.constant(Tensor::vector(is_listed)));
                x.reshape_to(&[x.shape().gather(0, is_dropped.logical_not().true_indices())])
            };
            let cause =
                "squeeze meets a dynamic size of 1, and so gives another rank than the file states";
            of_either_rank(call.ranks, x.squeeze(sure), drops_more, shortest, cause)?
        }
        _ => refuse!("which axes of {} it drops is only known in a run", x.ty()),
    }))
}

/// Each axis refers to the tensor as those before it have left it.
fn unsqueeze<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let mut is_new = vec![false; call.x().rank()? as usize];
    for axis in call
        .ints("AxesTensorList|AxesTensor|axis|axes")
        .into_iter()
        .take(2 * MAX_RANK)
    {
        let Some(place) = axis_index(axis, is_new.len() + 1) else {
            refuse!("axis {axis} is out of range")
        };
        is_new.insert(place, true);
    }
    Ok(call.x().unsqueeze(
        (0..)
            .zip(is_new)
            .filter_map(|(axis, is_new)| is_new.then_some(axis)),
    ))
}

/// A -1 keeps the size of its axis.
fn expand<'c>(x: Expr<'c>, shape: Expr<'c>) -> Result<Expr<'c>> {
    let is_plain = shape
        .ty()
        .elements()
        .is_some_and(|sizes| sizes.iter().all(|size| size.is_at_least(&0.into())));
    Ok(x.expand(if is_plain { shape } else { shape.abs() }))
}

/// The shorter of the shape and the repeats gets ones in front.
fn tile<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.x();
    let repeats = call.list(
        "RepeatTimes|repeat_times_tensor|ExpandTimes|expand_times_tensor|expand_times|repeat_times",
    );
    let missing = x.rank()? - repeats.fixed_size(0)?.min(2 * MAX_RANK as i64);
    let ones = call.builder.list(&vec![1; missing.max(0) as usize]);
    Ok(x.unsqueeze(0..-missing).apply(
        Op::Tile,
        &[if missing > 0 {
            call.builder.concat(0, &[ones, repeats])
        } else {
            repeats
        }],
    ))
}

fn meshgrid<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    let lines: Vec<_> = call.inputs("X").into_iter().map(Expr::flat).collect();
    if lines.len() > MAX_RANK {
        refuse!("a grid of {} axes has too many", lines.len());
    }
    let shape = call
        .builder
        .concat(0, &Vec::from_iter(lines.iter().map(|line| line.shape())));
    let spread = |(own, line): (i64, &Expr<'c>)| {
        line.unsqueeze((0..lines.len() as i64).filter(|&axis| axis != own))
            .expand(shape)
    };
    Ok(vec![(0..).zip(&lines).map(spread).collect()])
}
