//! Normalizations and softmax.

use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{Layout, RunContext, Tensor};

use super::movement::{from_channels_first, move_axis, to_channels_first};
use crate::arguments::{Arguments, resolve_axis};
use crate::error::{Result, fail};
use crate::number::{Number, collect, read, read_owned, write};
use crate::strides::{Around, Pace, Rows, around, broadcast, contiguous};

pub(super) fn batch_norm(args: &Arguments<'_>, epsilon: f64, layout: Layout) -> Result<Tensor> {
    let shape = args.shape()?;
    let inner = if shape.len() > 1 {
        around(shape, channel_axis(layout, shape.len())).inner
    } else {
        1
    };
    let scale = args.read::<f64>(1)?;
    let bias = args.read::<f64>(2)?;
    let mean = args.read::<f64>(3)?;
    let variance = args.read::<f64>(4)?;
    let factor = |(scale, variance): (&f64, &f64)| scale / (variance + epsilon).sqrt();
    let factors = collect(scale.iter().zip(&*variance).map(factor), args.cx)?;
    let mut y = read_owned::<f64>(args.tensor(0)?, args.cx)?;
    for (run, channel) in y.chunks_exact_mut(inner).zip((0..factors.len()).cycle()) {
        for y in run {
            *y = (*y - mean[channel]) * factors[channel] + bias[channel];
        }
    }
    args.finish(y)
}

/// What a row's spread is measured from: its mean in layer normalization, and 0 in RMS normalization.
#[derive(Clone, Copy)]
pub(super) enum Center {
    Mean,
    Zero,
}

/// Normalizes a row. Gives its center, and the factor.
fn standardize(row: &mut [f64], center: Center, epsilon: f64) -> (f64, f64) {
    let len = row.len() as f64;
    let center = match center {
        Center::Mean => row.iter().sum::<f64>() / len,
        Center::Zero => 0.0,
    };
    let squares: f64 = row.iter().map(|x| (x - center) * (x - center)).sum();
    let factor = (squares / len + epsilon).sqrt().recip();
    for x in row {
        *x = (*x - center) * factor;
    }
    (center, factor)
}

pub(super) fn layer_norm(
    args: &Arguments<'_>,
    axis: i64,
    epsilon: f64,
    center: Center,
) -> Result<Vec<Tensor>> {
    let x = args.tensor(0)?;
    let cx = args.cx;
    let shape = x.shape();
    let Around { outer, size, inner } = around(shape, resolve_axis(axis, x.rank())?);
    let len = size * inner;
    let mut y = read_owned::<f64>(x, cx)?;
    let mut means = cx.filled_vec(outer, 0.0)?;
    let mut factors = cx.filled_vec(outer, 0.0)?;
    for row in 0..outer {
        (means[row], factors[row]) = standardize(&mut y[row * len..][..len], center, epsilon);
    }
    if let Some(scale) = args.optional(1) {
        update(&mut y, shape, scale, cx, f64::mul)?;
    }
    if let Some(bias) = args.optional(2) {
        update(&mut y, shape, bias, cx, f64::add)?;
    }
    args.finish_each([y, means, factors])
}

/// Combines each element with that of a parameter which broadcasts to `shape`.
fn update(
    y: &mut [f64],
    shape: &[usize],
    parameter: &Tensor,
    cx: &RunContext,
    combine: impl Fn(f64, f64) -> f64,
) -> Result<()> {
    let numbers = read::<f64>(parameter, cx)?;
    let rows = Rows::new(
        shape,
        [&contiguous(shape), &broadcast(parameter.shape(), shape)?],
    );
    let step = rows.steps[1] as usize;
    rows.for_each([0, 0], cx, |[start, first]| {
        for (index, y) in y[start..][..rows.len].iter_mut().enumerate() {
            *y = combine(*y, numbers[first + index * step]);
        }
        Ok(())
    })
}

pub(super) fn group_norm(
    args: &Arguments<'_>,
    groups: Option<usize>,
    epsilon: f64,
    layout: Layout,
) -> Result<Tensor> {
    let x = to_channels_first(args.tensor(0)?, layout, args.cx)?;
    let channels = x.shape()[1];
    let plane = around(x.shape(), 1).inner;
    let mut y = read_owned::<f64>(&x, args.cx)?;
    let scale = args.read::<f64>(1)?;
    let bias = args.read::<f64>(2)?;
    if scale.len() != channels || bias.len() != channels {
        fail!("expected a scale and a bias for each of {channels} channels");
    }
    for group in y.chunks_exact_mut(channels / groups.unwrap_or(channels) * plane) {
        standardize(group, Center::Mean, epsilon);
    }
    for (plane, channel) in y.chunks_exact_mut(plane).zip((0..channels).cycle()) {
        for y in plane {
            *y = *y * scale[channel] + bias[channel];
        }
    }
    from_channels_first(&write(x.dtype(), x.shape(), y, args.cx)?, layout, args.cx)
}

pub(super) fn lrn(
    args: &Arguments<'_>,
    size: usize,
    alpha: f64,
    beta: f64,
    bias: f64,
) -> Result<Tensor> {
    let x = args.read::<f64>(0)?;
    let channels = args.shape()?[1];
    let plane = around(args.shape()?, 1).inner;
    let mut y = args.buffer()?;
    let mut pace = Pace::new(args.cx);
    for image in x.chunks_exact(channels * plane) {
        for channel in 0..channels {
            let neighbours = channel.saturating_sub(size.saturating_sub(1) / 2)
                ..channels.min(channel + size / 2 + 1);
            y.extend((0..plane).map(|at| {
                let squares: f64 = neighbours
                    .clone()
                    .map(|other| image[other * plane + at].powi(2))
                    .sum();
                image[channel * plane + at] / (bias + alpha / size as f64 * squares).powf(beta)
            }));
            pace.tick(plane * neighbours.len())?;
        }
    }
    args.finish(y)
}

pub(super) fn softmax_in_place(row: &mut [f64], log: bool) {
    let max = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if log {
        // The largest term is 1. Left out of the sum, it cannot swallow the small ones.
        let largest = row.iter().position(|&x| x == max && x.is_finite());
        let others = row
            .iter()
            .enumerate()
            .filter(|&(index, _)| Some(index) != largest);
        let log_sum = others.map(|(_, x)| (x - max).exp()).sum::<f64>().ln_1p();
        row.iter_mut().for_each(|x| *x = *x - max - log_sum);
    } else {
        row.iter_mut().for_each(|x| *x = (*x - max).exp());
        let sum: f64 = row.iter().sum();
        row.iter_mut().for_each(|x| *x /= sum);
    }
}

pub(super) fn softmax(args: &Arguments<'_>, axis: i64, log: bool) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let cx = args.cx;
    let axis = resolve_axis(axis, x.rank())?;
    let last = x.rank() - 1;
    let rows = move_axis(x, axis, last, cx)?;
    let mut y = read_owned::<f64>(&rows, cx)?;
    let mut pace = Pace::new(cx);
    for row in y.chunks_exact_mut(x.shape()[axis]) {
        softmax_in_place(row, log);
        pace.tick(row.len())?;
    }
    move_axis(&write(x.dtype(), rows.shape(), y, cx)?, last, axis, cx)
}
