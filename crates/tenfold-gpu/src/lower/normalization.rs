//! Softmax and the normalizations: one kernel where a workgroup holds a row, and otherwise reductions and a chain.

use tenfold_ir::{Op, UnaryOp};
use tenfold_lower::operators::reductions::Groups;
use tenfold_lower::{Function, Node, Result, View};
use tenfold_runtime::Size;
use tenfold_tensor::DType;

use super::reductions::{Combine, Formula, LARGEST, MAX_TERMS, are_innermost};
use super::rules::{Rule, TOO_LONG, require, require_reals};
use super::target::{Builder, Role, Tail};
use super::unfinished::Unfinished;
use crate::kernel::{Kernel, power_of_two_above};
use crate::shader::{Shader, THREADS};

/// How many elements of a row a thread may hold. It takes the fewest with which a workgroup holds the row.
const HELD: [usize; 2] = [8, 32];
const FLOPS_OF_AN_ELEMENT: usize = 4;

pub fn rule(node: Node<'_>) -> Option<Rule> {
    let shape = node.input(0).shape();
    let (terms, role) = match *node.op() {
        Op::Softmax { axis, .. } => (shape[node.axis(axis)], Role::Anchor(softmax)),
        Op::LayerNorm { axis, .. } | Op::RmsNorm { axis, .. } => (
            shape[node.axis(axis)..].iter().product(),
            Role::Anchor(layer_norm),
        ),
        Op::GroupNorm { .. } => (
            shape[1..].iter().product::<Size>() / Groups::count(node),
            Role::Anchor(group_norm),
        ),
        _ => return None,
    };
    let rule = require(node.outputs().len() == 1, "it also gives its statistics")
        .and(require(terms <= MAX_TERMS, TOO_LONG))
        .and(require_reals(node));
    Some(rule.map(|()| role))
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
    fn over(&self, axes: &[usize], x: &View) -> Option<Unfinished> {
        let (reduced, kept): (Vec<usize>, Vec<usize>) =
            x.order().iter().partition(|axis| axes.contains(axis));
        let [items, depth] = [&kept, &reduced].map(|axes| x.permuted(axes).len());
        let held = HELD
            .into_iter()
            .find(|held| depth <= held * THREADS)
            .filter(|_| are_innermost(x, axes))?;
        let lanes = power_of_two_above(depth.div_ceil(held));

        let mut shader = Shader::default();
        let row = shader.offset(x.permuted(&kept).axes(), "item");
        let place = shader.offset(x.permuted(&reduced).axes(), "k");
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
        shader.set("items", items);
        shader.set("depth", depth);
        shader.define("LANES", lanes);
        shader.add_unrolled(
            include_str!("../wgsl/rows.wgsl"),
            &[("$held", held), ("$level", lanes.ilog2() as usize)],
        );
        let kernel = Kernel {
            flops: x.len() * FLOPS_OF_AN_ELEMENT,
            ..Kernel::new(name, shader, items.div_ceil(THREADS / lanes))
        };
        Some(Unfinished::after(
            kernel,
            &x.shape,
            &[kept, reduced].concat(),
        ))
    }
}

pub fn softmax_along(builder: &mut Builder<'_>, x: &View, axis: usize) -> Unfinished {
    let at_once = RowWise {
        name: "softmax",
        combine: LARGEST,
        centre: "combined",
        spread: "exponential(x - centre)",
        result: "exponential(x - centre) / total",
        epsilon: 0.0,
    };
    at_once.over(&[axis], x).unwrap_or_else(|| {
        let largest = Formula::total(LARGEST, "$0")
            .over(&[axis], &[x])
            .emit(builder);
        let total = Formula::total(Combine::Sum, "exponential($0 - $1)")
            .over(&[axis], &[x, &largest])
            .emit(builder);
        Unfinished::reading(builder, x)
            .then_with(builder, Function::SUB, &largest)
            .then(Function::Unary(UnaryOp::Exp), &[])
            .then_with(builder, Function::DIV, &total)
    })
}

fn log_softmax_along(builder: &mut Builder<'_>, x: &View, axis: usize) -> Unfinished {
    // The largest terms, which are 1, are counted apart, so that a small rest keeps its digits.
    let largest = Formula::total(LARGEST, "$0")
        .over(&[axis], &[x])
        .emit(builder);
    let sum = |term| Formula::total(Combine::Sum, term).over(&[axis], &[x, &largest]);
    let rest =
        sum("select(exponential($0 - $1), 0.0, magnitude_bits($0 - $1) == 0u)").emit(builder);
    let logarithm = sum("holds($0 - $1, 0.0, $0 == $1)")
        .then(Function::SUB, &[1.0])
        .then_with(builder, Function::ADD, &rest)
        .then(Function::LogOnePlus, &[])
        .emit(builder);
    Unfinished::reading(builder, x)
        .then_with(builder, Function::SUB, &largest)
        .then_with(builder, Function::SUB, &logarithm)
}

fn softmax(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let Op::Softmax { axis, log } = *node.op() else {
        unreachable!("the rule is for softmax")
    };
    let x = builder.input(node, 0)?;
    let along = if log {
        log_softmax_along
    } else {
        softmax_along
    };
    along(builder, &x, node.axis(axis)).finish(builder, tail, DType::F32)
}

/// `(x - mean) / deviation`, where the mean counts as 0 unless the result `is_centred`.
fn standardize(
    builder: &mut Builder<'_>,
    x: &View,
    axes: &[usize],
    is_centred: bool,
    epsilon: f32,
) -> Unfinished {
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
    at_once.over(axes, x).unwrap_or_else(|| {
        let mean = is_centred.then(|| Formula::mean("$0").over(axes, &[x]).emit(builder));
        let variance = match &mean {
            Some(mean) => Formula::mean("($0 - $1) * ($0 - $1)").over(axes, &[x, mean]),
            None => Formula::mean("$0 * $0").over(axes, &[x]),
        };
        let deviation = variance
            .then(Function::ADD, &[epsilon])
            .then(Function::SQRT, &[])
            .emit(builder);
        Unfinished::reading(builder, x)
            .then_with(builder, Function::SUB, &mean)
            .then_with(builder, Function::DIV, &deviation)
    })
}

fn layer_norm(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let (Op::LayerNorm { axis, epsilon } | Op::RmsNorm { axis, epsilon }) = *node.op() else {
        unreachable!("the rule is for layer norms")
    };
    let x = builder.input(node, 0)?;
    let scale = builder.optional_input(node, 1)?;
    let bias = builder.optional_input(node, 2)?;
    let axes = Vec::from_iter(node.axis(axis)..x.rank());
    standardize(
        builder,
        &x,
        &axes,
        matches!(node.op(), Op::LayerNorm { .. }),
        epsilon,
    )
    .then_with(builder, Function::MUL, &scale)
    .then_with(builder, Function::ADD, &bias)
    .finish(builder, tail, DType::F32)
}

fn group_norm(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let Op::GroupNorm { epsilon, .. } = *node.op() else {
        unreachable!("the rule is for group norms")
    };
    let Groups {
        x,
        scale,
        bias,
        axes,
    } = Groups::of(builder, node)?;
    standardize(builder, &x, &axes, true, epsilon)
        .then_with(builder, Function::MUL, &scale)
        .then_with(builder, Function::ADD, &bias)
        .finish_as(builder, tail, node.shape())
}
