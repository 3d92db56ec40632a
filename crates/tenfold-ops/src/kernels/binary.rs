//! Functions of two elements, with broadcasting.

use tenfold_ir::{BinaryOp, CompareOp, DType, Tensor};

use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::number::{Number, with_float, with_number};
use crate::strides::{shaped, zip_broadcast};

fn pairs<A, B, Y>(
    args: &Arguments<'_>,
    a: &[A],
    b: &[B],
    f: impl Fn(&A, &B) -> Y,
) -> Result<Vec<Y>> {
    let a = shaped(a, args.tensor(0)?.shape());
    let b = shaped(b, args.tensor(1)?.shape());
    zip_broadcast(a, b, args.shape()?, args.cx, f)
}

fn map<A: Number, B: Number>(args: &Arguments<'_>, f: impl Fn(A, B) -> A) -> Result<Tensor> {
    let a = args.read(0)?;
    let b = args.read(1)?;
    args.finish(pairs(args, &a, &b, |&a, &b| f(a, b))?)
}

fn logic(args: &Arguments<'_>, f: impl Fn(bool, bool) -> bool) -> Result<Tensor> {
    let a = args.tensor(0)?.as_slice()?;
    let b = args.tensor(1)?.as_slice()?;
    let y = pairs(args, a, b, |&a, &b| f(a, b))?;
    Ok(Tensor::new(args.shape()?, y)?)
}

pub(super) fn binary(args: &Arguments<'_>, kind: BinaryOp) -> Result<Tensor> {
    let dtype = args.dtype(0)?;
    match kind {
        BinaryOp::Add => with_number!(dtype, T => map(args, T::add)),
        BinaryOp::Sub => with_number!(dtype, T => map(args, T::sub)),
        BinaryOp::Mul => with_number!(dtype, T => map(args, T::mul)),
        BinaryOp::Div => with_number!(dtype, T => divide(args, T::div)),
        BinaryOp::Rem => with_number!(dtype, T => divide(args, T::rem)),
        BinaryOp::Mod => with_number!(dtype, T => divide(args, modulo::<T>)),
        BinaryOp::Min => with_number!(dtype, T => map(args, <T as Number>::minimum)),
        BinaryOp::Max => with_number!(dtype, T => map(args, <T as Number>::maximum)),
        BinaryOp::PRelu => with_number!(dtype, T => map(args, prelu::<T>)),
        BinaryOp::Pow if dtype.is_integer() && args.dtype(1)?.is_integer() => {
            map(args, integer_power)
        }
        BinaryOp::Pow => with_float!(dtype, T => map(args, real_power::<T>)),
        BinaryOp::Atan2 => map(args, f64::atan2),
        BinaryOp::And => logic(args, |a, b| a & b),
        BinaryOp::Or => logic(args, |a, b| a | b),
        BinaryOp::Xor => logic(args, |a, b| a ^ b),
        BinaryOp::BitAnd => map(args, |a: u64, b: u64| a & b),
        BinaryOp::BitOr => map(args, |a: u64, b: u64| a | b),
        BinaryOp::BitXor => map(args, |a: u64, b: u64| a ^ b),
        BinaryOp::ShiftLeft => map(args, |a: u64, by: u64| a.unbounded_shl(by.min(64) as u32)),
        BinaryOp::ShiftRight if dtype.is_signed_integer() => {
            map(args, |a: i64, by: u64| a >> by.min(63))
        }
        BinaryOp::ShiftRight => map(args, |a: u64, by: u64| a.unbounded_shr(by.min(64) as u32)),
    }
}

fn divide<T: Number>(args: &Arguments<'_>, f: impl Fn(T, T) -> T) -> Result<Tensor> {
    if T::DTYPE.is_integer() && args.read::<T>(1)?.contains(&T::ZERO) {
        fail!("integer division by zero");
    }
    map(args, f)
}

/// The result has the divisor's sign, even if it is a zero.
fn modulo<T: Number>(a: T, b: T) -> T {
    let is_negative = b < T::ZERO;
    match a.rem(b) {
        rest if rest == T::ZERO && is_negative => T::ZERO.neg(),
        rest if rest == T::ZERO => T::ZERO,
        rest if (rest < T::ZERO) != is_negative => rest.add(b),
        rest => rest,
    }
}

fn prelu<T: Number>(x: T, slope: T) -> T {
    if x < T::ZERO { x.mul(slope) } else { x }
}

fn real_power<T: Number>(base: T, exponent: f64) -> T {
    let base: f64 = base.to();
    let power = if exponent == 2.0 {
        base * base
    } else {
        base.powf(exponent)
    };
    power.to()
}

/// A negative exponent gives a fraction, which rounds toward zero.
fn integer_power(base: i64, exponent: i64) -> i64 {
    if exponent < 0 && base.unsigned_abs() != 1 {
        return 0;
    }
    let mut power = 1i64;
    let mut square = base;
    let mut bits = exponent.unsigned_abs();
    while bits != 0 {
        if bits & 1 == 1 {
            power = power.wrapping_mul(square);
        }
        square = square.wrapping_mul(square);
        bits >>= 1;
    }
    power
}

pub(super) fn compare(args: &Arguments<'_>, kind: CompareOp) -> Result<Tensor> {
    fn ordered<T: PartialOrd>(
        args: &Arguments<'_>,
        kind: CompareOp,
        a: &[T],
        b: &[T],
    ) -> Result<Vec<bool>> {
        let (less, equal, greater) = match kind {
            CompareOp::Equal => (false, true, false),
            CompareOp::Less => (true, false, false),
            CompareOp::LessEqual => (true, true, false),
            CompareOp::Greater => (false, false, true),
            CompareOp::GreaterEqual => (false, true, true),
        };
        pairs(args, a, b, |a, b| {
            (less & (a < b)) | (equal & (a == b)) | (greater & (a > b))
        })
    }
    let a = args.tensor(0)?;
    let b = args.tensor(1)?;
    let y = match a.dtype() {
        DType::String => ordered::<String>(args, kind, a.as_slice()?, b.as_slice()?),
        dtype => with_number!(dtype, T => ordered::<T>(args, kind, &args.read(0)?, &args.read(1)?)),
    };
    Ok(Tensor::new(args.shape()?, y?)?)
}
