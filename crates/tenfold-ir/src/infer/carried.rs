//! The types that the body of a `loop` or a `scan` may assume of its inputs.

use tenfold_tensor::DType;

use super::Result;
use super::control::sliced;
use super::lattice::{join, map_tensors};
use super::nodes::{infer_node, name_unknowns};
use super::site::scalar;
use crate::{BlockId, Graph, NodeId, Op, TensorType, Type, ValueId};

/// How often the assumed types are widened before they are given up.
const MAX_ROUNDS: usize = 3;

/// Where the values lie that one turn hands to the next.
struct Carried {
    count: usize,
    /// Among the node's operands, and among the body's inputs.
    first_input: usize,
    /// Among the body's outputs.
    first_output: usize,
}

impl Carried {
    fn of(op: &Op, operands: usize) -> Carried {
        match op {
            Op::Scan { scanned, .. } => Carried {
                count: operands.saturating_sub(*scanned),
                first_input: 0,
                first_output: 0,
            },
            // A loop's body takes the iteration and the condition first, and gives the condition.
            _ => Carried {
                count: operands.saturating_sub(2),
                first_input: 2,
                first_output: 1,
            },
        }
    }
}

fn without_elements(ty: &Type) -> Type {
    map_tensors(ty, &mut |tensor| TensorType {
        elements: None,
        ..tensor.clone()
    })
}

impl Graph {
    /// Types that hold on every turn for the inputs of the body of a `loop` or `scan` with these operands. Carried
    /// values may change shape, so theirs is left open: see [`narrow_carried_types`](Self::narrow_carried_types).
    #[doc(hidden)]
    pub fn body_input_types(&self, op: &Op, inputs: &[Option<ValueId>]) -> Result<Vec<Type>> {
        let carried = Carried::of(op, inputs.len());
        let operand = |index: usize| match inputs.get(index) {
            Some(&Some(value)) => self.ty(value),
            _ => &Type::Unknown,
        };
        let input = |index: usize| match op {
            Op::Loop if index == 0 => Ok(scalar(DType::I64)),
            Op::Loop if index == 1 => Ok(Type::unranked(DType::Bool)),
            Op::Scan { input_axes, .. } if index >= carried.count => {
                let (_, slice) = sliced(operand(index), input_axes.get(index - carried.count))?;
                Ok(slice)
            }
            _ => Ok(operand(index).without_shape()),
        };
        (0..inputs.len().max(carried.first_input))
            .map(input)
            .collect()
    }

    /// Finds what the carried values of a `loop` or `scan` keep of their first shapes, and types the body and the
    /// outputs anew with that. Call it before anything reads the outputs. A loop around another is left as it is.
    #[doc(hidden)]
    pub fn narrow_carried_types(&mut self, id: NodeId) {
        let is_loop = |node| matches!(self.node(node).op(), Op::Loop | Op::Scan { .. });
        if !is_loop(id) || infer_node(self, id).is_err() {
            return;
        }
        let node = self.node(id);
        let body = node.bodies()[0];
        if self.nodes_within(body).any(is_loop) {
            return;
        }
        let carried = Carried::of(node.op(), node.inputs().len());
        let inputs = self.block(body).inputs()[carried.first_input..][..carried.count].to_vec();
        let outputs = self.block(body).outputs()[carried.first_output..][..carried.count].to_vec();
        let open: Vec<Type> = inputs.iter().map(|&input| self.ty(input).clone()).collect();
        let operands = node.inputs().iter().skip(carried.first_input).flatten();
        let mut assumed: Vec<Type> = operands
            .take(carried.count)
            .map(|&operand| without_elements(self.ty(operand)))
            .collect();

        // What holds on the first turn, and then holds again after a turn, holds on all of them.
        let is_proven = (0..MAX_ROUNDS).any(|_| {
            let is_typed = self.retype(body, &inputs, &assumed);
            let is_kept = self.widen(&mut assumed, &outputs);
            is_typed && is_kept
        });
        if !is_proven {
            self.retype(body, &inputs, &open);
        }
        self.retype_node(id);
    }

    /// Makes each assumed type hold for the value after a turn too. Says whether all of them did already.
    fn widen(&self, assumed: &mut [Type], outputs: &[ValueId]) -> bool {
        let mut is_kept = true;
        for (ty, &output) in assumed.iter_mut().zip(outputs) {
            match join(ty, self.ty(output)) {
                // A value that changes its kind, from an optional to what that held, has no type to assume.
                Err(_) | Ok(Type::Unknown) => is_kept = false,
                Ok(widened) => {
                    // `==` would take two unknown sizes to differ.
                    is_kept &= widened.to_string() == ty.to_string();
                    *ty = widened;
                }
            }
        }
        is_kept
    }

    /// Gives a block's inputs new types, and infers all of it afresh. Says whether every node was accepted.
    fn retype(&mut self, block: BlockId, inputs: &[ValueId], types: &[Type]) -> bool {
        for (&input, mut ty) in inputs.iter().zip(types.iter().cloned()) {
            name_unknowns(self, &mut ty);
            self.set_type(input, ty);
        }
        let mut is_accepted = true;
        for id in self.nodes(block).collect::<Vec<_>>() {
            let node = self.node(id).clone();
            let mut arguments = Vec::new();
            if let Op::Composite { .. } = node.op() {
                let operands = node.inputs().iter().flatten();
                arguments.extend(operands.map(|&operand| self.ty(operand).clone()));
            }
            for &body in node.bodies() {
                let inputs = self.block(body).inputs().to_vec();
                is_accepted &= self.retype(body, &inputs, &arguments);
            }
            is_accepted &= self.retype_node(id);
        }
        is_accepted
    }

    fn retype_node(&mut self, id: NodeId) -> bool {
        // No rule knows the results of these, so their stated types stay.
        if self.node(id).op().has_effect() {
            return true;
        }
        let inferred = infer_node(self, id);
        for (index, output) in self.node(id).outputs().to_vec().into_iter().enumerate() {
            let mut ty = match &inferred {
                Ok(types) => types[index].clone(),
                Err(_) => Type::Unknown,
            };
            name_unknowns(self, &mut ty);
            self.set_type(output, ty);
        }
        inferred.is_ok()
    }
}
