//! Rust's errors as the package's exceptions, with the same messages.

use std::io::ErrorKind;

use pyo3::exceptions::{PyFileNotFoundError, PyOSError, PyPermissionError};
use pyo3::{PyErr, import_exception};
use tenfold::runtime::RunError;
use tenfold::{InterpreterError, SignatureRunnerError};

import_exception!(tenfold._errors, Error);
import_exception!(tenfold._errors, InputError);
import_exception!(tenfold._errors, LimitError);
import_exception!(tenfold._errors, ModelError);

pub fn of(error: tenfold::Error) -> PyErr {
    exception(&error)
}

pub fn of_command(error: &(dyn std::error::Error + 'static)) -> PyErr {
    error
        .downcast_ref()
        .map_or_else(|| Error::new_err(error.to_string()), exception)
}

pub fn of_signature(error: SignatureRunnerError) -> PyErr {
    match error {
        SignatureRunnerError::FailedToInvokeSignature { cause, .. } => exception(&cause),
        SignatureRunnerError::Interpreter(InterpreterError::AllocateTensorsRequired) => {
            Error::new_err(error.to_string())
        }
        _ => InputError::new_err(error.to_string()),
    }
}

fn exception(error: &tenfold::Error) -> PyErr {
    let message = error.to_string();
    match error {
        _ if error.interruption().is_some() => LimitError::new_err(message),
        tenfold::Error::Open { cause, .. } | tenfold::Error::Write { cause, .. } => {
            match cause.kind() {
                ErrorKind::NotFound => PyFileNotFoundError::new_err(message),
                ErrorKind::PermissionDenied => PyPermissionError::new_err(message),
                _ => PyOSError::new_err(message),
            }
        }
        tenfold::Error::Run(RunError::Evaluation(_)) => Error::new_err(message),
        tenfold::Error::Run(RunError::UnsupportedOperators(_) | RunError::NoEntry) => {
            ModelError::new_err(message)
        }
        tenfold::Error::Run(_) | tenfold::Error::Tensor(_) => InputError::new_err(message),
        _ => ModelError::new_err(message),
    }
}
