//! Depthwise filters, packed once.

use crate::sizes::product;
use crate::subnormals::flushed;
use crate::{Buffer, Cpu, Isa};

/// The filters of a [`Depthwise`](super::Depthwise): for each vector of channels, and each member of their groups, the taps.
pub struct DepthwiseWeights {
    pub(super) buffer: Buffer,
    pub(super) isa: Isa,
    pub(super) channels: usize,
    /// The channels of a group.
    pub(super) members: usize,
    pub(super) taps: usize,
    /// The pixel that padding reads.
    pub(super) zeros: Buffer,
}

impl DepthwiseWeights {
    /// Packs `factor` times the floats of `source`, which need not be aligned. Gives `None` if the system has no room.
    pub fn new(
        cpu: &Cpu,
        source: &[u8],
        [channels, members, taps]: [usize; 3],
        factor: f32,
    ) -> Option<Self> {
        let lanes = cpu.lanes();
        assert!(lanes.is_multiple_of(members) && channels.is_multiple_of(members));
        let depth = product([members, taps]);
        let mut buffer = Buffer::for_weights(product([channels.div_ceil(lanes), lanes, depth, 4]))?;
        let packed = buffer.floats_mut();
        for (channel, filter) in source.as_chunks().0[..channels * depth]
            .chunks_exact(depth)
            .enumerate()
        {
            let targets = packed[channel / lanes * lanes * depth + channel % lanes..]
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
            members,
            taps,
            zeros: Buffer::zeroed(channels * size_of::<f32>())?,
        })
    }
}
