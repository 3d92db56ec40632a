//! Scaled copies of weights.

use tenfold_ir::{Tensor, ValueId};

use crate::driver::Rewriter;
use crate::queries::require;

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
