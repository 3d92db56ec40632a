//! Runs without the GIL, within the caller's limits, and so that Ctrl-C still works.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tenfold::{Cancellation, RunContext};

/// Looking for signals takes the GIL, for which a busy thread can make a run wait 5 ms.
const SIGNAL_PERIOD: Duration = Duration::from_millis(200);

/// Stops the runs that were given it.
#[pyclass(frozen, module = "tenfold._native")]
#[derive(Default)]
pub struct Switch(pub Cancellation);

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

/// What the package's `RunOptions` give: a switch, the most seconds and the most bytes.
#[derive(FromPyObject)]
pub struct Limits<'py>(Bound<'py, Switch>, Option<f64>, Option<usize>);

impl Limits<'_> {
    /// `cx` with those that are given in place of its own.
    pub fn replace_in(self, cx: RunContext) -> PyResult<RunContext> {
        let Limits(switch, seconds, bytes) = self;
        limited(cx.with_cancellation(&switch.get().0), seconds, bytes)
    }
}

struct Signals {
    /// Only Python's own threads can see a signal.
    caller: ThreadId,
    start: Instant,
    /// The periods that had passed when signals were last looked for.
    looks: AtomicU32,
    raised: OnceLock<PyErr>,
}

impl Signals {
    fn has_one_raised(&self) -> bool {
        let periods = (self.start.elapsed().as_millis() / SIGNAL_PERIOD.as_millis()) as u32;
        if periods > self.looks.load(Relaxed) && thread::current().id() == self.caller {
            self.looks.store(periods, Relaxed);
            if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                _ = self.raised.set(error);
            }
        }
        self.raised.get().is_some()
    }
}

/// `cx` with the limits that are given in place of its own.
pub fn limited(
    mut cx: RunContext,
    seconds: Option<f64>,
    bytes: Option<usize>,
) -> PyResult<RunContext> {
    if let Some(seconds) = seconds {
        let timeout = Duration::try_from_secs_f64(seconds)
            .map_err(|cause| PyValueError::new_err(format!("the timeout is no time: {cause}")))?;
        cx = cx.with_timeout(timeout);
    }
    if let Some(bytes) = bytes {
        cx = cx.with_memory_limit(bytes);
    }
    Ok(cx)
}

/// Fails with what a signal's handler raised meanwhile, such as `KeyboardInterrupt`.
pub fn detach_within<T: Send>(
    py: Python<'_>,
    cx: RunContext,
    work: impl FnOnce(RunContext) -> T + Send,
) -> PyResult<T> {
    let signals = Arc::new(Signals {
        caller: thread::current().id(),
        start: Instant::now(),
        looks: AtomicU32::new(0),
        raised: OnceLock::new(),
    });
    let watched = signals.clone();
    let result = py.detach(|| work(cx.with_cancellation_check(move || watched.has_one_raised())));
    match signals.raised.get() {
        Some(error) => Err(error.clone_ref(py)),
        None => Ok(result),
    }
}
