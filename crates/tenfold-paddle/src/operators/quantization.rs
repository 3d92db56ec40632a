//! Quantized models. Paddle computes them in floats, in which a quantized value is a whole number of steps, its *level*.
//! Here levels become bytes behind a `dequantize`, by which engines find their integer kernels.

use tenfold_ir::expr::decompose::round_half_away;
use tenfold_ir::{BinaryOp, DType, Op, Quantization, ReduceOp, Tensor};

use super::{Call, Expr, Operator, Outputs, Result, many, one};
use crate::error::refuse;
use crate::lower::computed_now;

pub const OPERATORS: &[Operator] = &[
    one(
        "quantize_linear",
        "X Scale ZeroPoint InAccum InState -> Y",
        quantize_linear,
    ),
    one(
        "dequantize_linear",
        "X Scale ZeroPoint InAccum InState -> Y",
        dequantize_linear,
    ),
    many(
        "fake_quantize_abs_max fake_quantize_dequantize_abs_max",
        "X -> Out OutScale",
        |c| fake(c, range_of_data(c.x(), None)?),
    ),
    many(
        "fake_channel_wise_quantize_abs_max fake_channel_wise_quantize_dequantize_abs_max",
        "X -> Out OutScale",
        |c| {
            let axis = Some(c.int("quant_axis", 0));
            let range = match c.optional("InScale") {
                Some(limits) => Range::new(c.x(), limits, axis),
                None => range_of_data(c.x(), axis),
            };
            fake(c, range?)
        },
    ),
    many(
        "fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max",
        "X InScale InAccum InState -> Out OutScale",
        fake_with_stored_range,
    ),
    many(
        "fake_quantize_range_abs_max",
        "X InScale Iter -> Out OutScale",
        fake_with_stored_range,
    ),
    one("moving_average_abs_max_scale", "X InAccum InState", |c| {
        c.ignore(CALIBRATION);
        Ok(c.x())
    }),
    one(
        "fake_dequantize_max_abs dequantize_abs_max",
        "X Scale",
        |c| {
            let range = Range::new(c.x(), c.input("Scale"), None)?;
            range.dequantize(c.x(), c.float("max_range", BYTE_TOP))
        },
    ),
    one(
        "fake_channel_wise_dequantize_max_abs",
        "X Scales",
        dequantize_channels,
    ),
];

/// What only serves to find a range during training.
const CALIBRATION: &str = "InAccum|InState|Iter|moving_rate|window_size";

/// The greatest level of a signed byte.
const BYTE_TOP: f64 = i8::MAX as f64;

/// Paddle 3 takes these greatest levels for those of 8-bit floats.
const MINIFLOATS: [(f64, DType); 2] = [(448.0, DType::F8E4M3FN), (57344.0, DType::F8E5M2)];

/// Paddle adds `NUDGE` to a limit of at most `TINY_LIMIT` before it divides by that.
const TINY_LIMIT: f64 = 1e-30;
const NUDGE: f64 = 1e-6;

/// Whether an operator quantizes or dequantizes.
pub fn is_quantizer(operator: &str) -> bool {
    let mut names = OPERATORS.iter().flat_map(|own| own.names.split(' '));
    names.any(|name| name == operator)
}

/// The levels that there are, and how a number gets its own.
#[derive(Clone, Copy)]
struct Grid {
    top: f64,
    /// Whether halves go to the even level, and there is a level below `-top`. Otherwise they go away from zero.
    rounds_to_even: bool,
}

impl Grid {
    fn of(call: &Call<'_>, default_rounding: i64) -> Result<Grid> {
        let top = top_of(call.int("bit_length", 8))?;
        Ok(Grid {
            top: call.float("qmax", top),
            rounds_to_even: call.int("round_type", default_rounding) == 0,
        })
    }

    fn bottom(self) -> f64 {
        -self.top - f64::from(u8::from(self.rounds_to_even))
    }

    fn fits_bytes(self) -> bool {
        (1.0..=BYTE_TOP).contains(&self.top)
    }
}

fn top_of(bits: i64) -> Result<f64> {
    if !(2..=32).contains(&bits) {
        refuse!("it quantizes to {bits} bits, expected 2 to 32");
    }
    Ok(((1i64 << (bits - 1)) - 1) as f64)
}

/// The number that the greatest level stands for, which Paddle calls the scale.
#[derive(Clone, Copy)]
struct Range<'c> {
    /// A scalar, or a vector if there is an axis.
    limits: Expr<'c>,
    axis: Option<usize>,
}

impl<'c> Range<'c> {
    /// Without an axis, or with a negative one, only the first limit counts.
    fn new(x: Expr<'c>, limits: Expr<'c>, axis: Option<i64>) -> Result<Self> {
        let Some(axis) = axis.filter(|&axis| axis >= 0) else {
            let limits = limits.flat().at(0, 0);
            return Ok(Range { limits, axis: None });
        };
        Ok(Range {
            limits: limits.flat(),
            axis: Some(x.axis(axis)? as usize),
        })
    }

    /// The limits, to be broadcast with `x`.
    fn beside(self, x: Expr<'c>) -> Result<Expr<'c>> {
        Ok(match self.axis {
            Some(axis) => self.limits.along(axis, x.rank()? as usize),
            None => self.limits,
        })
    }

    /// The steps between levels, if they are constants of `f32`.
    fn steps(self, top: f64) -> Option<Quantization> {
        let limits = self.limits.tensor()?;
        let limits = limits.as_slice::<f32>().ok()?;
        Some(Quantization {
            scales: limits.iter().map(|limit| limit / top as f32).collect(),
            zero_points: vec![0; limits.len()],
            axis: self.axis.unwrap_or(0),
        })
    }

    /// The level of each number.
    fn quantize(self, x: Expr<'c>, grid: Grid) -> Result<Expr<'c>> {
        if !grid.fits_bytes() || x.dtype() != DType::F32 {
            return self.levels_in_floats(x, grid);
        }
        let is_usable = |step: &f32| f64::from(*step) > TINY_LIMIT && step.is_finite();
        let steps = self.steps(grid.top);
        let bytes = match steps.filter(|steps| steps.scales.iter().all(is_usable)) {
            _ if x.tensor().is_some() => {
                let levels = self.levels_in_floats(x, grid)?.cast(DType::I8);
                computed_now(levels)
            }
            Some(steps) if self.axis.is_none() => {
                clipped(x, steps.scales[0].into(), grid).quantize(&steps, DType::I8)
            }
            _ => self.levels_in_floats(x, grid)?.quantize(&unit(), DType::I8),
        };
        Ok(bytes.dequantize(&unit()))
    }

    /// The same by Paddle's own arithmetic.
    fn levels_in_floats(self, x: Expr<'c>, grid: Grid) -> Result<Expr<'c>> {
        let limits = self.beside(x)?.cast(x.dtype());
        let divisor = limits.only_where(limits.greater(TINY_LIMIT), limits + NUDGE);
        let factor = x.number(1.0) / divisor * grid.top;
        if !grid.rounds_to_even {
            return Ok(round_half_away(
                x.min(limits).max(limits.negated()) * factor,
            ));
        }
        Ok(match MINIFLOATS.iter().find(|(top, _)| *top == grid.top) {
            Some(&(top, dtype)) => (x * factor).clip(-top, top).cast(dtype).cast(x.dtype()),
            None => (x * factor).round().clip(grid.bottom(), grid.top),
        })
    }

    /// The number that each level stands for.
    fn dequantize(self, levels: Expr<'c>, top: f64) -> Result<Expr<'c>> {
        if let Some(steps) = self.steps(top)
            && let Some(bytes) = bytes_of(levels)
        {
            return Ok(bytes.dequantize(&steps));
        }
        Ok(levels.cast(self.limits.dtype()) * (self.beside(levels)? / top))
    }
}

/// `x` within the grid, unless the bounds of a byte are the grid's.
fn clipped(x: Expr<'_>, step: f64, grid: Grid) -> Expr<'_> {
    if grid.bottom() == f64::from(i8::MIN) {
        return x;
    }
    x.clip(grid.bottom() * step, grid.top * step)
}

/// The quantization under which a byte stands for itself.
fn unit() -> Quantization {
    Quantization {
        scales: vec![1.0],
        zero_points: vec![0],
        axis: 0,
    }
}

/// The operands of the node that gives a value, if its operator is the wanted one.
fn operands_if<'c>(value: Expr<'c>, is_wanted: impl Fn(&Op) -> bool) -> Option<Vec<Expr<'c>>> {
    let builder = value.builder();
    let graph = builder.graph();
    let node = graph.node(graph.producer(value.id())?);
    let operands = node.inputs().iter().flatten();
    is_wanted(node.op()).then(|| operands.map(|&id| builder.value(id)).collect())
}

/// Levels as bytes, if they are sure to fit. A file may hold those of its weights as floats.
fn bytes_of(levels: Expr<'_>) -> Option<Expr<'_>> {
    if levels.dtype() == DType::I8 {
        return Some(levels);
    }
    if let Some(tensor) = levels.tensor() {
        let byte = |&level: &f32| Some(level as i8).filter(|&byte| f32::from(byte) == level);
        let bytes = tensor.as_slice::<f32>().ok()?.iter().map(byte);
        let bytes = Tensor::new(tensor.shape(), bytes.collect::<Option<_>>()?).ok()?;
        return Some(levels.constant(bytes));
    }
    let operands = operands_if(levels, |op| matches!(op, Op::Dequantize { .. }))?;
    (operands[1].tensor()? == Tensor::scalar(1f32)).then_some(operands[0])
}

/// A product that is linear in `x` and in the weights. Where `x` holds computed levels, it is put in the form that
/// integer kernels take: frozen models multiply levels and scale the sums, and a computed scale can wait as well.
pub fn product_of_levels<'c>(
    x: Expr<'c>,
    weights: Expr<'c>,
    multiply: impl FnOnce(Expr<'c>, Expr<'c>) -> Result<Expr<'c>>,
) -> Result<Expr<'c>> {
    let are_levels = |x: Expr<'c>| x.tensor().is_none() && bytes_of(x).is_some();
    if are_levels(x) {
        let bytes = bytes_of(weights);
        return multiply(x, bytes.map_or(weights, |bytes| bytes.dequantize(&unit())));
    }
    match operands_if(x, |op| *op == Op::binary(BinaryOp::Mul)).as_deref() {
        Some(&[levels, step]) if step.ty().rank() == Some(0) && are_levels(levels) => {
            Ok(multiply(levels, weights)? * step)
        }
        _ => multiply(x, weights),
    }
}

/// The greatest magnitude in `x`, or in each of its slices along an axis.
fn range_of_data<'c>(x: Expr<'c>, axis: Option<i64>) -> Result<Range<'c>> {
    let limits = match axis {
        None => x.abs().reduce(ReduceOp::Max, &[]),
        Some(_) if x.rank()? == 1 => x.abs(),
        Some(axis) => {
            let others = Vec::from_iter((0..x.rank()?).filter(|&other| other != axis));
            x.abs().reduce(ReduceOp::Max, &others)
        }
    };
    Range::new(x, computed_now(limits), axis)
}

/// Gives the levels, or for a `quantize_dequantize` the numbers that they stand for. Then the limits.
fn fake<'c>(call: &Call<'c>, range: Range<'c>) -> Result<Outputs<'c>> {
    let grid = Grid::of(call, 1)?;
    let mut result = range.quantize(call.x(), grid)?;
    if call.operator().contains("dequantize") {
        result = range.dequantize(result, grid.top)?;
    }
    Ok(vec![vec![result], vec![range.limits.flat()]])
}

fn require_fixed_range(call: &Call<'_>, by_default: bool) -> Result<()> {
    call.ignore(CALIBRATION);
    if !call.flag("is_test", by_default) {
        refuse!("it changes its scale in each run, since the model was exported for training");
    }
    Ok(())
}

fn fake_with_stored_range<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    require_fixed_range(call, false)?;
    fake(call, Range::new(call.x(), call.input("InScale"), None)?)
}

/// The range and the grid of the newer pair of operators, whose kernels read neither a zero point nor `qmin`. Nothing
/// for one that only observes.
fn linear<'c>(call: &Call<'c>) -> Result<Option<(Range<'c>, Grid)>> {
    call.ignore("ZeroPoint|qmin");
    call.ignore(CALIBRATION);
    let axis = call.int("quant_axis", 0);
    let limits = call.input("Scale");
    let grid = Grid::of(call, 0)?;
    if call.flag("only_observer", false) {
        return Ok(None);
    }
    Ok(Some((Range::new(call.x(), limits, Some(axis))?, grid)))
}

fn quantize_linear<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let Some((range, grid)) = linear(call)? else {
        return Ok(call.x());
    };
    require_fixed_range(call, true)?;
    range.quantize(call.x(), grid)
}

fn dequantize_linear<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    match linear(call)? {
        Some((range, grid)) => range.dequantize(call.x(), grid.top),
        None => Ok(call.x()),
    }
}

/// With one list of scales it dequantizes weights. With two, the sums of a product: first by the scales of its weights,
/// then by that of its input.
fn dequantize_channels<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.x();
    let axis = call.int("quant_axis", 0);
    let row_axes = call.count("x_num_col_dims");
    let bits = call.ints("quant_bits");
    let top = |index: usize| top_of(bits.get(index).copied().unwrap_or(8));
    match call.inputs("Scales")[..] {
        [limits] => Range::new(x, limits, Some(axis))?.dequantize(x, top(0)?),
        [of_weights, of_input] => {
            let limits = of_weights.flat() * of_input.flat().at(0, 0);
            Range::new(x, limits, Some(row_axes))?.dequantize(x, top(0)? * top(1)?)
        }
        ref scales => refuse!("it has {} lists of scales, expected 1 or 2", scales.len()),
    }
}

/// Weights that were stored as integers, by the steps that an attribute of their layer lists.
pub fn dequantize_weights<'c>(weights: Expr<'c>, steps: &[f64], operator: &str) -> Expr<'c> {
    let quantization = Quantization {
        scales: steps.iter().map(|&step| step as f32).collect(),
        zero_points: vec![0; steps.len()],
        axis: usize::from(!operator.contains("conv")),
    };
    weights.dequantize(&quantization)
}
