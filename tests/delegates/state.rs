//! State that is appended to.

use tenfold_cpu::Isa;
use tenfold_ir::{Datum, RunContext, Tensor};
use tenfold_ops::Evaluator;
use tenfold_runtime::Interpreter;

use crate::harness::Case;

const LOG: &str = r#"variable log: f32[1, ?] = f32[1, 0] []
    x: f32[1, 1]
    past: f32[1, ?] = read_variable {variable: "log"}
    all = concat past, x {axis: 1}
    assign_variable all {variable: "log"}
    return all"#;

fn add(interpreter: &mut Interpreter, number: usize) -> Tensor {
    let x = Tensor::new(&[1, 1], vec![number as f32]).unwrap();
    let outputs = interpreter
        .run(&[x.into()], &RunContext::default())
        .unwrap();
    outputs[0].as_tensor().unwrap().clone()
}

fn counting(len: usize) -> Tensor {
    Tensor::new(&[1, len], (0..len).map(|number| number as f32).collect()).unwrap()
}

#[test]
fn a_variable_grows_in_place() {
    let mut interpreter = Case::without_inputs(LOG).interpreter(Isa::best(), 1);
    let mut addresses =
        Vec::from_iter((0..1000).map(|number| add(&mut interpreter, number).bytes().as_ptr()));
    addresses.dedup();
    assert!(addresses.len() < 20, "it moved {} times", addresses.len());
    assert_eq!(add(&mut interpreter, 1000), counting(1001));
}

#[test]
fn what_a_caller_holds_never_changes() {
    let mut interpreter = Case::without_inputs(LOG).interpreter(Isa::best(), 1);
    let held = Vec::from_iter((0..20).map(|number| add(&mut interpreter, number)));
    assert_eq!(held, Vec::from_iter((1..=20).map(counting)));
}

#[test]
fn a_loop_appends_to_what_it_carries() {
    let case = Case::without_inputs(
        "x: f32[1, 2]; turns: i64[]
        all, lengths = loop turns, _, x body {
            i: i64[]; c: bool[]; so_far: f32[?, 2]
            sums = reduce_sum so_far, [0]; more = concat so_far, sums {axis: 0}; length = size so_far; return c, more, length
        }
        return all, lengths, x",
    );
    let inputs: Vec<Datum> = vec![
        Tensor::new(&[1, 2], vec![1f32, -3.0]).unwrap().into(),
        Tensor::scalar(12i64).into(),
    ];
    let cx = RunContext::default();
    let mut interpreter = case.interpreter(Isa::best(), 1);
    interpreter.start_profile();
    let outputs = interpreter
        .run(&Vec::from_iter(inputs.iter().map(Into::into)), &cx)
        .unwrap();
    assert_eq!(
        outputs,
        Evaluator::new(&case.module).run(inputs, &cx).unwrap()
    );
    assert!(
        interpreter
            .take_profile()
            .plans
            .iter()
            .any(|plan| plan.contains("append so_far"))
    );
}
