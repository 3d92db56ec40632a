//! Operators that cut tensors or grow them. They move quantized values as they are stored.

use tenfold_ir::{Op, PadMode, Tensor};

use super::FAR;
use super::{Call, Definition, Expr, Result, composite, plain, plain_with_constants};
use crate::error::refuse;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "SLICE" => plain_with_constants(|call| {
            let begin = call.index(1)?;
            let size = call.index(2)?;
            Ok(call.stored(0)?.apply(
                Op::Slice,
                &[begin, (begin + size).unless(size.equal(-1), FAR)],
            ))
        }),
        "STRIDED_SLICE" => composite(strided_slice),
        "REVERSE_V2" => composite(|call| {
            let axes = call.index(1)?.flat();
            let [last, before_first, back] =
                [-1, -FAR, -1].map(|value| call.builder.integer(value).expand(axes.shape()));
            Ok(call
                .stored(0)?
                .apply(Op::Slice, &[last, before_first, axes, back]))
        }),
        "REVERSE_SEQUENCE" => plain(|call| {
            let batch_axis = call.int("batch_dim") as usize;
            let time_axis = call.int("seq_dim") as usize;
            Ok(call.stored(0)?.apply(
                Op::ReverseSequence {
                    batch_axis,
                    time_axis,
                },
                &[call.index(1)?],
            ))
        }),
        "PAD" | "PADV2" => plain_with_constants(|call| {
            let value = call
                .stored(2)
                .ok()
                .or(call.quantization(0).and(zero(call).ok()));
            pad(call, PadMode::Constant, value.map(Expr::scalar))
        }),
        "MIRROR_PAD" => plain_with_constants(|call| {
            pad(
                call,
                if call.int("mode") == 0 {
                    PadMode::Reflect
                } else {
                    PadMode::Symmetric
                },
                None,
            )
        }),
        "DILATE" => composite(|call| dilate(call, call.index(1)? - 1, call.stored(2)?)),
        "STABLEHLO_PAD" => composite(|call| {
            let [gaps, low, high] = ["interior_padding", "edge_padding_low", "edge_padding_high"]
                .map(|it| call.builder.list(&call.ints(it)));
            Ok(dilate(call, gaps, call.stored(1)?)?.pad(low, high, call.stored(1)?))
        }),
        "DYNAMIC_UPDATE_SLICE" => composite(update_slice),
        "SPACE_TO_BATCH_ND" => composite(space_to_batch),
        "BATCH_TO_SPACE_ND" => composite(batch_to_space),
        _ => return None,
    })
}

/// How the result stores 0.
fn zero<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    Ok(call.stored(0)?.number(
        call.output_quantization()?
            .map_or(0.0, |quantization| quantization.zero_points[0] as f64),
    ))
}

fn pad<'c>(call: &Call<'c>, mode: PadMode, value: Option<Expr<'c>>) -> Result<Expr<'c>> {
    let pads = call.index(1)?;
    let pads = pads.at(1, 0).concat(0, &[pads.at(1, 1)]);
    Ok(call
        .stored(0)?
        .apply_optional(Op::Pad { mode }, &[Some(pads), value]))
}

/// Bit `i` of a mask belongs to entry `i` of the bounds. Entries after an ellipsis count their axes from the end.
fn strided_slice<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let begins = call.index(1)?;
    let ends = call.index(2)?;
    let steps = call.index(3)?;
    let count @ ..=32 = begins.fixed_size(0)? else {
        refuse!("it has more than 32 bounds")
    };
    let has = |mask: &str, entry: i64| call.int(mask) >> entry & 1 == 1;
    let ellipsis = (0..count).find(|&entry| has("ellipsis_mask", entry));
    let axis = |entry: i64| {
        if ellipsis.is_some_and(|ellipsis| entry > ellipsis) {
            entry - count
        } else {
            entry
        }
    };
    let entries = (0..count).filter(|&entry| Some(entry) != ellipsis);
    let (added, cut): (Vec<_>, Vec<_>) = entries.partition(|&entry| has("new_axis_mask", entry));
    let x = call.stored(0)?.unsqueeze(added.into_iter().map(axis));

    let list = |value| call.builder.list(&[value]);
    let mut bounds = Vec::new();
    let mut dropped = Vec::new();
    for entry in cut {
        let mut begin = begins.entry(entry);
        let mut end = ends.entry(entry);
        let mut step = steps.entry(entry);
        let is_backward = step.less(0);
        let size = || x.size_list(axis(entry));
        if has("begin_mask", entry) {
            begin = list(0).unless(is_backward, -1);
        }
        if has("shrink_axis_mask", entry) {
            end = (begin + 1).unless(begin.equal(-1), FAR);
            step = list(1);
            dropped.push(axis(entry));
        } else if has("end_mask", entry) {
            end = list(FAR).unless(is_backward, -FAR);
        } else if call.flag("offset") {
            end = end + begin.unless(begin.less(0), begin + size());
        }
        // Going back from before the first element gives nothing, where the graph's slice would start at that element.
        let may_start_outside =
            !has("begin_mask", entry) && begin.integers().is_none_or(|begin| begin < vec![0]);
        if may_start_outside && step.integers().is_none_or(|step| step < vec![0]) {
            end = end.unless((begin + size()).less(0).and(is_backward), 0);
        }
        bounds.push([begin, end, list(axis(entry)), step]);
    }
    let Some((first, rest)) = bounds.split_first() else {
        return Ok(x);
    };
    let operands = [0, 1, 2, 3]
        .map(|kind| first[kind].concat(0, &rest.iter().map(|it| it[kind]).collect::<Vec<_>>()));
    Ok(x.apply(Op::Slice, &operands).squeeze(dropped))
}

/// Puts as many copies of a value between neighbours as `gaps` says for each axis.
pub fn dilate<'c>(call: &Call<'c>, gaps: Expr<'c>, value: Expr<'c>) -> Result<Expr<'c>> {
    let x = call.stored(0)?;
    let builder = call.builder;
    let rank = x.rank()?;
    let none = builder.list(&vec![0; rank as usize]);
    let after = builder.stack(1, &[none, gaps]).flat();
    let cells = x.unsqueeze((0..rank).map(|axis| 2 * axis + 1));
    let sizes = x.shape() * (gaps + 1);
    let spread = cells
        .pad(none.concat(0, &[none]), after, value)
        .reshape_to(sizes);
    Ok(spread.apply(Op::Slice, &[none, (sizes - gaps).max(0)]))
}

/// The start is moved as far as the update needs to fit.
fn update_slice<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.stored(0)?;
    let update = call.stored(1)?;
    let room = x.shape() - update.shape();
    let before = call.index(2)?.min(room).max(0);
    let [inside, outside] = [true, false].map(|flag| call.builder.constant(Tensor::scalar(flag)));
    let is_updated = inside
        .expand(update.shape())
        .pad(before, room - before, outside);
    Ok(x.unless(is_updated, update.pad(before, room - before, 0.0)))
}

fn spatial_axes(x: Expr<'_>) -> Result<usize> {
    let rank @ 3.. = x.rank()? else {
        refuse!("the input is {}, expected at least three axes", x.ty())
    };
    Ok(rank as usize - 2)
}

/// Grows the spatial axes by a list of pairs.
fn pad_spatially<'c>(call: &Call<'c>, x: Expr<'c>, pads: Expr<'c>) -> Result<Expr<'c>> {
    let none = call.builder.list(&[0]);
    let [before, after] = [0, 1].map(|side| none.concat(0, &[pads.at(1, side), none]));
    Ok(x.pad(before, after, zero(call)?))
}

fn space_to_batch<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = pad_spatially(call, call.stored(0)?, call.index(2)?)?;
    let blocks = call.index(1)?;
    let axes = spatial_axes(x)?;
    let counts = x.sizes(1, -1) / blocks;
    let pairs = (0..axes as i64).flat_map(|axis| [counts.entry(axis), blocks.entry(axis)]);
    let parted = x.reshape_to(
        x.size_list(0)
            .concat(0, &pairs.chain([x.size_list(-1)]).collect::<Vec<_>>()),
    );
    let perm = (1..=axes)
        .map(|axis| 2 * axis)
        .chain([0])
        .chain((0..=axes).map(|axis| 2 * axis + 1));
    let batch = (0..axes as i64).fold(x.size_list(0), |batch, axis| batch * blocks.entry(axis));
    Ok(parted
        .transpose(&perm.collect::<Vec<_>>())
        .reshape_to(batch.concat(0, &[counts, x.size_list(-1)])))
}

fn batch_to_space<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.stored(0)?;
    let blocks = call.index(1)?;
    let axes = spatial_axes(x)?;
    let batch = (0..axes as i64).fold(x.size_list(0), |batch, axis| batch / blocks.entry(axis));
    let parted = x.reshape_to(blocks.concat(0, &[batch, x.sizes(1, None)]));
    let perm = [axes]
        .into_iter()
        .chain((0..axes).flat_map(|axis| [axes + 1 + axis, axis]))
        .chain([2 * axes + 1]);
    let shape = batch.concat(0, &[x.sizes(1, -1) * blocks, x.size_list(-1)]);
    pad_spatially(
        call,
        parted
            .transpose(&perm.collect::<Vec<_>>())
            .reshape_to(shape),
        call.index(2)? * -1,
    )
}
