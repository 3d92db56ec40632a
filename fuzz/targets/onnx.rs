//! An ONNX model.

#![cfg_attr(fuzzing, no_main)]

fn check(bytes: &[u8]) -> Option<()> {
    tenfold_fuzz::exercise(tenfold::onnx::read_bytes(bytes.to_vec()).ok()?)
}

tenfold_fuzz::target!(check);
