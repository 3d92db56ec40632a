//! Rules of convolution and pooling.

use tenfold_tensor::DType;

use super::site::tensor;
use super::sizes::{add, attribute, ceil_div, exact_div, mul, unify, unknown_dims};
use super::{Result, Site, ensure};
use crate::geometry::{channel_axis, spatial};
use crate::op::Class;
use crate::{Dim, Layout, Padding, PoolOp, Type, Window};

pub fn channels(layout: Layout, shape: &[Dim]) -> &Dim {
    &shape[channel_axis(layout, shape.len())]
}

pub fn image(layout: Layout, batch: &Dim, channels: Dim, spatial: Vec<Dim>) -> Vec<Dim> {
    let rank = spatial.len() + 2;
    let mut shape = Vec::with_capacity(rank);
    shape.push(batch.clone());
    shape.extend(spatial);
    shape.insert(channel_axis(layout, rank), channels);
    shape
}

/// An image like `x` with other channels, and with `size(axis, old)` along each spatial axis.
fn map_image(
    layout: Layout,
    x: &[Dim],
    channels: &Dim,
    size: impl Fn(usize, &Dim) -> Result<Dim>,
) -> Result<Vec<Dim>> {
    let old = spatial(layout, x).iter().enumerate();
    let new = old
        .map(|(axis, old)| size(axis, old))
        .collect::<Result<_>>()?;
    Ok(image(layout, &x[0], channels.clone(), new))
}

/// Entry `index` of a list that is empty or has `length` entries, none below `default`.
fn entry(what: &str, list: &[usize], length: usize, index: usize, default: usize) -> Result<Dim> {
    ensure!(
        list.is_empty() || list.len() == length,
        "{what} has {} entries, expected {length}",
        list.len()
    );
    attribute(what, list.get(index).copied().unwrap_or(default), default)
}

/// A window along one axis.
struct Span {
    stride: Dim,
    extent: Dim,
    before: Dim,
    after: Dim,
}

impl Span {
    fn new(window: &Window, kernel: &[Dim], axis: usize) -> Result<Span> {
        let rank = kernel.len();
        ensure!(
            kernel[axis].as_i64() != Some(0),
            "the kernel {kernel:?} is empty"
        );
        let dilation = entry("`dilations`", &window.dilations, rank, axis, 1)?;
        Ok(Span {
            stride: entry("`strides`", &window.strides, rank, axis, 1)?,
            extent: add(&mul(&(&kernel[axis] - &1.into()), &dilation)?, &1.into())?,
            before: entry("`pads`", &window.pads, 2 * rank, axis, 0)?,
            after: entry("`pads`", &window.pads, 2 * rank, rank + axis, 0)?,
        })
    }

    fn window_count(&self, size: &Dim, padding: Padding, ceil_mode: bool) -> Result<Dim> {
        let stride = self.stride.as_i64().unwrap_or(1);
        // Kernels add these up, so the sum must not overflow.
        add(&add(size, &self.extent)?, &self.stride)?;
        if padding != Padding::Explicit {
            return Ok(ceil_div(size, stride));
        }
        let room = &add(size, &(&self.before + &self.after))? - &self.extent;
        if !ceil_mode || stride == 1 && self.extent.is_at_least(&(&self.after + &1.into())) {
            return Ok(&room.floor_div(&self.stride) + &1.into());
        }
        // A last window that would start in the end padding is dropped.
        let steps = ceil_div(&room, stride);
        let starts = ceil_div(&(size + &self.before), stride);
        Ok((&steps + &1.into()).min(&steps.max(&starts)))
    }
}

/// The shapes of a convolution's input and weights, which have one rank.
fn conv_operands(site: &Site<'_>) -> Result<Option<(Vec<Dim>, Vec<Dim>)>> {
    let x = site.at_least(0, 3)?;
    let weights = site.at_least(1, 3)?;
    let Some(rank) = x.or(weights).map(<[Dim]>::len) else {
        return Ok(None);
    };
    let [x, weights] =
        [x, weights].map(|shape| shape.map_or_else(|| unknown_dims(rank), <[Dim]>::to_vec));
    ensure!(
        weights.len() == rank,
        "the input {x:?} and the weights {weights:?} differ in rank"
    );
    Ok(Some((x, weights)))
}

pub fn conv(site: &Site<'_>, window: &Window, groups: usize) -> Result {
    let shape = conv_shape(site, window, groups)?;
    if let Some(shape) = &shape {
        site.expect_shape(2, std::slice::from_ref(channels(window.layout, shape)))?;
    }
    Ok(tensor(site.common(0..3, Class::Float)?, shape))
}

pub fn conv_shape(site: &Site<'_>, window: &Window, groups: usize) -> Result<Option<Vec<Dim>>> {
    let groups = attribute("`groups`", groups, 1)?;
    let Some((x, weights)) = conv_operands(site)? else {
        return Ok(None);
    };
    unify(
        channels(window.layout, &x),
        &mul(&weights[1], &groups)?,
        "the channels of the input and the weights",
    )?;
    exact_div(&weights[0], &groups, "the output channels and the groups")?;
    let size = |axis: usize, size: &Dim| {
        let span = Span::new(window, &weights[2..], axis)?;
        let count = span.window_count(size, window.padding, false)?;
        let fits = count
            .as_i64()
            .is_none_or(|count| count > 0 || count == 0 && size.as_i64() == Some(0));
        ensure!(
            fits,
            "a window of {} does not fit the padded input {x:?}",
            span.extent
        );
        Ok(count)
    };

    map_image(window.layout, &x, &weights[0], size).map(Some)
}

pub fn conv_transpose(
    site: &Site<'_>,
    window: &Window,
    groups: usize,
    output_padding: &[usize],
    output_shape: &[usize],
) -> Result {
    let dtype = site.common(0..3, Class::Float)?;
    let groups = attribute("`groups`", groups, 1)?;
    let Some((x, weights)) = conv_operands(site)? else {
        return Ok(tensor(dtype, None));
    };
    let inputs = unify(
        channels(window.layout, &x),
        &weights[0],
        "the channels of the input and the weights",
    )?;
    exact_div(&inputs, &groups, "the input channels and the groups")?;
    let outputs = mul(&weights[1], &groups)?;
    site.expect_shape(2, std::slice::from_ref(&outputs))?;
    let size = |axis: usize, size: &Dim| {
        let span = Span::new(window, &weights[2..], axis)?;
        let extra = entry("`output_padding`", output_padding, x.len() - 2, axis, 0)?;
        let last_start = mul(&(size - &1.into()), &span.stride)?;
        let covered = add(&add(&last_start, &span.extent)?, &extra)?;
        match window.padding {
            _ if !output_shape.is_empty() => {
                entry("`output_shape`", output_shape, x.len() - 2, axis, 0)
            }
            Padding::Explicit => Ok(&covered - &(&span.before + &span.after)),
            _ => mul(size, &span.stride),
        }
    };

    let shape = map_image(window.layout, &x, &outputs, size)?;
    Ok(tensor(dtype, Some(shape)))
}

fn pool_dtype(site: &Site<'_>, kind: PoolOp) -> Result<Option<DType>> {
    let class = match kind {
        PoolOp::Max => Class::Number,
        PoolOp::Average | PoolOp::AverageWithPadding => Class::Float,
    };
    site.expect(0, class)
}

pub fn pool(
    site: &Site<'_>,
    kind: PoolOp,
    kernel: &[usize],
    window: &Window,
    ceil_mode: bool,
) -> Result<Vec<Type>> {
    ensure!(
        kind == PoolOp::Max || site.outputs == 1,
        "only a maximum has indices"
    );
    let x = site
        .shape(0)
        .map_or_else(|| unknown_dims(kernel.len() + 2), <[Dim]>::to_vec);
    ensure!(
        !kernel.is_empty() && x.len() == kernel.len() + 2,
        "the kernel {kernel:?} does not suit the input {x:?}"
    );
    let kernel = kernel
        .iter()
        .map(|&size| attribute("`kernel`", size, 1))
        .collect::<Result<Vec<_>>>()?;
    let size = |axis: usize, size: &Dim| {
        Span::new(window, &kernel, axis)?.window_count(size, window.padding, ceil_mode)
    };

    let shape = map_image(window.layout, &x, channels(window.layout, &x), size)?;
    Ok(vec![
        tensor(pool_dtype(site, kind)?, Some(shape.clone())),
        Type::tensor(DType::I64, shape),
    ])
}

pub fn global_pool(site: &Site<'_>, layout: Layout) -> Result {
    let dtype = site.expect(0, Class::Number)?;
    let Some(x) = site.at_least(0, 2)? else {
        return Ok(tensor(dtype, None));
    };
    let shape = map_image(layout, x, channels(layout, x), |_, _| Ok(1.into()))?;
    Ok(tensor(dtype, Some(shape)))
}
