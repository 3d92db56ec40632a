//! The limits of one run: its deadline, its cancellation and its memory.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::PassConfig;
use crate::clock::Instant;

/// Why a run stopped although nothing is wrong with the model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum Interruption {
    #[error("the time limit has passed")]
    Timeout,
    #[error("the run was cancelled")]
    Cancelled,
    #[error("{requested} more bytes would pass the memory limit of {limit} bytes")]
    MemoryLimit { requested: usize, limit: usize },
    #[error("the system has no room for {requested} bytes")]
    OutOfMemory { requested: usize },
}

/// Stops runs from another thread. Its clones are one switch.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// Makes every run that was given this switch stop soon.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }
}

#[derive(Clone)]
struct CancellationCheck(Arc<dyn Fn() -> bool + Send + Sync>);

impl fmt::Debug for CancellationCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CancellationCheck")
    }
}

#[derive(Debug)]
struct Budget {
    limit: usize,
    used: AtomicUsize,
}

/// The limits of a run, which kernels and delegates consult. The default has none. Clones share one memory budget.
///
/// As a setting of a [`PassContext`](crate::PassContext), it limits the passes and their folds.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunContext {
    timeout: Option<Duration>,
    deadline: Option<Instant>,
    cancellation: Option<Cancellation>,
    cancellation_check: Option<CancellationCheck>,
    budget: Option<Arc<Budget>>,
}

impl PassConfig for RunContext {}

/// Bytes that count against a memory budget until this is dropped.
#[derive(Debug, Default)]
#[must_use]
pub struct Reservation(Option<(Arc<Budget>, usize)>);

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some((budget, bytes)) = &self.0 {
            budget.used.fetch_sub(*bytes, Relaxed);
        }
    }
}

impl RunContext {
    /// Stops the run once this much time has passed, counted from now.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        RunContext {
            timeout: Some(timeout),
            deadline: Instant::now().checked_add(timeout),
            ..self
        }
    }

    /// Stops the run when `cancellation` is switched.
    pub fn with_cancellation(self, cancellation: &Cancellation) -> Self {
        RunContext {
            cancellation: Some(cancellation.clone()),
            ..self
        }
    }

    /// Stops the run once `is_cancelled` says so. It is asked often, on any of the run's threads, so it should be quick.
    pub fn with_cancellation_check(
        self,
        is_cancelled: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        RunContext {
            cancellation_check: Some(CancellationCheck(Arc::new(is_cancelled))),
            ..self
        }
    }

    /// Stops the run rather than hold more than this many bytes of intermediate values and outputs at once.
    pub fn with_memory_limit(self, limit: usize) -> Self {
        RunContext {
            budget: Some(Arc::new(Budget {
                limit,
                used: AtomicUsize::new(0),
            })),
            ..self
        }
    }

    /// The same limits for a run that starts now, with a memory budget of its own.
    pub fn renewed(&self) -> Self {
        let renewed = self
            .timeout
            .into_iter()
            .fold(self.clone(), RunContext::with_timeout);
        self.memory_limit()
            .into_iter()
            .fold(renewed, RunContext::with_memory_limit)
    }

    /// The time that a run may take.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// The bytes that a run may hold.
    pub fn memory_limit(&self) -> Option<usize> {
        self.budget.as_ref().map(|budget| budget.limit)
    }

    /// Whether [`check`](Self::check) can ever fail.
    pub fn can_stop(&self) -> bool {
        self.deadline.is_some() || self.cancellation.is_some() || self.cancellation_check.is_some()
    }

    /// Fails if the run should stop. Call it between steps, and now and then within a long one.
    #[inline]
    pub fn check(&self) -> Result<(), Interruption> {
        if self
            .cancellation
            .as_ref()
            .is_some_and(|switch| switch.0.load(Relaxed))
            || self
                .cancellation_check
                .as_ref()
                .is_some_and(|check| check.0())
        {
            return Err(Interruption::Cancelled);
        }
        match self.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(Interruption::Timeout),
            _ => Ok(()),
        }
    }

    /// Counts `bytes` against the budget. Whoever keeps a value alive holds its reservation.
    pub fn reserve(&self, bytes: usize) -> Result<Reservation, Interruption> {
        let Some(budget) = &self.budget else {
            return Ok(Reservation(None));
        };
        let add = |used: usize| {
            used.checked_add(bytes)
                .filter(|&total| total <= budget.limit)
        };
        match budget.used.fetch_update(Relaxed, Relaxed, add) {
            Ok(_) => Ok(Reservation(Some((budget.clone(), bytes)))),
            Err(_) => Err(Interruption::MemoryLimit {
                requested: bytes,
                limit: budget.limit,
            }),
        }
    }

    /// An empty vector with room for `capacity` elements, if they fit what is left of the budget and the system.
    pub fn vec_with_capacity<T>(&self, capacity: usize) -> Result<Vec<T>, Interruption> {
        let requested = capacity.saturating_mul(size_of::<T>());
        drop(self.reserve(requested)?);
        let mut elements = Vec::new();
        elements
            .try_reserve_exact(capacity)
            .map_err(|_| Interruption::OutOfMemory { requested })?;
        Ok(elements)
    }

    /// `len` copies of `element`, on the terms of [`vec_with_capacity`](Self::vec_with_capacity).
    pub fn filled_vec<T: Clone>(&self, len: usize, element: T) -> Result<Vec<T>, Interruption> {
        let mut elements = self.vec_with_capacity(len)?;
        elements.resize(len, element);
        Ok(elements)
    }
}
