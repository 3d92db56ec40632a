//! Rules of the operators that work element by element.

use tenfold_tensor::DType;

use super::site::tensor;
use super::sizes::broadcast;
use super::{Result, Site, elements, ensure};
use crate::op::Class;
use crate::{BinaryOp, CompareOp, Dim, Property, Type, UnaryOp};

/// The element type of the result, for operands of this one.
fn result_dtype(site: &Site<'_>, operands: Option<DType>) -> Option<DType> {
    if site.op.has(Property::Predicate) {
        Some(DType::Bool)
    } else {
        operands
    }
}

pub fn unary(site: &Site<'_>, kind: UnaryOp) -> Result {
    let dtype = site.expect(0, kind.member().operands)?;
    let ty = site.shaped(0, result_dtype(site, dtype));
    Ok(elements::map(site, ty, |x| elements::unary(kind, x)))
}

pub fn binary(site: &Site<'_>, kind: BinaryOp) -> Result {
    let class = kind.member().operands;
    let dtype = if kind == BinaryOp::Pow {
        site.expect(1, class)?;
        site.expect(0, class)?
    } else {
        site.common([0, 1], class)?
    };
    let ty = broadcast_pair(site, dtype)?;
    Ok(elements::zip(site, ty, |a, b| elements::binary(kind, a, b)))
}

pub fn compare(site: &Site<'_>, kind: CompareOp) -> Result {
    let dtype = site.common([0, 1], kind.member().operands)?;
    let ty = broadcast_pair(site, dtype)?;
    let compare = |a: &Dim, b: &Dim| elements::compare(kind, a, b);
    Ok(elements::zip(site, ty, compare))
}

fn broadcast_pair(site: &Site<'_>, dtype: Option<DType>) -> Result {
    let shape = broadcast(site.shape(0), site.shape(1))?;
    Ok(tensor(result_dtype(site, dtype), shape))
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
    let choices = broadcast(site.shape(1), site.shape(2))?;
    let shape = broadcast(choices.as_deref(), site.shape(0))?;
    let ty = tensor(site.common([1, 2], Class::Any)?, shape);
    Ok(site.track(ty, |shape| selected_elements(site, shape)))
}

fn selected_elements(site: &Site<'_>, shape: &[usize]) -> Option<Vec<Dim>> {
    let conditions = elements::stretched(site, 0, shape)?;
    let a = elements::stretched(site, 1, shape)?;
    let b = elements::stretched(site, 2, shape)?;
    let choose = |index: usize| match conditions[index].as_i64() {
        Some(0) => b[index].clone(),
        None if a[index] != b[index] => Dim::UNKNOWN,
        _ => a[index].clone(),
    };
    Some((0..conditions.len()).map(choose).collect())
}

pub fn cast(site: &Site<'_>, to: DType) -> Type {
    let ty = site.shaped(0, Some(to));
    match to {
        DType::Bool => elements::map(site, ty, elements::is_true),
        _ => elements::keep(site, ty),
    }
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
