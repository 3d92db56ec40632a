//! Parallel branches that become one convolution.

use crate::harness::{UNCHANGED, check, check_for_running};

const NORM: &str = "wg: f32[4]; wh: f32[4]; wm: f32[4]; b = batch_norm x, wg, wh, wm, [1.0, 2.0, 0.5, 3.0] {epsilon: 0.01}";

/// The harness compares the outputs at several sizes.
#[track_caller]
fn assert_one_convolution(text: &str) {
    let after = check_for_running("merge_branches", text);
    let nodes = after
        .lines()
        .filter(|line| line.contains(" = ") && !line.contains(" = const "));
    assert!(
        matches!(Vec::from_iter(nodes)[..], [only] if only.contains(" = conv ")),
        "{after}"
    );
}

fn pair(first: &str, second: &str) -> String {
    let branch = |name: &str, description: &str| {
        let (kernel, window) = description.split_once(';').unwrap();
        format!(
            "w{name}: f32[6, 2, {kernel}]; wb{name}: f32[6]; \
            {name} = conv x, w{name}, wb{name} {{groups: 2, window: {{{window}}}}}"
        )
    };
    format!(
        "x: f32[n, 4, 8, 8]; {}; {}; y = sub a, b; return y",
        branch("a", first),
        branch("b", second)
    )
}

#[test]
fn a_window_takes_in_one_that_lies_within_it() {
    for [outer, inner] in [
        ["3, 3; pads: [1, 1, 1, 1]", "1, 1;"],
        ["3, 3; pads: [1, 1, 1, 1]", "3, 3; pads: [1, 1, 1, 1]"],
        ["3, 3; pads: [1, 1, 1, 1]", "1, 3; pads: [0, 1, 0, 1]"],
        [
            "3, 3; pads: [0, 1, 2, 1], strides: [2, 2]",
            "1, 1; strides: [2, 2]",
        ],
        [
            "5, 3; pads: [4, 3, 4, 3], dilations: [2, 3]",
            "3, 1; pads: [2, 0, 2, 0], dilations: [2, 1]",
        ],
    ] {
        assert_one_convolution(&pair(outer, inner));
        assert_one_convolution(&pair(inner, outer));
    }
}

#[test]
fn windows_that_read_other_places_stay() {
    for [first, second] in [
        ["3, 1; pads: [1, 0, 1, 0]", "1, 3; pads: [0, 1, 0, 1]"],
        ["3, 3; pads: [1, 1, 1, 1]", "3, 3; pads: [0, 0, 2, 2]"],
        [
            "3, 3; pads: [1, 1, 1, 1]",
            "3, 3; pads: [2, 2, 2, 2], dilations: [2, 2]",
        ],
        ["2, 2; pads: [1, 1, 1, 1], dilations: [2, 2]", "1, 1;"],
        ["1, 1; strides: [4, 4]", "1, 1; strides: [5, 5]"],
        ["1, 1;", "8, 8;"],
    ] {
        assert_eq!(
            check_for_running("merge_branches", &pair(first, second)),
            UNCHANGED
        );
    }
}

#[test]
fn a_batch_norm_or_the_input_itself_joins_the_middle_tap() {
    for (inputs, groups) in [(4, 1), (2, 2), (1, 4)] {
        assert_one_convolution(&format!(
            "x: f32[n, 4, 5]; w: f32[4, {inputs}, 3]; {NORM}; \
            a = conv x, w {{groups: {groups}, window: {{pads: [1, 1]}}}}; y = sub b, a; return y"
        ));
    }
    assert_one_convolution(&format!(
        "x: f32[n, 4, 5]; w: f32[4, 1, 3]; w1: f32[4, 1, 1]; {NORM}; c = conv x, w1 {{groups: 4}}; \
        a = conv x, w {{groups: 4, window: {{pads: [2, 0]}}}}; s = add b, c; t = add s, a; y = add x, t; return y"
    ));
}

#[test]
fn shared_results_other_inputs_and_stored_models_stay() {
    let start = "x: f32[n, 4, 5]; w: f32[4, 4, 1]";
    for text in [
        format!("{start}; {NORM}; a = conv x, w; y = add a, b; return y, a"),
        format!("{start}; z: f32[n, 4, 5]; {NORM}; a = conv z, w; y = add a, b; return y"),
        format!("{start}; a = conv x, w; y = add a, x; return y"),
    ] {
        assert_eq!(check_for_running("merge_branches", &text), UNCHANGED);
    }
    assert_eq!(check("merge_branches", &pair("1, 1;", "1, 1;")), UNCHANGED);
}
