//! Joins a product of integers to the nodes that turn its sums into real numbers, so that a chain can follow it.

use std::borrow::Cow;
use std::collections::HashMap;

use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{BinaryOp, Op};
use tenfold_runtime::{StaticId, StaticNode, Trace};
use tenfold_tensor::DType;

use crate::{Builder, Node, Target, Value};

/// What a product of integers does beside summing. Each is a constant with one element, or with one for each column.
#[derive(Clone, Copy, Default)]
pub struct Rescaling<'a> {
    /// Integers that are added to the sums.
    pub bias: Option<Value<'a>>,
    /// Floats that the sums are multiplied by once they are cast.
    pub factor: Option<Value<'a>>,
}

fn is_product(node: &StaticNode) -> bool {
    matches!(node.op, Op::MatMulInteger | Op::ConvInteger { .. })
}

/// Nodes in order, and who reads their results.
struct Readers<'n, 'a> {
    nodes: &'n [&'n StaticNode],
    trace: &'a Trace,
    /// The position of a value's reader, if there is just one.
    only: HashMap<StaticId, Option<usize>>,
}

/// A product, and the nodes after it that it stands for.
struct Joined<'a> {
    positions: Vec<usize>,
    rescaling: Rescaling<'a>,
}

impl<'n, 'a> Readers<'n, 'a> {
    fn new(nodes: &'n [&'n StaticNode], outputs: &[StaticId], trace: &'a Trace) -> Self {
        let mut only: HashMap<_, _> = outputs.iter().map(|&id| (id, None)).collect();
        for (position, node) in nodes.iter().enumerate() {
            for &id in node.inputs.iter().flatten() {
                only.entry(id)
                    .and_modify(|reader| *reader = None)
                    .or_insert(Some(position));
            }
        }
        Readers { nodes, trace, only }
    }

    /// The only reader of a node's result, if it has this operator.
    fn next(&self, position: usize, op: &Op) -> Option<usize> {
        let reader = (*self.only.get(&self.nodes[position].outputs[0])?)?;
        (self.nodes[reader].op == *op).then_some(reader)
    }

    /// The same for a reader whose other operand is a constant that differs at most along the product's columns.
    fn next_by_column(
        &self,
        product: Node<'_>,
        position: usize,
        kind: BinaryOp,
    ) -> Option<(usize, Value<'a>)> {
        let reader = self.next(position, &Op::binary(kind))?;
        let own = self.nodes[position].outputs[0];
        let mut operands = self.nodes[reader].inputs.iter().flatten();
        let operand = Value::new(*operands.find(|&&id| id != own)?, self.trace);
        let rank = product.output().rank();
        let first = rank
            .checked_sub(operand.rank())
            .filter(|_| operand.is_constant())?;
        let columns = match product.op() {
            Op::ConvInteger { window, .. } => channel_axis(window.layout, rank),
            _ => rank.checked_sub(1)?,
        };
        let mut axes = (first..).zip(operand.shape());
        axes.all(|(axis, &size)| size == 1 || (axis == columns && size == product.shape()[axis]))
            .then_some((reader, operand))
    }

    /// `None` unless the sums end in a cast to `f32` that the target can reach.
    fn joined<T: Target>(&self, position: usize) -> Option<Joined<'a>> {
        let product = Node::new(self.nodes[position], self.trace);
        let (sum, bias) = self
            .next_by_column(product, position, BinaryOp::Add)
            .unzip();
        let can_rescale = T::rescales_sums(product, bias);
        if bias.is_some() && !can_rescale {
            return None;
        }
        let cast = self.next(sum.unwrap_or(position), &Op::Cast { to: DType::F32 })?;
        let scaled = self.next_by_column(product, cast, BinaryOp::Mul);
        let (last, factor) = scaled.filter(|_| can_rescale).unzip();
        Some(Joined {
            positions: [Some(position), sum, Some(cast), last]
                .into_iter()
                .flatten()
                .collect(),
            rescaling: Rescaling { bias, factor },
        })
    }
}

impl<'a, T: Target> Builder<'a, T> {
    /// The nodes, in which each product that was joined to others takes the place and the result of the last of them.
    pub(crate) fn with_float_sums<'n>(
        &mut self,
        nodes: &[&'n StaticNode],
        outputs: &[StaticId],
    ) -> Vec<Cow<'n, StaticNode>> {
        let mut kept = Vec::from_iter(nodes.iter().map(|&node| Some(Cow::Borrowed(node))));
        let mut readers = None;
        for position in (0..nodes.len()).filter(|&position| is_product(nodes[position])) {
            let readers = readers.get_or_insert_with(|| Readers::new(nodes, outputs, self.trace()));
            let Some(Joined {
                positions,
                rescaling,
            }) = readers.joined::<T>(position)
            else {
                continue;
            };
            let last = positions[positions.len() - 1];
            let mut product = nodes[position].clone();
            product.outputs = nodes[last].outputs.clone();
            self.rescalings.insert(product.outputs[0], rescaling);
            positions.iter().for_each(|&joined| kept[joined] = None);
            kept[last] = Some(Cow::Owned(product));
        }
        kept.into_iter().flatten().collect()
    }

    /// What a product of integers must do to its sums, if the target [said that it can](Target::rescales_sums).
    pub fn rescaling(&self, product: Node<'_>) -> Rescaling<'a> {
        let found = self.rescalings.get(&product.output().id());
        found.copied().unwrap_or_default()
    }
}
