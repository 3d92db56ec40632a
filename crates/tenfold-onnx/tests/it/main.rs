//! Tests of the public API.

mod early;
mod meanings;
mod recorded;
mod round_trip;
mod text;
mod variants;

use tenfold_ir::{Datum, Module, RunContext, validate};

/// Writes a module in the text form at an operator set, and reads it back.
fn through_onnx(opset: i64, text: &str) -> (Module, Module) {
    let source: Module = format!("opset \"\" {opset}; {text}")
        .parse()
        .unwrap_or_else(|error| panic!("{text}: {error}"));
    let bytes = tenfold_onnx::to_bytes(&source).unwrap_or_else(|error| panic!("{text}: {error}"));
    let read = tenfold_onnx::read_bytes(bytes).unwrap_or_else(|error| panic!("{text}: {error}"));
    assert!(validate(&read).is_empty(), "{text}: {:?}", validate(&read));
    (source, read)
}

/// The shape and the elements of each output.
fn run(module: &Module, inputs: Vec<Datum>) -> Vec<(Vec<usize>, Vec<f64>)> {
    let outputs = tenfold_ops::Evaluator::new(module).run(inputs, &RunContext::default());
    let outputs = outputs.unwrap_or_else(|error| panic!("{module}{error}"));
    outputs
        .iter()
        .filter_map(Datum::as_tensor)
        .map(|y| (y.shape().into(), y.to_f64s().unwrap()))
        .collect()
}

fn are_close(a: &[f64], b: &[f64]) -> bool {
    a.len() == b.len()
        && a.iter()
            .zip(b)
            .all(|(a, b)| (a - b).abs() <= 1e-5 * (1.0 + b.abs()))
}
