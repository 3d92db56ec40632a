//! The values of the graph that depend on no input, parameter or random number, and so are known at compile time.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use tenfold_ir::{DType, Datum, Graph, NodeId, Op, RunContext, Tensor, ValueId};

use crate::fault::{Fault, Result};
use crate::limits;

#[derive(Default)]
pub struct Statics {
    /// The constants that are not static, since they are parameters.
    pub parameters: HashSet<ValueId>,
    /// The static results of nodes, which are computed when they are needed. Their nodes are at the top level.
    pub deferred: HashSet<ValueId>,
    computed: HashMap<ValueId, Tensor>,
    held_bytes: usize,
    computing_time: Duration,
}

impl Statics {
    pub fn contains(&self, graph: &Graph, value: ValueId) -> bool {
        match graph.constant(value) {
            Some(_) => !self.parameters.contains(&value),
            None => self.deferred.contains(&value),
        }
    }

    /// The elements of a static value.
    pub fn known(&mut self, graph: &Graph, wanted: ValueId) -> Result<Tensor> {
        let mut pending = vec![wanted];
        while let Some(&value) = pending.last() {
            let is_missing = |value: &ValueId| self.at_hand(graph, *value).is_none();
            let Some(node) = graph.producer(value).filter(|_| is_missing(&value)) else {
                pending.pop();
                continue;
            };
            let inputs = graph.node(node).inputs().iter().flatten();
            let missing: Vec<_> = inputs.copied().filter(is_missing).collect();
            if missing.is_empty() {
                self.compute(graph, node)?;
                pending.pop();
            }
            pending.extend(missing);
        }
        self.at_hand(graph, wanted)
            .ok_or_else(|| Fault::unsupported("a value that only a run gives, in this place,"))
    }

    pub fn converted(&mut self, tensor: Tensor, to: DType) -> Result<Tensor> {
        if tensor.dtype() == to {
            return Ok(tensor);
        }
        let mut results = self.evaluate(&Op::Cast { to }, &[Some(tensor.into())], 1)?;
        Ok(results.swap_remove(0))
    }

    fn at_hand(&self, graph: &Graph, value: ValueId) -> Option<Tensor> {
        let constant = graph.constant(value);
        constant.or_else(|| self.computed.get(&value)).cloned()
    }

    fn compute(&mut self, graph: &Graph, id: NodeId) -> Result<()> {
        let node = graph.node(id);
        let operand = |input: &Option<ValueId>| self.at_hand(graph, (*input)?).map(Datum::from);
        let operands: Vec<_> = node.inputs().iter().map(operand).collect();
        let results = self.evaluate(node.op(), &operands, node.outputs().len())?;
        for (&output, tensor) in node.outputs().iter().zip(results) {
            self.held_bytes += tensor.bytes().len();
            self.computed.insert(output, tensor);
        }
        // An array that is filled row by row would otherwise be held once for each row.
        for &input in node.inputs().iter().flatten() {
            if graph.value(input).uses().len() == 1
                && let Some(tensor) = self.computed.remove(&input)
            {
                self.held_bytes -= tensor.bytes().len();
            }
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
}
