//! Blocks, branches and loops.

use super::builder::ids;
use super::{Expr, ExprBuilder, Place};
use crate::{BlockId, Op, Tensor, Type};

impl ExprBuilder {
    fn current_block(&self) -> BlockId {
        match self.place.get() {
            Place::EndOf(block) => block,
            Place::Before(node) => self.graph().node(node).block(),
        }
    }

    /// Adds an input to the current block.
    pub fn input(&self, ty: Type) -> Expr<'_> {
        let block = self.current_block();
        self.value(self.graph().add_input(block, "", ty))
    }

    /// Sets what the current block gives.
    pub fn set_outputs(&self, outputs: &[Expr<'_>]) {
        let block = self.current_block();
        let outputs: Vec<_> = outputs.iter().map(|output| output.id()).collect();
        self.graph().set_outputs(block, &outputs);
    }

    /// Does `work` with this block as the current one.
    pub fn within<T>(&self, block: BlockId, work: impl FnOnce() -> T) -> T {
        let outer = self.place.replace(Place::EndOf(block));
        let outcome = work();
        self.place.set(outer);
        outcome
    }

    /// A new block, which has the inputs and the nodes that `fill` adds, and gives what that returns.
    pub fn block<'b, E>(
        &'b self,
        fill: impl FnOnce() -> Result<Vec<Expr<'b>>, E>,
    ) -> Result<BlockId, E> {
        let block = self.graph().add_block();
        self.within(block, || {
            self.set_outputs(&fill()?);
            Ok(block)
        })
    }

    /// An `if` of two finished blocks, the first for where the condition holds.
    pub fn branch(&self, condition: Expr<'_>, blocks: [BlockId; 2]) -> Vec<Expr<'_>> {
        let outputs = self.graph().block(blocks[0]).outputs().len();
        self.outputs(self.add(Op::If, &[Some(condition)], &blocks, outputs))
    }

    /// The first formula's value where the condition holds, and else the second's. A run computes only that one.
    pub fn either<'b, E>(
        &'b self,
        condition: Expr<'b>,
        then: impl FnOnce() -> Result<Expr<'b>, E>,
        otherwise: impl FnOnce() -> Result<Expr<'b>, E>,
    ) -> Result<Expr<'b>, E> {
        let then = self.block(|| then().map(|value| vec![value]))?;
        let otherwise = self.block(|| otherwise().map(|value| vec![value]))?;
        Ok(self.branch(condition, [then, otherwise])[0])
    }

    /// Carries `states` through `step(states…, slices…) -> (states…, results…)` for each index of the first axis of
    /// `scanned`. Gives the last states, then the results stacked.
    pub fn scan<'b>(
        &'b self,
        states: &[Expr<'b>],
        scanned: &[Expr<'b>],
        step: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> Vec<Expr<'b>> {
        let op = Op::Scan {
            scanned: scanned.len(),
            input_axes: Vec::new(),
            reverse_inputs: Vec::new(),
            output_axes: Vec::new(),
            reverse_outputs: Vec::new(),
        };
        self.iterate(op, &[states, scanned].concat(), step)
    }

    fn iterate<'b>(
        &'b self,
        op: Op,
        operands: &[Expr<'b>],
        step: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> Vec<Expr<'b>> {
        let operands: Vec<_> = operands.iter().copied().map(Some).collect();
        let types = self.graph().body_input_types(&op, &ids(&operands));
        // Adding the node reports operands that do not suit it.
        let types = types.unwrap_or_else(|_| vec![Type::Unknown; operands.len()]);
        let body = self.graph().add_block();
        let results = self.within(body, || {
            let parameters: Vec<_> = types.into_iter().map(|ty| self.input(ty)).collect();
            let results = step(&parameters);
            self.set_outputs(&results);
            results.len()
        });
        let conditions = usize::from(op == Op::Loop);
        let node = self.add(op, &operands, &[body], results.saturating_sub(conditions));
        self.graph().narrow_carried_types(node);
        self.outputs(node)
    }

    /// Moves here the nodes of a block that belongs to no node, with an argument for each of its inputs.
    pub fn inline(&self, block: BlockId, arguments: &[Expr<'_>]) -> Vec<Expr<'_>> {
        let mut graph = self.graph();
        let inputs = graph.block(block).inputs().to_vec();
        for (input, argument) in inputs.into_iter().zip(arguments) {
            graph.replace_uses(input, argument.id());
        }
        for node in graph.nodes(block).collect::<Vec<_>>() {
            match self.place.get() {
                Place::EndOf(current) => graph.move_to_end(node, current),
                Place::Before(next) => graph.move_before(node, next),
            }
        }
        let outputs = graph.block(block).outputs();
        let results = outputs.iter().map(|&id| self.value(id)).collect();
        graph.set_outputs(block, &[]);
        results
    }
}

impl<'b> Expr<'b> {
    /// Carries values through `step(iteration, condition, carried…) -> (condition, carried…)`, at most this many times.
    pub fn times(
        self,
        carried: &[Expr<'b>],
        step: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> Vec<Expr<'b>> {
        let starts = self.constant(Tensor::scalar(true));
        let operands = [&[self, starts], carried].concat();
        self.builder.iterate(Op::Loop, &operands, step)
    }
}
