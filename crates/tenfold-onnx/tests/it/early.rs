//! The forms of operator sets 1 to 8 that later ones dropped.

use super::{are_close, run, through_onnx};

/// The operator set, the operator, its operands, its attributes, and its result.
#[rustfmt::skip]
const CASES: &[(i64, &str, &str, &str, &[f64])] = &[
    (6, "Add", "f32[2, 2] [1, 2, 3, 4], [10.0, 20.0]", "broadcast: 1, axis: 0", &[11.0, 12.0, 23.0, 24.0]),
    (1, "Mul", "f32[2, 2] [1, 2, 3, 4], [10.0, 20.0]", "broadcast: 1, consumed_inputs: [0]", &[10.0, 40.0, 30.0, 80.0]),
    (6, "PRelu", "f32[1, 2, 2] [-1, -2, -3, 4], [0.5, 2.0]", "", &[-0.5, -1.0, -6.0, 4.0]),
    (6, "Gemm", "f32[1, 1] [2], f32[1, 2] [3, 4], [1.0]", "broadcast: 1", &[7.0, 9.0]),
    (6, "BatchNormalization", "f32[1, 1] [5], [2.0], [1.0], [1.0], [4.0]", "is_test: 1, epsilon: 0.0", &[5.0]),
    (6, "Dropout", "[1.0, 2.0]", "is_test: 1, ratio: 0.5", &[1.0, 2.0]),
    (1, "Selu", "[1.0]", "gamma: 2.0, consumed_inputs: [0]", &[2.0]),
    (1, "Cast", "[1.5]", r#"to: "INT32""#, &[1.0]),
    (1, "Concat", "f32[2, 1] [1, 2], f32[2, 1] [3, 4]", "", &[1.0, 3.0, 2.0, 4.0]),
    (1, "Reshape", "[1.0, 2.0]", "shape: [2, 1]", &[1.0, 2.0]),
    (1, "Pad", "[1.0]", "paddings: [1, 0], value: 7.0", &[7.0, 1.0]),
    (1, "Upsample", "f32[1, 1, 1, 2] [1, 2]", "height_scale: 1.0, width_scale: 2.0", &[1.0, 1.0, 2.0, 2.0]),
];

#[test]
fn each_is_read_with_its_meaning_and_written_at_operator_set_7() {
    for &(opset, name, operands, attributes, expected) in CASES {
        let text = format!(
            "y = opaque {operands} {{name: {name:?}, attributes: {{{attributes}}}}}; return y"
        );
        let (_, module) = through_onnx(opset, &text);
        assert_eq!(module.metadata.opsets[""], 7);
        let again = tenfold_onnx::read_bytes(tenfold_onnx::to_bytes(&module).unwrap()).unwrap();
        for module in [module, again] {
            let (_, found) = run(&module, Vec::new()).remove(0);
            assert!(are_close(&found, expected), "{text} gives {found:?}");
        }
    }
}

#[test]
fn the_first_scan_has_a_batch_and_lengths() {
    let operands = "[3, 2], f32[2, 1] [0, 10], f32[2, 3, 1] [1, 2, 3, 4, 5, 6]";
    let node =
        r#"name: "Scan", attributes: {num_scan_inputs: 1, directions: [1], body: {body: 0}}"#;
    let body = "body { s: f32[1]; x: f32[1]; t = add s, x; u = neg t; return t, u }";
    let (_, module) = through_onnx(
        8,
        &format!("y, z = opaque {operands} {{{node}}} {body}; return y, z"),
    );
    let steps = vec![-3.0, -5.0, -6.0, -15.0, -19.0, 0.0];
    assert_eq!(
        run(&module, Vec::new()),
        [(vec![2, 1], vec![6.0, 19.0]), (vec![2, 3, 1], steps)]
    );
}
