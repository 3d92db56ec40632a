//! Products of quantized integers.

use tenfold_ir::expr::Expr;
use tenfold_ir::{DType, Layout, Op};

use crate::names;
use crate::read::call::{Call, Outcome};
use crate::read::operators::conv_window;

fn requantize<'b>(sums: Expr<'b>, scales: [Expr<'b>; 3], zero_point: Expr<'b>) -> Vec<Expr<'b>> {
    let [a, b, result] = scales.map(|scale| scale.cast(DType::F32));
    let scaled = sums.cast(DType::F32) * (a * b / result);
    vec![scaled.apply(
        Op::Quantize {
            to: zero_point.dtype(),
            axis: 1,
            block_size: 0,
        },
        &[scaled.number(1.0), zero_point],
    )]
}

pub fn conv(call: &mut Call<'_, '_>) -> Outcome {
    let (mut window, groups) = conv_window(call, 3)?;
    let mut per_channel = [vec![-1], vec![1; call.rank(3)?.saturating_sub(2)]].concat();
    if call.node.domain == names::MICROSOFT && call.attributes.or("channels_last", false)? {
        window.layout = Layout::ChannelsLast;
        per_channel.truncate(1);
    }
    call.composite(
        1,
        |[x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero], bias| {
            let sums = x.apply(Op::ConvInteger { window, groups }, &[w, x_zero, w_zero]);
            let sums = bias[0].map_or(sums, |bias| sums + bias.reshape(&per_channel));
            requantize(
                sums,
                [x_scale, w_scale.reshape(&per_channel), y_scale],
                y_zero,
            )
        },
    )
}

pub fn matmul(call: &mut Call<'_, '_>) -> Outcome {
    call.composite(
        0,
        |[a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero], _| {
            // A list of scales has one for each row of `a`. A single one must not add an axis to the result.
            let [a_scale, b_scale, y_scale] =
                [a_scale, b_scale, y_scale].map(|scale| match scale.ty().rank() {
                    Some(1) if scale.known_size(0) == Some(1) => scale.scalar(),
                    _ => scale,
                });
            let a_scale = if a_scale.ty().rank() == Some(1) {
                a_scale.unsqueeze([1])
            } else {
                a_scale
            };
            requantize(
                a.apply(Op::MatMulInteger, &[b, a_zero, b_zero]),
                [a_scale, b_scale, y_scale],
                y_zero,
            )
        },
    )
}
