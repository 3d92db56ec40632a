//! Traces a short `scan` step by step, so that its body joins the partitions around it and its weights are packed.

use smallvec::{SmallVec, smallvec};
use tenfold_ir::geometry::axis_index;
use tenfold_ir::{BlockId, NodeId, Op};
use tenfold_ops::EvalError;
use tenfold_tensor::Tensor;

use super::{Local, Specializer};
use crate::{StaticId, StaticNode};

/// Planning a node costs several times what running a body does, so a segment unrolls no more than this many.
pub const MAX_UNROLLED_NODES: usize = 4096;

impl Specializer<'_> {
    /// Says whether it traced the node. It does not if the scan is long or empty, or if its body has a cut.
    pub(super) fn unroll(
        &mut self,
        id: NodeId,
        body: BlockId,
        operands: &[Option<Local>],
    ) -> Result<bool, EvalError> {
        let (graph, before) = (self.graph, self.nodes.len());
        let Op::Scan {
            scanned,
            input_axes,
            reverse_inputs,
            output_axes,
            reverse_outputs,
        } = graph.node(id).op()
        else {
            return Ok(false);
        };
        let traced = |local: &Option<Local>| {
            if let Some(Local::Traced { id, .. }) = local {
                Some(*id)
            } else {
                None
            }
        };
        let Some(mut state) = operands.iter().map(traced).collect::<Option<Vec<_>>>() else {
            return Ok(false);
        };
        let sequences = state.split_off(state.len().saturating_sub(*scanned));
        let axis_at = |axes: &[i64], index: usize| axes.get(index).copied().unwrap_or(0);
        let length = |(index, &sequence): (usize, &StaticId)| {
            let shape = &self.trace[sequence].shape;
            Some(shape[axis_index(axis_at(input_axes, index), shape.len())?])
        };
        let lengths: Vec<_> = sequences.iter().enumerate().map(length).collect();
        let Some(&Some(length @ 1..)) = lengths
            .first()
            .filter(|first| lengths.iter().all(|other| other == *first))
        else {
            return Ok(false);
        };
        let each =
            graph.nodes_within(body).count() + operands.len() + graph.node(id).outputs().len();
        let Some(left) = self.unrollable.checked_sub(length.saturating_mul(each)) else {
            return Ok(false);
        };
        self.unrollable = left;

        let mut steps =
            vec![Vec::new(); graph.node(id).outputs().len().saturating_sub(state.len())];
        for step in 0..length {
            let carried = state.len();
            for (index, &sequence) in sequences.iter().enumerate() {
                let position = if reverse_inputs.get(index) == Some(&true) {
                    length - 1 - step
                } else {
                    step
                };
                let position = self.trace.add(Tensor::scalar(position as i64).into());
                state.push(self.trace_node(
                    id,
                    Op::Gather {
                        axis: axis_at(input_axes, index),
                    },
                    smallvec![sequence, position],
                )?);
            }
            let Some(results) = self.trace_body(body, &state)? else {
                self.nodes.truncate(before);
                return Ok(false);
            };
            steps
                .iter_mut()
                .zip(results.iter().skip(carried))
                .for_each(|(steps, &result)| steps.push(result));
            state = results.into_iter().take(carried).collect();
        }
        for (index, mut steps) in steps.into_iter().enumerate() {
            if reverse_outputs.get(index) == Some(&true) {
                steps.reverse();
            }
            let axis = axis_at(output_axes, index);
            let axes = self.trace.add(Tensor::vector(vec![axis]).into());
            let slices = steps
                .into_iter()
                .map(|step| self.trace_node(id, Op::Unsqueeze, smallvec![step, axes]));
            let slices = slices.collect::<Result<_, _>>()?;
            state.push(self.trace_node(id, Op::Concat { axis }, slices)?);
        }
        self.locals.extend(
            graph
                .node(id)
                .outputs()
                .iter()
                .copied()
                .zip(state.into_iter().map(varying)),
        );
        Ok(true)
    }

    /// The body's results, unless it has a cut or gives something other than tensors.
    fn trace_body(
        &mut self,
        body: BlockId,
        arguments: &[StaticId],
    ) -> Result<Option<Vec<StaticId>>, EvalError> {
        let block = self.graph.block(body);
        self.locals.extend(
            block
                .inputs()
                .iter()
                .copied()
                .zip(arguments.iter().copied().map(varying)),
        );
        if self
            .walk(body, body, self.graph.nodes(body).next())?
            .is_some()
        {
            return Ok(None);
        }
        let result = |&output| {
            Ok(if let Local::Traced { id, .. } = self.local(output)? {
                Some(id)
            } else {
                None
            })
        };
        block.outputs().iter().map(result).collect()
    }

    fn trace_node(
        &mut self,
        source: NodeId,
        op: Op,
        inputs: SmallVec<[StaticId; 3]>,
    ) -> Result<StaticId, EvalError> {
        let mut node = StaticNode {
            op,
            inputs: inputs.into_iter().map(Some).collect(),
            outputs: SmallVec::new(),
            source,
        };
        let value = self
            .output_types(&node, 1)?
            .first()
            .and_then(super::static_value);
        let output = self.trace.add(
            value
                .filter(|value| super::byte_count(value).is_some())
                .ok_or_else(|| EvalError::new("its steps cannot be stacked"))?,
        );
        node.outputs.push(output);
        self.nodes.push(node);
        Ok(output)
    }
}

/// Nothing in a body may be taken for the same in every step.
fn varying(id: StaticId) -> Local {
    Local::Traced {
        id,
        is_invariant: false,
    }
}
