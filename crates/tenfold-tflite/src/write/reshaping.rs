//! Operators that take the shape of their result as an operand, which may have to be computed.

use tenfold_ir::{Attribute, DType, Dim, Op, Type};

use super::draft::{Id, Options, option};
use super::site::Site;
use super::{Result, inexpressible};

pub fn reshape(site: &mut Site<'_>, op: &Op) -> Result<Id> {
    let x = site.input(0)?;
    let listed = site.ty(1).integers();
    let shape = match (op, listed) {
        (Op::Squeeze, _) if site.optional(1).is_none() => {
            return site.same("SQUEEZE", Options::new());
        }
        (Op::Squeeze, Some(axes)) if !axes.is_empty() => {
            let axes = Attribute::List(axes.into_iter().map(Attribute::Int).collect());
            return site.emit("SQUEEZE", &[x], option("squeeze_dims", axes));
        }
        (Op::Unsqueeze, _)
            if static_dims(site.ty(1)).is_some_and(|shape| shape.iter().all(|&size| size == 1)) =>
        {
            let axis = site.narrow(1)?;
            return site.emit("EXPAND_DIMS", &[x, axis], Options::new());
        }
        (&Op::Reshape { allow_zero }, Some(shape)) if allow_zero || !shape.contains(&0) => {
            site.draft.integers(&shape)?
        }
        (&Op::Reshape { allow_zero }, None) if allow_zero || copies_no_size(site) => {
            site.narrow(1)?
        }
        (Op::Reshape { .. }, None) if has_several_open_sizes(site.result()) => {
            with_copied_sizes(site)?
        }
        _ => result_shape(site)?,
    };
    site.emit("RESHAPE", &[x, shape], Options::new())
}

/// Whether each element of a `reshape`'s target is the size that it gives, or else no 0.
fn copies_no_size(site: &Site<'_>) -> bool {
    let is_plain =
        |(stated, size): (&Dim, &Dim)| stated == size || stated.provably_differs(&0.into());
    site.ty(1)
        .elements()
        .zip(site.result().shape())
        .is_some_and(|(target, result)| target.iter().zip(result).all(is_plain))
}

fn has_several_open_sizes(ty: &Type) -> bool {
    ty.shape()
        .is_some_and(|shape| shape.iter().filter(|size| size.as_i64().is_none()).count() > 1)
}

/// A `reshape`'s target, with the operand's size in place of each 0.
fn with_copied_sizes(site: &mut Site<'_>) -> Result<Id> {
    let target = site.narrow(1)?;
    let last = site.shape(0)?.len().saturating_sub(1);
    let rank = site.result().rank().unwrap_or(0);
    let list = |dtype| Type::tensor(dtype, [rank]);
    let axes = site.draft.integers(
        &(0..rank)
            .map(|axis| axis.min(last) as i64)
            .collect::<Vec<_>>(),
    )?;
    let shape = site.draft.shape_of(site.input(0)?);
    let zero = site.draft.integers(&[0])?;
    let copied = site
        .draft
        .emit("GATHER", &[shape, axes], Options::new(), list(DType::I32));
    let is_zero = site
        .draft
        .emit("EQUAL", &[target, zero], Options::new(), list(DType::Bool));
    Ok(site.draft.emit(
        "SELECT",
        &[is_zero, copied, target],
        Options::new(),
        list(DType::I32),
    ))
}

/// The shape of a view's result, of constants, sizes of its operand, and at most one -1.
fn result_shape(site: &mut Site<'_>) -> Result<Id> {
    let Some(result) = site.result().shape() else {
        inexpressible!("the rank of its result must be known")
    };
    let sizes: Vec<_> = result
        .iter()
        .map(|size| size.as_i64().unwrap_or(-1))
        .collect();
    if sizes.iter().filter(|&&size| size < 0).count() <= 1 {
        return site.draft.integers(&sizes);
    }
    // Each size is picked from the constants, followed by the operand's shape.
    let own = site.shape(0)?;
    let rank = result.len();
    let place = |(axis, size): (usize, &Dim)| {
        let found = own
            .iter()
            .position(|own| own == size && size.as_i64().is_none() && *size != Dim::UNKNOWN);
        found.map_or(axis, |found| rank + found) as i64
    };
    let places: Vec<_> = result.iter().enumerate().map(place).collect();
    if places
        .iter()
        .filter(|&&place| sizes.get(place as usize) == Some(&-1))
        .count()
        > 1
    {
        inexpressible!(
            "all sizes of its result but one must be constants, or sizes of its operand"
        );
    }
    let parts = [
        site.draft.integers(&sizes)?,
        site.draft.shape_of(site.input(0)?),
    ];
    let all = site.draft.emit(
        "CONCATENATION",
        &parts,
        Options::new(),
        Type::tensor(DType::I32, [rank + own.len()]),
    );
    let places = site.draft.integers(&places)?;
    Ok(site.draft.emit(
        "GATHER",
        &[all, places],
        Options::new(),
        Type::tensor(DType::I32, [rank]),
    ))
}

pub fn expand(site: &mut Site<'_>) -> Result<Id> {
    let shape = match static_dims(site.result()) {
        Some(shape) => site.draft.integers(&shape)?,
        None => broadcast_shape(site)?,
    };
    site.emit("BROADCAST_TO", &[site.input(0)?, shape], Options::new())
}

/// The shape of an `expand`'s result, which may be larger than the one that it is given.
fn broadcast_shape(site: &mut Site<'_>) -> Result<Id> {
    let given = site.narrow(1)?;
    let rank = site.shape(0)?.len();
    let Some(result) = site.result().rank() else {
        inexpressible!("the rank of its result must be known")
    };
    let own = match static_dims(site.ty(0)) {
        Some(own) if own.iter().all(|&size| size == 1) && rank < result => return Ok(given),
        Some(own) => site.draft.integers(&own)?,
        None => site.draft.shape_of(site.input(0)?),
    };
    Ok(site.draft.emit(
        "BROADCAST_ARGS",
        &[own, given],
        Options::new(),
        Type::tensor(DType::I32, [result]),
    ))
}

fn static_dims(ty: &Type) -> Option<Vec<i64>> {
    ty.shape()?.iter().map(Dim::as_i64).collect()
}
