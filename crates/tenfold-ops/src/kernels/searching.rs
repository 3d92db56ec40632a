//! Finds distinct elements, and keys in a table.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::Hash;

use tenfold_ir::{DType, Interruption, RunContext, Tensor};
use tenfold_tensor::{Shape, element_count};

use super::indexing::take_along;
use crate::arguments::{Arguments, resolve_axis};
use crate::error::Result;
use crate::number::{collect, with_number};
use crate::strides::{Around, around};

/// A total order, in which NaN comes last.
fn compare<T: PartialOrd>(a: &T, b: &T) -> Ordering {
    a.partial_cmp(b)
        .unwrap_or_else(|| a.partial_cmp(a).is_none().cmp(&b.partial_cmp(b).is_none()))
}

/// The positions of each set of equal slices, in ascending order of the slices. A NaN equals nothing.
fn equal_slices<T: PartialOrd>(
    x: &[T],
    shape: &[usize],
    axis: usize,
    cx: &RunContext,
) -> Result<Vec<Vec<usize>>> {
    let Around { outer, size, inner } = around(shape, axis);
    let blocks = if x.is_empty() { 0 } else { outer };
    let slice =
        |at: usize| (0..blocks).flat_map(move |block| &x[(block * size + at) * inner..][..inner]);
    let mut order = collect(0..size, cx)?;
    // One copy of the sort serves all types.
    let comparison: &dyn Fn(&usize, &usize) -> Ordering = &|&a, &b| {
        slice(a)
            .zip(slice(b))
            .map(|(a, b)| compare(a, b))
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    };
    order.sort_by(comparison);
    Ok(order
        .chunk_by(|&a, &b| slice(a).eq(slice(b)))
        .map(<[usize]>::to_vec)
        .collect())
}

pub(super) fn unique(args: &Arguments<'_>, axis: Option<i64>, sorted: bool) -> Result<Vec<Tensor>> {
    let x = args.tensor(0)?;
    let cx = args.cx;
    let x = if axis.is_some() {
        x.clone()
    } else {
        x.reshape(&[x.len()])?
    };
    let axis = resolve_axis(axis.unwrap_or(0), x.rank())?;
    let mut shape = Shape::from_slice(x.shape());
    let mut sets = match x.dtype() {
        DType::String => equal_slices(x.as_slice::<String>()?, &shape, axis, cx)?,
        dtype => with_number!(dtype, T => equal_slices(&args.read::<T>(0)?, &shape, axis, cx)?),
    };
    if !sorted {
        sets.sort_by_key(|set| set[0]);
    }
    let mut inverse = cx.filled_vec(shape[axis], 0i64)?;
    for (number, set) in sets.iter().enumerate() {
        for &at in set {
            inverse[at] = number as i64;
        }
    }
    let first = collect(sets.iter().map(|set| set[0]), cx)?;
    shape[axis] = first.len();
    Ok(vec![
        take_along(&x, axis, &first, &shape, cx)?,
        Tensor::vector(collect(first.iter().map(|&at| at as i64), cx)?),
        Tensor::vector(inverse),
        Tensor::vector(collect(sets.iter().map(|set| set.len() as i64), cx)?),
    ])
}

/// The position of the first of each set of equal keys.
pub(super) type Index<Key> = HashMap<Key, usize, foldhash::fast::RandomState>;

pub(super) fn index<Key: Eq + Hash>(
    keys: impl ExactSizeIterator<Item = Key>,
    cx: &RunContext,
) -> Result<Index<Key>> {
    // A hash table may be only half full.
    let requested = keys.len().saturating_mul(2 * size_of::<(Key, usize)>());
    let _held = cx.reserve(requested)?;
    let mut index = Index::default();
    index
        .try_reserve(keys.len())
        .map_err(|_| Interruption::OutOfMemory { requested })?;
    for (position, key) in keys.enumerate() {
        index.entry(key).or_insert(position);
    }
    Ok(index)
}

fn positions<Key: Eq + Hash>(
    index: &Index<Key>,
    queries: &[Key],
    cx: &RunContext,
) -> Result<Vec<Option<usize>>> {
    collect(queries.iter().map(|query| index.get(query).copied()), cx)
}

pub(super) fn lookup(args: &Arguments<'_>) -> Result<Vec<Tensor>> {
    let keys = args.tensor(0)?;
    let values = args.tensor(1)?;
    let queries = args.tensor(2)?;
    let rows = match keys.dtype() {
        DType::String => {
            let index =
                args.table(|| index(keys.as_slice::<String>()?.iter().cloned(), args.cx))?;
            positions(&index, queries.as_slice()?, args.cx)?
        }
        _ => {
            let index = args.table(|| index(args.read::<i64>(0)?.iter().copied(), args.cx))?;
            positions(&index, &args.read(2)?, args.cx)?
        }
    };
    let len = element_count(&values.shape()[1..])?;
    let mut y = args.assembly()?;
    for run in rows.chunk_by(|a, b| a.is_some() == b.is_some()) {
        match (run[0], args.optional(3)) {
            (Some(_), _) => {
                y.copy_runs(values, run.iter().map(|row| row.unwrap_or(0) * len), len)?
            }
            (None, Some(default)) => y.repeat(default, run.len() * len)?,
            (None, None) => y.zeros(run.len() * len),
        }
    }
    let found = collect(rows.iter().map(Option::is_some), args.cx)?;
    Ok(vec![y.finish()?, Tensor::new(queries.shape(), found)?])
}
