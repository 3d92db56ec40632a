//! Products, windows, normalizations, reductions and quantization.

use crate::{check, check_all};

#[test]
fn products() {
    check_all(&[
        ("matmul i64[2, 2] [1, 2, 3, 4], [5, 6]", "[17, 39]"),
        (
            "matmul i64[2, 1, 2] [1, 2, 3, 4], i64[2, 2] [1, 1, 0, 1]",
            "i64[2, 1, 2] [1, 3, 3, 7]",
        ),
        ("matmul f32[1, 0] [], f32[0, 2] []", "f32[1, 2] [0, 0]"),
        ("matmul f32[3] [1e8, 1, -1e8], f32[3] [1, 1, 1]", "1.0"),
        (
            "gemm f32[2, 1] [1, 2], f32[2, 2] [1, 2, 3, 4], 1.0 {alpha: 2.0, beta: 3.0, transpose_a: true, transpose_b: true}",
            "f32[1, 2] [13, 25]",
        ),
        (r#"einsum i64[2, 2] [1, 2, 3, 4] {equation: "ii"}"#, "5"),
        (
            r#"einsum i64[2, 2] [1, 2, 3, 4] {equation: "ba"}"#,
            "i64[2, 2] [1, 3, 2, 4]",
        ),
        (
            r#"einsum i64[2, 2] [1, 2, 3, 4], [1, 10], [2, 3] {equation: "...i, i, j -> j..."}"#,
            "i64[2, 2] [42, 86, 63, 129]",
        ),
    ]);
}

#[test]
fn attention_shares_a_group_among_heads() {
    let operands =
        "f32[1, 2, 1, 1] [0, 2], f32[1, 1, 3, 1] [0, 1.0986123, 9], f32[1, 1, 3, 1] [4, 8, 99]";
    check(
        &format!("y = attention {operands}, f32[3] [0, 0, -inf] {{scale: 0.5}}"),
        &["f32[1, 2, 1, 1] [6, 7]"],
    );
}

#[test]
fn recurrent_layers() {
    // With zero weights every gate is one half, and the candidate is 0.
    let lstm = "y, z, w = recurrent f32[1, 1, 1] [1], f32[1, 4, 1] [0, 0, 0, 0], f32[1, 4, 1] [0, 0, 0, 0], _, _, _, f32[1, 1, 1] [2] {cell: lstm}";
    check(
        lstm,
        &[
            "f32[1, 1, 1, 1] [0.38079708]",
            "f32[1, 1, 1] [0.38079708]",
            "f32[1, 1, 1] [1]",
        ],
    );
    let gru = "y, z = recurrent f32[1, 1, 1] [1], f32[1, 3, 1] [0, 0, 0], f32[1, 3, 1] [0, 0, 0], f32[1, 6] [0, 0, 0, 0, 0, 2]";
    check(
        &format!("{gru} {{cell: gru}}"),
        &["f32[1, 1, 1, 1] [0.4820138]"],
    );
    check(
        &format!("{gru} {{cell: gru_linear_before_reset}}"),
        &["f32[1, 1, 1, 1] [0.38079708]"],
    );
    let backward = "y, z = recurrent f32[3, 1, 1] [0, 1, 5], f32[1, 1, 1] [1], f32[1, 1, 1] [1], _, i32[1] [2] {cell: rnn, direction: reverse}";
    check(
        backward,
        &[
            "f32[3, 1, 1, 1] [0.642015, 0.7615942, 0]",
            "f32[1, 1, 1] [0.642015]",
        ],
    );
}

#[test]
fn convolutions() {
    check_all(&[
        (
            "conv f32[1, 1, 2, 2] [1, 2, 3, 4], f32[1, 1, 2, 2] [1, 1, 1, 1], f32[1] [10] {window: {pads: [1, 0, 0, 1]}}",
            "f32[1, 1, 2, 2] [13, 12, 20, 16]",
        ),
        (
            "conv f32[1, 1, 1] [2], f32[1, 1, 5] [1, 2, 3, 4, 5] {window: {pads: [4, 4], strides: [3]}}",
            "f32[1, 1, 2] [10, 4]",
        ),
        (
            "conv f32[1, 1, 4] [1, 2, 3, 4], f32[1, 1, 2] [1, 10] {window: {dilations: [2]}}",
            "f32[1, 1, 2] [31, 42]",
        ),
        (
            "conv f32[1, 2, 2] [1, 2, 3, 4], f32[2, 1, 1] [1, -1] {groups: 2, window: {layout: channels_last}}",
            "f32[1, 2, 2] [1, -2, 3, -4]",
        ),
        (
            "conv_transpose f32[1, 1, 2] [1, 10], f32[1, 1, 3] [1, 2, 3] {window: {strides: [2]}, output_padding: [1]}",
            "f32[1, 1, 6] [1, 2, 13, 20, 30, 0]",
        ),
        (
            "conv_transpose f32[1, 2, 1] [1, 10], f32[2, 2, 1] [1, 2, 3, 4]",
            "f32[1, 2, 1] [31, 42]",
        ),
    ]);
}

#[test]
fn a_convolution_covers_more_positions_than_one_tile() {
    let nodes = "r = range 0.0, 200.0, 1.0; x = reshape r, [1, 1, 10, 20]; c = conv x, f32[1, 1, 2, 1] [-1, 1]
        y = reduce_min c {keep_dims: false}; z = reduce_max c {keep_dims: false}";
    check(nodes, &["20.0", "20.0"]);
}

#[test]
fn pools() {
    let window = "kernel: [3], window: {strides: [2], pads: [1, 1]}, ceil_mode: true";
    for (kind, expected) in [
        ("max", "2, 4, 4"),
        ("average", "1.5, 3, 4"),
        ("average_with_padding", "1, 3, 2"),
    ] {
        check(
            &format!("y = pool f32[1, 1, 4] [1, 2, 3, 4] {{kind: {kind}, {window}}}"),
            &[&format!("f32[1, 1, 3] [{expected}]")],
        );
    }
    let nodes = "y, z = pool f32[1, 2, 2, 2] [1, 9, 3, 4, 5, 6, 8, 7] {kind: max, kernel: [2, 2], column_major_indices: true}";
    check(nodes, &["f32[1, 2, 1, 1] [9, 8]", "i64[1, 2, 1, 1] [2, 5]"]);
    check(
        "y = global_pool f32[1, 2, 2] [1, 2, 3, 6] {kind: average, layout: channels_last}",
        &["f32[1, 1, 2] [2, 4]"],
    );
}

/// Each is a pixel on which the engines differ from each other, or from exact arithmetic.
#[test]
fn nearest_resizing_picks_the_pixel_that_each_engine_picks() {
    for (input, output, attributes, index, pixel) in [
        (14, 16, "coordinates: asymmetric, rounding: floor", 8, 6),
        (14, 16, "coordinates: stepped, rounding: floor", 8, 7),
        (2, 82, "coordinates: stepped, rounding: floor", 41, 0),
        (
            2,
            82,
            "coordinates: stepped_fixed_point, rounding: floor",
            41,
            1,
        ),
        (
            4,
            1000,
            "coordinates: stepped_fixed_point, rounding: floor",
            748,
            3,
        ),
        (
            2,
            41,
            "coordinates: stepped_centers, rounding: floor",
            20,
            0,
        ),
        (
            2,
            83,
            "coordinates: stepped_corners, rounding: round_prefer_ceil",
            41,
            0,
        ),
        (20, 6, "rounding: round_prefer_ceil", 4, 15),
        (
            7,
            8,
            "coordinates: asymmetric, rounding: round_prefer_ceil",
            4,
            4,
        ),
    ] {
        let resized =
            format!("r = resize x, _, _, [{output}] {{interpolation: nearest, {attributes}}}");
        check(
            &format!("x = range 0, {input}, 1; {resized}; y = gather r, {index}"),
            &[&pixel.to_string()],
        );
    }
}

#[test]
fn resizing() {
    check_all(&[
        (
            "resize f32[2] [1, 2], _, f32[1] [2] {interpolation: nearest}",
            "f32[4] [1, 1, 2, 2]",
        ),
        (
            "resize f32[2] [1, 2], _, f32[1] [1.4] {interpolation: linear}",
            "f32[2] [1, 2]",
        ),
        (
            "resize f32[2] [1, 2], _, f32[1] [2] {interpolation: linear}",
            "f32[4] [1, 1.25, 1.75, 2]",
        ),
        (
            "resize f32[2] [1, 4], _, _, [4] {interpolation: linear, coordinates: align_corners}",
            "f32[4] [1, 2, 3, 4]",
        ),
        (
            "resize f32[4] [1, 2, 3, 4], _, _, [2] {interpolation: nearest, rounding: round_prefer_ceil}",
            "f32[2] [2, 4]",
        ),
        (
            "resize f32[4] [0, 1, 0, 0], _, _, [2] {interpolation: cubic}",
            "f32[2] [0.59375, -0.09375]",
        ),
        (
            "resize f32[4] [0, 8, 0, 0], _, _, [2] {interpolation: linear, antialias: true}",
            "f32[2] [3, 1]",
        ),
        (
            "resize f32[3] [1, 2, 3], f32[2] [0.5, 1.5], _, [5] {interpolation: linear, coordinates: tf_crop_and_resize, extrapolation: 9.0}",
            "f32[5] [2, 2.5, 3, 9, 9]",
        ),
    ]);
}

#[test]
fn normalizations() {
    check_all(&[
        (
            "softmax f32[2, 2] [1000, 0, 1000, -inf] {axis: 0}",
            "f32[2, 2] [0.5, 1, 0.5, 0]",
        ),
        ("softmax f32[2] [0, -200] {log: true}", "f32[2] [0, -200]"),
        (
            "rms_norm f32[2] [1, 7], 5.0 {epsilon: 0.0}",
            "f32[2] [1, 7]",
        ),
        (
            "batch_norm f32[1, 2] [3, 3], f32[2] [1, 2], f32[2] [0, 1], f32[2] [1, 2], f32[2] [3, 0] {epsilon: 1.0}",
            "f32[1, 2] [1, 3]",
        ),
        (
            "group_norm f32[1, 2, 1] [1, 3], f32[2] [2, 3], f32[2] [0, 1] {groups: 1, epsilon: 0.0}",
            "f32[1, 2, 1] [-2, 4]",
        ),
        (
            "lrn f32[1, 2, 1] [1, 2] {size: 2, alpha: 2.0, beta: 1.0, bias: 0.0}",
            "f32[1, 2, 1] [0.2, 0.5]",
        ),
    ]);
    let nodes = "y, z, w = layer_norm f32[1, 2] [10000, 10004], f32[2] [1, 2], 1.0 {epsilon: 0.0}";
    check(
        nodes,
        &["f32[1, 2] [0, 3]", "f32[1, 1] [10002]", "f32[1, 1] [0.5]"],
    );
}

#[test]
fn reductions() {
    check_all(&[
        (
            "reduce_sum i64[2, 2, 2] [1, 2, 3, 4, 5, 6, 7, 8], [0, -1] {keep_dims: false}",
            "[14, 22]",
        ),
        ("reduce_mean [-1, -2]", "[-1]"),
        ("reduce_l2 f32[2] [3e30, 4e30]", "f32[1] [5e30]"),
        (
            "reduce_log_sum_exp f32[2, 2] [1000, 1000, -inf, -inf], [1]",
            "f32[2, 1] [1000.6931, -inf]",
        ),
        ("reduce_sum_square [2, 3] {empty_is_none: true}", "[4, 9]"),
        ("reduce_max f32[0] []", "f32[1] [-inf]"),
        ("reduce_min i8[0] []", "i8[1] [127]"),
        ("reduce_prod f32[0] []", "f32[1] [1]"),
        ("arg_max [1, 3, 3] {axis: 0}", "[1]"),
        (
            "arg_min i64[3, 2] [1, 5, 1, 2, 3, 4] {axis: 0, last: true, keep_dims: false}",
            "[1, 1]",
        ),
        (
            "cumsum [1, 2, 3], 0 {exclusive: true, reverse: true}",
            "[5, 3, 0]",
        ),
    ]);
    check(
        "y, z = top_k f32[4] [2, 5, nan, 5], [3]",
        &["f32[3] [nan, 5, 5]", "[2, 1, 3]"],
    );
    check(
        "y, z = top_k i64[3, 2] [3, 1, 2, 2, 1, 3], [1] {axis: 0, largest: false}",
        &["i64[1, 2] [1, 1]", "i64[1, 2] [2, 0]"],
    );
}

#[test]
fn quantization() {
    check_all(&[
        (
            "quantize f32[4] [1, 3, 1000, -1000], 2.0, u8[] [1] {to: u8}",
            "u8[4] [1, 3, 255, 0]",
        ),
        (
            "quantize f32[2, 2] [8, 8, -8, -80], f32[2] [1, 2] {to: i4}",
            "i4[2, 2] hex \"4788\"",
        ),
        (
            "dequantize u8[1, 3] [1, 2, 3], f32[1, 2] [2, 10], u8[1, 2] [0, 1] {block_size: 2}",
            "f32[1, 3] [2, 4, 20]",
        ),
        (
            "matmul_integer u8[2, 2] [255, 255, 1, 2], i8[2, 1] [127, -128], u8[2] [0, 1], i8[] [-1]",
            "i32[2, 1] [255, -127]",
        ),
        (
            "conv_integer u8[1, 1, 1] [5], u8[1, 1, 2] [2, 3], u8[] [1] {window: {pads: [1, 1]}}",
            "i32[1, 1, 2] [12, 8]",
        ),
    ]);
    check(
        "y, z, w = dynamic_quantize f32[2] [-10, 500]",
        &["u8[2] [0, 255]", "2.0", "u8[] [5]"],
    );
    check(
        "y, z, w = dynamic_quantize f32[1] [0]",
        &["u8[1] [0]", "1.0", "u8[] [0]"],
    );
}
