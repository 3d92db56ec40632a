//! Gathering, scattering and ranking.

use tenfold_ir::Op;
use tenfold_lower::{Element, Node, Order, Result, Task, View, row_major};
use tenfold_runtime::Size;
use tenfold_tensor::DType;

use super::split::Split;
use super::target::{Builder, Role};
use super::typed::{computed_as, widen_indices};
use crate::method::Method;
use crate::scatters::Combiner;

const INDEX: Element = Element::plain(DType::I64);

pub fn role(node: Node<'_>) -> Option<Role> {
    let input = node.input(0);
    let indices = node
        .optional(1)
        .filter(|indices| matches!(indices.dtype(), DType::I32 | DType::I64))?;
    let differ_only_along = |axis: i64| {
        (0..input.rank())
            .all(|other| other == node.axis(axis) || input.shape()[other] == indices.shape()[other])
    };
    let lie_within = |axis: i64| {
        (0..input.rank())
            .all(|other| other == node.axis(axis) || input.shape()[other] >= indices.shape()[other])
    };
    Some(Role::Single(match *node.op() {
        Op::Gather { .. } => gather,
        Op::GatherNd { batch_dims: 0 } => gather_slices,
        Op::ScatterNd { .. } if combiner(node).is_some() => scatter_slices,
        Op::GatherElements { axis } if lie_within(axis) => gather_elements,
        Op::ScatterElements { axis, .. } if combiner(node).is_some() && differ_only_along(axis) => {
            scatter_elements
        }
        // The kernel ranks positions as `u32`.
        Op::TopK { axis, .. }
            if input.is_real() && input.shape()[node.axis(axis)] <= u32::MAX as usize =>
        {
            return Some(Role::Multiple(top_k));
        }
        _ => return None,
    }))
}

fn combiner(node: Node<'_>) -> Option<Combiner> {
    let (Op::ScatterNd { combine } | Op::ScatterElements { combine, .. }) = *node.op() else {
        return None;
    };
    Combiner::of(combine, computed_as(node.input(0)))
}

/// An operand of indices, as row-major `i64`.
pub fn indices(builder: &mut Builder<'_>, node: Node<'_>, operand: usize) -> Result<View> {
    let indices = builder.input(node, operand)?;
    Ok(if indices.element == INDEX {
        builder.row_major(&indices)
    } else {
        widen_indices(builder, &indices)
    })
}

fn gather(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::Gather { axis } = *node.op() else {
        unreachable!("the role is for gathers")
    };
    let table = builder.stored(node.input(0))?;
    let taken = match node.only_index() {
        Some(index) => table.sliced(node.axis(axis), index, 1),
        None => {
            let indices = indices(builder, node, 1)?;
            gather_along(builder, &table, node.axis(axis), &indices)
        }
    };
    Ok(builder.reshape(&taken, node.shape()))
}

fn gather_along(builder: &mut Builder<'_>, table: &View, axis: usize, indices: &View) -> View {
    let order = if table.is_broadcast() {
        row_major(table.rank())
    } else {
        table.order()
    };
    let split = Split::new(builder, table, &order, axis);
    let task = split
        .task(Method::Gather)
        .reading([indices])
        .with_sizes([indices.len()]);
    split.emit(builder, task, indices.len())
}

/// The row that each of a node's tuples of indices names, with its first operand seen as a matrix of the sizes given.
fn rows_of_tuples(builder: &mut Builder<'_>, node: Node<'_>) -> Result<(View, [Size; 2])> {
    let tuples = indices(builder, node, 1)?;
    let last = tuples.rank() - 1;
    let (indexed, rest) = node.input(0).shape().split_at(tuples.shape[last].pinned());
    let rows = builder.allocate(INDEX, &[tuples.shape[..last].iter().product()], &[0]);
    builder.emit(
        Task::new(Method::FlattenIndices)
            .reading([&tuples])
            .with_sizes(indexed.iter().copied()),
        &rows,
    );
    Ok((rows, [indexed, rest].map(|sizes| sizes.iter().product())))
}

fn gather_slices(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let table = builder.stored(node.input(0))?;
    let (rows, shape) = rows_of_tuples(builder, node)?;
    let matrix = builder.reshape(&table, &shape);
    let taken = gather_along(builder, &matrix, 0, &rows);
    Ok(builder.reshape(&taken, node.shape()))
}

fn scatter_slices(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let input = builder.input(node, 0)?;
    let updates = builder.input(node, 2)?;
    let updates = builder.row_major(&updates);
    let (rows, _) = rows_of_tuples(builder, node)?;
    let output = builder.copied(&input, &row_major(input.rank()));
    let combiner = combiner(node).expect("the role checked the type");
    builder.emit(
        Task::new(Method::ScatterSlices(combiner)).reading([&rows, &updates]),
        &output,
    );
    Ok(output)
}

fn gather_elements(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::GatherElements { axis } = *node.op() else {
        unreachable!("the role is for it")
    };
    let input = builder.input(node, 0)?;
    let indices = indices(builder, node, 1)?;
    let others = (0..input.rank()).filter(|&other| other != node.axis(axis));
    let input = others.fold(input, |view, other| {
        view.sliced(other, 0, indices.shape[other])
    });
    Ok(elements_at(
        builder,
        &input,
        node.axis(axis),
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
    let split = Split::new(builder, input, order, axis);
    let task = split
        .task(Method::GatherElements)
        .reading([indices])
        .with_sizes([count]);
    split.emit(builder, task, count)
}

fn scatter_elements(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::ScatterElements { axis, .. } = *node.op() else {
        unreachable!("the role is for it")
    };
    let axis = node.axis(axis);
    let input = builder.input(node, 0)?;
    let indices = indices(builder, node, 1)?;
    let updates = builder.input(node, 2)?;
    let updates = builder.row_major(&updates);
    let split = Split::new(builder, &input, &row_major(input.rank()), axis);
    let combiner = combiner(node).expect("the role checked the type");
    let task = split
        .task(Method::ScatterElements(combiner))
        .reading([&indices, &updates])
        .with_sizes([indices.shape[axis]]);
    Ok(split.emit(builder, task, input.shape[axis]))
}

fn top_k(builder: &mut Builder<'_>, node: Node<'_>) -> Result<Vec<View>> {
    let Op::TopK { axis, largest } = *node.op() else {
        unreachable!("the role is for it")
    };
    let axis = node.axis(axis);
    let input = builder.input(node, 0)?;
    let order: Order = (0..input.rank())
        .filter(|&other| other != axis)
        .chain([axis])
        .collect();
    let input = builder.dense(&input, &order);
    let indices = builder.allocate(INDEX, node.shape(), &order);
    let sizes = [
        input.len() / input.shape[axis],
        input.shape[axis],
        node.shape()[axis],
    ];
    builder.emit(
        Task::new(Method::TopK { largest })
            .reading([&input])
            .with_sizes(sizes),
        &indices,
    );
    Ok(vec![
        elements_at(builder, &input, axis, &indices, &order),
        indices,
    ])
}
