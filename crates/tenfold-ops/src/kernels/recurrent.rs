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

impl Layer<'_> {
    fn step(&self, x: &[f64], h: &mut [f64], c: &mut [f64]) {
        let hidden = h.len();
        let affine = |weights: &[f64], bias: &[f64], v: &[f64], row: usize| {
            dot(&weights[row * v.len()..][..v.len()], v) + bias[row]
        };
        let of_input = |gate: usize, unit| {
            affine(self.input_weights, self.input_bias, x, gate * hidden + unit)
        };
        let of_state = |gate: usize, unit, h: &[f64]| {
            affine(self.state_weights, self.state_bias, h, gate * hidden + unit)
        };
        let previous = h.to_vec();
        let sum = |gate, unit| of_input(gate, unit) + of_state(gate, unit, &previous);
        let gate = |sum: f64| sigmoid(sum.clamp(-self.clip, self.clip));
        let squash = |sum: f64| sum.clamp(-self.clip, self.clip).tanh();
        match self.cell {
            Cell::Simple => (0..hidden).for_each(|unit| h[unit] = squash(sum(0, unit))),
            Cell::Lstm => {
                for unit in 0..hidden {
                    let peep = |gate: usize, c: f64| {
                        sum(gate, unit) + self.peepholes[gate * hidden + unit] * c
                    };
                    c[unit] = gate(peep(2, c[unit])) * c[unit]
                        + gate(peep(0, c[unit])) * squash(sum(3, unit));
                    h[unit] = gate(peep(1, c[unit])) * c[unit].tanh();
                }
            }
            _ => {
                let reset: Vec<f64> = (0..hidden).map(|unit| gate(sum(1, unit))).collect();
                let reset_state: Vec<f64> = reset
                    .iter()
                    .zip(&previous)
                    .map(|(reset, h)| reset * h)
                    .collect();
                for unit in 0..hidden {
                    let recalled = match self.cell {
                        Cell::GruLinearBeforeReset => reset[unit] * of_state(2, unit, &previous),
                        _ => of_state(2, unit, &reset_state),
                    };
                    let update = gate(sum(0, unit));
                    h[unit] = (1.0 - update) * squash(of_input(2, unit) + recalled)
                        + update * previous[unit];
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
    let (&[steps, batch, features], &[directions, rows, hidden]) =
        (args.tensor(0)?.shape(), args.tensor(2)?.shape())
    else {
        fail!("expected operands of rank 3");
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
    for (sequence, (h, c)) in h
        .chunks_exact_mut(hidden)
        .zip(c.chunks_exact_mut(hidden))
        .enumerate()
    {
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
