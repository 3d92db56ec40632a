//! Makes a constant of a `sparse_to_dense` whose operands are constants.

use tenfold_ir::{Graph, Module, NodeId, Op, Pass, PassContext, PassError};

use super::EXACT;
use super::fold_constants::fold;
use crate::driver::{Rewriter, apply};
use crate::queries::require;

/// Replaces each `sparse_to_dense` of constants by the dense constant, of any element type and rank.
///
/// A result that does not fit the [`FoldBudget`](crate::FoldBudget) stays as it is. Indices and a shape of different
/// element types are an error. So is a constant index out of range, unless it is in a body, which may never run. After
/// an error the module is as it was.
///
/// ```
/// use tenfold_ir::{Module, Pass, PassContext};
///
/// let mut module: Module = "at = const i64[1] [1]; shape = const i64[1] [3]; one = const f32[] [1]
///     zero = const f32[] [0]; y = sparse_to_dense at, shape, one, zero; return y".parse()?;
/// assert!(tenfold_opt::FoldSparseToDensePass.run(&mut module, &PassContext::current())?);
/// let graph = &module.functions[0].graph;
/// assert_eq!(graph.constant(graph.outputs()[0]).unwrap().as_slice::<f32>()?, [0.0, 1.0, 0.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct FoldSparseToDensePass;

impl Pass for FoldSparseToDensePass {
    fn name(&self) -> &str {
        "fold_sparse_to_dense"
    }

    fn description(&self) -> &str {
        "Makes a dense constant of constant indices and values"
    }

    fn level(&self) -> u8 {
        EXACT
    }

    fn run(&self, module: &mut Module, context: &PassContext) -> Result<bool, PassError> {
        let mut is_needed = false;
        for graph in module.functions.iter().map(|function| &function.graph) {
            for node in graph.nodes_within(graph.root()) {
                if *graph.node(node).op() != Op::SparseToDense {
                    continue;
                }
                let fault = mixed_types(graph, node).or_else(|| index_out_of_range(graph, node));
                if let Some(fault) = fault {
                    let cause = format!("{}: {fault}", graph.describe(node));
                    return Err(PassError::failed(self.name(), cause));
                }
                is_needed = true;
            }
        }
        Ok(is_needed && apply(module, context, &mut rule))
    }
}

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(*rw.op(node) == Op::SparseToDense)?;
    require(rw.operands(node).all(|x| rw.constant(x).is_some()))?;
    fold(rw, &[node])
}

fn mixed_types(graph: &Graph, node: NodeId) -> Option<String> {
    let dtype = |index| graph.ty(graph.node(node).input(index)?).dtype();
    let indices = dtype(0)?;
    let shape = dtype(1)?;
    (indices != shape).then(|| format!("its indices are {indices}, but its shape is {shape}"))
}

fn index_out_of_range(graph: &Graph, id: NodeId) -> Option<String> {
    let node = graph.node(id);
    require(node.block() == graph.root())?;
    let integers = |index| graph.constant(node.input(index)?)?.to_i64s().ok();
    let indices = integers(0)?;
    let shape = integers(1)?;
    let (index, size) = indices
        .iter()
        .zip(shape.iter().cycle())
        .find(|&(index, size)| !(0..*size).contains(index))?;
    Some(format!(
        "index {index} is out of range for an axis of size {size}"
    ))
}
