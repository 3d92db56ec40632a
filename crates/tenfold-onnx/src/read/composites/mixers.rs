//! The newer ways in which language models mix tokens and experts.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::{attention_scores, repeat_for_heads};
use tenfold_ir::{DType, Op, ScatterOp, Type, UnaryOp, Window};

use crate::error::refuse;
use crate::names::find;
use crate::proto;
use crate::read::call::{Call, Outcome};

pub fn causal_conv(call: &mut Call<'_, '_>) -> Outcome {
    let activations = &[("none", false), ("silu", true), ("swish", true)];
    let has_silu = call
        .attributes
        .choice("activation", "none", |word| find(activations, word))?;
    let dilation = call.attributes.or("dilation", 1usize)?;
    let groups = call.size(1, 0).or_else(|_| call.size(0, 1))?;
    let conv = Op::Conv {
        window: Window {
            dilations: vec![dilation],
            ..Window::default()
        },
        groups,
    };
    call.composite(2, |[x, weights], rest| {
        let history = (weights.size(2) - 1.0) * x.integer(dilation as i64);
        let length = x.size(2);
        let all = rest[1]
            .unwrap_or_else(|| x.zeros(&[x.sizes(0, 2), history]))
            .concat(2, &[x]);
        // One more sample leaves room for a window even if there is no new one.
        let longer = all.widened().pad_or_crop(2, history + length + 1.0);
        let y = longer
            .apply_optional(conv, &[Some(weights.widened()), rest[0].map(Expr::widened)])
            .slice_between(2, x.integer(0), length);
        vec![
            if has_silu { y.unary(UnaryOp::Silu) } else { y }.cast(x.dtype()),
            all.slice_between(2, length, length + history),
        ]
    })
}

/// Each expert that is chosen multiplies all of its tokens at once.
pub fn grouped_matmul(call: &mut Call<'_, '_>) -> Outcome {
    let is_transposed = call.attributes.or("transB", false)?;
    call.composite(1, |[x, weights, choices], bias| {
        let experts = choices.to_i64().flat();
        let width = weights.size(if is_transposed { 1 } else { 2 });
        let chosen = experts.apply(
            Op::Unique {
                axis: None,
                sorted: true,
            },
            &[],
        );
        let y = chosen
            .size(0)
            .times(&[x.zeros(&[experts.size(0), width])], |turn| {
                let expert = chosen.gather(0, turn[0]);
                let slots = experts.equal(expert).apply(Op::NonZero, &[]).at(0, 0);
                let matrix = weights.gather(0, expert).widened();
                let rows =
                    x.gather(0, slots / choices.size(1))
                        .widened()
                        .matmul(if is_transposed {
                            matrix.transpose(&[1, 0])
                        } else {
                            matrix
                        });
                let rows = rows
                    .plus(bias[0].map(|bias| bias.gather(0, expert).widened()))
                    .cast(x.dtype());
                vec![
                    turn[1],
                    turn[2].scatter_nd(ScatterOp::Replace, slots.unsqueeze([1]), rows),
                ]
            });
        vec![y[0].reshape_to(&[choices.shape(), width])]
    })
}

pub fn linear_attention(call: &mut Call<'_, '_>) -> Outcome {
    let rules = &[
        ("linear", [false; 2]),
        ("gated", [true, false]),
        ("delta", [false, true]),
        ("gated_delta", [true; 2]),
    ];
    let needed = call
        .attributes
        .choice("update_rule", "gated_delta", |word| find(rules, word))?;
    let query_heads = call.count("q_num_heads")?;
    let key_heads = call.count("kv_num_heads")?;
    let value_heads = call.attributes.or("v_num_heads", 0usize)? as i64;
    let scale = call.number("scale", 0.0)?;
    // A hint for the implementation.
    call.attributes.optional::<i64>("chunk_size")?;
    let heads = if value_heads == 0 {
        key_heads
    } else {
        value_heads
    };
    if query_heads % key_heads != 0
        || heads % key_heads != 0
        || (value_heads > 0 && query_heads != key_heads)
    {
        refuse!("its numbers of heads do not suit each other");
    }
    if needed != [4, 5].map(|index| call.input(index).is_some()) {
        refuse!("its update rule does not suit which of decay and beta it is given");
    }
    let shows_states = call.output_count() > 2;
    call.composite(3, |[query, key, value], rest| {
        // Each is `[time, batch, heads, rows, columns]`.
        let in_time = |x, heads| {
            Expr::cast(x, DType::F32)
                .transpose(&[1, 0, 2])
                .split_last_axis(heads)
        };
        let shared = |x| {
            if heads == key_heads {
                x
            } else {
                Expr::gather(x, 2, x.integer(heads).iota() / x.integer(heads / key_heads))
            }
        };
        let q = shared(in_time(query, key_heads)).split_last_axis(query_heads / key_heads);
        let [k, v] =
            [shared(in_time(key, key_heads)), in_time(value, heads)].map(|x| x.unsqueeze([3]));
        let decay = rest[1].map(|decay| in_time(decay, heads).exp().unsqueeze([4]));
        let beta = rest[2].map(|beta| in_time(beta, 1).transpose(&[0, 1, 3, 2]).unsqueeze([4]));
        let sizes = [v.sizes(1, 3), k.size(4), v.size(4)];
        let first = rest[0].map_or_else(|| v.zeros(&sizes), |past| past.cast(DType::F32));
        let scanned: Vec<_> = [q, k, v].into_iter().chain(decay).chain(beta).collect();
        let results = q.builder().scan(&[first], &scanned, |step| {
            let q = step[1];
            let k = step[2];
            let v = step[3];
            let kept = if decay.is_some() {
                step[0] * step[4]
            } else {
                step[0]
            };
            let news = if beta.is_some() {
                (v - k.matmul(kept)) * step[step.len() - 1]
            } else {
                v
            };
            let state = kept + k.transpose(&[0, 1, 3, 2]) * news;
            [state, q.matmul(state)]
                .into_iter()
                .chain(shows_states.then_some(state))
                .collect()
        });
        let scale = if scale == 0.0 {
            k.size(4).cast(DType::F32).rsqrt()
        } else {
            k.number(scale)
        };
        let y = results[1]
            .reshape_to(&[v.sizes(0, 2), q.size(2) * q.size(3) * v.size(4)])
            .transpose(&[1, 0, 2])
            * scale;
        let states = results.get(2).map(|all| {
            all.reshape_to(&[&[v.size(0)], &sizes[..]].concat())
                .transpose(&[1, 0, 2, 3, 4])
        });
        let states = [results[0]]
            .into_iter()
            .chain(states)
            .map(|state| state.cast(rest[0].unwrap_or(query).dtype()));
        [y.cast(query.dtype())].into_iter().chain(states).collect()
    })
}

pub fn flex_attention(call: &mut Call<'_, '_>) -> Outcome {
    let usual = if call.dtype(0)? == DType::F64 {
        DType::F64
    } else {
        DType::F32
    };
    let precision = call.attributes.dtype("softmax_precision")?.unwrap_or(usual);
    let scale = call.attributes.optional::<f32>("scale")?;
    call.dtype(1).and(call.dtype(2))?;
    let mut modifier = |name| match call.attributes.optional::<&proto::Graph>(name)? {
        Some(source) if source.inputs.len() != 1 || source.outputs.len() != 1 => {
            refuse!("{name:?} must take and give one tensor")
        }
        source => source
            .map(|source| call.reader.read_body(source, &[Type::unranked(precision)]))
            .transpose(),
    };
    let of_scores = modifier("score_mod")?;
    let of_weights = modifier("prob_mod")?;
    call.composite(0, |[query, key, value], _| {
        let modified =
            |x, block: Option<_>| block.map_or(x, |block| query.builder().inline(block, &[x])[0]);
        let [keys, values] = [key, value].map(|x| repeat_for_heads(x, query).cast(precision));
        let scale = scale.map_or_else(
            || query.size(3).cast(precision).rsqrt(),
            |scale| keys.number(scale.into()),
        );
        let scores = attention_scores(query.cast(precision), keys) * scale;
        vec![
            modified(modified(scores, of_scores).softmax(-1), of_weights)
                .matmul(values)
                .cast(query.dtype()),
        ]
    })
}
