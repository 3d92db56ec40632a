//! Products and tables of quantized integers that give floats.

use tenfold_ir::expr::Expr;
use tenfold_ir::{DType, Op};

use super::qlinear::quantized;
use crate::read::call::{Call, Outcome, only_if};
use crate::read::composites::quantized::unsigned;
use crate::read::operators::conversions::spread;

fn sums<'b>(a: Expr<'b>, b: Expr<'b>, zero_points: [Option<Expr<'b>>; 2]) -> Expr<'b> {
    a.apply_optional(
        Op::MatMulInteger,
        &[Some(b), zero_points[0], zero_points[1]],
    )
}

pub fn dynamic_matmul(call: &mut Call<'_, '_>) -> Outcome {
    call.composite(2, |[x, b, b_scale], rest| {
        let a = x.node(Op::DynamicQuantize, &[], 3);
        vec![
            (sums(a[0], b, [Some(a[2]), rest[0]]).cast(DType::F32) * (a[1] * b_scale))
                .plus(rest[1]),
        ]
    })
}

pub fn matmul_to_float(call: &mut Call<'_, '_>) -> Outcome {
    call.composite(3, |[a, b, a_scale, b_scale], rest| {
        let y = sums(a, b, [rest[0], rest[1]]).cast(DType::F32)
            * (a_scale.widened() * b_scale.widened());
        vec![y.plus(rest[2].map(Expr::widened)).cast(a_scale.dtype())]
    })
}

pub fn gemm(call: &mut Call<'_, '_>) -> Outcome {
    let swaps_a = call.attributes.or("transA", false)?;
    let swaps_b = call.attributes.or("transB", false)?;
    let alpha = call.number("alpha", 1.0)?;
    only_if(call.input(7).is_some() == call.input(8).is_some())?;
    call.composite(3, |[a, a_scale, a_zero, b, b_scale, b_zero], rest| {
        let [a, b] = [(a, swaps_a), (b, swaps_b)]
            .map(|(x, swaps)| if swaps { x.transpose(&[1, 0]) } else { x });
        let y = sums(a, b, [Some(a_zero), Some(b_zero)])
            .plus(rest[0])
            .cast(DType::F32)
            * (a_scale * b_scale * alpha);
        vec![rest[1].zip(rest[2]).map_or(y, |(scale, zero)| {
            quantized(y, scale, Some(zero), zero.dtype())
        })]
    })
}

/// Only the rows that are asked for are dequantized. Bytes hold several elements each, along the last axis.
pub fn gather_blocks(call: &mut Call<'_, '_>) -> Outcome {
    let gathered = call.axis("gather_axis", 0)? as i64;
    let blocked = call.axis("quantize_axis", 1)? as i64;
    let bits = call.attributes.or("bits", 4)?;
    let block = call.attributes.or("block_size", 128i64)?;
    let rank = call.rank(0)? as i64;
    let is_packed = call.dtype(0)? == DType::U8;
    only_if(
        block > 0
            && (!is_packed
                || (matches!(bits, 2 | 4 | 8) && gathered == 0 && blocked == rank - 1 && rank > 1)),
    )?;
    only_if(!call.dtype(0)?.is_minifloat())?;
    call.composite(1, |[table, indices, scales], zero_points| {
        let unpacked = |x| {
            if is_packed && bits < 8 {
                Expr::bitcast(x, unsigned(bits)).merge_last_axes()
            } else {
                x
            }
        };
        let rows = unpacked(table.gather(gathered, indices)).widened();
        let of_rows = |parameter| {
            if gathered == blocked {
                let index = indices.to_i64().modulo(table.size(gathered));
                return Expr::gather(parameter, gathered, index / table.integer(block)).widened();
            }
            let axis = if blocked < gathered {
                blocked
            } else {
                blocked - rank
            };
            let own = Expr::gather(parameter, gathered, indices);
            spread(
                if own.dtype() == DType::U8 {
                    unpacked(own)
                } else {
                    own
                }
                .widened(),
                rows,
                axis,
                block,
            )
        };
        let middle = || {
            rows.number(if is_packed {
                f64::from(1 << (bits - 1))
            } else {
                0.0
            })
        };
        vec![
            ((rows - zero_points[0].map_or_else(middle, of_rows)) * of_rows(scales))
                .cast(scales.dtype()),
        ]
    })
}
