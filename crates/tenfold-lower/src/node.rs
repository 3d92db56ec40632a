//! Nodes and values as lowering sees them. They show only open sizes, so nothing here can rely on one run's by mistake.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{NodeId, Op};
use tenfold_runtime::{Body, Constant, Size, StaticId, StaticNode, StaticValue, Trace};
use tenfold_tensor::{DType, Tensor};

use crate::Result;

/// A node of a trace.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(crate) inner: &'a StaticNode,
    pub(crate) trace: &'a Trace,
}

/// A value of a trace.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    id: StaticId,
    inner: &'a StaticValue,
}

impl<'a> Node<'a> {
    /// Looks at a node.
    pub fn new(inner: &'a StaticNode, trace: &'a Trace) -> Self {
        Node { inner, trace }
    }

    /// What it computes.
    pub fn op(self) -> &'a Op {
        &self.inner.op
    }

    /// The graph's node that it came from.
    pub fn source(self) -> NodeId {
        self.inner.source
    }

    /// An operand that the operator requires.
    pub fn input(self, index: usize) -> Value<'a> {
        self.optional(index)
            .expect("the type rule checked the operands")
    }

    /// An operand, if it is present.
    pub fn optional(self, index: usize) -> Option<Value<'a>> {
        Some(Value::new(self.inner.input(index)?, self.trace))
    }

    /// The operands that are present.
    pub fn inputs(self) -> impl Iterator<Item = Value<'a>> + Clone {
        self.inputs_from(0)
    }

    /// Those of them from a position on.
    pub fn inputs_from(self, first: usize) -> impl Iterator<Item = Value<'a>> + Clone {
        self.inner
            .inputs
            .iter()
            .skip(first)
            .flatten()
            .map(move |&id| Value::new(id, self.trace))
    }

    /// Its first result.
    pub fn output(self) -> Value<'a> {
        Value::new(self.inner.outputs[0], self.trace)
    }

    /// All its results.
    pub fn outputs(self) -> impl ExactSizeIterator<Item = Value<'a>> + Clone {
        self.inner
            .outputs
            .iter()
            .map(move |&id| Value::new(id, self.trace))
    }

    /// The shape of its first result.
    pub fn shape(self) -> &'a [Size] {
        self.output().shape()
    }

    /// Whether the operands from a position on are known before a run.
    pub fn is_known_from(self, first: usize) -> bool {
        self.inputs_from(first).all(Value::is_known)
    }

    /// Whether the operands from a position on are the same in every run.
    pub fn is_constant_from(self, first: usize) -> bool {
        self.inputs_from(first).all(Value::is_constant)
    }

    /// Whether all its operands are [real](Value::is_real).
    pub fn reads_reals(self) -> bool {
        self.inputs().all(Value::is_real)
    }

    /// Whether it has no work to do. Empty parts of a `concat` and the unused operands of a `resize` do not count.
    pub fn has_empty_value(self) -> bool {
        let may_read_empty = matches!(self.op(), Op::Concat { .. } | Op::Resize { .. });
        self.outputs().any(Value::is_empty)
            || (!may_read_empty && self.inputs().any(Value::is_empty))
    }

    /// The index of an axis of its first operand.
    pub fn axis(self, axis: i64) -> usize {
        axis_index(axis, self.input(0).rank()).expect("the type rule checked the axis")
    }

    /// The axes of its first operand that a known operand lists.
    pub fn listed_axes(self, index: usize) -> Result<Vec<usize>> {
        let listed = self
            .optional(index)
            .and_then(Value::pinned)
            .map(Tensor::to_i64s)
            .transpose()?;
        Ok(listed
            .into_iter()
            .flatten()
            .map(|axis| self.axis(axis))
            .collect())
    }

    /// The position that a `gather` takes, if it has one index, which is known and in range.
    pub fn only_index(self) -> Option<Size> {
        self.trace.only_index(self.inner)
    }

    /// The nodes of its body, if it has one.
    pub fn body_nodes(self) -> impl Iterator<Item = Node<'a>> {
        self.body()
            .into_iter()
            .flat_map(|body| &body.nodes)
            .map(move |inner| Node::new(inner, self.trace))
    }

    /// Its body, if it has one.
    pub fn body(self) -> Option<&'a Body> {
        self.inner.body.as_deref()
    }
}

impl<'a> Value<'a> {
    /// Looks at a value.
    pub fn new(id: StaticId, trace: &'a Trace) -> Self {
        Value {
            id,
            inner: &trace[id],
        }
    }

    /// Its name in the trace.
    pub fn id(self) -> StaticId {
        self.id
    }

    /// The type of its elements.
    pub fn dtype(self) -> DType {
        self.inner.dtype
    }

    /// Whether kernels compute on it in `f32`. As in other engines, `f16` is not rounded between operators.
    pub fn is_real(self) -> bool {
        matches!(self.dtype(), DType::F32 | DType::F16)
    }

    /// Its dimensions.
    pub fn shape(self) -> &'a [Size] {
        &self.inner.sizes
    }

    /// The number of its dimensions.
    pub fn rank(self) -> usize {
        self.shape().len()
    }

    /// The number of its elements.
    pub fn len(self) -> Size {
        self.shape().iter().product()
    }

    /// Whether it has none.
    pub fn is_empty(self) -> bool {
        self.shape().iter().any(|&size| size == 0)
    }

    /// Whether its elements are known before a run.
    pub fn is_known(self) -> bool {
        self.inner.is_known()
    }

    /// Whether they are the same in every run.
    pub fn is_constant(self) -> bool {
        self.inner.constant.is_some()
    }

    /// Its elements, which may not be computed yet, if it is a constant.
    pub fn constant(self) -> Option<&'a Constant> {
        self.inner.constant.as_ref()
    }

    /// Its elements, if it is a constant that is computed. A small one always is.
    pub fn tensor(self) -> Option<&'a Tensor> {
        self.inner.tensor()
    }

    /// Its elements, if they are known. The plan then serves no run in which they differ.
    pub fn pinned(self) -> Option<&'a Tensor> {
        self.inner.pinned()
    }
}
