//! The rules on how a graph is put together: ownership, nesting, arity, order and scope.

use std::collections::HashSet;

use super::{Rule, Violation, describe_value};
use crate::limits::MAX_NESTING;
use crate::{BlockId, Definition, Function, NodeId, Op, ValueId};

pub struct Findings {
    /// Whether the blocks form a tree of bounded depth.
    pub is_walkable: bool,
    /// The nodes whose types cannot be judged, since their structure is at fault.
    pub broken_nodes: HashSet<NodeId>,
}

#[derive(Clone, Copy)]
enum Visibility {
    NotYet,
    /// Defined in the open block of this depth.
    Open(usize),
    Closed,
}

struct Walk<'a> {
    function: &'a Function,
    faults: &'a mut Vec<Violation>,
    findings: Findings,
    visibility: Vec<Visibility>,
    seen_blocks: HashSet<BlockId>,
}

/// Where in the tree of blocks the walk is.
#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    /// The depth of the innermost composite's body.
    outermost_visible: usize,
}

pub fn check(function: &Function, faults: &mut Vec<Violation>) -> Findings {
    let graph = &function.graph;
    let findings = Findings {
        is_walkable: true,
        broken_nodes: HashSet::new(),
    };
    let visibility = vec![Visibility::NotYet; graph.values().len()];
    let mut walk = Walk {
        function,
        faults,
        findings,
        visibility,
        seen_blocks: HashSet::from([graph.root()]),
    };
    walk.interface();
    walk.block(graph.root(), None, Place::default());
    walk.findings
}

impl Walk<'_> {
    fn report(&mut self, node: Option<NodeId>, rule: Rule, cause: String) {
        self.findings.broken_nodes.extend(node);
        self.faults
            .push(Violation::of(self.function, node, rule, cause));
    }

    fn interface(&mut self) {
        let Function {
            graph,
            output_names,
            is_entry,
            ..
        } = self.function;
        let mut seen = HashSet::new();
        for name in graph
            .inputs()
            .iter()
            .filter_map(|&input| graph.value(input).name())
        {
            if !seen.insert(name) {
                self.report(
                    None,
                    Rule::UniqueNames,
                    format!("two inputs are named {name:?}"),
                );
            }
        }
        let names = output_names.len();
        let outputs = graph.outputs().len();
        if *is_entry && names != outputs {
            self.report(
                None,
                Rule::OutputNames,
                format!("it has {outputs} outputs and {names} output names"),
            );
        }
    }

    fn block(&mut self, id: BlockId, owner: Option<NodeId>, place: Place) {
        let graph = &self.function.graph;
        self.mark(graph.block(id).inputs(), Visibility::Open(place.depth));
        for node in graph.nodes(id) {
            self.node(node, place);
            self.mark(graph.node(node).outputs(), Visibility::Open(place.depth));
        }
        for &output in graph.block(id).outputs() {
            self.read(
                output,
                owner,
                if owner.is_some() {
                    "its body returns"
                } else {
                    "it returns"
                },
                place,
            );
        }
        if owner.is_some() {
            self.mark(graph.block(id).inputs(), Visibility::Closed);
            graph
                .nodes(id)
                .for_each(|node| self.mark(graph.node(node).outputs(), Visibility::Closed));
        }
    }

    fn mark(&mut self, values: &[ValueId], visibility: Visibility) {
        values
            .iter()
            .for_each(|value| self.visibility[value.index()] = visibility);
    }

    fn node(&mut self, id: NodeId, place: Place) {
        let graph = &self.function.graph;
        let node = graph.node(id);
        self.arity(id);
        node.inputs()
            .iter()
            .flatten()
            .for_each(|&input| self.read(input, Some(id), "it reads", place));
        let depth = place.depth + 1;
        let is_closed = matches!(node.op(), Op::Composite { .. });
        for &body in node.bodies() {
            let fault = if graph.block(body).owner() != Some(id) || !self.seen_blocks.insert(body) {
                (
                    Rule::SingleOwner,
                    "one of its bodies is also used elsewhere".into(),
                )
            } else if depth > MAX_NESTING {
                (
                    Rule::Nesting,
                    format!("its body is nested more than {} deep", MAX_NESTING),
                )
            } else {
                let outermost_visible = if is_closed {
                    depth
                } else {
                    place.outermost_visible
                };
                self.block(
                    body,
                    Some(id),
                    Place {
                        depth,
                        outermost_visible,
                    },
                );
                continue;
            };
            self.findings.is_walkable = false;
            self.report(Some(id), fault.0, fault.1);
        }
    }

    fn read(&mut self, value: ValueId, reader: Option<NodeId>, verb: &str, place: Place) {
        let graph = &self.function.graph;
        let (rule, problem) = match (
            graph.value(value).definition(),
            self.visibility[value.index()],
        ) {
            (Definition::Constant(_), _) => return,
            (Definition::Missing, _) => (Rule::DefinedBeforeUse, "which nothing defines"),
            (_, Visibility::NotYet) => (
                Rule::DefinedBeforeUse,
                "which is not defined before that point",
            ),
            (_, Visibility::Closed) => (Rule::NoEscape, "which exists only inside another body"),
            (_, Visibility::Open(depth)) if depth < place.outermost_visible => {
                (Rule::ClosedComposite, "which lies outside the composite")
            }
            (_, Visibility::Open(_)) => return,
        };
        self.report(
            reader,
            rule,
            format!("{verb} {}, {problem}", describe_value(graph, value)),
        );
    }

    fn arity(&mut self, id: NodeId) {
        let node = self.function.graph.node(id);
        let def = node.op().def();
        let counts = [
            ("inputs", def.inputs, node.inputs().len()),
            ("outputs", def.outputs, node.outputs().len()),
            ("bodies", def.bodies, node.bodies().len()),
        ];
        for (what, slots, count) in counts {
            let is_open_ended = slots.last().is_some_and(|slot| slot.ends_with('*'));
            let needed = slots.iter().filter(|slot| is_mandatory(slot)).count();
            if count < needed || (count > slots.len() && !is_open_ended) {
                self.report(
                    Some(id),
                    Rule::Arity,
                    format!("its {what} are ({}), but it has {count}", slots.join(", ")),
                );
            }
        }
        for (slot, _) in def
            .inputs
            .iter()
            .zip(node.inputs())
            .filter(|(slot, input)| input.is_none() && is_mandatory(slot))
        {
            self.report(
                Some(id),
                Rule::Arity,
                format!("its input `{slot}` is left out"),
            );
        }
    }
}

fn is_mandatory(slot: &str) -> bool {
    !slot.ends_with(['?', '*'])
}
