//! Why a program could not be made or run.

use tenfold_ir::Interruption;
use tenfold_ops::EvalError;

/// Why a program could not be made or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum RunError {
    #[error("the model uses operators that tenfold cannot run: {}", .0.join(", "))]
    UnsupportedOperators(Vec<String>),
    #[error("the model has no entry point")]
    NoEntry,
    #[error("the model has no entry point {name:?}; it has {known:?}")]
    #[non_exhaustive]
    UnknownEntry { name: String, known: Vec<String> },
    #[error("the model takes {} input(s), {expected:?}, but {found} were given", expected.len())]
    #[non_exhaustive]
    InputCount { expected: Vec<String>, found: usize },
    #[error("the model has no input {name:?}; it takes {known:?}")]
    #[non_exhaustive]
    UnknownInput { name: String, known: Vec<String> },
    #[error("input {name:?} was given twice")]
    #[non_exhaustive]
    RepeatedInput { name: String },
    #[error("input {name:?} is missing: expected {expected}")]
    #[non_exhaustive]
    MissingInput { name: String, expected: String },
    #[error("input {name:?}: expected {expected}, got {found}: {cause}")]
    #[non_exhaustive]
    WrongInput {
        name: String,
        expected: String,
        found: String,
        cause: String,
    },
    #[error(transparent)]
    Evaluation(#[from] EvalError),
}

impl RunError {
    /// The limit that stopped the run, if one did.
    pub fn interruption(&self) -> Option<&Interruption> {
        match self {
            RunError::Evaluation(error) => error.interruption(),
            _ => None,
        }
    }
}
