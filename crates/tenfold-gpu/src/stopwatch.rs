//! Times a pass by the device's own clock. The host's would add a round trip, which lasts longer than most kernels.

use std::time::Duration;

use wgpu::{BufferUsages, Features};

use crate::Result;
use crate::device::Device;

/// Two timestamps.
const BYTES: usize = 16;

pub struct Stopwatch {
    stamps: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    /// To be mapped before [`Stopwatch::elapsed`].
    pub reading: wgpu::Buffer,
}

impl Stopwatch {
    /// `None` if the device has no clock.
    pub fn new(device: &Device) -> Option<Stopwatch> {
        let descriptor = wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: 2,
        };
        device
            .raw
            .features()
            .contains(Features::TIMESTAMP_QUERY)
            .then(|| Stopwatch {
                stamps: device.raw.create_query_set(&descriptor),
                resolved: device.buffer(
                    BYTES,
                    BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC,
                    false,
                ),
                reading: device.buffer(
                    BYTES,
                    BufferUsages::MAP_READ | BufferUsages::COPY_DST,
                    false,
                ),
            })
    }

    pub fn around_pass(&self) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.stamps,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        }
    }

    pub fn after_pass(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.resolve_query_set(&self.stamps, 0..2, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.reading, 0, BYTES as u64);
    }

    pub fn elapsed(&self, device: &Device) -> Result<Duration> {
        let ticks = device.read(&self.reading, |bytes| {
            let (stamps, _) = bytes.as_chunks();
            Ok(u64::from_le_bytes(stamps[1]).saturating_sub(u64::from_le_bytes(stamps[0])))
        })?;
        Ok(Duration::from_nanos(
            (ticks as f64 * f64::from(device.queue.get_timestamp_period())) as u64,
        ))
    }
}
