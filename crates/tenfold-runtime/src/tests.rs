//! Planning and running, seen through a delegate that records what it is given.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenfold_ir::{Cancellation, Interruption, Op, RunContext, UnaryOp};
use tenfold_tensor::{Datum, DatumRef, Tensor};

use super::*;

/// Takes `neg`, and notes the length of each partition that it compiles.
#[derive(Default)]
struct Negator(Mutex<Vec<usize>>);

struct Negations {
    count: usize,
    shape: Vec<usize>,
}

impl Delegate for Negator {
    fn name(&self) -> &str {
        "negator"
    }

    fn takes(&self, node: &StaticNode, _: &Trace) -> bool {
        node.op == Op::unary(UnaryOp::Neg)
    }

    fn compile(
        &self,
        partition: &Partition<'_>,
        _: &RunContext,
    ) -> Result<Box<dyn Plan>, EvalError> {
        assert_eq!((partition.inputs.len(), partition.outputs.len()), (1, 1));
        self.0.lock().unwrap().push(partition.nodes.len());
        Ok(Box::new(Negations {
            count: partition.nodes.len(),
            shape: partition.trace[partition.inputs[0]].shape.to_vec(),
        }))
    }
}

impl Plan for Negations {
    fn run(&self, call: &mut Call<'_>, outputs: &mut Vec<Tensor>) -> Result<(), EvalError> {
        let sign = (-1.0f32).powi(self.count as i32);
        let elements = call
            .input(0)
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| sign * f32::from_le_bytes(bytes));
        outputs.push(Tensor::new(&self.shape, elements.collect())?);
        Ok(())
    }

    fn bytes(&self) -> usize {
        0
    }
}

fn load(text: &str) -> (Interpreter, Arc<Negator>) {
    let negator = Arc::new(Negator::default());
    let program = Program::builder(text.parse().unwrap())
        .delegate(negator.clone())
        .build()
        .unwrap();
    (Interpreter::new(&program), negator)
}

fn floats(elements: &[f32]) -> Datum {
    Tensor::vector(elements.to_vec()).into()
}

fn run(interpreter: &mut Interpreter, inputs: &[Datum]) -> Result<Vec<Datum>, RunError> {
    interpreter.run(
        &inputs.iter().map(DatumRef::from).collect::<Vec<_>>(),
        &RunContext::default(),
    )
}

#[test]
fn a_delegate_gets_the_largest_partitions() {
    let (mut interpreter, negator) =
        load("x: f32[n]; a = neg x; e = abs x; b = neg a; c = add b, e; y = neg c; return y");
    assert_eq!(
        run(&mut interpreter, &[floats(&[1.0, -2.0])]).unwrap(),
        [floats(&[-2.0, -0.0])]
    );
    assert_eq!(*negator.0.lock().unwrap(), [2, 1]);
}

#[test]
fn plans_are_kept_for_recent_shapes_only() {
    let (mut interpreter, negator) = load("x: f32[n]; y = neg x; return y");
    let mut plans_after = |sizes: &[usize]| {
        for &size in sizes {
            assert_eq!(
                run(&mut interpreter, &[floats(&vec![1.0; size])]).unwrap(),
                [floats(&vec![-1.0; size])]
            );
        }
        negator.0.lock().unwrap().len()
    };
    assert_eq!(plans_after(&[1, 2, 1, 2]), 2);
    assert_eq!(plans_after(&Vec::from_iter(3..=200)), 200);
    assert_eq!(plans_after(&[200, 1]), 201);
}

#[test]
fn shape_arithmetic_leaves_no_step() {
    let (mut interpreter, _) =
        load("x: f32[n]; s = shape x; t = concat [1], s {axis: 0}; y = reshape x, t; return y");
    interpreter.start_profile();
    let outputs = run(&mut interpreter, &[floats(&[1.0, 2.0])]).unwrap();
    assert_eq!(outputs[0].as_tensor().unwrap().shape(), [1, 2]);
    let kernels: Vec<_> = interpreter
        .take_profile()
        .steps
        .into_iter()
        .map(|step| step.kernel)
        .collect();
    assert_eq!(kernels, ["reshape"]);
}

#[test]
fn planning_resumes_after_a_size_that_depends_on_the_data() {
    let text = "x: f32[4]; a = abs x; b = identity a; c = greater x, 0.0; k = compress a, c; m = neg k; s = add a, b; t = add s, b; return m, t";
    let (mut interpreter, negator) = load(text);
    for (x, kept) in [
        ([1., -2., 3., -4.], &[-1., -3.][..]),
        ([1., -2., -3., -4.], &[-1.]),
        ([-1., 2., -3., 4.], &[-2., -4.]),
    ] {
        assert_eq!(
            run(&mut interpreter, &[floats(&x)]).unwrap(),
            [floats(kept), floats(&[3., 6., 9., 12.])]
        );
    }
    assert_eq!(negator.0.lock().unwrap().len(), 2);
}

#[test]
fn each_branch_has_its_own_plan_and_its_own_constants() {
    let text = "x: f32[1]; c: bool[]
        w, v = if c then { a = neg x; return [2.0], a } else { return [3.0], x }
        s = mul w, w; y = add v, s; return y";
    let (mut interpreter, _) = load(text);
    for (condition, expected) in [(true, 3.0), (false, 10.0), (true, 3.0)] {
        let outputs = run(
            &mut interpreter,
            &[floats(&[1.0]), Tensor::scalar(condition).into()],
        )
        .unwrap();
        assert_eq!(outputs, [floats(&[expected])]);
    }
}

const DOUBLING_LOOP: &str = "x: f32[2]; n: i64[]; step = abs x
    y = loop n, _, x body { i: i64[]; c: bool[]; v: f32[2]; a = neg v; b = sub step, a; return c, b }
    return y";

#[test]
fn a_loop_body_is_planned_once_and_sees_outer_values() {
    let (mut interpreter, negator) = load(DOUBLING_LOOP);
    let outputs = run(
        &mut interpreter,
        &[floats(&[1.0, -2.0]), Tensor::scalar(3i64).into()],
    )
    .unwrap();
    assert_eq!(outputs, [floats(&[4.0, 4.0])]);
    assert_eq!(negator.0.lock().unwrap().len(), 1);
}

#[test]
fn limits_stop_a_run() {
    let (mut interpreter, _) = load(DOUBLING_LOOP);
    let cancellation = Cancellation::default();
    cancellation.cancel();
    let mut stopped_by = |cx: RunContext| {
        let inputs = [floats(&[1.0, 2.0]).into(), Tensor::scalar(i64::MAX).into()];
        interpreter
            .run(&inputs, &cx)
            .unwrap_err()
            .interruption()
            .cloned()
    };
    assert_eq!(
        stopped_by(RunContext::default().with_timeout(Duration::from_millis(5))),
        Some(Interruption::Timeout)
    );
    assert_eq!(
        stopped_by(RunContext::default().with_cancellation(&cancellation)),
        Some(Interruption::Cancelled)
    );
    assert!(matches!(
        stopped_by(RunContext::default().with_memory_limit(12)),
        Some(Interruption::MemoryLimit { .. })
    ));
}

#[test]
fn one_symbol_is_one_size() {
    let (mut interpreter, _) = load("a: f32[n]; b: f32[n]; y = add a, b; return y");
    assert_eq!(
        run(&mut interpreter, &[floats(&[1.0, 2.0]), floats(&[1.0])])
            .unwrap_err()
            .to_string(),
        r#"input "b": expected f32[n], got f32[1]: axis 0 has size 1, but input "a" makes n 2"#
    );
}
