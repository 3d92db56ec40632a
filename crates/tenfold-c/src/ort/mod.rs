//! ONNX Runtime's interface: one exported function, which gives a table of all the others.

mod allocator;
mod binding;
mod entry;
mod environment;
mod metadata;
mod options;
mod run_options;
mod session;
mod strings;
mod table;
mod types;
mod value;

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use self::entry::Address;
use self::options::SessionOptions;
use crate::pointers::{Mut, Owned};
use crate::status::Status;

/// That of the ONNX Runtime whose interface this follows. Bindings compare it with their own.
const VERSION: &CStr = c"1.32.0";

#[repr(C)]
struct ApiBase {
    api: extern "C" fn(u32) -> *const Address,
    version: extern "C" fn() -> *const c_char,
}

/// Each version only adds to the end, so one table serves them all.
extern "C" fn api(_version: u32) -> *const Address {
    static TABLE: LazyLock<Vec<Address>> = LazyLock::new(table::all);
    TABLE.as_ptr()
}

extern "C" fn version() -> *const c_char {
    VERSION.as_ptr()
}

// SAFETY: it is meant to take the place of ONNX Runtime's own.
#[unsafe(export_name = "OrtGetApiBase")]
extern "C" fn api_base() -> &'static ApiBase {
    &ApiBase { api, version }
}

// SAFETY: the same.
#[unsafe(export_name = "OrtSessionOptionsAppendExecutionProvider_CPU")]
extern "C" fn append_cpu(mut options: Mut<SessionOptions>, _uses_arena: i32) -> Owned<Status> {
    let appended = options.get().map(SessionOptions::append_cpu);
    appended.err().map(Box::new)
}
