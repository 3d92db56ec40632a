//! Runs a model to time it or to profile it.

use std::time::{Duration, Instant};

use tenfold::opt::verify::Inputs;
use tenfold::runtime::Profile;
use tenfold::{Interpreter, Model};

use crate::{Result, inputs};

/// A model that runs again and again on the same inputs. Its first run plans, and packs the weights.
pub struct Stopwatch<'a> {
    interpreter: Interpreter,
    inputs: &'a Inputs,
}

impl<'a> Stopwatch<'a> {
    pub fn new(model: &Model, inputs: &'a Inputs) -> Self {
        Stopwatch {
            interpreter: model.interpreter(),
            inputs,
        }
    }

    /// The time of one run, from borrowing the inputs to dropping the outputs.
    pub fn time(&mut self) -> Result<Duration> {
        let limits = self.interpreter.model().limits();
        let start = Instant::now();
        drop(
            self.interpreter
                .run_named(inputs::by_name(self.inputs), &limits)?,
        );
        Ok(start.elapsed())
    }

    /// The profile of one run.
    pub fn profile(&mut self) -> Result<Profile> {
        self.interpreter.start_profile();
        self.time()?;
        Ok(self.interpreter.take_profile())
    }

    pub fn profiles(&mut self, runs: usize) -> Result<Vec<Profile>> {
        (0..runs).map(|_| self.profile()).collect()
    }
}

/// Sorts the times, of which there is at least one.
pub fn median(times: &mut [Duration]) -> Duration {
    times.sort_unstable();
    (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2
}
