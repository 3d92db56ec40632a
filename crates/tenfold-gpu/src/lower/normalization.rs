//! Softmax and the normalizations: reductions, and then a chain that the next operators may join.

use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{Op, ReduceOp};
use tenfold_runtime::{StaticNode, Trace};

use super::elementwise::compute;
use super::reductions::{Combine, LARGEST, MAX_TERMS, reduce, reduce_by};
use super::{Builder, Lower, Rule, TOO_LONG, axis_of, is_real, require, with_operands};
use crate::Result;
use crate::view::View;

pub fn rule(node: &StaticNode, trace: &Trace) -> Option<Rule> {
    let shape = &trace[node.input(0)?].shape;
    let (terms, lower): (usize, Lower) = match node.op {
        Op::Softmax { axis, .. } => (shape[axis_of(axis, shape.len())], softmax),
        Op::LayerNorm { axis, .. } | Op::RmsNorm { axis, .. } => {
            (shape[axis_of(axis, shape.len())..].iter().product(), layer_norm)
        }
        Op::GroupNorm { groups, layout, .. } => {
            let groups = groups.unwrap_or(shape[channel_axis(layout, shape.len())]);
            (shape[1..].iter().product::<usize>() / groups.max(1), group_norm)
        }
        _ => return None,
    };
    let is_plain = require(node.outputs.len() == 1, "it also gives its statistics");
    Some(
        is_plain
            .and(require(terms <= MAX_TERMS, TOO_LONG))
            .and_then(|()| with_operands(node, trace, usize::MAX, is_real, lower)),
    )
}

pub fn softmax_along(builder: &mut Builder<'_>, x: &View, axis: usize) -> View {
    let largest = reduce(builder, LARGEST, "$0", &[x], |own| own == axis);
    let total = reduce(builder, Combine::Sum, "exponential($0 - $1)", &[x, &largest], |own| own == axis);
    compute(builder, &x.shape, "exponential($0 - $1) / $2", [x, &largest, &total])
}

fn softmax(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::Softmax { axis, log } = node.op else { unreachable!("the rule is for softmax") };
    let x = builder.input(node, 0)?;
    let axis = axis_of(axis, x.rank());
    if !log {
        return Ok(vec![softmax_along(builder, &x, axis)]);
    }
    // The largest terms, which are 1, are counted apart, so that a small rest keeps its digits.
    let largest = reduce(builder, LARGEST, "$0", &[&x], |own| own == axis);
    let [ones, rest] =
        ["holds($0 - $1, 0.0, $0 == $1)", "select(exponential($0 - $1), 0.0, magnitude_bits($0 - $1) == 0u)"]
            .map(|term| reduce(builder, Combine::Sum, term, &[&x, &largest], |own| own == axis));
    let logarithm = compute(builder, &rest.shape, "log_one_plus($0 - 1.0 + $1)", [&ones, &rest]);
    Ok(vec![compute(builder, &x.shape, "$0 - $1 - $2", [&x, &largest, &logarithm])])
}

/// `(x - mean) / deviation * scale + bias`.
fn normalize(
    builder: &mut Builder<'_>,
    [x, mean, scale, bias]: [&View; 4],
    epsilon: f32,
    is_reduced: impl Fn(usize) -> bool,
) -> View {
    let squares = reduce(builder, Combine::Sum, "($0 - $1) * ($0 - $1)", &[x, mean], is_reduced);
    let [count, epsilon] = [(x.len() / squares.len()) as f32, epsilon].map(View::number);
    let factor = compute(builder, &squares.shape, "1.0 / sqrt($0 / $1 + $2)", [&squares, &count, &epsilon]);
    compute(builder, &x.shape, "($0 - $1) * $2 * $3 + $4", [x, mean, &factor, scale, bias])
}

fn layer_norm(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let (Op::LayerNorm { axis, epsilon } | Op::RmsNorm { axis, epsilon }) = node.op else {
        unreachable!("the rule is for layer norms")
    };
    let x = builder.input(node, 0)?;
    let scale = builder.optional_input(node, 1)?.unwrap_or(View::number(1.0));
    let bias = builder.optional_input(node, 2)?.unwrap_or(View::number(0.0));
    let is_reduced = |own| own >= axis_of(axis, x.rank());
    let is_centred = matches!(node.op, Op::LayerNorm { .. });
    let mean = if is_centred { reduce_by(builder, ReduceOp::Mean, &x, is_reduced) } else { View::number(0.0) };
    Ok(vec![normalize(builder, [&x, &mean, &scale, &bias], epsilon, is_reduced)])
}

fn group_norm(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::GroupNorm { groups, epsilon, layout } = node.op else { unreachable!("the rule is for group norms") };
    let (x, scale, bias) = (builder.input(node, 0)?, builder.input(node, 1)?, builder.input(node, 2)?);
    let channel = channel_axis(layout, x.rank());
    let groups = groups.unwrap_or(x.shape[channel]);
    let by_group = |view: View| {
        let (mut axes, size) = (view.axes(0..view.rank()), view.shape[channel] / groups);
        axes.splice(channel..=channel, [[groups, size * view.strides[channel]], [size, view.strides[channel]]]);
        view.with_axes(axes)
    };
    let [scale, bias] = [scale, bias].map(|view| by_group(view.along(channel, x.rank())));
    let (grouped, is_reduced) = (by_group(x.clone()), |axis| axis != 0 && axis != channel);
    let mean = reduce_by(builder, ReduceOp::Mean, &grouped, is_reduced);
    let result = normalize(builder, [&grouped, &mean, &scale, &bias], epsilon, is_reduced);
    Ok(vec![builder.reshape(&result, &x.shape)])
}
