//! Products and tables of quantized integers that give floats.

use tenfold_ir::expr::Expr;
use tenfold_ir::{DType, Op};

use super::qlinear::quantized;
use crate::read::call::{Call, Outcome};

fn sums<'b>(a: Expr<'b>, b: Expr<'b>, zero_points: [Option<Expr<'b>>; 2]) -> Expr<'b> {
    a.apply_optional(
        Op::MatMulInteger,
        &[Some(b), zero_points[0], zero_points[1]],
    )
}

/// Floats times bytes, where the floats are first quantized over their own range.
pub fn dynamic_product<'b>(
    x: Expr<'b>,
    levels: Expr<'b>,
    scales: Expr<'b>,
    zero_points: Option<Expr<'b>>,
) -> Expr<'b> {
    let own = x.node(Op::DynamicQuantize, &[], 3);
    sums(own[0], levels, [Some(own[2]), zero_points]).cast(DType::F32) * (own[1] * scales)
}

pub fn dynamic_matmul(call: &mut Call<'_, '_>) -> Outcome {
    call.composite(2, |[x, levels, scales], rest| {
        vec![dynamic_product(x, levels, scales, rest[0]).plus(rest[1])]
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
    call.expect_together(&[7, 8])?;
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

pub fn matmul_of_shorts(call: &mut Call<'_, '_>) -> Outcome {
    let is_signed = call.dtype(0)?.is_signed_integer() || call.dtype(1)?.is_signed_integer();
    let to = if is_signed { DType::I32 } else { DType::U32 };
    call.composite(0, |[a, b], _| vec![a.cast(to).matmul(b.cast(to))])
}
