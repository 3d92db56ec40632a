//! The main graph and nested bodies, node by node.

mod naming;

use std::collections::{BTreeSet, HashMap, HashSet};

use tenfold_ir::{BlockId, DType, Function, Graph, NodeId, Op, Tensor, Type, ValueId};
use tenfold_tensor::WeakTensor;

use super::attributes::{Attributes, none, with};
use super::expansions::Origins;
use super::{Result, interface, operators};
use crate::engine::SourceKernels;
use crate::error::inexpressible;
use crate::{names, proto, tensors};

/// Up to this size, equal constants are written once and stay in the graph that needs them.
pub const SMALL_BYTES: usize = 1024;

#[derive(PartialEq, Eq, Hash)]
enum ConstantKey {
    Small(Tensor),
    Large(WeakTensor),
}

#[derive(Default)]
struct Scope {
    graph: proto::Graph,
    constants: HashMap<ConstantKey, String>,
    /// Whether it is the main graph or an opaque node's body, which may not see the graphs around it.
    is_outermost: bool,
}

pub struct Writer<'g> {
    pub graph: &'g Graph,
    pub opset: i64,
    /// The domains of the nodes written so far.
    pub domains: BTreeSet<String>,
    /// The tensor behind each of the main graph's large initializers, so that its pages can be let go.
    pub weights: HashMap<String, Tensor>,
    pub source: SourceKernels<'g>,
    /// The element types of the values that have been named, where they are known.
    pub dtypes: HashMap<String, DType>,
    /// Whether the node that is being written gives more than one result.
    pub has_several_results: bool,
    origins: Origins,
    names: Vec<Option<String>>,
    taken: HashSet<String>,
    node_names: HashSet<&'g str>,
    serial: usize,
    outer: Vec<Scope>,
    scope: Scope,
}

impl<'g> Writer<'g> {
    pub fn new(graph: &'g Graph, origins: Origins, opset: i64, source: SourceKernels<'g>) -> Self {
        Writer {
            graph,
            origins,
            opset,
            domains: BTreeSet::new(),
            weights: HashMap::new(),
            source,
            dtypes: HashMap::new(),
            has_several_results: false,
            names: vec![None; graph.values().len()],
            taken: HashSet::new(),
            node_names: HashSet::new(),
            serial: 0,
            outer: Vec::new(),
            scope: Scope {
                is_outermost: true,
                ..Scope::default()
            },
        }
    }

    /// Writes the main graph, with what `source` says about it.
    pub fn main(&mut self, function: &Function, mut source: proto::Graph) -> Result<proto::Graph> {
        let graph = self.graph;
        let input_names: Vec<String> = graph
            .inputs()
            .iter()
            .map(|&input| self.name(input))
            .collect();
        for (&input, name) in graph.inputs().iter().zip(&input_names) {
            if let Some(default) = graph.default_of(input) {
                self.scope
                    .graph
                    .initializers
                    .push(tensors::encode(name, default));
                self.weights.insert(name.clone(), default.clone());
            }
        }

        // A value takes its output's name where it can, since a copy costs a node.
        let mut owners: HashMap<&str, ValueId> = input_names
            .iter()
            .map(|name| &**name)
            .zip(graph.inputs().to_vec())
            .collect();
        let mut copies = Vec::new();
        for (&output, name) in graph.outputs().iter().zip(&function.output_names) {
            match owners.insert(name, output) {
                Some(owner) if owner == output => continue,
                Some(_) => inexpressible!("two different inputs or outputs are named {name:?}"),
                None => self.taken.insert(name.clone()),
            };
            match graph.constant(output) {
                Some(tensor) => self.add_initializer(0, name, tensor),
                None if self.names[output.index()].is_none() => {
                    self.names[output.index()] = Some(name.clone())
                }
                None => copies.push((output, name.clone())),
            }
        }
        self.nodes(graph.root())?;
        for (value, name) in copies {
            let input = self.name(value);
            self.push("Identity", "", vec![input], vec![name], none());
        }

        let typed = |(name, &value): (_, &ValueId)| (String::as_str(name), graph.ty(value));
        let inputs: Vec<_> = input_names.iter().zip(graph.inputs()).map(typed).collect();
        let outputs: Vec<_> = function
            .output_names
            .iter()
            .zip(graph.outputs())
            .map(typed)
            .collect();
        interface::declare(&mut source, &inputs, &outputs);
        let mut written = std::mem::take(&mut self.scope.graph);
        written
            .values
            .retain(|value| !owners.contains_key(value.name.as_str()));
        interface::document(&mut written.nodes, std::mem::take(&mut source.nodes));
        let name = if source.name.is_empty() {
            function.name.clone()
        } else {
            source.name
        };
        Ok(proto::Graph {
            name,
            nodes: written.nodes,
            initializers: written.initializers,
            values: written.values,
            ..source
        })
    }

    /// Writes a body of a node with this operator.
    pub fn body(&mut self, block: BlockId, owner: &Op) -> Result<proto::Graph> {
        let graph = self.graph;
        let is_outermost = matches!(owner, Op::Opaque { .. });
        self.outer.push(std::mem::replace(
            &mut self.scope,
            Scope {
                is_outermost,
                ..Scope::default()
            },
        ));
        let inputs = graph.block(block).inputs();
        let is_loop = *owner == Op::Loop;
        for (index, &input) in inputs.iter().enumerate() {
            // Engines read the rank of a loop's counter and condition from here.
            let control = [DType::I64, DType::Bool]
                .get(index)
                .filter(|_| is_loop && graph.ty(input).rank().is_none());
            let ty = control.map_or_else(
                || graph.ty(input).clone(),
                |&dtype| Type::tensor(dtype, [0; 0]),
            );
            let declared = interface::value(&self.name(input), &ty);
            self.scope.graph.inputs.push(declared);
        }
        self.nodes(block)?;

        // Each output needs a name of its own from this graph. ONNX Runtime counts a loop's turns in place, so the
        // counter is copied too.
        let passable: HashSet<_> = inputs.iter().skip(1).filter(|_| is_loop).collect();
        let mut given = HashSet::new();
        for &output in graph.block(block).outputs() {
            let is_computed = graph
                .producer(output)
                .is_some_and(|node| graph.node(node).block() == block);
            let name = match graph
                .constant(output)
                .filter(|tensor| tensor.bytes().len() <= SMALL_BYTES)
            {
                Some(tensor) => self.emit("Constant", &[], with("value", tensor))?,
                None if (is_computed || passable.contains(&output)) && given.insert(output) => {
                    self.name(output)
                }
                None => {
                    let input = self.name(output);
                    self.emit("Identity", &[&input], none())?
                }
            };
            let ty = if *owner == Op::If {
                &graph.ty(output).without_shape()
            } else {
                graph.ty(output)
            };
            self.scope.graph.outputs.push(interface::value(&name, ty));
        }
        let outer = self.outer.pop().unwrap_or_default();
        let mut written = std::mem::replace(&mut self.scope, outer).graph;
        let outputs: HashSet<_> = written.outputs.iter().map(|output| &output.name).collect();
        written
            .values
            .retain(|value| !outputs.contains(&value.name));
        written.name = self.unique("body");
        Ok(written)
    }

    fn nodes(&mut self, block: BlockId) -> Result<()> {
        for node in self.graph.nodes(block) {
            let before = self.scope.graph.nodes.len();
            self.has_several_results = self.graph.node(node).outputs().len() > 1;
            let origin = self.origins.get(&node.index()).copied().unwrap_or(node);
            operators::write(self, node).map_err(|error| error.at(self.graph, origin))?;
            if self.scope.graph.nodes.len() > before {
                self.finish(node);
            }
        }
        Ok(())
    }

    /// Gives the last of the nodes that were written for a node its name and its outputs.
    fn finish(&mut self, id: NodeId) {
        let graph = self.graph;
        let node = self.graph.node(id);
        let is_opaque = matches!(node.op(), Op::Opaque { .. });
        // Which outputs one of ONNX Runtime's operators names can change what it does.
        let is_extension =
            matches!(node.op(), Op::Composite { domain, .. } if domain == crate::names::MICROSOFT);
        let is_named = |&output: &ValueId| graph.value(output).name().is_some();
        let last_named = node.outputs().iter().rposition(is_named).unwrap_or(0);
        let is_left_out = |index: usize, output: ValueId| {
            let is_optional = node
                .op()
                .def()
                .outputs
                .get(index)
                .is_some_and(|name| name.ends_with('?'));
            let was_absent =
                (is_opaque || (is_extension && index < last_named)) && !is_named(&output);
            graph.value(output).uses().len() == 0 && (is_optional || was_absent)
        };
        let mut outputs = Vec::new();
        for (index, &output) in node.outputs().iter().enumerate() {
            outputs.push(if is_left_out(index, output) {
                String::new()
            } else {
                self.name(output)
            });
            if is_opaque && !outputs[index].is_empty() && *graph.ty(output) != Type::Unknown {
                self.scope
                    .graph
                    .values
                    .push(interface::value(&outputs[index], graph.ty(output)));
            }
        }
        while !is_opaque && outputs.last().is_some_and(String::is_empty) {
            outputs.pop();
        }
        let name = node.name().filter(|name| self.node_names.insert(name));
        if let Some(last) = self.scope.graph.nodes.last_mut() {
            last.name = name.unwrap_or_default().into();
            last.outputs = outputs;
        }
    }

    pub fn needs(&self, opset: i64, what: &str) -> Result<()> {
        super::require_opset(self.opset, opset, what)
    }

    /// Adds a standard node with one output, and gives the name of that. An empty name is an absent input.
    pub fn emit_as_it_is(
        &mut self,
        operator: &str,
        inputs: &[&str],
        attributes: Attributes,
    ) -> Result<String> {
        self.needs(names::since(operator), operator)?;
        self.needs(attributes.newest.0, attributes.newest.1)?;
        let present = inputs
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1);
        let output = self.unique(operator);
        let inputs = inputs[..present].iter().map(|&name| name.into()).collect();
        self.push(operator, "", inputs, vec![output.clone()], attributes);
        Ok(output)
    }

    pub fn push(
        &mut self,
        operator: &str,
        domain: &str,
        inputs: Vec<String>,
        outputs: Vec<String>,
        given: Attributes,
    ) {
        if !self.domains.contains(domain) {
            self.domains.insert(domain.into());
        }
        let operator = operator.into();
        let domain = domain.into();
        let attributes = given.list;
        self.scope.graph.nodes.push(proto::Node {
            operator,
            domain,
            inputs,
            outputs,
            attributes,
            ..Default::default()
        });
    }
}
