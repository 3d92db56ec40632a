//! Constant folding and its budget.

use insta::assert_snapshot;
use tenfold_ir::PassContext;
use tenfold_ir::testing::Checked;
use tenfold_opt::FoldBudget;

use crate::harness::{UNCHANGED, check, check_for_running, parse};

#[test]
fn constants_fold_through_any_operator() {
    let text = "x: f32[2]; a = sqrt [4.0, 9.0]; b, c = split a {axis: 0}; d = mul b, c; y = add x, d; return y";
    assert_snapshot!(check("fold_constants", text), @r"
    d = const [6.0]
    y: f32[2] = add x, d
    return y
    ");
    let text =
        "y = composite 2.0 {name: \"Twice\"} body { a: f32[]; b = add a, a; return b }; return y";
    assert_snapshot!(check("fold_constants", text), @r"
    y = const 4.0
    return y
    ");
}

#[test]
fn a_large_weight_folds_when_it_dies() {
    let text = "w: f32[100, 100]; y = transpose w; return y";
    assert_snapshot!(check("fold_constants", text), @r"
    y = const f32[100, 100] ...
    return y
    ");
    let text = "w: f32[2, 10000]; a = gather w, 0; b = gather w, 1; return a, b";
    assert_snapshot!(check("fold_constants", text), @r"
    a = const f32[10000] ...
    b = const f32[10000] ...
    return a, b
    ");
}

#[test]
fn growth_past_the_budget_stays() {
    let text = "y = expand 1.0, [100, 100]; return y";
    assert_eq!(check("fold_constants", text), UNCHANGED);
    let text = "w: f32[100, 100]; y = transpose w; return y, w";
    assert_eq!(check("fold_constants", text), UNCHANGED);
}

#[test]
fn all_rounds_share_one_budget() {
    let mut module = parse("a = expand 1.0, [5000]; b = expand 2.0, [5000]; return a, b");
    Checked::new()
        .run(|| tenfold_opt::optimize(&mut module))
        .unwrap();
    let graph = &module.functions[0].graph;
    assert_eq!(graph.nodes(graph.root()).count(), 1);
}

#[test]
fn chance_effects_defaults_and_dequantized_weights_stay() {
    let text = "y = random [2] {distribution: uniform, stream: 0}; return y";
    assert_eq!(check("fold_constants", text), UNCHANGED);
    let text = "y: f32[] = opaque 1.0 {name: \"Echo\"}; return y";
    assert_eq!(check("fold_constants", text), UNCHANGED);
    let text = "x: f32[] = default 1.0; y = neg x; return y";
    assert_eq!(check("fold_constants", text), UNCHANGED);
    let text = "y = dequantize i8[2] [1, 2], 0.5; return y";
    assert_eq!(check("fold_constants", text), UNCHANGED);
}

#[test]
fn a_fold_that_fails_is_skipped() {
    let text =
        "c: bool[]; y = if c then { a = gather [1.0], 5; return a } else { return 2.0 }; return y";
    assert_eq!(check("fold_constants", text), UNCHANGED);
}

#[test]
fn the_context_sets_the_budget() {
    let mut context = PassContext::new().with_config(FoldBudget(0));
    assert_eq!(
        context
            .scope(|| check("pipeline", "y = expand 1.0, [100]; return y"))
            .unwrap(),
        UNCHANGED
    );
}

#[test]
fn a_module_that_is_run_at_once_keeps_its_weights_as_they_lie() {
    let text = "x: f32[n, 100]; w: f32[50, 100]; t = transpose w; y = matmul x, t; return y";
    assert_eq!(check_for_running("pipeline", text), UNCHANGED);
    assert_snapshot!(check("pipeline", text), @r"
    t = const f32[100, 50] ...
    y: f32[n, 50] = matmul x, t
    return y
    ");
}

#[test]
fn quantized_arithmetic_on_constants_is_folded_and_leaves_a_shared_one() {
    let text = "x: f32[2]; two = dequantize u8[] 4, 0.5; half = div 7.0, two; q = quantize half, 0.5 {to: u8}; \
        d = dequantize q, 0.5; size = ceil d; y = mul x, two; return y, size";
    let folded = check("pipeline", text);
    assert!(
        folded.matches("quantize").count() == 1 && !folded.contains("ceil"),
        "{folded}"
    );
}
