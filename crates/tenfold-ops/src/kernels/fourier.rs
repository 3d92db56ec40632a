//! The discrete Fourier transform, in `f64`, by `rustfft`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rustfft::{FftDirection, FftPlannerScalar};
use tenfold_ir::{DType, RunContext, Tensor};
use tenfold_tensor::{Complex64, f16};

use crate::arguments::{Arguments, resolve_axis};
use crate::error::{Result, fail};
use crate::number::read;
use crate::strides::{Around, Pace, around};

/// A plan's tables hold at most this many complex numbers for each sample. A prime length needs most.
const PLAN_NUMBERS_PER_SAMPLE: usize = 10;
/// One transform cannot be interrupted. Up to this length it takes about a tenth of a second at most.
const MAX_BRIEF_LENGTH: usize = 1 << 18;
/// How often a run looks at its limits while it waits for a longer one.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub(super) fn dft(args: &Arguments<'_>, axis: i64, inverse: bool) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let axis = resolve_axis(axis, x.rank())?;
    let last = x.rank() - 1;
    let len = match args.scalar::<i64>(1)? {
        Some(length) => length as usize,
        None => x.shape()[axis],
    };
    if len == 0 {
        fail!("the signal is empty");
    }
    let transform = Transform {
        x: x.clone(),
        signals: around(&x.shape()[..last], axis),
        parts: x.shape()[last],
        len,
        bins: args.shape()?[axis],
        inverse,
    };
    let y = if len > MAX_BRIEF_LENGTH && args.cx.can_stop() {
        transform.run_detached(args.cx)?
    } else {
        transform.run(args.cx)?
    };
    args.finish(y)
}

#[derive(Clone)]
struct Transform {
    x: Tensor,
    /// How the signals lie in `x`, counted in samples.
    signals: Around,
    /// The numbers in a sample: 1 if it is real, else 2.
    parts: usize,
    /// What each signal is cropped or padded to.
    len: usize,
    /// How much of each spectrum is kept.
    bins: usize,
    inverse: bool,
}

impl Transform {
    /// Runs on a thread of its own, so that the caller can stop at once. That thread then ends
    /// after the signal that it is working on.
    fn run_detached(&self, cx: &RunContext) -> Result<Vec<f64>> {
        let (sender, receiver) = mpsc::channel();
        let transform = self.clone();
        let limits = cx.clone();
        let spawned = thread::Builder::new().spawn(move || sender.send(transform.run(&limits)));
        if spawned.is_err() {
            return self.run(cx);
        }
        loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => cx.check()?,
                Err(RecvTimeoutError::Disconnected) => fail!("the transform was not completed"),
            }
        }
    }

    /// The real and the imaginary part of each bin.
    fn run(&self, cx: &RunContext) -> Result<Vec<f64>> {
        let Around { outer, size, inner } = self.signals;
        let x = read::<f64>(&self.x, cx)?;
        // The planner allocates without asking, so make sure first that there is room.
        drop(cx.vec_with_capacity::<Complex64>(self.len.saturating_mul(PLAN_NUMBERS_PER_SAMPLE))?);
        let (direction, scale) = if self.inverse {
            (FftDirection::Inverse, 1.0 / self.len as f64)
        } else {
            (FftDirection::Forward, 1.0)
        };
        // The scalar algorithms give the same bits on every processor.
        let plan = FftPlannerScalar::new().plan_fft(self.len, direction);
        cx.check()?;
        let mut line = cx.filled_vec(self.len, Complex64::ZERO)?;
        let mut scratch = cx.filled_vec(plan.get_inplace_scratch_len(), Complex64::ZERO)?;
        let mut y = cx.filled_vec(outer * self.bins * inner, [0.0; 2])?;
        let mut pace = Pace::new(cx);
        for signal in 0..outer * inner {
            let block = signal / inner;
            let lane = signal % inner;
            line.fill(Complex64::ZERO);
            for (at, sample) in line.iter_mut().take(size).enumerate() {
                let start = ((block * size + at) * inner + lane) * self.parts;
                sample.re = x[start];
                sample.im = if self.parts == 2 { x[start + 1] } else { 0.0 };
            }
            let is_real = line.iter().all(|sample| sample.im == 0.0);
            plan.process_with_scratch(&mut line, &mut scratch);
            if is_real {
                clear_imaginary_noise(&mut line);
            }
            if !self.inverse {
                fill_exact_zeros(&mut line, least_positive(self.x.dtype()));
            }
            for (bin, value) in line[..self.bins].iter().enumerate() {
                // Adding 0.0 takes the sign off a zero, which would otherwise decide a phase.
                y[(block * self.bins + bin) * inner + lane] =
                    [value.re, value.im].map(|part| part * scale + 0.0);
            }
            pace.tick(self.len)?;
        }
        Ok(y.into_flattened())
    }
}

/// A real signal's first and middle bins are real. Noise there would turn a phase of π into -π.
fn clear_imaginary_noise(spectrum: &mut [Complex64]) {
    let len = spectrum.len();
    let middle = len.is_multiple_of(2).then_some(len / 2);
    for bin in [0].into_iter().chain(middle) {
        if spectrum[bin].is_finite() {
            spectrum[bin].im = 0.0;
        }
    }
}

fn least_positive(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => f16::MIN_POSITIVE_SUBNORMAL.into(),
        DType::F64 => f64::MIN_POSITIVE,
        _ => f32::MIN_POSITIVE.into(),
    }
}

/// Leaves no bin of a signal at exactly 0, unless the signal is silent. `least` is the least positive result.
///
/// Other engines leave rounding noise where terms cancel, and models count on that: a phase is exported as
/// `atan(imaginary / real)`, and a level as a logarithm. What is put there is within this transform's own rounding.
fn fill_exact_zeros(spectrum: &mut [Complex64], least: f64) {
    let larger_part = |bin: &Complex64| bin.re.abs().max(bin.im.abs());
    let peak = spectrum.iter().map(larger_part).fold(0.0, f64::max);
    if peak < least || peak.is_infinite() {
        return;
    }
    for bin in spectrum {
        if bin.re.abs() < least && bin.im.abs() < least {
            bin.re = least.max(peak * f64::EPSILON);
        }
    }
}
