//! A function of a module, seen as variable and operation nodes.

use std::collections::{HashMap, HashSet};

use tenfold_ir::{self as ir, Attribute, BlockId, Function, Graph, Op, ValueId};

use crate::{
    Annotation, Body, Category, Node, NodeGraph, NodeId, OpDesc, VarDesc, arithmetic, text,
};

impl NodeGraph {
    /// Shows a function, which need not be well formed. Each node has a descriptor, and each operation is wrapped by
    /// an [`Annotation`]. The slots are those of the operator table. A composite is one operation.
    ///
    /// No two variables share a name, and no two operations: one that has none, or whose own is taken, gets a number.
    pub fn of(function: &Function) -> NodeGraph {
        let graph = &function.graph;
        let mut viewer = Viewer {
            graph,
            view: NodeGraph::default(),
            variables: HashMap::new(),
            variable_names: HashSet::new(),
            operation_names: HashSet::new(),
        };
        let (inputs, outputs) = viewer.block(graph.root(), None);
        let name = |index: usize| {
            function
                .output_names
                .get(index)
                .cloned()
                .unwrap_or_else(|| format!("output_{index}"))
        };
        viewer.view.inputs = inputs;
        viewer.view.outputs = outputs
            .into_iter()
            .enumerate()
            .map(|(index, id)| (name(index), id))
            .collect();
        viewer.view
    }
}

struct Viewer<'g> {
    graph: &'g Graph,
    view: NodeGraph,
    variables: HashMap<ValueId, NodeId>,
    variable_names: HashSet<String>,
    operation_names: HashSet<String>,
}

fn unique(taken: &mut HashSet<String>, mut name: String, number: usize) -> String {
    while !taken.insert(name.clone()) {
        name = format!("{name}_{number}");
    }
    name
}

/// The name of an operand, result or body. The last slot takes all that are left.
fn slot(slots: &[&'static str], index: usize) -> &'static str {
    slots
        .get(index)
        .or(slots.last())
        .map_or("extra", |slot| slot.trim_end_matches(['?', '*']))
}

/// A window's fields, and a foreign operator's attributes, stand beside the others.
fn attributes(op: &Op) -> Vec<(String, String)> {
    let mut shown = Vec::new();
    for (name, value) in op.attributes() {
        match (name, &value) {
            (_, Attribute::Record(fields)) => {
                for (name, value) in fields {
                    shown.push((name.clone(), text::attribute(value)));
                }
            }
            ("kind" | "name", Attribute::Word(word) | Attribute::Text(word))
                if word == op.name() => {}
            _ => shown.push((name.into(), text::attribute(&value))),
        }
    }
    shown
}

impl Viewer<'_> {
    /// Gives the block's inputs and outputs.
    fn block(&mut self, id: BlockId, scope: Option<usize>) -> (Vec<NodeId>, Vec<NodeId>) {
        let graph = self.graph;
        let inputs = self.variables(graph.block(id).inputs(), scope);
        for node in graph.nodes(id) {
            self.operation(node, scope);
        }
        let outputs = self.variables(graph.block(id).outputs(), scope);
        (inputs, outputs)
    }

    fn variables(&mut self, values: &[ValueId], scope: Option<usize>) -> Vec<NodeId> {
        values
            .iter()
            .map(|&value| self.variable(value, scope))
            .collect()
    }

    fn add(&mut self, node: Node, scope: Option<usize>) -> NodeId {
        let id = self.view.add(node);
        self.view.scopes.extend(scope.map(|scope| (id, scope)));
        id
    }

    fn variable(&mut self, value: ValueId, scope: Option<usize>) -> NodeId {
        if let Some(&id) = self.variables.get(&value) {
            return id;
        }
        let graph = self.graph;
        let constant = self.graph.constant(value);
        let name = graph
            .value(value)
            .name()
            .map_or_else(|| format!("v{}", value.index()), String::from);
        let name = unique(&mut self.variable_names, name, value.index());
        let mut descriptor = VarDesc::new(name, graph.ty(value).declared());
        descriptor.value = constant.or(graph.default_of(value)).cloned();
        let id = self.add(descriptor.into(), scope.filter(|_| constant.is_none()));
        self.variables.insert(value, id);
        id
    }

    fn operation(&mut self, source: ir::NodeId, scope: Option<usize>) {
        let graph = self.graph;
        let node = graph.node(source);
        let op = node.op();
        let mut descriptor = OpDesc {
            attributes: attributes(op),
            ..OpDesc::new(op.name())
        };
        let mut inputs = Vec::new();
        let mut outputs = Vec::new();
        for (index, &input) in node.inputs().iter().enumerate() {
            let Some(value) = input else { continue };
            let id = self.variable(value, scope);
            descriptor =
                descriptor.with_input(slot(op.def().inputs, index), [self.view[id].name()]);
            inputs.push(id);
        }
        for (index, &value) in node.outputs().iter().enumerate() {
            let id = self.variable(value, scope);
            descriptor =
                descriptor.with_output(slot(op.def().outputs, index), [self.view[id].name()]);
            outputs.push(id);
        }
        let name = node
            .name()
            .map_or_else(|| format!("{}_{}", op.name(), source.index()), String::from);
        let name = unique(&mut self.operation_names, name, source.index());
        let id = self.add(Node::named_operation(&name, descriptor), scope);
        for input in inputs {
            self.view.connect(input, id);
        }
        for output in outputs {
            self.view.connect(id, output);
        }
        self.view.sources.insert(source, id);

        let mut category = op.category();
        for (index, &block) in node.bodies().iter().enumerate() {
            if matches!(op, Op::Composite { .. }) {
                for inner in graph.nodes_within(block) {
                    self.view.sources.insert(inner, id);
                    // A composite that holds a layer, such as a quantized convolution, is one.
                    if graph.node(inner).op().category() == Category::Layer {
                        category = Category::Layer;
                    }
                }
                continue;
            }
            let name = slot(op.def().bodies, index).into();
            let place = self.view.bodies.len();
            self.view.bodies.push(Body {
                owner: id,
                name,
                inputs: Vec::new(),
                outputs: Vec::new(),
            });
            let (inputs, outputs) = self.block(block, Some(place));
            self.view.bodies[place].inputs = inputs;
            self.view.bodies[place].outputs = outputs;
        }
        let flops = arithmetic::flops(graph, source).likely();
        self.view[id].wrap(Annotation::new(category, flops));
    }
}
