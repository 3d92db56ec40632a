//! Resizing, and sampling at points or in boxes.

use tenfold_ir::{Interpolation, Op, PadMode, PoolOp};
use tenfold_kernels::{Blend, BoxSampling, GridSampling, Outside};
use tenfold_runtime::{StaticNode, Trace};
use tenfold_tensor::DType;

use super::indexing::{along, indices, take_along};
use super::{Builder, Result, Role, all_floats, computed_as, constant_from};
use crate::indexed::Indexed;
use crate::kernel::Kernel;
use crate::view::View;

const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];
/// `f32` counts the pixels of a side exactly up to here.
const MAX_SIDE: usize = 1 << 24;

pub fn role(node: &StaticNode, trace: &Trace) -> Option<Role> {
    let input = &trace[node.input(0)?];
    let is_float = computed_as(input.dtype) == DType::F32;
    Some(Role::Single(match node.op {
        Op::Resize { interpolation, .. } if constant_from(1, node, trace) => match interpolation {
            Interpolation::Nearest if trace.resizes_axis_by_axis(node) => pick,
            Interpolation::Linear | Interpolation::Cubic
                if is_float && trace.stretches_whole_axes(node) =>
            {
                blend
            }
            _ => return None,
        },
        Op::GridSample {
            interpolation: Interpolation::Nearest | Interpolation::Linear,
            padding,
            ..
        } if all_floats(node, trace)
            && outside(padding).is_some()
            && matches!(input.shape[..], [_, _, ..MAX_SIDE, ..MAX_SIDE]) =>
        {
            grid_sample
        }
        Op::RoiAlign { kind, .. } if is_float && kind != PoolOp::Max => roi_align,
        _ => return None,
    }))
}

/// Both ways of resizing take the innermost axis first, so that the later, larger steps work on long runs.
fn pick(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let mut view = builder.input(node, 0);
    for axis in view.order().into_iter().rev() {
        if let Some(positions) = builder.trace().resize_positions(node, axis, builder.cx)? {
            view = take_along(builder, &view, axis, positions.len(), |index| {
                positions[index].0
            })?;
        }
    }
    Ok(view)
}

fn blend(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let mut view = builder.input(node, 0);
    for axis in view.order().into_iter().rev() {
        let Some(taps) = builder.trace().resize_taps(node, axis, builder.cx)? else {
            continue;
        };
        view = if taps.iter().all(|taps| taps.len() == 1) {
            take_along(builder, &view, axis, taps.len(), |index| taps[index][0].0)?
        } else {
            let (input, split, output) = along(builder, &view, &view.order(), axis, taps.len());
            builder.emit(
                "blend",
                Kernel::Blend(Blend::new(split, &taps)),
                &[&input],
                &output,
            );
            output
        };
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

/// The images with channels last, their shape in that order, the row-major second operand, and room for the output.
fn operands(builder: &mut Builder<'_>, node: &StaticNode) -> (View, [usize; 4], View, View) {
    let [images, places] = [0, 1].map(|index| builder.input(node, index));
    let output = builder.floats(builder.output_shape(node), &CHANNELS_LAST);
    let shape = CHANNELS_LAST.map(|axis| images.shape[axis]);
    (
        builder.dense(&images, &CHANNELS_LAST),
        shape,
        builder.row_major(&places),
        output,
    )
}

fn grid_sample(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::GridSample {
        interpolation,
        padding,
        align_corners,
    } = node.op
    else {
        unreachable!("the role is for it")
    };
    let (images, shape, grid, output) = operands(builder, node);
    let sampling = GridSampling {
        shape,
        points: output.shape[2] * output.shape[3],
        is_nearest: interpolation == Interpolation::Nearest,
        align_corners,
        outside: outside(padding).expect("the role checked the padding"),
    };
    builder.emit(
        "grid_sample",
        Kernel::GridSampling(sampling),
        &[&images, &grid],
        &output,
    );
    Ok(output)
}

fn roi_align(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::RoiAlign {
        height,
        width,
        samples,
        scale,
        half_pixel,
        ..
    } = node.op
    else {
        unreachable!("the role is for it")
    };
    let ((images, shape, boxes, output), owners) =
        (operands(builder, node), indices(builder, node, 2));
    let sampling = BoxSampling {
        shape,
        bins: [height, width],
        samples,
        scale,
        half_pixel,
    };
    let kernel = Kernel::Indexed(Indexed::Boxes(sampling, owners.len()));
    builder.emit("roi_align", kernel, &[&images, &boxes, &owners], &output);
    Ok(output)
}
