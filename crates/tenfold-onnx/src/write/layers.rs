//! Dense, windowed, normalizing, recurrent and quantizing layers.

use tenfold_ir::geometry::{axis_index, spatial};
use tenfold_ir::{
    AspectRatio, Cell, Coordinates, DType, Dim, Interpolation, Layout, Op, Padding, PoolOp,
    Rounding, Tensor, Window,
};

use super::Result;
use super::attributes::{Attributes, none, with};
use super::operators::word;
use super::site::Site;
use crate::error::inexpressible;
use crate::names;

pub fn write(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
    match *op {
        Op::Gemm {
            alpha,
            beta,
            transpose_a,
            transpose_b,
        } => {
            let attributes = none().unless("alpha", alpha, 1.0).unless("beta", beta, 1.0);
            let attributes = attributes.unless("transA", transpose_a, false).unless(
                "transB",
                transpose_b,
                false,
            );
            let c = if site.opset < 11 && !site.has(2) {
                site.filled(0.0, &[1])?
            } else {
                site.input(2)
            };
            let (a, b) = (site.input(0), site.input(1));
            site.emit("Gemm", &[&a, &b, &c], attributes)
        }
        Op::Conv { ref window, groups } => {
            site.image(window.layout, "Conv", conv(site, window, groups))
        }
        Op::ConvInteger { ref window, groups } => {
            site.image(window.layout, "ConvInteger", conv(site, window, groups))
        }
        Op::ConvTranspose {
            ref window,
            groups,
            ref output_padding,
            ref output_shape,
        } => {
            let attributes =
                conv(site, window, groups).unless("output_padding", &output_padding[..], &[]);
            site.image(
                window.layout,
                "ConvTranspose",
                attributes.unless("output_shape", &output_shape[..], &[]),
            )
        }
        Op::Pool {
            kind,
            ref kernel,
            ref window,
            ceil_mode,
            column_major_indices,
        } => {
            let (operator, dilates_since) = if kind == PoolOp::Max {
                ("MaxPool", 10)
            } else {
                ("AveragePool", 19)
            };
            let attributes = sliding(window, dilates_since)
                .with("kernel_shape", &kernel[..])
                .since(10, "ceil_mode", ceil_mode, false)
                .since(8, "storage_order", column_major_indices, false)
                .unless(
                    "count_include_pad",
                    kind == PoolOp::AverageWithPadding,
                    false,
                );
            site.image(window.layout, operator, attributes)
        }
        Op::GlobalPool { kind, layout } => site.image(
            layout,
            if kind == PoolOp::Max {
                "GlobalMaxPool"
            } else {
                "GlobalAveragePool"
            },
            none(),
        ),
        Op::DepthToSpace {
            block,
            order,
            layout,
        }
        | Op::SpaceToDepth {
            block,
            order,
            layout,
        } => {
            let is_to_space = matches!(op, Op::DepthToSpace { .. });
            let (operator, since) = if is_to_space {
                ("DepthToSpace", 11)
            } else {
                ("SpaceToDepth", 28)
            };
            let attributes = with("blocksize", block).since(
                since,
                "mode",
                word(names::BLOCK_ORDERS, order)?,
                "DCR",
            );
            site.image(layout, operator, attributes)
        }
        Op::Resize { coordinates, .. } if coordinates.is_stepped() => {
            super::stepped::resize(site, op)
        }
        Op::Resize { .. } => resize(site, op),
        Op::NonMaxSuppression {
            suppress_equal: false,
        } => super::suppression::write(site),
        Op::BatchNorm { epsilon, layout } => {
            site.image(layout, "BatchNormalization", with("epsilon", epsilon))
        }
        Op::GroupNorm {
            groups,
            epsilon,
            layout,
        } => group_norm(site, groups, epsilon, layout),
        Op::Softmax { axis, log } => {
            softmax(site, axis, if log { "LogSoftmax" } else { "Softmax" })
        }
        Op::Recurrent {
            cell,
            direction,
            clip,
        } => {
            let hidden = site.ty(2).shape().and_then(|shape| shape.last()?.as_i64());
            if hidden.is_none()
                && !["GRU", "LSTM", "RNN"]
                    .iter()
                    .any(|name| site.writer.source.has_operator(name))
            {
                inexpressible!("ONNX Runtime needs its hidden size to be known");
            }
            let attributes =
                with("direction", word(names::DIRECTIONS, direction)?).maybe("hidden_size", hidden);
            let resets_late = cell == Cell::GruLinearBeforeReset;
            let attributes =
                attributes
                    .maybe("clip", clip)
                    .unless("linear_before_reset", resets_late, false);
            let operator = match cell {
                Cell::Simple => "RNN",
                Cell::Lstm => "LSTM",
                _ => "GRU",
            };
            site.same(operator, attributes)
        }
        Op::Quantize {
            to,
            axis,
            block_size,
        } => {
            let stated = if site.has(2) { DType::U8 } else { to };
            site.same(
                "QuantizeLinear",
                blocks(site, axis, block_size).since(21, "output_dtype", stated, DType::U8),
            )
        }
        Op::Dequantize {
            to,
            axis,
            block_size: 0,
        } if site.ty(0).dtype() == Some(DType::I64) && scales_last_axis(site, axis) => {
            spelled_out_dequantize(site, to)
        }
        Op::Dequantize {
            to,
            axis,
            block_size,
        } => {
            let implied = site.ty(1).dtype().unwrap_or(to);
            site.same(
                "DequantizeLinear",
                blocks(site, axis, block_size).since(23, "output_dtype", to, implied),
            )
        }
        _ => inexpressible!("ONNX has no such operator"),
    }
}

/// Whether broadcasting brings each scale to its elements.
fn scales_last_axis(site: &Site<'_, '_>, axis: i64) -> bool {
    let is_last = |rank| axis_index(axis, rank).is_some_and(|axis| axis + 1 == rank);
    site.ty(1).rank() == Some(0) || site.ty(0).rank().is_some_and(is_last)
}

/// For the 64-bit bias of a layer with 16-bit activations.
fn spelled_out_dequantize(site: &mut Site<'_, '_>, to: DType) -> Result<String> {
    let [mut x, mut scale, zero_point] = [0, 1, 2].map(|index| site.input(index));
    if site.has(2) {
        x = site.plain("Sub", &[&x, &zero_point])?;
    }
    if site.ty(1).dtype() != Some(to) {
        scale = site.emit("Cast", &[&scale], with("to", to))?;
    }
    let real = site.emit("Cast", &[&x], with("to", to))?;
    site.plain("Mul", &[&real, &scale])
}

fn blocks(site: &Site<'_, '_>, axis: i64, block_size: usize) -> Attributes {
    let has_axis = site.ty(1).rank() != Some(0);
    none()
        .since(13, "axis", if has_axis { axis } else { 1 }, 1)
        .since(21, "block_size", block_size, 0)
}

fn sliding(window: &Window, dilates_since: i64) -> Attributes {
    let dilations = if window.dilations.iter().all(|&dilation| dilation == 1) {
        &[]
    } else {
        &window.dilations[..]
    };
    let attributes = none().unless("strides", &window.strides[..], &[]).since(
        dilates_since,
        "dilations",
        dilations,
        &[],
    );
    match window.padding {
        Padding::SameUpper => attributes.with("auto_pad", "SAME_UPPER"),
        Padding::SameLower => attributes.with("auto_pad", "SAME_LOWER"),
        _ => attributes.unless("pads", &window.pads[..], &[]),
    }
}

/// Many engines expect the kernel's shape, though the weights imply it.
fn conv(site: &Site<'_, '_>, window: &Window, groups: usize) -> Attributes {
    let kernel = site
        .ty(1)
        .shape()
        .map(|weights| spatial(Layout::ChannelsFirst, weights));
    let kernel =
        kernel.and_then(|kernel| kernel.iter().map(Dim::as_i64).collect::<Option<Vec<_>>>());
    let explicit = kernel
        .as_deref()
        .and_then(|kernel| with_explicit_padding(site, window, kernel));
    sliding(explicit.as_ref().unwrap_or(window), 0)
        .with("group", groups)
        .maybe("kernel_shape", kernel.as_deref())
}

/// ONNX Runtime derives no padding for a dilated convolution. It depends on the input's size only with strides.
fn with_explicit_padding(site: &Site<'_, '_>, window: &Window, kernel: &[i64]) -> Option<Window> {
    let is_dilated = window.dilations.iter().any(|&dilation| dilation > 1);
    if !is_dilated
        || window.padding != Padding::SameUpper
        || !matches!(site.node.op(), Op::Conv { .. })
    {
        return None;
    }
    let sizes = spatial(window.layout, site.ty(0).shape()?);
    let total = |axis: usize| {
        let stride = window.strides.get(axis).copied().unwrap_or(1);
        let extent = usize::try_from(kernel[axis] - 1)
            .ok()?
            .checked_mul(*window.dilations.get(axis)?)?;
        let spare = if stride == 1 {
            0
        } else {
            sizes.get(axis)?.as_usize()?.checked_sub(1)? % stride
        };
        Some(extent.saturating_sub(spare))
    };
    let totals = (0..kernel.len()).map(total).collect::<Option<Vec<_>>>()?;
    let pads = totals
        .iter()
        .map(|total| total / 2)
        .chain(totals.iter().map(|total| total.div_ceil(2)))
        .collect();
    Some(Window {
        padding: Padding::Explicit,
        pads,
        ..window.clone()
    })
}

pub fn resize(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
    let &Op::Resize {
        interpolation,
        coordinates,
        rounding,
        ref axes,
        aspect_ratio,
        antialias,
        cubic_coefficient,
        exclude_outside,
        extrapolation,
    } = op
    else {
        inexpressible!("it is not a resize");
    };
    let attributes = with("mode", interpolation.name())
        .since(18, "axes", axes.as_deref().unwrap_or_default(), &[])
        .since(18, "antialias", antialias, false)
        .since(
            18,
            "keep_aspect_ratio_policy",
            aspect_ratio.name(),
            AspectRatio::Stretch.name(),
        );
    if site.opset < 11 {
        // The old operator rounds a position down only where an axis grows.
        let shrinks = site
            .known_floats(2)
            .is_ok_and(|scales| scales.iter().flatten().any(|&scale| scale < 1.0));
        let is_nearest =
            interpolation == Interpolation::Nearest && rounding == Rounding::Floor && !shrinks;
        let is_old = coordinates == Coordinates::Asymmetric
            && (is_nearest || interpolation == Interpolation::Linear);
        site.writer.needs(
            if is_old && site.has(2) { 0 } else { 11 },
            "this kind of resizing",
        )?;
        if site.opset < 9 {
            let scales = site.known_floats(2)?;
            return site.first(1, "Upsample", attributes.maybe("scales", scales.as_deref()));
        }
        let (x, scales) = (site.input(0), site.input(2));
        return site.emit(
            if site.opset < 10 {
                "Upsample"
            } else {
                "Resize"
            },
            &[&x, &scales],
            attributes,
        );
    }
    let attributes = attributes
        .unless(
            "coordinate_transformation_mode",
            coordinates.name(),
            "half_pixel",
        )
        .unless("nearest_mode", rounding.name(), "round_prefer_floor")
        .unless("cubic_coeff_a", cubic_coefficient, -0.75)
        .unless("exclude_outside", exclude_outside, false)
        .unless("extrapolation_value", extrapolation, 0.0);
    // Before operator set 13, an empty tensor stands for an absent region or absent scales.
    let [x, region, scales, sizes] = [0, 1, 2, 3].map(|index| match site.input(index) {
        name if name.is_empty() && site.opset < 13 && index < 3 => {
            site.writer.constant(&Tensor::vector::<f32>(vec![]))
        }
        name => name,
    });
    site.emit("Resize", &[&x, &region, &scales, &sizes], attributes)
}

/// Before operator set 13 it takes all axes from its own on, so that one must be the last.
fn softmax(site: &mut Site<'_, '_>, axis: i64, operator: &str) -> Result<String> {
    if site.opset >= 13 || axis == -1 {
        return site.same(operator, with("axis", site.axis(axis, 0)));
    }
    let rank = site.shape()?.len();
    let Some(axis) = axis_index(axis, rank) else {
        inexpressible!("its axis is out of range")
    };
    if axis == rank - 1 {
        return site.same(operator, with("axis", axis));
    }
    let mut perm: Vec<usize> = (0..rank).collect();
    perm.swap(axis, rank - 1);
    let x = site.input(0);
    let x = site.transpose(&x, &perm)?;
    let y = site.emit(operator, &[&x], with("axis", rank - 1))?;
    site.transpose(&y, &perm)
}

fn group_norm(
    site: &mut Site<'_, '_>,
    groups: Option<usize>,
    epsilon: f32,
    layout: Layout,
) -> Result<String> {
    let attributes = with("epsilon", epsilon);
    let Some(groups) = groups else {
        return site.image(layout, "InstanceNormalization", attributes);
    };
    if site.opset >= 21 {
        return site.image(
            layout,
            "GroupNormalization",
            attributes.with("num_groups", groups),
        );
    }
    let per_channel = [vec![-1], vec![1; site.shape()?.len().saturating_sub(2)]].concat();
    site.channels_first(layout, |site, x| {
        let (grouped, shape) = (
            site.writer.integers(&[0, groups as i64, -1]),
            site.plain("Shape", &[x])?,
        );
        let (ones, zeros) = (site.filled(1.0, &[groups])?, site.filled(0.0, &[groups])?);
        let grouped = site.plain("Reshape", &[x, &grouped])?;
        let normalized = site.emit(
            "InstanceNormalization",
            &[&grouped, &ones, &zeros],
            attributes,
        )?;
        let mut y = site.plain("Reshape", &[&normalized, &shape])?;
        for (index, operator) in [(1, "Mul"), (2, "Add")] {
            let parameter = match site.constant(index) {
                Some(tensor) => site.single(
                    index,
                    &[vec![tensor.len()], vec![1; per_channel.len() - 1]].concat(),
                ),
                None => {
                    let (parameter, shape) =
                        (site.input(index), site.writer.integers(&per_channel));
                    site.plain("Reshape", &[&parameter, &shape])?
                }
            };
            y = site.plain(operator, &[&y, &parameter])?;
        }
        Ok(y)
    })
}
