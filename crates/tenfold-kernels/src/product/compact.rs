//! Panels that take fewer than 32 bits a weight, and are widened exactly as they are read. A product of few rows is
//! bound by memory, so it is faster by as much as they are smaller.

use super::{Block, Code, Left};
use crate::simd::{Vector, inlined, prefetch};

/// The most rows that are multiplied straight from a compact panel. For more, widening it first costs less.
pub const FEW_ROWS: usize = 3;

/// How far ahead of the reads memory is asked for.
const FETCH_BYTES: usize = 4096;

/// How a panel stores its rows, in 32-bit words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Floats,
    /// Floats whose lower halves are all zero. A word holds the upper halves of two rows.
    UpperHalves,
    /// For each block of this many rows: the scales, the zero points, then words full of the rows' codes.
    Codes(Code, usize),
}

impl Format {
    /// The rows that can only be read together.
    pub fn unit(self) -> usize {
        match self {
            Format::Floats => 1,
            Format::UpperHalves => 2,
            Format::Codes(_, block) => block,
        }
    }

    /// The words that hold one column of this many rows, a multiple of the unit.
    #[inline]
    pub fn words(self, rows: usize) -> usize {
        match self {
            Format::Floats => rows,
            Format::UpperHalves => rows / 2,
            Format::Codes(code, block) => rows / block * 2 + rows / code.per_word(),
        }
    }

    /// Calls `visit` with each even row's index, a vector's index, and that vector of the row and of the next. Coded
    /// rows are not scaled yet: `scale` gets their scales before each block.
    ///
    /// # Safety
    /// The panel must be in this format, which is not `Floats`, and have `depth` rows of `VECTORS` vectors. `depth` is
    /// a multiple of the unit.
    #[inline(always)]
    unsafe fn decode<V: Vector, const VECTORS: usize, S>(
        self,
        (mut panel, depth): (*const f32, usize),
        state: &mut S,
        scale: impl Fn(&mut S, [V; VECTORS]),
        visit: impl Fn(&mut S, usize, usize, [V; 2]),
    ) {
        let mut next = inlined!(|| {
            let mut words = [V::zero(); VECTORS];
            for word in &mut words {
                prefetch(panel.cast::<u8>().wrapping_add(FETCH_BYTES));
                // SAFETY: the caller gives a panel of `depth` rows in this format.
                (*word, panel) = unsafe { (V::load(panel), panel.add(V::LANES)) };
            }
            words
        });
        let Format::Codes(code, block) = self else {
            for row in (0..depth).step_by(2) {
                for (vector, word) in next().into_iter().enumerate() {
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
                for first in (0..depth).step_by(block) {
                    scale(state, next());
                    let zero_points = next();
                    for row in (first..first + block).step_by(2 * [$($even),*].len()) {
                        let words = next();
                        $(for vector in 0..VECTORS {
                            let weight = inlined!(|index| $weight(words[vector], index, zero_points[vector]));
                            visit(state, row + $even, vector, [weight($even), weight($even + 1)]);
                        })*
                    }
                }
            };
        }
        match code {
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

    /// Multiplies a block whose panel is in this format. With `is_direct`, it is read once for each row. Otherwise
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
            ($function:ident($($argument:expr),*)) => {
                match block.columns.div_ceil(V::LANES) {
                    1 => self.$function::<V, 1>($($argument),*),
                    3 if const { V::TILE_VECTORS > 2 } => self.$function::<V, 3>($($argument),*),
                    4 if const { V::TILE_VECTORS > 2 } => self.$function::<V, 4>($($argument),*),
                    _ => self.$function::<V, 2>($($argument),*),
                }
            };
        }
        // SAFETY: the caller vouches for the block.
        unsafe {
            match block.left {
                _ if self == Format::Floats => block.multiply::<V>(finished),
                Left::Strided { start, stride } if is_direct => {
                    (0..block.rows).for_each(|row| {
                        by_width!(multiply_row(block, row, start.add(row * stride)))
                    });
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

    /// # Safety
    /// The block's panel must suit [`Format::decode`], and `floats` must be writable for all its rows.
    unsafe fn widen<V: Vector, const VECTORS: usize>(self, block: &Block, floats: *mut f32) {
        // SAFETY: the caller vouches for the panel, and for room for its rows.
        V::enable(inlined!(move || unsafe {
            self.decode::<V, VECTORS, _>(
                (block.panel, block.depth),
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

    /// # Safety
    /// As for [`Block::multiply`], with a panel that suits [`Format::decode`]. `left` is where this row of the block
    /// starts.
    unsafe fn multiply_row<V: Vector, const VECTORS: usize>(
        self,
        block: &Block,
        row: usize,
        left: *const f32,
    ) {
        // SAFETY: the caller vouches for the block and for this row of it.
        V::enable(inlined!(move || unsafe {
            let mut sums = RowSums {
                closed: [V::zero(); VECTORS],
                open: [[V::zero(); 2]; VECTORS],
                scales: [V::splat(1.0); VECTORS],
            };
            self.decode::<V, VECTORS, _>(
                (block.panel, block.depth),
                &mut sums,
                inlined!(|sums: &mut RowSums<V, VECTORS>, scales| sums.start_block(scales)),
                inlined!(|sums: &mut RowSums<V, VECTORS>,
                          at: usize,
                          vector: usize,
                          [even, odd]: [V; 2]| {
                    let open = sums.open[vector];
                    sums.open[vector] = [
                        V::splat(*left.add(at)).mul_add(even, open[0]),
                        V::splat(*left.add(at + 1)).mul_add(odd, open[1]),
                    ];
                }),
            );
            sums.start_block(sums.scales);
            for (vector, sum) in sums.closed.into_iter().enumerate() {
                let (column, lanes) = (
                    vector * V::LANES,
                    V::LANES.min(block.columns - vector * V::LANES),
                );
                let output = block.output.add(row * block.output_stride + column);
                let before = if block.accumulate {
                    V::load_first(output, lanes)
                } else {
                    block.fused.bias(column, lanes)
                };
                block
                    .fused
                    .finish(sum + before, [row, column], lanes)
                    .store_first(output, lanes);
            }
        }));
    }
}

/// The sums of one row. Those of the current block are scaled once, when it ends.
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
