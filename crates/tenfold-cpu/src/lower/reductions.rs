//! Reductions, softmax and the normalization of rows.

use std::ops::Range;

use tenfold_ir::{Op, ReduceOp, UnaryOp};
use tenfold_kernels::ReductionKind;
use tenfold_lower::operators::reductions::Reduction;
use tenfold_lower::{Expression, Function, Node, Operand, Order, Result, Task, View};
use tenfold_runtime::Size;

use super::target::{Builder, Role};
use crate::method::{Method, Normalize};

pub fn role(node: Node<'_>) -> Option<Role> {
    Some(Role::Single(match node.op() {
        Op::Softmax { .. } => softmax,
        Op::LayerNorm { .. } | Op::RmsNorm { .. }
            if node.outputs().len() == 1 && node.reads_reals() =>
        {
            normalization
        }
        _ => match Reduction::of(node)?.kind {
            ReduceOp::LogSumExp => log_sum_exp,
            kind => Parts::of(kind).map(|_| reduction)?,
        },
    }))
}

/// A reduction in the kernels' terms.
struct Parts {
    /// What is done to each element first.
    before: Option<Function>,
    kind: ReductionKind,
    /// What is done to the result.
    after: Option<Function>,
}

impl Parts {
    fn of(kind: ReduceOp) -> Option<Parts> {
        let only = |kind| Parts {
            before: None,
            kind,
            after: None,
        };
        Some(match kind {
            ReduceOp::Sum => only(ReductionKind::Sum),
            ReduceOp::Mean => only(ReductionKind::Mean),
            ReduceOp::Min => only(ReductionKind::Min),
            ReduceOp::Max => only(ReductionKind::Max),
            ReduceOp::L1 => Parts {
                before: Some(Function::Unary(UnaryOp::Abs)),
                ..only(ReductionKind::Sum)
            },
            ReduceOp::SumSquare => only(ReductionKind::SumOfSquares),
            ReduceOp::LogSum => Parts {
                after: Some(Function::Unary(UnaryOp::Log)),
                ..only(ReductionKind::Sum)
            },
            ReduceOp::L2 => Parts {
                after: Some(Function::SQRT),
                ..only(ReductionKind::SumOfSquares)
            },
            _ => return None,
        })
    }
}

/// Applies a function, if there is one, with the element as all its operands.
fn map(builder: &mut Builder<'_>, view: View, function: Option<Function>) -> View {
    let Some(function) = function else {
        return view;
    };
    let mut expression = Expression::new(&view.shape);
    let x = expression.read(builder, &view);
    let operands = if matches!(function, Function::Unary(_)) {
        1
    } else {
        2
    };
    expression.push(function, &[x, x][..operands]);
    expression.emit(builder)
}

/// Reduces axes to size 1. Those that are neighbours in memory go in one step.
pub fn reduce(
    builder: &mut Builder<'_>,
    view: &View,
    mut kind: ReductionKind,
    axes: &[usize],
) -> View {
    let order = view.order();
    let mut view = view.clone();
    while let Some(first) = order
        .iter()
        .position(|axis| axes.contains(axis) && view.shape[*axis] > 1)
    {
        let input = builder.dense(&view, &order);
        let together = order[first..]
            .iter()
            .take_while(|axis| axes.contains(axis) || input.shape[**axis] == 1);
        let end = first + together.count();
        let size_of = |axes: &[usize]| axes.iter().map(|&axis| input.shape[axis]).product();
        let split = [&order[..first], &order[first..end], &order[end..]].map(size_of);
        order[first..end]
            .iter()
            .for_each(|&axis| view.shape[axis] = 1.into());
        view = builder.floats(&view.shape, &order);
        builder.emit(
            Task::new(Method::Reduce(kind))
                .reading([&input])
                .with_sizes(split),
            &view,
        );
        if kind == ReductionKind::SumOfSquares {
            kind = ReductionKind::Sum;
        }
    }
    // Without a long axis, nothing was squared yet.
    map(
        builder,
        view,
        (kind == ReductionKind::SumOfSquares).then_some(Function::MUL),
    )
}

fn reduction(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Reduction { kind, axes } = Reduction::of(node).expect("the role is for reductions");
    let parts = Parts::of(kind).expect("the role checked the kind");
    let input = builder.input(node, 0)?;
    let input = map(builder, input, parts.before);
    let reduced = reduce(builder, &input, parts.kind, &axes);
    let result = map(builder, reduced, parts.after);
    Ok(builder.reshape(&result, node.shape()))
}

fn log_sum_exp(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Reduction { axes, .. } = Reduction::of(node).expect("the role is for reductions");
    let input = builder.input(node, 0)?;
    let largest = reduce(builder, &input, ReductionKind::Max, &axes);
    // An infinite shift would turn the largest element into NaN.
    let mut shift = Expression::new(&largest.shape);
    let largest = shift.read(builder, &largest);
    shift.push(
        Function::Clamp,
        &[
            largest,
            Operand::Constant(f32::MIN),
            Operand::Constant(f32::MAX),
        ],
    );
    let shift = shift.emit(builder);

    let mut powers = Expression::new(&input.shape);
    let x = powers.read(builder, &input);
    let shifted = powers.apply(builder, Function::SUB, x, &shift);
    powers.push(Function::Unary(UnaryOp::Exp), &[shifted]);
    let powers = powers.emit(builder);
    let sums = reduce(builder, &powers, ReductionKind::Sum, &axes);

    let mut result = Expression::new(&sums.shape);
    let sum = result.read(builder, &sums);
    let logarithm = result.push(Function::Unary(UnaryOp::Log), &[sum]);
    result.apply(builder, Function::ADD, logarithm, &shift);
    let result = result.emit(builder);
    Ok(builder.reshape(&result, node.shape()))
}

/// A view as a row-major matrix, and an output that is laid out like it.
struct Rows {
    input: View,
    output: View,
    /// The rows and the columns.
    sizes: [Size; 2],
}

impl Rows {
    fn new(builder: &mut Builder<'_>, view: &View, columns: Range<usize>) -> Rows {
        let others: Order = view
            .order()
            .into_iter()
            .filter(|axis| !columns.contains(axis))
            .collect();
        let order: Order = others.iter().copied().chain(columns.clone()).collect();
        Rows {
            input: builder.dense(view, &order),
            output: builder.floats(&view.shape, &order),
            sizes: [
                others.iter().map(|&axis| view.shape[axis]).product(),
                view.shape[columns].iter().product(),
            ],
        }
    }

    fn task(&self, method: Method) -> Task<Method> {
        Task::new(method)
            .reading([&self.input])
            .with_sizes(self.sizes)
    }
}

fn softmax(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::Softmax { axis, log } = *node.op() else {
        unreachable!("the role is for softmax")
    };
    let axis = node.axis(axis);
    let input = builder.input(node, 0)?;
    let rows = Rows::new(builder, &input, axis..axis + 1);
    builder.emit(rows.task(Method::Softmax { log }), &rows.output);
    Ok(rows.output)
}

fn normalization(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let (Op::LayerNorm { axis, epsilon } | Op::RmsNorm { axis, epsilon }) = *node.op() else {
        unreachable!("the role is for normalizations")
    };
    let axis = node.axis(axis);
    let input = builder.input(node, 0)?;
    let rows = Rows::new(builder, &input, axis..input.rank());
    let scale = builder
        .optional_input(node, 1)?
        .map(|scale| scale.broadcast(&input.shape));
    let bias = builder
        .optional_input(node, 2)?
        .map(|bias| bias.broadcast(&input.shape));

    // A scale or bias that differs from row to row needs a pass of its own.
    let is_by_column = scale
        .iter()
        .chain(&bias)
        .all(|view| view.strides[..axis].iter().all(|&stride| stride == 0));
    let mut task = rows.task(Method::Normalize(Normalize {
        epsilon,
        is_centred: matches!(node.op(), Op::LayerNorm { .. }),
        axis,
        has_scale: is_by_column && scale.is_some(),
        has_bias: is_by_column && bias.is_some(),
    }));
    for view in scale.iter().chain(&bias).filter(|_| is_by_column) {
        let first_row = (0..axis).fold(view.clone(), |view, axis| view.sliced(axis, 0, 1));
        task = task.reading([&builder.row_major(&first_row)]);
    }
    builder.emit(task, &rows.output);
    if is_by_column {
        return Ok(rows.output);
    }
    let mut expression = Expression::new(&input.shape);
    let mut result = expression.read(builder, &rows.output);
    for (function, view) in [(Function::MUL, scale), (Function::ADD, bias)] {
        result = view.map_or(result, |view| {
            expression.apply(builder, function, result, &view)
        });
    }
    Ok(expression.emit(builder))
}
