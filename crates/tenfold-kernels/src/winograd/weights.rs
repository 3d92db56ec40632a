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
    /// The taps through the frames.
    pub(super) frames: usize,
    pub(super) filters: usize,
    pub(super) panels: Panels,
    plain: OnceLock<PlainFilters>,
}

/// The channels that are transformed at once.
const CHANNELS: usize = 64;

impl WinogradWeights {
    /// Packs `[filters, channels, frames, 3, 3]` floats, which need not be aligned. Gives `None` if the system has no room.
    pub fn new(
        cpu: &Cpu,
        source: &[u8],
        [filters, channels, frames]: [usize; 3],
        tile: WinogradTile,
    ) -> Option<Self> {
        assert!(product([filters, channels, frames, 9 * 4]) <= source.len());
        let panels = Panels::new(cpu, filters);
        let len = product([
            tile.points().pow(2),
            channels,
            frames,
            panels.padded_columns(),
        ]);
        let (buffer, plain) = (Buffer::for_weights(len.checked_mul(4)?)?, OnceLock::new());
        let mut weights = WinogradWeights {
            buffer,
            isa: cpu.isa(),
            tile,
            channels,
            frames,
            filters,
            panels,
            plain,
        };
        let target = Shared::new(weights.buffer.floats_mut());
        let pack_panels = |range: Range<usize>| {
            with_scratch(product([frames, 9 * CHANNELS, panels.width]), |scratch| {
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
                [self.filters, self.channels, self.frames],
            );
            if packed.is_none() {
                refuse(self.filters * self.depth() * 9 * 4);
            }
            packed.map(|packed| self.plain.get_or_init(|| packed))
        })
    }

    /// The rows of each point's matrix: the channels of one frame after those of the one before.
    pub(super) fn depth(&self) -> usize {
        self.frames * self.channels
    }

    fn offset(&self, panel: usize, point: usize) -> usize {
        (panel * self.panels.width * self.tile.points().pow(2) + point * self.panels.row_len(panel))
            * self.depth()
    }

    /// The matrix of one point. That of the next point, or of the next panel's first, follows it.
    pub(super) fn matrix(&self, panel: usize, point: usize) -> *const f32 {
        self.buffer.floats()[self.offset(panel, point)..].as_ptr()
    }

    /// # Safety
    /// `source` must hold all filters, `scratch` all taps of [`CHANNELS`] channels of a panel, and `target` must
    /// be the buffer, of which no other task has this panel.
    unsafe fn pack<V: Vector, const POINTS: usize>(
        &self,
        source: &[u8],
        panel: usize,
        scratch: &mut [f32],
        target: &Shared<f32>,
    ) {
        let (own, row_len) = (self.panels.columns(panel), self.panels.row_len(panel));
        let (taps, matrix_len) = (9 * self.frames, self.depth() * row_len);
        let scratch = scratch.as_mut_ptr();
        for first in (0..self.channels).step_by(CHANNELS) {
            let channels = CHANNELS.min(self.channels - first);
            let from = source[(own.start * self.channels + first) * taps * 4..]
                .as_ptr()
                .cast();
            let tap_len = channels * row_len;
            // SAFETY: the scratch holds all taps of these channels, and the panel their points.
            unsafe {
                pack_panel::<V>(
                    from,
                    [1, taps * self.channels],
                    [taps * channels, own.len()],
                    taps,
                    scratch,
                );
                for frame in 0..self.frames {
                    let from = scratch.add(frame * 9 * tap_len);
                    let to = target
                        .at(self.offset(panel, 0) + (frame * self.channels + first) * row_len);
                    V::enable(inlined!(move || {
                        for at in (0..tap_len).step_by(V::LANES) {
                            transform::square::<V, 3>(
                                POINTS,
                                inlined!(|line| transform::filter::<V, POINTS>(line)),
                                inlined!(|row, column| V::load(
                                    from.add((row * 3 + column) * tap_len + at)
                                )),
                                inlined!(|row, column, value: V| flushed_vector(value)
                                    .store(to.add((row * POINTS + column) * matrix_len + at))),
                            );
                        }
                    }));
                }
            }
        }
    }
}
