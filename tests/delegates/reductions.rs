//! Reductions, softmax and normalization.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use tenfold_ir::Tensor;

use crate::harness::{Case, check, for_all, laid_out, layouts};

#[test]
fn reductions_match_over_any_axes() {
    let kinds = select(vec![
        "sum",
        "mean",
        "min",
        "max",
        "l1",
        "l2",
        "sum_square",
        "prod",
        "log_sum_exp",
    ]);
    for_all(
        120,
        (
            layouts(4, 9),
            kinds,
            subsequence(vec![0, -3, 2, -1], 1..=4),
            any::<bool>(),
        ),
        |((shape, order), kind, axes, keep)| {
            check(&format!(
                "{}; y = reduce_{kind} x, {axes:?} {{keep_dims: {keep}}}; return y",
                laid_out("x", "f32", &shape, &order)
            ));
        },
    );
}

#[test]
fn long_reductions_stay_accurate() {
    for shape in [[1, 300_000, 1], [1, 100_000, 3], [3, 200, 150]] {
        check(&format!(
            "x: f32{shape:?}; a = add x, 3.0; y = reduce_mean a, [1]; z = reduce_max a, [1]; return y, z"
        ));
    }
}

#[test]
fn a_nan_survives_reductions_and_pools() {
    let mut case = Case::new(
        "x: f32[1, 2, 2]; a = reduce_max x, [1]; b = reduce_min x, [2]; c = global_pool x {kind: max}
        d = pool x {kind: max, kernel: [2]}; e = softmax x; return a, b, c, d, e",
    );
    case.inputs[0] = Tensor::new(&[1, 2, 2], vec![f32::NAN, 1.0, 2.0, f32::NAN])
        .unwrap()
        .into();
    case.check();
}

#[test]
fn logarithms_of_sums_keep_infinities() {
    let mut case = Case::new(
        "x: f32[4, 2]; y = reduce_log_sum_exp x, [1]; a = abs x; z = reduce_log_sum a, [1]; return y, z",
    );
    let infinity = f32::INFINITY;
    let rows = vec![
        infinity,
        1.0,
        -infinity,
        -infinity,
        900.0,
        901.0,
        f32::NAN,
        0.0,
    ];
    case.inputs[0] = Tensor::new(&[4, 2], rows).unwrap().into();
    case.check();
}

#[test]
fn softmax_matches_along_any_axis() {
    for_all(
        60,
        (layouts(3, 40), 0..3, any::<bool>()),
        |((shape, order), axis, log)| {
            check(&format!(
                "{}; s = mul x, 60.0; y = softmax s {{axis: {axis}, log: {log}}}; return y",
                laid_out("x", "f32", &shape, &order)
            ));
        },
    );
}

#[test]
fn an_odd_row_of_a_softmax_leaves_its_neighbours_alone() {
    let mut case = Case::new("x: f32[37, 5]; y = softmax x; return y");
    let mut x = Vec::from_iter((0..37 * 5).map(|at| (at % 11) as f32));
    x[7] = f32::NAN;
    x[20] = f32::INFINITY;
    x[31] = f32::NEG_INFINITY;
    x[180..].fill(f32::NEG_INFINITY);
    case.inputs[0] = Tensor::new(&[37, 5], x).unwrap().into();
    case.compare_on_cpu(&|_, _| 1e-6);
}

#[test]
fn normalizations_match() {
    for_all(
        80,
        (layouts(3, 30), 0..3usize, any::<[bool; 3]>()),
        |((shape, order), axis, kept)| {
            let (x, bias) = (
                laid_out("x", "f32", &shape, &order),
                [0, 1, 2].map(|axis| if kept[axis] { shape[axis] } else { 1 }),
            );
            let attributes = format!("{{axis: {axis}, epsilon: 0.01}}");
            check(&format!(
            "{x}; w: f32{:?}; b: f32{bias:?}; l = layer_norm x, w, b {attributes}; p = layer_norm x {attributes}
            r = rms_norm x, w {attributes}; return l, p, r",
            &shape[axis..]
        ));
        },
    );
}

#[test]
fn group_norms_and_global_pools_match() {
    for_all(
        40,
        (
            layouts(4, 7),
            select(vec!["", "groups: 1,", "groups: 3,"]),
            any::<bool>(),
        ),
        |((mut shape, order), groups, is_last)| {
            let (channel, layout) = if is_last {
                (3, "channels_last")
            } else {
                (1, "channels_first")
            };
            shape[channel] *= 3;
            let (x, channels) = (laid_out("x", "f32", &shape, &order), shape[channel]);
            check(&format!("{x}; w: f32[{channels}]; b: f32[{channels}]; y = group_norm x, w, b {{{groups} epsilon: 0.01, layout: {layout}}}
            p = global_pool x {{kind: average, layout: {layout}}}; return y, p"));
        },
    );
}

#[test]
fn a_log_softmax_near_zero_keeps_its_digits() {
    let mut case = Case::new("x: f32[3, 3]; y = softmax x {log: true}; return y");
    case.inputs[0] = Tensor::new(
        &[3, 3],
        vec![0.0, -18.0, -20.0, 5.0, 5.0, 1.0, f32::INFINITY, 0.0, 0.0],
    )
    .unwrap()
    .into();
    assert_eq!(
        case.compare(|expected, _| 1e-6 * expected.abs()),
        ["softmax"]
    );
}
