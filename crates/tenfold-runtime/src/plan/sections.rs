//! Finds the parts of a decoder that do not depend on the length of its key-value cache.
//!
//! That length is new at each call, so each call needs a new plan. These parts are planned by themselves, and found
//! again by the shapes of their own inputs. The parts between them are alike in all layers, which then share one plan.
//! The choice affects only speed, and is the same for all shapes.

use std::collections::HashSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenfold_ir::geometry::axis_index;
use tenfold_ir::{BlockId, Definition, Dim, Graph, NodeId, Op, Symbol, Type, Use, ValueId};

use super::outline::Outline;

/// Fewer nodes are planned about as fast as they are looked up.
const MIN_NODES: usize = 3;
/// How many unlike parts are compared with each later one.
const MAX_MODELS: usize = 16;

/// Neighbouring nodes of one block.
pub struct Section {
    /// The node after the last.
    pub end: Option<NodeId>,
    /// What they read from outside, constants aside, in the order of the first reads.
    pub inputs: Vec<ValueId>,
    /// What they compute for the outside.
    pub outputs: Vec<ValueId>,
    pub model: Option<Model>,
}

/// An earlier section that computes the same from its own inputs.
pub struct Model {
    pub first: NodeId,
    /// Each of its nodes, with the one that it stands for here.
    pub aliases: Arc<[[NodeId; 2]]>,
}

/// The sections, by their first nodes. A graph without a cache has none.
pub fn find(graph: &Graph) -> FxHashMap<NodeId, Section> {
    let Some(steady) = steady_symbols(graph) else {
        return FxHashMap::default();
    };
    let declared = graph
        .inputs()
        .iter()
        .filter_map(|&input| graph.ty(input).shape())
        .flatten()
        .flat_map(likely_symbols);
    let growing: HashSet<Symbol> = declared.filter(|symbol| !steady.contains(symbol)).collect();
    let (mut sections, mut blocks) = (FxHashMap::default(), vec![graph.root()]);
    while let Some(block) = blocks.pop() {
        let nodes: Vec<_> = graph.nodes(block).collect();
        for run in runs(&nodes, |node| {
            is_straight(graph, node) && is_steady(graph, node, &growing)
        }) {
            sections.insert(run[0], section(graph, run));
        }
        let mut end_of_steady = None;
        let is_between = |node| {
            end_of_steady = sections
                .get(&node)
                .map(|section| section.end)
                .or(end_of_steady.filter(|&end| end != Some(node)));
            end_of_steady.is_none() && is_straight(graph, node)
        };
        let between = runs(&nodes, is_between);
        add_twins(graph, &between, &mut sections);
        blocks.extend(nodes.iter().flat_map(|&node| own_blocks(graph, node)));
    }
    sections
}

/// A wrong guess here costs only speed, so sizes with one name count as equal.
fn likely_symbols(dim: &Dim) -> Vec<Symbol> {
    dim.likely().symbols()
}

/// The long enough runs of nodes that are wanted.
fn runs(nodes: &[NodeId], mut is_wanted: impl FnMut(NodeId) -> bool) -> Vec<&[NodeId]> {
    nodes
        .split(|&node| !is_wanted(node))
        .filter(|run| run.len() >= MIN_NODES)
        .collect()
}

/// Adds those of the runs that have a twin.
fn add_twins(graph: &Graph, runs: &[&[NodeId]], sections: &mut FxHashMap<NodeId, Section>) {
    let mut models: Vec<(Outline<'_>, Option<Section>)> = Vec::new();
    for run in runs {
        let own = section(graph, run);
        let outline = Outline::of(graph, run, &own);
        match models
            .iter_mut()
            .rev()
            .take(MAX_MODELS)
            .find(|(known, _)| known.computes_as(&outline))
        {
            Some((known, unlisted)) => {
                let (first, pairs) = (known.nodes[0], known.nodes.iter().zip(&outline.nodes));
                let model = Model {
                    first,
                    aliases: pairs.map(|(&theirs, &own)| [theirs, own]).collect(),
                };
                sections.extend(unlisted.take().map(|section| (first, section)));
                sections.insert(
                    run[0],
                    Section {
                        model: Some(model),
                        ..own
                    },
                );
            }
            None => models.push((outline, Some(own))),
        }
    }
}

fn is_straight(graph: &Graph, node: NodeId) -> bool {
    own_blocks(graph, node).is_empty() && graph.is_deterministic(node)
}

/// A composite's body counts as part of its node.
fn own_blocks(graph: &Graph, node: NodeId) -> &[BlockId] {
    if matches!(graph.node(node).op(), Op::Composite { .. }) {
        &[]
    } else {
        graph.node(node).bodies()
    }
}

/// If a node appends to a cache: the symbols in the shape of what it appends, such as the number of new tokens.
fn appended_symbols(graph: &Graph, id: NodeId) -> Option<Vec<Symbol>> {
    let node = graph.node(id);
    let (&Op::Concat { axis }, &[Some(past), Some(new)]) = (node.op(), node.inputs()) else {
        return None;
    };
    let is_handed_on = matches!(graph.value(past).definition(), Definition::Input(..))
        && graph
            .value(*node.outputs().first()?)
            .uses()
            .any(|place| matches!(place, Use::Output(..)));
    let (shape, steady) = (
        graph.ty(past).shape()?,
        Vec::from_iter(graph.ty(new).shape()?.iter().flat_map(likely_symbols)),
    );
    let length = &shape[axis_index(axis, shape.len())?];
    let can_grow = length.is_unknown()
        || likely_symbols(length)
            .iter()
            .any(|symbol| !steady.contains(symbol));
    (is_handed_on && can_grow).then_some(steady)
}

fn steady_symbols(graph: &Graph) -> Option<HashSet<Symbol>> {
    let mut caches = graph
        .nodes_within(graph.root())
        .filter_map(|node| appended_symbols(graph, node))
        .peekable();
    caches.peek().is_some().then(|| caches.flatten().collect())
}

/// Moves each node that appends to a cache down to its first reader, so that it does not cut a section in two.
pub fn put_off_appending(graph: &mut Graph) {
    let mut positions = vec![0; graph.node_bound()];
    graph
        .nodes_within(graph.root())
        .enumerate()
        .for_each(|(position, node)| positions[node.index()] = position);
    let place = |node: NodeId| {
        appended_symbols(graph, node)?;
        let uses = graph.value(graph.node(node).outputs()[0]).uses();
        let readers = uses.filter_map(|place| match place {
            Use::Input(reader, _) => Some(reader),
            Use::Output(block, _) => graph
                .block(block)
                .owner()
                .filter(|_| block != graph.node(node).block()),
        });
        let first = readers.min_by_key(|reader| positions[reader.index()])?;
        (graph.node(first).block() == graph.node(node).block()).then_some((node, first))
    };
    for (node, reader) in Vec::from_iter(graph.nodes_within(graph.root()).filter_map(place)) {
        graph.move_before(node, reader);
    }
}

fn is_steady(graph: &Graph, id: NodeId, growing: &HashSet<Symbol>) -> bool {
    let node = graph.node(id);
    let grows = |symbols: Vec<Symbol>| {
        symbols
            .iter()
            .any(|symbol| growing.contains(&symbol.declared()))
    };
    // The first test spares most dimensions the cost of the second.
    let mentions_only_steady = |dim: &Dim| !(grows(dim.symbols()) && grows(likely_symbols(dim)));
    let is_steady = |ty: &Type| {
        ty.shape().is_some_and(|shape| {
            shape
                .iter()
                .all(|dim| !dim.is_unknown() && mentions_only_steady(dim))
        }) && ty
            .elements()
            .into_iter()
            .flatten()
            .all(mentions_only_steady)
    };
    node.inputs()
        .iter()
        .flatten()
        .chain(node.outputs())
        .all(|&value| is_steady(graph.ty(value)))
}

fn section(graph: &Graph, nodes: &[NodeId]) -> Section {
    let members: HashSet<NodeId> = nodes.iter().copied().collect();
    let is_from_outside = |value: &ValueId| {
        graph.constant(*value).is_none()
            && graph
                .producer(*value)
                .is_none_or(|node| !members.contains(&node))
    };
    let is_read_outside = |value: &ValueId| {
        graph
            .value(*value)
            .uses()
            .any(|place| !matches!(place, Use::Input(node, _) if members.contains(&node)))
    };
    let read = nodes
        .iter()
        .flat_map(|&node| graph.node(node).inputs().iter().flatten().copied());
    let mut seen = HashSet::new();
    let computed = nodes
        .iter()
        .flat_map(|&node| graph.node(node).outputs().iter().copied());
    Section {
        end: nodes.last().and_then(|&last| graph.node(last).next()),
        inputs: read
            .filter(is_from_outside)
            .filter(|&value| seen.insert(value))
            .collect(),
        outputs: computed.filter(is_read_outside).collect(),
        model: None,
    }
}
