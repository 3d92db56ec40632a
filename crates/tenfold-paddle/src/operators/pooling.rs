//! Pooling: by windows, over the whole image, and to a given size.

use tenfold_ir::{Op, Padding, PoolOp, ReduceOp, Window};

use super::convolution::{Reach, first_spatial, per_axis, window, with_explicit_pads};
use super::{Call, Expr, Operator, Result, one};

pub const OPERATORS: &[Operator] = &[one(
    "pool2d pool3d max_pool2d_with_index max_pool3d_with_index",
    "X ksize",
    pool,
)];

fn pool<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.x();
    let axes = call.x().rank()? - 2;
    let average = if call.flag("exclusive", true) {
        PoolOp::Average
    } else {
        PoolOp::AverageWithPadding
    };
    let kind = call.choice("pooling_type", &[("max", PoolOp::Max), ("avg", average)]);
    let is_adaptive = call.flag("adaptive", false);
    let ceil_mode = call.flag("ceil_mode", false);
    let whole = |layout| Op::GlobalPool {
        kind: if kind == PoolOp::Max {
            kind
        } else {
            PoolOp::Average
        },
        layout,
    };
    if call.flag("global_pooling", false) {
        call.ignore("kernel_size|ksize|strides|paddings|padding_algorithm");
        return Ok(x.apply(whole(call.layout()), &[]));
    }
    let kernel = per_axis(call, "kernel_size|ksize", axes)?;
    let mut window = window(call, axes)?;
    if is_adaptive {
        let is_whole = kernel.iter().all(|&cells| cells == 1);
        return Ok(if is_whole {
            x.apply(whole(window.layout), &[])
        } else {
            adaptive(x, kind, &kernel, window)
        });
    }
    if ceil_mode || kind == PoolOp::AverageWithPadding {
        window = with_explicit_pads(window, x, &kernel)?;
    }
    let reaches = Reach::of_each_axis(&window, &kernel, ceil_mode);
    let first = first_spatial(window.layout);
    let extra: Vec<_> = (first..)
        .zip(&reaches)
        .map(|(axis, reach)| reach.shortfall(x.known_size(axis)))
        .collect();
    let mut y = slide(x, kind, kernel, window, ceil_mode, &extra);
    // Where only a run tells the size, the extra padding may have let in one window too many.
    for ((axis, reach), extra) in (first..).zip(reaches).zip(extra) {
        if extra > 0 && x.known_size(axis).is_none() {
            let bounds = [
                call.builder.list(&[0]),
                reach.windows(x.size_list(axis)),
                call.builder.list(&[axis]),
            ];
            y = y.apply(Op::Slice, &bounds);
        }
    }
    Ok(y)
}

/// Pools with `extra` padding after each axis, which no average counts.
fn slide<'c>(
    x: Expr<'c>,
    kind: PoolOp,
    kernel: Vec<usize>,
    mut window: Window,
    ceil_mode: bool,
    extra: &[usize],
) -> Expr<'c> {
    for (pad, extra) in window.pads[kernel.len()..].iter_mut().zip(extra) {
        *pad += extra;
    }
    let (before, after) = window.pads.split_at(kernel.len());
    let overhang = |axis: usize| {
        after[axis]
            + if ceil_mode {
                window.strides[axis] - 1
            } else {
                0
            }
    };
    let may_miss_input =
        (0..kernel.len()).any(|axis| kernel[axis] <= overhang(axis).max(before[axis]));
    if may_miss_input || kind == PoolOp::AverageWithPadding && before != after {
        let overhang: Vec<_> = (0..kernel.len()).map(overhang).collect();
        return padded(x, kind, &kernel, &window, &overhang);
    }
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
}

/// Paddle keeps a window that lies wholly in the padding, and an average that counts padding counts as much of it
/// after an axis as there is before. The graph's `pool` does neither, so the padding is made by hand.
fn padded<'c>(
    x: Expr<'c>,
    kind: PoolOp,
    kernel: &[usize],
    window: &Window,
    after: &[usize],
) -> Expr<'c> {
    let first = first_spatial(window.layout);
    let axes = Vec::from_iter(first..first + kernel.len() as i64);
    let pad = |x: Expr<'c>, pads: Vec<i64>, value: f64| {
        x.pad_axes(&axes, x.list(&pads), Some(x.number(value)))
    };
    let pool = |x: Expr<'c>, kind| {
        let window = Window {
            pads: Vec::new(),
            ..window.clone()
        };
        x.apply(
            Op::Pool {
                kind,
                kernel: kernel.to_vec(),
                window,
                ceil_mode: false,
                column_major_indices: false,
            },
            &[],
        )
    };
    let [before, after] = [&window.pads[..kernel.len()], after]
        .map(|pads| Vec::from_iter(pads.iter().map(|&pad| pad as i64)));
    let all = [&before[..], &after].concat();
    if kind == PoolOp::Max {
        return pool(pad(x, all, f32::MIN.into()), kind);
    }
    let image = x
        .sizes(first, first + kernel.len() as i64)
        .filled(x.number(1.0));
    let ones = image.unsqueeze([0, if first == 2 { 1 } else { -1 }]);
    let counted = if kind == PoolOp::Average {
        pad(ones, all.clone(), 0.0)
    } else {
        let rest = after
            .iter()
            .zip(&before)
            .map(|(after, before)| after - before);
        pad(
            pad(ones, before.repeat(2), 1.0),
            before.iter().map(|_| 0).chain(rest).collect(),
            0.0,
        )
    };
    pool(pad(x, all, 0.0), PoolOp::Average) / pool(counted, PoolOp::Average)
}

/// Cell `i` of `n` spans from `floor(i * size / n)` up to `ceil((i + 1) * size / n)`.
fn adaptive<'c>(mut x: Expr<'c>, kind: PoolOp, cells: &[usize], window: Window) -> Expr<'c> {
    let axes = (first_spatial(window.layout)..).zip(cells.iter().map(|&cells| cells as i64));
    let even = |(axis, cells)| {
        x.known_size(axis)
            .filter(|&size| size > 0 && size % cells == 0)
            .map(|size| (size / cells) as usize)
    };
    if let Some(kernel) = axes.clone().map(even).collect::<Option<Vec<_>>>() {
        let window = Window {
            strides: kernel.clone(),
            padding: Padding::Explicit,
            pads: Vec::new(),
            ..window
        };
        return x.apply(
            Op::Pool {
                kind,
                kernel,
                window,
                ceil_mode: false,
                column_major_indices: false,
            },
            &[],
        );
    }
    let rank = cells.len() as i64 + 2;
    for (axis, cells) in axes {
        let size = x.size_list(axis);
        let cell = x.builder().integer(cells).iota().unsqueeze([1]);
        let starts = cell * size / cells;
        let ends = ((cell + 1) * size + (cells - 1)) / cells;
        // Each cell takes as many elements as the longest may have, and repeats its last.
        let taps = starts + ((size + (cells - 1)) / cells + 1).iota();
        let taken = x.gather(axis, taps.min(ends - 1));
        x = if kind == PoolOp::Max {
            taken.reduce(ReduceOp::Max, &[axis + 1])
        } else {
            let spread = |expr: Expr<'c>| expr.unsqueeze(2..rank - axis + 1);
            let sums = taken
                .only_where(spread(taps.less(ends)), 0.0)
                .reduce_keepdims(ReduceOp::Sum, &[axis + 1]);
            (sums / spread(ends - starts).cast(x.dtype())).squeeze([axis + 1])
        };
    }
    x
}
