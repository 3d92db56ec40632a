//! The functions of a chain, as expressions over those of `common.wgsl`.

use tenfold_ir::{BinaryOp, CompareOp, UnaryOp};
use tenfold_lower::Function;

/// With `$0`, `$1` and so on for the operands. `None` for a function that no chain on a device has.
pub fn code(function: Function) -> Option<&'static str> {
    Some(match function {
        Function::Unary(kind) => unary(kind)?,
        Function::Binary(kind) => binary(kind)?,
        Function::Compare(kind) => comparison(kind),
        Function::Copy => "$0",
        Function::Select => "select($2, $1, $0 != 0.0)",
        Function::Clamp => "clip($0, $1, $2)",
        Function::MulAdd => "$0 * $1 + $2",
        Function::Elu => "select($0, $1 * exp_minus_one($0), $0 < 0.0)",
        Function::PowHalf => "pow_half($0)",
        Function::LogOnePlus => "log_one_plus($0)",
        Function::IsNonZero => "f32(magnitude_bits($0) != 0u)",
        Function::RoundToHalf => "round_to_half($0)",
        Function::Quantize => "quantize($0, $1, $2, $3, $4)",
        Function::ScaleOfRange => "select(divide($1 - $0, $2), 1.0, $0 == $1)",
    })
}

/// Devices compute sines too roughly to be here.
fn unary(kind: UnaryOp) -> Option<&'static str> {
    Some(match kind {
        UnaryOp::Abs => "abs($0)",
        UnaryOp::Sign => "select(sign($0), $0, is_nan($0))",
        UnaryOp::Ceil => "ceil($0)",
        UnaryOp::Floor => "floor($0)",
        UnaryOp::Trunc => "trunc($0)",
        UnaryOp::Round => "round($0)",
        UnaryOp::Sqrt => "sqrt($0)",
        UnaryOp::Exp => "exponential($0)",
        UnaryOp::Log => "logarithm($0)",
        UnaryOp::Erf => "erf($0)",
        UnaryOp::Tanh => "hyperbolic_tangent($0)",
        UnaryOp::Sigmoid => "sigmoid($0)",
        UnaryOp::Softplus => "softplus($0)",
        UnaryOp::Gelu => "gelu($0)",
        UnaryOp::GeluTanh => "gelu_tanh($0)",
        UnaryOp::Silu => "$0 * sigmoid($0)",
        UnaryOp::HardSwish => "$0 * clip($0 / 6.0 + 0.5, 0.0, 1.0)",
        UnaryOp::Not => "1.0 - $0",
        UnaryOp::IsNan => "f32(is_nan($0))",
        _ => return None,
    })
}

fn binary(kind: BinaryOp) -> Option<&'static str> {
    Some(match kind {
        BinaryOp::Add => "$0 + $1",
        BinaryOp::Sub => "$0 - $1",
        BinaryOp::Mul | BinaryOp::And => "$0 * $1",
        BinaryOp::Div => "divide($0, $1)",
        BinaryOp::Min => "smaller($0, $1)",
        BinaryOp::Max | BinaryOp::Or => "larger($0, $1)",
        BinaryOp::Xor => "abs($0 - $1)",
        BinaryOp::PRelu => "leaky($0, $1)",
        _ => return None,
    })
}

fn comparison(kind: CompareOp) -> &'static str {
    match kind {
        CompareOp::Equal => "holds($0, $1, $0 == $1)",
        CompareOp::Less => "holds($0, $1, $0 < $1)",
        CompareOp::LessEqual => "holds($0, $1, $0 <= $1)",
        CompareOp::Greater => "holds($0, $1, $0 > $1)",
        CompareOp::GreaterEqual => "holds($0, $1, $0 >= $1)",
    }
}

pub fn substitute(code: &str, names: impl IntoIterator<Item = String>) -> String {
    names
        .into_iter()
        .enumerate()
        .fold(code.into(), |code, (index, name)| {
            code.replace(&format!("${index}"), &name)
        })
}
