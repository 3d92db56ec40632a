//! Functions that LiteRT looks up in a table for `i16`, and interpolates. Where one bends sharply, as `RSQRT` does near
//! 0, that is thousands of steps away from the function itself.

use tenfold_ir::{DType, UnaryOp};

use super::{Call, Definition, Expr, Result, plain};

/// How many straight pieces a table has.
const PIECES: i64 = 512;

/// How many stored numbers lie on one piece.
const PIECE_LENGTH: i64 = 128;

const LOWEST: f64 = i16::MIN as f64;
const HIGHEST: f64 = i16::MAX as f64;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "RSQRT" => plain(|call| curve(call, UnaryOp::Rsqrt)),
        "EXP" => plain(|call| curve(call, UnaryOp::Exp)),
        "LOG" => plain(|call| curve(call, UnaryOp::Log)),
        "GELU" => plain(|call| {
            curve(
                call,
                if call.flag("approximate") {
                    UnaryOp::GeluTanh
                } else {
                    UnaryOp::Gelu
                },
            )
        }),
        _ => return None,
    })
}

fn curve<'c>(call: &Call<'c>, kind: UnaryOp) -> Result<Expr<'c>> {
    let x = call.stored(0)?;
    Ok(match (call.quantization(0), call.output_quantization()?) {
        (Some(input), Some(output))
            if x.dtype() == DType::I16 && call.output_dtype(0)? == DType::I16 =>
        {
            looked_up(
                x,
                table(call, kind, input.scales[0].into(), output.scales[0].into()),
            )
        }
        _ => call.input(0)?.unary(kind),
    })
}

/// The stored result at the start of each piece, and at the end of the last.
fn table<'c>(call: &Call<'c>, kind: UnaryOp, input_scale: f64, output_scale: f64) -> Expr<'c> {
    // LiteRT spreads the pieces over one number fewer than its look-up does, and likewise the results.
    let step = input_scale * (HIGHEST - LOWEST) / PIECES as f64;
    let steps_per_unit = (HIGHEST - LOWEST + 1.0) / (HIGHEST - LOWEST) / output_scale;
    let indices = call.builder.integer(PIECES + 1).iota();
    let starts = indices.cast(DType::F32) * step + input_scale * LOWEST;
    let sample = |x: Expr<'c>| {
        let y = match kind {
            UnaryOp::Log => x.unary(kind).unless(x.less_equal(0), LOWEST * output_scale),
            UnaryOp::Rsqrt => x
                .unary(kind)
                .unless(x.less_equal(0), HIGHEST * output_scale),
            _ => x.unary(kind),
        };
        // The difference of two infinities would be no number.
        (y * steps_per_unit).min(f64::from(f32::MAX / 4.0))
    };
    let round = |x: Expr<'c>| x.round();
    let at_start = round(sample(starts));
    // Each piece moves by half of the error in its middle.
    let error = round((at_start + sample(starts + step)) / 2) - round(sample(starts + step / 2.0));
    let correction = round(error / 2).unless(indices.equal(PIECES), 0);
    (at_start - correction).clip(LOWEST, HIGHEST)
}

fn looked_up<'c>(x: Expr<'c>, table: Expr<'c>) -> Expr<'c> {
    let position = x.to_i64() - LOWEST;
    let piece = position / PIECE_LENGTH;
    let share = (position - piece * PIECE_LENGTH).cast(DType::F32) / PIECE_LENGTH;
    let start = table.gather(0, piece);
    let rise = (table.gather(0, piece + 1) - start) * share;
    (start + (rise + 0.5).floor()).cast(DType::I16)
}
