//! Rounds weights so that each makes up for the errors of those before it, on inputs like the samples.
//!
//! With `e` the errors of a row and `H = L Lᵀ` the covariance of its inputs, the noise of its output is `|e L|²`. Element
//! `k` of `e L` has only the errors from `k` on. So, going from the last column to the first, each code can be chosen to
//! bring its own element nearest to 0.

use crate::moments::Moments;
use crate::scheme::BLOCK;

/// This share of the mean variance is added to each, so that the rounding leans on no accident of a few samples.
const DAMPING: f32 = 0.02;
/// So many rows go through the factor together, which is then read once for all.
const ROWS_AT_ONCE: usize = 8;

/// The steps that a matrix is rounded to.
pub struct Grid {
    /// One for each `block` of a row.
    pub scales: Vec<f32>,
    pub block: usize,
    least: f32,
    most: f32,
}

impl Grid {
    /// Bytes, with a scale for each row.
    pub fn of_bytes(matrix: &[f32], depth: usize) -> Grid {
        let peaks = Vec::from_iter(matrix.chunks(depth).map(|row| extreme(row).abs()));
        // A dead channel's scale must still leave room for its bias in 32 bits.
        let floor = (extreme(&peaks) / 1024.0).max(1e-20);
        Grid {
            scales: peaks.iter().map(|peak| peak.max(floor) / 127.0).collect(),
            block: depth,
            least: -127.0,
            most: 127.0,
        }
    }

    /// Nibbles, with the scale that suits each block best. `storable` gives the nearest scale that the format can hold.
    pub fn of_nibbles(matrix: &[f32], storable: impl Fn(f32) -> f32) -> Grid {
        const PEAK_CODES: [f32; 7] = [-7.0, -7.35, -7.7, -8.0, -8.3, -8.65, -9.0];
        let mut grid = Grid {
            scales: Vec::new(),
            block: BLOCK,
            least: -8.0,
            most: 7.0,
        };
        for block in matrix.chunks(BLOCK) {
            let noise = |scale: f32| {
                block
                    .iter()
                    .map(|&own| (own - scale * grid.code(own, scale)).powi(2))
                    .sum::<f32>()
            };
            let peak = extreme(block);
            let tried = PEAK_CODES
                .map(|code| storable(peak / code))
                .map(|scale| (noise(scale), scale));
            let (_, best) =
                tried.into_iter().fold(
                    tried[0],
                    |best, own| if own.0 < best.0 { own } else { best },
                );
            grid.scales.push(best);
        }
        grid
    }

    fn code(&self, number: f32, scale: f32) -> f32 {
        // Adding this rounds to a whole number, in a way that the compiler can vectorize.
        const WHOLE: f32 = 1.5 * (1 << 23) as f32;
        (number / scale).clamp(self.least, self.most) + WHOLE - WHOLE
    }

    /// The code of each weight. With `has_bias`, the mean of the error is left for that to take.
    pub fn round(
        &self,
        matrix: &[f32],
        depth: usize,
        moments: Option<&Moments>,
        has_bias: bool,
    ) -> Vec<i8> {
        let Some(moments) = moments else {
            let blocks = matrix.chunks(self.block).zip(&self.scales);
            return blocks
                .flat_map(|(block, &scale)| {
                    block.iter().map(move |&own| self.code(own, scale) as i8)
                })
                .collect();
        };
        let mut codes = vec![0; matrix.len()];
        let group_rows = matrix.len() / depth / moments.groups;
        let len = moments.run;
        for run in 0..moments.sums.len() / len {
            let (order, factor) = factorized(moments, run, has_bias);
            let (group, start) = (run * len / depth, run * len % depth);
            let rows = Vec::from_iter(group * group_rows..(group + 1) * group_rows);
            for rows in rows.chunks(ROWS_AT_ONCE) {
                let mut carried = vec![0.0f32; rows.len() * len];
                for (place, line) in factor.chunks(len).enumerate().rev() {
                    for (&row, carried) in rows.iter().zip(carried.chunks_mut(len)) {
                        let index = row * depth + start + order[place];
                        let scale = self.scales[index / self.block];
                        let code = self.code(matrix[index] + carried[place] / line[place], scale);
                        codes[index] = code as i8;
                        let error = matrix[index] - code * scale;
                        carried[..place]
                            .iter_mut()
                            .zip(line)
                            .for_each(|(sum, own)| *sum += error * own);
                    }
                }
            }
        }
        codes
    }

    /// What each row's sum loses on the mean input, which its bias can give back.
    pub fn mean_errors(&self, matrix: &[f32], codes: &[i8], moments: &Moments) -> Vec<f32> {
        let depth = moments.sums.len() / moments.groups;
        let rows = matrix.len() / depth;
        let of_row = |row: usize| {
            let sums = &moments.sums[row / (rows / moments.groups) * depth..][..depth];
            let error = |index: usize| {
                matrix[index] - f32::from(codes[index]) * self.scales[index / self.block]
            };
            let total: f64 = (row * depth..)
                .zip(sums)
                .map(|(index, sum)| f64::from(error(index)) * sum)
                .sum();
            (total / moments.count as f64) as f32
        };
        (0..rows).map(of_row).collect()
    }
}

/// The number that is furthest from 0.
fn extreme(numbers: &[f32]) -> f32 {
    numbers.iter().fold(
        0.0,
        |best: f32, &own| if own.abs() > best.abs() { own } else { best },
    )
}

/// A run's columns by rising variance, and Cholesky's factor of their covariance in that order.
fn factorized(moments: &Moments, run: usize, is_centered: bool) -> (Vec<usize>, Vec<f32>) {
    let len = moments.run;
    let products = &moments.products[run * len * len..][..len * len];
    let sums = &moments.sums[run * len..][..len];
    let share = if is_centered {
        1.0 / moments.count as f64
    } else {
        0.0
    };
    let covariance =
        |a: usize, b: usize| (f64::from(products[a * len + b]) - sums[a] * sums[b] * share) as f32;
    let mut order = Vec::from_iter(0..len);
    order.sort_by(|&a, &b| covariance(a, a).total_cmp(&covariance(b, b)));
    // Where the mean is all there is, what is left of a variance is rounding.
    let variance = |own: usize| covariance(own, own).max(1e-3 * products[own * len + own]);
    let damping = (DAMPING * (0..len).map(variance).sum::<f32>() / len as f32).max(1e-20);

    let mut factor = vec![0.0f32; len * len];
    for row in 0..len {
        let (earlier, line) = factor.split_at_mut(row * len);
        for (column, other) in earlier.chunks(len).enumerate() {
            line[column] = (covariance(order[row], order[column])
                - dot(&line[..column], &other[..column]))
                / other[column];
        }
        let left = covariance(order[row], order[row]) - dot(&line[..row], &line[..row]);
        line[row] = (left.max(0.0) + damping).sqrt();
    }
    (order, factor)
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    const LANES: usize = 16;
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}
