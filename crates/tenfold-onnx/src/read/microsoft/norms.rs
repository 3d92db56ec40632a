//! Layer normalization with what comes before it built in.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::inverse_rms;
use tenfold_ir::{DType, Op, ReduceOp};

use super::qlinear::real;
use crate::read::call::{Call, Outcome, only_if};

pub fn simplified(call: &mut Call<'_, '_>) -> Outcome {
    let axis = call.attributes.or("axis", -1)?;
    let epsilon = call.attributes.or("epsilon", 1e-5)?;
    let has_statistics = call.output_count() > 1;
    call.only_default("stash_type", 1i64)?;
    only_if(
        axis == -1 || !has_statistics,
        "that gives the statistics of several axes",
    )?;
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
    let has_statistics = call.gives(1) || call.gives(2);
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

/// Which row of each table the tokens take, and which of them count.
struct Tokens<'b> {
    words: Expr<'b>,
    segments: Option<Expr<'b>>,
    positions: Option<Expr<'b>>,
    mask: Option<Expr<'b>>,
}

/// The operands that both embedding operators have in the same places.
const WORD_TABLE: usize = 2;
const POSITION_TABLE: usize = 3;
const SEGMENT_TABLE: usize = 4;

impl<'b> Tokens<'b> {
    /// The sum of the rows that `rows(table, indices)` gives.
    fn embedded(&self, rows: impl Fn(usize, Expr<'b>) -> Expr<'b>) -> Expr<'b> {
        let positions = self.positions.unwrap_or_else(|| self.words.size(1).iota());
        let sum = rows(WORD_TABLE, self.words) + rows(POSITION_TABLE, positions);
        sum.plus(self.segments.map(|segments| rows(SEGMENT_TABLE, segments)))
    }

    fn lengths(&self) -> Expr<'b> {
        self.mask.map_or_else(
            || self.words.zeros(&[self.words.size(0)]),
            |mask| mask.equal(1.0).cast(DType::I32).sum(1),
        )
    }
}

pub fn embed(call: &mut Call<'_, '_>) -> Outcome {
    let epsilon = call.attributes.or("epsilon", 1e-12)?;
    // It only says whether the second output is wanted.
    call.attributes.optional::<i64>("mask_index_type")?;
    call.expect_together(&[1, SEGMENT_TABLE])?;
    call.composite_requiring(
        [0, WORD_TABLE, POSITION_TABLE, 5, 6],
        9,
        |[words, _, _, scale, bias], all| {
            let tokens = Tokens {
                words,
                segments: all[1],
                positions: all[8],
                mask: all[7],
            };
            let sum = tokens
                .embedded(|table, indices| all[table].expect("it is given").gather(0, indices));
            let y = sum.apply(Op::LayerNorm { axis: -1, epsilon }, &[scale, bias]);
            vec![y, tokens.lengths(), sum]
        },
    )
}

/// The same, where the three tables, the scale and the bias are bytes. Only the rows that are taken are dequantized.
pub fn embed_quantized(call: &mut Call<'_, '_>) -> Outcome {
    /// How far behind each of those five operands its scale and its zero point stand.
    const TO_SCALE: usize = 6;
    const TO_ZERO_POINT: usize = 11;
    let epsilon = call.attributes.or("epsilon", 1e-12)?;
    call.expect_together(&[
        1,
        SEGMENT_TABLE,
        SEGMENT_TABLE + TO_SCALE,
        SEGMENT_TABLE + TO_ZERO_POINT,
    ])?;
    for operand in [WORD_TABLE, POSITION_TABLE, 5, 6] {
        call.expect_together(&[0, operand, operand + TO_SCALE, operand + TO_ZERO_POINT])?;
    }
    call.composite_requiring([0, 5, 6], 18, |[words, scale, bias], all| {
        let given = |index: usize| all[index].expect("it is given");
        let dequantized = |operand, bytes| {
            real(
                bytes,
                given(operand + TO_SCALE),
                all[operand + TO_ZERO_POINT],
            )
        };
        let tokens = Tokens {
            words,
            segments: all[1],
            positions: None,
            mask: all[7],
        };
        let sum =
            tokens.embedded(|table, indices| dequantized(table, given(table).gather(0, indices)));
        let affine = [dequantized(5, scale), dequantized(6, bias)];
        vec![
            sum.apply(Op::LayerNorm { axis: -1, epsilon }, &affine),
            tokens.lengths(),
        ]
    })
}
