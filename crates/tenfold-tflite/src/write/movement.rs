//! Operators that move, pick or make elements.

use tenfold_ir::{DType, Dim, PadMode, Tensor, Type};

use super::draft::{Id, Options, Step, options, retyped};
use super::site::Site;
use super::{Result, inexpressible};

pub fn fill(site: &mut Site<'_>, value: &Tensor) -> Result<Id> {
    let Ok(value) = value.reshape(&[]) else {
        inexpressible!("its value must have one element")
    };
    let inputs = [site.indices(0)?, site.draft.constant(value)];
    site.emit("FILL", &inputs, Options::new())
}

pub fn range(site: &mut Site<'_>) -> Result<Id> {
    let inputs = [site.scalar(0)?, site.scalar(1)?, site.scalar(2)?];
    site.emit("RANGE", &inputs, Options::new())
}

pub fn with_indices(site: &mut Site<'_>, name: &str, options: Options) -> Result<Id> {
    let inputs = [site.input(0)?, site.indices(1)?];
    site.emit(name, &inputs, options)
}

pub fn transpose(site: &mut Site<'_>, perm: Option<&[usize]>) -> Result<Id> {
    let perm: Vec<_> = match perm {
        Some(perm) => perm.iter().map(|&axis| axis as i64).collect(),
        None => (0..site.shape(0)?.len() as i64).rev().collect(),
    };
    let x = site.input(0)?;
    if site.draft.source(x, &["DEQUANTIZE"]).is_some() && site.draft.is_weight(x) {
        return site
            .draft
            .permuted(x, &Vec::from_iter(perm.iter().map(|&axis| axis as usize)));
    }
    let perm = site.draft.integers(&perm)?;
    site.emit("TRANSPOSE", &[site.input(0)?, perm], Options::new())
}

pub fn gather(site: &mut Site<'_>, axis: i64) -> Result<Id> {
    let along = options([("axis", axis)]);
    let listed = site
        .constant(1)
        .and_then(|indices| Some((indices.shape(), indices.to_i64s().ok()?)));
    let Some((shape, indices)) =
        listed.filter(|(_, indices)| indices.iter().any(|&index| index < 0))
    else {
        return with_indices(site, "GATHER", along);
    };
    let Some(size) = site.shape(0)?[site.axis(axis)?].as_i64() else {
        inexpressible!("a negative index needs an axis of known size");
    };
    let indices: Vec<_> = indices
        .into_iter()
        .map(|index| if index < 0 { index + size } else { index })
        .collect();
    let indices = site.draft.shaped_integers(shape, &indices)?;
    site.emit("GATHER", &[site.input(0)?, indices], along)
}

pub fn slice(site: &mut Site<'_>) -> Result<Id> {
    let rank = site.shape(0)?.len();
    if site.known(1).is_err() || site.known(2).is_err() {
        return computed_slice(site);
    }
    let starts = site.known(1)?.unwrap_or_default();
    let ends = site.known(2)?.unwrap_or_default();
    let steps = site.known(4)?.unwrap_or_else(|| vec![1; starts.len()]);
    let mut lists = [vec![0; rank], vec![0; rank], vec![1; rank]];
    let mut masks = [(1i64 << rank.min(31)) - 1; 2];
    for (((axis, start), end), step) in site
        .axes(3, starts.len())?
        .into_iter()
        .zip(starts)
        .zip(ends)
        .zip(steps)
    {
        // Going backward from before the start, the graph's operator takes the first element and this one none.
        let size = site.shape(0)?[axis]
            .as_i64()
            .filter(|_| step < 0 && start < 0);
        let start = size.map_or(start, |size| start.max(-size));
        lists[0][axis] = start;
        lists[1][axis] = end;
        lists[2][axis] = step;
        for mask in &mut masks {
            *mask &= !(1 << axis.min(31));
        }
    }
    let mut inputs = vec![site.input(0)?];
    for list in lists {
        inputs.push(site.draft.integers(&list)?);
    }
    site.emit(
        "STRIDED_SLICE",
        &inputs,
        options([("begin_mask", masks[0]), ("end_mask", masks[1])]),
    )
}

/// A slice whose bounds only a run tells.
fn computed_slice(site: &mut Site<'_>) -> Result<Id> {
    let rank = site.shape(0)?.len();
    let Some(count) = site.shape(1)?.first().and_then(Dim::as_usize) else {
        inexpressible!("the number of its axes must be known");
    };
    let steps = site.known(4)?.unwrap_or_else(|| vec![1; count]);
    if steps.iter().any(|&step| step < 0) {
        inexpressible!("a backward slice needs constant bounds");
    }
    let mut places = vec![0; rank];
    let mut strides = vec![1; rank];
    let mut mask = (1i64 << rank.min(31)) - 1;
    for ((place, axis), step) in (0..).zip(site.axes(3, count)?).zip(steps) {
        places[axis] = place;
        strides[axis] = step;
        mask &= !(1 << axis.min(31));
    }
    let places = site.draft.integers(&places)?;
    let mut inputs = vec![site.input(0)?];
    for index in [1, 2] {
        let mut bounds = site.draft.cast(site.input(index)?, DType::I64)?;
        // A bound beyond 32 bits stands for an end of the axis.
        for (name, limit) in [("MINIMUM", i32::MAX), ("MAXIMUM", -i32::MAX)] {
            let limit = site.draft.constant(Tensor::scalar(i64::from(limit)));
            bounds = site.draft.emit(
                name,
                &[bounds, limit],
                Options::new(),
                Type::tensor(DType::I64, [count]),
            );
        }
        let bounds = site.draft.cast(bounds, DType::I32)?;
        inputs.push(site.draft.emit(
            "GATHER",
            &[bounds, places],
            Options::new(),
            Type::tensor(DType::I32, [rank]),
        ));
    }
    inputs.push(site.draft.integers(&strides)?);
    site.emit(
        "STRIDED_SLICE",
        &inputs,
        options([("begin_mask", mask), ("end_mask", mask)]),
    )
}

pub fn pad(site: &mut Site<'_>, mode: PadMode) -> Result<Id> {
    let rank = site.shape(0)?.len();
    let listed = site.known(1)?.unwrap_or_default();
    let axes = site.axes(3, rank)?;
    let mut pairs = vec![0; 2 * rank];
    for (index, &size) in listed.iter().enumerate().take(2 * axes.len()) {
        pairs[2 * axes[index % axes.len()] + index / axes.len()] = size;
    }
    if pairs.iter().any(|&size| size < 0) {
        inexpressible!("its padding cannot be negative");
    }
    let x = site.input(0)?;
    let pairs = site.draft.shaped_integers(&[rank, 2], &pairs)?;
    let is_zero = site
        .constant(2)
        .is_some_and(|value| value.bytes().iter().all(|&byte| byte == 0));
    match (mode, site.optional(2).filter(|_| !is_zero)) {
        (PadMode::Constant, None) => site.emit("PAD", &[x, pairs], Options::new()),
        (PadMode::Constant, Some(value)) => site.emit("PADV2", &[x, pairs, value], Options::new()),
        (PadMode::Reflect, _) => site.emit("MIRROR_PAD", &[x, pairs], options([("mode", 0)])),
        (PadMode::Symmetric, _) => site.emit("MIRROR_PAD", &[x, pairs], options([("mode", 1)])),
        _ => inexpressible!("{} cannot pad in the mode {}", site.dialect, mode.name()),
    }
}

pub fn split(site: &mut Site<'_>, axis: i64) -> Result<Vec<Id>> {
    let x = site.input(0)?;
    let index = site.axis(axis)?;
    let types = site.result_types();
    let axis = site.draft.shaped_integers(&[], &[axis])?;
    let count = options([("num_splits", types.len() as i64)]);
    let sizes: Option<Vec<_>> = types
        .iter()
        .map(|ty| ty.shape()?.get(index)?.as_i64())
        .collect();
    let step = match (site.optional(1), sizes) {
        (_, Some(sizes)) if sizes.iter().any(|&size| size != sizes[0]) => {
            Step::new("SPLIT_V", &[x, site.draft.integers(&sizes)?, axis], count)
        }
        (Some(_), None) => Step::new("SPLIT_V", &[x, site.indices(1)?, axis], count),
        _ => Step::new("SPLIT", &[axis, x], count),
    };
    Ok(site.draft.push(step, types))
}

pub fn top_k(site: &mut Site<'_>, axis: i64) -> Result<Vec<Id>> {
    if site.axis(axis)? + 1 != site.shape(0)?.len() {
        inexpressible!("it must work along the last axis");
    }
    let k = match site.ty(1).integers() {
        Some(k) => site.draft.shaped_integers(&[], &k)?,
        None => site.narrow(1)?,
    };
    let step = Step::new("TOPK_V2", &[site.input(0)?, k], Options::new());
    let results = site.draft.push(
        step,
        [site.result().clone(), retyped(site.result(), DType::I32)],
    );
    Ok(vec![results[0], site.draft.cast(results[1], DType::I64)?])
}
