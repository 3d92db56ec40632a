//! Attention as encoders and encoder-decoders have it.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::{attention_scores, merge_heads, scale_query, split_heads};
use tenfold_ir::{DType, Op};

use crate::read::call::{Call, Outcome, only_if};
use crate::read::composites::attention::HIDDEN;

/// The factor of the scores. A scale of 0 leaves it to the depth.
pub fn stated_scale(call: &mut Call<'_, '_>) -> Outcome<Option<f32>> {
    let scale = call.attributes.optional("scale")?;
    Ok(scale.filter(|&scale| scale != 0.0))
}

struct Settings {
    heads: i64,
    scale: Option<f32>,
    is_causal: bool,
    /// What is added to the score of a key that the mask hides.
    penalty: f64,
    /// Whether the scores are an output.
    shows_scores: bool,
}

impl Settings {
    /// `mask` is the index of that operand.
    fn of(call: &mut Call<'_, '_>, mask: usize) -> Outcome<Settings> {
        if call.input(mask).is_some() {
            let rank = call.rank(mask)?;
            only_if(
                (1..=3).contains(&rank),
                format_args!("with a mask of rank {rank}"),
            )?;
        }
        Ok(Settings {
            heads: call.count("num_heads")?,
            scale: stated_scale(call)?,
            is_causal: call.attributes.or("unidirectional", false)?,
            penalty: call.number("mask_filter_value", -10000.0)?,
            shows_scores: call.gives(3),
        })
    }

    /// Those of an operator that projects its input itself.
    fn of_projecting(call: &mut Call<'_, '_>, mask: usize) -> Outcome<Settings> {
        call.only_default("do_rotary", 0i64)?;
        call.only_default("past_present_share_buffer", 0i64)?;
        Settings::of(call, mask)
    }

    /// Attention among three projections of one input. The past and the present each hold keys, then values.
    fn attend_to_itself<'b>(
        &self,
        parts: &[Expr<'b>],
        [mask, past, bias]: [Option<Expr<'b>>; 3],
        has_present: bool,
    ) -> Vec<Expr<'b>> {
        let past = [0, 1].map(|half| past.map(|past| past.at(0, half)));
        let results = self.attend(
            [0, 1, 2].map(|part| split_heads(parts[part], self.heads)),
            past,
            mask,
            bias,
        );
        let present = has_present.then(|| results[0].builder().stack(0, &results[1..3]));
        [results[0]].into_iter().chain(present).collect()
    }

    /// The result, then the keys and values with their past, and perhaps the scores.
    fn attend<'b>(
        &self,
        [query, key, value]: [Expr<'b>; 3],
        past: [Option<Expr<'b>>; 2],
        mask: Option<Expr<'b>>,
        bias: Option<Expr<'b>>,
    ) -> Vec<Expr<'b>> {
        let [keys, values] = [(past[0], key), (past[1], value)]
            .map(|(past, new)| past.map_or(new, |past| past.concat(2, &[new])));
        // In `f16` a large penalty is infinite, and any rounds away the bias that is added to it.
        let dtype = query.dtype();
        let widens = mask.is_some()
            && dtype == DType::F16
            && (bias.is_some() || self.penalty.abs() > tenfold_tensor::f16::MAX.into());
        let wide = |x: Expr<'b>| if widens { x.widened() } else { x };
        let query = wide(query);
        let bias = bias.map(wide);
        let zero = query.number(0.0);
        let positions = keys.size(2).iota();
        let mut bias = mask
            .map(|mask| {
                zero.unless(is_masked(mask, query.size(0), positions), self.penalty)
                    .plus(bias)
            })
            .or(bias);
        if self.is_causal {
            let queries = query.size(2).iota().unsqueeze([1]);
            let is_later = positions.greater(queries + (keys.size(2) - key.size(2)));
            // The last query sees every key, also where there are more new keys than queries.
            let is_later = is_later.and(queries.less(query.size(2) - 1.0));
            bias = Some(bias.unwrap_or(zero).unless(is_later, HIDDEN));
        }
        let (query, scale) = scale_query(query, self.scale);
        let y = query.node(
            Op::Attention {
                scale,
                zero_nans: false,
            },
            &[Some(wide(keys)), Some(wide(values)), bias],
            1,
        );
        let mut results = vec![merge_heads(y[0].cast(dtype)), keys, values];
        if self.shows_scores {
            let scores = (attention_scores(query, wide(keys)) * f64::from(scale)).plus(bias);
            // A later key shows the least finite score.
            results.push(scores.max(f64::from(f32::MIN)).cast(dtype));
        }
        results
    }
}

/// A mask has a flag for each key, or for each query and key, or it lists where each sample ends and perhaps starts.
fn is_masked<'b>(mask: Expr<'b>, batch: Expr<'b>, positions: Expr<'b>) -> Expr<'b> {
    match mask.ty().rank() {
        Some(1) => {
            let bounds = mask
                .to_i64()
                .concat(0, &[batch.zeros(&[batch * 2.0 - mask.size(0)])])
                .reshape(&[2, -1, 1, 1, 1]);
            positions
                .greater_equal(bounds.at(0, 0))
                .or(positions.less(bounds.at(0, 1)))
        }
        Some(2) => mask.less_equal(0.0).unsqueeze([1, 2]),
        _ => mask.less_equal(0.0).unsqueeze([1]),
    }
}

/// `Attention`, which also projects its input to queries, keys and values.
pub fn self_attention(call: &mut Call<'_, '_>) -> Outcome {
    let settings = Settings::of_projecting(call, 3)?;
    let widths = call.attributes.optional::<Vec<i64>>("qkv_hidden_sizes")?;
    call.attributes.optional::<i64>("rotary_embedding_dim")?;
    let has_present = call.output_count() > 1;
    call.composite(4, |[x, weights], rest| {
        let parts =
            x.matmul(weights)
                .plus(rest[0])
                .split(2, widths.map(|widths| x.list(&widths)), 3);
        settings.attend_to_itself(&parts, [rest[1], rest[2], rest[3]], has_present)
    })
}

/// `QAttention`, whose projection is a product of bytes.
pub fn quantized(call: &mut Call<'_, '_>) -> Outcome {
    let settings = Settings::of_projecting(call, 5)?;
    let has_present = call.output_count() > 1;
    call.composite(4, |[x, weights, bias, x_scale, weights_scale], rest| {
        let sums = x.apply_optional(Op::MatMulInteger, &[Some(weights), rest[1], rest[2]]);
        let parts = (sums.cast(bias.dtype()) * (x_scale * weights_scale) + bias).split(2, None, 3);
        settings.attend_to_itself(&parts, [rest[0], rest[3], None], has_present)
    })
}

/// The operands of `MultiHeadAttention` and of `DecoderMaskedMultiHeadAttention`, which order them differently.
struct Projected<'b> {
    /// The query, the key and the value.
    parts: [Expr<'b>; 3],
    /// Their biases, one after the other.
    biases: Option<Expr<'b>>,
    mask: Option<Expr<'b>>,
    score_bias: Option<Expr<'b>>,
    past: [Option<Expr<'b>>; 2],
    /// Where the past is a buffer that the present shares: how many of its rows are filled.
    filled: Option<Expr<'b>>,
    /// `[samples, beams, rows]`: the beam that holds each row of each beam's past.
    beams: Option<Expr<'b>>,
}

impl<'b> Projected<'b> {
    fn in_heads(&self, heads: i64) -> [Expr<'b>; 3] {
        let width = self.parts[0].size(2);
        [0, 1, 2].map(|index| {
            let x = self.parts[index];
            // Keys and values that come in heads were projected before, with their bias.
            if x.ty().rank() == Some(4) {
                return x;
            }
            let start = width * index as i64;
            let bias = self
                .biases
                .map(|all| all.slice_between(0, start, start + x.size(2)));
            split_heads(x.plus(bias), heads)
        })
    }

    /// Each beam's own past. The beams only count in a step of one token.
    fn of_own_beam(&self, rows: Expr<'b>) -> Expr<'b> {
        let Some(beams) = self.beams else {
            return rows;
        };
        let own = rows.size(0).iota().unsqueeze([1]);
        let stated = beams
            .to_i64()
            .flatten(2)
            .slice_between(1, rows.integer(0), rows.size(2));
        let sources = (own - own.modulo(beams.size(1)) + stated)
            .only_where(self.parts[0].size(1).equal(1), own);
        rows.apply(
            Op::GatherElements { axis: 0 },
            &[sources.unsqueeze([1, 3]).expand(rows.shape())],
        )
    }

    fn attend(&self, settings: &Settings) -> Vec<Expr<'b>> {
        let parts = self.in_heads(settings.heads);
        let (Some(filled), [Some(keys), Some(values)]) = (self.filled, self.past) else {
            return settings.attend(parts, self.past, self.mask, self.score_bias);
        };
        let start = filled.integer(0);
        let filled = filled.to_i64().scalar();
        let end = filled + parts[1].size(2);
        let used = [keys, values].map(|buffer| buffer.slice_between(2, start, filled));
        let mut results = settings.attend(
            parts,
            used.map(|rows| Some(self.of_own_beam(rows))),
            self.mask,
            self.score_bias,
        );
        for (side, buffer) in [keys, values].into_iter().enumerate() {
            let rest = buffer.slice_between(2, end, buffer.size(2));
            results[side + 1] = used[side]
                .concat(2, &[parts[side + 1], rest])
                .reshape_like(buffer);
        }
        results
    }
}

fn only_unpacked(call: &Call<'_, '_>) -> Outcome<()> {
    let has_parts = call.input(1).and(call.input(2)).is_some();
    only_if(
        has_parts && call.rank(0)? == 3,
        "with a packed query, key or value",
    )?;
    call.rank(1).and(call.rank(2)).map(drop)
}

pub fn multi_head(call: &mut Call<'_, '_>) -> Outcome {
    let settings = Settings::of(call, 4)?;
    only_unpacked(call)?;
    call.composite_requiring([0, 1, 2], 10, |parts, all| {
        let operands = Projected {
            parts,
            biases: all[3],
            mask: all[4],
            score_bias: all[5],
            past: [all[6], all[7]],
            filled: all[8],
            beams: all[9],
        };
        operands.attend(&settings)
    })
}

/// `DecoderMaskedMultiHeadAttention`: the same for one new token.
pub fn one_token(call: &mut Call<'_, '_>) -> Outcome {
    let settings = Settings::of(call, 3)?;
    only_unpacked(call)?;
    // The outputs say the same.
    call.attributes.optional::<i64>("output_qk")?;
    let shares_buffer = call.attributes.or("past_present_share_buffer", false)?;
    call.composite_requiring([0, 1, 2], 11, |parts, all| {
        let operands = Projected {
            parts,
            biases: all[10],
            mask: all[3],
            score_bias: all[4],
            past: [all[5], all[6]],
            filled: all[7].filter(|_| shares_buffer),
            beams: all[9],
        };
        operands.attend(&settings)
    })
}
