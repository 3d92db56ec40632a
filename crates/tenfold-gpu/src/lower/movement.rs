//! Operators that only move elements. Most give a new view of the same buffer.

use tenfold_ir::Op;
use tenfold_runtime::{StaticNode, Trace};

use super::indexing::{Table, remap};
use super::{
    Builder, Lower, MAX_POSITION, Rule, TOO_LARGE, axis_of, is_held, require, with_operands,
};
use crate::Result;
use crate::view::{Element, View};

pub fn rule(node: &StaticNode, trace: &Trace) -> Option<Rule> {
    let lower: Lower = match node.op {
        Op::Reshape { .. } | Op::Flatten { .. } | Op::Squeeze | Op::Unsqueeze => reshape,
        Op::Transpose { .. } => transpose,
        Op::Expand => |builder, node| {
            Ok(vec![
                builder
                    .input(node, 0)?
                    .broadcast(builder.output_shape(node)),
            ])
        },
        Op::Tile => tile,
        Op::Split { .. } => split,
        Op::DepthToSpace { .. } | Op::SpaceToDepth { .. } => move_blocks,
        Op::Concat { .. } => return Some(with_operands(node, trace, usize::MAX, is_held, concat)),
        Op::Slice => {
            let is_short = trace[node.input(0)?]
                .shape
                .iter()
                .all(|&size| size <= MAX_POSITION);
            return Some(
                require(is_short, TOO_LARGE)
                    .and_then(|()| with_operands(node, trace, 1, is_held, slice)),
            );
        }
        _ => return None,
    };
    Some(with_operands(node, trace, 1, is_held, lower))
}

fn reshape(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let x = builder.input(node, 0)?;
    Ok(vec![builder.reshape(&x, builder.output_shape(node))])
}

fn transpose(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let x = builder.input(node, 0)?;
    let perm = if let Op::Transpose { perm: Some(perm) } = &node.op {
        perm.clone()
    } else {
        (0..x.rank()).rev().collect()
    };
    Ok(vec![x.permuted(&perm)])
}

fn tile(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let (x, shape) = (builder.input(node, 0)?, builder.output_shape(node));
    let repeated = x.with_axes(
        x.axes(0..x.rank())
            .into_iter()
            .zip(shape)
            .flat_map(|(own, tiled)| [[tiled / own[0], 0], own]),
    );
    Ok(vec![builder.reshape(&repeated, shape)])
}

fn slice(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let (mut view, mut backward) = (builder.input(node, 0)?, Vec::new());
    for (axis, range) in builder.trace.slice_ranges(node)?.into_iter().enumerate() {
        let distance = range.step.unsigned_abs();
        if range.step > 0 {
            view = view.sliced(axis, range.first, range.len, distance);
        } else {
            backward.push(Table::picking(
                axis,
                (0..range.len).map(|index| Some(range.first - index * distance)),
            ));
        }
    }
    Ok(vec![remap(builder, "slice", view, &backward, None)?])
}

fn split(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::Split { axis } = node.op else {
        unreachable!("the rule is for splits")
    };
    let x = builder.input(node, 0)?;
    let axis = axis_of(axis, x.rank());
    Ok(parts(
        &x,
        axis,
        node.outputs.iter().map(|&id| builder.trace[id].shape[axis]),
    ))
}

/// Cuts a view along an axis.
fn parts(whole: &View, axis: usize, sizes: impl Iterator<Item = usize>) -> Vec<View> {
    let part = |start: &mut usize, size| {
        Some(whole.sliced(axis, std::mem::replace(start, *start + size), size, 1))
    };
    sizes.scan(0, part).collect()
}

fn concat(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::Concat { axis } = node.op else {
        unreachable!("the rule is for concatenations")
    };
    let filled = Vec::from_iter(
        (0..node.inputs.len()).filter(|&index| !builder.value(node, index).shape.contains(&0)),
    );
    let sources = filled
        .into_iter()
        .map(|index| builder.input(node, index))
        .collect::<Result<Vec<_>>>()?;
    let largest = sources
        .iter()
        .max_by_key(|source| source.len())
        .expect("the output is not empty");
    let output = builder.allocate(Element::Float, builder.output_shape(node), &largest.order());
    let axis = axis_of(axis, output.rank());
    for (source, target) in sources.iter().zip(parts(
        &output,
        axis,
        sources.iter().map(|source| source.shape[axis]),
    )) {
        builder.copy(source, &target);
    }
    Ok(vec![output])
}

fn move_blocks(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let x = builder.input(node, 0)?;
    let moves = builder
        .trace
        .block_moves(node)
        .expect("the rule is for moving blocks");
    let blocks = builder
        .reshape(&x.permuted(&moves.to_channels_last), &moves.split)
        .permuted(&moves.perm);
    let shape = moves
        .to_channels_last
        .map(|axis| builder.output_shape(node)[axis]);
    Ok(vec![
        builder
            .reshape(&blocks, &shape)
            .permuted(&moves.from_channels_last),
    ])
}
