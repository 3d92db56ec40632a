//! Support vector machines.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::eye;
use tenfold_ir::{DType, ReduceOp, ScatterOp, Tensor};

use super::{Transform, best_label, floats, integers_or_strings, linear, samples};
use crate::error::refuse;
use crate::names::find;
use crate::read::call::{Call, Outcome, only_if};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Linear,
    Polynomial,
    Radial,
    Sigmoid,
}

struct Kernel {
    kind: Kind,
    /// Gamma, the constant term and the degree.
    parameters: [f64; 3],
    vectors: Tensor,
}

impl Kernel {
    fn of(call: &mut Call<'_, '_>) -> Outcome<Kernel> {
        let kinds = &[
            ("LINEAR", Kind::Linear),
            ("POLY", Kind::Polynomial),
            ("RBF", Kind::Radial),
            ("SIGMOID", Kind::Sigmoid),
        ];
        let kind = call
            .attributes
            .choice("kernel_type", "LINEAR", |word| find(kinds, word))?;
        let Ok(parameters) =
            <[f32; 3]>::try_from(call.attributes.or("kernel_params", vec![0f32; 3])?)
        else {
            refuse!("attribute \"kernel_params\" must be three floats");
        };
        Ok(Kernel {
            kind,
            parameters: parameters.map(f64::from),
            vectors: floats(call, "support_vectors")?,
        })
    }

    /// The kernel of each sample and each of the `count` support vectors.
    fn apply(self, x: Expr<'_>, count: i64) -> Expr<'_> {
        let [gamma, constant, degree] = self.parameters;
        let x = samples(x).cast(DType::F32);
        let vectors = x
            .constant(self.vectors)
            .reshape(&[count, -1])
            .transpose(&[1, 0]);
        match self.kind {
            Kind::Linear => x.matmul(vectors),
            Kind::Polynomial => (x.matmul(vectors) * gamma + constant).pow(degree),
            Kind::Sigmoid => (x.matmul(vectors) * gamma + constant).tanh(),
            Kind::Radial => {
                // Far from the origin, a distance is a small difference of large squares.
                let [x, vectors] = [x, vectors].map(|points| points.cast(DType::F64));
                let squares = x.reduce_keepdims(ReduceOp::SumSquare, &[1])
                    + vectors.reduce_keepdims(ReduceOp::SumSquare, &[0]);
                ((squares - x.matmul(vectors) * 2.0).cast(DType::F32) * -gamma).exp()
            }
        }
    }
}

pub fn regressor(call: &mut Call<'_, '_>) -> Outcome {
    let kernel = Kernel::of(call)?;
    let coefficients = floats(call, "coefficients")?;
    let rho = floats(call, "rho")?;
    let count = call.attributes.or("n_supports", 0i64)?;
    let is_one_class = call.attributes.or("one_class", false)?;
    only_if(
        Transform::of(call)? == Transform::None,
        "with a post_transform",
    )?;
    call.function(|x| {
        let y = linear::scores(
            if count > 0 { kernel.apply(x, count) } else { x },
            coefficients,
            1,
            rho,
        );
        if is_one_class {
            y.number(-1.0).unless(y.greater(0.0), 1.0)
        } else {
            y
        }
    })
}

/// Couples `[samples, classes, classes]` chances that one class beats another into a probability for each class, by the
/// second method of Wu, Lin and Weng. It stops where LIBSVM does, which decides the third digit.
fn coupled(beats: Expr<'_>, classes: usize) -> Expr<'_> {
    const MIN_ITERATIONS: usize = 100;
    const TOLERANCE: f64 = 0.005;
    let loses = beats.transpose(&[0, 2, 1]);
    let count = beats.integer(classes as i64);
    let is_diagonal = eye(count, count);
    let diagonal = (loses * loses).reduce_keepdims(ReduceOp::Sum, &[2]);
    let matrix = (beats * loses * -1.0).unless(is_diagonal, diagonal);
    let residuals = |chances| {
        let product = matrix.matmul(chances);
        (product * chances).reduce_keepdims(ReduceOp::Sum, &[1]) - product
    };
    let even = beats.number(1.0 / classes as f64).expand(diagonal.shape());
    let chances = beats
        .integer(classes.max(MIN_ITERATIONS) as i64)
        .times(&[even], |turn| {
            let error = residuals(turn[2])
                .abs()
                .reduce_keepdims(ReduceOp::Max, &[1]);
            let is_off = error.greater_equal(TOLERANCE / classes as f64);
            let swept = beats.builder().scan(
                &turn[2..],
                &[is_diagonal.cast(DType::F32).unsqueeze([2])],
                |step| {
                    let change = residuals(step[0]) / diagonal * step[1];
                    vec![(step[0] + change) / (change.reduce_keepdims(ReduceOp::Sum, &[1]) + 1.0)]
                },
            );
            vec![
                is_off.cast(DType::F32).total().greater(0.0),
                turn[2].unless(is_off, swept[0]),
            ]
        });
    chances[0].reshape_to(beats.sizes(0, 2))
}

/// Each pair of classes has a score, and votes for the first if that is positive.
pub fn classifier(call: &mut Call<'_, '_>) -> Outcome {
    let kernel = Kernel::of(call)?;
    let coefficients = floats(call, "coefficients")?;
    let rho = floats(call, "rho")?;
    let slopes = floats(call, "prob_a")?;
    let shifts = floats(call, "prob_b")?;
    let labels = integers_or_strings(call, "classlabels_ints", "classlabels_strings")?;
    let counts = call.attributes.list::<Vec<usize>>("vectors_per_class")?;
    let classes = labels.len();
    only_if(
        Transform::of(call)? == Transform::None,
        "with a post_transform",
    )?;
    only_if(!counts.is_empty(), "without support vectors")?;
    let total = counts
        .iter()
        .fold(0usize, |total, &count| total.saturating_add(count));
    if classes < 2
        || counts.len() != classes
        || rho.len() != classes * (classes - 1) / 2
        || total.checked_mul(classes - 1) != Some(coefficients.len())
    {
        refuse!("its lists do not suit {classes} classes");
    }
    let pairs: Vec<[i64; 2]> = (0..classes as i64)
        .flat_map(|a| (a + 1..classes as i64).map(move |b| [a, b]))
        .collect();
    call.composite(0, |[x], _| {
        let count = classes as i64;
        let others = classes as i64 - 1;
        let list = |entry: &dyn Fn(i64, i64) -> i64| {
            x.list(&pairs.iter().map(|&[a, b]| entry(a, b)).collect::<Vec<_>>())
        };
        let kernels = kernel.apply(x, total as i64);
        let weights = x
            .constant(coefficients)
            .reshape(&[others, -1])
            .transpose(&[1, 0]);
        // What each class's own vectors add to its score against each other class.
        let mut shares = Vec::new();
        let mut end = 0;
        for own in counts {
            let start = end;
            end = start + own as i64;
            shares.push(
                kernels
                    .slice(1, start, end)
                    .matmul(weights.slice(0, start, end)),
            );
        }
        let shares = shares[0].concat(1, &shares[1..]);
        let scores = shares.gather(1, list(&|a, b| a * others + b - 1))
            + shares.gather(1, list(&|a, b| b * others + a))
            + x.constant(rho);
        let tally = |width, columns, values| {
            let [columns, values] =
                [columns, values].map(|operand| Expr::expand(operand, scores.shape()));
            let blank = scores.zeros(&[scores.size(0), x.integer(width)]);
            blank.scatter_elements(1, ScatterOp::Add, columns, values)
        };
        let winners = list(&|_, b| b).unless(scores.greater(0.0), list(&|a, _| a));
        let label = best_label(tally(count, winners, scores.number(1.0)), labels);
        if slopes.is_empty() {
            return vec![
                label,
                if classes == 2 {
                    (scores * -1.0).concat(1, &[scores])
                } else {
                    scores
                },
            ];
        }
        let first = ((scores * x.constant(slopes) + x.constant(shifts)) * -1.0).sigmoid();
        let first = first.clip(1e-7, 1.0 - 1e-7);
        let beats = tally(count * count, list(&|a, b| a * count + b), first)
            + tally(
                count * count,
                list(&|a, b| b * count + a),
                first.number(1.0) - first,
            );
        vec![label, coupled(beats.split_last_axis(count), classes)]
    })
}
