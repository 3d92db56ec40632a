//! The operators of StableHLO that LiteRT runs, and `REDUCE_WINDOW`, which is a plainer form of one of them.

use tenfold_ir::expr::decompose::broadcast_stack;
use tenfold_ir::geometry::inverse;
use tenfold_ir::{BinaryOp, DType, Op, ReduceOp, ScatterOp};

use super::slicing::dilate;
use super::{Call, Definition, Expr, Result, composite};
use crate::error::refuse;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "STABLEHLO_ADD" | "STABLEHLO_MULTIPLY" | "STABLEHLO_MAXIMUM" | "STABLEHLO_MINIMUM" => {
            composite(|call| {
                let combine = combiner(call.operator.code.name())?;
                Ok(combined(combine, call.stored(0)?, call.stored(1)?))
            })
        }
        "STABLEHLO_AND" => composite(|call| {
            let a = call.stored(0)?;
            let is_logical = a.dtype() == DType::Bool;
            let kind = if is_logical {
                BinaryOp::And
            } else {
                BinaryOp::BitAnd
            };
            Ok(a.binary(kind, call.stored(1)?))
        }),
        "STABLEHLO_SHIFT_LEFT" => {
            composite(|call| Ok(call.stored(0)?.binary(BinaryOp::ShiftLeft, call.stored(1)?)))
        }
        "STABLEHLO_GATHER" => composite(gather),
        "REDUCE_WINDOW" => composite(plain_reduce_window),
        _ => return None,
    })
}

/// How an operator, which may be the only one of another's subgraph, makes one element of two. Without one, the second
/// replaces the first. Flags count as 0 and 1.
pub fn combiner(operator: &str) -> Result<ScatterOp> {
    Ok(match operator.trim_start_matches("STABLEHLO_") {
        "" => ScatterOp::Replace,
        "ADD" => ScatterOp::Add,
        "MUL" | "MULTIPLY" => ScatterOp::Mul,
        "MINIMUM" | "AND" | "LOGICAL_AND" => ScatterOp::Min,
        "MAXIMUM" | "OR" | "LOGICAL_OR" => ScatterOp::Max,
        _ => refuse!("it combines elements by {operator}, which LiteRT does not either"),
    })
}

fn numeric(x: Expr<'_>) -> Expr<'_> {
    if x.dtype() == DType::Bool {
        x.cast(DType::I32)
    } else {
        x
    }
}

fn combined<'c>(combine: ScatterOp, a: Expr<'c>, b: Expr<'c>) -> Expr<'c> {
    let kind = match combine {
        ScatterOp::Replace => return b,
        ScatterOp::Add => BinaryOp::Add,
        ScatterOp::Mul => BinaryOp::Mul,
        ScatterOp::Min => BinaryOp::Min,
        ScatterOp::Max => BinaryOp::Max,
    };
    numeric(a).binary(kind, numeric(b)).cast(a.dtype())
}

/// An option that lists distinct axes of a tensor of this rank.
fn axes(call: &Call<'_>, name: &str, rank: usize) -> Result<Vec<usize>> {
    let listed = call.ints(name);
    let mut axes = Vec::new();
    for &axis in &listed {
        match usize::try_from(axis) {
            Ok(axis) if axis < rank && !axes.contains(&axis) => axes.push(axis),
            _ => refuse!("`{name}` is {listed:?}, expected distinct axes below {rank}"),
        }
    }
    Ok(axes)
}

fn other_axes(axes: &[usize], rank: usize) -> Vec<usize> {
    (0..rank).filter(|axis| !axes.contains(axis)).collect()
}

fn signed(axes: &[usize]) -> Vec<i64> {
    axes.iter().map(|&axis| axis as i64).collect()
}

/// The indices, with the coordinates of each start along the last axis.
fn starts<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let indices = call.index(1)?;
    let rank = indices.rank()? as usize;
    match usize::try_from(call.int("index_vector_dim")) {
        Ok(axis) if axis == rank => Ok(indices.unsqueeze([-1])),
        Ok(axis) if axis < rank => {
            Ok(indices.transpose(&[other_axes(&[axis], rank), vec![axis]].concat()))
        }
        _ => refuse!("`index_vector_dim` is no axis of {}", indices.ty()),
    }
}

/// A slice at each start, which is moved as far as the slice needs to fit.
fn gather<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.stored(0)?;
    let rank = x.rank()? as usize;
    let sizes = call.ints("slice_sizes");
    let indexed = axes(call, "start_index_map", rank)?;
    if sizes.len() != rank || sizes.iter().any(|&size| size < 0) || indexed.is_empty() {
        refuse!(
            "it needs an indexed axis, and a size for each axis of {}",
            x.ty()
        );
    }
    let whole = other_axes(&indexed, rank);
    let order = [&indexed[..], &whole].concat();
    let cut = |x: Expr<'c>, &axis: &usize| x.slice(axis as i64, 0, sizes[axis]);
    let x = whole.iter().fold(x, cut).transpose(&order);

    let count = indexed.len();
    let window = x.list(&Vec::from_iter(indexed.iter().map(|&axis| sizes[axis])));
    let starts = starts(call)?.min(x.sizes(0, count as i64) - window).max(0);
    let batch = starts.rank()? as usize - 1;
    let steps = |place: usize| window.entry(place as i64).iota().along(place, count);
    let steps = Vec::from_iter((0..count).map(steps));
    let offsets = broadcast_stack(steps[0], &steps[1..], window);
    let tuples = starts.unsqueeze(batch as i64..(batch + count) as i64) + offsets;
    let slices = x.apply(Op::GatherNd { batch_dims: 0 }, &[tuples]);

    // The slices' axes go back to their order, lose the collapsed ones, and then mingle with the batch's.
    let restored = inverse(&order).into_iter().map(|axis| batch + axis);
    let slices = slices.transpose(&Vec::from_iter((0..batch).chain(restored)));
    let collapsed = axes(call, "collapsed_slice_dims", rank)?;
    let slices = slices.squeeze(collapsed.iter().map(|&axis| (batch + axis) as i64));
    let result_rank = batch + rank - collapsed.len();
    let mut offset_axes = axes(call, "offset_dims", result_rank)?;
    if batch + offset_axes.len() != result_rank {
        refuse!("each axis of a slice must be collapsed or have a place in `offset_dims`");
    }
    offset_axes.sort_unstable();
    let places = [other_axes(&offset_axes, result_rank), offset_axes].concat();
    Ok(slices.transpose(&inverse(&places)))
}

/// Combines a window of updates with the elements at each start. Those that fall outside go to a spare element.
pub fn scatter<'c>(call: &Call<'c>, combine: ScatterOp) -> Result<Expr<'c>> {
    let x = call.stored(0)?;
    let updates = call.stored(2)?;
    let rank = x.rank()? as usize;
    let update_rank = updates.rank()? as usize;
    let window_axes = axes(call, "update_window_dims", update_rank)?;
    let spanned = other_axes(&axes(call, "inserted_window_dims", rank)?, rank);
    let indexed = axes(call, "scatter_dims_to_operand_dims", rank)?;
    if spanned.len() != window_axes.len() {
        refuse!(
            "each axis of {} must be inserted or have one of the window",
            x.ty()
        );
    }
    let starts = starts(call)?;
    let mut places = x.integer(0);
    let mut margins = x.integer(0);
    for axis in 0..rank {
        let mut position = x.integer(0);
        if let Some(entry) = indexed.iter().position(|&own| own == axis) {
            position = starts.at(-1, entry as i64).unsqueeze(signed(&window_axes));
        }
        if let Some(entry) = spanned.iter().position(|&own| own == axis) {
            let own = window_axes[entry];
            position = position + updates.size(own as i64).iota().along(own, update_rank);
        }
        let size = x.size(axis as i64);
        places = places * size + position;
        margins = margins.min(position).min(size - 1 - position);
    }
    let elements = numeric(x).flat();
    let spare = elements.size(0);
    let places = places
        .unless(margins.less(0), spare)
        .expand(updates.shape());
    let padded = elements.pad_axes(&[0], x.list(&[0, 1]), None);
    let result = padded.scatter_elements(0, combine, places.flat(), numeric(updates).flat());
    Ok(result.slice(0, 0, -1).reshape_like(x).cast(x.dtype()))
}

/// For each axis, the windows that a reduction takes.
struct Windows {
    sizes: Vec<i64>,
    strides: Vec<i64>,
    dilations: Vec<i64>,
}

/// An option with a positive number for each axis, which are ones if it is absent.
fn per_axis(given: Vec<i64>, name: &str, rank: usize) -> Result<Vec<i64>> {
    let is_usable = |number: &i64| (1..=i32::MAX.into()).contains(number);
    match given.len() {
        0 => Ok(vec![1; rank]),
        count if count == rank && given.iter().all(is_usable) => Ok(given),
        _ => refuse!("its {name} are {given:?}, expected {rank} positive numbers"),
    }
}

impl Windows {
    fn new([sizes, strides, dilations]: [Vec<i64>; 3], rank: usize) -> Result<Windows> {
        Ok(Windows {
            sizes: per_axis(sizes, "window's sizes", rank)?,
            strides: per_axis(strides, "strides", rank)?,
            dilations: per_axis(dilations, "dilations", rank)?,
        })
    }

    /// Reduces one axis after another, and takes in the initial value once.
    fn reduce<'c>(&self, x: Expr<'c>, initial: Expr<'c>, combine: ScatterOp) -> Result<Expr<'c>> {
        let kind = match combine {
            ScatterOp::Replace => refuse!("its subgraph has no operator"),
            ScatterOp::Add => ReduceOp::Sum,
            ScatterOp::Mul => ReduceOp::Prod,
            ScatterOp::Min => ReduceOp::Min,
            ScatterOp::Max => ReduceOp::Max,
        };
        let mut reduced = numeric(x);
        for (axis, &size) in (0i64..).zip(&self.sizes) {
            let stride = self.strides[axis as usize];
            let dilation = self.dilations[axis as usize];
            if size == 1 && stride == 1 {
                continue;
            }
            let room = x.size(axis) - ((size - 1) * dilation + 1);
            let count = (room + stride).max(0) / stride;
            let taps = (x.integer(size).iota() * dilation).unsqueeze([1]) + count.iota() * stride;
            reduced = reduced.gather(axis, taps).reduce(kind, &[axis]);
        }
        Ok(combined(combine, initial.scalar(), reduced.cast(x.dtype())))
    }
}

fn plain_reduce_window<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let combine = match call.int("reduce_function") {
        1 => ScatterOp::Add,
        2 => ScatterOp::Mul,
        3 | 5 => ScatterOp::Min,
        4 | 6 => ScatterOp::Max,
        other => refuse!("tenfold does not know reduction {other}"),
    };
    let x = call.stored(0)?;
    let lists = [call.known(2)?, call.known(3)?, call.known(4)?];
    Windows::new(lists, x.rank()? as usize)?.reduce(x, call.stored(1)?, combine)
}

/// The gaps of a dilated input and its padding hold the initial value.
pub fn reduce_window<'c>(call: &Call<'c>, combine: ScatterOp) -> Result<Expr<'c>> {
    let mut x = call.stored(0)?;
    let initial = call.stored(1)?;
    let rank = x.rank()? as usize;
    let spacing = per_axis(call.ints("base_dilations"), "base dilations", rank)?;
    if spacing.iter().any(|&step| step > 1) {
        x = dilate(call, x.list(&spacing) - 1, initial)?;
    }
    let pads = call.ints("padding");
    if pads.iter().any(|&pad| pad != 0) {
        let pairs = x.list(&pads).reshape(&[-1, 2]);
        x = x.pad(pairs.at(1, 0), pairs.at(1, 1), initial);
    }
    let lists = ["window_dimensions", "window_strides", "window_dilations"];
    Windows::new(lists.map(|name| call.ints(name)), rank)?.reduce(x, initial, combine)
}
