//! Operators that have no kernel of their own, but are made of those of others.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::harness::{check, for_all, laid_out};

#[test]
fn einsums_match() {
    let equations = select(vec![
        "ij,jk",
        "ij,jk,k->i",
        "bij,jk,kl->lbi",
        "ii",
        "iij->ji",
        "ijk->j",
        "i,j,k->kij",
        "ij,ij,ij->",
        "bik,bjk,l->bji",
        "ijkl,lkb->bji",
        "i,jk,kl,lj->i",
        ",ij->ji",
    ]);
    for_all(80, (equations, vec(1..7usize, 5)), |(equation, sizes)| {
        let terms = equation.split("->").next().unwrap().split(',');
        let size = |label| sizes["bijkl".find(label).unwrap()];
        let operands = terms
            .enumerate()
            .map(|(index, term)| (format!("x{index}"), Vec::from_iter(term.chars().map(size))));
        let (names, inputs): (Vec<_>, String) = operands
            .map(|(name, shape)| (name.clone(), format!("{name}: f32{shape:?}; ")))
            .unzip();
        check(&format!(
            "{inputs}y = einsum {} {{equation: {equation:?}}}; return y",
            names.join(", ")
        ));
    });
    check(
        r#"a: f32[3, 1, 4, 1]; w: f32[2, 5, 6]; y = einsum a, w {equation: "...ij,...jk->...ki"}; return y"#,
    );
}

#[test]
fn an_einsum_takes_the_cheapest_product_first() {
    let kernels = check(
        r#"a: f32[9, 9]; b: f32[9, 9]; v: f32[9]; y = einsum a, b, v {equation: "ij,jk,k->i"}; return y"#,
    );
    assert!(!kernels.contains(&"batched_matmul".into()), "{kernels:?}");
}

#[test]
fn convolutions_with_computed_weights_match() {
    let window = (6..9usize, 1..4usize, 1..3usize, 1..3usize, 0..2usize);
    let channels = select(vec![[1, 3, 5], [2, 2, 3], [4, 1, 1], [3, 1, 2]]);
    for_all(
        30,
        (vec(window, 1..4), channels, any::<bool>()),
        |(windows, [groups, channels, filters], is_last)| {
            let mut shape =
                Vec::from_iter([2].into_iter().chain(windows.iter().map(|window| window.0)));
            shape.insert(if is_last { shape.len() } else { 1 }, groups * channels);
            let taps = Vec::from_iter(windows.iter().map(|window| window.1));
            let weights = [&[groups * filters, channels], &taps[..]].concat();
            let transposed = [&[groups * channels, filters], &taps[..]].concat();
            let strides = Vec::from_iter(windows.iter().map(|window| window.2));
            let dilations = Vec::from_iter(windows.iter().map(|window| window.3));
            let pads = Vec::from_iter(
                windows
                    .iter()
                    .map(|window| window.4)
                    .chain(windows.iter().map(|_| 1)),
            );
            let layout = if is_last {
                "channels_last"
            } else {
                "channels_first"
            };
            let attributes = format!(
                "groups: {groups}, window: {{strides: {strides:?}, dilations: {dilations:?}, pads: {pads:?}, layout: {layout}}}"
            );
            let operands = format!("x: f32{shape:?}; b: f32[{}]", groups * filters);
            check(&format!(
                "{operands}; k: f32{weights:?}; y = conv x, k, b {{{attributes}}}; return y"
            ));
            check(&format!(
                "{operands}; k: f32{transposed:?}; y = conv_transpose x, k, b {{{attributes}}}; return y"
            ));
        },
    );
}

#[test]
fn the_patches_of_a_large_image_are_made_in_bands() {
    let kernels = check("x: f32[1, 2, 165, 150]; k: f32[1, 2, 5, 5]; y = conv x, k; return y");
    assert_eq!(
        kernels
            .iter()
            .filter(|kernel| *kernel == "batched_matmul")
            .count(),
        2
    );
}

#[test]
fn pools_of_volumes_match() {
    let kinds = select(vec!["max", "average", "average_with_padding"]);
    let windows = (vec(2..4usize, 3), vec(1..3usize, 3), vec(0..2usize, 6));
    for_all(
        40,
        (vec(3..8usize, 5), crate::harness::orders(5), kinds, windows),
        |(shape, order, kind, (kernel, strides, pads))| {
            check(&format!(
                "{}; y = pool x {{kind: {kind}, kernel: {kernel:?}, window: {{strides: {strides:?}, pads: {pads:?}}}}}; return y",
                laid_out("x", "f32", &shape, &order)
            ));
        },
    );
}
