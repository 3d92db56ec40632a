//! Sound, and its WAV files.

use std::io::BufReader;
use std::ops::RangeInclusive;
use std::path::Path;

use hound::{SampleFormat, WavReader};
use rubato::{
    Resampler, SincFixedIn, SincInterpolationParameters, SincInterpolationType, WindowFunction,
};
use tenfold::tensor::files::open_plain;

use crate::{Error, Result};

/// In samples a second.
const RATES: RangeInclusive<u32> = 4000..=384_000;

/// One channel of sound.
#[derive(Clone, Debug)]
pub struct Audio {
    samples: Vec<f32>,
    rate: u32,
}

impl Audio {
    /// Samples from -1 to 1, and how many make a second.
    pub fn new(samples: Vec<f32>, rate: u32) -> Result<Audio> {
        let cause = if !RATES.contains(&rate) {
            format!("{rate} samples a second are not within {RATES:?}")
        } else if samples.is_empty() {
            "the sound has no samples".into()
        } else if let Some(index) = samples.iter().position(|sample| !sample.is_finite()) {
            format!("sample {index} of the sound is {}", samples[index])
        } else {
            return Ok(Audio { samples, rate });
        };
        Err(Error::Request(cause))
    }

    /// Reads a WAV file of integers or floats. Several channels are averaged.
    pub fn read_wav(path: impl AsRef<Path>) -> Result<Audio> {
        let path = path.as_ref();
        let read = || -> std::result::Result<Audio, Box<dyn std::error::Error>> {
            let reader = WavReader::new(BufReader::new(open_plain(path)?))?;
            let format = reader.spec();
            let full_scale = (f32::from(format.bits_per_sample) - 1.0).exp2();
            let mut interleaved = Vec::new();
            let samples: Box<dyn Iterator<Item = hound::Result<f32>>> = match format.sample_format {
                SampleFormat::Float => Box::new(reader.into_samples()),
                SampleFormat::Int => Box::new(
                    reader
                        .into_samples::<i32>()
                        .map(|own| Ok(own? as f32 / full_scale)),
                ),
            };
            for sample in samples {
                interleaved.push(sample?);
            }
            let frames = interleaved.chunks_exact(format.channels.into());
            let means = frames.map(|frame| frame.iter().sum::<f32>() / frame.len() as f32);
            Ok(Audio::new(means.collect(), format.sample_rate)?)
        };
        read().map_err(|cause| Error::in_file(path, cause))
    }

    /// Its samples at another rate.
    pub(crate) fn resampled(&self, rate: u32) -> Result<Vec<f32>> {
        if rate == self.rate {
            return Ok(self.samples.clone());
        }
        resample(&self.samples, f64::from(rate) / f64::from(self.rate))
            .map_err(|cause| Error::Request(format!("the sound cannot be resampled: {cause}")))
    }
}

fn resample(
    samples: &[f32],
    ratio: f64,
) -> std::result::Result<Vec<f32>, Box<dyn std::error::Error>> {
    const TAPS: usize = 256;
    let filter = SincInterpolationParameters {
        sinc_len: TAPS,
        f_cutoff: 0.95,
        interpolation: SincInterpolationType::Linear,
        oversampling_factor: 128,
        window: WindowFunction::BlackmanHarris2,
    };
    // The silence at the end brings the last samples through the filter.
    let padded = [samples, &[0.0; 2 * TAPS]].concat();
    let mut resampler = SincFixedIn::<f32>::new(ratio, 1.0, filter, padded.len(), 1)?;
    let mut resampled = resampler.process(&[padded], None)?.swap_remove(0);
    resampled.truncate((samples.len() as f64 * ratio).ceil() as usize);
    Ok(resampled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tone_keeps_its_pitch_and_one_that_is_too_high_goes() {
        let tone = |hertz: f32, rate: f32, at: usize| {
            (std::f32::consts::TAU * hertz * at as f32 / rate).sin()
        };
        let both = (0..4410).map(|at| tone(100.0, 44100.0, at) + tone(12000.0, 44100.0, at));
        let resampled = Audio::new(both.collect(), 44100)
            .unwrap()
            .resampled(16000)
            .unwrap();
        assert_eq!(resampled.len(), 1600);
        assert!((100..1500).all(|at| (resampled[at] - tone(100.0, 16000.0, at)).abs() < 0.05));
    }
}
