//! The graph that is being built, and the values in it that are known at compile time.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use tenfold_ir::expr::{Expr, ExprBuilder};
use tenfold_ir::{BlockId, DType, Datum, Graph, NodeId, Op, RunContext, Tensor, ValueId};

use crate::fault::{Fault, Result};
use crate::limits;

/// Results up to this size are computed at once. Larger ones wait until they are needed: most are the initial values
/// of parameters, and never are.
const EAGER_ELEMENTS: usize = 256;

#[derive(Default)]
pub struct Emitter {
    pub graph: Graph,
    /// The body that is being built, if any.
    pub block: Option<BlockId>,
    /// The values that depend on no input, parameter or random number. Their nodes are at the top level.
    statics: HashSet<ValueId>,
    computed: HashMap<ValueId, Tensor>,
    held_bytes: usize,
    computing_time: Duration,
}

impl Emitter {
    pub fn current_block(&self) -> BlockId {
        self.block.unwrap_or(self.graph.root())
    }

    pub fn is_static(&self, value: ValueId) -> bool {
        self.statics.contains(&value)
    }

    pub fn constant(&mut self, tensor: Tensor) -> ValueId {
        let value = self.graph.add_constant(tensor);
        self.statics.insert(value);
        value
    }

    pub fn zeros(&mut self, dtype: DType, sizes: Vec<i64>) -> Result<ValueId> {
        let value = self.converted(Tensor::scalar(0i64), dtype)?;
        let shape = self.constant(Tensor::vector(sizes));
        self.formula(&[shape], |x| x[0].filled(x[0].constant(value)))
    }

    pub fn converted(&mut self, tensor: Tensor, to: DType) -> Result<Tensor> {
        if tensor.dtype() == to {
            return Ok(tensor);
        }
        Ok(self
            .evaluate(&Op::Cast { to }, &[Some(tensor.into())], 1)?
            .swap_remove(0))
    }

    /// Adds the nodes of a formula over these values. It is built apart first, so that each of its nodes can then be
    /// computed at once or moved to the top level, as any other.
    pub fn formula(
        &mut self,
        operands: &[ValueId],
        formula: impl for<'b> FnOnce(&[Expr<'b>]) -> Expr<'b>,
    ) -> Result<ValueId> {
        let builder = ExprBuilder::new();
        let input = |&operand: &ValueId| builder.input(self.graph.ty(operand).clone());
        let inputs: Vec<_> = operands.iter().map(input).collect();
        let result = formula(&inputs).id();
        let apart = builder.into_graph();

        let mut own: HashMap<_, _> =
            std::iter::zip(apart.inputs().to_vec(), operands.to_vec()).collect();
        for value in apart.values() {
            own.extend(
                apart
                    .constant(value)
                    .map(|tensor| (value, self.constant(tensor.clone()))),
            );
        }
        for node in apart.nodes(apart.root()).map(|node| apart.node(node)) {
            let inputs: Vec<_> = node
                .inputs()
                .iter()
                .map(|input| input.map(|value| own[&value]))
                .collect();
            let outputs = self.node(node.op().clone(), &inputs, &[], node.outputs().len())?;
            own.extend(node.outputs().iter().copied().zip(outputs));
        }
        Ok(own[&result])
    }

    pub fn node(
        &mut self,
        op: Op,
        inputs: &[Option<ValueId>],
        bodies: &[BlockId],
        count: usize,
    ) -> Result<Vec<ValueId>> {
        if self.graph.node_bound() >= limits::NODES {
            return Err(Fault::limit(format!(
                "the graph would have over {} nodes",
                limits::NODES
            )));
        }
        let is_static = bodies.is_empty()
            && !op.is_random()
            && inputs
                .iter()
                .flatten()
                .all(|input| self.statics.contains(input));
        let block = if is_static {
            self.graph.root()
        } else {
            self.current_block()
        };
        let node = self.graph.at_end(block).node(op, inputs, bodies, count);
        let node = node.map_err(|error| Fault::new("ValueError", error.to_string()))?;
        let outputs = self.graph.node(node).outputs().to_vec();
        if !is_static {
            return Ok(outputs);
        }
        self.statics.extend(&outputs);
        let sizes: Option<Vec<usize>> = outputs
            .iter()
            .map(|&output| self.element_count(output))
            .collect();
        let has_constant_inputs = inputs
            .iter()
            .flatten()
            .all(|&input| self.graph.constant(input).is_some());
        // A size that depends on the elements is found by computing them.
        if sizes.is_none_or(|sizes| {
            has_constant_inputs && sizes.iter().all(|&size| size <= EAGER_ELEMENTS)
        }) {
            let tensors: Vec<Tensor> = outputs
                .iter()
                .map(|&output| self.known(output))
                .collect::<Result<_>>()?;
            self.graph.remove_node(node);
            return Ok(tensors
                .into_iter()
                .map(|tensor| self.constant(tensor))
                .collect());
        }
        Ok(outputs)
    }

    pub fn element_count(&self, value: ValueId) -> Option<usize> {
        self.graph
            .ty(value)
            .shape()?
            .iter()
            .try_fold(1usize, |count, size| {
                Some(count.saturating_mul(size.as_usize()?))
            })
    }

    /// The elements of a static value.
    pub fn known(&mut self, wanted: ValueId) -> Result<Tensor> {
        let mut pending = vec![wanted];
        while let Some(&value) = pending.last() {
            let node = self
                .graph
                .producer(value)
                .filter(|_| self.at_hand(value).is_none());
            let inputs = node
                .iter()
                .flat_map(|&node| self.graph.node(node).inputs())
                .flatten();
            let missing: Vec<ValueId> = inputs
                .copied()
                .filter(|&input| self.at_hand(input).is_none())
                .collect();
            if missing.is_empty() {
                node.map_or(Ok(()), |node| self.compute(node))?;
                pending.pop();
            }
            pending.extend(missing);
        }
        self.at_hand(wanted)
            .cloned()
            .ok_or_else(|| Fault::unsupported("a value that only a run gives, in this place,"))
    }

    fn at_hand(&self, value: ValueId) -> Option<&Tensor> {
        self.graph
            .constant(value)
            .or_else(|| self.computed.get(&value))
    }

    fn compute(&mut self, id: NodeId) -> Result<()> {
        let node = self.graph.node(id).clone();
        let operand = |input: &Option<ValueId>| Some(Datum::from(self.at_hand((*input)?)?.clone()));
        let operands: Vec<_> = node.inputs().iter().map(operand).collect();
        for (&output, tensor) in
            node.outputs()
                .iter()
                .zip(self.evaluate(node.op(), &operands, node.outputs().len())?)
        {
            self.held_bytes += tensor.bytes().len();
            self.computed.insert(output, tensor);
        }
        // An array that is filled row by row would otherwise be held once for each row.
        for &input in node
            .inputs()
            .iter()
            .flatten()
            .filter(|&&input| self.graph.value(input).uses().len() == 1)
        {
            self.held_bytes -= self
                .computed
                .remove(&input)
                .map_or(0, |tensor| tensor.bytes().len());
        }
        Ok(())
    }

    fn evaluate(
        &mut self,
        op: &Op,
        operands: &[Option<Datum>],
        count: usize,
    ) -> Result<Vec<Tensor>> {
        let context = RunContext::default()
            .with_timeout(limits::CONSTANT_TIME.saturating_sub(self.computing_time))
            .with_memory_limit(limits::CONSTANT_BYTES.saturating_sub(self.held_bytes));
        let start = Instant::now();
        let results = context
            .check()
            .map_err(Into::into)
            .and_then(|()| tenfold_ops::evaluate(op, operands, count, &context));
        self.computing_time += start.elapsed();
        match results {
            Ok(results) => Ok(results
                .iter()
                .filter_map(Datum::as_tensor)
                .cloned()
                .collect()),
            Err(error) if error.interruption().is_some() => Err(Fault::limit(format!(
                "the constant tensors take over {} s or {} MiB to compute",
                limits::CONSTANT_TIME.as_secs(),
                limits::CONSTANT_BYTES >> 20
            ))),
            Err(error) => Err(Fault::new("RuntimeError", error.to_string())),
        }
    }

    /// Drops a body that no node will own.
    pub fn discard(&mut self, block: BlockId) {
        for node in self.graph.nodes(block).collect::<Vec<_>>() {
            self.graph.remove_node(node);
        }
    }
}
