//! Removes what no output and no effect depends on.

use std::collections::{HashMap, HashSet};

use tenfold_ir::{Module, NodeId, Op, PassContext, ValueId};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, for_each_graph};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Removes nodes, constants, branch results and functions that nothing needs",
    run,
};

fn run(module: &mut Module, context: &PassContext) -> bool {
    let changed = for_each_graph(module, context, &mut |rw| {
        rw.run(&mut rule);
        rw.release(rw.values().filter(|&value| is_unread(rw, value)).collect());
    });
    changed | remove_uncalled_functions(module)
}

fn is_unread(rw: &Rewriter<'_>, value: ValueId) -> bool {
    rw.value(value).uses().len() == 0
}

/// Also drops the results of an `if` that nothing reads, so that what computes them in the branches can go.
fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    if rw.is_dead(node) {
        rw.remove(node);
        return Some(());
    }
    require(*rw.op(node) == Op::If)?;
    let old = rw.node(node).clone();
    let read: Vec<_> = (0..old.outputs().len())
        .filter(|&index| !is_unread(rw, old.outputs()[index]))
        .collect();
    require(!read.is_empty() && read.len() < old.outputs().len())?;
    require(
        old.bodies()
            .iter()
            .all(|&body| rw.block(body).outputs().len() == old.outputs().len()),
    )?;

    let bodies: Vec<_> = old.bodies().iter().map(|_| rw.edit().add_block()).collect();
    for (&from, &to) in old.bodies().iter().zip(&bodies) {
        let outputs: Vec<_> = read
            .iter()
            .map(|&index| rw.block(from).outputs()[index])
            .collect();
        rw.edit().set_outputs(to, &outputs);
        for inner in rw.nodes(from).collect::<Vec<_>>() {
            rw.edit().move_to_end(inner, to);
        }
    }
    let types = read
        .iter()
        .map(|&index| rw.ty(old.outputs()[index]).clone())
        .collect();
    let new = rw
        .edit()
        .before(node)
        .node_with_types(Op::If, old.inputs(), &bodies, types);
    rw.edit().set_node_name(new, old.name().unwrap_or_default());
    for (&index, result) in read.iter().zip(rw.node(new).outputs().to_vec()) {
        rw.take_over(old.outputs()[index], result);
    }
    rw.remove(node);
    Some(())
}

fn remove_uncalled_functions(module: &mut Module) -> bool {
    let mut uncalled: HashMap<_, _> = module
        .functions
        .iter()
        .filter(|f| !f.is_entry)
        .map(|f| (&f.name, f))
        .collect();
    let mut pending: Vec<_> = module
        .functions
        .iter()
        .filter(|function| function.is_entry)
        .collect();
    while let Some(function) = pending.pop().filter(|_| !uncalled.is_empty()) {
        let graph = &function.graph;
        for node in graph.nodes_within(graph.root()) {
            if let Op::Call { function } = graph.node(node).op() {
                pending.extend(uncalled.remove(function));
            }
        }
    }
    let uncalled: HashSet<String> = uncalled.into_keys().cloned().collect();
    module
        .functions
        .retain(|function| !uncalled.contains(&function.name));
    !uncalled.is_empty()
}
