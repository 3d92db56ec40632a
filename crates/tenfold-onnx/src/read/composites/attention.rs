//! ONNX's own attention, with its caches and masks, and rotary position embedding.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::{
    SWAP_HEADS, attention_scores, repeat_for_heads, scale_query, soft_cap,
};
use tenfold_ir::{DType, Op, ReduceOp};

use crate::error::refuse;
use crate::read::call::{Call, Outcome, Stop};

pub const HIDDEN: f64 = f64::NEG_INFINITY;

/// How far before and after its own position a query may look.
#[derive(Clone, Copy)]
struct Reach {
    before: Option<i64>,
    after: Option<i64>,
}

/// What is added to the scores: the given mask, the reach, and the padding past each sample's length.
fn bias<'b>(
    [query, key]: [Expr<'b>; 2],
    [mask, past, lengths]: [Option<Expr<'b>>; 3],
    reach: Reach,
) -> Option<Expr<'b>> {
    let mut bias = mask.map(|mask| {
        let mask = if mask.dtype() == DType::Bool {
            query.number(HIDDEN).unless(mask, 0.0)
        } else {
            mask
        };
        let pads = [mask.integer(0), key.size(2) - mask.size(-1)];
        let padded = mask.pad_axes(&[-1], &pads, Some(mask.number(HIDDEN)));
        padded.cast(query.dtype())
    });
    let mut hide = |is_hidden| {
        bias = Some(
            bias.unwrap_or_else(|| query.number(0.0))
                .unless(is_hidden, HIDDEN),
        )
    };
    let lengths = lengths.map(|lengths| lengths.reshape(&[-1, 1, 1, 1]));
    if reach.before.is_some() || reach.after.is_some() {
        let offset = past
            .map(|past| past.size(2))
            .or(lengths.map(|lengths| lengths - query.size(2)));
        let positions = query.size(2).iota().unsqueeze([1]);
        let ahead = key.size(2).iota() - offset.map_or(positions, |offset| positions + offset);
        if let Some(limit) = reach.before {
            hide(ahead.less(-limit));
        }
        if let Some(limit) = reach.after {
            hide(ahead.greater(limit));
        }
    }
    if let Some(lengths) = lengths {
        hide(key.size(2).iota().greater_equal(lengths));
    }
    bias
}

pub fn attention(call: &mut Call<'_, '_>) -> Outcome {
    let given = &mut call.attributes;
    let scale = given.optional::<f32>("scale")?;
    let cap = f64::from(given.or("softcap", 0f32)?);
    let heads = given
        .optional::<i64>("q_num_heads")?
        .zip(given.optional::<i64>("kv_num_heads")?);
    let stage = given.or("qk_matmul_output_mode", 0usize)?;
    let precision = given.dtype("softmax_precision")?;
    let before = given.or("left_window_size", -1i64)?;
    let after = given.or("right_window_size", -1i64)?;
    if stage > 3 || before < -1 || after < -1 {
        refuse!("its output mode or one of its window sizes is out of range");
    }
    let after = if given.or("is_causal", false)? {
        0
    } else {
        after
    };
    let reach = Reach {
        before: (before >= 0).then_some(before),
        after: (after >= 0).then_some(after),
    };
    let packed_heads = match (call.ty(0).rank(), heads) {
        (Some(3), None) => refuse!("inputs of rank 3 need \"q_num_heads\" and \"kv_num_heads\""),
        (None, Some(_)) => return Err(Stop::Untyped),
        (rank, heads) => heads.filter(|_| rank == Some(3)),
    };
    let is_plain = cap <= 0.0
        && call.output_count() < 4
        && precision.is_none_or(|dtype| Some(dtype) == call.ty(0).dtype());

    call.composite(4, |[mut query, mut key, mut value], rest| {
        if let Some((heads, groups)) = packed_heads {
            [query, key, value] = [(query, heads), (key, groups), (value, groups)]
                .map(|(x, heads)| x.reshape(&[0, 0, heads, -1]).transpose(SWAP_HEADS));
        }
        let [key, value] = [(rest[1], key), (rest[2], value)]
            .map(|(past, new)| past.map_or(new, |past| past.concat(2, &[new])));
        let (query, scale) = scale_query(query, scale);
        let bias = bias([query, key], [rest[0], rest[1], rest[3]], reach);
        // A query that may look at no key gives zeros.
        let is_blind = bias.map(|bias| bias.reduce_keepdims(ReduceOp::Max, &[-1]).equal(HIDDEN));
        let guarded = |rows| is_blind.map_or(rows, |is_blind| Expr::unless(rows, is_blind, 0.0));

        let (y, shown) = if is_plain {
            let operands = [Some(key), Some(value.cast(query.dtype())), bias];
            (
                guarded(query.apply_optional(
                    Op::Attention {
                        scale,
                        zero_nans: false,
                    },
                    &operands,
                )),
                None,
            )
        } else {
            let [keys, values] = [key, value].map(|x| repeat_for_heads(x, query).widened());
            let scores = attention_scores(query.widened(), keys) * f64::from(scale);
            let capped = soft_cap(scores, cap);
            let biased = bias.map_or(capped, |bias| capped + bias.widened());
            let softmax = biased.cast(precision.unwrap_or(biased.dtype())).softmax(-1);
            let weights = guarded(softmax.cast(values.dtype()));
            let shown = [scores, capped, biased, weights][stage];
            (
                weights.matmul(values).cast(query.dtype()),
                Some(shown.cast(query.dtype())),
            )
        };
        let y = if packed_heads.is_some() {
            y.transpose(SWAP_HEADS).reshape(&[0, 0, -1])
        } else {
            y
        };
        [y, key, value].into_iter().chain(shown).collect()
    })
}

/// Turns each pair of elements of the last of four axes: neighbours, or one of each half.
pub fn rotate<'b>(
    turning: Expr<'b>,
    cos: Expr<'b>,
    sin: Expr<'b>,
    is_interleaved: bool,
) -> Expr<'b> {
    let halves = match is_interleaved {
        true => vec![
            turning.strided_slice(3, 0, i64::MAX, 2),
            turning.strided_slice(3, 1, i64::MAX, 2),
        ],
        false => turning.split(3, None, 2),
    };
    let real = halves[0] * cos - halves[1] * sin;
    let imaginary = halves[0] * sin + halves[1] * cos;
    match is_interleaved {
        true => real
            .builder()
            .stack(4, &[real, imaginary])
            .reshape_like(turning),
        false => real.concat(3, &[imaginary]),
    }
}

pub fn rotary_embedding(call: &mut Call<'_, '_>) -> Outcome {
    let given = &mut call.attributes;
    let is_interleaved = given.or("interleaved", false)?;
    let heads = given.or("num_heads", 0i64)?;
    let rotated = given.or("rotary_embedding_dim", 0usize)? as i64;
    let is_packed = call.ty(0).rank().ok_or(Stop::Untyped)? == 3;
    if is_packed && heads <= 0 {
        refuse!("an input of rank 3 needs \"num_heads\"");
    }
    call.composite(1, |[input, cos, sin], positions| {
        let x = if is_packed {
            input.reshape(&[0, 0, heads, -1])
        } else {
            input
        };
        let [cos, sin] = [cos, sin].map(|table| {
            positions[0]
                .map_or(table, |ids| table.gather(0, ids))
                .unsqueeze([if is_packed { 2 } else { 1 }])
        });
        let turning = if rotated > 0 {
            x.slice(3, 0, rotated)
        } else {
            x
        };
        let turned = rotate(turning, cos, sin, is_interleaved);
        let y = if rotated > 0 {
            turned.concat(3, &[x.slice(3, rotated, i64::MAX)])
        } else {
            turned
        };
        vec![if is_packed { y.reshape_like(input) } else { y }]
    })
}
