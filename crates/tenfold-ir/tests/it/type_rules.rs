//! What the type rules say, what they leave open, and what they refuse.

use tenfold_ir::{DType, Dim, Graph, Type, infer};

/// The type and the tracked elements of `y`, with each anonymous symbol shown as `?`.
fn type_of_y(graph: &Graph) -> String {
    let ty = graph.ty(graph.outputs()[0]);
    let text = format!(
        "{ty}{}",
        ty.elements()
            .map_or(String::new(), |elements| format!(" {elements:?}"))
    );
    text.split('?')
        .enumerate()
        .fold(String::new(), |all, (index, part)| match index {
            0 => part.into(),
            _ => format!(
                "{all}?{}",
                part.trim_start_matches(|c: char| c.is_ascii_digit())
            ),
        })
}

fn parse(text: &str) -> Graph {
    format!("{text}; return y")
        .parse()
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[rustfmt::skip]
const TYPES: &[(&str, &str)] = &[
    ("a: f32[n, 1]; b: f32[3]; y = add a, b", "f32[n, 3]"),
    ("a: f32[n]; b: f32[m]; y = add a, b", "f32[broadcast(m, n)]"),
    ("a: f32[n]; b: f32[m]; c = add a, b; y = add c, a", "f32[broadcast(m, n)]"),
    ("x: f32[a, b]; g: f32[n]; d = shape g; t = concat d, [1, -1] {axis: 0}; r = reshape x, t; y = shape r {end: 1}",
        "i64[1] [or(n, a)]"),
    ("x: f32[2*n, 3]; g: f32[n, 6]; t = shape g; y = reshape x, t", "f32[n, 6]"),
    ("x: f32[m]; g: f32[n]; d = shape g; t = sub d, 1; y = reshape x, t", "f32[m]"),
    ("a: f32[n]; b: f32[4]; y = less a, b", "bool[4]"),
    ("a: f32[n]; t: f32[512]; e = shape a; b = slice t, [0], e; y = add b, a", "f32[n]"),
    ("a: unknown; b: f32[2]; y = add a, b", "f32[*]"),
    ("a: f32[b, 1, n, 4]; w: f32[3, 4, 5]; y = matmul a, w", "f32[b, 3, n, 5]"),
    ("a: f32[4]; w: f32[n, 4, 5]; y = matmul a, w", "f32[n, 5]"),
    ("a: f32[b, 2, 3]; w: f32[3, 5]; y = einsum a, w {equation: \"...ij,jk\"}", "f32[b, 2, 5]"),
    ("q: f32[b, 8, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 6]; y = attention q, k, v {scale: 1.0}", "f32[b, 8, s, 6]"),
    ("x: f32[t, b, 3]; w: f32[1, 8, 3]; r: f32[1, 8, 2]; y, h = recurrent x, w, r {cell: lstm}", "f32[t, 1, b, 2]"),
    ("x: f32[n, 4, h, 9]; w: f32[6, 2, 3, 3]; y = conv x, w {groups: 2, window: {strides: [1, 2], pads: [1, 0, 1, 0]}}", "f32[n, 6, h, 4]"),
    ("x: f32[n, 5, 4]; w: f32[6, 4, 3]; y = conv x, w {window: {layout: channels_last}}", "f32[n, 3, 6]"),
    ("x: f32[n, 4, h]; w: f32[4, 3, 2]; y = conv_transpose x, w {window: {strides: [2]}}", "f32[n, 3, 2*h]"),
    ("x: f32[1, 1, 2]; y = pool x {kind: max, kernel: [1], window: {strides: [2]}, ceil_mode: true}", "f32[1, 1, 1]"),
    ("x: f32[n, 10]; y = resize x, _, [2.0, 0.7] {interpolation: linear}", "f32[2*n, 7]"),
    ("x: f32[n, 3]; a: i64[1]; y = reduce_sum x, a {keep_dims: false}", "f32[?]"),
    ("x: f32[b, s, 12]; y = reshape x, [0, 0, 3, -1]", "f32[b, s, 3, 4]"),
    ("x: f32[0, 12]; y = reshape x, [0, -1]", "f32[0, 12]"),
    ("x: f32[b, s, 12]; d = shape x {end: 2}; t = concat d, [-1, 4] {axis: 0}; y = reshape x, t", "f32[b, s, 3, 4]"),
    ("x: f32[n, 1]; y = squeeze x", "f32[*]"),
    ("x: f32[n]; y = unsqueeze x, [-1, 0]", "f32[1, n, 1]"),
    ("a: f32[past, 2]; b: f32[s, 2]; y = concat a, b {axis: 0}", "f32[past + s, 2]"),
    ("x: f32[7]; a, b, y = split x {axis: 0}", "f32[1]"),
    ("x: f32[n]; y = slice x, [0], [2147483647]", "f32[n]"),
    ("x: f32[n]; y = slice x, [0], [4]", "f32[min(4, n)]"),
    ("x: f32[n]; y = slice x, [-1], [-9223372036854775807], [0], [-1]", "f32[n]"),
    ("x: f32[n, 3]; y = pad x, [1, -1, 2, 0]", "f32[n + 3, 2]"),
    ("x: f32[n, 3, 4]; i: i64[n, 5, 1]; y = gather_nd x, i {batch_dims: 1}", "f32[n, 5, 4]"),
    ("x: f32[n, 3]; y = non_zero x", "i64[2, ?]"),
    ("x: f32[p, s]; d = shape x; p = gather d, 0; t = reduce_sum d; y = range p, t, 1", "i64[s]"),
    ("x: f32[n, 3]; d = shape x; y = reduce_prod d", "i64[1] [3*n]"),
    ("x: f32[n, 3]; d = shape x; e = equal d, -1; y = where e, 1, d", "i64[2] [n, 3]"),
    ("x: f32[n, 3]; d = shape x; y = equal d, 1", "bool[2] [?, 0]"),
    ("x: f32[n, 300, 3]; d = shape x; y = cast d {to: u8}", "u8[3] [?, ?, 3]"),
    ("x: f32[n]; d = shape x; e = sub d, 1; y = div e, 2", "i64[1]"),
    ("a: f32[n, 2]; b: f32[n, 3]; s = make_sequence a, b; y = sequence_at s, 0", "f32[n, ?]"),
    ("c: bool[]; a: f32[n, 2]; b: f32[n, 3]; y = if c then { return a } else { return b }", "f32[n, ?]"),
    ("x: f32[t, n]; y = scan x {scanned: 1} body { s: f32[n]; return s }", "f32[t, ?]"),
];

#[test]
fn types_are_as_exact_as_is_sound() {
    for (text, expected) in TYPES {
        assert_eq!(type_of_y(&parse(text)), *expected, "{text}");
    }
}

#[rustfmt::skip]
const FAULTS: &[(&str, &str)] = &[
    ("a: f32[2]; b: f32[3]; y = add a, b", "do not broadcast"),
    ("y = add 1.0, 1", "is i64, but"),
    ("y = exp 1", "expected floats"),
    ("a: sequence<f32[]>; y = neg a", "expected a tensor"),
    ("a: f32[2, 3]; y = matmul a, a", "inner sizes"),
    ("a: f32[2, 3]; y = einsum a {equation: \"ii\"}", "diagonal"),
    ("x: f32[1, 3, 5]; w: f32[2, 2, 3]; y = conv x, w", "channels"),
    ("x: f32[1, 2, 2]; w: f32[2, 2, 3]; y = conv x, w", "does not fit"),
    ("x: f32[1, 2, 5]; w: f32[2, 2, 3]; y = conv x, w {window: {strides: [0]}}", "`strides` is 0"),
    ("x: f32[1, 2, 5]; w: f32[2, 2, 3]; y = conv x, w {window: {pads: [1]}}", "expected 2"),
    ("x: f32[4]; y = resize x, _, [-1.0] {interpolation: linear}", "out of range"),
    ("x: f32[2, 3]; y = transpose x {perm: [0, 0]}", "not a permutation"),
    ("x: f32[2, 3]; y = reshape x, [4, -1]", "cannot be reshaped"),
    ("x: f32[2, 3]; y = reshape x, [-1, -1]", "more than one"),
    ("x: f32[2, 3]; y = squeeze x, [0]", "cannot be squeezed"),
    ("x: f32[4]; y = slice x, [0], [1], [0], [0]", "step is 0"),
    ("x: f32[4]; y = pad x, [-3, -3]", "negative size"),
    ("x: f32[4]; y, z = split x, [1, 2] {axis: 0}", "do not add up"),
    ("x: f32[4]; y, i = top_k x, [5]", "k is 5"),
    ("x: f32[4]; y = tile x, [9223372036854775807]", "overflows"),
    ("y = fill [4294967296, 4294967296] {value: f32[] 0}", "too large"),
    ("y = range -9223372036854775807, 9223372036854775807, 1", "too large"),
    ("s: i64[33]; y = reshape 1.0, s", "the limit is 32"),
    ("x: f32[2, 3]; y = quantize x, [1.0, 2.0] {to: u8}", "expected shape [3]"),
    ("c: bool[]; y = if c then { return 1 } else { return 1.0 }", "cannot be both"),
];

#[test]
fn what_cannot_run_is_refused_with_its_cause() {
    for (text, cause) in FAULTS {
        let error = text.parse::<Graph>().expect_err(text).to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_refresh_keeps_a_symbol_until_more_is_known() {
    let mut graph = parse("a: f32[n]; b: f32[m]; y = add a, b");
    let b = graph.inputs()[1];
    let y = graph.outputs()[0];
    let node = graph.producer(y).unwrap();
    let before = graph.ty(y).clone();
    assert_eq!(
        (graph.refresh_types(node), graph.ty(y)),
        (Ok(false), &before)
    );
    graph.set_type(b, Type::tensor(DType::F32, [Dim::named("n")]));
    assert_eq!(
        (graph.refresh_types(node), type_of_y(&graph)),
        (Ok(true), "f32[n]".into())
    );
    graph.set_type(y, Type::tensor(DType::F32, [2, 2]));
    assert!(infer::check_node(&graph, node).is_err());
}

#[test]
fn a_symbol_of_a_body_stays_inside() {
    let graph = parse(
        "x: f32[t, 3]; y = composite x {name: \"C\"} body { v: f32[t, 3]; a = non_zero v; return a }",
    );
    let y = graph.outputs()[0];
    let inner = graph
        .block(graph.node(graph.producer(y).unwrap()).bodies()[0])
        .outputs()[0];
    assert_ne!(graph.ty(y), graph.ty(inner));
}

#[test]
fn a_carried_value_keeps_only_the_sizes_that_no_turn_changes() {
    for (step, expected) in [
        ("neg v", "f32[n, 2]"),
        ("concat v, v {axis: 0}", "f32[?, 2]"),
        ("unsqueeze v, [0]", "f32[*]"),
    ] {
        let body = format!("i: i64[]; c: bool[]; v: f32[*]; w = {step}; return c, w");
        let mut graph = parse(&format!(
            "k: i64[]; x: f32[n, 2]; y = loop k, _, x body {{ {body} }}"
        ));
        graph.narrow_carried_types(graph.producer(graph.outputs()[0]).unwrap());
        assert_eq!(type_of_y(&graph), expected, "{step}");
    }
}

#[test]
fn a_carried_optional_stays_one_even_if_a_turn_unwraps_it() {
    let body = "i: i64[]; c: bool[]; v: optional<f32[*]>; w = unwrap v; return c, w";
    let mut graph = parse(&format!(
        "k: i64[]; x: optional<f32[2]>; y = loop k, _, x body {{ {body} }}"
    ));
    let node = graph.producer(graph.outputs()[0]).unwrap();
    graph.narrow_carried_types(node);
    assert_eq!(
        graph
            .ty(graph.block(graph.node(node).bodies()[0]).inputs()[2])
            .to_string(),
        "optional<f32[*]>"
    );
}
