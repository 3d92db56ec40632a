//! One step of an optimizer, of the domain `ai.onnx.preview.training`.

use tenfold_ir::expr::Expr;

use crate::error::refuse;
use crate::names::find;
use crate::read::call::{Call, Outcome};

/// The operands are the rate, the step's number, and `N` lists: the tensors, their gradients, and each kind of state.
/// `update` gives the new tensor and states, from the first two and an entry of each list.
fn each_tensor<const N: usize>(
    call: &mut Call<'_, '_>,
    update: impl for<'b> Fn([Expr<'b>; 2], [Expr<'b>; N]) -> Vec<Expr<'b>>,
) -> Outcome {
    let count = call.inputs.len().saturating_sub(2) / N;
    let decay = call.number("norm_coefficient", 0.0)?;
    if count == 0 {
        refuse!("it has no tensor to update");
    }
    call.expect_inputs(2 + N * count, 2 + N * count)?;
    call.composite(N * count, |[rate, step], lists| {
        let lists: Vec<_> = lists.iter().flatten().copied().collect();
        let one = |index: usize| {
            let mut own: [Expr<'_>; N] = std::array::from_fn(|list| lists[list * count + index]);
            own[1] = own[1] + own[0] * decay;
            update([rate, step].map(|number| number.cast(own[0].dtype())), own)
        };
        let all: Vec<_> = (0..count).map(one).collect();
        (0..N - 1)
            .flat_map(|list| all.iter().map(move |results| results[list]))
            .collect()
    })
}

pub fn adagrad(call: &mut Call<'_, '_>) -> Outcome {
    let slowing = call.number("decay_factor", 0.0)?;
    let epsilon = call.number("epsilon", 1e-6)?;
    each_tensor(call, |[rate, step], [x, gradient, squares]| {
        let squares = squares + gradient * gradient;
        vec![
            x - rate / (step * slowing + 1.0) * gradient / (squares.sqrt() + epsilon),
            squares,
        ]
    })
}

pub fn adam(call: &mut Call<'_, '_>) -> Outcome {
    let alpha = call.number("alpha", 0.9)?;
    let beta = call.number("beta", 0.999)?;
    let epsilon = call.number("epsilon", 1e-6)?;
    let shrinking = call.number("norm_coefficient_post", 0.0)?;
    each_tensor(call, |[rate, step], [x, gradient, mean, squares]| {
        let mean = mean * alpha + gradient * (1.0 - alpha);
        let squares = squares * beta + gradient * gradient * (1.0 - beta);
        let [of_mean, of_squares] =
            [alpha, beta].map(|kept| x.number(1.0) - x.number(kept).pow(step));
        let rate = rate.unless(step.greater(0.0), rate * of_squares.sqrt() / of_mean);
        vec![
            (x - rate * mean / (squares.sqrt() + epsilon)) * (1.0 - shrinking),
            mean,
            squares,
        ]
    })
}

pub fn momentum(call: &mut Call<'_, '_>) -> Outcome {
    let given = &mut call.attributes;
    let alpha = f64::from(given.required::<f32>("alpha")?);
    let beta = f64::from(given.required::<f32>("beta")?);
    let looks_ahead = given.choice("mode", "", |word| {
        find(&[("standard", false), ("nesterov", true)], word)
    })?;
    each_tensor(call, |[rate, step], [x, gradient, velocity]| {
        let velocity = velocity * alpha + gradient * x.number(1.0).unless(step.greater(0.0), beta);
        vec![
            x - rate
                * if looks_ahead {
                    gradient + velocity * alpha
                } else {
                    velocity
                },
            velocity,
        ]
    })
}
