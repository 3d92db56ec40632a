//! Writes modules, and checks the files' structs and the answers of what is read back.

mod files;
mod foreign;

use tenfold_ir::{
    Attribute, BinaryOp, DType, Datum, Module, Op, Quantization, RunContext, Tensor, Type, Variable,
};
use tenfold_ops::Evaluator;

use super::{to_bytes, write};
use crate::file::{self, Layout, archive};
use crate::{Dialect, Signature};

fn numbers(count: usize, seed: usize) -> Vec<f32> {
    (0..count)
        .map(|index| ((index * 37 + seed * 11) % 23) as f32 / 4.0 - 2.5)
        .collect()
}

/// Parses a module in which an input named `w…` stands for a constant.
fn module(text: &str) -> Module {
    let weight = |(seed, statement): (usize, &str)| match statement.trim().split_once(": ") {
        Some((name, ty)) if name.starts_with('w') && !statement.contains('=') => {
            let sizes = ty
                .split(['[', ',', ']'])
                .filter_map(|size| size.trim().parse::<usize>().ok());
            format!("{name} = const {ty} {:?}", numbers(sizes.product(), seed))
        }
        _ => statement.into(),
    };
    text.split(';')
        .enumerate()
        .map(weight)
        .collect::<Vec<_>>()
        .join(";")
        .parse()
        .unwrap()
}

fn answers(module: &Module) -> Vec<(Vec<usize>, Vec<f64>)> {
    let graph = &module.main().unwrap().graph;
    let input = |(seed, &input)| {
        let shape: Vec<_> = graph
            .ty(input)
            .shape()
            .unwrap()
            .iter()
            .map(|dim| dim.as_usize().unwrap_or(2))
            .collect();
        Datum::from(Tensor::new(&shape, numbers(shape.iter().product(), seed)).unwrap())
    };
    let inputs = graph.inputs().iter().enumerate().map(input).collect();
    let outputs = Evaluator::new(module)
        .run(inputs, &RunContext::default())
        .unwrap();
    outputs
        .iter()
        .map(|y| y.as_tensor().unwrap())
        .map(|y| (y.shape().to_vec(), y.to_f64s().unwrap()))
        .collect()
}

fn parsed(bytes: Vec<u8>) -> file::Model {
    file::parse(&bytes.into()).unwrap()
}

fn serialized(model: &file::Model, max_bytes: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    Layout::of(model, max_bytes)
        .unwrap()
        .write(&mut bytes)
        .unwrap();
    bytes
}

/// The operators that a module is written as, once the file is seen to give its answers under its names.
#[track_caller]
fn operators(source: &Module, dialect: Dialect) -> String {
    let bytes = to_bytes(source, dialect).unwrap();
    let back = crate::read_bytes(bytes.clone()).unwrap();
    assert_eq!(
        back.main().unwrap().output_names,
        source.main().unwrap().output_names
    );
    for ((shape, expected), (found_shape, found)) in answers(source).into_iter().zip(answers(&back))
    {
        assert_eq!(shape, found_shape);
        assert!(
            expected
                .iter()
                .zip(&found)
                .all(|(a, b)| (a - b).abs() < 1e-4),
            "{expected:?} became {found:?}"
        );
    }
    let names = |own: &file::Subgraph| {
        own.operators
            .iter()
            .map(|op| op.code.name())
            .collect::<Vec<_>>()
            .join(" ")
    };
    parsed(bytes)
        .subgraphs
        .iter()
        .map(names)
        .collect::<Vec<_>>()
        .join(" | ")
}

#[track_caller]
fn check(text: &str, expected: &str) {
    assert_eq!(
        operators(&module(text), Dialect::Tflite),
        expected,
        "{text}"
    );
}

#[test]
fn activations_and_biases_join_the_operator_before_them() {
    check(
        "x: f32[n, 2, 3]; w: f32[3, 4]; wb: f32[4]; p = matmul x, w; s = add wb, p; y = relu s; return y",
        "FULLY_CONNECTED",
    );
    check(
        "x: f32[4]; s = add x, x; y = relu s; return y, s",
        "ADD RELU",
    );
    check(
        "x: f32[4]; s = add x, x; t = identity s; y = relu t; z = neg s; return y, z",
        "ADD RELU NEG",
    );
    check(
        "x: f32[4]; w: f32[4]; p = mul x, w; s = relu p; y = relu s; return y",
        "MUL RELU",
    );
}

#[test]
fn a_sum_with_a_mask_stays_infinite_where_that_can_be_seen() {
    let masked = "x: f32[4]; m = const f32[4] [0.0, -inf, 0.0, -inf]; s = add x, m";
    check(
        &format!("{masked}; y = softmax s {{axis: -1}}; return y"),
        "ADD SOFTMAX",
    );
    check(
        &format!("{masked}; y = exp s; return y"),
        "ADD EQUAL MINIMUM SELECT_V2 EXP",
    );
}

#[test]
fn a_float_still_wraps_around_in_a_narrow_integer() {
    check("x: f32[8]; y = cast x {to: u8}; return y", "CAST CAST");
    check("x: f32[8]; y = cast x {to: i32}; return y", "CAST");
}

#[test]
fn windows_take_same_padding_where_that_is_theirs() {
    let conv = |size: usize, window: &str, weights: &str, groups: usize| {
        let op =
            format!("conv x, w {{window: {{layout: channels_last, {window}}}, groups: {groups}}}");
        format!("x: f32[1, {size}, {size}, 2]; w: f32[{weights}]; y = {op}; return y")
    };
    check(
        &conv(6, "strides: [2, 2], pads: [0, 0, 1, 1]", "4, 2, 3, 3", 1),
        "CONV_2D",
    );
    check(
        &conv(6, "strides: [2, 2], pads: [1, 1, 1, 1]", "4, 2, 3, 3", 1),
        "PAD CONV_2D",
    );
    check(
        &conv(5, "dilations: [2, 1], pads: [2, 0, 2, 1]", "4, 1, 3, 2", 2),
        "DEPTHWISE_CONV_2D",
    );
    check(
        "x: f32[1, 2, 4, 4]; w: f32[3, 2, 2, 2]; y = conv x, w; return y",
        "TRANSPOSE CONV_2D TRANSPOSE",
    );
}

#[test]
fn nearest_resizing_keeps_its_pixels() {
    let text = |from: &str, to: usize| {
        let kind = "interpolation: nearest, coordinates: asymmetric, rounding: floor, axes: [1, 2]";
        format!("x: f32[1, {from}, 1, 1]; y = resize x, _, _, [{to}, 1] {{{kind}}}; return y")
    };
    check(&text("14", 28), "RESIZE_NEAREST_NEIGHBOR");
    check(&text("14", 16), "GATHER");
    let error = to_bytes(&module(&text("n", 16)), Dialect::Tflite)
        .unwrap_err()
        .to_string();
    assert!(error.ends_with("so the sizes must be known"), "{error}");
}

#[test]
fn half_precision_weights_stay_half() {
    let text = "x: f32[1, 4, 4, 2]; w: f16[3, 2, 2, 2]; wide = cast w {to: f32}
        k = transpose wide {perm: [0, 3, 1, 2]}; y = conv x, k {window: {layout: channels_last}}; return y";
    check(&text.replace('\n', ";"), "DEQUANTIZE CONV_2D");
}

#[test]
fn an_output_that_is_also_an_input_gets_its_own_name() {
    check("x: f32[2]; y = identity x; return y", "RESHAPE");
}

#[test]
fn a_reshape_that_copies_sizes_reads_them_only_if_it_must() {
    let text = |shape| format!("x: f32[{shape}, 6]; y = reshape x, [0, 0, 2, 3]; return y");
    check(&text("n, 4"), "RESHAPE");
    check(&text("n, m"), "SHAPE CONCATENATION GATHER RESHAPE");
}

#[test]
fn a_loop_tests_its_condition_in_one_place() {
    let text = |first: &str| {
        format!(
            "x: f32[]; limit = const f32[] [9]; step = const f32[] [4]; c = {first} x, limit
            y = loop _, c, x body {{ i: i64[]; holds: bool[]; v: f32[]; n = add v, step; d = less n, limit; return d, n }}
            return y"
        )
    };
    check(&text("less"), "WHILE | LESS | ADD");
    check(&text("greater"), "GREATER WHILE |  | ADD LESS");
}

#[test]
fn each_dialect_converts_to_the_other() {
    let source = module("x: f32[2, 4]; w: f32[4]; y = rms_norm x, w {epsilon: 0.01}; return y");
    assert_eq!(operators(&source, Dialect::Circle), "RMS_NORM");
    let circle = to_bytes(&source, Dialect::Circle).unwrap();
    assert_eq!(&circle[4..8], b"CIR0");
    let circle = crate::read_bytes(circle).unwrap();
    assert_eq!(
        operators(&circle, Dialect::Tflite),
        "MUL MEAN ADD RSQRT MUL MUL"
    );
    let tflite = crate::read_bytes(to_bytes(&circle, Dialect::Tflite).unwrap()).unwrap();
    assert_eq!(
        operators(&tflite, Dialect::Circle),
        "MUL MEAN ADD RSQRT MUL MUL"
    );
}

#[test]
fn what_a_dialect_lacks_is_refused_by_name_and_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let error = write(
        &module("x: f32[2]; y = erf x; return y"),
        folder.path().join("m.circle"),
        Dialect::Circle,
    );
    assert_eq!(
        error.unwrap_err().to_string(),
        "erf node that gives \"y\": Circle has no such operator"
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_type_that_litert_lacks_is_widened() {
    let through = |dtype: &str, statements: &str| {
        format!(
            "f: f32[2, 2]; big = mul f, 40.0; x = cast big {{to: {dtype}}}; {statements}; return y"
        )
    };
    check(
        &through("i8", "y = mul x, x"),
        "MUL CAST CAST CAST CAST MUL CAST",
    );
    check(
        &through("i8", "y = less x, i8[] 3"),
        "MUL CAST CAST CAST CAST LESS",
    );
    check(&through("f16", "y = abs x"), "MUL CAST CAST ABS CAST");
    check(&through("i64", "y = abs x"), "MUL CAST NEG MAXIMUM");
    check(
        "x: f32[n, 3]; s = shape x; y = div s, 2; return y",
        "SHAPE DIV CAST",
    );
}

#[test]
fn an_index_that_may_be_negative_is_counted_from_the_start() {
    let text = "x: f32[4]; f: f32[3]; i = cast f {to: i32}; y = gather x, i; return y";
    check(text, "CAST SHAPE GATHER LESS ADD SELECT_V2 GATHER");
    let written = crate::read_bytes(to_bytes(&module(text), Dialect::Tflite).unwrap()).unwrap();
    assert_eq!(
        operators(&written, Dialect::Tflite)
            .matches("SELECT_V2")
            .count(),
        1
    );
}

#[test]
fn what_litert_cannot_run_is_refused_by_name() {
    for (text, cause) in [
        (
            "x: f64[2]; y = exp x; return y",
            "exp node that gives \"y\": LiteRT's EXP takes no f64",
        ),
        (
            "x: i64[2]; y = div x, x; return y",
            "LiteRT's DIV takes no i64",
        ),
        (
            "x: u64[2]; y = cast x {to: f32}; return y",
            "LiteRT's CAST takes no u64",
        ),
        (
            "x: f32[2, 0]; y = softmax x; return y",
            "LiteRT's SOFTMAX takes no empty tensor",
        ),
        (
            "x: f32[1, 1, 1, 1, 1, 2]; y = matmul x, f32[1, 2, 1] [1, 2]; return y",
            "BATCH_MATMUL takes at most 5 axes",
        ),
        ("x: i32[2]; y = pow x, 0.5; return y", "float exponent"),
    ] {
        let error = to_bytes(&module(text), Dialect::Tflite)
            .unwrap_err()
            .to_string();
        assert!(error.ends_with(cause), "{error}");
    }
}

#[test]
fn a_variable_gets_its_first_value_once() {
    let mut source = module("x: f32[2]; y = neg x; return y");
    let graph = &mut source.functions[0].graph;
    let root = graph.root();
    let x = graph.inputs()[0];
    let ty = Type::tensor(DType::F32, [2]);
    let variable = "total".to_owned();
    let read = Op::ReadVariable {
        variable: variable.clone(),
    };
    let read = graph
        .at_end(root)
        .node_with_types(read, &[], &[], vec![ty.clone()]);
    let old = graph.node(read).outputs()[0];
    let new = graph
        .at_end(root)
        .op(Op::binary(BinaryOp::Add), &[old, x])
        .unwrap();
    graph.at_end(root).node_with_types(
        Op::AssignVariable { variable },
        &[Some(new)],
        &[],
        Vec::new(),
    );
    graph.set_outputs(root, &[new]);
    source.variables.push(Variable::new(
        "total",
        ty,
        Some(Tensor::vector(vec![1f32, 2.0])),
    ));
    let expected =
        "CALL_ONCE VAR_HANDLE READ_VARIABLE ADD ASSIGN_VARIABLE | VAR_HANDLE ASSIGN_VARIABLE";
    assert_eq!(operators(&source, Dialect::Tflite), expected);
}

#[test]
fn quantized_and_custom_operators_come_back_as_they_were() {
    let mut source = parsed(
        to_bytes(
            &module("x: f32[2]; s = add x, x; y = neg s; return y"),
            Dialect::Tflite,
        )
        .unwrap(),
    );
    let subgraph = &mut source.subgraphs[0];
    for (tensor, zero) in subgraph.tensors.iter_mut().zip(1..) {
        tensor.element = file::Element::Data(DType::I8);
        tensor.quantization = Some(Quantization {
            scales: vec![0.5 / zero as f32],
            zero_points: vec![zero],
            axis: 0,
        });
    }
    subgraph.operators[0].version = 2;
    subgraph.operators[0]
        .options
        .insert("fused_activation_function".into(), Attribute::Int(3));
    subgraph.operators[1].code = file::Code::Custom("Own".into());
    subgraph.operators[1].custom_options = vec![7, 8];
    let module = crate::read_bytes(serialized(&source, usize::MAX)).unwrap();
    let back = parsed(to_bytes(&module, Dialect::Circle).unwrap());
    assert_eq!(
        format!("{:#?}", back.subgraphs),
        format!("{:#?}", source.subgraphs)
    );
}
