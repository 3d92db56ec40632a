//! The four types that kernels compute in, and the conversions between them and every element type.

use std::borrow::Cow;

use bytemuck::Pod;
use tenfold_ir::{DType, RunContext, Tensor};
use tenfold_tensor::{Element, bf16, f16};

use crate::error::{Result, fail};

/// `f32`, `f64`, `i64` or `u64`. Integers wrap, and conversions are those of `as`.
pub(crate) trait Number: Element + Pod + PartialOrd {
    /// What sums are kept in.
    type Wide: Number;

    const ZERO: Self;
    const ONE: Self;

    fn from_f32(x: f32) -> Self;
    fn from_f64(x: f64) -> Self;
    fn from_i64(x: i64) -> Self;
    fn from_u64(x: u64) -> Self;
    fn to<T: Number>(self) -> T;
    fn to_i32(self) -> i32;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn neg(self) -> Self;
    /// An integer divisor is not 0.
    fn div(self, other: Self) -> Self;
    /// An integer divisor is not 0.
    fn rem(self, other: Self) -> Self;

    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    fn abs(self) -> Self {
        // Subtracting from zero also clears the sign of a negative zero.
        if self <= Self::ZERO {
            Self::ZERO.sub(self)
        } else {
            self
        }
    }

    fn minimum(self, other: Self) -> Self {
        if other < self || other.is_nan() {
            other
        } else {
            self
        }
    }

    fn maximum(self, other: Self) -> Self {
        if other > self || other.is_nan() {
            other
        } else {
            self
        }
    }
}

macro_rules! numbers {
    ($($ty:ty: $wide:ty, $from:ident, $add:path, $sub:path, $mul:path, $neg:path, $div:path, $rem:path;)*) => {$(
        impl Number for $ty {
            type Wide = $wide;

            const ZERO: Self = 0 as $ty;
            const ONE: Self = 1 as $ty;

            #[inline] fn from_f32(x: f32) -> Self { x as $ty }
            #[inline] fn from_f64(x: f64) -> Self { x as $ty }
            #[inline] fn from_i64(x: i64) -> Self { x as $ty }
            #[inline] fn from_u64(x: u64) -> Self { x as $ty }
            #[inline] fn to<T: Number>(self) -> T { T::$from(self) }
            #[inline] fn to_i32(self) -> i32 { self as i32 }
            #[inline] fn add(self, other: Self) -> Self { $add(self, other) }
            #[inline] fn sub(self, other: Self) -> Self { $sub(self, other) }
            #[inline] fn mul(self, other: Self) -> Self { $mul(self, other) }
            #[inline] fn neg(self) -> Self { $neg(self) }
            #[inline] fn div(self, other: Self) -> Self { $div(self, other) }
            #[inline] fn rem(self, other: Self) -> Self { $rem(self, other) }
        }
    )*};
}

numbers! {
    f32: f64, from_f32, std::ops::Add::add, std::ops::Sub::sub, std::ops::Mul::mul,
        std::ops::Neg::neg, std::ops::Div::div, std::ops::Rem::rem;
    f64: f64, from_f64, std::ops::Add::add, std::ops::Sub::sub, std::ops::Mul::mul,
        std::ops::Neg::neg, std::ops::Div::div, std::ops::Rem::rem;
    i64: i64, from_i64, i64::wrapping_add, i64::wrapping_sub, i64::wrapping_mul,
        i64::wrapping_neg, i64::wrapping_div, i64::wrapping_rem;
    u64: u64, from_u64, u64::wrapping_add, u64::wrapping_sub, u64::wrapping_mul,
        u64::wrapping_neg, u64::wrapping_div, u64::wrapping_rem;
}

/// Evaluates `$body` with `$T` as the [`Number`] that holds every value of `$dtype`.
macro_rules! with_number {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            tenfold_ir::DType::F16 | tenfold_ir::DType::BF16 | tenfold_ir::DType::F32 => {
                type $T = f32;
                $body
            }
            tenfold_ir::DType::F64 => {
                type $T = f64;
                $body
            }
            narrow if narrow.is_minifloat() => {
                type $T = f32;
                $body
            }
            tenfold_ir::DType::U64 => {
                type $T = u64;
                $body
            }
            _ => {
                type $T = i64;
                $body
            }
        }
    };
}

/// The same for kernels that compute in floating point, whatever the element type.
macro_rules! with_float {
    ($dtype:expr, $T:ident => $body:expr) => {
        if matches!(
            $dtype,
            tenfold_ir::DType::F16 | tenfold_ir::DType::BF16 | tenfold_ir::DType::F32
        ) {
            type $T = f32;
            $body
        } else {
            type $T = f64;
            $body
        }
    };
}

pub(crate) use {with_float, with_number};

/// Collects into memory that the run may have.
pub(crate) fn collect<T>(
    elements: impl ExactSizeIterator<Item = T>,
    cx: &RunContext,
) -> Result<Vec<T>> {
    let mut collected = cx.vec_with_capacity(elements.len())?;
    collected.extend(elements);
    Ok(collected)
}

fn decode<S: Pod, T>(bytes: &[u8], convert: impl Fn(S) -> T, cx: &RunContext) -> Result<Vec<T>> {
    let stored = bytes.chunks_exact(size_of::<S>());
    collect(stored.map(bytemuck::pod_read_unaligned).map(convert), cx)
}

/// A tensor's elements as `T`. They are borrowed if they already are that, and aligned.
pub(crate) fn read<'a, T: Number>(tensor: &'a Tensor, cx: &RunContext) -> Result<Cow<'a, [T]>> {
    let bytes = tensor.bytes();
    if tensor.dtype() == T::DTYPE
        && let Ok(elements) = bytemuck::try_cast_slice(bytes)
    {
        return Ok(Cow::Borrowed(elements));
    }
    Ok(Cow::Owned(match tensor.dtype() {
        narrow if narrow.is_minifloat() => {
            let _held = cx.reserve(tensor.len().saturating_mul(size_of::<f64>()))?;
            collect(tensor.to_f64s()?.into_iter().map(T::from_f64), cx)
        }
        DType::U2 | DType::I2 | DType::U4 | DType::I4 => {
            let unused = if tensor.dtype().is_signed_integer() {
                64 - tensor.dtype().bits()
            } else {
                0
            };
            let extended = |index| T::from_i64(i64::from(tensor.code(index)) << unused >> unused);
            collect((0..tensor.len()).map(extended), cx)
        }
        DType::Bool | DType::U8 => decode(bytes, |x: u8| T::from_i64(x.into()), cx),
        DType::I8 => decode(bytes, |x: i8| T::from_i64(x.into()), cx),
        DType::U16 => decode(bytes, |x: u16| T::from_i64(x.into()), cx),
        DType::I16 => decode(bytes, |x: i16| T::from_i64(x.into()), cx),
        DType::U32 => decode(bytes, |x: u32| T::from_i64(x.into()), cx),
        DType::I32 => decode(bytes, |x: i32| T::from_i64(x.into()), cx),
        DType::U64 => decode(bytes, T::from_u64, cx),
        DType::I64 => decode(bytes, T::from_i64, cx),
        DType::F16 => decode(bytes, |x: f16| T::from_f32(x.into()), cx),
        DType::BF16 => decode(bytes, |x: bf16| T::from_f32(x.into()), cx),
        DType::F32 => decode(bytes, T::from_f32, cx),
        DType::F64 => decode(bytes, T::from_f64, cx),
        other => fail!("cannot compute with elements of type {other}"),
    }?))
}

/// The same, for a kernel to change.
pub(crate) fn read_owned<T: Number>(tensor: &Tensor, cx: &RunContext) -> Result<Vec<T>> {
    match read(tensor, cx)? {
        Cow::Borrowed(elements) => collect(elements.iter().copied(), cx),
        Cow::Owned(elements) => Ok(elements),
    }
}

/// A tensor of `dtype`. Floats round to the nearest, or toward zero when they become integers. Integers wrap.
/// A float that an integer of less than a byte cannot hold becomes 0, as in NumPy.
pub(crate) fn write<T: Number>(
    dtype: DType,
    shape: &[usize],
    elements: Vec<T>,
    cx: &RunContext,
) -> Result<Tensor> {
    macro_rules! encode {
        ($convert:expr) => {
            Tensor::new(shape, collect(elements.iter().copied().map($convert), cx)?)?
        };
    }
    Ok(match dtype {
        _ if dtype == T::DTYPE => Tensor::new(shape, elements)?,
        _ if dtype.is_minifloat() => {
            Tensor::minifloats(dtype, shape, elements.iter().map(|x| x.to()))?
        }
        DType::U2 | DType::I2 | DType::U4 | DType::I4 => {
            let Limits { least, greatest } = Limits::<f64>::of(dtype);
            let is_lost =
                |x: T| T::DTYPE.is_float() && !(least..=greatest).contains(&x.to::<f64>().trunc());
            let code = |&x: &T| if is_lost(x) { 0 } else { x.to_i32() as u8 };
            let codes = collect(elements.iter().map(code), cx)?;
            Tensor::from_codes(dtype, shape, &codes)?
        }
        DType::Bool => encode!(|x| x != T::ZERO),
        DType::U8 => encode!(|x| x.to_i32() as u8),
        DType::I8 => encode!(|x| x.to_i32() as i8),
        DType::U16 => encode!(|x| x.to_i32() as u16),
        DType::I16 => encode!(|x| x.to_i32() as i16),
        DType::U32 => encode!(|x| x.to::<i64>() as u32),
        DType::I32 => encode!(T::to_i32),
        DType::U64 => encode!(T::to::<u64>),
        DType::I64 => encode!(T::to::<i64>),
        DType::F16 => encode!(|x| f16::from_f32(round_to_odd(x.to()))),
        DType::BF16 => encode!(|x| bf16::from_f32(round_to_odd(x.to()))),
        DType::F32 => encode!(T::to::<f32>),
        DType::F64 => encode!(T::to::<f64>),
        other => fail!("cannot compute elements of type {other}"),
    })
}

/// Of the two `f32` around `x`, the one whose last bit is set. Rounding that again equals rounding `x` once.
fn round_to_odd(x: f64) -> f32 {
    let nearest = x as f32;
    match f64::from(nearest) {
        _ if nearest.to_bits() & 1 == 1 || !nearest.is_finite() => nearest,
        rounded if rounded < x => nearest.next_up(),
        rounded if rounded > x => nearest.next_down(),
        _ => nearest,
    }
}

/// The least and the greatest value of a type. Those of floats are infinite.
#[derive(Clone, Copy)]
pub(crate) struct Limits<T> {
    pub least: T,
    pub greatest: T,
}

impl<T: Number> Limits<T> {
    pub fn of(dtype: DType) -> Self {
        let unused_bits = match dtype {
            DType::Bool => 63,
            _ => 64 - dtype.bits().clamp(1, 64),
        };
        if dtype.is_float() {
            Limits {
                least: T::from_f64(f64::NEG_INFINITY),
                greatest: T::from_f64(f64::INFINITY),
            }
        } else if dtype.is_signed_integer() {
            Limits {
                least: T::from_i64(i64::MIN >> unused_bits),
                greatest: T::from_i64(i64::MAX >> unused_bits),
            }
        } else {
            Limits {
                least: T::ZERO,
                greatest: T::from_u64(u64::MAX >> unused_bits),
            }
        }
    }
}
