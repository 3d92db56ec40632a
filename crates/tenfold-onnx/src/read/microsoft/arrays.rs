//! Operators on whole arrays. Most are what converters wrote before the standard had them.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::eye;
use tenfold_ir::{ArgOp, DType, Layout, Op, Padding, PoolOp};

use crate::names::{self, find};
use crate::read::call::{Call, Outcome, only_if};
use crate::read::operators::{conv_window, pool_window};

pub fn expand_dims(call: &mut Call<'_, '_>) -> Outcome {
    call.composite(0, |[x, axis], _| {
        vec![x.apply(Op::Unsqueeze, &[axis.to_i64().flat()])]
    })
}

pub fn gather_nd(call: &mut Call<'_, '_>) -> Outcome {
    call.composite(0, |[x, indices], _| {
        vec![x.apply(Op::GatherNd { batch_dims: 0 }, &[indices])]
    })
}

pub fn range(call: &mut Call<'_, '_>) -> Outcome {
    call.composite(1, |[start, limit], step| {
        let step = step[0].unwrap_or_else(|| start.number(1.0));
        vec![
            start
                .scalar()
                .apply(Op::Range, &[limit.scalar(), step.scalar()]),
        ]
    })
}

pub fn pad(call: &mut Call<'_, '_>) -> Outcome {
    let mode = call
        .attributes
        .choice("mode", "constant", |word| find(names::PAD_MODES, word))?;
    call.composite(1, |[x, pads], value| {
        x.node(
            Op::Pad { mode },
            &[Some(pads.flat()), value[0].map(Expr::scalar)],
            1,
        )
    })
}

pub fn triangle(call: &mut Call<'_, '_>) -> Outcome {
    let upper = call.attributes.or("upper", true)?;
    call.composite(1, |[x], diagonal| {
        x.node(Op::Trilu { upper }, &[diagonal[0].map(Expr::scalar)], 1)
    })
}

pub fn unique(call: &mut Call<'_, '_>) -> Outcome {
    call.composite(0, |[x], _| {
        let results = x.node(
            Op::Unique {
                axis: None,
                sorted: false,
            },
            &[],
            4,
        );
        vec![results[0], results[2], results[3]]
    })
}

/// The windows along an axis, each along a new last axis.
pub fn unfold(call: &mut Call<'_, '_>) -> Outcome {
    let axis = call.axis("dim", -1)?;
    let size = call.count("size")?;
    let step = call.attributes.or("step", 1i64)?;
    let perm: Vec<_> = (0..=call.rank(0)?)
        .filter(|&own| own != axis + 1)
        .chain([axis + 1])
        .collect();
    call.function(|x| {
        let starts = ((x.size(axis as i64) - size) / step + 1).iota() * step;
        let indices = starts.unsqueeze([1]) + x.integer(size).iota();
        x.gather(axis as i64, indices).transpose(&perm)
    })
}

pub fn channels_last_max_pool(call: &mut Call<'_, '_>) -> Outcome {
    let (kernel, mut window, ceil_mode) = pool_window(call)?;
    window.layout = Layout::ChannelsLast;
    let op = Op::Pool {
        kind: PoolOp::Max,
        kernel,
        window,
        ceil_mode,
        column_major_indices: false,
    };
    call.function(|x| x.apply(op, &[]))
}

/// `ConvTransposeWithDynamicPads`, whose padding crops the whole result.
pub fn padded_conv_transpose(call: &mut Call<'_, '_>) -> Outcome {
    let (window, groups) = conv_window(call, 1)?;
    only_if(window.padding == Padding::Explicit, "with auto_pad")?;
    let output_padding = call.attributes.list("output_padding")?;
    let axes: Vec<i64> = (2..call.rank(1)? as i64).collect();
    let op = Op::ConvTranspose {
        window,
        groups,
        output_padding,
        output_shape: Vec::new(),
    };
    call.composite(2, |[x, weights], rest| {
        let y = x.apply_optional(op, &[Some(weights), rest[1]]);
        vec![rest[0].map_or(y, |pads| y.pad_axes(&axes, pads.negated(), None))]
    })
}

/// Gauss-Jordan elimination, with the greatest pivot that is left in each column.
pub fn inverse(call: &mut Call<'_, '_>) -> Outcome {
    call.function(|x| {
        let size = x.size(-1);
        let matrices = x
            .cast(DType::F64)
            .reshape_to(&[x.sizes(0, -2).product(), size, size]);
        let identity = eye(size, size).cast(DType::F64).expand(matrices.shape());
        let rows = size.iota();
        let reduced = x
            .builder()
            .scan(&[matrices.concat(2, &[identity])], &[rows], |step| {
                let [both, own] = [step[0], step[1]];
                let candidates = both.gather(2, own).abs().unless(rows.less(own), -1.0);
                let best = candidates.arg_reduce(ArgOp::Max, 1).unsqueeze([1]);
                let order = rows
                    .unless(rows.equal(best), own)
                    .unless(rows.equal(own), best);
                let both = both.apply(
                    Op::GatherElements { axis: 1 },
                    &[order.unsqueeze([2]).expand(both.shape())],
                );
                let pivots = both.gather(1, own.flat());
                let pivots = pivots / pivots.gather(2, own.flat());
                let cleared = both - both.gather(2, own.flat()) * pivots;
                vec![cleared.unless(rows.equal(own).unsqueeze([1]), pivots)]
            });
        reduced[0]
            .slice_between(2, size, size * 2)
            .reshape_like(x)
            .cast(x.dtype())
    })
}

/// Where the samples of each box lie along one axis of the image, as `[boxes, count]`.
fn sample_points<'b>([first, last]: [Expr<'b>; 2], count: Expr<'b>, size: Expr<'b>) -> Expr<'b> {
    let steps = count.iota();
    let [reach, gaps] = [size - 1, count - 1].map(|own| own.cast(first.dtype()));
    let points = first * reach + steps.cast(first.dtype()) * ((last - first) * reach / gaps);
    let points = points.unless(steps.equal(count - 1), last * reach);
    points.unless(count.equal(1), (first + last) * 0.5 * reach)
}

/// TensorFlow's `crop_and_resize`, for images with their channels first.
pub fn crop_and_resize(call: &mut Call<'_, '_>) -> Outcome {
    let modes = &[("bilinear", false), ("nearest", true)];
    let is_nearest = call
        .attributes
        .choice("mode", "bilinear", |word| find(modes, &word.to_lowercase()))?;
    let outside = call.number("extrapolation_value", 0.0)?;
    call.composite(0, |[x, boxes, images, sizes], _| {
        // Each broadcasts to `[boxes, rows, columns, channels]`.
        let [(rows, has_row), (columns, has_column)] = [0, 1].map(|axis| {
            let ends = [axis, axis + 2].map(|column| boxes.slice(1, column, column + 1));
            let size = x.size(axis + 2);
            let points =
                sample_points(ends, sizes.to_i64().at(0, axis), size).unsqueeze([2 - axis, 3]);
            let is_inside = points
                .greater_equal(0.0)
                .and(points.less_equal((size - 1).cast(points.dtype())));
            (points.only_where(is_inside, 0.0), is_inside)
        });
        let pixels = x.transpose(&[0, 2, 3, 1]).flatten(3);
        let first_rows = images.to_i64().unsqueeze([1, 2, 3]) * x.size(2);
        let pixel = |row, column| {
            let index = (first_rows + Expr::to_i64(row)) * x.size(3) + Expr::to_i64(column);
            pixels.gather(0, index.squeeze([3]))
        };
        let y = if is_nearest {
            pixel((rows + 0.5).floor(), (columns + 0.5).floor())
        } else {
            let [top, bottom] = [rows.floor(), rows.ceil()].map(|row| {
                let left = pixel(row, columns.floor());
                left + (pixel(row, columns.ceil()) - left) * (columns - columns.floor())
            });
            top + (bottom - top) * (rows - rows.floor())
        };
        vec![
            y.only_where(has_row.and(has_column), outside)
                .transpose(&[0, 3, 1, 2]),
        ]
    })
}
