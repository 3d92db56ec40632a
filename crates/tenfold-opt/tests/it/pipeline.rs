//! The pipeline as a whole: levels, limits, and random graphs.

use std::collections::HashSet;

use insta::assert_snapshot;
use tenfold_ir::testing::Checked;
use tenfold_ir::{Module, PassContext};

use crate::harness::{Numbers, UNCHANGED, check, parse, run_and_compare, runs};

#[test]
fn the_level_and_the_names_choose_the_passes() {
    let text = "x: f32[4]; a = identity x; s = sigmoid a; y = mul a, s; return y";
    let under = |mut context: PassContext| context.scope(|| check("pipeline", text)).unwrap();
    assert_eq!(under(PassContext::new().with_opt_level(0)), UNCHANGED);
    assert_snapshot!(under(PassContext::new().with_opt_level(1)), @r"
    s: f32[4] = sigmoid x
    y: f32[4] = mul x, s
    return y
    ");
    assert_snapshot!(under(PassContext::new().with_disabled("remove_no_ops")), @r"
    a: f32[4] = identity x
    y: f32[4] = silu a
    return y
    ");
    let names: HashSet<_> = tenfold_opt::passes()
        .iter()
        .map(|pass| pass.name().to_owned())
        .collect();
    assert_eq!(names.len(), tenfold_opt::passes().len());
}

#[test]
fn the_manual_lists_every_pass_with_its_level() {
    let manual = include_str!("../../../../docs/passes.md");
    for pass in tenfold_opt::passes() {
        assert!(
            manual.contains(&format!("| `{}` | {} |", pass.name(), pass.level())),
            "{}",
            pass.name()
        );
    }
}

fn optimized(text: &str) -> Module {
    let mut module = parse(text);
    Checked::new()
        .run(|| tenfold_opt::optimize(&mut module))
        .unwrap();
    module
}

#[test]
fn quantized_values_keep_their_rounding() {
    let text = "x: i8[2] quantized([0.5], [0], 0); y: i8[2] quantized([2.0], [0], 0) = identity x; return y";
    assert_eq!(optimized(text).to_string(), parse(text).to_string());
}

#[test]
fn calls_that_double_at_every_level_are_inlined_only_so_far() {
    let function = |level: usize| {
        let call = format!("{{function: \"f{}\"}}", level + 1);
        format!(
            "function f{level} {{ v: f32[]; a: f32[] = call v {call}; b: f32[] = call a {call}; return b }}\n"
        )
    };
    let functions: String = (0..40).map(function).collect();
    let text = "function f40 { v: f32[]; a = sin v; return a }; x: f32[]; y: f32[] = call x {function: \"f0\"}; return y";
    let mut module: Module = format!("{functions}{text}").parse().unwrap();
    let inline = tenfold_opt::passes()
        .into_iter()
        .find(|pass| pass.name() == "inline_calls")
        .unwrap();
    assert!(
        Checked::new()
            .run(|| PassContext::current().run(&*inline, &mut module))
            .unwrap()
    );
    assert!(
        module
            .functions
            .iter()
            .map(|function| function.graph.node_bound())
            .sum::<usize>()
            <= 250_000
    );
}

/// `A` and `B` stand for earlier values, and `Y` for the new one.
const STEPS: &[&str] = &[
    "Y = add A, B",
    "Y = mul A, B",
    "Y = sub A, B",
    "Y = max A, B",
    "Y = neg A",
    "Y = relu A",
    "Y = tanh A",
    "Y = mul A, 1.0",
    "Y = add A, 0.0",
    "Y = mul A, [0.5, 2.0]",
    "Y = add A, f32[2, 1] [1, 2]",
    "Y = clip A, 0.0, 1.0",
    "Ys = sigmoid A; Y = mul B, Ys",
    "Y = transpose A",
    "Y = transpose A {perm: [1, 2, 0]}",
    "Y = transpose A {perm: [0, 2, 1]}",
    "Y = unsqueeze A, [0]",
    "Y = unsqueeze A, [-1]",
    "Y = flatten A",
    "Y = reshape A, [-1, 2]",
    "Y = reshape A, [0, 1, -1]",
    "Y = reshape A, [2, -1, 1]",
    "Y = expand A, [2, 1, 1]",
    "Y = tile A, [1, 2]",
    "Y = concat A, B {axis: 0}",
    "Y = concat A, B {axis: -1}",
    "Y = slice A, [1], [9], [0]",
    "Y = slice A, [0], [2], [-1]",
    "Y = slice A, [-1], [-9], [1], [-1]",
    "Y = pad A, [1, 0], _, [0]",
    "Y = reduce_sum A, [0]",
    "Y = reduce_sum A, [-1] {keep_dims: false}",
    "Y = matmul A, B",
    "Y = matmul A, f32[2, 2] [1, 2, 3, 4]",
    "Y = conv A, f32[2, 2, 1] [1, 2, 3, 4]",
    "Y = softmax A",
    "Y = min A, 1.0",
    "Y = squeeze A, [0]",
    "Y = reduce_mean A, [-1]",
    "Y = reduce_max A, [1] {keep_dims: false}",
    "Y = layer_norm A {epsilon: 0.1}",
    "Ya = slice A, [0], [1], [1]; Yb = slice A, [1], [2], [1]; Y = concat Yb, Ya {axis: 1}",
    "Ya = pad A, [1, 0], _, [2]; Y = conv Ya, f32[2, 1, 2] [1, 2, 3, 4] {groups: 2}",
    "Ys = shape A; Y = reshape B, Ys {allow_zero: true}",
    "Ys = shape A; Y = expand B, Ys",
    "Ys = shape A; Y = fill Ys {value: f32[] 1}",
    "Ys = shape A {start: -1}; Yt = concat [-1], Ys {axis: 0}; Y = reshape B, Yt {allow_zero: true}",
    "Ys = shape A; Yg = gather Ys, [0]; Y = slice B, [0], Yg",
    "Ys = size A; Yr = range 0, Ys, 1; Y = cast Yr {to: f32}",
    "Yc = less A, B; Yn = not Yc; Y = where Yn, A, B",
    "Ys = size A; Yc = equal Ys, 4; Y = if Yc then { Ya = neg B; return Ya } else { return B }",
];

/// Steps that the type rules refuse are dropped.
fn random_module(numbers: &mut Numbers) -> Module {
    let mut text = String::from("v0: f32[n, 2, m]; v1: f32[n, 2]; v2: f32[2, 2]");
    let mut values = 3;
    while values < 12 {
        let mut recent = || {
            format!(
                "v{}",
                values - 1 - numbers.below(values).min(numbers.below(values))
            )
        };
        let a = recent();
        let b = recent();
        let step = STEPS[numbers.below(STEPS.len())]
            .replace('A', &a)
            .replace('B', &b)
            .replace('Y', &format!("v{values}"));
        let longer = format!("{text}; {step}");
        if longer.parse::<Module>().is_ok_and(|module| runs(&module)) {
            text = longer;
            values += 1;
        }
    }
    format!("{text}; return v11, v10, v{}", numbers.below(10))
        .parse()
        .unwrap()
}

#[test]
fn random_graphs_keep_their_results() {
    for seed in 0..100 {
        let module = random_module(&mut Numbers(seed));
        for level in [1, 2] {
            PassContext::new()
                .with_opt_level(level)
                .scope(|| run_and_compare(&tenfold_opt::pipeline(), &module))
                .unwrap();
        }
    }
}
