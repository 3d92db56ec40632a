//! Convolutions whose weights are computed in each run, and so cannot be packed beforehand.

use tenfold_ir::Op;
use tenfold_ir::geometry::inverse;
use tenfold_lower::operators::padding::{Margins, surround};
use tenfold_lower::operators::windows::{WindowAxis, Windows};
use tenfold_lower::{Expression, Function, Node, Operand, Order, Result, Task, View, row_major};
use tenfold_runtime::{Size, Sizes};
use tenfold_tensor::Tensor;

use super::target::{Builder, Role};
use crate::method::Method;

/// The output is cut into bands whose patches have about this many elements.
const ELEMENTS_OF_A_BAND: usize = 1 << 20;
/// Each band has steps of its own.
const MAX_BANDS: usize = 256;
/// One pass reads the sum so far and two arrays for each tap, of the seven that a chain may have.
const TAPS_OF_A_PASS: usize = 3;
/// Each pass is a step of its own.
const MAX_TAPS_IN_PASSES: usize = 256;

/// The axes of patches: the batch, the group and its channel, then the taps and then the output's positions.
const FIRST_TAP_AXIS: usize = 3;

pub fn role(node: Node<'_>) -> Option<Role> {
    let windows = Windows::of(node)?;
    // Far more padding than image would cost memory for nothing.
    let is_light = |axis: &WindowAxis| {
        axis.margins.before + axis.margins.after <= axis.input.at_most(axis.output) * 2
    };
    match node.op() {
        Op::Conv { .. } if windows.axes.iter().all(is_light) => Some(Role::Single(lower)),
        Op::ConvTranspose { .. }
            if windows.tap_count() <= MAX_TAPS_IN_PASSES && windows.axes.iter().all(is_light) =>
        {
            Some(Role::Single(transposed))
        }
        _ => None,
    }
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::Conv { groups, .. } = *node.op() else {
        unreachable!("the role is for convolutions")
    };
    let windows = Windows::of_taken(node);
    let channels_first = channels_first(&windows);
    let image = builder.input(node, 0)?.permuted(&channels_first);
    let patches = patches(builder, &image, groups, &windows.axes);
    let filters = builder.input(node, 1)?;
    let shape: Sizes = channels_first
        .iter()
        .map(|&axis| node.shape()[axis])
        .collect();

    let is_depthwise = filters.shape[0] == groups && filters.shape[1] == 1;
    let sums = if is_depthwise && windows.tap_count() <= MAX_TAPS_IN_PASSES {
        tap_by_tap(builder, &patches, &filters, &windows.axes, &shape)
    } else {
        by_products(builder, &patches, &filters, &shape)
    };
    finish(builder, node, &windows, &sums)
}

/// The order that puts an image's channels after its batch.
fn channels_first(windows: &Windows) -> Order {
    let mut order = windows.order.clone();
    order[1..].rotate_right(1);
    order
}

/// Gives sums that have their channels first the node's layout and its bias.
fn finish(
    builder: &mut Builder<'_>,
    node: Node<'_>,
    windows: &Windows,
    sums: &View,
) -> Result<View> {
    let rank = sums.rank();
    let sums = sums.permuted(&inverse(&channels_first(windows)));
    let Some(bias) = builder.optional_input(node, 2)? else {
        return Ok(sums);
    };
    let mut biased = Expression::new(node.shape());
    let sum = biased.read(builder, &sums);
    biased.apply(
        builder,
        Function::ADD,
        sum,
        &bias.along(windows.channel_axis(), rank),
    );
    Ok(biased.emit(builder))
}

/// What each tap of each window reads, as a view of the padded image.
fn patches(builder: &mut Builder<'_>, image: &View, groups: usize, windows: &[WindowAxis]) -> View {
    let mut margins = vec![Margins::NONE; 2];
    margins.extend(windows.iter().map(|window| window.margins));
    let padded = if margins.iter().all(|own| own.are_empty()) {
        builder.row_major(image)
    } else {
        let zero = builder.constant(Tensor::scalar(0f32));
        surround(builder, image, &margins, &zero, &row_major(image.rank()))
    };
    let grouped = padded.split_axis(1, groups.into());
    let spatial = || windows.iter().zip(&padded.strides[2..]);
    let taps = spatial()
        .map(|(window, &stride)| [window.taps.kernel.into(), stride * window.taps.dilation]);
    let positions = spatial().map(|(window, &stride)| [window.output, stride * window.taps.stride]);
    padded.with_axes(
        grouped
            .axes()
            .take(FIRST_TAP_AXIS)
            .chain(taps)
            .chain(positions),
    )
}

/// Copies the patches of each band to a matrix, and multiplies the filters by that.
fn by_products(builder: &mut Builder<'_>, patches: &View, filters: &View, shape: &[Size]) -> View {
    let [batch, groups] = [patches.shape[0], patches.shape[1]];
    let depth = filters.shape[1..].iter().product();
    let filters = builder.row_major(filters);
    let filters = builder.reshape(&filters, &[1.into(), groups, shape[1] / groups, depth]);
    let order = row_major(shape.len());
    let rows_axis = FIRST_TAP_AXIS + shape.len() - 2;
    let rows = shape[2];
    let band = |builder: &mut Builder<'_>, patches: &View| {
        let mut shape = Sizes::from(shape);
        shape[2] = patches.shape[rows_axis];
        let patches = builder.row_major(patches);
        let matrices = builder.reshape(
            &patches,
            &[batch, groups, depth, shape[2..].iter().product()],
        );
        let sums = builder.floats(&shape, &order);
        builder.emit(
            Task::new(Method::BatchedProduct).reading([&filters, &matrices]),
            &sums,
        );
        sums
    };
    let bands = patches
        .len()
        .div_ceil(ELEMENTS_OF_A_BAND)
        .at_most(MAX_BANDS)
        .at_most(rows)
        .pinned();
    if bands == 1 {
        return band(builder, patches);
    }
    let output = builder.floats(shape, &order);
    for index in 0..bands {
        let first = rows * index / bands;
        let len = rows * (index + 1) / bands - first;
        let sums = band(builder, &patches.sliced(rows_axis, first, len));
        builder.copy(&sums, &output.sliced(2, first, len));
    }
    output
}

/// The place of each tap in a window.
fn all_taps(windows: &[WindowAxis]) -> Vec<Vec<usize>> {
    windows.iter().fold(vec![Vec::new()], |outer, window| {
        let along = |place: Vec<usize>| {
            (0..window.taps.kernel).map(move |tap| [&place[..], &[tap]].concat())
        };
        outer.into_iter().flat_map(along).collect()
    })
}

/// One position of the axes from `first_axis` on.
fn at_tap(view: &View, first_axis: usize, tap: &[usize]) -> View {
    (first_axis..)
        .zip(tap)
        .fold(view.clone(), |view, (axis, &place)| {
            view.sliced(axis, place, 1)
        })
}

/// With one filter for each channel, each tap adds a shifted image times a weight.
fn tap_by_tap(
    builder: &mut Builder<'_>,
    patches: &View,
    filters: &View,
    windows: &[WindowAxis],
    shape: &[Size],
) -> View {
    let taps = all_taps(windows);
    let mut sums: Option<View> = None;
    for pass in taps.chunks(TAPS_OF_A_PASS) {
        let mut expression = Expression::new(shape);
        let mut sum = sums.map_or(Operand::Constant(0.0), |sums| {
            expression.read(builder, &sums)
        });
        for tap in pass {
            let pixels = at_tap(patches, FIRST_TAP_AXIS, tap);
            let weights = at_tap(filters, 2, tap);
            let axes = pixels
                .axes()
                .take(2)
                .chain(pixels.axes().skip(FIRST_TAP_AXIS + windows.len()));
            let pixel = expression.read(builder, &pixels.with_axes(axes));
            let weight = expression.read(builder, &weights.along(1, shape.len()));
            sum = expression.push(Function::MulAdd, &[pixel, weight, sum]);
        }
        sums = Some(expression.emit_in(builder, &row_major(shape.len())));
    }
    sums.expect("a window has a tap")
}

/// Each tap multiplies the pixels by a matrix, and adds the products to every so many pixels of the output.
fn transposed(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::ConvTranspose { groups, .. } = *node.op() else {
        unreachable!("the role is for transposed convolutions")
    };
    let windows = Windows::of_taken(node);
    let image = builder.input(node, 0)?.permuted(&channels_first(&windows));
    let filters = builder.input(node, 1)?.split_axis(0, groups.into());
    let [batch, groups, channels, columns] = [
        image.shape[0],
        filters.shape[0],
        filters.shape[1],
        filters.shape[2],
    ];
    let positions = image.shape[2..].iter().product();
    let pixels = builder.reshape(&image, &[batch, groups, channels, positions]);
    let pixels = builder.row_major(&pixels.permuted(&[0, 1, 3, 2]));

    // These arrays are `[batch, groups, spatial…, columns]`.
    let shape_with = |size: fn(&WindowAxis) -> Size| -> Sizes {
        [batch, groups]
            .into_iter()
            .chain(windows.axes.iter().map(size))
            .chain([columns])
            .collect()
    };
    let order = row_major(image.rank() + 1);
    let zero = builder.constant(Tensor::scalar(0f32));
    let mut sums = builder.copied(&zero.broadcast(&shape_with(uncut_size)), &order);
    for tap in all_taps(&windows.axes) {
        let weights = at_tap(&filters, FIRST_TAP_AXIS, &tap);
        let weights = weights.with_axes(
            [[1, 0].map(Size::new)]
                .into_iter()
                .chain(weights.axes().take(FIRST_TAP_AXIS)),
        );
        let products = builder.floats(&shape_with(|window| window.input), &order);
        builder.emit(
            Task::new(Method::BatchedProduct).reading([&pixels, &weights]),
            &products,
        );

        let mut targets = sums.clone();
        for (axis, (window, place)) in (2..).zip(windows.axes.iter().zip(tap)) {
            let first = Size::new(place * window.taps.dilation);
            targets = targets.sliced_every(window.taps.stride, axis, first, window.input);
        }
        let mut added = Expression::new(&products.shape);
        let product = added.read(builder, &products);
        added.apply(builder, Function::ADD, product, &targets);
        let added = added.emit_in(builder, &order);
        builder.copy(&added, &targets);
    }
    for (axis, window) in (2..).zip(&windows.axes) {
        sums = sums.sliced(axis, window.margins.before, window.output);
    }
    let mut columns_before_pixels = order;
    columns_before_pixels[2..].rotate_right(1);
    let shape: Sizes = channels_first(&windows)
        .iter()
        .map(|&axis| node.shape()[axis])
        .collect();
    let sums = builder.reshape(&sums.permuted(&columns_before_pixels), &shape);
    finish(builder, node, &windows, &sums)
}

/// The size of a transposed convolution's output before its margins are cut off.
fn uncut_size(window: &WindowAxis) -> Size {
    let reach = (window.input - 1) * window.taps.stride
        + (window.taps.kernel - 1) * window.taps.dilation
        + 1;
    reach.at_least(window.margins.before + window.output)
}
