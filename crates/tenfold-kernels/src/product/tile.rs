//! The innermost loops of every matrix product: a few rows times one panel, summed in registers.

use std::ops::Range;

use crate::chain::Fused;
use crate::simd::{Vector, inlined, prefetch, prefetch_soon};

/// The left operand. It is read in place.
#[derive(Clone, Copy)]
pub enum Left {
    /// Rows that lie evenly apart.
    Strided { start: *const f32, stride: usize },
    /// Each row is made of `taps` runs. Run `t` of row `r` starts `offset` after `table[t * stride + r]`.
    Gathered {
        table: *const *const f32,
        stride: usize,
        taps: usize,
        offset: usize,
        /// The entry that stands for padding. A tile skips a tap for which it has no other.
        padding: *const f32,
    },
}

impl Left {
    #[inline(always)]
    pub fn taps(&self) -> usize {
        match *self {
            Left::Strided { .. } => 1,
            Left::Gathered { taps, .. } => taps,
        }
    }

    /// # Safety
    /// The operand must have this row and this tap.
    #[inline(always)]
    pub unsafe fn run(&self, row: usize, tap: usize) -> *const f32 {
        // SAFETY: the caller vouches for the row and the tap.
        unsafe {
            match *self {
                Left::Strided { start, stride } => start.add(row * stride),
                Left::Gathered {
                    table,
                    stride,
                    offset,
                    ..
                } => (*table.add(tap * stride + row)).add(offset),
            }
        }
    }
}

/// Rows of the left operand times one panel of the right.
#[derive(Clone, Copy)]
pub struct Block {
    pub left: Left,
    pub rows: usize,
    /// The length of each run of a row.
    pub depth: usize,
    /// A row for each element of a left row, of `columns` rounded up to whole vectors.
    pub panel: *const f32,
    pub columns: usize,
    pub output: *mut f32,
    pub output_stride: usize,
    /// Whether the output holds a partial sum to add to.
    pub accumulate: bool,
    pub fused: Fused,
    /// The memory that is read next and its size in bytes, to fetch meanwhile.
    pub next: (*const u8, usize),
}

impl Block {
    /// A plain product.
    pub fn new(
        left: Left,
        [rows, depth, columns]: [usize; 3],
        panel: *const f32,
        (output, output_stride): (*mut f32, usize),
    ) -> Block {
        let (fused, next) = (Fused::default(), (panel.cast(), 0));
        Block {
            left,
            rows,
            depth,
            panel,
            columns,
            output,
            output_stride,
            accumulate: false,
            fused,
            next,
        }
    }

    /// Calls `finished` for each few rows once they are stored.
    ///
    /// # Safety
    /// Every pointer must be valid for the stated sizes, and the panel at most `V::TILE_VECTORS` wide.
    pub unsafe fn multiply<V: Vector>(&self, mut finished: impl FnMut(Range<usize>)) {
        // Enough to pay for a call of `finished`, and few enough to be still in the first-level cache then.
        const VECTORS_TO_FINISH: usize = 96;
        let vectors = self.columns.div_ceil(V::LANES);
        // Equal tiles, because a last one of a row or two would wait for its own sums.
        let tiles = match vectors == V::TILE_VECTORS {
            true => self.rows.div_ceil(V::TILE_ROWS).max(1),
            false => self.rows.div_ceil(8).max(1),
        };
        let turns = self.left.taps() * (self.depth / steps_of_a_turn::<V>());
        let fetch_step = self.next.1.div_ceil((tiles * turns).max(1)).min(64);
        let (height, taller) = (self.rows / tiles, self.rows % tiles);
        let (mut tile, mut row) = (0, 0);
        while row < self.rows {
            let (rows, left) = if tile < taller {
                (height + 1, taller - tile)
            } else {
                (height, tiles - tile)
            };
            let count = left.min(VECTORS_TO_FINISH.div_ceil(rows * vectors));
            let fetch = (
                self.next.0.wrapping_add(tile * turns * fetch_step),
                fetch_step,
            );
            // SAFETY: the caller vouches for the block, and these rows are within it.
            unsafe { kernel::<V>(rows, vectors)(self, row..row + count * rows, fetch) };
            finished(row..row + count * rows);
            (tile, row) = (tile + count, row + count * rows);
        }
    }

    /// The same for some of its rows.
    pub fn of_rows(&self, rows: Range<usize>) -> Block {
        let mut own = Block {
            rows: rows.len(),
            output: self.output.wrapping_add(rows.start * self.output_stride),
            ..*self
        };
        match &mut own.left {
            Left::Strided { start, stride } => *start = start.wrapping_add(rows.start * *stride),
            Left::Gathered { table, .. } => *table = table.wrapping_add(rows.start),
        }
        if let Some((start, stride)) = &mut own.fused.residual {
            *start = start.wrapping_add(rows.start * *stride);
        }
        own
    }

    /// The same with its output, its bias and its residual moved on by some columns.
    #[inline(always)]
    pub fn at_column(&self, column: usize) -> Block {
        let mut own = *self;
        own.output = own.output.wrapping_add(column);
        if let Some(bias) = &mut own.fused.bias {
            *bias = bias.wrapping_add(column);
        }
        if let Some((start, _)) = &mut own.fused.residual {
            *start = start.wrapping_add(column);
        }
        own
    }

    /// Asks for the output and the residual of a tile.
    #[inline(always)]
    pub fn prefetch_rows<V: Vector, const ROWS: usize, const VECTORS: usize>(&self, first: usize) {
        let fetch = inlined!(|start: *const f32, stride: usize| {
            for row in 0..ROWS {
                let start = start.wrapping_add((first + row) * stride);
                for vector in 0..VECTORS {
                    prefetch(start.wrapping_add(vector * V::LANES).cast());
                }
            }
        });
        fetch(self.output, self.output_stride);
        if let Some((start, stride)) = self.fused.residual {
            fetch(start, stride);
        }
    }

    /// Adds the partial sums and the residual to a tile's sums, clamps them and stores them.
    ///
    /// # Safety
    /// As for [`Block::multiply`]. The block has `ROWS` rows from `first` on, and `last_lanes` in the last of its `VECTORS`.
    #[inline(always)]
    #[allow(
        clippy::needless_range_loop,
        reason = "the indices are constants once the loops are unrolled"
    )]
    pub unsafe fn store_tile<V: Vector, const ROWS: usize, const VECTORS: usize>(
        &self,
        first: usize,
        mut sums: [[V; VECTORS]; ROWS],
        last_lanes: usize,
    ) {
        // SAFETY: all accesses are to these rows and columns, which the caller vouches for.
        unsafe {
            let load = inlined!(|row: *const f32, vector: usize| {
                let at = row.add(vector * V::LANES);
                if vector + 1 < VECTORS {
                    V::load(at)
                } else {
                    V::load_first(at, last_lanes)
                }
            });
            let output = self.output.add(first * self.output_stride);
            let partial = self
                .accumulate
                .then_some((output.cast_const(), self.output_stride));
            let residual = self
                .fused
                .residual
                .map(|(start, stride)| (start.add(first * stride), stride));

            let mut add = inlined!(|addend: Option<(*const f32, usize)>| {
                if let Some((start, stride)) = addend {
                    for row in 0..ROWS {
                        for vector in 0..VECTORS {
                            sums[row][vector] =
                                sums[row][vector] + load(start.add(row * stride), vector);
                        }
                    }
                }
            });
            add(partial);
            add(residual);
            if let Some([low, high]) = self.fused.clamp {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        sums[row][vector] = sums[row][vector]
                            .at_least(V::splat(low))
                            .at_most(V::splat(high));
                    }
                }
            }
            let stride = self.output_stride;
            let store = inlined!(|last_lanes: usize| {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        let lanes = if vector + 1 < VECTORS {
                            V::LANES
                        } else {
                            last_lanes
                        };
                        sums[row][vector]
                            .store_first(output.add(row * stride + vector * V::LANES), lanes);
                    }
                }
            });
            // Whole vectors get code without branches.
            match last_lanes == V::LANES {
                true => store(V::LANES),
                false => store(last_lanes),
            }
        }
    }
}

/// How far the innermost loop is unrolled. With narrow tiles, its own instructions would keep the multipliers waiting.
const fn steps_of_a_turn<V: Vector>() -> usize {
    if V::TILE_VECTORS == 2 { 4 } else { 1 }
}

type Kernel = unsafe fn(&Block, Range<usize>, (*const u8, usize));

#[inline(always)]
fn kernel<V: Vector>(rows: usize, vectors: usize) -> Kernel {
    macro_rules! by_rows {
        ($vectors:literal: $($rows:literal)*) => { [$(tiles::<V, $rows, $vectors> as Kernel),*][rows - 1] };
    }
    if const { V::TILE_VECTORS == 2 } {
        return if vectors == 1 {
            by_rows!(1: 1 2 3 4 5 6 7 8)
        } else {
            by_rows!(2: 1 2 3 4 5 6)
        };
    }
    match vectors {
        1 => by_rows!(1: 1 2 3 4 5 6 7 8),
        2 => by_rows!(2: 1 2 3 4 5 6 7 8),
        3 => by_rows!(3: 1 2 3 4 5 6 7 8),
        _ => by_rows!(4: 1 2 3 4 5 6),
    }
}

/// # Safety
/// As for [`Block::multiply`]. The block is `VECTORS` wide, and `rows` are whole tiles of its rows.
unsafe fn tiles<V: Vector, const ROWS: usize, const VECTORS: usize>(
    block: &Block,
    rows: Range<usize>,
    (mut fetch, fetch_step): (*const u8, usize),
) {
    V::enable(inlined!(move || {
        for first in rows.clone().step_by(ROWS) {
            // SAFETY: the caller vouches for the block, and gives whole tiles of its rows.
            fetch = unsafe { tile::<V, ROWS, VECTORS>(block, first, (fetch, fetch_step)) };
        }
    }));
}

/// Gives the address up to which it has fetched.
///
/// # Safety
/// As for [`Block::multiply`]. The block is `VECTORS` wide, and has `ROWS` rows from `first` on.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "the indices are constants once the loops are unrolled"
)]
unsafe fn tile<V: Vector, const ROWS: usize, const VECTORS: usize>(
    block: &Block,
    first: usize,
    (fetch, fetch_step): (*const u8, usize),
) -> *const u8 {
    // SAFETY: all accesses are to rows `first..first + ROWS` and the columns of the block, which the caller vouches for.
    unsafe {
        let last_lanes = block.columns - (VECTORS - 1) * V::LANES;
        let mut sums = [[V::zero(); VECTORS]; ROWS];
        for vector in 0..VECTORS {
            let lanes = if vector + 1 < VECTORS {
                V::LANES
            } else {
                last_lanes
            };
            let bias = block.fused.bias(vector * V::LANES, lanes);
            for row in 0..ROWS {
                sums[row][vector] = bias;
            }
        }
        block.prefetch_rows::<V, ROWS, VECTORS>(first);

        let (mut panel, mut fetch) = (block.panel, fetch);
        for tap in 0..block.left.taps() {
            if let Left::Gathered {
                table,
                stride,
                padding,
                ..
            } = block.left
                && (0..ROWS).all(|row| *table.add(tap * stride + first + row) == padding)
            {
                panel = panel.add(block.depth * VECTORS * V::LANES);
                continue;
            }
            let mut runs = [panel; ROWS];
            for row in 0..ROWS {
                runs[row] = block.left.run(first + row, tap);
            }
            let mut step = inlined!(|k: usize| {
                let mut weights = [V::zero(); VECTORS];
                for vector in 0..VECTORS {
                    weights[vector] = V::load(panel.add(vector * V::LANES));
                    if VECTORS > 1 && (vector * V::LANES).is_multiple_of(16) {
                        prefetch_soon(panel.wrapping_add((4 * VECTORS + vector) * V::LANES).cast());
                    }
                }
                for row in 0..ROWS {
                    let factor = V::splat(*runs[row].add(k));
                    for vector in 0..VECTORS {
                        sums[row][vector] = factor.mul_add(weights[vector], sums[row][vector]);
                    }
                }
                panel = panel.add(VECTORS * V::LANES);
            });
            let steps = const { steps_of_a_turn::<V>() };
            for turn in 0..block.depth / steps {
                for k in 0..steps {
                    step(turn * steps + k);
                }
                prefetch(fetch);
                fetch = fetch.wrapping_add(fetch_step);
            }
            for k in block.depth / steps * steps..block.depth {
                step(k);
            }
        }

        block.store_tile::<V, ROWS, VECTORS>(first, sums, last_lanes);
        fetch
    }
}
