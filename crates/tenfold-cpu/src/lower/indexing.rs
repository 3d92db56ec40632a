//! Gathering, scattering and ranking.

use tenfold_ir::{Op, ScatterOp, geometry};
use tenfold_kernels::{AxisSplit, Elements, Ranking};
use tenfold_runtime::{StaticNode, Trace};
use tenfold_tensor::{DType, Tensor};

use super::builder::axis_of;
use super::{Builder, Result, Role, computed_as, constant_from, typed};
use crate::indexed::Indexed;
use crate::kernel::Kernel;
use crate::view::{Order, View, row_major};

pub fn role(node: &StaticNode, trace: &Trace) -> Option<Role> {
    let (input, indices) = (&trace[node.input(0)?], &trace[node.input(1)?]);
    let dtype = computed_as(input.dtype);
    let differ_only_along = |axis: i64| {
        let axis = geometry::axis_index(axis, input.shape.len());
        (0..input.shape.len())
            .all(|other| Some(other) == axis || input.shape[other] == indices.shape[other])
    };
    Some(Role::Single(match node.op {
        _ if !matches!(indices.dtype, DType::I32 | DType::I64) => return None,
        Op::Gather { .. } => gather,
        Op::GatherNd { batch_dims: 0 } => gather_slices,
        Op::ScatterNd {
            combine: ScatterOp::Replace,
        } => scatter_slices,
        Op::GatherElements { axis } if dtype.size() == Some(4) && differ_only_along(axis) => {
            gather_elements
        }
        Op::ScatterElements {
            axis,
            combine: ScatterOp::Replace | ScatterOp::Add,
        } if dtype == DType::F32 && differ_only_along(axis) => scatter_elements,
        Op::TopK { .. }
            if dtype == DType::F32
                && constant_from(1, node, trace)
                && input.shape.iter().all(|&size| u32::try_from(size).is_ok()) =>
        {
            return Some(Role::Multiple(top_k));
        }
        _ => return None,
    }))
}

/// An operand of indices, as row-major `i64`.
pub fn indices(builder: &mut Builder<'_>, node: &StaticNode, operand: usize) -> View {
    let indices = builder.input(node, operand);
    if indices.element_size == 4 {
        typed::widen_indices(builder, &indices)
    } else {
        builder.row_major(&indices)
    }
}

/// A dense input in `order`, its split around `axis` in elements, and an output with `len` slices along it.
pub fn along(
    builder: &mut Builder<'_>,
    view: &View,
    order: &[usize],
    axis: usize,
    len: usize,
) -> (View, AxisSplit, View) {
    let size_of = |axes: &mut dyn Iterator<Item = &usize>| {
        axes.take_while(|&&other| other != axis)
            .map(|&other| view.shape[other])
            .product()
    };
    let split = AxisSplit {
        outer: size_of(&mut order.iter()),
        size: view.shape[axis],
        inner: size_of(&mut order.iter().rev()),
    };
    let mut shape = view.shape.clone();
    shape[axis] = len;
    (
        builder.dense(view, order),
        split,
        builder.allocate_like(view, &shape, order),
    )
}

fn in_bytes(split: AxisSplit, view: &View) -> AxisSplit {
    AxisSplit {
        inner: split.inner * view.element_size,
        ..split
    }
}

/// Makes slice `i` along an axis, for `i` below `len`, a copy of slice `source(i)`.
pub fn take_along(
    builder: &mut Builder<'_>,
    view: &View,
    axis: usize,
    len: usize,
    source: impl Fn(usize) -> usize,
) -> Result<View> {
    let mut indices = builder.cx.vec_with_capacity(len)?;
    indices.extend((0..len).map(source));
    let (input, split, output) = along(builder, view, &view.order(), axis, len);
    builder.emit(
        "take",
        Kernel::Take(in_bytes(split, view), indices),
        &[&input],
        &output,
    );
    Ok(output)
}

fn gather(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::Gather { axis } = node.op else {
        unreachable!("the role is for gathers")
    };
    let table = builder.stored_input(node, 0);
    let axis = axis_of(axis, &table);
    let only_index = builder
        .known(node, 1)
        .filter(|indices| indices.len() == 1)
        .map(Tensor::to_i64s)
        .transpose()?;
    let taken = match only_index.and_then(|index| geometry::axis_index(index[0], table.shape[axis]))
    {
        Some(index) => table.sliced(axis, index, 1, 1),
        None => {
            let indices = indices(builder, node, 1);
            gather_along(builder, &table, axis, &indices)
        }
    };
    Ok(builder.reshape(&taken, builder.output_shape(node)))
}

fn gather_along(builder: &mut Builder<'_>, table: &View, axis: usize, indices: &View) -> View {
    let order = if table.is_broadcast() {
        row_major(table.rank())
    } else {
        table.order()
    };
    let (table, split, output) = along(builder, table, &order, axis, indices.len());
    let kernel = Kernel::Indexed(Indexed::Gather(in_bytes(split, &table), indices.len()));
    builder
        .emit("gather", kernel, &[&table, indices], &output)
        .work
        .bytes = (output.bytes() as u64).saturating_mul(2);
    output
}

/// The row that each of a node's tuples of indices names, with `table` seen as a matrix of the shape that it gives.
fn rows_of_tuples(
    builder: &mut Builder<'_>,
    node: &StaticNode,
    table: &View,
) -> (View, [usize; 2]) {
    let tuples = indices(builder, node, 1);
    let (indexed, rest) = table.shape.split_at(tuples.shape[tuples.rank() - 1]);
    let count = tuples.len() / indexed.len();
    let rows = builder.allocate(size_of::<i64>(), &[count], &[0]);
    builder.emit(
        "flatten_indices",
        Kernel::Indexed(Indexed::Flatten(count, indexed.into())),
        &[&tuples],
        &rows,
    );
    (rows, [indexed, rest].map(|sizes| sizes.iter().product()))
}

fn gather_slices(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let table = builder.stored_input(node, 0);
    let (rows, shape) = rows_of_tuples(builder, node, &table);
    let matrix = builder.reshape(&table, &shape);
    let taken = gather_along(builder, &matrix, 0, &rows);
    Ok(builder.reshape(&taken, builder.output_shape(node)))
}

fn scatter_slices(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let [input, updates] = [0, 2].map(|operand| builder.input(node, operand));
    let ((rows, [_, len]), updates) = (
        rows_of_tuples(builder, node, &input),
        builder.row_major(&updates),
    );
    let output = builder.allocate_like(&input, &input.shape, &row_major(input.rank()));
    builder.copy(&input, &output);
    let kernel = Kernel::Indexed(Indexed::Overwrite(rows.len(), len * input.element_size));
    builder.emit("scatter", kernel, &[&rows, &updates], &output);
    Ok(output)
}

fn gather_elements(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::GatherElements { axis } = node.op else {
        unreachable!("the role is for it")
    };
    let (input, indices) = (builder.input(node, 0), indices(builder, node, 1));
    Ok(elements_at(
        builder,
        &input,
        axis_of(axis, &input),
        &indices,
        &row_major(input.rank()),
    ))
}

/// `indices` are dense in `order`, and so is the result.
fn elements_at(
    builder: &mut Builder<'_>,
    input: &View,
    axis: usize,
    indices: &View,
    order: &[usize],
) -> View {
    let count = indices.shape[axis];
    let (input, shape, output) = along(builder, input, order, axis, count);
    let kernel = Kernel::Indexed(Indexed::GatherElements(Elements { shape, count }));
    builder.emit("gather_elements", kernel, &[&input, indices], &output);
    output
}

fn scatter_elements(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::ScatterElements { axis, combine } = node.op else {
        unreachable!("the role is for it")
    };
    let [input, updates] = [0, 2].map(|operand| builder.input(node, operand));
    let (axis, indices, updates) = (
        axis_of(axis, &input),
        indices(builder, node, 1),
        builder.row_major(&updates),
    );
    let (input, shape, output) = along(
        builder,
        &input,
        &row_major(input.rank()),
        axis,
        input.shape[axis],
    );
    let kernel = Kernel::Indexed(Indexed::ScatterElements(
        Elements {
            shape,
            count: indices.shape[axis],
        },
        combine,
    ));
    builder.emit(
        "scatter_elements",
        kernel,
        &[&input, &indices, &updates],
        &output,
    );
    Ok(output)
}

fn top_k(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::TopK { axis, largest } = node.op else {
        unreachable!("the role is for it")
    };
    let (input, shape) = (builder.input(node, 0), builder.output_shape(node));
    let axis = axis_of(axis, &input);
    let order: Order = (0..input.rank())
        .filter(|&other| other != axis)
        .chain([axis])
        .collect();
    let (input, indices) = (
        builder.dense(&input, &order),
        builder.allocate(size_of::<i64>(), shape, &order),
    );
    let ranking = Ranking {
        shape: [input.len() / input.shape[axis], input.shape[axis]],
        count: shape[axis],
        largest,
    };
    builder.emit("top_k", Kernel::Ranking(ranking), &[&input], &indices);
    Ok(vec![
        elements_at(builder, &input, axis, &indices, &order),
        indices,
    ])
}
