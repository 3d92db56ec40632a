//! Attention as encoders and encoder-decoders have it.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::{merge_heads, scale_query, split_heads};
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
}

impl Settings {
    /// `mask` is the index of that operand.
    fn of(call: &mut Call<'_, '_>, mask: usize) -> Outcome<Settings> {
        only_if(call.input(mask).is_none() || (1..=3).contains(&call.rank(mask)?))?;
        only_if(
            !call.attributes.or("do_rotary", false)?
                && !call.attributes.or("past_present_share_buffer", false)?,
        )?;
        Ok(Settings {
            heads: call.count("num_heads")?,
            scale: stated_scale(call)?,
            is_causal: call.attributes.or("unidirectional", false)?,
            penalty: call.number("mask_filter_value", -10000.0)?,
        })
    }

    /// Attention among three projections of one input. The past and the present each hold keys, then values.
    fn attend_to_itself<'b>(
        &self,
        parts: &[Expr<'b>],
        [mask, past, bias]: [Option<Expr<'b>>; 3],
        has_present: bool,
    ) -> Vec<Expr<'b>> {
        let past = [0, 1].map(|half| past.map(|past| past.at(0, half)));
        let [y, keys, values] = self.attend(
            [0, 1, 2].map(|part| split_heads(parts[part], self.heads)),
            past,
            mask,
            bias,
        );
        [y].into_iter()
            .chain(has_present.then(|| y.builder().stack(0, &[keys, values])))
            .collect()
    }

    /// The result, then the keys and values with their past.
    fn attend<'b>(
        &self,
        [query, key, value]: [Expr<'b>; 3],
        past: [Option<Expr<'b>>; 2],
        mask: Option<Expr<'b>>,
        bias: Option<Expr<'b>>,
    ) -> [Expr<'b>; 3] {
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
        [merge_heads(y[0].cast(dtype)), keys, values]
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
    let settings = Settings::of(call, 3)?;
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
    let settings = Settings::of(call, 5)?;
    let has_present = call.output_count() > 1;
    call.composite(4, |[x, weights, bias, x_scale, weights_scale], rest| {
        let sums = x.apply_optional(Op::MatMulInteger, &[Some(weights), rest[1], rest[2]]);
        let parts = (sums.cast(bias.dtype()) * (x_scale * weights_scale) + bias).split(2, None, 3);
        settings.attend_to_itself(&parts, [rest[0], rest[3], None], has_present)
    })
}

pub fn multi_head(call: &mut Call<'_, '_>) -> Outcome {
    let settings = Settings::of(call, 4)?;
    only_if(
        call.output_count() <= 3
            && call.input(1).and(call.input(2)).is_some()
            && call.rank(0)? == 3,
    )?;
    // Keys and values that come in heads were projected before, with their bias.
    let are_in_heads = call.rank(1)? == 4;
    call.composite(5, |[query, key, value], rest| {
        let width = query.size(2);
        let [query, key, value] = [(query, 0.0), (key, 1.0), (value, 2.0)].map(|(x, part)| {
            if are_in_heads && part > 0.0 {
                return x;
            }
            split_heads(
                x.plus(
                    rest[0]
                        .map(|bias| bias.slice_between(0, width * part, width * part + x.size(2))),
                ),
                settings.heads,
            )
        });
        settings
            .attend([query, key, value], [rest[3], rest[4]], rest[1], rest[2])
            .into()
    })
}
