//! What is written computes the same when it is read back, in few nodes.

use tenfold_ir::{Datum, Module, Tensor, validate};

use super::{are_close, run, through_onnx};

const KEY: &str = "k = slice x, [0], [2], [1]";
const LOOP: &str =
    "y, s = loop 3, _, x body { i: i64[]; c: bool[]; v: f32[*]; w = add v, x; return c, w, i }";

/// Statements from `x: f32[n, 4, 2, 3]` to `y`, and the number of nodes that they take at some operator sets.
#[rustfmt::skip]
fn cases() -> Vec<(String, &'static [(i64, usize)])> {
    vec![
        ("y = gelu x".into(), &[(9, 5), (20, 1)]),
        ("y = gelu_tanh x".into(), &[(7, 8), (20, 1)]),
        ("y = silu x".into(), &[(13, 2), (24, 2)]),
        ("y = hard_swish x".into(), &[(13, 2), (14, 1)]),
        ("a = mul x, 7.0; y = trunc a".into(), &[(13, 5)]),
        ("a = exp x; y = rsqrt a".into(), &[(13, 3)]),
        ("y = clip x, -0.5, [0.5]".into(), &[(7, 1), (11, 1)]),
        ("y = less_equal x, 0.0".into(), &[(11, 3), (12, 1)]),
        ("y = layer_norm x, [1.0, 2.0, 3.0], [0.0, 1.0, 0.0] {epsilon: 0.01}".into(), &[(7, 9), (17, 1)]),
        ("y = layer_norm x {axis: 2, epsilon: 0.01}".into(), &[(11, 7), (17, 1)]),
        ("y = rms_norm x, [1.0, 2.0, 3.0] {epsilon: 0.01}".into(), &[(17, 6), (18, 6), (23, 1)]),
        ("w = const [1.0, 2.0, 3.0, 4.0]; y = group_norm x, w, w {groups: 2, epsilon: 0.01}".into(), &[(13, 6), (21, 1)]),
        ("y = attention x, x, x {scale: 0.5}".into(), &[(11, 5), (23, 5)]),
        ("t = reshape x, [2, 4, 2, 3]; y = attention t, t, t {scale: 0.5}".into(), &[(23, 2)]),
        ("y = reduce_mean_or_zero x, [0]".into(), &[(13, 1)]),
        ("y = slice x, [-1], [9223372036854775807], [1], [-1]".into(), &[(13, 1)]),
        ("y = tile x, i32[4] [1, 1, 2, 1]".into(), &[(21, 2)]),
        ("y = one_hot i32[] 1, 3, i32[2] [0, 7]".into(), &[(21, 6)]),
        ("y = dequantize [3, -4], [0.5, 2.0], [0, 0] {axis: 0}".into(), &[(21, 3)]),
        ("y = squeeze x, i64[0] []".into(), &[(11, 1), (13, 1)]),
        ("y = layer_norm x {axis: 0, epsilon: 0.01}".into(), &[(17, 7)]),
        ("d = cast x {to: f64}; y = hard_swish d".into(), &[(11, 6), (13, 5), (17, 5)]),
        ("d = cast x {to: f64}; y = leaky_relu d {alpha: 0.5}".into(), &[(21, 4)]),
        ("h = cast x {to: bf16}; y = mul h, h".into(), &[(21, 5)]),
        ("b = less x, 0.0; y = where b, b, false".into(), &[(21, 5)]),
        ("m = mul x, 9.0; i = cast m {to: i16}; y = reduce_max i, [1]".into(), &[(21, 5)]),
        ("y = attention x, x, x, [0.0, -1.0] {scale: 1.0}".into(), &[(11, 5), (23, 5)]),
        ("t = transpose x {perm: [0, 1, 3, 2]}; y = attention t, t, t {scale: 1.0}".into(), &[(13, 4)]),
        ("q = transpose x {perm: [0, 2, 1, 3]}; k = transpose x {perm: [0, 2, 1, 3]}; y = attention q, k, q {scale: 1.0}".into(), &[(13, 5)]),
        (format!("{KEY}; y = attention x, k, k {{scale: 0.5}}"), &[(9, 8), (23, 8)]),
        ("y = softmax x {axis: 1}".into(), &[(11, 3), (13, 1)]),
        ("y = shape x {start: 1, end: -1}".into(), &[(9, 2), (13, 2), (15, 1)]),
        ("a = reduce_mean x, [-1]; b = squeeze a, [-1]; y = unsqueeze b, [-1]".into(), &[(7, 3), (13, 3), (18, 3)]),
        ("a, y = split x {axis: -1}".into(), &[(9, 1), (13, 1), (18, 1)]),
        ("y = pad x, [1, 2], 3.0, [-2]".into(), &[(9, 1), (13, 1), (18, 1)]),
        ("y, i = top_k x, [2]".into(), &[(9, 1), (11, 1)]),
        ("y = resize x, _, [1.0, 1.0, 2.0, 1.5] {interpolation: linear, coordinates: asymmetric}".into(), &[(7, 1), (9, 1), (10, 1), (11, 1), (19, 1)]),
        ("m = flatten x; y = gemm m, m {transpose_b: true, alpha: 2.0}".into(), &[(9, 2), (11, 2)]),
        ("y = conv x, f32[1, 3, 1, 1] [1, 2, 3] {window: {layout: channels_last}}".into(), &[(13, 3)]),
        ("y = if true then { return x } else { return 1.0 }".into(), &[(13, 2)]),
        (LOOP.into(), &[(13, 3)]),
        ("y = scan x {scanned: 1, reverse_inputs: [true]} body { v: f32[4, 2, 3]; w = neg v; return w }".into(), &[(13, 2)]),
        ("s = make_sequence x, x; y = concat_from_sequence s {axis: 1}".into(), &[(13, 2)]),
    ]
}

fn input() -> Vec<Datum> {
    vec![
        Tensor::new(
            &[2, 4, 2, 3],
            (0..48).map(|index| (index as f32 * 0.7).sin()).collect(),
        )
        .unwrap()
        .into(),
    ]
}

fn node_count(module: &Module) -> usize {
    tenfold_onnx::operator_counts(module)
        .unwrap()
        .values()
        .sum()
}

#[test]
fn another_formats_nearest_pixels_are_kept() {
    let ramp = |size: usize| {
        vec![Datum::from(Tensor::vector(
            (0..size).map(|index| index as f32).collect(),
        ))]
    };
    let kinds = [
        "stepped, rounding: floor",
        "stepped_centers, rounding: floor",
        "stepped_corners, rounding: round_prefer_ceil",
        "stepped_fixed_point, rounding: floor",
    ];
    for (input, output) in [
        (14, 16),
        (2, 41),
        (2, 82),
        (2, 83),
        (4, 1000),
        (5, 1),
        (3, 6),
    ] {
        for (kind, size) in kinds
            .iter()
            .flat_map(|kind| [(kind, input.to_string()), (kind, "n".into())])
        {
            let resize = format!(
                "resize x, _, _, [{output}] {{interpolation: nearest, coordinates: {kind}}}"
            );
            let (source, read) =
                through_onnx(21, &format!("x: f32[{size}]; y = {resize}; return y"));
            assert_eq!(
                run(&read, ramp(input)),
                run(&source, ramp(input)),
                "{resize} of {size}"
            );
            assert!(size == "n" || node_count(&read) == 1);
        }
    }
}

#[test]
fn operators_keep_their_meaning_in_every_form() {
    for (statements, forms) in cases() {
        for &(opset, nodes) in forms {
            let (source, read) = through_onnx(
                opset,
                &format!("x: f32[n, 4, 2, 3]; {statements}; return y"),
            );
            let expected = run(&source, input()).remove(0);
            let found = run(&read, input()).remove(0);
            assert!(
                expected.0 == found.0 && are_close(&found.1, &expected.1),
                "{statements} at {opset}"
            );
            assert_eq!(node_count(&source), nodes, "{statements} at {opset}");
        }
    }
}

#[test]
fn an_output_costs_a_copy_only_when_its_value_has_another_name() {
    let text = "entry main -> (x, a, b, c, d) { x: f32[n, 4, 2, 3]; a = neg x; a#1 = exp a; return x, a#1, a#1, x, 2.0 }";
    let (source, read) = through_onnx(13, text);
    assert_eq!(read.functions[0].output_names, ["x", "a", "b", "c", "d"]);
    assert_eq!(run(&source, input()), run(&read, input()));
    assert_eq!(
        tenfold_onnx::operator_counts(&source).unwrap()["Identity"],
        2
    );
}

#[test]
fn an_unknown_operator_keeps_its_attributes_bodies_and_types() {
    let attributes =
        "a: 1, b: [0.5], c: \"text\", d: hex \"ff00\", e: u8[1] [7], f: {body: 0}, g: [\"one\"]";
    let node = format!(
        "opaque x, _, w {{domain: \"my.ops\", name: \"Mix\", attributes: {{{attributes}}}}}"
    );
    let body = "body { v: f32[m]; u = concat v, x {axis: 0}; return u }";
    let text = format!(
        "x: f32[n]; w: f32[] = default 2.0; t: f32[n, 2] = {node} {body}; y = neg t; return y"
    );
    let (source, read) = through_onnx(13, &text);
    let declared = read.functions[0].graph.to_string().replace("\"n'2\"", "n");
    assert_eq!(source.functions[0].graph.to_string(), declared);
    assert_eq!(read.metadata.opsets["my.ops"], 1);
}

#[test]
fn what_an_operator_set_cannot_say_is_refused() {
    for (text, cause) in [
        (
            "opset \"\" 13; x: f32[2, 2]; y = trilu x",
            "Trilu needs operator set 14",
        ),
        (
            "opset \"\" 11; x: f32[2]; a: i64[1]; y = reduce_sum x, a",
            "must be a constant",
        ),
        (
            "opset \"\" 13; x: f32[0]; y = reshape x, [2, 0] {allow_zero: true}",
            "allowzero needs",
        ),
        ("x: f64[2]; y = erf x", "ONNX Runtime has no Erf for f64"),
        (
            "x: u16[4]; y, i = top_k x, [2]",
            "ONNX Runtime has no TopK for u16",
        ),
        (
            "variable v: f32[] = 1.0; y: f32[] = read_variable {variable: \"v\"}",
            "no variables",
        ),
    ] {
        let error = tenfold_onnx::to_bytes(&format!("{text}; return y").parse().unwrap())
            .unwrap_err()
            .to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_type_that_the_source_had_is_written_as_it_came() {
    let (_, read) = through_onnx(
        21,
        r#"x: f64[2]; y: f64[2] = opaque x {name: "Erf"}; return y"#,
    );
    assert_eq!(node_count(&read), 1);
}

#[test]
fn a_clip_without_a_bound_lets_an_infinity_pass() {
    for opset in [9, 13] {
        let (_, read) = through_onnx(opset, "y = clip [inf, -inf], 0.0; return y");
        assert_eq!(run(&read, Vec::new())[0].1, [f64::INFINITY, 0.0]);
    }
}

#[test]
fn a_damaged_file_is_read_or_refused() {
    let mut refused = 0;
    let mut accepted = 0;
    for (statements, forms) in cases() {
        let (source, _) = through_onnx(
            forms[0].0,
            &format!("x: f32[n, 4, 2, 3]; {statements}; return y"),
        );
        let bytes = tenfold_onnx::to_bytes(&source).unwrap();
        for position in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[position] ^= 1 << (position % 7);
            match tenfold_onnx::read_bytes(damaged) {
                Ok(module) if validate(&module).is_empty() => accepted += 1,
                _ => refused += 1,
            }
        }
    }
    assert!(
        refused > accepted && accepted > 0,
        "{refused} refused, {accepted} accepted"
    );
}

#[test]
fn operators_of_other_formats_are_spelled_out() {
    for nodes in [
        "y = atan2 [0.0, 0.0, -0.0, 1.0, -2.0, 3.0, inf], [0.0, -1.0, -1.0, 0.0, -1.0, 4.0, inf]",
        "y = mod [5.0, -5.0, 5.0, -5.0, -6.0], [3.0, 3.0, -3.0, -3.0, 3.0]",
        "y = sparse_to_dense i32[2, 2] [0, 1, 1, 0], i32[2] [2, 2], 7.0, -1.0",
        "y = gather_nd [1.0, 2.0], i32[1, 1] [1]",
        "y = pad f32[2, 2] [1, 2, 3, 4], [0, 2, 1, 0] {mode: symmetric}",
    ] {
        let (before, after) = through_onnx(21, &format!("{nodes}; return y"));
        let expected = run(&before, Vec::new()).remove(0);
        let found = run(&after, Vec::new()).remove(0);
        assert!(
            expected.0 == found.0 && are_close(&expected.1, &found.1),
            "{nodes}: {expected:?} became {found:?}"
        );
    }
}

#[test]
fn suppression_picks_the_same_boxes_for_each_class() {
    let (source, read) = through_onnx(
        13,
        "x: f32[n, 4, 2, 3]; all = reshape x, [12, 4]; boxes = slice all, [0], [8]; rest = slice all, [8], [12]
        scores = reshape rest, [2, 8]; y = non_max_suppression boxes, scores, 3, 0.2, -0.5; return y",
    );
    let expected = run(&source, input()).remove(0);
    let found = run(&read, input()).remove(0);
    assert!(
        expected.1.iter().any(|&index| index >= 8.0),
        "the second class must pick something"
    );
    assert_eq!(expected, found);
}
