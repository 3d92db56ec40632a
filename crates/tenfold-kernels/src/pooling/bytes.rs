//! The largest bytes of each window, which stay bytes.

use super::Pooling;
use crate::Cpu;
use crate::simd::{inlined, vectorized};

impl Pooling {
    /// The fewest channels whose bytes can be [kept](Self::keeps_bytes).
    pub const LEAST_BYTE_CHANNELS: usize = 16;

    /// Fills line `y` of an image's output.
    pub(super) fn line_of_bytes(&self, cpu: &Cpu, image: &[u8], y: usize, target: &mut [u8]) {
        vectorized(
            cpu,
            inlined!(|| match self.channels {
                64.. => self.largest_bytes::<64>(image, y, target),
                _ => self.largest_bytes::<{ Self::LEAST_BYTE_CHANNELS }>(image, y, target),
            }),
        );
    }

    /// Takes `N` channels at a time. The last ones may overlap those before.
    #[inline(always)]
    fn largest_bytes<const N: usize>(&self, image: &[u8], y: usize, target: &mut [u8]) {
        let [_, down, across] = self.axes;
        let (rows, flip) = (
            down.taps_inside(y),
            self.input.map_or(0, |affine| affine.flip()),
        );
        for (x, pixel) in target.chunks_exact_mut(self.channels).enumerate() {
            let columns = across.taps_inside(x);
            for first in (0..self.channels).step_by(N) {
                let first = first.min(self.channels - N);
                let mut largest = [0u8; N];
                for row in rows.clone() {
                    let line = down.position(y, row) * down.step + first;
                    for column in columns.clone() {
                        let bytes = &image[line + across.position(x, column) * across.step..][..N];
                        for (largest, byte) in largest.iter_mut().zip(bytes) {
                            *largest = (byte ^ flip).max(*largest);
                        }
                    }
                }
                for (target, largest) in pixel[first..][..N].iter_mut().zip(largest) {
                    *target = largest ^ flip;
                }
            }
        }
    }
}
