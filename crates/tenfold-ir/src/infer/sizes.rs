//! Arithmetic on dimensions and shapes that refuses what no tensor can have.

use super::{MAX_RANK, Result, TypeError, ensure, fail};
use crate::geometry::axis_index;
use crate::limits::MAX_TENSOR_BYTES;
use crate::{Dim, Type};

pub fn unknown_dims(rank: usize) -> Vec<Dim> {
    vec![Dim::UNKNOWN; rank]
}

pub fn is_one(dim: &Dim) -> bool {
    dim.as_i64() == Some(1)
}

fn checked(result: Dim, a: &Dim, b: &Dim) -> Result<Dim> {
    ensure!(
        !(result.is_unknown() && a.as_i64().is_some() && b.as_i64().is_some()),
        "a size overflows 64 bits"
    );
    Ok(result)
}

pub fn add(a: &Dim, b: &Dim) -> Result<Dim> {
    checked(a + b, a, b)
}

pub fn mul(a: &Dim, b: &Dim) -> Result<Dim> {
    checked(a * b, a, b)
}

pub fn product<'a>(dims: impl IntoIterator<Item = &'a Dim>) -> Result<Dim> {
    dims.into_iter()
        .try_fold(Dim::from(1), |product, dim| mul(&product, dim))
}

/// Division by a positive constant that rounds up.
pub fn ceil_div(dim: &Dim, divisor: i64) -> Dim {
    if divisor == 1 {
        dim.clone()
    } else {
        &(dim - &1.into()).floor_div(&divisor.into()) + &1.into()
    }
}

/// Division that must leave nothing over.
pub fn exact_div(dim: &Dim, divisor: &Dim, what: &str) -> Result<Dim> {
    if let Some((a, b)) = dim.as_i64().zip(divisor.as_i64()) {
        ensure!(
            a.checked_rem(b) == Some(0),
            "{what}: {a} is not a multiple of {b}"
        );
    }
    Ok(dim.floor_div(divisor))
}

/// An attribute that is a size. The bound keeps the index arithmetic of kernels from overflowing.
pub fn attribute(what: &str, value: usize, least: usize) -> Result<Dim> {
    ensure!(
        (least..=i32::MAX as usize).contains(&value),
        "{what} is {value}, expected {least} to {}",
        i32::MAX
    );
    Ok(value.into())
}

pub fn axis(axis: i64, rank: usize) -> Result<usize> {
    axis_index(axis, rank)
        .ok_or_else(|| TypeError::new(format!("axis {axis} is out of range for rank {rank}")))
}

/// The indices of axes, none of which may repeat.
pub fn distinct_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut is_taken = vec![false; rank];
    let take = |&given: &i64| {
        let index = axis(given, rank)?;
        ensure!(
            !std::mem::replace(&mut is_taken[index], true),
            "axis {given} is given twice"
        );
        Ok(index)
    };
    axes.iter().map(take).collect()
}

/// The better known of two dimensions that must be equal.
pub fn unify(a: &Dim, b: &Dim, what: &str) -> Result<Dim> {
    if a == b {
        return Ok(a.clone());
    }
    ensure!(!a.provably_differs(b), "{what} differ: {a} and {b}");
    Ok(if b.precision() > a.precision() {
        b.clone()
    } else {
        a.clone()
    })
}

pub fn broadcast(a: Option<&[Dim]>, b: Option<&[Dim]>) -> Result<Option<Vec<Dim>>> {
    let Some((a, b)) = a.zip(b) else {
        return Ok(None);
    };
    let rank = a.len().max(b.len());
    let one = Dim::from(1);
    let mut shape = Vec::with_capacity(rank);
    for axis in 0..rank {
        let [left, right] = [a, b].map(|dims| {
            (axis + dims.len())
                .checked_sub(rank)
                .map_or(&one, |axis| &dims[axis])
        });
        let Some(dim) = left.broadcast(right) else {
            fail!("shapes {a:?} and {b:?} do not broadcast")
        };
        shape.push(dim);
    }
    Ok(Some(shape))
}

/// The limit that a tensor of this type would pass. An empty one counts as if its sizes of 0 were 1, since kernels
/// multiply the others.
pub fn excess(ty: &Type) -> Option<String> {
    let (dtype, shape) = ty.dtype().zip(ty.shape())?;
    let rank = shape.len();
    if rank > MAX_RANK {
        return Some(format!("has rank {rank}, and the limit is {MAX_RANK}"));
    }
    let mut sizes = shape.iter().filter_map(Dim::as_i64);
    let count = sizes.try_fold(1isize, |count, size| {
        count.checked_mul(size.max(1).try_into().ok()?)
    });
    // Kernels give even the smallest element a byte.
    let bytes = count.and_then(|count| Some(dtype.bytes_for(count as usize)?.max(count as usize)));
    if bytes.is_some_and(|bytes| bytes as u64 <= MAX_TENSOR_BYTES) {
        return None;
    }
    let gibibytes = MAX_TENSOR_BYTES >> 30;
    Some(format!(
        "is too large: {ty} passes the limit of {gibibytes} GiB"
    ))
}

/// Refuses a result that no tensor can hold.
pub fn check_size(ty: &Type) -> Result<()> {
    let is_negative = |dim: &Dim| dim.as_i64().is_some_and(i64::is_negative);
    ensure!(
        !ty.shape()
            .is_some_and(|shape| shape.iter().any(is_negative)),
        "the result {ty} has a negative size"
    );
    excess(ty).map_or(Ok(()), |excess| fail!("the result {excess}"))
}
