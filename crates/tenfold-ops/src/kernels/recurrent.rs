//! Simple, GRU and LSTM layers.

use tenfold_ir::{Cell, Direction, Tensor};
use tenfold_tensor::element_count;

use super::movement::sequence_lengths;
use super::products::dot;
use super::unary::sigmoid;
use crate::arguments::Arguments;
use crate::error::{Result, fail};

/// The weights of one direction.
struct Layer<'a> {
    cell: Cell,
    clip: f64,
    input_weights: &'a [f64],
    state_weights: &'a [f64],
    input_bias: &'a [f64],
    state_bias: &'a [f64],
    peepholes: &'a [f64],
}

/// The places of an LSTM's gates among the weights, in ONNX's order. The first three have peepholes.
mod lstm {
    pub const INPUT: usize = 0;
    pub const OUTPUT: usize = 1;
    pub const FORGET: usize = 2;
    pub const CANDIDATE: usize = 3;
}

/// The same for a GRU.
mod gru {
    pub const UPDATE: usize = 0;
    pub const RESET: usize = 1;
    pub const CANDIDATE: usize = 2;
}

fn affine(weights: &[f64], bias: &[f64], vector: &[f64], row: usize) -> f64 {
    dot(&weights[row * vector.len()..][..vector.len()], vector) + bias[row]
}

impl Layer<'_> {
    fn step(&self, x: &[f64], h: &mut [f64], c: &mut [f64]) {
        let hidden = h.len();
        let previous = h.to_vec();
        let row = |gate: usize, unit: usize| gate * hidden + unit;
        let of_input = |gate, unit| affine(self.input_weights, self.input_bias, x, row(gate, unit));
        let of_state = |gate, unit, state: &[f64]| {
            affine(self.state_weights, self.state_bias, state, row(gate, unit))
        };
        let sum = |gate, unit| of_input(gate, unit) + of_state(gate, unit, &previous);
        let sigmoid = |sum: f64| sigmoid(sum.clamp(-self.clip, self.clip));
        let tanh = |sum: f64| sum.clamp(-self.clip, self.clip).tanh();
        match self.cell {
            Cell::Simple => {
                for (unit, h) in h.iter_mut().enumerate() {
                    *h = tanh(sum(0, unit));
                }
            }
            Cell::Lstm => {
                for unit in 0..hidden {
                    let gate = |gate: usize, cell_state: f64| {
                        sigmoid(sum(gate, unit) + self.peepholes[row(gate, unit)] * cell_state)
                    };
                    let kept = gate(lstm::FORGET, c[unit]) * c[unit];
                    let added = gate(lstm::INPUT, c[unit]) * tanh(sum(lstm::CANDIDATE, unit));
                    c[unit] = kept + added;
                    h[unit] = gate(lstm::OUTPUT, c[unit]) * c[unit].tanh();
                }
            }
            Cell::Gru | Cell::GruLinearBeforeReset => {
                let reset: Vec<_> = (0..hidden)
                    .map(|unit| sigmoid(sum(gru::RESET, unit)))
                    .collect();
                let reset_state: Vec<_> = (0..hidden)
                    .map(|unit| reset[unit] * previous[unit])
                    .collect();
                for unit in 0..hidden {
                    let recalled = if self.cell == Cell::GruLinearBeforeReset {
                        reset[unit] * of_state(gru::CANDIDATE, unit, &previous)
                    } else {
                        of_state(gru::CANDIDATE, unit, &reset_state)
                    };
                    let candidate = tanh(of_input(gru::CANDIDATE, unit) + recalled);
                    let update = sigmoid(sum(gru::UPDATE, unit));
                    h[unit] = (1.0 - update) * candidate + update * previous[unit];
                }
            }
        }
    }
}

pub(super) fn recurrent(
    args: &Arguments<'_>,
    cell: Cell,
    way: Direction,
    clip: Option<f32>,
) -> Result<Vec<Tensor>> {
    let &[steps, batch, features] = args.tensor(0)?.shape() else {
        fail!("expected an input of rank 3");
    };
    let &[directions, rows, hidden] = args.tensor(2)?.shape() else {
        fail!("expected weights of rank 3");
    };
    let clip = clip.map_or(f64::INFINITY, f64::from);
    if clip.is_nan() || clip < 0.0 {
        fail!("cannot clip to {clip}");
    }
    let operand = |index: usize, shape: &[usize]| match args.optional(index) {
        Some(given) if given.shape() != shape => {
            fail!(
                "operand {index} should have shape {shape:?}, but has {:?}",
                given.shape()
            )
        }
        Some(_) => args.read::<f64>(index),
        None => Ok(args.cx.filled_vec(element_count(shape)?, 0.0)?.into()),
    };
    let x = args.read::<f64>(0)?;
    let w = operand(1, &[directions, rows, features])?;
    let r = args.read::<f64>(2)?;
    let bias = operand(3, &[directions, 2 * rows])?;
    let peepholes = operand(7, &[directions, 3 * hidden])?;
    let mut h = operand(5, &[directions, batch, hidden])?.into_owned();
    let mut c = operand(6, &[directions, batch, hidden])?.into_owned();
    let lengths = args
        .read_optional(4)?
        .map(|lengths| sequence_lengths(&lengths, steps))
        .transpose()?;
    let mut y = args
        .cx
        .filled_vec(element_count(&[steps, directions, batch, hidden])?, 0.0)?;
    let states = h.chunks_exact_mut(hidden).zip(c.chunks_exact_mut(hidden));
    for (sequence, (h, c)) in states.enumerate() {
        let direction = sequence / batch;
        let item = sequence % batch;
        let layer = Layer {
            cell,
            clip,
            input_weights: &w[direction * rows * features..],
            state_weights: &r[direction * rows * hidden..],
            input_bias: &bias[2 * direction * rows..],
            state_bias: &bias[(2 * direction + 1) * rows..],
            peepholes: &peepholes[3 * direction * hidden..],
        };
        let length = lengths.as_ref().map_or(steps, |lengths| lengths[item]);
        if length == 0 {
            // As in ONNX Runtime, a sequence without steps gives zeros, not the initial state.
            h.fill(0.0);
            c.fill(0.0);
        }
        for step in 0..length {
            args.cx.check()?;
            let time = if way == Direction::Reverse || direction == 1 {
                length - 1 - step
            } else {
                step
            };
            layer.step(&x[(time * batch + item) * features..][..features], h, c);
            y[(time * directions * batch + sequence) * hidden..][..hidden].copy_from_slice(h);
        }
    }
    args.finish_each([y, h, c])
}
