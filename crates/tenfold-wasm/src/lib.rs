//! The WebAssembly module of the npm package, whose JavaScript is in `package/`.
//!
//! Each session has an instance of its own, so releasing it frees all its memory. JavaScript fills some buffers, the last
//! of which is a request in JSON. The reply is JSON too, and points at the elements of its tensors.

#[cfg(target_family = "wasm")]
mod border;
mod session;
mod values;

pub use session::Session;
