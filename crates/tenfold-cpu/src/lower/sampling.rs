//! Padding, resizing, and sampling at points or in boxes.

use tenfold_ir::{Interpolation, Op, PadMode, PoolOp};
use tenfold_kernels::{BoxSampling, Outside};
use tenfold_lower::operators::padding::{margins, surround};
use tenfold_lower::operators::resizing::{resized_axes, stretches_whole_axes};
use tenfold_lower::{Node, Result, Task, View};
use tenfold_tensor::Tensor;

use super::indexing::indices;
use super::quantized::to_move;
use super::split::Split;
use super::target::{Builder, Role};
use crate::method::Method;

const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];
/// `f32` counts the pixels of a side exactly up to here.
const MAX_SIDE: usize = 1 << 24;

pub fn role(node: Node<'_>) -> Option<Role> {
    let input = node.input(0);
    let is_modest_image =
        || matches!(*input.shape(), [_, _, height, width] if height < MAX_SIDE && width < MAX_SIDE);
    Some(Role::Single(match *node.op() {
        Op::Pad { .. } if margins(node).is_some() => pad,
        Op::Resize {
            interpolation: Interpolation::Nearest,
            antialias: false,
            ..
        } if stretches_whole_axes(node) => resize,
        Op::Resize {
            interpolation: Interpolation::Linear | Interpolation::Cubic,
            ..
        } if input.is_real() && stretches_whole_axes(node) => resize,
        Op::GridSample {
            interpolation: Interpolation::Nearest | Interpolation::Linear,
            padding,
            ..
        } if node.reads_reals() && outside(padding).is_some() && is_modest_image() => grid_sample,
        Op::RoiAlign { .. } if input.is_real() => roi_align,
        _ => return None,
    }))
}

fn pad(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::Pad { mode } = *node.op() else {
        unreachable!("the role is for pads")
    };
    let margins = margins(node).expect("the role checked the margins");
    let mut view = to_move(builder, node, node.input(0))?;
    let grown = Vec::from_iter((0..view.rank()).filter(|&axis| !margins[axis].are_empty()));
    if mode == PadMode::Constant && !grown.is_empty() {
        let filler = match node.optional(2) {
            Some(value) => to_move(builder, node, value)?.with_axes([]),
            None => builder.constant(Tensor::from_bytes(
                view.element.dtype,
                &[],
                vec![
                    view.element.affine.map_or(0, |affine| affine.zero_point);
                    view.element.size()
                ],
            )?),
        };
        return Ok(surround(builder, &view, &margins, &filler, &view.order()));
    }
    for axis in grown {
        let len = node.shape()[axis];
        let split = Split::new(builder, &view, &view.order(), axis);
        view = split.emit(
            builder,
            split
                .task(Method::Pad(mode))
                .with_sizes([len, margins[axis].before]),
            len,
        );
    }
    Ok(view)
}

fn resize(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let mut view = to_move(builder, node, node.input(0))?;
    let mut axes = resized_axes(node)?;
    // The innermost axis goes first, so that the later, larger steps work on long runs.
    let order = view.order();
    axes.sort_by_key(|resized| order.iter().rev().position(|&axis| axis == resized.axis));
    for resized in axes {
        let len = node.shape()[resized.axis];
        let split = Split::new(builder, &view, &view.order(), resized.axis);
        let task = split
            .task(Method::Resize(Box::new(resized.op)))
            .with_sizes([len, resized.scale_bits]);
        view = split.emit(builder, task, len);
    }
    Ok(view)
}

fn outside(padding: PadMode) -> Option<Outside> {
    match padding {
        PadMode::Constant => Some(Outside::Zeros),
        PadMode::Edge => Some(Outside::Edge),
        PadMode::Reflect => Some(Outside::Mirror),
        _ => None,
    }
}

/// A task that reads the images with their channels last, and then the row-major second operand.
fn sampling_task(
    builder: &mut Builder<'_>,
    node: Node<'_>,
    method: Method,
) -> Result<Task<Method>> {
    let images = builder.input(node, 0)?;
    let images = builder
        .dense(&images, &CHANNELS_LAST)
        .permuted(&CHANNELS_LAST);
    let places = builder.input(node, 1)?;
    Ok(Task::new(method).reading([&images, &builder.row_major(&places)]))
}

fn emit_sampling(builder: &mut Builder<'_>, node: Node<'_>, task: Task<Method>) -> View {
    let output = builder.floats(node.shape(), &CHANNELS_LAST);
    builder.emit(task, &output.permuted(&CHANNELS_LAST));
    output
}

fn grid_sample(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::GridSample {
        interpolation,
        padding,
        align_corners,
    } = *node.op()
    else {
        unreachable!("the role is for it")
    };
    let method = Method::GridSample {
        is_nearest: interpolation == Interpolation::Nearest,
        align_corners,
        outside: outside(padding).expect("the role checked the padding"),
    };
    let task = sampling_task(builder, node, method)?;
    Ok(emit_sampling(builder, node, task))
}

fn roi_align(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::RoiAlign {
        kind,
        height,
        width,
        samples,
        scale,
        half_pixel,
        ..
    } = *node.op()
    else {
        unreachable!("the role is for it")
    };
    let sampling = BoxSampling {
        shape: [0; 4],
        bins: [height, width],
        samples,
        scale,
        half_pixel,
        is_max: kind == PoolOp::Max,
    };
    let task = sampling_task(builder, node, Method::RoiAlign(sampling))?
        .reading([&indices(builder, node, 2)?]);
    Ok(emit_sampling(builder, node, task))
}
