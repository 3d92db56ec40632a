//! What verification must catch, what it must let pass, and the inputs that it makes.

use std::sync::Arc;

use tenfold_ir::{
    DType, Graph, Module, Op, Pass, PassContext, PassError, Sequential, Tensor, Type, UnaryOp,
};

use super::*;

fn module(text: &str) -> Module {
    text.parse()
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Compares two computations of `y` from the same inputs.
fn compare(inputs: &str, source: &str, other: &str) -> Result<Agreement, VerifyError> {
    let [source, other] =
        [source, other].map(|nodes| module(&format!("{inputs}; {nodes}; return y")));
    Verifier::new(&ReferenceEngine, &source, None)?.compare(&other)
}

#[track_caller]
fn assert_differ(inputs: &str, source: &str, other: &str, why: &str) {
    let outcome = compare(inputs, source, other);
    assert!(
        matches!(&outcome, Err(VerifyError::Disagreement { cause, .. }) if cause.contains(why)),
        "{outcome:?}"
    );
}

fn generated(text: &str) -> Vec<Tensor> {
    let inputs = generate_inputs(&ReferenceEngine, &module(text)).unwrap();
    inputs
        .into_iter()
        .map(|(_, datum)| datum.as_tensor().unwrap().clone())
        .collect()
}

#[test]
fn rounding_passes_and_an_approximation_does_not() {
    let agreement = compare("x: f32[n, 64]", "y = div x, 3.0", "y = mul x, 0.33333334").unwrap();
    assert!(agreement.largest_difference > 0.0 && agreement.largest_difference < 1e-7);
    assert!(agreement.within_noise.is_empty());
    assert_differ(
        "x: f32[n, 64]",
        "y = gelu x",
        "y = gelu_tanh x",
        "in output \"y\", element",
    );
    assert_differ(
        "x: f32[n]",
        "y = mul x, 1e-20",
        "y = mul x, 1.01e-20",
        "element",
    );
}

#[test]
fn axes_that_only_share_a_name_are_tried_at_unequal_sizes() {
    assert_differ(
        r#"a: f32[2, n]; b: f32[2, "n'2"]"#,
        "y = shape a",
        "y = shape b",
        "",
    );
    let state = r#"x: f32[2, n]; s: f32[2, "n'2"]; h = slice x, [0], [9999], [1], [2]; y = add h, s; return y"#;
    let inputs = generated(state);
    assert!(inputs[1].shape()[1] == 1);
}

#[test]
fn tolerances_follow_the_element_type() {
    let scaled = |dtype: &str, by: &str| {
        compare(
            &format!("x: {dtype}[n]"),
            "y = identity x",
            &format!("y = mul x, {dtype}[] [{by}]"),
        )
    };
    assert!(scaled("f16", "1.001").is_ok() && scaled("f32", "1.001").is_err());
    assert!(scaled("f32", "1.00001").is_ok() && scaled("f64", "1.00001").is_err());
    assert_differ(
        "x: i64[n]",
        "y = add x, 4611686018427387904",
        "y = add x, 4611686018427387905",
        "",
    );
}

#[test]
fn a_model_that_amplifies_rounding_is_held_to_its_own_precision() {
    let wave = |angle: &str| format!("{angle}; y = sin a");
    let agreement = compare(
        "x: f32[256]",
        &wave("a = div x, 0.0003"),
        &wave("a = mul x, 3333.3333"),
    )
    .unwrap();
    assert!(
        (1e-5..1e-3).contains(&agreement.within_noise["y"]),
        "{agreement:?}"
    );
    assert_differ(
        "x: f32[256]",
        &wave("a = div x, 0.0003"),
        &wave("a = mul x, 3333.34"),
        "element",
    );
}

#[track_caller]
fn assert_unsteady(inputs: &str, source: &str, other: &str) {
    let outcome = compare(inputs, source, other);
    assert!(
        matches!(&outcome, Err(VerifyError::Inconclusive(why)) if why.contains("too unsteady")),
        "{outcome:?}"
    );
}

#[test]
fn an_answer_that_is_all_noise_shows_no_other_to_be_right() {
    let source = "a = mul x, 1e9; y = sin a";
    assert!(compare("x: f32[1024]", source, source).is_ok());
    assert_unsteady("x: f32[1024]", source, "a = mul x, 1e9; y = cos a");
    assert_unsteady("x: f32[1024]", source, "a = mul x, 1.000001e9; y = sin a");
    assert_unsteady(
        "x: f32[64]",
        source,
        "a = mul x, 1e9; s = sin a; y = mul s, 0.0",
    );
}

#[test]
fn what_is_steady_before_or_about_an_unsteady_answer_is_still_compared() {
    let source = "e = exp x; a = mul e, 1e7; y = sin a";
    assert_differ(
        "x: f32[1024]",
        source,
        "e = exp x; a = mul e, 1e7; s = sin a; y = mul s, 0.0",
        "element",
    );
    assert_differ(
        "x: f32[1024]",
        source,
        "e = abs x; a = mul e, 1e7; y = sin a",
        "on the way to output \"y\", in \"e\"",
    );
}

#[test]
fn a_noisy_model_is_compared_piece_by_piece() {
    let source = "a = div x, 3e-7; s = sin a; y = neg s";
    let agreement = compare(
        "x: f32[1024]",
        source,
        "a = mul x, 3333333.3; s = sin a; y = mul s, -1.0",
    )
    .unwrap();
    assert!(
        (0.05..0.25).contains(&agreement.within_noise["y"]),
        "{agreement:?}"
    );
    assert_unsteady(
        "x: f32[1024]",
        source,
        "a = mul x, 3333333.3; s = sin a; y = mul s, -0.99",
    );
    assert_unsteady(
        "x: f32[1024]",
        source,
        "b = mul x, 3333333.3; s = sin b; y = neg s",
    );
}

#[test]
fn noisy_elements_do_not_hide_a_fault_in_a_steady_one() {
    let joined = |last: &str| {
        format!("a = mul x, 2e4; s = sin a; y = concat s, f32[1] [{last}] {{axis: 0}}")
    };
    assert_unsteady("x: f32[4096]", &joined("1"), &joined("1.3"));
}

#[test]
fn nans_infinities_shapes_and_failures_are_compared() {
    assert_differ(
        "x: f32[2]",
        "y = mul x, f32[2] [1, nan]",
        "y = mul x, f32[2] [1, 0]",
        "not NaN",
    );
    assert_differ(
        "x: f32[2]",
        "y = add x, f32[2] [0, inf]",
        "y = add x, f32[2] [0, 3e38]",
        "not inf",
    );
    assert_differ(
        "x: f32[2]",
        "y = add x, f32[2] [0, -3e38]",
        "y = add x, f32[2] [1, -3e38]",
        "element 0",
    );
    assert_differ(
        "x: f32[2]",
        "y = identity x",
        "y = unsqueeze x, [0]",
        "f32[2] became f32[1, 2]",
    );
    assert_differ(
        "x: f32[n]",
        "y = gather x, 0",
        "y = gather x, 5000",
        "fails where the source runs",
    );
    assert!(matches!(
        compare("x: f32[2]", "y = add x, nan", "y = mul x, nan"),
        Err(VerifyError::Inconclusive(_))
    ));
}

#[test]
fn every_dynamic_dimension_gets_two_sizes() {
    let agreement = compare("x: f32[batch, rows, columns]", "y = neg x", "y = neg x").unwrap();
    assert!(
        agreement.samples[0]
            .iter()
            .zip(&agreement.samples[1])
            .all(|(first, second)| first.1 != second.1)
    );
    assert!(agreement.unvaried.is_empty());
    assert_differ(
        "x: f32[batch, 4]",
        "y = flatten x",
        "y = reshape x, [1, -1]",
        "became",
    );
    assert_eq!(
        compare("x: f32[n, 4]", "y = reshape x, [4]", "y = squeeze x")
            .unwrap()
            .unvaried,
        ["n"]
    );
}

#[test]
fn given_inputs_pin_nothing() {
    let source = module("x: f32[n]; y = neg x; return y");
    let pinned = module("x: f32[n]; y = reshape x, [7]; z = neg y; return z");
    let inputs = vec![("x".into(), Tensor::vector(vec![1.0f32; 7]).into())];
    let outcome = Verifier::new(&ReferenceEngine, &source, Some(inputs))
        .unwrap()
        .compare(&pinned);
    assert!(
        matches!(outcome, Err(VerifyError::Disagreement { sample: 1, .. })),
        "{outcome:?}"
    );
}

#[test]
fn both_branches_masks_and_state_are_seen() {
    let choice = |otherwise: &str| {
        format!("y = if c then {{ return x }} else {{ z = {otherwise} x; return z }}")
    };
    assert_differ(
        "c: bool[]; x: f32[4]",
        &choice("neg"),
        &choice("abs"),
        "element",
    );
    assert_differ(
        "x: f32[n]; mask: f32[n]",
        "y = mul x, mask",
        "y = identity x",
        "element",
    );
    let state = "variable v: f32[] = 0.0; x: f32[]; y: f32[] = read_variable {variable: \"v\"}";
    assert_differ(
        state,
        "assign_variable x {variable: \"v\"}",
        "z = neg x",
        "element",
    );
}

#[test]
fn integers_get_values_that_suit_their_uses() {
    let inputs = generated(
        "ids: i32[b, t]; attention_mask: i64[b, t]; lengths: i64[b]; position_ids: i64[b, t]; rate: i64[]
        flat = reshape ids, [-1]; wide = cast flat {to: i64}; y = gather f32[3] [1, 2, 3], wide
        is_usual = equal rate, 16000; return y, is_usual",
    );
    let [ids, mask, lengths, positions, rate] =
        [0, 1, 2, 3, 4].map(|index| inputs[index].to_i64s().unwrap());
    let steps = ids.len() as i64;
    assert_eq!((ids.iter().min(), ids.iter().max()), (Some(&0), Some(&2)));
    assert_eq!(
        (mask, lengths, positions, rate),
        (
            vec![1; ids.len()],
            vec![steps],
            (0..steps).collect(),
            vec![16000]
        )
    );
}

#[test]
fn sizes_are_ones_that_the_graph_accepts() {
    let shapes = |text: &str| {
        generated(text)
            .iter()
            .map(|tensor| tensor.shape().to_vec())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        shapes("x: f32[n, k]; y = matmul x, f32[5] [1, 2, 3, 4, 5]; return y"),
        [[1, 5]]
    );
    assert_eq!(
        shapes("x: f32[n]; y = reshape x, [-1, 128]; return y"),
        [[256]]
    );
    assert_eq!(
        shapes("x: f32[n]; rest = slice x, [40], [99]; y = reduce_mean rest; return y"),
        [[64]]
    );
    let sum = "a: f32[past]; b: f32[new]; c: f32[total]; d = concat a, b {axis: 0}; y = add c, d; return y";
    assert!(
        matches!(shapes(sum).concat()[..], [past, new, total] if past + new == total && new > 1)
    );
    for (input, cause) in [
        ("f32[*]", "says too little"),
        ("f32[1000000, 1000000]", "too large"),
    ] {
        let error = generate_inputs(&ReferenceEngine, &module(&format!("x: {input}; return x")))
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

/// Edits the first node of one kind.
struct Edit(&'static str, UnaryOp, fn(&mut Graph, tenfold_ir::NodeId));

impl Pass for Edit {
    fn name(&self) -> &str {
        self.0
    }

    fn run(&self, module: &mut Module, _: &PassContext) -> Result<bool, PassError> {
        let graph = &mut module.functions[0].graph;
        let node = graph
            .nodes(graph.root())
            .find(|&node| *graph.node(node).op() == Op::unary(self.1));
        Ok(node.map(|node| self.2(graph, node)).is_some())
    }
}

#[test]
fn each_pass_at_fault_is_dropped_in_turn_and_the_others_still_run() {
    let edits = [
        Edit("harmless", UnaryOp::Abs, |graph, node| {
            graph.set_op(node, Op::Identity)
        }),
        Edit("wrong", UnaryOp::Sin, |graph, node| {
            graph.set_op(node, Op::unary(UnaryOp::Cos))
        }),
        Edit("breaking", UnaryOp::Exp, |graph, node| {
            graph.set_type(graph.node(node).outputs()[0], Type::unranked(DType::I8))
        }),
        Edit("harmless too", UnaryOp::Relu, |graph, node| {
            graph.set_op(node, Op::Identity)
        }),
        Edit("wrong too", UnaryOp::Neg, |graph, node| {
            graph.set_op(node, Op::Identity)
        }),
    ];
    let passes = Sequential::new(edits.map(|edit| Arc::new(edit) as Arc<dyn Pass>));
    let source =
        module("x: f32[n]; a = exp x; b = abs a; c = relu b; d = sin c; y = neg d; return y");
    let verifier = Verifier::new(&ReferenceEngine, &source, None).unwrap();
    let mut pipeline = GuardedPipeline::new(&passes, PassContext::new());
    pipeline.run(&source).unwrap();
    while pipeline.drop_pass_at_fault(&verifier).unwrap() {}

    assert_eq!(
        pipeline
            .dropped()
            .iter()
            .map(|pass| &pass.name)
            .collect::<Vec<_>>(),
        ["breaking", "wrong", "wrong too"]
    );
    let result = pipeline.run(&source).unwrap();
    assert!(verifier.compare(&result).is_ok());
    assert_eq!(result.to_string().matches("identity").count(), 2);
}
