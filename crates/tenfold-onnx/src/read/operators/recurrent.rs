//! Recurrent layers. One with the usual activations is the graph's own operator, and any other is a scan of its step.

use tenfold_ir::expr::Expr;
use tenfold_ir::{Cell, Direction, Op};

use super::named_activations::Activation;
use crate::error::refuse;
use crate::names::{self, find};
use crate::read::call::{Call, Outcome};
use crate::read::microsoft::integers::dynamic_product;

/// Weights whose columns are those of all gates.
#[derive(Clone, Copy)]
enum Matrix<'b> {
    Floats(Expr<'b>),
    /// What multiplies them is quantized first.
    Bytes {
        levels: Expr<'b>,
        scales: Expr<'b>,
        zero_points: Expr<'b>,
    },
}

impl<'b> Matrix<'b> {
    fn rows(self) -> Expr<'b> {
        let (Matrix::Floats(all) | Matrix::Bytes { levels: all, .. }) = self;
        all.size(0)
    }

    fn multiply(self, x: Expr<'b>) -> Expr<'b> {
        match self {
            Matrix::Floats(weights) => x.matmul(weights),
            Matrix::Bytes {
                levels,
                scales,
                zero_points,
            } => dynamic_product(x, levels, scales, Some(zero_points)),
        }
    }
}

struct Layer {
    cell: Cell,
    direction: Direction,
    clip: Option<f32>,
    /// Whether an LSTM forgets as much as it takes in.
    is_coupled: bool,
    /// Those of each direction in turn.
    activations: Vec<Activation>,
}

impl Layer {
    fn directions(&self) -> usize {
        1 + usize::from(self.direction == Direction::Both)
    }

    /// The next hidden state, and an LSTM's cell state. `input` is already projected.
    fn step<'b>(
        &self,
        way: usize,
        input: Expr<'b>,
        states: &[Expr<'b>],
        r: Matrix<'b>,
        [bias, peepholes]: [Option<Expr<'b>>; 2],
    ) -> Vec<Expr<'b>> {
        let own = &self.activations[way * self.activations.len() / self.directions()..];
        let hidden = states[0];
        let size = r.rows();
        let part = |all: Expr<'b>, gate: u8| {
            all.slice_between(-1, size * f64::from(gate), size * f64::from(gate + 1))
        };
        let recall = |state| r.multiply(state).plus(bias);
        let recalled = recall(hidden);
        let activate = |which: usize, sum: Expr<'b>| {
            let bounds = self
                .clip
                .map(|clip| [-clip, clip].map(|bound| sum.number(bound.into())));
            own[which].apply(bounds.map_or(sum, |bounds| sum.apply(Op::Clip, &bounds)))
        };
        let sum = |gate| part(input, gate) + part(recalled, gate);
        match self.cell {
            Cell::Simple => vec![activate(0, sum(0))],
            Cell::Lstm => {
                let gate = |gate, cell| {
                    activate(
                        0,
                        sum(gate).plus(peepholes.map(|all| part(all, gate) * cell)),
                    )
                };
                let taken = gate(0, states[1]);
                let kept = if self.is_coupled {
                    taken.number(1.0) - taken
                } else {
                    gate(2, states[1])
                };
                let cell = kept * states[1] + taken * activate(1, sum(3));
                vec![gate(1, cell) * own[2].apply(cell), cell]
            }
            cell => {
                let [update, reset] = [0, 1].map(|gate| activate(0, sum(gate)));
                let recalled = if cell == Cell::Gru {
                    part(recall(reset * hidden), 2)
                } else {
                    reset * part(recalled, 2)
                };
                vec![
                    (update.number(1.0) - update) * activate(1, part(input, 2) + recalled)
                        + update * hidden,
                ]
            }
        }
    }

    /// The outputs of one direction. `rest` is the bias, the lengths, the two first states and the peepholes.
    fn scan<'b>(
        &self,
        way: usize,
        x: Expr<'b>,
        [w, r]: [Matrix<'b>; 2],
        rest: [Option<Expr<'b>>; 5],
    ) -> Vec<Expr<'b>> {
        let [bias, hidden, cell, peepholes] =
            [0, 2, 3, 4].map(|index| rest[index].map(|all| all.at(0, way as i64)));
        let [input_bias, state_bias] =
            [0, 1].map(|half| bias.map(|bias| bias.split_last_axis(2).at(0, half)));
        let lengths = rest[1].map(Expr::to_i64);
        let is_backward = way == 1 || self.direction == Direction::Reverse;
        let in_order = |steps: Expr<'b>| match (is_backward, lengths) {
            (false, _) => steps,
            (true, None) => steps.strided_slice(0, -1, i64::MIN, -1),
            (true, Some(lengths)) => steps.apply(
                Op::ReverseSequence {
                    batch_axis: 1,
                    time_axis: 0,
                },
                &[lengths],
            ),
        };
        let count = 1 + usize::from(self.cell == Cell::Lstm);
        let first =
            [hidden, cell].map(|state| state.unwrap_or_else(|| x.zeros(&[x.size(1), r.rows()])));
        let inputs = w.multiply(in_order(x)).plus(input_bias);
        let is_over = lengths.map(|lengths| {
            x.size(0)
                .iota()
                .unsqueeze([1])
                .greater_equal(lengths)
                .unsqueeze([2])
        });
        let scanned: Vec<_> = [inputs].into_iter().chain(is_over).collect();
        let results = x.builder().scan(&first[..count], &scanned, |step| {
            let next = self.step(way, step[count], step, r, [state_bias, peepholes]);
            let Some(&is_over) = step.get(count + 1) else {
                return [&next[..], &next[..1]].concat();
            };
            let states = next
                .iter()
                .zip(step)
                .map(|(new, &old)| new.unless(is_over, old));
            states.chain([next[0].unless(is_over, 0.0)]).collect()
        });
        let is_empty = lengths
            .map_or(x.size(0), |lengths| lengths.unsqueeze([1]))
            .equal(0.0);
        let states = results[..count]
            .iter()
            .map(|state| state.unless(is_empty, 0.0).unsqueeze([0]));
        [in_order(results[count].reshape_to(&[x.sizes(0, 2), r.rows()])).unsqueeze([1])]
            .into_iter()
            .chain(states)
            .collect()
    }

    /// `weights` gives those of a direction for the input and for the state.
    fn scan_each_direction<'b>(
        &self,
        x: Expr<'b>,
        weights: impl Fn(i64) -> [Matrix<'b>; 2],
        rest: [Option<Expr<'b>>; 5],
    ) -> Vec<Expr<'b>> {
        let forward = self.scan(0, x, weights(0), rest);
        if self.directions() == 1 {
            return forward;
        }
        forward
            .into_iter()
            .zip(self.scan(1, x, weights(1), rest))
            .zip([1, 0, 0])
            .map(|((a, b), axis)| a.concat(axis, &[b]))
            .collect()
    }

    fn of(call: &mut Call<'_, '_>) -> Outcome<Layer> {
        let mut activations = Activation::list(call)?;
        let name = call.operator();
        let given = &mut call.attributes;
        let cell = match name {
            "RNN" => Cell::Simple,
            "GRU" if given.or("linear_before_reset", false)? => Cell::GruLinearBeforeReset,
            "GRU" => Cell::Gru,
            _ => Cell::Lstm,
        };
        let direction =
            given.choice("direction", "forward", |word| find(names::DIRECTIONS, word))?;
        let usual = usual_activations(cell).repeat(1 + usize::from(direction == Direction::Both));
        if activations
            .iter()
            .zip(&usual)
            .all(|(given, &usual)| given.0 == usual)
        {
            activations = usual
                .iter()
                .map(|name| Activation(name, [0.0; 2]))
                .collect();
        }
        if activations.len() < usual.len() {
            refuse!("it needs {} activations", usual.len());
        }
        activations.truncate(usual.len());
        Ok(Layer {
            cell,
            direction,
            clip: given.optional("clip")?,
            is_coupled: cell == Cell::Lstm && given.or("input_forget", false)?,
            activations,
        })
    }

    /// Whether it is the graph's own operator.
    fn is_usual(&self) -> bool {
        let usual = usual_activations(self.cell).iter().cycle();
        !self.is_coupled
            && self
                .activations
                .iter()
                .zip(usual)
                .all(|(given, &usual)| given.0 == usual)
    }
}

fn usual_activations(cell: Cell) -> &'static [&'static str] {
    match cell {
        Cell::Simple => &["tanh"],
        Cell::Lstm => &["sigmoid", "tanh", "tanh"],
        _ => &["sigmoid", "tanh"],
    }
}

/// ONNX Runtime's `DynamicQuantizeLSTM`. The whole input is quantized at once, and the state at each step.
pub fn quantized_lstm(call: &mut Call<'_, '_>) -> Outcome {
    let layer = Layer::of(call)?;
    // The weights say the same.
    call.attributes.optional::<i64>("hidden_size")?;
    call.composite_requiring(
        [0, 1, 2, 8, 9, 10, 11],
        12,
        |[x, w, r, w_scales, w_zeros, r_scales, r_zeros], all| {
            let weights = |way| {
                [[w, w_scales, w_zeros], [r, r_scales, r_zeros]].map(|operands| {
                    let [levels, scales, zero_points] = operands.map(|all| all.at(0, way));
                    Matrix::Bytes {
                        levels,
                        scales,
                        zero_points,
                    }
                })
            };
            layer.scan_each_direction(x, weights, [3, 4, 5, 6, 7].map(|index| all[index]))
        },
    )
}

pub fn layer(call: &mut Call<'_, '_>) -> Outcome {
    let layer = Layer::of(call)?;
    let Layer {
        cell, direction, ..
    } = layer;
    let is_usual = layer.is_usual();
    let given = &mut call.attributes;
    let stated = given.optional::<i64>("hidden_size")?;
    let is_batch_first = given.or("layout", false)?;
    let actual = call.ty(2).shape().and_then(|shape| shape.last()?.as_i64());
    if let Some((stated, actual)) = stated
        .zip(actual)
        .filter(|(stated, actual)| stated != actual)
    {
        refuse!("\"hidden_size\" is {stated}, but the weights have {actual}");
    }
    let op = Op::Recurrent {
        cell,
        direction,
        clip: layer.clip,
    };
    // A hidden size that the weights do not show must be written back, and a composite keeps its attributes.
    let are_typed = call
        .inputs
        .iter()
        .flatten()
        .all(|&input| call.reader.graph.ty(input).dtype().is_some());
    let keeps_size = stated.is_some() && actual.is_none() && are_typed;
    if is_usual && !is_batch_first && !keeps_size {
        return call.add(op);
    }
    call.composite(5, |[x, w, r], rest| {
        let swapped = |x| {
            if is_batch_first {
                Expr::transpose(x, &[1, 0, 2])
            } else {
                x
            }
        };
        let rest = [
            rest[0],
            rest[1],
            rest[2].map(swapped),
            rest[3].map(swapped),
            rest[4],
        ];
        let results = match is_usual {
            true => swapped(x).node(
                op,
                &[&[Some(w), Some(r)], &rest[..]].concat(),
                if cell == Cell::Lstm { 3 } else { 2 },
            ),
            false => {
                let weights =
                    |way| [w, r].map(|all| Matrix::Floats(all.at(0, way).transpose(&[1, 0])));
                layer.scan_each_direction(swapped(x), weights, rest)
            }
        };
        let y = if is_batch_first {
            results[0].transpose(&[2, 0, 1, 3])
        } else {
            results[0]
        };
        [y].into_iter()
            .chain(results[1..].iter().copied().map(swapped))
            .collect()
    })
}
