//! Where LiteRT's integer LSTM leaves the formula by more than rounding: its gates sum in 16 bits, which saturate, and
//! it takes several scales from other tensors than those that they belong to.

use tenfold_ir::{DType, Quantization, Tensor};

use super::lstm::{BIASES, PROJECTION, PROJECTION_BIAS};
use super::{Call, Expr, Result};
use crate::error::refuse;

/// The scale of what a gate's activation is given.
const GATE_SCALE: f32 = 1.0 / 4096.0;
/// The operand that holds the state which is also the output.
const OUTPUT_STATE: usize = 18;
/// The first of the four operands that scale the normalized gates.
const NORMS: usize = 20;

pub struct IntegerLstm {
    /// The operand of the first input weights.
    first: usize,
    has_norms: bool,
    /// The scale of each gate's sum.
    sum_scales: [f32; 4],
    /// How the cell's output is stored before any projection.
    hidden: Quantization,
}

impl IntegerLstm {
    /// Nothing for a float or a hybrid layer.
    pub fn of(call: &Call<'_>, first: usize, has_norms: bool) -> Result<Option<IntegerLstm>> {
        let Some(state) = call.quantization(0).and(call.quantization(OUTPUT_STATE)) else {
            return Ok(None);
        };
        let intermediates = &call.operator.intermediates;
        if intermediates.len() > 5 {
            refuse!(
                "tenfold reads the integer LSTM with gates of 16 bits, not the one with gates of 8"
            );
        }
        let stated = |index: usize| {
            call.tensors[*intermediates.get(index)?]
                .quantization
                .clone()
        };
        let sum_scales = [0, 1, 2, 3].map(|gate| {
            stated(gate)
                .filter(|_| has_norms)
                .map_or(GATE_SCALE, |own| own.scales[0])
        });
        Ok(Some(IntegerLstm {
            first,
            has_norms,
            sum_scales,
            hidden: stated(4).unwrap_or(state),
        }))
    }

    pub fn gate_bias<'c>(&self, call: &Call<'c>, gate: usize) -> Result<Expr<'c>> {
        let scale = match self.has_norms {
            true => scale(call, NORMS + gate)? / 1024.0,
            false => scale(call, 0)? * scale(call, self.first + gate)?,
        };
        scaled(call, self.first + BIASES + gate, scale)
    }

    pub fn projection_bias<'c>(&self, call: &Call<'c>) -> Result<Expr<'c>> {
        scaled(
            call,
            self.first + PROJECTION_BIAS,
            self.hidden.scales[0] * scale(call, self.first + PROJECTION)?,
        )
    }

    /// The weights for each element of the cell state. The kernel takes its rows to be as long as the output's, which
    /// after a projection they are not.
    pub fn peephole<'c>(call: &Call<'c>, weights: Expr<'c>) -> Result<Expr<'c>> {
        let output = call.stored(OUTPUT_STATE)?;
        let cell = call.stored(OUTPUT_STATE + 1)?;
        if output.ty().shape() == cell.ty().shape() {
            return Ok(weights);
        }
        let none = call.builder.list(&[0]);
        let fitted = |list: Expr<'c>, size: Expr<'c>| list.pad(none, size - list.shape(), 0.0);
        let row = fitted(weights, output.size_list(1));
        // A sequence with its batch first is run one row at a time.
        if call.stored(0)?.rank()? == 3 && !call.flag("time_major") {
            return Ok(fitted(row, cell.size_list(1)));
        }
        let rows = row.expand(output.shape());
        Ok(fitted(rows.flat(), cell.flat().shape()).reshape_to(cell.shape()))
    }

    /// A gate's sum, after each of its terms.
    pub fn saturated<'c>(&self, sum: Expr<'c>, gate: usize) -> Expr<'c> {
        within_16_bits(sum, self.sum_scales[gate])
    }

    /// The same for the sums of these gates, which lie side by side.
    pub fn all_saturated<'c>(
        &self,
        call: &Call<'c>,
        sums: Expr<'c>,
        gates: &[usize],
    ) -> Result<Expr<'c>> {
        if !self.has_norms {
            return Ok(within_16_bits(sums, GATE_SCALE));
        }
        let cells = call.stored(self.first + 1)?.size_list(0);
        let bound = |&gate: &usize| {
            call.builder
                .constant(Tensor::scalar(self.sum_scales[gate] * 32768.0))
                .expand(cells)
        };
        let bounds: Vec<_> = gates.iter().map(bound).collect();
        let bounds = bounds[0].concat(0, &bounds[1..]);
        Ok(sums.min(bounds).max(bounds * -1.0))
    }

    /// A gate after its normalization.
    pub fn normalized(gate: Expr<'_>) -> Expr<'_> {
        within_16_bits(gate, GATE_SCALE)
    }

    /// The projection's bound holds for its stored numbers, whatever their zero point.
    pub fn clipped<'c>(call: &Call<'c>, h: Expr<'c>) -> Result<Expr<'c>> {
        let Some((state, output)) = call
            .quantization(OUTPUT_STATE)
            .zip(call.output_quantization()?)
        else {
            refuse!("its output has no scale");
        };
        let bound = f64::from(
            (call.float("proj_clip") / output.scales[0])
                .min(127.0)
                .trunc(),
        );
        let real =
            |stored: f64| (stored - state.zero_points[0] as f64) * f64::from(state.scales[0]);
        Ok(if bound > 0.0 {
            h.clip(real(-bound), real(bound))
        } else {
            h
        })
    }

    /// The cell's output as it is read again. Without a projection its bytes are the next state as they are.
    pub fn hidden<'c>(&self, call: &Call<'c>, h: Expr<'c>, is_projected: bool) -> Result<Expr<'c>> {
        let stored = |dtype| h.quantize(&self.hidden, dtype);
        Ok(match call.stored(OUTPUT_STATE)?.dtype() {
            dtype if is_projected => stored(dtype).dequantize(&self.hidden),
            _ if call.quantization(OUTPUT_STATE).as_ref() == Some(&self.hidden) => h,
            dtype => call.real(OUTPUT_STATE, stored(dtype)),
        })
    }
}

fn within_16_bits(x: Expr<'_>, scale: f32) -> Expr<'_> {
    x.clip(
        f64::from(scale) * f64::from(i16::MIN),
        f64::from(scale) * f64::from(i16::MAX),
    )
}

fn scale(call: &Call<'_>, index: usize) -> Result<f32> {
    let Some(quantization) = call.quantization(index) else {
        refuse!("input {index} has no scale")
    };
    Ok(quantization.scales[0])
}

fn scaled<'c>(call: &Call<'c>, index: usize, scale: f32) -> Result<Expr<'c>> {
    let bias = call.stored(index)?;
    if bias.dtype() != DType::I32 {
        return call.input(index);
    }
    Ok(bias.dequantize(&Quantization {
        scales: vec![scale],
        zero_points: vec![0],
        axis: 0,
    }))
}
