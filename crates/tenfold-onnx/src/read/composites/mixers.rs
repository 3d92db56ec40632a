//! The newer ways in which language models mix tokens and experts.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::{attention_scores, group_of_each, repeat_for_heads};
use tenfold_ir::{DType, Op, Type, UnaryOp, Window};

use crate::error::refuse;
use crate::names::{self, find};
use crate::proto;
use crate::read::call::{Call, Outcome};

/// A depthwise convolution that looks only back, into the samples that an earlier call left.
pub struct CausalConv {
    channels: usize,
    dilation: usize,
    has_silu: bool,
}

impl CausalConv {
    pub fn of(call: &mut Call<'_, '_>) -> Outcome<CausalConv> {
        let activations = &[("none", false), ("silu", true), ("swish", true)];
        Ok(CausalConv {
            has_silu: call
                .attributes
                .choice("activation", "none", |word| find(activations, word))?,
            dilation: call.attributes.or("dilation", 1usize)?,
            channels: call.size(1, 0)?,
        })
    }

    /// How many samples a call leaves for the next.
    pub fn history<'b>(&self, weights: Expr<'b>) -> Expr<'b> {
        (weights.size(2) - 1.0) * weights.integer(self.dilation as i64)
    }

    /// The result for `[batch, channels, samples]`, and the samples with those of the past before them.
    pub fn apply<'b>(
        &self,
        x: Expr<'b>,
        weights: Expr<'b>,
        bias: Option<Expr<'b>>,
        past: Option<Expr<'b>>,
    ) -> [Expr<'b>; 2] {
        let window = Window {
            dilations: vec![self.dilation],
            ..Window::default()
        };
        let conv = Op::Conv {
            window,
            groups: self.channels,
        };
        let history = self.history(weights);
        let length = x.size(2);
        let all = past
            .unwrap_or_else(|| x.zeros(&[x.sizes(0, 2), history]))
            .concat(2, &[x]);
        // One more sample leaves room for a window even if there is no new one.
        let longer = all.widened().pad_or_crop(2, history + length + 1.0);
        let y = longer
            .apply_optional(conv, &[Some(weights.widened()), bias.map(Expr::widened)])
            .slice_between(2, x.integer(0), length);
        let y = if self.has_silu {
            y.unary(UnaryOp::Silu)
        } else {
            y
        };
        [y.cast(x.dtype()), all]
    }

    /// The result, and the samples that are left for the next call.
    pub fn step<'b>(
        &self,
        x: Expr<'b>,
        weights: Expr<'b>,
        bias: Option<Expr<'b>>,
        past: Option<Expr<'b>>,
    ) -> [Expr<'b>; 2] {
        let [y, all] = self.apply(x, weights, bias, past);
        [
            y,
            all.slice_between(2, x.size(2), x.size(2) + self.history(weights)),
        ]
    }
}

pub fn causal_conv(call: &mut Call<'_, '_>) -> Outcome {
    let conv = CausalConv::of(call)?;
    call.composite(2, |[x, weights], rest| {
        conv.step(x, weights, rest[0], rest[1]).into()
    })
}

pub fn grouped_matmul(call: &mut Call<'_, '_>) -> Outcome {
    let is_transposed = call.attributes.or("transB", false)?;
    call.composite(1, |[x, weights, choices], bias| {
        let routes = choices.to_i64().flat();
        let weights = if is_transposed {
            weights.widened()
        } else {
            weights.widened().transpose(&[0, 2, 1])
        };
        let rows = x
            .widened()
            .gather(0, routes.size(0).iota() / choices.size(1).max(1));
        let biases = bias[0].map(|bias| bias.gather(0, routes).widened());
        let y = rows
            .apply(Op::RoutedMatMul, &[weights, routes])
            .plus(biases);
        vec![y.reshape_to(&[choices.shape(), y.size(1)]).cast(x.dtype())]
    })
}

/// Attention through a state that each token decays, corrects and reads. All operands are `f32`.
pub struct Recurrence<'b> {
    /// `[batch, tokens, heads, queries, depth]`.
    pub queries: Expr<'b>,
    /// `[batch, tokens, heads, depth]`.
    pub keys: Expr<'b>,
    /// `[batch, tokens, heads, value_depth]`.
    pub values: Expr<'b>,
    /// The logarithm of what is kept, `[batch, tokens, heads, depth or 1]`.
    pub decay: Option<Expr<'b>>,
    /// How far the state is corrected toward a value, `[batch, tokens, heads or 1]`.
    pub beta: Option<Expr<'b>>,
    /// `[batch, heads, depth, value_depth]`.
    pub state: Option<Expr<'b>>,
}

/// What a [`Recurrence`] gives for each token, beside its result.
#[derive(Clone, Copy, PartialEq)]
pub enum Trail {
    Nothing,
    States,
    /// What the token's key is multiplied by and added to the state, as a matrix of one row.
    Corrections,
}

/// Checks that a node has just the two operands for the decay and the beta that its update rule needs.
pub fn check_update_rule(call: &mut Call<'_, '_>) -> Outcome<()> {
    let rules = &[
        ("linear", [false; 2]),
        ("gated", [true, false]),
        ("delta", [false, true]),
        ("gated_delta", [true; 2]),
    ];
    let needed = call
        .attributes
        .choice("update_rule", "gated_delta", |word| find(rules, word))?;
    if needed != [4, 5].map(|index| call.input(index).is_some()) {
        refuse!("its update rule does not suit which of decay and beta it is given");
    }
    Ok(())
}

/// `[batch, tokens, groups, …]` with each group repeated for those of so many heads that share it.
pub fn shared_by<'b>(x: Expr<'b>, heads: Expr<'b>) -> Expr<'b> {
    if x.known_size(2)
        .is_some_and(|own| heads.ty().integers() == Some(vec![own]))
    {
        return x;
    }
    x.gather(2, group_of_each(heads, x.size(2)))
}

impl<'b> Recurrence<'b> {
    /// The results as `[batch, tokens, heads * queries * value_depth]`, the last state, and the trail as `[batch, tokens, heads, …]`.
    /// A `scale` of 0 leaves it to the depth.
    pub fn run(&self, scale: f64, trail: Trail) -> Vec<Expr<'b>> {
        const SWAP_ROWS: &[usize] = &[0, 1, 3, 2];
        let values = self.values;
        let sizes = [
            values.size(0),
            values.size(2),
            self.keys.size(3),
            values.size(3),
        ];
        let first = self.state.unwrap_or_else(|| values.zeros(&sizes));
        // Each has a matrix for each token and head.
        let matrices = [
            self.queries,
            self.keys.unsqueeze([3]),
            values.unsqueeze([3]),
        ]
        .into_iter()
        .chain(self.decay.map(|decay| decay.exp().unsqueeze([4])))
        .chain(self.beta.map(|beta| beta.unsqueeze([3, 4])));
        let scanned: Vec<_> = matrices.map(|x| x.transpose(&[1, 0, 2, 3, 4])).collect();
        let results = values.builder().scan(&[first], &scanned, |step| {
            let [state, queries, key, value] = [0, 1, 2, 3].map(|index| step[index]);
            let kept = self.decay.map_or(state, |_| state * step[4]);
            let news = self
                .beta
                .map_or(value, |_| (value - key.matmul(kept)) * step[step.len() - 1]);
            let state = kept + key.transpose(SWAP_ROWS) * news;
            let shown = match trail {
                Trail::Nothing => None,
                Trail::States => Some(state),
                Trail::Corrections => Some(news),
            };
            [state, queries.matmul(state)]
                .into_iter()
                .chain(shown)
                .collect()
        });
        let scale = if scale == 0.0 {
            self.keys.size(3).cast(DType::F32).rsqrt()
        } else {
            values.number(scale)
        };
        let tokens = values.size(1);
        let width = values.size(2) * self.queries.size(3) * values.size(3);
        let y = results[1]
            .reshape_to(&[tokens, values.size(0), width])
            .transpose(&[1, 0, 2])
            * scale;
        let shown = results.get(2).map(|all| {
            let rows = if trail == Trail::States {
                sizes[2]
            } else {
                all.integer(1)
            };
            all.reshape_to(&[tokens, sizes[0], sizes[1], rows, sizes[3]])
                .transpose(&[1, 0, 2, 3, 4])
        });
        [y, results[0]].into_iter().chain(shown).collect()
    }
}

/// The standard's and ONNX Runtime's. In the latter the key may have fewer heads than are stated, and the query too.
pub fn linear_attention(call: &mut Call<'_, '_>) -> Outcome {
    check_update_rule(call)?;
    let query_heads = call.count("q_num_heads")?;
    let key_heads = call.count("kv_num_heads")?;
    let scale = call.number("scale", 0.0)?;
    // A hint for the implementation.
    call.attributes.optional::<i64>("chunk_size")?;
    let heads = if call.node.domain == names::MICROSOFT {
        call.only_default("state_window", 0i64)?;
        key_heads
    } else {
        match call.attributes.or("v_num_heads", 0usize)? as i64 {
            0 if query_heads % key_heads == 0 => key_heads,
            heads @ 1.. if heads % key_heads == 0 && query_heads == key_heads => heads,
            _ => refuse!("its numbers of heads do not suit each other"),
        }
    };
    if query_heads.max(heads) % query_heads.min(heads) != 0 {
        refuse!("its numbers of heads do not suit each other");
    }
    let trail = if call.gives(2) {
        Trail::States
    } else {
        Trail::Nothing
    };
    call.composite(3, |[query, key, value], rest| {
        let wide = |x| Expr::cast(x, DType::F32);
        let queries = wide(query).split_last_axis(query_heads);
        let depth = queries.size(3);
        let keys = wide(key).reshape_to(&[key.sizes(0, 2), key.size(2) / depth, depth]);
        let per_head = (query_heads / heads).max(1);
        let queries = shared_by(queries, query.integer(heads * per_head));
        let recurrence = Recurrence {
            queries: queries.reshape_to(&[
                query.sizes(0, 2),
                query.list(&[heads, per_head]),
                depth,
            ]),
            keys: shared_by(keys, query.integer(heads)),
            values: wide(value).split_last_axis(heads),
            state: rest[0].map(wide),
            decay: rest[1].map(|decay| wide(decay).split_last_axis(heads)),
            beta: rest[2].map(wide),
        };
        let results = recurrence.run(scale, trail);
        let states = results[1..]
            .iter()
            .map(|state| state.cast(rest[0].unwrap_or(query).dtype()));
        [results[0].cast(query.dtype())]
            .into_iter()
            .chain(states)
            .collect()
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
