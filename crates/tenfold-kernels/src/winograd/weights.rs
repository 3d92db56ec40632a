//! Filters, transformed and packed once.

use std::ops::Range;
use std::sync::OnceLock;

use super::direct::{FilterSource, PlainFilters};
use super::{WinogradTile, transform};
use crate::cpu::Shared;
use crate::product::{Panels, pack_panel};
use crate::scratch::{limit_scratch, refuse, with_scratch};
use crate::simd::{Vector, dispatch, inlined};
use crate::sizes::product;
use crate::subnormals::flushed_vector;
use crate::{Buffer, Cpu, Isa};

/// The filters of a [`Winograd`](super::Winograd): for each panel of filters, a matrix for each point.
pub struct WinogradWeights {
    buffer: Buffer,
    pub(super) isa: Isa,
    pub(super) tile: WinogradTile,
    pub(super) channels: usize,
    pub(super) filters: usize,
    pub(super) panels: Panels,
    plain: OnceLock<PlainFilters>,
}

/// The channels that are transformed at once.
const CHANNELS: usize = 64;

impl WinogradWeights {
    /// Packs `[filters, channels, 3, 3]` floats, which need not be aligned. Gives `None` if the system has no room.
    pub fn new(
        cpu: &Cpu,
        source: &[u8],
        [filters, channels]: [usize; 2],
        tile: WinogradTile,
    ) -> Option<Self> {
        assert!(product([filters, channels, 9 * 4]) <= source.len());
        let panels = Panels::new(cpu, filters);
        let len = product([tile.points().pow(2), channels, panels.padded_columns()]);
        let (buffer, plain) = (Buffer::for_weights(len.checked_mul(4)?)?, OnceLock::new());
        let mut weights = WinogradWeights {
            buffer,
            isa: cpu.isa(),
            tile,
            channels,
            filters,
            panels,
            plain,
        };
        let target = Shared::new(weights.buffer.floats_mut());
        let pack_panels = |range: Range<usize>| {
            with_scratch(9 * CHANNELS * panels.width, |scratch| {
                for panel in range {
                    // SAFETY: the source's length was checked, and each panel has its own part of the buffer.
                    unsafe {
                        dispatch!(cpu, V => match tile {
                            WinogradTile::Two => weights.pack::<V, 4>(source, panel, scratch, &target),
                            WinogradTile::Four => weights.pack::<V, 6>(source, panel, scratch, &target),
                        });
                    }
                }
            });
        };
        limit_scratch(&|_| true, || cpu.ranges(panels.count(), len, &pack_panels)).ok()?;
        Some(weights)
    }

    /// `None` if the system has no room, which is then [noted](refuse).
    pub(super) fn plain(&self, source: &FilterSource) -> Option<&PlainFilters> {
        self.plain.get().or_else(|| {
            // Not the run's own processor, which may stop halfway.
            let packed = PlainFilters::new(
                &Cpu::new(self.isa, 1)?,
                &source(),
                [self.filters, self.channels],
            );
            if packed.is_none() {
                refuse(self.filters * self.channels * 9 * 4);
            }
            packed.map(|packed| self.plain.get_or_init(|| packed))
        })
    }

    fn offset(&self, panel: usize, point: usize) -> usize {
        (panel * self.panels.width * self.tile.points().pow(2) + point * self.panels.row_len(panel))
            * self.channels
    }

    /// The matrix of one point. That of the next point, or of the next panel's first, follows it.
    pub(super) fn matrix(&self, panel: usize, point: usize) -> *const f32 {
        self.buffer.floats()[self.offset(panel, point)..].as_ptr()
    }

    /// # Safety
    /// `source` must hold all filters, `scratch` the nine taps of [`CHANNELS`] channels of a panel, and `target` must
    /// be the buffer, of which no other task has this panel.
    unsafe fn pack<V: Vector, const POINTS: usize>(
        &self,
        source: &[u8],
        panel: usize,
        scratch: &mut [f32],
        target: &Shared<f32>,
    ) {
        let (own, row_len, taps) = (
            self.panels.columns(panel),
            self.panels.row_len(panel),
            scratch.as_mut_ptr(),
        );
        for first in (0..self.channels).step_by(CHANNELS) {
            let channels = CHANNELS.min(self.channels - first);
            let from = source[(own.start * self.channels + first) * 9 * 4..]
                .as_ptr()
                .cast();
            let to = target.at(self.offset(panel, 0) + first * row_len);
            // SAFETY: the scratch holds the nine taps of these channels, and the panel their points.
            unsafe {
                pack_panel::<V>(
                    from,
                    [1, 9 * self.channels],
                    [9 * channels, own.len()],
                    9,
                    taps,
                );
                V::enable(inlined!(|| {
                    for at in (0..channels * row_len).step_by(V::LANES) {
                        transform::square::<V, 3>(
                            POINTS,
                            inlined!(|line| transform::filter::<V, POINTS>(line)),
                            inlined!(|row, column| V::load(
                                taps.add((row * 3 + column) * channels * row_len + at)
                            )),
                            inlined!(|row, column, value: V| flushed_vector(value).store(
                                to.add((row * POINTS + column) * self.channels * row_len + at)
                            )),
                        );
                    }
                }));
            }
        }
    }
}
