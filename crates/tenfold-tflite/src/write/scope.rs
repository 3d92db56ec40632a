//! Writes the blocks of a module's graphs as subgraphs.

use std::collections::{HashMap, HashSet};

use tenfold_ir::{Dim, Function, Graph, Module, NodeId, Op, ValueId};

use super::draft::{Draft, Id, Options};
use super::legalize::legalized;
use super::quantized::fusion;
use super::site::Site;
use super::{Result, control, indices, inexpressible, kernels, masks, operators, state, verbatim};
use crate::Dialect;
use crate::kept::Kept;

/// The subgraphs for a module. The entry points come first, in their order.
pub fn drafts(module: &Module, dialect: Dialect) -> Result<Vec<Draft>> {
    let entries: Vec<_> = module
        .functions
        .iter()
        .filter(|function| function.is_entry)
        .collect();
    if entries.is_empty() {
        inexpressible!("a {dialect} model needs an entry point");
    }
    let mut drafts: Vec<Draft> = entries.iter().map(|_| Draft::default()).collect();
    let initializer = state::initializer(module)?.map(|draft| {
        drafts.push(draft);
        drafts.len() - 1
    });
    let source = Kept::load(&module.metadata).map(|kept| kept.dialect);
    // Circle's own runtimes have kernels that LiteRT lacks.
    let stays_circle = source == Some(Dialect::Circle) && dialect == Dialect::Circle;
    for (index, function) in entries.into_iter().enumerate() {
        let mut graph = legalized(&function.graph, dialect, source.is_none())?;
        if source.is_none() {
            indices::count_from_the_start(&mut graph)?;
            masks::keep_infinite(&mut graph)?;
        }
        let first_body = drafts.len();
        let mut scope = Scope::new(&graph, dialect, &mut drafts, &function.name);
        if let Some(subgraph) =
            initializer.filter(|_| graph.nodes(graph.root()).any(|node| graph.has_effect(node)))
        {
            state::call_once(&mut scope.draft, subgraph);
        }
        drafts[index] = scope.entry(function)?;
        for subgraph in [index].into_iter().chain(first_body..drafts.len()) {
            drafts[subgraph].entry = function.name.clone();
            kernels::fit(&mut drafts[subgraph], &graph, stays_circle)?;
        }
    }
    Ok(drafts)
}

/// One subgraph, and the tensors that stand for the graph's values in it.
pub struct Scope<'a> {
    pub graph: &'a Graph,
    pub dialect: Dialect,
    /// The other subgraphs, by their indices.
    pub drafts: &'a mut Vec<Draft>,
    pub draft: Draft,
    ids: HashMap<ValueId, Id>,
    /// The tensors that stand for a value with several readers.
    shared: HashSet<Id>,
}

impl<'a> Scope<'a> {
    pub fn new(graph: &'a Graph, dialect: Dialect, drafts: &'a mut Vec<Draft>, name: &str) -> Self {
        let draft = Draft {
            name: name.into(),
            ..Draft::default()
        };
        Scope {
            graph,
            dialect,
            drafts,
            draft,
            ids: HashMap::new(),
            shared: HashSet::new(),
        }
    }

    fn entry(mut self, function: &Function) -> Result<Draft> {
        let graph = self.graph;
        for &input in graph.inputs() {
            self.add_input(input);
        }
        graph
            .nodes(graph.root())
            .try_for_each(|node| self.node(node))?;
        let mut named: HashSet<_> = self.draft.inputs.iter().copied().collect();
        for (&output, name) in graph.outputs().iter().zip(&function.output_names) {
            let mut id = self.id(output)?;
            if !named.insert(id) && self.draft.slots[id.0].name.as_ref() != Some(name) {
                id = self.copy(id)?;
            }
            self.draft.slots[id.0].name = Some(name.clone());
            self.draft.outputs.push(id);
        }
        Ok(self.finish())
    }

    /// A tensor has one name, so a second one needs an operator.
    fn copy(&mut self, id: Id) -> Result<Id> {
        let ty = self.draft.ty(id).clone();
        let shape = match ty
            .shape()
            .and_then(|shape| shape.iter().map(Dim::as_i64).collect::<Option<Vec<_>>>())
        {
            Some(shape) => self.draft.integers(&shape)?,
            None => self.draft.shape_of(id),
        };
        Ok(self.draft.emit("RESHAPE", &[id, shape], Options::new(), ty))
    }

    pub fn finish(mut self) -> Draft {
        verbatim::read_sparse_weights_directly(&mut self.draft);
        self.draft.prune();
        fusion::fuse(&mut self.draft);
        self.draft.prune();
        self.draft
    }

    pub fn add_input(&mut self, value: ValueId) {
        let id = self.draft.add_slot(self.graph.ty(value).clone());
        self.draft.slots[id.0].name = self.graph.value(value).name().map(String::from);
        self.draft.inputs.push(id);
        self.bind(value, id);
    }

    pub fn bind(&mut self, value: ValueId, id: Id) {
        let slot = &mut self.draft.slots[id.0];
        let own = self.graph.value(value);
        if own.name().is_some()
            && (slot.producer.is_some() || slot.data.is_some() || slot.is_variable)
        {
            slot.name = own.name().map(String::from);
        }
        self.shared.extend((own.uses().len() > 1).then_some(id));
        self.ids.insert(value, id);
    }

    /// The tensor for a value. A constant is added when it is first asked for.
    pub fn id(&mut self, value: ValueId) -> Result<Id> {
        if let Some(&id) = self.ids.get(&value) {
            return Ok(id);
        }
        let Some(tensor) = self.graph.constant(value) else {
            inexpressible!("it reads a value that is not defined")
        };
        let id = self.draft.constant(tensor.clone());
        self.draft.slots[id.0].ty = self.graph.ty(value).clone();
        self.bind(value, id);
        Ok(id)
    }

    pub fn ids(&mut self, values: &[ValueId]) -> Result<Vec<Id>> {
        values.iter().map(|&value| self.id(value)).collect()
    }

    pub fn node(&mut self, id: NodeId) -> Result<()> {
        let first_step = self.draft.steps.len();
        let results = self.results(id).map_err(|error| error.at(self.graph, id))?;
        for step in &mut self.draft.steps[first_step..] {
            step.node = Some(id);
        }
        for (&value, id) in self.graph.node(id).outputs().iter().zip(results) {
            self.bind(value, id);
        }
        Ok(())
    }

    fn results(&mut self, id: NodeId) -> Result<Vec<Id>> {
        let graph = self.graph;
        let node = self.graph.node(id);
        match node.op() {
            Op::If => return control::branch(self, id),
            Op::Loop => return control::repeat(self, id),
            _ => {}
        }
        let operands = node
            .inputs()
            .iter()
            .map(|input| input.map(|value| self.id(value)).transpose());
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let is_private = |id: Id| !self.shared.contains(&id) && !self.draft.slots[id.0].is_read;
        let is_private = operands
            .iter()
            .map(|operand| operand.is_some_and(is_private))
            .collect();
        let site = &mut Site {
            draft: &mut self.draft,
            dialect: self.dialect,
            graph,
            node,
            operands,
            is_private,
        };
        let results = operators::write(site, graph.has_effect(id))?;
        control::add_reducer(self, id)?;
        Ok(results)
    }
}
