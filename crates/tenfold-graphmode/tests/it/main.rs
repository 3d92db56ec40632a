//! Programs are compiled, validated and run on the reference kernels. The expected values are MindSpore 2.10's.

mod control_flow;
mod errors;
mod files;
mod layers;
mod limits;
mod packages;
mod python;
mod types;

use tenfold_graphmode::{Error, Program, Value};
use tenfold_ir::{DType, RunContext, Tensor, validate};
use tenfold_ops::Evaluator;

/// A program whose `Net` has these bodies, which start on lines 7 and 9 if the first has one line.
fn network(init: &str, construct: &str) -> String {
    let indented = |body: &str| {
        body.trim_matches('\n')
            .lines()
            .map(|line| format!("        {line}\n"))
            .collect::<String>()
    };
    format!(
        "import numpy as np\nimport mindspore as ms\nfrom mindspore import nn, ops, Tensor, Parameter\n\
         class Net(nn.Cell):\n    def __init__(self):\n        super().__init__()\n{}    def construct(self, x):\n{}",
        indented(if init.is_empty() { "pass" } else { init }),
        indented(construct)
    )
}

/// The outputs for a vector, as text, or the error of the run.
fn run_program(program: &Program, x: &[f32]) -> String {
    let compiled = program
        .compile(&[Value::tensor(DType::F32, &[x.len()])])
        .unwrap_or_else(|error| panic!("{error}"));
    let violations = validate(&compiled.module);
    assert!(violations.is_empty(), "{violations:?}");
    match Evaluator::new(&compiled.module).run(
        vec![Tensor::vector(x.to_vec()).into()],
        &RunContext::default(),
    ) {
        Ok(outputs) => outputs
            .iter()
            .map(|output| format!("{:?}", output.as_tensor().unwrap()))
            .collect::<Vec<_>>()
            .join("; "),
        Err(error) => error.to_string(),
    }
}

fn run(init: &str, construct: &str, x: &[f32]) -> String {
    run_program(&Program::from_source(network(init, construct)), x)
}

/// What `construct` returns for a vector of three.
fn result(init: &str, construct: &str) -> Result<Value, Error> {
    let program = Program::from_source(network(init, construct))
        .allow_random_parameters(true)
        .max_steps(200_000);
    program
        .compile(&[Value::tensor(DType::F32, &[3])])
        .map(|compiled| compiled.result)
}

/// Python's text of an expression that `__init__` evaluates after these statements.
fn text(statements: &str, expression: &str) -> String {
    match result(
        &format!(
            "{}\nself.text = repr(({expression}))",
            statements.trim_matches('\n')
        ),
        "return self.text",
    ) {
        Ok(Value::Str(text)) => text,
        Ok(other) => panic!("{other:?}"),
        Err(error) => panic!("{error}"),
    }
}
