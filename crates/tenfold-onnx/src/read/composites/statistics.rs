//! Rare operators made of reductions.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::{as_rows, moments};
use tenfold_ir::{ArgOp, Layout, Op, Padding, PoolOp, ReduceOp, Window};

use crate::error::refuse;
use crate::read::call::{Call, Outcome, only_if};
use crate::read::operators::pool_window;

fn first_maximum(x: Expr<'_>, axis: i64) -> Expr<'_> {
    let index = x.arg_reduce(ArgOp::Max, axis);
    index.apply(
        Op::OneHot { axis },
        &[x.size(axis), x.list(&[0, 1]).cast(x.dtype())],
    )
}

pub fn hardmax(call: &mut Call<'_, '_>) -> Outcome {
    let is_old = call.opset < 13;
    let axis = call.attributes.or("axis", if is_old { 1 } else { -1 })?;
    call.function(|x| {
        if is_old {
            as_rows(x, axis, |rows| first_maximum(rows, -1))
        } else {
            first_maximum(x, axis)
        }
    })
}

pub fn lp_normalization(call: &mut Call<'_, '_>) -> Outcome {
    let axis = call.attributes.or("axis", -1)?;
    let kind = match call.attributes.or("p", 2i64)? {
        1 => ReduceOp::L1,
        2 => ReduceOp::L2,
        p => refuse!("attribute \"p\" cannot be {p}"),
    };
    call.function(|x| {
        let norm = x.reduce_keepdims(kind, &[axis]);
        (x / norm).unless(norm.equal(0.0), 0.0)
    })
}

/// Unlike `AveragePool`, it also counts what a window has beyond the padding. So the padding is made long enough, and
/// the windows that this adds are cut off.
pub fn average_of_whole_windows<'b>(
    x: Expr<'b>,
    kernel: &[usize],
    mut window: Window,
    ceil_mode: bool,
) -> Expr<'b> {
    let pool = |window, ceil_mode| {
        let kind = PoolOp::AverageWithPadding;
        let kernel = kernel.to_vec();
        x.apply(
            Op::Pool {
                kind,
                kernel,
                window,
                ceil_mode,
                column_major_indices: false,
            },
            &[],
        )
    };
    let averages = pool(window.clone(), ceil_mode);
    if !ceil_mode || window.padding != Padding::Explicit {
        return averages;
    }
    window.pads.resize(2 * kernel.len(), 0);
    for (pad, stride) in window.pads[kernel.len()..].iter_mut().zip(&window.strides) {
        *pad = pad.saturating_add(stride.saturating_sub(1));
    }
    pool(window, false).apply(
        Op::Slice,
        &[x.list(&vec![0; kernel.len() + 2]), averages.shape()],
    )
}

pub fn lp_pool(call: &mut Call<'_, '_>) -> Outcome {
    let p = call.attributes.or("p", 2i64)? as f64;
    let window = (call.operator() == "LpPool")
        .then(|| pool_window(call))
        .transpose()?;
    call.function(|x| {
        let powers = x.widened().abs().pow(p);
        let sums = match window {
            None => {
                let count = x.sizes(2, None).product().cast(powers.dtype());
                powers.apply(
                    Op::GlobalPool {
                        kind: PoolOp::Average,
                        layout: Layout::ChannelsFirst,
                    },
                    &[],
                ) * count
            }
            Some((kernel, window, ceil_mode)) => {
                let count: f64 = kernel.iter().map(|&size| size as f64).product();
                average_of_whole_windows(powers, &kernel, window, ceil_mode) * count
            }
        };
        sums.pow(p.recip()).cast(x.dtype())
    })
}

pub fn mean_variance(call: &mut Call<'_, '_>) -> Outcome {
    if call.opset < 9 {
        return crate::read::withdrawn::mean_variance(call);
    }
    let axes = call.attributes.or("axes", vec![0i64, 2, 3])?;
    let epsilon = call.attributes.or("epsilon", 1e-9f32)?;
    call.function(|x| {
        let moments = moments(x.widened(), &axes);
        let spread = moments.variance.sqrt();
        (moments.centered / (spread + f64::from(epsilon))).cast(x.dtype())
    })
}

/// The distance of each row of one matrix from each of another. As a product, it needs no tensor of all differences.
pub fn distances(call: &mut Call<'_, '_>) -> Outcome {
    let metric = call.attributes.or("metric", "sqeuclidean")?;
    only_if(
        matches!(metric, "euclidean" | "sqeuclidean"),
        format_args!("with metric={metric}"),
    )?;
    call.composite(0, |[a, b], _| {
        let squares = a.matmul(b.transpose(&[1, 0])) * -2.0
            + (a * a).reduce_keepdims(ReduceOp::Sum, &[1])
            + (b * b).sum(1);
        let squares = squares.max(0.0);
        vec![if metric == "euclidean" {
            squares.sqrt()
        } else {
            squares
        }]
    })
}
