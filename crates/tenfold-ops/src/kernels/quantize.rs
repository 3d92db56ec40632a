//! Quantization, and products of quantized integers.

use tenfold_ir::{DType, Tensor, Window};
use tenfold_tensor::Shape;

use super::conv::convolve;
use super::movement::from_channels_first;
use super::products::batched_product;
use crate::arguments::{Arguments, resolve_axis};
use crate::error::{Result, fail};
use crate::number::{Limits, Number, collect, read_owned, write};
use crate::strides::{Around, around, shaped, zip_broadcast};

/// A function of each element, its scale and its zero point.
fn with_parameters<T: Number>(
    args: &Arguments<'_>,
    axis: i64,
    block: usize,
    f: impl Fn(T, T, T) -> T,
) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let scales = args.read::<T>(1)?;
    let zeros = args
        .read_optional::<T>(2)?
        .unwrap_or_else(|| vec![T::ZERO; scales.len()].into());
    let Around { outer, size, inner } = match scales.len() {
        1 => around(&[1, x.len()], 0),
        _ => around(x.shape(), resolve_axis(axis, x.rank())?),
    };
    let block = if scales.len() == 1 { 0 } else { block };
    let expected = if block == 0 {
        size
    } else {
        outer * size.div_ceil(block) * inner
    };
    if scales.len() != expected || zeros.len() != expected {
        fail!(
            "expected {expected} scales and zero points, found {} and {}",
            scales.len(),
            zeros.len()
        );
    }
    let mut y = read_owned::<T>(x, args.cx)?;
    for (slab, y) in y.chunks_exact_mut(size * inner).enumerate() {
        for (index, y) in y.chunks_exact_mut(inner).enumerate() {
            match index.checked_div(block) {
                None => {
                    for y in y {
                        *y = f(*y, scales[index], zeros[index]);
                    }
                }
                Some(index) => {
                    let first = (slab * size.div_ceil(block) + index) * inner;
                    for (y, at) in y.iter_mut().zip(first..) {
                        *y = f(*y, scales[at], zeros[at]);
                    }
                }
            }
        }
    }
    args.finish(y)
}

fn quantized<T: Number>(x: T, scale: T, zero: T, range: Limits<f64>) -> T {
    let level = x.div(scale).to::<f64>().round_ties_even() + zero.to::<f64>();
    // Unlike `clamp`, this makes a number of a NaN.
    level.max(range.least).min(range.greatest).to()
}

pub(super) fn quantize<T: Number>(
    args: &Arguments<'_>,
    to: DType,
    axis: i64,
    block: usize,
) -> Result<Tensor> {
    let range = Limits::of(to);
    with_parameters(args, axis, block, |x: T, scale, zero| {
        quantized(x, scale, zero, range)
    })
}

pub(super) fn dequantize<T: Number>(
    args: &Arguments<'_>,
    axis: i64,
    block: usize,
) -> Result<Tensor> {
    with_parameters(args, axis, block, |x: T, scale, zero| {
        x.sub(zero).mul(scale)
    })
}

pub(super) fn dequantize_levels(args: &Arguments<'_>, block: usize) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let scales = args.read::<f32>(1)?;
    let levels = args.read::<f32>(2)?;
    let row_len = x.shape()[x.rank() - 1];
    let mut y = read_owned::<f32>(x, args.cx)?;
    let blocks = y.chunks_mut(row_len).flat_map(|row| row.chunks_mut(block));
    for (codes, scale) in blocks.zip(scales.iter()) {
        for code in codes {
            *code = levels[*code as usize] * scale;
        }
    }
    args.finish(y)
}

pub(super) fn dynamic_quantize(args: &Arguments<'_>) -> Result<Vec<Tensor>> {
    let x = args.read::<f32>(0)?;
    let range = Limits::of(DType::U8);
    // The range includes 0, so that 0 has a level of its own.
    let min = x.iter().copied().fold(0.0, f32::min);
    let max = x.iter().copied().fold(0.0, f32::max);
    let steps = f32::from(u8::MAX);
    let scale = if min == max { 1.0 } else { (max - min) / steps };
    let zero = quantized(-min, scale, 0.0, range);
    let y = collect(x.iter().map(|&x| quantized(x, scale, zero, range)), args.cx)?;
    args.finish_each([y, vec![scale], vec![zero]])
}

/// An operand less its zero point, which `f32` holds exactly. A vector of zero points lies along the axis that has
/// `axes_after` after it.
fn centered(args: &Arguments<'_>, operand: usize, axes_after: usize) -> Result<Vec<f32>> {
    let x = args.tensor(operand)?;
    let Some(zero) = args.optional(operand + 2) else {
        return read_owned(x, args.cx);
    };
    let shape: Shape = match zero.shape() {
        _ if zero.len() == 1 => Shape::new(),
        &[len] => [len]
            .into_iter()
            .chain(std::iter::repeat_n(1, axes_after))
            .collect(),
        shape => shape.into(),
    };
    let elements = args.read::<f32>(operand)?;
    let zeros = args.read::<f32>(operand + 2)?;
    let elements = shaped(&elements, x.shape());
    let zeros = shaped(&zeros, &shape);
    zip_broadcast(elements, zeros, x.shape(), args.cx, |x, zero| x - zero)
}

/// The sums are exact in `f64`. They pass through `i64` in order to wrap.
fn wrapped(args: &Arguments<'_>, shape: &[usize], sums: Vec<f64>) -> Result<Tensor> {
    let sums = sums.into_iter().map(|sum| sum as i64).collect();
    write(DType::I32, shape, sums, args.cx)
}

pub(super) fn matmul_integer(args: &Arguments<'_>) -> Result<Tensor> {
    let a = centered(args, 0, 1)?;
    let b = centered(args, 1, 0)?;
    wrapped(args, args.shape()?, batched_product(args, &a, &b)?)
}

pub(super) fn conv_integer(args: &Arguments<'_>, window: &Window, groups: usize) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let weights = args.tensor(1)?;
    let x = Tensor::new(x.shape(), centered(args, 0, x.rank() - 1)?)?;
    let weights = Tensor::new(weights.shape(), centered(args, 1, weights.rank() - 1)?)?;
    let (shape, sums) = convolve::<f32>(args, &x, &weights, None, window, groups)?;
    from_channels_first(&wrapped(args, &shape, sums)?, window.layout, args.cx)
}
