//! Small files, built here, read and run on the reference kernels.

mod custom;
mod quantized;

use tenfold_ir::{Attribute, DType, Module, Op, Quantization, RunContext, Tensor, validate};
use tenfold_ops::Evaluator;

use super::read_bytes;
use crate::file::{
    self, Builtin, Code, Element, Layout, MAX_FLATBUFFER_BYTES, Model, Operator, Signature,
    Subgraph,
};

/// A file whose last subgraph is being filled.
struct Sketch(Model);

impl Sketch {
    fn new() -> Sketch {
        Sketch(Model {
            buffers: vec![Default::default()],
            subgraphs: vec![Subgraph::default()],
            ..Model::default()
        })
    }

    fn subgraph(&mut self) -> &mut Subgraph {
        self.0.subgraphs.last_mut().unwrap()
    }

    fn tensor(&mut self, dtype: DType, shape: &[i32]) -> usize {
        let tensors = &mut self.subgraph().tensors;
        tensors.push(file::Tensor {
            element: Element::Data(dtype),
            shape: shape.into(),
            ..Default::default()
        });
        tensors.len() - 1
    }

    fn input(&mut self, dtype: DType, shape: &[i32]) -> usize {
        let tensor = self.tensor(dtype, shape);
        self.subgraph().inputs.push(tensor);
        tensor
    }

    fn constant(&mut self, data: Tensor) -> usize {
        let tensor = self.tensor(
            data.dtype(),
            &data
                .shape()
                .iter()
                .map(|&size| size as i32)
                .collect::<Vec<_>>(),
        );
        self.subgraph().tensors[tensor].buffer = self.0.buffers.len();
        self.0.buffers.push(data.bytes().to_vec().into());
        tensor
    }

    fn scale(&mut self, tensor: usize, scale: f32, zero_point: i64) {
        let quantization = Quantization {
            scales: vec![scale],
            zero_points: vec![zero_point],
            axis: 0,
        };
        self.subgraph().tensors[tensor].quantization = Some(quantization);
    }

    /// Adds an operator, and makes its output the subgraph's.
    fn apply(
        &mut self,
        name: &str,
        inputs: &[usize],
        options: &[(&str, i64)],
        dtype: DType,
    ) -> usize {
        let code = Code::Builtin(Builtin::named(name).unwrap());
        let output = self.tensor(dtype, &[]);
        let options = options
            .iter()
            .map(|&(name, value)| (name.into(), Attribute::Int(value)))
            .collect();
        let inputs = inputs.iter().copied().map(Some).collect();
        self.subgraph()
            .operators
            .push(Operator::new(code, inputs, vec![output], options));
        self.subgraph().outputs = vec![output];
        output
    }

    fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        Layout::of(&self.0, MAX_FLATBUFFER_BYTES)
            .unwrap()
            .write(&mut bytes)
            .unwrap();
        bytes
    }

    fn module(&self) -> Module {
        let module = read_bytes(self.bytes()).unwrap();
        assert!(validate(&module).is_empty(), "{:?}", validate(&module));
        module
    }

    fn run(&self, input: Tensor) -> Tensor {
        run(&mut Evaluator::new(&self.module()), input)
    }

    fn refusal(&self) -> String {
        read_bytes(self.bytes()).unwrap_err().to_string()
    }
}

fn run(evaluator: &mut Evaluator<'_>, input: Tensor) -> Tensor {
    evaluator
        .run(vec![input.into()], &RunContext::default())
        .unwrap()[0]
        .as_tensor()
        .unwrap()
        .clone()
}

fn floats(shape: &[usize], elements: &[f32]) -> Tensor {
    Tensor::new(shape, elements.to_vec()).unwrap()
}

fn convolution() -> Sketch {
    let mut file = Sketch::new();
    let x = file.input(DType::F32, &[1, 1, 2, 2]);
    let weights = file.constant(floats(&[1, 1, 2, 2], &[1.0, 10.0, -100.0, 0.0]));
    let bias = file.constant(floats(&[1], &[300.0]));
    let options = [
        ("stride_h", 1),
        ("stride_w", 1),
        ("fused_activation_function", 1),
    ];
    file.apply("CONV_2D", &[x, weights, bias], &options, DType::F32);
    file
}

#[test]
fn a_convolution_has_channels_last_and_pads_at_the_end() {
    let y = convolution().run(floats(&[1, 1, 2, 2], &[1.0, 2.0, 4.0, 5.0]));
    assert_eq!(y, floats(&[1, 1, 2, 1], &[0.0, 354.0]));
}

#[test]
fn a_quantized_operator_is_one_composite_that_keeps_its_scales() {
    let mut file = Sketch::new();
    let x = file.input(DType::I8, &[1, 2]);
    let weights = file.constant(Tensor::new(&[2, 2], vec![1i8, 2, 127, 127]).unwrap());
    let bias = file.constant(Tensor::vector(vec![8i32, 0]));
    let y = file.apply("FULLY_CONNECTED", &[x, weights, bias], &[], DType::I8);
    file.scale(x, 0.5, -1);
    file.scale(weights, 0.25, 0);
    file.scale(y, 0.5, 3);
    assert_eq!(
        file.run(Tensor::new(&[1, 2], vec![3i8, 5]).unwrap()),
        Tensor::new(&[1, 2], vec![9i8, 127]).unwrap()
    );

    let graph = &file.module().functions[0].graph;
    let nodes: Vec<_> = graph
        .nodes(graph.root())
        .map(|node| graph.node(node).op())
        .collect();
    assert!(matches!(nodes[..], [Op::Composite { name, .. }] if name == "FULLY_CONNECTED"));
    assert_eq!(
        graph
            .ty(graph.outputs()[0])
            .as_tensor()
            .unwrap()
            .quantization
            .as_ref()
            .unwrap()
            .zero_points,
        [3]
    );
}

#[test]
fn a_float_is_cast_to_the_nearest_integer_that_the_type_holds() {
    let cast = |to| {
        let mut file = Sketch::new();
        let x = file.input(DType::F32, &[4]);
        file.apply("CAST", &[x], &[], to);
        file.run(floats(&[4], &[-1.5, -200.0, 300.0, f32::NAN]))
            .to_i64s()
            .unwrap()
    };
    assert_eq!(cast(DType::U8), [0, 0, 255, 255]);
    assert_eq!(cast(DType::I8), [-1, -128, 127, 127]);
    assert_eq!(cast(DType::U32), [0, 0, 300, u32::MAX.into()]);
    assert_eq!(cast(DType::I32), [-1, -200, 300, i32::MAX.into()]);
}

#[test]
fn a_strided_slice_clamps_its_bounds_as_numpy_does() {
    let slice = |bounds: [i32; 3], options: &[(&str, i64)]| {
        let mut file = Sketch::new();
        let x = file.input(DType::I32, &[4]);
        let [begin, end, step] = bounds.map(|bound| file.constant(Tensor::vector(vec![bound])));
        file.apply("STRIDED_SLICE", &[x, begin, end, step], options, DType::I32);
        file.run(Tensor::vector(vec![0, 1, 2, 3]))
            .to_i64s()
            .unwrap()
    };
    assert_eq!(slice([9, -9, -2], &[]), [3, 1]);
    assert_eq!(slice([-9, -9, -1], &[]), [0; 0]);
    assert_eq!(
        slice([0, 0, -1], &[("begin_mask", 1), ("end_mask", 1)]),
        [3, 2, 1, 0]
    );
    assert_eq!(slice([-1, 0, 1], &[("shrink_axis_mask", 1)]), [3]);
}

#[test]
fn nearest_resizing_steps_in_floats_but_through_bytes_in_fixed_point() {
    let pixel = |x: Tensor, size: i32, index: usize| {
        let mut file = Sketch::new();
        let operands = [
            file.input(x.dtype(), &[1, x.len() as i32, 1, 1]),
            file.constant(Tensor::vector(vec![size, 1])),
        ];
        file.apply("RESIZE_NEAREST_NEIGHBOR", &operands, &[], x.dtype());
        file.run(x.reshape(&[1, x.len(), 1, 1]).unwrap())
            .to_f64s()
            .unwrap()[index]
    };
    assert_eq!(
        pixel(Tensor::vector((0..14).collect::<Vec<i32>>()), 16, 8),
        7.0
    );
    assert_eq!(pixel(Tensor::vector(vec![0f32, 1.0]), 82, 41), 0.0);
    assert_eq!(pixel(Tensor::vector(vec![0u8, 1]), 82, 41), 1.0);
}

#[test]
fn sparse_to_dense_may_mix_its_index_types() {
    let mut file = Sketch::new();
    let indices = file.input(DType::I32, &[1]);
    let rest = [
        Tensor::vector(vec![3i64]),
        Tensor::scalar(7i64),
        Tensor::scalar(2i64),
    ]
    .map(|it| file.constant(it));
    file.apply(
        "SPARSE_TO_DENSE",
        &[indices, rest[0], rest[1], rest[2]],
        &[],
        DType::I64,
    );
    assert_eq!(
        file.run(Tensor::vector(vec![1i32])),
        Tensor::vector(vec![2i64, 7, 2])
    );
}

fn recurrent() -> Sketch {
    let mut file = Sketch::new();
    let x = file.input(DType::F32, &[1, 2, 1]);
    let [w, r, b] = [
        floats(&[1, 1], &[1.0]),
        floats(&[1, 1], &[2.0]),
        floats(&[1], &[0.0]),
    ]
    .map(|it| file.constant(it));
    let state = file.tensor(DType::F32, &[1, 1]);
    file.subgraph().tensors[state].is_variable = true;
    file.apply(
        "UNIDIRECTIONAL_SEQUENCE_RNN",
        &[x, w, r, b, state],
        &[],
        DType::F32,
    );
    file
}

#[test]
fn a_variable_tensor_keeps_its_value_between_runs() {
    let module = recurrent().module();
    let ones = floats(&[1, 2, 1], &[1.0, 1.0]);
    let mut evaluator = Evaluator::new(&module);
    assert_eq!(
        run(&mut evaluator, ones.clone()),
        floats(&[1, 2, 1], &[1.0, 3.0])
    );
    assert_eq!(run(&mut evaluator, ones), floats(&[1, 2, 1], &[7.0, 15.0]));
}

/// Doubles its input while that is below 100.
fn doubling() -> Sketch {
    let mut file = Sketch::new();
    let x = file.input(DType::I32, &[]);
    file.apply(
        "WHILE",
        &[x],
        &[("cond_subgraph_index", 1), ("body_subgraph_index", 2)],
        DType::I32,
    );
    for (name, operand, dtype) in [("LESS", 100, DType::Bool), ("MUL", 2, DType::I32)] {
        file.0.subgraphs.push(Subgraph::default());
        let operands = [
            file.input(DType::I32, &[]),
            file.constant(Tensor::scalar(operand)),
        ];
        file.apply(name, &operands, &[], dtype);
    }
    file
}

#[test]
fn a_loop_tests_its_condition_before_each_turn() {
    assert_eq!(doubling().run(Tensor::scalar(3)), Tensor::scalar(192));
    assert_eq!(doubling().run(Tensor::scalar(100)), Tensor::scalar(100));
}

#[test]
fn each_signature_is_an_entry_point_and_the_first_subgraph_is_the_default() {
    let mut file = doubling();
    let signature = Signature {
        key: "twice".into(),
        inputs: vec![("x".into(), 0)],
        outputs: vec![("y".into(), 2)],
    };
    file.0.signatures.push((signature, 2));
    let module = file.module();
    assert_eq!(
        module
            .functions
            .iter()
            .map(|function| &function.name)
            .collect::<Vec<_>>(),
        ["main", "twice"]
    );
    assert_eq!(crate::signatures(&module)[0].outputs, [("y".into(), 0)]);
}

#[test]
fn faults_are_named_with_their_place() {
    let mut file = convolution();
    file.subgraph().tensors[1].buffer = 0;
    assert!(
        file.refusal()
            .starts_with("operator 0 (CONV_2D) of subgraph 0: tensor 1"),
        "{}",
        file.refusal()
    );

    let mut file = doubling();
    file.0.subgraphs[0].operators[0]
        .options
        .insert("body_subgraph_index".into(), Attribute::Int(0));
    assert!(
        file.refusal().ends_with("more than 16 deep"),
        "{}",
        file.refusal()
    );
}

#[test]
fn a_cut_or_damaged_file_is_refused_or_read_but_never_panics() {
    for bytes in [convolution(), recurrent(), doubling()].map(|file| file.bytes()) {
        for length in 0..bytes.len() {
            let is_refused = read_bytes(bytes[..length].to_vec()).is_err();
            assert!(
                is_refused || bytes[length..].iter().all(|&byte| byte == 0),
                "{length} bytes were enough"
            );
        }
        for (position, byte) in
            (0..bytes.len()).flat_map(|position| [0, 1, 0x7f, 0xff].map(|byte| (position, byte)))
        {
            let mut damaged = bytes.clone();
            damaged[position] = byte;
            match read_bytes(damaged) {
                Ok(module) => assert!(module.main().is_some()),
                Err(error) => assert!(!error.to_string().contains(char::is_control)),
            }
        }
    }
}

#[test]
fn a_random_operator_without_a_seed_draws_anew_in_each_run() {
    let mut file = Sketch::new();
    let shape = file.input(DType::I32, &[1]);
    file.apply("RANDOM_UNIFORM", &[shape], &[], DType::F32);
    let module = file.module();
    let mut evaluator = Evaluator::new(&module);
    let [first, second] = [(); 2].map(|()| run(&mut evaluator, Tensor::vector(vec![50i32])));
    assert_ne!(first, second);
    let numbers = first.as_slice::<f32>().unwrap();
    assert!(numbers.len() == 50 && numbers.iter().all(|number| (0.0..1.0).contains(number)));
}

#[test]
fn blocks_are_refused_where_litert_has_no_use_for_them() {
    let mut file = Sketch::new();
    let x = file.input(DType::F32, &[1, 2]);
    let weights = file.constant(Tensor::new(&[1, 2], vec![1i8, 2]).unwrap());
    file.subgraph().tensors[weights].blocks = Some(file::Blocks {
        scales: file.constant(floats(&[1, 1], &[0.5])),
        zero_points: None,
        size: 2,
    });
    file.apply("FULLY_CONNECTED", &[x, weights], &[], DType::F32);
    assert_eq!(
        file.run(floats(&[1, 2], &[2.0, 4.0])),
        floats(&[1, 1], &[5.0])
    );
    file.apply("DEQUANTIZE", &[weights], &[], DType::F32);
    assert!(file.refusal().contains("may be quantized in blocks"));
}
