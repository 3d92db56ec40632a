//! Convolutions and pools.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tenfold_cpu::Isa;

use crate::harness::{Case, check, for_all, laid_out, layouts};

#[test]
fn padding_may_be_wider_than_the_output() {
    let mut checked = 0;
    for (width, stride) in (1..=9).flat_map(|width| (1..=3).map(move |stride| (width, stride))) {
        for (left, right) in (0..=4).flat_map(|left| (0..=4).map(move |right| (left, right))) {
            let window =
                format!("window: {{strides: [{stride}, {stride}], pads: [2, {left}, 1, {right}]}}");
            let text = format!(
                "x: f32[1, 17, 2, {width}]; few: f32[1, 3, 2, {width}]; w: f32[2, 17, 5, 5]; wd: f32[17, 1, 5, 5]; wf: f32[2, 3, 5, 5]
                dense = conv x, w {{{window}}}; depthwise = conv x, wd {{{window}, groups: 17}}; stem = conv few, wf {{{window}}}
                return dense, depthwise, stem"
            );
            if left + width + right >= 5 {
                check(&text);
                checked += 1;
            }
        }
    }
    assert_eq!(checked, 615);
}

/// Per spatial axis: the size, the kernel, the stride, the dilation and both pads.
fn axes(
    ranks: std::ops::RangeInclusive<usize>,
    most: usize,
) -> impl Strategy<Value = Vec<[usize; 6]>> {
    vec([1..=most, 1..=5, 1..=3, 1..=2, 0..=2, 0..=2], ranks)
}

fn column(axes: &[[usize; 6]], index: usize) -> Vec<usize> {
    axes.iter().map(|axis| axis[index]).collect()
}

fn window(axes: &[[usize; 6]], is_last: bool) -> String {
    let (pads, layout) = (
        [column(axes, 4), column(axes, 5)].concat(),
        if is_last {
            "channels_last"
        } else {
            "channels_first"
        },
    );
    format!(
        "window: {{layout: {layout}, strides: {:?}, dilations: {:?}, pads: {pads:?}}}",
        column(axes, 2),
        column(axes, 3)
    )
}

fn image(axes: &[[usize; 6]], batch: usize, channels: usize, is_last: bool) -> Vec<usize> {
    let mut shape = [vec![batch], column(axes, 0)].concat();
    shape.insert(if is_last { shape.len() } else { 1 }, channels);
    shape
}

fn fits(axes: &[[usize; 6]]) -> bool {
    axes.iter()
        .all(|&[size, kernel, _, dilation, before, after]| {
            size + before + after > (kernel - 1) * dilation
        })
}

#[test]
fn convolutions_match() {
    let sizes = (
        1..=2usize,
        select(vec![1, 1, 1, 2, 3]),
        select(vec![1, 3, 8, 17]),
        select(vec![1, 5, 16, 33, 70]),
    );
    for_all(
        80,
        (
            axes(1..=3, 6).prop_filter("fits", |axes| fits(axes)),
            sizes,
            any::<bool>(),
        ),
        |(axes, (batch, groups, inputs, outputs), is_last)| {
            let (x, w) = (
                image(&axes, batch, groups * inputs, is_last),
                [vec![groups * outputs, inputs], column(&axes, 1)].concat(),
            );
            let window = window(&axes, is_last);
            check(&format!(
                "x: f32{x:?}; w: f32{w:?}; wb: f32[{}]; y = conv x, w, wb {{{window}, groups: {groups}}}; return y",
                w[0]
            ));
        },
    );
}

#[test]
fn depthwise_convolutions_match() {
    let common = (
        select(vec![(3, 1), (3, 2), (5, 1), (5, 2), (7, 1)]),
        7..=45usize,
        0..=3usize,
    )
        .prop_map(|((kernel, stride), size, pad)| {
            vec![
                [7, kernel, stride, 1, pad, pad],
                [size, kernel, stride, 1, pad, pad],
            ]
        });
    for_all(
        80,
        (
            prop_oneof![
                common,
                axes(1..=2, 30).prop_filter("fits", |axes| fits(axes)),
                axes(3..=3, 9).prop_filter("fits", |axes| fits(axes))
            ],
            1..=2usize,
            2..=40usize,
            any::<bool>(),
        ),
        |(axes, batch, channels, is_last)| {
            let (x, w, window) = (
                image(&axes, batch, channels, is_last),
                [vec![channels, 1], column(&axes, 1)].concat(),
                window(&axes, is_last),
            );
            let text = format!(
                "x: f32{x:?}; w: f32{w:?}; b: f32[{channels}]; y = conv x, w, b {{{window}, groups: {channels}}}; return y"
            );
            assert!(check(&text).contains(&"depthwise".into()));
        },
    );
}

#[test]
fn depthwise_windows_of_any_width_and_several_filters_to_a_channel_match() {
    let line = [1..=70usize, 1..=33, 1..=5, 1..=3, 0..=20, 0..=20];
    let axes = line
        .prop_map(|line| vec![[4, 2, 1, 2, 2, 3], line])
        .prop_filter("fits", |axes| fits(axes));
    for_all(
        60,
        (axes, 2..=19usize, 1..=3usize),
        |(axes, channels, repeats)| {
            let x = image(&axes, 1, channels, true);
            let w = [vec![channels * repeats, 1], column(&axes, 1)].concat();
            let window = window(&axes, true);
            let text = format!(
                "x: f32{x:?}; w: f32{w:?}; y = conv x, w {{{window}, groups: {channels}}}; return y"
            );
            assert!(check(&text).contains(&"depthwise".into()));
        },
    );
}

#[test]
fn groups_within_a_vector_match() {
    let common = (1..=2usize, 1..=2usize, 5..=30usize).prop_map(|(stride, dilation, size)| {
        vec![[5, 3, stride, 1, 1, 1], [size, 3, stride, dilation, 1, 1]]
    });
    let axes = prop_oneof![
        common,
        axes(1..=3, 10).prop_filter("fits", |axes| fits(axes))
    ];
    for_all(
        60,
        (axes, 2..=9usize, select(vec![2, 4, 8, 16]), any::<bool>()),
        |(axes, groups, members, is_last)| {
            let channels = groups * members;
            let (x, window) = (image(&axes, 2, channels, is_last), window(&axes, is_last));
            let w = [vec![channels, members], column(&axes, 1)].concat();
            let case = Case::new(&format!(
                "x: f32{x:?}; w: f32{w:?}; b: f32[{channels}]; c = conv x, w, b {{{window}, groups: {groups}}}
                y = relu c; return y"
            ));
            case.check();
            if members <= 4 && Isa::Avx2.is_available() {
                assert!(case.run(Isa::Avx2, 1).1.contains(&"small_groups".into()));
            }
        },
    );
}

#[test]
fn taps_that_lie_mostly_in_the_padding_match() {
    for dilation in [5, 12, 30] {
        check(&format!(
            "x: f32[2, 20, 13, 24]; w: f32[19, 20, 3, 3]; wb: f32[19]
            y = conv x, w, wb {{window: {{dilations: {:?}, pads: {:?}}}}}; return y",
            [dilation; 2], [dilation; 4]
        ));
    }
}

#[test]
fn winograd_matches_in_three_dimensions() {
    let frames = axes(1..=1, 5).prop_filter("fits", |axes| fits(axes));
    let used = std::cell::Cell::new(0);
    for_all(
        12,
        (frames, select(vec![19, 32, 70]), any::<bool>()),
        |(mut axes, channels, has_outlier)| {
            axes.extend([[12, 3, 1, 1, 1, 1], [14, 3, 1, 1, 2, 0]]);
            let x = image(&axes, 2, channels, true);
            let w = [vec![33, channels], column(&axes, 1)].concat();
            let window = window(&axes, true);
            let mut case = Case::new(&format!(
                "x: f32{x:?}; w: f32{w:?}; c = conv x, w {{{window}}}; y = abs c; return y"
            ));
            if has_outlier {
                let plain = case.inputs[0].as_tensor().unwrap().to_f64s().unwrap();
                let mut floats = Vec::from_iter(plain.into_iter().map(|x| x as f32));
                floats[100 * channels] = 1e9;
                case.inputs[0] = tenfold_ir::Tensor::new(&x, floats).unwrap().into();
            }
            let kernels = if has_outlier {
                case.compare(|expected, _| 2e-4 + 2e-5 * expected.abs())
            } else {
                case.check()
            };
            used.set(used.get() + usize::from(kernels.contains(&"winograd".into())));
        },
    );
    assert!(used.get() >= 10, "only {} cases did", used.get());
}

#[test]
fn transposed_convolutions_match() {
    let has_output = |axes: &Vec<[usize; 6]>| {
        axes.iter()
            .all(|&[size, kernel, stride, dilation, before, after]| {
                (size - 1) * stride + (kernel - 1) * dilation >= before + after
            })
    };
    let sizes = (
        1..=2usize,
        select(vec![1, 1, 2, 19]),
        select(vec![1, 1, 3, 17]),
        select(vec![1, 1, 5, 18, 34]),
    );
    for_all(
        120,
        (
            axes(1..=2, 6).prop_filter("has an output", has_output),
            sizes,
            any::<[bool; 2]>(),
        ),
        |(axes, (batch, groups, inputs, outputs), [is_last, is_longer])| {
            let (x, w) = (
                image(&axes, batch, groups * inputs, is_last),
                [vec![groups * inputs, outputs], column(&axes, 1)].concat(),
            );
            let (window, extra): (_, Vec<_>) = (
                window(&axes, is_last),
                axes.iter()
                    .map(|axis| if is_longer { axis[2] - 1 } else { 0 })
                    .collect(),
            );
            let attributes = format!("{window}, groups: {groups}, output_padding: {extra:?}");
            check(&format!(
                "x: f32{x:?}; w: f32{w:?}; wb: f32[{}]; y = conv_transpose x, w, wb {{{attributes}}}; return y",
                groups * outputs
            ));
        },
    );
}

#[test]
fn uneven_phases_of_a_transposed_convolution_are_computed_apart() {
    for (size, kernel, pads) in [
        ("5, 6", "3, 3", "1, 1, 0, 0"),
        ("7, 4", "5, 4", "4, 1, 2, 1"),
        ("2, 3, 4", "3, 3, 3", "1, 2, 0, 1, 0, 1"),
    ] {
        let strides = vec![2; size.split(',').count()];
        let kernels = check(&format!(
            "x: f32[2, 6, {size}]; w: f32[6, 33, {kernel}]; wb: f32[66]
            c = conv_transpose x, w, wb {{window: {{strides: {strides:?}, pads: [{pads}]}}, groups: 2}}; y = relu c; return y"
        ));
        let parts = kernels
            .iter()
            .filter(|kernel| *kernel == "conv_transpose")
            .count();
        assert_eq!(parts, 1 << kernel.matches(['3', '5']).count());
    }
}

#[test]
fn a_depthwise_transposed_convolution_matches() {
    for (size, kernel, strides) in [
        ("40", "12", "2"),
        ("6, 9", "4, 4", "2, 2"),
        ("5, 4", "3, 16", "1, 8"),
        ("3, 4, 5", "3, 3, 3", "2, 2, 2"),
    ] {
        check(&format!(
            "x: f32[2, 21, {size}]; w: f32[21, 1, {kernel}]; wb: f32[21]
            y = conv_transpose x, w, wb {{window: {{strides: [{strides}]}}, groups: 21}}; return y"
        ));
    }
}

#[test]
fn local_response_norms_match_in_any_layout() {
    let cases = (
        layouts(4, 9),
        select(vec![1, 2, 5, 18]),
        select(vec![0.5, 0.75, 0.6]),
    );
    for_all(40, cases, |((shape, order), size, beta)| {
        check(&format!(
            "{}; y = lrn x {{size: {size}, alpha: 0.7, beta: {beta}, bias: 1.5}}; return y",
            laid_out("x", "f32", &shape, &order)
        ));
    });
}

#[test]
fn pools_match() {
    let kinds = select(vec!["max", "average", "average_with_padding"]);
    let has_small_pads = |axes: &Vec<[usize; 6]>| {
        fits(axes)
            && axes
                .iter()
                .all(|axis| axis[4].max(axis[5]) < axis[1] && axis[3] <= axis[0])
    };
    for_all(
        120,
        (
            axes(1..=2, 12).prop_filter("fits", has_small_pads),
            kinds,
            1..=20usize,
            any::<[bool; 2]>(),
        ),
        |(axes, kind, channels, [is_last, ceil])| {
            let (x, kernel, window) = (
                image(&axes, 2, channels, is_last),
                column(&axes, 1),
                window(&axes, is_last),
            );
            check(&format!(
                "x: f32{x:?}; y = pool x {{kind: {kind}, kernel: {kernel:?}, {window}, ceil_mode: {ceil}}}; return y"
            ));
        },
    );
}

#[test]
fn large_convolutions_are_cut_into_blocks() {
    for (x, w) in [
        ([1, 130, 5, 5], [70, 130, 3, 3]),
        ([2, 16, 23, 19], [20, 16, 3, 3]),
        ([1, 600, 3, 3], [9, 600, 3, 2]),
        ([1, 16, 12, 12], [3, 16, 9, 9]),
    ] {
        check(&format!(
            "x: f32{x:?}; w: f32{w:?}; y = conv x, w {{window: {{pads: [1, 1, 1, 1], strides: [1, 2]}}}}; return y"
        ));
    }
}

#[test]
fn a_residual_block_is_one_step_for_each_convolution() {
    let last = "layout: channels_last";
    let text = format!(
        "x: f32[2, 9, 9, 20]; w1: f32[20, 1, 3, 3]; w2: f32[20, 20, 1, 1]; wb: f32[20]
        a = conv x, w1, wb {{window: {{{last}, pads: [1, 1, 1, 1]}}, groups: 20}}; b = add a, x; c = clip b, 0.0, 2.0; d = silu c
        e = conv d, w2, wb {{window: {{{last}}}}}; f = add x, e; g = relu f; h = mul g, wb; y = hard_swish h; return y"
    );
    assert_eq!(Case::new(&text).check(), ["depthwise", "conv_1x1"]);
}

#[test]
fn winograd_matches() {
    let sizes = (
        [1..=2usize, 7..=19, 7..=30],
        select(vec![40, 64, 70]),
        select(vec![32, 45, 80]),
        proptest::array::uniform4(0..=2usize),
    );
    let used = std::cell::Cell::new(0);
    for_all(
        14,
        sizes,
        |([batch, height, width], channels, filters, pads)| {
            let shape = [
                batch,
                filters,
                height + pads[0] + pads[2] - 2,
                width + pads[1] + pads[3] - 2,
            ];
            let kernels = check(&format!(
            "x: f32[{batch}, {channels}, {height}, {width}]; w: f32[{filters}, {channels}, 3, 3]; wb: f32[{filters}]; r: f32{shape:?}
            c = conv x, w, wb {{window: {{pads: {pads:?}}}}}; s = add c, r; a = relu s; y = silu a; return y"
        ));
            used.set(used.get() + usize::from(kernels.contains(&"winograd".into())));
        },
    );
    assert!(
        used.get() >= 12,
        "only {} cases ran by Winograd's method",
        used.get()
    );
}

#[test]
fn an_outlier_reaches_only_the_outputs_that_read_it() {
    // The two sizes take the two sizes of tile.
    for (side, channels) in [(19, 40), (7, 160)] {
        let mut case = Case::new(&format!(
            "x: f32[2, {side}, {side}, {channels}]; w: f32[45, {channels}, 3, 3]; wb: f32[45]
            i = transpose x {{perm: [0, 3, 1, 2]}}; c = conv i, w, wb {{window: {{pads: [1, 2, 1, 0]}}}}; y = abs c; return y"
        ));
        let plain = case.inputs[0].as_tensor().unwrap().clone();
        for marker in [f32::NAN, f32::INFINITY, f32::MAX, 1e9, -9999.0] {
            let mut x = Vec::from_iter(plain.to_f64s().unwrap().into_iter().map(|x| x as f32));
            // Corners, an edge and the middle, in both images.
            for pixel in [
                0,
                side + 3,
                side * side - 1,
                side * side * 3 / 2,
                2 * side * side - side,
            ] {
                x[pixel * channels + pixel % channels] = marker;
            }
            case.inputs[0] = tenfold_ir::Tensor::new(plain.shape(), x).unwrap().into();
            assert!(
                case.compare(|expected, _| 1e-4 + 2e-5 * expected.abs())
                    .contains(&"winograd".into())
            );
        }
    }
}

#[test]
fn winograd_matches_along_lines() {
    // The length, the taps, the stride, the dilation and both pads.
    let line = [60..=90usize, 3..=11, 1..=1, 1..=3, 0..=12, 0..=12];
    let others = (0..=1usize, select(vec![vec![], vec![[3, 1, 2, 1, 0, 0]]]));
    let sizes = (1..=2usize, select(vec![64, 77]), select(vec![48, 61]));
    let used = std::cell::Cell::new(0);
    for_all(
        14,
        (line, others, sizes),
        |(line, (place, mut axes), (batch, channels, filters))| {
            axes.insert(place.min(axes.len()), line);
            let x = image(&axes, batch, channels, true);
            let w = [vec![filters, channels], column(&axes, 1)].concat();
            let window = window(&axes, true);
            let kernels = check(&format!(
                "x: f32{x:?}; w: f32{w:?}; wb: f32[{filters}]; c = conv x, w, wb {{{window}}}
            d = conv x, w {{{window}}}; s = add d, c; a = relu s; y = silu a; return y, c"
            ));
            used.set(used.get() + usize::from(kernels.contains(&"line_winograd".into())));
        },
    );
    assert!(used.get() >= 10, "only {} cases did", used.get());
}

#[test]
fn an_outlier_reaches_only_the_outputs_of_a_line_that_read_it() {
    for (taps, dilation) in [(3, 1), (5, 2), (7, 1)] {
        let mut case = Case::new(&format!(
            "x: f32[1, 150, 96]; w: f32[96, 96, {taps}]
            y = conv x, w {{window: {{layout: channels_last, dilations: [{dilation}], pads: [9, 2]}}}}; return y"
        ));
        let plain = case.inputs[0].as_tensor().unwrap().to_f64s().unwrap();
        let unmarked = case.expected()[0].as_tensor().unwrap().to_f64s().unwrap();
        let unmarked =
            std::collections::HashSet::<u64>::from_iter(unmarked.into_iter().map(f64::to_bits));
        // An output that reads a marker is rounded as the marker's other products are.
        let bound = |expected: f64, largest: f64| match unmarked.contains(&expected.to_bits()) {
            true => 1e-4 + 2e-5 * expected.abs(),
            false => 2e-5 * largest,
        };
        for marker in [f32::NAN, f32::INFINITY, 1e9, -9999.0] {
            let mut x = Vec::from_iter(plain.iter().map(|&x| x as f32));
            // Both ends, and each place in a tile.
            for pixel in [0, 29, 58, 87, 116, 149] {
                x[pixel * 96 + pixel % 96] = marker;
            }
            case.inputs[0] = tenfold_ir::Tensor::new(&[1, 150, 96], x).unwrap().into();
            let kernels = case.compare(bound);
            assert!(kernels.contains(&"line_winograd".into()), "{taps} taps");
        }
    }
}

#[test]
fn an_infinite_weight_spoils_the_padding_however_tiles_are_cut() {
    let mut case = Case::new(
        "x: f32[1, 23, 21, 20]; w: f32[24, 20, 3, 3]
        y = conv x, w {window: {layout: channels_last, dilations: [9, 9], pads: [9, 9, 9, 9]}}; return y",
    );
    let mut filters = vec![1.0f32; 24 * 20 * 9];
    filters[0] = f32::INFINITY;
    let graph = &mut case.module.functions[0].graph;
    let conv = graph.nodes(graph.root()).next().unwrap();
    let plain = graph.node(conv).inputs()[1].unwrap();
    let infinite = graph.add_constant(tenfold_ir::Tensor::new(&[24, 20, 3, 3], filters).unwrap());
    graph.replace_uses(plain, infinite);
    for isa in Isa::available() {
        for threads in [1, 3] {
            let y = case.run(isa, threads).0[0]
                .as_tensor()
                .unwrap()
                .to_f64s()
                .unwrap();
            for (pixel, filters) in y.chunks(24).enumerate() {
                let reads_padding = pixel / 21 < 9 || pixel % 21 < 9;
                assert_eq!(filters[0].is_nan(), reads_padding, "{isa}: pixel {pixel}");
                assert!(filters[1..].iter().all(|sum| sum.is_finite()));
            }
        }
    }
}

#[test]
fn convolutions_with_few_filters_match() {
    let used = std::cell::Cell::new(0);
    let sizes = (
        axes(1..=2, 9).prop_filter("fits", |axes| fits(axes)),
        select(vec![32, 47, 100]),
        1..=4usize,
    );
    for_all(30, sizes, |(axes, channels, filters)| {
        let (x, w) = (
            image(&axes, 2, channels, true),
            [vec![filters, channels], column(&axes, 1)].concat(),
        );
        let kernels = check(&format!(
            "x: f32{x:?}; w: f32{w:?}; wb: f32[{filters}]; c = conv x, w, wb {{{}}}; y = leaky_relu c {{alpha: 0.1}}; return y",
            window(&axes, true)
        ));
        used.set(used.get() + usize::from(kernels.contains(&"narrow_conv".into())));
    });
    assert!(
        used.get() >= 5,
        "only {} cases ran on the kernel for few filters",
        used.get()
    );
}

#[test]
fn subnormal_weights_count_as_zero() {
    for (weights, groups, kernel) in [
        ([64, 64, 3, 3], 1, "winograd"),
        ([64, 64, 1, 1], 1, "conv_1x1"),
        ([64, 1, 3, 3], 64, "depthwise"),
        ([1, 64, 3, 3], 1, "narrow_conv"),
    ] {
        let case = Case::new(&format!(
            "x: f32[1, 64, 18, 18]; w: f32{weights:?}; wb: f32[{}]; tiny = mul w, 1e-39; bias = mul wb, 1e-39
            y = conv x, tiny, bias {{groups: {groups}}}; return y",
            weights[0]
        ));
        for isa in Isa::available() {
            let (outputs, kernels) = case.run(isa, 1);
            assert!(kernels.contains(&kernel.into()), "{isa}: {kernels:?}");
            assert!(
                outputs[0]
                    .as_tensor()
                    .unwrap()
                    .to_f64s()
                    .unwrap()
                    .iter()
                    .all(|&y| y == 0.0),
                "{isa}: {kernel}"
            );
        }
    }
}

#[test]
fn a_transposed_convolution_takes_a_chain_that_reads_no_other_array() {
    let layer = "x: f32[1, 5, 4, 3]; w: f32[5, 6, 3, 2]; wb: f32[6]; r: f32[1, 6, 9, 6]
        c = conv_transpose x, w, wb {window: {strides: [2, 2]}}; a = mul c, 0.5; b = relu a";
    assert!(!check(&format!("{layer}; y = add b, c; return y")).contains(&"elementwise".into()));
    assert!(check(&format!("{layer}; y = add b, r; return y")).contains(&"elementwise".into()));
}
