//! The graph that is being built.

use std::cell::{Cell, OnceCell, RefCell, RefMut};

use tenfold_ir::{
    BlockId, DType, Datum, Dim, Graph, NodeId, Op, RunContext, Tensor, TensorType, Type, ValueId,
};

use super::{Ranks, Term};
use crate::{ReadError, Result};

/// A fault does not stop a formula: it is noted, and the values after it have no type. So formulas need no `?`.
#[derive(Default)]
pub struct Canvas {
    graph: RefCell<Graph>,
    /// Where nodes go, if not to the top level.
    body: Cell<Option<BlockId>>,
    fault: OnceCell<String>,
    pub ranks: Cell<Ranks>,
}

fn is_small(tensor: &Tensor) -> bool {
    tensor.len() <= TensorType::MAX_TRACKED_ELEMENTS
}

impl Canvas {
    pub fn graph(&self) -> RefMut<'_, Graph> {
        self.graph.borrow_mut()
    }

    fn block(&self) -> BlockId {
        self.body.get().unwrap_or_else(|| self.graph().root())
    }

    pub fn finish(&self, outputs: &[ValueId]) -> Graph {
        let mut graph = self.graph.take();
        graph.set_outputs(graph.root(), outputs);
        graph
            .values()
            .for_each(|value| _ = graph.remove_if_unused_constant(value));
        graph
    }

    pub fn fail(&self, cause: String) {
        self.fault.get_or_init(|| cause);
    }

    /// Reports the first fault.
    pub fn check(&self) -> Result<()> {
        self.fault
            .get()
            .map_or(Ok(()), |cause| Err(ReadError::Refused(cause.clone())))
    }

    pub fn constant(&self, tensor: Tensor) -> Term<'_> {
        Term {
            canvas: self,
            id: self.graph().add_constant(tensor),
        }
    }

    pub fn integer(&self, value: i64) -> Term<'_> {
        self.constant(Tensor::scalar(value))
    }

    pub fn integers(&self, values: &[i64]) -> Term<'_> {
        self.constant(Tensor::vector(values.to_vec()))
    }

    pub fn floats(&self, values: &[f64], dtype: DType) -> Term<'_> {
        self.constant(Tensor::vector(values.to_vec())).cast(dtype)
    }

    /// Gives each unknown size a symbol of its own.
    pub fn named(&self, ty: Type) -> Type {
        let symbol = |size: &Dim| {
            if size.is_unknown() {
                self.graph().fresh_symbol()
            } else {
                size.clone()
            }
        };
        ty.dtype()
            .zip(ty.shape())
            .map(|(dtype, shape)| Type::tensor(dtype, shape.iter().map(symbol)))
            .unwrap_or(ty)
    }

    pub fn input(&self, ty: Type) -> Term<'_> {
        let (block, ty) = (self.block(), self.named(ty));
        Term {
            canvas: self,
            id: self.graph().add_input(block, "", ty),
        }
    }

    fn results(&self, node: NodeId) -> Vec<Term<'_>> {
        self.graph()
            .node(node)
            .outputs()
            .iter()
            .map(|&id| Term { canvas: self, id })
            .collect()
    }

    pub fn opaque(&self, op: Op, operands: &[Term<'_>], types: Vec<Type>) -> Vec<Term<'_>> {
        let operands: Vec<_> = operands.iter().map(|operand| Some(operand.id)).collect();
        let (block, types) = (
            self.block(),
            types.into_iter().map(|ty| self.named(ty)).collect(),
        );
        let node = self
            .graph()
            .at_end(block)
            .node_with_types(op, &operands, &[], types);
        self.results(node)
    }

    fn add(
        &self,
        op: Op,
        operands: &[Option<Term<'_>>],
        bodies: &[BlockId],
        outputs: usize,
    ) -> NodeId {
        let mut operands: Vec<_> = operands
            .iter()
            .map(|operand| operand.map(|operand| operand.id))
            .collect();
        while operands.pop_if(|operand| operand.is_none()).is_some() {}
        let (block, mut graph) = (self.block(), self.graph());
        graph
            .at_end(block)
            .node(op, &operands, bodies, outputs)
            .unwrap_or_else(|error| {
                self.fail(error.to_string());
                graph.at_end(block).node_with_types(
                    Op::Identity,
                    &[],
                    &[],
                    vec![Type::Unknown; outputs],
                )
            })
    }

    /// Adds a node. Arithmetic on small constants gives constants instead, since PIR passes attributes that way.
    pub fn node(&self, op: Op, operands: &[Option<Term<'_>>], outputs: usize) -> Vec<Term<'_>> {
        let node = self.add(op, operands, &[], outputs);
        let Some(tensors) = self.folded(node) else {
            return self.results(node);
        };
        self.graph().remove_node(node);
        tensors
            .into_iter()
            .map(|tensor| self.constant(tensor))
            .collect()
    }

    fn folded(&self, id: NodeId) -> Option<Vec<Tensor>> {
        let graph = self.graph();
        let node = graph.node(id);
        // A window's work does not follow from the sizes of its operands and results.
        if matches!(
            node.op(),
            Op::Pool { .. } | Op::Conv { .. } | Op::ConvTranspose { .. } | Op::Einsum { .. }
        ) {
            return None;
        }
        for &output in node.outputs() {
            let count =
                tenfold_tensor::element_count(&graph.ty(output).as_tensor()?.static_shape()?)
                    .ok()?;
            (count <= TensorType::MAX_TRACKED_ELEMENTS).then_some(())?;
        }
        let operand = |input: &Option<ValueId>| match input {
            Some(value) => graph
                .constant(*value)
                .filter(|tensor| is_small(tensor))
                .map(|tensor| Some(tensor.clone().into())),
            None => Some(None),
        };
        let operands: Vec<Option<Datum>> =
            node.inputs().iter().map(operand).collect::<Option<_>>()?;
        let results = tenfold_ops::evaluate(
            node.op(),
            &operands,
            node.outputs().len(),
            &RunContext::default(),
        )
        .ok()?;
        results
            .into_iter()
            .map(|result| {
                if let Datum::Tensor(tensor) = result {
                    Some(tensor)
                } else {
                    None
                }
            })
            .collect()
    }

    pub fn op(&self, op: Op, operands: &[Term<'_>]) -> Term<'_> {
        self.node(
            op,
            &operands.iter().copied().map(Some).collect::<Vec<_>>(),
            1,
        )[0]
    }

    pub fn concat(&self, axis: i64, parts: &[Term<'_>]) -> Term<'_> {
        match parts {
            [only] => Term {
                canvas: self,
                id: only.id,
            },
            _ => self.op(Op::Concat { axis }, parts),
        }
    }

    /// Does `work` with the nodes going to this block.
    pub fn within<T>(&self, block: BlockId, work: impl FnOnce() -> T) -> T {
        let outer = self.body.replace(Some(block));
        let outcome = work();
        self.body.set(outer);
        outcome
    }

    fn close(&self, block: BlockId, outputs: &[Term<'_>]) {
        self.graph().set_outputs(
            block,
            &outputs.iter().map(|output| output.id).collect::<Vec<_>>(),
        );
    }

    /// An `if` with these blocks, which give these values.
    pub fn choose(&self, condition: Term<'_>, sides: [(BlockId, &[Term<'_>]); 2]) -> Vec<Term<'_>> {
        sides
            .iter()
            .for_each(|&(block, outputs)| self.close(block, outputs));
        self.results(self.add(
            Op::If,
            &[Some(condition)],
            &sides.map(|(block, _)| block),
            sides[0].1.len(),
        ))
    }

    /// The first formula's value where the condition holds, and else the second's. Only that one is computed.
    pub fn either<'c>(
        &'c self,
        condition: Term<'c>,
        first: impl FnOnce() -> Result<Term<'c>>,
        second: impl FnOnce() -> Result<Term<'c>>,
    ) -> Result<Term<'c>> {
        let then = self.graph().add_block();
        let first = self.within(then, first)?;
        let otherwise = self.graph().add_block();
        let second = self.within(otherwise, second)?;
        Ok(self.choose(condition, [(then, &[first]), (otherwise, &[second])])[0])
    }

    /// A loop. From the turn's number and the carried values, `turn` gives whether to go on, and the next carried
    /// values followed by any that are to be stacked. A carried value keeps its rank, but may change its sizes.
    pub fn repeat<'c>(
        &'c self,
        count: Option<Term<'c>>,
        condition: Option<Term<'c>>,
        initial: &[Term<'c>],
        turn: impl FnOnce(Term<'c>, &[Term<'c>]) -> Result<(Option<Term<'c>>, Vec<Term<'c>>)>,
    ) -> Result<Vec<Term<'c>>> {
        let open = |ty: Type| match ty.dtype().zip(ty.rank()) {
            Some((dtype, rank)) => Type::tensor(dtype, vec![Dim::UNKNOWN; rank]),
            None => ty.without_shape(),
        };
        let body = self.graph().add_block();
        let outputs = self.within(body, || {
            let [number, goes_on] =
                [DType::I64, DType::Bool].map(|dtype| self.input(Type::tensor(dtype, [0; 0])));
            let carried: Vec<_> = initial
                .iter()
                .map(|term| self.input(open(term.ty())))
                .collect();
            let (condition, next) = turn(number, &carried)?;
            for (before, after) in carried
                .iter()
                .zip(&next)
                .map(|(before, after)| (before.ty(), after.ty()))
            {
                if before.without_symbols().conflicts_with(&after) {
                    self.fail(format!(
                        "a value of the loop changes its type or rank, from {before} to {after}"
                    ));
                }
            }
            self.close(
                body,
                &[&[condition.map_or(goes_on, Term::scalar)], &next[..]].concat(),
            );
            Ok::<_, ReadError>(next.len())
        })?;
        let starts = condition.map_or_else(|| self.constant(Tensor::scalar(true)), Term::scalar);
        let operands = [count.map(Term::scalar), Some(starts)]
            .into_iter()
            .chain(initial.iter().copied().map(Some));
        let node = self.add(Op::Loop, &operands.collect::<Vec<_>>(), &[body], outputs);
        self.check()?;
        // Typing the body anew would forget the ranks that the file states for an array's items.
        if initial.iter().all(|term| term.ty().rank().is_some()) {
            self.graph().narrow_carried_types(node);
        }
        Ok(self.results(node))
    }
}
