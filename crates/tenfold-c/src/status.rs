//! Why a call failed.

use std::ffi::CString;
use std::fmt::Display;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tenfold::runtime::RunError;
use tenfold::tensor::TensorError;
use tenfold::{Error, InterpreterError};

use crate::pointers::c_string;

/// ONNX Runtime's `OrtErrorCode`.
pub mod code {
    pub const OK: i32 = 0;
    pub const FAIL: i32 = 1;
    pub const INVALID_ARGUMENT: i32 = 2;
    pub const NO_SUCH_FILE: i32 = 3;
    pub const RUNTIME_EXCEPTION: i32 = 6;
    pub const INVALID_PROTOBUF: i32 = 7;
    pub const NOT_IMPLEMENTED: i32 = 9;
    pub const INVALID_GRAPH: i32 = 10;
}

pub struct Status {
    pub code: i32,
    pub message: CString,
}

pub type Result<T = ()> = std::result::Result<T, Status>;

impl Status {
    pub fn new(code: i32, message: impl Display) -> Status {
        Status {
            code,
            message: c_string(&message.to_string()),
        }
    }
}

pub fn invalid(message: impl Display) -> Status {
    Status::new(code::INVALID_ARGUMENT, message)
}

pub fn not_implemented(what: impl Display) -> Status {
    let message = format!("{what} is not implemented in tenfold");
    Status::new(code::NOT_IMPLEMENTED, message)
}

/// Keeps a panic from reaching C.
pub fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(panic.downcast_ref().copied()).unwrap_or_default();
        let message = format!("a fault in tenfold: {cause}");
        Err(Status::new(code::RUNTIME_EXCEPTION, message))
    })
}

impl From<Error> for Status {
    fn from(error: Error) -> Status {
        let code = match &error {
            _ if error.interruption().is_some() => code::FAIL,
            Error::Open { cause, .. } if cause.kind() == ErrorKind::NotFound => code::NO_SUCH_FILE,
            Error::UnknownFormat | Error::NotAModel(_) | Error::Text(_) => code::INVALID_PROTOBUF,
            Error::Onnx(_) | Error::Tflite(_) | Error::Paddle(_) | Error::IllFormed(_) => {
                code::INVALID_GRAPH
            }
            Error::Run(RunError::UnsupportedOperators(_)) => code::NOT_IMPLEMENTED,
            Error::Run(RunError::Evaluation(_)) => code::FAIL,
            Error::Run(_) | Error::Tensor(_) | Error::UnknownOutput { .. } => {
                code::INVALID_ARGUMENT
            }
            _ => code::FAIL,
        };
        Status::new(code, error)
    }
}

impl From<TensorError> for Status {
    fn from(error: TensorError) -> Status {
        invalid(error)
    }
}

impl From<InterpreterError> for Status {
    fn from(error: InterpreterError) -> Status {
        Status::new(code::FAIL, error)
    }
}
