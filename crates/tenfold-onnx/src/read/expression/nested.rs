//! Formulas that repeat, or that apply one of the file's own graphs.

use tenfold_ir::{BlockId, Op, ValueId};

use super::Expr;
use crate::read::call::add_node;

fn ids(values: &[Expr<'_>]) -> Vec<ValueId> {
    values.iter().map(|value| value.id()).collect()
}

impl<'b> Expr<'b> {
    /// Carries `states` through `step(states…, slices…) -> (states…, results…)` for each index of the first axis of
    /// `scanned`. Gives the last states, then the results stacked.
    pub fn scan(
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
        scanned[0].repeated(op, &[states, scanned].concat(), step)
    }

    /// Carries values through `step(turn, condition, carried…) -> (condition, carried…)`, at most this many times.
    pub fn times(
        self,
        carried: &[Expr<'b>],
        step: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> Vec<Expr<'b>> {
        let goes_on = self.constant(tenfold_ir::Tensor::scalar(true));
        self.repeated(Op::Loop, &[&[self, goes_on], carried].concat(), step)
    }

    fn repeated(
        self,
        op: Op,
        operands: &[Expr<'b>],
        step: impl FnOnce(&[Expr<'b>]) -> Vec<Expr<'b>>,
    ) -> Vec<Expr<'b>> {
        let (body, inputs) = (
            self.body,
            ids(operands).into_iter().map(Some).collect::<Vec<_>>(),
        );
        let mut graph = body.graph.borrow_mut();
        let (block, types) = (graph.add_block(), graph.body_input_types(&op, &inputs));
        // The validator reports operands that do not suit the node.
        let types = types.unwrap_or_else(|_| vec![tenfold_ir::Type::Unknown; inputs.len()]);
        let parameters: Vec<_> = types
            .into_iter()
            .map(|ty| body.wrap(graph.add_input(block, "", ty)))
            .collect();
        drop(graph);

        let outer = body.block.replace(block);
        let results = step(&parameters);
        body.block.set(outer);

        let graph = &mut body.graph.borrow_mut();
        graph.set_outputs(block, &ids(&results));
        let outputs = results.len() - usize::from(op == Op::Loop);
        let node = add_node(graph, outer, op, &inputs, &[block], outputs);
        graph.narrow_carried_types(node);
        graph
            .node(node)
            .outputs()
            .iter()
            .map(|&value| body.wrap(value))
            .collect()
    }

    /// Moves here the nodes of a block that belongs to no node, with an argument for each of its inputs.
    pub fn inlined(self, block: BlockId, arguments: &[Expr<'b>]) -> Vec<Expr<'b>> {
        let graph = &mut self.body.graph.borrow_mut();
        for (input, argument) in graph
            .block(block)
            .inputs()
            .to_vec()
            .into_iter()
            .zip(arguments)
        {
            graph.replace_uses(input, argument.id());
        }
        for node in graph.nodes(block).collect::<Vec<_>>() {
            graph.move_to_end(node, self.body.block.get());
        }
        let results = graph
            .block(block)
            .outputs()
            .iter()
            .map(|&value| self.body.wrap(value))
            .collect();
        graph.set_outputs(block, &[]);
        results
    }
}
