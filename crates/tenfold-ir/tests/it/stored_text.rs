//! Text that an earlier release printed keeps opening, and keeps its meaning.

use std::collections::BTreeSet;

use tenfold_ir::{Graph, Module, Op};

/// Every operator, attribute and choice of the first release. It is never updated. A comment gives the
/// defaults that its line leaves out.
const FORM_1: &str = include_str!("form_1.txt");
const OPERATORS_OF_FORM_1: usize = 98;

fn operator(statement: &str) -> Op {
    let graph: Graph = format!("x: unknown; {statement}").parse().unwrap();
    let node = graph.nodes(graph.root()).next().unwrap();
    graph.node(node).op().clone()
}

/// So an attribute that an operator has gained since has a default, which is left out.
#[test]
fn every_operator_prints_as_it_was_stored() {
    let module: Module = FORM_1.parse().unwrap();
    let stored: Vec<_> = FORM_1
        .lines()
        .map(|line| line.split(" // ").next().unwrap())
        .collect();
    assert_eq!(module.to_string().lines().collect::<Vec<_>>(), stored);

    let graph = &module.functions[0].graph;
    let nodes = graph.nodes(graph.root());
    let names: BTreeSet<_> = nodes.map(|node| graph.node(node).op().def().name).collect();
    assert_eq!(names.len(), OPERATORS_OF_FORM_1);
}

#[test]
fn no_default_has_changed() {
    let commented: Vec<_> = FORM_1
        .lines()
        .filter_map(|line| line.split_once(" // "))
        .collect();
    assert!(!commented.is_empty());
    for (statement, defaults) in commented {
        let spelled_out = match statement.strip_suffix('}') {
            Some(open) => format!("{open}, {defaults}}}"),
            None => format!("{statement} {{{defaults}}}"),
        };
        assert_eq!(operator(statement), operator(&spelled_out));
    }
}
