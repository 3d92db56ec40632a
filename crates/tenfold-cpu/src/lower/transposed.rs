//! Transposed convolution, as an ordinary one that computes every phase of the stride as its own channels.
//!
//! Output `q * stride + phase` sums the taps `t` with `t * dilation = d * stride + phase`, each over input `q - d`.

use tenfold_ir::Op;
use tenfold_ir::geometry::inverse;
use tenfold_kernels::{Cpu, MatrixLayout, PackedMatrix};
use tenfold_lower::operators::padding::Margins;
use tenfold_lower::operators::windows::{Taps, WindowAxis, Windows};
use tenfold_lower::{Expression, Function, Node, Operand, Order, Result, View, row_major};
use tenfold_runtime::{Size, Sizes};
use tenfold_tensor::Tensor;

use super::sums::Input;
use super::target::{Builder, Role, Tail};
use crate::method::SumWeights;
use crate::weights::{Packing, float_bytes};

/// Phases that no tap reaches are filled with zeros, which may multiply the work by this much.
const MAX_WASTE: usize = 4;
const MAX_SPATIAL_AXES: usize = 3;

/// The taps of the ordinary convolution along one axis.
fn phase_taps(taps: Taps) -> usize {
    (taps.kernel - 1) * taps.dilation / taps.stride + 1
}

pub fn role(node: Node<'_>) -> Option<Role> {
    (matches!(node.op(), Op::ConvTranspose { .. }) && node.input(1).is_constant()).then_some(())?;
    let axes = Windows::of(node)?.axes;
    let is_dense = |axis: &WindowAxis| {
        axis.taps.stride * phase_taps(axis.taps) <= MAX_WASTE * axis.taps.kernel
    };
    (axes.len() <= MAX_SPATIAL_AXES && axes.iter().all(is_dense)).then_some(Role::Anchor(lower))
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    // The phases are not yet in their places when the epilogue runs, so it can read no other array.
    if tail.reads_arrays() {
        let result = by_phases(builder, node, Tail::none())?;
        return tail.emit_on(builder, result);
    }
    by_phases(builder, node, tail)
}

/// Whole strides of what is cut from the start need not be computed.
fn skipped(axis: &WindowAxis) -> Size {
    (axis.margins.before / axis.taps.stride).at_most(phase_taps(axis.taps) - 1)
}

fn ordinary(axis: &WindowAxis) -> WindowAxis {
    let kernel = phase_taps(axis.taps);
    WindowAxis {
        input: axis.input,
        output: (axis.margins.before + axis.output).div_ceil(axis.taps.stride) - skipped(axis),
        taps: Taps {
            kernel,
            stride: 1,
            dilation: 1,
        },
        margins: Margins {
            before: Size::new(kernel - 1) - skipped(axis),
            ..Margins::NONE
        },
    }
}

fn by_phases(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let Op::ConvTranspose { groups, .. } = *node.op() else {
        unreachable!("the role is for transposed convolutions")
    };
    let windows = Windows::of_taken(node);
    let weights = builder.weight(node.input(1))?;
    let taps = Vec::from_iter(windows.axes.iter().map(|axis| axis.taps));
    let pack = |cpu: &Cpu| pack_phases(cpu, weights, groups, &taps);
    let packed =
        builder
            .target
            .packer
            .packed(weights, Packing::Phases(groups, taps.clone()), pack)?;
    let image = builder.input(node, 0)?.permuted(&windows.order);
    let input = Input::image(
        builder,
        &image,
        &Vec::from_iter(windows.axes.iter().map(ordinary)),
    );

    // The sums are [batch, positions…, groups, phases…, filters].
    let filters = weights.shape()[1];
    let phases = taps.iter().map(|taps| taps.stride);
    let columns: Sizes = [groups]
        .into_iter()
        .chain(phases)
        .chain([filters])
        .map(Size::new)
        .collect();
    let positions = input.windows.iter().map(|axis| axis.output);
    let shape: Sizes = [node.shape()[0]]
        .into_iter()
        .chain(positions)
        .chain(columns.iter().copied())
        .collect();
    let mut epilogue = Expression::new(&shape);
    if let Some(bias) = builder.optional_input(node, 2)? {
        let one_phase = [&[groups][..], &vec![1; taps.len()], &[filters]].concat();
        let bias = builder
            .reshape(&bias, &Size::all(&one_phase))
            .broadcast(&columns);
        let bias = builder.row_major(&bias);
        epilogue.apply(builder, Function::ADD, Operand::Source, &bias);
    }
    epilogue.append(builder, tail)?;
    let task = input.task(
        "conv_transpose",
        phase_layout(weights, groups, &taps),
        SumWeights::Packed(packed),
    );
    let sums = epilogue.emit_after(builder, task, &row_major(shape.len()));
    Ok(interleave(builder, &sums, &windows))
}

/// Puts each phase between the others, and cuts off the margins.
fn interleave(builder: &mut Builder<'_>, sums: &View, windows: &Windows) -> View {
    let spatial = windows.axes.len();
    let groups = spatial + 1;
    let filters = sums.rank() - 1;
    let positions_and_phases = (1..=spatial).flat_map(|axis| [axis, groups + axis]);
    let interleaved: Order = [0]
        .into_iter()
        .chain(positions_and_phases)
        .chain([groups, filters])
        .collect();
    let sizes = (1..=spatial).map(|axis| sums.shape[axis] * sums.shape[groups + axis]);
    let whole: Sizes = [sums.shape[0]]
        .into_iter()
        .chain(sizes)
        .chain([sums.shape[groups] * sums.shape[filters]])
        .collect();

    let mut image = builder.reshape(&sums.permuted(&interleaved), &whole);
    for (index, axis) in (1..).zip(&windows.axes) {
        image = image.sliced(
            index,
            axis.margins.before - skipped(axis) * axis.taps.stride,
            axis.output,
        );
    }
    image.permuted(&inverse(&windows.order))
}

/// A matrix for each group, of `[taps…, inputs]` by `[phases…, filters]`.
fn phase_layout(weights: &Tensor, groups: usize, windows: &[Taps]) -> MatrixLayout {
    let depth =
        windows.iter().copied().map(phase_taps).product::<usize>() * weights.shape()[0] / groups;
    let columns = windows.iter().map(|taps| taps.stride).product::<usize>() * weights.shape()[1];
    MatrixLayout {
        depth,
        columns,
        strides: [groups * columns, 1],
        taps: 1,
        groups,
    }
}

/// What one of the source's taps becomes.
#[derive(Clone, Copy)]
struct Place {
    tap: usize,
    phase: usize,
}

fn places(windows: &[Taps]) -> Vec<Place> {
    let mut places = vec![Place { tap: 0, phase: 0 }];
    for &taps in windows {
        let inner = |outer: Place, reach: usize| Place {
            tap: (outer.tap + 1) * phase_taps(taps) - 1 - reach / taps.stride,
            phase: outer.phase * taps.stride + reach % taps.stride,
        };
        let within =
            |&outer: &Place| (0..taps.kernel).map(move |tap| inner(outer, tap * taps.dilation));
        places = places.iter().flat_map(within).collect();
    }
    places
}

/// Rearranges `[inputs, filters, taps…]` to [`phase_layout`].
fn pack_phases(
    cpu: &Cpu,
    weights: &Tensor,
    groups: usize,
    windows: &[Taps],
) -> Option<PackedMatrix> {
    let channels = weights.shape()[0] / groups;
    let filters = weights.shape()[1];
    let places = places(windows);
    let layout = phase_layout(weights, groups, windows);
    let len = layout.depth * groups * layout.columns;
    let mut matrix = Vec::new();
    matrix.try_reserve_exact(len).ok()?;
    matrix.resize(len, [0u8; size_of::<f32>()]);
    for (index, taps) in float_bytes(weights)
        .as_chunks()
        .0
        .chunks_exact(places.len())
        .enumerate()
    {
        let input = index / filters;
        for (&weight, place) in taps.iter().zip(&places) {
            let row = place.tap * channels + input % channels;
            let column =
                input / channels * layout.columns + place.phase * filters + index % filters;
            matrix[row * groups * layout.columns + column] = weight;
        }
    }
    PackedMatrix::new(cpu, matrix.as_flattened(), layout)
}
