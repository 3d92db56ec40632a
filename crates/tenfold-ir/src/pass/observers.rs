//! Instruments that show what passes do: their time, and the module after them.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use super::{Instrument, Pass, PassError};
use crate::Module;
use crate::clock::Instant;

/// What all runs of one pass took together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PassTime {
    /// The name of the pass.
    pub pass: String,
    /// How often it ran.
    pub runs: usize,
    /// How many of those runs changed the module.
    pub changes: usize,
    /// The time between this instrument's two hooks.
    pub time: Duration,
}

/// Adds up the time of each pass that is not a group.
#[derive(Debug, Default)]
pub struct TimingInstrument {
    starts: Mutex<HashMap<(ThreadId, String), Instant>>,
    totals: Mutex<Vec<PassTime>>,
}

impl TimingInstrument {
    /// The totals so far, in the order in which the passes first ran.
    pub fn times(&self) -> Vec<PassTime> {
        lock(&self.totals).clone()
    }
}

impl Instrument for TimingInstrument {
    fn before_pass(&self, _: &Module, pass: &dyn Pass) -> Result<(), PassError> {
        lock(&self.starts).insert((thread::current().id(), pass.name().into()), Instant::now());
        Ok(())
    }

    fn after_pass(&self, _: &Module, pass: &dyn Pass, changed: bool) -> Result<(), PassError> {
        let start = lock(&self.starts).remove(&(thread::current().id(), pass.name().into()));
        let Some(start) = start.filter(|_| !pass.is_group()) else {
            return Ok(());
        };
        let mut totals = lock(&self.totals);
        let index = totals
            .iter()
            .position(|total| total.pass == pass.name())
            .unwrap_or_else(|| {
                totals.push(PassTime {
                    pass: pass.name().into(),
                    ..PassTime::default()
                });
                totals.len() - 1
            });
        let total = &mut totals[index];
        total.runs += 1;
        total.changes += usize::from(changed);
        total.time += start.elapsed();
        Ok(())
    }
}

/// Writes the module's abridged text after each run of the named passes. A run that changes nothing gets one line.
pub struct PrintAfterInstrument {
    passes: Vec<String>,
    writer: Mutex<Box<dyn Write + Send>>,
}

impl PrintAfterInstrument {
    /// Prints after the passes with these names, to `writer`.
    pub fn new(
        passes: impl IntoIterator<Item = impl Into<String>>,
        writer: impl Write + Send + 'static,
    ) -> Self {
        PrintAfterInstrument {
            passes: passes.into_iter().map(Into::into).collect(),
            writer: Mutex::new(Box::new(writer)),
        }
    }
}

impl Instrument for PrintAfterInstrument {
    fn after_pass(&self, module: &Module, pass: &dyn Pass, changed: bool) -> Result<(), PassError> {
        let name = pass.name();
        if !self.passes.iter().any(|wanted| wanted == name) {
            return Ok(());
        }
        let text = match changed {
            true => format!("// after {name}\n{}", module.abridged()),
            false => format!("// after {name}: no change\n"),
        };
        lock(&self.writer)
            .write_all(text.as_bytes())
            .map_err(|error| PassError::failed("printing the module", error))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
