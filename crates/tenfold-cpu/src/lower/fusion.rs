//! Groups elementwise nodes into chains, each with the product or convolution that feeds it.

use std::borrow::Cow;

use tenfold_kernels::Chain;
use tenfold_runtime::{Partition, StaticId, StaticNode};

use super::{Role, role};

/// An anchor may put a scale, a scaled bias and a sum before the chain.
const MAX_FUNCTIONS: usize = Chain::MAX_LEN - 3;
const MAX_INPUTS: usize = Chain::MAX_INPUTS - 1;

/// Nodes that are lowered together. Only the last one's results are needed outside.
#[derive(Default)]
pub struct Unit<'a> {
    pub head: Option<(&'a StaticNode, Role)>,
    pub chain: Vec<&'a StaticNode>,
}

#[derive(Clone, Copy, PartialEq)]
enum Readers {
    None,
    /// All are in the chain of this unit.
    Chain(usize),
    Several,
}

/// Walks backwards, so that a node is seen after all its readers. It joins their chain if they are all in one.
pub fn units<'a>(partition: &Partition<'_>, nodes: &'a [Cow<'_, StaticNode>]) -> Vec<Unit<'a>> {
    let trace = partition.trace;
    let mut readers = vec![Readers::None; trace.value_count()];
    partition
        .outputs
        .iter()
        .for_each(|id| readers[id.index()] = Readers::Several);
    let mut units: Vec<Unit<'a>> = Vec::new();
    // For each unit, its chain's functions and the arrays that it reads.
    let mut sizes: Vec<(usize, Vec<StaticId>)> = Vec::new();

    for node in nodes.iter().rev().map(Cow::as_ref) {
        let (role, output) = (
            role(node, trace).expect("the delegate took this node"),
            node.outputs[0],
        );
        let host = match readers[output.index()] {
            Readers::Chain(unit)
                if trace[units[unit].chain[0].outputs[0]].shape == trace[output].shape =>
            {
                Some(unit)
            }
            _ => None,
        };
        let own_unit = |units: &mut Vec<Unit<'a>>, sizes: &mut Vec<_>| {
            units.push(Unit::default());
            sizes.push((0, Vec::new()));
            units.len() - 1
        };
        let mut reader = Readers::Several;
        match role {
            Role::Elementwise => {
                let grown = |(functions, inputs): &(usize, Vec<StaticId>)| {
                    let is_array =
                        |&id: &StaticId| trace[id].tensor().is_none_or(|tensor| tensor.len() > 1);
                    let mut inputs: Vec<_> = inputs
                        .iter()
                        .chain(node.inputs.iter().flatten())
                        .copied()
                        .filter(is_array)
                        .collect();
                    inputs.retain(|&id| id != output);
                    inputs.sort_unstable();
                    inputs.dedup();
                    (
                        functions + super::elementwise::function_count(&node.op),
                        inputs,
                    )
                };
                let fits = |&unit: &usize| matches!(grown(&sizes[unit]), (..=MAX_FUNCTIONS, inputs) if inputs.len() <= MAX_INPUTS);
                let unit = host
                    .filter(|_| !super::elementwise::ends_chain(&node.op))
                    .filter(fits)
                    .unwrap_or_else(|| own_unit(&mut units, &mut sizes));
                sizes[unit] = grown(&sizes[unit]);
                units[unit].chain.push(node);
                reader = Readers::Chain(unit);
            }
            _ => {
                let host = host
                    .filter(|&unit| matches!(role, Role::Anchor(_)) && units[unit].head.is_none());
                let unit = host.unwrap_or_else(|| own_unit(&mut units, &mut sizes));
                units[unit].head = Some((node, role));
            }
        }
        for id in node.inputs.iter().flatten() {
            let known = &mut readers[id.index()];
            *known = if *known == Readers::None || *known == reader {
                reader
            } else {
                Readers::Several
            };
        }
    }
    units.reverse();
    units.iter_mut().for_each(|unit| unit.chain.reverse());
    units
}
