//! Operators that move elements: views, gathering, padding and resizing.

use tenfold_ir::{Interpolation, Op, PadMode, geometry};
use tenfold_lower::operators::movement;
use tenfold_lower::operators::padding::margins;
use tenfold_lower::operators::resizing::{Stretch, resized_axes, stretches_whole_axes};
use tenfold_lower::{Node, Result, View, row_major};
use tenfold_ops::Taps;
use tenfold_runtime::Size;
use tenfold_tensor::{DType, Tensor};

use super::remap::{Table, remap};
use super::rules::{MAX_POSITION, NOT_KNOWN, Rule, TOO_LARGE, WRONG_TYPE, is_held, require};
use super::target::{Builder, Indices, Role, Tail};
use super::unfinished::Unfinished;
use crate::kernel::Kernel;
use crate::shader::Shader;
use crate::transfer::checked_indices;

pub fn rule(node: Node<'_>) -> Option<Rule> {
    let input = node.input(0);
    let with_tables = |rule: Rule| {
        let is_short = input
            .shape()
            .iter()
            .chain(node.shape())
            .all(|&size| size <= MAX_POSITION);
        require(is_short, TOO_LARGE).and(rule)
    };
    let rule = match *node.op() {
        Op::Gather { .. } => {
            let has_indices = matches!(node.input(1).dtype(), DType::I32 | DType::I64);
            with_tables(require(has_indices, WRONG_TYPE).map(|()| Role::Anchor(gather)))
        }
        Op::Pad { .. } => with_tables(
            margins(node)
                .map(|_| Role::Single(pad))
                .ok_or("it crops, or its pads are computed"),
        ),
        Op::Resize {
            interpolation,
            antialias,
            ..
        } => {
            let has_neighbours = interpolation == Interpolation::Nearest
                || (interpolation == Interpolation::Linear && input.is_real());
            let is_taken = has_neighbours && !antialias && stretches_whole_axes(node);
            with_tables(
                require(is_taken, "it has no kernel for this kind of resizing")
                    .map(|()| Role::Single(resize)),
            )
        }
        Op::Slice => with_tables(movement::role(node).ok_or(NOT_KNOWN)),
        _ => Ok(movement::role(node)?),
    };
    Some(require(is_held(input), WRONG_TYPE).and(rule))
}

/// The indices of a `gather`. The device computes no integers, so they come from outside.
fn indices(builder: &mut Builder<'_>, node: Node<'_>, axis_size: Size) -> Result<View> {
    let indices = node.input(1);
    if indices.is_constant() {
        let checked = checked_indices(builder.weight(indices)?, axis_size.pinned())?;
        return Ok(builder.constant(checked));
    }
    let view = builder.partition_input(indices, DType::F32);
    builder.target.indices.push(Indices {
        buffer: view.buffer,
        axis_size,
        node: node.source(),
    });
    Ok(view)
}

fn gather(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let Op::Gather { axis } = *node.op() else {
        unreachable!("the rule is for gathers")
    };
    let axis = node.axis(axis);
    let table = builder.input(node, 0)?;
    if let Some(index) = node.only_index() {
        let slice = builder.reshape(&table.sliced(axis, index, 1), node.shape());
        return tail.emit_on(builder, slice);
    }
    let indices = indices(builder, node, table.shape[axis])?;
    let still = |[size, _]: [Size; 2]| [size, Size::new(0)];
    let before = || table.axes().take(axis);
    let after = || table.axes().skip(axis + 1);

    let mut shader = Shader::default();
    let spread = indices.with_axes(
        before()
            .map(still)
            .chain(indices.axes())
            .chain(after().map(still)),
    );
    let index = shader.load(&spread, "item");
    let within_slice = shader.offset(
        before().chain(indices.axes().map(still)).chain(after()),
        "item",
    );
    let offset = format!(
        "{within_slice} + i32({index}) * {}",
        shader.integer(table.strides[axis])
    );
    let value = shader.load_at(&table, &offset);
    shader.add(&format!(
        "fn compute(item: i32) -> f32 {{ return {value}; }}"
    ));
    let kernel = Kernel::for_each("gather", shader, node.output().len());
    Unfinished::after(kernel, node.shape(), &row_major(node.output().rank())).finish(
        builder,
        tail,
        DType::F32,
    )
}

fn pad(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::Pad { mode } = *node.op() else {
        unreachable!("the rule is for pads")
    };
    let x = builder.input(node, 0)?;
    let filler = builder
        .optional_input(node, 2)?
        .unwrap_or_else(|| builder.constant(Tensor::scalar(0.0f32)));
    let margins = margins(node).expect("the rule checked the margins");
    let table = |axis: usize| {
        let size = x.shape[axis].pinned();
        let before = margins[axis].before.pinned() as i64;
        let outputs = 0..node.shape()[axis].pinned() as i64;
        Table::picking(
            axis,
            outputs.map(|output| geometry::pad_source(mode, size, output - before)),
        )
    };
    let tables = Vec::from_iter(
        (0..x.rank())
            .filter(|&axis| !margins[axis].are_empty())
            .map(table),
    );
    Ok(remap(
        builder,
        "pad",
        x,
        &tables,
        (mode == PadMode::Constant).then_some(&filler),
    ))
}

fn resize(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let x = builder.input(node, 0)?;
    let entry = |taps: &Taps| {
        let (first, _) = taps[0];
        [
            first as f32,
            taps.iter()
                .find(|&&(index, _)| index != first)
                .map_or(0.0, |&(_, weight)| weight),
        ]
    };
    let mut tables = Vec::new();
    for resized in resized_axes(node)? {
        let axis = resized.axis;
        let stretch = Stretch {
            input: x.shape[axis].pinned(),
            output: node.shape()[axis].pinned(),
            scale_bits: resized.scale_bits.pinned(),
        };
        let taps = stretch.taps(&resized.op, builder.cx)?;
        tables.extend(taps.map(|taps| Table {
            axis,
            entries: taps.iter().map(entry).collect(),
        }));
    }
    Ok(remap(builder, "resize", x, &tables, None))
}
