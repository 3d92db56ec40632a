//! Nearest resizing by another format's arithmetic, which may pick other pixels than `Resize` does.

use tenfold_ir::expr::Expr;
use tenfold_ir::geometry::axis_index;
use tenfold_ir::resizing::{FIXED_POINT_ONE, Picks};
use tenfold_ir::{AspectRatio, Coordinates, DType, Interpolation, Op, Rounding};

use super::{Expansion, Result};
use crate::error::inexpressible;

/// A `Resize` where that is sure to pick the same pixels, and else a `Gather` along each axis.
pub fn stepped<'b>(node: &Expansion<'_, 'b>, op: &Op) -> Result<Expr<'b>> {
    let mut counterpart = op.clone();
    let Op::Resize {
        interpolation: Interpolation::Nearest,
        aspect_ratio: AspectRatio::Stretch,
        coordinates,
        rounding,
        axes,
        ..
    } = &mut counterpart
    else {
        inexpressible!("ONNX has no such kind of resizing");
    };
    let x = node.x;
    let picks = {
        let graph = x.builder().graph();
        Picks::of(&graph, graph.node(node.id))
    };
    let Some(picks) = picks else {
        return of_any_size(node, *coordinates, *rounding, axes.as_deref());
    };
    match coordinates {
        Coordinates::SteppedCenters => {
            *coordinates = Coordinates::HalfPixel;
            *rounding = Rounding::HalfUp;
        }
        Coordinates::SteppedCorners => *coordinates = Coordinates::AlignCorners,
        _ => *coordinates = Coordinates::Asymmetric,
    }
    if picks
        .iter()
        .all(|picks| picks.agree_with(*coordinates, *rounding))
    {
        return Ok(x.apply_optional(counterpart, &node.operands[1..]));
    }
    let gather = |y: Expr<'b>, picks: &Picks| y.gather(picks.axis as i64, y.list(&picks.pixels));
    Ok(picks.iter().fold(x, gather))
}

/// Where only a run tells the sizes, the file computes the pixels.
fn of_any_size<'b>(
    node: &Expansion<'_, 'b>,
    coordinates: Coordinates,
    rounding: Rounding,
    axes: Option<&[i64]>,
) -> Result<Expr<'b>> {
    let (Some(new_sizes), Rounding::Floor | Rounding::HalfUp) = (node.optional(3), rounding) else {
        inexpressible!("ONNX has no such kind of resizing");
    };
    let x = node.x;
    let rank = x.rank()?;
    let input = x.ty();
    let output = {
        let graph = x.builder().graph();
        graph.ty(graph.node(node.id).outputs()[0]).clone()
    };
    let [input, output] = [&input, &output].map(|ty| ty.shape().unwrap_or_default());
    let axes = axes.map_or_else(|| (0..rank).collect(), <[i64]>::to_vec);
    let axes = axes
        .into_iter()
        .filter_map(|axis| axis_index(axis, input.len()));
    let old_sizes = x.shape();
    let mut y = x;
    for (place, axis) in (0..).zip(axes) {
        if output.get(axis) != Some(&input[axis]) {
            let old = old_sizes.at(0, axis as i64);
            let new = new_sizes.at(0, place);
            y = y.gather(axis as i64, pixels(coordinates, rounding, old, new));
        }
    }
    Ok(y)
}

/// The pixel for each output of an axis that goes from the size `old` to the size `new`. Positions are counted in whole
/// half pixels: doubling a float is exact, and lets integers do the rounding.
fn pixels<'b>(
    coordinates: Coordinates,
    rounding: Rounding,
    old: Expr<'b>,
    new: Expr<'b>,
) -> Expr<'b> {
    let new = new.to_i64();
    let indices = new.iota();
    let last = old - 1;
    let stepped = |doubled: Expr<'b>, span: Expr<'b>, count: Expr<'b>| {
        let [doubled, span, count] = [doubled, span, count].map(|x| x.cast(DType::F32));
        (doubled * (span / count)).to_i64()
    };
    let mut halves = match coordinates {
        Coordinates::SteppedFixedPoint => {
            indices * (old * FIXED_POINT_ONE / new + 1) / (FIXED_POINT_ONE / 2)
        }
        Coordinates::SteppedCorners => stepped(indices * 2, last, (new - 1).max(1)),
        Coordinates::SteppedCenters => stepped(indices * 2 + 1, old, new),
        _ => stepped(indices * 2, old, new),
    };
    if rounding == Rounding::HalfUp {
        halves = halves + 1;
    }
    (halves / 2).min(last)
}
