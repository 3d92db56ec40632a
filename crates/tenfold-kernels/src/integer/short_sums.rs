//! Spares x86's byte product most of its widening, which takes the multiplier as long as the product itself does.
//!
//! Products are added up in 16 bits for as long as the weights prove that no input can overflow them. Such a *short
//! sum* starts from the offset that puts its lowest value at `i16::MIN`, and so has the whole range.

use super::tile::WIDTH;
use super::weights::widened;

/// 255 times this is the distance from `i16::MIN` to `i16::MAX`.
const MAX_MAGNITUDE: u16 = 257;

/// How a panel's rows are cut into short sums. None goes past the end of a run.
pub struct ShortSums {
    /// The quad of its run before which each ends.
    pub ends: Vec<usize>,
    /// For each short sum and each column, what its two pairs start from.
    pub offsets: Vec<[i16; 2]>,
    /// All offsets of each column.
    pub totals: [i32; WIDTH],
}

/// The weights that have gone into a short sum, for each pair of each column.
#[derive(Clone, Copy)]
struct Load {
    magnitudes: [u16; 2 * WIDTH],
    /// Those of the negative weights alone.
    negatives: [u16; 2 * WIDTH],
}

impl Load {
    const NONE: Load = Load {
        magnitudes: [0; 2 * WIDTH],
        negatives: [0; 2 * WIDTH],
    };

    fn has_room_for(&self, pairs: &[[i8; 2]]) -> bool {
        let each = self.magnitudes.iter().zip(pairs);
        each.fold(true, |all, (so_far, &pair)| {
            all & (so_far + magnitude(pair) <= MAX_MAGNITUDE)
        })
    }

    fn add(&mut self, pairs: &[[i8; 2]]) {
        let each = self.magnitudes.iter_mut().zip(&mut self.negatives);
        for ((all, negative), &pair) in each.zip(pairs) {
            let [first, second] = widened(pair);
            *all += magnitude(pair);
            *negative += (first.min(0) + second.min(0)).unsigned_abs();
        }
    }
}

fn magnitude(pair: [i8; 2]) -> u16 {
    let [first, second] = widened(pair);
    first.unsigned_abs() + second.unsigned_abs()
}

impl ShortSums {
    /// Makes each as long as it can be, for a panel with rows of `row_len` columns and runs of `quads` rows.
    pub fn new(panel: &[[i8; 4]], row_len: usize, quads: usize) -> ShortSums {
        let mut sums = ShortSums {
            ends: Vec::new(),
            offsets: Vec::new(),
            totals: [0; WIDTH],
        };
        for run in panel.chunks_exact(quads * row_len) {
            let mut load = Load::NONE;
            for (quad, row) in run.chunks_exact(row_len).enumerate() {
                let pairs = row.as_flattened().as_chunks().0;
                // One pair always fits.
                if !load.has_room_for(pairs) {
                    sums.push(quad, &load.negatives[..2 * row_len]);
                    load = Load::NONE;
                }
                load.add(pairs);
            }
            sums.push(quads, &load.negatives[..2 * row_len]);
        }
        sums.ends.shrink_to_fit();
        sums.offsets.shrink_to_fit();
        sums
    }

    fn push(&mut self, end: usize, negatives: &[u16]) {
        let offset = |negative: u16| i16::MIN.wrapping_add_unsigned(negative * u16::from(u8::MAX));
        let first = self.offsets.len();
        let columns = negatives.as_chunks::<2>().0.iter();
        self.offsets
            .extend(columns.map(|&[low, high]| [offset(low), offset(high)]));
        for (total, &[low, high]) in self.totals.iter_mut().zip(&self.offsets[first..]) {
            *total = total.wrapping_add(i32::from(low) + i32::from(high));
        }
        self.ends.push(end);
    }
}
