//! The elementwise functions that no chain has, for each type. A `bool` is a `u8`.

use bytemuck::{Pod, cast_slice};
use tenfold_ir::{BinaryOp, CompareOp, UnaryOp};
use tenfold_kernels::{TypedFunction, double, quotient, truncate};
use tenfold_tensor::{DType, Tensor};

use crate::number::Number;

/// A [`TypedFunction`] from a closure of one to three typed elements.
macro_rules! typed {
    (|$a:ident: $ta:ty| -> $ty:ty $result:block) => {
        typed!(|$a: $ta, _b: (), _c: ()| -> $ty $result)
    };
    (|$a:ident: $ta:ty, $b:ident: $tb:ty| -> $ty:ty $result:block) => {
        typed!(|$a: $ta, $b: $tb, _c: ()| -> $ty $result)
    };
    (|$a:ident: $ta:ty, $b:ident: $tb:ty, $c:ident: $tc:ty| -> $ty:ty $result:block) => {
        TypedFunction {
            sizes: [size_of::<$ta>(), size_of::<$tb>(), size_of::<$tc>(), size_of::<$ty>()],
            run: |cpu, inputs, output| {
                TypedFunction::map(
                    cpu,
                    inputs,
                    output,
                    #[inline(always)]
                    |$a: $ta, $b: $tb, $c: $tc| -> $ty { $result },
                );
                true
            },
        }
    };
}

/// The same for two integers, of which the second may not be 0. No other function is ever undefined.
macro_rules! division {
    ($ty:ty, $function:expr) => {
        TypedFunction {
            sizes: [size_of::<$ty>(), size_of::<$ty>(), 0, size_of::<$ty>()],
            run: |cpu, inputs, output| {
                let is_defined = !cast_slice::<u8, $ty>(inputs[1]).contains(&0);
                if is_defined {
                    TypedFunction::map(cpu, inputs, output, |a: $ty, b: $ty, ()| $function(a, b));
                }
                is_defined
            },
        }
    };
}

/// Evaluates `$body` with `$T` as the Rust type of `$dtype`, or returns `None`.
macro_rules! with_number {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_number!(@among $dtype, $T, $body, Bool u8, U8 u8, I8 i8, I32 i32, I64 i64, F32 f32, F64 f64)
    };
    (@among $dtype:expr, $T:ident, $body:expr, $($variant:ident $ty:ty),*) => {
        match $dtype {
            $(tenfold_tensor::DType::$variant => {
                type $T = $ty;
                $body
            })*
            _ => return None,
        }
    };
}

pub(crate) use {typed, with_number};

pub const WIDEN: TypedFunction = typed!(|x: i32| -> i64 { x.into() });
pub const TO_FLOAT: TypedFunction = typed!(|x: i32| -> f32 { x as f32 });
pub const TO_WHOLE: TypedFunction = typed!(|x: f32| -> i32 { truncate(x) });
pub const ADD_WHOLE: TypedFunction =
    typed!(|x: f32, total: i32| -> i32 { total.wrapping_add(truncate(x)) });
pub const FLIP_SIGN: TypedFunction = typed!(|byte: u8| -> u8 { byte ^ 0x80 });

pub fn choose<T: Pod>() -> TypedFunction {
    typed!(|is_a: u8, a: T, b: T| -> T { if is_a != 0 { a } else { b } })
}

pub fn select(dtype: DType) -> Option<TypedFunction> {
    Some(match dtype.size()? {
        1 => choose::<u8>(),
        2 => choose::<u16>(),
        4 => choose::<u32>(),
        8 => choose::<u64>(),
        _ => return None,
    })
}

/// The operands of `greater` and `greater_equal` are to be swapped.
pub fn compare(kind: CompareOp, dtype: DType) -> Option<TypedFunction> {
    fn of<T: Number>(kind: CompareOp) -> TypedFunction {
        match kind {
            CompareOp::Equal => typed!(|a: T, b: T| -> u8 { (a == b).into() }),
            CompareOp::Less | CompareOp::Greater => typed!(|a: T, b: T| -> u8 { (a < b).into() }),
            CompareOp::LessEqual | CompareOp::GreaterEqual => {
                typed!(|a: T, b: T| -> u8 { (a <= b).into() })
            }
        }
    }
    Some(with_number!(dtype, T => of::<T>(kind)))
}

/// Reads an element and its two bounds.
pub fn clip(dtype: DType) -> Option<TypedFunction> {
    fn of<T: Number>() -> TypedFunction {
        typed!(|x: T, low: T, high: T| -> T {
            let raised = if x < low { low } else { x };
            if raised > high { high } else { raised }
        })
    }
    Some(with_number!(dtype, T => of::<T>()))
}

/// The bound of a `clip` that has no upper one.
pub fn greatest(dtype: DType) -> Option<Tensor> {
    Some(with_number!(dtype, T => Tensor::scalar(T::GREATEST)))
}

#[inline(always)]
fn sign<T: Number>(x: T) -> T {
    // A zero loses its sign, and a NaN stays.
    let rest = if x < T::ZERO { T::ONE.neg() } else { x.abs() };
    if x > T::ZERO { T::ONE } else { rest }
}

pub fn unary(kind: UnaryOp, dtype: DType) -> Option<TypedFunction> {
    fn of<T: Number>(kind: UnaryOp) -> Option<TypedFunction> {
        Some(match kind {
            UnaryOp::Abs => typed!(|x: T| -> T { x.abs() }),
            UnaryOp::Neg => typed!(|x: T| -> T { x.neg() }),
            UnaryOp::Relu => typed!(|x: T| -> T { x.greater(T::ZERO) }),
            UnaryOp::Sign => typed!(|x: T| -> T { sign(x) }),
            _ => return None,
        })
    }
    Some(match (kind, dtype) {
        (UnaryOp::Not, DType::Bool) => typed!(|x: u8| -> u8 { x ^ 1 }),
        (UnaryOp::BitNot, DType::U8 | DType::I8) => typed!(|x: u8| -> u8 { !x }),
        (UnaryOp::BitNot, DType::I32) => typed!(|x: i32| -> i32 { !x }),
        (UnaryOp::BitNot, DType::I64) => typed!(|x: i64| -> i64 { !x }),
        (UnaryOp::IsNan, DType::F32) => typed!(|x: f32| -> u8 { x.is_nan().into() }),
        (UnaryOp::Sign, DType::F32) => typed!(|x: f32| -> f32 { sign(x) }),
        (UnaryOp::Sqrt, DType::F64) => typed!(|x: f64| -> f64 { x.sqrt() }),
        (UnaryOp::Reciprocal, DType::F64) => typed!(|x: f64| -> f64 { x.recip() }),
        (UnaryOp::Exp, DType::F64) => typed!(|x: f64| -> f64 { double::exp(x) }),
        (UnaryOp::Tanh, DType::F64) => typed!(|x: f64| -> f64 { double::tanh(x) }),
        (UnaryOp::Sigmoid, DType::F64) => typed!(|x: f64| -> f64 { 1.0 / (1.0 + double::exp(-x)) }),
        _ => with_number!(@among dtype, T, of::<T>(kind)?, I8 i8, I32 i32, I64 i64, F64 f64),
    })
}

fn arithmetic<T: Number>(kind: BinaryOp) -> Option<TypedFunction> {
    Some(match kind {
        BinaryOp::Add => typed!(|a: T, b: T| -> T { a.add(b) }),
        BinaryOp::Sub => typed!(|a: T, b: T| -> T { a.sub(b) }),
        BinaryOp::Mul => typed!(|a: T, b: T| -> T { a.mul(b) }),
        BinaryOp::Min => typed!(|a: T, b: T| -> T { a.lesser(b) }),
        BinaryOp::Max => typed!(|a: T, b: T| -> T { a.greater(b) }),
        _ => return None,
    })
}

/// Makes a remainder one that has the divisor's sign.
#[inline(always)]
fn like_divisor<T: Number>(rest: T, divisor: T) -> T {
    let differs = rest != T::ZERO && (rest < T::ZERO) != (divisor < T::ZERO);
    if differs { rest.add(divisor) } else { rest }
}

/// A shift by a negative number, or by the width or more, leaves nothing but the sign.
macro_rules! on_integers {
    ($kind:expr, $ty:ty, $quotient:expr) => {{
        #[inline(always)]
        fn remainder(a: $ty, b: $ty) -> $ty {
            a.wrapping_sub($quotient(a, b).wrapping_mul(b))
        }
        #[inline(always)]
        fn distance(by: $ty) -> u32 {
            (by as u64).min(<$ty>::BITS.into()) as u32
        }
        match $kind {
            BinaryOp::Div => division!($ty, $quotient),
            BinaryOp::Rem => division!($ty, remainder),
            BinaryOp::Mod => division!($ty, |a: $ty, b| like_divisor(remainder(a, b), b)),
            BinaryOp::BitAnd => typed!(|a: $ty, b: $ty| -> $ty { a & b }),
            BinaryOp::BitOr => typed!(|a: $ty, b: $ty| -> $ty { a | b }),
            BinaryOp::BitXor => typed!(|a: $ty, b: $ty| -> $ty { a ^ b }),
            BinaryOp::ShiftLeft => {
                typed!(|a: $ty, by: $ty| -> $ty { a.unbounded_shl(distance(by)) })
            }
            BinaryOp::ShiftRight => {
                typed!(|a: $ty, by: $ty| -> $ty { a.unbounded_shr(distance(by)) })
            }
            other => arithmetic::<$ty>(other)?,
        }
    }};
}

/// Both operands are of this type.
pub fn binary(kind: BinaryOp, dtype: DType) -> Option<TypedFunction> {
    Some(match (kind, dtype) {
        (BinaryOp::And, DType::Bool) => return binary(BinaryOp::BitAnd, DType::U8),
        (BinaryOp::Or, DType::Bool) => return binary(BinaryOp::BitOr, DType::U8),
        (BinaryOp::Xor, DType::Bool) => return binary(BinaryOp::BitXor, DType::U8),
        (BinaryOp::Div, DType::F64) => typed!(|a: f64, b: f64| -> f64 { a / b }),
        (_, DType::F64) => arithmetic::<f64>(kind)?,
        (_, DType::U8) => on_integers!(kind, u8, u8::wrapping_div),
        (_, DType::I8) => on_integers!(kind, i8, i8::wrapping_div),
        (_, DType::I32) => on_integers!(kind, i32, quotient),
        (_, DType::I64) => on_integers!(kind, i64, i64::wrapping_div),
        _ => return None,
    })
}

/// A float saturates at the bounds of `i32` or `i64`. Any narrower integer keeps the low bits of that `i32`.
pub fn cast(from: DType, to: DType) -> Option<TypedFunction> {
    macro_rules! from {
        ($ty:ty, $to_i32:expr) => {
            match to {
                DType::Bool => typed!(|x: $ty| -> u8 { (x != <$ty>::ZERO).into() }),
                DType::U8 | DType::I8 => typed!(|x: $ty| -> u8 { $to_i32(x) as u8 }),
                DType::I32 => typed!(|x: $ty| -> i32 { $to_i32(x) }),
                DType::I64 => typed!(|x: $ty| -> i64 { x as i64 }),
                DType::F32 => typed!(|x: $ty| -> f32 { x as f32 }),
                DType::F64 => typed!(|x: $ty| -> f64 { x as f64 }),
                _ => return None,
            }
        };
    }
    macro_rules! to_whole {
        ($ty:ty, $cast:expr) => {
            TypedFunction {
                sizes: [size_of::<f32>(), 0, 0, size_of::<$ty>()],
                run: |cpu, [floats, ..], output| {
                    TypedFunction::map_whole(cpu, floats, output, |x| x as $ty, $cast);
                    true
                },
            }
        };
    }
    Some(match from {
        DType::F32 if matches!(to, DType::U8 | DType::I8) => to_whole!(u8, |x| truncate(x) as u8),
        DType::F32 if to == DType::I64 => to_whole!(i64, |x| x as i64),
        DType::Bool | DType::U8 => from!(u8, i32::from),
        DType::I8 => from!(i8, i32::from),
        DType::I32 => from!(i32, i32::from),
        DType::I64 => from!(i64, |x| x as i32),
        DType::F32 => from!(f32, truncate),
        DType::F64 => from!(f64, |x| x as i32),
        _ => return None,
    })
}
