//! A graph that is being built, and the place where its next node goes.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;

use tenfold_ir::{BlockId, DType, Graph, NodeId, Op, Tensor, Type, ValueId};

use super::Result;
use super::expression::Expr;
use super::tensors;
use crate::ReadError;

pub struct Canvas {
    graph: RefCell<Graph>,
    block: Cell<BlockId>,
    /// The first node that did not suit its operands. Formulas go on with unknown types, so they need no `?`.
    fault: Cell<Option<String>>,
    permuted: RefCell<HashMap<(ValueId, Vec<usize>), ValueId>>,
    /// How many more elements of weights may be copied. Any number of tensors may share one buffer.
    pub copy_allowance: Cell<usize>,
}

impl Canvas {
    pub fn new(copy_allowance: usize) -> Canvas {
        let graph = Graph::new();
        Canvas {
            block: graph.root().into(),
            graph: graph.into(),
            fault: Cell::default(),
            permuted: RefCell::default(),
            copy_allowance: copy_allowance.into(),
        }
    }

    pub fn graph(&self) -> RefMut<'_, Graph> {
        self.graph.borrow_mut()
    }

    pub fn fail(&self, cause: String) {
        self.fault.set(self.fault.take().or(Some(cause)));
    }

    /// Reports the first fault since the last call.
    pub fn check(&self) -> Result<()> {
        self.fault
            .take()
            .map_or(Ok(()), |cause| Err(ReadError::Refused(cause)))
    }

    pub fn constant(&self, tensor: Tensor) -> Expr<'_> {
        Expr::new(self, self.graph().add_constant(tensor))
    }

    pub fn integer(&self, value: i64) -> Expr<'_> {
        self.constant(Tensor::scalar(value))
    }

    pub fn list(&self, values: &[i64]) -> Expr<'_> {
        self.constant(Tensor::vector(values.to_vec()))
    }

    /// Adds an input to the current block.
    pub fn input(&self, ty: Type) -> Expr<'_> {
        Expr::new(self, self.graph().add_input(self.block.get(), "", ty))
    }

    pub fn set_outputs(&self, outputs: &[Expr<'_>]) {
        self.graph().set_outputs(
            self.block.get(),
            &outputs.iter().map(|output| output.id()).collect::<Vec<_>>(),
        );
    }

    /// Gives each unknown size a symbol.
    pub fn with_symbols(&self, mut ty: Type) -> Type {
        if let Type::Tensor(tensor) = &mut ty {
            let unknown = tensor
                .shape
                .iter_mut()
                .flatten()
                .filter(|size| size.is_unknown());
            unknown.for_each(|size| *size = self.graph().fresh_symbol());
        }
        ty
    }

    /// A new block, which holds the nodes that `fill` adds and gives what that returns.
    pub fn block<'c>(&'c self, fill: impl FnOnce() -> Result<Vec<Expr<'c>>>) -> Result<BlockId> {
        let outer = self.block.replace(self.graph().add_block());
        let outcome = fill().map(|outputs| self.set_outputs(&outputs));
        let block = self.block.replace(outer);
        outcome.map(|()| block)
    }

    pub fn outputs(&self, node: NodeId) -> Vec<Expr<'_>> {
        self.graph()
            .node(node)
            .outputs()
            .iter()
            .map(|&value| Expr::new(self, value))
            .collect()
    }

    pub fn add(
        &self,
        op: Op,
        operands: &[Option<Expr<'_>>],
        bodies: &[BlockId],
        outputs: usize,
    ) -> NodeId {
        let checked =
            self.graph()
                .at_end(self.block.get())
                .node(op.clone(), &ids(operands), bodies, outputs);
        checked.unwrap_or_else(|error| {
            self.fail(error.to_string());
            self.graph().at_end(self.block.get()).node_with_types(
                op,
                &[],
                &[],
                vec![Type::Unknown; outputs],
            )
        })
    }

    /// Adds a node that has no type rule.
    pub fn add_typed(
        &self,
        op: Op,
        operands: &[Option<Expr<'_>>],
        types: Vec<Type>,
    ) -> Vec<Expr<'_>> {
        let types = types.into_iter().map(|ty| self.with_symbols(ty)).collect();
        let node =
            self.graph()
                .at_end(self.block.get())
                .node_with_types(op, &ids(operands), &[], types);
        self.outputs(node)
    }

    pub fn node(&self, op: Op, operands: &[Option<Expr<'_>>], outputs: usize) -> Vec<Expr<'_>> {
        let given = operands
            .iter()
            .rposition(Option::is_some)
            .map_or(0, |last| last + 1);
        self.outputs(self.add(op, &operands[..given], &[], outputs))
    }

    /// Adds a node with one output. Arithmetic on constant indices gives a constant instead, so that one formula serves
    /// both constant and computed indices.
    pub fn op(&self, op: Op, operands: &[Option<Expr<'_>>]) -> Expr<'_> {
        let output = self.node(op, operands, 1)[0];
        let is_constant = operands
            .iter()
            .flatten()
            .all(|operand| operand.tensor().is_some());
        let Some(tensor) = is_constant.then(|| tracked_indices(&output.ty())).flatten() else {
            return output;
        };
        let producer = self.graph().producer(output.id());
        producer
            .into_iter()
            .for_each(|node| self.graph().remove_node(node));
        self.constant(tensor)
    }

    /// Transposes weights, at once if they are a constant.
    pub fn permuted<'c>(&'c self, weights: Expr<'c>, perm: &[usize]) -> Expr<'c> {
        let key = (weights.id(), perm.to_vec());
        if let Some(&value) = self.permuted.borrow().get(&key) {
            return Expr::new(self, value);
        }
        let affordable = weights
            .tensor()
            .filter(|tensor| tensor.len() <= self.copy_allowance.get());
        let Some(tensor) = affordable.and_then(|tensor| tensors::transposed(&tensor, perm)) else {
            return weights.transpose(perm);
        };
        self.copy_allowance.update(|left| left - tensor.len());
        let (result, name) = (
            self.constant(tensor),
            self.graph().value(weights.id()).name().map(String::from),
        );
        self.graph()
            .set_name(result.id(), &name.unwrap_or_default());
        self.permuted.borrow_mut().insert(key, result.id());
        result
    }
}

fn ids(operands: &[Option<Expr<'_>>]) -> Vec<Option<ValueId>> {
    operands
        .iter()
        .map(|operand| operand.map(Expr::id))
        .collect()
}

fn tracked_indices(ty: &Type) -> Option<Tensor> {
    let (shape, elements) = (ty.as_tensor()?.static_shape()?, ty.integers()?);
    match ty.dtype()? {
        DType::I64 => Tensor::new(&shape, elements).ok(),
        DType::Bool => Tensor::new(
            &shape,
            elements.iter().map(|&element| element != 0).collect(),
        )
        .ok(),
        _ => None,
    }
}
