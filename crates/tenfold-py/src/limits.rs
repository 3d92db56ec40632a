//! Runs without the GIL, within the caller's limits, and so that Ctrl-C still works.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tenfold::{Cancellation, RunContext};

/// Looking for signals takes the GIL, for which a busy thread can make a run wait 5 ms.
const SIGNAL_PERIOD: Duration = Duration::from_millis(200);

/// Stops the runs that were given it.
#[pyclass(frozen, module = "tenfold._native")]
#[derive(Default)]
pub struct Switch(Cancellation);

#[pymethods]
impl Switch {
    #[new]
    fn new() -> Self {
        Switch::default()
    }

    fn cancel(&self) {
        self.0.cancel();
    }
}

/// A switch, the most seconds and the most bytes.
pub type Limits<'py> = (Bound<'py, Switch>, Option<f64>, Option<usize>);

struct Signals {
    start: Instant,
    looks: AtomicU32,
    raised: OnceLock<PyErr>,
}

impl Signals {
    fn has_one_raised(&self) -> bool {
        let periods = (self.start.elapsed().as_millis() / SIGNAL_PERIOD.as_millis()) as u32;
        if periods > self.looks.load(Relaxed) {
            self.looks.store(periods, Relaxed);
            if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                _ = self.raised.set(error);
            }
        }
        self.raised.get().is_some()
    }
}

/// Fails with what a signal's handler raised meanwhile, such as `KeyboardInterrupt`.
pub fn detach_within<T: Send>(
    py: Python<'_>,
    limits: Option<Limits<'_>>,
    work: impl FnOnce(RunContext) -> T + Send,
) -> PyResult<T> {
    let signals = Arc::new(Signals { start: Instant::now(), looks: AtomicU32::new(0), raised: OnceLock::new() });
    let watched = signals.clone();
    let mut cx = RunContext::default().with_cancellation_check(move || watched.has_one_raised());
    if let Some((switch, seconds, bytes)) = limits {
        let timeout = seconds.map(Duration::try_from_secs_f64).transpose();
        let timeout = timeout.map_err(|cause| PyValueError::new_err(format!("the timeout is no time: {cause}")))?;
        cx = timeout.into_iter().fold(cx.with_cancellation(&switch.get().0), RunContext::with_timeout);
        cx = bytes.into_iter().fold(cx, RunContext::with_memory_limit);
    }
    let result = py.detach(|| work(cx));
    signals.raised.get().map_or(Ok(result), |error| Err(error.clone_ref(py)))
}
