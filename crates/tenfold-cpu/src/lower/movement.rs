//! Operators that only move elements. Most give a new view of the same buffer, and cost nothing.

use tenfold_ir::{Op, PadMode, geometry};
use tenfold_runtime::{SliceRange, StaticNode, Trace};
use tenfold_tensor::{DType, Shape, Tensor};

use super::bands::copies_in_bands;
use super::builder::axis_of;
use super::indexing::take_along;
use super::{Builder, Result, Role, constant_from};
use crate::kernel::Kernel;
use crate::view::{Order, View, row_major};

/// Parts that alternate within this many bytes are joined in one pass. One by one, each would fetch the whole output.
const MAX_SHORT_RUN: usize = 1024;

pub fn role(node: &StaticNode, trace: &Trace) -> Option<Role> {
    let has_known_parameters = constant_from(1, node, trace);
    Some(Role::Single(match node.op {
        Op::Reshape { .. } | Op::Flatten { .. } | Op::Squeeze | Op::Unsqueeze
            if has_known_parameters =>
        {
            reshape
        }
        Op::Cast { to }
            if [to, if to == DType::F32 { DType::F16 } else { to }]
                .contains(&trace[node.input(0)?].dtype) =>
        {
            reshape
        }
        Op::Transpose { .. } => transpose,
        Op::Expand if has_known_parameters => |builder, node| {
            Ok(builder
                .stored_input(node, 0)
                .broadcast(builder.output_shape(node)))
        },
        Op::Tile if has_known_parameters => tile,
        Op::Slice if has_known_parameters => slice,
        Op::Concat { .. } => concat,
        Op::Pad { .. } if has_known_parameters && only_grows(node, trace) => pad,
        Op::DepthToSpace { .. } | Op::SpaceToDepth { .. } => move_blocks,
        Op::Split { .. } if has_known_parameters => return Some(Role::Multiple(split)),
        _ => return None,
    }))
}

fn reshape(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let input = builder.stored_input(node, 0);
    Ok(builder.reshape(&input, builder.output_shape(node)))
}

fn transpose(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let input = builder.stored_input(node, 0);
    Ok(match &node.op {
        Op::Transpose { perm: Some(perm) } => input.permuted(perm),
        _ => input.permuted(&(0..input.rank()).rev().collect::<Order>()),
    })
}

fn tile(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let (input, shape) = (builder.stored_input(node, 0), builder.output_shape(node));
    let spread: Shape = input.shape.iter().flat_map(|&size| [1, size]).collect();
    let repeated: Shape = input
        .shape
        .iter()
        .zip(shape)
        .flat_map(|(&size, &tiled)| [tiled / size, size])
        .collect();
    let repeated = builder.reshape(&input, &spread).broadcast(&repeated);
    Ok(builder.reshape(&repeated, shape))
}

fn slice(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let mut view = builder.stored_input(node, 0);
    for (axis, SliceRange { first, len, step }) in
        builder.trace().slice_ranges(node)?.into_iter().enumerate()
    {
        let distance = step.unsigned_abs();
        view = if step > 0 {
            view.sliced(axis, first, len, distance)
        } else {
            take_along(builder, &view, axis, len, |index| first - index * distance)?
        };
    }
    Ok(view)
}

fn split(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::Split { axis } = node.op else {
        unreachable!("the role is for splits")
    };
    let input = builder.stored_input(node, 0);
    let (axis, mut end) = (axis_of(axis, &input), 0);
    let part = |&output| {
        let size = builder.value(output).shape[axis];
        end += size;
        input.sliced(axis, end - size, size, 1)
    };
    Ok(node.outputs.iter().map(part).collect())
}

/// Joins parts along an axis, into a buffer of this order.
pub fn join(builder: &mut Builder<'_>, parts: &[View], axis: usize, order: &[usize]) -> View {
    if let [only] = parts {
        return only.clone();
    }
    let mut shape = parts[0].shape.clone();
    shape[axis] = parts.iter().map(|part| part.shape[axis]).sum();
    let output = builder.allocate_like(&parts[0], &shape, order);
    let place = |start: &mut usize, part: &View| {
        *start += part.shape[axis];
        Some(output.sliced(axis, *start - part.shape[axis], part.shape[axis], 1))
    };
    let targets: Vec<View> = parts.iter().scan(0, place).collect();
    let has_short_runs = targets.iter().all(|target| {
        target.shape[axis] * target.strides[axis] * target.element_size <= MAX_SHORT_RUN
    });
    match order.iter().copied().find(|&outer| shape[outer] > 1) {
        Some(outer)
            if outer != axis
                && has_short_runs
                && (builder.cpu.cache_bytes()..1 << 31).contains(&output.bytes()) =>
        {
            let bands = copies_in_bands(builder.cpu, parts, &targets, (&output, outer));
            builder.emit(
                "interleave",
                Kernel::Bands(bands),
                &Vec::from_iter(parts),
                &output,
            );
        }
        _ => parts
            .iter()
            .zip(&targets)
            .for_each(|(part, target)| builder.copy(part, target)),
    }
    output
}

fn concat(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::Concat { axis } = node.op else {
        unreachable!("the role is for concatenations")
    };
    let mut parts: Vec<View> = node
        .inputs
        .iter()
        .flatten()
        .map(|&id| builder.view(id))
        .filter(|part| part.len() > 0)
        .collect();
    if parts.iter().any(|part| part.encoding != parts[0].encoding) {
        parts = parts
            .iter()
            .map(|part| builder.encoded(part, None))
            .collect();
    }
    let largest = parts
        .iter()
        .max_by_key(|part| part.bytes())
        .expect("the output is not empty");
    let order = if builder.is_output(node.outputs[0]) {
        row_major(largest.rank())
    } else {
        largest.order()
    };
    Ok(join(builder, &parts, axis_of(axis, largest), &order))
}

/// Copies a view into a larger buffer, with `filler` before and after it along each axis.
pub fn surround(
    builder: &mut Builder<'_>,
    view: &View,
    pads: &[[usize; 2]],
    filler: &View,
    order: &[usize],
) -> View {
    let shape: Shape = view
        .shape
        .iter()
        .zip(pads)
        .map(|(size, [before, after])| before + size + after)
        .collect();
    let output = builder.allocate_like(view, &shape, order);
    let mut inside = output.clone();
    for &axis in order {
        let ([before, after], size) = (pads[axis], view.shape[axis]);
        for border in [
            inside.sliced(axis, 0, before, 1),
            inside.sliced(axis, before + size, after, 1),
        ] {
            builder.copy(&filler.broadcast(&border.shape), &border);
        }
        inside = inside.sliced(axis, before, size, 1);
    }
    builder.copy(view, &inside);
    output
}

fn only_grows(pad: &StaticNode, trace: &Trace) -> bool {
    let amounts = pad
        .input(1)
        .and_then(|id| trace[id].tensor()?.to_i64s().ok());
    amounts.is_some_and(|amounts| amounts.iter().all(|&amount| amount >= 0))
}

fn pad(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::Pad { mode } = node.op else {
        unreachable!("the role is for pads")
    };
    let view = builder.input(node, 0);
    let pads = Vec::from_iter(
        builder
            .trace()
            .pad_amounts(node)?
            .iter()
            .map(|pads| pads.map(|amount| amount as usize)),
    );
    let grown = || pads.iter().enumerate().filter(|(_, pads)| **pads != [0, 0]);
    if mode == PadMode::Constant && grown().next().is_some() {
        let filler = match builder.optional_input(node, 2) {
            Some(value) => builder.reshape(&value, &[]),
            None => builder.constant(Tensor::from_bytes(
                super::computed_as(builder.value(node.outputs[0]).dtype),
                &[],
                vec![0; view.element_size],
            )?),
        };
        return Ok(surround(builder, &view, &pads, &filler, &view.order()));
    }
    grown().try_fold(view, |view, (axis, &[before, after])| {
        let size = view.shape[axis];
        let source = |index: usize| {
            geometry::pad_source(mode, size, index as i64 - before as i64).unwrap_or(0)
        };
        take_along(builder, &view, axis, before + size + after, source)
    })
}

fn move_blocks(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let moves = builder
        .trace()
        .block_moves(node)
        .expect("the role is for moving blocks");
    let input = builder
        .stored_input(node, 0)
        .permuted(&moves.to_channels_last);
    let moved = builder.reshape(&input, &moves.split).permuted(&moves.perm);
    let shape = moves
        .to_channels_last
        .map(|axis| builder.output_shape(node)[axis]);
    Ok(builder
        .reshape(&moved, &shape)
        .permuted(&moves.from_channels_last))
}
