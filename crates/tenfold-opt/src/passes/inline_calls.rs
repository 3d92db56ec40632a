//! Replaces a call by the nodes of its function.

use std::collections::HashMap;
use std::iter::successors;

use tenfold_ir::limits::MAX_NESTING;
use tenfold_ir::{BlockId, Graph, Module, NodeId, Op, PassContext};

use super::{Builtin, EXACT};
use crate::copy::Copier;
use crate::driver::{Rewriter, apply};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Replaces calls by the nodes of their functions",
    run,
};

/// Functions that each call the next twice would double the module at every level.
const MAX_MODULE_NODES: usize = 250_000;

struct Callee {
    graph: Graph,
    nodes: usize,
    depth: usize,
}

fn run(module: &mut Module, context: &PassContext) -> bool {
    // Copies of a random node would share its identity, which only one node may have.
    let is_random = |graph: &Graph| all_nodes(graph).any(|node| graph.node(node).op().is_random());
    let callees = module
        .functions
        .iter()
        .filter(|function| !function.is_entry && !is_random(&function.graph));
    let callees: HashMap<_, _> = callees
        .map(|function| (function.name.clone(), Callee::new(&function.graph)))
        .collect();
    if callees.is_empty() {
        return false;
    }
    let nodes = module.functions.iter().map(|f| f.graph.node_bound()).sum();
    let mut room = MAX_MODULE_NODES.saturating_sub(nodes);
    apply(module, context, &mut |rw, node| {
        let Op::Call { function } = rw.op(node) else {
            return None;
        };
        inline(rw, node, callees.get(function)?, &mut room)
    })
}

fn inline(rw: &mut Rewriter<'_>, node: NodeId, callee: &Callee, room: &mut usize) -> Option<()> {
    let graph = &callee.graph;
    let block = rw.node(node).block();
    let inputs = rw.node(node).inputs().iter().copied();
    let arguments: Vec<_> = inputs.collect::<Option<_>>()?;
    require(arguments.len() == graph.inputs().len())?;
    require(rw.node(node).outputs().len() == graph.outputs().len())?;
    require(depth(rw, block) + callee.depth <= MAX_NESTING)?;
    *room = room.checked_sub(callee.nodes)?;
    let mut copier = Copier::new(graph, rw.edit());
    let results = copier.inline(graph.root(), &arguments, block, Some(node));
    copier.added.into_iter().for_each(|added| rw.queue(added));
    rw.replace(node, &results)
}

impl Callee {
    fn new(graph: &Graph) -> Callee {
        let bodies = all_nodes(graph).flat_map(|node| graph.node(node).bodies());
        let depth = bodies.map(|&body| depth(graph, body)).max().unwrap_or(0);
        Callee {
            graph: graph.clone(),
            nodes: all_nodes(graph).count(),
            depth,
        }
    }
}

fn all_nodes(graph: &Graph) -> impl Iterator<Item = NodeId> {
    graph.nodes_within(graph.root())
}

fn depth(graph: &Graph, block: BlockId) -> usize {
    successors(graph.block(block).owner(), |&node| {
        graph.block(graph.node(node).block()).owner()
    })
    .count()
}
