//! 8-bit, 4-bit and 16-bit numbers.

use proptest::prelude::*;
use proptest::sample::select;
use tenfold_cpu::Isa;
use tenfold_ir::Tensor;

use crate::harness::{Case, check, check_exact, for_all, laid_out, orders};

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

/// For arithmetic on integers, which the GPU leaves to the CPU.
fn check_exact_on_cpu(text: &str) -> Vec<String> {
    let kernels = Case::new(text).compare_on_cpu(&|_, _| 0.0);
    assert!(!kernels.contains(&"reference".into()), "{text}");
    kernels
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

/// Whether a processor with a dot product, if this is one, takes the depthwise kernel for bytes.
fn assert_integer_depthwise(case: &Case) {
    if Isa::Avx2Vnni.is_available() {
        let kernels = case.run(Isa::Avx2Vnni, 1).1;
        assert_eq!(computing(&kernels), ["integer_depthwise"]);
    }
}

#[test]
fn small_groups_of_bytes_match_with_a_scale_for_each_filter() {
    let groups = select(vec![[8, 1, 1], [36, 1, 1], [6, 1, 2], [5, 2, 2], [7, 4, 4]]);
    for_all(
        30,
        (groups, 1..=2usize, bytes()),
        |([groups, members, filters], stride, dtype)| {
            let filters = groups * filters;
            let scales = Vec::from_iter((0..filters).map(|filter| 0.001 * (3 + filter % 7) as f32));
            let case = Case::new(&format!(
            "x: {dtype}[2, {}, 6, 11]; w: i8[{filters}, {members}, 3, 3]; b: f32[{filters}]
            v = dequantize x, 0.1, {dtype}[] [9]; f = dequantize w, f32[{filters}] {scales:?} {{axis: 0}}
            c = conv v, f, b {{window: {{strides: [{stride}, {stride}], pads: [1, 1, 1, 1]}}, groups: {groups}}}
            r = relu c; y = quantize r, 0.3, {dtype}[] [20] {{to: {dtype}}}; return y",
            groups * members
        ));
            case.compare(|_, _| 1.0);
            if members == 1 {
                assert_integer_depthwise(&case);
            }
        },
    );
}

#[test]
fn a_depthwise_convolution_of_a_volume_of_bytes_is_exact() {
    let rest = requantized("u8", &[20, 1, 1, 1], 1001, 0.0003);
    let kernels = check_exact_on_cpu(&format!(
        "x: u8[2, 20, 4, 5, 19]; w: i8[20, 1, 3, 3, 3]; wa: u8[]
        s = conv_integer x, w, wa {{window: {{pads: [3, 1, 1, 1, 1, 1]}}, groups: 20}}
        {rest}; return y"
    ));
    assert_eq!(computing(&kernels), ["depthwise"]);
}

#[test]
fn a_depthwise_integer_convolution_requantizes_exactly() {
    for_all(
        16,
        (select(vec![4, 24, 100]), select(vec![3, 5]), bytes()),
        |(channels, side, dtype)| {
            let rest = requantized(dtype, &[channels, 1, 1], 1001, 0.0003);
            let case = Case::new(&format!(
            "x: {dtype}[1, {channels}, 9, 14]; w: i8[{channels}, 1, {side}, {side}]; wa: {dtype}[]
            s = conv_integer x, w, wa {{window: {{pads: [1, 0, 1, 2]}}, groups: {channels}}}
            {rest}; return y"
        ));
            case.compare_on_cpu(&|_, _| 0.0);
            assert_integer_depthwise(&case);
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
fn a_cast_to_half_floats_rounds_only_where_its_bits_show() {
    let phases = "x: f32[3, 40]; big = mul x, 3000.0";
    let moved = "h = cast big {to: f16}; t = transpose h {perm: [1, 0]}";
    check_exact(&format!(
        "{phases}; {moved}; y = cast t {{to: f32}}; return y"
    ));
    let sines = |nodes: &str| {
        let case = Case::new(&format!(
            "{phases}; {nodes}; s = sin t; y = cast s {{to: f32}}; return y"
        ));
        case.run(Isa::best(), 1).0
    };
    assert_eq!(sines(moved), sines("t = transpose big {perm: [1, 0]}"));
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

#[test]
fn small_weights_do_not_overflow_their_short_sums() {
    let sizes = (
        select(vec![3, 4, 11]),
        select(vec![5, 40, 133]),
        1..=40usize,
    );
    // Some runs of these reach the limit of a short sum exactly, and some just pass it.
    let weights = select(vec![
        [1, 64],
        [2, 64],
        [-64, -64],
        [-63, 64],
        [13, -7],
        [-1, -1],
        [127, 1],
    ]);
    for_all(30, (sizes, weights), |((rows, depth, columns), pair)| {
        let weight = |index: usize| {
            let (term, column) = (index / columns, index % columns);
            pair[usize::from((term + column) % (2 + column % 7) > 0)]
        };
        let weights = Vec::from_iter((0..depth * columns).map(weight));
        let mut case = Case::new(&format!(
            "x: u8[{rows}, {depth}]; y = matmul_integer x, i8[{depth}, {columns}] {weights:?}; return y"
        ));
        // The rows that give the first column its highest and its lowest sum, and both ends of the range.
        let byte = |index: usize| {
            let is_positive = weights[index % depth * columns] > 0;
            255 * u8::from([true, is_positive, !is_positive, false][index / depth % 4])
        };
        case.inputs[0] = Tensor::new(&[rows, depth], (0..rows * depth).map(byte).collect())
            .unwrap()
            .into();
        assert_eq!(computing(&case.compare(|_, _| 0.0)), ["integer_matmul"]);
    });
}

/// The nodes from the integers `s` to the bytes `y`, as ONNX's `QLinear` operators have them.
fn requantized(dtype: &str, shape: &[usize], bias_step: i32, factor: f32) -> String {
    let columns = 0..shape[0] as i32;
    let biases = Vec::from_iter(columns.clone().map(|column| (column % 7 - 3) * bias_step));
    let factors = Vec::from_iter(columns.map(|column| factor * (3 + column % 5) as f32));
    format!(
        "b = add s, i32{shape:?} {biases:?}; f = cast b {{to: f32}}; m = mul f, f32{shape:?} {factors:?}
        y = quantize m, 1.0, {dtype}[] [100] {{to: {dtype}}}"
    )
}

#[test]
fn integer_convolutions_requantize_in_one_step() {
    // The groups, and the channels and filters of each, with the kernel that they get.
    let layers = select(vec![
        ([1, 3, 20], "integer_conv"),
        ([1, 16, 33], "integer_conv"),
        ([3, 8, 8], "integer_conv"),
        ([19, 1, 1], "depthwise"),
    ]);
    let cases = (
        layers,
        bytes(),
        bytes(),
        1..=2usize,
        select(vec![1001, 30_000_001]),
    );
    for_all(
        24,
        cases,
        |(([groups, channels, filters], kernel), left, right, stride, bias_step)| {
            let filters = groups * filters;
            let rest = requantized(left, &[filters, 1, 1], bias_step, 0.3 / bias_step as f32);
            let kernels = check_exact_on_cpu(&format!(
            "x: {left}[2, {}, 7, 6]; w: {right}[{filters}, {channels}, 3, 3]; wa: {left}[]; wb: {right}[{filters}]
            s = conv_integer x, w, wa, wb {{window: {{strides: [{stride}, 1], pads: [1, 0, 1, 2]}}, groups: {groups}}}
            {rest}; return y",
            groups * channels
        ));
            assert_eq!(computing(&kernels), [kernel]);
        },
    );
}

#[test]
fn a_large_bias_is_rounded_once() {
    for bias in [(1 << 24) + 1, -(1 << 27) - 9, i32::MAX - 5] {
        check_exact_on_cpu(&format!(
            "x: u8[1, 9, 5, 5]; w: i8[9, 1, 3, 3]; s = conv_integer x, w {{groups: 9}}
            b = add s, i32[] [{bias}]; y = cast b {{to: f32}}; return y"
        ));
    }
}

#[test]
fn only_a_bias_by_column_joins_a_product() {
    let rest = requantized("u8", &[6], 999, 1e-4);
    let product = "x: u8[6, 20]; w: i8[20, 6]; s = matmul_integer x, w";
    assert_eq!(
        computing(&check_exact_on_cpu(&format!("{product}; {rest}; return y"))),
        ["integer_matmul"]
    );
    check_exact_on_cpu(&format!("{product}; {rest}; return y, b"));
    check_exact_on_cpu(&format!("{product}; {rest}; return y, f"));
    check_exact_on_cpu(&format!(
        "{product}; {}; return y",
        requantized("u8", &[6, 1], 999, 1e-4)
    ));
}

#[test]
fn integer_convolutions_take_a_computed_zero_point_and_few_channels() {
    let sizes = [1..=3usize, 1..=5, 1..=9, 1..=3, 1..=2, 0..=2];
    let cases = (sizes, bytes(), select(vec!["z", "wz"]));
    for_all(
        40,
        cases,
        |([groups, channels, filters, kernel, dilation, pad], left, zero)| {
            check_exact(&format!(
            "x: {left}[1, {}, 5, 7]; w: u8[{}, {channels}, 2, {kernel}]; {zero}: {left}[]; wb: u8[]
            y = conv_integer x, w, {zero}, wb {{window: {{dilations: [1, {dilation}], pads: [{pad}, 1, 0, {pad}]}}, groups: {groups}}}
            return y",
            groups * channels,
            groups * filters
        ));
        },
    );
}

#[test]
fn products_of_two_computed_operands_are_exact() {
    let zero_points = select(vec![
        ["wa", "[]", "wb", "[]"],
        ["a", "[]", "b", "[9]"],
        ["a", "[5]", "b", "[1]"],
    ]);
    let results = select(vec![
        "return s",
        "f = cast s {to: f32}; y = mul f, 0.25; return y",
    ]);
    let cases = (
        select(vec![3, 64, 256, 700]),
        bytes(),
        bytes(),
        zero_points,
        results,
    );
    for_all(
        20,
        cases,
        |(depth, left, right, [a, a_shape, b, b_shape], result)| {
            check_exact(&format!(
            "x: {left}[2, 5, {depth}]; k: {right}[9, {depth}]; {a}: {left}{a_shape}; {b}: {right}{b_shape}
            t = transpose k; s = matmul_integer x, t, {a}, {b}; {result}"
        ));
        },
    );
    let mut case = Case::new("x: u8[1, 999]; k: u8[999, 1]; y = matmul_integer x, k; return y");
    case.inputs = [[1, 999], [999, 1]]
        .map(|shape| Tensor::new(&shape, vec![255u8; 999]).unwrap().into())
        .into();
    case.compare(|_, _| 0.0);
}

#[test]
fn bytes_are_pooled_clamped_and_padded() {
    for dtype in ["u8", "i8"] {
        check_exact(&format!(
            "x: {dtype}[2, 11, 6, 7]; p = pool x {{kind: max, kernel: [3, 2], window: {{strides: [2, 1], pads: [1, 1, 1, 0]}}}}
            c = clip x, {dtype}[] [9], {dtype}[] [100]; e = pad x, [1, 2], {dtype}[] [3], [2]; return p, c, e"
        ));
    }
    check_exact_on_cpu("x: i8[70]; y = relu x; return y");
}

#[test]
fn the_largest_of_many_channels_stay_bytes() {
    let cases = (
        bytes(),
        select(vec![16, 23, 64, 100]),
        1..=5usize,
        1..=2usize,
    );
    for_all(16, cases, |(dtype, channels, kernel, stride)| {
        let pads = [kernel / 2; 4];
        let pool = format!(
            "{{kind: max, kernel: [{kernel}, {kernel}], window: {{strides: [{stride}, 2], pads: {pads:?}}}}}"
        );
        let kernels = check_exact(&format!(
            "x: {dtype}[2, {channels}, 6, 7]; p = pool x {pool}
            v = dequantize x, 0.25, {dtype}[] [9]; m = pool v {pool}; q = quantize m, 0.5, {dtype}[] [9] {{to: {dtype}}}
            n = pool v {pool}; y = mul n, 3.0; return p, q, y"
        ));
        assert_eq!(
            computing(&kernels),
            ["pool", "pool", "lookup", "pool", "elementwise"]
        );
    });
}

#[test]
fn a_quantized_activation_is_one_lookup() {
    let cases = (bytes(), select(vec![1, 31, 32, 700]), orders(2));
    for_all(12, cases, |(dtype, columns, order)| {
        let x = laid_out("x", dtype, &[3, columns], &order);
        let zero = format!("{dtype}[] [90]");
        let text = format!(
            "{x}; v = dequantize x, 0.05, {zero}; c = clip v, -1.0, 2.0; q = quantize c, 0.0173, {zero} {{to: {dtype}}}
            g = dequantize q, 0.0173, {zero}; m = mul v, g; y = quantize m, 0.0611, {zero} {{to: {dtype}}}"
        );
        assert_eq!(
            computing(&check_exact(&format!("{text}; return y"))),
            ["lookup"]
        );
        check_exact(&format!("{text}; return y, q"));
    });
    // These read other elements of one array, so no table can do them.
    check_exact(
        "x: u8[5, 5]; v = dequantize x, 0.05; r = relu v; q = quantize r, 0.0713 {to: u8}; g = dequantize q, 0.0713
        t = transpose g; m = mul v, t; y = quantize m, 0.611 {to: u8}; return y",
    );
}

#[test]
fn what_is_moved_and_then_quantized_moves_as_bytes() {
    let moves = select(vec![
        "j = concat u, v, f {axis: 1}",
        "j = pad v, [0, 0, 1, 0, 0, 0, 2, 1]",
        "j = pad v, [1, 2], 1.5, [3]",
        "j = pad v, [0, 0, 1, 0, 0, 0, 2, 1] {mode: reflect}",
        "j = resize v, _, [1.0, 1.0, 2.0, 2.0] {interpolation: nearest}",
    ]);
    for_all(16, (bytes(), moves), |(dtype, moved)| {
        let text = format!(
            "a: {dtype}[1, 3, 4, 5]; b: {dtype}[1, 6, 4, 5]; f: f32[1, 2, 4, 5]; u = dequantize a, 0.031, {dtype}[] [7]
            v = dequantize b, 0.05; {moved}; y = quantize j, 0.031, {dtype}[] [7] {{to: {dtype}}}"
        );
        let kernels = check_exact(&format!("{text}; return y"));
        assert_ne!(kernels.last().unwrap(), "elementwise");
        check_exact(&format!("{text}; return y, j"));
    });
}

#[test]
fn any_integers_are_quantized_along_an_axis_or_by_a_computed_scale() {
    for dtype in ["u8", "i8", "i16"] {
        for (shape, zero) in [("[]", ", z"), ("[3]", ", z"), ("[3]", "")] {
            let mut case = Case::new(&format!(
                "x: f32[3, 667]; s: f32{shape}; z: {dtype}{shape}
                q = quantize x, s{zero} {{to: {dtype}, axis: 0}}; y = dequantize q, s{zero} {{axis: 0}}; return q, y"
            ));
            let halves = (-1000..=1000).map(|half| half as f32 * 0.15);
            let ends = [f32::NAN, 1e9, -1e9];
            case.inputs[0] =
                Tensor::new(&[3, 667], ends.into_iter().chain(halves.skip(3)).collect())
                    .unwrap()
                    .into();
            assert_eq!(case.compare(|_, _| 0.0), ["typed_map"; 2]);
        }
    }
}

#[test]
fn bytes_keep_their_sign_for_a_computed_scale() {
    for dtype in ["u8", "i8"] {
        check_exact(&format!(
            "x: f32[40]; s: f32[]; p = quantize x, 0.0078125 {{to: {dtype}}}; a = dequantize p, s
            q = quantize x, s {{to: {dtype}}}; b = dequantize q, 0.5; return a, b"
        ));
    }
}

#[test]
fn an_integer_convolution_of_a_volume_is_exact() {
    check_exact(
        "x: u8[1, 7, 4, 16, 16]; w: u8[32, 7, 3, 3, 3]; wa: u8[]; wb: u8[32]
        y = conv_integer x, w, wa, wb; return y",
    );
}
