//! A model that has been read, and the options for its interpreters.

use std::ffi::c_void;

use tenfold::{Contents, Source};

use super::OK;
use super::reporter::{Callback, Reporter};
use crate::pointers::{In, Mut, Owned, Text, Unused};
use crate::status::Result;

pub struct Model(pub Contents);

fn read(reporter: Reporter, source: impl FnOnce() -> Result<Source>) -> Owned<Model> {
    reporter.attempt(|| Ok(Box::new(Model(source()?.read()?))))
}

#[unsafe(export_name = "TfLiteModelCreateWithErrorReporter")]
extern "C" fn create_reporting(
    bytes: In<u8>,
    len: usize,
    callback: Option<Callback>,
    user_data: *mut c_void,
) -> Owned<Model> {
    read(
        Reporter {
            callback,
            user_data,
        },
        || Ok(Source::bytes(bytes.array(len)?.to_vec())),
    )
}

#[unsafe(export_name = "TfLiteModelCreate")]
extern "C" fn create(bytes: In<u8>, len: usize) -> Owned<Model> {
    create_reporting(bytes, len, None, std::ptr::null_mut())
}

#[unsafe(export_name = "TfLiteModelCreateFromFileWithErrorReporter")]
extern "C" fn open_reporting(
    path: Text,
    callback: Option<Callback>,
    user_data: *mut c_void,
) -> Owned<Model> {
    read(
        Reporter {
            callback,
            user_data,
        },
        || Ok(Source::path(path.path()?)),
    )
}

#[unsafe(export_name = "TfLiteModelCreateFromFile")]
extern "C" fn open(path: Text) -> Owned<Model> {
    open_reporting(path, None, std::ptr::null_mut())
}

#[unsafe(export_name = "TfLiteModelDelete")]
extern "C" fn delete(_: Owned<Model>) {}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub threads: usize,
    pub reporter: Reporter,
    pub can_be_cancelled: bool,
}

fn change(mut options: Mut<Options>, change: impl FnOnce(&mut Options)) {
    _ = options.get().map(change);
}

#[unsafe(export_name = "TfLiteInterpreterOptionsCreate")]
extern "C" fn create_options() -> Box<Options> {
    Box::default()
}

#[unsafe(export_name = "TfLiteInterpreterOptionsCopy")]
extern "C" fn copy_options(options: In<Options>) -> Owned<Options> {
    options.optional().copied().map(Box::new)
}

#[unsafe(export_name = "TfLiteInterpreterOptionsDelete")]
extern "C" fn delete_options(_: Owned<Options>) {}

/// -1 leaves the choice to the library, and 0 means one.
#[unsafe(export_name = "TfLiteInterpreterOptionsSetNumThreads")]
extern "C" fn set_threads(options: Mut<Options>, threads: i32) {
    change(options, |own| {
        own.threads = usize::try_from(threads).map_or(0, |count| count.max(1))
    });
}

#[unsafe(export_name = "TfLiteInterpreterOptionsSetErrorReporter")]
extern "C" fn set_reporter(
    options: Mut<Options>,
    callback: Option<Callback>,
    user_data: *mut c_void,
) {
    change(options, |own| {
        own.reporter = Reporter {
            callback,
            user_data,
        }
    });
}

#[unsafe(export_name = "TfLiteInterpreterOptionsEnableCancellation")]
extern "C" fn enable_cancellation(options: Mut<Options>, is_enabled: bool) -> i32 {
    change(options, |own| own.can_be_cancelled = is_enabled);
    OK
}

/// Another library's delegate cannot be used, so the CPU runs the model, as it does what any delegate leaves.
#[unsafe(export_name = "TfLiteInterpreterOptionsAddDelegate")]
extern "C" fn add_delegate(_: Unused, _: Unused) {}
