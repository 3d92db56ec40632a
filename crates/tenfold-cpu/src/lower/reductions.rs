//! Reductions, softmax and normalization.

use tenfold_ir::geometry::channels_last;
use tenfold_ir::{Layout, Op, PoolOp, ReduceOp};
use tenfold_kernels::{
    AxisSplit, Function, Normalization, Operand, Reduction, ReductionKind, Softmax,
};
use tenfold_runtime::{StaticNode, Trace};
use tenfold_tensor::Shape;

use super::builder::axis_of;
use super::expression::Expression;
use super::pending::Lines;
use super::{Builder, Result, Role, all_floats, constant_from};
use crate::kernel::Kernel;
use crate::view::{Order, View};

pub fn role(node: &StaticNode, trace: &Trace) -> Option<Role> {
    Some(Role::Single(match node.op {
        Op::Reduce { kind, .. } if parts(kind).is_some() && constant_from(1, node, trace) => {
            reduction
        }
        Op::GlobalPool { .. } => global_pool,
        Op::Softmax { .. } => softmax,
        Op::LayerNorm { .. } | Op::RmsNorm { .. }
            if node.outputs.len() == 1 && all_floats(node, trace) =>
        {
            normalization
        }
        Op::GroupNorm { .. } if all_floats(node, trace) => group_norm,
        _ => return None,
    }))
}

/// What is done to each element before the reduction, the reduction, and what is done to its result.
fn parts(kind: ReduceOp) -> Option<(Option<Function>, ReductionKind, Option<Function>)> {
    Some(match kind {
        ReduceOp::Sum => (None, ReductionKind::Sum, None),
        ReduceOp::Mean => (None, ReductionKind::Mean, None),
        ReduceOp::Min => (None, ReductionKind::Min, None),
        ReduceOp::Max => (None, ReductionKind::Max, None),
        ReduceOp::L1 => (Some(Function::Abs), ReductionKind::Sum, None),
        ReduceOp::SumSquare => (Some(Function::Mul), ReductionKind::Sum, None),
        ReduceOp::L2 => (
            Some(Function::Mul),
            ReductionKind::Sum,
            Some(Function::Sqrt),
        ),
        _ => return None,
    })
}

/// Applies a function, if there is one, with the element as all its operands.
fn map(builder: &mut Builder<'_>, view: View, function: Option<Function>) -> View {
    let Some(function) = function else {
        return view;
    };
    let mut expression = Expression::new(&view.shape);
    let x = expression.read(builder, &view);
    expression.push(function, &[x, x]);
    expression.emit(builder)
}

/// Reduces axes to size 1. Those that are neighbours in memory go in one step.
pub fn reduce(
    builder: &mut Builder<'_>,
    view: &View,
    kind: ReductionKind,
    is_reduced: impl Fn(usize) -> bool,
) -> View {
    let order = view.order();
    let mut view = view.clone();
    while let Some(first) = order
        .iter()
        .position(|&axis| is_reduced(axis) && view.shape[axis] > 1)
    {
        let input = builder.dense(&view, &order);
        let end = first
            + order[first..]
                .iter()
                .take_while(|&&axis| is_reduced(axis) || input.shape[axis] == 1)
                .count();
        let size_of = |axes: &[usize]| axes.iter().map(|&axis| input.shape[axis]).product();
        let shape = AxisSplit {
            outer: size_of(&order[..first]),
            size: size_of(&order[first..end]),
            inner: size_of(&order[end..]),
        };
        order[first..end]
            .iter()
            .for_each(|&axis| view.shape[axis] = 1);
        view = builder.floats(&view.shape, &order);
        builder
            .emit(
                "reduce",
                Kernel::Reduction(Reduction { kind, shape }),
                &[&input],
                &view,
            )
            .work
            .flops = input.len() as u64;
    }
    view
}

fn reduction(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::Reduce {
        kind,
        empty_is_none,
        ..
    } = node.op
    else {
        unreachable!("the role is for reductions")
    };
    let (before, kind, after) = parts(kind).expect("the role checked the kind");
    let input = builder.input(node, 0);
    let axes: Shape = builder
        .trace()
        .integers(node, 1)?
        .unwrap_or_default()
        .iter()
        .map(|&axis| axis_of(axis, &input))
        .collect();
    let input = map(builder, input, before);
    let reduced = reduce(builder, &input, kind, |axis| {
        axes.contains(&axis) || (axes.is_empty() && !empty_is_none)
    });
    let result = map(builder, reduced, after);
    Ok(builder.reshape(&result, builder.output_shape(node)))
}

fn global_pool(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::GlobalPool { kind, layout } = node.op else {
        unreachable!("the role is for global pools")
    };
    let input = builder.input(node, 0);
    let channel = channels_last(layout, input.rank())[input.rank() - 1];
    let kind = if kind == PoolOp::Max {
        ReductionKind::Max
    } else {
        ReductionKind::Mean
    };
    Ok(reduce(builder, &input, kind, |axis| {
        axis != 0 && axis != channel
    }))
}

/// The view as a row-major matrix whose columns are `axes`, with the order that this takes and an output like it.
fn as_rows(
    builder: &mut Builder<'_>,
    view: &View,
    axes: std::ops::Range<usize>,
) -> (View, View, [usize; 2]) {
    let order: Order = view
        .order()
        .into_iter()
        .filter(|axis| !axes.contains(axis))
        .chain(axes.clone())
        .collect();
    let columns = view.shape[axes].iter().product::<usize>();
    (
        builder.dense(view, &order),
        builder.floats(&view.shape, &order),
        [view.len() / columns, columns],
    )
}

fn softmax(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::Softmax { axis, log } = node.op else {
        unreachable!("the role is for softmax")
    };
    let input = builder.input(node, 0);
    let axis = axis_of(axis, &input);
    let (input, output, shape) = as_rows(builder, &input, axis..axis + 1);
    builder.emit(
        "softmax",
        Kernel::Softmax(Softmax { shape, log }),
        &[&input],
        &output,
    );
    Ok(output)
}

fn normalization(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let (Op::LayerNorm { axis, epsilon } | Op::RmsNorm { axis, epsilon }) = node.op else {
        unreachable!("the role is for normalizations")
    };
    let input = builder.input(node, 0);
    let axis = axis_of(axis, &input);
    let (input, output, shape) = as_rows(builder, &input, axis..input.rank());
    let affine = [1, 2].map(|index| {
        builder
            .optional_input(node, index)
            .map(|view| view.broadcast(&input.shape))
    });
    // A scale or bias that differs from row to row needs a pass of its own.
    let is_by_column = affine
        .iter()
        .flatten()
        .all(|view| view.strides[..axis].iter().all(|&stride| stride == 0));
    let rows = affine.each_ref().map(|view| {
        let first_row = (0..axis).fold(view.clone().filter(|_| is_by_column)?, |view, axis| {
            view.sliced(axis, 0, 1, 1)
        });
        Some(builder.row_major(&first_row))
    });
    let kernel = Normalization {
        shape,
        epsilon,
        centre: matches!(node.op, Op::LayerNorm { .. }),
    };
    let inputs: Vec<&View> = [&input].into_iter().chain(rows.iter().flatten()).collect();
    builder.emit(
        "normalize",
        Kernel::Normalization(kernel, rows.each_ref().map(Option::is_some)),
        &inputs,
        &output,
    );
    if let Some(outermost) = (0..axis)
        .filter(|&axis| output.shape[axis] > 1)
        .max_by_key(|&axis| output.strides[axis])
    {
        builder.set_lines(Lines::along(
            outermost,
            &inputs,
            &output,
            shape[0] * (shape[1] / 4 + 40),
        ));
    }
    if is_by_column {
        return Ok(output);
    }
    let mut expression = Expression::new(&output.shape);
    let mut result = expression.read(builder, &output);
    for (function, view) in [Function::Mul, Function::Add].into_iter().zip(&affine) {
        result = view.as_ref().map_or(result, |view| {
            expression.apply(builder, function, result, view)
        });
    }
    Ok(expression.emit(builder))
}

fn group_norm(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::GroupNorm {
        groups,
        epsilon,
        layout,
    } = node.op
    else {
        unreachable!("the role is for group norms")
    };
    let input = builder.input(node, 0);
    let channel = if layout == Layout::ChannelsFirst {
        1
    } else {
        input.rank() - 1
    };
    let groups = groups.unwrap_or(input.shape[channel]);
    let split = |shape: &[usize]| {
        [
            &shape[..channel],
            &[groups, input.shape[channel] / groups],
            &shape[channel + 1..],
        ]
        .concat()
    };
    let x = builder.reshape(&input, &split(&input.shape));
    let [scale, bias] = [1, 2].map(|index| {
        let view = builder.input(node, index);
        builder.reshape(&view, &split(&vec![1; input.rank()]))
    });
    let mean_of = |builder: &mut Builder<'_>, view: &View| {
        reduce(builder, view, ReductionKind::Mean, |axis| {
            axis != 0 && axis != channel
        })
    };
    let mean = mean_of(builder, &x);
    let centred = |builder: &Builder<'_>| {
        let mut expression = Expression::new(&x.shape);
        let x = expression.read(builder, &x);
        (
            expression.apply(builder, Function::Sub, x, &mean),
            expression,
        )
    };

    let (difference, mut squares) = centred(builder);
    squares.push(Function::Mul, &[difference, difference]);
    let squares = squares.emit(builder);
    let variance = mean_of(builder, &squares);

    let mut factor = Expression::new(
        &variance
            .shape
            .iter()
            .zip(&scale.shape)
            .map(|(&a, &b)| a.max(b))
            .collect::<Shape>(),
    );
    let padded = factor.apply(
        builder,
        Function::Add,
        Operand::Constant(epsilon),
        &variance,
    );
    let (deviation, scale) = (
        factor.push(Function::Sqrt, &[padded]),
        factor.read(builder, &scale),
    );
    factor.push(Function::Div, &[scale, deviation]);
    let factor = factor.emit(builder);

    let (difference, mut result) = centred(builder);
    let scaled = result.apply(builder, Function::Mul, difference, &factor);
    result.apply(builder, Function::Add, scaled, &bias);
    let result = result.emit(builder);
    Ok(builder.reshape(&result, &input.shape))
}
