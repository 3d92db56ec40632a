//! Softmax and the normalizations: one kernel where a workgroup holds a row, and otherwise reductions and a chain.

use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{Op, ReduceOp};
use tenfold_runtime::{StaticNode, Trace};

use super::elementwise::compute;
use super::kernel::Kernel;
use super::reductions::{Combine, LARGEST, MAX_TERMS, are_innermost, reduce, reduce_by};
use super::{Builder, Lower, Rule, TOO_LONG, axis_of, is_real, require, with_operands};
use crate::Result;
use crate::shader::{Shader, THREADS};
use crate::view::View;

/// How many elements of a row a thread may hold. It takes the fewest with which a workgroup holds the row.
const HELD: [usize; 2] = [8, 32];

pub fn rule(node: &StaticNode, trace: &Trace) -> Option<Rule> {
    let shape = &trace[node.input(0)?].shape;
    let (terms, lower): (usize, Lower) = match node.op {
        Op::Softmax { axis, .. } => (shape[axis_of(axis, shape.len())], softmax),
        Op::LayerNorm { axis, .. } | Op::RmsNorm { axis, .. } => (
            shape[axis_of(axis, shape.len())..].iter().product(),
            layer_norm,
        ),
        Op::GroupNorm { groups, layout, .. } => {
            let groups = groups.unwrap_or(shape[channel_axis(layout, shape.len())]);
            (
                shape[1..].iter().product::<usize>() / groups.max(1),
                group_norm,
            )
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

/// A normalization that reads each row once. Its parts are the expressions that `rows.wgsl` describes.
struct RowWise {
    name: &'static str,
    combine: Combine,
    /// Of `combined`.
    centre: &'static str,
    /// Of `x` and `centre`.
    spread: &'static str,
    /// Of `x`, `centre`, the `total` spread and `epsilon`.
    result: &'static str,
    epsilon: f32,
}

impl RowWise {
    /// `None` if a row does not lie together in memory, or is more than a workgroup holds.
    fn emit(
        &self,
        builder: &mut Builder<'_>,
        x: &View,
        is_reduced: impl Fn(usize) -> bool,
    ) -> Option<View> {
        let (reduced, kept): (Vec<usize>, Vec<usize>) =
            x.order().iter().partition(|&&axis| is_reduced(axis));
        let depth: usize = reduced.iter().map(|&axis| x.shape[axis]).product();
        let held = HELD
            .into_iter()
            .find(|held| held * THREADS >= depth)
            .filter(|_| are_innermost(x, &is_reduced))?;
        let lanes = depth.div_ceil(held).next_power_of_two();
        let items = x.len() / depth;

        let mut shader = Shader::default();
        let row = shader.offset(&x.axes(kept.iter().copied()), "item");
        let place = shader.offset(&x.axes(reduced.iter().copied()), "k");
        let element = shader.load_at(x, &format!("{row} + {place}"));
        let epsilon = shader.real(self.epsilon);
        let RowWise {
            name,
            centre,
            spread,
            result,
            ..
        } = *self;
        shader.add(&format!(
            "fn element(item: i32, k: i32) -> f32 {{ return {element}; }}
            fn centre(combined: f32) -> f32 {{ return {centre}; }}
            fn spread(x: f32, centre: f32) -> f32 {{ return {spread}; }}
            fn result(x: f32, centre: f32, total: f32) -> f32 {{ let epsilon = {epsilon}; return {result}; }}"
        ));
        self.combine.add_to(&mut shader);
        shader.set([("items", items), ("depth", depth)]);
        shader.define("LANES", lanes);
        shader.add_unrolled(
            include_str!("../wgsl/rows.wgsl"),
            &[("$held", held), ("$level", lanes.ilog2() as usize)],
        );
        let kernel = Kernel {
            flops: 4 * x.len(),
            ..Kernel::new(name, shader, items.div_ceil(THREADS / lanes))
        };
        Some(builder.emit(kernel, &x.shape, &[kept, reduced].concat()))
    }
}

pub fn softmax_along(builder: &mut Builder<'_>, x: &View, axis: usize) -> View {
    let at_once = RowWise {
        name: "softmax",
        combine: LARGEST,
        centre: "combined",
        spread: "exponential(x - centre)",
        result: "exponential(x - centre) / total",
        epsilon: 0.0,
    };
    at_once
        .emit(builder, x, |own| own == axis)
        .unwrap_or_else(|| {
            let largest = reduce(builder, LARGEST, "$0", &[x], |own| own == axis);
            let total = reduce(
                builder,
                Combine::Sum,
                "exponential($0 - $1)",
                &[x, &largest],
                |own| own == axis,
            );
            compute(
                builder,
                &x.shape,
                "exponential($0 - $1) / $2",
                [x, &largest, &total],
            )
        })
}

fn softmax(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::Softmax { axis, log } = node.op else {
        unreachable!("the rule is for softmax")
    };
    let x = builder.input(node, 0)?;
    let axis = axis_of(axis, x.rank());
    if !log {
        return Ok(vec![softmax_along(builder, &x, axis)]);
    }
    // The largest terms, which are 1, are counted apart, so that a small rest keeps its digits.
    let largest = reduce(builder, LARGEST, "$0", &[&x], |own| own == axis);
    let [ones, rest] = [
        "holds($0 - $1, 0.0, $0 == $1)",
        "select(exponential($0 - $1), 0.0, magnitude_bits($0 - $1) == 0u)",
    ]
    .map(|term| {
        reduce(builder, Combine::Sum, term, &[&x, &largest], |own| {
            own == axis
        })
    });
    let logarithm = compute(
        builder,
        &rest.shape,
        "log_one_plus($0 - 1.0 + $1)",
        [&ones, &rest],
    );
    Ok(vec![compute(
        builder,
        &x.shape,
        "$0 - $1 - $2",
        [&x, &largest, &logarithm],
    )])
}

/// `(x - mean) / deviation`, where the mean counts as 0 unless the result `is_centred`.
fn standardize(
    builder: &mut Builder<'_>,
    x: &View,
    is_centred: bool,
    epsilon: f32,
    is_reduced: impl Fn(usize) -> bool,
) -> View {
    let at_once = RowWise {
        name: "normalize",
        combine: Combine::Sum,
        centre: if is_centred {
            "divide(combined, f32(p.depth))"
        } else {
            "0.0"
        },
        spread: "(x - centre) * (x - centre)",
        result: "(x - centre) * (1.0 / sqrt(total / f32(p.depth) + epsilon))",
        epsilon,
    };
    at_once.emit(builder, x, &is_reduced).unwrap_or_else(|| {
        let mean = if is_centred {
            reduce_by(builder, ReduceOp::Mean, x, &is_reduced)
        } else {
            View::number(0.0)
        };
        let squares = reduce(
            builder,
            Combine::Sum,
            "($0 - $1) * ($0 - $1)",
            &[x, &mean],
            is_reduced,
        );
        let [count, epsilon] = [(x.len() / squares.len()) as f32, epsilon].map(View::number);
        let factor = compute(
            builder,
            &squares.shape,
            "1.0 / sqrt($0 / $1 + $2)",
            [&squares, &count, &epsilon],
        );
        compute(builder, &x.shape, "($0 - $1) * $2", [x, &mean, &factor])
    })
}

fn layer_norm(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let (Op::LayerNorm { axis, epsilon } | Op::RmsNorm { axis, epsilon }) = node.op else {
        unreachable!("the rule is for layer norms")
    };
    let x = builder.input(node, 0)?;
    let scale = builder
        .optional_input(node, 1)?
        .unwrap_or(View::number(1.0));
    let bias = builder
        .optional_input(node, 2)?
        .unwrap_or(View::number(0.0));
    let is_reduced = |own| own >= axis_of(axis, x.rank());
    let is_centred = matches!(node.op, Op::LayerNorm { .. });
    let standard = standardize(builder, &x, is_centred, epsilon, is_reduced);
    Ok(vec![compute(
        builder,
        &x.shape,
        "$0 * $1 + $2",
        [&standard, &scale, &bias],
    )])
}

fn group_norm(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::GroupNorm {
        groups,
        epsilon,
        layout,
    } = node.op
    else {
        unreachable!("the rule is for group norms")
    };
    let (x, scale, bias) = (
        builder.input(node, 0)?,
        builder.input(node, 1)?,
        builder.input(node, 2)?,
    );
    let channel = channel_axis(layout, x.rank());
    let groups = groups.unwrap_or(x.shape[channel]);
    let by_group = |view: View| {
        let (mut axes, size) = (view.axes(0..view.rank()), view.shape[channel] / groups);
        axes.splice(
            channel..=channel,
            [
                [groups, size * view.strides[channel]],
                [size, view.strides[channel]],
            ],
        );
        view.with_axes(axes)
    };
    let [scale, bias] = [scale, bias].map(|view| by_group(view.along(channel, x.rank())));
    let (grouped, is_reduced) = (by_group(x.clone()), |axis| axis != 0 && axis != channel);
    let standard = standardize(builder, &grouped, true, epsilon, is_reduced);
    let result = compute(
        builder,
        &grouped.shape,
        "$0 * $1 + $2",
        [&standard, &scale, &bias],
    );
    Ok(vec![builder.reshape(&result, &x.shape)])
}
