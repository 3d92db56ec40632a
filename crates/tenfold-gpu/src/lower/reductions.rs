//! Reductions over any axes.

use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{Op, PoolOp, ReduceOp};
use tenfold_runtime::{StaticNode, Trace};
use tenfold_tensor::{DType, Shape};

use super::elementwise::{compute, substitute};
use super::kernel::{Kernel, Sums};
use super::{Builder, Lower, NO_KERNEL, Rule, TOO_LONG, axis_of, is_real, require, with_operands};
use crate::Result;
use crate::shader::Shader;
use crate::view::View;

/// Some drivers end a thread's loops in silence after 65,535 turns, and 256 threads share these terms.
pub const MAX_TERMS: usize = 1 << 23;

#[derive(Clone, Copy)]
pub enum Combine {
    Sum,
    Product,
    /// With the value to start from.
    Min(f32),
    Max(f32),
}

pub const LARGEST: Combine = Combine::Max(f32::NEG_INFINITY);

impl Combine {
    /// Adds the functions `neutral()` and `combine(a, b)`.
    pub fn add_to(self, shader: &mut Shader) {
        let (neutral, code) = match self {
            Combine::Sum => (0.0, "a + b"),
            Combine::Product => (1.0, "a * b"),
            Combine::Min(start) => (start, "smaller(a, b)"),
            Combine::Max(start) => (start, "larger(a, b)"),
        };
        let neutral = shader.real(neutral);
        shader.add(&format!(
            "fn neutral() -> f32 {{ return {neutral}; }}\nfn combine(a: f32, b: f32) -> f32 {{ return {code}; }}"
        ));
    }
}

pub fn rule(node: &StaticNode, trace: &Trace) -> Option<Rule> {
    let lower: Lower = match node.op {
        Op::Reduce { kind, .. } if parts(kind).is_none() => return Some(Err(NO_KERNEL)),
        Op::Reduce { .. } => reduction,
        Op::GlobalPool { .. } => global_pool,
        Op::DynamicQuantize => dynamic_quantize,
        _ => return None,
    };
    let len = |id| trace[id].shape.iter().product::<usize>();
    let outputs = if node.op == Op::DynamicQuantize {
        1
    } else {
        len(node.outputs[0]).max(1)
    };
    let suits = if node.op == Op::DynamicQuantize {
        |dtype| dtype == DType::F32
    } else {
        is_real
    };
    Some(
        require(len(node.input(0)?) / outputs <= MAX_TERMS, TOO_LONG)
            .and_then(|()| with_operands(node, trace, 1, suits, lower)),
    )
}

/// Combines a `term` of the operands over some axes, which keep size 1. The others broadcast to the first operand.
pub fn reduce(
    builder: &mut Builder<'_>,
    combine: Combine,
    term: &str,
    operands: &[&View],
    is_reduced: impl Fn(usize) -> bool,
) -> View {
    let (whole, order, mut shader) = (&operands[0].shape, operands[0].order(), Shader::default());
    let (reduced, kept): (Vec<usize>, Vec<usize>) =
        order.iter().partition(|&&axis| is_reduced(axis));
    let load = |operand: &&View| {
        let operand = operand.broadcast(whole);
        let [item, term] = [(&kept, "item"), (&reduced, "k")]
            .map(|(axes, index)| shader.offset(&operand.axes(axes.iter().copied()), index));
        shader.load_at(&operand, &format!("{item} + {term}"))
    };
    let term = substitute(term, &Vec::from_iter(operands.iter().map(load)));
    let [items, depth] =
        [&kept, &reduced].map(|axes| axes.iter().map(|&axis| whole[axis]).product());
    shader.set([("depth", depth)]);
    combine.add_to(&mut shader);
    shader.add(&format!(
        "fn term(item: i32, k: i32) -> f32 {{ return {term}; }}"
    ));
    shader.add_unrolled(include_str!("../wgsl/reduce.wgsl"), &[("$turn", 4)]);
    let sums = Sums {
        items,
        depth,
        are_terms_neighbours: are_innermost(operands[0], &is_reduced),
    };
    let shape: Shape = (0..whole.len())
        .map(|axis| if is_reduced(axis) { 1 } else { whole[axis] })
        .collect();
    builder.emit(
        Kernel {
            flops: items * depth,
            ..Kernel::shared("reduce", shader, sums)
        },
        &shape,
        &order,
    )
}

/// Whether the reduced axes come after all others in memory.
pub fn are_innermost(view: &View, is_reduced: impl Fn(usize) -> bool) -> bool {
    view.order()
        .into_iter()
        .filter(|&axis| view.shape[axis] > 1)
        .map(is_reduced)
        .is_sorted()
}

/// The term, how terms are combined, and what is done to the result `$0` of `$1` terms.
fn parts(kind: ReduceOp) -> Option<(&'static str, Combine, &'static str)> {
    Some(match kind {
        ReduceOp::Sum => ("$0", Combine::Sum, "$0"),
        ReduceOp::Mean => ("$0", Combine::Sum, "divide($0, $1)"),
        ReduceOp::Min => ("$0", Combine::Min(f32::INFINITY), "$0"),
        ReduceOp::Max => ("$0", LARGEST, "$0"),
        ReduceOp::Prod => ("$0", Combine::Product, "$0"),
        ReduceOp::L1 => ("abs($0)", Combine::Sum, "$0"),
        ReduceOp::L2 => ("$0 * $0", Combine::Sum, "sqrt($0)"),
        ReduceOp::SumSquare => ("$0 * $0", Combine::Sum, "$0"),
        ReduceOp::LogSum => ("$0", Combine::Sum, "logarithm($0)"),
        _ => return None,
    })
}

pub fn reduce_by(
    builder: &mut Builder<'_>,
    kind: ReduceOp,
    x: &View,
    is_reduced: impl Fn(usize) -> bool,
) -> View {
    let (term, combine, ending) = parts(kind).expect("the rule checked the kind");
    let total = reduce(builder, combine, term, &[x], is_reduced);
    compute(
        builder,
        &total.shape,
        ending,
        [&total, &View::number((x.len() / total.len()) as f32)],
    )
}

fn reduction(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::Reduce {
        kind,
        empty_is_none,
        ..
    } = node.op
    else {
        unreachable!("the rule is for reductions")
    };
    let x = builder.input(node, 0)?;
    let axes = builder.trace.integers(node, 1)?.unwrap_or_default();
    let is_reduced = |axis| {
        axes.iter().any(|&own| axis_of(own, x.rank()) == axis)
            || (axes.is_empty() && !empty_is_none)
    };
    let result = reduce_by(builder, kind, &x, is_reduced);
    Ok(vec![builder.reshape(&result, builder.output_shape(node))])
}

fn global_pool(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::GlobalPool { kind, layout } = node.op else {
        unreachable!("the rule is for global pools")
    };
    let (x, kind) = (
        builder.input(node, 0)?,
        if kind == PoolOp::Max {
            ReduceOp::Max
        } else {
            ReduceOp::Mean
        },
    );
    Ok(vec![reduce_by(builder, kind, &x, |axis| {
        axis != 0 && axis != channel_axis(layout, x.rank())
    })])
}

fn dynamic_quantize(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let x = builder.input(node, 0)?;
    let extreme = |combine| {
        reduce(
            builder,
            combine,
            "select($0, 0.0, is_nan($0))",
            &[&x],
            |_| true,
        )
        .with_axes([])
    };
    let ([min, max], top) = (
        [Combine::Min(0.0), Combine::Max(0.0)].map(extreme),
        View::number(255.0),
    );
    let scale = compute(
        builder,
        &[],
        "select(divide($1 - $0, $2), 1.0, $0 == $1)",
        [&min, &max, &top],
    );
    let zero = compute(
        builder,
        &[],
        "quantize(-$0, $1, 0.0, 0.0, 255.0)",
        [&min, &scale],
    );
    Ok(vec![
        compute(
            builder,
            &x.shape,
            "quantize($0, $1, $2, 0.0, 255.0)",
            [&x, &scale, &zero],
        ),
        scale,
        zero,
    ])
}
