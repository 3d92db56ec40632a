//! Passes, the context that they run in, and the instruments that watch them.

mod context;
mod instrument;
mod observers;
mod sequential;
mod well_formed;

use std::fmt;
use std::sync::Arc;

pub use context::{PassConfig, PassContext};
pub use instrument::Instrument;
pub use observers::{PassTime, PrintAfterInstrument, TimingInstrument};
pub use sequential::Sequential;
pub use well_formed::WellFormedInstrument;

use crate::{Interruption, Module, Violation};

/// A change to a module that keeps its meaning.
pub trait Pass: Send + Sync {
    /// The name by which a context requires or disables it.
    fn name(&self) -> &str;

    /// One line on what it does.
    fn description(&self) -> &str {
        ""
    }

    /// The lowest optimization level at which a [`Sequential`] runs it.
    fn level(&self) -> u8 {
        0
    }

    /// The passes that a [`Sequential`] runs just before it, enabled or not.
    fn required(&self) -> Vec<Arc<dyn Pass>> {
        Vec::new()
    }

    /// Whether it only runs other passes. Bisection looks past such a pass, to those inside.
    fn is_group(&self) -> bool {
        false
    }

    /// Does the work, and says whether the module changed. Callers use [`PassContext::run`], which adds the hooks.
    fn run(&self, module: &mut Module, context: &PassContext) -> Result<bool, PassError>;
}

/// The side of a pass on which a check ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The pass was given the module.
    Before,
    /// The pass gave the module.
    After,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Stage::Before {
            "before"
        } else {
            "after"
        })
    }
}

/// Why a pass or an instrument stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PassError {
    /// The validator found faults.
    #[error("the module is ill formed {stage} pass {pass}:{}", lines(violations))]
    #[non_exhaustive]
    IllFormed {
        /// The name of the pass.
        pass: String,
        /// Whether the faults were there before it ran.
        stage: Stage,
        /// All of the faults.
        violations: Vec<Violation>,
        /// The module's abridged text form.
        module: String,
    },
    /// A pass or an instrument could not do its work.
    #[error("{name} failed: {cause}")]
    #[non_exhaustive]
    Failed {
        /// The name of the pass or the instrument.
        name: String,
        /// What went wrong.
        cause: String,
    },
    /// A limit of the context's [`RunContext`](crate::RunContext) was passed.
    #[error("the passes were stopped: {0}")]
    Interrupted(#[from] Interruption),
}

impl PassError {
    /// The failure of the pass or instrument with this name.
    pub fn failed(name: &str, cause: impl fmt::Display) -> PassError {
        PassError::Failed {
            name: name.into(),
            cause: cause.to_string(),
        }
    }
}

fn lines(violations: &[Violation]) -> String {
    violations
        .iter()
        .map(|violation| format!("\n  {violation}"))
        .collect()
}
