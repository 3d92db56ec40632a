//! Fused operators, in their shortest usual form where the operator set lacks them. The forms are those that
//! exporters write, so that other engines find and fuse them again.

use std::f64::consts::{PI, SQRT_2};

use tenfold_ir::geometry::axis_index;
use tenfold_ir::limits::MAX_RANK;
use tenfold_ir::{DType, Dim, Graph, Node, Op, Tensor, UnaryOp, Use, ValueId};

use super::Result;
use super::attributes::{none, with};
use super::operators::word;
use super::site::Site;
use crate::error::inexpressible;
use crate::{names, tensors};

pub fn unary(site: &mut Site<'_, '_>, kind: UnaryOp) -> Result<String> {
    let x = &site.input(0);
    let gate = match kind {
        UnaryOp::Gelu | UnaryOp::GeluTanh if site.opset >= 20 && site.runs("Gelu") => {
            return site.same(
                "Gelu",
                none().unless("approximate", word(names::GELUS, kind)?, "none"),
            );
        }
        UnaryOp::Gelu | UnaryOp::GeluTanh => return gelu(site, x, kind),
        UnaryOp::Rsqrt => {
            return site
                .plain("Sqrt", &[x])
                .and_then(|root| site.plain("Reciprocal", &[&root]));
        }
        UnaryOp::Relu
            if !site.runs("Relu") && site.ty(0).dtype().is_some_and(DType::is_integer) =>
        {
            return site.with_number("Max", x, 0.0);
        }
        // `Swish` would do from operator set 24, but ONNX Runtime cannot always run it.
        UnaryOp::Silu => site.plain("Sigmoid", &[x])?,
        UnaryOp::HardSwish if lacks_f64(site, "HardSwish") => ramp(site, x, 1.0 / 6.0, 0.5)?,
        UnaryOp::HardSwish if site.opset < 14 => site.emit(
            "HardSigmoid",
            &[x],
            with("alpha", 1f32 / 6.0).with("beta", 0.5f32),
        )?,
        _ => return site.plain(word(names::UNARY, kind)?, &[x]),
    };
    site.plain("Mul", &[x, &gate])
}

/// Whether the operand is of `f64`, for which no other type can stand in, and the operator does not run on that.
pub fn lacks_f64(site: &Site<'_, '_>, operator: &str) -> bool {
    site.ty(0).dtype() == Some(DType::F64) && !site.runs(operator)
}

/// `slope * x + offset`, clipped to 0..=1.
pub fn ramp(site: &mut Site<'_, '_>, x: &str, slope: f64, offset: f64) -> Result<String> {
    let scaled = site.with_number("Mul", x, slope)?;
    let line = site.with_number("Add", &scaled, offset)?;
    if site.opset < 12 {
        let raised = site.with_number("Max", &line, 0.0)?;
        return site.with_number("Min", &raised, 1.0);
    }
    let (zero, one) = (site.number(0.0)?, site.number(1.0)?);
    site.plain("Clip", &[&line, &zero, &one])
}

/// The first operand, times a slope where it is negative.
pub fn leaky(site: &mut Site<'_, '_>, slope: &str) -> Result<String> {
    let x = site.input(0);
    let (is_negative, scaled) = (
        site.with_number("Less", &x, 0.0)?,
        site.plain("Mul", &[&x, slope])?,
    );
    site.plain("Where", &[&is_negative, &scaled, &x])
}

/// A choice between integers, before `Where` came.
pub fn integer_choice(site: &mut Site<'_, '_>, dtype: DType) -> Result<String> {
    let [condition, a, b] = [0, 1, 2].map(|index| site.input(index));
    let (flag, difference) = (
        site.emit("Cast", &[&condition], with("to", dtype))?,
        site.plain("Sub", &[&a, &b])?,
    );
    let step = site.plain("Mul", &[&flag, &difference])?;
    site.plain("Add", &[&b, &step])
}

fn gelu(site: &mut Site<'_, '_>, x: &str, kind: UnaryOp) -> Result<String> {
    let curve = if kind == UnaryOp::Gelu {
        let scaled = site.with_number("Div", x, SQRT_2)?;
        site.plain("Erf", &[&scaled])?
    } else {
        let cube = site.with_number("Pow", x, 3.0)?;
        let term = site.with_number("Mul", &cube, 0.044715)?;
        let sum = site.plain("Add", &[x, &term])?;
        let scaled = site.with_number("Mul", &sum, (2.0 / PI).sqrt())?;
        site.plain("Tanh", &[&scaled])?
    };
    let gate = site.with_number("Add", &curve, 1.0)?;
    let doubled = site.plain("Mul", &[x, &gate])?;
    site.with_number("Mul", &doubled, 0.5)
}

pub fn clip(site: &mut Site<'_, '_>) -> Result<String> {
    let x = site.input(0);
    if site.opset >= 11 {
        let (min, max) = (bound(site, 1, -1.0)?, bound(site, 2, 1.0)?);
        return site.plain("Clip", &[&x, &min, &max]);
    }
    if let (Ok(min), Ok(max)) = (site.known_floats(1), site.known_floats(2)) {
        let first = |bound: Option<Vec<f32>>| bound?.first().copied();
        let attributes = none().unless("min", first(min).unwrap_or(f32::NEG_INFINITY), f32::MIN);
        return site.emit(
            "Clip",
            &[&x],
            attributes.unless("max", first(max).unwrap_or(f32::INFINITY), f32::MAX),
        );
    }
    site.writer.needs(8, "a bound that is not a constant")?;
    [(1, "Max"), (2, "Min")]
        .into_iter()
        .try_fold(x, |x, (index, operator)| match site.input(index) {
            bound if bound.is_empty() => Ok(x),
            bound => site.plain(operator, &[&x, &bound]),
        })
}

/// ONNX takes an absent bound for the largest finite number, and the graph for none at all.
fn bound(site: &mut Site<'_, '_>, index: usize, sign: f64) -> Result<String> {
    let Some(largest) = site
        .ty(0)
        .dtype()
        .and_then(|dtype| tensors::default_bound(dtype, site.opset))
    else {
        return Ok(site.single(index, &[]));
    };
    if !site.has(index) {
        return site.number(sign * f64::INFINITY);
    }
    let is_default = site
        .constant(index)
        .is_some_and(|bound| bound.to_f64s().is_ok_and(|all| all == [sign * largest]));
    Ok(if is_default {
        String::new()
    } else {
        site.single(index, &[])
    })
}

/// ONNX Runtime fails on a norm over no elements.
fn may_be_empty(site: &Site<'_, '_>, axis: i64, operator: &str) -> bool {
    let Some(sizes) = site
        .ty(0)
        .shape()
        .and_then(|shape| shape.get(axis_index(axis, shape.len())?..))
    else {
        return !site.has(1);
    };
    let scale = site.ty(1).shape().unwrap_or_default();
    let is_filled = |(from_end, size): (usize, &Dim)| {
        size.is_at_least(&1.into())
            || scale
                .iter()
                .rev()
                .nth(from_end)
                .is_some_and(|own| own.is_at_least(&2.into()))
    };
    // A computed scale is how the source's own node looks.
    let is_original =
        site.has(1) && site.constant(1).is_none() && site.writer.source.has_operator(operator);
    !is_original && !sizes.iter().rev().enumerate().all(is_filled)
}

/// Layer normalization, which first takes the mean away, and RMS normalization.
pub fn trailing_norm(
    site: &mut Site<'_, '_>,
    axis: i64,
    epsilon: f32,
    is_centred: bool,
) -> Result<String> {
    let (operator, since) = if is_centred {
        ("LayerNormalization", 17)
    } else {
        ("RMSNormalization", 23)
    };
    let sizes = site.ty(0).shape().and_then(|shape| {
        shape[axis_index(axis, shape.len())?..]
            .iter()
            .map(Dim::as_usize)
            .collect::<Option<Vec<_>>>()
    });
    let mut x = site.input(0);
    let is_fused = site.ty(0).dtype().is_none()
        || (site.runs(operator) && !may_be_empty(site, axis, operator));
    if site.opset >= since && (is_fused || site.node.outputs().len() > 1) {
        // The scale is required. Some engines want it in full, so it is, where that takes little room.
        let sizes = sizes
            .filter(|sizes| sizes.iter().product::<usize>() <= 1 << 13)
            .unwrap_or(vec![1]);
        let scale = if site.has(1) {
            site.input(1)
        } else {
            site.filled(1.0, &sizes)?
        };
        let is_wide = site.ty(0).dtype() == Some(DType::F64) && site.node.outputs().len() > 1;
        let attributes = with("axis", axis)
            .with("epsilon", epsilon)
            .maybe("stash_type", is_wide.then_some(DType::F64));
        let bias = site.input(2);
        return site.emit(operator, &[&x, &scale, &bias], attributes);
    }
    if site.node.outputs().len() > 1 {
        site.writer.needs(since, "giving the statistics")?;
    }
    let axes = if axis < 0 {
        axis..0
    } else {
        axis..site.shape()?.len() as i64
    };
    let axes: Vec<i64> = axes.take(MAX_RANK).map(|axis| site.axis(axis, 0)).collect();
    let mean = |site: &mut Site<'_, '_>, x: &str| {
        if site.opset < 18 {
            return site.emit("ReduceMean", &[x], with("axes", &axes[..]));
        }
        let axes = site.writer.integers(&axes);
        site.plain("ReduceMean", &[x, &axes])
    };
    if is_centred {
        let centre = mean(site, &x)?;
        x = site.plain("Sub", &[&x, &centre])?;
    }
    let squares = site.with_number("Pow", &x, 2.0)?;
    let variance = mean(site, &squares)?;
    let padded = if epsilon == 0.0 {
        variance
    } else {
        site.with_number("Add", &variance, epsilon.into())?
    };
    let deviation = site.plain("Sqrt", &[&padded])?;
    let y = site.plain("Div", &[&x, &deviation])?;
    [(1, "Mul"), (2, "Add")]
        .into_iter()
        .try_fold(y, |y, (index, operator)| match site.input(index) {
            parameter if parameter.is_empty() => Ok(y),
            parameter => site.plain(operator, &[&y, &parameter]),
        })
}

/// ONNX's operator differs where a mask hides a whole row or is shorter than the keys, so it serves only without one.
/// Nor does it broadcast, and ONNX Runtime fails on empty operands.
fn is_expanded(graph: &Graph, node: &Node, opset: i64) -> bool {
    let Op::Attention { scale, zero_nans } = *node.op() else {
        return false;
    };
    let size = |operand, axis| graph.ty(node.input(operand)?).shape()?.get(axis);
    let agree = |a, b, axis: usize| size(a, axis).is_some() && size(a, axis) == size(b, axis);
    let is_filled = |operand| {
        (0..4).all(|axis| size(operand, axis).is_some_and(|size| size.is_at_least(&1.into())))
    };
    let is_plain = agree(0, 1, 0) && agree(1, 2, 0) && agree(1, 2, 2) && (0..3).all(is_filled);
    let has_kernel = node
        .input(0)
        .is_some_and(|query| matches!(graph.ty(query).dtype(), Some(DType::F16 | DType::F32)));
    opset < 23 || !has_kernel || zero_nans || node.input(3).is_some() || scale <= 0.0 || !is_plain
}

/// What a value is a transpose of, and by which permutation.
fn transposed_from(graph: &Graph, value: ValueId) -> Option<(ValueId, [usize; 4])> {
    let node = graph.node(graph.producer(value)?);
    match node.op() {
        Op::Transpose { perm: Some(perm) } => Some((node.input(0)?, perm[..].try_into().ok()?)),
        _ => None,
    }
}

/// Whether a transpose only gives keys to attentions that transpose them again.
pub fn is_merged_into_attention(site: &Site<'_, '_>) -> bool {
    let graph = site.writer.graph;
    let is_key = |place| matches!(place, Use::Input(user, 1) if is_expanded(graph, graph.node(user), site.opset));
    let is_merged = |&output: &ValueId| {
        transposed_from(graph, output).is_some() && graph.value(output).uses().all(is_key)
    };
    site.node.outputs().iter().all(is_merged)
}

pub fn attention(site: &mut Site<'_, '_>, scale: f32, zero_nans: bool) -> Result<String> {
    if !is_expanded(site.writer.graph, site.node, site.opset) {
        return site.same("Attention", with("scale", scale));
    }
    let Some(key) = site.node.input(1) else {
        inexpressible!("it has no key")
    };
    let (source, mut perm) = transposed_from(site.writer.graph, key).unwrap_or((key, [0, 1, 2, 3]));
    perm.swap(2, 3);
    let (mut query, mut keys, mut values) =
        (site.input(0), site.writer.name(source), site.input(2));
    if perm != [0, 1, 2, 3] {
        keys = site.transpose(&keys, &perm)?;
    }
    if let Some(indices) = group_of_each_head(site, &query, &values)? {
        keys = site.emit("Gather", &[&keys, &indices], with("axis", 1i64))?;
        values = site.emit("Gather", &[&values, &indices], with("axis", 1i64))?;
    }
    // Scores that are not yet scaled can overflow 16 bits.
    let scales_first = site.dtype()? == DType::F16;
    if scale != 1.0 && scales_first {
        query = site.with_number("Mul", &query, scale.into())?;
    }
    let mut scores = site.plain("MatMul", &[&query, &keys])?;
    if scale != 1.0 && !scales_first {
        scores = site.with_number("Mul", &scores, scale.into())?;
    }
    if site.has(3) {
        let mask = site.input(3);
        scores = site.plain("Add", &[&scores, &mask])?;
    }
    let mut weights = site.emit("Softmax", &[&scores], with("axis", 3i64))?;
    if zero_nans {
        let (is_nan, zero) = (site.plain("IsNaN", &[&weights])?, site.number(0.0)?);
        weights = site.plain("Where", &[&is_nan, &zero, &weights])?;
    }
    site.plain("MatMul", &[&weights, &values])
}

/// The indices that repeat each group for its heads, unless broadcasting does that.
fn group_of_each_head(
    site: &mut Site<'_, '_>,
    query: &str,
    values: &str,
) -> Result<Option<String>> {
    const MAX_LISTED: i64 = 1 << 12;
    let [heads, groups] = [0, 1].map(|index| {
        site.ty(index)
            .shape()
            .and_then(|s| s.get(1).cloned())
            .unwrap_or(Dim::UNKNOWN)
    });
    if heads == groups || groups == 1.into() {
        return Ok(None);
    }
    if let (Some(heads @ ..=MAX_LISTED), Some(groups @ 1..)) = (heads.as_i64(), groups.as_i64()) {
        return Ok(Some(
            site.writer.integers(
                &(0..heads)
                    .map(|head| head * groups / heads)
                    .collect::<Vec<_>>(),
            ),
        ));
    }
    let [zero, one] = [0i64, 1].map(|value| site.writer.constant(&Tensor::scalar(value)));
    let mut count = |x| {
        site.plain("Shape", &[x])
            .and_then(|shape| site.plain("Gather", &[&shape, &one]))
    };
    let (heads, groups) = (count(query)?, count(values)?);
    let (all, repeats) = (
        site.plain("Range", &[&zero, &heads, &one])?,
        site.plain("Div", &[&heads, &groups])?,
    );
    site.plain("Div", &[&all, &repeats]).map(Some)
}

/// The remainder with the divisor's sign, which old operator sets have only for integers.
pub fn float_modulo(site: &mut Site<'_, '_>) -> Result<String> {
    let (divisor, rest) = (site.input(1), site.same("Mod", with("fmod", true))?);
    let sign = site.plain("Sign", &[&divisor])?;
    let signed = site.plain("Mul", &[&rest, &sign])?;
    let (differs, moved) = (
        site.with_number("Less", &signed, 0.0)?,
        site.plain("Add", &[&rest, &divisor])?,
    );
    site.plain("Where", &[&differs, &moved, &rest])
}

pub fn atan2(site: &mut Site<'_, '_>) -> Result<String> {
    let (y, x) = (site.input(0), site.input(1));
    // A number and its reciprocal have one sign, and a zero's shows in the latter.
    let mut is_negative = |value: &str| {
        let reciprocal = site.plain("Reciprocal", &[value])?;
        let sum = site.plain("Add", &[value, &reciprocal])?;
        site.with_number("Less", &sum, 0.0)
    };
    let (is_below, is_left) = (is_negative(&y)?, is_negative(&x)?);
    // Two zeros and two infinities have no quotient, but their signs tell the angle.
    let (height, width) = (site.plain("Abs", &[&y])?, site.plain("Abs", &[&x])?);
    let (are_equal, sign) = (
        site.plain("Equal", &[&height, &width])?,
        site.plain("Sign", &[&height])?,
    );
    let quotient = site.plain("Div", &[&height, &width])?;
    let slope = site.plain("Where", &[&are_equal, &sign, &quotient])?;
    let (acute, half_turn) = (
        site.plain("Atan", &[&slope])?,
        site.number(std::f64::consts::PI)?,
    );
    let obtuse = site.plain("Sub", &[&half_turn, &acute])?;
    let size = site.plain("Where", &[&is_left, &obtuse, &acute])?;
    let negated = site.plain("Neg", &[&size])?;
    site.plain("Where", &[&is_below, &negated, &size])
}
