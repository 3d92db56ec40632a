//! Folds a constant scale or shift of a convolution's whole input into its weights or its bias.

use tenfold_ir::{BinaryOp, DType, NodeId, Op, Padding, Tensor, ValueId};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::patterns::arithmetic::scaling;
use crate::patterns::weights::add_scaled;
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Folds a scale or shift of a convolution's input into its weights or bias",
    run: |module, context| apply(module, context, &mut rule),
};

/// A larger shift may be there to cancel most of its operand, and would do that less exactly after the sum.
const MAX_SHIFT: f64 = 8.0;

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(matches!(rw.op(node), Op::Conv { .. }))?;
    let before = rw.private_producer(rw.input(node, 0)?)?;
    let weights = rw.input(node, 1)?;
    let tensor = rw
        .constant(weights)
        .filter(|tensor| tensor.dtype() == DType::F32 && !tensor.is_empty())?;
    let operands = match scaling(rw, before) {
        Some((x, scale)) => {
            let length = tensor.len();
            [
                Some(x),
                Some(add_scaled(rw, weights, &[scale], 1, length)?),
                rw.input(node, 2),
            ]
        }
        None => {
            let (x, shift) = rw
                .either_way(before, BinaryOp::Add)
                .find_map(|(x, shift)| Some((x, rw.scalar_beside(shift, x)?)))?;
            [
                Some(x),
                Some(weights),
                Some(add_shifted_bias(rw, node, shift)?),
            ]
        }
    };
    let count = operands.iter().flatten().count();
    rw.rewrite_with_gaps(node, rw.op(node).clone(), &operands[..count])
}

fn add_shifted_bias(rw: &mut Rewriter<'_>, conv: NodeId, shift: f64) -> Option<ValueId> {
    let Op::Conv { window, .. } = rw.op(conv) else {
        return None;
    };
    // The padding is not shifted.
    require(
        window.padding == Padding::Explicit
            && window.pads.iter().all(|&pad| pad == 0)
            && shift.abs() <= MAX_SHIFT,
    )?;
    let weights = rw.constant(rw.input(conv, 1)?)?;
    let outputs = *weights.shape().first()?;
    let old = match rw.input(conv, 2) {
        Some(bias) => rw
            .constant(bias)
            .filter(|bias| bias.shape() == [outputs])?
            .to_f64s()
            .ok()?,
        None => vec![0.0; outputs],
    };
    let filters = weights
        .bytes()
        .as_chunks()
        .0
        .chunks(weights.len() / outputs);
    let sums = filters.map(|filter| {
        filter
            .iter()
            .map(|&weight| f64::from(f32::from_le_bytes(weight)))
            .sum::<f64>()
    });
    let bias: Vec<_> = old
        .into_iter()
        .zip(sums)
        .map(|(old, sum)| (old + shift * sum) as f32)
        .collect();
    require(bias.iter().all(|bias| bias.is_finite()))?;
    Some(rw.add_constant(Tensor::vector(bias)))
}
