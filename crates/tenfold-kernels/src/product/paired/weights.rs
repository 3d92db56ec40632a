//! Finds the blocks of a matrix that are even enough to be paired, each at its first use.

use std::ops::{Range, RangeInclusive};
use std::sync::OnceLock;

use super::{COLUMNS, GROUP, TURN, VECTORS};
use crate::PackedMatrix;
use crate::simd::{Vector, inlined};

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

/// What is known about the blocks of one matrix.
pub struct Survey {
    /// The root mean square of a usual column.
    pub size: f32,
    blocks: Box<[OnceLock<Option<[f32; COLUMNS]>>]>,
}

impl Survey {
    /// The depth is cut into `parts` of at most `depth`. Gives `None` if too few of the sampled blocks can be paired to pay for scaling the rows.
    pub fn new<V: Vector>(matrix: &PackedMatrix, [parts, depth]: [usize; 2]) -> Option<Survey> {
        let whole_panels = matrix.layout.columns / COLUMNS;
        let sample = |index| matrix.block(0, index * whole_panels / SAMPLES, 0..depth);
        let blocks = parts * matrix.layout.groups * matrix.panels.count();
        let sampled = Vec::from_iter((0..SAMPLES).map(sample).map(Sums::of::<V>));
        let mut sizes = Vec::from_iter(sampled.iter().flat_map(|sums| sums.sizes));
        sizes.sort_by(f32::total_cmp);
        let size = sizes[sizes.len() / 2];
        let even = sampled.iter().filter(|sums| sums.are_even(size)).count();
        (SIZES.contains(&size) && 2 * even > SAMPLES).then(|| Survey {
            size,
            blocks: (0..blocks).map(|_| OnceLock::new()).collect(),
        })
    }

    /// The sum of the products within each column's pairs, unless this block must be summed plainly.
    /// The block is a part of the depth, which has these rows, in one of all groups' panels.
    pub fn column_pairs<V: Vector>(
        &self,
        matrix: &PackedMatrix,
        [part, index]: [usize; 2],
        rows: Range<usize>,
    ) -> Option<&[f32; COLUMNS]> {
        let panels = matrix.panels.count();
        let survey = || {
            let (group, panel) = (index / panels, index % panels);
            if matrix.panels.columns(panel).len() < COLUMNS || !rows.len().is_multiple_of(TURN) {
                return None;
            }
            let sums = Sums::of::<V>(matrix.block(group, panel, rows));
            sums.are_even(self.size).then_some(sums.pairs)
        };
        self.blocks[part * matrix.layout.groups * panels + index]
            .get_or_init(survey)
            .as_ref()
    }
}

/// Of each column of a block.
struct Sums {
    pairs: [f32; COLUMNS],
    /// The root mean square.
    sizes: [f32; COLUMNS],
    mean_magnitudes: [f32; COLUMNS],
    least_magnitudes: [f32; COLUMNS],
    /// The least of the rows' greatest magnitudes.
    weakest_row: f32,
    /// Without any, the weights are integers or the like, whose plain sums may be exact.
    has_long_numbers: bool,
}

impl Sums {
    fn of<V: Vector>(block: &[f32]) -> Sums {
        let rows = block.as_chunks::<COLUMNS>().0;
        let is_long = |weight: &f32| weight.to_bits() & 0xffff != 0 && weight.fract() != 0.0;
        V::enable(inlined!(|| {
            let read =
                inlined!(|row: &[f32; COLUMNS], vector: usize| V::read(&row[vector * V::LANES..]));
            let [mut pairs, mut squares, mut magnitudes] = [[V::zero(); VECTORS]; 3];
            let mut least = [V::splat(f32::MAX); VECTORS];
            let mut weakest_row = V::splat(f32::MAX);
            for turn in rows.as_chunks::<TURN>().0 {
                let mut greatest = [V::zero(); TURN];
                for (row, greatest) in turn.iter().zip(&mut greatest) {
                    for vector in 0..VECTORS {
                        let own = read(row, vector).abs();
                        squares[vector] = own.mul_add(own, squares[vector]);
                        magnitudes[vector] = magnitudes[vector] + own;
                        least[vector] = least[vector].at_most(own);
                        *greatest = greatest.at_least(own);
                    }
                }
                // Each merge halves the lanes of a row, until each row has one.
                let merge = inlined!(|a: V, b: V| {
                    let [lower, upper] = a.interleave(b);
                    lower.at_least(upper)
                });
                let [a, b, c, d, e, f, g, h] = greatest;
                let of_rows = merge(
                    merge(merge(a, b), merge(c, d)),
                    merge(merge(e, f), merge(g, h)),
                );
                weakest_row = weakest_row.at_most(of_rows);
            }
            for group in rows.as_chunks::<GROUP>().0 {
                for (vector, sum) in pairs.iter_mut().enumerate() {
                    *sum = read(&group[0], vector).mul_add(read(&group[1], vector), *sum);
                }
            }

            let columns = inlined!(|vectors: [V; VECTORS]| {
                let mut all = [0.0; COLUMNS];
                vectors[0].write(&mut all);
                vectors[1].write(&mut all[V::LANES..]);
                all
            });
            let depth = rows.len() as f32;
            Sums {
                pairs: columns(pairs),
                sizes: columns(squares).map(|sum| (sum / depth).sqrt()),
                mean_magnitudes: columns(magnitudes).map(|sum| sum / depth),
                least_magnitudes: columns(least),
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
        (0..COLUMNS).all(is_even)
            && self.weakest_row >= LEAST_OF_ROW * size
            && self.has_long_numbers
    }
}
