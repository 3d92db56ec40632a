//! Folds batch norm, and constant scales and shifts of each channel, into the weights of the layer before them.

use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{BinaryOp, DType, NodeId, Op, Tensor, ValueId};

use super::{Builtin, ROUNDING};
use crate::Purpose;
use crate::driver::{Rewriter, WEIGHT_BYTES, apply};
use crate::patterns::weights::add_scaled;
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Folds batch norm and constant scales and shifts into the weights before them",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let places = match rw.op(node) {
        Op::BatchNorm { .. }
        | Op::Binary {
            kind: BinaryOp::Div,
        } => 0..1,
        Op::Binary {
            kind: BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul,
        } => 0..2,
        _ => return None,
    };
    places.into_iter().find_map(|place| {
        let layer = Layer::giving(rw, rw.input(node, place)?)?;
        let map = Affine::of(rw, node, place, &layer)?;
        layer.absorb(rw, node, &map)
    })
}

/// `scale * x + shift`, for each channel.
struct Affine {
    scale: Vec<f64>,
    shift: Vec<f64>,
}

impl Affine {
    /// What a node does to its operand at `place`, which the layer gives.
    fn of(rw: &Rewriter<'_>, node: NodeId, place: usize, layer: &Layer) -> Option<Affine> {
        let all = |number| vec![number; layer.channels];
        let other = || layer.per_channel(rw, rw.input(node, 1 - place)?);
        let mapped =
            |numbers: Vec<f64>, change: fn(f64) -> f64| numbers.into_iter().map(change).collect();
        let (scale, shift) = match *rw.op(node) {
            Op::Binary {
                kind: BinaryOp::Add,
            } => (all(1.0), other()?),
            Op::Binary {
                kind: BinaryOp::Sub,
            } if place == 0 => (all(1.0), mapped(other()?, |x| -x)),
            Op::Binary {
                kind: BinaryOp::Sub,
            } => (all(-1.0), other()?),
            Op::Binary {
                kind: BinaryOp::Mul,
            } => (other()?, all(0.0)),
            Op::Binary {
                kind: BinaryOp::Div,
            } => (mapped(other()?, f64::recip), all(0.0)),
            Op::BatchNorm { epsilon, layout } => {
                require(layer.axis == channel_axis(layout, layer.rank))?;
                let [gain, bias, mean, variance] =
                    [1, 2, 3, 4].map(|index| layer.vector(rw, rw.input(node, index)?));
                let deviations = variance?
                    .into_iter()
                    .map(|variance| (variance + f64::from(epsilon)).sqrt());
                let scale: Vec<_> = gain?
                    .into_iter()
                    .zip(deviations)
                    .map(|(gain, deviation)| gain / deviation)
                    .collect();
                let shift = bias?
                    .into_iter()
                    .zip(mean?)
                    .zip(&scale)
                    .map(|((bias, mean), scale)| bias - mean * scale);
                let shift = shift.collect();
                (scale, shift)
            }
            _ => return None,
        };
        Some(Affine { scale, shift })
    }
}

/// A linear node in `f32` with constant weights, and the `add` of its bias if it has no operand for one.
struct Layer {
    node: NodeId,
    weights: ValueId,
    bias: Option<ValueId>,
    /// The rank of the result, and the axis and number of its channels.
    rank: usize,
    axis: usize,
    channels: usize,
    /// The weights are `groups` blocks, each of which goes round its own channels in runs of `run` elements.
    groups: usize,
    run: usize,
}

impl Layer {
    fn giving(rw: &Rewriter<'_>, value: ValueId) -> Option<Layer> {
        let last = rw
            .private_producer(value)
            .filter(|_| rw.ty(value).dtype() == Some(DType::F32))?;
        let biased_product = rw
            .either_way(last, BinaryOp::Add)
            .find_map(|(product, bias)| {
                Some((
                    rw.private_producer(product).filter(|&node| {
                        *rw.op(node) == Op::MatMul && rw.fits_within(bias, product)
                    })?,
                    Some(bias),
                ))
            });
        let (node, bias) = biased_product.unwrap_or((last, rw.input(last, 2)));
        let weights = rw.input(node, 1)?;
        let rank = rw.rank(value)?;
        let tensor = rw
            .constant(weights)
            .filter(|tensor| !tensor.is_empty() && tensor.dtype() == DType::F32)?;
        let (axis, channels, groups, run) = match (rw.op(node), tensor.shape()) {
            (Op::Conv { window, .. }, &[outputs, ..]) => (
                channel_axis(window.layout, rank),
                outputs,
                1,
                tensor.len() / outputs,
            ),
            (
                &Op::ConvTranspose {
                    ref window, groups, ..
                },
                &[inputs, outputs, ..],
            ) if inputs.checked_rem(groups)? == 0 => (
                channel_axis(window.layout, rank),
                outputs * groups,
                groups,
                tensor.len() / inputs / outputs,
            ),
            (
                Op::Gemm {
                    transpose_b: true, ..
                },
                &[outputs, depth],
            ) => (1, outputs, 1, depth),
            (Op::Gemm { .. } | Op::MatMul, &[_, outputs]) => (rank.checked_sub(1)?, outputs, 1, 1),
            _ => return None,
        };
        Some(Layer {
            node,
            weights,
            bias,
            rank,
            axis,
            channels,
            groups,
            run,
        })
    }

    fn vector(&self, rw: &Rewriter<'_>, value: ValueId) -> Option<Vec<f64>> {
        rw.constant(value)
            .filter(|tensor| tensor.shape() == [self.channels])?
            .to_f64s()
            .ok()
    }

    /// A constant that broadcasts over the result and varies only by channel.
    fn per_channel(&self, rw: &Rewriter<'_>, value: ValueId) -> Option<Vec<f64>> {
        let tensor = rw.constant(value)?;
        let missing = self.rank.checked_sub(tensor.rank())?;
        if tensor.len() == 1 {
            return Some(vec![rw.scalar(value)?; self.channels]);
        }
        require(
            tensor.len() == self.channels
                && tensor.shape().get(self.axis.checked_sub(missing)?) == Some(&self.channels),
        )?;
        tensor.to_f64s().ok()
    }

    fn biases(&self, rw: &Rewriter<'_>) -> Option<Vec<f64>> {
        let Some(bias) = self.bias else {
            return Some(vec![0.0; self.channels]);
        };
        match *rw.op(self.node) {
            Op::Gemm { beta, .. } => Some(
                self.per_channel(rw, bias)?
                    .into_iter()
                    .map(|x| x * f64::from(beta))
                    .collect(),
            ),
            Op::MatMul => self.per_channel(rw, bias),
            _ => self.vector(rw, bias),
        }
    }

    /// Makes `node`, which applies `map` to the layer's result, a copy of the layer with other weights.
    fn absorb(&self, rw: &mut Rewriter<'_>, node: NodeId, map: &Affine) -> Option<()> {
        let x = rw.input(self.node, 0)?;
        let mut op = rw.op(self.node).clone();
        let biases = self.biases(rw)?.into_iter().zip(&map.scale).zip(&map.shift);
        let biases: Vec<f32> = biases
            .map(|((bias, scale), shift)| (bias * scale + shift) as f32)
            .collect();
        require(biases.iter().all(|bias| bias.is_finite()))?;
        let has_bias = biases.iter().any(|&bias| bias != 0.0);
        // A `matmul` has no operand for a bias, so an `add` after it is where the bias stays.
        require(op != Op::MatMul || self.bias.is_some() || !has_bias)?;

        let is_scaled = map.scale.iter().any(|&scale| scale != 1.0);
        let weights = if is_scaled {
            self.add_scaled_weights(rw, node, &map.scale)?
        } else {
            self.weights
        };
        if !has_bias {
            return rw.rewrite(node, op, &[x, weights]);
        }
        let bias = rw.add_constant(Tensor::vector(biases));
        match &mut op {
            Op::MatMul => {
                let product = rw.insert(node, op, &[x, weights]);
                return rw.rewrite(node, Op::binary(BinaryOp::Add), &[product, bias]);
            }
            Op::Gemm { beta, .. } => *beta = 1.0,
            _ => {}
        }
        rw.rewrite(node, op, &[x, weights, bias])
    }

    fn add_scaled_weights(
        &self,
        rw: &mut Rewriter<'_>,
        node: NodeId,
        scales: &[f64],
    ) -> Option<ValueId> {
        // A delegate scales a product as it stores it, which is cheaper than a copy of the weights.
        let is_free_at_run_time =
            *rw.op(self.node) == Op::MatMul && !matches!(rw.op(node), Op::BatchNorm { .. });
        let is_large = rw.constant(self.weights)?.bytes().len() > WEIGHT_BYTES;
        require(!(rw.purpose == Purpose::Run && is_free_at_run_time && is_large))?;
        add_scaled(rw, self.weights, scales, self.groups, self.run)
    }
}
