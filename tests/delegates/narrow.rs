//! 8-bit, 4-bit and 16-bit numbers.

use proptest::prelude::*;
use proptest::sample::select;
use tenfold_cpu::Isa;
use tenfold_ir::Tensor;

use crate::harness::{Case, check, check_exact, for_all};

fn bytes() -> impl Strategy<Value = &'static str> {
    select(vec!["u8", "i8"])
}

/// Leaves out the steps that only bring bytes to the layout and the sign that a kernel takes.
fn computing(kernels: &[String]) -> Vec<&str> {
    kernels
        .iter()
        .map(String::as_str)
        .filter(|kernel| !["copy", "flip_signs"].contains(kernel))
        .collect()
}

/// A sum that lies within rounding of a half may go to either neighbour.
fn check_within_a_step(text: &str) -> Vec<String> {
    Case::new(text).compare(|_, _| 1.0)
}

#[test]
fn the_largest_products_do_not_saturate() {
    let weights = format!("i8[64, 1] {:?}", [127; 64]);
    let mut case = Case::new(&format!(
        "x: u8[1, 64]; sums = matmul_integer x, {weights}; r = dequantize x, 1.0; v = dequantize {weights}, 1.0; y = matmul r, v
        p = reshape r, [1, 1, 8, 8]; q = concat p, p {{axis: 1}}; d = dequantize i8[2, 1, 8, 8] {:?}, 1.0; z = conv q, d {{groups: 2}}
        return sums, y, z",
        [127; 128]
    ));
    case.inputs[0] = Tensor::new(&[1, 64], vec![255u8; 64]).unwrap().into();
    for isa in Isa::available() {
        let (outputs, kernels) = case.run(isa, 1);
        assert!(
            outputs
                .iter()
                .flat_map(|y| y.as_tensor().unwrap().to_f64s().unwrap())
                .eq([f64::from(255 * 127 * 64); 4]),
            "{isa}"
        );
        assert_eq!(
            kernels
                .iter()
                .filter(|kernel| *kernel == "integer_matmul")
                .count(),
            2
        );
    }
}

#[test]
fn integer_products_are_exact() {
    let sizes = (
        select(vec![1, 2, 7, 25, 300]),
        4..=70usize,
        select(vec![1, 15, 33, 64, 100]),
    );
    for_all(
        40,
        (sizes, bytes(), bytes(), 0..3usize),
        |((rows, depth, columns), left, right, zero_points)| {
            let operands = ["", ", z", ", z, wz"][zero_points];
            let kernels = check_exact(&format!(
            "x: {left}[{rows}, {depth}]; w: {right}[{depth}, {columns}]; z: {left}[]; wz: {right}[{columns}]
            y = matmul_integer x, w{operands}; return y"
        ));
            assert_eq!(computing(&kernels), ["integer_matmul"]);
        },
    );
}

#[test]
fn integer_sums_are_scaled_in_the_same_step() {
    for_all(
        12,
        (
            select(vec![1, 9]),
            select(vec![5, 40]),
            bytes(),
            select(vec!["z", "wz"]),
        ),
        |(rows, columns, left, zero)| {
            let kernels = check(&format!(
                "x: {left}[{rows}, 37]; w: i8[37, {columns}]; {zero}: {left}[]; s: f32[]; wb: f32[{columns}]
            sums = matmul_integer x, w, {zero}; f = cast sums {{to: f32}}; m = mul f, s; y = add m, wb; return y"
            ));
            assert_eq!(computing(&kernels), ["integer_matmul"]);
        },
    );
}

#[test]
fn integer_convolutions_are_exact() {
    for_all(
        30,
        (
            [1..=2usize, 4..=19, 1..=40, 1..=3, 1..=2, 0..=2],
            bytes(),
            bytes(),
        ),
        |([groups, channels, filters, kernel, stride, pad], left, right)| {
            let window = format!("{{strides: [{stride}, 1], pads: [{pad}, 0, 1, {pad}]}}");
            check_exact(&format!(
                "x: {left}[2, {}, 5, 6]; w: {right}[{}, {channels}, {kernel}, 2]; wa: {left}[]; wb: {right}[]
            y = conv_integer x, w, wa, wb {{window: {window}, groups: {groups}}}; return y",
                groups * channels,
                groups * filters
            ));
        },
    );
}

#[test]
fn a_quantized_convolution_is_one_integer_step() {
    let tails = select(vec![
        "a = relu c",
        "a = hard_swish c",
        "s = dequantize r, 0.5; a = add c, s",
    ]);
    for_all(
        40,
        (
            select(vec![3, 8, 21]),
            1..=70usize,
            2..=3usize,
            bytes(),
            bytes(),
            tails,
        ),
        |(channels, filters, kernel, dtype, stored, tail)| {
            let (scales, side) = (
                Vec::from_iter((0..filters).map(|filter| 0.001 * (1 + filter % 3) as f32)),
                9 - kernel,
            );
            let kernels = check_within_a_step(&format!(
            "x: {dtype}[1, 6, 6, {channels}]; w: {stored}[{filters}, {kernel}, {kernel}, {channels}]; wz: {stored}[{filters}]; wb: f32[{filters}]
            r: {dtype}[1, {side}, {side}, {filters}]; v = dequantize x, 0.1, {dtype}[] [7]; d = dequantize w, {scales:?}, wz {{axis: 0}}
            t = transpose d {{perm: [0, 3, 1, 2]}}; c = conv v, t, wb {{window: {{layout: channels_last, pads: [1, 1, 1, 1]}}}}; {tail}
            y = quantize a, 0.3, {dtype}[] [20] {{to: {dtype}}}; return y"
        ));
            assert_eq!(computing(&kernels), ["integer_conv"]);
        },
    );
}

#[test]
fn depthwise_pools_and_sums_read_bytes() {
    for_all(
        30,
        (2..=40usize, select(vec![2, 3, 5]), 1..=2usize, bytes()),
        |(channels, kernel, stride, dtype)| {
            let (window, zero) = (
                format!(
                    "window: {{layout: channels_last, strides: [1, {stride}], pads: [1, 1, 1, 1]}}"
                ),
                format!("{dtype}[] [9]"),
            );
            let kernels = check_within_a_step(&format!(
            "x: {dtype}[1, 5, 21, {channels}]; z: {dtype}[{channels}]; w: i8[{channels}, 1, {kernel}, {kernel}]; v = dequantize x, 0.1, {zero}; f = dequantize w, 0.01
            c = conv v, f {{{window}, groups: {channels}}}; a = quantize c, 0.4, {zero} {{to: {dtype}}}
            p = pool v {{kind: average, kernel: [2, 2], {window}}}; b = quantize p, 0.1, {zero} {{to: {dtype}}}
            u = dequantize z, 0.07; s = add v, u; d = quantize s, 0.2, {zero} {{to: {dtype}}}; return a, b, d"
        ));
            assert_eq!(kernels, ["depthwise", "pool", "elementwise", "elementwise"]);
        },
    );
}

#[test]
fn quantizing_rounds_halves_to_even_and_saturates() {
    for dtype in ["u8", "i8"] {
        let mut case = Case::new(&format!(
            "x: f32[2001]; q = quantize x, 0.3, {dtype}[] [3] {{to: {dtype}}}; y = dequantize q, 0.3, {dtype}[] [3]; return q, y"
        ));
        case.inputs[0] =
            Tensor::vector((-1000..=1000).map(|half| half as f32 * 0.15).collect()).into();
        assert_eq!(case.compare(|_, _| 0.0), ["elementwise", "elementwise"]);
    }
}

#[test]
fn four_bit_weights_match() {
    for_all(
        24,
        (
            select(vec![1, 3, 4, 20]),
            select(vec![16, 32]),
            select(vec![1, 3, 40]),
            1..=70usize,
        ),
        |(rows, block, blocks, columns)| {
            let depth = block * blocks;
            let kernels = check(&format!("x: f32[{rows}, {depth}]; w: u4[{columns}, {depth}]; ws: f32[{columns}, {blocks}]; wz: u4[{columns}, {blocks}]; b: f32[{columns}]
            d = dequantize w, ws, wz {{axis: 1, block_size: {block}}}; t = transpose d; p = matmul x, t; s = add p, b; y = relu s; return y"));
            assert_eq!(kernels, ["matmul"]);
        },
    );
}

#[test]
fn weights_without_lower_halves_lose_nothing() {
    for (rows, depth, columns) in [(1, 1100, 70), (3, 130, 130), (9, 1100, 20)] {
        check(&format!(
            "x: f32[{rows}, {depth}]; w: f32[{depth}, {columns}]; b: f32[{columns}]
            h = cast w {{to: bf16}}; v = cast h {{to: f32}}; p = matmul x, v; y = add p, b; return y"
        ));
    }
}

#[test]
fn half_floats_use_the_float_kernels() {
    let case = Case::new(
        "x: f16[2, 5, 6, 6]; w: f16[7, 5, 3, 3]; wb: f16[7]; wm: f16[4, 9]; ws: f16[9]; c = conv x, w, wb; r = clip c, f16[] [-1], f16[] [2]; p = matmul r, wm
        n = layer_norm p, ws {epsilon: 0.1}; j = concat n, p {axis: 0}; e = pad j, [1, 0], f16[] [3], [1]; s = softmax e; f = cast s {to: f32}; return e, f",
    );
    // The reference rounds to 11 bits after each operator, and the delegate only at the end.
    let kernels = case.compare(|_, largest| largest / 512.0);
    assert!(!kernels.contains(&"reference".into()), "{kernels:?}");
    check_exact(
        "x: f32[3, 40]; big = mul x, 1e5; h = cast big {to: f16}; y = cast h {to: f32}; return h, y",
    );
}

#[test]
fn dynamic_quantization_matches() {
    for (shift, factor) in [(0.0, 3.0), (2.0, 1.0), (-2.0, 1.0), (0.0, 0.0)] {
        check_exact(&format!(
            "x: f32[7, 45]; a = add x, {shift:?}; b = mul a, {factor:?}; y, s, z = dynamic_quantize b; return y, s, z"
        ));
    }
}

#[test]
fn a_few_large_weights_do_not_saturate() {
    for (rows, channels, filters, rarity) in [
        (7, 9, 70, 1),
        (9, 30, 20, 97),
        (1, 64, 64, 389),
        (14, 21, 40, 1009),
    ] {
        // Small weights, with a pair of neighbouring channels now and then whose sum is at or past the limit.
        let pairs = [
            [127, 127],
            [-128, -128],
            [64, 65],
            [64, 64],
            [-128, -1],
            [-127, -1],
        ];
        let weight = |index: usize| {
            let (pair, channel) = (index / 6, index / 3 % channels);
            if pair % rarity == 0 {
                pairs[pair / rarity % 6][channel % 2]
            } else {
                (index * 37 % 61) as i32 - 30
            }
        };
        let mut case = Case::new(&format!(
            "x: u8[1, {channels}, {rows}]; y = conv_integer x, i8[{filters}, {channels}, 3] {:?} {{window: {{pads: [1, 1]}}}}; return y",
            Vec::from_iter((0..filters * channels * 3).map(weight))
        ));
        case.compare(|_, _| 0.0);
        case.inputs[0] = Tensor::new(&[1, channels, rows], vec![255u8; channels * rows])
            .unwrap()
            .into();
        assert_eq!(computing(&case.compare(|_, _| 0.0)), ["integer_conv"]);
    }
}

#[test]
fn a_chain_follows_an_integer_convolution_through_its_cast() {
    let kernels = check_exact(
        "x: u8[2, 8, 5, 6]; w: i8[12, 8, 3, 3]; wa: u8[]
        s = conv_integer x, w, wa; f = cast s {to: f32}; h = mul f, 0.5; y = relu h; return y",
    );
    assert_eq!(computing(&kernels), ["integer_conv"]);
}
