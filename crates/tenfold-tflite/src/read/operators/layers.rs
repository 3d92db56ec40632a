//! Products, normalizations and transforms.

use tenfold_ir::expr::decompose::transpose_matrices;
use tenfold_ir::{DType, Layout, Op, Quantization, ReduceOp};

use super::{Call, Definition, Expr, Result, composite, plain};
use crate::error::refuse;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "FULLY_CONNECTED" => plain(fully_connected).plain_if(takes_rows),
        "BATCH_MATMUL" => {
            plain(batch_matmul).plain_if(|call| !call.flag("adj_x") && !call.flag("adj_y"))
        }
        "SOFTMAX" => plain(softmax).plain_if(|call| call.float("beta") == 1.0),
        "LOG_SOFTMAX" => plain(|call| {
            Ok(call.input(0)?.apply(
                Op::Softmax {
                    axis: -1,
                    log: true,
                },
                &[],
            ))
        }),
        "L2_NORMALIZATION" => composite(l2_normalization),
        "LOCAL_RESPONSE_NORMALIZATION" => composite(local_response_normalization),
        "INSTANCE_NORM" => plain(instance_norm),
        "RMS_NORM" => plain(|call| {
            Ok(call.input(0)?.apply(
                Op::RmsNorm {
                    axis: -1,
                    epsilon: call.float("epsilon"),
                },
                &[call.input(1)?],
            ))
        }),
        "RFFT2D" => composite(real_transform),
        _ => return None,
    })
}

pub fn custom_definition(name: &str) -> Option<Definition> {
    (name == "aeq.hadamard_rotation").then(|| composite(hadamard_rotation))
}

/// The orthonormal Hadamard transform of each run of elements, by which LiteRT's quantizer spreads outliers. A large one
/// is a product of small ones, each over some bits of an element's index.
fn hadamard_rotation<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    const MAX_FACTOR: i64 = 64;
    let x = call.input(0)?;
    let size = call.settings()?.count("hadamard_size")?;
    if size.count_ones() != 1 || x.known_size(-1).is_some_and(|depth| depth % size != 0) {
        refuse!(
            "`hadamard_size` is {size}, expected a power of two that divides the rows of {}",
            x.ty()
        );
    }
    let mut rotated = x;
    let mut left = size;
    while left > 1 {
        let factor = left.min(MAX_FACTOR);
        let entry = |place: i64| {
            let is_negative = ((place / factor) & (place % factor)).count_ones() % 2 == 1;
            (if is_negative { -1.0 } else { 1.0 }) / (factor as f64).sqrt()
        };
        let matrix = Vec::from_iter((0..factor * factor).map(entry));
        let matrix = call
            .builder
            .numbers(&matrix, x.dtype())
            .reshape(&[factor, factor]);
        let runs = rotated.reshape(&[-1, size / factor, factor]);
        rotated = runs.matmul(matrix).transpose(&[0, 2, 1]);
        left /= factor;
    }
    Ok(rotated.reshape_like(x))
}

/// Runtimes add an integer bias to the integer sum, so its scale is the product's, whatever the file says.
pub fn bias<'c>(call: &Call<'c>, index: usize, x: usize, weights: usize) -> Option<Expr<'c>> {
    let bias = call
        .stored(index)
        .ok()
        .filter(|bias| bias.known_size(0) != Some(0))?;
    Some(match call.quantization(x).zip(call.quantization(weights)) {
        Some((x, weights)) if bias.dtype().is_integer() => {
            let scales: Vec<_> = weights
                .scales
                .iter()
                .map(|scale| scale * x.scales[0])
                .collect();
            bias.flat().dequantize(&Quantization {
                zero_points: vec![0; scales.len()],
                scales,
                axis: 0,
            })
        }
        _ => call.real(index, bias.flat()),
    })
}

/// Whether the input of a dense layer already is a matrix of the right width.
fn takes_rows(call: &Call<'_>) -> bool {
    let (Ok(x), Ok(weights)) = (call.stored(0), call.stored(1)) else {
        return false;
    };
    x.ty().rank() == Some(2)
        && x.known_size(1).is_some()
        && x.known_size(1) == weights.known_size(1)
}

/// Reshapes lie outside the quantization, so that a backend finds that next to the product.
fn fully_connected<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    if call.int("weights_format") != 0 {
        refuse!("tenfold does not read shuffled weights");
    }
    let x = call.stored(0)?;
    let weights = call.stored(1)?;
    let is_matrix = takes_rows(call);
    let size = |axis| {
        weights.known_size(axis).map_or_else(
            || weights.size_list(axis),
            |size| call.builder.list(&[size]),
        )
    };
    let rows = if is_matrix {
        x
    } else {
        x.reshape_to(call.builder.list(&[-1]).concat(0, &[size(1)]))
    };
    let y = call.activate(
        call.real(0, rows)
            .dense(call.input(1)?, bias(call, 2, 0, 1)),
    )?;
    if is_matrix || !call.flag("keep_num_dims") {
        return Ok(y);
    }
    Ok(call
        .store(call.output(0)?, y)?
        .reshape_to(x.sizes(0, -1).concat(0, &[size(0)])))
}

fn batch_matmul<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let operand = |index, adjoint| {
        let mut x = call.input(index)?;
        // Unquantized bytes may be summed in `i32`.
        if x.dtype().is_integer() {
            x = x.cast(call.output_dtype(0)?);
        }
        if !call.flag(adjoint) {
            return Ok(x);
        }
        let rank @ 2.. = x.rank()? else {
            refuse!("input {index} is {}, expected matrices", x.ty())
        };
        Ok(transpose_matrices(x, rank as usize))
    };
    Ok(operand(0, "adj_x")?.matmul(operand(1, "adj_y")?))
}

fn softmax<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.input(0)?;
    let beta = f64::from(call.float("beta"));
    let y = x.scaled(beta).softmax(-1);
    Ok(match (call.output_quantization()?, call.output_dtype(0)?) {
        // For unsigned bytes LiteRT takes the zero point for 0.
        (Some(own), DType::U8) => y.quantize(
            &Quantization {
                zero_points: vec![0; own.scales.len()],
                ..own
            },
            DType::U8,
        ),
        _ => y,
    })
}

fn l2_normalization<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.input(0)?;
    call.activate(
        x / (x * x)
            .reduce_keepdims(ReduceOp::Sum, &[-1])
            .sqrt()
            .max(1e-6),
    )
}

fn local_response_normalization<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let Ok(radius) = usize::try_from(call.int("radius")) else {
        refuse!("`radius` is negative")
    };
    let size = 2 * radius + 1;
    let alpha = call.float("alpha") * size as f32;
    let beta = call.float("beta");
    let bias = call.float("bias");
    Ok(call
        .input(0)?
        .transpose(&[0, 3, 1, 2])
        .apply(
            Op::Lrn {
                size,
                alpha,
                beta,
                bias,
            },
            &[],
        )
        .transpose(&[0, 2, 3, 1]))
}

fn instance_norm<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.input(0)?;
    let (layout, axis) = if x.rank()? == 3 {
        (Layout::ChannelsFirst, 1)
    } else {
        (Layout::ChannelsLast, 3)
    };
    let per_channel = |index| -> Result<_> {
        let values = call.input(index)?.flat();
        Ok(if values.known_size(0) == x.known_size(axis) {
            values
        } else {
            values.expand(x.size_list(axis))
        })
    };
    let op = Op::GroupNorm {
        groups: None,
        epsilon: call.float("epsilon"),
        layout,
    };
    call.activate(x.apply(op, &[per_channel(1)?, per_channel(2)?]))
}

fn real_transform<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.input(0)?.unsqueeze([-1]);
    let lengths = call.index(1)?;
    let rows = x.apply(
        Op::Dft {
            axis: -2,
            inverse: false,
            onesided: true,
        },
        &[lengths.at(0, 1)],
    );
    let planes = rows.apply(
        Op::Dft {
            axis: -3,
            inverse: false,
            onesided: false,
        },
        &[lengths.at(0, 0)],
    );
    Ok(planes.bitcast(DType::C64))
}
