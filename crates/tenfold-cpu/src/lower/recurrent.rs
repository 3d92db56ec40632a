//! Recurrent layers, unrolled into products and chains.

use tenfold_ir::{Cell, Direction, Op};
use tenfold_kernels::{Function, Operand};
use tenfold_runtime::{StaticNode, Trace};
use tenfold_tensor::Tensor;

use super::expression::Expression;
use super::products::dense_layer;
use super::weights::Weights;
use super::{Builder, Result, Role, indexing, movement, typed};
use crate::indexed::Indexed;
use crate::kernel::Kernel;
use crate::view::{View, row_major};

/// The plan has a few steps for each step of the sequence.
const MAX_STEPS: usize = 4096;

const LENGTHS: usize = 4;
const PEEPHOLES: usize = 7;

pub fn role(node: &StaticNode, trace: &Trace) -> Option<Role> {
    let is_taken = matches!(
        node.op,
        Op::Recurrent {
            cell: Cell::Simple | Cell::Gru | Cell::GruLinearBeforeReset | Cell::Lstm,
            clip: None,
            ..
        }
    ) && [1, 2].iter().all(|&index| {
        node.input(index)
            .is_some_and(|id| trace[id].constant.is_some())
    }) && node.input(PEEPHOLES).is_none()
        && trace[node.input(0)?].shape[0] <= MAX_STEPS;
    is_taken.then_some(Role::Multiple(lower))
}

fn lower(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::Recurrent {
        cell: kind,
        direction,
        ..
    } = node.op
    else {
        unreachable!("the role is for recurrent layers")
    };
    let shape = builder.output_shape(node);
    let (mut sequences, mut hiddens, mut cells) = (Vec::new(), Vec::new(), Vec::new());
    let is_within = within_lengths(builder, node)?;
    for index in 0..shape[1] {
        let way = (index, direction == Direction::Reverse || index == 1);
        let (steps, mut hidden, mut cell) =
            one_direction(builder, node, kind, way, is_within.as_ref())?;
        let mut sequence = movement::join(builder, &steps, 0, &row_major(3));
        if let Some(is_within) = &is_within {
            // Steps past the end are zeros, and so is the last state of a sequence without steps.
            let (zero, has_steps) = (
                builder.constant(Tensor::scalar(0.0f32)),
                is_within.sliced(0, 0, 1, 1),
            );
            sequence = typed::choose(builder, is_within, &sequence, &zero);
            [hidden, cell] =
                [hidden, cell].map(|state| typed::choose(builder, &has_steps, &state, &zero));
        }
        sequences.push(builder.reshape(&sequence, &[shape[0], 1, shape[2], shape[3]]));
        hiddens.push(hidden);
        cells.push(cell);
    }
    let outputs = [(sequences, 1), (hiddens, 0), (cells, 0)]
        .into_iter()
        .take(node.outputs.len());
    Ok(outputs
        .map(|(parts, axis)| movement::join(builder, &parts, axis, &row_major(parts[0].rank())))
        .collect())
}

/// Whether each step of each sequence is within its length, as `[time, batch, 1]`. `None` if all are known to be.
fn within_lengths(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Option<View>> {
    let (time, batch) = (builder.output_shape(node)[0], builder.output_shape(node)[2]);
    let known = builder
        .known(node, LENGTHS)
        .map(Tensor::to_i64s)
        .transpose()?;
    if node.input(LENGTHS).is_none()
        || known.is_some_and(|lengths| lengths.iter().all(|&len| len == time as i64))
    {
        return Ok(None);
    }
    let lengths = indexing::indices(builder, node, LENGTHS);
    let flags = builder.allocate(1, &[time, batch, 1], &row_major(3));
    builder.emit(
        "within_lengths",
        Kernel::Indexed(Indexed::WithinLengths([time, batch])),
        &[&lengths],
        &flags,
    );
    Ok(Some(flags))
}

/// The hidden state at each step, then the last hidden and cell states. Each is `[1, batch, size]`.
fn one_direction(
    builder: &mut Builder<'_>,
    node: &StaticNode,
    kind: Cell,
    (index, is_reverse): (usize, bool),
    is_within: Option<&View>,
) -> Result<(Vec<View>, View, View)> {
    let &[time, _, batch, size] = builder.output_shape(node).as_slice() else {
        unreachable!("the type rule gives rank 4")
    };
    let [bias, hidden, cell] = [3, 5, 6].map(|operand| {
        builder
            .optional_input(node, operand)
            .map(|view| view.sliced(0, index, 1, 1))
    });
    let [w, r] = [1, 2].map(|operand| {
        let all = Weights::plain(builder.weight(node, operand));
        Weights {
            view: all.view.sliced(0, index, 1, 1).permuted(&[0, 2, 1]),
            ..all
        }
    });
    let zeros = builder
        .constant(Tensor::scalar(0.0f32))
        .broadcast(&[1, batch, size]);
    let [mut hidden, mut cell] = [hidden, cell].map(|state| state.unwrap_or_else(|| zeros.clone()));

    let width = r.view.shape[2];
    let mut addends: Vec<_> = bias
        .iter()
        .flat_map(|bias| [0, 1].map(|half| bias.sliced(1, half * width, width, 1)))
        .collect();
    // The reset gate scales this cell's second bias, so that cannot be added beforehand.
    let state_bias = addends.pop_if(|_| kind == Cell::GruLinearBeforeReset);
    let mut biases = Expression::new(&[time, batch, width]);
    addends.iter().fold(Operand::Source, |sum, bias| {
        biases.apply(builder, Function::Add, sum, bias)
    });
    let x = builder.input(node, 0);
    let projected = dense_layer(builder, &x, &w, biases)?;

    let mut steps = Vec::new();
    for step in (0..time).map(|step| if is_reverse { time - 1 - step } else { step }) {
        let (input, before) = (
            projected.sliced(0, step, 1, 1),
            (hidden.clone(), cell.clone()),
        );
        match kind {
            Cell::Lstm => (hidden, cell) = lstm_step(builder, &input, &r, &hidden, &cell)?,
            Cell::Simple => hidden = gates(builder, &input, &r, &hidden, Some(Function::Tanh))?,
            Cell::Gru => hidden = gru_step(builder, &input, &r, &hidden)?,
            _ => hidden = late_reset_step(builder, &input, &r, state_bias.as_ref(), &hidden)?,
        }
        if let Some(is_within) = is_within.map(|all| all.sliced(0, step, 1, 1)) {
            hidden = typed::choose(builder, &is_within, &hidden, &before.0);
            if kind == Cell::Lstm {
                cell = typed::choose(builder, &is_within, &cell, &before.1);
            }
        }
        steps.push(hidden.clone());
    }
    if is_reverse {
        steps.reverse();
    }
    Ok((steps, hidden, cell))
}

/// `activation(state * r + input)`.
fn gates(
    builder: &mut Builder<'_>,
    input: &View,
    r: &Weights<'_>,
    state: &View,
    activation: Option<Function>,
) -> Result<View> {
    let mut expression = Expression::new(&input.shape);
    let sum = expression.apply(builder, Function::Add, Operand::Source, input);
    if let Some(function) = activation {
        expression.push(function, &[sum]);
    }
    dense_layer(builder, state, r, expression)
}

fn activate(
    expression: &mut Expression,
    builder: &Builder<'_>,
    function: Function,
    view: &View,
) -> Operand {
    let operand = expression.read(builder, view);
    expression.push(function, &[operand])
}

fn lstm_step(
    builder: &mut Builder<'_>,
    input: &View,
    r: &Weights<'_>,
    hidden: &View,
    cell: &View,
) -> Result<(View, View)> {
    let (sums, size) = (gates(builder, input, r, hidden, None)?, hidden.shape[2]);
    let [input, output, forget, candidate] =
        [0, 1, 2, 3].map(|gate| sums.sliced(2, gate * size, size, 1));

    let mut next = Expression::new(&cell.shape);
    let forget = activate(&mut next, builder, Function::Sigmoid, &forget);
    let kept = next.apply(builder, Function::Mul, forget, cell);
    let added = [(Function::Sigmoid, &input), (Function::Tanh, &candidate)]
        .map(|(function, gate)| activate(&mut next, builder, function, gate));
    next.push(Function::MulAdd, &[added[0], added[1], kept]);
    let cell = next.emit(builder);

    let mut next = Expression::new(&cell.shape);
    let factors = [(Function::Sigmoid, &output), (Function::Tanh, &cell)]
        .map(|(function, view)| activate(&mut next, builder, function, view));
    next.push(Function::Mul, &factors);
    Ok((next.emit(builder), cell))
}

/// Appends a GRU's new state, which lies between the `tanh` of `sum` and the old state.
fn blend(
    next: &mut Expression,
    builder: &Builder<'_>,
    sum: Operand,
    update: Operand,
    hidden: &View,
) {
    let (candidate, old) = (
        next.push(Function::Tanh, &[sum]),
        next.read(builder, hidden),
    );
    let difference = next.push(Function::Sub, &[old, candidate]);
    next.push(Function::MulAdd, &[update, difference, candidate]);
}

fn gru_step(
    builder: &mut Builder<'_>,
    input: &View,
    r: &Weights<'_>,
    hidden: &View,
) -> Result<View> {
    let size = hidden.shape[2];
    let columns = |start, len| Weights {
        view: r.view.sliced(2, start, len, 1),
        ..*r
    };
    let both = gates(
        builder,
        &input.sliced(2, 0, 2 * size, 1),
        &columns(0, 2 * size),
        hidden,
        Some(Function::Sigmoid),
    )?;

    let mut recalled = Expression::new(&hidden.shape);
    let reset = recalled.read(builder, &both.sliced(2, size, size, 1));
    recalled.apply(builder, Function::Mul, reset, hidden);
    let recalled = recalled.emit_in(builder, &row_major(3));

    let mut next = Expression::new(&hidden.shape);
    let sum = next.apply(
        builder,
        Function::Add,
        Operand::Source,
        &input.sliced(2, 2 * size, size, 1),
    );
    let update = next.read(builder, &both.sliced(2, 0, size, 1));
    blend(&mut next, builder, sum, update, hidden);
    dense_layer(builder, &recalled, &columns(2 * size, size), next)
}

/// A GRU whose reset gate comes after the product, so that one product serves all gates.
fn late_reset_step(
    builder: &mut Builder<'_>,
    input: &View,
    r: &Weights<'_>,
    bias: Option<&View>,
    hidden: &View,
) -> Result<View> {
    let mut biased = Expression::new(&input.shape);
    if let Some(bias) = bias {
        biased.apply(builder, Function::Add, Operand::Source, bias);
    }
    let (recalled, size) = (dense_layer(builder, hidden, r, biased)?, hidden.shape[2]);

    let mut next = Expression::new(&hidden.shape);
    let [update, reset, last] = [0, 1, 2].map(|gate| {
        [&recalled, input].map(|all| next.read(builder, &all.sliced(2, gate * size, size, 1)))
    });
    let [update, reset] = [update, reset].map(|terms| {
        let sum = next.push(Function::Add, &terms);
        next.push(Function::Sigmoid, &[sum])
    });
    let sum = next.push(Function::MulAdd, &[reset, last[0], last[1]]);
    blend(&mut next, builder, sum, update, hidden);
    Ok(next.emit(builder))
}
