//! Folds batch norm, and constant scales and shifts of each channel, into the weights of the layer before them.

use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{BinaryOp, DType, NodeId, Op, Tensor, ValueId};

use super::{Builtin, ROUNDING};
use crate::Purpose;
use crate::driver::{Rewriter, WEIGHT_BYTES, apply};
use crate::patterns::weights::{Affine, add_scaled, vector};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Folds batch norm and constant scales and shifts into the weights before them",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let places = match (rw.op(node), rw.binary_kind(node)) {
        (Op::BatchNorm { .. }, _) | (_, Some(BinaryOp::Div)) => 0..1,
        (_, Some(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul)) => 0..2,
        _ => return None,
    };
    places.into_iter().find_map(|place| {
        let layer = Layer::giving(rw, rw.input(node, place)?)?;
        let map = Affine::of(rw, node, place, &layer)?;
        layer.absorb(rw, node, &map)
    })
}

impl Affine {
    /// What a node does to its operand at `place`, which the layer gives.
    fn of(rw: &Rewriter<'_>, node: NodeId, place: usize, layer: &Layer) -> Option<Affine> {
        if let Op::BatchNorm { layout, .. } = *rw.op(node) {
            require(layer.axis == channel_axis(layout, layer.rank))?;
            return Affine::of_batch_norm(rw, node, layer.channels);
        }
        let other = layer.per_channel(rw, rw.input(node, 1 - place)?)?;
        let all = |number| vec![number; layer.channels];
        let mapped = |change: fn(f64) -> f64| other.iter().copied().map(change).collect();
        let (scale, shift) = match rw.binary_kind(node)? {
            BinaryOp::Add => (all(1.0), other),
            BinaryOp::Sub if place == 0 => (all(1.0), mapped(|x| -x)),
            BinaryOp::Sub => (all(-1.0), other),
            BinaryOp::Mul => (other, all(0.0)),
            BinaryOp::Div => (mapped(f64::recip), all(0.0)),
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
        let last = rw.private_producer(value)?;
        require(rw.ty(value).dtype() == Some(DType::F32))?;
        let as_product = |(product, bias)| {
            let node = rw.private_producer(product)?;
            require(*rw.op(node) == Op::MatMul && rw.fits_within(bias, product))?;
            Some((node, Some(bias)))
        };
        let biased_product = rw.either_way(last, BinaryOp::Add).find_map(as_product);
        let (node, bias) = biased_product.unwrap_or((last, rw.input(last, 2)));
        let weights = rw.input(node, 1)?;
        let rank = rw.rank(value)?;
        let tensor = rw.constant(weights)?;
        require(!tensor.is_empty() && tensor.dtype() == DType::F32)?;
        let layer = |axis, channels, run| Layer {
            node,
            weights,
            bias,
            rank,
            axis,
            channels,
            groups: 1,
            run,
        };
        Some(match (rw.op(node), tensor.shape()) {
            (Op::Conv { window, .. }, &[outputs, ..]) => {
                let axis = channel_axis(window.layout, rank);
                layer(axis, outputs, tensor.len() / outputs)
            }
            (Op::ConvTranspose { window, groups, .. }, &[inputs, outputs, ..]) => {
                require(inputs.checked_rem(*groups)? == 0)?;
                let axis = channel_axis(window.layout, rank);
                let taps = tensor.len() / inputs / outputs;
                Layer {
                    groups: *groups,
                    ..layer(axis, outputs * groups, taps)
                }
            }
            (Op::Gemm { transpose_b, .. }, &[outputs, depth]) if *transpose_b => {
                layer(1, outputs, depth)
            }
            (Op::Gemm { .. } | Op::MatMul, &[_, outputs]) => {
                layer(rank.checked_sub(1)?, outputs, 1)
            }
            _ => return None,
        })
    }

    /// A constant that broadcasts over the result and varies only by channel.
    fn per_channel(&self, rw: &Rewriter<'_>, value: ValueId) -> Option<Vec<f64>> {
        let tensor = rw.constant(value)?;
        let missing = self.rank.checked_sub(tensor.rank())?;
        if tensor.len() == 1 {
            return Some(vec![rw.scalar(value)?; self.channels]);
        }
        let along_channels = *tensor.shape().get(self.axis.checked_sub(missing)?)?;
        require(tensor.len() == self.channels && along_channels == self.channels)?;
        tensor.to_f64s().ok()
    }

    fn biases(&self, rw: &Rewriter<'_>) -> Option<Vec<f64>> {
        let Some(bias) = self.bias else {
            return Some(vec![0.0; self.channels]);
        };
        match *rw.op(self.node) {
            Op::Gemm { beta, .. } => {
                let biases = self.per_channel(rw, bias)?;
                Some(biases.iter().map(|bias| bias * f64::from(beta)).collect())
            }
            Op::MatMul => self.per_channel(rw, bias),
            _ => vector(rw, bias, self.channels),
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
