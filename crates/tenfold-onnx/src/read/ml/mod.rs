//! The classical models of `ai.onnx.ml`, each a composite. Where the standard is silent, the meaning is ONNX Runtime's.

pub mod encoders;
pub mod features;
pub mod linear;
pub mod maps;
pub mod svm;
pub mod trees;

use std::f64::consts::{PI, SQRT_2};

use tenfold_ir::expr::Expr;
use tenfold_ir::{ArgOp, DType, Tensor};

use super::Result;
use super::call::Call;
use crate::error::refuse;

/// A matrix with a row for each sample. A vector is one sample.
fn samples(x: Expr<'_>) -> Expr<'_> {
    x.flatten(-1)
}

fn floats(call: &mut Call<'_, '_>, name: &str) -> Result<Tensor> {
    call.attributes.list::<Vec<f32>>(name).map(Tensor::vector)
}

/// The list of integers or the list of strings, whichever is given.
fn integers_or_strings(call: &mut Call<'_, '_>, integers: &str, strings: &str) -> Result<Tensor> {
    match (
        call.attributes.list::<Vec<i64>>(integers)?,
        call.attributes.list::<Vec<String>>(strings)?,
    ) {
        (numbers, words) if numbers.is_empty() == words.is_empty() => {
            refuse!("it needs either {integers:?} or {strings:?}")
        }
        (numbers, words) => Ok(if words.is_empty() {
            Tensor::vector(numbers)
        } else {
            Tensor::vector(words)
        }),
    }
}

/// The label of each row's first greatest score.
fn best_label(scores: Expr<'_>, labels: Tensor) -> Expr<'_> {
    let best = scores.arg_reduce(ArgOp::Max, 1);
    scores.constant(labels).gather(0, best)
}

/// What is done to the scores at the end.
#[derive(Clone, Copy, PartialEq)]
enum Transform {
    None,
    Softmax,
    Logistic,
    SoftmaxZero,
    Probit,
}

impl Transform {
    /// In the order in which ONNX Runtime reads `TreeEnsemble`'s codes. The standard has the softmax before the logistic.
    const ALL: crate::names::Table<Transform> = &[
        ("NONE", Transform::None),
        ("LOGISTIC", Transform::Logistic),
        ("SOFTMAX", Transform::Softmax),
        ("SOFTMAX_ZERO", Transform::SoftmaxZero),
        ("PROBIT", Transform::Probit),
    ];

    fn of(call: &mut Call<'_, '_>) -> Result<Transform> {
        call.attributes.choice("post_transform", "NONE", |word| {
            crate::names::find(Transform::ALL, word)
        })
    }

    /// What ONNX Runtime does to a regressor's scores. A single one only ever gets the probit.
    fn for_targets(self, targets: usize) -> Transform {
        if targets == 1 && self != Transform::Probit {
            Transform::None
        } else {
            self
        }
    }

    fn apply(self, scores: Expr<'_>) -> Expr<'_> {
        match self {
            Transform::None => scores,
            Transform::Softmax => scores.softmax(-1),
            Transform::Logistic => scores.sigmoid(),
            Transform::SoftmaxZero => {
                let is_zero = scores.abs().less_equal(1e-7);
                scores
                    .unless(is_zero, f64::NEG_INFINITY)
                    .softmax(-1)
                    .unless(is_zero, 0.0)
            }
            Transform::Probit => {
                // Winitzki's approximation of the inverse error function, which ONNX's reference has too.
                const A: f64 = 0.147;
                let x = scores.cast(DType::F64) * 2.0 - 1.0;
                let log = (x.number(1.0) - x * x).log();
                let middle = log * 0.5 + 2.0 / (PI * A);
                let size = ((middle * middle - log / A).sqrt() - middle).abs().sqrt();
                (size * x.sign() * SQRT_2).cast(scores.dtype())
            }
        }
    }
}
