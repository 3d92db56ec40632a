//! Quantization that `QUANTIZE` and `DEQUANTIZE` cannot say, as operators that the format has.

use tenfold_ir::expr::{Expr, integer_range};
use tenfold_ir::{DType, Graph, NodeId, Op, Quantization, ReduceOp, Tensor, Use};

use super::{parameters, producer, single_parameters, undoing_reader};
use crate::write::expansions::Expansion;
use crate::write::{Result, inexpressible};

/// So many products of bytes add up to less than 2^24, so that floats hold their sum exactly.
const MAX_EXACT_DEPTH: i64 = 256;

/// Whether a node is a `quantize` or a `dequantize` that becomes the builtin operator.
pub fn is_builtin(graph: &Graph, id: NodeId) -> bool {
    let node = graph.node(id);
    let Some(x) = node.input(0) else {
        return false;
    };
    let dtype = graph.ty(x).dtype();
    let single = single_parameters(graph, node);
    match node.op() {
        // Any other operator would take the integers for the numbers that they stand for.
        Op::Quantize {
            to: DType::I8 | DType::U8,
            ..
        } => single.is_some_and(|own| {
            let suits = |place| {
                place_is_output(graph, place) || undoing_reader(graph, place, &own).is_some()
            };
            dtype == Some(DType::F32) && graph.value(node.outputs()[0]).uses().all(suits)
        }),
        Op::Dequantize { .. } if graph.constant(x).is_some() => {
            let is_narrow = matches!(dtype, Some(DType::I8 | DType::U8 | DType::I4 | DType::U4));
            is_narrow && parameters(graph, node).is_some()
        }
        Op::Dequantize { .. } => {
            let stated = graph
                .ty(x)
                .as_tensor()
                .and_then(|ty| ty.quantization.as_deref().cloned());
            let quantizer =
                producer(graph, x).filter(|own| matches!(own.op(), Op::Quantize { .. }));
            single.is_some() && single == stated.or_else(|| parameters(graph, quantizer?))
        }
        _ => false,
    }
}

fn place_is_output(graph: &Graph, place: Use) -> bool {
    matches!(place, Use::Output(block, _) if block == graph.root())
}

/// A scale or a zero point as floats that broadcast with `x`.
fn spread<'b>(parameter: Expr<'b>, x: Expr<'b>, axis: i64) -> Result<Expr<'b>> {
    let floats = parameter.cast(DType::F32);
    Ok(match floats.ty().rank() {
        Some(0) => floats,
        _ if floats.known_size(0) == Some(1) => floats.scalar(),
        _ => floats.along(x.axis(axis)? as usize, x.rank()? as usize),
    })
}

fn centered<'b>(x: Expr<'b>, zero_point: Option<Expr<'b>>, axis: i64) -> Result<Expr<'b>> {
    Ok(match zero_point {
        Some(zero_point) => x.cast(DType::F32) - spread(zero_point, x, axis)?,
        None => x.cast(DType::F32),
    })
}

pub fn quantize<'b>(node: &Expansion<'b>, to: DType, axis: i64) -> Result<Expr<'b>> {
    let (Some((low, high)), Some(scale)) = (integer_range(to), node.operand(1)) else {
        inexpressible!("it can give only integers");
    };
    let x = node.x.cast(DType::F32);
    let zero_point = node
        .operand(2)
        .map(|own| spread(own, x, axis))
        .transpose()?;
    let steps = (x / spread(scale, x, axis)?).round().plus(zero_point);
    Ok(steps.clip(low, high).cast(to))
}

pub fn dequantize<'b>(
    node: &Expansion<'b>,
    to: DType,
    axis: i64,
    block: usize,
) -> Result<Expr<'b>> {
    let Some(scale) = node.operand(1) else {
        inexpressible!("it needs a scale");
    };
    if block == 0 {
        return Ok(
            (centered(node.x, node.operand(2), axis)? * spread(scale, node.x, axis)?).cast(to),
        );
    }
    let is_last = node.x.axis(axis)? + 1 == node.x.rank()?;
    match by_rows(node.x, scale, node.operand(2), block).filter(|_| is_last) {
        Some(weights) => Ok(weights.cast(to)),
        None => inexpressible!(
            "only constants of 4 or 8 bits can be in blocks, which must fill their last axis"
        ),
    }
}

/// Weights in blocks, as a matrix with a row and a positive scale for each block.
fn by_rows<'b>(
    x: Expr<'b>,
    scales: Expr<'b>,
    zero_points: Option<Expr<'b>>,
    block: usize,
) -> Option<Expr<'b>> {
    let tensor = x
        .tensor()
        .filter(|own| matches!(own.dtype().bits(), 4 | 8))?;
    let (low, high) = integer_range(tensor.dtype())
        .filter(|_| tensor.shape().last().is_some_and(|len| len % block == 0))?;
    let mut scales = Vec::from_iter(
        scales
            .tensor()?
            .to_f64s()
            .ok()?
            .into_iter()
            .map(|own| own as f32),
    );
    let mut zero_points = zero_points.map_or(Some(vec![0; scales.len()]), Expr::integers)?;
    let mut codes = Vec::from_iter(tensor.to_i64s().ok()?.into_iter().map(|code| code as u8));
    for ((row, scale), zero_point) in codes
        .chunks_mut(block)
        .zip(&mut scales)
        .zip(&mut zero_points)
    {
        if scale.abs() < f32::MIN_POSITIVE {
            row.fill(*zero_point as u8);
            *scale = 1.0;
        } else if *scale < 0.0 {
            // Mirroring the codes and their zero point changes the sign.
            row.iter_mut()
                .for_each(|code| *code = ((low + high) as u8).wrapping_sub(*code));
            *zero_point = low + high - *zero_point;
            *scale = -*scale;
        }
    }
    let matrix = |shape: &[usize], codes: &[u8]| {
        Some(x.constant(Tensor::from_codes(tensor.dtype(), shape, codes).ok()?))
    };
    let rows = matrix(&[scales.len(), block], &codes)?;
    let zero_points = matrix(
        &[scales.len()],
        &Vec::from_iter(zero_points.into_iter().map(|own| own as u8)),
    )?;
    let op = Op::Dequantize {
        to: DType::F32,
        axis: 0,
        block_size: 0,
        allows_rounding: false,
    };
    let shape = Vec::from_iter(tensor.shape().iter().map(|&size| size as i64));
    Some(
        rows.apply(op, &[x.constant(Tensor::vector(scales)), zero_points])
            .reshape(&shape),
    )
}

/// The codes, the scale and the zero point of `dynamic_quantize`.
pub fn dynamic_quantize(x: Expr<'_>) -> Vec<Expr<'_>> {
    let low = x.reduce(ReduceOp::Min, &[]).min(0.0);
    let range = x.reduce(ReduceOp::Max, &[]).max(0.0) - low;
    let scale = (range / 255.0).unless(range.equal(0.0), 1.0);
    let zero_point = (low / scale).negated().clip(0, 255).round();
    let codes = ((x / scale).round() + zero_point).clip(0, 255);
    vec![codes.cast(DType::U8), scale, zero_point.cast(DType::U8)]
}

/// Whether nothing but casts to `f32` read a node's result.
pub fn becomes_floats(graph: &Graph, id: NodeId) -> bool {
    let casts = |place| matches!(place, Use::Input(reader, _) if *graph.node(reader).op() == Op::Cast { to: DType::F32 });
    graph
        .node(id)
        .outputs()
        .iter()
        .all(|&result| graph.value(result).uses().all(casts))
}

/// `matmul_integer` or `conv_integer` on floats. Weights stay bytes in the file.
pub fn integer_product<'b>(node: &Expansion<'b>, op: &Op) -> Result<Expr<'b>> {
    let (float_op, weights_axis) = match op.clone() {
        Op::ConvInteger { window, groups } => (Op::Conv { window, groups }, 0),
        _ => (Op::MatMul, -1),
    };
    let Some(weights) = node.operand(1) else {
        inexpressible!("it needs weights");
    };
    let is_short = *op == Op::MatMulInteger
        && node
            .x
            .known_size(-1)
            .is_some_and(|depth| depth <= MAX_EXACT_DEPTH);
    if !is_short && !node.becomes_floats {
        inexpressible!("LiteRT has no product that gives its integer sums");
    }
    let zero_points = node.operand(3).map_or(Some(vec![0]), Expr::integers);
    let weights = match zero_points.filter(|_| weights.tensor().is_some()) {
        Some(zero_points) => weights.dequantize(&Quantization {
            scales: vec![1.0; zero_points.len()],
            zero_points,
            axis: weights.axis(weights_axis)? as usize,
        }),
        None => centered(weights, node.operand(3), weights_axis)?,
    };
    let x = centered(node.x, node.operand(2), -2)?;
    Ok(x.apply(float_op, &[weights]).cast(DType::I32))
}
