//! Worked values for the kernels and the evaluator.

mod any_operands;
mod control;
mod elementwise;
mod movement;
mod numeric;
mod properties;
mod searching;
mod spectra;

use tenfold_ir::{Datum, Module, RunContext};
use tenfold_ops::{EvalError, Evaluator};

fn run(text: &str) -> Result<Vec<Datum>, EvalError> {
    let module: Module = text
        .parse()
        .unwrap_or_else(|error| panic!("{text}: {error}"));
    Evaluator::new(&module).run(Vec::new(), &RunContext::default())
}

/// Checks the outputs of nodes, of which the last gives `y`, or `y, z`, against literals. Floats may be off by rounding.
#[track_caller]
fn check(nodes: &str, expected: &[&str]) {
    let text = format!(
        "{nodes}; return {}",
        ["y", "z", "w"][..expected.len()].join(", ")
    );
    let found = run(&text).unwrap_or_else(|error| panic!("{nodes}: {error}"));
    for (found, literal) in found.iter().zip(expected) {
        let expected = run(&format!("y = identity {literal}; return y")).unwrap();
        let found = found.as_tensor().unwrap();
        let expected = expected[0].as_tensor().unwrap();
        let is_close = |(a, b): (f64, f64)| {
            a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() < 1e-6 * b.abs().min(1e30)
        };
        let is_rounded = || {
            found
                .to_f64s()
                .unwrap()
                .into_iter()
                .zip(expected.to_f64s().unwrap())
                .all(is_close)
        };
        let is_alike = (found.dtype(), found.shape()) == (expected.dtype(), expected.shape());
        assert!(
            found == expected || (is_alike && found.dtype().is_float() && is_rounded()),
            "{nodes}: {found:?}, not {expected:?}"
        );
    }
}

/// Checks the one output of each operation.
#[track_caller]
fn check_all(cases: &[(&str, &str)]) {
    for (operation, expected) in cases {
        check(&format!("y = {operation}"), &[expected]);
    }
}

#[track_caller]
fn check_fails(nodes: &str, cause: &str) {
    let error = run(&format!("{nodes}; return y"))
        .expect_err(nodes)
        .to_string();
    assert!(error.contains(cause), "{nodes}: {error}");
}
