//! Transposed convolution, as an ordinary one that computes every phase of the stride as its own channels.
//!
//! Output `q * stride + phase` sums the taps `t` with `t * dilation = d * stride + phase`, each over input `q - d`.

use tenfold_ir::Op;
use tenfold_ir::geometry::{self, WindowAxis, channels_last};
use tenfold_kernels::{Cpu, Function, MatrixLayout, Operand, PackedMatrix, Product};
use tenfold_runtime::{StaticId, StaticNode, Trace};
use tenfold_tensor::{Shape, Tensor};

use super::convolution::{image, is_modest, kernel_axes};
use super::expression::Expression;
use super::{Builder, Result, Role, elementwise};
use crate::kernel::Kernel;
use crate::view::{Order, View, row_major};
use crate::weights::Packing;

fn windows(
    node: &StaticNode,
    shape_of: impl Fn(usize) -> Shape,
    output: &[usize],
) -> Option<Vec<WindowAxis>> {
    let Op::ConvTranspose {
        window,
        output_padding,
        output_shape,
        ..
    } = &node.op
    else {
        return None;
    };
    let sizes = (&shape_of(0)[..], output);
    is_modest(window).then(|| {
        geometry::transposed_window_axes(
            window,
            output_padding,
            !output_shape.is_empty(),
            sizes,
            &shape_of(1)[2..],
        )
    })
}

/// The taps of the ordinary convolution along one axis.
fn phase_taps(window: &WindowAxis) -> usize {
    (window.kernel - 1) * window.dilation / window.stride + 1
}

pub fn role(node: &StaticNode, trace: &Trace) -> Option<Role> {
    let operands = [node.input(0)?, node.input(1)?];
    let windows = windows(
        node,
        |index| trace[operands[index]].shape.clone(),
        &trace[node.outputs[0]].shape,
    )?;
    // Phases that no tap reaches are filled with zeros, so there must not be many.
    let is_dense = windows
        .iter()
        .all(|window| window.stride * phase_taps(window) <= 4 * window.kernel);
    (is_dense && windows.len() <= 3 && trace[operands[1]].constant.is_some())
        .then_some(Role::Anchor(lower))
}

fn lower(builder: &mut Builder<'_>, node: &StaticNode, chain: &[&StaticNode]) -> Result<View> {
    // The phases are not yet in their places when the epilogue runs, so it can read no other array.
    let is_own_or_scalar = |id: &StaticId| {
        [node].iter().chain(chain).any(|own| own.outputs[0] == *id)
            || builder
                .value(*id)
                .tensor()
                .is_some_and(|tensor| tensor.len() == 1)
    };
    if chain
        .iter()
        .flat_map(|node| node.inputs.iter().flatten())
        .all(is_own_or_scalar)
    {
        return by_phases(builder, node, chain);
    }
    let result = by_phases(builder, node, &[])?;
    builder.bind(node.outputs[0], result);
    elementwise::lower(builder, chain)
}

fn by_phases(builder: &mut Builder<'_>, node: &StaticNode, chain: &[&StaticNode]) -> Result<View> {
    let Op::ConvTranspose {
        ref window, groups, ..
    } = node.op
    else {
        unreachable!("the role is for transposed convolutions")
    };
    let (weights, shape) = (
        builder.own_weights(node).tensor(builder.cx)?,
        builder.output_shape(node),
    );
    let shapes = [builder.stored_input(node, 0).shape, weights.shape().into()];
    let windows =
        windows(node, |index| shapes[index].clone(), shape).expect("the role checked the window");
    let (order, rank, filters) = (
        channels_last(window.layout, shape.len()),
        windows.len(),
        weights.shape()[1],
    );
    let packing = Packing::Phases(
        groups,
        windows
            .iter()
            .map(|window| [window.stride, window.dilation])
            .collect(),
    );
    let packed = builder.weights.get_or_pack(weights, packing, || {
        pack_phases(builder.cpu, weights, groups, &windows)
    })?;

    // Whole strides of what is cut from the start need not be computed.
    let skipped = |window: &WindowAxis| {
        (window.before.unsigned_abs() / window.stride).min(phase_taps(window) - 1)
    };
    let ordinary = |window: &WindowAxis| WindowAxis {
        output: (window.before.unsigned_abs() + window.output).div_ceil(window.stride)
            - skipped(window),
        kernel: phase_taps(window),
        stride: 1,
        dilation: 1,
        before: (phase_taps(window) - 1 - skipped(window)) as isize,
        ..*window
    };
    let ordinary: Vec<_> = windows.iter().map(ordinary).collect();
    let input = builder.input(node, 0);
    let image = image(builder, &input, &order);

    // The result is [batch, positions…, groups, phases…, filters].
    let (positions, phases) = (
        ordinary.iter().map(|window| window.output),
        windows.iter().map(|window| window.stride),
    );
    let columns: Shape = [groups]
        .into_iter()
        .chain(phases)
        .chain([filters])
        .collect();
    let mut epilogue = Expression::new(
        &[shape[0]]
            .into_iter()
            .chain(positions)
            .chain(columns.iter().copied())
            .collect::<Shape>(),
    );
    let mut sums = Operand::Source;
    if let Some(bias) = builder.optional_input(node, 2) {
        let one_phase: Shape = [groups]
            .into_iter()
            .chain(std::iter::repeat_n(1, rank))
            .chain([filters])
            .collect();
        let bias = builder.reshape(&bias, &one_phase).broadcast(&columns);
        let bias = builder.row_major(&bias);
        sums = epilogue.apply(builder, Function::Add, sums, &bias);
    }
    elementwise::append(builder, &mut epilogue, Some((node.outputs[0], sums)), chain)?;
    let depth = ordinary
        .iter()
        .map(|window| window.kernel)
        .product::<usize>()
        * weights.shape()[0]
        / groups;
    let axes = kernel_axes(&image, &ordinary);
    let kernel = |epilogue| Kernel::Product(Product::new(&axes, packed, epilogue));
    let layout = (&row_major(2 * rank + 3)[..], columns.iter().product());
    let result = epilogue.emit_after(
        builder,
        ("conv_transpose", &image, &axes),
        layout,
        depth,
        kernel,
    );

    let interleaved: Order = [0]
        .into_iter()
        .chain((1..=rank).flat_map(|axis| [axis, rank + 1 + axis]))
        .chain([rank + 1, 2 * rank + 2])
        .collect();
    let sizes = ordinary
        .iter()
        .zip(&windows)
        .map(|(ordinary, window)| ordinary.output * window.stride);
    let whole: Shape = [shape[0]]
        .into_iter()
        .chain(sizes)
        .chain([groups * filters])
        .collect();
    let cropped = (1..).zip(&windows).fold(
        builder.reshape(&result.permuted(&interleaved), &whole),
        |view, (axis, window)| {
            view.sliced(
                axis,
                window.before.unsigned_abs() - skipped(window) * window.stride,
                window.output,
                1,
            )
        },
    );
    let mut inverse = row_major(order.len());
    inverse.sort_by_key(|&position| order[position]);
    Ok(cropped.permuted(&inverse))
}

/// Rearranges `[inputs, filters, taps…]` to a matrix for each group, of `[taps…, inputs]` by `[phases…, filters]`.
fn pack_phases(
    cpu: &Cpu,
    weights: &Tensor,
    groups: usize,
    windows: &[WindowAxis],
) -> Option<PackedMatrix> {
    let (channels, filters) = (weights.shape()[0] / groups, weights.shape()[1]);
    // For each of the source's taps, the ordinary tap and the phase that it becomes.
    let places = windows.iter().fold(vec![(0, 0)], |places, window| {
        let place = |(tap, phase): (usize, usize), reach: usize| {
            (
                (tap + 1) * phase_taps(window) - 1 - reach / window.stride,
                phase * window.stride + reach % window.stride,
            )
        };
        places
            .into_iter()
            .flat_map(|outer| {
                (0..window.kernel).map(move |tap| place(outer, tap * window.dilation))
            })
            .collect()
    });
    let depth = windows.iter().map(phase_taps).product::<usize>() * channels;
    let columns = windows
        .iter()
        .map(|window| window.stride)
        .product::<usize>()
        * filters;
    let mut matrix = Vec::new();
    matrix.try_reserve_exact(depth * groups * columns).ok()?;
    matrix.resize(depth * groups * columns, [0u8; 4]);
    for (index, taps) in super::weights::float_bytes(weights)
        .as_chunks()
        .0
        .chunks_exact(places.len())
        .enumerate()
    {
        let (input, filter) = (index / filters, index % filters);
        let (group, channel) = (input / channels, input % channels);
        for (&weight, (tap, phase)) in taps.iter().zip(&places) {
            matrix[((tap * channels + channel) * groups + group) * columns
                + phase * filters
                + filter] = weight;
        }
    }
    PackedMatrix::new(
        cpu,
        matrix.as_flattened(),
        MatrixLayout {
            depth,
            columns,
            strides: [groups * columns, 1],
            taps: 1,
            groups,
        },
    )
}
