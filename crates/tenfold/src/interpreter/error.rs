//! The errors of the interpreter's step-by-step calls, named as in TensorFlow Lite's Swift API.

use crate::Error;

/// Why a call of an [`Interpreter`](crate::Interpreter) failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum InterpreterError {
    #[error("failed to load the model: {0}")]
    FailedToLoadModel(Box<Error>),
    #[error("failed to create the interpreter: {0}")]
    FailedToCreateInterpreter(Box<Error>),
    #[error("invalid tensor index {index}: {}", max_index.map_or("there is no tensor".into(), |max| format!("the last is {max}")))]
    InvalidTensorIndex {
        index: usize,
        max_index: Option<usize>,
    },
    #[error("{provided} bytes were provided, but the tensor takes {required}")]
    InvalidTensorDataCount { provided: usize, required: usize },
    #[error("{name:?} is {found}, which this call cannot handle")]
    InvalidTensorDataType { name: String, found: String },
    #[error("failed to resize input {index}: {cause}")]
    FailedToResizeInputTensor { index: usize, cause: String },
    #[error("failed to copy data to input {index}: {cause}")]
    FailedToCopyDataToInputTensor { index: usize, cause: String },
    #[error("failed to allocate the tensors: {0}")]
    FailedToAllocateTensors(String),
    #[error("the tensors must be allocated first")]
    AllocateTensorsRequired,
    #[error("the interpreter must be invoked first")]
    InvokeInterpreterRequired,
    #[error("failed to invoke the model: {0}")]
    FailedToInvoke(Box<Error>),
}

/// Why a call of a [`SignatureRunner`](crate::SignatureRunner) failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum SignatureRunnerError {
    #[error("the model has no signature {key:?}; it has {known:?}")]
    FailedToCreateSignatureRunner { key: String, known: Vec<String> },
    #[error("the signature has no {kind} {name:?}; it has {known:?}")]
    FailedToGetTensor {
        kind: &'static str,
        name: String,
        known: Vec<String>,
    },
    #[error("failed to invoke signature {key:?}: {cause}")]
    FailedToInvokeSignature { key: String, cause: Box<Error> },
    /// What the interpreter's call of the same name would give.
    #[error(transparent)]
    Interpreter(#[from] InterpreterError),
}
