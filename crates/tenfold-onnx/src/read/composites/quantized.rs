//! Products of quantized integers.

use tenfold_ir::expr::Expr;
use tenfold_ir::{DType, Op, Tensor};

use crate::read::call::{Call, Outcome, Stop};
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
    let (window, groups) = conv_window(call, 3)?;
    let rank = call.ty(3).rank().ok_or(Stop::KeepOpaque)?;
    let per_channel = [vec![-1], vec![1; rank.saturating_sub(2)]].concat();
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

/// ONNX Runtime's `MatMulNBits`: floats times `[N, K]` weights of 2, 4 or 8 bits, with a scale for each block of a row.
pub fn matmul_blocks(call: &mut Call<'_, '_>) -> Outcome {
    let given = &mut call.attributes;
    let (depth, columns): (i64, i64) = (given.required("K")?, given.required("N")?);
    let (bits, block): (i64, i64) = (given.or("bits", 4)?, given.required("block_size")?);
    // It only permits less precision.
    given.optional::<i64>("accuracy_level")?;
    let are_sizes = [depth, columns, block]
        .iter()
        .all(|size| (1..=i32::MAX.into()).contains(size));
    let has_plain_zeros = call.input(3).is_none() || call.dtype(3)? == DType::U8;
    let is_plain = matches!(bits, 2 | 4 | 8)
        && has_plain_zeros
        && call.input(4).is_none()
        && call.attributes.finish().is_ok();
    if !(are_sizes && is_plain && block % 2 == 0) {
        return Err(Stop::KeepOpaque);
    }
    let blocks = (depth + block - 1) / block;
    call.composite(3, |[x, packed, scales], rest| {
        let rows = |bytes, len| unpack(bytes, bits, columns, len);
        let zero_points = rest[0]
            .map(|zero_points| rows(zero_points, blocks))
            .unwrap_or_else(|| {
                let middle = x
                    .constant(Tensor::scalar(1u8 << (bits - 1)))
                    .cast(unsigned(bits));
                middle.expand(x.list(&[columns, blocks]))
            });
        let dequantize = Op::Dequantize {
            to: x.dtype(),
            axis: 1,
            block_size: block as usize,
        };
        let weights = rows(packed, depth).apply(
            dequantize,
            &[scales.reshape(&[columns, blocks]), zero_points],
        );
        let y = x.matmul(weights.transpose(&[1, 0]));
        vec![rest[2].map_or(y, |bias| y + bias)]
    })
}

/// The first `len` integers of each of the rows that `bytes` hold.
fn unpack(bytes: Expr<'_>, bits: i64, rows: i64, len: i64) -> Expr<'_> {
    let all = if bits < 8 {
        bytes.bitcast(unsigned(bits))
    } else {
        bytes
    }
    .reshape(&[rows, -1]);
    if all.known_size(1) == Some(len) {
        all
    } else {
        all.slice(1, 0, len)
    }
}

pub fn unsigned(bits: i64) -> DType {
    match bits {
        2 => DType::U2,
        4 => DType::U4,
        _ => DType::U8,
    }
}
