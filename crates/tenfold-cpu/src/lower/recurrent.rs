//! Recurrent layers: one product for all inputs, and then a loop of products and chains.

use tenfold_ir::{Cell, Op, UnaryOp};
use tenfold_lower::{
    Carried, Direction, Element, Expression, Function, Node, Operand, Result, Task, View, row_major,
};
use tenfold_runtime::Size;
use tenfold_tensor::{DType, Tensor};

use super::indexing::indices;
use super::products::dense_layer;
use super::stored::Weights;
use super::target::{Builder, Role};
use super::typed::choose;
use crate::method::Method;

const INPUT_WEIGHTS: usize = 1;
const STATE_WEIGHTS: usize = 2;
const BIASES: usize = 3;
const LENGTHS: usize = 4;
const FIRST_HIDDEN: usize = 5;
const FIRST_CELL: usize = 6;
const PEEPHOLES: usize = 7;

const SIGMOID: Function = Function::Unary(UnaryOp::Sigmoid);
const TANH: Function = Function::Unary(UnaryOp::Tanh);

pub fn role(node: Node<'_>) -> Option<Role> {
    let Op::Recurrent {
        cell: Cell::Simple | Cell::Gru | Cell::GruLinearBeforeReset | Cell::Lstm,
        clip: None,
        ..
    } = node.op()
    else {
        return None;
    };
    let has_weights =
        node.input(INPUT_WEIGHTS).is_constant() && node.input(STATE_WEIGHTS).is_constant();
    (has_weights && node.optional(PEEPHOLES).is_none()).then_some(Role::Multiple(lower))
}

/// The slice at an index of a view's first axis.
fn row(view: &View, index: usize) -> View {
    let slice = view.sliced(0, index, 1);
    slice.with_axes(slice.axes().skip(1))
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>) -> Result<Vec<View>> {
    // The hidden state at each step is [time, directions, batch, size]. The last hidden and cell states lack the time.
    let outputs = Vec::from_iter(
        node.outputs()
            .map(|output| builder.floats(output.shape(), &row_major(output.rank()))),
    );
    let is_within = within_lengths(builder, node)?;
    let zero = builder.constant(Tensor::scalar(0.0f32));
    for index in 0..node.shape()[1].pinned() {
        let layer = Layer::new(builder, node, index)?;
        let sequence = row(&outputs[0].permuted(&[1, 0, 2, 3]), index);
        let states = layer.run(builder, &sequence, is_within.as_ref())?;
        for (state, output) in states.iter().zip(&outputs[1..]) {
            // The last state of a sequence without steps is 0.
            let last = is_within
                .as_ref()
                .map(|is_within| choose(builder, &row(is_within, 0), state, &zero));
            builder.copy(last.as_ref().unwrap_or(state), &row(output, index));
        }
    }
    Ok(outputs)
}

/// Whether each step of each sequence is within its length, as `[time, batch, 1]`. `None` if all are known to be.
fn within_lengths(builder: &mut Builder<'_>, node: Node<'_>) -> Result<Option<View>> {
    let Some(lengths) = node.optional(LENGTHS) else {
        return Ok(None);
    };
    let time = node.shape()[0];
    let constant = lengths.tensor().map(Tensor::to_i64s).transpose()?;
    let is_whole = |&len: &i64| usize::try_from(len).is_ok_and(|len| time == len);
    if constant.is_some_and(|lengths| lengths.iter().all(is_whole)) {
        return Ok(None);
    }
    let lengths = indices(builder, node, LENGTHS)?;
    let flags = builder.allocate(
        Element::plain(DType::Bool),
        &[time, node.shape()[2], 1.into()],
        &row_major(3),
    );
    builder.emit(Task::new(Method::WithinLengths).reading([&lengths]), &flags);
    Ok(Some(flags))
}

/// One direction of a recurrent node.
struct Layer<'a> {
    cell: Cell,
    direction: Direction,
    /// Each step's input times its weights, with the biases: `[time, batch, gates * size]`.
    projected: View,
    /// `[size, gates * size]`.
    state_weights: Weights<'a>,
    /// The reset gate of one kind of cell scales this, so it cannot be added beforehand.
    state_bias: Option<View>,
    /// The hidden state, and for an LSTM its cell state. Each is `[batch, size]`.
    states: Vec<View>,
}

impl<'a> Layer<'a> {
    fn new(builder: &mut Builder<'_>, node: Node<'a>, index: usize) -> Result<Self> {
        let Op::Recurrent {
            cell, direction, ..
        } = *node.op()
        else {
            unreachable!("the role is for recurrent layers")
        };
        let &[time, _, batch, size] = node.shape() else {
            unreachable!("the type rule gives rank 4")
        };
        let weights = |operand| -> Result<Weights<'a>> {
            let all = Weights::plain(builder.weight(node.input(operand))?);
            Ok(all.seen_as(|view| row(&view, index).permuted(&[1, 0])))
        };
        let input_weights = weights(INPUT_WEIGHTS)?;
        let state_weights = weights(STATE_WEIGHTS)?;
        let width = state_weights.view.shape[1];

        let both = builder.optional_input(node, BIASES)?;
        let mut biases =
            both.map_or_else(Vec::new, |both| row(&both, index).parts(0, [width, width]));
        let state_bias = biases.pop_if(|_| cell == Cell::GruLinearBeforeReset);
        let mut biased = Expression::new(&[time, batch, width]);
        biases.iter().fold(Operand::Source, |sum, bias| {
            biased.apply(builder, Function::ADD, sum, bias)
        });
        let x = builder.input(node, 0)?;
        let projected = dense_layer(builder, &x, &input_weights, biased)?;

        let mut states = Vec::new();
        for operand in FIRST_HIDDEN..=if cell == Cell::Lstm {
            FIRST_CELL
        } else {
            FIRST_HIDDEN
        } {
            let initial = match builder.optional_input(node, operand)? {
                Some(given) => row(&given, index),
                None => builder
                    .constant(Tensor::scalar(0.0f32))
                    .broadcast(&[batch, size]),
            };
            states.push(builder.state(&initial));
        }
        let direction =
            Direction::backward_if(direction == tenfold_ir::Direction::Reverse || index == 1);
        Ok(Layer {
            cell,
            direction,
            projected,
            state_weights,
            state_bias,
            states,
        })
    }

    /// Fills `sequence` with the hidden state of each step, and gives the last states.
    fn run(
        self,
        builder: &mut Builder<'_>,
        sequence: &View,
        is_within: Option<&View>,
    ) -> Result<Vec<View>> {
        builder.repeat(self.projected.shape[0], |builder| {
            let input = builder.read_turn(&self.projected, self.direction);
            let mut next = self.step(builder, &input)?;
            let mut shown = next[0].clone();
            // Past its end, a sequence gives zeros and keeps its states.
            if let Some(is_within) = is_within {
                let is_within = builder.read_turn(is_within, self.direction);
                let zero = builder.constant(Tensor::scalar(0.0f32));
                shown = choose(builder, &is_within, &shown, &zero);
                next = next
                    .iter()
                    .zip(&self.states)
                    .map(|(new, old)| choose(builder, &is_within, new, old))
                    .collect();
            }
            builder.write_turn(&shown, sequence, self.direction);
            Ok(self
                .states
                .iter()
                .zip(next)
                .map(|(state, next)| Carried {
                    state: state.clone(),
                    next,
                })
                .collect())
        })?;
        Ok(self.states)
    }

    /// The next states.
    fn step(&self, builder: &mut Builder<'_>, input: &View) -> Result<Vec<View>> {
        Ok(match self.cell {
            Cell::Lstm => self.lstm_step(builder, input)?.into(),
            Cell::Simple => vec![self.gates(builder, input, &self.state_weights, Some(TANH))?],
            Cell::Gru => vec![self.gru_step(builder, input)?],
            _ => vec![self.late_reset_step(builder, input)?],
        })
    }

    fn hidden(&self) -> &View {
        &self.states[0]
    }

    fn size(&self) -> Size {
        self.hidden().shape[1]
    }

    /// One gate's columns of a matrix that has several.
    fn gate(&self, all: &View, index: usize) -> View {
        all.sliced(1, self.size() * index, self.size())
    }

    /// `activation(hidden * weights + input)`.
    fn gates(
        &self,
        builder: &mut Builder<'_>,
        input: &View,
        weights: &Weights<'_>,
        activation: Option<Function>,
    ) -> Result<View> {
        let mut expression = Expression::new(&input.shape);
        let sum = expression.apply(builder, Function::ADD, Operand::Source, input);
        if let Some(function) = activation {
            expression.push(function, &[sum]);
        }
        dense_layer(builder, self.hidden(), weights, expression)
    }

    fn lstm_step(&self, builder: &mut Builder<'_>, input: &View) -> Result<[View; 2]> {
        let sums = self.gates(builder, input, &self.state_weights, None)?;
        let [input, output, forget, candidate] = [0, 1, 2, 3].map(|index| self.gate(&sums, index));

        let mut cell = Expression::new(&input.shape);
        let forget = activate(&mut cell, builder, SIGMOID, &forget);
        let kept = cell.apply(builder, Function::MUL, forget, &self.states[1]);
        let input = activate(&mut cell, builder, SIGMOID, &input);
        let candidate = activate(&mut cell, builder, TANH, &candidate);
        cell.push(Function::MulAdd, &[input, candidate, kept]);
        let cell = cell.emit(builder);

        let mut hidden = Expression::new(&cell.shape);
        let output = activate(&mut hidden, builder, SIGMOID, &output);
        let squashed = activate(&mut hidden, builder, TANH, &cell);
        hidden.push(Function::MUL, &[output, squashed]);
        Ok([hidden.emit(builder), cell])
    }

    /// Appends a GRU's new state, which lies between the `tanh` of `sum` and the old state.
    fn blend(&self, next: &mut Expression, builder: &Builder<'_>, sum: Operand, update: Operand) {
        let candidate = next.push(TANH, &[sum]);
        let old = next.read(builder, self.hidden());
        let difference = next.push(Function::SUB, &[old, candidate]);
        next.push(Function::MulAdd, &[update, difference, candidate]);
    }

    fn gru_step(&self, builder: &mut Builder<'_>, input: &View) -> Result<View> {
        let first_two = |all: &View| all.sliced(1, 0, self.size() * 2);
        let weights = self.state_weights.seen_as(|all| first_two(&all));
        let both = self.gates(builder, &first_two(input), &weights, Some(SIGMOID))?;

        let mut recalled = Expression::new(&self.hidden().shape);
        let reset = recalled.read(builder, &self.gate(&both, 1));
        recalled.apply(builder, Function::MUL, reset, self.hidden());
        let recalled = recalled.emit_in(builder, &row_major(2));

        let mut next = Expression::new(&self.hidden().shape);
        let sum = next.apply(
            builder,
            Function::ADD,
            Operand::Source,
            &self.gate(input, 2),
        );
        let update = next.read(builder, &self.gate(&both, 0));
        self.blend(&mut next, builder, sum, update);
        dense_layer(
            builder,
            &recalled,
            &self.state_weights.seen_as(|all| self.gate(&all, 2)),
            next,
        )
    }

    /// A GRU whose reset gate comes after the product, so that one product serves all gates.
    fn late_reset_step(&self, builder: &mut Builder<'_>, input: &View) -> Result<View> {
        let mut biased = Expression::new(&input.shape);
        if let Some(bias) = &self.state_bias {
            biased.apply(builder, Function::ADD, Operand::Source, bias);
        }
        let recalled = dense_layer(builder, self.hidden(), &self.state_weights, biased)?;

        let mut next = Expression::new(&self.hidden().shape);
        let terms =
            |index| [&recalled, input].map(|all| next.read(builder, &self.gate(all, index)));
        let [update, reset, [from_state, from_input]] = [0, 1, 2].map(terms);
        let [update, reset] = [update, reset].map(|terms| {
            let sum = next.push(Function::ADD, &terms);
            next.push(SIGMOID, &[sum])
        });
        let sum = next.push(Function::MulAdd, &[reset, from_state, from_input]);
        self.blend(&mut next, builder, sum, update);
        Ok(next.emit(builder))
    }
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
