//! Dead, duplicate and idle nodes, calls and branches.

use insta::assert_snapshot;

use crate::harness::{UNCHANGED, check, check_for_running};

#[test]
fn dead_nodes_and_branch_results_go() {
    let text = "x: f32[n, 4]; c: bool[]; unread = const 1.0; a = neg x; b = exp a; d = abs x; \
        y, z = if c then { e = exp d; return x, e } else { f = neg x; return f, d }; return y";
    assert_snapshot!(check("remove_dead", text), @r"
    y: f32[n, 4] = if c then {
      return x
    } else {
      f: f32[n, 4] = neg x
      return f
    }
    return y
    ");
}

#[test]
fn effects_stay() {
    let text = "x: f32[]; a = neg x; b: f32[] = opaque a {name: \"Echo\"}; return x";
    assert_eq!(check("remove_dead", text), UNCHANGED);
    let text = "variable v: f32[] = 0.0; c: bool[]; \
        if c then { assign_variable 1.0 {variable: \"v\"} } else { return }; return c";
    assert_eq!(check("remove_dead", text), UNCHANGED);
}

#[test]
fn duplicates_merge_also_into_a_branch() {
    let text = "x: f32[n, 4]; c: bool[]; a = exp x; b = exp x; d = add a, x; y = if c then { e = add x, b; \
        return e } else { return x }; return d, y";
    assert_snapshot!(check("merge_duplicates", text), @r"
    a: f32[n, 4] = exp x
    d: f32[n, 4] = add a, x
    y: f32[n, 4] = if c then {
      return d
    } else {
      return x
    }
    return d, y
    ");
}

#[test]
fn twins_that_differ_stay() {
    let text =
        "x: f32[n, 4]; a = leaky_relu x {alpha: 0.0}; b = leaky_relu x {alpha: -0.0}; return a, b";
    assert_eq!(check("merge_duplicates", text), UNCHANGED);
    let text = "x: f32[n, 4]; e = exp x; a = sub x, e; b = sub e, x; return a, b";
    assert_eq!(check("merge_duplicates", text), UNCHANGED);
    let text = "s = const [2]; a = random s {distribution: uniform, stream: 0}; \
        b = random s {distribution: uniform, stream: 0}; return a, b";
    assert_eq!(check("merge_duplicates", text), UNCHANGED);
    let text = "c: bool[]; x: f32[]; y = if c then { a = neg x; return a } else { b = neg x; return b }; d = neg x; \
        return y, d";
    assert_eq!(check("merge_duplicates", text), UNCHANGED);
}

#[test]
fn a_value_with_many_readers_loses_them_one_by_one() {
    let nodes: String = (0..40)
        .map(|index| format!("a{index} = exp x; b{index} = neg a{index}; "))
        .collect();
    let text = format!("x: f32[2]; {nodes} return b0, b20, b39");
    assert_snapshot!(check("merge_duplicates", &text), @r"
    a0: f32[2] = exp x
    b0: f32[2] = neg a0
    return b0, b0, b0
    ");
}

#[test]
fn equal_constants_merge() {
    let text = "x: f32[n, 4]; a = add x, 2.0; b = mul a, 2.0; return b";
    assert_snapshot!(check("merge_constants", text), @r"
    %0 = const 2.0
    a: f32[n, 4] = add x, %0
    b: f32[n, 4] = mul a, %0
    return b
    ");
}

#[test]
fn constants_that_differ_in_a_bit_or_in_shape_stay() {
    let text = "return 0.0, -0.0, [0.0], i32[] 0, string[] \"a\", string[] \"b\"";
    assert_eq!(check("merge_constants", text), UNCHANGED);
    let text = "a = const i64[9] [0, 0, 0, 0, 0, 0, 0, 0, 1]; b = const i64[9] [0, 0, 0, 0, 0, 0, 0, 0, 2]; \
        return a, b";
    assert_eq!(check("merge_constants", text), UNCHANGED);
}

#[test]
fn no_ops_go() {
    let text = "x: f32[n, 4]; a = identity x; b = cast a {to: f32}; c = reshape b, [-1, 4]; \
        d = pad c, [0, 0, 0, 0]; e = tile d, [1, 1]; f = mul [1.0, 1.0, 1.0, 1.0], e; g = sub f, 0.0; \
        h = max -inf, g; i = where true, h, 2.0; j = gather i, [0, 1, 2, 3] {axis: 1}; \
        k = expand j, [1, 4]; y = concat k, f32[0, 4] [] {axis: 0}; return y";
    assert_snapshot!(check("remove_no_ops", text), @"return x");
    let text = "x: f32[n, 4]; z: f32[n, 1]; e = expand z, [1, 4]; y = add x, e; return y";
    assert_snapshot!(check("remove_no_ops", text), @r"
    y: f32[n, 4] = add x, z
    return y
    ");
    let text = "x: f32[n, 2, 3, 3]; w: f32[2, 2, 1, 1]; b = fill [2] {value: f32[] 0}; y = conv x, w, b; return y";
    assert_snapshot!(check("remove_no_ops", text), @r"
    w = const f32[2, 2, 1, 1] [0.774, -1.847, -0.804, -1.13]
    y: f32[n, 2, 3, 3] = conv x, w
    return y
    ");
}

#[test]
fn neutral_operands_that_change_something_stay() {
    let text = "x: f32[n, 4]; y = add x, 0.0; return y";
    assert_eq!(check("remove_no_ops", text), UNCHANGED);
    let text = "x: f32[n, 4]; y = div 1.0, x; return y";
    assert_eq!(check("remove_no_ops", text), UNCHANGED);
    let text = "x: f32[n, 4]; y = mul x, f32[2, 1] [1, 1]; return y";
    assert_eq!(check("remove_no_ops", text), UNCHANGED);
    let text = "x: f32[n, 1]; y = reduce_sum x, [1]; return y";
    assert_eq!(check("remove_no_ops", text), UNCHANGED);
    let text = "x: f32[3, 3]; y = transpose x; return y";
    assert_eq!(check("remove_no_ops", text), UNCHANGED);
    let text = "x: f32[n, 4]; y = gather x, [0, 2, 1, 3] {axis: 1}; return y";
    assert_eq!(check("remove_no_ops", text), UNCHANGED);
    let text = "x: f32[n, 1]; y = reduce_l2 x, [1]; return y";
    assert_eq!(check("remove_no_ops", text), UNCHANGED);
    let text = "x: f32[n, 1]; e = expand x, [1, 4]; y = add e, 2.0; return y";
    assert_eq!(check("remove_no_ops", text), UNCHANGED);
}

#[test]
fn pairs_merge() {
    let text =
        "x: i8[4]; a = cast x {to: i32}; b = cast a {to: f32}; y = cast b {to: i8}; return y";
    assert_snapshot!(check("merge_pairs", text), @"return x");
    let text = "x: f32[n, 4]; a = neg x; b = neg a; c = relu b; y = clip c, 0.5, 1.0; return y";
    assert_snapshot!(check("merge_pairs", text), @r"
    y: f32[n, 4] = clip x, 0.5, 1.0
    return y
    ");
    let text = "x: f32[n, 4]; c: bool[4]; d = not c; y = where d, x, 1.0; return y";
    assert_snapshot!(check("merge_pairs", text), @r"
    y: f32[n, 4] = where c, 1.0, x
    return y
    ");
    let text = "x: f32[n, 4]; a = concat x, x {axis: 1}; b = concat a, x {axis: -1}; y = concat x, b {axis: 1}; \
        return y";
    assert_snapshot!(check("merge_pairs", text), @r"
    y: f32[n, 16] = concat x, x, x, x {axis: 1}
    return y
    ");
    let text = "x: f32[1, 1]; a = expand x, [3]; y = expand a, [2, 3]; return y";
    assert_snapshot!(check("merge_pairs", text), @r"
    y: f32[2, 3] = expand x, [2, 3]
    return y
    ");
}

#[test]
fn lossy_pairs_stay() {
    let text = "x: f32[n, 4]; a = cast x {to: f16}; y = cast a {to: f32}; return y";
    assert_eq!(check("merge_pairs", text), UNCHANGED);
    let text = "x: i32[9]; a = cast x {to: u8}; y = cast a {to: i32}; return y";
    assert_eq!(check("merge_pairs", text), UNCHANGED);
    let text = "x: i8[9]; a = cast x {to: u16}; y = cast a {to: i32}; return y";
    assert_eq!(check("merge_pairs", text), UNCHANGED);
    let text = "x: i16[9]; a = cast x {to: f32}; y = cast a {to: u8}; return y";
    assert_eq!(check("merge_pairs", text), UNCHANGED);
    let text = "x: f32[n, 4]; a = relu x; y = clip a, -1.0, 1.0; return y";
    assert_eq!(check("merge_pairs", text), UNCHANGED);
    let text = "x: f32[n, 4]; a = concat x, x {axis: 0}; y = concat a, a {axis: 1}; return y";
    assert_eq!(check("merge_pairs", text), UNCHANGED);
}

#[test]
fn a_known_branch_is_inlined() {
    let text = "x: f32[n, 4]; s = shape x {start: 1}; c = equal s, 4; y = if c then { a = neg x; \
        return a } else { b: f32[*] = squeeze x, [1]; return b }; return y";
    assert_snapshot!(check("inline_branches", text), @r"
    a: f32[n, 4] = neg x
    return a
    ");
    let text = "x: f32[n, 4]; c: bool[]; y = if c then { a = if c then { b = neg x; return b } else { return x }; \
        return a } else { return x }; return y";
    assert_snapshot!(check("inline_branches", text), @r"
    y: f32[n, 4] = if c then {
      b: f32[n, 4] = neg x
      return b
    } else {
      return x
    }
    return y
    ");
    let text = "x: f32[n, 4]; c: bool[]; y = if c then { return x } else { return x }; return y";
    assert_snapshot!(check("inline_branches", text), @"return x");
}

#[test]
fn an_unknown_branch_stays() {
    let text = "x: f32[n, 4]; s = shape x {end: 1}; c = equal s, 1; y = if c then { a = neg x; \
        return a } else { return x }; return y";
    assert_eq!(check("inline_branches", text), UNCHANGED);
}

#[test]
fn calls_are_inlined_with_the_symbols_of_the_caller() {
    let text = "function f { v: f32[n]; a = mul v, 2.0; return a }; function g { v: f32[n]; \
        a: f32[n] = call v {function: \"f\"}; return a, v }; x: f32[m]; z: f32[n]; \
        y: f32[m], u: f32[m] = call x {function: \"g\"}; return y, u";
    assert_snapshot!(check("inline_calls", text), @r"
    y: f32[m] = mul x, 2.0
    return y, x
    ");
}

#[test]
fn a_function_that_draws_numbers_stays() {
    let text = "function f { a = random [2] {distribution: normal, stream: 0}; return a }; \
        y: f32[2] = call {function: \"f\"}; return y";
    assert_eq!(check("inline_calls", text), UNCHANGED);
}

#[test]
fn adding_zero_goes_where_its_reader_cannot_tell_the_zeros_apart() {
    let text = |reader| format!("x: f32[n]; s = add x, 0.0; y = {reader} s; return y");
    assert_eq!(
        check("remove_no_ops", &text("sigmoid")),
        "y: f32[n] = sigmoid x\nreturn y"
    );
    assert_eq!(check("remove_no_ops", &text("reciprocal")), UNCHANGED);
}

#[test]
fn a_composite_with_a_branch_is_opened_only_for_running() {
    let composite = |body: &str| {
        format!(
            "x: f32[3]; c: bool[]; y = composite x, c {{name: \"Own\"}} body {{ a: f32[3]; d: bool[]; {body}; return b }}; return y"
        )
    };
    let branching = composite("b = if d then { n = neg a; return n } else { return a }");
    let opened = check_for_running("open_composites", &branching);
    assert!(
        opened.contains("if c") && !opened.contains("composite"),
        "{opened}"
    );
    assert_eq!(check("open_composites", &branching), UNCHANGED);
    assert_eq!(
        check_for_running("open_composites", &composite("b = neg a")),
        UNCHANGED
    );
}
