//! Recurrent layers. One with the usual activations is the graph's own operator, and any other is a scan of its step.

use tenfold_ir::expr::Expr;
use tenfold_ir::{Cell, Direction, Op};

use super::gate_activations::Activation;
use crate::error::refuse;
use crate::names::{self, find};
use crate::read::call::{Call, Outcome, only_if};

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
        r: Expr<'b>,
        [bias, peepholes]: [Option<Expr<'b>>; 2],
    ) -> Vec<Expr<'b>> {
        let own = &self.activations[way * self.activations.len() / self.directions()..];
        let hidden = states[0];
        let size = r.size(0);
        let part = |all: Expr<'b>, gate: u8| {
            all.slice_between(-1, size * f64::from(gate), size * f64::from(gate + 1))
        };
        let recall = |state: Expr<'b>, gate| {
            state
                .matmul(part(r, gate))
                .plus(bias.map(|bias| part(bias, gate)))
        };
        let activate = |which: usize, sum: Expr<'b>| {
            let bounds = self
                .clip
                .map(|clip| [-clip, clip].map(|bound| sum.number(bound.into())));
            own[which].apply(bounds.map_or(sum, |bounds| sum.apply(Op::Clip, &bounds)))
        };
        let sum = |gate| part(input, gate) + recall(hidden, gate);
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
                    recall(reset * hidden, 2)
                } else {
                    reset * recall(hidden, 2)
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
        [x, w, r]: [Expr<'b>; 3],
        rest: [Option<Expr<'b>>; 5],
    ) -> Vec<Expr<'b>> {
        let [bias, hidden, cell, peepholes] =
            [0, 2, 3, 4].map(|index| rest[index].map(|all| all.at(0, way as i64)));
        let [w, r] = [w, r].map(|all| all.at(0, way as i64).transpose(&[1, 0]));
        let [input_bias, state_bias] =
            [0, 1].map(|half| bias.map(|bias| bias.split_last_axis(2).at(0, half)));
        let lengths = rest[1].map_or_else(
            || x.size(0).expand(&[x.size(1)]),
            |lengths| lengths.to_i64(),
        );
        let in_order = |steps: Expr<'b>| match way == 1 || self.direction == Direction::Reverse {
            true => steps.apply(
                Op::ReverseSequence {
                    batch_axis: 1,
                    time_axis: 0,
                },
                &[lengths],
            ),
            false => steps,
        };
        let count = 1 + usize::from(self.cell == Cell::Lstm);
        let first =
            [hidden, cell].map(|state| state.unwrap_or_else(|| x.zeros(&[x.size(1), r.size(0)])));
        let is_over = x
            .size(0)
            .iota()
            .unsqueeze([1])
            .greater_equal(lengths)
            .unsqueeze([2]);
        let results = x.builder().scan(
            &first[..count],
            &[in_order(x).matmul(w).plus(input_bias), is_over],
            |step| {
                let next = self.step(way, step[count], step, r, [state_bias, peepholes]);
                let states = next
                    .iter()
                    .zip(step)
                    .map(|(new, &old)| new.unless(step[count + 1], old));
                states
                    .chain([next[0].unless(step[count + 1], 0.0)])
                    .collect()
            },
        );
        let is_empty = lengths.equal(0.0).unsqueeze([1]);
        let states = results[..count]
            .iter()
            .map(|state| state.unless(is_empty, 0.0).unsqueeze([0]));
        [in_order(results[count].reshape_to(&[x.sizes(0, 2), r.size(0)])).unsqueeze([1])]
            .into_iter()
            .chain(states)
            .collect()
    }

    fn scan_each_direction<'b>(
        &self,
        required: [Expr<'b>; 3],
        rest: [Option<Expr<'b>>; 5],
    ) -> Vec<Expr<'b>> {
        let forward = self.scan(0, required, rest);
        if self.directions() == 1 {
            return forward;
        }
        forward
            .into_iter()
            .zip(self.scan(1, required, rest))
            .zip([1, 0, 0])
            .map(|((a, b), axis)| a.concat(axis, &[b]))
            .collect()
    }
}

pub fn layer(call: &mut Call<'_, '_>) -> Outcome {
    let activations = Activation::list(call)?;
    let name = call.operator();
    let given = &mut call.attributes;
    let (cell, usual): (_, &[&str]) = match name {
        "RNN" => (Cell::Simple, &["tanh"]),
        "GRU" if given.or("linear_before_reset", false)? => {
            (Cell::GruLinearBeforeReset, &["sigmoid", "tanh"])
        }
        "GRU" => (Cell::Gru, &["sigmoid", "tanh"]),
        _ => (Cell::Lstm, &["sigmoid", "tanh", "tanh"]),
    };
    let is_coupled = cell == Cell::Lstm && given.or("input_forget", false)?;
    let is_usual = !is_coupled
        && activations
            .iter()
            .zip(usual.iter().cycle())
            .all(|(given, &usual)| given.0 == usual);
    let direction = given.choice("direction", "forward", |word| find(names::DIRECTIONS, word))?;
    let mut layer = Layer {
        cell,
        direction,
        clip: given.optional("clip")?,
        is_coupled,
        activations,
    };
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
    if layer.activations.is_empty() {
        layer.activations = usual
            .repeat(layer.directions())
            .into_iter()
            .map(|name| Activation(name, [0.0; 2]))
            .collect();
    }
    only_if(is_usual || layer.activations.len() >= usual.len() * layer.directions())?;
    layer.activations.truncate(usual.len() * layer.directions());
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
            false => layer.scan_each_direction([swapped(x), w, r], rest),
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
