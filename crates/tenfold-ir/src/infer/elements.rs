//! The elements of small integer tensors, followed through the operators that shape arithmetic uses.

use tenfold_tensor::{DType, Shape};

use super::Site;
use crate::{BinaryOp, CompareOp, Dim, TensorType, Type, UnaryOp};

/// The shape of a type whose elements can be tracked.
pub fn trackable(ty: &Type) -> Option<Shape> {
    let is_tracked =
        |dtype: DType| dtype == DType::Bool || (dtype.is_integer() && dtype != DType::U64);
    let shape = ty
        .as_tensor()
        .filter(|tensor| is_tracked(tensor.dtype))?
        .static_shape()?;
    let count = shape
        .iter()
        .try_fold(1usize, |count, &dim| count.checked_mul(dim.max(1)))?;
    (count <= TensorType::MAX_TRACKED_ELEMENTS).then_some(shape)
}

/// Whether the element type holds this value without wrapping.
fn fits(element: &Dim, dtype: DType) -> bool {
    /// An expression that comes this close to the type's width when its symbols are 2 is no size,
    /// and may wrap for modest values of them.
    const HEADROOM_BITS: usize = 8;
    let bits = match dtype {
        DType::Bool => 1,
        _ => dtype.bits(),
    };
    match element.as_i64().map(i128::from) {
        Some(value) if dtype.is_signed_integer() => {
            (-(1 << (bits - 1))..1 << (bits - 1)).contains(&value)
        }
        Some(value) => (0..1 << bits).contains(&value),
        None if matches!(dtype, DType::I32 | DType::I64) => {
            let sample = element.substitute(&|_| 2.into()).as_i64();
            sample.is_none_or(|value| value.unsigned_abs() < 1 << (bits - HEADROOM_BITS))
        }
        None => false,
    }
}

impl Site<'_> {
    /// Gives a result its elements, if it is small enough to have them. `elements_of` gets its shape.
    pub fn track(
        &self,
        mut ty: Type,
        elements_of: impl FnOnce(&[usize]) -> Option<Vec<Dim>>,
    ) -> Type {
        if self.tracks_results
            && let Some(shape) = trackable(&ty)
            && let Type::Tensor(tensor) = &mut ty
            && let Some(mut elements) = elements_of(&shape)
            && elements.len() == shape.iter().product::<usize>()
        {
            for element in &mut elements {
                if !fits(element, tensor.dtype) {
                    *element = Dim::UNKNOWN;
                }
            }
            let says_nothing = !elements.is_empty() && elements.iter().all(Dim::is_unknown);
            tensor.elements = (!says_nothing).then_some(elements);
        }
        ty
    }
}

/// Gives a type the first operand's elements, in their order.
pub fn keep(site: &Site<'_>, ty: Type) -> Type {
    site.track(ty, |_| Some(site.tracked(0)?.into_owned()))
}

/// Gives a type a function of each of the first operand's elements.
pub fn map(site: &Site<'_>, ty: Type, function: impl Fn(&Dim) -> Dim) -> Type {
    site.track(ty, |_| {
        Some(site.tracked(0)?.iter().map(function).collect())
    })
}

/// An operand's elements, stretched to a shape.
pub fn stretched(site: &Site<'_>, index: usize, target: &[usize]) -> Option<Vec<Dim>> {
    let shape = trackable(site.ty(index))?;
    let elements = site.elements(index)?;
    let element = |mut position: usize| {
        let mut source = 0;
        let mut stride = 1;
        for (&size, &target_size) in shape.iter().rev().zip(target.iter().rev()) {
            if size != 1 {
                source += position % target_size * stride;
            }
            position /= target_size;
            stride *= size;
        }
        elements.get(source).cloned()
    };
    (0..target.iter().product()).map(element).collect()
}

/// Combines the first two operands' elements pair by pair.
pub fn zip(site: &Site<'_>, ty: Type, combine: impl Fn(&Dim, &Dim) -> Dim) -> Type {
    site.track(ty, |shape| {
        let a = stretched(site, 0, shape)?;
        let b = stretched(site, 1, shape)?;
        Some(a.iter().zip(&b).map(|(a, b)| combine(a, b)).collect())
    })
}

/// The slices of a row-major tensor at some indices of one axis.
pub fn take(elements: &[Dim], shape: &[usize], axis: usize, indices: &[Option<usize>]) -> Vec<Dim> {
    let inner: usize = shape[axis + 1..].iter().product();
    let mut taken = Vec::new();
    for outer in 0..shape[..axis].iter().product() {
        for index in indices {
            match index.map(|index| (outer * shape[axis] + index) * inner) {
                Some(start) => taken.extend_from_slice(&elements[start..start + inner]),
                None => taken.resize(taken.len() + inner, Dim::UNKNOWN),
            }
        }
    }
    taken
}

fn truth(is_true: bool, is_false: bool) -> Dim {
    if is_true || is_false {
        i64::from(is_true).into()
    } else {
        Dim::UNKNOWN
    }
}

pub fn is_true(element: &Dim) -> Dim {
    truth(
        element.provably_differs(&0.into()),
        element.as_i64() == Some(0),
    )
}

pub fn unary(kind: UnaryOp, x: &Dim) -> Dim {
    match kind {
        UnaryOp::Neg => -x,
        UnaryOp::Abs => x.max(&-x),
        UnaryOp::Relu => x.max(&0.into()),
        UnaryOp::Not => &Dim::from(1) - x,
        _ => Dim::UNKNOWN,
    }
}

pub fn binary(kind: BinaryOp, a: &Dim, b: &Dim) -> Dim {
    let constants = a.as_i64().zip(b.as_i64());
    let rounds_down = || a.is_at_least(&0.into()) && b.is_at_least(&0.into());
    let modulo = || {
        if b.is_at_least(&1.into()) {
            a - &(&a.floor_div(b) * b)
        } else {
            Dim::UNKNOWN
        }
    };
    let is = |element: &Dim, value| element.as_i64() == Some(value);
    match (kind, constants) {
        (BinaryOp::Add, _) => a + b,
        (BinaryOp::Sub, _) => a - b,
        (BinaryOp::Mul, _) => a * b,
        (BinaryOp::Min, _) => a.min(b),
        (BinaryOp::Max, _) => a.max(b),
        (BinaryOp::Div, Some((a, b))) => a.checked_div(b).map_or(Dim::UNKNOWN, Dim::from),
        (BinaryOp::Div, None) if rounds_down() => a.floor_div(b),
        (BinaryOp::Rem, Some((a, b))) => a.checked_rem(b).map_or(Dim::UNKNOWN, Dim::from),
        (BinaryOp::Rem, None) if rounds_down() => modulo(),
        (BinaryOp::Mod, _) => modulo(),
        (BinaryOp::And, _) => truth(is(a, 1) && is(b, 1), is(a, 0) || is(b, 0)),
        (BinaryOp::Or, _) => truth(is(a, 1) || is(b, 1), is(a, 0) && is(b, 0)),
        (BinaryOp::Xor, Some((a, b))) => i64::from(a != b).into(),
        _ => Dim::UNKNOWN,
    }
}

pub fn compare(kind: CompareOp, a: &Dim, b: &Dim) -> Dim {
    let exceeds = |a: &Dim, b: &Dim| a.is_at_least(b) && a.provably_differs(b);
    match kind {
        CompareOp::Equal => truth(a == b, a.provably_differs(b)),
        CompareOp::Less => truth(exceeds(b, a), a.is_at_least(b)),
        CompareOp::LessEqual => truth(b.is_at_least(a), exceeds(a, b)),
        CompareOp::Greater => truth(exceeds(a, b), b.is_at_least(a)),
        CompareOp::GreaterEqual => truth(a.is_at_least(b), exceeds(b, a)),
    }
}
