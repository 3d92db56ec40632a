//! Depthwise filters, packed once.

use crate::sizes::product;
use crate::subnormals::flushed;
use crate::{Buffer, Cpu, Isa};

/// The filters of a [`Depthwise`](super::Depthwise): for each vector of channels, its taps in order.
pub struct DepthwiseWeights {
    pub(super) buffer: Buffer,
    pub(super) isa: Isa,
    pub(super) channels: usize,
    pub(super) taps: usize,
    /// The pixel that padding reads.
    pub(super) zeros: Buffer,
}

impl DepthwiseWeights {
    /// Packs `factor` times the floats of `source`, which need not be aligned. Gives `None` if the system has no room.
    pub fn new(
        cpu: &Cpu,
        source: &[u8],
        [channels, taps]: [usize; 2],
        factor: f32,
    ) -> Option<Self> {
        let lanes = cpu.lanes();
        let mut buffer = Buffer::for_weights(product([channels.div_ceil(lanes), lanes, taps, 4]))?;
        let packed = buffer.floats_mut();
        for (channel, filter) in source.as_chunks().0[..channels * taps]
            .chunks_exact(taps)
            .enumerate()
        {
            let targets = packed[channel / lanes * lanes * taps + channel % lanes..]
                .iter_mut()
                .step_by(lanes);
            targets
                .zip(filter)
                .for_each(|(target, &bytes)| *target = flushed(f32::from_ne_bytes(bytes) * factor));
        }
        Some(DepthwiseWeights {
            buffer,
            isa: cpu.isa(),
            channels,
            taps,
            zeros: Buffer::zeroed(channels * size_of::<f32>())?,
        })
    }
}
