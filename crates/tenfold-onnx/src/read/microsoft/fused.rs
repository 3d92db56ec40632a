//! Products and activations with their neighbours built in.

use tenfold_ir::expr::decompose::swish;
use tenfold_ir::{Op, UnaryOp};

use crate::read::call::{Call, Outcome, only_if};
use crate::read::operators::conv_window;
use crate::read::operators::named_activations::Activation;

pub fn gelu(call: &mut Call<'_, '_>) -> Outcome {
    let kind = if call.operator() == "FastGelu" {
        UnaryOp::GeluTanh
    } else {
        UnaryOp::Gelu
    };
    call.composite(1, |[x], bias| vec![x.plus(bias[0]).unary(kind)])
}

pub fn quick_gelu(call: &mut Call<'_, '_>) -> Outcome {
    let alpha = call.number("alpha", 1.702)?;
    call.function(|x| swish(x, alpha))
}

pub fn conv(call: &mut Call<'_, '_>) -> Outcome {
    let (window, groups) = conv_window(call, 1)?;
    let parameters = call.attributes.list::<Vec<f32>>("activation_params")?;
    let activation = Activation::fused(call.attributes.or("activation", "")?, &parameters)?;
    call.composite(2, |[x, weights], rest| {
        let sums = x.apply_optional(Op::Conv { window, groups }, &[Some(weights), rest[0]]);
        vec![activation.apply(sums.plus(rest[1]))]
    })
}

pub fn gemm(call: &mut Call<'_, '_>) -> Outcome {
    let given = &mut call.attributes;
    let transpose_a = given.or("transA", false)?;
    let transpose_b = given.or("transB", false)?;
    let op = Op::Gemm {
        alpha: given.or("alpha", 1.0)?,
        beta: given.or("beta", 1.0)?,
        transpose_a,
        transpose_b,
    };
    let parameters: Vec<f32> = [
        given.optional("activation_alpha")?,
        given
            .optional("activation_beta")?
            .or(given.optional("activation_gamma")?),
    ]
    .into_iter()
    .map_while(|number| number)
    .collect();
    let activation = Activation::fused(call.attributes.or("activation", "")?, &parameters)?;
    call.composite(1, |[a, b], bias| {
        vec![activation.apply(a.apply_optional(op, &[Some(b), bias[0]]))]
    })
}

/// The order in which an operand's axes are read, if it is not their own.
fn order(
    call: &mut Call<'_, '_>,
    operand: usize,
    [matrix, batch]: [&str; 2],
) -> Outcome<Option<Vec<usize>>> {
    let swaps = call.attributes.or(matrix, false)?;
    let has_rows_first = call.attributes.or(batch, false)?;
    if !swaps && !has_rows_first {
        return Ok(None);
    }
    let rank = call.rank(operand)?;
    only_if(rank >= 2, "that transposes a vector")?;
    let mut perm: Vec<_> = (0..rank).collect();
    perm[..rank - 1].rotate_left(has_rows_first.into());
    perm[rank - 2..].rotate_left(swaps.into());
    Ok(Some(perm))
}

pub fn matmul(call: &mut Call<'_, '_>) -> Outcome {
    let of_a = order(call, 0, ["transA", "transBatchA"])?;
    let of_b = order(call, 1, ["transB", "transBatchB"])?;
    let alpha = call.number("alpha", 1.0)?;
    call.composite(0, |[a, b], _| {
        let [a, b] =
            [(a, of_a), (b, of_b)].map(|(x, perm)| perm.map_or(x, |perm| x.transpose(&perm)));
        vec![a.matmul(b).scaled(alpha)]
    })
}
