//! The rule that a symbol is bound before an expression uses it.

use std::collections::HashSet;

use super::{Rule, Violation, describe_value};
use crate::{Dim, Function, Symbol, Type};

pub fn check(function: &Function, faults: &mut Vec<Violation>) {
    let graph = &function.graph;
    let mut bound: HashSet<Symbol> = HashSet::new();
    for node in [None]
        .into_iter()
        .chain(graph.nodes_within(graph.root()).map(Some))
    {
        let (blocks, outputs) = match node {
            Some(node) => (graph.node(node).bodies(), graph.node(node).outputs()),
            None => (&[graph.root()][..], &[][..]),
        };
        let inputs = blocks.iter().flat_map(|&block| graph.block(block).inputs());
        bound.extend(
            inputs
                .flat_map(|&input| dims(graph.ty(input)))
                .flat_map(Dim::symbols),
        );
        let output_dims = || {
            outputs
                .iter()
                .flat_map(|&output| dims(graph.ty(output)).map(move |dim| (output, dim)))
        };
        bound.extend(output_dims().filter_map(|(_, dim)| dim.as_symbol().cloned()));
        for (output, dim) in output_dims().filter(|(_, dim)| dim.as_symbol().is_none()) {
            // An anonymous symbol only says that sizes are equal, so it outlives the node that gave rise to it.
            for symbol in dim
                .symbols()
                .into_iter()
                .filter(|symbol| matches!(symbol, Symbol::Named(_)))
            {
                if bound.insert(symbol.clone()) {
                    let cause = format!(
                        "the type of {} uses {symbol}, which nothing binds",
                        describe_value(graph, output)
                    );
                    faults.push(Violation::of(function, node, Rule::BoundSymbols, cause));
                }
            }
        }
    }
}

fn dims(ty: &Type) -> impl Iterator<Item = &Dim> {
    let ty = ty.innermost();
    ty.shape().into_iter().chain(ty.elements()).flatten()
}
