//! Rules of convolution, pooling and resizing.

use tenfold_tensor::DType;

use super::site::tensor;
use super::sizes::{add, attribute, ceil_div, distinct_axes, exact_div, mul, unify, unknown_dims};
use super::{Result, Site, ensure};
use crate::geometry::spatial;
use crate::op::Class;
use crate::{AspectRatio, Coordinates, Dim, Layout, Padding, PoolOp, Type, Window};

pub fn channels(layout: Layout, shape: &[Dim]) -> &Dim {
    &shape[if layout == Layout::ChannelsFirst {
        1
    } else {
        shape.len() - 1
    }]
}

pub fn image(layout: Layout, batch: &Dim, channels: Dim, spatial: Vec<Dim>) -> Vec<Dim> {
    let mut shape = Vec::with_capacity(spatial.len() + 2);
    shape.push(batch.clone());
    shape.extend(spatial);
    shape.insert(
        if layout == Layout::ChannelsFirst {
            1
        } else {
            shape.len()
        },
        channels,
    );
    shape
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
    let size = |(axis, size): (usize, &Dim)| {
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
    let sizes = spatial(window.layout, &x)
        .iter()
        .enumerate()
        .map(size)
        .collect::<Result<_>>()?;
    Ok(Some(image(window.layout, &x[0], weights[0].clone(), sizes)))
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
    let size = |(axis, size): (usize, &Dim)| {
        let span = Span::new(window, &weights[2..], axis)?;
        let extra = entry("`output_padding`", output_padding, x.len() - 2, axis, 0)?;
        let covered = add(
            &add(&mul(&(size - &1.into()), &span.stride)?, &span.extent)?,
            &extra,
        )?;
        match window.padding {
            _ if !output_shape.is_empty() => {
                entry("`output_shape`", output_shape, x.len() - 2, axis, 0)
            }
            Padding::Explicit => Ok(&covered - &(&span.before + &span.after)),
            _ => mul(size, &span.stride),
        }
    };
    let sizes = spatial(window.layout, &x)
        .iter()
        .enumerate()
        .map(size)
        .collect::<Result<_>>()?;
    Ok(tensor(
        dtype,
        Some(image(window.layout, &x[0], outputs, sizes)),
    ))
}

fn pool_dtype(site: &Site<'_>, kind: PoolOp) -> Result<Option<DType>> {
    site.expect(
        0,
        if kind == PoolOp::Max {
            Class::Number
        } else {
            Class::Float
        },
    )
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
    let size = |(axis, size)| {
        Span::new(window, &kernel, axis)?.window_count(size, window.padding, ceil_mode)
    };
    let sizes = spatial(window.layout, &x)
        .iter()
        .enumerate()
        .map(size)
        .collect::<Result<_>>()?;
    let shape = image(
        window.layout,
        &x[0],
        channels(window.layout, &x).clone(),
        sizes,
    );
    Ok(vec![
        tensor(pool_dtype(site, kind)?, Some(shape.clone())),
        Type::tensor(DType::I64, shape),
    ])
}

pub fn global_pool(site: &Site<'_>, layout: Layout) -> Result {
    let pooled = |x: &[Dim]| {
        image(
            layout,
            &x[0],
            channels(layout, x).clone(),
            vec![1.into(); x.len() - 2],
        )
    };
    Ok(tensor(
        site.expect(0, Class::Number)?,
        site.at_least(0, 2)?.map(pooled),
    ))
}

pub fn resize(
    site: &Site<'_>,
    axes: Option<&[i64]>,
    aspect_ratio: AspectRatio,
    coordinates: Coordinates,
) -> Result {
    site.expect(1, Class::Float)?;
    site.expect(2, Class::Float)?;
    let is_given = |index| site.has(index) && site.count(index) != Some(0);
    let is_ambiguous = is_given(2) && is_given(3);
    let is_open = is_ambiguous && (site.count(2).is_none() || site.count(3).is_none());
    ensure!(
        is_given(2) != is_given(3) || is_open,
        "exactly one of `scales` and `sizes` must be given"
    );
    let sizes = site.list(3)?.filter(|_| is_given(3));
    let Some(x) = site.shape(0) else {
        return Ok(site.like(0, None));
    };
    let axes = axes.map_or_else(
        || Ok((0..x.len()).collect()),
        |axes| distinct_axes(axes, x.len()),
    )?;
    if !is_open {
        site.expect_shape(if is_given(2) { 2 } else { 3 }, &[axes.len().into()])?;
    }
    if coordinates == Coordinates::TfCropAndResize && is_given(1) {
        site.expect_shape(1, &[(2 * axes.len()).into()])?;
    }

    let old: Vec<Dim> = axes.iter().map(|&axis| x[axis].clone()).collect();
    let scales = site
        .constant(2)
        .filter(|_| is_given(2))
        .and_then(|scales| scales.to_f64s().ok());
    let new = match (scales, sizes) {
        (Some(scales), _) => old
            .iter()
            .zip(scales)
            .map(|(size, scale)| scaled(size, scale))
            .collect::<Result<_>>()?,
        (_, Some(sizes)) if aspect_ratio == AspectRatio::Stretch => sizes.into_owned(),
        (_, Some(sizes)) => {
            fitted(&old, &sizes, aspect_ratio).unwrap_or_else(|| unknown_dims(old.len()))
        }
        _ => unknown_dims(old.len()),
    };
    let mut shape = x.to_vec();
    for (&axis, size) in axes.iter().zip(new) {
        let is_invented = x[axis].as_i64() == Some(0) && size.provably_differs(&0.into());
        ensure!(!is_invented, "an empty axis cannot be resized to {size}");
        shape[axis] = size;
    }
    Ok(site.like(0, Some(shape)))
}

/// The product is rounded to `f32` first, as in ONNX's own shape rule: 10 times 0.7 is 7.
fn scaled(size: &Dim, scale: f64) -> Result<Dim> {
    ensure!(
        scale > 0.0 && scale <= f64::from(i32::MAX),
        "a scale of {scale} is out of range"
    );
    let inverse = scale.recip();
    Ok(match size.as_i64() {
        _ if scale.fract() == 0.0 => mul(size, &(scale as i64).into())?,
        _ if inverse.fract() == 0.0 && (inverse as u64).is_power_of_two() => {
            size.floor_div(&(inverse as i64).into())
        }
        Some(size) => ((size as f32 * scale as f32) as i64).into(),
        None => Dim::UNKNOWN,
    })
}

fn fitted(old: &[Dim], limits: &[Dim], aspect_ratio: AspectRatio) -> Option<Vec<Dim>> {
    let floats = |dims: &[Dim]| {
        dims.iter()
            .map(|dim| Some(dim.as_i64()? as f64))
            .collect::<Option<Vec<_>>>()
    };
    let old = floats(old)?;
    let limits = floats(limits)?;
    let ratios = limits.iter().zip(&old).map(|(limit, size)| limit / size);
    let scale = ratios.reduce(if aspect_ratio == AspectRatio::NotLarger {
        f64::min
    } else {
        f64::max
    })?;
    Some(
        old.iter()
            .map(|size| ((scale * size).round() as i64).into())
            .collect(),
    )
}
