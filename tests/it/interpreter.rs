//! The interpreter's step-by-step calls.

use std::sync::Arc;

use tenfold::InterpreterError::*;
use tenfold::ir::{BinaryOp, Op};
use tenfold::runtime::{Call, EvalError, Partition, Plan, StaticNode, Trace};
use tenfold::{DType, Delegate, Interpreter, Options, RunContext, Tensor};

use crate::{DIGITS, waves};

const SHAPE: [usize; 4] = [1, 8, 8, 3];

pub const MULTI_ADD: &str =
    "a: f32[1, 8, 8, 3]; b: f32[1, 8, 8, 3]; c: f32[1, 8, 8, 3]; d: f32[1, 8, 8, 3]
    i = add b, c; x = add a, i; y = add d, i; return x, y";

fn open(text: &str) -> Interpreter {
    Interpreter::from_bytes(text.as_bytes().to_vec(), None, None)
        .unwrap_or_else(|error| panic!("{error}"))
}

fn floats(interpreter: &Interpreter, output: usize) -> Vec<f32> {
    interpreter
        .output(output)
        .unwrap()
        .tensor
        .as_slice()
        .unwrap()
        .to_vec()
}

/// Takes additions of two computed `f32` tensors of one shape, and nothing else.
struct Additions;

/// Values are numbered in the order in which they become known: the partition's inputs, then each sum.
struct Sums {
    inputs: usize,
    operands: Vec<[usize; 2]>,
    outputs: Vec<(usize, Vec<usize>)>,
}

impl Delegate for Additions {
    fn name(&self) -> &str {
        "additions"
    }

    fn takes(&self, node: &StaticNode, trace: &Trace) -> bool {
        let fits = |&operand| {
            let operand = &trace[operand];
            let sum = &trace[node.outputs[0]];
            operand.dtype == DType::F32 && operand.shape == sum.shape && operand.constant.is_none()
        };
        node.op == Op::binary(BinaryOp::Add) && node.inputs.iter().flatten().all(fits)
    }

    fn compile(
        &self,
        partition: &Partition<'_>,
        _: &RunContext,
    ) -> Result<Box<dyn Plan>, EvalError> {
        let sums = partition.nodes.iter().map(|node| node.outputs[0]);
        let known: Vec<_> = partition.inputs.iter().copied().chain(sums).collect();
        let number = |value| known.iter().position(|&other| other == value).unwrap();
        let operands = partition
            .nodes
            .iter()
            .map(|node| [0, 1].map(|index| number(node.input(index).unwrap())));
        let outputs = partition
            .outputs
            .iter()
            .map(|&value| (number(value), partition.trace[value].shape.to_vec()));
        Ok(Box::new(Sums {
            inputs: partition.inputs.len(),
            operands: operands.collect(),
            outputs: outputs.collect(),
        }))
    }
}

impl Plan for Sums {
    fn run(&self, call: &mut Call<'_>, outputs: &mut Vec<Tensor>) -> Result<(), EvalError> {
        let input = |index| {
            call.input(index)
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f32::from_le_bytes)
                .collect()
        };
        let mut values: Vec<Vec<f32>> = (0..self.inputs).map(input).collect();
        for &[a, b] in &self.operands {
            values.push(
                values[a]
                    .iter()
                    .zip(&values[b])
                    .map(|(a, b)| a + b)
                    .collect(),
            );
        }
        for (value, shape) in &self.outputs {
            outputs.push(Tensor::new(shape, values[*value].clone())?);
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        size_of_val(&*self.operands)
    }
}

#[test]
fn options_and_delegates_read_back_as_given() {
    let path = format!("{DIGITS}/model.onnx");
    let plain = Interpreter::open(&path, None, None).unwrap();
    assert!(plain.options().is_none() && plain.delegates().is_none());
    let full = Interpreter::open(
        &path,
        Some(Options::new().threads(2)),
        Some(vec![Arc::new(Additions)]),
    )
    .unwrap();
    assert_eq!(
        (
            full.options().unwrap().thread_count(),
            full.delegates().unwrap().len()
        ),
        (Some(2), 1)
    );
    let empty = Interpreter::open(&path, Some(Options::new()), Some(Vec::new())).unwrap();
    assert_eq!(
        (
            empty.options().unwrap().thread_count(),
            empty.delegates().unwrap().len()
        ),
        (None, 0)
    );
}

/// Runs the multi-add model, of any format, at a shape.
pub fn check_multi_add(interpreter: &mut Interpreter, shape: &[usize]) {
    assert_eq!(
        (
            interpreter.input_tensor_count(),
            interpreter.output_tensor_count()
        ),
        (4, 2)
    );
    let inputs = [0, 1, 2, 3].map(|phase| waves(shape, phase));
    (0..4).for_each(|index| interpreter.resize_input(index, shape).unwrap());
    interpreter.allocate_tensors().unwrap();
    for (index, name) in ["a", "b", "c", "d"].into_iter().enumerate() {
        interpreter
            .copy_to_input(index, inputs[index].bytes())
            .unwrap();
        let input = interpreter.input(index).unwrap();
        assert_eq!(
            (input.name.as_str(), &input.tensor, input.quantization),
            (name, &inputs[index], None)
        );
    }
    interpreter.invoke().unwrap();
    let [a, b, c, d] = inputs
        .each_ref()
        .map(|input| input.as_slice::<f32>().unwrap());
    for (index, (name, first)) in [("x", a), ("y", d)].into_iter().enumerate() {
        let sums = (0..a.len()).map(|at| first[at] + (b[at] + c[at])).collect();
        let output = interpreter.output(index).unwrap();
        assert_eq!(
            (output.name.as_str(), output.tensor),
            (name, Tensor::new(shape, sums).unwrap())
        );
    }
}

#[test]
fn multi_add_runs_with_and_without_a_delegate() {
    for delegates in [None, Some(vec![Arc::new(Additions) as Arc<dyn Delegate>])] {
        check_multi_add(
            &mut Interpreter::from_bytes(MULTI_ADD.as_bytes().to_vec(), None, delegates).unwrap(),
            &SHAPE,
        );
    }
}

fn as_tflite(text: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.tflite");
    tenfold::Optimizer::new()
        .write(text.parse().unwrap(), &path)
        .unwrap();
    std::fs::read(path).unwrap()
}

#[test]
fn a_tflite_model_takes_other_shapes_than_it_declares() {
    for delegates in [None, Some(vec![Arc::new(Additions) as Arc<dyn Delegate>])] {
        let mut interpreter =
            Interpreter::from_bytes(as_tflite(MULTI_ADD), None, delegates).unwrap();
        [&SHAPE[..], &[2, 2, 2, 3], &[5], &SHAPE]
            .iter()
            .for_each(|shape| check_multi_add(&mut interpreter, shape));
        interpreter.resize_input(0, &[1, 8, 8, 2]).unwrap();
        assert!(matches!(
            interpreter.allocate_tensors(),
            Err(FailedToAllocateTensors(_))
        ));
    }
}

#[test]
fn what_a_delegate_leaves_still_runs() {
    let text = "a: f32[2]; b: f32[2]; s = add a, b; p = mul s, b; y = add p, a; return y";
    let mut interpreter = Interpreter::from_bytes(
        text.as_bytes().to_vec(),
        None,
        Some(vec![Arc::new(Additions)]),
    )
    .unwrap();
    interpreter.allocate_tensors().unwrap();
    interpreter
        .set_input(0, Tensor::vector(vec![1.0f32, 2.0]))
        .unwrap();
    interpreter
        .set_input(1, Tensor::vector(vec![3.0f32, 4.0]))
        .unwrap();
    interpreter.start_profile();
    interpreter.invoke().unwrap();
    assert_eq!(floats(&interpreter, 0), [13.0, 26.0]);
    let steps = interpreter.take_profile().steps;
    assert_eq!(
        steps.iter().filter(|step| step.delegate == "cpu").count(),
        1,
        "{steps:?}"
    );
    assert!(
        steps.iter().all(|step| step.delegate != "reference"),
        "{steps:?}"
    );
}

#[test]
fn each_misuse_has_its_error() {
    assert!(matches!(
        Interpreter::open(format!("{DIGITS}/none"), None, None),
        Err(FailedToLoadModel(_))
    ));
    let unknown = b"x: f32[1]; y: f32[1] = opaque x {name: \"Mystery\"}; return y".to_vec();
    assert!(matches!(
        Interpreter::from_bytes(unknown, None, None),
        Err(FailedToCreateInterpreter(_))
    ));

    let mut it = open("x: i32[n]; k: i32[n]; y = div x, k; return y");
    assert!(matches!(it.input(0), Err(AllocateTensorsRequired)));
    assert!(matches!(it.invoke(), Err(AllocateTensorsRequired)));
    assert!(matches!(it.output(0), Err(InvokeInterpreterRequired)));
    assert!(matches!(
        it.copy_to_input(0, &[0; 4]),
        Err(FailedToCopyDataToInputTensor { index: 0, .. })
    ));
    assert!(matches!(
        it.input(2),
        Err(InvalidTensorIndex {
            index: 2,
            max_index: Some(1)
        })
    ));
    assert!(matches!(
        it.output(1),
        Err(InvalidTensorIndex {
            index: 1,
            max_index: Some(0)
        })
    ));
    assert!(matches!(
        it.resize_input(2, &[1]),
        Err(InvalidTensorIndex { .. })
    ));
    assert!(matches!(
        it.resize_input(0, &[1, 2]),
        Err(FailedToResizeInputTensor { index: 0, .. })
    ));
    it.allocate_tensors().unwrap();
    assert!(matches!(
        it.copy_to_input(0, &[0; 3]),
        Err(InvalidTensorDataCount {
            provided: 3,
            required: 4
        })
    ));
    assert!(matches!(
        it.set_input(0, Tensor::vector(vec![1.0f32])),
        Err(InvalidTensorDataType { .. })
    ));
    assert!(
        matches!(it.invoke(), Err(FailedToInvoke(cause)) if cause.to_string().contains("division by zero"))
    );
    it.resize_input(0, &[2]).unwrap();
    assert!(matches!(it.invoke(), Err(AllocateTensorsRequired)));
    assert!(matches!(
        it.allocate_tensors(),
        Err(FailedToAllocateTensors(_))
    ));
    it.resize_input(1, &[2]).unwrap();
    it.allocate_tensors().unwrap();
    assert_eq!(it.input(1).unwrap().tensor, Tensor::vector(vec![0i32; 2]));
}

const ACCUMULATOR: &str = "variable total: f32[1] = [0.0]
    entry add_to { x: f32[1]; old: f32[1] = read_variable {variable: \"total\"}; y = add old, x
        assign_variable y {variable: \"total\"}; return y }
    entry scaled { k: f32[1]; old: f32[1] = read_variable {variable: \"total\"}; z = mul old, k; return z }";

#[test]
fn state_carries_on_until_it_is_reset() {
    for (resets, expected) in [(false, [2.0, 4.0, 6.0]), (true, [2.0; 3])] {
        let mut interpreter = Interpreter::from_bytes(as_tflite(ACCUMULATOR), None, None).unwrap();
        interpreter.allocate_tensors().unwrap();
        interpreter.copy_to_input(0, &2.0f32.to_le_bytes()).unwrap();
        for total in expected {
            interpreter.invoke().unwrap();
            assert_eq!(floats(&interpreter, 0), [total]);
            if resets {
                interpreter.reset_variable_tensors();
            }
        }
    }
}

#[test]
fn signatures_run_by_name_and_share_their_state() {
    let mut interpreter = open(ACCUMULATOR);
    assert_eq!(interpreter.signature_keys(), ["add_to", "scaled"]);
    assert!(matches!(
        interpreter.signature_runner("other"),
        Err(FailedToCreateSignatureRunner { .. })
    ));
    interpreter
        .signature_runner("add_to")
        .unwrap()
        .invoke_with([("x", 3.0f32.to_le_bytes())])
        .unwrap();
    let mut runner = interpreter.signature_runner("scaled").unwrap();
    assert_eq!(
        (runner.signature_key(), runner.inputs(), runner.outputs()),
        ("scaled", vec!["k"], vec!["z"])
    );
    assert!(matches!(
        runner.copy_to_input("x", &[]),
        Err(FailedToGetTensor { kind: "input", .. })
    ));
    runner.invoke_with([("k", 5.0f32.to_le_bytes())]).unwrap();
    assert_eq!(
        runner.output("z").unwrap().tensor,
        Tensor::vector(vec![15.0f32])
    );
    interpreter.invoke().unwrap();
    assert_eq!(floats(&interpreter, 0), [6.0]);
}

#[test]
fn a_signature_finds_its_tensors_by_position_too_and_knows_its_output_shapes() {
    let mut interpreter = open("x: f32[n, 2]; y = concat x, x {axis: 0}; return y");
    let mut runner = interpreter.signature_runner("main").unwrap();
    runner.resize_input(0, &[3, 2]).unwrap();
    assert!(matches!(
        runner.output_shapes(),
        Err(AllocateTensorsRequired)
    ));
    runner.allocate_tensors().unwrap();
    assert_eq!(
        runner.output_shapes().unwrap(),
        [Some(vec![Some(6), Some(2)])]
    );
    runner.invoke().unwrap();
    assert_eq!(runner.output(0).unwrap(), runner.output("y").unwrap());
    assert!(matches!(runner.output(1), Err(InvalidTensorIndex { .. })));
}

#[test]
fn allocating_after_a_resize_resets_variable_tensors_alone() {
    let counter = |name: &str, id: &str| {
        let variable = format!("{{variable: {name:?}}}");
        format!(
            "old_{id} = read_variable {variable}; {id} = add old_{id}, one; assign_variable {id} {variable}"
        )
    };
    let body = [counter("state/0/1", "a"), counter("resource//r", "b")].join("\n");
    let mut interpreter = open(&format!(
        "variable \"state/0/1\": f32[1] = [0.0]\nvariable \"resource//r\": f32[1] = [0.0]
        entry main -> (a, b) {{ x: f32[n]; one = const f32[1] [1.0]; {body}; return a, b }}"
    ));
    let mut counts_after = |sizes: &[usize]| {
        sizes
            .iter()
            .for_each(|&size| interpreter.resize_input(0, &[size]).unwrap());
        interpreter.allocate_tensors().unwrap();
        interpreter.invoke().unwrap();
        [floats(&interpreter, 0)[0], floats(&interpreter, 1)[0]]
    };
    assert_eq!(counts_after(&[]), [1.0, 1.0]);
    assert_eq!(counts_after(&[1]), [2.0, 2.0]);
    assert_eq!(counts_after(&[2]), [1.0, 3.0]);
    assert_eq!(counts_after(&[3, 2]), [1.0, 4.0]);
}
