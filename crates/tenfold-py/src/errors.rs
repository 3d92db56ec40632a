//! Rust's errors as the package's exceptions, with the same messages, and its warnings.

use std::io::ErrorKind;

use pyo3::exceptions::{PyFileNotFoundError, PyOSError, PyPermissionError};
use pyo3::import_exception;
use pyo3::prelude::*;
use tenfold::InterpreterError;
use tenfold::runtime::RunError;

import_exception!(tenfold._errors, BudgetError);
import_exception!(tenfold._errors, Error);
import_exception!(tenfold._errors, InputError);
import_exception!(tenfold._errors, LimitError);
import_exception!(tenfold._errors, ModelError);

pub fn of(error: impl Into<tenfold::Error>) -> PyErr {
    use tenfold::Error::{Open, Run, Tensor, UntypedInput, Write};

    let error = error.into();
    let message = error.to_string();
    match error {
        _ if error.interruption().is_some() => LimitError::new_err(message),
        Open { cause, .. } | Write { cause, .. } => match cause.kind() {
            ErrorKind::NotFound => PyFileNotFoundError::new_err(message),
            ErrorKind::PermissionDenied => PyPermissionError::new_err(message),
            _ => PyOSError::new_err(message),
        },
        UntypedInput(name) => InputError::new_err(format!(
            "{message}: give input_types={{\"{name}\": \"f32[1,3,224,224]\"}}"
        )),
        Run(RunError::Evaluation(_)) => Error::new_err(message),
        Run(RunError::UnsupportedOperators(_) | RunError::NoEntry) => ModelError::new_err(message),
        Run(_) | Tensor(_) => InputError::new_err(message),
        _ => ModelError::new_err(message),
    }
}

pub fn of_interpreter(error: InterpreterError) -> PyErr {
    match error {
        InterpreterError::FailedToInvoke(cause) => of(*cause),
        InterpreterError::AllocateTensorsRequired => Error::new_err(error.to_string()),
        _ => InputError::new_err(error.to_string()),
    }
}

/// Warns at the caller's own line. It fails if warnings are set to be errors.
pub fn warn(py: Python<'_>, message: &str) -> PyResult<()> {
    py.import("tenfold._warnings")?
        .call_method1("warn", (message,))?;
    Ok(())
}
