//! Chooses the CPU's kernels for a partition's nodes. `tenfold-lower` does the rest.

mod caches;
mod computed_filters;
mod convolution;
mod einsum;
mod exact_floats;
mod forest;
mod group_norm;
mod halves;
mod indexing;
mod integers;
mod levels;
mod lines;
mod lrn;
mod pooling;
mod products;
mod quantized;
mod recurrent;
mod reductions;
mod sampling;
mod split;
mod stacks;
mod stored;
mod sums;
mod tables;
mod target;
mod transposed;
mod typed;
mod typed_products;
mod volumes;

use tenfold_ir::RunContext;
use tenfold_kernels::IntegerProduct;
use tenfold_lower::operators::{elementwise, movement, scan};
use tenfold_lower::{Lowered, Node, Result};
use tenfold_runtime::Partition;

use crate::Precision;
use crate::method::Method;
use crate::weights::Packer;
use target::{CpuTarget, Role};
pub use transposed::Phases;

/// The bytes of the widest element that the kernels move.
const MAX_ELEMENT_SIZE: usize = 8;

type Family = fn(Node<'_>) -> Option<Role>;

/// For nodes whose first operand is real.
const ON_REALS: &[Family] = &[
    elementwise::role,
    products::role,
    convolution::role,
    pooling::role,
    volumes::role,
    einsum::role,
    transposed::role,
    computed_filters::role,
    reductions::role,
    group_norm::role,
    lrn::role,
    recurrent::role,
    forest::role,
];

const ON_ANY_TYPE: &[Family] = &[
    quantized::role,
    movement::role,
    indexing::role,
    sampling::role,
    typed::role,
    levels::role,
    typed_products::role,
    lines::role,
    integers::role,
    |node| scan::role(node, takes),
];

fn role(node: Node<'_>) -> Option<Role> {
    let is_plain = |dtype: tenfold_tensor::DType| matches!(dtype.size(), Some(..=MAX_ELEMENT_SIZE));
    if !node
        .inputs()
        .chain(node.outputs())
        .all(|value| is_plain(value.dtype()))
        || node.has_empty_value()
    {
        return None;
    }
    let on_reals = if node.optional(0)?.is_real() {
        ON_REALS
    } else {
        &[]
    };
    on_reals
        .iter()
        .chain(ON_ANY_TYPE)
        .find_map(|family| family(node))
}

pub fn takes(node: Node<'_>) -> bool {
    role(node).is_some()
}

pub fn lower(
    partition: &Partition<'_>,
    packer: &Packer,
    precision: Precision,
    cx: &RunContext,
) -> Result<Lowered<Method>> {
    let is_signed = IntegerProduct::takes_signed_input(&packer.cpu);
    let target = CpuTarget {
        packer: packer.clone(),
        precision,
        storage: quantized::Storage::of(partition, is_signed),
        role,
    };
    let (mut plan, _) = tenfold_lower::lower(partition, target, cx)?;
    tables::use_tables(&mut plan, &packer.cpu);
    Ok(plan)
}
