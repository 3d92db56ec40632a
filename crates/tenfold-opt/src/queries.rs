//! The questions that rules ask of a graph. None of them panics on an ill-typed node.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{BinaryOp, DType, Dim, NodeId, Op, Tensor, Type, UnaryOp, Use, ValueId};

use crate::driver::Rewriter;

/// Lets `?` end a rule on a condition.
pub fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

pub fn is_one(dim: &Dim) -> bool {
    dim.as_i64() == Some(1)
}

/// Whether broadcasting `shape` against `target` is sure to give `target`.
pub fn stretches_to(shape: &[Dim], target: &[Dim]) -> bool {
    let mut pairs = shape.iter().rev().zip(target.iter().rev());
    shape.len() <= target.len() && pairs.all(|(own, wanted)| is_one(own) || own == wanted)
}

/// The bytes that a tensor takes in a file.
pub fn stored_bytes(tensor: &Tensor) -> usize {
    match tensor.dtype() {
        DType::String => tensor
            .as_slice::<String>()
            .map_or(0, |strings| strings.iter().map(|text| text.len() + 2).sum()),
        _ => tensor.bytes().len(),
    }
}

impl Rewriter<'_> {
    pub fn op(&self, node: NodeId) -> &Op {
        self.node(node).op()
    }

    pub fn input(&self, node: NodeId, index: usize) -> Option<ValueId> {
        self.node(node).input(index)
    }

    /// The operands that are present.
    pub fn operands(&self, node: NodeId) -> impl DoubleEndedIterator<Item = ValueId> + use<'_> {
        self.node(node).inputs().iter().flatten().copied()
    }

    /// A node's output, if it has just one.
    pub fn output(&self, node: NodeId) -> Option<ValueId> {
        <[_; 1]>::try_from(self.node(node).outputs())
            .ok()
            .map(|[output]| output)
    }

    pub fn shape(&self, value: ValueId) -> Option<&[Dim]> {
        self.ty(value).shape()
    }

    pub fn rank(&self, value: ValueId) -> Option<usize> {
        self.ty(value).rank()
    }

    pub fn have_same_shape(&self, a: ValueId, b: ValueId) -> bool {
        self.shape(a).is_some() && self.shape(a) == self.shape(b)
    }

    /// The elements of an integer operand, if it is there and they are known.
    pub fn integers(&self, node: NodeId, index: usize) -> Option<Vec<i64>> {
        self.ty(self.input(node, index)?).integers()
    }

    /// The axes that an operand lists, counted from the start of `rank` axes.
    pub fn axes(&self, node: NodeId, index: usize, rank: usize) -> Option<Vec<usize>> {
        self.integers(node, index)?
            .into_iter()
            .map(|axis| axis_index(axis, rank))
            .collect()
    }

    pub fn is_dead(&self, node: NodeId) -> bool {
        self.node(node)
            .outputs()
            .iter()
            .all(|&output| self.value(output).uses().len() == 0)
            && !self.has_effect(node)
    }

    pub fn is_quantized(&self, node: NodeId) -> bool {
        if !self.may_have_quantization() {
            return false;
        }
        let results = self.node(node).outputs().iter().copied();
        let mut types = self
            .operands(node)
            .chain(results)
            .map(|value| self.ty(value));
        types.any(|ty| matches!(ty, Type::Tensor(tensor) if tensor.quantization.is_some()))
    }

    /// The node that reads a value, if nothing else does.
    pub fn sole_reader(&self, value: ValueId) -> Option<NodeId> {
        let mut uses = self.value(value).uses();
        match (uses.len(), uses.next()) {
            (1, Some(Use::Input(reader, _))) => Some(reader),
            _ => None,
        }
    }

    /// The node that computes a value for just one reader in its own block, so that the two can merge.
    pub fn private_producer(&self, value: ValueId) -> Option<NodeId> {
        let producer = self.producer(value)?;
        let reader = self.sole_reader(value)?;
        let is_private = self.node(producer).block() == self.node(reader).block()
            && self.output(producer).is_some();
        (is_private && !self.is_quantized(producer)).then_some(producer)
    }

    /// The node that computes a value, if it applies this operator.
    pub fn producer_with(&self, value: ValueId, op: &Op) -> Option<NodeId> {
        self.producer(value).filter(|&node| self.op(node) == op)
    }

    pub fn unary(&self, node: NodeId, kind: UnaryOp) -> Option<ValueId> {
        require(matches!(self.op(node), Op::Unary { kind: own } if *own == kind))?;
        self.input(node, 0)
    }

    pub fn binary_kind(&self, node: NodeId) -> Option<BinaryOp> {
        match *self.op(node) {
            Op::Binary { kind } => Some(kind),
            _ => None,
        }
    }

    pub fn binary(&self, node: NodeId, kind: BinaryOp) -> Option<[ValueId; 2]> {
        require(self.binary_kind(node) == Some(kind))?;
        Some([self.input(node, 0)?, self.input(node, 1)?])
    }

    /// The operands of a commutative operator, in both orders.
    pub fn either_way(
        &self,
        node: NodeId,
        kind: BinaryOp,
    ) -> impl Iterator<Item = (ValueId, ValueId)> + use<> {
        self.binary(node, kind)
            .into_iter()
            .flat_map(|[a, b]| [(a, b), (b, a)])
    }

    /// A constant of one element.
    pub fn scalar(&self, value: ValueId) -> Option<f64> {
        self.constant(value)
            .filter(|tensor| tensor.len() == 1)?
            .to_f64s()
            .ok()?
            .pop()
    }

    /// A constant of one element that adds no axes to `other` when the two are broadcast.
    pub fn scalar_beside(&self, value: ValueId, other: ValueId) -> Option<f64> {
        require(self.constant(value)?.rank() <= self.rank(other).unwrap_or(0))?;
        self.scalar(value)
    }

    /// The number that all of a value's elements equal. Constants are read only as far as their first difference.
    pub fn uniform(&self, value: ValueId) -> Option<f64> {
        let tensor = match self.producer(value).map(|node| (node, self.op(node))) {
            Some((node, Op::Expand)) => self.constant(self.input(node, 0)?)?,
            Some((_, Op::Fill { value })) => value,
            _ => self.constant(value)?,
        };
        let bytes = tensor.bytes();
        let size = tensor.dtype().size()?;
        let first = bytes.get(..size)?;
        require(bytes[size..] == bytes[..bytes.len() - size])?;
        Tensor::from_bytes(tensor.dtype(), &[], first.to_vec())
            .ok()?
            .to_f64s()
            .ok()?
            .pop()
    }

    /// Whether broadcasting `value` against `target` is sure to give the shape of `target`.
    pub fn fits_within(&self, value: ValueId, target: ValueId) -> bool {
        match (self.shape(value), self.shape(target)) {
            (Some([]), _) => true,
            (Some(own), Some(target)) => stretches_to(own, target),
            _ => false,
        }
    }

    /// A `transpose`'s operand and permutation.
    pub fn transposition(&self, node: NodeId) -> Option<(ValueId, Vec<usize>)> {
        let Op::Transpose { perm } = self.op(node) else {
            return None;
        };
        let x = self.input(node, 0)?;
        let perm = perm
            .clone()
            .or_else(|| Some((0..self.rank(x)?).rev().collect()))?;
        let is_valid = self.rank(x).is_none_or(|rank| rank == perm.len())
            && (0..perm.len()).all(|axis| perm.contains(&axis));
        is_valid.then_some((x, perm))
    }
}
