//! Resizing, and sampling at points and in boxes.

use proptest::bool::ANY;
use proptest::collection::vec;
use proptest::sample::select;
use tenfold_cpu::Isa;
use tenfold_ir::{RunContext, Tensor};

use crate::harness::{Case, check, for_all, laid_out, layouts};

#[test]
fn resizing_matches() {
    let coordinates = select(vec![
        "half_pixel",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "half_pixel_symmetric",
    ]);
    let (modes, scales) = (
        select(vec![
            "nearest",
            "linear",
            "cubic",
            "linear, antialias: true",
            "cubic, antialias: true, exclude_outside: true",
        ]),
        vec(select(vec![0.6f32, 1.0, 1.3, 2.0, 4.0]), 2),
    );
    for_all(
        120,
        (layouts(3, 9), coordinates, modes, scales),
        |((shape, order), coordinates, mode, scales)| {
            let x = laid_out(
                "x",
                "f32",
                &shape.iter().map(|size| size + 1).collect::<Vec<_>>(),
                &order,
            );
            let attributes = format!("interpolation: {mode}, coordinates: {coordinates}");
            check(&format!(
                "{x}; y = resize x, _, {scales:?} {{{attributes}, axes: [2, 0]}}; z = resize x, _, _, [3, 1, 7] {{{attributes}}}; return y, z"
            ));
        },
    );
}

#[test]
fn every_arithmetic_picks_the_same_pixels_on_every_delegate() {
    for coordinates in [
        "half_pixel",
        "stepped",
        "stepped_centers",
        "stepped_corners",
        "stepped_fixed_point",
    ] {
        for rounding in ["floor", "round_prefer_ceil"] {
            let attributes =
                format!("interpolation: nearest, coordinates: {coordinates}, rounding: {rounding}");
            check(&format!(
                "x: f32[14, 20, 3]; y = resize x, _, _, [16, 6, 83] {{{attributes}}}; return y"
            ));
        }
    }
}

#[test]
fn a_scale_that_changes_no_size_counts_only_beside_one_that_does() {
    check("x: f32[7, 9]; y = resize x, _, [1.1, 1.1] {interpolation: linear}; return y");
    check("x: f32[7, 9]; y = resize x, _, [1.1, 2.0] {interpolation: linear}; return y");
}

#[test]
fn an_infinity_at_the_edge_of_a_resized_image_stays_one() {
    let mut case = Case::new("x: f32[3]; y = resize x, _, [2.0] {interpolation: linear}; return y");
    case.inputs[0] = Tensor::vector(vec![f32::INFINITY, 1.0, 2.0]).into();
    assert_eq!(case.check(), ["blend"]);
}

#[test]
fn grids_sample_inside_and_outside() {
    let ways = (
        select(vec!["nearest", "linear"]),
        select(vec!["constant", "edge", "reflect"]),
        ANY,
    );
    for_all(
        60,
        (layouts(4, 5), select(vec![1, 3, 19]), ways),
        |((mut shape, order), channels, (mode, padding, align))| {
            shape[1] = channels;
            let (x, batch) = (laid_out("x", "f32", &shape, &order), shape[0]);
            check(&format!(
                "{x}; g: f32[{batch}, 4, 30, 2]; wide = mul g, 4.0
            y = grid_sample x, wide {{interpolation: {mode}, padding: {padding}, align_corners: {align}}}; return y"
            ));
        },
    );
}

fn boxes(shape: [usize; 4], attributes: &str, scale: f32, images: Vec<i64>) -> Case {
    let mut case = Case::new(&format!(
        "x: f32{shape:?}; b: f32[6, 4]; i: i64[6]; moved = add b, [0.2, 0.2, 0.9, 0.9]
        y = roi_align x, moved, i {{height: 3, width: 2, scale: {scale:?}, {attributes}}}; return y"
    ));
    case.inputs[2] = Tensor::vector(images).into();
    case
}

#[test]
fn boxes_are_pooled_wherever_they_lie() {
    for_all(
        40,
        (1..20usize, 1..12usize, 0..4, ANY, 0.5..20.0f32, ANY),
        |(channels, side, samples, half_pixel, scale, is_max)| {
            let kind = if is_max { "max" } else { "average" };
            let attributes = format!("kind: {kind}, samples: {samples}, half_pixel: {half_pixel}");
            boxes(
                [2, channels, side, 9],
                &attributes,
                scale,
                vec![0, 1, 1, 0, 1, 0],
            )
            .check();
        },
    );
}

#[test]
fn a_box_in_no_image_or_of_no_sensible_size_is_an_error() {
    for (scale, image, cause) in [(1.0, 2, "lies in image 2"), (1e9, 0, "points along a side")] {
        let case = boxes(
            [2, 1, 4, 4],
            "kind: average, samples: 0",
            scale,
            vec![image; 6],
        );
        let inputs = Vec::from_iter(case.inputs.iter().map(Into::into));
        let error = case
            .interpreter(Isa::best(), 1)
            .run(&inputs, &RunContext::default())
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
