//! The work list that all passes share. It refreshes the types of what reads a change, and removes what dies.

use std::collections::VecDeque;
use std::mem;
use std::ops::Deref;

use smallvec::SmallVec;
use tenfold_ir::{
    BlockId, Graph, Module, NodeId, Op, PassContext, RunContext, Tensor, Type, Use, ValueId,
};

use crate::settings::{Growth, Purpose};

/// A constant of more bytes is a weight: it is worth a system call to release, and worth not reading.
pub const WEIGHT_BYTES: usize = 16 * 1024;

/// The visits that a pass may make, on average, to each node. What is left over waits for the next round.
const VISITS_PER_NODE: usize = 32;
/// Counted on top of a graph's own, since in a tiny graph one rewrite may add more nodes than it had.
const SPARE_NODES: usize = 8;

/// A graph that is being rewritten. A rule reads it as a [`Graph`], and changes it only once it has matched in full.
pub struct Rewriter<'a> {
    graph: &'a mut Graph,
    pub purpose: Purpose,
    pub growth: &'a Growth,
    pub limits: &'a RunContext,
    queue: VecDeque<NodeId>,
    marks: Vec<Marks>,
    changed: bool,
}

#[derive(Clone, Copy, Default)]
struct Marks {
    is_queued: bool,
    has_stale_types: bool,
    is_removed: bool,
}

impl Deref for Rewriter<'_> {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        self.graph
    }
}

/// Lets `work` rewrite each function, and says whether one changed.
pub fn for_each_graph(
    module: &mut Module,
    context: &PassContext,
    work: &mut dyn FnMut(&mut Rewriter<'_>),
) -> bool {
    let own_growth = Growth::new(context);
    let growth = context.config().unwrap_or(&own_growth);
    let purpose = context.config().copied().unwrap_or_default();
    let limits = &context.config::<RunContext>().cloned().unwrap_or_default();
    let mut changed = false;
    for function in &mut module.functions {
        let mut rewriter = Rewriter {
            graph: &mut function.graph,
            purpose,
            growth,
            limits,
            queue: VecDeque::new(),
            marks: Vec::new(),
            changed: false,
        };
        work(&mut rewriter);
        changed |= rewriter.changed;
    }
    changed
}

/// Tries a rule on one node. `None` means that it did not match.
pub type Rule<'r> = &'r mut dyn FnMut(&mut Rewriter<'_>, NodeId) -> Option<()>;

/// Applies a rule to every node of a module, and again to those next to a change.
pub fn apply(module: &mut Module, context: &PassContext, rule: Rule<'_>) -> bool {
    for_each_graph(module, context, &mut |rewriter| rewriter.run(rule))
}

impl Rewriter<'_> {
    /// Applies a rule to every node, and again to those next to a change. Nodes on quantized types are left alone,
    /// since those round at every step.
    pub fn run(&mut self, rule: Rule<'_>) {
        self.marks.resize(self.graph.node_bound(), Marks::default());
        self.queue_block(self.root());
        for _ in 0..VISITS_PER_NODE * (self.queue.len() + SPARE_NODES) {
            let Some(node) = self.queue.pop_front() else {
                break;
            };
            let marks = mem::take(self.marks(node));
            if !marks.is_removed {
                if marks.has_stale_types {
                    self.refresh(node);
                }
                if !self.is_quantized(node) {
                    rule(self, node);
                }
            }
        }
    }

    /// Applies a rule once to each node that exists now, in the order in which their outputs are defined. A rule may
    /// then remember earlier nodes.
    pub fn sweep(&mut self, rule: Rule<'_>) {
        let mut is_due = vec![true; self.node_bound()];
        self.run(&mut |rewriter, node| {
            mem::take(is_due.get_mut(node.index())?).then(|| rule(rewriter, node))?
        });
    }

    fn queue_block(&mut self, block: BlockId) {
        // In a large graph, each look at a node waits for memory.
        let has_bodies = self.block_bound() > 1;
        for node in self.nodes(block).collect::<Vec<_>>() {
            if has_bodies {
                for body in SmallVec::<[_; 2]>::from(self.node(node).bodies()) {
                    self.queue_block(body);
                }
            }
            self.queue(node);
        }
    }

    fn marks(&mut self, node: NodeId) -> &mut Marks {
        if self.marks.len() <= node.index() {
            self.marks.resize(self.graph.node_bound(), Marks::default());
        }
        &mut self.marks[node.index()]
    }

    pub fn queue(&mut self, node: NodeId) {
        if !mem::replace(&mut self.marks(node).is_queued, true) {
            self.queue.push_back(node);
        }
    }

    fn queue_readers(&mut self, value: ValueId, is_retyped: bool) {
        let readers: SmallVec<[_; 4]> = self
            .value(value)
            .uses()
            .filter_map(|place| self.reader(place))
            .collect();
        for reader in readers {
            self.marks(reader).has_stale_types |= is_retyped;
            self.queue(reader);
        }
    }

    fn reader(&self, place: Use) -> Option<NodeId> {
        match place {
            Use::Input(node, _) => Some(node),
            Use::Output(block, _) => self.block(block).owner(),
        }
    }

    /// A node in a branch that never runs may be ill typed, and then keeps the types that it has.
    fn refresh(&mut self, node: NodeId) {
        if self.graph.refresh_types(node) == Ok(true) {
            self.changed = true;
            for output in self.outputs_of(node) {
                self.queue_readers(output, true);
            }
        }
    }

    fn outputs_of(&self, node: NodeId) -> SmallVec<[ValueId; 2]> {
        self.node(node).outputs().into()
    }

    /// The graph, for an edit that the methods here do not cover. The caller sees to types, and removes no node by it.
    pub fn edit(&mut self) -> &mut Graph {
        self.changed = true;
        self.graph
    }

    pub fn add_constant(&mut self, tensor: Tensor) -> ValueId {
        self.graph.add_constant(tensor)
    }

    pub fn add_integers(&mut self, integers: &[i64]) -> ValueId {
        self.add_constant(Tensor::vector(integers.to_vec()))
    }

    /// Adds a node with one output before another.
    pub fn insert(&mut self, before: NodeId, op: Op, inputs: &[ValueId]) -> ValueId {
        let node = self.insert_node(before, op, &all_present(inputs), 1);
        self.node(node).outputs()[0]
    }

    pub fn insert_node(
        &mut self,
        before: NodeId,
        op: Op,
        inputs: &[Option<ValueId>],
        outputs: usize,
    ) -> NodeId {
        let types = vec![Type::Unknown; outputs];
        let mut builder = self.edit().before(before);
        let node = builder.node_with_types(op, inputs, &[], types);
        self.refresh(node);
        self.queue(node);
        node
    }

    /// Makes a node compute its outputs in another way. They keep their names and types.
    pub fn rewrite(&mut self, node: NodeId, op: Op, inputs: &[ValueId]) -> Option<()> {
        self.rewrite_with_gaps(node, op, &all_present(inputs))
    }

    pub fn rewrite_with_gaps(
        &mut self,
        node: NodeId,
        op: Op,
        inputs: &[Option<ValueId>],
    ) -> Option<()> {
        let old = self.operands(node).collect();
        self.edit().set_op(node, op);
        self.graph.set_inputs(node, inputs);
        self.release(old);
        self.refresh(node);
        if !mem::replace(&mut self.marks(node).is_queued, true) {
            self.queue.push_front(node);
        }
        for output in self.outputs_of(node) {
            self.queue_readers(output, false);
        }
        Some(())
    }

    /// Removes a node, whose readers read these values in place of its outputs.
    pub fn replace(&mut self, node: NodeId, values: &[ValueId]) -> Option<()> {
        for (old, &new) in self.outputs_of(node).into_iter().zip(values) {
            if self.value(new).name().is_none() && self.producer(new).is_some() {
                self.pass_name(old, new);
            }
            self.substitute(old, new);
        }
        self.remove(node);
        self.release(values.to_vec());
        Some(())
    }

    pub fn replace_by_constants(
        &mut self,
        node: NodeId,
        tensors: impl IntoIterator<Item = Tensor>,
    ) -> Option<()> {
        let mut constants = SmallVec::<[_; 2]>::new();
        for (old, tensor) in self.outputs_of(node).into_iter().zip(tensors) {
            let new = self.add_constant(tensor);
            self.take_over(old, new);
            constants.push(new);
        }
        self.replace(node, &constants)
    }

    /// Gives a new value the name and the readers of an old one that is equal to it.
    pub fn take_over(&mut self, old: ValueId, new: ValueId) {
        self.pass_name(old, new);
        self.substitute(old, new);
    }

    fn pass_name(&mut self, old: ValueId, new: ValueId) {
        let name = self.value(old).name().map(String::from);
        self.graph.set_name(new, &name.unwrap_or_default());
    }

    /// Makes the readers of `old` read `new`, which is equal to it.
    pub fn substitute(&mut self, old: ValueId, new: ValueId) {
        let is_beside = |node| {
            self.producer(old)
                .is_some_and(|own| self.node(own).block() == self.node(node).block())
        };
        // The type that a file declares for an opaque operator's result must not vanish with the node that carried it.
        if *self.ty(new) == Type::Unknown && self.producer(new).is_some_and(is_beside) {
            let ty = self.ty(old).clone();
            self.graph.set_type(new, ty);
        }
        let tells_more = self.ty(old) != self.ty(new)
            || (self.constant(new).is_some() && self.ty(new).elements().is_none());
        self.queue_readers(old, tells_more);
        self.edit().replace_uses(old, new);
    }

    /// Removes a node whose outputs nothing reads, and all that only it kept alive.
    pub fn remove(&mut self, node: NodeId) {
        let mut operands = Vec::new();
        self.unlink(node, &mut operands);
        self.release(operands);
    }

    /// Removes those of these values that nothing reads, and all that only they kept alive.
    pub fn release(&mut self, mut values: Vec<ValueId>) {
        while let Some(value) = values.pop() {
            if self.value(value).uses().len() > 0 {
                continue;
            }
            if let Some(tensor) = self.constant(value) {
                if tensor.bytes().len() > WEIGHT_BYTES {
                    tensor.release_pages();
                }
                self.edit().remove_if_unused_constant(value);
            } else if let Some(node) = self.producer(value).filter(|&node| self.is_dead(node)) {
                self.unlink(node, &mut values);
            }
        }
    }

    fn unlink(&mut self, id: NodeId, operands: &mut Vec<ValueId>) {
        let inner = self
            .node(id)
            .bodies()
            .iter()
            .flat_map(|&body| self.nodes_within(body));
        for id in inner.chain([id]).collect::<SmallVec<[_; 1]>>() {
            self.marks(id).is_removed = true;
            let node = self.node(id);
            operands.extend(node.inputs().iter().flatten());
            for &body in node.bodies() {
                operands.extend(self.block(body).outputs());
            }
        }
        self.edit().remove_node(id);
    }
}

fn all_present(inputs: &[ValueId]) -> SmallVec<[Option<ValueId>; 4]> {
    inputs.iter().copied().map(Some).collect()
}
