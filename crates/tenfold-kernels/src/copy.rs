//! Copies between strided arrays: transposes, slices, broadcasts and parts of a concatenation.

use smallvec::SmallVec;

use crate::Cpu;
use crate::cpu::Shared;
use crate::simd::{MAX_LANES, Vector, dispatch, inlined};
use crate::walk::Walk;

type Axes = SmallVec<[usize; 6]>;

const SOURCE: usize = 0;
const TARGET: usize = 1;

/// The elements that one task copies, if they lie together.
const RUN_OF_A_TILE: usize = 16384;

/// A plane of fewer elements takes longer to find than to copy.
const SMALL_PLANE: usize = 64;
/// The most elements of a pattern.
const PATTERN_LEN: usize = 512;

/// Copies every element of a strided array to another.
#[derive(Clone, Debug)]
pub struct StridedCopy {
    walk: Walk,
    element_size: usize,
    is_transpose: bool,
    /// Its bytes, if they are one short run on both sides.
    short_run: Option<usize>,
    /// If its planes are small: the outer loops, and the sources and targets that each of their steps copies.
    pattern: Option<Box<(Walk, Vec<[usize; 2]>)>>,
}

impl StridedCopy {
    /// Strides count elements, which are 1, 2, 4 or 8 bytes long. No two elements may have the same target.
    pub fn new(
        element_size: usize,
        shape: &[usize],
        source_strides: &[usize],
        target_strides: &[usize],
    ) -> Self {
        assert!(matches!(element_size, 1 | 2 | 4 | 8));
        let mut order: Axes = (0..shape.len()).filter(|&axis| shape[axis] != 1).collect();
        order.sort_by_key(|&axis| std::cmp::Reverse(target_strides[axis]));
        let [shape, source, target] = [shape, source_strides, target_strides]
            .map(|list| order.iter().map(|&axis| list[axis]).collect::<Axes>());
        let inner_reach = |axis: usize| {
            crate::sizes::reach((axis + 1..shape.len()).map(|axis| (shape[axis], target[axis])))
        };
        assert!(
            shape.contains(&0) || (0..shape.len()).all(|axis| target[axis] >= inner_reach(axis)),
            "targets overlap"
        );

        let mut walk = Walk::new(&shape, &[&source, &target]);
        if walk.strides(SOURCE)[1] > 1 {
            walk.take_rows_from(SOURCE);
        }
        let is_transpose = element_size == 4
            && matches!(
                (walk.strides(SOURCE), walk.strides(TARGET)),
                ([1, (2..)], [_, 1])
            )
            && walk.plane().iter().all(|&size| size >= 4);
        let is_one_run = walk.plane()[1] == walk.len()
            && (walk.len() == 1 || [SOURCE, TARGET].map(|side| walk.strides(side)[1]) == [1, 1]);
        let [rows, columns] = walk.plane();
        let has_small_planes = rows.saturating_mul(columns) < SMALL_PLANE
            && columns < 8
            && walk.len() > 4 * PATTERN_LEN;
        let pattern = has_small_planes.then(|| {
            let [outer, inner] = walk.split_off_inner(PATTERN_LEN);
            let pairs = inner.offsets(SOURCE).into_iter().zip(inner.offsets(TARGET));
            Box::new((outer, pairs.map(Into::into).collect()))
        });
        StridedCopy {
            pattern,
            short_run: (is_one_run && walk.len() <= RUN_OF_A_TILE)
                .then(|| walk.len() * element_size),
            walk,
            element_size,
            is_transpose,
        }
    }

    /// Neither slice needs to be aligned.
    pub fn run(&self, cpu: &Cpu, source: &[u8], target: &mut [u8]) {
        if let Some(bytes) = self.short_run {
            return target[..bytes].copy_from_slice(&source[..bytes]);
        }
        let (walk, size) = (&self.walk, self.element_size);
        assert!(
            walk.reach(SOURCE) <= source.len() / size && walk.reach(TARGET) <= target.len() / size
        );
        let target = Shared::new(target);
        if let Some((outer, pattern)) = self.pattern.as_deref() {
            let copy = match size {
                1 => copy_pattern::<1>,
                2 => copy_pattern::<2>,
                4 => copy_pattern::<4>,
                _ => copy_pattern::<8>,
            };
            return outer.for_each_tile(
                cpu,
                outer.tile_of(RUN_OF_A_TILE / pattern.len()),
                walk.len(),
                |tile| {
                    let from = source.as_ptr().wrapping_add(tile.offset(SOURCE) * size);
                    let to = target.at(tile.offset(TARGET) * size);
                    let strides = [outer.strides(SOURCE), outer.strides(TARGET)];
                    // SAFETY: the tile lies within the reaches that were checked, and no other tile has its targets.
                    unsafe { copy(from, to, [tile.rows, tile.columns], strides, pattern) };
                },
            );
        }
        let is_contiguous = walk.strides(SOURCE)[1] <= 1 && walk.strides(TARGET)[1] == 1;
        let shape = if self.is_transpose {
            [64, 128]
        } else {
            walk.tile_of(if is_contiguous { RUN_OF_A_TILE } else { 4096 })
        };
        let cycles = if is_contiguous {
            walk.len() * size / 16
        } else {
            walk.len()
        };
        walk.for_each_tile(cpu, shape, cycles, |tile| {
            let from = source.as_ptr().wrapping_add(tile.offset(SOURCE) * size);
            let to = target.at(tile.offset(TARGET) * size);
            let (plane, strides) = ([tile.rows, tile.columns], [walk.strides(SOURCE), walk.strides(TARGET)]);
            // SAFETY: the tile lies within the reaches that were checked, and no other tile has its targets.
            unsafe {
                match size {
                    _ if self.is_transpose => {
                        let target_row = |row: usize| to.cast::<f32>().add(row * strides[TARGET][0]);
                        dispatch!(cpu, V => transpose::<V>(from.cast(), strides[SOURCE][1], [tile.columns, tile.rows], target_row));
                    }
                    1 => copy_plane::<1>(from.cast(), to.cast(), plane, strides),
                    2 => copy_plane::<2>(from.cast(), to.cast(), plane, strides),
                    4 => copy_plane::<4>(from.cast(), to.cast(), plane, strides),
                    _ => copy_plane::<8>(from.cast(), to.cast(), plane, strides),
                }
            }
        });
    }
}

/// # Safety
/// Both arrays must be valid for `[rows, columns]` at their strides, and must not overlap.
pub(crate) unsafe fn copy_plane<const SIZE: usize>(
    source: *const [u8; SIZE],
    target: *mut [u8; SIZE],
    [rows, columns]: [usize; 2],
    [[source_row, source_column], [target_row, target_column]]: [[usize; 2]; 2],
) {
    // SAFETY: every index is below the sizes that the caller vouches for.
    unsafe {
        if columns < 8 && rows > columns {
            return copy_plane(
                source,
                target,
                [columns, rows],
                [[source_column, source_row], [target_column, target_row]],
            );
        }
        for row in 0..rows {
            let (from, to) = (source.add(row * source_row), target.add(row * target_row));
            match (source_column, target_column) {
                (1, 1) => to.copy_from_nonoverlapping(from, columns),
                (0, 1) => std::slice::from_raw_parts_mut(to, columns).fill(*from),
                _ => (0..columns).for_each(|column| {
                    *to.add(column * target_column) = *from.add(column * source_column)
                }),
            }
        }
    }
}

/// Copies the elements of a pattern for each row and column.
///
/// # Safety
/// As for [`copy_plane`], with each offset of the pattern added.
unsafe fn copy_pattern<const SIZE: usize>(
    source: *const u8,
    target: *mut u8,
    [rows, columns]: [usize; 2],
    strides: [[usize; 2]; 2],
    pattern: &[[usize; 2]],
) {
    for row in 0..rows {
        for column in 0..columns {
            let start = |side: usize| row * strides[side][0] + column * strides[side][1];
            // SAFETY: the caller vouches for these elements.
            unsafe {
                let from = source.cast::<[u8; SIZE]>().add(start(SOURCE));
                let to = target.cast::<[u8; SIZE]>().add(start(TARGET));
                for offsets in pattern {
                    *to.add(offsets[TARGET]) = *from.add(offsets[SOURCE]);
                }
            }
        }
    }
}

/// Writes column `j` of the source to `target_row(j)`.
///
/// # Safety
/// The source must be readable for `[rows, columns]`, and each target row writable for `rows` floats.
pub(crate) unsafe fn transpose<V: Vector>(
    source: *const f32,
    stride: usize,
    [rows, columns]: [usize; 2],
    target_row: impl Fn(usize) -> *mut f32,
) {
    let block = inlined!(|row: usize, column: usize, height: usize, width: usize| {
        let mut lines = [V::zero(); MAX_LANES];
        for (index, line) in lines.iter_mut().enumerate().take(V::LANES) {
            if index < height {
                // SAFETY: the row and its `width` columns are within the source.
                *line =
                    unsafe { V::load_first(source.add((row + index) * stride + column), width) };
            }
        }
        // A perfect shuffle, done once for each bit of the index, swaps row and column.
        for _ in 0..V::LANES.ilog2() {
            let before = lines;
            for pair in 0..V::LANES / 2 {
                [lines[2 * pair], lines[2 * pair + 1]] =
                    before[pair].interleave(before[pair + V::LANES / 2]);
            }
        }
        for (index, line) in lines.iter().enumerate().take(V::LANES) {
            if index < width {
                // SAFETY: the target row holds `rows` floats.
                unsafe { line.store_first(target_row(column + index).add(row), height) };
            }
        }
    });
    V::enable(inlined!(|| {
        for column in (0..columns).step_by(V::LANES) {
            for row in (0..rows).step_by(V::LANES) {
                if row + V::LANES <= rows && column + V::LANES <= columns {
                    block(row, column, V::LANES, V::LANES);
                } else {
                    block(
                        row,
                        column,
                        V::LANES.min(rows - row),
                        V::LANES.min(columns - column),
                    );
                }
            }
        }
    }));
}
