//! Elementwise arithmetic, comparisons and logic.

use std::f64::consts::{LN_2, LN_10};

use tenfold_ir::UnaryOp::{self, *};
use tenfold_ir::expr::decompose;
use tenfold_ir::{BinaryOp, CompareOp, DType};

use super::{Call, Expr, Operator, Result, one};
use crate::error::refuse;

pub const OPERATORS: &[Operator] = &[
    one(
        "abs sign reciprocal sqrt rsqrt exp log erf sin cos tan asin acos atan sinh cosh asinh acosh atanh",
        "X",
        |c| {
            let Some(kind) = UnaryOp::from_name(c.operator()) else {
                refuse!("it is no function of one element")
            };
            Ok(if matches!(kind, Abs | Sign) {
                c.x()
            } else {
                real(c)
            }
            .unary(kind))
        },
    ),
    one("floor", "X", |c| Ok(whole(c.x(), Floor))),
    one("ceil", "X", |c| Ok(whole(c.x(), Ceil))),
    one("trunc", "X", |c| Ok(whole(c.x(), Trunc))),
    one("round", "X", round),
    one("square", "X", |c| Ok(c.x() * c.x())),
    one("log2", "X", |c| Ok(real(c).log() / LN_2)),
    one("log10", "X", |c| Ok(real(c).log() / LN_10)),
    one("log1p", "X", |c| Ok(decompose::log1p(real(c)))),
    one("expm1", "X", |c| Ok(decompose::expm1(real(c)))),
    one("isnan / isnan_v2", "X", |c| Ok(real(c).is_nan())),
    one("isinf / isinf_v2", "X", |c| {
        Ok(real(c).abs().equal(f64::INFINITY))
    }),
    one("isfinite / isfinite_v2", "X", |c| {
        Ok(real(c).abs().less(f64::INFINITY))
    }),
    one("pow", "X y", |c| {
        Ok(c.x()
            .pow(c.scalar("FactorTensor|y|factor", c.x().dtype(), 1.0)))
    }),
    one("clip", "X Min Max", |c| {
        let bound = |names, default| c.scalar(names, c.x().dtype(), default);
        Ok(c.x().clip(
            bound("Min|min", f64::NEG_INFINITY),
            bound("Max|max", f64::INFINITY),
        ))
    }),
    one("scale", "X ScaleTensor", scale),
    one("increment", "X", |c| Ok(c.x() + c.float("value|step", 1.0))),
    one("cast", "X", |c| {
        c.ignore("in_dtype");
        let Some(to) = c.dtype("out_dtype|dtype") else {
            refuse!("it names no element type")
        };
        Ok(c.x().cast(to))
    }),
    one("assign share_data memcpy", "X", |c| {
        c.ignore("dst_place_type");
        Ok(c.x())
    }),
    one("assign_out /", "X Target", |c| {
        c.ignore("Target");
        Ok(c.x())
    }),
    one("dropout", "X Seed p", dropout),
    one("add / elementwise_add", "X Y", |c| binary(c, BinaryOp::Add)),
    one("subtract / elementwise_sub", "X Y", |c| {
        binary(c, BinaryOp::Sub)
    }),
    one("multiply / elementwise_mul", "X Y", |c| {
        binary(c, BinaryOp::Mul)
    }),
    one("divide / elementwise_div", "X Y", |c| {
        binary(c, BinaryOp::Div)
    }),
    one("maximum / elementwise_max", "X Y", |c| {
        binary(c, BinaryOp::Max)
    }),
    one("minimum / elementwise_min", "X Y", |c| {
        binary(c, BinaryOp::Min)
    }),
    one("elementwise_pow", "X Y", |c| binary(c, BinaryOp::Pow)),
    one("remainder / elementwise_mod", "X Y", |c| {
        binary(c, BinaryOp::Mod)
    }),
    one("floor_divide / elementwise_floordiv", "X Y", |c| {
        let [a, b] = aligned(c)?;
        Ok(whole((a - a.modulo(b)) / b, Round))
    }),
    one("atan2", "X1 X2", |c| {
        Ok(c.input("X1").binary(BinaryOp::Atan2, c.input("X2")))
    }),
    one("add_n / sum", "X", |c| {
        Ok(c.inputs("X")
            .into_iter()
            .reduce(|sum, x| sum + x)
            .unwrap_or_else(|| c.x()))
    }),
    one("equal", "X Y", |c| compare(c, CompareOp::Equal)),
    one("not_equal", "X Y", |c| {
        Ok(compare(c, CompareOp::Equal)?.logical_not())
    }),
    one("less_than", "X Y", |c| compare(c, CompareOp::Less)),
    one("less_equal", "X Y", |c| compare(c, CompareOp::LessEqual)),
    one("greater_than", "X Y", |c| compare(c, CompareOp::Greater)),
    one("greater_equal", "X Y", |c| {
        compare(c, CompareOp::GreaterEqual)
    }),
    one("logical_not", "X", |c| {
        Ok(c.x().cast(DType::Bool).logical_not())
    }),
    one("bitwise_not", "X", |c| {
        Ok(c.x().unary(if c.x().dtype() == DType::Bool {
            Not
        } else {
            BitNot
        }))
    }),
    one("logical_and bitwise_and", "X Y", |c| {
        Ok(logic(c, BinaryOp::And, BinaryOp::BitAnd))
    }),
    one("logical_or bitwise_or", "X Y", |c| {
        Ok(logic(c, BinaryOp::Or, BinaryOp::BitOr))
    }),
    one("logical_xor bitwise_xor", "X Y", |c| {
        Ok(logic(c, BinaryOp::Xor, BinaryOp::BitXor))
    }),
    one("masked_fill /", "X Mask Value", |c| {
        let value = c.input("Value").cast(c.x().dtype());
        Ok(c.x().unless(c.input("Mask").cast(DType::Bool), value))
    }),
    one("lerp", "X Y Weight", |c| {
        Ok(c.x() + c.input("Weight") * (c.input("Y") - c.x()))
    }),
    one("fmax / elementwise_fmax", "X Y", |c| {
        ignoring_nans(c, BinaryOp::Max)
    }),
    one("fmin / elementwise_fmin", "X Y", |c| {
        ignoring_nans(c, BinaryOp::Min)
    }),
    one("where", "Condition X Y", |c| {
        Ok(c.x().only_where(c.input("Condition"), c.input("Y")))
    }),
];

/// A real function of integers is computed in `f32`.
fn real<'c>(call: &Call<'c>) -> Expr<'c> {
    if call.x().dtype().is_integer() {
        call.x().cast(DType::F32)
    } else {
        call.x()
    }
}

fn whole(x: Expr<'_>, rounding: UnaryOp) -> Expr<'_> {
    if x.dtype().is_integer() {
        x
    } else {
        x.unary(rounding)
    }
}

fn round<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    if call.int("decimals", 0) != 0 {
        refuse!("only 0 `decimals` are supported");
    }
    let x = call.x();
    Ok(if call.predates_paddle_3() && !x.dtype().is_integer() {
        decompose::round_half_away(x)
    } else {
        whole(x, Round)
    })
}

fn scale<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.x();
    let factor = call.scalar("ScaleTensor|scale", x.dtype(), 1.0);
    let bias = call.scalar("bias", x.dtype(), 0.0);
    let is = |expr: Expr<'_>, value: f64| {
        expr.tensor()
            .is_some_and(|tensor| tensor.to_f64s().is_ok_and(|own| own == [value]))
    };
    let multiply = |x: Expr<'c>| if is(factor, 1.0) { x } else { x * factor };
    let add = |x: Expr<'c>| if is(bias, 0.0) { x } else { x + bias };
    Ok(if call.flag("bias_after_scale", true) {
        add(multiply(x))
    } else {
        multiply(add(x))
    })
}

fn dropout<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    call.ignore("Seed|seed|fix_seed");
    let x = call.x();
    let rate = call.float("p|dropout_prob", 0.5);
    if !call.flag("is_test", false) && rate != 0.0 {
        refuse!("it drops elements at random, since the model was exported for training");
    }
    let shrinks = call.choice(
        "mode|dropout_implementation",
        &[("downgrade_in_infer", true), ("upscale_in_train", false)],
    );
    Ok(if shrinks { x * (1.0 - rate) } else { x })
}

/// Both operands, ready for NumPy's broadcasting. With an `axis`, that is where the one of lower rank starts.
fn aligned<'c>(call: &Call<'c>) -> Result<[Expr<'c>; 2]> {
    let operands = [call.x(), call.input("Y")];
    let axis = call.int("axis", -1);
    if axis == -1 {
        return Ok(operands);
    }
    let ranks = [operands[0].rank()?, operands[1].rank()?];
    let low = ranks[0].min(ranks[1]);
    let high = ranks[0].max(ranks[1]);
    if low == high || low == 0 {
        return Ok(operands);
    }
    if !(0..=high - low).contains(&axis) {
        refuse!("an operand of rank {low} cannot start at axis {axis} of one of rank {high}");
    }
    Ok([0, 1].map(|side| {
        if ranks[side] == low {
            operands[side].unsqueeze(low..high - axis)
        } else {
            operands[side]
        }
    }))
}

/// Flags take part in arithmetic as 0 and 1.
fn numeric(x: Expr<'_>) -> Expr<'_> {
    if x.dtype() == DType::Bool {
        x.cast(DType::I32)
    } else {
        x
    }
}

fn binary<'c>(call: &Call<'c>, kind: BinaryOp) -> Result<Expr<'c>> {
    let [a, b] = aligned(call)?;
    Ok(numeric(a).binary(kind, numeric(b)).cast(a.dtype()))
}

fn ignoring_nans<'c>(call: &Call<'c>, kind: BinaryOp) -> Result<Expr<'c>> {
    let [a, b] = aligned(call)?;
    if a.dtype().is_integer() {
        return Ok(a.binary(kind, b));
    }
    Ok(a.unless(a.is_nan(), b)
        .binary(kind, b.unless(b.is_nan(), a)))
}

fn compare<'c>(call: &Call<'c>, kind: CompareOp) -> Result<Expr<'c>> {
    let [a, b] = aligned(call)?.map(numeric);
    Ok(a.compare(kind, b))
}

fn logic<'c>(call: &Call<'c>, on_flags: BinaryOp, on_bits: BinaryOp) -> Expr<'c> {
    let a = call.x();
    let b = call.input("Y");
    if call.operator().starts_with("bitwise") && a.dtype() != DType::Bool {
        return a.binary(on_bits, b);
    }
    a.cast(DType::Bool).binary(on_flags, b.cast(DType::Bool))
}
