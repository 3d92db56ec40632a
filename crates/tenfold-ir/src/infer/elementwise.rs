//! Rules of the operators that work element by element.

use tenfold_tensor::DType;

use super::site::{Class, tensor};
use super::sizes::broadcast;
use super::{Result, Site, elements, ensure};
use crate::{BinaryOp, CompareOp, Dim, Type, UnaryOp};

pub fn unary(site: &Site<'_>, kind: UnaryOp) -> Result {
    let class = match kind {
        UnaryOp::Not => Class::Bool,
        UnaryOp::BitNot => Class::Integer,
        UnaryOp::Abs | UnaryOp::Neg | UnaryOp::Sign | UnaryOp::Relu | UnaryOp::Erf => Class::Number,
        _ => Class::Float,
    };
    let dtype = site.expect(0, class)?;
    let ty = site.shaped(
        0,
        if kind == UnaryOp::IsNan {
            Some(DType::Bool)
        } else {
            dtype
        },
    );
    Ok(elements::attach(ty, |_| {
        Some(
            site.tracked(0)?
                .iter()
                .map(|x| elements::unary(kind, x))
                .collect(),
        )
    }))
}

pub fn binary(site: &Site<'_>, kind: BinaryOp) -> Result {
    use BinaryOp::*;
    let dtype = match kind {
        Pow => site
            .expect(1, Class::Number)
            .and(site.expect(0, Class::Number)),
        Atan2 => site.common([0, 1], Class::Float),
        And | Or | Xor => site.common([0, 1], Class::Bool),
        BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight => site.common([0, 1], Class::Integer),
        Add | Sub | Mul | Div | Mod | Rem | Min | Max | PRelu => site.common([0, 1], Class::Number),
    }?;
    let ty = tensor(dtype, broadcast(site.shape(0), site.shape(1))?);
    Ok(elements::zip(site, ty, |a, b| elements::binary(kind, a, b)))
}

pub fn compare(site: &Site<'_>, kind: CompareOp) -> Result {
    site.common(
        [0, 1],
        if kind == CompareOp::Equal {
            Class::Any
        } else {
            Class::Ordered
        },
    )?;
    let ty = tensor(Some(DType::Bool), broadcast(site.shape(0), site.shape(1))?);
    Ok(elements::zip(site, ty, |a, b| {
        elements::compare(kind, a, b)
    }))
}

pub fn activation(site: &Site<'_>) -> Result {
    Ok(site.shaped(0, site.expect(0, Class::Float)?))
}

pub fn clip(site: &Site<'_>) -> Result {
    site.expect_single(1)?;
    site.expect_single(2)?;
    Ok(site.shaped(0, site.common(0..3, Class::Number)?))
}

pub fn select(site: &Site<'_>) -> Result {
    site.expect(0, Class::Bool)?;
    let shape = broadcast(
        broadcast(site.shape(1), site.shape(2))?.as_deref(),
        site.shape(0),
    )?;
    Ok(elements::attach(
        tensor(site.common([1, 2], Class::Any)?, shape),
        |shape| {
            let [conditions, a, b] = [0, 1, 2].map(|index| elements::stretched(site, index, shape));
            let choose = |(condition, (a, b)): (Dim, (Dim, Dim))| match condition.as_i64() {
                Some(0) => b,
                None if a != b => Dim::UNKNOWN,
                _ => a,
            };
            Some(
                conditions?
                    .into_iter()
                    .zip(a?.into_iter().zip(b?))
                    .map(choose)
                    .collect(),
            )
        },
    ))
}

pub fn cast(site: &Site<'_>, to: DType) -> Type {
    let convert = |x: &Dim| {
        if to == DType::Bool {
            elements::is_true(x)
        } else {
            x.clone()
        }
    };
    elements::attach(site.shaped(0, Some(to)), |_| {
        Some(site.tracked(0)?.iter().map(convert).collect())
    })
}

pub fn bitcast(site: &Site<'_>, to: DType) -> Result {
    let Some(from) = site.dtype(0) else {
        return Ok(Type::unranked(to));
    };
    ensure!(
        from != DType::String && !matches!(to, DType::String | DType::Bool),
        "{from} cannot be read as {to}"
    );
    let divides = from
        .bits()
        .max(to.bits())
        .is_multiple_of(from.bits().min(to.bits()));
    ensure!(
        divides,
        "the bits of {from} do not divide into those of {to}"
    );
    let mut shape = site.shape(0).map(<[Dim]>::to_vec);
    match &mut shape {
        Some(shape) if to.bits() < from.bits() => shape.push((from.bits() / to.bits()).into()),
        Some(shape) if to.bits() > from.bits() => {
            let parts = Dim::from(to.bits() / from.bits());
            let fits = shape
                .pop()
                .is_some_and(|last| !last.provably_differs(&parts));
            ensure!(
                fits,
                "input `x` is {}, expected a last axis of {parts} to make {to}",
                site.ty(0)
            );
        }
        _ => {}
    }
    Ok(tensor(Some(to), shape))
}
