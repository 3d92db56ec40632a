//! Arithmetic on known numbers.

use ruff_python_ast::Operator;

use super::Val;
use crate::fault::{Fault, Result, fail};

pub fn overflow() -> Box<Fault> {
    Fault::unsupported("an integer of over 64 bits")
}

/// Compiled code has `float32` numbers.
pub fn rounded(number: f64, is_compiled: bool) -> f64 {
    if is_compiled {
        (number as f32).into()
    } else {
        number
    }
}

/// `None` if the operator is not defined for these operands.
pub fn arithmetic(op: Operator, left: &Val, right: &Val, is_compiled: bool) -> Result<Option<Val>> {
    let (Some(x), Some(y)) = (left.as_float(), right.as_float()) else {
        return Ok(None);
    };
    if y == 0.0 && matches!(op, Operator::Div | Operator::FloorDiv | Operator::Mod) {
        return Err(Fault::new(
            if is_compiled {
                "ValueError"
            } else {
                "ZeroDivisionError"
            },
            "division by zero",
        ));
    }
    match (left, right, op) {
        (Val::Bool(a), Val::Bool(b), Operator::BitAnd) => return Ok(Some(Val::Bool(a & b))),
        (Val::Bool(a), Val::Bool(b), Operator::BitOr) => return Ok(Some(Val::Bool(a | b))),
        (Val::Bool(a), Val::Bool(b), Operator::BitXor) => return Ok(Some(Val::Bool(a ^ b))),
        _ => {}
    }
    let is_fraction = op == Operator::Div || (op == Operator::Pow && y < 0.0 && !is_compiled);
    if let (Some(a), Some(b), false) = (left.as_int(), right.as_int(), is_fraction) {
        return integers(op, a, b);
    }
    let x = rounded(x, is_compiled);
    let y = rounded(y, is_compiled);
    let remainder = || {
        if x % y != 0.0 && (x % y < 0.0) != (y < 0.0) {
            x % y + y
        } else {
            x % y
        }
    };
    let result = match op {
        Operator::Add => x + y,
        Operator::Sub => x - y,
        Operator::Mult => x * y,
        Operator::Div => x / y,
        Operator::FloorDiv => ((x - remainder()) / y).round(),
        Operator::Mod => remainder(),
        Operator::Pow if x == 0.0 && y < 0.0 => {
            fail!(ZeroDivisionError, "0 cannot be raised to a negative power")
        }
        Operator::Pow if x < 0.0 && y.fract() != 0.0 => {
            return Err(Fault::unsupported("a complex number"));
        }
        Operator::Pow => x.powf(y),
        _ => return Ok(None),
    };
    Ok(Some(Val::Float(rounded(result, is_compiled))))
}

fn integers(op: Operator, a: i64, b: i64) -> Result<Option<Val>> {
    let floor = || {
        a.checked_div(b)
            .map(|quotient| quotient - i64::from(a % b != 0 && (a < 0) != (b < 0)))
    };
    let result = match op {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mult => a.checked_mul(b),
        Operator::FloorDiv => floor(),
        Operator::Mod => floor().map(|quotient| a.wrapping_sub(quotient.wrapping_mul(b))),
        Operator::Pow if b < 0 => Some((a as f64).powf(b as f64) as i64),
        Operator::Pow => u32::try_from(b)
            .ok()
            .and_then(|exponent| a.checked_pow(exponent)),
        Operator::LShift | Operator::RShift if b < 0 => fail!(ValueError, "negative shift count"),
        Operator::LShift => i64::try_from(i128::from(a) << b.min(64)).ok(),
        Operator::RShift => Some(a >> b.min(63)),
        Operator::BitAnd => Some(a & b),
        Operator::BitOr => Some(a | b),
        Operator::BitXor => Some(a ^ b),
        Operator::Div | Operator::MatMult => return Ok(None),
    };
    result
        .map(|number| Some(Val::Int(number)))
        .ok_or_else(overflow)
}
