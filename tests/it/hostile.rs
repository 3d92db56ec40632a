//! What fuzzing has found.

use tenfold::ir::Module;
use tenfold_tflite::Dialect;

fn module(text: &str) -> Module {
    text.parse().unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn a_writer_makes_no_huge_constant_from_a_declared_size() {
    let conv = module("x: f32[1, 2, 3, 3]; w: f32[2147483647, 2, 1, 1]; y = conv x, w; return y");
    let error = tenfold_tflite::to_bytes(&conv, Dialect::Tflite).unwrap_err();
    assert!(error.to_string().contains("2147483647 zeros"), "{error}");
    let norm = module("opset \"\" 17; x: f32[1, 2147483647]; y = rms_norm x; z = layer_norm y; return z");
    let error = tenfold_onnx::to_bytes(&norm).unwrap_err();
    assert!(error.to_string().contains("2147483647 elements"), "{error}");
}

#[test]
fn the_last_anonymous_symbols_print_and_parse() {
    for number in [i32::MAX as u32, u32::MAX - 1, u32::MAX] {
        let text = module(&format!("x: f32[?{number}]; y = non_zero x; z = non_zero y; return z")).to_string();
        assert_eq!(module(&text).to_string(), text);
    }
}
