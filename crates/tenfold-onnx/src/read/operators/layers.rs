//! Dense and normalizing layers.

use tenfold_ir::expr::decompose::{self, as_rows, group_of_each, moments, transpose_matrices};
use tenfold_ir::{DType, Layout, Op};

use crate::read::call::{Call, Outcome, Stop, only_if};

const LAYOUT: Layout = Layout::ChannelsFirst;

pub fn gemm(call: &mut Call<'_, '_>) -> Outcome {
    let given = &mut call.attributes;
    let alpha = given.or("alpha", 1.0)?;
    let beta = given.or("beta", 1.0)?;
    let transpose_a = given.or("transA", false)?;
    let transpose_b = given.or("transB", false)?;
    let rank = match call.ty(0).rank() {
        _ if call.opset < 29 => 2,
        rank => rank.ok_or(Stop::Untyped)?,
    };
    if rank == 2 {
        return call.add(Op::Gemm {
            alpha,
            beta,
            transpose_a,
            transpose_b,
        });
    }
    let has_whole_factors = alpha.fract() == 0.0 && beta.fract() == 0.0;
    only_if(
        call.dtype(0)?.is_float() || has_whole_factors,
        "of integers, with a fractional alpha or beta",
    )?;
    call.composite(1, |[mut a, mut b], bias| {
        if transpose_a {
            a = transpose_matrices(a, rank);
        }
        if transpose_b {
            b = b.transpose(&[1, 0]);
        }
        let c = bias[0].filter(|_| beta != 0.0);
        vec![decompose::gemm(a, b, c, alpha, beta)]
    })
}

/// Before operator set 13 it takes all axes from `axis` on as one.
pub fn softmax(call: &mut Call<'_, '_>) -> Outcome {
    let axis = call
        .attributes
        .or("axis", if call.opset < 13 { 1 } else { -1 })?;
    let log = call.operator() != "Softmax";
    if call.opset >= 13
        || axis == -1
        || call
            .ty(0)
            .rank()
            .is_some_and(|rank| axis == rank as i64 - 1)
    {
        return call.add(Op::Softmax { axis, log });
    }
    call.function(|x| {
        as_rows(x, axis, |rows| {
            rows.apply(Op::Softmax { axis: -1, log }, &[])
        })
    })
}

pub fn batch_norm(call: &mut Call<'_, '_>) -> Outcome {
    let given = &mut call.attributes;
    let epsilon = given.or("epsilon", 1e-5)?;
    let momentum = f64::from(given.or("momentum", 0.9f32)?);
    // Some exporters state `spatial=0` beside statistics for each channel, which can only have the usual meaning.
    let is_spatial = given.or("spatial", true)? || call.rank(1)? == 1;
    // Before operator set 14, more outputs ask for training.
    let is_training = call.attributes.or("training_mode", false)? || call.output_count() > 1;
    let gives_statistics = call.opset < 14;
    let op = Op::BatchNorm {
        epsilon,
        layout: LAYOUT,
    };
    if !is_spatial {
        only_if(!is_training, "in training with spatial=0")?;
        return call.composite(0, |[x, scale, bias, mean, variance], _| {
            vec![(x - mean) * ((variance + f64::from(epsilon)).rsqrt() * scale) + bias]
        });
    }
    if !is_training {
        return call.add(op);
    }
    let rank = call.ty(0).rank().ok_or(Stop::Untyped)?;
    let axes: Vec<i64> = (0..rank as i64).filter(|&axis| axis != 1).collect();
    call.composite(0, |[x, scale, bias, old_mean, old_variance], _| {
        let moments = moments(x.widened(), &axes);
        let [mean, variance] = [moments.mean, moments.variance]
            .map(|statistic| statistic.flat().cast(old_mean.dtype()));
        let [running_mean, running_variance] = [(old_mean, mean), (old_variance, variance)]
            .map(|(old, new)| old * momentum + new * (1.0 - momentum));
        let y = x.apply(op, &[scale, bias, mean, variance]);
        let mut results = vec![y, running_mean, running_variance];
        if gives_statistics {
            // ONNX Runtime's saved variance is the inverse deviation.
            results.extend([mean, (variance + f64::from(epsilon)).rsqrt()]);
        }
        results
    })
}

/// Checks that the type that a node asks to be computed in is the one that tenfold uses, or a narrower one that it hides.
fn only_usual_stash(call: &mut Call<'_, '_>) -> Outcome<()> {
    let asked = call.attributes.dtype("stash_type")?.unwrap_or(DType::F32);
    let used = if call.ty(0).dtype() == Some(DType::F64) {
        DType::F64
    } else {
        DType::F32
    };
    let is_hidden = asked.bits() < used.bits() && call.output_count() <= 1;
    only_if(
        asked == used || is_hidden,
        format_args!("with a stash_type of {asked}"),
    )
}

pub fn trailing_norm(call: &mut Call<'_, '_>) -> Outcome {
    let axis = call.attributes.or("axis", -1)?;
    let epsilon = call.attributes.or("epsilon", 1e-5)?;
    only_usual_stash(call)?;
    if call.operator() == "LayerNormalization" {
        return call.add(Op::LayerNorm { axis, epsilon });
    }
    let op = Op::RmsNorm { axis, epsilon };
    match call.ty(0).dtype().zip(call.ty(1).dtype()) {
        Some((own, to)) if own != to => {
            call.composite(0, |[x, scale], _| vec![x.apply(op, &[]).cast(to) * scale])
        }
        _ => call.add(op),
    }
}

pub fn group_norm(call: &mut Call<'_, '_>) -> Outcome {
    let epsilon = call.attributes.or("epsilon", 1e-5)?;
    if call.operator() == "InstanceNormalization" {
        return call.add(Op::GroupNorm {
            groups: None,
            epsilon,
            layout: LAYOUT,
        });
    }
    let groups: usize = call.attributes.required("num_groups")?;
    let op = Op::GroupNorm {
        groups: Some(groups),
        epsilon,
        layout: LAYOUT,
    };
    if call.opset >= 21 {
        only_usual_stash(call)?;
        return call.add(op);
    }
    // The first version has a scale and a bias for each group, not for each channel.
    call.composite(0, |[x, scale, bias], _| {
        let group_of_channel = group_of_each(x.size(1), x.integer(groups as i64));
        vec![x.apply(
            op,
            &[
                scale.gather(0, group_of_channel),
                bias.gather(0, group_of_channel),
            ],
        )]
    })
}
