//! Turns a partition's nodes into kernel calls.

mod bands;
mod builder;
mod convolution;
mod elementwise;
mod expression;
mod forest;
mod fusion;
mod indexing;
mod movement;
mod pending;
mod products;
mod quantized;
mod recurrent;
mod reductions;
mod sampling;
mod transposed;
mod typed;
mod weights;

use tenfold_ir::{Op, RunContext};
use tenfold_kernels::Cpu;
use tenfold_runtime::{EvalError, Partition, StaticNode, Trace};
use tenfold_tensor::DType;

use builder::Builder;
use fusion::Unit;

use crate::plan::CpuPlan;
use crate::view::View;
use crate::weights::WeightCache;

type Result<T> = std::result::Result<T, EvalError>;

/// How the delegate runs a node.
#[derive(Clone, Copy)]
pub enum Role {
    /// As part of a chain.
    Elementwise,
    /// With the chain that follows it as its epilogue.
    Anchor(fn(&mut Builder<'_>, &StaticNode, &[&StaticNode]) -> Result<View>),
    /// By itself, giving its one output.
    Single(fn(&mut Builder<'_>, &StaticNode) -> Result<View>),
    /// By itself, giving all its outputs.
    Multiple(fn(&mut Builder<'_>, &StaticNode) -> Result<Vec<View>>),
}

/// `None` for a node that the delegate leaves to others.
pub fn role(node: &StaticNode, trace: &Trace) -> Option<Role> {
    let values = || {
        node.inputs
            .iter()
            .flatten()
            .chain(&node.outputs)
            .map(|&id| &trace[id])
    };
    // Empty operands have no work to tune. A key-value cache starts as one, and resize has them for unused operands.
    let checked = if matches!(node.op, Op::Concat { .. } | Op::Resize { .. }) {
        node.inputs.iter().flatten().count()
    } else {
        0
    };
    if values().skip(checked).any(|value| value.shape.contains(&0))
        || !values().all(|value| matches!(value.dtype.size(), Some(..=8)))
    {
        return None;
    }
    let is_float = node
        .input(0)
        .is_some_and(|id| computed_as(trace[id].dtype) == DType::F32);
    let float_roles = [
        elementwise::role,
        products::role,
        convolution::role,
        transposed::role,
        reductions::role,
        recurrent::role,
        forest::role,
    ];
    let float_role = float_roles
        .iter()
        .filter(|_| is_float)
        .find_map(|role| role(node, trace));
    float_role.or_else(|| {
        [
            movement::role,
            indexing::role,
            sampling::role,
            typed::role,
            quantized::role,
        ]
        .iter()
        .find_map(|role| role(node, trace))
    })
}

pub fn lower(
    partition: &Partition<'_>,
    cpu: &Cpu,
    weights: &WeightCache,
    cx: &RunContext,
) -> Result<CpuPlan> {
    let mut builder = Builder::new(partition, cpu, weights, cx);
    let nodes = quantized::with_float_sums(partition);
    for Unit { head, chain } in fusion::units(partition, &nodes) {
        cx.check()?;
        let (first, last) = (
            head.map_or_else(|| chain[0], |(node, _)| node),
            chain.last().copied(),
        );
        builder.node = first.source;
        // An anchor packs its weights from what they are derived from.
        let is_anchor = matches!(head, Some((_, Role::Anchor(_))));
        let of_head = head.iter().flat_map(|(node, _)| {
            node.inputs
                .iter()
                .enumerate()
                .filter(|&(index, _)| !is_anchor || index != 1)
        });
        let operands = of_head
            .map(|(_, input)| input)
            .chain(chain.iter().flat_map(|node| &node.inputs));
        operands
            .flatten()
            .try_for_each(|&id| partition.trace[id].compute(cx))?;
        let results = match head {
            Some((node, Role::Anchor(lower))) => vec![lower(&mut builder, node, &chain)?],
            Some((node, Role::Single(lower))) => vec![lower(&mut builder, node)?],
            Some((node, Role::Multiple(lower))) => lower(&mut builder, node)?,
            _ => vec![elementwise::lower(&mut builder, &chain)?],
        };
        last.unwrap_or(first)
            .outputs
            .iter()
            .zip(results)
            .for_each(|(&id, view)| builder.bind(id, view));
    }
    Ok(builder.finish())
}

/// Whether the operands from `first` on, as far as they are present, are constants.
fn constant_from(first: usize, node: &StaticNode, trace: &Trace) -> bool {
    node.inputs
        .iter()
        .skip(first)
        .flatten()
        .all(|&id| trace[id].constant.is_some())
}

/// The type that kernels compute in. As in other engines, `f16` is not rounded between operators.
fn computed_as(dtype: DType) -> DType {
    if dtype == DType::F16 {
        DType::F32
    } else {
        dtype
    }
}

/// Whether every operand that is present is computed as `f32`.
fn all_floats(node: &StaticNode, trace: &Trace) -> bool {
    node.inputs
        .iter()
        .flatten()
        .all(|&id| computed_as(trace[id].dtype) == DType::F32)
}
