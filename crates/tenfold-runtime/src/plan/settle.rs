//! Spares delegates the rare cases of operators that the shapes decide.

use tenfold_ir::geometry::attention_shapes;
use tenfold_ir::{Op, ReduceOp};
use tenfold_ops::EvalError;
use tenfold_tensor::Shape;

use crate::{ConcreteNode, Size, Sizes, StaticNode, StaticValue, Trace};

/// Makes a node the usual case of its operator, and gives the nodes that must then run before it.
pub fn settle(trace: &mut Trace, node: &mut StaticNode) -> Result<Vec<StaticNode>, EvalError> {
    let first = node.input(0);
    match &mut node.op {
        Op::Attention { .. } => return stretch_operands(trace, node),
        Op::Reduce {
            kind: kind @ ReduceOp::MeanOrZero,
            ..
        } => {
            let is_empty = first.is_some_and(|x| trace[x].sizes.contains(&Size::new(0)));
            *kind = if is_empty {
                ReduceOp::Sum
            } else {
                ReduceOp::Mean
            };
        }
        _ => {}
    }
    Ok(Vec::new())
}

fn stretched_shapes(node: &ConcreteNode<'_>) -> Result<Shape, EvalError> {
    let shapes = attention_shapes([0, 1, 2].map(|index| node.shape(index)), node.shape(3));
    Ok(shapes.into_iter().flatten().flatten().collect())
}

/// In a trace, an `attention` broadcasts only its mask.
fn stretch_operands(
    trace: &mut Trace,
    node: &mut StaticNode,
) -> Result<Vec<StaticNode>, EvalError> {
    const RANK: usize = 4;
    let shapes = trace.derive(node, "stretching", stretched_shapes)?;
    let mut expansions = Vec::new();
    for (operand, wanted) in node.inputs.iter_mut().flatten().zip(shapes.chunks(RANK)) {
        if *trace[*operand].sizes == *wanted {
            continue;
        }
        let target = trace.add_list(wanted);
        let mut expansion =
            StaticNode::new(Op::Expand, [Some(*operand), Some(target)], node.source);
        *operand = trace.add(StaticValue::new(trace[*operand].dtype, Sizes::from(wanted)));
        expansion.outputs.push(*operand);
        expansions.push(expansion);
    }
    Ok(expansions)
}
