//! Turns a partition's nodes into dispatches.

mod builder;
mod elementwise;
mod indexing;
mod kernel;
mod movement;
mod multiplication;
mod normalization;
mod placement;
mod products;
mod reductions;
mod step;
mod tiling;
mod windows;

use tenfold_ir::{Op, RunContext};
use tenfold_runtime::{Partition, StaticId, StaticNode, Trace};
use tenfold_tensor::DType;

use builder::Builder;
pub use placement::{Dispatch, Lowered, Place};

use crate::Result;
use crate::device::Device;
use crate::view::View;
use crate::weights::WeightCache;

/// Gives a node's outputs.
type Lower = fn(&mut Builder<'_>, &StaticNode) -> Result<Vec<View>>;

/// How a node is lowered, or why it cannot be.
type Rule = std::result::Result<Lower, &'static str>;

const NO_KERNEL: &str = "it has no kernel for this operator";
const WRONG_TYPE: &str = "it has no kernel for this element type";
const NOT_CONSTANT: &str = "its parameters are not constants";
const TOO_LARGE: &str = "a tensor is larger than the device can bind";
const TOO_LONG: &str = "a sum is too long for one thread";

/// A table holds positions as `f32`, which is exact up to here.
const MAX_POSITION: usize = 1 << 24;

/// `max_len` is that of the largest tensor that the device can bind.
pub fn rule(node: &StaticNode, trace: &Trace, max_len: usize) -> Rule {
    let family = [
        elementwise::rule,
        movement::rule,
        indexing::rule,
        products::rule,
        windows::rule,
        reductions::rule,
        normalization::rule,
    ];
    let lower = family
        .iter()
        .find_map(|rule| rule(node, trace))
        .unwrap_or(Err(NO_KERNEL))?;
    let len = |id: &StaticId| trace[*id].shape.iter().product::<usize>();
    // A cache starts as an empty part of a concatenation, and resize has empty operands for those that it does not use.
    let unread = if matches!(node.op, Op::Concat { .. } | Op::Resize { .. }) {
        usize::MAX
    } else {
        0
    };
    require(
        node.inputs
            .iter()
            .flatten()
            .skip(unread)
            .chain(&node.outputs)
            .all(|id| len(id) > 0),
        "a tensor is empty",
    )?;
    let largest = node
        .inputs
        .iter()
        .flatten()
        .chain(&node.outputs)
        .map(len)
        .max()
        .unwrap_or(0);
    require(
        largest.max(products::scores(node, trace)) <= max_len,
        TOO_LARGE,
    )?;
    Ok(lower)
}

/// About how many operations a node takes.
pub fn operations(node: &StaticNode, trace: &Trace) -> f64 {
    let len = |id: StaticId| trace[id].shape.iter().product::<usize>() as f64;
    let weights_for_each = |axis: usize| {
        node.input(1)
            .map_or(0.0, |id| len(id) / trace[id].shape[axis] as f64)
    };
    let (input, output) = (node.input(0).map_or(0.0, len), len(node.outputs[0]));
    match node.op {
        Op::Conv { .. } | Op::ConvInteger { .. } => 2.0 * output * weights_for_each(0),
        Op::ConvTranspose { .. } => 2.0 * input * weights_for_each(0),
        _ => products::operations(node, trace).unwrap_or(input.min(16.0 * output).max(output)),
    }
}

pub fn lower(
    partition: &Partition<'_>,
    device: &Device,
    weights: &WeightCache,
    cx: &RunContext,
) -> Result<Lowered> {
    let mut builder = Builder::new(partition, device, weights, cx);
    for node in &partition.nodes {
        cx.check()?;
        builder.node = node.source;
        let lower =
            rule(node, partition.trace, device.max_len()).expect("the delegate took this node");
        let results = lower(&mut builder, node)?;
        builder.bind(node, results);
    }
    Ok(builder.finish())
}

fn require(condition: bool, otherwise: &'static str) -> std::result::Result<(), &'static str> {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// Whether the device computes with this type as `f32`, as if it were one.
fn is_real(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::F16)
}

/// Whether an `f32` holds each value of this type, so that the device can move and compare them.
fn is_held(dtype: DType) -> bool {
    is_real(dtype)
        || matches!(
            dtype,
            DType::Bool | DType::U8 | DType::I8 | DType::U16 | DType::I16
        )
}

/// `lower`, if the first `count` operands are of a type that `suits`, and the others are small constants.
fn with_operands(
    node: &StaticNode,
    trace: &Trace,
    count: usize,
    suits: fn(DType) -> bool,
    lower: Lower,
) -> Rule {
    require(
        node.inputs
            .iter()
            .take(count)
            .flatten()
            .all(|&id| suits(trace[id].dtype)),
        WRONG_TYPE,
    )?;
    require(
        node.inputs
            .iter()
            .skip(count)
            .flatten()
            .all(|&id| trace[id].tensor().is_some()),
        NOT_CONSTANT,
    )?;
    Ok(lower)
}

fn axis_of(axis: i64, rank: usize) -> usize {
    tenfold_ir::geometry::axis_index(axis, rank).expect("the type rule checked the axis")
}
