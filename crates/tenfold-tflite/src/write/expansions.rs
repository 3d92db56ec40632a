//! Rewrites each operator that has no builtin counterpart as others that have.

use tenfold_ir::expr::{Expr, decompose};
use tenfold_ir::geometry::spatial;
use tenfold_ir::{
    BinaryOp, DType, Dim, Graph, Layout, NodeId, Op, PoolOp, ReduceOp, Type, UnaryOp,
};

use super::quantized::arithmetic;
use super::{Result, formulas, resizing, verbatim, windows};
use crate::Dialect;

/// LiteRT's `PRELU` broadcasts over at most this many axes.
const MAX_PRELU_RANK: usize = 4;

/// Replaces a node if it must be, and says whether it was.
pub fn expand(graph: &mut Graph, id: NodeId, dialect: Dialect) -> Result<bool> {
    let node = graph.node(id);
    if matches!(node.op(), Op::Composite { .. }) {
        let is_foreign = !verbatim::is_native(node.op(), dialect);
        if is_foreign {
            graph.inline_composite(id);
        }
        return Ok(is_foreign);
    }
    let Some((&result, others)) = node.outputs().split_first() else {
        return Ok(false);
    };
    if others
        .iter()
        .any(|&other| graph.value(other).uses().len() > 0)
    {
        return Ok(false);
    }
    if arithmetic::is_builtin(graph, id) {
        return Ok(false);
    }
    let op = node.op().clone();
    let name = graph.value(result).name().map(String::from);
    let becomes_floats = arithmetic::becomes_floats(graph, id);
    let result = graph.ty(result).clone();
    let new = graph.decompose(id, |operands| match *operands {
        [Some(x), ref rest @ ..] => {
            let rest = rest.to_vec();
            Expansion {
                x,
                rest,
                result,
                dialect,
                becomes_floats,
            }
            .of(&op)
        }
        _ => Ok(None),
    })?;
    if let Some((new, name)) = new
        .filter(|&new| graph.value(new).name().is_none())
        .zip(name)
    {
        graph.set_name(new, &name);
    }
    Ok(new.is_some())
}

/// A node that may have to be replaced.
pub struct Expansion<'b> {
    /// Its first operand.
    pub x: Expr<'b>,
    rest: Vec<Option<Expr<'b>>>,
    pub result: Type,
    dialect: Dialect,
    /// Whether its result is only cast to `f32`.
    pub becomes_floats: bool,
}

impl<'b> Expansion<'b> {
    /// An operand after the first.
    pub fn operand(&self, index: usize) -> Option<Expr<'b>> {
        self.rest.get(index - 1).copied().flatten()
    }

    /// Applies an operator to `x` and to the node's other operands.
    pub fn apply(&self, op: Op, x: Expr<'b>) -> Expr<'b> {
        x.apply_optional(op, &self.rest)
    }

    /// Applies an operator whose channels are last to the node's operands, whose channels are first.
    pub fn with_channels_last(&self, op: Op) -> Result<Expr<'b>> {
        let rank = self.x.rank()? as usize;
        let y = self.apply(op, self.x.transpose(&decompose::to_channels_last(rank)));
        Ok(y.transpose(&decompose::to_channels_first(rank)))
    }

    fn of(&self, op: &Op) -> Result<Option<Expr<'b>>> {
        let x = self.x;
        let rank = x.ty().rank();
        let is_circle = self.dialect == Dialect::Circle;
        let is_last = |axis| axis == -1 || rank.is_some_and(|rank| axis + 1 == rank as i64);
        Ok(Some(match *op {
            Op::Unary { kind } => return Ok(unary(x, kind)),
            Op::Binary { kind } => return Ok(self.binary(kind)),
            Op::HardSigmoid { alpha, beta } => {
                decompose::hard_sigmoid(x, alpha.into(), beta.into())
            }
            Op::Gemm { .. } => return Ok(self.gemm(op)),
            Op::Conv { .. } | Op::ConvTranspose { .. } | Op::Pool { .. } => {
                return windows::expand(self, op);
            }
            Op::GlobalPool { kind, layout } => global_pool(x, kind, layout)?,
            Op::Resize { .. } => return Ok(resizing::with_channels_last(self, op)),
            Op::Quantize {
                to,
                axis,
                block_size: 0,
            } => arithmetic::quantize(self, to, axis)?,
            Op::Dequantize {
                to,
                axis,
                block_size,
                ..
            } => arithmetic::dequantize(self, to, axis, block_size)?,
            Op::MatMulInteger | Op::ConvInteger { .. } => arithmetic::integer_product(self, op)?,
            Op::DepthToSpace {
                block,
                order,
                layout: Layout::ChannelsFirst,
            } => {
                let layout = Layout::ChannelsLast;
                self.with_channels_last(Op::DepthToSpace {
                    block,
                    order,
                    layout,
                })?
            }
            Op::SpaceToDepth {
                block,
                order,
                layout: Layout::ChannelsFirst,
            } => {
                let layout = Layout::ChannelsLast;
                self.with_channels_last(Op::SpaceToDepth {
                    block,
                    order,
                    layout,
                })?
            }
            Op::GroupNorm {
                groups: None,
                epsilon,
                layout,
            } => return self.instance_norm(epsilon, layout),
            Op::RmsNorm { axis, epsilon } => {
                let has_flat_scale = self
                    .operand(1)
                    .is_some_and(|scale| scale.ty().rank() == Some(1));
                if is_circle && is_last(axis) && has_flat_scale {
                    return Ok(None);
                }
                self.rms_norm(x, &Vec::from_iter(x.axis(axis)?..x.rank()?), epsilon)
            }
            Op::LayerNorm { axis, epsilon } => {
                self.layer_norm(x, &Vec::from_iter(x.axis(axis)?..x.rank()?), epsilon)
            }
            Op::Softmax { axis, log } if !is_last(axis) => decompose::softmax_along_last_axis(
                x,
                x.axis(axis)? as usize,
                x.rank()? as usize,
                log,
            ),
            Op::ArgReduce {
                kind,
                axis,
                keep_dims: true,
                last: false,
            } => x.arg_reduce(kind, axis).unsqueeze([axis]),
            Op::Transpose { .. } if rank == Some(0) => x,
            Op::Shape { start, end } if (start, end) != (0, None) => {
                x.shape().slice(0, start, end.unwrap_or(i64::MAX))
            }
            Op::Size => x.shape().product(),
            _ => return formulas::of(self, op),
        }))
    }

    fn binary(&self, kind: BinaryOp) -> Option<Expr<'b>> {
        let a = self.x;
        let b = self.operand(1)?;
        match kind {
            BinaryOp::Div if a.dtype() == DType::I64 && holds_sizes(a) && holds_sizes(b) => {
                Some((a.cast(DType::I32) / b.cast(DType::I32)).to_i64())
            }
            BinaryOp::PRelu
                if a.ty().rank() > Some(MAX_PRELU_RANK)
                    || a.ty().shape() != self.result.shape() =>
            {
                Some(decompose::leaky_relu(a, b))
            }
            _ => None,
        }
    }

    /// `FULLY_CONNECTED` serves `a * b' + bias`, of `f32`.
    fn gemm(&self, op: &Op) -> Option<Expr<'b>> {
        let &Op::Gemm {
            alpha,
            beta,
            transpose_a,
            transpose_b,
        } = op
        else {
            return None;
        };
        let c = self.operand(2);
        let columns = self
            .result
            .shape()
            .and_then(<[Dim]>::last)
            .map(std::slice::from_ref);
        let has_plain_bias = c.is_none_or(|c| beta == 1.0 && c.ty().shape() == columns);
        let is_dense = alpha == 1.0 && !transpose_a && transpose_b && has_plain_bias;
        if is_dense && self.result.dtype() == Some(DType::F32) {
            return None;
        }
        let matrix = |x: Expr<'b>, is_transposed| {
            if is_transposed {
                x.transpose(&[1, 0])
            } else {
                x
            }
        };
        let a = matrix(self.x, transpose_a);
        let b = matrix(self.operand(1)?, transpose_b);
        Some(decompose::gemm(a, b, c, alpha, beta))
    }

    /// Circle's `INSTANCE_NORM` has its channels first with three axes, and last with four.
    fn instance_norm(&self, epsilon: f32, layout: Layout) -> Result<Option<Expr<'b>>> {
        let rank = self.x.rank()?;
        let is_circle = self.dialect == Dialect::Circle;
        Ok(Some(match (layout, rank) {
            (Layout::ChannelsFirst, 3) | (Layout::ChannelsLast, 4) if is_circle => return Ok(None),
            (Layout::ChannelsFirst, _) => {
                let layout = Layout::ChannelsLast;
                self.with_channels_last(Op::GroupNorm {
                    groups: None,
                    epsilon,
                    layout,
                })?
            }
            // Without a spatial axis, each element is normalized alone.
            (_, 2) => self
                .layer_norm(self.x.unsqueeze([1]), &[1], epsilon)
                .squeeze([1]),
            _ => self.layer_norm(self.x, &Vec::from_iter(1..rank - 1), epsilon),
        }))
    }

    fn layer_norm(&self, x: Expr<'b>, axes: &[i64], epsilon: f32) -> Expr<'b> {
        self.rms_norm(x - x.reduce_keepdims(ReduceOp::Mean, axes), axes, epsilon)
    }

    /// With the node's scale and bias.
    fn rms_norm(&self, x: Expr<'b>, axes: &[i64], epsilon: f32) -> Expr<'b> {
        let normalized = x * decompose::inverse_rms(x, axes, epsilon);
        decompose::affine(normalized, self.operand(1), self.operand(2))
    }
}

fn unary(x: Expr<'_>, kind: UnaryOp) -> Option<Expr<'_>> {
    let dtype = x.dtype();
    Some(match kind {
        UnaryOp::Silu => decompose::silu(x),
        UnaryOp::IsNan => x.equal(x).logical_not(),
        UnaryOp::Softplus => {
            let small = x.abs().negated().exp();
            let rounded = small + 1.0;
            // The quotient takes back what the sum has rounded away.
            let logarithm = rounded.log() * (small / (rounded - 1.0));
            x.max(0.0) + logarithm.unless(rounded.equal(1.0), small)
        }
        UnaryOp::Trunc => x.ceil().unless(x.greater(0.0), x.floor()),
        UnaryOp::Tan => x.unary(UnaryOp::Sin) / x.unary(UnaryOp::Cos),
        UnaryOp::Reciprocal => x.number(1.0) / x,
        UnaryOp::Abs if dtype == DType::I64 => x.max(x.negated()),
        UnaryOp::Abs if dtype.is_integer() && !dtype.is_signed_integer() => x,
        UnaryOp::Sign if dtype == DType::I64 => x.clip(-1, 1),
        _ => return None,
    })
}

fn global_pool(x: Expr<'_>, kind: PoolOp, layout: Layout) -> Result<Expr<'_>> {
    let all = Vec::from_iter(0..x.rank()?);
    Ok(match spatial(layout, &all) {
        [] => x,
        axes if kind == PoolOp::Max => x.reduce_keepdims(ReduceOp::Max, axes),
        axes => x.reduce_keepdims(ReduceOp::Mean, axes),
    })
}

/// Whether a value is arithmetic on sizes, which are `i32` in the file.
fn holds_sizes(value: Expr<'_>) -> bool {
    let fits = |size: &Dim| {
        !size.is_unknown() && size.as_i64().is_none_or(|size| i32::try_from(size).is_ok())
    };
    value
        .ty()
        .elements()
        .is_some_and(|sizes| sizes.iter().all(fits))
}
