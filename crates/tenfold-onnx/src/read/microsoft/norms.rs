//! Layer normalization with what comes before it built in.

use tenfold_ir::expr::decompose::inverse_rms;
use tenfold_ir::{DType, Op, ReduceOp};

use crate::read::call::{Call, Outcome, only_if};

pub fn simplified(call: &mut Call<'_, '_>) -> Outcome {
    let axis = call.attributes.or("axis", -1)?;
    let epsilon = call.attributes.or("epsilon", 1e-5)?;
    let has_statistics = call.output_count() > 1;
    only_if(call.attributes.or("stash_type", 1i64)? == 1 && (axis == -1 || !has_statistics))?;
    call.composite(0, |[x, scale], _| {
        let op = Op::RmsNorm { axis, epsilon };
        let y = if x.dtype() == scale.dtype() {
            x.apply(op, &[scale])
        } else {
            x.widened().apply(op, &[]).cast(scale.dtype()) * scale
        };
        [y].into_iter()
            .chain(has_statistics.then(|| inverse_rms(x.cast(DType::F32), &[-1], epsilon)))
            .collect()
    })
}

pub fn skip(call: &mut Call<'_, '_>) -> Outcome {
    let epsilon = call.attributes.or("epsilon", 1e-12)?;
    let is_centered = call.operator() == "SkipLayerNormalization";
    let has_statistics = call
        .node
        .outputs
        .iter()
        .skip(1)
        .take(2)
        .any(|name| !name.is_empty());
    call.composite(1 + usize::from(is_centered), |[x, skip, scale], rest| {
        let sum = (x + skip).plus(rest[rest.len() - 1]);
        let y = match is_centered {
            true => {
                sum.apply_optional(Op::LayerNorm { axis: -1, epsilon }, &[Some(scale), rest[0]])
            }
            false => sum.apply(Op::RmsNorm { axis: -1, epsilon }, &[scale]),
        };
        // The sum comes after the statistics, so those that are left out still need a place.
        let [mut mean, mut inverse] =
            [(); 2].map(|()| x.constant(tenfold_ir::Tensor::scalar(0f32)));
        if has_statistics {
            let wide = sum.cast(DType::F32);
            mean = if is_centered {
                wide.reduce_keepdims(ReduceOp::Mean, &[-1])
            } else {
                mean.expand(&[sum.sizes(0, -1), x.integer(1)])
            };
            inverse = inverse_rms(wide - mean, &[-1], epsilon);
        }
        vec![y, mean, inverse, sum]
    })
}

pub fn embed(call: &mut Call<'_, '_>) -> Outcome {
    let epsilon = call.attributes.or("epsilon", 1e-12)?;
    // It only says whether the second output is wanted.
    call.attributes.optional::<i64>("mask_index_type")?;
    let has = |index| call.input(index).is_some();
    only_if([2, 3, 5, 6].into_iter().all(has) && has(1) == has(4))?;
    call.composite(8, |[tokens], rest| {
        let [words, places, scale, bias] = [1, 2, 4, 5].map(|index| rest[index].unwrap_or(tokens));
        let segments = rest[3]
            .zip(rest[0])
            .map(|(table, segments)| table.gather(0, segments));
        let sum = (words.gather(0, tokens)
            + places.gather(0, rest[7].unwrap_or_else(|| tokens.size(1).iota())))
        .plus(segments);
        let lengths = rest[6].map_or_else(
            || tokens.zeros(&[tokens.size(0)]),
            |mask| mask.equal(1.0).cast(DType::I32).sum(1),
        );
        vec![
            sum.apply(Op::LayerNorm { axis: -1, epsilon }, &[scale, bias]),
            lengths,
            sum,
        ]
    })
}
