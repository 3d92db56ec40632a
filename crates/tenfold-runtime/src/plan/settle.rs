//! Spares delegates the rare cases of operators that the shapes decide.

use smallvec::smallvec;
use tenfold_ir::geometry::attention_shapes;
use tenfold_ir::{Op, ReduceOp};
use tenfold_tensor::Tensor;

use crate::{StaticNode, StaticValue, Trace};

/// Makes a node the usual case of its operator, and gives the nodes that must then run before it.
pub fn settle(trace: &mut Trace, node: &mut StaticNode) -> Vec<StaticNode> {
    let is_empty = node.input(0).is_some_and(|x| trace[x].shape.contains(&0));
    match &mut node.op {
        Op::Attention { .. } => return stretch_operands(trace, node),
        Op::Reduce {
            kind: kind @ ReduceOp::MeanOrZero,
            ..
        } => {
            *kind = if is_empty {
                ReduceOp::Sum
            } else {
                ReduceOp::Mean
            };
        }
        _ => {}
    }
    Vec::new()
}

/// In a trace, an `attention` broadcasts only its mask.
fn stretch_operands(trace: &mut Trace, node: &mut StaticNode) -> Vec<StaticNode> {
    let shape = |index| node.input(index).map_or(&[][..], |id| &trace[id].shape);
    let shapes = attention_shapes([0, 1, 2].map(shape), shape(3));
    let mut expansions = Vec::new();
    for (operand, wanted) in node
        .inputs
        .iter_mut()
        .flatten()
        .zip(shapes.into_iter().flatten())
    {
        if trace[*operand].shape[..] != wanted {
            let target = trace.add(Tensor::vector(wanted.map(|size| size as i64).to_vec()).into());
            let wide = trace.add(StaticValue {
                dtype: trace[*operand].dtype,
                shape: wanted[..].into(),
                constant: None,
            });
            let inputs = smallvec![Some(*operand), Some(target)];
            expansions.push(StaticNode {
                op: Op::Expand,
                inputs,
                outputs: smallvec![wide],
                source: node.source,
            });
            *operand = wide;
        }
    }
    expansions
}
