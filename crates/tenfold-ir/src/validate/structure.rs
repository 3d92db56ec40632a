//! The rules on how a graph is put together: ownership, nesting, arity, order and scope.

use std::collections::HashSet;

use super::{Rule, Violation, describe_value};
use crate::infer::{check_count, is_required};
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
        let function = self.function;
        let graph = &function.graph;
        let mut seen = HashSet::new();
        for &input in graph.inputs() {
            if let Some(name) = graph.value(input).name()
                && !seen.insert(name)
            {
                let cause = format!("two inputs are named {name:?}");
                self.report(None, Rule::UniqueNames, cause);
            }
        }
        let names = function.output_names.len();
        let outputs = graph.outputs().len();
        if function.is_entry && names != outputs {
            let cause = format!("it has {outputs} outputs and {names} output names");
            self.report(None, Rule::OutputNames, cause);
        }
    }

    fn block(&mut self, id: BlockId, owner: Option<NodeId>, place: Place) {
        let graph = &self.function.graph;
        self.mark(graph.block(id).inputs(), Visibility::Open(place.depth));
        for node in graph.nodes(id) {
            self.node(node, place);
            self.mark(graph.node(node).outputs(), Visibility::Open(place.depth));
        }
        let verb = match owner {
            Some(_) => "its body returns",
            None => "it returns",
        };
        for &output in graph.block(id).outputs() {
            self.read(output, owner, verb, place);
        }
        if owner.is_some() {
            self.mark(graph.block(id).inputs(), Visibility::Closed);
            for node in graph.nodes(id) {
                self.mark(graph.node(node).outputs(), Visibility::Closed);
            }
        }
    }

    fn mark(&mut self, values: &[ValueId], visibility: Visibility) {
        for value in values {
            self.visibility[value.index()] = visibility;
        }
    }

    fn node(&mut self, id: NodeId, place: Place) {
        let graph = &self.function.graph;
        let node = graph.node(id);
        self.arity(id);
        for &input in node.inputs().iter().flatten() {
            self.read(input, Some(id), "it reads", place);
        }
        let mut inside = place;
        inside.depth += 1;
        if let Op::Composite { .. } = node.op() {
            inside.outermost_visible = inside.depth;
        }
        for &body in node.bodies() {
            if graph.block(body).owner() != Some(id) || !self.seen_blocks.insert(body) {
                self.findings.is_walkable = false;
                let cause = "one of its bodies is also used elsewhere".into();
                self.report(Some(id), Rule::SingleOwner, cause);
            } else if inside.depth > MAX_NESTING {
                self.findings.is_walkable = false;
                let cause = format!("its body is nested more than {MAX_NESTING} deep");
                self.report(Some(id), Rule::Nesting, cause);
            } else {
                self.block(body, Some(id), inside);
            }
        }
    }

    fn read(&mut self, value: ValueId, reader: Option<NodeId>, verb: &str, place: Place) {
        let graph = &self.function.graph;
        let definition = graph.value(value).definition();
        let (rule, problem) = match (definition, self.visibility[value.index()]) {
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
        let value = describe_value(graph, value);
        self.report(reader, rule, format!("{verb} {value}, {problem}"));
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
            if check_count(what, slots, count).is_err() {
                let cause = format!("its {what} are ({}), but it has {count}", slots.join(", "));
                self.report(Some(id), Rule::Arity, cause);
            }
        }
        for (slot, input) in def.inputs.iter().zip(node.inputs()) {
            if input.is_none() && is_required(slot) {
                let cause = format!("its input `{slot}` is left out");
                self.report(Some(id), Rule::Arity, cause);
            }
        }
    }
}
