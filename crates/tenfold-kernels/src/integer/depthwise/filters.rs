//! Depthwise filters of bytes, packed for each chunk of a period.

use super::{QUAD, place};
use crate::integer::QuantizedMatrix;
use crate::integer::dot::{Dot, dispatch_dot};
use crate::sizes::product;
use crate::{Affine, Buffer, Cpu, Isa};

/// A period's last chunk may compute this share of its outputs again, as a divisor.
const LEAST_USE: usize = 16;

/// The filters of a [`ByteDepthwise`](super::ByteDepthwise).
///
/// A chunk has four vectors of what its sums start from, four of their scales, and four for each quad of taps.
pub struct ByteFilters {
    pub(super) buffer: Buffer,
    pub(super) isa: Isa,
    pub(super) input: Affine,
    pub(super) channels: usize,
    pub(super) taps: usize,
    /// The outputs after which the chunks start again with channel 0.
    pub(super) period: usize,
}

impl ByteFilters {
    /// Gives `None` unless the processor has a dot product, the channels are whole quads, and each weight less its zero
    /// point fits a byte. It does so too if the system has no room.
    pub fn new(cpu: &Cpu, matrix: QuantizedMatrix<'_>, input: Affine) -> Option<Self> {
        let (layout, taps) = (matrix.layout, matrix.layout.taps);
        let channels = product([layout.groups, layout.columns]);
        let has_quads = dispatch_dot!(cpu, D => <D as Dot>::INTERLEAVES);
        if !has_quads || channels == 0 || !channels.is_multiple_of(QUAD) {
            return None;
        }
        let value = |byte| crate::integer::value(byte, matrix.is_signed);
        let quads = taps.div_ceil(QUAD);
        let mut filters = vec![[0i8; QUAD]; product([channels, quads])];
        for (channel, filter) in filters.chunks_exact_mut(quads).enumerate() {
            for (tap, weight) in filter.as_flattened_mut()[..taps].iter_mut().enumerate() {
                let byte = matrix.bytes[channel * layout.strides[1] + tap * matrix.tap_stride];
                *weight = i8::try_from(value(byte) - value(matrix.zero_points[channel])).ok()?;
            }
        }

        let chunk_len = QUAD * cpu.lanes();
        let period = (channels..)
            .step_by(channels)
            .find(|len| len.next_multiple_of(chunk_len) - len <= len / LEAST_USE)?;
        let mut buffer =
            Buffer::for_weights(product([period.next_multiple_of(chunk_len), 2 + quads, 4]))?;
        let words: &mut [u32] = bytemuck::cast_slice_mut(buffer.floats_mut());
        let zero_point = i32::from(input.with_sign(false).zero_point);
        for (index, chunk) in words.chunks_exact_mut((2 + quads) * chunk_len).enumerate() {
            for output in 0..chunk_len {
                let channel = (index * chunk_len + output) % channels;
                let filter = &filters[channel * quads..][..quads];
                let sum: i32 = filter
                    .as_flattened()
                    .iter()
                    .map(|&own| i32::from(own))
                    .sum();
                let head = [
                    (-zero_point * sum).cast_unsigned(),
                    (matrix.scales[channel] * input.scale).to_bits(),
                ];
                let own = head
                    .into_iter()
                    .chain(filter.iter().map(|&quad| bytemuck::cast(quad)));
                let targets = chunk[place(output, cpu.lanes())..]
                    .iter_mut()
                    .step_by(chunk_len);
                targets.zip(own).for_each(|(target, word)| *target = word);
            }
        }
        Some(ByteFilters {
            buffer,
            isa: cpu.isa(),
            input,
            channels,
            taps,
            period,
        })
    }
}
