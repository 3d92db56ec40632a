//! Matrix products, attention and the LSTM.

use proptest::prelude::*;
use proptest::sample::select;
use tenfold_ir::Tensor;

use crate::harness::{Case, check, for_all, laid_out, orders};

#[test]
fn every_tile_shape_matches() {
    for (rows, columns) in
        (1..=9).flat_map(|rows| [1, 7, 16, 17, 32, 45, 48, 64, 65].map(|columns| (rows, columns)))
    {
        check(&format!(
            "x: f32[{rows}, 5]; w: f32[5, {columns}]; b: f32[{columns}]; r: f32[{rows}, {columns}]
            p = matmul x, w; s = add p, b; t = add s, r; y = relu t; return y"
        ));
    }
}

#[test]
fn large_products_are_cut_into_blocks() {
    for (rows, depth, columns) in [
        (1, 1100, 200),
        (13, 1100, 70),
        (310, 40, 70),
        (50, 100, 400),
    ] {
        let inputs = format!(
            "x: f32[{rows}, {depth}]; w: f32[{depth}, {columns}]; v: f32[{depth}, {columns}]; b: f32[{columns}]; r: f32[{rows}, {columns}]"
        );
        let kernels = check(&format!(
            "{inputs}; p = matmul x, w; s = add p, b; t = add s, r; y = gelu t; z = matmul x, v; return y, z"
        ));
        assert_eq!(kernels, ["matmul", "batched_matmul"]);
    }
}

#[test]
fn gemm_matches() {
    let (sizes, factors) = (
        [1..=20usize, 1..=20, 1..=40],
        select(vec![1.0f32, 0.5, 0.0]),
    );
    for_all(
        80,
        (sizes, any::<[bool; 5]>(), [factors.clone(), factors]),
        |([m, k, n], [ta, tb, is_weight, by_row, by_column], [alpha, beta])| {
            let (a, b, name) = (
                if ta { [k, m] } else { [m, k] },
                if tb { [n, k] } else { [k, n] },
                if is_weight { "w" } else { "b" },
            );
            let c = [if by_row { m } else { 1 }, if by_column { n } else { 1 }];
            let attributes =
                format!("alpha: {alpha:?}, beta: {beta:?}, transpose_a: {ta}, transpose_b: {tb}");
            check(&format!(
                "a: f32{a:?}; {name}: f32{b:?}; c: f32{c:?}; y = gemm a, {name}, c {{{attributes}}}; return y"
            ));
        },
    );
}

#[test]
fn stacks_of_matrices_broadcast_in_any_layout() {
    for_all(
        80,
        (
            [1..=20usize, 1..=20, 1..=70],
            any::<[bool; 3]>(),
            orders(4),
            orders(3),
        ),
        |([m, k, n], has, left, right)| {
            let [p, q, r] = has.map(|has| if has { 3 } else { 1 });
            let (a, b) = (
                laid_out("a", "f32", &[2 * p, q, m, k], &left),
                laid_out("b", "f32", &[r, k, n], &right),
            );
            check(&format!("{a}; {b}; w: f32[1, {k}, {n}]; v: f32[{k}]; wv: f32[{k}]
            y = matmul a, b; z = matmul a, w; s = matmul v, b; t = matmul a, v; u = matmul a, wv; d = matmul v, wv; return y, z, s, t, u, d"));
        },
    );
}

#[test]
fn thin_products_of_computed_operands_match() {
    let sizes = (
        select(vec![1, 2, 37]),
        select(vec![3, 16, 77, 1030]),
        select(vec![1, 2, 45, 700]),
    );
    for_all(40, (sizes, orders(3)), |((rows, depth, columns), order)| {
        check(&format!(
            "a: f32[3, {rows}, {depth}]; {}; y = matmul a, b; return y",
            laid_out("b", "f32", &[3, depth, columns], &order)
        ));
    });
}

#[test]
fn attention_matches() {
    let sizes = (
        [1..=2usize, 1..=2, 1..=3],
        select(vec![1, 2, 7, 30]),
        select(vec![1, 5, 33, 70]),
        [1..=20usize, 1..=70],
    );
    let masks = proptest::option::of(any::<[bool; 4]>());
    for_all(
        60,
        (
            sizes,
            masks,
            [orders(4), orders(4), orders(4)],
            select(vec![0.3f32, -1.0]),
        ),
        |(([batch, groups, each], queries, keys, [depth, width]), mask, orders, scale)| {
            let q = laid_out(
                "q",
                "f32",
                &[batch, groups * each, queries, depth],
                &orders[0],
            );
            let (k, v) = (
                laid_out("k", "f32", &[batch, groups, keys, depth], &orders[1]),
                laid_out("v", "f32", &[batch, groups, keys, width], &orders[2]),
            );
            let full = [batch, groups * each, queries, keys];
            let shape = [0, 1, 2, 3].map(|axis| {
                if mask.is_some_and(|mask| mask[axis]) {
                    full[axis]
                } else {
                    1
                }
            });
            let operand = if mask.is_some() { ", m" } else { "" };
            check(&format!(
                "{q}; {k}; {v}; m: f32{shape:?}; y = attention q, k, v{operand} {{scale: {scale:?}}}; return y"
            ));
        },
    );
    check(
        "q: f32[1, 1, 60, 8]; k: f32[1, 1, 600, 8]; v: f32[1, 1, 600, 20]; y = attention q, k, v {scale: 0.5}; return y",
    );
}

#[test]
fn attention_stretches_its_operands() {
    let shapes = [
        ([1, 2, 1, 4], [1, 2, 5, 4], [1, 2, 5, 3], [3, 1, 2, 5]),
        ([2, 4, 3, 4], [1, 2, 1, 4], [2, 2, 5, 3], [1, 1, 1, 5]),
        ([2, 1, 3, 4], [2, 1, 5, 4], [1, 1, 1, 3], [1, 2, 3, 1]),
    ];
    for (q, k, v, m) in shapes {
        let inputs = format!("q: f32{q:?}; k: f32{k:?}; v: f32{v:?}; m: f32{m:?}");
        check(&format!(
            "{inputs}; y = attention q, k, v, m {{scale: 0.5}}; return y"
        ));
    }
}

#[test]
fn attention_of_one_query_matches() {
    let sizes = (
        [1..=2usize, 1..=3, 1..=9],
        select(vec![1, 16, 37, 150]),
        [2..=80usize, 2..=140],
    );
    for_all(
        30,
        (sizes, select(vec![[0, 1, 2, 3], [0, 2, 1, 3]])),
        |(([batch, groups, each], keys, [depth, width]), order)| {
            let [k, v] = [("k", depth), ("v", width)]
                .map(|(name, len)| laid_out(name, "f32", &[batch, groups, keys, len], &order));
            check(&format!(
                "q: f32[{batch}, {heads}, 1, {depth}]; {k}; {v}; m: f32[{batch}, {heads}, 1, {keys}]
            y = attention q, k, v, m {{scale: 0.3}}; z = attention q, k, v {{scale: 0.3}}; return y, z",
                heads = groups * each
            ));
        },
    );
}

#[test]
fn attention_leaves_out_hidden_keys_only_where_that_changes_nothing() {
    let (queries, keys) = (60, 600);
    let text = format!(
        "q: f32[1, 1, {queries}, 8]; k: f32[1, 1, {keys}, 8]; v: f32[1, 1, {keys}, 5]; m: f32[{queries}, {keys}]
        y = attention q, k, v, m {{scale: 0.5}}; return y"
    );
    let spoilers = [
        None,
        Some((1, f32::NAN)),
        Some((2, f32::INFINITY)),
        Some((1, 1e7)),
    ];
    for (hidden, spoiler) in [-1e4, f32::MIN, f32::NEG_INFINITY]
        .into_iter()
        .flat_map(|hidden| spoilers.map(|spoiler| (hidden, spoiler)))
    {
        let mut case = Case::new(&text);
        let entry = |at: usize| {
            if (at % keys).abs_diff(200 + 4 * (at / keys)) < 40 {
                0.0
            } else {
                hidden
            }
        };
        let mask = Vec::from_iter((0..queries * keys).map(entry));
        case.inputs[3] = Tensor::new(&[queries, keys], mask).unwrap().into();
        // The first key is hidden from every query.
        if let Some((input, number)) = spoiler {
            let plain = case.inputs[input].as_tensor().unwrap();
            let mut floats = Vec::from_iter(plain.to_f64s().unwrap().into_iter().map(|x| x as f32));
            floats[0] = number;
            case.inputs[input] = Tensor::new(plain.shape(), floats).unwrap().into();
        }
        assert_eq!(case.check(), ["attention"]);
    }
}

#[test]
fn attention_treats_extreme_masks_as_softmax_does() {
    let (never, lowest, nan) = (f32::NEG_INFINITY, f32::MIN, f32::NAN);
    for zero_nans in [false, true] {
        let mut case = Case::new(&format!(
            "m: f32[6, 2]; q: f32[1, 1, 6, 3]; k: f32[1, 1, 2, 3]
            y = attention q, k, k, m {{scale: 1.0, zero_nans: {zero_nans}}}; return y"
        ));
        let masks = vec![
            0.0, never, never, never, lowest, lowest, lowest, 0.0, 0.0, nan, -never, 0.0,
        ];
        case.inputs[0] = Tensor::new(&[6, 2], masks).unwrap().into();
        case.check();
    }
}

#[test]
fn lstm_matches() {
    let directions = select(vec![("forward", 1), ("reverse", 1), ("both", 2)]);
    for_all(
        30,
        (
            [1..=4usize, 1..=3, 1..=9, 1..=20],
            directions,
            any::<bool>(),
        ),
        |([time, batch, features, size], (direction, count), has_state)| {
            let (gates, state) = (4 * size, if has_state { ", wb, _, h, c" } else { "" });
            check(&format!("x: f32[{time}, {batch}, {features}]; w: f32[{count}, {gates}, {features}]; wr: f32[{count}, {gates}, {size}]
            wb: f32[{count}, {}]; h: f32[{count}, {batch}, {size}]; c: f32[{count}, {batch}, {size}]
            y, yh, yc = recurrent x, w, wr{state} {{cell: lstm, direction: {direction}}}; return y, yh, yc", 2 * gates));
        },
    );
}

#[test]
fn one_row_matches_at_every_width() {
    for columns in [7, 31, 32, 64, 80, 96, 131, 256, 300] {
        check(&format!(
            "x: f32[1, 19]; w: f32[19, {columns}]; wb: f32[{columns}]; z: f32[1, {columns}]
            p = matmul x, w; q = add p, wb; r = add q, z; s = clip r, -1.0, 2.0; y = tanh s; return y"
        ));
    }
}
