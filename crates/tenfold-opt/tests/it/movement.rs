//! Chains of reshapes, transposes and slices.

use insta::assert_snapshot;

use crate::harness::{UNCHANGED, check};

#[test]
fn a_chain_of_views_becomes_one_or_none() {
    let text =
        "x: f32[n, 6, 4]; a = flatten x; b = unsqueeze a, [1]; y = reshape b, [0, 4, 6]; return y";
    assert_snapshot!(check("merge_reshapes", text), @r"
    y: f32[n, 4, 6] = reshape x, [0, 4, 6]
    return y
    ");
    let text = "x: f32[n, m]; a = unsqueeze x, [1]; y = unsqueeze a, [-2]; return y";
    assert_snapshot!(check("merge_reshapes", text), @r"
    y: f32[n, 1, 1, m] = unsqueeze x, [1, 2]
    return y
    ");
    let text = "x: f32[n, 1, m]; a = transpose x {perm: [1, 0, 2]}; b = squeeze a, [0]; y = unsqueeze b, [1]; \
        return y";
    assert_snapshot!(check("merge_reshapes", text), @"return x");
}

#[test]
fn a_copied_size_is_that_of_the_middle_value() {
    let text = "x: f32[n, 6, 4]; a = reshape x, [6, -1, 2]; y = reshape a, [0, -1]; return y";
    assert_snapshot!(check("merge_reshapes", text), @r"
    y: f32[6, 4*n] = reshape x, [6, -1]
    return y
    ");
}

#[test]
fn views_that_no_constant_target_replaces_stay() {
    let text = "x: f32[n, m, 4]; a = unsqueeze x, [0]; y = reshape a, [0, 0, 0, 2, 2]; return y";
    assert_eq!(check("merge_reshapes", text), UNCHANGED);
    let text = "x: f32[2, 3]; a = transpose x; y = reshape a, [6]; return y";
    assert_eq!(check("merge_reshapes", text), UNCHANGED);
}

#[test]
fn transposes_compose() {
    let text = "x: f32[3, 3, 3]; a = transpose x {perm: [1, 0, 2]}; y = transpose a {perm: [0, 2, 1]}; return y";
    assert_snapshot!(check("merge_transposes", text), @r"
    y: f32[3, 3, 3] = transpose x {perm: [1, 2, 0]}
    return y
    ");
    let text = "x: f32[3, 3, 3]; a = transpose x; y = transpose a; return y";
    assert_snapshot!(check("merge_transposes", text), @"return x");
    let text = "x: f32[3, 3]; a = transpose x; y = gemm a, x {transpose_a: true}; return y";
    assert_snapshot!(check("merge_transposes", text), @r"
    y: f32[3, 3] = gemm x, x
    return y
    ");
}

#[test]
fn reshapes_of_the_leading_axes_around_a_transpose_go() {
    let text = "x: f32[n, 2, 3, 4]; a = reshape x, [-1, 3, 4]; b = transpose a {perm: [0, 2, 1]}; \
        y = reshape b, [-1, 2, 4, 3]; return y";
    assert_snapshot!(check("merge_transposes", text), @r"
    y: f32[n, 2, 4, 3] = transpose x {perm: [0, 1, 3, 2]}
    return y
    ");
}

#[test]
fn reshapes_that_touch_the_moved_axes_stay() {
    let text = "x: f32[n, 2, 3, 4]; a = reshape x, [-1, 4, 3]; b = transpose a {perm: [0, 2, 1]}; \
        y = reshape b, [-1, 2, 4, 3]; return y";
    assert_eq!(check("merge_transposes", text), UNCHANGED);
}

#[test]
fn a_transpose_sinks_to_its_inverse() {
    let text = "x: f32[3, 3, 3]; a = transpose x {perm: [1, 2, 0]}; b = relu a; c = mul b, [1.0, 2.0, 3.0]; \
        y = transpose c {perm: [2, 0, 1]}; return y";
    assert_snapshot!(check("pipeline", text), @r"
    %0: f32[3, 3, 3] = relu x
    y: f32[3, 3, 3] = mul %0, f32[3, 1, 1] [1.0, 2.0, 3.0]
    return y
    ");
}

#[test]
fn two_equal_transposes_become_one() {
    let text = "x: f32[3, 3, 3]; z: f32[3, 1, 3]; a = transpose x {perm: [1, 2, 0]}; \
        b = transpose z {perm: [1, 2, 0]}; y = sub a, b; return y";
    assert_snapshot!(check("sink_transposes", text), @r"
    %0: f32[3, 3, 3] = sub x, z
    y: f32[3, 3, 3] = transpose %0 {perm: [1, 2, 0]}
    return y
    ");
}

#[test]
fn a_transpose_with_nothing_to_gain_stays() {
    let text = "x: f32[3, 3, 3]; a = transpose x; y = relu a; return y";
    assert_eq!(check("sink_transposes", text), UNCHANGED);
    let text = "x: f32[3, 3, 3]; a = transpose x; b = transpose x {perm: [1, 2, 0]}; y = sub a, b; return y";
    assert_eq!(check("sink_transposes", text), UNCHANGED);
    let text = "x: f32[3, 3, 3]; a = transpose x; b = add a, x; y = transpose b; return y";
    assert_eq!(check("sink_transposes", text), UNCHANGED);
}

#[test]
fn slices_merge_or_go() {
    let text = "x: f32[n, 8]; a = slice x, [1], [7], [1]; b = slice a, [-1], [-9], [0], [-1]; \
        y = slice b, [2], [9223372036854775807], [-1]; return y";
    assert_snapshot!(check("merge_slices", text), @r"
    y: f32[n - max(n - 9, -1) - 1, 4] = slice x, [3, -1], [7, -9], [1, 0], [1, -1]
    return y
    ");
    let text = "x: f32[n, m]; y = slice x, [0], [9223372036854775807]; return y";
    assert_snapshot!(check("merge_slices", text), @"return x");
    let text = "x: f32[n, 1024]; y = slice x, [0], [100000000000]; return y";
    assert_snapshot!(check("merge_slices", text), @"return x");
}

#[test]
fn slices_that_depend_on_the_size_stay() {
    let text = "x: f32[n, 4]; y = slice x, [0], [1000000000]; return y";
    assert_eq!(check("merge_slices", text), UNCHANGED);
    let text = "x: f32[4]; y = slice x, [-1], [-9], [0], [-1]; return y";
    assert_eq!(check("merge_slices", text), UNCHANGED);
    let text = "x: f32[n]; a = slice x, [-2], [9]; y = slice a, [1], [2]; return y";
    assert_eq!(check("merge_slices", text), UNCHANGED);
}

#[test]
fn transposes_cancel_across_a_unit_axis() {
    let text = "x: f32[n, 3, 3]; a = transpose x {perm: [0, 2, 1]}; b = unsqueeze a, [3]; \
        y = transpose b {perm: [0, 2, 1, 3]}; return y";
    assert_snapshot!(check("merge_transposes", text), @r"
    y: f32[n, 3, 3, 1] = unsqueeze x, [3]
    return y
    ");
}

#[test]
fn transposes_that_do_not_cancel_across_it_stay() {
    let text = "x: f32[3, 3, 3]; a = transpose x {perm: [1, 2, 0]}; b = unsqueeze a, [0]; \
        y = transpose b {perm: [0, 2, 3, 1]}; return y";
    assert_eq!(check("merge_transposes", text), UNCHANGED);
}

#[test]
fn slices_that_take_all_of_an_axis_are_a_split() {
    let text = "x: f32[n, 4]; e = exp x; b = slice e, [1], [9], [-1]; m = neg b; a = slice e, [0], [-3], [1]; \
        return m, a";
    assert_snapshot!(check("fuse_split", text), @r"
    e: f32[n, 4] = exp x
    a: f32[n, 1], b: f32[n, 3] = split e, [1, 3] {axis: 1}
    m: f32[n, 3] = neg b
    return m, a
    ");
}

#[test]
fn slices_that_overlap_or_leave_a_gap_are_not() {
    let text = "x: f32[n, 4]; e = exp x; a = slice e, [0], [2], [1]; b = slice e, [1], [4], [1]; return a, b";
    assert_eq!(check("fuse_split", text), UNCHANGED);
    let text = "x: f32[n, 4]; e = exp x; a = slice e, [0], [2], [1]; b = slice e, [2], [3], [1]; return a, b";
    assert_eq!(check("fuse_split", text), UNCHANGED);
}

#[test]
fn reductions_merge_with_views_and_each_other() {
    let text = "x: f32[n, 2, 3, 3]; a = reduce_mean x, [2] {keep_dims: false}; \
        b = reduce_mean a, [2] {keep_dims: false}; y = unsqueeze b, [2, 3]; return y";
    assert_snapshot!(check("merge_reductions", text), @r"
    y: f32[n, 2, 1, 1] = reduce_mean x, [2, 3]
    return y
    ");
    let text = "x: f32[n, 2, 3, 3]; a = reduce_l2 x, [1]; y = squeeze a, [1]; return y";
    assert_snapshot!(check("merge_reductions", text), @r"
    y: f32[n, 3, 3] = reduce_l2 x, [1] {keep_dims: false}
    return y
    ");
}

#[test]
fn reductions_that_do_not_compose_stay() {
    let text = "x: f32[n, 2, 3, 3]; a = reduce_max x, [2]; y = reduce_sum a, [3]; return y";
    assert_eq!(check("merge_reductions", text), UNCHANGED);
    let text = "x: i32[3, 3]; a = reduce_mean x, [0]; y = reduce_mean a, [1]; return y";
    assert_eq!(check("merge_reductions", text), UNCHANGED);
    let text = "x: f32[n, 2, 3, 3]; a = reduce_sum x, [1]; y = reshape a, [0, 9]; return y";
    assert_eq!(check("merge_reductions", text), UNCHANGED);
}

#[test]
fn a_concat_undoes_a_split_only_in_its_order_and_on_its_axis() {
    let text = |join: &str| {
        format!("x: f32[n, 4]; a, b = split x {{axis: 1}}; c = concat {join}; y = exp c; return y")
    };
    assert_snapshot!(check("rejoin_splits", &text("a, b {axis: -1}")), @r"
    y: f32[n, 4] = exp x
    return y
    ");
    for join in ["b, a {axis: 1}", "a, b {axis: 0}", "a, b, a {axis: 1}"] {
        assert_eq!(check("rejoin_splits", &text(join)), UNCHANGED);
    }
}
