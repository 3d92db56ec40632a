//! Strange files that once got a wrong result, a hang or a panic.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tenfold::ir::Module;
use tenfold::{Options, RunContext};
use tenfold_tflite::Dialect;

fn module(text: &str) -> Module {
    text.parse().unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn a_writer_makes_no_huge_constant_from_a_declared_size() {
    let conv = module("x: f32[1, 2, 3, 3]; w: f32[2147483647, 2, 1, 1]; y = conv x, w; return y");
    let error = tenfold_tflite::to_bytes(&conv, Dialect::Tflite).unwrap_err();
    assert!(error.to_string().contains("2147483647 zeros"), "{error}");
    let norm = module(
        "opset \"\" 17; x: f32[1, 2147483647, 2]; s: f32[2147483647]
        y = group_norm x, s, s {groups: 2147483647, epsilon: 0.1}; return y",
    );
    let error = tenfold_onnx::to_bytes(&norm).unwrap_err();
    assert!(error.to_string().contains("2147483647 elements"), "{error}");
}

#[test]
fn the_last_anonymous_symbols_print_and_parse() {
    for number in [i32::MAX as u32, u32::MAX - 1, u32::MAX] {
        let text = module(&format!(
            "x: f32[?{number}]; y = non_zero x; z = non_zero y; return z"
        ))
        .to_string();
        assert_eq!(module(&text).to_string(), text);
    }
}

#[test]
fn a_comment_ends_with_its_line_whatever_ends_that() {
    let lines = ["x: f32[2] // the input", "y = neg x", "return y"];
    for end in ["\r\n", "\r"] {
        assert_eq!(
            module(&lines.join(end)).to_string(),
            module(&lines.join("\n")).to_string()
        );
    }
}

#[cfg(unix)]
#[test]
fn a_pipe_in_a_models_place_is_refused_and_not_waited_for() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&path)
            .status()
            .unwrap()
            .success()
    );
    assert!(
        tenfold::read(path)
            .unwrap_err()
            .to_string()
            .contains("it is a pipe")
    );
}

#[test]
fn making_inputs_stops_at_the_limits_too() {
    let is_loaded = Arc::new(AtomicBool::new(false));
    let seen = is_loaded.clone();
    let limits = RunContext::default().with_cancellation_check(move || seen.load(Relaxed));
    let model = Options::new()
        .limits(limits)
        .load(module("x: f32[a, b, c, d, e, f]; y = neg x; return y"))
        .unwrap();
    is_loaded.store(true, Relaxed);
    assert_eq!(
        model.generate_inputs().unwrap_err().to_string(),
        r#"input "x": the run was cancelled"#
    );
}
