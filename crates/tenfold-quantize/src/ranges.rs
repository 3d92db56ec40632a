//! Chooses the range of a value's bytes by the error that it leaves.

/// A float's first bits name its bin, so a bin is a thirty-second of an octave wide, and no range is needed beforehand.
const DROPPED_BITS: u32 = 18;
const BINS: usize = 1 << (32 - DROPPED_BITS);
/// What is clipped counts so many times, since large values matter more than their share and later inputs reach further.
const CLIPPING_WEIGHT: f64 = 4.0;

/// A byte `q`, from -128 to 127, stands for `scale * (q - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub scale: f32,
    pub zero_point: i64,
}

impl Range {
    /// It is widened to hold 0 exactly.
    pub fn between(low: f32, high: f32) -> Range {
        let scale = ((high.max(0.0) - low.min(0.0)) / 255.0).clamp(1e-12, f32::MAX);
        Range {
            scale,
            zero_point: (-low.min(0.0) / scale).round() as i64 - 128,
        }
    }
}

/// How often each size of number has occurred.
pub struct Histogram {
    counts: Vec<u64>,
    low: f32,
    high: f32,
}

impl Default for Histogram {
    fn default() -> Self {
        Histogram {
            counts: vec![0; BINS],
            low: 0.0,
            high: 0.0,
        }
    }
}

impl Histogram {
    pub fn add(&mut self, numbers: &[f32]) {
        for &number in numbers.iter().filter(|own| own.is_finite()) {
            self.counts[(number.to_bits() >> DROPPED_BITS) as usize] += 1;
            self.low = self.low.min(number);
            self.high = self.high.max(number);
        }
    }

    pub fn best_range(&self) -> Range {
        let centre =
            |bin: usize| f32::from_bits((bin as u32) << DROPPED_BITS | 1 << (DROPPED_BITS - 1));
        let filled = self
            .counts
            .iter()
            .enumerate()
            .filter(|(_, count)| **count > 0);
        let bins = Vec::from_iter(
            filled.map(|(bin, &count)| (centre(bin).clamp(self.low, self.high), count as f64)),
        );
        let noise = |low: f32, high: f32| {
            let rounding = (f64::from(high) - f64::from(low)).powi(2) / (255.0 * 255.0 * 12.0);
            let of_bin = |&(number, count): &(f32, f64)| {
                let clipped = f64::from(number - number.clamp(low, high));
                count
                    * (CLIPPING_WEIGHT * clipped * clipped
                        + rounding.min(f64::from(number).powi(2)))
            };
            bins.iter().map(of_bin).sum::<f64>()
        };
        let best = |end: f32, noise: &dyn Fn(f32) -> f64| {
            let tried = (0..48).map(|step| end * 0.95f32.powi(step));
            tried
                .map(|own| (noise(own), own))
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(end, |own| own.1)
        };
        let high = best(self.high, &|high| noise(self.low, high));
        let low = best(self.low, &|low| noise(low, high));
        Range::between(low, high)
    }
}

/// For an input whose rows each get a scale as the model runs: the noise that each zero point would leave.
pub struct RowNoise(Vec<f64>);

/// Those that leave a step on both sides.
const ZERO_POINTS: std::ops::RangeInclusive<i64> = -127..=126;

/// What a row's highest and lowest numbers are multiplied by, to give the least step that reaches each.
pub fn steps_of_peaks(zero_point: i64) -> [f64; 2] {
    [127 - zero_point, -128 - zero_point].map(|codes| (codes as f64).recip())
}

impl Default for RowNoise {
    fn default() -> Self {
        RowNoise(vec![0.0; ZERO_POINTS.count()])
    }
}

impl RowNoise {
    pub fn add(&mut self, numbers: &[f32], row_len: usize) {
        for row in numbers.chunks(row_len) {
            let finite = || row.iter().copied().filter(|own| own.is_finite());
            let high = f64::from(finite().fold(0.0, f32::max));
            let low = f64::from(finite().fold(0.0, f32::min));
            for (noise, zero_point) in self.0.iter_mut().zip(ZERO_POINTS) {
                let [up, down] = steps_of_peaks(zero_point);
                *noise += f64::max(high * up, low * down).powi(2);
            }
        }
    }

    /// Among equals, it is the one nearest to the middle.
    pub fn best_zero_point(&self) -> i64 {
        let tried = self.0.iter().zip(ZERO_POINTS);
        let best = tried.min_by(|a, b| a.0.total_cmp(b.0).then(a.1.abs().cmp(&b.1.abs())));
        best.map_or(0, |(_, zero_point)| zero_point)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_lean_to_one_side_get_most_codes_there() {
        let mut noise = RowNoise::default();
        assert_eq!(noise.best_zero_point(), 0);
        noise.add(&[-1.0, 0.5, 4.0, -0.1, 0.4, 0.0], 3);
        assert_eq!(noise.best_zero_point(), 51 - 128);
    }

    #[test]
    fn a_range_holds_even_numbers_whole_and_clips_a_lone_outlier() {
        let mut histogram = Histogram::default();
        histogram.add(&Vec::from_iter(
            (-1_000_000..3_000_000).map(|own| own as f32 * 1e-6),
        ));
        let even = histogram.best_range();
        assert!(
            (even.scale - 4.0 / 255.0).abs() < 1e-6 && even.zero_point == -64,
            "{even:?}"
        );
        histogram.add(&[30.0, f32::INFINITY]);
        assert!(histogram.best_range().scale < 28.0 / 255.0);
    }
}
