//! Rules of the operators on sequences, maps and optionals.

use tenfold_tensor::DType;

use super::lattice::join;
use super::site::{scalar, tensor};
use super::{Result, Site, ensure, fail, sizes};
use crate::op::Class;
use crate::{Dim, Type};

fn sequence_of(item: Type) -> Type {
    Type::Sequence(Box::new(item))
}

/// The type of the first operand's items.
fn item<'a>(site: &Site<'a>) -> Result<&'a Type> {
    match site.ty(0) {
        Type::Sequence(item) => Ok(item),
        Type::Unknown => Ok(&Type::Unknown),
        other => fail!("input {} is {other}, expected a sequence", site.name(0)),
    }
}

fn expect_position(site: &Site<'_>, index: usize) -> Result<()> {
    site.expect_tensor(index)?;
    site.scalar(index).map(drop)
}

pub fn make(site: &Site<'_>, dtype: Option<DType>) -> Result {
    site.expect_tensors()?;
    if site.len() == 0 {
        return Ok(sequence_of(tensor(dtype, None)));
    }
    let mut item = site.ty(0).clone();
    for index in 1..site.len() {
        item = join(&item, site.ty(index))?;
    }
    Ok(sequence_of(item))
}

pub fn insert(site: &Site<'_>) -> Result {
    expect_position(site, 2)?;
    Ok(sequence_of(join(item(site)?, site.ty(1))?))
}

pub fn erase(site: &Site<'_>) -> Result {
    item_at(site).map(sequence_of)
}

pub fn item_at(site: &Site<'_>) -> Result {
    expect_position(site, 1)?;
    item(site).cloned()
}

pub fn length(site: &Site<'_>) -> Result {
    item(site)?;
    Ok(scalar(DType::I64))
}

pub fn split(site: &Site<'_>, axis: i64, keep_dims: bool) -> Result {
    site.expect_tensors()?;
    site.expect(1, Class::Index)?;
    let given = site.integers(1)?;
    let Some(x) = site.shape(0) else {
        return Ok(sequence_of(site.like(0, None)));
    };
    let axis = sizes::axis(axis, x.len())?;
    match (given.as_deref(), site.ty(1).rank()) {
        (Some(&[size]), Some(0)) => ensure!(size > 0, "cannot split into parts of size {size}"),
        (Some(parts), _) => {
            let mut total = Dim::from(0);
            for &part in parts {
                total = sizes::add(&total, &part.into())?;
            }
            let fits = parts.iter().all(|&part| part >= 0) && !total.provably_differs(&x[axis]);
            ensure!(fits, "the sizes {parts:?} do not add up to {}", x[axis]);
        }
        _ => {}
    }
    let mut shape = x.to_vec();
    if site.has(1) {
        shape[axis] = Dim::UNKNOWN;
    } else if keep_dims {
        shape[axis] = 1.into();
    } else {
        shape.remove(axis);
    }
    Ok(sequence_of(site.like(0, Some(shape))))
}

pub fn concat(site: &Site<'_>, axis: i64, new_axis: bool) -> Result {
    let item = item(site)?;
    let mut shape = item.shape().map(<[Dim]>::to_vec);
    if let Some(shape) = &mut shape {
        let axis = sizes::axis(axis, shape.len() + usize::from(new_axis))?;
        if new_axis {
            shape.insert(axis, Dim::UNKNOWN);
        } else {
            shape[axis] = Dim::UNKNOWN;
        }
    }
    Ok(tensor(item.dtype(), shape))
}

pub fn make_maps(site: &Site<'_>) -> Result {
    site.expect_tensors()?;
    let [keys] = site.ranked(0)?;
    let [_, values] = site.ranked(1)?;
    sizes::unify(&keys, &values, "the numbers of keys and values")?;
    Ok(sequence_of(match site.dtype(0) {
        Some(key) => Type::Map(key, Box::new(site.like(1, None))),
        None => Type::Unknown,
    }))
}

pub fn map_entries(site: &Site<'_>) -> Result<Vec<Type>> {
    let dtypes = match site.ty(0) {
        Type::Map(key, value) => [Some(*key), value.dtype()],
        other => {
            ensure!(*other == Type::Unknown, "{other} is not a map");
            [None; 2]
        }
    };
    let list = |dtype| tensor(dtype, Some(vec![Dim::UNKNOWN]));
    Ok(dtypes.map(list).into())
}

pub fn has_value(site: &Site<'_>) -> Type {
    site.track(scalar(DType::Bool), |_| match site.ty(0) {
        Type::Tensor(_) => Some(vec![1.into()]),
        _ if !site.has(0) => Some(vec![0.into()]),
        _ => None,
    })
}

pub fn unwrap(site: &Site<'_>) -> Type {
    match site.ty(0) {
        Type::Optional(inner) => (**inner).clone(),
        other => other.clone(),
    }
}
