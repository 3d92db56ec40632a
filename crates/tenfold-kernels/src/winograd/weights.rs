//! Filters, transformed and packed once.

use std::ops::Range;
use std::sync::OnceLock;

use super::direct::{FilterSource, PlainFilters};
use super::{Points, WinogradTile, line, transform};
use crate::cpu::Shared;
use crate::product::{Block, Left, Panels, pack_panel};
use crate::scratch::{limit_scratch, refuse, with_scratch};
use crate::simd::{Vector, dispatch, inlined};
use crate::sizes::product;
use crate::subnormals::flushed_vector;
use crate::{Buffer, Cpu, Isa};

/// Transformed filters: for each panel of filters, a matrix for each point.
pub struct WinogradWeights {
    buffer: Buffer,
    pub(super) isa: Isa,
    pub(super) tile: WinogradTile,
    pub(super) channels: usize,
    pub(super) taps: usize,
    pub(super) filters: usize,
    pub(super) panels: Panels,
    /// The pixel that padding reads.
    pub(super) zeros: Vec<f32>,
    plain: OnceLock<PlainFilters>,
}

/// The channels that are transformed at once.
const CHANNELS: usize = 64;

impl WinogradWeights {
    /// Packs `[filters, channels, taps]` floats, which need not be aligned. For a square, the taps are 3x3 of each frame.
    /// Gives `None` if the system has no room.
    pub fn new(
        cpu: &Cpu,
        source: &[u8],
        [filters, channels, taps]: [usize; 3],
        tile: WinogradTile,
    ) -> Option<Self> {
        assert!(taps > 0 && product([filters, channels, taps, 4]) <= source.len());
        assert!(match tile {
            WinogradTile::Line(at_once) => (3..=5).contains(&at_once),
            _ => taps.is_multiple_of(tile.taps()),
        });
        let panels = Panels::new(cpu, filters);
        let passes = taps.div_ceil(tile.taps());
        let len = product([tile.matrices(), channels, passes, panels.padded_columns()]);
        let (buffer, plain) = (Buffer::for_weights(len.checked_mul(4)?)?, OnceLock::new());
        let mut weights = WinogradWeights {
            buffer,
            isa: cpu.isa(),
            tile,
            channels,
            taps,
            filters,
            panels,
            zeros: vec![0.0; if filters > 0 { channels } else { 0 }],
            plain,
        };
        let target = Shared::new(weights.buffer.floats_mut());
        let pack_panels = |range: Range<usize>| {
            with_scratch(product([taps, CHANNELS, panels.width]), |scratch| {
                for panel in range {
                    // SAFETY: the source's length was checked, and each panel has its own part of the buffer.
                    unsafe {
                        dispatch!(cpu, V => weights.pack::<V>(source, panel, scratch, &target))
                    };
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
                [self.filters, self.channels, self.taps],
            );
            if packed.is_none() {
                refuse(self.filters * self.channels * self.taps * 4);
            }
            packed.map(|packed| self.plain.get_or_init(|| packed))
        })
    }

    /// Into how many transforms the taps are cut. For a square, those are the frames.
    pub(super) fn passes(&self) -> usize {
        self.taps.div_ceil(self.tile.taps())
    }

    /// The rows of each point's matrix: the channels of one pass after those of the one before.
    pub(super) fn depth(&self) -> usize {
        self.passes() * self.channels
    }

    /// The filters of at least one panel.
    pub(super) fn filters_of(&self, panels: Range<usize>) -> Range<usize> {
        self.panels.columns(panels.start).start..self.panels.columns(panels.end - 1).end
    }

    pub(super) fn threads_for(&self, cpu: &Cpu, tiles: usize) -> usize {
        let of_a_tile = self.tile.matrices() * self.depth() * self.filters;
        cpu.threads_for(tiles.saturating_mul(of_a_tile) / cpu.lanes())
    }

    /// Where a panel's matrices start. They follow each other.
    fn offset(&self, panel: usize) -> usize {
        panel * self.panels.width * self.tile.matrices() * self.depth()
    }

    /// Multiplies the `rows` that `left` gives for each point by that point's matrix of a panel.
    ///
    /// # Safety
    /// The weights must be packed for `V`, the rows readable for the depth, and `products` must have room for them.
    pub(super) unsafe fn multiply<V: Vector>(
        &self,
        panel: usize,
        left: impl Fn(usize) -> Left,
        rows: usize,
        products: Points,
    ) {
        let sizes = [rows, self.depth(), self.panels.columns(panel).len()];
        let len = self.depth() * self.panels.row_len(panel);
        let matrices = self.buffer.floats()[self.offset(panel)..].chunks_exact(len);
        for (point, matrix) in matrices.take(self.tile.matrices()).enumerate() {
            let target = (products.at(point, 0, 0), products.row_len);
            let block = Block {
                next: (matrix.as_ptr_range().end.cast(), size_of_val(matrix)),
                ..Block::new(left(point), sizes, matrix.as_ptr(), target)
            };
            // SAFETY: the caller vouches for the rows and the products.
            unsafe { block.multiply::<V>(|_| {}) };
        }
    }

    /// # Safety
    /// `source` must hold all filters, `scratch` all taps of [`CHANNELS`] channels of a panel, and `target` must
    /// be the buffer, of which no other task has this panel.
    unsafe fn pack<V: Vector>(
        &self,
        source: &[u8],
        panel: usize,
        scratch: &mut [f32],
        target: &Shared<f32>,
    ) {
        let own = self.panels.columns(panel);
        let row_len = self.panels.row_len(panel);
        let scratch = scratch.as_mut_ptr();
        for first in (0..self.channels).step_by(CHANNELS) {
            let channels = CHANNELS.min(self.channels - first);
            let from = source[(own.start * self.channels + first) * self.taps * 4..].as_ptr();
            let strides = [1, self.taps * self.channels];
            let shape = [self.taps * channels, own.len()];
            // SAFETY: the scratch holds all taps of these channels.
            unsafe { pack_panel::<V>(from.cast(), strides, shape, self.taps, scratch) };
            for index in 0..self.passes() {
                let first_tap = index * self.tile.taps();
                let pass = Pass {
                    taps: scratch.wrapping_add(first_tap * channels * row_len),
                    count: self.tile.taps().min(self.taps - first_tap),
                    tap_len: channels * row_len,
                    points: target
                        .at(self.offset(panel) + (index * self.channels + first) * row_len),
                    matrix_len: self.depth() * row_len,
                };
                // SAFETY: the panel holds the points of these channels.
                unsafe {
                    match self.tile {
                        WinogradTile::Two => pass.transform_square::<V, 4>(),
                        WinogradTile::Four => pass.transform_square::<V, 6>(),
                        WinogradTile::Line(3) => pass.transform_line::<V, 6>(),
                        WinogradTile::Line(4) => pass.transform_line::<V, 7>(),
                        WinogradTile::Line(_) => pass.transform_line::<V, 8>(),
                    }
                }
            }
        }
    }
}

/// The taps of one transform, for some channels of a panel, and where their points go.
#[derive(Clone, Copy)]
struct Pass {
    taps: *const f32,
    /// A line's last pass may have fewer than its transform takes.
    count: usize,
    tap_len: usize,
    points: *mut f32,
    matrix_len: usize,
}

impl Pass {
    /// # Safety
    /// Nine taps must be readable, and `POINTS` squared points writable.
    unsafe fn transform_square<V: Vector, const POINTS: usize>(self) {
        // SAFETY: the caller vouches for both.
        V::enable(inlined!(move || unsafe {
            for at in (0..self.tap_len).step_by(V::LANES) {
                transform::square::<V, 3>(
                    POINTS,
                    inlined!(|line| transform::filter::<V, POINTS>(line)),
                    inlined!(|row, column| self.load(row * 3 + column, at)),
                    inlined!(|row, column, value: V| self.store(row * POINTS + column, at, value)),
                );
            }
        }));
    }

    /// # Safety
    /// Its taps must be readable, and `POINTS` points writable.
    unsafe fn transform_line<V: Vector, const POINTS: usize>(self) {
        // SAFETY: the caller vouches for both.
        V::enable(inlined!(move || unsafe {
            for at in (0..self.tap_len).step_by(V::LANES) {
                let mut taps = [V::zero(); line::transform::MAX_POINTS];
                for (tap, value) in taps.iter_mut().enumerate() {
                    if tap < self.count {
                        *value = self.load(tap, at);
                    }
                }
                let points = line::transform::filter::<V, POINTS>(taps);
                for (point, &value) in points[..POINTS].iter().enumerate() {
                    self.store(point, at, value);
                }
            }
        }));
    }

    /// # Safety
    /// That vector of the tap must be readable.
    #[inline(always)]
    unsafe fn load<V: Vector>(self, tap: usize, at: usize) -> V {
        // SAFETY: the caller vouches for it.
        unsafe { V::load(self.taps.add(tap * self.tap_len + at)) }
    }

    /// # Safety
    /// That vector of the point must be writable.
    #[inline(always)]
    unsafe fn store<V: Vector>(self, point: usize, at: usize, value: V) {
        // SAFETY: the caller vouches for it.
        unsafe { flushed_vector(value).store(self.points.add(point * self.matrix_len + at)) };
    }
}
