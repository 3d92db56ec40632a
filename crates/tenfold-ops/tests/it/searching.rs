//! Worked values for sparse tensors, bit casts, tables, boxes and spectra.

use crate::{check, check_all, check_fails};

#[test]
fn sparse_to_dense() {
    check_all(&[
        (
            "sparse_to_dense i64[0, 1] [], [3], i64[0] [], 2",
            "[2, 2, 2]",
        ),
        ("sparse_to_dense 1, [3], 7, 0", "[0, 7, 0]"),
        ("sparse_to_dense [2, 0], [3], 7, 0", "[7, 0, 7]"),
        (
            "sparse_to_dense i64[2, 2] [0, 1, 1, 0], [2, 2], f32[2] [5, 6], -1.0",
            "f32[2, 2] [-1, 5, 6, -1]",
        ),
    ]);
    check_fails(
        "y = sparse_to_dense [3], [3], 7, 0",
        "index [3] is out of range",
    );
    check_fails(
        "y = sparse_to_dense [-1], [3], 7, 0",
        "index [-1] is out of range",
    );
    check_fails(
        "y = sparse_to_dense [0], [0], 7, 0",
        "index [0] is out of range",
    );
}

#[test]
fn bit_casts() {
    check_all(&[
        ("bitcast f32[1] [1] {to: u32}", "u32[1] [1065353216]"),
        ("bitcast u16[1] [258] {to: u8}", "u8[1, 2] [2, 1]"),
        ("bitcast u8[1, 2] [2, 1] {to: u16}", "u16[1] [258]"),
        ("bitcast u8[2] [33, 243] {to: i8}", "i8[2] [33, -13]"),
    ]);
    check(
        "x = bitcast u8[2] [33, 243] {to: u4}; y = cast x {to: i64}",
        &["i64[2, 2] [1, 2, 3, 15]"],
    );
}

#[test]
fn unique() {
    check(
        "y, z, w = unique [5, 1, 5, 3, 1]",
        &["[5, 1, 3]", "[0, 1, 3]", "[0, 1, 0, 2, 1]"],
    );
    check(
        "y, a, z, w = unique [5, 1, 5, 3] {sorted: true}",
        &["[1, 3, 5]", "[2, 0, 2, 1]", "[1, 1, 2]"],
    );
    check(
        "y = unique i64[2, 3] [1, 0, 1, 2, 2, 2] {axis: 1}",
        &["i64[2, 2] [1, 0, 2, 2]"],
    );
    check(
        "y = unique f32[4] [nan, 0, nan, -0.0]",
        &["f32[3] [nan, 0, nan]"],
    );
}

#[test]
fn lookup() {
    let rows = [
        "i64[3, 2] [3, 4, 0, 0, 1, 2]",
        "bool[3] [true, false, true]",
    ];
    check(
        "y, z = lookup [9, 4, 9], i64[3, 2] [1, 2, 3, 4, 5, 6], [4, 5, 9]",
        &rows,
    );
    check(
        r#"y = lookup string[2] ["b", "a"], [1, 2], string[2] ["a", "c"], -1"#,
        &["[2, -1]"],
    );
}

#[test]
fn non_max_suppression() {
    // The first two boxes share half of their union. The second has its corners the other way round.
    let start = "y, z = non_max_suppression f32[3, 4] [0, 0, 1, 2, 1, 1, 0, 0, 5, 5, 6, 6], f32[3] [0.9, 0.8, 0.6]";
    check(&format!("{start}, 9, 0.5"), &["[0, 1, 2]"]);
    check(
        &format!("{start}, 9, 0.5 {{suppress_equal: true}}"),
        &["[0, 2]"],
    );
    check(
        "y = non_max_suppression f32[2, 4] [0, 0, 1, 1, 0, 0, 1, 1], f32[2, 2] [2, 1, 3, 4], 9, 0.5",
        &["[0, 3]"],
    );
    check(&format!("{start}, 1, 0.5"), &["[0]"]);
    check(&format!("{start}, 9, 0.5, 0.6"), &["[0, 1]"]);
    check(
        &format!("{start}, 9, 1.0, 0.0, 0.125"),
        &["[0, 2, 1]", "f32[3] [0.9, 0.6, 0.29430355]"],
    );
}

#[test]
fn spectra_and_angles() {
    check_all(&[
        (
            "dft f32[3, 1] [1, 2, 9], 2 {axis: 0}",
            "f32[2, 2] [3, 0, -1, 0]",
        ),
        (
            "dft f32[2, 2] [3, 1, -1, 1] {axis: 0, inverse: true}",
            "f32[2, 2] [1, 1, 2, 0]",
        ),
        (
            "dft f32[2, 1] [0, 2], 3 {axis: 0, onesided: true}",
            "f32[2, 2] [2, 0, -1, -1.7320508]",
        ),
        (
            "atan2 f32[2] [1, -1], f32[2] [-1, 0]",
            "f32[2] [2.3561945, -1.5707964]",
        ),
    ]);
}

#[test]
fn a_forest_that_leads_nowhere_is_an_error() {
    let forest = |branch: &str, target: i32| {
        format!(
            "y = forest f32[2, 1] [0, 2], [0], i64[1, 4] [{branch}], [1.0], [0, 1, 2], [0, {target}], [5.0, 7.0] {{targets: 1}}"
        )
    };
    check(&forest("0, 1, -1, -2", 0), &["f32[2, 1] [5, 7]"]);
    for (branch, target) in [
        ("0, 1, 0, -2", 0),
        ("1, 1, -1, -2", 0),
        ("0, 1, 1, -2", 0),
        ("0, 1, -1, -3", 0),
        ("0, 1, -1, -2", 1),
    ] {
        super::check_fails(&forest(branch, target), "is not there");
    }
}
