//! Depthwise filters of bytes, packed for each chunk of a period.

use super::{QUAD, place};
use crate::integer::QuantizedMatrix;
use crate::integer::dot::{Dot, dispatch_dot};
use crate::sizes::product;
use crate::{Affine, Buffer, Cpu, Isa};

/// A period's last chunk may compute this share of its outputs again, as a divisor.
const LEAST_USE: usize = 16;

/// The filters of a [`ByteDepthwise`](super::ByteDepthwise).
pub struct ByteFilters {
    /// Each chunk has four vectors for each quad of taps.
    pub(super) buffer: Buffer,
    /// What takes the input's zero point off, for each [place] of each chunk.
    pub(super) starts: Vec<i32>,
    /// Those of the sums, in that order too.
    pub(super) scales: Vec<f32>,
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
        let padded = period.next_multiple_of(chunk_len);
        let mut buffer = Buffer::for_weights(product([padded, quads, QUAD]))?;
        let words: &mut [[i8; QUAD]] = bytemuck::cast_slice_mut(buffer.bytes_mut());
        let (mut starts, mut scales) = (vec![0; padded], vec![0.0; padded]);
        let zero_point = i32::from(input.with_sign(false).zero_point);
        for (output, channel) in (0..padded).zip((0..channels).cycle()) {
            let (first, place) = (
                output - output % chunk_len,
                place(output % chunk_len, cpu.lanes()),
            );
            let filter = &filters[channel * quads..][..quads];
            let sum: i32 = filter
                .as_flattened()
                .iter()
                .map(|&own| i32::from(own))
                .sum();
            starts[first + place] = -zero_point * sum;
            scales[first + place] = matrix.scales[channel] * input.scale;
            let targets = words[first * quads + place..].iter_mut().step_by(chunk_len);
            targets
                .zip(filter)
                .for_each(|(target, &quad)| *target = quad);
        }
        Some(ByteFilters {
            buffer,
            starts,
            scales,
            isa: cpu.isa(),
            input,
            channels,
            taps,
            period,
        })
    }
}
