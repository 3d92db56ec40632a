//! Gates and normalizations around a decoder's mixers, and the streams of hyper-connections.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::transpose_matrices;
use tenfold_ir::{Op, ReduceOp, UnaryOp};

use crate::names::find;
use crate::read::call::{Call, Outcome};

fn rms_norm(x: Expr<'_>, epsilon: f32) -> Expr<'_> {
    x.widened().apply(Op::RmsNorm { axis: -1, epsilon }, &[])
}

pub fn add(call: &mut Call<'_, '_>) -> Outcome {
    call.only_without(3, "gate_weight")?;
    call.composite(0, |[x, y, gate], _| vec![x + y * gate])
}

/// Each run of as many elements as there are scales is normalized by itself.
pub fn norm(call: &mut Call<'_, '_>) -> Outcome {
    let epsilon = call.attributes.or("epsilon", 1e-5)?;
    let kinds = &[
        ("silu", UnaryOp::Silu),
        ("swish", UnaryOp::Silu),
        ("sigmoid", UnaryOp::Sigmoid),
    ];
    let kind = call
        .attributes
        .choice("activation", "silu", |word| find(kinds, word))?;
    call.composite(0, |[x, scale, gate], _| {
        let runs = x.reshape_to(&[x.sizes(0, -1), x.size(-1) / scale.size(0), scale.size(0)]);
        let normalized = (rms_norm(runs, epsilon) * scale.widened()).reshape_like(x);
        vec![(normalized * gate.widened().unary(kind)).cast(x.dtype())]
    })
}

pub fn scaled_silu(call: &mut Call<'_, '_>) -> Outcome {
    let alpha = call.number("alpha", 1.0)?;
    call.composite(1, |[x], scale| {
        let wide = x.widened();
        let factor = scale[0].map_or(wide.number(alpha), |scale| scale.widened().scalar());
        vec![(wide * factor).cast(x.dtype()).unary(UnaryOp::Silu)]
    })
}

pub fn engram(call: &mut Call<'_, '_>) -> Outcome {
    /// What keeps the gate's root from its steepest part.
    const LEAST_LIKENESS: f64 = 1e-6;
    let epsilon = call.attributes.or("epsilon", 1e-5)?;
    call.composite(1, |[key, query, value, key_scale, query_scale], scale| {
        let products = (rms_norm(key, epsilon) * key_scale.widened())
            * (rms_norm(query, epsilon) * query_scale.widened());
        let likeness = products.reduce_keepdims(ReduceOp::Sum, &[-1])
            * key.size(-1).cast(products.dtype()).rsqrt();
        let gate = (likeness.sign() * likeness.abs().max(LEAST_LIKENESS).sqrt()).sigmoid();
        let y = gate * value.widened().unsqueeze([2]);
        let normalized = scale[0].map(|scale| rms_norm(y, epsilon) * scale.widened());
        [y].into_iter()
            .chain(normalized)
            .map(|y| y.cast(key.dtype()))
            .collect()
    })
}

/// How an operand holds several streams.
#[derive(Clone, Copy)]
struct Streams {
    /// Their number if they share the last axis, or 0 if they have an axis of their own.
    side_by_side: i64,
}

impl Streams {
    fn of(call: &mut Call<'_, '_>) -> Outcome<Streams> {
        let side_by_side = call.attributes.or("num_branches", 0usize)? as i64;
        Ok(Streams { side_by_side })
    }

    /// `[…, streams, width]`.
    fn apart(self, x: Expr<'_>) -> Expr<'_> {
        match self.side_by_side {
            0 => x.widened(),
            count => x.widened().split_last_axis(count),
        }
    }
}

/// A gate for each stream or for each of their elements, so that it broadcasts to them.
fn stream_gates<'b>(gates: Expr<'b>, streams: Expr<'b>) -> Expr<'b> {
    let count = gates.flat().size(0) / streams.sizes(0, -1).product().max(1);
    gates
        .widened()
        .reshape_to(&[streams.sizes(0, -1), count.max(1)])
}

pub fn stream_norm(call: &mut Call<'_, '_>) -> Outcome {
    let layout = Streams::of(call)?;
    let epsilon = call.attributes.or("epsilon", 1e-5)?;
    call.composite(1, |[x], scale| {
        let y = rms_norm(layout.apart(x), epsilon);
        let scale = scale[0].map(|scale| scale.widened().reshape_to(&[x.integer(-1), y.size(-1)]));
        vec![
            scale
                .map_or(y, |scale| y * scale)
                .reshape_like(x)
                .cast(x.dtype()),
        ]
    })
}

pub fn merge_streams(call: &mut Call<'_, '_>) -> Outcome {
    let layout = Streams::of(call)?;
    let scale = call.number("reduction_scale", 1.0)?;
    call.composite(0, |[x, gates], _| {
        let streams = layout.apart(x);
        vec![
            (streams * stream_gates(gates, streams))
                .sum(-2)
                .scaled(scale)
                .cast(x.dtype()),
        ]
    })
}

pub fn feed_streams(call: &mut Call<'_, '_>) -> Outcome {
    let layout = Streams::of(call)?;
    let mixer_rank = call.input(3).map_or(Ok(0), |_| call.rank(3))?;
    call.composite(1, |[x, news, gates], mixer| {
        let streams = layout.apart(x);
        let mixed = mixer[0].map_or(streams, |mixer| {
            transpose_matrices(mixer.widened(), mixer_rank).matmul(streams)
        });
        let y = mixed + stream_gates(gates, streams) * news.widened().unsqueeze([-2]);
        vec![y.reshape_like(x).cast(x.dtype())]
    })
}
