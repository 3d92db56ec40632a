//! Rearranges the right operand of a product into panels, which the tile kernel reads in one straight stream.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::compact::Format;
use super::paired::Survey;
use crate::copy::{copy_plane, transpose};
use crate::cpu::Shared;
use crate::scratch::{limit_scratch, with_scratch};
use crate::simd::{Vector, dispatch};
use crate::sizes::{product, reach};
use crate::subnormals::flush;
use crate::{Buffer, Cpu, Isa};

/// How the columns of a matrix are divided into panels.
#[derive(Clone, Copy, Debug)]
pub struct Panels {
    columns: usize,
    pub lanes: usize,
    /// The width of every panel but the last.
    pub width: usize,
}

impl Panels {
    /// Makes the panels about equally wide: 96 columns are two of 48, not one of 64 and a slower one of 32.
    pub fn new(cpu: &Cpu, columns: usize) -> Panels {
        dispatch!(cpu, V => Panels::with(V::LANES, V::TILE_VECTORS, columns))
    }

    /// The same for vectors of `lanes`, at most `widest` to a panel.
    pub fn with(lanes: usize, widest: usize, columns: usize) -> Panels {
        assert!(columns <= isize::MAX as usize, "the sizes are too large");
        debug_assert!(lanes.is_power_of_two());
        let vectors = columns.div_ceil(lanes).max(1);
        Panels {
            columns,
            lanes,
            width: vectors.div_ceil(vectors.div_ceil(widest)) * lanes,
        }
    }

    pub fn count(&self) -> usize {
        self.columns.div_ceil(self.width)
    }

    /// The columns of one panel.
    #[inline]
    pub fn columns(&self, panel: usize) -> Range<usize> {
        panel * self.width..self.columns.min((panel + 1) * self.width)
    }

    /// The floats in a row of one panel.
    #[inline]
    pub fn row_len(&self, panel: usize) -> usize {
        self.padded(self.columns(panel).len())
    }

    /// The floats in one row of all panels.
    #[inline]
    pub fn padded_columns(&self) -> usize {
        self.padded(self.columns)
    }

    /// Rounds up to whole vectors. Their lanes are a power of two, which spares a slow division.
    #[inline]
    fn padded(&self, columns: usize) -> usize {
        (columns + self.lanes - 1) & !(self.lanes - 1)
    }
}

/// Where the elements of one or more matrices lie. Strides count floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixLayout {
    /// The number of rows, which the product sums over.
    pub depth: usize,
    /// The number of columns.
    pub columns: usize,
    /// Those between rows and between columns.
    pub strides: [usize; 2],
    /// For a convolution's weights, whose rows go by channel and then by tap: the taps. Otherwise 1.
    pub taps: usize,
    /// The number of matrices. Each one's columns follow those of the one before.
    pub groups: usize,
}

/// The constant operand of a [`Product`](crate::Product).
pub struct PackedMatrix {
    buffer: Buffer,
    pub(crate) isa: Isa,
    pub(crate) layout: MatrixLayout,
    pub(crate) panels: Panels,
    pub(crate) format: Format,
    is_finite: bool,
    /// For products that pair terms, with the parts into which the first of them cut the depth.
    pub(super) survey: OnceLock<([usize; 3], Option<Survey>)>,
}

/// Smaller matrices stay in cache, where halving them gains nothing.
const MIN_HALVED: usize = 16 << 10;

impl PackedMatrix {
    /// Packs floats from `source`, which need not be aligned. Gives `None` if the system has no room.
    pub fn new(cpu: &Cpu, source: &[u8], layout: MatrixLayout) -> Option<PackedMatrix> {
        let MatrixLayout {
            depth,
            columns,
            strides,
            taps,
            groups,
        } = layout;
        assert!(taps > 0 && depth.is_multiple_of(taps));
        let source = &source.as_chunks::<4>().0[..reach([
            (depth, strides[0]),
            (product([groups, columns]), strides[1]),
        ])];
        let has_no_lower_halves = |floats: &[[u8; 4]]| {
            floats
                .iter()
                .fold(0, |bits, &float| bits | u32::from_ne_bytes(float))
                & 0xffff
                == 0
        };
        let is_halved = taps == 1
            && depth.is_multiple_of(2)
            && product([depth, columns]) >= MIN_HALVED
            && source.chunks(1024).all(has_no_lower_halves);

        let is_finite = AtomicBool::new(true);
        let packed = PackedMatrix::by_panel(
            cpu,
            layout,
            if is_halved {
                Format::UpperHalves
            } else {
                Format::Floats
            },
            |own, packed| {
                let pack = |first: usize, rows: usize, target: &mut [f32]| {
                    let from = source[own.start * strides[1] + first * strides[0]..]
                        .as_ptr()
                        .cast();
                    // SAFETY: the source's reach was checked, and the target holds these rows.
                    unsafe {
                        dispatch!(cpu, V => pack_panel::<V>(from, strides, [rows, own.len()], taps, target.as_mut_ptr()))
                    };
                    if !dispatch!(cpu, V => flush::<V>(target)) {
                        is_finite.store(false, Relaxed);
                    }
                };
                if !is_halved {
                    return pack(0, depth, packed);
                }
                let row_len = packed.len() / (depth / 2);
                with_scratch(128 * row_len, |floats| {
                    for (part, words) in packed.chunks_mut(64 * row_len).enumerate() {
                        pack(128 * part, 2 * words.len() / row_len, floats);
                        for (words, pair) in words
                            .chunks_exact_mut(row_len)
                            .zip(floats.chunks_exact(2 * row_len))
                        {
                            for (word, (even, odd)) in
                                words.iter_mut().zip(pair.iter().zip(&pair[row_len..]))
                            {
                                *word = f32::from_bits(even.to_bits() >> 16 | odd.to_bits());
                            }
                        }
                    }
                });
            },
        )?;
        Some(PackedMatrix {
            is_finite: is_finite.into_inner(),
            ..packed
        })
    }

    /// The [entry](super::Left::Gathered) whose taps a tile may skip, given the one that stands for padding.
    ///
    /// Zeros times an infinite weight are not 0, so skipping them would make an answer depend on how tiles are cut.
    pub(crate) fn skippable(&self, padding: *const f32) -> *const f32 {
        if self.is_finite {
            padding
        } else {
            std::ptr::null()
        }
    }

    /// Lets `fill` write each panel, given its columns among those of all groups.
    pub(super) fn by_panel(
        cpu: &Cpu,
        layout: MatrixLayout,
        format: Format,
        fill: impl Fn(Range<usize>, &mut [f32]) + Sync,
    ) -> Option<PackedMatrix> {
        let (panels, words) = (Panels::new(cpu, layout.columns), format.words(layout.depth));
        let len = product([layout.groups, words, panels.padded_columns()]);
        let mut packed = PackedMatrix {
            buffer: Buffer::for_weights(len.checked_mul(4)?)?,
            isa: cpu.isa(),
            layout,
            panels,
            format,
            is_finite: false,
            survey: OnceLock::new(),
        };
        let target = Shared::new(packed.buffer.floats_mut());
        let fill_panels = |range: Range<usize>| {
            for (group, panel) in
                range.map(|index| (index / panels.count(), index % panels.count()))
            {
                let (own, first) = (panels.columns(panel), group * layout.columns);
                // SAFETY: each panel has its own part of the buffer.
                let floats = unsafe {
                    std::slice::from_raw_parts_mut(
                        target.at(packed.offset(group, panel)),
                        words * panels.row_len(panel),
                    )
                };
                fill(first + own.start..first + own.end, floats);
            }
        };
        limit_scratch(&|_| true, || {
            cpu.ranges(product([layout.groups, panels.count()]), len, &fill_panels)
        })
        .ok()?;
        Some(packed)
    }

    fn offset(&self, group: usize, panel: usize) -> usize {
        (group * self.panels.padded_columns() + panel * self.panels.width)
            * self.format.words(self.layout.depth)
    }

    /// Some rows of a panel of floats.
    pub(super) fn block(&self, group: usize, panel: usize, rows: Range<usize>) -> &[f32] {
        let row_len = self.panels.row_len(panel);
        &self.buffer.floats()[self.offset(group, panel)..][rows.start * row_len..rows.end * row_len]
    }

    /// One row of a panel. Past the last panel, the address serves only for prefetching.
    #[inline]
    pub(crate) fn row(&self, group: usize, panel: usize, row: usize) -> *const f32 {
        let offset =
            self.offset(group, panel) + self.format.words(row) * self.panels.row_len(panel);
        self.buffer
            .bytes()
            .as_ptr()
            .cast::<f32>()
            .wrapping_add(offset)
    }
}

/// Writes `depth` rows of `columns`, each filled up to whole vectors with zeros, and ordered by tap first.
///
/// # Safety
/// The source must be readable at its strides, and the target writable for the padded rows.
pub unsafe fn pack_panel<V: Vector>(
    source: *const f32,
    strides: [usize; 2],
    [depth, columns]: [usize; 2],
    taps: usize,
    target: *mut f32,
) {
    let (row_len, channels) = (columns.next_multiple_of(V::LANES), depth / taps);
    let target_row = |row: usize| {
        target.wrapping_add(
            if taps == 1 {
                row
            } else {
                row % taps * channels + row / taps
            } * row_len,
        )
    };
    // SAFETY: every row and column is below the sizes that the caller vouches for.
    unsafe {
        if strides[1] == 1 {
            return V::enable(crate::simd::inlined!(|| {
                for row in 0..depth {
                    let (from, to) = (source.add(row * strides[0]), target_row(row));
                    for column in (0..columns).step_by(V::LANES) {
                        V::load_first(from.add(column), V::LANES.min(columns - column))
                            .store(to.add(column));
                    }
                }
            }));
        }
        if row_len > columns {
            (0..depth).for_each(|row| {
                target_row(row)
                    .add(row_len - V::LANES)
                    .write_bytes(0, V::LANES)
            });
        }
        if strides[0] == 1 {
            return transpose::<V>(source, strides[1], [columns, depth], target_row);
        }
        for row in 0..depth {
            copy_plane::<4>(
                source.add(row * strides[0]).cast(),
                target_row(row).cast(),
                [1, columns],
                [strides, [0, 1]],
            );
        }
    }
}
