//! What the module exports and imports. `package/instance.js` is the other side.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::time::Duration;

use crate::Session;

// SAFETY: the host's functions take and give only numbers.
#[link(wasm_import_module = "host")]
unsafe extern "C" {
    safe fn milliseconds() -> f64;
    /// The host reads the text before it returns.
    safe fn reply(text: *const u8, len: usize);
}

thread_local! {
    static SESSION: RefCell<Session> = RefCell::default();
    static BUFFERS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

fn send(text: &str) {
    reply(text.as_ptr(), text.len());
}

// SAFETY: here and below, nothing else in the module has the name.
#[unsafe(no_mangle)]
extern "C" fn tenfold_start() {
    tenfold::ir::clock::set_clock(|| Duration::from_secs_f64(milliseconds() / 1e3));
    std::panic::set_hook(Box::new(|panic| send(&panic.to_string())));
}

/// Adds a buffer for the host to fill. If there is no room it gives null, and drops the others.
#[unsafe(no_mangle)]
extern "C" fn tenfold_add_buffer(len: usize) -> *mut u8 {
    BUFFERS.with_borrow_mut(|buffers| {
        let Ok(mut buffer) = tenfold::RunContext::default().filled_vec(len, 0) else {
            buffers.clear();
            return std::ptr::null_mut();
        };
        let start = buffer.as_mut_ptr();
        buffers.push(buffer);
        start
    })
}

#[unsafe(no_mangle)]
extern "C" fn tenfold_answer() {
    let mut buffers = BUFFERS.take();
    let request = buffers.pop().unwrap_or_default();
    SESSION.with_borrow_mut(|session| send(&session.answer(&request, buffers)));
}
