//! Matrix products and attention.

use std::borrow::Cow;

use tenfold_ir::geometry::attention_shapes;
use tenfold_ir::{RunContext, Tensor};
use tenfold_tensor::element_count;

use super::movement::{expand, move_axis};
use super::normalize::softmax_in_place;
use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::number::{Number, read};
use crate::strides::{Pace, Rows, broadcast};

/// Adds the product of `a` and `b` to `y`. The rows of `a` have `depth` elements, and `b` has as many rows.
pub(super) fn add_product<T: Number>(
    y: &mut [T::Wide],
    a: &[T],
    b: &[T],
    depth: usize,
    cx: &RunContext,
) -> Result<()> {
    if b.is_empty() {
        return Ok(());
    }
    let width = b.len() / depth;
    let mut pace = Pace::new(cx);
    for (y_row, a_row) in y.chunks_exact_mut(width).zip(a.chunks_exact(depth)) {
        for (&a, b_row) in a_row.iter().zip(b.chunks_exact(width)) {
            let a: T::Wide = a.to();
            for (y, &b) in y_row.iter_mut().zip(b_row) {
                *y = y.add(a.mul(b.to()));
            }
        }
        pace.tick(b.len())?;
    }
    Ok(())
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// NumPy's product of `a` and `b`, which have the shapes of the first two operands.
pub(super) fn batched_product<T: Number>(
    args: &Arguments<'_>,
    a: &[T],
    b: &[T],
) -> Result<Vec<T::Wide>> {
    let (a_batch, rows, depth) = match *args.tensor(0)?.shape() {
        [ref batch @ .., rows, depth] => (batch, rows, depth),
        _ => (&[][..], 1, a.len()),
    };
    let (b_batch, width) = match *args.tensor(1)?.shape() {
        [ref batch @ .., _, width] => (batch, width),
        _ => (&[][..], 1),
    };
    let shape = args.shape()?;
    let batch = &shape[..a_batch.len().max(b_batch.len())];
    let mut y = args.cx.filled_vec(element_count(&shape)?, T::Wide::ZERO)?;
    let walk = Rows::new(
        batch,
        [&broadcast(a_batch, batch)?, &broadcast(b_batch, batch)?],
    );
    let mut products = y.chunks_exact_mut(rows * width);
    walk.for_each([0, 0], args.cx, |starts| {
        for (index, y) in products.by_ref().take(walk.len).enumerate() {
            let [i, j] = [0, 1].map(|side| starts[side] + index * walk.steps[side] as usize);
            add_product(
                y,
                &a[i * rows * depth..][..rows * depth],
                &b[j * depth * width..][..depth * width],
                depth,
                args.cx,
            )?;
            args.cx.check()?;
        }
        Ok(())
    })?;
    Ok(y)
}

pub(super) fn matmul<T: Number>(args: &Arguments<'_>) -> Result<Tensor> {
    args.finish(batched_product::<T>(args, &args.read(0)?, &args.read(1)?)?)
}

pub(super) fn gemm<T: Number>(
    args: &Arguments<'_>,
    [alpha, beta]: [f32; 2],
    transposed: [bool; 2],
) -> Result<Tensor> {
    let shape = args.shape()?;
    let cx = args.cx;
    let matrix = |side: usize| move_axis(args.tensor(side)?, transposed[side].into(), 0, cx);
    let a = matrix(0)?;
    let b = matrix(1)?;
    let mut y = cx.filled_vec(element_count(&shape)?, T::Wide::ZERO)?;
    add_product::<T>(&mut y, &read(&a, cx)?, &read(&b, cx)?, a.shape()[1], cx)?;
    // Large integers would not survive a trip through `f64`.
    let scaled = |x: T::Wide, by: f32| {
        if by == 1.0 {
            x
        } else {
            (x.to::<f64>() * f64::from(by)).to()
        }
    };
    y.iter_mut().for_each(|y| *y = scaled(*y, alpha));
    if let Some(c) = args.optional(2).filter(|_| beta != 0.0) {
        let c = expand(c, &shape, cx)?;
        y.iter_mut()
            .zip(&*read(&c, cx)?)
            .for_each(|(y, &c)| *y = y.add(scaled(c, beta)));
    }
    args.finish(y)
}

pub(super) fn attention(args: &Arguments<'_>, scale: f64, zero_nans: bool) -> Result<Tensor> {
    let shapes = [
        args.tensor(0)?.shape(),
        args.tensor(1)?.shape(),
        args.tensor(2)?.shape(),
    ];
    let Some(shapes) = attention_shapes(shapes, args.optional(3).map_or(&[], Tensor::shape)) else {
        fail!("expected operands of rank 4");
    };
    let [[batch, heads, queries, depth], _, [_, groups, keys, width]] = shapes;
    if groups == 0 {
        fail!("the key and the value do not fit the query");
    }
    let stretched = |index: usize| expand(args.tensor(index)?, &shapes[index], args.cx);
    let operands = [stretched(0)?, stretched(1)?, stretched(2)?];
    let numbers = |index: usize| read::<f64>(&operands[index], args.cx);
    let query = numbers(0)?;
    let key = numbers(1)?;
    let value = numbers(2)?;
    let mask = args
        .read_optional::<f64>(3)?
        .unwrap_or(Cow::Borrowed(&[0.0]));
    let mask_strides = broadcast(
        args.optional(3).map_or(&[], Tensor::shape),
        &[batch, heads, queries, keys],
    )?;
    let mask_stride = |axis: usize| mask_strides[axis] as usize;
    let mut y = args.cx.filled_vec(element_count(&args.shape()?)?, 0.0)?;
    let mut scores = args.cx.filled_vec(keys, 0.0)?;
    let mut pace = Pace::new(args.cx);
    for (row, y) in y.chunks_exact_mut(width).enumerate() {
        let image = row / queries / heads;
        let head = row / queries % heads;
        let position = row % queries;
        let first_key = (image * groups + head / (heads / groups)) * keys;
        let mask_row = image * mask_stride(0) + head * mask_stride(1) + position * mask_stride(2);
        for (index, score) in scores.iter_mut().enumerate() {
            let product = dot(
                &query[row * depth..][..depth],
                &key[(first_key + index) * depth..][..depth],
            );
            *score = scale * product + mask[mask_row + index * mask_stride(3)];
        }
        softmax_in_place(&mut scores, false);
        scores
            .iter_mut()
            .filter(|weight| zero_nans && weight.is_nan())
            .for_each(|weight| *weight = 0.0);
        add_product(
            y,
            &scores,
            &value[first_key * width..][..keys * width],
            keys,
            args.cx,
        )?;
        pace.tick(keys * (depth + width))?;
    }
    args.finish(y)
}
