//! Statuses, the environment and what is said of the library itself.

use std::ffi::c_char;

use crate::pointers::{In, Mut, Out, Text, Unused};
use crate::status::{Result, Status, code};

pub fn create_status(code: i32, message: Text) -> Result {
    let message = String::from_utf8_lossy(message.bytes().unwrap_or_default());
    Err(Status::new(code, message))
}

pub fn error_code(status: In<Status>) -> i32 {
    status.optional().map_or(code::OK, |status| status.code)
}

pub fn error_message(status: In<Status>) -> *const c_char {
    status
        .optional()
        .map_or(c"", |status| &status.message)
        .as_ptr()
}

/// tenfold does not log, so all that it holds is the threads of the sessions that have none of their own. It also serves as
/// the threading options from which it is made.
#[derive(Clone, Copy, Default)]
pub struct Environment {
    pub threads: usize,
}

type New = Out<*mut Environment>;

pub fn create(_level: i32, _name: Unused, out: New) -> Result {
    create_threading(out)
}

pub fn create_with_logger(_: Unused, _: Unused, _level: i32, _name: Unused, out: New) -> Result {
    create_threading(out)
}

pub fn create_with_options(_: Unused, out: New) -> Result {
    create_threading(out)
}

pub fn create_with_threads(
    _level: i32,
    _name: Unused,
    threading: In<Environment>,
    out: New,
) -> Result {
    out.give(*threading.get()?)
}

pub fn create_with_logger_and_threads(
    _: Unused,
    _: Unused,
    level: i32,
    name: Unused,
    threading: In<Environment>,
    out: New,
) -> Result {
    create_with_threads(level, name, threading, out)
}

pub fn create_threading(out: New) -> Result {
    out.give(Environment::default())
}

pub fn set_threads(mut threading: Mut<Environment>, threads: i32) -> Result {
    threading.get()?.threads = threads.try_into().unwrap_or(0);
    Ok(())
}

/// For a container of packed weights, which callers only hand back. It has no bytes to free.
pub fn create_token(out: Out<*mut ()>) -> Result {
    out.give(())
}

pub fn providers(names: Out<*const *const c_char>, count: Out<i32>) -> Result {
    const NAMES: &[*const c_char] = &[
        c"CPUExecutionProvider".as_ptr(),
        c"WebGpuExecutionProvider".as_ptr(),
    ];
    names.set(NAMES.as_ptr())?;
    count.set(NAMES.len() as i32)
}

/// Devices are those of plug-in providers, of which there are none.
pub fn devices(_: Unused, devices: Out<*const ()>, count: Out<usize>) -> Result {
    devices.set(std::ptr::null())?;
    count.set(0)
}

pub fn build_info() -> *const c_char {
    concat!("tenfold ", env!("CARGO_PKG_VERSION"), "\0")
        .as_ptr()
        .cast()
}
