//! The core of TensorFlow Lite's interface.
//!
//! Each function is exported under the name of TensorFlow Lite's own, whose place it is meant to take.

mod interpreter;
mod model;
mod reporter;
mod runner;
mod tensor;

use std::ffi::c_char;

use crate::status::{Result, guard};

/// `TfLiteStatus`.
const OK: i32 = 0;
const ERROR: i32 = 1;

/// What a function gives that has no way to name a cause.
fn or<T>(failure: T, work: impl FnOnce() -> Result<T>) -> T {
    guard(work).unwrap_or(failure)
}

#[unsafe(export_name = "TfLiteVersion")]
extern "C" fn version() -> *const c_char {
    c"2.20.0".as_ptr()
}

#[unsafe(export_name = "TfLiteSchemaVersion")]
extern "C" fn schema_version() -> i32 {
    3
}
