//! The rule that each cargo feature of the facade builds alone, and brings in only what it needs.

use crate::Result;
use crate::workspace::{cargo, run};

/// The arguments that pick the facade with only the features that follow.
const ONLY: &str = "--locked --package tenfold --no-default-features --features";

const FEATURES: &[&str] = &[
    "",
    "gpu",
    "graphmode",
    "json",
    "ndarray",
    "onnx",
    "paddle",
    "svg",
    "tflite",
];

pub fn check() -> Result {
    for feature in FEATURES {
        run(cargo(&format!("clippy {ONLY}")).args([feature, "--", "-D", "warnings"]))?;
    }
    let tree = cargo(&format!(
        "tree --edges normal,build --prefix none {ONLY} onnx"
    ))
    .output()?;
    if !tree.status.success() {
        return Err("`cargo tree` failed".into());
    }
    let is_unwanted = |line: &&str| {
        ["wgpu", "naga", "pyo3", "ruff_"]
            .iter()
            .any(|name| line.starts_with(name))
    };
    match str::from_utf8(&tree.stdout)?.lines().find(is_unwanted) {
        Some(unwanted) => Err(format!("the ONNX-only build depends on {unwanted}").into()),
        None => Ok(()),
    }
}
