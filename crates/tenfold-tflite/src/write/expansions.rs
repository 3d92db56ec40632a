//! Rewrites each operator that has no builtin counterpart as others that have.

use tenfold_ir::geometry::{axis_index, spatial, window_axes};
use tenfold_ir::{
    BinaryOp, Builder, CompareOp, DType, Dim, Graph, Layout, NodeId, Op, PadMode, Padding, PoolOp,
    ReduceOp, Tensor, Type, UnaryOp, ValueId, Window,
};

use super::draft::evaluate;
use super::{Result, inexpressible};
use crate::Dialect;

/// A node that is being replaced. What is added goes before it.
struct Expander<'g> {
    builder: Builder<'g>,
    inputs: Vec<Option<ValueId>>,
    types: Vec<Type>,
    result: Type,
    dialect: Dialect,
}

/// Replaces a node if it must be, and says whether it was. The new nodes may need the same.
pub fn expand(graph: &mut Graph, id: NodeId, dialect: Dialect) -> Result<bool> {
    let node = graph.node(id).clone();
    let Some((&old, others)) = node.outputs().split_first() else {
        return Ok(false);
    };
    if others
        .iter()
        .any(|&other| graph.value(other).uses().len() > 0)
    {
        return Ok(false);
    }
    let types = node
        .inputs()
        .iter()
        .map(|input| input.map_or(Type::Unknown, |x| graph.ty(x).clone()))
        .collect();
    let (inputs, result) = (node.inputs().to_vec(), graph.ty(old).clone());
    let mut expander = Expander {
        builder: graph.before(id),
        inputs,
        types,
        result,
        dialect,
    };
    let Some(&Some(x)) = node.inputs().first() else {
        return Ok(false);
    };
    let Some(new) = expander.expansion(node.op(), x)? else {
        return Ok(false);
    };
    graph.replace_uses(old, new);
    graph.remove_node(id);
    Ok(true)
}

fn is_unsigned(dtype: DType) -> bool {
    dtype.is_integer() && !dtype.is_signed_integer()
}

/// Whether a value is arithmetic on sizes, which are `i32` in the file.
fn holds_sizes(ty: &Type) -> bool {
    let fits = |size: &Dim| {
        !size.is_unknown() && size.as_i64().is_none_or(|size| i32::try_from(size).is_ok())
    };
    ty.elements().is_some_and(|sizes| sizes.iter().all(fits))
}

impl Expander<'_> {
    fn expansion(&mut self, op: &Op, x: ValueId) -> Result<Option<ValueId>> {
        use BinaryOp::*;
        let (is_circle, rank) = (self.dialect == Dialect::Circle, self.types[0].rank());
        let is_last = |axis| axis == -1 || rank.is_some_and(|rank| axis + 1 == rank as i64);
        let is_wide_integer = self.types[0].dtype() == Some(DType::I64);
        Ok(Some(match *op {
            Op::Unary {
                kind: UnaryOp::Silu,
            } => {
                let gate = self.op(Op::unary(UnaryOp::Sigmoid), &[x])?;
                self.binary(Mul, x, gate)?
            }
            Op::Unary {
                kind: UnaryOp::Reciprocal,
            } => {
                let one = self.number(1.0)?;
                self.binary(Div, one, x)?
            }
            Op::Unary { kind: UnaryOp::Abs } if is_wide_integer => {
                let negated = self.op(Op::unary(UnaryOp::Neg), &[x])?;
                self.binary(Max, x, negated)?
            }
            Op::Unary {
                kind: UnaryOp::Sign,
            } if is_wide_integer => {
                let inputs = [x, self.number(-1.0)?, self.number(1.0)?];
                self.op(Op::Clip, &inputs)?
            }
            Op::Unary { kind: UnaryOp::Abs } if self.types[0].dtype().is_some_and(is_unsigned) => x,
            Op::Binary { kind: Div } if is_wide_integer && self.types.iter().all(holds_sizes) => {
                let operands = self.inputs.clone().into_iter().flatten();
                let operands = operands.map(|x| self.op(Op::Cast { to: DType::I32 }, &[x]));
                let operands = operands.collect::<Result<Vec<_>>>()?;
                let quotient = self.op(Op::binary(Div), &operands)?;
                self.op(Op::Cast { to: DType::I64 }, &[quotient])?
            }
            Op::Binary { kind: PRelu }
                if rank.is_some_and(|rank| rank > 4)
                    || self.types[0].shape() != self.result.shape() =>
            {
                let Some(slope) = self.input(1) else {
                    return Ok(None);
                };
                let zero = self.number(0.0)?;
                let is_negative = self.op(
                    Op::Compare {
                        kind: CompareOp::Less,
                    },
                    &[x, zero],
                )?;
                let scaled = self.binary(Mul, x, slope)?;
                self.op(Op::Where, &[is_negative, scaled, x])?
            }
            Op::Transpose { .. } if rank == Some(0) => x,
            Op::HardSigmoid { alpha, beta } => {
                let scaled = self.with_number(Mul, x, alpha)?;
                let inputs = [
                    self.with_number(Add, scaled, beta)?,
                    self.number(0.0)?,
                    self.number(1.0)?,
                ];
                self.op(Op::Clip, &inputs)?
            }
            Op::Gemm { .. } => return self.gemm(op, x),
            Op::GlobalPool { kind, layout } => {
                let axes = spatial(layout, &(0..self.rank()? as i64).collect::<Vec<_>>()).to_vec();
                self.reduce(
                    if kind == PoolOp::Max {
                        ReduceOp::Max
                    } else {
                        ReduceOp::Mean
                    },
                    x,
                    &axes,
                )?
            }
            Op::Conv { .. } | Op::ConvTranspose { .. } | Op::Pool { .. } => {
                return self.windowed(op, x);
            }
            Op::DepthToSpace {
                block,
                order,
                layout: Layout::ChannelsFirst,
            } => self.with_channels_last(
                Op::DepthToSpace {
                    block,
                    order,
                    layout: Layout::ChannelsLast,
                },
                x,
            )?,
            Op::SpaceToDepth {
                block,
                order,
                layout: Layout::ChannelsFirst,
            } => self.with_channels_last(
                Op::SpaceToDepth {
                    block,
                    order,
                    layout: Layout::ChannelsLast,
                },
                x,
            )?,
            // With three axes, Circle's operator has its channels first.
            Op::GroupNorm {
                groups: None,
                layout: Layout::ChannelsFirst,
                ..
            } if is_circle && rank == Some(3) => {
                return Ok(None);
            }
            Op::GroupNorm {
                groups: None,
                epsilon,
                layout: Layout::ChannelsFirst,
            } => self.with_channels_last(
                Op::GroupNorm {
                    groups: None,
                    epsilon,
                    layout: Layout::ChannelsLast,
                },
                x,
            )?,
            Op::GroupNorm {
                groups: None,
                epsilon,
                ..
            } if !(is_circle && rank == Some(4)) => self.normalized(
                x,
                &(1..self.rank()? as i64 - 1).collect::<Vec<_>>(),
                epsilon,
                true,
            )?,
            Op::RmsNorm { axis, .. }
                if is_circle && is_last(axis) && self.rank_of(1) == Some(1) =>
            {
                return Ok(None);
            }
            Op::RmsNorm { axis, epsilon } | Op::LayerNorm { axis, epsilon } => {
                let axes: Vec<_> = (self.axis(axis)? as i64..self.rank()? as i64).collect();
                self.normalized(x, &axes, epsilon, matches!(op, Op::LayerNorm { .. }))?
            }
            Op::Softmax { axis, log } if !is_last(axis) => {
                let mut perm: Vec<_> = (0..self.rank()?).collect();
                perm.swap(self.axis(axis)?, self.rank()? - 1);
                let x = self.transposed(x, perm.clone())?;
                let y = self.op(Op::Softmax { axis: -1, log }, &[x])?;
                self.transposed(y, perm)?
            }
            Op::ArgReduce {
                kind,
                axis,
                keep_dims: true,
                last,
            } => {
                let y = self.op(
                    Op::ArgReduce {
                        kind,
                        axis,
                        keep_dims: false,
                        last,
                    },
                    &[x],
                )?;
                let axes = self.builder.integers(&[axis]);
                self.op(Op::Unsqueeze, &[y, axes])?
            }
            Op::Shape { start, end } if (start, end) != (0, None) => {
                let whole = self.op(
                    Op::Shape {
                        start: 0,
                        end: None,
                    },
                    &[x],
                )?;
                let [start, end] =
                    [start, end.unwrap_or(i64::MAX)].map(|bound| self.builder.integers(&[bound]));
                self.op(Op::Slice, &[whole, start, end])?
            }
            Op::Size => {
                let shape = self.op(
                    Op::Shape {
                        start: 0,
                        end: None,
                    },
                    &[x],
                )?;
                self.op(
                    Op::Reduce {
                        kind: ReduceOp::Prod,
                        keep_dims: false,
                        empty_is_none: false,
                    },
                    &[shape],
                )?
            }
            _ => return Ok(None),
        }))
    }

    fn op(&mut self, op: Op, inputs: &[ValueId]) -> Result<ValueId> {
        self.builder
            .op(op, inputs)
            .or_else(|error| inexpressible!("{error}"))
    }

    fn input(&self, index: usize) -> Option<ValueId> {
        self.inputs.get(index).copied().flatten()
    }

    fn rank_of(&self, index: usize) -> Option<usize> {
        self.types.get(index)?.rank()
    }

    fn rank(&self) -> Result<usize> {
        self.rank_of(0)
            .map_or_else(|| inexpressible!("its operand's rank must be known"), Ok)
    }

    fn axis(&self, axis: i64) -> Result<usize> {
        axis_index(axis, self.rank()?)
            .map_or_else(|| inexpressible!("its axis is out of range"), Ok)
    }

    fn number(&mut self, number: f32) -> Result<ValueId> {
        let to = self.types[0].dtype().unwrap_or(DType::F32);
        Ok(self
            .builder
            .constant(evaluate(&Op::Cast { to }, &Tensor::scalar(number))?))
    }

    fn binary(&mut self, kind: BinaryOp, a: ValueId, b: ValueId) -> Result<ValueId> {
        self.op(Op::binary(kind), &[a, b])
    }

    fn with_number(&mut self, kind: BinaryOp, x: ValueId, number: f32) -> Result<ValueId> {
        let number = self.number(number)?;
        self.binary(kind, x, number)
    }

    fn scaled(&mut self, x: ValueId, factor: f32) -> Result<ValueId> {
        if factor == 1.0 {
            Ok(x)
        } else {
            self.with_number(BinaryOp::Mul, x, factor)
        }
    }

    fn transposed(&mut self, x: ValueId, perm: Vec<usize>) -> Result<ValueId> {
        self.op(Op::Transpose { perm: Some(perm) }, &[x])
    }

    fn reduce(&mut self, kind: ReduceOp, x: ValueId, axes: &[i64]) -> Result<ValueId> {
        let axes = self.builder.integers(axes);
        self.op(
            Op::Reduce {
                kind,
                keep_dims: true,
                empty_is_none: true,
            },
            &[x, axes],
        )
    }

    /// Applies an operator to `x` and to the node's other operands.
    fn applied(&mut self, op: Op, x: ValueId) -> Result<ValueId> {
        let inputs: Vec<_> = [x]
            .into_iter()
            .chain(self.inputs[1..].iter().flatten().copied())
            .collect();
        self.op(op, &inputs)
    }

    fn with_channels_last(&mut self, op: Op, x: ValueId) -> Result<ValueId> {
        let last = self.rank()?.saturating_sub(1);
        let x = self.transposed(x, [0].into_iter().chain(2..=last).chain([1]).collect())?;
        let y = self.applied(op, x)?;
        self.transposed(y, [0, last].into_iter().chain(1..last).collect())
    }

    fn normalized(
        &mut self,
        mut x: ValueId,
        axes: &[i64],
        epsilon: f32,
        is_centered: bool,
    ) -> Result<ValueId> {
        if is_centered {
            let mean = self.reduce(ReduceOp::Mean, x, axes)?;
            x = self.binary(BinaryOp::Sub, x, mean)?;
        }
        let squares = self.binary(BinaryOp::Mul, x, x)?;
        let variance = self.reduce(ReduceOp::Mean, squares, axes)?;
        let variance = self.with_number(BinaryOp::Add, variance, epsilon)?;
        let factor = self.op(Op::unary(UnaryOp::Rsqrt), &[variance])?;
        let mut y = self.binary(BinaryOp::Mul, x, factor)?;
        for (index, kind) in [(1, BinaryOp::Mul), (2, BinaryOp::Add)] {
            y = self
                .input(index)
                .map_or(Ok(y), |parameter| self.binary(kind, y, parameter))?;
        }
        Ok(y)
    }

    fn gemm(&mut self, op: &Op, a: ValueId) -> Result<Option<ValueId>> {
        let (
            &Op::Gemm {
                alpha,
                beta,
                transpose_a,
                transpose_b,
            },
            Some(b),
        ) = (op, self.input(1))
        else {
            return Ok(None);
        };
        let columns = self
            .result
            .shape()
            .and_then(<[Dim]>::last)
            .map(std::slice::from_ref);
        let has_plain_bias =
            self.input(2).is_none() || (beta == 1.0 && self.types[2].shape() == columns);
        if alpha == 1.0
            && !transpose_a
            && transpose_b
            && has_plain_bias
            && self.result.dtype() == Some(DType::F32)
        {
            return Ok(None);
        }
        let a = if transpose_a {
            self.transposed(a, vec![1, 0])?
        } else {
            a
        };
        let b = if transpose_b {
            self.transposed(b, vec![1, 0])?
        } else {
            b
        };
        let product = self.op(Op::MatMul, &[a, b])?;
        let product = self.scaled(product, alpha)?;
        let Some(c) = self.input(2) else {
            return Ok(Some(product));
        };
        let c = self.scaled(c, beta)?;
        self.binary(BinaryOp::Add, product, c).map(Some)
    }

    /// Leaves windows with their channels last, and with `SAME` padding or none.
    fn windowed(&mut self, op: &Op, x: ValueId) -> Result<Option<ValueId>> {
        let mut op = op.clone();
        let weights = self
            .types
            .get(1)
            .and_then(|ty| ty.as_tensor()?.static_shape())
            .unwrap_or_default();
        let is_transposed = matches!(op, Op::ConvTranspose { .. });
        let (window, kernel, pool) = match &mut op {
            Op::Conv { window, .. } | Op::ConvTranspose { window, .. } => {
                (window, spatial(Layout::ChannelsFirst, &weights), None)
            }
            Op::Pool {
                window,
                kernel,
                kind,
                ceil_mode,
                ..
            } => (window, &kernel[..], Some((*kind, ceil_mode))),
            _ => return Ok(None),
        };
        if window.layout == Layout::ChannelsFirst {
            window.layout = Layout::ChannelsLast;
            return self.with_channels_last(op, x).map(Some);
        }
        let (kind, rounds_up) = (
            pool.as_ref().map(|pool| pool.0),
            pool.as_ref().is_some_and(|pool| *pool.1),
        );
        let is_valid = window.padding == Padding::Explicit
            && window.pads.iter().all(|&pad| pad == 0)
            && !rounds_up;
        let counts_padding = kind == Some(PoolOp::AverageWithPadding);
        if is_transposed || is_valid || (window.padding == Padding::SameUpper && !counts_padding) {
            return Ok(None);
        }
        let (pads, is_same) = self.padding(window, kernel, rounds_up)?;
        (window.padding, window.pads) = (Padding::Explicit, Vec::new());
        pool.into_iter()
            .for_each(|(_, ceil_mode)| *ceil_mode = false);
        if is_same && !counts_padding {
            window.padding = Padding::SameUpper;
            return self.applied(op, x).map(Some);
        }
        if (kind == Some(PoolOp::Average) && pads.iter().any(|&pad| pad > 0))
            || (counts_padding && rounds_up)
        {
            inexpressible!("its padding is neither SAME nor VALID");
        }
        let (before, after) = pads.split_at(pads.len() / 2);
        let pads = self
            .builder
            .integers(&[&[0], before, &[0, 0], after, &[0]].concat());
        let value = self.number(if kind == Some(PoolOp::Max) {
            f32::NEG_INFINITY
        } else {
            0.0
        })?;
        let padded = self.op(
            Op::Pad {
                mode: PadMode::Constant,
            },
            &[x, pads, value],
        )?;
        self.applied(op, padded).map(Some)
    }

    /// The padding before each spatial axis and then after each, and whether that is `SAME`.
    fn padding(
        &self,
        window: &Window,
        kernel: &[usize],
        rounds_up: bool,
    ) -> Result<(Vec<i64>, bool)> {
        let sizes = |ty: &Type| {
            let sizes = spatial(window.layout, ty.shape()?)
                .iter()
                .map(Dim::as_usize);
            [Some(1)]
                .into_iter()
                .chain(sizes)
                .chain([Some(1)])
                .collect::<Option<Vec<_>>>()
        };
        let known = sizes(&self.types[0])
            .zip(sizes(&self.result))
            .filter(|(input, _)| input.len() == kernel.len() + 2);
        let Some((input, output)) = known else {
            if window.padding != Padding::Explicit || rounds_up {
                inexpressible!("the size of its input must be known");
            }
            return Ok((window.pads.iter().map(|&pad| pad as i64).collect(), false));
        };
        let own = window_axes(window, &input, &output, kernel);
        let same = window_axes(
            &Window {
                padding: Padding::SameUpper,
                ..window.clone()
            },
            &input,
            &output,
            kernel,
        );
        let is_same = own.iter().zip(&same).all(|(own, same)| {
            own.before == same.before && own.output == own.input.div_ceil(own.stride)
        });
        // What the last window needs beyond the input.
        let after = own
            .iter()
            .zip(&same)
            .map(|(own, same)| (same.before + same.after - own.before).max(0));
        Ok((
            own.iter()
                .map(|axis| axis.before)
                .chain(after)
                .map(|pad| pad as i64)
                .collect(),
            is_same,
        ))
    }
}
