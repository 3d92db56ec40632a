//! The layers of linear-attention and state-space models, which carry a state in place of a cache.

use tenfold_ir::expr::Expr;
use tenfold_ir::{Op, ReduceOp, UnaryOp};

use crate::error::refuse;
use crate::names::find;
use crate::read::call::{Call, Outcome, only_if};
use crate::read::composites::mixers::{
    CausalConv, Recurrence, Trail, check_update_rule, shared_by,
};

/// Between `[batch, samples, channels]` and `[batch, channels, samples]`, either way.
const SWAP_CHANNELS: &[usize] = &[0, 2, 1];

/// Sequences of several lengths, one after the other along a first axis.
#[derive(Clone, Copy)]
struct Ragged<'b> {
    /// `[batch, 1]`.
    lengths: Expr<'b>,
    /// `[batch, longest]`: where each token lies.
    places: Expr<'b>,
    is_padding: Expr<'b>,
}

impl<'b> Ragged<'b> {
    /// `bounds` has the start of each sequence, and the end of the last.
    fn new(bounds: Expr<'b>) -> Self {
        let bounds = bounds.to_i64().unsqueeze([1]);
        let starts = bounds.slice(0, 0, -1);
        let lengths = bounds.slice(0, 1, i64::MAX) - starts;
        let steps = lengths.reduce(ReduceOp::Max, &[]).iota();
        let is_padding = steps.greater_equal(lengths);
        Ragged {
            lengths,
            places: (starts + steps).unless(is_padding, 0),
            is_padding,
        }
    }

    /// `[batch, longest, …]` from `[tokens, …]` of this rank, with zeros after each sequence.
    fn padded(self, x: Expr<'b>, rank: i64) -> Expr<'b> {
        x.gather(0, self.places)
            .unless(self.is_padding.unsqueeze(2..=rank), 0.0)
    }

    /// `[tokens, width]` from `[batch, longest, width]`.
    fn packed(self, x: Expr<'b>) -> Expr<'b> {
        x.flatten(2)
            .gather(0, self.is_padding.logical_not().flat().true_indices())
    }
}

/// How many tokens of each sample an operator keeps the effect of, so that speculative decoding can take them back.
/// `counts` is the operand that says how many of those are wanted.
fn capture_capacity(call: &mut Call<'_, '_>, counts: usize) -> Outcome<i64> {
    let capacity = call.attributes.or("state_update_capacity", 0usize)? as i64;
    if capacity > 0 {
        call.expect_together(&[0, counts])?;
    }
    Ok(capacity)
}

/// `[batch, capacity, width]`: the first of each sample's `[batch, tokens, width]`, and zeros after its count.
fn captured<'b>(x: Expr<'b>, capacity: i64, counts: Option<Expr<'b>>) -> Expr<'b> {
    let first = x.pad_or_crop(1, capacity);
    counts.map_or(first, |counts| {
        let is_wanted = x
            .integer(capacity)
            .iota()
            .less(counts.to_i64().unsqueeze([1]));
        first.only_where(is_wanted.unsqueeze([2]), 0.0)
    })
}

pub fn causal_conv(call: &mut Call<'_, '_>) -> Outcome {
    let conv = CausalConv::of(call)?;
    call.only_default("ndim", 1i64)?;
    call.only_default("state_channels_last", -1i64)?;
    for name in [
        "state_window",
        "state_length",
        "state_update_capacity",
        "input_channels",
        "input_channel_offset",
    ] {
        call.only_default(name, 0i64)?;
    }
    let has_channels_last = call.attributes.or("channels_last", false)?;
    call.composite(2, |[x, weights], rest| {
        if !has_channels_last {
            return conv.step(x, weights, rest[0], rest[1]).into();
        }
        // Several last axes may make up the channels.
        let channels_first =
            |x| Expr::reshape_to(x, &[x.sizes(0, 2), weights.size(0)]).transpose(SWAP_CHANNELS);
        let results = conv.step(
            channels_first(x),
            weights,
            rest[0],
            rest[1].map(channels_first),
        );
        let like_input = |y| {
            Expr::transpose(y, SWAP_CHANNELS).reshape_to(&[y.size(0), y.size(2), x.sizes(2, None)])
        };
        results.map(like_input).into()
    })
}

/// `VarlenCausalConvWithState`.
pub fn ragged_causal_conv(call: &mut Call<'_, '_>) -> Outcome {
    let conv = CausalConv::of(call)?;
    let capacity = capture_capacity(call, 5)?;
    call.only_default("delta_offset", 0i64)?;
    call.only_default("group_size", 1i64)?;
    call.composite(3, |[x, weights, bounds], rest| {
        let ragged = Ragged::new(bounds);
        let samples = ragged.padded(x, 2).transpose(SWAP_CHANNELS);
        let [y, all] = conv.apply(samples, weights, rest[0], rest[1]);
        let last = (ragged.lengths + conv.history(weights).iota()).unsqueeze([1]);
        let last = last.expand(&[all.sizes(0, 2), x.integer(1)]);
        vec![
            ragged.packed(y.transpose(SWAP_CHANNELS)).reshape_like(x),
            all.apply(Op::GatherElements { axis: 2 }, &[last]),
            captured(samples.transpose(SWAP_CHANNELS), capacity, rest[2]),
        ]
    })
}

/// `LinearAttentionGate`: the decay and the beta of a linear attention.
pub fn gates(call: &mut Call<'_, '_>) -> Outcome {
    call.composite(1, |[x, bias, scale], rates| {
        let decay = (x.widened() + bias).unary(UnaryOp::Softplus) * scale;
        let beta = rates[0].map(Expr::sigmoid);
        [decay.cast(x.dtype())].into_iter().chain(beta).collect()
    })
}

/// What makes the logarithm of a `GatedDeltaNet`'s decay of its operand.
#[derive(Clone, Copy, PartialEq)]
enum DecayGate {
    None,
    Softplus,
    Sigmoid,
}

struct DeltaNet {
    gate: DecayGate,
    /// What a sigmoid gate is multiplied by.
    least_decay: f64,
    has_beta_gate: bool,
    normalizes: bool,
    /// Whether the operands start with `[batch, tokens]`, and not with the tokens of all samples.
    has_batch_axis: bool,
    /// Whether the decay has an entry for each element of a key.
    has_wide_decay: bool,
}

const BOUNDS: usize = 3;
const DECAY: usize = 4;
const BETA: usize = 5;
const STATE: usize = 6;
const LOG_RATES: usize = 7;
const DECAY_BIAS: usize = 8;
const CAPTURE_COUNTS: usize = 9;
const IS_CAPTURING: usize = 10;

impl DeltaNet {
    fn of(call: &mut Call<'_, '_>) -> Outcome<DeltaNet> {
        let gates = &[
            ("none", DecayGate::None),
            ("softplus", DecayGate::Softplus),
            ("qwen", DecayGate::Softplus),
            ("sigmoid", DecayGate::Sigmoid),
            ("kda", DecayGate::Sigmoid),
        ];
        let gate = call
            .attributes
            .choice("gate_activation", "none", |word| find(gates, word))?;
        if gate != DecayGate::None {
            call.expect_together(&[DECAY, LOG_RATES, DECAY_BIAS])?;
        }
        call.expect_together(&[1, 2])?;
        let is_packed = call.input(1).is_none();
        let token_axes = call.rank(0)?.saturating_sub(if is_packed { 1 } else { 2 });
        only_if(matches!(token_axes, 1 | 2), "with a query of that rank")?;
        let tells_batch = token_axes == 2 || call.input(BOUNDS).is_some();
        if call.input(STATE).is_none() && (is_packed || !tells_batch) {
            refuse!("input {STATE}, the state, is missing");
        }
        let beta_gates = &[("none", false), ("sigmoid", true)];
        Ok(DeltaNet {
            gate,
            least_decay: call.number("gate_lower_bound", -5.0)?,
            has_beta_gate: call
                .attributes
                .choice("beta_activation", "none", |word| find(beta_gates, word))?,
            normalizes: call.attributes.or("qk_l2_norm", false)?,
            has_batch_axis: token_axes == 2,
            has_wide_decay: call.input(DECAY).is_some() && call.rank(DECAY)? > token_axes + 1,
        })
    }

    /// The logarithm of the decay, as `[…, heads, depth or 1]`.
    fn decay<'b>(&self, all: &[Option<Expr<'b>>]) -> Option<Expr<'b>> {
        let given = all[DECAY]?.widened();
        let given = if self.has_wide_decay {
            given
        } else {
            given.unsqueeze([-1])
        };
        let (Some(log_rates), Some(bias)) = (all[LOG_RATES], all[DECAY_BIAS]) else {
            return Some(given);
        };
        let rates = log_rates.exp().unsqueeze([1]);
        let biased = || given + bias.reshape_to(&[log_rates.size(0), bias.integer(-1)]);
        Some(match self.gate {
            DecayGate::None => given,
            DecayGate::Softplus => biased().unary(UnaryOp::Softplus) * rates.negated(),
            DecayGate::Sigmoid => (biased() * rates).sigmoid() * self.least_decay,
        })
    }

    fn normalized<'b>(&self, x: Expr<'b>) -> Expr<'b> {
        const EPSILON: f64 = 1e-12;
        if !self.normalizes {
            return x;
        }
        x * ((x * x).reduce_keepdims(ReduceOp::Sum, &[-1]) + EPSILON).rsqrt()
    }
}

/// The query, the key and the value that lie side by side, in heads. The state tells their sizes.
fn unpacked<'b>(x: Expr<'b>, state: Expr<'b>) -> [Expr<'b>; 3] {
    let value_width = state.size(1) * state.size(2);
    let key_width = (x.size(-1) - value_width) / 2;
    let widths = x.builder().stack(0, &[key_width, key_width, value_width]);
    let parts = x.split(-1, Some(widths), 3);
    [(0, 3), (1, 3), (2, 2)].map(|(index, axis)| {
        let depth = state.size(axis);
        parts[index].reshape_to(&[x.sizes(0, -1), parts[index].size(-1) / depth, depth])
    })
}

/// `GatedDeltaNet`: a linear attention with its gates built in. Its state has the axes of each matrix swapped.
pub fn gated_delta_net(call: &mut Call<'_, '_>) -> Outcome {
    const SWAP_ROWS: &[usize] = &[0, 1, 3, 2];
    check_update_rule(call)?;
    let capacity = capture_capacity(call, CAPTURE_COUNTS)?;
    // A hint for the implementation.
    call.attributes.optional::<i64>("chunk_size")?;
    let scale = call.number("scale", 0.0)?;
    let net = DeltaNet::of(call)?;
    call.composite_requiring([0], 11, |[input], all| {
        let [query, key, value] = match (all[1], all[2], all[STATE]) {
            (Some(key), Some(value), _) => [input, key, value],
            (.., state) => unpacked(input, state.expect("it is given")),
        };
        let ragged = all[BOUNDS].map(Ragged::new);
        // Zeros for the key and for the decay's logarithm leave the state as it is.
        let batched = |x, rank| match (ragged, all[STATE]) {
            _ if net.has_batch_axis => x,
            (Some(ragged), _) => ragged.padded(x, rank),
            (None, state) => {
                let batch = state.expect("it is given").size(0);
                Expr::reshape_to(x, &[batch, x.size(0) / batch, x.sizes(1, None)])
            }
        };
        let [queries, keys] = [query, key].map(|x| batched(net.normalized(x.widened()), 3));
        let heads = value.size(-2);
        let beta = all[BETA].map(|beta| match net.has_beta_gate {
            true => beta.widened().sigmoid(),
            false => beta.widened(),
        });
        let recurrence = Recurrence {
            queries: shared_by(queries, heads).unsqueeze([3]),
            keys: shared_by(keys, heads),
            values: batched(value.widened(), 3),
            decay: net.decay(all).map(|decay| batched(decay, 3)),
            beta: beta.map(|beta| batched(beta, 2)),
            state: all[STATE].map(|state| state.transpose(SWAP_ROWS)),
        };
        let trail = if capacity > 0 {
            Trail::Corrections
        } else {
            Trail::Nothing
        };
        let results = recurrence.run(scale, trail);
        let y = ragged.map_or(results[0], |ragged| ragged.packed(results[0]));
        let updates = match results.get(2) {
            None => keys.zeros(&[keys.size(0), keys.integer(0)]),
            Some(&corrections) => {
                let kept = recurrence.decay.map_or_else(
                    || keys.number(1.0).expand(corrections.sizes(0, 3)),
                    Expr::exp,
                );
                let parts = [kept, keys, corrections].map(|part| {
                    let rows = part.reshape_to(&[part.sizes(0, 2), part.sizes(2, None).product()]);
                    captured(rows, capacity, all[CAPTURE_COUNTS]).merge_last_axes()
                });
                let updates = input.builder().concat(1, &parts);
                all[IS_CAPTURING].map_or(updates, |flag| updates.unless(flag.equal(0), 0.0))
            }
        };
        vec![
            y.reshape_like(value).cast(input.dtype()),
            results[1].transpose(SWAP_ROWS),
            updates,
        ]
    })
}
