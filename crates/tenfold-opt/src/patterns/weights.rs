//! Scales and shifts of each channel, and scaled copies of weights.

use tenfold_ir::{NodeId, Op, Tensor, ValueId};

use crate::driver::Rewriter;
use crate::queries::require;

/// `scale * x + shift`, for each channel.
pub struct Affine {
    pub scale: Vec<f64>,
    pub shift: Vec<f64>,
}

impl Affine {
    /// What a node does, if it is a batch norm with constants for so many channels.
    pub fn of_batch_norm(rw: &Rewriter<'_>, node: NodeId, channels: usize) -> Option<Affine> {
        let Op::BatchNorm { epsilon, .. } = *rw.op(node) else {
            return None;
        };
        let operand = |index| vector(rw, rw.input(node, index)?, channels);
        let mut scale = operand(1)?;
        let mut shift = operand(2)?;
        let mean = operand(3)?;
        let variance = operand(4)?;
        for channel in 0..channels {
            scale[channel] /= (variance[channel] + f64::from(epsilon)).sqrt();
            shift[channel] -= mean[channel] * scale[channel];
        }
        Some(Affine { scale, shift })
    }
}

/// The numbers of a constant with one for each channel.
pub fn vector(rw: &Rewriter<'_>, value: ValueId, channels: usize) -> Option<Vec<f64>> {
    let tensor = rw.constant(value)?;
    require(tensor.shape() == [channels])?;
    tensor.to_f64s().ok()
}

/// Adds a copy of `f32` weights that are not empty. They are `groups` blocks, each of which goes round its share of the
/// scales in runs of `run` elements. Gives none if a product is not finite, or if the old weights stay for another
/// reader and the budget has no room for both.
pub fn add_scaled(
    rw: &mut Rewriter<'_>,
    weights: ValueId,
    scales: &[f64],
    groups: usize,
    run: usize,
) -> Option<ValueId> {
    let tensor = rw.constant(weights)?;
    let added = if rw.sole_reader(weights).is_some() {
        0
    } else {
        tensor.bytes().len()
    };
    require(added <= rw.growth.left())?;
    let is_usable = |&scale: &f64| scale == 0.0 || (scale as f32).is_normal();
    require(scales.iter().all(is_usable))?;

    let elements = tensor.bytes().as_chunks().0;
    let mut scaled = Vec::with_capacity(elements.len());
    let mut is_finite = true;
    let blocks = elements.chunks(elements.len() / groups);
    for (block, scales) in blocks.zip(scales.chunks(scales.len() / groups)) {
        for (run, &scale) in block.chunks(run).zip(scales.iter().cycle()) {
            let start = scaled.len();
            let scale = scale as f32;
            scaled.extend(run.iter().map(|&bytes| f32::from_le_bytes(bytes) * scale));
            // Without an early exit, this vectorizes.
            is_finite &= scaled[start..]
                .iter()
                .fold(true, |all, weight| all & weight.is_finite());
        }
    }
    require(is_finite)?;
    let scaled = Tensor::new(tensor.shape(), scaled).ok()?;
    rw.growth.book(added, 0)?;
    Some(rw.add_constant(scaled))
}
