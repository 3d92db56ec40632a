//! The errors of the interpreter's step-by-step calls, named as in TensorFlow Lite's Swift API.

use crate::Error;

/// Why a call of an [`Interpreter`](crate::Interpreter) or of a [`SignatureRunner`](crate::SignatureRunner) failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum InterpreterError {
    #[error("failed to load the model: {0}")]
    FailedToLoadModel(Box<Error>),
    #[error("failed to create the interpreter: {0}")]
    FailedToCreateInterpreter(Box<Error>),
    #[error("invalid tensor index {index}: {}", valid_indices(*max_index))]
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
    #[error("the model has no signature {key:?}; it has {known:?}")]
    FailedToCreateSignatureRunner { key: String, known: Vec<String> },
    #[error("the signature has no {kind} {name:?}; it has {known:?}")]
    FailedToGetTensor {
        kind: &'static str,
        name: String,
        known: Vec<String>,
    },
}

pub(super) type Result<T> = std::result::Result<T, InterpreterError>;

fn valid_indices(max_index: Option<usize>) -> String {
    match max_index {
        Some(max_index) => format!("the last is {max_index}"),
        None => "there is no tensor".into(),
    }
}
