//! Where the cause of a failure goes, since a status here is only a number.

use std::ffi::{c_char, c_void};
use std::io::Write;

use super::{ERROR, OK};
use crate::pointers::c_string;
use crate::status::{Result, guard};

/// It takes the caller's own pointer, a format for `printf`, and a `va_list`.
pub type Callback = extern "C" fn(*mut c_void, *const c_char, *mut c_void);

#[derive(Clone, Copy, Default)]
pub struct Reporter {
    /// Without one, it is standard error.
    pub callback: Option<Callback>,
    pub user_data: *mut c_void,
}

impl Reporter {
    pub fn attempt<T>(self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        guard(work)
            .inspect_err(|status| self.report(&status.message.to_string_lossy()))
            .ok()
    }

    pub fn status(self, work: impl FnOnce() -> Result) -> i32 {
        self.attempt(work).map_or(ERROR, |()| OK)
    }

    fn report(self, message: &str) {
        let Some(callback) = self.callback else {
            _ = writeln!(std::io::stderr(), "ERROR: {message}");
            return;
        };
        // The format asks for no argument. Every 64-bit system passes a `va_list` as a pointer to at most this much.
        let mut no_arguments = [0u64; 4];
        let format = c_string(&message.replace('%', "%%"));
        callback(
            self.user_data,
            format.as_ptr(),
            no_arguments.as_mut_ptr().cast(),
        );
    }
}
