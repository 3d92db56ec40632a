//! What is computed while a file is read: arithmetic on indices, and weights in the graph's order of axes.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use tenfold_ir::expr::Expr;
use tenfold_ir::{DType, Graph, NodeId, Tensor, ValueId};

/// Folds arithmetic on constant indices, whose result the type rules have already worked out.
pub fn fold_indices(graph: &Graph, node: NodeId) -> Option<Vec<Tensor>> {
    let node = graph.node(node);
    let &[output] = node.outputs() else {
        return None;
    };
    for &input in node.inputs().iter().flatten() {
        graph.constant(input)?;
    }
    let ty = graph.ty(output);
    let shape = ty.as_tensor()?.static_shape()?;
    let elements = ty.integers()?;
    let tensor = match ty.dtype()? {
        DType::I64 => Tensor::new(&shape, elements),
        DType::Bool => Tensor::new(&shape, elements.iter().map(|&flag| flag != 0).collect()),
        _ => return None,
    };
    Some(vec![tensor.ok()?])
}

/// Transposes constant weights at once, and each only once.
pub struct WeightTransposer {
    done: RefCell<HashMap<(ValueId, Vec<usize>), ValueId>>,
    /// How many more elements may be copied. Any number of tensors may share one buffer.
    allowance: Cell<usize>,
}

impl WeightTransposer {
    pub fn new(allowance: usize) -> WeightTransposer {
        WeightTransposer {
            done: RefCell::default(),
            allowance: allowance.into(),
        }
    }

    /// Forgets the values of the last graph. The allowance is the whole file's.
    pub fn start_graph(&self) {
        self.done.take();
    }

    pub fn transpose<'c>(&self, weights: Expr<'c>, perm: &[usize]) -> Expr<'c> {
        let builder = weights.builder();
        let key = (weights.id(), perm.to_vec());
        if let Some(&value) = self.done.borrow().get(&key) {
            return builder.value(value);
        }
        let affordable = weights
            .tensor()
            .filter(|tensor| tensor.len() <= self.allowance.get());
        let Some(tensor) = affordable.and_then(|tensor| transposed(&tensor, perm)) else {
            return weights.transpose(perm);
        };
        self.allowance.update(|left| left - tensor.len());
        let result = builder.constant(tensor);
        let name = builder.graph().value(weights.id()).name().map(String::from);
        builder
            .graph()
            .set_name(result.id(), &name.unwrap_or_default());
        self.done.borrow_mut().insert(key, result.id());
        result
    }
}

/// The transpose of `f32` weights of the permutation's rank.
fn transposed(tensor: &Tensor, perm: &[usize]) -> Option<Tensor> {
    let array = tensor
        .array_view::<f32>()
        .ok()
        .filter(|array| array.ndim() == perm.len())?
        .permuted_axes(perm);
    let mut elements = Vec::with_capacity(array.len());
    // `ndarray` walks whole rows in `for_each`, but works out each position in `next`.
    array.iter().for_each(|&element| elements.push(element));
    Tensor::new(array.shape(), elements).ok()
}
