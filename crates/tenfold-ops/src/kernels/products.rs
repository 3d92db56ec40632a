//! Matrix products and attention.

use std::borrow::Cow;

use tenfold_ir::geometry::attention_shapes;
use tenfold_ir::{RunContext, Tensor};

use super::movement::{expand, move_axis};
use super::normalize::softmax_in_place;
use crate::arguments::{Arguments, resolve_index};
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
    let mut y = args.filled(T::Wide::ZERO)?;
    let walk = Rows::new(
        batch,
        [&broadcast(a_batch, batch)?, &broadcast(b_batch, batch)?],
    );
    let mut products = y.chunks_exact_mut(rows * width);
    walk.for_each([0, 0], args.cx, |starts| {
        for (index, y) in products.by_ref().take(walk.len).enumerate() {
            let [i, j] = [0, 1].map(|side| starts[side] + index * walk.steps[side] as usize);
            let a = &a[i * rows * depth..][..rows * depth];
            let b = &b[j * depth * width..][..depth * width];
            add_product(y, a, b, depth, args.cx)?;
            args.cx.check()?;
        }
        Ok(())
    })?;
    Ok(y)
}

pub(super) fn matmul<T: Number>(args: &Arguments<'_>) -> Result<Tensor> {
    args.finish(batched_product::<T>(args, &args.read(0)?, &args.read(1)?)?)
}

pub(super) fn routed_matmul<T: Number>(args: &Arguments<'_>) -> Result<Tensor> {
    let x = args.read::<T>(0)?;
    let weights = args.read::<T>(1)?;
    let routes = args.read::<i64>(2)?;
    let &[count, columns, depth] = args.tensor(1)?.shape() else {
        fail!("the weights must have three axes")
    };
    let mut y = args.filled(T::Wide::ZERO)?;
    for (row, (y, &route)) in y.chunks_exact_mut(columns).zip(routes.iter()).enumerate() {
        let first = resolve_index(route, count)? * columns;
        let terms = &x[row * depth..][..depth];
        for (column, y) in (first..).zip(y) {
            for (&term, &weight) in terms.iter().zip(&weights[column * depth..]) {
                *y = y.add(term.to::<T::Wide>().mul(weight.to()));
            }
        }
        args.cx.check()?;
    }
    args.finish(y)
}

pub(super) struct Gemm {
    pub alpha: f32,
    pub beta: f32,
    pub transpose_a: bool,
    pub transpose_b: bool,
}

impl Gemm {
    pub fn apply<T: Number>(&self, args: &Arguments<'_>) -> Result<Tensor> {
        let cx = args.cx;
        let a = move_axis(args.tensor(0)?, self.transpose_a.into(), 0, cx)?;
        let b = move_axis(args.tensor(1)?, self.transpose_b.into(), 0, cx)?;
        let mut y = args.filled(T::Wide::ZERO)?;
        add_product::<T>(&mut y, &read(&a, cx)?, &read(&b, cx)?, a.shape()[1], cx)?;
        for y in &mut y {
            *y = scaled(*y, self.alpha);
        }
        if let Some(c) = args.optional(2).filter(|_| self.beta != 0.0) {
            let c = expand(c, args.shape()?, cx)?;
            for (y, &c) in y.iter_mut().zip(&*read(&c, cx)?) {
                *y = y.add(scaled(c, self.beta));
            }
        }
        args.finish(y)
    }
}

fn scaled<T: Number>(x: T, factor: f32) -> T {
    // Large integers would not survive a trip through `f64`.
    if factor == 1.0 {
        x
    } else {
        (x.to::<f64>() * f64::from(factor)).to()
    }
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
    let mut y = args.filled(0.0)?;
    let mut scores = args.cx.filled_vec(keys, 0.0)?;
    let mut pace = Pace::new(args.cx);
    for (row, y) in y.chunks_exact_mut(width).enumerate() {
        let image = row / queries / heads;
        let head = row / queries % heads;
        let position = row % queries;
        let first_key = (image * groups + head / (heads / groups)) * keys;
        let mask_row = image * mask_stride(0) + head * mask_stride(1) + position * mask_stride(2);
        for (index, score) in scores.iter_mut().enumerate() {
            let key = &key[(first_key + index) * depth..][..depth];
            let product = dot(&query[row * depth..][..depth], key);
            *score = scale * product + mask[mask_row + index * mask_stride(3)];
        }
        softmax_in_place(&mut scores, false);
        for weight in &mut scores {
            if zero_nans && weight.is_nan() {
                *weight = 0.0;
            }
        }
        let values = &value[first_key * width..][..keys * width];
        add_product(y, &scores, values, keys, args.cx)?;
        pace.tick(keys * (depth + width))?;
    }
    args.finish(y)
}
