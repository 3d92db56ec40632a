//! Finds the blocks of a matrix that are even enough to be paired, each at its first use.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use super::{Place, starts_pair};
use crate::PackedMatrix;
use crate::simd::{MAX_LANES, Vector, inlined};

/// The sizes of weights whose squares, and those of rows scaled to them, are far from overflow and underflow.
const SIZES: RangeInclusive<f32> = 1e-6..=1e6;
/// How far a column's root mean square may lie from the matrix's size, as a factor. Rounding grows by about as much.
const SPREAD: f32 = 3.0;
/// A row of small weights may meet a large input, whose rounding would then swamp the other terms. So some weight of
/// each row must reach this share of the size.
const LEAST_OF_ROW: f32 = 0.25;
/// The same goes for a column that hardly reads most inputs. This is the least ratio of its mean magnitude to its root
/// mean square, which is 0.8 for a normal distribution.
const LEAST_FLATNESS: f32 = 0.5;

/// The blocks that stand for the whole matrix.
const SAMPLES: usize = 3;

type ColumnPairs = Box<[f32]>;

/// What is known about the blocks of one matrix.
pub struct Survey {
    /// The root mean square of a usual column.
    pub size: f32,
    blocks: Box<[OnceLock<Option<ColumnPairs>>]>,
}

impl Survey {
    /// The depth is cut into `parts` of at most `depth`. Gives `None` if too few of the sampled blocks can be paired to pay for scaling the rows.
    pub fn new<V: Vector>(matrix: &PackedMatrix, [parts, depth]: [usize; 2]) -> Option<Survey> {
        let width = matrix.panels.width;
        if width < V::TILE_VECTORS * V::LANES {
            return None;
        }
        let whole_panels = matrix.layout.columns / width;
        let sample = |index| matrix.block(0, index * whole_panels / SAMPLES, 0..depth);
        let blocks = parts * matrix.layout.groups * matrix.panels.count();
        let sampled = Vec::from_iter((0..SAMPLES).map(sample).map(Sums::of::<V>));
        let mut sizes = Vec::from_iter(
            sampled
                .iter()
                .flat_map(|sums| &sums.sizes[..width])
                .copied(),
        );
        sizes.sort_by(f32::total_cmp);
        let size = sizes[sizes.len() / 2];
        let even = sampled.iter().filter(|sums| sums.are_even(size)).count();
        (SIZES.contains(&size) && 2 * even > SAMPLES).then(|| Survey {
            size,
            blocks: (0..blocks).map(|_| OnceLock::new()).collect(),
        })
    }

    /// The sum of the products within each column's pairs, unless this block must be summed plainly.
    pub fn column_pairs<V: Vector>(&self, matrix: &PackedMatrix, place: &Place) -> Option<&[f32]> {
        let survey = || {
            let columns = matrix.panels.columns(place.panel).len();
            if columns < matrix.panels.width || !place.rows.len().is_multiple_of(V::LANES) {
                return None;
            }
            let sums = Sums::of::<V>(matrix.block(place.group, place.panel, place.rows.clone()));
            sums.are_even(self.size)
                .then(|| sums.pairs[..columns].into())
        };
        let index =
            (place.part * matrix.layout.groups + place.group) * matrix.panels.count() + place.panel;
        self.blocks[index].get_or_init(survey).as_deref()
    }
}

/// The width of the widest panel.
const MOST_VECTORS: usize = 4;
const MOST_COLUMNS: usize = MOST_VECTORS * MAX_LANES;

/// Of each column of a block.
struct Sums {
    columns: usize,
    pairs: [f32; MOST_COLUMNS],
    /// The root mean square.
    sizes: [f32; MOST_COLUMNS],
    mean_magnitudes: [f32; MOST_COLUMNS],
    least_magnitudes: [f32; MOST_COLUMNS],
    /// The least of the rows' greatest magnitudes.
    weakest_row: f32,
    /// Without any, the weights are integers or the like, whose plain sums may be exact.
    has_long_numbers: bool,
}

impl Sums {
    /// The block is whole turns of rows of the full width.
    fn of<V: Vector>(block: &[f32]) -> Sums {
        let is_long = |weight: &f32| weight.to_bits() & 0xffff != 0 && weight.fract() != 0.0;
        V::enable(inlined!(|| {
            let columns = V::TILE_VECTORS * V::LANES;
            let [mut pairs, mut squares, mut magnitudes] = [[V::zero(); MOST_VECTORS]; 3];
            let mut least = [V::splat(f32::MAX); MOST_VECTORS];
            let mut weakest_row = V::splat(f32::MAX);
            for turn in block.chunks_exact(V::LANES * columns) {
                let mut greatest = [V::zero(); MAX_LANES];
                for vector in 0..V::TILE_VECTORS {
                    let read = inlined!(|row: usize| V::read(
                        &turn[row * columns + vector * V::LANES..][..V::LANES]
                    ));
                    for (row, greatest) in greatest[..V::LANES].iter_mut().enumerate() {
                        let own = read(row).abs();
                        squares[vector] = own.mul_add(own, squares[vector]);
                        magnitudes[vector] = magnitudes[vector] + own;
                        least[vector] = least[vector].at_most(own);
                        *greatest = greatest.at_least(own);
                        if starts_pair::<V>(row) {
                            pairs[vector] = read(row).mul_add(read(row + 1), pairs[vector]);
                        }
                    }
                }
                // Each round halves the lanes of a row, until each row has one.
                for round in 1..=V::LANES.ilog2() {
                    for merged in 0..V::LANES >> round {
                        let [lower, upper] =
                            greatest[2 * merged].interleave(greatest[2 * merged + 1]);
                        greatest[merged] = lower.at_least(upper);
                    }
                }
                weakest_row = weakest_row.at_most(greatest[0]);
            }

            let by_column = inlined!(|vectors: [V; MOST_VECTORS]| {
                let mut all = [0.0; MOST_COLUMNS];
                for (vector, floats) in vectors.into_iter().zip(all.chunks_mut(V::LANES)) {
                    vector.write(floats);
                }
                all
            });
            let depth = V::splat((block.len() / columns) as f32);
            for vector in 0..MOST_VECTORS {
                squares[vector] = (squares[vector] / depth).sqrt();
                magnitudes[vector] = magnitudes[vector] / depth;
            }
            Sums {
                columns,
                pairs: by_column(pairs),
                sizes: by_column(squares),
                mean_magnitudes: by_column(magnitudes),
                least_magnitudes: by_column(least),
                weakest_row: weakest_row.across(inlined!(|a: V, b| a.at_most(b))).lanes()[0],
                has_long_numbers: block.iter().any(is_long),
            }
        }))
    }

    /// A NaN or an infinity fails too. So does a zero, since an output must not depend on an input that it never reads.
    fn are_even(&self, size: f32) -> bool {
        let is_even = |column: usize| {
            (size / SPREAD..=size * SPREAD).contains(&self.sizes[column])
                && self.mean_magnitudes[column] >= LEAST_FLATNESS * self.sizes[column]
                && self.least_magnitudes[column] > 0.0
        };
        (0..self.columns).all(is_even)
            && self.weakest_row >= LEAST_OF_ROW * size
            && self.has_long_numbers
    }
}
