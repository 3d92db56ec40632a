//! Spares delegates the rare `attention` whose operands are broadcast: in a trace, only its mask is.

use smallvec::smallvec;
use tenfold_ir::Op;
use tenfold_ir::geometry::attention_shapes;
use tenfold_tensor::Tensor;

use crate::{StaticNode, StaticValue, Trace};

/// The `expand` nodes that must run before a node, which then reads their results.
pub fn stretch_operands(trace: &mut Trace, node: &mut StaticNode) -> Vec<StaticNode> {
    let shape = |index| node.input(index).map_or(&[][..], |id| &trace[id].shape);
    let is_attention = matches!(node.op, Op::Attention { .. });
    let shapes = is_attention.then(|| attention_shapes([0, 1, 2].map(shape), shape(3))).flatten();
    let mut expansions = Vec::new();
    for (operand, wanted) in node.inputs.iter_mut().flatten().zip(shapes.into_iter().flatten()) {
        if trace[*operand].shape[..] != wanted {
            let target = trace.add(Tensor::vector(wanted.map(|size| size as i64).to_vec()).into());
            let wide = trace.add(StaticValue { dtype: trace[*operand].dtype, shape: wanted[..].into(), constant: None });
            let inputs = smallvec![Some(*operand), Some(target)];
            expansions.push(StaticNode { op: Op::Expand, inputs, outputs: smallvec![wide], source: node.source });
            *operand = wide;
        }
    }
    expansions
}
