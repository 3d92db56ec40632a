//! Operators that only move elements. Most give a new view of the same buffer, and cost nothing.

use tenfold_ir::{BlockOrder, Layout, Op};
use tenfold_runtime::{Size, Sizes};
use tenfold_tensor::DType;

use crate::{Builder, Node, Order, Result, Role, Target, View};

/// The role of such an operator, whatever its elements are.
pub fn role<T: Target>(node: Node<'_>) -> Option<Role<T>> {
    Some(Role::Single(match *node.op() {
        Op::Concat { .. } => concat,
        _ if !node.is_known_from(1) => return None,
        ref op if op.is_reshape() => reshape,
        Op::Cast { to } if changes_nothing(node.input(0).dtype(), to) => reshape,
        Op::Transpose { .. } => transpose,
        Op::Expand => |builder, node| Ok(builder.stored(node.input(0))?.broadcast(node.shape())),
        Op::Tile => tile,
        Op::Slice => slice,
        Op::DepthToSpace { .. } | Op::SpaceToDepth { .. } => move_blocks,
        Op::Split { .. } => return Some(Role::Multiple(split)),
        _ => return None,
    }))
}

/// A view says how it stores real numbers, so those in `f16` need no cast.
fn changes_nothing(from: DType, to: DType) -> bool {
    from == to || (from, to) == (DType::F16, DType::F32)
}

fn reshape<T: Target>(builder: &mut Builder<'_, T>, node: Node<'_>) -> Result<View> {
    let input = builder.stored(node.input(0))?;
    Ok(builder.reshape(&input, node.shape()))
}

fn transpose<T: Target>(builder: &mut Builder<'_, T>, node: Node<'_>) -> Result<View> {
    let input = builder.stored(node.input(0))?;
    Ok(match node.op() {
        Op::Transpose { perm: Some(perm) } => input.permuted(perm),
        _ => input.permuted(&(0..input.rank()).rev().collect::<Order>()),
    })
}

fn tile<T: Target>(builder: &mut Builder<'_, T>, node: Node<'_>) -> Result<View> {
    let input = builder.stored(node.input(0))?;
    let with_repeats =
        |([size, stride], &tiled): ([Size; 2], &Size)| [[tiled / size, 0.into()], [size, stride]];
    let repeated = input.with_axes(input.axes().zip(node.shape()).flat_map(with_repeats));
    Ok(builder.reshape(&repeated, node.shape()))
}

fn slice<T: Target>(builder: &mut Builder<'_, T>, node: Node<'_>) -> Result<View> {
    let ranges = node.trace.slice_ranges(node.inner)?;
    let mut view = builder.stored(node.input(0))?;
    for (axis, range) in ranges.iter().enumerate() {
        view = view.sliced_every(range.step, axis, range.lowest, range.len);
    }
    for axis in (0..ranges.len()).filter(|&axis| ranges[axis].is_backward) {
        view = T::reverse(builder, &view, axis)?;
    }
    Ok(view)
}

fn split<T: Target>(builder: &mut Builder<'_, T>, node: Node<'_>) -> Result<Vec<View>> {
    let Op::Split { axis } = *node.op() else {
        unreachable!("the role is for splits")
    };
    let axis = node.axis(axis);
    let input = builder.stored(node.input(0))?;
    Ok(input.parts(axis, node.outputs().map(|output| output.shape()[axis])))
}

/// A `concat`. Parts that are stored in different ways are decoded first.
pub fn concat<T: Target>(builder: &mut Builder<'_, T>, node: Node<'_>) -> Result<View> {
    let filled = node.inputs().filter(|part| !part.is_empty());
    let mut parts = filled
        .map(|part| builder.stored(part))
        .collect::<Result<Vec<_>>>()?;
    if parts.iter().any(|part| part.element != parts[0].element) {
        parts = parts.iter().map(|part| builder.decoded(part)).collect();
    }
    Ok(joined(builder, node, &parts))
}

/// The result of a `concat`, from its parts that are not empty. They are all stored in one way.
pub fn joined<T: Target>(builder: &mut Builder<'_, T>, node: Node<'_>, parts: &[View]) -> View {
    let Op::Concat { axis } = *node.op() else {
        unreachable!("the role is for concatenations")
    };
    if let [only] = parts {
        return only.clone();
    }
    let order = builder.order_for(node.output(), common_order(parts));
    let output = builder.allocate(parts[0].element, node.shape(), &order);
    T::join(builder, parts, node.axis(axis), &output);
    output
}

/// The order of the largest part. Where all agree, their sizes are not compared, since that would need guards.
fn common_order(parts: &[View]) -> Order {
    let first = parts[0].order();
    if parts.iter().all(|part| part.order() == first) {
        return first;
    }
    parts
        .iter()
        .max_by_key(|part| part.distinct_len())
        .map_or(first, View::order)
}

/// Moves blocks with the channels last, where those of a pixel move together.
fn move_blocks<T: Target>(builder: &mut Builder<'_, T>, node: Node<'_>) -> Result<View> {
    const MANY_PLANES: usize = 8;
    let (Op::DepthToSpace {
        block,
        order,
        layout,
    }
    | Op::SpaceToDepth {
        block,
        order,
        layout,
    }) = *node.op()
    else {
        unreachable!("the role is for moving blocks")
    };
    let [to_channels_last, from_channels_last] = match layout {
        Layout::ChannelsFirst => [[0, 2, 3, 1], [0, 3, 1, 2]],
        _ => [[0, 1, 2, 3]; 2],
    };
    let input = builder.stored(node.input(0))?.permuted(&to_channels_last);
    let [batch, height, width, channels] = [0, 1, 2, 3].map(|axis| input.shape[axis]);
    let block = Size::new(block);
    let has_channels_inside = order == BlockOrder::DepthColumnRow;
    let (split, perm) = if matches!(node.op(), Op::DepthToSpace { .. }) {
        let deep = channels / block / block;
        match has_channels_inside {
            true => (
                [batch, height, width, block, block, deep],
                [0, 1, 3, 2, 4, 5],
            ),
            false => (
                [batch, height, width, deep, block, block],
                [0, 1, 4, 2, 5, 3],
            ),
        }
    } else {
        let perm = if has_channels_inside {
            [0, 1, 3, 2, 4, 5]
        } else {
            [0, 1, 3, 5, 2, 4]
        };
        (
            [batch, height / block, block, width / block, block, channels],
            perm,
        )
    };
    let mut moved = builder.reshape(&input, &split).permuted(&perm);
    // Many planes stay planes, since a copy that read from all of them at once would miss the cache each time.
    if matches!(node.op(), Op::SpaceToDepth { .. })
        && !input.is_contiguous_along(3)
        && channels >= MANY_PLANES
    {
        moved = builder.dense(&moved, &[0, 3, 4, 5, 1, 2]);
    }
    let shape: Sizes = to_channels_last
        .iter()
        .map(|&axis| node.shape()[axis])
        .collect();
    Ok(builder
        .reshape(&moved, &shape)
        .permuted(&from_channels_last))
}
