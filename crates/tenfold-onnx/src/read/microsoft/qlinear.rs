//! The `QLinear` family: a float operator between dequantization and quantization.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::as_rows;
use tenfold_ir::{BinaryOp, DType, Layout, Op, PoolOp, ReduceOp, UnaryOp};

use crate::error::refuse;
use crate::read::call::{Call, Outcome};
use crate::read::composites::statistics::average_of_whole_windows;
use crate::read::operators::pool_window;

pub fn real<'b>(x: Expr<'b>, scale: Expr<'b>, zero_point: Option<Expr<'b>>) -> Expr<'b> {
    x.apply_optional(
        Op::Dequantize {
            to: DType::F32,
            axis: 1,
            block_size: 0,
            allows_rounding: false,
        },
        &[Some(scale), zero_point],
    )
}

pub fn quantized<'b>(
    x: Expr<'b>,
    scale: Expr<'b>,
    zero_point: Option<Expr<'b>>,
    to: DType,
) -> Expr<'b> {
    x.apply_optional(
        Op::Quantize {
            to,
            axis: 1,
            block_size: 0,
        },
        &[Some(scale), zero_point],
    )
}

pub fn unary(call: &mut Call<'_, '_>) -> Outcome {
    let name = call.operator();
    let given = &mut call.attributes;
    let layout = if name.ends_with("Pool") && given.or("channels_last", false)? {
        Layout::ChannelsLast
    } else {
        Layout::ChannelsFirst
    };
    let mut axes = None;
    let mut rows_from = None;
    let op = match name {
        "QLinearSigmoid" => Op::unary(UnaryOp::Sigmoid),
        "QLinearLeakyRelu" => Op::LeakyRelu {
            alpha: given.or("alpha", 0.01)?,
        },
        "QLinearGlobalAveragePool" => Op::GlobalPool {
            kind: PoolOp::Average,
            layout,
        },
        "QLinearReduceMean" => {
            axes = Some(given.required::<Vec<i64>>("axes")?);
            Op::Reduce {
                kind: ReduceOp::Mean,
                keep_dims: given.required("keepdims")?,
                empty_is_none: false,
            }
        }
        "QLinearSoftmax" => {
            let axis = given.or("axis", -1)?;
            rows_from = (given.required::<i64>("opset")? < 13).then_some(axis);
            Op::Softmax {
                axis: if rows_from.is_some() { -1 } else { axis },
                log: false,
            }
        }
        _ => {
            let kind = if given.or("count_include_pad", false)? {
                PoolOp::AverageWithPadding
            } else {
                PoolOp::Average
            };
            let (kernel, mut window, ceil_mode) = pool_window(call)?;
            window.layout = layout;
            Op::Pool {
                kind,
                kernel,
                window,
                ceil_mode,
                column_major_indices: false,
            }
        }
    };
    call.composite_requiring([0, 1, 3], 5, |[x, scale, y_scale], all| {
        let input = real(x, scale, all[2]);
        let apply = |input| match op {
            Op::Pool {
                kind: PoolOp::AverageWithPadding,
                kernel,
                window,
                ceil_mode,
                ..
            } => average_of_whole_windows(input, &kernel, window, ceil_mode),
            _ => Expr::node(input, op, &[axes.map(|axes| x.list(&axes))], 1)[0],
        };
        let y = if let Some(axis) = rows_from {
            as_rows(input, axis, apply)
        } else {
            apply(input)
        };
        vec![quantized(y, y_scale, all[4], x.dtype())]
    })
}

pub fn binary(call: &mut Call<'_, '_>) -> Outcome {
    let kind = if call.operator() == "QLinearAdd" {
        BinaryOp::Add
    } else {
        BinaryOp::Mul
    };
    call.composite_requiring(
        [0, 1, 3, 4, 6],
        8,
        |[a, a_scale, b, b_scale, y_scale], all| {
            let y = real(a, a_scale, all[2]).binary(kind, real(b, b_scale, all[5]));
            vec![quantized(y, y_scale, all[7], a.dtype())]
        },
    )
}

pub fn select(call: &mut Call<'_, '_>) -> Outcome {
    call.composite(
        0,
        |[
            condition,
            a,
            a_scale,
            a_zero,
            b,
            b_scale,
            b_zero,
            scale,
            zero,
        ],
         _| {
            let y =
                real(b, b_scale, Some(b_zero)).unless(condition, real(a, a_scale, Some(a_zero)));
            vec![quantized(y, scale, Some(zero), a.dtype())]
        },
    )
}

pub fn concat(call: &mut Call<'_, '_>) -> Outcome {
    let axis = call.attributes.required("axis")?;
    let count = call.inputs.len();
    if count < 5 || count % 3 != 2 {
        refuse!("it needs a scale and a zero point for its result, and for each of its parts");
    }
    call.expect_inputs(count, count)?;
    call.composite(count - 2, |[scale, zero], rest| {
        let operands: Vec<_> = rest.iter().flatten().copied().collect();
        let parts: Vec<_> = operands
            .chunks(3)
            .map(|part| real(part[0], part[1], Some(part[2])))
            .collect();
        vec![quantized(
            parts[0].concat(axis, &parts[1..]),
            scale,
            Some(zero),
            zero.dtype(),
        )]
    })
}
