//! Rewrites the operators that the model's operator set lacks, or that ONNX Runtime does not run, as others. The forms
//! are those that exporters write, so that other engines find and fuse them again.

mod attention;
mod cumulation;
mod elementwise;
mod movement;
mod norms;
mod resizing;

use std::collections::HashMap;

use tenfold_ir::expr::{Expr, decompose};
use tenfold_ir::{DType, Graph, NodeId, Op, PadMode};

use super::Result;
use crate::engine::{self, SourceKernels};
use crate::error::inexpressible;

/// For each node that was added, the one that it helps to replace. Messages name that one.
pub type Origins = HashMap<usize, NodeId>;

/// Replaces each node that must be. Its result keeps its name and type.
pub fn expand_all(graph: &mut Graph, opset: i64, source: &SourceKernels<'_>) -> Result<Origins> {
    let mut origins = Origins::new();
    for id in graph.nodes_outside_composites() {
        let first_new = graph.node_bound();
        expand(graph, id, opset, source).map_err(|error| error.at(graph, id))?;
        origins.extend((first_new..graph.node_bound()).map(|new| (new, id)));
    }
    Ok(origins)
}

fn expand(graph: &mut Graph, id: NodeId, opset: i64, source: &SourceKernels<'_>) -> Result<()> {
    movement::widen_narrow_table(graph, id);
    let node = graph.node(id).clone();
    let &[old] = node.outputs() else {
        return Ok(());
    };
    let first_new = graph.values().len();
    let new = graph.decompose(id, |operands| -> Result<_> {
        let Some(&Some(x)) = operands.first() else {
            return Ok(None);
        };
        let expansion = Expansion {
            id,
            x,
            operands,
            opset,
            source,
        };
        let result = expansion.of(node.op())?;
        // A result that has a name of its own needs a node of its own.
        Ok(result.map(|y| {
            if y.id().index() < first_new {
                y.apply(Op::Identity, &[])
            } else {
                y
            }
        }))
    })?;
    let Some(new) = new else {
        return Ok(());
    };
    let name = graph.value(old).name().unwrap_or_default().to_owned();
    graph.set_name(new, &name);
    graph.set_type(new, graph.ty(old).clone());
    if let Some((last, name)) = graph.producer(new).zip(node.name()) {
        graph.set_node_name(last, name);
    }
    if let (Op::Attention { .. }, Some(key)) = (node.op(), node.input(1)) {
        attention::drop_merged_transpose(graph, key);
    }
    Ok(())
}

/// A node with one result, which may have to be replaced.
struct Expansion<'a, 'b> {
    id: NodeId,
    /// The first operand.
    x: Expr<'b>,
    operands: &'a [Option<Expr<'b>>],
    opset: i64,
    source: &'a SourceKernels<'a>,
}

/// What takes a node's place, unless it is written as it is.
type Replacement<'b> = Result<Option<Expr<'b>>>;

impl<'b> Expansion<'_, 'b> {
    fn of(&self, op: &Op) -> Replacement<'b> {
        let x = self.x;
        Ok(Some(match *op {
            Op::Unary { kind } => return elementwise::unary(self, kind),
            Op::Binary { kind } => return elementwise::binary(self, kind),
            Op::Compare { kind } => return elementwise::compare(self, kind),
            Op::LeakyRelu { alpha } if self.lacks_f64("LeakyRelu") => {
                decompose::leaky_relu(x, f64::from(alpha))
            }
            Op::HardSigmoid { alpha, beta } if self.lacks_f64("HardSigmoid") => {
                elementwise::hard_sigmoid(self, alpha.into(), beta.into())
            }
            Op::Where if self.opset < 9 => return elementwise::integer_choice(self),
            Op::Dequantize { .. } if x.dtype() == DType::I2 && self.opset < 25 => {
                return elementwise::dequantize_two_bits(self, op);
            }
            Op::Dequantize {
                to,
                axis,
                block_size: 0,
                ..
            } => return elementwise::dequantize_i64(self, to, axis),
            Op::Attention { scale, zero_nans } => return attention::expand(self, scale, zero_nans),
            Op::LayerNorm { axis, epsilon } => return norms::layer_norm(self, axis, epsilon),
            Op::RmsNorm { axis, epsilon } => return norms::rms_norm(self, axis, epsilon),
            Op::Softmax { axis, log } => return norms::softmax(self, axis, log),
            Op::Resize { coordinates, .. } if coordinates.is_stepped() => {
                resizing::stepped(self, op)?
            }
            Op::Pad {
                mode: PadMode::Symmetric,
            } => movement::symmetric_pad(self)?,
            Op::Cumulate {
                kind,
                exclusive,
                reverse,
            } => return cumulation::expand(self, kind, exclusive, reverse),
            Op::SparseToDense => movement::sparse_to_dense(self)?,
            _ => return Ok(None),
        }))
    }

    fn optional(&self, index: usize) -> Option<Expr<'b>> {
        self.operands.get(index).copied().flatten()
    }

    fn operand(&self, index: usize) -> Result<Expr<'b>> {
        let Some(operand) = self.optional(index) else {
            inexpressible!("it needs input {index}")
        };
        Ok(operand)
    }

    /// The first operand, for a formula whose numbers take its element type.
    fn typed(&self) -> Result<Expr<'b>> {
        if self.x.ty().dtype().is_none() {
            inexpressible!("its operand's element type must be known");
        }
        Ok(self.x)
    }

    /// Whether an operator may be written for the first operand's element type, with no cast.
    fn runs(&self, operator: &str) -> bool {
        let runs =
            |dtype| engine::runs(operator, self.opset, dtype) || self.source.has(operator, dtype);
        self.x.ty().dtype().is_none_or(runs)
    }

    /// Whether the operand is of `f64`, for which no other type can stand in, and the operator does not run on that.
    fn lacks_f64(&self, operator: &str) -> bool {
        self.x.dtype() == DType::F64 && !self.runs(operator)
    }
}
