//! Panels that take fewer than 32 bits a weight, and are widened exactly as they are read. A product of few rows is
//! bound by memory, so it is faster by as much as they are smaller.

use super::{Block, Code, Left, Passes, Stream};
use crate::simd::{Vector, inlined};

/// The most rows that are multiplied straight from a compact panel. For more, widening it first costs less.
/// A row's sums are the same to the bit however many of those there are, so decoders' steps can share a batch.
pub const FEW_ROWS: usize = 8;
/// So many of those rows take one vector of a panel at a time.
const ROWS_AT_ONCE: usize = 4;

/// How a panel stores its rows, in 32-bit words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Floats,
    /// Floats whose lower halves are all zero. A word holds the upper halves of two rows.
    UpperHalves,
    Codes(Blocks),
}

/// A panel holds, block after block: the scales, perhaps the zero points, and then words full of the rows' codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocks {
    pub code: Code,
    pub rows: usize,
    /// That of all blocks, which then have none of their own.
    pub zero_point: Option<f32>,
}

impl Blocks {
    /// The scales and the zero points of the block that a stream has come to.
    ///
    /// # Safety
    /// The stream must be at the start of such a block, and have so many vectors.
    #[inline(always)]
    pub unsafe fn head<V: Vector, const VECTORS: usize>(
        self,
        stream: &mut Stream,
    ) -> [[V; VECTORS]; 2] {
        // SAFETY: the caller vouches for the stream.
        unsafe {
            let scales = stream.next();
            match self.zero_point {
                Some(zero_point) => [scales, [V::splat(zero_point); VECTORS]],
                None => [scales, stream.next()],
            }
        }
    }
}

impl Format {
    /// The rows that can only be read together.
    pub fn unit(self) -> usize {
        match self {
            Format::Floats => 1,
            Format::UpperHalves => 2,
            Format::Codes(blocks) => blocks.rows,
        }
    }

    /// The words that hold one column of this many rows, a multiple of the unit.
    #[inline]
    pub fn words(self, rows: usize) -> usize {
        match self {
            Format::Floats => rows,
            Format::UpperHalves => rows / 2,
            Format::Codes(blocks) => {
                let head = 1 + usize::from(blocks.zero_point.is_none());
                rows / blocks.rows * head + rows / blocks.code.per_word()
            }
        }
    }

    /// Calls `visit` with each even row's index, a vector's index, and that vector of the row and of the next. Coded
    /// rows are not scaled yet: `scale` gets their scales before each block.
    ///
    /// # Safety
    /// The stream's panel must be in this format, which is not `Floats`, and have `depth` rows of `VECTORS` vectors. `depth` is
    /// a multiple of the unit.
    #[inline(always)]
    unsafe fn decode<V: Vector, const VECTORS: usize, S>(
        self,
        mut stream: Stream,
        depth: usize,
        state: &mut S,
        scale: impl Fn(&mut S, [V; VECTORS]),
        visit: impl Fn(&mut S, usize, usize, [V; 2]),
    ) {
        let Format::Codes(blocks) = self else {
            for row in (0..depth).step_by(2) {
                // SAFETY: the caller gives a panel of `depth` rows in this format.
                let words = unsafe { stream.next::<V, VECTORS>() };
                for (vector, word) in words.into_iter().enumerate() {
                    visit(
                        state,
                        row,
                        vector,
                        [
                            word.map_bits(|bits| bits << 16),
                            word.map_bits(|bits| bits & 0xffff_0000),
                        ],
                    );
                }
            }
            return;
        };
        // Written out, so that the shifts are constants and the sums stay in registers.
        macro_rules! blocks {
            ($($even:literal)*, $weight:expr) => {
                for first in (0..depth).step_by(blocks.rows) {
                    // SAFETY: the caller gives a panel of `depth` rows in this format.
                    let [scales, zero_points] = unsafe { blocks.head::<V, VECTORS>(&mut stream) };
                    scale(state, scales);
                    for row in (first..first + blocks.rows).step_by(2 * [$($even),*].len()) {
                        // SAFETY: as above.
                        let words = unsafe { stream.next::<V, VECTORS>() };
                        $(for vector in 0..VECTORS {
                            let weight = inlined!(|index| $weight(words[vector], index, zero_points[vector]));
                            visit(state, row + $even, vector, [weight($even), weight($even + 1)]);
                        })*
                    }
                }
            };
        }
        match blocks.code {
            Code::Bits2 => {
                blocks!(0 2 4 6 8 10 12 14, inlined!(|word: V, at, zero| word.field(2, at) - zero))
            }
            Code::Bits4 => blocks!(0 2 4 6, inlined!(|word: V, at, zero| word.field(4, at) - zero)),
            Code::Bits8 => blocks!(0 2, inlined!(|word: V, at, zero| word.field(8, at) - zero)),
            Code::Levels(levels) => {
                blocks!(0 2 4 6, inlined!(|word: V, at, _| word.level(at, &levels)))
            }
        }
    }

    /// Multiplies a block whose panel is in this format. With `is_direct`, it is read once for each few rows. Otherwise
    /// it is widened into `spare` first.
    ///
    /// # Safety
    /// As for [`Block::multiply`].
    pub unsafe fn multiply<V: Vector>(
        self,
        block: &Block,
        is_direct: bool,
        spare: &mut [f32],
        mut finished: impl FnMut(std::ops::Range<usize>),
    ) {
        macro_rules! by_width {
            ($function:ident($($argument:expr),*) $(, $rows:literal)?) => {
                match block.columns.div_ceil(V::LANES) {
                    1 => self.$function::<V, 1 $(, $rows)?>($($argument),*),
                    3 if const { V::TILE_VECTORS > 2 } => self.$function::<V, 3 $(, $rows)?>($($argument),*),
                    4 if const { V::TILE_VECTORS > 2 } => self.$function::<V, 4 $(, $rows)?>($($argument),*),
                    _ => self.$function::<V, 2 $(, $rows)?>($($argument),*),
                }
            };
        }
        // SAFETY: the caller vouches for the block.
        unsafe {
            match block.left {
                _ if self == Format::Floats => block.multiply::<V>(finished),
                Left::Strided { .. } if is_direct && block.rows == 1 => {
                    by_width!(
                        multiply_rows(block, self.passes::<V>(block, 1).stream(0, 0), [0, 0]),
                        1
                    );
                    finished(0..1);
                }
                Left::Strided { .. } if is_direct => {
                    let vectors = block.columns.div_ceil(V::LANES);
                    let passes =
                        self.passes::<V>(block, block.rows.div_ceil(ROWS_AT_ONCE) * vectors);
                    for pass in 0..passes.count {
                        let corner = [pass / vectors * ROWS_AT_ONCE, pass % vectors * V::LANES];
                        self.multiply_rows::<V, 1, ROWS_AT_ONCE>(
                            block,
                            passes.stream(pass, corner[1]),
                            corner,
                        );
                    }
                    finished(0..block.rows);
                }
                _ => {
                    let floats = spare[..block.depth * block.columns.next_multiple_of(V::LANES)]
                        .as_mut_ptr();
                    by_width!(widen(block, floats));
                    Block {
                        panel: floats,
                        ..*block
                    }
                    .multiply::<V>(finished);
                }
            }
        }
    }

    #[inline(always)]
    fn passes<V: Vector>(self, block: &Block, count: usize) -> Passes {
        Passes {
            panel: block.panel,
            row_len: block.columns.next_multiple_of(V::LANES),
            rows: if count > 1 {
                self.words(block.depth)
            } else {
                0
            },
            count,
        }
    }

    /// # Safety
    /// The block's panel must suit [`Format::decode`], and `floats` must be writable for all its rows.
    unsafe fn widen<V: Vector, const VECTORS: usize>(self, block: &Block, floats: *mut f32) {
        // SAFETY: the caller vouches for the panel, and for room for its rows.
        V::enable(inlined!(move || unsafe {
            self.decode::<V, VECTORS, _>(
                self.passes::<V>(block, 1).stream(0, 0),
                block.depth,
                &mut [V::splat(1.0); VECTORS],
                inlined!(|scales: &mut [V; VECTORS], next| *scales = next),
                inlined!(|scales: &mut [V; VECTORS],
                          row: usize,
                          vector: usize,
                          [even, odd]: [V; 2]| {
                    (even * scales[vector]).store(floats.add((row * VECTORS + vector) * V::LANES));
                    (odd * scales[vector])
                        .store(floats.add(((row + 1) * VECTORS + vector) * V::LANES));
                }),
            );
        }));
    }

    /// Multiplies up to `ROWS` rows by `VECTORS` vectors, from a row and a column of the block on.
    ///
    /// # Safety
    /// As for [`Block::multiply`], with strided rows and a stream from that column that suits [`Format::decode`].
    unsafe fn multiply_rows<V: Vector, const VECTORS: usize, const ROWS: usize>(
        self,
        block: &Block,
        stream: Stream,
        [first_row, first_column]: [usize; 2],
    ) {
        let Left::Strided { start, stride } = block.left else {
            unreachable!("the caller checked the rows")
        };
        let count = ROWS.min(block.rows - first_row);
        // The last row stands in for those that are missing.
        let lefts: [_; ROWS] = std::array::from_fn(|row| {
            start.wrapping_add((first_row + row.min(count - 1)) * stride)
        });
        // SAFETY: the caller vouches for the block and for these rows of it.
        let multiply = inlined!(move |format: Format| unsafe {
            let empty = RowSums {
                closed: [V::zero(); VECTORS],
                open: [[V::zero(); 2]; VECTORS],
                scales: [V::splat(1.0); VECTORS],
            };
            let mut all = [empty; ROWS];
            format.decode::<V, VECTORS, _>(
                stream,
                block.depth,
                &mut all,
                inlined!(|all: &mut [RowSums<V, VECTORS>; ROWS], scales| {
                    for sums in all {
                        sums.start_block(scales);
                    }
                }),
                inlined!(|all: &mut [RowSums<V, VECTORS>; ROWS],
                          at: usize,
                          vector: usize,
                          [even, odd]: [V; 2]| {
                    for (sums, left) in all.iter_mut().zip(&lefts) {
                        let open = sums.open[vector];
                        sums.open[vector] = [
                            V::splat(*left.add(at)).mul_add(even, open[0]),
                            V::splat(*left.add(at + 1)).mul_add(odd, open[1]),
                        ];
                    }
                }),
            );
            // A copy for the loop that stores, which would otherwise keep the running sums in memory.
            let mut totals = [[V::zero(); VECTORS]; ROWS];
            for (total, sums) in totals.iter_mut().zip(&mut all) {
                sums.start_block(sums.scales);
                *total = sums.closed;
            }
            for (index, total) in totals[..count].iter().enumerate() {
                store_row(total, block, [first_row + index, first_column]);
            }
        });
        // Halves get code of their own, in which no scales take registers from the sums.
        match self {
            Format::UpperHalves => V::enable(inlined!(|| multiply(Format::UpperHalves))),
            _ => V::enable(inlined!(|| multiply(self))),
        }
    }
}

/// The sums of one row. Those of the current block are scaled once, when it ends.
#[derive(Clone, Copy)]
struct RowSums<V, const VECTORS: usize> {
    closed: [V; VECTORS],
    open: [[V; 2]; VECTORS],
    scales: [V; VECTORS],
}

impl<V: Vector, const VECTORS: usize> RowSums<V, VECTORS> {
    #[inline(always)]
    fn start_block(&mut self, scales: [V; VECTORS]) {
        for vector in 0..VECTORS {
            let [even, odd] = std::mem::replace(&mut self.open[vector], [V::zero(); 2]);
            self.closed[vector] = (even + odd).mul_add(self.scales[vector], self.closed[vector]);
        }
        self.scales = scales;
    }
}

/// # Safety
/// The block must have this row, and so many vectors from the column on.
#[inline(always)]
unsafe fn store_row<V: Vector>(sums: &[V], block: &Block, [row, first]: [usize; 2]) {
    for (vector, &sum) in sums.iter().enumerate() {
        let column = first + vector * V::LANES;
        let lanes = V::LANES.min(block.columns - column);
        // SAFETY: the caller vouches for the position.
        unsafe {
            let output = block.output.add(row * block.output_stride + column);
            let before = match block.accumulate {
                true => V::load_first(output, lanes),
                false => block.fused.bias(column, lanes),
            };
            block
                .fused
                .finish(sum + before, [row, column], lanes)
                .store_first(output, lanes);
        }
    }
}
