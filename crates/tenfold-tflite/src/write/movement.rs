//! Operators that move, pick or make elements.

use tenfold_ir::{Attribute, BlockOrder, DType, Dim, Op, PadMode, Type};

use super::draft::{INT64, Id, Options, Step, option, options, retyped};
use super::site::Site;
use super::{Result, inexpressible};

/// The operators that have several results.
pub fn write_several(site: &mut Site<'_>, op: &Op) -> Option<Result<Vec<Id>>> {
    match *op {
        Op::Split { axis } => Some(split(site, axis)),
        Op::TopK {
            axis,
            largest: true,
        } => Some(top_k(site, axis)),
        _ => None,
    }
}

pub fn write(site: &mut Site<'_>, op: &Op) -> Result<Id> {
    let none = Options::new();
    match *op {
        Op::Shape {
            start: 0,
            end: None,
        } => site.same("SHAPE", options([("out_type", INT64)])),
        Op::Reshape { .. } | Op::Flatten { .. } | Op::Squeeze | Op::Unsqueeze => reshape(site, op),
        Op::Transpose {
            perm: Some(ref perm),
        } => transpose(site, perm),
        Op::Transpose { perm: None } => {
            transpose(site, &(0..site.shape(0)?.len()).rev().collect::<Vec<_>>())
        }
        Op::Expand => {
            let shape = match static_dims(site.result()) {
                Some(shape) => site.draft.integers(&shape)?,
                None => broadcast_shape(site)?,
            };
            site.emit("BROADCAST_TO", &[site.input(0)?, shape], none)
        }
        Op::Tile => with_indices(site, "TILE", none),
        Op::Concat { axis } => site.same("CONCATENATION", options([("axis", axis)])),
        Op::Slice => slice(site),
        Op::Pad { mode } => pad(site, mode),
        Op::DepthToSpace {
            block,
            order: BlockOrder::DepthColumnRow,
            ..
        }
        | Op::SpaceToDepth {
            block,
            order: BlockOrder::DepthColumnRow,
            ..
        } => site.same(
            &op.name().to_uppercase(),
            options([("block_size", block as i64)]),
        ),
        Op::ReverseSequence {
            batch_axis,
            time_axis,
        } => {
            let axes = options([
                ("batch_dim", batch_axis as i64),
                ("seq_dim", time_axis as i64),
            ]);
            with_indices(site, "REVERSE_SEQUENCE", axes)
        }
        Op::Gather { axis } => gather(site, axis),
        Op::GatherNd { batch_dims: 0 } => with_indices(site, "GATHER_ND", none),
        Op::Fill { ref value } => {
            let Ok(value) = value.reshape(&[]) else {
                inexpressible!("its value must have one element")
            };
            let inputs = [site.indices(0)?, site.draft.constant(value)];
            site.emit("FILL", &inputs, none)
        }
        Op::Range => {
            let inputs = [site.scalar(0)?, site.scalar(1)?, site.scalar(2)?];
            site.emit("RANGE", &inputs, none)
        }
        Op::SparseToDense => site.same("SPARSE_TO_DENSE", none),
        _ => inexpressible!("{} has no such operator", site.dialect),
    }
}

fn static_dims(ty: &Type) -> Option<Vec<i64>> {
    ty.shape()?.iter().map(Dim::as_i64).collect()
}

fn with_indices(site: &mut Site<'_>, name: &str, options: Options) -> Result<Id> {
    let inputs = [site.input(0)?, site.indices(1)?];
    site.emit(name, &inputs, options)
}

/// The shape of an `expand`'s result, which may be larger than the one that it is given.
fn broadcast_shape(site: &mut Site<'_>) -> Result<Id> {
    let (given, rank) = (site.narrow(1)?, site.shape(0)?.len());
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

fn reshape(site: &mut Site<'_>, op: &Op) -> Result<Id> {
    let (x, listed) = (site.input(0)?, site.ty(1).integers());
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
    let (target, last) = (site.narrow(1)?, site.shape(0)?.len().saturating_sub(1));
    let rank = site.result().rank().unwrap_or(0);
    let list = |dtype| Type::tensor(dtype, [rank]);
    let axes = site.draft.integers(
        &(0..rank)
            .map(|axis| axis.min(last) as i64)
            .collect::<Vec<_>>(),
    )?;
    let (shape, zero) = (
        site.draft.shape_of(site.input(0)?),
        site.draft.integers(&[0])?,
    );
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
    let (own, rank) = (site.shape(0)?, result.len());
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

fn transpose(site: &mut Site<'_>, perm: &[usize]) -> Result<Id> {
    let perm = site
        .draft
        .integers(&perm.iter().map(|&axis| axis as i64).collect::<Vec<_>>())?;
    site.emit("TRANSPOSE", &[site.input(0)?, perm], Options::new())
}

fn gather(site: &mut Site<'_>, axis: i64) -> Result<Id> {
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

fn slice(site: &mut Site<'_>) -> Result<Id> {
    let rank = site.shape(0)?.len();
    let (starts, ends) = (
        site.known(1)?.unwrap_or_default(),
        site.known(2)?.unwrap_or_default(),
    );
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
        (lists[0][axis], lists[1][axis], lists[2][axis]) = (start, end, step);
        masks
            .iter_mut()
            .for_each(|mask| *mask &= !(1 << axis.min(31)));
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

fn pad(site: &mut Site<'_>, mode: PadMode) -> Result<Id> {
    let (rank, listed) = (site.shape(0)?.len(), site.known(1)?.unwrap_or_default());
    let (axes, mut pairs) = (site.axes(3, rank)?, vec![0; 2 * rank]);
    for (index, &size) in listed.iter().enumerate().take(2 * axes.len()) {
        pairs[2 * axes[index % axes.len()] + index / axes.len()] = size;
    }
    if pairs.iter().any(|&size| size < 0) {
        inexpressible!("its padding cannot be negative");
    }
    let (x, pairs) = (
        site.input(0)?,
        site.draft.shaped_integers(&[rank, 2], &pairs)?,
    );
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

fn split(site: &mut Site<'_>, axis: i64) -> Result<Vec<Id>> {
    let (x, index, types) = (site.input(0)?, site.axis(axis)?, site.result_types());
    let (axis, count) = (
        site.draft.shaped_integers(&[], &[axis])?,
        options([("num_splits", types.len() as i64)]),
    );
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

fn top_k(site: &mut Site<'_>, axis: i64) -> Result<Vec<Id>> {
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
