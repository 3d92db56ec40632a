//! Gathering, padding and resizing: operators that look up where each output comes from.

use std::fmt::Write;

use tenfold_ir::{Interpolation, Op, PadMode, geometry};
use tenfold_runtime::{StaticNode, Trace};
use tenfold_tensor::{DType, Tensor};

use super::kernel::Kernel;
use super::{
    Builder, Lower, MAX_POSITION, Rule, TOO_LARGE, WRONG_TYPE, axis_of, is_held, is_real, require,
    with_operands,
};
use crate::Result;
use crate::shader::Shader;
use crate::view::{Storage, View, row_major};

/// A shader reads two neighbours along each axis that it blends, so it takes no more axes than this at once.
const MAX_AXES: usize = 3;

pub fn rule(node: &StaticNode, trace: &Trace) -> Option<Rule> {
    let input = &trace[node.input(0)?];
    let rule = match node.op {
        Op::Gather { .. } => {
            let has_indices = matches!(trace[node.input(1)?].dtype, DType::I32 | DType::I64);
            require(has_indices && is_held(input.dtype), WRONG_TYPE).map(|()| gather as Lower)
        }
        Op::Pad { .. } => with_operands(node, trace, 1, is_held, pad).and_then(|lower| {
            let only_grows = trace
                .pad_amounts(node)
                .is_ok_and(|amounts| amounts.as_flattened().iter().all(|&amount| amount >= 0));
            require(only_grows, "it crops").map(|()| lower)
        }),
        Op::Resize { interpolation, .. } => {
            let suits = if interpolation == Interpolation::Nearest {
                is_held
            } else {
                is_real
            };
            require(
                trace.resizes_axis_by_axis(node),
                "it has no kernel for this kind of resizing",
            )
            .and_then(|()| with_operands(node, trace, 1, suits, resize))
        }
        _ => return None,
    };
    let is_short = input
        .shape
        .iter()
        .chain(&trace[node.outputs[0]].shape)
        .all(|&size| size <= MAX_POSITION);
    Some(require(is_short, TOO_LARGE).and(rule))
}

fn gather(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::Gather { axis } = node.op else {
        unreachable!("the rule is for gathers")
    };
    let (table, shape) = (builder.input(node, 0)?, builder.output_shape(node));
    let (axis, order) = (axis_of(axis, table.rank()), row_major(shape.len()));
    let indices = builder.indices(node, 1, table.shape[axis])?;
    let (before, picked, after) = (
        table.axes(0..axis),
        indices.axes(0..indices.rank()),
        table.axes(axis + 1..table.rank()),
    );
    let still = |axes: &[[usize; 2]]| Vec::from_iter(axes.iter().map(|&[size, _]| [size, 0]));
    let slices = [&before[..], &still(&picked), &after].concat();
    if let Storage::Number(index) = indices.storage {
        return Ok(vec![
            table.sliced(axis, index as usize, 1, 1).with_axes(slices),
        ]);
    }
    let mut shader = Shader::default();
    let index = shader.load(
        &indices.with_axes([still(&before), picked, still(&after)].concat()),
        &order,
        "item",
    );
    let offset = format!(
        "{} + i32({index}) * {}",
        shader.offset(&slices, "item"),
        shader.integer(table.strides[axis])
    );
    let value = shader.load_at(&table, &offset);
    shader.add(&format!(
        "fn compute(item: i32) -> f32 {{ return {value}; }}"
    ));
    Ok(vec![builder.emit(
        Kernel::for_each("gather", shader, shape.iter().product()),
        shape,
        &order,
    )])
}

/// For each output along an axis: the input at or before it, or -1 for the filler, and the weight of the next.
pub struct Table {
    axis: usize,
    entries: Vec<[f32; 2]>,
}

impl Table {
    pub fn picking(axis: usize, sources: impl Iterator<Item = Option<usize>>) -> Table {
        Table {
            axis,
            entries: sources
                .map(|source| [source.map_or(-1.0, |source| source as f32), 0.0])
                .collect(),
        }
    }
}

pub fn remap(
    builder: &mut Builder<'_>,
    name: &'static str,
    mut view: View,
    tables: &[Table],
    filler: Option<&View>,
) -> Result<View> {
    // Axes that shrink go first, so that no step's result is larger than both the input and the output.
    let mut tables = Vec::from_iter(tables);
    tables.sort_by_key(|table| table.entries.len() > view.shape[table.axis]);
    for tables in tables.chunks(MAX_AXES) {
        let entries = builder.table(Tensor::vector(
            tables
                .iter()
                .flat_map(|table| table.entries.as_flattened())
                .copied()
                .collect(),
        ))?;
        let (order, mut unmoved, mut shader) = (view.order(), view.clone(), Shader::default());
        tables.iter().for_each(|table| {
            (unmoved.shape[table.axis], unmoved.strides[table.axis]) = (table.entries.len(), 0)
        });
        shader.add_reader("table", &entries);
        shader.add_reader("source0", &view);

        // `sourceN` resolves the first N tables.
        let (mut first, mut is_outside) = (0, String::from("false"));
        for (depth, Table { axis, entries }) in tables.iter().enumerate() {
            let axes = Vec::from_iter(
                order
                    .iter()
                    .map(|own| [unmoved.shape[*own], 2 * usize::from(own == axis)]),
            );
            let (entry, stride) = (
                format!(
                    "{} + {}",
                    shader.integer(first),
                    shader.offset(&axes, "own_item")
                ),
                shader.integer(view.strides[*axis]),
            );
            let mut value = format!("source{depth}(start)");
            if entries.iter().any(|entry| entry[1] != 0.0) {
                value = format!(
                    "blend({value}, source{depth}(start + i32(weight != 0.0) * {stride}), weight)"
                );
            }
            shader.add(&format!(
                "fn source{}(offset: i32) -> f32 {{
                    let weight = table({entry} + 1);
                    let start = offset + max(i32(table({entry})), 0) * {stride};
                    return {value};
                }}",
                depth + 1
            ));
            _ = write!(is_outside, " || table({entry}) < 0.0");
            first += 2 * entries.len();
        }
        let mut value = format!(
            "source{}({})",
            tables.len(),
            shader.offset(&unmoved.axes(order.iter().copied()), "item")
        );
        if let Some(filler) = filler {
            value = format!(
                "select({value}, {}, {is_outside})",
                shader.load_at(filler, "0")
            );
        }
        shader.add(&format!(
            "var<private> own_item: i32;\nfn compute(item: i32) -> f32 {{ own_item = item; return {value}; }}"
        ));
        view = builder.emit(
            Kernel::for_each(name, shader, unmoved.len()),
            &unmoved.shape,
            &order,
        );
    }
    Ok(view)
}

fn pad(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::Pad { mode } = node.op else {
        unreachable!("the rule is for pads")
    };
    let (x, filler) = (
        builder.input(node, 0)?,
        builder
            .optional_input(node, 2)?
            .unwrap_or(View::number(0.0)),
    );
    let table = |(axis, [before, after]): (usize, [i64; 2])| {
        Table::picking(
            axis,
            (-before..x.shape[axis] as i64 + after)
                .map(|at| geometry::pad_source(mode, x.shape[axis], at)),
        )
    };
    let tables: Vec<_> = builder
        .trace
        .pad_amounts(node)?
        .into_iter()
        .enumerate()
        .filter(|(_, pads)| *pads != [0, 0])
        .map(table)
        .collect();
    Ok(vec![remap(
        builder,
        "pad",
        x,
        &tables,
        (mode == PadMode::Constant).then_some(&filler),
    )?])
}

fn resize(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let (x, mut tables) = (builder.input(node, 0)?, Vec::new());
    for axis in 0..x.rank() {
        if let Some(positions) = builder.trace.resize_positions(node, axis, builder.cx)? {
            tables.push(Table {
                axis,
                entries: positions
                    .into_iter()
                    .map(|(index, weight)| [index as f32, weight])
                    .collect(),
            });
        }
    }
    Ok(vec![remap(builder, "resize", x, &tables, None)?])
}
