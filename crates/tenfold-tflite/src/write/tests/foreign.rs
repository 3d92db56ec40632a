//! Models of other formats: their layouts, their layers and their quantization.

use super::{check, module, operators, parsed};
use crate::Dialect;
use crate::write::to_bytes;

const IMAGE: &str = "x: f32[n, 4, 6, 6]; w: f32[4, 4, 1, 1]; c = conv x, w";

#[track_caller]
fn count(text: &str, operator: &str) -> usize {
    let all = operators(&module(text), Dialect::Tflite);
    all.split(' ').filter(|name| *name == operator).count()
}

#[test]
fn channels_stay_last_from_one_window_to_the_next() {
    for between in [
        "wc: f32[4, 1, 1]; s = mul c, wc; r = tanh s; m = add r, c",
        "a, b = split c {axis: 1}; r = neg a; m = concat b, r {axis: 1}",
        "s = slice c, [1], [5], [3]; m = pad s, [0, 0, 1, 0, 0, 0, 0, 2]",
        "g = reduce_mean c, [2, 3]; s = sigmoid g; m = mul c, s",
        "m = softmax c {axis: 1}",
        "ws: f32[4]; wb: f32[4]; m = batch_norm c, ws, wb, wb, [1.0, 2.0, 3.0, 4.0] {epsilon: 0.1}",
        "ws: f32[4]; wb: f32[4]; m = group_norm c, ws, wb {groups: 2, epsilon: 0.1}",
        "m = resize c, _, [1.0, 1.0, 2.0, 2.0] {interpolation: linear}",
        "j = concat c, x, c, x {axis: 1}; m = depth_to_space j {block: 2, order: crd}",
        "f = reshape c, [0, 4, 36]; t = transpose f {perm: [0, 2, 1]}; s = softmax t; u = transpose s {perm: [0, 2, 1]}; m = reshape u, [0, 4, 6, 6]",
    ] {
        let text = format!("{IMAGE}; {between}; y = conv m, w; return y");
        assert_eq!(count(&text, "TRANSPOSE"), 2, "{between}");
    }
}

#[test]
fn a_shuffle_of_channels_takes_one_transpose() {
    let shuffle = "g = reshape c, [0, 2, 2, 6, 6]; t = transpose g {perm: [0, 2, 1, 3, 4]}; m = reshape t, [0, 4, 6, 6]";
    let text = format!(
        "{IMAGE}; {shuffle}; d = conv m, w; p = global_pool d {{kind: average}}; y = flatten p; return y"
    );
    assert_eq!(count(&text, "TRANSPOSE"), 2);
}

#[test]
fn windows_along_lines_and_cropped_ones_are_written() {
    let line = "x: f32[1, 2, 9]; w: f32[2, 2, 3]";
    for (nodes, operator) in [
        (
            "y = conv x, w {window: {pads: [2, 1], strides: [2]}}",
            "CONV_2D",
        ),
        (
            "y = pool x {kind: max, kernel: [2], window: {strides: [2]}}",
            "MAX_POOL_2D",
        ),
        (
            "y = conv_transpose x, w {window: {pads: [1, 1], strides: [2]}, output_padding: [1]}",
            "TRANSPOSE_CONV",
        ),
    ] {
        assert_eq!(count(&format!("{line}; {nodes}; return y"), operator), 1);
    }
}

#[test]
fn a_recurrent_layer_is_a_loop_without_state() {
    for (cell, rows) in [
        ("rnn", 2),
        ("gru", 6),
        ("gru_linear_before_reset", 6),
        ("lstm", 8),
    ] {
        for lengths in ["_", "i32[2] [4, 2]"] {
            let text = format!(
                "x: f32[4, 2, 3]; h0: f32[2, 2, 2]; w: f32[2, {rows}, 3]; wr: f32[2, {rows}, 2]; wb: f32[2, {}]; \
                y, h = recurrent x, w, wr, wb, {lengths}, h0 {{cell: {cell}, direction: both}}; return y, h",
                2 * rows
            );
            assert_eq!(count(&text, "WHILE"), 2);
        }
    }
}

#[test]
fn rarer_layers_keep_their_answers() {
    for (nodes, operator) in [
        (
            "k = slice x, [0], [2], [1]; y = attention x, k, k {scale: 0.5, zero_nans: true}",
            "SOFTMAX",
        ),
        ("y = reduce_l2 x, [1]", "SQRT"),
        ("y = trilu x, 1 {upper: false}", "SELECT_V2"),
        ("y = pad x, [0, 0, 0, 2, 0, 0, 0, 1] {mode: edge}", "GATHER"),
        ("y = softplus x", "LOG"),
        (
            "n = shape x {end: 1}; y = slice x, [0], n, [1]",
            "STRIDED_SLICE",
        ),
    ] {
        assert!(
            count(&format!("x: f32[n, 4, 3, 3]; {nodes}; return y"), operator) > 0,
            "{nodes}"
        );
    }
}

/// The input as bytes, and weights with a scale for each channel. All numbers are whole steps, so nothing rounds.
const PAIRS: &str = "x: f32[1, 2, 4, 4]; q = quantize x, 0.25, u8[] 120 {to: u8}; d = dequantize q, 0.25, u8[] 120; \
    k = dequantize i8[2, 2, 1, 1] [1, -2, 3, 1], [1.0, 2.0] {axis: 0}; b = dequantize i32[2] [4, -6], [0.25, 0.5] {axis: 0}";

#[test]
fn pairs_around_an_operator_make_it_an_integer_one() {
    check(
        &format!(
            "{PAIRS}; c = conv d, k, b; r = relu c; s = quantize r, 0.25, u8[] 0 {{to: u8}}; \
            p = pool s {{kind: max, kernel: [3, 3], window: {{pads: [1, 1, 1, 1], strides: [2, 2]}}}}; \
            y = dequantize p, 0.25, u8[] 0; return y"
        ),
        "QUANTIZE TRANSPOSE CONV_2D PADV2 MAX_POOL_2D TRANSPOSE DEQUANTIZE",
    );
}

#[test]
fn a_result_that_is_also_read_as_floats_is_computed_in_floats() {
    let text = format!(
        "{PAIRS}; c = conv d, k, b; s = quantize c, 2.0 {{to: i8}}; y = dequantize s, 2.0; z = add y, c; return z"
    );
    assert_eq!(
        count(
            &text.replace("c, 2.0", "c, 2.1").replace("s, 2.0", "s, 2.1"),
            "DEQUANTIZE"
        ),
        3
    );
}

#[test]
fn integers_that_other_operators_read_have_no_scale() {
    let text = "x: f32[5]; q = quantize x, 0.3 {to: i8}; s = max q, i8[] 2; y = dequantize s, 0.3; return y";
    assert_eq!(count(text, "QUANTIZE"), 0);
    let dynamic = "x: f32[3, 2]; q, s, z = dynamic_quantize x; p = matmul_integer q, u8[2, 2] [1, 200, 7, 9], z, u8[] 5; \
        f = cast p {to: f32}; y = mul f, s; return y";
    assert_eq!(count(dynamic, "FULLY_CONNECTED"), 1);
}

#[test]
fn weights_in_blocks_stay_nibbles() {
    let codes = "18f0a7c3".repeat(8);
    for (scales, expected) in [
        ("[0.5, 0.25]", "FULLY_CONNECTED"),
        ("[-0.1, 0.0]", "DEQUANTIZE RESHAPE FULLY_CONNECTED"),
    ] {
        check(
            &format!(
                "x: f32[3, 32]; d = dequantize i4[2, 32] hex \"{codes}\", f32[2, 1] {scales} {{axis: 1, block_size: 32}}; \
                t = transpose d {{perm: [1, 0]}}; y = matmul x, t; return y"
            ),
            expected,
        );
    }
}

#[test]
fn a_converted_model_has_the_usual_signature() {
    let bytes = to_bytes(&module("x: f32[2]; y = neg x; return y"), Dialect::Tflite);
    let (signature, _) = &parsed(bytes.unwrap()).signatures[0];
    assert_eq!(
        (signature.key.as_str(), signature.inputs[0].0.as_str()),
        ("serving_default", "x")
    );
}
