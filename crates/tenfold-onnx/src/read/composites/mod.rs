//! The rare standard operators, each defined by a body of common ones.

pub mod activations;
pub mod arrays;
pub mod attention;
pub mod blocks;
pub mod detection;
pub mod images;
pub mod losses;
pub mod mixers;
pub mod packing;
pub mod quantized;
pub mod signals;
pub mod statistics;
pub mod text;
pub mod training;

use tenfold_ir::{BinaryOp, DType, Distribution, Op, Tensor};

use super::call::{Call, Outcome};

pub fn variadic(call: &mut Call<'_, '_>) -> Outcome {
    let kind = match call.operator() {
        "Min" => BinaryOp::Min,
        "Max" => BinaryOp::Max,
        _ => BinaryOp::Add,
    };
    let count = call.inputs.len();
    let is_mean = call.operator() == "Mean";
    call.expect_inputs(count.max(1), count)?;
    match count {
        1 => call.add(Op::Identity),
        2 if !is_mean => call.add(Op::binary(kind)),
        _ => call.composite(count - 1, |[first], rest| {
            let all = rest
                .iter()
                .flatten()
                .fold(first, |all, &next| all.binary(kind, next));
            vec![if is_mean { all / count as f64 } else { all }]
        }),
    }
}

/// Outside training it changes nothing. Its mask is a node apart, so that it can go when nothing reads it.
pub fn dropout(call: &mut Call<'_, '_>) -> Outcome {
    call.expect_inputs(1, 3)?;
    call.attributes.optional::<f32>("ratio")?;
    let seed = call
        .attributes
        .optional::<i64>("seed")?
        .map(|seed| seed as f32);
    if call.input(2).is_some() && call.ty(2).integers() != Some(vec![0]) {
        let stream = call.next_random_stream();
        return call.composite(2, |[x], rest| {
            let ratio = rest[0].map_or(x.constant(Tensor::scalar(0.5f64)), |ratio| {
                ratio.cast(DType::F64)
            });
            let ratio = rest[1].map_or(ratio, |is_training| ratio * is_training.cast(DType::F64));
            let draw = Op::Random {
                distribution: Distribution::Uniform,
                dtype: DType::F64,
                a: 0.0,
                b: 1.0,
                stream,
                seed,
            };
            let is_kept = x.shape().apply(draw, &[]).greater_equal(ratio);
            vec![
                (x.cast(DType::F64) * is_kept.cast(DType::F64) / (ratio.number(1.0) - ratio))
                    .cast(x.dtype()),
                is_kept,
            ]
        });
    }
    let mut mask = Vec::new();
    if call.output_count() > 1 {
        let dtype = if call.opset < 10 {
            call.dtype(0)?
        } else {
            DType::Bool
        };
        // Before operator set 12 the standard leaves the mask open, and ONNX Runtime gives zeros.
        let fill = Op::Fill {
            value: Tensor::scalar(call.opset >= 12),
        };
        mask = call
            .composite(2, |[x], _| vec![x, x.shape().apply(fill, &[]).cast(dtype)])?
            .split_off(1);
    }
    call.inputs.truncate(1);
    let node = call.add_with_bodies(Op::Identity, &[], 1);
    Ok([call.outputs_of(node)?, mask].concat())
}

pub fn bernoulli(call: &mut Call<'_, '_>) -> Outcome {
    let to = call.attributes.dtype("dtype")?;
    let seed = call.attributes.optional("seed")?;
    let stream = call.next_random_stream();
    call.function(|x| {
        let chance = x.widened();
        let draw = Op::Random {
            distribution: Distribution::Uniform,
            dtype: chance.dtype(),
            a: 0.0,
            b: 1.0,
            stream,
            seed,
        };
        x.shape()
            .apply(draw, &[])
            .less(chance)
            .cast(to.unwrap_or(x.dtype()))
    })
}

/// Each draw takes the class at which the running sum of the probabilities passes it.
pub fn multinomial(call: &mut Call<'_, '_>) -> Outcome {
    let to = call.attributes.dtype("dtype")?.unwrap_or(DType::I32);
    let seed = call.attributes.optional("seed")?;
    let count = call.attributes.or("sample_size", 1)?;
    let stream = call.next_random_stream();
    call.function(|x| {
        let running = x.cast(DType::F64).softmax(-1).cumsum(1);
        let draw = Op::Random {
            distribution: Distribution::Uniform,
            dtype: DType::F64,
            a: 0.0,
            b: 1.0,
            stream,
            seed,
        };
        let draws = x
            .sizes(0, 1)
            .concat(0, &[x.list(&[count])])
            .apply(draw, &[])
            * running.slice(1, -1, i64::MAX);
        running
            .unsqueeze([1])
            .less_equal(draws.unsqueeze([2]))
            .cast(to)
            .sum(2)
    })
}

pub fn eye(call: &mut Call<'_, '_>) -> Outcome {
    let to = call.attributes.dtype("dtype")?;
    let diagonal = call.attributes.or("k", 0)?;
    call.function(|x| {
        let offsets = x.size(1).iota() - x.size(0).iota().unsqueeze([1]);
        offsets
            .equal(x.integer(diagonal))
            .reshape_like(x)
            .cast(to.unwrap_or(x.dtype()))
    })
}
