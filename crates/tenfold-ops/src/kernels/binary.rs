//! Functions of two or three elements, with broadcasting.

use tenfold_ir::{BinaryOp, CompareOp, DType, Tensor};

use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::number::{Number, with_float, with_number};
use crate::strides::{Rows, broadcast, zip_broadcast};

fn pairs<A, B, Y>(
    args: &Arguments<'_>,
    a: &[A],
    b: &[B],
    f: impl Fn(&A, &B) -> Y,
) -> Result<Vec<Y>> {
    zip_broadcast(
        (a, args.tensor(0)?.shape()),
        (b, args.tensor(1)?.shape()),
        &args.shape()?,
        args.cx,
        f,
    )
}

fn map<A: Number, B: Number>(args: &Arguments<'_>, f: impl Fn(A, B) -> A) -> Result<Tensor> {
    args.finish(pairs(args, &args.read(0)?, &args.read(1)?, |&a, &b| {
        f(a, b)
    })?)
}

pub(super) fn binary(args: &Arguments<'_>, kind: BinaryOp) -> Result<Tensor> {
    let dtype = args.tensor(0)?.dtype();
    let logic = |table: [bool; 4]| {
        let a = args.tensor(0)?.as_slice::<bool>()?;
        let b = args.tensor(1)?.as_slice::<bool>()?;
        let y = pairs(args, a, b, |&a, &b| {
            table[2 * usize::from(a) + usize::from(b)]
        })?;
        Ok(Tensor::new(&args.shape()?, y)?)
    };
    match kind {
        BinaryOp::And => logic([false, false, false, true]),
        BinaryOp::Or => logic([false, true, true, true]),
        BinaryOp::Xor => logic([false, true, true, false]),
        BinaryOp::BitAnd => map(args, |a: u64, b: u64| a & b),
        BinaryOp::BitOr => map(args, |a: u64, b: u64| a | b),
        BinaryOp::BitXor => map(args, |a: u64, b: u64| a ^ b),
        BinaryOp::ShiftLeft => map(args, |a: u64, by: u64| a.unbounded_shl(by.min(64) as u32)),
        BinaryOp::ShiftRight if dtype.is_signed_integer() => {
            map(args, |a: i64, by: u64| a >> by.min(63))
        }
        BinaryOp::ShiftRight => map(args, |a: u64, by: u64| a.unbounded_shr(by.min(64) as u32)),
        BinaryOp::Pow if dtype.is_integer() && args.tensor(1)?.dtype().is_integer() => {
            map(args, integer_power)
        }
        BinaryOp::Pow => {
            with_float!(dtype, T => map(args, |a: T, b: f64| real_power(a.to(), b).to()))
        }
        BinaryOp::Atan2 => map(args, f64::atan2),
        _ => with_number!(dtype, T => arithmetic::<T>(args, kind)),
    }
}

fn arithmetic<T: Number>(args: &Arguments<'_>, kind: BinaryOp) -> Result<Tensor> {
    let divides = matches!(kind, BinaryOp::Div | BinaryOp::Mod | BinaryOp::Rem);
    if divides && T::DTYPE.is_integer() && args.read::<T>(1)?.contains(&T::ZERO) {
        fail!("integer division by zero");
    }
    match kind {
        BinaryOp::Add => map(args, T::add),
        BinaryOp::Sub => map(args, T::sub),
        BinaryOp::Mul => map(args, T::mul),
        BinaryOp::Div => map(args, T::div),
        BinaryOp::Rem => map(args, T::rem),
        BinaryOp::Mod => map(args, |a: T, b: T| match a.rem(b) {
            rest if rest == T::ZERO => T::ZERO.mul(if b < T::ZERO { T::ONE.neg() } else { T::ONE }),
            rest if (rest < T::ZERO) != (b < T::ZERO) => rest.add(b),
            rest => rest,
        }),
        BinaryOp::Min => map(args, T::minimum),
        BinaryOp::Max => map(args, T::maximum),
        BinaryOp::PRelu => map(args, |a: T, b: T| if a < T::ZERO { a.mul(b) } else { a }),
        other => fail!("{} has no kernel", other.name()),
    }
}

fn real_power(base: f64, exponent: f64) -> f64 {
    if exponent == 2.0 {
        base * base
    } else {
        base.powf(exponent)
    }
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
        (square, bits) = (square.wrapping_mul(square), bits >> 1);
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
            other => fail!("{} has no kernel", other.name()),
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
    Ok(Tensor::new(&args.shape()?, y?)?)
}

pub(super) fn select(args: &Arguments<'_>) -> Result<Tensor> {
    let condition = args.tensor(0)?;
    let a = args.tensor(1)?;
    let b = args.tensor(2)?;
    let shape = args.shape()?;
    let strides = |operand: &Tensor| broadcast(operand.shape(), &shape);
    let rows = Rows::new(&shape, [&strides(condition)?, &strides(a)?, &strides(b)?]);
    let holds = condition.as_slice::<bool>()?;
    let mut y = args.assembly()?;
    rows.for_each([0; 3], args.cx, |starts| {
        let mut copy = |holds: bool, done: usize, len: usize| {
            let (source, view) = if holds { (a, 1) } else { (b, 2) };
            y.stride(
                source,
                starts[view] + done * rows.steps[view] as usize,
                rows.steps[view],
                len,
            )
        };
        if rows.steps[0] == 0 {
            return copy(holds[starts[0]], 0, rows.len);
        }
        let mut done = 0;
        for run in holds[starts[0]..][..rows.len].chunk_by(|left, right| left == right) {
            copy(run[0], done, run.len())?;
            done += run.len();
        }
        Ok(())
    })?;
    y.finish()
}
