//! The Fourier transform against its definition, and within a run's limits.

use std::f64::consts::TAU;
use std::sync::atomic::{AtomicUsize, Ordering};

use tenfold_ir::{Interruption, Op, RunContext, Tensor};
use tenfold_ops::{EvalError, evaluate};

fn spectrum(signal: &[f64], length: usize, cx: &RunContext) -> Result<Vec<f64>, EvalError> {
    let op = Op::Dft {
        axis: 0,
        inverse: false,
        onesided: false,
    };
    let signal = Tensor::new(&[signal.len(), 1], signal.to_vec()).unwrap();
    let inputs = [signal, Tensor::scalar(length as i64)].map(|x| Some(x.into()));
    let results = evaluate(&op, &inputs, 1, cx)?;
    Ok(results[0].as_tensor().unwrap().to_f64s().unwrap())
}

fn assert_matches_definition(signal: &[f64], length: usize, cx: &RunContext) {
    let found = spectrum(signal, length, cx).unwrap();
    for bin in (0..length).step_by(length.div_ceil(20)) {
        let mut expected = [0.0; 2];
        for (at, sample) in signal.iter().enumerate() {
            let angle = -TAU * (at * bin % length) as f64 / length as f64;
            expected[0] += sample * angle.cos();
            expected[1] += sample * angle.sin();
        }
        let error = f64::hypot(
            found[2 * bin] - expected[0],
            found[2 * bin + 1] - expected[1],
        );
        assert!(error < 1e-11, "bin {bin} of {length} is off by {error}");
    }
}

fn noise(length: usize) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..length).map(|_| rng.f64() - 0.5).collect()
}

#[test]
fn any_length_matches_the_definition() {
    for length in (1..70).chain([400, 1024, 40_009]) {
        assert_matches_definition(&noise(length), length, &RunContext::default());
    }
}

/// The sign of such a zero decides between a phase of π and one of -π.
#[test]
fn what_must_be_zero_is_a_positive_zero() {
    let cx = RunContext::default();
    for length in [6, 20, 74, 400] {
        let found = spectrum(&noise(length), length, &cx).unwrap();
        assert_eq!([found[1], found[length + 1]].map(f64::to_bits), [0, 0]);
        let silence = spectrum(&[0.0], length, &cx).unwrap();
        assert!(silence.iter().all(|part| part.to_bits() == 0));
    }
}

#[test]
fn a_long_transform_keeps_to_the_limits() {
    const LONG: usize = 1 << 19;
    let patient = RunContext::default().with_cancellation_check(|| false);
    assert_matches_definition(&noise(9), LONG, &patient);

    let questions = AtomicUsize::new(0);
    let is_cancelled = move || questions.fetch_add(1, Ordering::Relaxed) > 0;
    let impatient = RunContext::default().with_cancellation_check(is_cancelled);
    let error = spectrum(&[1.0], LONG, &impatient).unwrap_err();
    assert_eq!(error.interruption(), Some(&Interruption::Cancelled));

    let frugal = RunContext::default().with_memory_limit(1 << 20);
    let error = spectrum(&[1.0], LONG, &frugal).unwrap_err();
    assert!(matches!(
        error.interruption(),
        Some(Interruption::MemoryLimit { .. })
    ));
}
