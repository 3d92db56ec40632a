//! `libtenfold`: ONNX Runtime's C interface, and the core of TensorFlow Lite's.
//!
//! C's pointers arrive as the types of `pointers.rs`, so that what a caller must vouch for is stated once.

#![allow(unsafe_code)]

mod lite;
mod memory;
mod ort;
mod pointers;
mod status;
