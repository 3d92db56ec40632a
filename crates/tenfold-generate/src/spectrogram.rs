//! The logarithms of a sound's power in bands of pitch, as Whisper's encoder reads them.

use std::f64::consts::TAU;

use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;

/// Samples a second.
pub const RATE: u32 = 16_000;
/// The samples of a frame, and those between two frames.
const FRAME_LEN: usize = 400;
pub const HOP: usize = 160;
const BINS: usize = FRAME_LEN / 2 + 1;

const LEAST_POWER: f64 = 1e-10;
/// What is kept below the loudest band, in powers of ten.
const DYNAMIC_RANGE: f64 = 8.0;

/// Slaney's scale of pitch is linear up to this frequency, where it has this value, and logarithmic above.
const KNEE_HERTZ: f64 = 1000.0;
const KNEE_MELS: f64 = 15.0;
/// Above the knee, so many mels multiply the frequency by this ratio.
const LOG_MELS: f64 = 27.0;
const LOG_RATIO: f64 = 6.4;

/// Gives `[bands, frames]`. Silence follows the samples.
pub fn spectrogram(samples: &[f32], bands: usize, frames: usize) -> Vec<f32> {
    let filters = filters(bands);
    let transform = FftPlanner::new().plan_fft_forward(FRAME_LEN);
    let hann = Vec::from_iter(
        (0..FRAME_LEN).map(|at| 0.5 - 0.5 * (TAU * at as f64 / FRAME_LEN as f64).cos()),
    );
    let last = frames * HOP - 1;
    let mut levels = vec![0.0; bands * frames];
    for frame in 0..frames {
        // Frames are centred, and the sound is mirrored at both ends.
        let windowed = |(at, weight): (usize, &f64)| {
            let position = (frame * HOP + at).abs_diff(FRAME_LEN / 2);
            let sample = samples.get(last.abs_diff(last.abs_diff(position)));
            Complex64::from(f64::from(*sample.unwrap_or(&0.0)) * weight)
        };
        let mut spectrum = Vec::from_iter(hann.iter().enumerate().map(windowed));
        transform.process(&mut spectrum);
        for (band, filter) in filters.iter().enumerate() {
            let power: f64 = filter
                .iter()
                .map(|&(bin, weight)| spectrum[bin].norm_sqr() * weight)
                .sum();
            levels[band * frames + frame] = power.max(LEAST_POWER).log10();
        }
    }
    let floor = levels.iter().copied().fold(f64::MIN, f64::max) - DYNAMIC_RANGE;
    // Speech then lies about between -1 and 1.
    levels
        .into_iter()
        .map(|level| (level.max(floor) / 4.0 + 1.0) as f32)
        .collect()
}

/// For each band, the bins of its triangle with their weights. All triangles have the same area.
fn filters(bands: usize) -> Vec<Vec<(usize, f64)>> {
    let nyquist = f64::from(RATE) / 2.0;
    let highest = KNEE_MELS + LOG_MELS * (nyquist / KNEE_HERTZ).log(LOG_RATIO);
    let corner = |index: usize| match highest * index as f64 / (bands + 1) as f64 {
        mels @ ..KNEE_MELS => KNEE_HERTZ * mels / KNEE_MELS,
        mels => KNEE_HERTZ * LOG_RATIO.powf((mels - KNEE_MELS) / LOG_MELS),
    };
    let filter = |band: usize| {
        let [low, middle, high] = [band, band + 1, band + 2].map(corner);
        let weighted = |bin: usize| {
            let hertz = nyquist * bin as f64 / (BINS - 1) as f64;
            let height = ((hertz - low) / (middle - low)).min((high - hertz) / (high - middle));
            (height > 0.0).then_some((bin, height * 2.0 / (high - low)))
        };
        (0..BINS).filter_map(weighted).collect()
    };
    (0..bands).map(filter).collect()
}
