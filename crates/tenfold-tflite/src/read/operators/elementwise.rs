//! Operators that work element by element.

use tenfold_ir::expr::integer_range;
use tenfold_ir::{
    Attribute, BinaryOp, CompareOp, DType, Op, Quantization, ReduceOp, Tensor, UnaryOp,
};

use super::{Call, Definition, Expr, Result, composite, plain};
use crate::error::refuse;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "ABS" => plain(|call| unary(call, UnaryOp::Abs)),
        "NEG" => plain(|call| Ok(call.stored(0)?.negated())),
        "SIGN" => plain(|call| unary(call, UnaryOp::Sign)),
        "CEIL" => plain(|call| unary(call, UnaryOp::Ceil)),
        "FLOOR" => plain(|call| unary(call, UnaryOp::Floor)),
        "ROUND" => plain(|call| unary(call, UnaryOp::Round)),
        "SQRT" => plain(|call| unary(call, UnaryOp::Sqrt)),
        "SIN" => plain(|call| unary(call, UnaryOp::Sin)),
        "COS" => plain(|call| unary(call, UnaryOp::Cos)),
        "TANH" => plain(|call| unary(call, UnaryOp::Tanh)),
        "RELU" => plain(|call| unary(call, UnaryOp::Relu)),
        "LOGISTIC" => plain(|call| unary(call, UnaryOp::Sigmoid)),
        "HARD_SWISH" => plain(|call| unary(call, UnaryOp::HardSwish)),
        "LOGICAL_NOT" => plain(|call| unary(call, UnaryOp::Not)),
        "RELU6" => plain(|call| Ok(call.input(0)?.clip(0.0, 6.0))),
        "RELU_0_TO_1" => plain(|call| Ok(call.input(0)?.clip(0.0, 1.0))),
        "RELU_N1_TO_1" => plain(|call| Ok(call.input(0)?.clip(-1.0, 1.0))),
        "ELU" => plain(|call| Ok(call.input(0)?.apply(Op::Elu { alpha: 1.0 }, &[]))),
        "LEAKY_RELU" => plain(|call| {
            Ok(call.input(0)?.apply(
                Op::LeakyRelu {
                    alpha: call.float("alpha"),
                },
                &[],
            ))
        }),
        "SQUARE" => composite(|call| call.input(0).map(|x| x * x)),

        "ADD" => plain(|call| binary(call, BinaryOp::Add)),
        "SUB" => plain(|call| binary(call, BinaryOp::Sub)),
        "MUL" => plain(|call| binary(call, BinaryOp::Mul)),
        "DIV" => plain(|call| binary(call, BinaryOp::Div)),
        "POW" => plain(|call| binary(call, BinaryOp::Pow)),
        "FLOOR_MOD" => plain(|call| Ok(call.stored(0)?.modulo(call.stored(1)?))),
        "MINIMUM" => plain(|call| extreme(call, BinaryOp::Min)),
        "MAXIMUM" => plain(|call| extreme(call, BinaryOp::Max)),
        "PRELU" => plain(|call| binary(call, BinaryOp::PRelu)),
        "LOGICAL_AND" => plain(|call| binary(call, BinaryOp::And)),
        "LOGICAL_OR" => plain(|call| binary(call, BinaryOp::Or)),
        "BITWISE_XOR" => plain(|call| binary(call, BinaryOp::BitXor)),
        "RIGHT_SHIFT" => plain(right_shift).plain_if(shifts_within_its_width),
        "ATAN2" => plain(|call| binary(call, BinaryOp::Atan2)),
        "FLOOR_DIV" => composite(floor_div),
        "SQUARED_DIFFERENCE" => composite(|call| binary(call, BinaryOp::Sub).map(|gap| gap * gap)),
        "ADD_N" => composite(|call| {
            call.inputs()
                .map(|terms| terms[1..].iter().fold(terms[0], |sum, &x| sum + x))
        }),

        "EQUAL" => plain(|call| compare(call, CompareOp::Equal)),
        "LESS" => plain(|call| compare(call, CompareOp::Less)),
        "LESS_EQUAL" => plain(|call| compare(call, CompareOp::LessEqual)),
        "GREATER" => plain(|call| compare(call, CompareOp::Greater)),
        "GREATER_EQUAL" => plain(|call| compare(call, CompareOp::GreaterEqual)),
        "NOT_EQUAL" => composite(|call| Ok(compare(call, CompareOp::Equal)?.logical_not())),
        "SELECT_V2" => plain(|call| Ok(call.stored(2)?.unless(call.stored(0)?, call.stored(1)?))),
        "SELECT" => composite(select),

        "CAST" => plain(cast).plain_if(|call| !is_complex(call) && !truncates(call)),
        "BITCAST" => composite(|call| Ok(call.stored(0)?.bitcast(call.output_dtype(0)?))),
        "DEQUANTIZE" => plain(dequantize).plain_if(|call| call.takes_floats()),
        "QUANTIZE" => composite(|call| call.input(0)),
        "FAKE_QUANT" => composite(fake_quant),
        "BUCKETIZE" => composite(bucketize),
        "REAL" => composite(|call| Ok(parts(call.stored(0)?)?.at(-1, 0))),
        "IMAG" => composite(|call| Ok(parts(call.stored(0)?)?.at(-1, 1))),
        "COMPLEX_ABS" => composite(|call| Ok(parts(call.stored(0)?)?.reduce(ReduceOp::L2, &[-1]))),
        _ => return None,
    })
}

fn unary<'c>(call: &Call<'c>, kind: UnaryOp) -> Result<Expr<'c>> {
    Ok(call.input(0)?.unary(kind))
}

fn binary<'c>(call: &Call<'c>, kind: BinaryOp) -> Result<Expr<'c>> {
    call.activate(call.input(0)?.binary(kind, call.input(1)?))
}

fn compare<'c>(call: &Call<'c>, kind: CompareOp) -> Result<Expr<'c>> {
    let is_rescaled = match call.stored(0)?.dtype() {
        DType::I16 => kind == CompareOp::Equal,
        dtype => dtype.size() == Some(1),
    };
    let operand = |index| -> Result<_> {
        let x = call.stored(index)?;
        Ok(if is_rescaled && call.quantization(0).is_some() {
            in_256ths(x, call.quantization(index))
        } else {
            x
        })
    };
    Ok(operand(0)?.compare(kind, operand(1)?))
}

/// LiteRT compares quantized numbers as whole 256ths. It rounds to them twice: after the scale's fraction, and after
/// its power of two.
fn in_256ths(x: Expr<'_>, quantization: Option<Quantization>) -> Expr<'_> {
    let (scale, zero) = quantization.map_or((1.0, 0), |own| {
        (f64::from(own.scales[0]), own.zero_points[0])
    });
    let power = (scale.log2().floor() + 1.0).exp2().min(1.0);
    let once = ((x.cast(DType::F64) - zero) * (256.0 * scale / power) + 0.5).floor();
    (once.abs() * power + 0.5).floor() * once.sign()
}

fn extreme<'c>(call: &Call<'c>, kind: BinaryOp) -> Result<Expr<'c>> {
    match call.output_quantization()? {
        Some(_) => call.on_stored_numbers(|[a, b]| Ok(a.binary(kind, b))),
        None => Ok(call.stored(0)?.binary(kind, call.stored(1)?)),
    }
}

/// Integers without a scale have the scale 0.
fn dequantize<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.input(0)?;
    let y = x.cast(call.output_dtype(0)?);
    Ok(if x.dtype().is_integer() { y * 0.0 } else { y })
}

fn shifts_within_its_width(call: &Call<'_>) -> bool {
    let Ok(amounts) = call.stored(1) else {
        return false;
    };
    let width = 0..amounts.dtype().bits() as i64;
    amounts
        .integers()
        .is_some_and(|amounts| amounts.iter().all(|amount| width.contains(amount)))
}

fn right_shift<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let mut amounts = call.stored(1)?;
    if !shifts_within_its_width(call) {
        amounts = amounts.max(0).min(amounts.dtype().bits() as i64 - 1);
    }
    Ok(call.stored(0)?.binary(BinaryOp::ShiftRight, amounts))
}

fn floor_div<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let a = call.stored(0)?;
    let b = call.stored(1)?;
    let quotient = a / b;
    if a.dtype().is_float() {
        return Ok(quotient.floor());
    }
    let is_rounded_down = a.binary(BinaryOp::Rem, b).equal(a.modulo(b));
    Ok((quotient - 1).unless(is_rounded_down, quotient))
}

/// A list of conditions chooses whole rows.
fn select<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let mut condition = call.stored(0)?;
    let chosen = call.stored(1)?;
    if condition.rank()? == 1 {
        condition = condition.unsqueeze(1..chosen.rank()?);
    }
    Ok(call.stored(2)?.unless(condition, chosen))
}

fn is_complex(call: &Call<'_>) -> bool {
    let dtypes = [call.stored(0).map(Expr::dtype), call.output_dtype(0)];
    dtypes
        .iter()
        .any(|dtype| matches!(dtype, Ok(DType::C64 | DType::C128)))
}

/// The real and the imaginary parts, along a new last axis.
fn parts(x: Expr<'_>) -> Result<Expr<'_>> {
    match x.dtype() {
        DType::C64 => Ok(x.bitcast(DType::F32)),
        DType::C128 => Ok(x.bitcast(DType::F64)),
        other => refuse!("it takes complex numbers, not {other}"),
    }
}

fn truncates(call: &Call<'_>) -> bool {
    call.takes_floats() && call.output_dtype(0).is_ok_and(DType::is_integer)
}

/// LiteRT gives the nearest integer that the type holds, and for NaN the greatest. The graph's `cast` stops at the
/// bounds of `i32` and `i64` only, and wraps around in other types.
fn truncated(x: Expr<'_>, to: DType) -> Expr<'_> {
    let x = x.unless(x.is_nan(), f64::INFINITY);
    let (lowest, highest) = integer_range(to).unwrap_or_default();
    match to {
        DType::I32 | DType::I64 => x,
        DType::U64 => x.max(0),
        DType::U32 => x.to_i64().clip(0.0, highest as f64),
        _ => x.cast(DType::I32).clip(lowest as f64, highest as f64),
    }
    .cast(to)
}

fn cast<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.stored(0)?;
    let to = call.output_dtype(0)?;
    Ok(match (x.dtype(), to) {
        (from, _) if from == to => x,
        _ if truncates(call) => truncated(x, to),
        (DType::C64, _) => parts(x)?.at(-1, 0).cast(to),
        (_, DType::C64) => {
            let real = x.cast(DType::F32).unsqueeze([-1]);
            real.concat(-1, &[real.zeros(real.shape())]).bitcast(to)
        }
        _ => x.cast(to),
    })
}

/// Rounds to a grid, which is first shifted so that 0 lies on it.
fn fake_quant<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let min = call.float("min");
    let max = call.float("max");
    let bits = call.int("num_bits");
    if !(1..=24).contains(&bits) {
        refuse!("`num_bits` is {bits}, but must be from 1 to 24");
    }
    let first = f32::from(call.flag("narrow_range"));
    let last = ((1 << bits) - 1) as f32;
    let scale = (max - min) / (last - first);
    let zero = (first - min / scale).round().clamp(first, last);
    let low = f64::from((first - zero) * scale);
    let high = f64::from((last - zero) * scale);
    let steps = (call.input(0)?.clip(low, high) - low) * f64::from(1.0 / scale);
    Ok((steps + 0.5).floor() * f64::from(scale) + low)
}

fn bucketize<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let float = |item: &Attribute| {
        if let &Attribute::Float(value) = item {
            Some(f64::from(value))
        } else {
            None
        }
    };
    let boundaries = call.builder.constant(Tensor::vector(
        call.items("boundaries").iter().filter_map(float).collect(),
    ));
    let is_below = call
        .input(0)?
        .cast(DType::F64)
        .unsqueeze([-1])
        .less(boundaries);
    Ok(is_below.logical_not().cast(DType::I32).sum(-1))
}
