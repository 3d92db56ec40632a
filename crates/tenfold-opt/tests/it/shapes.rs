//! Symbolic shape arithmetic.

use insta::assert_snapshot;

use crate::harness::{UNCHANGED, check};

#[test]
fn the_fixed_part_of_a_shape_is_a_constant() {
    let text = "x: f32[n, 4]; s = shape x; d = gather s, 1; h = div d, 2; c = cast h {to: i32}; m = gather s, 0; \
        e = equal m, -1; return c, e";
    assert_snapshot!(check("fold_shapes", text), @r"
    c = const i32[] 2
    e = const false
    return c, e
    ");
}

#[test]
fn the_varying_part_is_not() {
    let text = "x: f32[n, 4]; s = shape x; m = gather s, 0; e = equal m, 1; return e";
    assert_eq!(check("fold_shapes", text), UNCHANGED);
}

#[test]
fn a_target_copies_sizes_and_leaves_one_open() {
    let text = "x: f32[n, m, 6]; s = shape x {end: 2}; t = concat s, [2, 3] {axis: 0}; \
        y = reshape x, t {allow_zero: true}; return y";
    assert_snapshot!(check("fix_reshape_targets", text), @r"
    y: f32[n, m, 2, 3] = reshape x, [0, 0, 2, 3]
    return y
    ");
    let text = "x: f32[2, n]; s = shape x {start: 1}; t = concat s, [2] {axis: 0}; y = reshape x, t; return y";
    assert_snapshot!(check("fix_reshape_targets", text), @r"
    y: f32[n, 2] = reshape x, [-1, 2]
    return y
    ");
}

#[test]
fn no_size_is_left_open_beside_one_that_may_be_zero() {
    let text = "x: f32[n, 2, m]; s = shape x; a = gather s, [0]; b = gather s, [2]; t = concat a, b, [2] {axis: 0}; \
        y = reshape x, t {allow_zero: true}; return y";
    assert_eq!(check("fix_reshape_targets", text), UNCHANGED);
}

#[test]
fn a_computed_zero_copies_a_size() {
    let text = "x: f32[a, b]; g: f32[n]; s = shape g; t = concat s, [-1] {axis: 0}; r = reshape x, t; \
        d = shape r; rows = gather d, 0; y = identity r; return y, rows";
    let left = check("pipeline", text);
    assert!(
        left.contains("reshape x, t") && left.contains("or(n, a)"),
        "{left}"
    );
}

#[test]
fn sizes_are_read_once_and_from_an_input() {
    let text = "x: f32[n, 4]; a = relu x; s = shape a; m = gather s, 0; u = unsqueeze m, [0]; b = transpose a; \
        r = shape b; v = slice r, [1], [2]; f = expand 1.0, u; g = expand 2.0, v; return f, g";
    assert_snapshot!(check("share_shapes", text), @r"
    s: i64[2]{n, 4} = shape x
    u: i64[1]{n} = gather s, [0]
    f: f32[n] = expand 1.0, u
    g: f32[n] = expand 2.0, u
    return f, g
    ");
}

#[test]
fn a_shuffled_vector_becomes_one_concat() {
    let text = "x: f32[n, 4]; s = shape x; m = gather s, 0; d = add m, 1; u = unsqueeze d, [0]; \
        c = concat [0], u, [0, 0] {axis: 0}; r = reshape c, [-1, 2]; f = slice r, [-1], [-9], [0], [-1]; \
        t = transpose f; p = reshape t, [-1]; y = pad x, p; return y";
    assert_snapshot!(check("pipeline", text), @r"
    s: i64[2]{n, 4} = shape x
    m: i64[]{n} = gather s, 0
    d: i64[]{n + 1} = add m, 1
    u: i64[1]{n + 1} = unsqueeze d, [0]
    p: i64[4]{0, 0, 0, n + 1} = concat [0, 0, 0], u {axis: 0}
    y: f32[n, n + 5] = pad x, p
    return y
    ");
}

#[test]
fn other_symbols_and_other_branches_are_not_shared() {
    let text = "x: f32[n]; z: f32[m]; a = shape x; b = shape z; return a, b";
    assert_eq!(check("share_shapes", text), UNCHANGED);
    let text = "x: f32[n]; c: bool[]; y = if c then { a = shape x; return a } else { b = shape x; return b }; \
        d = shape x; return y, d";
    assert_eq!(check("share_shapes", text), UNCHANGED);
}
