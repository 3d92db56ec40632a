//! Rules of the operators that take or give more than tensors.

use tenfold_tensor::DType;

use super::lattice::join;
use super::{Result, Site, elements, ensure, fail, sizes};
use crate::op::Class;
use crate::{Dim, Op, Type};

/// `None` leaves the operator to the rules for tensors.
pub fn rule(site: &Site<'_>) -> Result<Option<Vec<Type>>> {
    let sequence = |item| Type::Sequence(Box::new(item));
    let ty = match site.op {
        Op::Identity => site.ty(0).clone(),
        Op::MakeSequence { dtype } => sequence(make(site, *dtype)?),
        Op::SequenceInsert => {
            position(site, 2)?;
            sequence(join(item(site)?, site.ty(1))?)
        }
        Op::SequenceErase => position(site, 1).and(item(site)).cloned().map(sequence)?,
        Op::SequenceAt => position(site, 1).and(item(site))?.clone(),
        Op::SequenceLength => item(site).map(|_| Type::tensor(DType::I64, [0; 0]))?,
        Op::SplitToSequence { axis, keep_dims } => sequence(split(site, *axis, *keep_dims)?),
        Op::ConcatFromSequence { axis, new_axis } => concat(site, *axis, *new_axis)?,
        Op::MakeMaps => {
            site.expect_tensors()?;
            let [keys] = site.ranked(0)?;
            let [_, values] = site.ranked(1)?;
            sizes::unify(&keys, &values, "the numbers of keys and values")?;
            sequence(site.dtype(0).map_or(Type::Unknown, |key| {
                Type::Map(key, Box::new(site.like(1, None)))
            }))
        }
        Op::MakeOptional => Type::Optional(Box::new(site.ty(0).clone())),
        Op::HasValue => elements::attach(Type::tensor(DType::Bool, [0; 0]), |_| match site.ty(0) {
            Type::Tensor(_) => Some(vec![1.into()]),
            _ => (!site.has(0)).then(|| vec![0.into()]),
        }),
        Op::Unwrap => match site.ty(0) {
            Type::Optional(inner) => (**inner).clone(),
            other => other.clone(),
        },
        Op::ReadVariable { .. }
        | Op::AssignVariable { .. }
        | Op::Call { .. }
        | Op::Opaque { .. } => {
            return Ok(Some(vec![Type::Unknown; site.outputs]));
        }
        Op::If | Op::Loop | Op::Scan { .. } | Op::Composite { .. } => {
            return Ok(Some(vec![Type::Unknown; site.outputs]));
        }
        _ => return Ok(None),
    };
    Ok(Some(vec![ty]))
}

/// The type of the first operand's items.
fn item<'a>(site: &Site<'a>) -> Result<&'a Type> {
    match site.ty(0) {
        Type::Sequence(item) => Ok(item),
        Type::Unknown => Ok(&Type::Unknown),
        other => fail!("input {} is {other}, expected a sequence", site.name(0)),
    }
}

fn position(site: &Site<'_>, index: usize) -> Result<Dim> {
    site.expect_tensor(index)?;
    site.scalar(index)
}

fn make(site: &Site<'_>, dtype: Option<DType>) -> Result {
    site.expect_tensors()?;
    if site.len() == 0 {
        return Ok(dtype.map_or(Type::Unknown, Type::unranked));
    }
    (1..site.len()).try_fold(site.ty(0).clone(), |item, index| {
        join(&item, site.ty(index))
    })
}

fn split(site: &Site<'_>, axis: i64, keep_dims: bool) -> Result {
    site.expect_tensors()?;
    site.expect(1, Class::Index)?;
    let given = site.integers(1)?;
    let Some(x) = site.shape(0) else {
        return Ok(site.like(0, None));
    };
    let axis = sizes::axis(axis, x.len())?;
    let mut shape = x.to_vec();
    match (given.as_deref(), site.ty(1).rank()) {
        (Some(&[size]), Some(0)) => ensure!(size > 0, "cannot split into parts of size {size}"),
        (Some(parts), _) => {
            let total = parts.iter().try_fold(Dim::from(0), |total, &part| {
                sizes::add(&total, &part.into())
            })?;
            let fits = parts.iter().all(|&part| part >= 0) && !total.provably_differs(&x[axis]);
            ensure!(fits, "the sizes {parts:?} do not add up to {}", x[axis]);
        }
        _ => {}
    }
    match site.has(1) {
        true => shape[axis] = Dim::UNKNOWN,
        false if keep_dims => shape[axis] = 1.into(),
        false => drop(shape.remove(axis)),
    }
    Ok(site.like(0, Some(shape)))
}

fn concat(site: &Site<'_>, axis: i64, new_axis: bool) -> Result {
    let item = item(site)?;
    let mut shape = item.shape().map(<[Dim]>::to_vec);
    if let Some(shape) = &mut shape {
        let axis = sizes::axis(axis, shape.len() + usize::from(new_axis))?;
        shape.splice(axis..axis + usize::from(!new_axis), [Dim::UNKNOWN]);
    }
    Ok(super::site::tensor(item.dtype(), shape))
}
