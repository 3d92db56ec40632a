//! Adding to the graph, by [`tenfold_ir::expr`].

use tenfold_ir::expr::{Expr, ExprBuilder, Place};
use tenfold_ir::{BlockId, Op, ValueId};

use crate::fault::{Fault, Result};
use crate::limits;
use crate::python::Machine;

/// Results up to this size are computed at once. Larger ones wait until they are needed: most are the initial values
/// of parameters, and never are.
const EAGER_ELEMENTS: usize = 256;

impl Machine {
    fn build<T>(&mut self, block: BlockId, work: impl FnOnce(&ExprBuilder) -> T) -> Result<T> {
        if self.graph.node_bound() >= limits::NODES {
            let cause = format!("the graph would have over {} nodes", limits::NODES);
            return Err(Fault::limit(cause));
        }
        let built = self.graph.build(Place::EndOf(block), |builder| {
            let made = work(builder);
            builder.check().map(|()| made)
        });
        built.map_err(|error| Fault::new("ValueError", error.to_string()))
    }

    /// Adds a formula whose value only a run needs.
    pub fn formula(
        &mut self,
        operands: &[ValueId],
        formula: impl for<'b> FnOnce(&[Expr<'b>]) -> Expr<'b>,
    ) -> Result<ValueId> {
        self.build(self.block, |builder| {
            let operands: Vec<_> = operands.iter().map(|&id| builder.value(id)).collect();
            formula(&operands).id()
        })
    }

    /// Adds a node, whose results are static if its operands are.
    pub fn node(
        &mut self,
        op: Op,
        inputs: &[Option<ValueId>],
        bodies: &[BlockId],
        count: usize,
    ) -> Result<Vec<ValueId>> {
        let given = || inputs.iter().flatten().copied();
        let is_static = bodies.is_empty()
            && !op.is_random()
            && given().all(|input| self.statics.contains(&self.graph, input));
        let block = if is_static {
            self.graph.root()
        } else {
            self.block
        };
        let node = self.build(block, |builder| {
            let operand = |input: &Option<ValueId>| input.map(|id| builder.value(id));
            let operands: Vec<_> = inputs.iter().map(operand).collect();
            builder.add(op, &operands, bodies, count)
        })?;
        let outputs = self.graph.node(node).outputs().to_vec();
        if !is_static {
            return Ok(outputs);
        }
        self.statics.deferred.extend(&outputs);
        let has_constant_inputs = given().all(|input| self.graph.constant(input).is_some());
        let sizes = || outputs.iter().map(|&output| self.element_count(output));
        let is_cheap = has_constant_inputs && sizes().flatten().all(|size| size <= EAGER_ELEMENTS);
        // A size that depends on the elements is found by computing them.
        if !is_cheap && sizes().all(|size| size.is_some()) {
            return Ok(outputs);
        }
        let constants = outputs.iter().map(|&output| self.folded(output)).collect();
        self.graph.remove_node(node);
        constants
    }

    /// A constant with the elements of a static value.
    pub(super) fn folded(&mut self, value: ValueId) -> Result<ValueId> {
        let tensor = self.statics.known(&self.graph, value)?;
        Ok(self.graph.add_constant(tensor))
    }

    pub fn element_count(&self, value: ValueId) -> Option<usize> {
        let shape = self.graph.ty(value).as_tensor()?.static_shape()?;
        Some(shape.iter().copied().fold(1, usize::saturating_mul))
    }
}
