//! Reductions that are broadcast back over their operand, and the division by a deviation that norms share.

use tenfold_ir::{BinaryOp, DType, Dim, NodeId, Op, ReduceOp, UnaryOp, ValueId};

use super::arithmetic::{Product, as_attribute, is_close, scaling, square_root_of};
use super::views::under_views;
use crate::driver::Rewriter;
use crate::queries::{is_one, require};

/// What is reduced, and along which axes, in their order.
#[derive(Clone, PartialEq)]
pub struct Reduction {
    pub x: ValueId,
    pub axes: Vec<usize>,
}

impl Reduction {
    /// The reduction of this kind that a value is, in any shape.
    pub fn of(rw: &Rewriter<'_>, value: ValueId, wanted: ReduceOp) -> Option<Reduction> {
        let node = rw.producer(under_views(rw, value))?;
        require(matches!(rw.op(node), Op::Reduce { kind, .. } if *kind == wanted))?;
        let x = rw.input(node, 0)?;
        let mut axes = rw
            .axes(node, 1, rw.rank(x)?)
            .filter(|axes| !axes.is_empty())?;
        axes.sort_unstable();
        axes.dedup();
        Some(Reduction { x, axes })
    }

    /// A mean, or a sum over the number of its terms.
    pub fn mean(rw: &Rewriter<'_>, value: ValueId) -> Option<Reduction> {
        let plain = [ReduceOp::Mean, ReduceOp::MeanOrZero]
            .into_iter()
            .find_map(|kind| Reduction::of(rw, value, kind));
        plain.or_else(|| {
            let (sum, scale) = scaling(rw, rw.producer(under_views(rw, value))?)?;
            let sum = Reduction::of(rw, sum, ReduceOp::Sum)?;
            let shape = rw.shape(sum.x)?;
            let count: f64 = sum
                .axes
                .iter()
                .map(|&axis| Some(shape[axis].as_i64()? as f64))
                .product::<Option<_>>()?;
            is_close(scale * count, 1.0, rw.ty(value).dtype()?).then_some(sum)
        })
    }

    /// Whether a value has the shape that brings each result back to the elements that it came from.
    pub fn lines_up_with(&self, rw: &Rewriter<'_>, value: ValueId) -> bool {
        let Some((own, x)) = rw.shape(value).zip(rw.shape(self.x)) else {
            return false;
        };
        let fits = |(axis, dim): (usize, &Dim)| {
            if self.axes.contains(&axis) {
                is_one(dim)
            } else {
                *dim == x[axis]
            }
        };
        own.len() == x.len() && own.iter().enumerate().all(fits)
    }

    /// The reduction in a value that is `x - reduction(x)`.
    pub fn subtracted(
        rw: &Rewriter<'_>,
        value: ValueId,
        find: impl Fn(ValueId) -> Option<Self>,
    ) -> Option<Self> {
        let [x, reduced] = rw.binary(rw.producer(value)?, BinaryOp::Sub)?;
        find(reduced).filter(|reduction| reduction.x == x && reduction.lines_up_with(rw, reduced))
    }
}

/// `numerator / sqrt(variance + epsilon) * scale`.
pub struct Standardized {
    pub numerator: ValueId,
    /// It has the shape of the root.
    pub variance: ValueId,
    pub epsilon: f32,
    pub scale: Option<ValueId>,
}

impl Standardized {
    /// The ways to read a node's result so. Narrow floats are left out, since a fused norm rounds differently in them.
    pub fn at(rw: &Rewriter<'_>, node: NodeId) -> Vec<Standardized> {
        Standardized::find(rw, node).unwrap_or_default()
    }

    fn find(rw: &Rewriter<'_>, node: NodeId) -> Option<Vec<Standardized>> {
        let Product {
            dtype,
            coefficient,
            mut factors,
            divisors,
        } = Product::at(rw, node)?;
        require(matches!(dtype, DType::F32 | DType::F64) && coefficient == 1.0)?;
        let radicand = match divisors[..] {
            [root] => power_of(rw, root, UnaryOp::Sqrt, 0.5)?,
            [] => {
                let inverse_root =
                    |(index, &factor)| Some((index, power_of(rw, factor, UnaryOp::Rsqrt, -0.5)?));
                let (index, radicand) = factors.iter().enumerate().find_map(inverse_root)?;
                factors.remove(index);
                radicand
            }
            _ => return None,
        };
        let sum = rw.private_producer(radicand)?;
        let (variance, epsilon) = rw
            .either_way(sum, BinaryOp::Add)
            .find_map(|(a, b)| Some((a, rw.scalar_beside(b, a)?)))?;
        let epsilon = as_attribute(epsilon, dtype).filter(|&epsilon| epsilon >= 0.0)?;
        let reading = |numerator, scale| Standardized {
            numerator,
            variance,
            epsilon,
            scale,
        };
        match factors[..] {
            [numerator] => Some(vec![reading(numerator, None)]),
            [a, b] => Some(vec![reading(a, Some(b)), reading(b, Some(a))]),
            _ => None,
        }
    }

    /// Makes `node` the norm `op` of `x` over some axes, times the scale. Other than the last ones, one axis will do.
    pub fn fuse(
        &self,
        rw: &mut Rewriter<'_>,
        node: NodeId,
        over: &Reduction,
        op: impl Fn(i64) -> Op,
    ) -> Option<()> {
        let rank = rw.rank(over.x)?;
        let count = over.axes.len();
        let (op, x) = match over.axes[..] {
            [first, ..] if first + count == rank => (op(-(count as i64)), over.x),
            [axis] => {
                let mut swap: Vec<_> = (0..rank).collect();
                swap.swap(axis, rank - 1);
                let transpose = Op::Transpose { perm: Some(swap) };
                let moved = rw.insert(node, transpose.clone(), &[over.x]);
                (transpose, rw.insert(node, op(-1), &[moved]))
            }
            _ => return None,
        };
        let Some(scale) = self.scale else {
            return rw.rewrite(node, op, &[x]);
        };
        let normalized = rw.insert(node, op, &[x]);
        rw.rewrite(node, Op::binary(BinaryOp::Mul), &[normalized, scale])
    }
}

fn power_of(rw: &Rewriter<'_>, value: ValueId, kind: UnaryOp, exponent: f64) -> Option<ValueId> {
    let node = rw.private_producer(value)?;
    let by_pow = || {
        rw.binary(node, BinaryOp::Pow)
            .filter(|&[x, own]| rw.scalar_beside(own, x) == Some(exponent))
    };
    rw.unary(node, kind).or_else(|| Some(by_pow()?[0]))
}

/// The mean of the square of something, as a reduction of that thing.
pub fn mean_square(rw: &Rewriter<'_>, value: ValueId) -> Option<Reduction> {
    let mean = Reduction::mean(rw, value)?;
    Some(Reduction {
        x: square_root_of(rw, mean.x)?,
        ..mean
    })
}
