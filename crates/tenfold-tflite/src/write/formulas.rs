//! Layers that the format lacks, from the operators that it has.

use tenfold_ir::expr::{Expr, decompose};
use tenfold_ir::{BlockOrder, DType, Layout, Op, PadMode, ReduceOp};

use super::expansions::Expansion;
use super::{Result, inexpressible};

/// `None` for an operator that needs no formula, or has none.
pub fn of<'b>(node: &Expansion<'b>, op: &Op) -> Result<Option<Expr<'b>>> {
    let x = node.x;
    let operand = |index| match node.operand(index) {
        Some(operand) => Ok(operand),
        None => inexpressible!("it needs input {index}"),
    };
    Ok(Some(match *op {
        Op::Elu { alpha } if alpha != 1.0 => {
            let unit = x.apply(Op::Elu { alpha: 1.0 }, &[]);
            unit.unless(x.less(0.0), unit * f64::from(alpha))
        }
        Op::BatchNorm { epsilon, layout } => {
            let factor = operand(1)? * (operand(4)? + f64::from(epsilon)).rsqrt();
            let offset = operand(2)? - operand(3)? * factor;
            x * by_channel(factor, x, layout)? + by_channel(offset, x, layout)?
        }
        Op::GroupNorm {
            groups: Some(groups),
            epsilon,
            layout: Layout::ChannelsFirst,
        } => node.with_channels_last(Op::GroupNorm {
            groups: Some(groups),
            epsilon,
            layout: Layout::ChannelsLast,
        })?,
        Op::GroupNorm {
            groups: Some(groups),
            epsilon,
            ..
        } => {
            let groups = groups as i64;
            let grouped = x.reshape(&[0, -1, groups, x.fixed_size(-1)? / groups.max(1)]);
            let centered = grouped - grouped.reduce_keepdims(ReduceOp::Mean, &[1, 3]);
            let normalized = centered * decompose::inverse_rms(centered, &[1, 3], epsilon);
            decompose::affine(normalized.reshape_like(x), node.operand(1), node.operand(2))
        }
        Op::DepthToSpace {
            block,
            order: BlockOrder::ColumnRowDepth,
            layout,
        } => {
            let channels = x.fixed_size(-1)?;
            let pixels = (block * block) as i64;
            let depth = (channels / pixels).max(1);
            let sources =
                Vec::from_iter((0..channels).map(|place| place % depth * pixels + place / depth));
            let order = BlockOrder::DepthColumnRow;
            x.gather(3, x.list(&sources)).apply(
                Op::DepthToSpace {
                    block,
                    order,
                    layout,
                },
                &[],
            )
        }
        Op::Reduce {
            kind,
            keep_dims,
            empty_is_none,
        } => {
            let reduce = |kind, keep_dims, terms| {
                node.apply(
                    Op::Reduce {
                        kind,
                        keep_dims,
                        empty_is_none,
                    },
                    terms,
                )
            };
            let sum = |terms| reduce(ReduceOp::Sum, keep_dims, terms);
            match kind {
                ReduceOp::L1 => sum(x.abs()),
                ReduceOp::SumSquare => sum(x * x),
                ReduceOp::L2 if x.dtype().is_float() => sum(x * x).sqrt(),
                ReduceOp::LogSum if x.dtype().is_float() => sum(x).log(),
                _ => return Ok(None),
            }
        }
        Op::Attention { scale, zero_nans } => {
            let [keys, values] = [
                for_each_head(operand(1)?, x)?,
                for_each_head(operand(2)?, x)?,
            ];
            let scores = decompose::attention_scores(x, keys).scaled(scale.into());
            let weights = scores.plus(node.operand(3)).softmax(-1);
            match zero_nans {
                true => weights.unless(weights.is_nan(), 0.0).matmul(values),
                false => weights.matmul(values),
            }
        }
        Op::Trilu { upper } => {
            let [rows, columns] = [-2, -1].map(|axis| x.size(axis).iota());
            let diagonal = rows.unsqueeze([1]).plus(node.operand(1));
            let is_kept = if upper {
                columns.greater_equal(diagonal)
            } else {
                columns.less_equal(diagonal)
            };
            x.only_where(is_kept, 0.0)
        }
        Op::Pad {
            mode: PadMode::Edge,
        } if node.operand(3).is_none() => {
            let pads = operand(1)?
                .integers()
                .filter(|pads| pads.iter().all(|&pad| pad >= 0));
            return Ok(pads.map(|pads| repeated_edges(x, &pads)));
        }
        _ => return Ok(None),
    }))
}

/// A vector with a number for each channel, so that it broadcasts with `x`.
fn by_channel<'b>(vector: Expr<'b>, x: Expr<'b>, layout: Layout) -> Result<Expr<'b>> {
    let vector = vector.cast(x.dtype());
    Ok(match layout {
        Layout::ChannelsFirst if x.rank()? > 2 => vector.along(0, x.rank()? as usize - 1),
        _ => vector,
    })
}

/// Keys or values, with each group repeated for its heads unless broadcasting does that.
fn for_each_head<'b>(x: Expr<'b>, query: Expr<'b>) -> Result<Expr<'b>> {
    let [groups, heads] = [x.fixed_size(1)?, query.fixed_size(1)?];
    if groups == heads || groups == 1 {
        return Ok(x);
    }
    Ok(x.gather(
        1,
        x.list(&Vec::from_iter(
            (0..heads).map(|head| head * groups / heads),
        )),
    ))
}

fn repeated_edges<'b>(x: Expr<'b>, pads: &[i64]) -> Expr<'b> {
    let (before, after) = pads.split_at(pads.len() / 2);
    let mut y = x;
    for (axis, (&before, &after)) in (0..).zip(before.iter().zip(after)) {
        if before + after > 0 {
            let size = y.size(axis);
            let places = ((size + (before + after)).iota() - before)
                .max(0)
                .min(size - 1);
            y = y.gather(axis, places.cast(DType::I32));
        }
    }
    y
}
