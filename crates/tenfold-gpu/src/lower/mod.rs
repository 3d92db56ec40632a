//! Chooses the device's kernels for a partition's nodes. `tenfold-lower` does the rest.

mod elementwise;
mod indexing;
mod multiplication;
mod normalization;
mod products;
mod reductions;
mod remap;
mod rules;
mod target;
mod tiling;
mod unfinished;
mod windows;

use std::sync::Arc;

use tenfold_ir::{Op, RunContext};
use tenfold_lower::{Lowered, Node, Result, Value};
use tenfold_runtime::{Partition, Size};

pub use target::Indices;

use crate::device::Device;
use crate::kernel::Kernel;
use rules::{NO_KERNEL, Rule, TOO_LARGE, require};
use target::GpuTarget;

const FAMILIES: [fn(Node<'_>) -> Option<Rule>; 6] = [
    elementwise::rule,
    indexing::rule,
    products::rule,
    windows::rule,
    reductions::rule,
    normalization::rule,
];

/// A reduction to few outputs gains no more than this for each of them.
const MAX_GAIN_OF_AN_OUTPUT: usize = 16;

pub fn rule(node: Node<'_>, device: &Device) -> Rule {
    require(!node.has_empty_value(), "a tensor is empty")?;
    let role = FAMILIES
        .iter()
        .find_map(|rule| rule(node))
        .unwrap_or(Err(NO_KERNEL))?;
    let mut lens = node
        .inputs()
        .chain(node.outputs())
        .map(Value::len)
        .chain(products::scores(node));
    require(lens.all(|len| len <= device.max_len()), TOO_LARGE)?;
    Ok(role)
}

/// About how many operations a node takes.
pub fn operations(node: Node<'_>) -> Size {
    let input = node.input(0).len();
    let output = node.output().len();
    let weights_for_each = || node.input(1).shape()[1..].iter().product::<Size>();
    match node.op() {
        Op::Conv { .. } | Op::ConvInteger { .. } => output * weights_for_each() * 2,
        Op::ConvTranspose { .. } => input * weights_for_each() * 2,
        _ => products::operations(node).unwrap_or_else(|| {
            input
                .at_most(output * MAX_GAIN_OF_AN_OUTPUT)
                .at_least(output)
        }),
    }
}

pub fn lower(
    partition: &Partition<'_>,
    device: &Arc<Device>,
    cx: &RunContext,
) -> Result<(Lowered<Kernel>, Vec<Indices>)> {
    let target = GpuTarget {
        device: device.clone(),
        indices: Vec::new(),
        role: |node, device| rule(node, device).ok(),
    };
    let (lowered, target) = tenfold_lower::lower(partition, target, cx)?;
    Ok((lowered, target.indices))
}
