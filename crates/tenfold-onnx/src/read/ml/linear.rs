//! Linear models.

use tenfold_ir::expr::Expr;
use tenfold_ir::{DType, Tensor};

use super::{Transform, best_label, floats, integers_or_strings, samples};
use crate::read::call::{Call, Outcome, only_if};

/// The coefficients have a row for each of `count` scores.
pub(super) fn scores(
    x: Expr<'_>,
    coefficients: Tensor,
    count: usize,
    intercepts: Tensor,
) -> Expr<'_> {
    let weights = x
        .constant(coefficients)
        .reshape(&[count as i64, -1])
        .transpose(&[1, 0]);
    samples(x)
        .cast(DType::F32)
        .matmul(weights)
        .plus((!intercepts.is_empty()).then(|| x.constant(intercepts)))
}

pub fn regressor(call: &mut Call<'_, '_>) -> Outcome {
    let coefficients = floats(call, "coefficients")?;
    let intercepts = floats(call, "intercepts")?;
    let targets = call.attributes.or("targets", 1)?;
    let transform = Transform::of(call)?;
    call.function(|x| {
        transform
            .for_targets(targets)
            .apply(scores(x, coefficients, targets, intercepts))
    })
}

pub fn classifier(call: &mut Call<'_, '_>) -> Outcome {
    let coefficients = floats(call, "coefficients")?;
    let intercepts = floats(call, "intercepts")?;
    let labels = integers_or_strings(call, "classlabels_ints", "classlabels_strings")?;
    let transform = Transform::of(call)?;
    // It says how the model was trained, and the transform already follows from that.
    call.attributes.optional::<i64>("multi_class")?;
    only_if(
        intercepts.len() == labels.len() && labels.len() > 1,
        "without an intercept for each class",
    )?;
    call.composite(0, |[x], _| {
        let scores = scores(x, coefficients, labels.len(), intercepts);
        vec![best_label(scores, labels), transform.apply(scores)]
    })
}
