//! Compiles once the partitions that differ only in which values they read, as those of a decoder's layers do.

use std::sync::Arc;

use tenfold_ir::NodeId;
use tenfold_ops::EvalError;

use crate::{Partition, Plan, StaticId, StaticNode};

/// Larger partitions read weights of their own, and so have no twins.
const MAX_NODES: usize = 48;
/// How far back a twin is looked for.
const MAX_KEPT: usize = 8;

/// A plan, which may have been compiled for other nodes.
pub struct SharedPlan {
    pub plan: Arc<dyn Plan>,
    /// Each node that the plan names, with the one that it stands for here. Empty for a partition's own plan.
    pub aliases: Vec<[NodeId; 2]>,
}

struct Compiled<'a> {
    nodes: Vec<&'a StaticNode>,
    wiring: Vec<usize>,
    plan: Arc<dyn Plan>,
}

#[derive(Default)]
pub struct Twins<'a>(Vec<Compiled<'a>>);

impl<'a> Twins<'a> {
    pub fn share_or_compile(
        &mut self,
        delegate: usize,
        partition: Partition<'a>,
        compile: impl FnOnce(&Partition<'a>) -> Result<Box<dyn Plan>, EvalError>,
    ) -> Result<SharedPlan, EvalError> {
        let wiring = (partition.nodes.len() <= MAX_NODES).then(|| wiring(delegate, &partition));
        let is_twin = |known: &&Compiled<'_>| {
            Some(&known.wiring) == wiring.as_ref()
                && known
                    .nodes
                    .iter()
                    .zip(&partition.nodes)
                    .all(|(a, b)| a.op == b.op)
        };
        if let Some(twin) = self.0.iter().rev().take(MAX_KEPT).find(is_twin) {
            let aliases = twin
                .nodes
                .iter()
                .zip(&partition.nodes)
                .map(|(a, b)| [a.source, b.source])
                .collect();
            return Ok(SharedPlan {
                plan: twin.plan.clone(),
                aliases,
            });
        }
        let plan = Arc::<dyn Plan>::from(compile(&partition)?);
        self.0.extend(wiring.map(|wiring| Compiled {
            nodes: partition.nodes,
            wiring,
            plan: plan.clone(),
        }));
        Ok(SharedPlan {
            plan,
            aliases: Vec::new(),
        })
    }
}

/// All that a delegate can see of a partition but its operators, with each list's length before it.
fn wiring(delegate: usize, partition: &Partition<'_>) -> Vec<usize> {
    let Partition {
        trace,
        nodes,
        inputs,
        outputs,
    } = partition;
    let values: Vec<StaticId> = inputs
        .iter()
        .chain(nodes.iter().flat_map(|node| &node.outputs))
        .copied()
        .collect();
    // A constant is named by its own id.
    let number = |id: StaticId| {
        values
            .iter()
            .position(|&own| own == id)
            .unwrap_or(values.len() + id.0)
    };
    let mut wiring = vec![delegate, inputs.len(), nodes.len(), outputs.len()];
    wiring.extend(outputs.iter().map(|&id| number(id)));
    for node in nodes {
        wiring.extend([node.inputs.len(), node.outputs.len()]);
        wiring.extend(
            node.inputs
                .iter()
                .map(|input| input.map_or(usize::MAX, number)),
        );
    }
    for value in values.iter().map(|&id| &trace[id]) {
        wiring.extend([value.dtype as usize, value.shape.len()]);
        wiring.extend(&value.shape);
    }
    wiring
}
