//! Convolution and pooling. Both work with channels last in memory, whatever the graph's layout is.

use std::sync::Arc;

use tenfold_ir::geometry::{self, WindowAxis, channels_last};
use tenfold_ir::{Op, PoolOp, Window};
use tenfold_kernels::{
    Affine, Axis, Depthwise, DepthwiseWeights, Encoding, Function, MatrixLayout, NarrowProduct,
    NarrowWeights, Operand, Pooling, PoolingKind, Product, Winograd, WinogradTile, WinogradWeights,
};
use tenfold_runtime::{StaticNode, Trace};
use tenfold_tensor::{DType, Shape, Tensor};

use super::expression::Expression;
use super::pending::Lines;
use super::quantized::{Candidate, filter_layout};
use super::weights::{Weights, float_bytes};
use super::{Builder, Result, Role, elementwise, movement};
use crate::kernel::Kernel;
use crate::view::{View, row_major};
use crate::weights::Packing;

/// With fewer channels, a run for each tap is too short. The image is padded in memory, so that a row of taps is one.
const FEW_CHANNELS: usize = 16;

/// The kernels' index arithmetic has room for windows up to this size.
const MAX_WINDOW: usize = 1 << 20;

pub fn role(node: &StaticNode, trace: &Trace) -> Option<Role> {
    match &node.op {
        Op::Conv { window, .. }
            if is_modest(window) && trace[node.input(1)?].constant.is_some() =>
        {
            Some(Role::Anchor(convolution))
        }
        Op::Pool { window, kernel, .. }
            if is_modest(window) && kernel.len() <= 2 && node.outputs.len() == 1 =>
        {
            // What a window of nothing but padding gives is left to the reference kernel.
            let axes = geometry::window_axes(
                window,
                &trace[node.input(0)?].shape,
                &trace[node.outputs[0]].shape,
                kernel,
            );
            let sees_input = |axis: &WindowAxis| {
                let last_start = ((axis.output - 1) * axis.stride) as isize - axis.before;
                axis.kernel <= MAX_WINDOW
                    && axis.dilation <= axis.input
                    && axis.before <= ((axis.kernel - 1) * axis.dilation) as isize
                    && last_start < axis.input as isize
            };
            axes.iter().all(sees_input).then_some(Role::Single(pool))
        }
        _ => None,
    }
}

pub fn is_modest(window: &Window) -> bool {
    window
        .strides
        .iter()
        .chain(&window.dilations)
        .chain(&window.pads)
        .all(|&size| size <= MAX_WINDOW)
}

/// The batch axis, then the windows, over an image with channels last.
pub fn kernel_axes(image: &View, windows: &[WindowAxis]) -> Vec<Axis> {
    let axis = |(window, &step): (&WindowAxis, &usize)| {
        let WindowAxis {
            input,
            output,
            kernel,
            stride,
            dilation,
            before,
            ..
        } = *window;
        Axis {
            input,
            step,
            output,
            kernel,
            stride,
            dilation,
            before: before.unsigned_abs(),
        }
    };
    [Axis::plain(image.shape[0], image.strides[0])]
        .into_iter()
        .chain(windows.iter().zip(&image.strides[1..]).map(axis))
        .collect()
}

/// Up to two windows as a height and a width.
fn as_plane(axes: &[Axis]) -> Option<[Axis; 3]> {
    match *axes {
        [batch, line] => Some([batch, Axis::plain(1, 0), line]),
        [batch, down, across] => Some([batch, down, across]),
        _ => None,
    }
}

/// An input as `[batch, spatial…, channels]`, with the channels next to each other.
pub fn image(builder: &mut Builder<'_>, input: &View, order: &[usize]) -> View {
    let image = input.permuted(order);
    if image.is_contiguous_along(image.rank() - 1) {
        image
    } else {
        builder.row_major(&image)
    }
}

/// The first operand, for a kernel that reads floats or quantized bytes, and how it is quantized.
fn floats_or_bytes(builder: &mut Builder<'_>, node: &StaticNode) -> (View, Option<Affine>) {
    match builder.stored_input(node, 0) {
        view @ View {
            encoding: Some(Encoding::Quantized(affine)),
            ..
        } => (view, Some(affine)),
        view => (builder.encoded(&view, None), None),
    }
}

fn convolution(
    builder: &mut Builder<'_>,
    node: &StaticNode,
    chain: &[&StaticNode],
) -> Result<View> {
    let Op::Conv { ref window, groups } = node.op else {
        unreachable!("the role is for convolutions")
    };
    let ((input, affine), constant, shape) = (
        floats_or_bytes(builder, node),
        builder.own_weights(node),
        builder.output_shape(node),
    );
    let weights = Weights::behind(constant, builder.cx)?;
    let (filters, channels, kernel) = (
        weights.view.shape[0],
        weights.view.shape[1],
        &weights.view.shape[2..],
    );
    let (order, taps) = (
        channels_last(window.layout, shape.len()),
        kernel.iter().product::<usize>(),
    );
    let mut windows = geometry::window_axes(window, &input.shape, shape, kernel);

    let mut epilogue = Expression::new(shape);
    let mut result = Operand::Source;
    if let Some(bias) = bias(builder, node) {
        let along_channels: Shape = (0..shape.len())
            .map(|axis| {
                if axis == order[shape.len() - 1] {
                    filters
                } else {
                    1
                }
            })
            .collect();
        let bias = builder.reshape(&bias, &along_channels);
        result = epilogue.apply(builder, Function::Add, result, &bias);
    }
    elementwise::append(
        builder,
        &mut epilogue,
        Some((node.outputs[0], result)),
        chain,
    )?;

    if channels == 1 && groups == filters && groups > 1 && windows.len() <= 2 {
        let image = image(builder, &input, &order);
        let axes = as_plane(&kernel_axes(&image, &windows)).expect("there are at most two windows");
        return depthwise(
            builder,
            (&image, affine),
            axes,
            weights.dense(constant, builder.cx)?,
            (epilogue, &order),
        );
    }

    let is_lightly_padded =
        |window: &WindowAxis| (window.before + window.after) as usize <= 2 * window.input;
    let is_few = channels * input.element_size < FEW_CHANNELS * size_of::<f32>();
    let image = if groups == 1 && is_few && taps > 1 && windows.iter().all(is_lightly_padded) {
        padded_image(builder, (&input.permuted(&order), affine), &mut windows)
    } else {
        image(builder, &input, &order)
    };
    if let Some((layout, tap_stride)) = filter_layout(&weights.view, groups) {
        let axes = kernel_axes(&image, &windows);
        let candidate = Candidate {
            name: "integer_conv",
            input: &image,
            axes: &axes,
            weights: &weights,
            layout,
            tap_stride,
        };
        epilogue = match candidate.emit(builder, epilogue, &order)? {
            Ok(result) => return Ok(result),
            Err(epilogue) => epilogue,
        };
    }
    let image = builder.encoded(&image, None);
    let image = builder.contiguous_along(&image, image.rank() - 1);
    on_floats(
        builder,
        &image,
        &kernel_axes(&image, &windows),
        (weights.dense(constant, builder.cx)?, groups),
        (epilogue, &order),
    )
}

/// The bias, with 0 for subnormal numbers. A filter that training has let decay would hand them to the next layer.
fn bias(builder: &mut Builder<'_>, node: &StaticNode) -> Option<View> {
    let floats = builder
        .known(node, 2)
        .filter(|bias| bias.dtype() == DType::F32)
        .map_or(&[][..], Tensor::bytes);
    let floats = floats
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| f32::from_ne_bytes(bytes));
    if !floats.clone().any(f32::is_subnormal) {
        return builder.optional_input(node, 2);
    }
    let flushed = floats.map(|bias| if bias.is_subnormal() { 0.0 } else { bias });
    Some(builder.constant(Tensor::vector(flushed.collect())))
}

fn depthwise(
    builder: &mut Builder<'_>,
    (image, affine): (&View, Option<Affine>),
    axes: [Axis; 3],
    weights: &Tensor,
    (epilogue, order): (Expression, &[usize]),
) -> Result<View> {
    let (channels, scale) = (
        weights.shape()[0],
        affine.map_or(1.0, |affine| affine.scale),
    );
    let taps = weights.len() / channels;
    let pack =
        || DepthwiseWeights::new(builder.cpu, &float_bytes(weights), [channels, taps], scale);
    let weights =
        builder
            .weights
            .get_or_pack(weights, Packing::Depthwise(scale.to_bits()), pack)?;
    let cpu = builder.cpu;
    let kernel = |epilogue, encoding| {
        Kernel::Depthwise(
            Depthwise::new(cpu, axes, weights, epilogue).with_encodings(affine, encoding),
        )
    };
    Ok(epilogue.emit_encoded_after(
        builder,
        ("depthwise", image, &axes),
        (order, channels),
        taps,
        kernel,
    ))
}

fn on_floats(
    builder: &mut Builder<'_>,
    image: &View,
    axes: &[Axis],
    (weights, groups): (&Tensor, usize),
    (epilogue, order): (Expression, &[usize]),
) -> Result<View> {
    let (filters, channels) = (weights.shape()[0], weights.shape()[1]);
    let depth = weights.len() / filters;
    if groups == 1 && NarrowProduct::suits(builder.cpu, axes, channels, filters) {
        let pack =
            || NarrowWeights::new(&float_bytes(weights), [filters, channels, depth / channels]);
        let weights = builder
            .weights
            .get_or_pack(weights, Packing::Narrow, pack)?;
        let kernel = |epilogue| Kernel::Narrow(NarrowProduct::new(axes, weights, epilogue));
        return Ok(epilogue.emit_after(
            builder,
            ("narrow_conv", image, axes),
            (order, filters),
            depth,
            kernel,
        ));
    }
    if let Some(axes) = as_plane(axes).filter(|_| groups == 1 && channels >= FEW_CHANNELS)
        && let Some(tile) = WinogradTile::best_for(builder.cpu, &axes, channels, filters)
    {
        let pack = || {
            WinogradWeights::new(
                builder.cpu,
                &float_bytes(weights),
                [filters, channels],
                tile,
            )
        };
        let stored = weights.clone();
        let source = Arc::new(move || float_bytes(&stored).into_owned());
        let weights = builder
            .weights
            .get_or_pack(weights, Packing::Winograd(tile), pack)?;
        let kernel = |epilogue| Kernel::Winograd(Winograd::new(axes, weights, source, epilogue));
        return Ok(epilogue.emit_after(
            builder,
            ("winograd", image, &axes),
            (order, filters),
            depth,
            kernel,
        ));
    }
    let layout = MatrixLayout {
        depth,
        columns: filters / groups,
        strides: [1, depth],
        taps: depth / channels,
        groups,
    };
    let weights = Weights::plain(weights).floats(builder, layout)?;
    let kernel = |epilogue| Kernel::Product(Product::new(axes, weights, epilogue));
    Ok(epilogue.emit_after(
        builder,
        (
            if layout.taps == 1 { "conv_1x1" } else { "conv" },
            image,
            axes,
        ),
        (order, filters),
        depth,
        kernel,
    ))
}

/// A row-major copy of an image with its padding, which the windows then lose.
fn padded_image(
    builder: &mut Builder<'_>,
    (image, affine): (&View, Option<Affine>),
    windows: &mut [WindowAxis],
) -> View {
    let mut pads = vec![[0, 0]; image.rank()];
    for (window, pads) in windows.iter_mut().zip(&mut pads[1..]) {
        *pads = [
            std::mem::take(&mut window.before),
            std::mem::take(&mut window.after),
        ]
        .map(isize::unsigned_abs);
        window.input += pads[0] + pads[1];
    }
    if pads.iter().all(|&pads| pads == [0, 0]) {
        return builder.row_major(image);
    }
    let zero = builder.constant(affine.map_or_else(
        || Tensor::scalar(0.0f32),
        |affine| Tensor::scalar(affine.zero_point),
    ));
    movement::surround(builder, image, &pads, &zero, &row_major(image.rank()))
}

fn pool(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::Pool {
        kind,
        ref kernel,
        ref window,
        ..
    } = node.op
    else {
        unreachable!("the role is for pools")
    };
    let shape = builder.output_shape(node);
    let order = channels_last(window.layout, shape.len());
    let (input, affine) = floats_or_bytes(builder, node);
    let windows = geometry::window_axes(window, &input.shape, shape, kernel);
    let image = image(builder, &input, &order);
    let after = |from_end: usize| {
        windows
            .iter()
            .rev()
            .nth(from_end)
            .map_or(0, |window| window.after.unsigned_abs())
    };
    let kind = match kind {
        PoolOp::Max => PoolingKind::Max,
        PoolOp::Average => PoolingKind::Average,
        _ => PoolingKind::AverageWithPadding([after(1), after(0)]),
    };
    let axes = as_plane(&kernel_axes(&image, &windows)).expect("there are at most two windows");
    let output = builder.floats(shape, &order);
    let kernel = Kernel::Pooling(Pooling {
        kind,
        axes,
        channels: image.shape[image.rank() - 1],
        input: affine,
    });
    let label = builder.emit("pool", kernel, &[&image], &output);
    label.work.flops =
        (output.len() as u64).saturating_mul((axes[1].kernel * axes[2].kernel) as u64);
    if let Some(window) = Axis::lines(&axes).map(|index| axes[index]) {
        let cycles = (output.len() / builder.cpu.lanes())
            .saturating_mul(2 * axes[1].kernel * axes[2].kernel + 4);
        builder.set_lines(Lines::new(
            window,
            [(&image, window.step)].into_iter(),
            &output,
            cycles,
        ));
    }
    Ok(output)
}
