//! Recurrent layers. Each gives its outputs, and then the states that it leaves for the next run.

use tenfold_ir::{Op, Type};

use super::FAR;
use super::integer_lstm::IntegerLstm;
use super::lstm::{Operands, lstm};
use super::{Call, Definition, Expr, Result, composite_of_many};
use crate::error::refuse;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "RNN" | "UNIDIRECTIONAL_SEQUENCE_RNN" => {
            composite_of_many(|call| rnn(call, &forward(call)?, 1)).with_states(&[4])
        }
        "LSTM" | "UNIDIRECTIONAL_SEQUENCE_LSTM" => {
            composite_of_many(|call| lstm(call, &forward(call)?, Operands::ONE_WAY))
                .with_states(&[18, 19])
        }
        "BIDIRECTIONAL_SEQUENCE_RNN" => composite_of_many(|call| {
            let [forward, backward] = both_ways(call, 9, [10, 11], 0)?;
            Ok(merge(
                call,
                rnn(call, &forward, 1)?,
                rnn(call, &backward, 5)?,
            ))
        })
        .with_states(&[4, 8]),
        "BIDIRECTIONAL_SEQUENCE_LSTM" => composite_of_many(|call| {
            let [forward, backward] = both_ways(call, 39, [40, 44], 1)?;
            Ok(merge(
                call,
                lstm(call, &forward, Operands::FORWARD)?,
                lstm(call, &backward, Operands::BACKWARD)?,
            ))
        })
        .with_states(&[35, 36, 37, 38]),
        "SVDF" => composite_of_many(svdf).with_states(&[4]),
        _ => return None,
    })
}

/// One way through a sequence.
pub(super) struct Sweep<'c> {
    x: Expr<'c>,
    /// A second input, and the first operand of its weights.
    auxiliary: Option<(Expr<'c>, usize)>,
    is_backward: bool,
}

fn forward<'c>(call: &Call<'c>) -> Result<Sweep<'c>> {
    Ok(Sweep {
        x: call.input(0)?,
        auxiliary: None,
        is_backward: false,
    })
}

/// An optional operand. Converters also leave one out by making it empty.
pub(super) fn given<'c>(call: &Call<'c>, index: usize) -> Option<Expr<'c>> {
    call.stored(index)
        .ok()
        .filter(|operand| operand.known_size(0) != Some(0))
        .and_then(|_| call.optional(index))
}

/// An auxiliary input without weights takes the input's place on the way back. `probe` is a gate that always has some.
fn both_ways<'c>(
    call: &Call<'c>,
    auxiliary: usize,
    weights: [usize; 2],
    probe: usize,
) -> Result<[Sweep<'c>; 2]> {
    let x = call.input(0)?;
    let auxiliary = given(call, auxiliary);
    let weighted = auxiliary.filter(|_| given(call, weights[0] + probe).is_some());
    let backward = if weighted.is_some() {
        x
    } else {
        auxiliary.unwrap_or(x)
    };
    Ok([
        Sweep {
            x,
            auxiliary: weighted.zip(Some(weights[0])),
            is_backward: false,
        },
        Sweep {
            x: backward,
            auxiliary: weighted.zip(Some(weights[1])),
            is_backward: true,
        },
    ])
}

fn merge<'c>(call: &Call<'c>, forward: Vec<Expr<'c>>, backward: Vec<Expr<'c>>) -> Vec<Expr<'c>> {
    let outputs = match call.flag("merge_outputs") {
        true => vec![forward[0].concat(-1, &[backward[0]])],
        false => vec![forward[0], backward[0]],
    };
    [&outputs, &forward[1..], &backward[1..]].concat()
}

/// The operands from `first` on for these gates, one under the other.
pub(super) fn stacked<'c>(call: &Call<'c>, first: usize, gates: &[usize]) -> Result<Expr<'c>> {
    let parts = gates
        .iter()
        .map(|gate| call.input(first + gate))
        .collect::<Result<Vec<_>>>()?;
    Ok(call.builder.concat(0, &parts))
}

impl<'c> Sweep<'c> {
    /// What the inputs add to the gates, for all steps at once.
    pub(super) fn project(
        &self,
        call: &Call<'c>,
        weights: usize,
        gates: &[usize],
        bias: Option<Expr<'c>>,
        integer: Option<&IntegerLstm>,
    ) -> Result<Expr<'c>> {
        let product = |x: Expr<'c>, weights, bias| -> Result<Expr<'c>> {
            let weights = stacked(call, weights, gates)?;
            let rows = x.flatten(-1).dense(weights, bias);
            let rows =
                integer.map_or(Ok(rows), |integer| integer.all_saturated(call, rows, gates))?;
            Ok(rows.reshape_to(&[x.sizes(0, -1), weights.size_list(0)]))
        };
        let sums = product(self.x, weights, bias)?;
        Ok(if let Some((x, weights)) = self.auxiliary {
            sums + product(x, weights, None)?
        } else {
            sums
        })
    }

    /// Takes a step for each slice of `sums`. Gives the first state after each, then the last states.
    pub(super) fn run(
        &self,
        call: &Call<'c>,
        sums: Expr<'c>,
        states: &[Expr<'c>],
        step: impl Fn(Expr<'c>, &[Expr<'c>]) -> Result<Vec<Expr<'c>>>,
    ) -> Result<Vec<Expr<'c>>> {
        let builder = call.builder;
        let time = usize::from(!call.flag("time_major"));
        let axes = match sums.rank()? {
            2 => Some(Vec::new()),
            3 => (sums.known_size(time as i64) == Some(1)).then(|| vec![time as i64]),
            _ => refuse!("the input is {}, expected two or three axes", self.x.ty()),
        };
        if let Some(axes) = axes {
            let next = step(sums.squeeze(axes.clone()), states)?;
            return Ok([vec![next[0].unsqueeze(axes)], next].concat());
        }
        let body = builder.block(|| -> Result<_> {
            let states: Vec<_> = states
                .iter()
                .map(|state| builder.input(state.ty()))
                .collect();
            let mut sizes = sums.ty().shape().unwrap_or_default().to_vec();
            sizes.remove(time);
            let next = step(builder.input(Type::tensor(sums.dtype(), sizes)), &states)?;
            Ok([&next[..], &next[..1]].concat())
        })?;
        let scan = Op::Scan {
            scanned: 1,
            input_axes: vec![time as i64],
            reverse_inputs: vec![self.is_backward],
            output_axes: vec![time as i64],
            reverse_outputs: vec![self.is_backward],
        };
        let operands: Vec<_> = states.iter().copied().chain([sums]).map(Some).collect();
        let mut results = builder.outputs(builder.add(scan, &operands, &[body], operands.len()));
        results.rotate_right(1);
        Ok(results)
    }
}

/// Rounds a value as storing it in a state operand would.
pub(super) fn as_state<'c>(call: &Call<'c>, index: usize, value: Expr<'c>) -> Result<Expr<'c>> {
    let Some(quantization) = call.quantization(index) else {
        return Ok(value);
    };
    Ok(value
        .quantize(&quantization, call.stored(index)?.dtype())
        .dequantize(&quantization))
}

/// From `first` on, the operands are the input weights, the recurrent weights, the bias and the state.
fn rnn<'c>(call: &Call<'c>, sweep: &Sweep<'c>, first: usize) -> Result<Vec<Expr<'c>>> {
    let sums = sweep.project(call, first, &[0], Some(call.input(first + 2)?), None)?;
    let recurrent = call.input(first + 1)?;
    sweep.run(call, sums, &[call.input(first + 3)?], |sums, states| {
        Ok(vec![
            call.activate_freely(states[0].dense(recurrent, Some(sums)))?,
        ])
    })
}

/// Each filter remembers its last features, newest last, and each `rank` adjacent filters sum to one unit.
fn svdf<'c>(call: &Call<'c>) -> Result<Vec<Expr<'c>>> {
    let x = call.input(0)?;
    let time_weights = call.input(2)?;
    let state = call.input(4)?;
    let features = as_state(call, 4, x.dense(call.input(1)?, None))?.unsqueeze([2]);
    let memory = state
        .reshape_to(x.size_list(0).concat(0, &[time_weights.shape()]))
        .slice(2, 1, FAR)
        .concat(2, &[features]);
    let rank = call.positive("rank")? as i64;
    let by_unit = x.size_list(0).concat(
        0,
        &[
            time_weights.size_list(0) / rank,
            time_weights.size_list(1) * rank,
        ],
    );
    let sums = (memory * time_weights).reshape_to(by_unit).sum(2);
    let sums = super::layers::bias(call, 3, 4, 2).map_or(sums, |bias| sums + bias);
    // The integer kernel demands an activation, and does not apply it.
    let y = if call.quantization(0).is_some() {
        sums
    } else {
        call.activate_freely(sums)?
    };
    Ok(vec![y, memory.reshape_to(state.shape())])
}
