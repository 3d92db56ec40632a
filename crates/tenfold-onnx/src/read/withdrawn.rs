//! Operators and forms that ONNX has withdrawn, but that old models hold and ONNX Runtime still runs.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::moments;
use tenfold_ir::{Op, Tensor, Type};

use super::call::{Call, Outcome};
use super::operators::named_activations::Activation;
use crate::error::refuse;
use crate::proto;

pub fn affine(call: &mut Call<'_, '_>) -> Outcome {
    let alpha = call.number("alpha", 1.0)?;
    let beta = call.number("beta", 0.0)?;
    call.function(|x| x * alpha + beta)
}

pub fn scale(call: &mut Call<'_, '_>) -> Outcome {
    let scale = call.number("scale", 1.0)?;
    call.function(|x| x * scale)
}

/// `ScaledTanh` and `ParametricSoftplus`.
pub fn activation(call: &mut Call<'_, '_>) -> Outcome {
    let parameters = [
        call.attributes.required("alpha")?,
        call.attributes.required("beta")?,
    ];
    let activation = Activation::fused(call.operator(), &parameters)?;
    call.function(|x| activation.apply(x))
}

pub fn image_scaler(call: &mut Call<'_, '_>) -> Outcome {
    let scale = call.number("scale", 1.0)?;
    let bias = call.attributes.optional::<Vec<f32>>("bias")?;
    call.function(|x| {
        let by_channel = |bias| {
            x.constant(Tensor::vector(bias))
                .cast(x.dtype())
                .unsqueeze([1, 2])
        };
        (x * scale).plus(bias.map(by_channel))
    })
}

/// A `scale` is the height and the width that are kept, and then the far borders mean nothing.
pub fn crop(call: &mut Call<'_, '_>) -> Outcome {
    call.attributes.required::<Vec<usize>>("border")?;
    let border = call.sizes("border", 4, 0)?;
    let has_size = call.attributes.take("scale").is_some();
    let size = call.sizes("scale", 2, 0)?;
    call.function(|x| {
        let starts = x.list(&[border[1], border[0]]);
        let sizes = if has_size {
            x.list(&size)
        } else {
            x.sizes(2, None) - starts - x.list(&[border[3], border[2]])
        };
        // The reshape fails where a slice would quietly give less than was asked for.
        x.apply(Op::Slice, &[starts, starts + sizes, x.list(&[2, 3])])
            .reshape_to(&[x.sizes(0, 2), sizes])
    })
}

pub fn dynamic_slice(call: &mut Call<'_, '_>) -> Outcome {
    call.composite(1, |[x, starts, ends], axes| {
        x.node(Op::Slice, &[Some(starts), Some(ends), axes[0]], 1)
    })
}

/// `MeanVarianceNormalization` before operator set 9.
pub fn mean_variance(call: &mut Call<'_, '_>) -> Outcome {
    let axes: &[i64] = match call.attributes.or("across_channels", false)? {
        true => &[0, 1, 2, 3],
        false => &[0, 2, 3],
    };
    let scales = call.attributes.or("normalize_variance", true)?;
    call.function(|x| {
        let moments = moments(x, axes);
        if scales {
            moments.centered / moments.variance.sqrt()
        } else {
            moments.centered
        }
    })
}

/// `Scan` in operator set 8. Each operand has a batch axis first, and each sample may have a length of its own.
pub fn batched_scan(call: &mut Call<'_, '_>) -> Outcome {
    let scanned: usize = call.attributes.required("num_scan_inputs")?;
    let reversed: Vec<bool> = call.attributes.list("directions")?;
    let source: &proto::Graph = call.attributes.required("body")?;
    let count = call.inputs.len().saturating_sub(1);
    if !(1..=count).contains(&scanned)
        || source.inputs.len() != count
        || source.outputs.len() < count - scanned
    {
        refuse!("its body and \"num_scan_inputs\" do not suit its operands");
    }
    let carried = count - scanned;
    let mut types = Vec::new();
    for index in 0..count {
        let dtype = call.dtype(index + 1)?;
        let outer_axes = if index < carried { 1 } else { 2 };
        let shape = call
            .ty(index + 1)
            .shape()
            .and_then(|shape| shape.get(outer_axes..));
        types.push(shape.map_or(Type::unranked(dtype), |shape| {
            Type::tensor(dtype, shape.to_vec())
        }));
    }
    let body = call.reader.read_body(source, &types)?;
    call.composite(count + 1, |[], all| {
        let mut operands: Vec<_> = all[1..].iter().flatten().copied().collect();
        let last = operands[count - 1];
        let builder = last.builder();
        let lengths = all[0].unwrap_or_else(|| last.size(1).expand(&[last.size(0)]));
        let reverse = Op::ReverseSequence {
            batch_axis: 0,
            time_axis: 1,
        };
        for (sequence, &is_reversed) in operands[carried..].iter_mut().zip(&reversed) {
            if is_reversed {
                *sequence = sequence.apply(reverse.clone(), &[lengths]);
            }
        }
        operands.push(last.size(1).iota().greater_equal(lengths.unsqueeze([1])));
        builder.scan(&[], &operands, |sample| {
            builder.scan(&sample[..carried], &sample[carried..], |step| {
                let results = builder.inline(body, &step[..count]);
                match all[0] {
                    Some(_) => unless_over(results, &step[..carried], step[count]),
                    None => results,
                }
            })
        })
    })
}

/// Past its end, a sample keeps its states and gives zeros.
fn unless_over<'b>(
    results: Vec<Expr<'b>>,
    states: &[Expr<'b>],
    is_over: Expr<'b>,
) -> Vec<Expr<'b>> {
    let masked = |(index, result): (usize, Expr<'b>)| {
        let idle = states.get(index).copied();
        result.unless(is_over, idle.unwrap_or_else(|| result.number(0.0)))
    };
    results.into_iter().enumerate().map(masked).collect()
}
