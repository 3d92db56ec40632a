//! Walks several strided operands of one shape together, a two-dimensional tile at a time.

use smallvec::SmallVec;

use crate::Cpu;
use crate::sizes::{product, reach};

#[derive(Clone, Debug)]
struct Loop {
    size: usize,
    /// One for each operand.
    strides: SmallVec<[usize; 4]>,
}

/// Most walks are made without an allocation, which matters when each run has new sizes.
type Loops = SmallVec<[Loop; 2]>;

#[derive(Clone, Debug)]
pub struct Walk {
    /// At least two. The last are a tile's rows and columns.
    loops: Loops,
}

/// Rows and columns within one step of the outer loops.
pub struct Tile<'a> {
    walk: &'a Walk,
    outer: usize,
    row: usize,
    column: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Walk {
    /// Drops axes of size 1, and merges neighbours that every operand steps through evenly.
    pub fn new(shape: &[usize], strides: &[&[usize]]) -> Walk {
        let mut loops = Loops::new();
        for (axis, &size) in shape.iter().enumerate().filter(|&(_, &size)| size != 1) {
            let mut inner = Loop {
                size,
                strides: strides.iter().map(|strides| strides[axis]).collect(),
            };
            let continues = |outer: &&Loop| {
                outer
                    .strides
                    .iter()
                    .zip(&inner.strides)
                    .all(|(&a, &b)| b.checked_mul(size) == Some(a))
            };
            if let Some(outer) = loops.last().filter(continues) {
                inner.size = product([inner.size, outer.size]);
                loops.pop();
            }
            loops.push(inner);
        }
        Walk::of(loops, strides.len())
    }

    fn of(mut loops: Loops, operands: usize) -> Walk {
        while loops.len() < 2 {
            loops.insert(
                0,
                Loop {
                    size: 1,
                    strides: SmallVec::from_elem(0, operands),
                },
            );
        }
        Walk { loops }
    }

    /// Keeps `kept` of the `all` equal parts of the outermost loop.
    pub fn part(&self, kept: usize, all: usize) -> Walk {
        let mut loops = self.loops.clone();
        let outermost = loops
            .iter_mut()
            .find(|each| each.size > 1)
            .expect("only a kernel with lines has parts");
        assert!(kept <= all && outermost.size.is_multiple_of(all));
        outermost.size = outermost.size / all * kept;
        Walk { loops }
    }

    /// Makes the loop in which `operand` is contiguous that of the rows, if it is not that of the columns.
    pub fn take_rows_from(&mut self, operand: usize) {
        let rows = self.loops.len() - 2;
        if let Some(index) = self.loops[..=rows]
            .iter()
            .rposition(|each| each.strides[operand] == 1)
        {
            self.loops[index..=rows].rotate_left(1);
        }
    }

    /// Takes off the innermost loops that have at most `most` steps together, and gives both parts.
    pub fn split_off_inner(&self, most: usize) -> [Walk; 2] {
        let mut steps = 1usize;
        let fits = |each: &&Loop| {
            steps = steps.saturating_mul(each.size);
            steps <= most
        };
        let outer = self.loops.len() - self.loops.iter().rev().take_while(fits).count();
        let operands = self.loops[0].strides.len();
        [&self.loops[..outer], &self.loops[outer..]].map(|loops| Walk::of(loops.into(), operands))
    }

    /// Where an operand's elements lie, in order.
    pub fn offsets(&self, operand: usize) -> Vec<usize> {
        self.loops.iter().fold(vec![0], |outer, each| {
            let along =
                |start| (0..each.size).map(move |step| start + step * each.strides[operand]);
            outer.into_iter().flat_map(along).collect()
        })
    }

    #[inline]
    fn last_two(&self) -> (&Loop, &Loop) {
        let count = self.loops.len();
        (&self.loops[count - 2], &self.loops[count - 1])
    }

    /// The sizes of the last two loops.
    pub fn plane(&self) -> [usize; 2] {
        let (rows, columns) = self.last_two();
        [rows.size, columns.size]
    }

    /// An operand's strides between rows and between columns.
    #[inline]
    pub fn strides(&self, operand: usize) -> [usize; 2] {
        let (rows, columns) = self.last_two();
        [rows.strides[operand], columns.strides[operand]]
    }

    pub fn len(&self) -> usize {
        self.loops
            .iter()
            .fold(1, |len, each| len.saturating_mul(each.size))
    }

    pub fn reach(&self, operand: usize) -> usize {
        reach(
            self.loops
                .iter()
                .map(|each| (each.size, each.strides[operand])),
        )
    }

    /// Where an operand's plane starts at one step of the outer loops.
    #[inline]
    fn outer_offset(&self, operand: usize, mut outer: usize) -> usize {
        let mut offset = 0;
        for each in self.loops[..self.loops.len() - 2].iter().rev() {
            offset += outer % each.size * each.strides[operand];
            outer /= each.size;
        }
        offset
    }

    /// A tile shape of about `elements`, made of whole rows where they are short.
    pub fn tile_of(&self, elements: usize) -> [usize; 2] {
        [(elements / self.plane()[1].max(1)).max(1), elements]
    }

    /// Covers the shape with tiles of at most `[rows, columns]`, for work of about `cycles` in all.
    pub fn for_each_tile(
        &self,
        cpu: &Cpu,
        [rows, columns]: [usize; 2],
        cycles: usize,
        visit: impl Fn(Tile<'_>) + Sync,
    ) {
        let [all_rows, all_columns] = self.plane();
        // The steps of a loop are often this small, and would spend more on sharing out their work than on doing it.
        if self.loops.len() == 2
            && (1..=rows).contains(&all_rows)
            && (1..=columns).contains(&all_columns)
        {
            return visit(Tile {
                walk: self,
                outer: 0,
                row: 0,
                column: 0,
                rows: all_rows,
                columns: all_columns,
            });
        }
        let down = all_rows.div_ceil(rows);
        let across = all_columns.div_ceil(columns);
        let planes: usize = self.loops[..self.loops.len() - 2]
            .iter()
            .map(|each| each.size)
            .product();
        cpu.ranges(planes * down * across, cycles, &|tiles| {
            for index in tiles {
                let (outer, row, column) = (
                    index / (down * across),
                    index / across % down * rows,
                    index % across * columns,
                );
                let (rows, columns) = (rows.min(all_rows - row), columns.min(all_columns - column));
                visit(Tile {
                    walk: self,
                    outer,
                    row,
                    column,
                    rows,
                    columns,
                });
            }
        });
    }
}

impl Tile<'_> {
    /// Where the tile starts in an operand.
    #[inline]
    pub fn offset(&self, operand: usize) -> usize {
        let [row_stride, column_stride] = self.walk.strides(operand);
        self.walk.outer_offset(operand, self.outer)
            + self.row * row_stride
            + self.column * column_stride
    }
}
