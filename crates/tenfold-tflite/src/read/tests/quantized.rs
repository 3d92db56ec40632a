//! Where LiteRT's integer kernels do not compute what the scales say.

use tenfold_ir::{Attribute, DType, Tensor};

use super::{Sketch, floats};

fn bytes(shape: &[usize], elements: &[i8]) -> Tensor {
    Tensor::new(shape, elements.to_vec()).unwrap()
}

/// Applies an operator to `[10, 20, 30, 44]` as an image of two by two. The result has another scale and zero point.
fn rescaling(name: &str, second: Option<Tensor>, options: &[(&str, i64)]) -> Vec<i64> {
    let mut file = Sketch::new();
    let x = file.input(DType::I8, &[1, 2, 2, 1]);
    file.scale(x, 0.5, 1);
    let mut operands = vec![x];
    if let Some(second) = second {
        operands.push(file.constant(second.clone()));
        if second.dtype() == DType::I8 {
            file.scale(operands[1], 0.25, 0);
        }
    }
    let y = file.apply(name, &operands, options, DType::I8);
    file.scale(y, 0.125, -7);
    file.run(bytes(&[1, 2, 2, 1], &[10, 20, 30, 44]))
        .to_i64s()
        .unwrap()
}

#[test]
fn some_operators_work_on_the_stored_numbers() {
    let window = [
        ("filter_height", 2),
        ("filter_width", 2),
        ("stride_h", 2),
        ("stride_w", 2),
    ];
    assert_eq!(rescaling("AVERAGE_POOL_2D", None, &window), [26]);
    assert_eq!(rescaling("MAX_POOL_2D", None, &window), [44]);
    assert_eq!(
        rescaling("MAXIMUM", Some(Tensor::scalar(25i8)), &[]),
        [25, 25, 30, 44]
    );
    assert_eq!(rescaling("NEG", None, &[]), [-10, -20, -30, -44]);
    assert_eq!(
        rescaling("RESIZE_BILINEAR", Some(Tensor::vector(vec![1, 4])), &[]),
        [10, 15, 20, 20]
    );
    let pads = Tensor::new(&[4, 2], vec![0, 0, 1, 0, 0, 0, 0, 0]).unwrap();
    assert_eq!(rescaling("PAD", Some(pads), &[]), [-7, -7, 10, 20, 30, 44]);
}

#[test]
fn a_blend_of_signed_bytes_steps_in_1024ths() {
    let mut file = Sketch::new();
    let operands = [
        file.input(DType::I8, &[1, 1, 4, 1]),
        file.constant(Tensor::vector(vec![1, 1500])),
    ];
    file.apply("RESIZE_BILINEAR", &operands, &[], DType::I8);
    // The step of 2.73 parts becomes 3, so output 512 lies at 1.5 and not at 1.37.
    assert_eq!(
        file.run(bytes(&[1, 1, 4, 1], &[0, 0, 100, 0]))
            .to_i64s()
            .unwrap()[512],
        50
    );
}

#[test]
fn numbers_are_compared_as_256ths() {
    let mut file = Sketch::new();
    let operands = [
        file.input(DType::I8, &[3]),
        file.constant(Tensor::scalar(8i8)),
    ];
    for operand in operands {
        file.scale(operand, 1.0 / 2048.0, 0);
    }
    file.apply("EQUAL", &operands, &[], DType::Bool);
    assert_eq!(
        file.run(bytes(&[3], &[8, 10, 16])),
        Tensor::vector(vec![true, true, false])
    );
}

/// The functions themselves give 5793 and -3549 for the first number.
#[test]
fn curves_of_16_bits_are_interpolated_in_a_table() {
    let check = |name, litert: [i64; 3]| {
        let mut file = Sketch::new();
        let x = file.input(DType::I16, &[3]);
        let y = file.apply(name, &[x], &[], DType::I16);
        file.scale(x, 1.0 / 1024.0, 0);
        file.scale(y, 1.0 / 1024.0, 0);
        let found = file
            .run(Tensor::vector(vec![32i16, 200, 32767]))
            .to_i64s()
            .unwrap();
        assert!(
            found
                .iter()
                .zip(litert)
                .all(|(found, expected)| (found - expected).abs() <= 1),
            "{name}: {found:?}"
        );
    };
    check("RSQRT", [20142, 2391, 181]);
    check("LOG", [-19626, -1714, 3549]);
}

#[test]
fn hybrid_weights_are_signed_whatever_their_type() {
    let mut file = Sketch::new();
    let operands = [
        file.input(DType::F32, &[1, 2]),
        file.constant(Tensor::new(&[1, 2], vec![3u8, 255]).unwrap()),
    ];
    file.scale(operands[1], 0.5, 0);
    file.apply("FULLY_CONNECTED", &operands, &[], DType::F32);
    assert_eq!(
        file.run(floats(&[1, 2], &[2.0, 4.0])),
        floats(&[1, 1], &[1.0])
    );
}

/// Each gate gets 20 from the input and then -9 from a state of 0.75. The first saturates at 8, so the sum is -1.
#[test]
fn the_gates_of_an_integer_lstm_saturate_after_each_term() {
    let mut file = Sketch::new();
    let x = file.input(DType::I8, &[1, 2, 1]);
    let input_weights = file.constant(bytes(&[1, 1], &[20]));
    let recurrent_weights = file.constant(bytes(&[1, 1], &[-12]));
    let bias = file.constant(Tensor::vector(vec![0]));
    let states = [DType::I8, DType::I16].map(|dtype| file.tensor(dtype, &[1, 1]));
    let y = file.apply(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        &[],
        &[("fused_activation_function", 4)],
        DType::I8,
    );
    [x, input_weights, recurrent_weights, bias]
        .into_iter()
        .for_each(|tensor| file.scale(tensor, 1.0, 0));
    [states[0], y]
        .into_iter()
        .for_each(|tensor| file.scale(tensor, 1.0 / 128.0, 0));
    file.scale(states[1], 1.0 / 2048.0, 0);
    for state in states {
        file.subgraph().tensors[state].is_variable = true;
    }
    let operator = &mut file.subgraph().operators[0];
    operator
        .options
        .insert("time_major".into(), Attribute::Bool(false));
    operator.inputs = [
        &[Some(x)][..],
        &[Some(input_weights); 4],
        &[Some(recurrent_weights); 4],
        &[None; 3],
        &[Some(bias); 4],
        &[None; 2],
        &states.map(Some),
    ]
    .concat();
    assert_eq!(
        file.run(bytes(&[1, 2, 1], &[1, 1])).to_i64s().unwrap(),
        [97, 2]
    );
}
