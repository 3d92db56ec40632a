//! Attention and position embedding as decoders have them.

use tenfold_ir::Op;
use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::{
    attention_scores, merge_heads, repeat_for_heads, scale_query, soft_cap, split_heads,
};

use super::attention::stated_scale;
use crate::read::call::{Call, Outcome, only_if};
use crate::read::composites::attention::{HIDDEN, rotate};

/// Turns as much of each head of `[batch, heads, tokens, depth]` as the tables cover, by `[batch, tokens]` positions.
fn embedded<'b>(
    x: Expr<'b>,
    positions: Expr<'b>,
    tables: [Expr<'b>; 2],
    is_interleaved: bool,
) -> Expr<'b> {
    let [cos, sin] = tables.map(|table| table.gather(0, positions).unsqueeze([1]));
    if x.known_size(3)
        .is_some_and(|depth| Some(depth / 2) == tables[0].known_size(1))
    {
        return rotate(x, cos, sin, is_interleaved);
    }
    let width = tables[0].size(1) * 2.0;
    rotate(
        x.slice_between(3, x.integer(0), width),
        cos,
        sin,
        is_interleaved,
    )
    .concat(3, &[x.slice_between(3, width, x.size(3))])
}

pub fn rotary_embedding(call: &mut Call<'_, '_>) -> Outcome {
    let given = &mut call.attributes;
    let is_interleaved = given.or("interleaved", false)?;
    let heads = given.or("num_heads", 0i64)?;
    let width = given.or("rotary_embedding_dim", 0usize)?;
    only_if(given.or("scale", 1f32)? == 1.0 && !given.or("is_packed_batching", false)?)?;
    only_if(width == 0 || call.size(2, 1).map_or(true, |half| 2 * half == width))?;
    let is_packed = call.rank(0)? == 3;
    let is_offset = call.rank(1)? < 2;
    call.composite(0, |[input, positions, cos, sin], _| {
        let x = match (is_packed, heads) {
            (false, _) => input,
            (true, 1..) => split_heads(input, heads),
            (true, _) => {
                let depth = cos.size(1) * 2.0;
                input
                    .reshape_to(&[input.sizes(0, 2), input.size(2) / depth, depth])
                    .transpose(&[0, 2, 1, 3])
            }
        };
        let positions = if is_offset {
            positions.reshape(&[1, 1]) + x.size(2).iota()
        } else {
            positions
        };
        let y = embedded(x, positions, [cos, sin], is_interleaved);
        vec![if is_packed { merge_heads(y) } else { y }]
    })
}

/// A cache of `capacity` rows: the first `[batch, 1]` `kept` rows of the past, the new rows, and zeros.
fn appended<'b>(
    past: Option<Expr<'b>>,
    new: Expr<'b>,
    kept: Expr<'b>,
    capacity: Expr<'b>,
) -> Expr<'b> {
    let blank = new.zeros(&[new.sizes(0, 2), new.integer(1), new.size(3)]);
    let all = past.map_or_else(
        || new.concat(2, &[blank]),
        |past| past.concat(2, &[new, blank]),
    );
    let rows = capacity.iota();
    let last = all.size(2) - 1.0;
    let heads = new.size(0) * new.size(1);
    let sources = (rows - kept + (last - new.size(2)))
        .min(last)
        .unless(rows.less(kept), rows);
    let starts = (heads.iota() * all.size(2)).reshape_to(&[new.sizes(0, 2), new.integer(1)]);
    all.reshape_to(&[heads * all.size(2), new.size(3)])
        .gather(0, starts + sources.unsqueeze([1]))
}

/// Attention whose scores are capped, or whose softmax has a sink: one more score in each row, without a value.
fn spelled_out<'b>(
    [query, keys, values, bias]: [Expr<'b>; 4],
    scale: f32,
    cap: f64,
    sink: Option<Expr<'b>>,
) -> Expr<'b> {
    let [keys, values] = [keys, values].map(|x| repeat_for_heads(x, query).widened());
    let scores = attention_scores(query.widened(), keys) * f64::from(scale);
    let scores = soft_cap(scores, cap) + bias.widened();
    let weights = sink.map_or_else(
        || scores.softmax(-1),
        |sink| {
            let column = sink
                .widened()
                .reshape(&[-1, 1, 1])
                .expand(&[scores.sizes(0, 3), scores.integer(1)]);
            scores.concat(3, &[column]).softmax(-1).slice(3, 0, -1)
        },
    );
    weights.matmul(values).cast(query.dtype())
}

pub fn group_query(call: &mut Call<'_, '_>) -> Outcome {
    let heads = call.count("num_heads")?;
    let groups = call.count("kv_num_heads")?;
    let cap = call.number("softcap", 0.0)?;
    let scale = stated_scale(call)?;
    let given = &mut call.attributes;
    let window = given.or("local_window_size", -1i64)?;
    let is_rotary = given.or("do_rotary", false)?;
    let is_interleaved = given.or("rotary_interleaved", false)?;
    let is_smooth = given.or("smooth_softmax", 0i64)? == 1;
    let is_causal = given.or("causal", true)?;
    only_if(
        given.or("k_quant_type", "NONE")? == "NONE" && given.or("v_quant_type", "NONE")? == "NONE",
    )?;
    only_if(
        given.or("qk_output", 0i64)? == 0
            && !given.or("sliding_window_cache", false)?
            && window != 0,
    )?;
    let has = |index| call.input(index).is_some();
    only_if(
        has(1) == has(2)
            && has(3) == has(4)
            && has(5)
            && has(6)
            && (!is_rotary || (has(7) && has(8)))
            && call.output_count() <= 3,
    )?;
    call.composite(11, |[input], rest| {
        let [mut query, mut key, value] = match rest[0].zip(rest[1]) {
            Some((key, value)) => [(input, heads), (key, groups), (value, groups)]
                .map(|(x, heads)| split_heads(x, heads)),
            None => {
                let all = split_heads(input, heads + 2 * groups);
                [(0, heads), (heads, groups), (heads + groups, groups)]
                    .map(|(start, len)| all.slice(1, start, start + len))
            }
        };
        let [ends, total] = [rest[4], rest[5]].map(|count| count.unwrap_or(input).to_i64());
        let lengths = ends.reshape(&[-1, 1]) + 1.0;
        let total = total.scalar();
        let tokens = query.size(2);
        // In the first call each sample starts at 0, and a shorter one is padded at its end.
        let kept = (lengths - key.size(2)).unless(total.equal(tokens), 0.0);
        let positions = (lengths - tokens).unless(total.equal(tokens), 0.0) + tokens.iota();
        if let (true, Some(cos), Some(sin)) = (is_rotary, rest[6], rest[7]) {
            // In the first call only the first of the given positions is read, and all samples count on from it.
            let stated = rest[8].map(|stated| {
                let counted = stated.flat().at(0, 0) + tokens.iota();
                stated.unless(total.equal(tokens), counted)
            });
            [query, key] = [query, key]
                .map(|x| embedded(x, stated.unwrap_or(positions), [cos, sin], is_interleaved));
        }
        let capacity = rest[2].map_or(total, |past| past.size(2).max(total));
        let caches = [(rest[2], key), (rest[3], value)]
            .map(|(past, new)| appended(past, new, kept, capacity));
        let [keys, values] = caches.map(|cache| cache.slice_between(2, total.integer(0), total));

        let ahead = total.iota() - positions.min(lengths - 1.0).unsqueeze([1, 3]);
        let is_hidden = if is_causal {
            ahead.greater(0.0)
        } else {
            total.iota().greater_equal(lengths.unsqueeze([1, 3]))
        };
        let bias = rest[9]
            .map_or(query.number(0.0), |bias| {
                bias.slice_between(3, total.integer(0), total)
            })
            .unless(is_hidden, HIDDEN);
        // The window of a padding token slides on. Once it has left the sample's last key behind, the result is 0.
        let first = (positions - total.integer(window.saturating_sub(1))).unsqueeze([1, 3]);
        let last = (lengths - 1.0).unsqueeze([1, 3]);
        let is_before = total.iota().less(first.min(last));
        let bias = if window > 0 {
            bias.unless(is_before, HIDDEN)
        } else {
            bias
        };
        let (query, scale) = scale_query(query, scale);
        let y = match rest[10].or(is_smooth.then(|| query.number(0.0))) {
            None if cap <= 0.0 => query.apply(
                Op::Attention {
                    scale,
                    zero_nans: false,
                },
                &[keys, values, bias],
            ),
            sink => spelled_out([query, keys, values, bias], scale, cap, sink),
        };
        let y = if window > 0 {
            y.unless(first.greater(last), 0.0)
        } else {
            y
        };
        vec![merge_heads(y), caches[0], caches[1]]
    })
}
