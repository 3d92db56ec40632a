//! The LSTM, with its optional input gate, peepholes, normalization and projection.

use tenfold_ir::Op;

use super::integer_lstm::IntegerLstm;
use super::recurrent::{Sweep, as_state, given, stacked};
use super::{Call, Expr, Result};
use crate::error::refuse;

// The gates, in the order of their operands.
const INPUT: usize = 0;
const FORGET: usize = 1;
const CELL: usize = 2;
const OUTPUT: usize = 3;

// Where each group of operands starts, counted from the first input weights.
const RECURRENT_WEIGHTS: usize = 4;
/// For each gate. The cell's has none.
const PEEPHOLES: [Option<usize>; 4] = [Some(8), Some(9), None, Some(10)];
pub const BIASES: usize = 11;
pub const PROJECTION: usize = 15;
pub const PROJECTION_BIAS: usize = 16;

/// What LiteRT adds to the variance of a normalized gate.
const NORM_EPSILON: f32 = 1e-8;

/// Where the operands of one direction lie.
#[derive(Clone, Copy)]
pub struct Operands {
    /// The first input weights.
    pub weights: usize,
    /// The state that is also the output. The cell state follows it.
    pub state: usize,
    /// The first of the four scales of normalized gates.
    pub norms: Option<usize>,
}

impl Operands {
    pub const ONE_WAY: Operands = Operands {
        weights: 1,
        state: 18,
        norms: Some(20),
    };
    pub const FORWARD: Operands = Operands {
        weights: 1,
        state: 35,
        norms: None,
    };
    pub const BACKWARD: Operands = Operands {
        weights: 18,
        state: 37,
        norms: None,
    };
}

/// Gives the outputs, and then the last two states.
pub fn lstm<'c>(call: &Call<'c>, sweep: &Sweep<'c>, operands: Operands) -> Result<Vec<Expr<'c>>> {
    if call.int("kernel_type") != 0 {
        refuse!("tenfold reads the full LSTM kernel, not the basic one");
    }
    let Operands { weights, state, .. } = operands;
    let has_input_gate = call
        .stored(weights)
        .is_ok_and(|weights| weights.known_size(0) != Some(0));
    let gates: &[usize] = match has_input_gate {
        true => &[INPUT, FORGET, CELL, OUTPUT],
        false => &[FORGET, CELL, OUTPUT],
    };
    let norms = [INPUT, FORGET, CELL, OUTPUT].map(|gate| given(call, operands.norms? + gate));
    let has_norms = norms[FORGET].is_some();
    let integer = IntegerLstm::of(call, weights, has_norms)?;
    let bias = |&gate: &usize| match &integer {
        Some(integer) => integer.gate_bias(call, gate),
        None => call.input(weights + BIASES + gate),
    };
    let biases = gates.iter().map(bias).collect::<Result<Vec<_>>>()?;
    // A normalized gate gets its bias afterwards.
    let early_bias = (!has_norms).then(|| call.builder.concat(0, &biases));
    let sums = sweep.project(call, weights, gates, early_bias, integer.as_ref())?;
    let recurrent = stacked(call, weights + RECURRENT_WEIGHTS, gates)?;
    let peepholes = PEEPHOLES.map(|offset| given(call, weights + offset?));
    let peepholes = peepholes.map(|peephole| match integer {
        Some(_) => IntegerLstm::peephole(call, peephole?).ok(),
        None => peephole,
    });
    let projection = given(call, weights + PROJECTION);
    let projection_bias = match (given(call, weights + PROJECTION_BIAS), &integer) {
        (Some(_), Some(integer)) => Some(integer.projection_bias(call)?),
        (bias, _) => bias,
    };
    let cell = Cell {
        call,
        state,
        gates,
        recurrent,
        peepholes,
        norms,
        biases,
        projection,
        projection_bias,
        integer,
    };

    let first = [call.input(state)?, call.input(state + 1)?];
    let mut results = sweep.run(call, sums, &first, |sums, states| {
        cell.step(sums, states[0], states[1])
    })?;
    // The output is a copy of the stored state.
    if let Some(quantization) = call.quantization(state) {
        results[0] = results[0].quantize(&quantization, call.stored(state)?.dtype());
    }
    Ok(results)
}

/// What each step of one direction reads.
struct Cell<'a, 'c> {
    call: &'a Call<'c>,
    /// The operand of the state that is also the output.
    state: usize,
    /// Those that it has weights for. `biases` follows this list.
    gates: &'a [usize],
    biases: Vec<Expr<'c>>,
    recurrent: Expr<'c>,
    peepholes: [Option<Expr<'c>>; 4],
    norms: [Option<Expr<'c>>; 4],
    projection: Option<Expr<'c>>,
    projection_bias: Option<Expr<'c>>,
    integer: Option<IntegerLstm>,
}

impl<'c> Cell<'_, 'c> {
    /// The next `h` and `c`. `sums` is what the inputs add to the gates.
    fn step(&self, sums: Expr<'c>, h: Expr<'c>, c: Expr<'c>) -> Result<Vec<Expr<'c>>> {
        let count = self.gates.len();
        let sums = match self.call.flag("diagonal_recurrent_tensors") {
            true => h.concat(1, &vec![h; count - 1]) * self.recurrent + sums,
            false => h.dense(self.recurrent, Some(sums)),
        };
        let sums = sums.split(1, None, count);
        let forget = self.gate(&sums, FORGET, c).sigmoid();
        let input = match self.gates[0] {
            INPUT => self.gate(&sums, INPUT, c).sigmoid(),
            _ => forget.number(1.0) - forget,
        };
        let c = forget * c + input * self.activate(self.gate(&sums, CELL, c))?;
        let c = clipped(c, self.call.float("cell_clip"));
        let c = as_state(self.call, self.state + 1, c)?;
        let h = self.gate(&sums, OUTPUT, c).sigmoid() * self.activate(c)?;
        let h = as_state(self.call, self.state, self.projected(h)?)?;
        Ok(vec![h, c])
    }

    /// A gate before its activation.
    fn gate(&self, sums: &[Expr<'c>], gate: usize, c: Expr<'c>) -> Expr<'c> {
        let saturated = |sum| match &self.integer {
            Some(integer) => integer.saturated(sum, gate),
            None => sum,
        };
        let place = gate - self.gates[0];
        let mut sum = saturated(sums[place]);
        if let Some(peephole) = self.peepholes[gate] {
            sum = saturated(sum + c * peephole);
        }
        let Some(scale) = self.norms[gate] else {
            return sum;
        };
        let norm = Op::LayerNorm {
            axis: -1,
            epsilon: NORM_EPSILON,
        };
        let normalized = sum.apply(norm, &[scale, self.biases[place]]);
        match self.integer {
            Some(_) => IntegerLstm::normalized(normalized),
            None => normalized,
        }
    }

    fn activate(&self, x: Expr<'c>) -> Result<Expr<'c>> {
        match self.integer {
            // The integer kernel ignores the option.
            Some(_) => Ok(x.tanh()),
            None => self.call.activate_freely(x),
        }
    }

    fn projected(&self, mut h: Expr<'c>) -> Result<Expr<'c>> {
        if let Some(integer) = &self.integer {
            h = integer.hidden(self.call, h, self.projection.is_some())?;
        }
        let Some(projection) = self.projection else {
            return Ok(h);
        };
        let h = h.dense(projection, self.projection_bias);
        match self.integer {
            Some(_) => IntegerLstm::clipped(self.call, h),
            None => Ok(clipped(h, self.call.float("proj_clip"))),
        }
    }
}

/// A bound of 0 is none.
fn clipped(x: Expr<'_>, bound: f32) -> Expr<'_> {
    let bound = f64::from(bound);
    if bound > 0.0 {
        x.clip(-bound, bound)
    } else {
        x
    }
}
