//! Why an operator could not be computed.

use std::fmt;

use tenfold_ir::{Interruption, TypeError};
use tenfold_tensor::TensorError;

pub(crate) type Result<T> = std::result::Result<T, EvalError>;

/// Why an operator could not be computed, and at which node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvalError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    cause: String,
    node: Option<String>,
    interruption: Option<Interruption>,
}

impl EvalError {
    /// An error with this cause.
    pub fn new(cause: impl Into<String>) -> Self {
        EvalError(Box::new(Details {
            cause: cause.into(),
            node: None,
            interruption: None,
        }))
    }

    /// Names the node at fault, unless one inside it is named already.
    pub fn at(mut self, node_description: String) -> Self {
        self.0.node.get_or_insert(node_description);
        self
    }

    /// The limit that stopped the run, if nothing is wrong with the model.
    pub fn interruption(&self) -> Option<&Interruption> {
        self.0.interruption.as_ref()
    }
}

impl fmt::Display for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.node {
            Some(node) => write!(f, "{node}: {}", self.0.cause),
            None => f.write_str(&self.0.cause),
        }
    }
}

impl std::error::Error for EvalError {}

impl From<Interruption> for EvalError {
    fn from(interruption: Interruption) -> Self {
        EvalError(Box::new(Details {
            cause: interruption.to_string(),
            node: None,
            interruption: Some(interruption),
        }))
    }
}

impl From<TypeError> for EvalError {
    fn from(error: TypeError) -> Self {
        EvalError::new(error.to_string())
    }
}

impl From<TensorError> for EvalError {
    fn from(error: TensorError) -> Self {
        EvalError::new(error.to_string())
    }
}

/// Returns an error with a formatted cause.
macro_rules! fail {
    ($($cause:tt)*) => { return Err($crate::EvalError::new(format!($($cause)*))) };
}

pub(crate) use fail;
